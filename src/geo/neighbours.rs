//! The order of sites, and the earlier neighbours that each is conditioned on, in Vecchia's approximation. Sites go
//! from a coarse cover to ever finer ones, in groups that share their neighbours (Guinness 2018, Technometrics 60,
//! 415-429). Some neighbours are distant, which the trend and the range need (Stein, Chi and Welty 2004, JRSS B 66,
//! 275-296).

use rayon::prelude::*;

use super::{Geometry, Site, Tree, bounding_box};
use crate::error::Result;
use crate::progress::Progress;

/// Each level has this many times the sites of the one before.
const REFINEMENT: usize = 4;
/// One member in so many looks for the neighbours of its group.
const MEMBERS_A_SEARCH: usize = 8;
const LEAF: usize = 16;

/// Sites that are conditioned on the same earlier ones, and each on the members before it.
pub struct Group {
    /// The neighbours, and then the members.
    pub sites: Vec<usize>,
    pub neighbours: usize,
}

impl Group {
    pub fn members(&self) -> &[usize] {
        &self.sites[self.neighbours..]
    }
}

/// Every site of a level and of the coarser ones.
struct Level {
    sites: Vec<usize>,
    tree: Tree,
}

impl Level {
    fn nearest(&self, to: Site, count: usize, is_allowed: impl Fn(usize) -> bool) -> Vec<usize> {
        let found = self.tree.nearest(to, count, |index| is_allowed(self.sites[index]));
        found.into_iter().map(|(_, index)| self.sites[index]).collect()
    }
}

/// How close an approximation is: the knots, and the neighbours of a group, which has up to half as many members.
#[derive(Clone, Copy)]
pub struct Detail {
    pub knots: usize,
    pub neighbours: usize,
}

/// What each site is conditioned on: all knots, and its group's neighbours.
pub struct Neighbours {
    pub knots: Vec<Site>,
    pub groups: Vec<Group>,
    finest: Level,
    count: usize,
}

impl Neighbours {
    pub fn new(sites: &[Site], geometry: Geometry, detail: Detail, progress: &Progress) -> Result<Neighbours> {
        // A run of a tree's order lies together, and every fourth site covers the region as all do.
        let order: Vec<usize> = Tree::new(sites, geometry, 1, progress)?.sites.iter().map(|site| site.1).collect();
        let knot = |index: usize| {
            let run = &order[index * order.len() / detail.knots..(index + 1) * order.len() / detail.knots];
            [0, 1].map(|axis| run.iter().map(|&site| sites[site][axis]).sum::<f64>() / run.len() as f64)
        };
        let knots = (0..detail.knots).map(knot).collect();
        let count = detail.neighbours;
        let thinned = |level: &Vec<usize>| {
            (level.len() > 3 * count).then(|| level.iter().copied().step_by(REFINEMENT).collect::<Vec<_>>())
        };
        let level = |own: Vec<usize>| {
            Ok(Level { tree: Tree::new(&places(sites, &own), geometry, LEAF, progress)?, sites: own })
        };
        let mut levels = std::iter::successors(Some(order), thinned).map(level).collect::<Result<Vec<_>>>()?;
        let groups = ordered_groups(sites, geometry, &levels, count, progress)?;
        Ok(Neighbours { knots, groups, finest: levels.swap_remove(0), count })
    }

    /// The sites that a new one is conditioned on.
    pub fn nearest(&self, to: Site) -> Vec<usize> {
        self.finest.nearest(to, self.count, |_| true)
    }
}

pub fn places(sites: &[Site], chosen: &[usize]) -> Vec<Site> {
    chosen.iter().map(|&site| sites[site]).collect()
}

/// The groups in their order, with about `count` neighbours each. The levels run from fine to coarse.
fn ordered_groups(
    sites: &[Site],
    geometry: Geometry,
    levels: &[Level],
    count: usize,
    progress: &Progress,
) -> Result<Vec<Group>> {
    let coarsest = levels.len() - 1;

    let mut members = vec![(coarsest, levels[coarsest].sites.clone())];
    for (depth, level) in levels[..coarsest].iter().enumerate().rev() {
        let new: Vec<usize> = level.sites.chunks(REFINEMENT).flat_map(|run| &run[1..]).copied().collect();
        let tree = Tree::new(&places(sites, &new), geometry, count / 2, progress)?;
        for (_, leaf) in tree.leaves(|_| true) {
            members.push((depth, tree.sites[leaf].iter().map(|site| new[site.1]).collect()));
        }
    }
    let mut turns = vec![0; sites.len()];
    for (turn, (_, own)) in members.iter().enumerate() {
        own.iter().for_each(|&site| turns[site] = turn);
    }

    let group = |(turn, (depth, own)): (usize, &(usize, Vec<usize>))| {
        progress.check()?;
        let distant = (count / 3).div_ceil(coarsest.max(1));
        let near = count.saturating_sub(distant * (coarsest - depth)).max(count / 2);
        let search = |&site: &usize| levels[*depth].nearest(sites[site], near * 2 / 3, |other| turns[other] < turn);
        let found: Vec<Vec<usize>> = own.iter().step_by(MEMBERS_A_SEARCH).map(search).collect();
        let mut chosen = Vec::new();
        for &site in (0..near).flat_map(|rank| found.iter().filter_map(move |nearest| nearest.get(rank))) {
            if chosen.len() < near && !chosen.contains(&site) {
                chosen.push(site);
            }
        }
        let [low, high] = bounding_box(&places(sites, own));
        let centre = [0, 1].map(|axis| low[axis].midpoint(high[axis]));
        for level in &levels[depth + 1..] {
            let further = level.nearest(centre, distant, |other| !chosen.contains(&other));
            chosen.extend(further);
        }
        Ok(Group { neighbours: chosen.len(), sites: [&chosen[..], own].concat() })
    };
    members.par_iter().enumerate().map(group).collect()
}
