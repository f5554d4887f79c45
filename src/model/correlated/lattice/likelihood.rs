//! The likelihood of plots on a lattice, with its exact gradient from the selected inverse of the sparse equations, and
//! its average information (Gilmour, Thompson and Cullis 1995, Biometrics 51, 1440-1450).
//!
//! A point holds the nugget's share of a plot's variance; the inverse hyperbolic tangent of each correlation; and the
//! variances of the lines and of any random entries, over that of a plot.

use std::sync::Arc;

use faer::Mat;
use rayon::prelude::*;

use super::covariance::LatticeCovariance;
use super::equations::{Equations, Factor, SparseRow, Variances, times, transposed_times};
use super::{Entry, Lattice};
use crate::error;
use crate::error::Result;
use crate::geo::Autoregression;
use crate::model::correlated::column;
use crate::model::correlated::gls::GlsProblem;
use crate::model::correlated::grouping::Grouping;
use crate::model::correlated::places::Places;
use crate::model::correlated::spatial_errors::{Absorbed, SpatialCovariance, SpatialFit, deletion_residual};
use crate::num::descent::{Gradient, Objective, descend, lowest, moved};
use crate::num::vector::dot;
use crate::num::{RowBlocks, memory};
use crate::progress::Progress;

/// A variance this small counts as zero. A smaller nugget would leave the gradient no digits.
const LEAST_VARIANCE: f64 = 1e-6;
const LARGEST_VARIANCE: f64 = 1e7;
/// The search is on the log of each variance plus this, so that one Newton step can take a variance to zero.
const SHIFT: f64 = 0.05;
/// The bound on a correlation's coordinate, which makes it 0.999.
const LARGEST_CORRELATION: f64 = 3.8;
/// The step of the central differences of the precision.
const STEP: f64 = 1e-5;
/// On more plots than this the likelihood seldom has a second maximum, and a second search would be felt.
const MOST_PLOTS_TO_RESTART: usize = 1_000;
/// On so many plots a step is costly, and a search ends once it would gain less than this in deviance, which moves no
/// variance by a tenth of its standard error.
const CONVERGED_IF_LARGE: f64 = 4e-3;
/// The final cross-products take so many columns at a time, so that no matrix is plots by entries.
const COLUMNS_AT_ONCE: usize = 64;

pub struct LatticeLikelihood<'a> {
    gls: &'a GlsProblem,
    places: &'a Arc<Places>,
    grouping: &'a Arc<Grouping>,
    /// The rows of the model matrix.
    matrix: Vec<SparseRow>,
    equations: Equations,
    /// The equations without the fixed coefficients, whose determinant is that of ML.
    unrestricted: Option<Equations>,
    /// `log |X'X|`, for the fixed columns as the equations have them.
    log_volume: f64,
    last: Option<Solution>,
    /// What is known at the last step, from which a further search starts at no cost.
    reached: Option<Reached>,
    /// The sum of squares that is left to the nugget at each step, and the deviance.
    trace: Vec<(f64, f64)>,
    progress: &'a Progress,
}

/// The equations solved for the ordinary residuals `e`.
struct Solution {
    variances: Variances,
    factor: Factor,
    unrestricted: Option<Factor>,
    unknowns: Vec<f64>,
    /// What is left to the nugget.
    errors: Vec<f64>,
    /// `e'Pe`.
    squares: f64,
}

#[derive(Clone)]
pub struct Reached {
    pub point: Vec<f64>,
    deviance: f64,
    gradient: Vec<f64>,
    curvature: Mat<f64>,
    /// The spatial part of each plot.
    pub location: Vec<f64>,
    pub deletion_residuals: Vec<f64>,
    pub trace: Vec<(f64, f64)>,
}

impl<'a> LatticeLikelihood<'a> {
    /// `grouping` has the random entries, or no term.
    pub fn new(
        gls: &'a GlsProblem,
        places: &'a Arc<Places>,
        lattice: &Arc<Lattice>,
        grouping: &'a Arc<Grouping>,
        progress: &'a Progress,
    ) -> Result<Self> {
        let count = grouping.size() + gls.rank();
        memory::require(
            8.0 * (count * count) as f64,
            || format!("the errors of {count} entries"),
            "use fewer entries",
        )?;
        let blocks: &dyn RowBlocks = &gls.matrix;
        let matrix = blocks.flat_map(progress, |block| {
            let mut rows = vec![Vec::new(); block.rows.len()];
            block.for_each(|row, j, x| rows[row].extend((x != 0.0).then_some((j, x))));
            rows
        })?;
        // A dense column gives way to its column of `Q`, whose cross-products keep their digits.
        let r_factor = &gls.r_factor;
        let is_dense = |j: &usize| blocks.layout().dense.binary_search(j).is_ok();
        let dense: Vec<usize> = (0..gls.rank()).filter(|&k| is_dense(&r_factor.kept[k])).collect();
        let fixed_row = |row: &SparseRow| -> SparseRow {
            let orthonormal = |&k: &usize| (k, row.iter().map(|&(j, x)| x * r_factor.whitener[(k, j)]).sum());
            let sparse = row.iter().filter(|entry| !is_dense(&entry.0));
            let sparse = sparse.filter_map(|&(j, x)| Some((r_factor.kept.binary_search(&j).ok()?, x)));
            dense.iter().map(orthonormal).chain(sparse).collect()
        };
        let fixed: Vec<SparseRow> = matrix.iter().map(fixed_row).collect();
        let pivots = r_factor.kept.iter().enumerate().filter(|(_, j)| !is_dense(j));
        let equations = |fixed: &[SparseRow]| Equations::new(lattice, places, grouping.terms.first(), fixed);
        Ok(LatticeLikelihood {
            equations: equations(&fixed)?,
            unrestricted: (!gls.is_restricted).then(|| equations(&[])).transpose()?,
            log_volume: pivots.map(|(k, &j)| 2.0 * r_factor.column(j)[k].abs().ln()).sum(),
            gls,
            places,
            grouping,
            matrix,
            last: None,
            reached: None,
            trace: Vec::new(),
            progress,
        })
    }

    fn variances(&self, point: &[f64]) -> Variances {
        let lattice = &self.equations.lattice;
        let (correlations, effects) = point[1..].split_at(lattice.axes.len());
        let nugget = (1.0 + 2.0 * SHIFT) / (1.0 + (-point[0]).exp()) - SHIFT;
        let mut surface = Autoregression { sill: 1.0 - nugget, rho: [0.0; 2], step: lattice.step };
        lattice.axes.iter().zip(correlations).for_each(|(&axis, x)| surface.rho[axis] = x.tanh());
        Variances { nugget, surface, effects: effects.iter().map(|x| x.exp() - SHIFT).collect() }
    }

    fn bounds(&self) -> Vec<(f64, f64)> {
        let lattice = &self.equations.lattice;
        let share = ((1.0 - LEAST_VARIANCE + SHIFT) / (LEAST_VARIANCE + SHIFT)).ln();
        let correlation =
            |&axis: &usize| (if lattice.is_even[axis] { -LARGEST_CORRELATION } else { 0.01 }, LARGEST_CORRELATION);
        let effects = self.equations.effects.iter().map(|_| ((LEAST_VARIANCE + SHIFT).ln(), LARGEST_VARIANCE.ln()));
        [(-share, share)].into_iter().chain(lattice.axes.iter().map(correlation)).chain(effects).collect()
    }

    /// Starting points with each sign of each correlation, and one with a smooth trend.
    fn starts(&self) -> Vec<Vec<f64>> {
        let Equations { lattice, effects, .. } = &self.equations;
        let start = |rho: [f64; 2]| {
            let correlations = lattice.axes.iter().map(|&axis| rho[axis].atanh());
            let variances = (0..effects.len()).map(|set| if set < lattice.effect_axes.len() { -1.8 } else { 0.0 });
            [-0.4].into_iter().chain(correlations).chain(variances).collect()
        };
        let is_possible = |rho: &[f64; 2]| {
            (0..2).all(|axis| rho[axis] > 0.0 || (lattice.is_even[axis] && lattice.axes.contains(&axis)))
        };
        [[0.6, 0.6], [-0.5, 0.6], [0.6, -0.5], [-0.5, -0.5], [0.92, 0.92]]
            .into_iter()
            .filter(is_possible)
            .map(start)
            .collect()
    }

    /// The maximum of the likelihood, from `start` or else from the best of several.
    pub fn maximize(&mut self, start: Option<Vec<f64>>, tolerance: f64) -> Result<Reached> {
        let bounds = self.bounds();
        let mut starts = start.map_or_else(|| self.starts(), |start| vec![start]);
        let is_large = self.places.rows() > MOST_PLOTS_TO_RESTART;
        let tolerance = if is_large { tolerance.max(CONVERGED_IF_LARGE) } else { tolerance };
        if starts.len() > 1 && is_large {
            // With the sign of one correlation right, the search finds that of the other.
            starts.truncate(3);
            let deviance = |start: &Vec<f64>| {
                Ok((self.solve(start)?.map_or(f64::INFINITY, |own| self.deviance(&own)), start.clone()))
            };
            starts = vec![lowest(starts.par_iter().map(deviance).collect::<Vec<_>>(), |tried| tried.0)?.1];
        }
        let search = |start: &Vec<f64>| {
            descend(self, start, &bounds, tolerance)?;
            let trace = std::mem::take(&mut self.trace);
            self.reached
                .clone()
                .map(|reached| Reached { trace, ..reached })
                .ok_or_else(|| error!("the covariance is singular"))
        };
        let best = lowest(starts.iter().map(search), |reached| reached.deviance)?;
        self.reached = Some(best.clone());
        Ok(best)
    }

    fn solve(&self, point: &[f64]) -> Result<Option<Solution>> {
        self.progress.check()?;
        let variances = self.variances(point);
        let Some(factor) = self.equations.factor(&variances) else { return Ok(None) };
        let unrestricted = self.unrestricted.as_ref().and_then(|equations| equations.factor(&variances));
        let response = column(&self.gls.residuals);
        let unknowns = self.equations.solve(&factor, &response);
        let errors = (response - times(&self.equations.rows, &unknowns)).col_as_slice(0).to_vec();
        let unknowns = unknowns.col_as_slice(0).to_vec();
        let penalty = dot(&symmetric_times(&self.equations.prior(&variances), &unknowns), &unknowns);
        let squares = dot(&errors, &errors) / variances.nugget + penalty;
        let is_regular = unrestricted.is_some() == self.unrestricted.is_some();
        Ok(is_regular.then_some(Solution { variances, factor, unrestricted, unknowns, errors, squares }))
    }

    fn deviance(&self, solution: &Solution) -> f64 {
        let restricted = solution.factor.log_determinant - self.log_volume;
        self.gls
            .deviance(solution.unrestricted.as_ref().map_or(restricted, |own| own.log_determinant), solution.squares)
    }

    fn differentiate(&self, point: &[f64], solution: &Solution, deviance: f64) -> Reached {
        let Solution { variances, factor, unrestricted, unknowns, errors, squares } = solution;
        let Equations { lattice, rows, effects, .. } = &self.equations;
        let Variances { nugget, surface, .. } = variances;
        let df = self.gls.df();
        let inverse = factor.cholesky.inverse();
        let of_unrestricted = unrestricted.as_ref().map(|factor| factor.cholesky.inverse());
        let traced = of_unrestricted.as_ref().unwrap_or(&inverse);
        // The derivative of the deviance along a change of `G^-1`, but for that of `log |G|`.
        let along = |change: &[Entry]| -> f64 {
            let own = |&(i, j, value): &Entry| {
                let copies = if i == j { 1.0 } else { 2.0 };
                copies * value * (traced.entry(i, j).unwrap_or(0.0) + df / squares * unknowns[i] * unknowns[j])
            };
            change.iter().map(own).sum()
        };
        let at_plots = |values: &[f64], set: usize| -> Vec<f64> { rows.iter().map(|row| values[row[set].0]).collect() };

        // The slopes by the log of each variance. They sum to zero with the nugget's, since the scale is profiled out.
        let prior = self.equations.prior(variances);
        let sets = std::iter::once(0..lattice.cells).chain(effects.iter().cloned());
        let slope = |set: std::ops::Range<usize>| {
            let [first, last] = [set.start, set.end].map(|end| prior.partition_point(|entry| entry.0 < end));
            set.len() as f64 - along(&prior[first..last])
        };
        let by_log: Vec<f64> = sets.map(slope).collect();
        let by_share = -by_log.iter().sum::<f64>() / nugget - by_log[0] / surface.sill;
        let share_slope = (nugget + SHIFT) * (surface.sill + SHIFT) / (1.0 + 2.0 * SHIFT);
        let of_cells = at_plots(unknowns, 0);
        let of_share =
            errors.iter().zip(&of_cells).map(|(error, cell)| share_slope * (error / nugget - cell / surface.sill));
        // For each coordinate, the slope and the working variate `dV Pe`.
        let mut parts: Vec<(f64, Vec<f64>)> = vec![(share_slope * by_share, of_share.collect())];
        for coordinate in 1..=lattice.axes.len() {
            let [ahead, behind] = [STEP, -STEP].map(|by| self.variances(&moved(point, &[(coordinate, by)])).surface);
            let pairs = lattice.precision(&ahead).into_iter().zip(lattice.precision(&behind));
            let change: Vec<Entry> = pairs.map(|((i, j, a), b)| (i, j, (a - b.2) / (2.0 * STEP))).collect();
            let of_determinant = (lattice.log_determinant(&ahead) - lattice.log_determinant(&behind)) / (2.0 * STEP);
            let moved = lattice.covariance_times(surface, symmetric_times(&change, &unknowns[..lattice.cells]));
            parts.push((along(&change) + of_determinant, at_plots(&moved, 0).iter().map(|value| -value).collect()));
        }
        for (set, variance) in (1..).zip(&variances.effects) {
            let log_slope = (variance + SHIFT) / variance;
            parts.push((
                log_slope * by_log[set],
                at_plots(unknowns, set).iter().map(|value| log_slope * value).collect(),
            ));
        }
        let working = Mat::from_fn(rows.len(), parts.len(), |i, k| parts[k].1[i]);
        let projections = working.transpose() * column(errors) / (nugget * squares);
        let products = working.transpose() * self.equations.precision_times(factor, &working) / *squares;

        let whole = 1.0 + variances.effects.iter().sum::<f64>();
        let deletion = |(row, error): (&SparseRow, &f64)| {
            let precision = (1.0 - inverse.quadratic(row) / nugget) / nugget;
            // An entry's only plot cannot be predicted at all.
            let precision = if precision * whole > 1e-2 { precision } else { f64::NAN };
            deletion_residual(error / (nugget * squares.sqrt()), precision, (rows.len() - self.gls.rank()) as f64)
        };
        let spatial =
            |row: &SparseRow| row[..=lattice.effect_axes.len()].iter().map(|entry| unknowns[entry.0]).sum::<f64>();
        Reached {
            point: point.to_vec(),
            deviance,
            gradient: parts.iter().map(|part| part.0).collect(),
            curvature: (products - &projections * projections.transpose()) * df,
            location: rows.iter().map(|row| spatial(row) * self.gls.r_factor.rss.sqrt()).collect(),
            deletion_residuals: rows.iter().zip(errors).map(deletion).collect(),
            trace: Vec::new(),
        }
    }

    /// Generalized least squares at a point.
    pub fn fit(self, point: &[f64]) -> Result<SpatialFit> {
        let lattice = &self.equations.lattice;
        let variances = self.variances(point);
        let covariance = LatticeCovariance::normalized(lattice, self.places, &variances)?;
        let entries = lattice.effect_axes.len()..variances.effects.len();
        let deviation = |set: usize| match variances.effects[set] > 2.0 * LEAST_VARIANCE {
            true => covariance.variances.effects[set].sqrt(),
            false => 0.0,
        };
        let lambdas = entries.map(|set| Mat::full(1, 1, deviation(set))).collect();
        let gram = self.cross_products(&covariance)?;
        let absorbed = Absorbed::new(self.gls, self.grouping, lambdas, &gram, covariance.log_determinant());
        Ok(absorbed.ok_or_else(|| error!("the covariance is singular"))?.into_fit(Box::new(covariance), self.grouping))
    }

    /// `[Z Q e]' S^-1 [Z Q e]`.
    fn cross_products(&self, covariance: &LatticeCovariance) -> Result<Mat<f64>> {
        let whitener = &self.gls.r_factor.whitener;
        let random = self.grouping.size();
        let (rank, width) = whitener.shape();
        let sparse_row = |(plot, fixed): (usize, &SparseRow)| {
            let mut row = vec![(random + width, self.gls.residuals[plot])];
            self.grouping.for_each(plot, |effect, z| row.push((effect, z)));
            row.extend(fixed.iter().map(|&(j, x)| (random + j, x)));
            row
        };
        // The rows of `[Z X e]`, and the map from its columns to those of `[Z Q e]`.
        let rows: Vec<SparseRow> = self.matrix.iter().enumerate().map(sparse_row).collect();
        let map =
            |j: usize, k: usize| match (random..random + width).contains(&j) && (random..random + rank).contains(&k) {
                true => whitener[(k - random, j - random)],
                false => f64::from((j < random && j == k) || (j == random + width && k == random + rank)),
            };
        let size = random + rank + 1;
        let mut gram = Mat::zeros(size, size);
        self.progress.stage("finding the errors", size);
        gram.par_col_chunks_mut(COLUMNS_AT_ONCE).enumerate().try_for_each(|(chunk, mut target)| {
            let own = Mat::from_fn(random + width + 1, target.ncols(), |j, k| map(j, chunk * COLUMNS_AT_ONCE + k));
            let sums = transposed_times(&rows, own.nrows(), &covariance.precision_times(&times(&rows, &own)));
            let fixed = whitener * sums.subrows(random, width);
            target.copy_from(faer::concat![[sums.subrows(0, random)], [fixed], [sums.subrows(random + width, 1)]]);
            self.progress.advance(own.ncols())
        })?;
        Ok(gram)
    }
}

/// The symmetric matrix of these entries, times a vector.
fn symmetric_times(entries: &[Entry], values: &[f64]) -> Vec<f64> {
    let mut product = vec![0.0; values.len()];
    for &(i, j, entry) in entries {
        product[i] += entry * values[j];
        if i != j {
            product[j] += entry * values[i];
        }
    }
    product
}

impl Objective for LatticeLikelihood<'_> {
    fn value(&mut self, point: &[f64]) -> Result<f64> {
        self.last = None; // Frees the last factor before the next is made.
        if let Some(reached) = self.reached.as_ref().filter(|reached| reached.point == point) {
            return Ok(reached.deviance);
        }
        self.last = self.solve(point)?;
        Ok(self.last.as_ref().map_or(f64::INFINITY, |solution| self.deviance(solution)))
    }

    fn gradient(&mut self, point: &[f64], deviance: f64) -> Result<Gradient> {
        if let Some(solution) = self.last.take() {
            self.trace.push((dot(&solution.errors, &solution.errors) * self.gls.r_factor.rss, deviance));
            self.reached = Some(self.differentiate(point, &solution, deviance));
        }
        let Reached { gradient, curvature, .. } =
            self.reached.as_ref().ok_or_else(|| error!("the covariance is singular"))?;
        Ok(Gradient { gradient: gradient.clone(), curvature: curvature.clone(), is_rough: false })
    }
}
