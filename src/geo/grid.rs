//! Sites that lie in rows and columns.

use super::{Site, bounding_box};
use crate::num::summary::{median, range, sorted};

/// A grid may have this many cells for each site in it.
const CELLS_A_SITE: usize = 4;

/// The distinct values of one coordinate, in order. Values that differ only by rounding error are one.
pub fn lines(sites: &[Site], axis: usize) -> Vec<f64> {
    let mut places = sorted(sites.iter().map(|site| site[axis]).filter(|place| place.is_finite()).collect());
    let (low, high) = range(&places);
    places.dedup_by(|next, last| *next - *last <= 1e-9 * (high - low));
    places
}

fn steps(lines: &[f64]) -> Vec<f64> {
    lines.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

/// The steps between the columns and between the rows of sites that fill much of an even grid.
pub fn grid_spacing(sites: &[Site]) -> Option<Site> {
    let [low, high] = bounding_box(sites);
    let step = |sites: &[Site], axis: usize| steps(&lines(sites, axis)).into_iter().min_by(f64::total_cmp);
    let is_full = |spacing: Site| {
        (0..2).map(|axis| (high[axis] - low[axis]) / spacing[axis] + 1.0).product::<f64>()
            <= (CELLS_A_SITE * sites.len()) as f64
    };
    // More sites can only make the steps finer, so a few that are scattered settle it without sorting them all.
    let some = &sites[..sites.len().min(10_000)];
    if step(some, 0).zip(step(some, 1)).is_some_and(|steps| !is_full(steps.into())) {
        return None;
    }
    Some([step(sites, 0)?, step(sites, 1)?]).filter(|&spacing| is_full(spacing))
}

/// The cells of a grid, for a map.
pub struct Cells {
    /// The usual width and height.
    pub size: Site,
    /// The cell edges, in order along each axis. Neighbouring cells share an edge, so no gap opens where the spacing
    /// varies.
    pub edges: [Vec<f64>; 2],
}

impl Cells {
    /// Cells of one size, each centred on its site, which need no edges.
    pub fn even(size: Site) -> Cells {
        Cells { size, edges: Default::default() }
    }

    /// Cells for field plots, which have a size of their own: an absent row or column stays empty.
    pub fn of_plots(sites: &[Site]) -> Option<Cells> {
        grid_spacing(sites).map(|size| Cells::new([0, 1].map(|axis| lines(sites, axis)), size, 1.5))
    }

    /// Cells for points of a continuous surface, however spaced. Only a grid with cells left out can have a gap.
    pub fn of_surface(sites: &[Site]) -> Option<Cells> {
        const WIDEST_IN_A_MASK: f64 = 5.0;
        let lines = [0, 1].map(|axis| lines(sites, axis));
        let cells = lines[0].len() * lines[1].len();
        (lines.iter().all(|lines| lines.len() > 1) && cells <= CELLS_A_SITE * sites.len()).then(|| {
            let size = lines.each_ref().map(|lines| median(&mut steps(lines)));
            Cells::new(lines, size, if cells <= sites.len() { f64::INFINITY } else { WIDEST_IN_A_MASK })
        })
    }

    /// Cells meet half way, unless they are more than `widest` times the usual size apart.
    fn new(lines: [Vec<f64>; 2], size: Site, widest: f64) -> Cells {
        let edges = [0, 1].map(|axis| {
            let lines = &lines[axis];
            let half = size[axis] / 2.0;
            let mut edges = vec![lines[0] - half];
            for pair in lines.windows(2) {
                if pair[1] - pair[0] <= widest * size[axis] {
                    edges.push((pair[0] + pair[1]) / 2.0);
                } else {
                    edges.extend([pair[0] + half, pair[1] - half]);
                }
            }
            edges.push(lines[lines.len() - 1] + half);
            edges
        });
        Cells { size, edges }
    }
}

/// Whether so many sites share these numbers of lines, and fill much of their crossings.
pub fn fill_lines(sites: usize, lines: [usize; 2]) -> bool {
    lines.iter().all(|lines| 2 * lines <= sites) && lines[0] * lines[1] <= CELLS_A_SITE * sites
}

/// Whether sites are laid out as the plots of a field are, perhaps with gaps. Repeated sites count once.
pub fn is_lattice(sites: &[Site]) -> bool {
    /// Where plots are counted from the corner of their field, a few of them tell a lattice.
    const CELLS_A_COUNTED_PLOT: f64 = 16.0;
    let count = sites.len() - super::duplicates(sites).iter().map(|same| same.len() - 1).sum::<usize>();
    let lines = [0, 1].map(|axis| lines(sites, axis));
    let shares_lines = fill_lines(count, lines.each_ref().map(Vec::len));
    let counted_lines = |lines: &Vec<f64>| {
        let Some(step) = steps(lines).into_iter().min_by(f64::total_cmp) else { return Some(1.0) };
        let is_on_step = |place: &f64| ((place - lines[0]) / step + 1e-6).fract() < 2e-6;
        (lines[0] >= 0.0 && lines.iter().all(is_on_step)).then(|| lines[lines.len() - 1] / step)
    };
    shares_lines
        || lines
            .iter()
            .map(counted_lines)
            .product::<Option<f64>>()
            .is_some_and(|cells| cells <= CELLS_A_COUNTED_PLOT * count as f64)
}
