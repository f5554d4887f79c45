//! The iterative adjustment of a trial: entry means, in turn with cross-validated kriging of their residuals.

use faer::Mat;

use super::parameters::Parameters;
use super::plots::Plots;
use super::{Adjusted, Iteration};
use crate::error;
use crate::error::Result;
use crate::geo::{CovarianceModel, Geometry, Site, Tree, bounding_box};
use crate::model::correlated::places::SpatialBlock;
use crate::model::correlated::reml::Reml;
use crate::num::RowBlocks;
use crate::num::dense::Cholesky;
use crate::num::optimize::nelder_mead;
use crate::num::summary::{assign_folds, mean, variance};
use crate::num::vector::{add_scaled, dot};
use crate::progress::Progress;

/// The variance of the planar trend over a field, as a multiple of the sill: so large that the plane is as good as
/// fixed.
const TREND_VARIANCE: f64 = 1e3;
/// A larger field is tuned on compact parts of at most so many plots, each kriged apart.
const TUNING_PLOTS: usize = 200;
/// Tuning ends when it takes less than this share off the sum of squares.
const TUNING_TOLERANCE: f64 = 2e-3;
const MOST_TUNINGS: usize = 5;
/// With fewer plots than this, a field's covariance cannot be estimated.
const LEAST_PLOTS: usize = 8;

/// The precision of some plots with their mean projected out: `V^-1 - V^-1 11' V^-1 / (1' V^-1 1)`.
fn precision(model: &CovarianceModel, sites: &[Site]) -> Option<Mat<f64>> {
    let mut inverse = Cholesky::new(model.matrix(sites))?.inverse();
    let sums: Vec<f64> = inverse.col_iter().map(|column| column.sum()).collect();
    let total: f64 = sums.iter().sum();
    (0..sums.len()).for_each(|j| add_scaled(inverse.col_as_slice_mut(j), -sums[j] / total, &sums));
    Some(inverse)
}

/// The mean squared error of leave-one-out ordinary kriging (Dubrule 1983).
fn leave_one_out_mse(model: &CovarianceModel, sites: &[Site], values: &[f64]) -> Option<f64> {
    let factor = Cholesky::new(model.matrix(sites))?;
    let inverse = factor.inverse_factor();
    let ones = factor.solve(vec![1.0; sites.len()]);
    let solved = factor.solve(values.to_vec());
    let total = ones.iter().sum::<f64>();
    let level = dot(&ones, values);
    let own = |i: usize| dot(&inverse.col_as_slice(i)[i..], &inverse.col_as_slice(i)[i..]) - ones[i].powi(2) / total;
    Some(
        (0..sites.len()).map(|i| ((solved[i] - ones[i] * level / total) / own(i)).powi(2)).sum::<f64>()
            / sites.len() as f64,
    )
}

/// The cross-validated kriging of one field.
struct Kriging {
    point: Vec<f64>,
    model: CovarianceModel,
    /// Column `i` holds the weights that give the kriging error of plot `i` from the values of all plots.
    errors: Mat<f64>,
    /// The variance of each kriging error, in the units of the covariance model.
    variances: Vec<f64>,
}

struct Field<'a> {
    block: &'a SpatialBlock,
    parameters: Parameters,
    how: Iteration,
}

impl Field<'_> {
    /// The covariance model at a point, held to the bounds since a pure nugget predicts no worse than an extreme model.
    fn covariance_model(&self, point: &[f64]) -> CovarianceModel {
        let mut inside: Vec<f64> =
            point.iter().zip(self.parameters.bounds()).map(|(x, (low, high))| x.clamp(low, high)).collect();
        inside[0] = inside[0].clamp(-6.0, 6.0);
        let [low, high] = bounding_box(&self.block.sites);
        let model = self.parameters.covariance_model(&inside);
        let slopes = self.parameters.extent.map(|side| TREND_VARIANCE * model.vgm.sill() / (side * side));
        let random_trend =
            (self.block.rows.len() >= LEAST_PLOTS).then(|| (slopes, [0, 1].map(|axis| (low[axis] + high[axis]) / 2.0)));
        CovarianceModel { random_trend, ..model }
    }

    fn kriging(&self, point: Vec<f64>) -> Option<Kriging> {
        let model = self.covariance_model(&point);
        let size = self.block.rows.len();
        let mut errors = precision(&model, &self.block.sites)?;
        let mut variances = vec![1.0; size];
        let folds = assign_folds(size, self.how.folds.unwrap_or(size).min(size), self.how.seed);
        for fold in 0..if size > 1 { size } else { 0 } {
            let own: Vec<usize> = (0..size).filter(|&plot| folds[plot] == fold).collect();
            let within = Cholesky::new(Mat::from_fn(own.len(), own.len(), |i, j| errors[(own[i], own[j])]))?.inverse();
            let solved = Mat::from_fn(size, own.len(), |i, j| errors[(i, own[j])]) * &within;
            for (j, &plot) in own.iter().enumerate() {
                errors.col_mut(plot).copy_from(solved.col(j));
                variances[plot] = within[(j, j)];
            }
        }
        Some(Kriging { point, model, errors, variances })
    }

    /// A kriging that predicts `values` better than `old` does, if Nelder and Mead's search finds one.
    fn tune(&self, old: &Kriging, values: &[f64], progress: &Progress) -> Option<Kriging> {
        let before = squares(&old.apply(values));
        if values.len() < LEAST_PLOTS || before == 0.0 {
            return None;
        }
        let spacing = self.parameters.spacing;
        let in_plots: Vec<Site> =
            self.block.sites.iter().map(|site| [0, 1].map(|axis| site[axis] / spacing[axis])).collect();
        let tree = Tree::new(&in_plots, Geometry::Plane, TUNING_PLOTS, progress).ok()?;
        let part = |(_, members): (usize, std::ops::Range<usize>)| {
            tree.sites[members].iter().map(|site| (self.block.sites[site.1], values[site.1])).unzip()
        };
        let parts: Vec<(Vec<Site>, Vec<f64>)> = tree.leaves(|_| true).into_iter().map(part).collect();
        let cost = |point: &[f64]| {
            let model = progress.check().ok().map(|()| self.covariance_model(point));
            let each = parts.iter().map(|(sites, values)| leave_one_out_mse(model.as_ref()?, sites, values));
            each.sum::<Option<f64>>().map_or(f64::INFINITY, f64::ln)
        };
        let new = self.kriging(nelder_mead(cost, &old.point, 1.0, TUNING_TOLERANCE / 4.0).0)?;
        (squares(&new.apply(values)) < before).then_some(new)
    }
}

impl Kriging {
    fn apply(&self, values: &[f64]) -> Vec<f64> {
        (0..values.len()).map(|plot| dot(self.errors.col_as_slice(plot), values)).collect()
    }
}

fn squares(values: &[f64]) -> f64 {
    dot(values, values)
}

/// The variance of each of several series, averaged over the series, by Welford's updates.
#[derive(Default)]
struct RunningVariance {
    count: f64,
    means: Vec<f64>,
    squares: f64,
}

impl RunningVariance {
    fn add(&mut self, values: &[f64]) {
        self.count += 1.0;
        self.means.resize(values.len(), 0.0);
        for (mean, value) in self.means.iter_mut().zip(values) {
            self.squares += (value - *mean).powi(2) * (self.count - 1.0) / self.count;
            *mean += (value - *mean) / self.count;
        }
    }

    fn std_dev(&self) -> f64 {
        if self.count > 1.0 { (self.squares / (self.count - 1.0) / self.means.len() as f64).sqrt() } else { 0.0 }
    }
}

/// Adjusts a trial by iteration. `start` has each field's parameters and the coefficients, from a fit with a few more
/// plots.
pub(super) fn adjust(
    reml: &Reml,
    plots: &Plots,
    structures: usize,
    how: Iteration,
    start: Option<(Vec<Vec<f64>>, Vec<f64>)>,
    progress: &Progress,
) -> Result<Adjusted> {
    let Reml { gls, places, .. } = *reml;
    let matrix: &dyn RowBlocks = &gls.matrix;
    let r_factor = &gls.r_factor;
    let field = |block| Field {
        block,
        parameters: Parameters::new(std::slice::from_ref(block), &places.coordinates, structures, false),
        how,
    };
    let fields: Vec<Field> = places.blocks.iter().map(field).collect();
    let (points, mut solution) =
        start.unwrap_or_else(|| (fields.iter().map(|field| field.parameters.start()).collect(), r_factor.solution()));
    let too_few = |block: &SpatialBlock| {
        let field = if block.label.is_empty() { "the field".into() } else { format!("field {}", block.label) };
        error!("{field} has too few plots to krige in these folds").hint("leave out `folds`")
    };
    let krigings =
        places.map(|index, block| fields[index].kriging(points[index].clone()).ok_or_else(|| too_few(block)));
    let mut krigings = krigings.into_iter().collect::<Result<Vec<_>>>()?;

    let least_move = how.tolerance * variance(&gls.sample.response.values).sqrt();
    let mut trace = Vec::new();
    let mut running = [RunningVariance::default(), RunningVariance::default()];
    let mut tunings = 0;
    let (residuals, errors) = loop {
        let residuals = gls.residuals_from(&gls.predictor(&solution, progress)?);
        let parts = places.map(|index, block| super::super::column(&krigings[index].apply(&block.values(&residuals))));
        let errors = places.merge(&parts).col_as_slice(0).to_vec();
        let sse = squares(&errors);
        trace.push((sse, f64::NAN));
        let step = r_factor.solve_normal(&matrix.transposed_times(|row| errors[row], progress)?);
        if trace.len() > how.burn_in {
            running[0].add(&centred(plots.effects(&solution)));
            running[1].add(&centred(residuals.iter().zip(&errors).map(|(residual, error)| residual - error).collect()));
        }
        let largest = centred(plots.effects(&step)).iter().fold(0.0, |most, step| step.abs().max(most));
        // The first tunings need only rough effects.
        if largest < least_move * if tunings < MOST_TUNINGS { 30.0 } else { 1.0 } {
            if tunings >= MOST_TUNINGS {
                break (residuals, errors);
            }
            let tuned =
                places.map(|index, block| fields[index].tune(&krigings[index], &block.values(&residuals), progress));
            krigings = krigings.into_iter().zip(tuned).map(|(old, new)| new.unwrap_or(old)).collect();
            let after: f64 =
                places.map(|index, block| squares(&krigings[index].apply(&block.values(&residuals)))).iter().sum();
            tunings = if after > (1.0 - TUNING_TOLERANCE) * sse { MOST_TUNINGS } else { tunings + 1 };
        } else {
            add_scaled(&mut solution, how.lambda, &step);
        }
        if trace.len() >= how.most_iterations || !sse.is_finite() {
            let error = error!(
                "the adjustment did not settle in {} iterations: an entry still moves by {largest:.3e}",
                trace.len()
            );
            return Err(error.hint("raise max_iter or tol, change lambda, or use method = \"reml\""));
        }
    };

    // Kriging ignores a field's level, so the coefficients that give it may have drifted.
    let levels = places.blocks.iter().map(|block| Mat::full(block.rows.len(), 1, mean(&block.values(&residuals))));
    let levels = places.merge(&levels.collect::<Vec<_>>());
    add_scaled(&mut solution, 1.0, &r_factor.solve_normal(&matrix.transposed_times(|row| levels[(row, 0)], progress)?));
    let location = (0..residuals.len()).map(|row| residuals[row] - levels[(row, 0)] - errors[row]).collect();
    // The standard errors are those of generalized least squares, with each field's model scaled to its kriging errors.
    let overall = squares(&errors) / errors.len() as f64;
    let scaled = |(block, kriging): (&SpatialBlock, &Kriging)| {
        let own = block.rows.iter().zip(&kriging.variances).map(|(&row, variance)| errors[row].powi(2) / variance);
        kriging
            .model
            .scaled((own.sum::<f64>() / overall + 1.0 / mean(&kriging.variances)) / (block.rows.len() + 1) as f64)
    };
    let models = places.blocks.iter().zip(&krigings).map(scaled).collect();
    let points = krigings.into_iter().map(|kriging| kriging.point).collect();
    let spread = Some(running.map(|running| running.std_dev()));
    Ok(Adjusted { models, solution: Some(solution), location, points, trace, spread, ..Adjusted::default() })
}

fn centred(values: Vec<f64>) -> Vec<f64> {
    let middle = mean(&values);
    values.into_iter().map(|value| value - middle).collect()
}
