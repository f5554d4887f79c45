//! A k-d tree (Friedman, Bentley and Finkel 1977, ACM TOMS 3, 209-226), for nearest neighbours and for pairs within a
//! cutoff.

use std::ops::Range;

use super::{Geometry, Site, bounding_box};
use crate::error::Result;
use crate::progress::Progress;

pub struct Tree {
    /// The sites in the tree's order, each with its original index.
    pub sites: Vec<(Site, usize)>,
    /// The box of each node; the children of node `i` are `2i + 1` and `2i + 2`, and halve its sites.
    boxes: Vec<[Site; 2]>,
    geometry: Geometry,
    leaf_size: usize,
}

/// A node and its sites.
pub type Node = (usize, Range<usize>);

fn halves((node, range): Node) -> [Node; 2] {
    let middle = range.start + range.len() / 2;
    [(2 * node + 1, range.start..middle), (2 * node + 2, middle..range.end)]
}

/// The squared distance between two boxes.
fn gap(a: &[Site; 2], b: &[Site; 2]) -> f64 {
    (0..2).map(|k| (a[0][k] - b[1][k]).max(b[0][k] - a[1][k]).max(0.0).powi(2)).sum()
}

/// A distance rounded to about seven digits, so that distances which are equal on a grid stay so in any units.
fn rounded_distance(distance: f64) -> f64 {
    const LAST_BIT: u64 = 1 << 29;
    f64::from_bits((distance.to_bits() + LAST_BIT / 2) & !(LAST_BIT - 1))
}

/// Puts sites in the tree's order. `outer` holds them, though not tightly.
fn arrange(sites: &mut [(Site, usize)], outer: [Site; 2], leaf_size: usize, progress: &Progress) {
    const WORTH_A_THREAD: usize = 10_000;
    if sites.len() <= leaf_size || progress.is_cancelled() {
        return;
    }
    let axis = usize::from(outer[1][1] - outer[0][1] > outer[1][0] - outer[0][0]);
    let middle = sites.len() / 2;
    // The other axis settles ties, so that the halves do not depend on the order of the sites.
    let order = |a: Site, b: Site| a[axis].total_cmp(&b[axis]).then_with(|| a[1 - axis].total_cmp(&b[1 - axis]));
    let cut = sites.select_nth_unstable_by(middle, |a, b| order(a.0, b.0)).1.0[axis];
    let half = |side: usize, sites: &mut [(Site, usize)]| {
        let mut inner = outer;
        inner[1 - side][axis] = cut;
        arrange(sites, inner, leaf_size, progress);
    };
    let (low, high) = sites.split_at_mut(middle);
    if middle < WORTH_A_THREAD {
        half(0, low);
        half(1, high);
    } else {
        rayon::join(|| half(0, low), || half(1, high));
    }
}

impl Tree {
    pub fn new(sites: &[Site], geometry: Geometry, leaf_size: usize, progress: &Progress) -> Result<Tree> {
        let nodes = 2 * sites.len().div_ceil(leaf_size).next_power_of_two();
        let mut tree = Tree {
            sites: sites.iter().copied().zip(0..).collect(),
            boxes: vec![[[0.0; 2]; 2]; nodes],
            geometry,
            leaf_size,
        };
        arrange(&mut tree.sites, bounding_box(sites), leaf_size, progress);
        progress.check()?;
        tree.enclose((0, 0..sites.len()));
        Ok(tree)
    }

    /// Sets the boxes of a node and of all below it.
    fn enclose(&mut self, (node, range): Node) -> [Site; 2] {
        self.boxes[node] = match range.len() <= self.leaf_size {
            true => bounding_box(&self.sites[range].iter().map(|site| site.0).collect::<Vec<_>>()),
            false => bounding_box(halves((node, range)).map(|half| self.enclose(half)).as_flattened()),
        };
        self.boxes[node]
    }

    /// The leaves, in order, whose boxes pass `is_wanted`, as those of all nodes above them do.
    pub fn leaves(&self, is_wanted: impl Fn(&Node) -> bool) -> Vec<Node> {
        let mut found = Vec::new();
        let mut waiting = vec![(0, 0..self.sites.len())];
        while let Some(node) = waiting.pop() {
            match is_wanted(&node) {
                true if node.1.len() <= self.leaf_size => found.push(node),
                true => waiting.extend(halves(node).into_iter().rev()),
                false => {}
            }
        }
        found
    }

    /// Whether two nodes come within `cutoff`, when each axis is stretched by its factor.
    pub fn are_within(&self, a: usize, b: usize, cutoff: f64, stretch: Site) -> bool {
        let [a, b] = [a, b].map(|node| self.boxes[node].map(|corner| [0, 1].map(|k| corner[k] * stretch[k])));
        gap(&a, &b) <= cutoff * cutoff
    }

    /// The squared distances and original indices of the `count` nearest sites that are allowed, nearest first. Ties go
    /// to the western site, then the southern, and only then the earlier.
    pub fn nearest(&self, to: Site, count: usize, is_allowed: impl Fn(usize) -> bool) -> Vec<(f64, usize)> {
        let mut best = Vec::<(f64, Site, usize)>::with_capacity(count + 1);
        let squared = |site: Site| self.geometry.squared_distance(site, to);
        let mut waiting = Vec::with_capacity(usize::BITS as usize);
        waiting.push((0.0, (0, 0..self.sites.len())));
        while let Some((distance, node)) = waiting.pop() {
            if best.len() == count && best.last().is_none_or(|last| rounded_distance(distance) > last.0) {
                continue;
            }
            if node.1.len() > self.leaf_size {
                let [a, b] = halves(node).map(|half| (self.geometry.squared_gap(to, self.boxes[half.0]), half));
                waiting.extend(if a.0 < b.0 { [b, a] } else { [a, b] });
                continue;
            }
            for &(site, position) in &self.sites[node.1] {
                let found = (rounded_distance(squared(site)), site, position);
                if (best.len() < count || best.last().is_some_and(|last| found < *last)) && is_allowed(position) {
                    best.insert(best.iter().rposition(|other| *other < found).map_or(0, |place| place + 1), found);
                    best.truncate(count);
                }
            }
        }
        best.into_iter().map(|(_, site, position)| (squared(site), position)).collect()
    }
}
