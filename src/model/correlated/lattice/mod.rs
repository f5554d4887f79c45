//! Separable autoregression on the rows and columns of fields. The surface has a value in every cell, with a plot or
//! without, and is a Markov field: its precision links each cell only to its eight neighbours (Rue and Held 2005,
//! Gaussian Markov Random Fields, chapter 2).

mod covariance;
mod equations;
mod likelihood;

use std::ops::Range;

pub use likelihood::LatticeLikelihood;

use super::places::Places;
use crate::error;
use crate::error::Result;
use crate::geo::{Autoregression, Site, grid_lines};
use crate::num::summary::{median, range};

/// Plots that leave more of their rows' and columns' crossings empty are scattered.
const MOST_CELLS_A_PLOT: usize = 16;
/// Positions that differ by this share of a step are the same.
const ROUNDING: f64 = 1e-6;

pub struct Lattice {
    /// The distance from a line to the next, along each coordinate.
    pub step: Site,
    /// Whether all lines are whole steps apart, as a negative correlation needs.
    is_even: [bool; 2],
    /// The coordinates that have more than one line.
    pub axes: Vec<usize>,
    /// The coordinates whose lines have random effects of their own.
    effect_axes: Vec<usize>,
    grids: Vec<Grid>,
    cells: usize,
    /// How many lines all fields have, along each coordinate.
    lines: [usize; 2],
}

/// One field. A row or a column with no plot needs no line, since the correlation is a power of the distance.
struct Grid {
    lines: [Vec<f64>; 2],
    first_cell: usize,
    first_line: [usize; 2],
}

/// An entry of the lower triangle of a symmetric matrix: its row, its column and its value.
type Entry = (usize, usize, f64);

impl Grid {
    fn cell(&self, [a, b]: [usize; 2]) -> usize {
        self.first_cell + a + b * self.lines[0].len()
    }

    /// Adds the cells among these lines in the order of nested dissection (George 1973, SIAM J. Numer. Anal. 10,
    /// 345-363): each half, and then the line that parts them.
    fn dissect(&self, lines: [Range<usize>; 2], order: &mut Vec<usize>) {
        let axis = usize::from(lines[1].len() > lines[0].len());
        let Range { start, end } = lines[axis];
        let with = |part: Range<usize>| if axis == 0 { [part, lines[1].clone()] } else { [lines[0].clone(), part] };
        let mut last = lines.clone();
        if end - start > 2 {
            let middle = start.midpoint(end);
            self.dissect(with(start..middle), order);
            self.dissect(with(middle + 1..end), order);
            last = with(middle..middle + 1);
        }
        let [down, across] = last;
        order.extend(across.flat_map(|b| down.clone().map(move |a| self.cell([a, b]))));
    }

    /// The correlation of each line with the one before it, which is zero for the first and after the last.
    fn correlations(&self, surface: &Autoregression, axis: usize) -> Vec<f64> {
        let between = self.lines[axis].windows(2).map(|pair| surface.correlation(axis, pair[1] - pair[0]));
        [0.0].into_iter().chain(between).chain([0.0]).collect()
    }
}

impl Lattice {
    pub fn new(places: &Places, effect_axes: Vec<usize>) -> Result<Lattice> {
        let mut grids = Vec::new();
        let mut cells = 0;
        let mut counts = [0; 2];
        for block in &places.blocks {
            let lines = [0, 1].map(|axis| grid_lines(&block.sites, axis));
            let sizes = lines.each_ref().map(Vec::len);
            grids.push(Grid { lines, first_cell: cells, first_line: counts });
            cells += sizes[0] * sizes[1];
            counts = [counts[0] + sizes[0], counts[1] + sizes[1]];
        }
        if cells > MOST_CELLS_A_PLOT * places.rows() {
            let names = places.coordinates.names().join(" and ");
            return Err(error!("model = \"ar1\" needs plots in rows and columns, but by {names} they are scattered")
                .hint("give the numbers of the rows and columns as coords, or leave out `model`"));
        }
        let gaps = |axis: usize| -> Vec<f64> {
            grids.iter().flat_map(|grid| grid.lines[axis].windows(2).map(|pair| pair[1] - pair[0])).collect()
        };
        let steps = [0, 1].map(|axis| usual_step(gaps(axis)));
        Ok(Lattice {
            step: steps.map(|step| step.0),
            is_even: steps.map(|step| step.1),
            axes: (0..2).filter(|&axis| counts[axis] > grids.len()).collect(),
            effect_axes,
            grids,
            cells,
            lines: counts,
        })
    }

    /// The position of a line in its field, or else that of the next line beyond.
    fn find(&self, grid: &Grid, axis: usize, place: f64) -> std::result::Result<usize, usize> {
        let lines = &grid.lines[axis];
        let slack = ROUNDING * self.step[axis];
        let next = lines.partition_point(|&line| line < place - slack);
        if lines.get(next).is_some_and(|&line| line <= place + slack) { Ok(next) } else { Err(next) }
    }

    /// The precision of the cells: the Kronecker product of two tridiagonal matrices. Its pattern never changes.
    fn precision(&self, surface: &Autoregression) -> Vec<Entry> {
        let mut entries = Vec::with_capacity(5 * self.cells);
        for grid in &self.grids {
            let correlations = [0, 1].map(|axis| grid.correlations(surface, axis));
            let along = |axis: usize, i: usize, j: usize| {
                let r = &correlations[axis];
                let inflation = |line: usize| 1.0 / (1.0 - r[line] * r[line]);
                if i == j { inflation(i) + inflation(i + 1) - 1.0 } else { -r[i.max(j)] * inflation(i.max(j)) }
            };
            let [height, width] = grid.lines.each_ref().map(Vec::len);
            for (a, b) in (0..width).flat_map(|b| (0..height).map(move |a| (a, b))) {
                for (i, j) in (b.max(1) - 1..=b).flat_map(|j| (a.max(1) - 1..height.min(a + 2)).map(move |i| (i, j))) {
                    if j < b || i <= a {
                        entries.push((
                            grid.cell([a, b]),
                            grid.cell([i, j]),
                            along(0, a, i) * along(1, b, j) / surface.sill,
                        ));
                    }
                }
            }
        }
        entries
    }

    /// The log determinant of the covariance of the cells.
    fn log_determinant(&self, surface: &Autoregression) -> f64 {
        let along = |grid: &Grid, axis: usize| {
            let own: f64 = grid.correlations(surface, axis).iter().map(|r| (-r * r).ln_1p()).sum();
            own * grid.lines[1 - axis].len() as f64
        };
        self.cells as f64 * surface.sill.ln()
            + self.grids.iter().map(|grid| along(grid, 0) + along(grid, 1)).sum::<f64>()
    }

    /// The covariance of the cells times a value for each, by a pass each way along every line.
    fn covariance_times(&self, surface: &Autoregression, mut values: Vec<f64>) -> Vec<f64> {
        for (grid, axis) in self.grids.iter().flat_map(|grid| [(grid, 0), (grid, 1)]) {
            let r = grid.correlations(surface, axis);
            let length = grid.lines[axis].len();
            for line in 0..grid.lines[1 - axis].len() {
                let cell = |i: usize| grid.cell(if axis == 0 { [i, line] } else { [line, i] });
                let own: Vec<f64> = (0..length).map(|i| values[cell(i)]).collect();
                let mut before = 0.0;
                let mut after = 0.0;
                for (i, j) in (0..length).zip((0..length).rev()) {
                    values[cell(i)] += r[i] * before;
                    values[cell(j)] += r[j + 1] * after;
                    before = own[i] + r[i] * before;
                    after = own[j] + r[j + 1] * after;
                }
            }
        }
        values.into_iter().map(|value| value * surface.sill).collect()
    }

    /// The weights of the lines on either side of a place that predict the surface there, and the share of its variance
    /// that they explain. Lines further off add nothing.
    fn neighbours(&self, grid: &Grid, surface: &Autoregression, axis: usize, place: f64) -> (Vec<(usize, f64)>, f64) {
        let lines = &grid.lines[axis];
        let with = |line: usize| surface.correlation(axis, lines[line] - place);
        let weights = match self.find(grid, axis, place) {
            Ok(line) => return (vec![(line, 1.0)], 1.0),
            Err(0) => vec![(0, with(0))],
            Err(next) if next == lines.len() => vec![(next - 1, with(next - 1))],
            Err(next) => {
                let r = surface.correlation(axis, lines[next] - lines[next - 1]);
                let weight = |own: usize, other: usize| (own, (with(own) - r * with(other)) / (1.0 - r * r));
                vec![weight(next - 1, next), weight(next, next - 1)]
            }
        };
        let explained = weights.iter().map(|&(line, weight)| weight * with(line)).sum();
        (weights, explained)
    }
}

/// The step that a correlation is quoted for, and whether every gap is a whole number of them.
fn usual_step(mut gaps: Vec<f64>) -> (f64, bool) {
    if gaps.is_empty() {
        return (1.0, true);
    }
    let usual = median(&mut gaps);
    let divides = |step: &f64| gaps.iter().all(|gap| (gap / step - (gap / step).round().max(1.0)).abs() < ROUNDING);
    [usual, range(&gaps).0.max(usual / 2.0)].into_iter().find(divides).map_or((usual, false), |step| (step, true))
}
