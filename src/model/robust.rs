//! Standard errors that do not assume the family's variance, or independent rows (White 1980; MacKinnon and White 1985;
//! Liang and Zeger 1986; Newey and West 1987; Cameron, Gelbach and Miller 2011).
//!
//! Each is a sum of outer products of the rows' influence on the effects `Rb`.

use std::borrow::Cow;
use std::ops::Range;

use faer::Mat;

use super::Absorbed;
use super::estimates::Covariance;
use super::{FULL_LEVERAGE, Model, StandardErrors};
use crate::data::eval::Scope;
use crate::data::{Groups, Values, reshape};
use crate::error::{Result, counted, listing};
use crate::lang::Expr;
use crate::num::dense::Cholesky;
use crate::num::{Block, Jet, by_row, least_squares, memory};
use crate::progress::Progress;
use crate::report::Note;
use crate::{bail, error};

/// The values of `vcov`.
pub const VCOV_TYPES: [&str; 5] = ["HC0", "HC1", "HC2", "HC3", "HAC"];
/// The most sums of scores that are held at once. Further clusters take another pass over the rows.
const MOST_SUMS: usize = 1 << 24;
/// With fewer clusters than this, z tests reject far too often.
const FEW_CLUSTERS: usize = 20;

/// The model with the standard errors that its specification asks for.
pub fn with_standard_errors(mut model: Model, scope: &Scope) -> Result<Model> {
    if !model.spec.parts.has_robust_errors() || model.dispersion_df() == 0.0 {
        return Ok(model);
    }
    let scores = Scores::new(&model, scope.progress)?;
    let Sandwich { mut covariance, df, note } = match &model.spec.parts.standard_errors {
        StandardErrors::Classical => return Ok(model),
        StandardErrors::Robust(kind) => heteroscedastic(scores, kind)?,
        StandardErrors::Clustered(cluster) => clustered(&scores, cluster, scope)?,
        StandardErrors::NeweyWest { order, lag } => newey_west(&scores, order.as_ref(), *lag, scope)?,
    };
    if model.has_smooths() {
        covariance += smoothing_bias(&model);
    }
    model.estimates.covariance = Covariance::General(covariance);
    model.estimates.df = if model.is_generalized() { f64::INFINITY } else { df };
    let untested = "an infinite estimate has no robust standard error, so some tests are blank; without `vcov` and \
        `cluster` they are by likelihood ratio";
    let untested = model.estimates.separation.as_ref().map(|_| Note::warning("untested", untested).persisting());
    let negative = negative_variances(&model);
    model.notes.extend([note, untested, negative].into_iter().flatten());
    Ok(model)
}

/// The expected square of the bias that the penalties bring: the Bayesian covariance less the frequentist one.
fn smoothing_bias(Model { estimates, .. }: &Model) -> Mat<f64> {
    let rows = estimates.r_factor.penalty_rows(&estimates.ridge);
    let root = match &estimates.covariance {
        Covariance::General(inverse) => rows * inverse,
        _ => rows * estimates.scale.sqrt(),
    };
    root.transpose() * &root
}

struct Sandwich {
    covariance: Mat<f64>,
    /// The degrees of freedom of t in a linear model.
    df: f64,
    note: Option<Note>,
}

/// The derivatives of each row's log density at the estimates.
struct Scores<'a> {
    model: &'a Model,
    /// By the linear predictor. The row of the model matrix times this is the score of the coefficients.
    of_predictor: Vec<f64>,
    /// By the log of each parameter that was estimated along with the coefficients.
    of_parameters: Vec<Vec<f64>>,
    /// The inverse information, which takes the scores of the coefficients and the parameters to a change in `Rb`.
    bread: Mat<f64>,
    progress: &'a Progress,
}

impl<'a> Scores<'a> {
    /// An exponential family's dispersion cancels, and its parameters are orthogonal to its coefficients.
    fn new(model: &'a Model, progress: &'a Progress) -> Result<Self> {
        progress.stage("standard errors", 0);
        if let Covariance::General(inverse) = &model.estimates.covariance {
            return Scores::by_observed_information(model, inverse, progress);
        }
        let mut of_predictor = model.working_residuals();
        if let Some(weights) = model.working_weights() {
            let weighted =
                |(score, &weight): (&mut f64, &f64)| *score = if weight > 0.0 { *score * weight } else { 0.0 };
            of_predictor.iter_mut().zip(weights.iter()).for_each(weighted);
        }
        let bread = model.estimates.r_factor.whitener.clone();
        Ok(Scores { model, of_predictor, of_parameters: Vec::new(), bread, progress })
    }

    /// With information `[A B; B' D]` and `inverse = (A - B D^-1 B')^-1`, the bread is `inverse [I, -B D^-1]`.
    fn by_observed_information(model: &'a Model, inverse: &Mat<f64>, progress: &'a Progress) -> Result<Self> {
        let generalized = model.fit.generalized().ok_or_else(|| error!("the fit has no family"))?;
        let family = generalized.family;
        let predictor = model.predictor();
        let log_densities = |step: f64, a: Option<usize>, b: Option<usize>| -> Vec<Jet> {
            let logs = family.log_jets(a, b);
            by_row(model.sample.len(), |row| {
                if predictor[row].is_infinite() {
                    return Jet::default();
                }
                let observation = generalized.observation(&model.sample, row);
                family.log_kernel(observation, Jet::variable(predictor[row], step, 0.0), &logs)
                    + family.kind.distribution.saturated(observation, &logs)
            })
        };
        let first_derivatives = |jets: Vec<Jet>| jets.iter().map(|jet| jet.a).collect::<Vec<f64>>();
        let free = family.free().enumerate().filter(|&(_, index)| family.parameters()[index].is_finite());
        let free: Vec<usize> = free.map(|(place, _)| place).collect();
        let r_factor = &model.estimates.r_factor;
        let mut mixed = Mat::<f64>::zeros(r_factor.rank(), free.len());
        for (column, &place) in free.iter().enumerate() {
            let jets = log_densities(1.0, None, Some(place));
            let products = model.fit.gradient().transposed_times(|row| -jets[row].ab, progress)?;
            mixed.col_as_slice_mut(column).copy_from_slice(&r_factor.whiten(&products));
        }
        let own = Mat::from_fn(free.len(), free.len(), |j, k| {
            -log_densities(0.0, Some(free[j]), Some(free[k])).iter().map(|jet| jet.ab).sum::<f64>()
        });
        let flat = || error!("the likelihood is too flat for robust standard errors");
        let through = if free.is_empty() { mixed } else { mixed * Cholesky::new(own).ok_or_else(flat)?.inverse() };
        let width = r_factor.width();
        let joined = Mat::from_fn(r_factor.rank(), width + free.len(), |i, j| {
            if j < width { r_factor.whitener[(i, j)] } else { -through[(i, j - width)] }
        });
        Ok(Scores {
            model,
            of_predictor: first_derivatives(log_densities(1.0, None, None)),
            of_parameters: free.iter().map(|&place| first_derivatives(log_densities(0.0, Some(place), None))).collect(),
            bread: inverse * joined,
            progress,
        })
    }

    /// The influence of each of some `groups`, as a column. `group_of` gives the group of each row.
    fn influence(&self, group_of: &[u32], groups: Range<usize>) -> Result<Mat<f64>> {
        let width = self.model.estimates.names.len();
        let place = |row: usize| (group_of[row] as usize).checked_sub(groups.start).filter(|&at| at < groups.len());
        let add = |sums: &mut Mat<f64>, block: &mut Block| {
            block.for_each(|index, column, value| {
                let row = block.rows.start + index;
                if let Some(group) = place(row) {
                    sums[(column, group)] += value * self.of_predictor[row];
                }
            });
            for (row, group) in block.rows.clone().filter_map(|row| Some((row, place(row)?))) {
                self.of_parameters.iter().zip(width..).for_each(|(scores, at)| sums[(at, group)] += scores[row]);
            }
        };
        let zeros = || Mat::zeros(self.bread.ncols(), groups.len());
        Ok(&self.bread * self.model.fit.gradient().fold(1, self.progress, zeros, add)?.swap_remove(0))
    }

    /// The sum of the outer products of the influence of `count` groups.
    fn summed_over(&self, group_of: &[u32], count: usize) -> Result<Mat<f64>> {
        let batch = (MOST_SUMS / self.bread.ncols().max(1)).max(1);
        let mut total = Mat::zeros(self.bread.nrows(), self.bread.nrows());
        for first in (0..count).step_by(batch) {
            let influence = self.influence(group_of, first..count.min(first + batch))?;
            total += &influence * influence.transpose();
        }
        Ok(total)
    }

    /// The sum of the outer products of each row's influence.
    fn summed_over_rows(&self) -> Result<Mat<f64>> {
        let rows = self.of_predictor.len();
        if !self.of_parameters.is_empty() {
            return self.summed_over(&Vec::from_iter(0..rows as u32), rows);
        }
        // The `R` factor of the scores has their cross-products, and keeps the speed of sparse columns.
        let (root, _) = least_squares(self.model.fit.gradient(), self.progress, |block| {
            block.response_mut().fill(0.0);
            (Some(self.of_predictor[block.rows.clone()].to_vec()), 0.0)
        })?;
        let influence = &self.bread * Mat::from_fn(root.width(), root.rank(), |column, row| root.column(column)[row]);
        Ok(&influence * influence.transpose())
    }
}

fn heteroscedastic(mut scores: Scores, kind: &str) -> Result<Sandwich> {
    let model = scores.model;
    let df = model.effective_df_residual();
    let leverage = if matches!(kind, "HC2" | "HC3") { model.leverage(scores.progress)? } else { Vec::new() };
    if let Some((row, _)) = model.sample.row_numbers().zip(&leverage).find(|(_, leverage)| **leverage > FULL_LEVERAGE) {
        return Err(error!("row {row} fixes a coefficient alone, so {kind} standard errors are undefined")
            .hint("use vcov = \"HC1\""));
    }
    let inflation = |row: usize| match kind {
        "HC0" => 1.0,
        "HC1" => (model.sample.len() as f64 / df).sqrt(),
        "HC2" => (1.0 - leverage[row]).sqrt().recip(),
        _ => (1.0 - leverage[row]).recip(),
    };
    for column in scores.of_parameters.iter_mut().chain([&mut scores.of_predictor]) {
        column.iter_mut().enumerate().for_each(|(row, score)| *score *= inflation(row));
    }
    Ok(Sandwich { covariance: scores.summed_over_rows()?, df, note: None })
}

/// The rows of the sample, split by some keys.
fn groups_of(model: &Model, keys: &[&Expr], scope: &Scope) -> Result<Groups> {
    let column = |key: &&Expr| reshape::named_values(key, scope)?.try_take(&model.sample.rows, scope.progress);
    Groups::new(&keys.iter().map(column).collect::<Result<Vec<_>>>()?, model.sample.len(), scope.progress)
}

/// With two keys, the sum for each less the sum for their crossing, which both have counted.
fn clustered(scores: &Scores, cluster: &Expr, scope: &Scope) -> Result<Sandwich> {
    let model = scores.model;
    let keys = cluster.items();
    let n = model.sample.len() as f64;
    let absorbed = model.fit.absorbed();
    let clusters_of = |keys: &[&Expr]| -> Result<(Cow<[u32]>, usize)> {
        let known = absorbed.into_iter().flat_map(Absorbed::levels).find(|(factor, ..)| keys == [*factor]);
        if let Some((_, of_row, count)) = known.filter(|&(.., count)| count >= 2) {
            return Ok((of_row.into(), count));
        }
        let groups = groups_of(model, keys, scope)?;
        let count = groups.len();
        if count < 2 {
            bail!("clustered standard errors need at least two clusters, and `{}` makes one", groups.name());
        }
        Ok((groups.of_row.into(), count))
    };
    let each: Vec<_> = keys.iter().map(|key| clusters_of(&[*key])).collect::<Result<_>>()?;
    let fewest = each.iter().map(|(_, count)| *count).min().unwrap_or(0);
    // With absorbed factors the corrections are fixest's.
    let df = absorbed.map_or(model.effective_df_residual(), |absorbed| {
        let of_rows: Vec<&[u32]> = each.iter().map(|(of_row, _)| &**of_row).collect();
        (n - (model.rank() + absorbed.df_beside(&of_rows)) as f64).max(model.effective_df_residual())
    });
    let sum = |(of_row, count): &(Cow<[u32]>, usize)| -> Result<Mat<f64>> {
        let counted = if absorbed.is_some() { fewest } else { *count } as f64;
        let span = of_row.iter().max().map_or(0, |&last| last as usize + 1);
        Ok(scores.summed_over(of_row, span)? * (counted / (counted - 1.0) * (n - 1.0) / df))
    };
    let mut covariance = sum(&each[0])?;
    let mut described = counted(each[0].1, "cluster");
    if let [first, second] = keys[..] {
        covariance += sum(&each[1])? - sum(&clusters_of(&keys)?)?;
        described = format!("{described} of {first} and {} of {second}", each[1].1);
    }
    let message = format!("the standard errors allow for {described}");
    let note = match model.is_generalized() {
        false => Note::info("clustered", format!("{message}, so t has {} df", fewest - 1)),
        true if fewest < FEW_CLUSTERS => {
            Note::warning("clustered", format!("{message}; with so few, z gives p-values that are too small"))
                .persisting()
        }
        true => Note::info("clustered", message),
    };
    Ok(Sandwich { covariance, df: fewest as f64 - 1.0, note: Some(note) })
}

/// Bartlett's weights `1 - k / (lag + 1)` are the shares of the windows of `lag + 1` times that hold two times `k`
/// apart, so the work does not grow with the lag. Rows of one time are summed first (Driscoll and Kraay 1998).
fn newey_west(scores: &Scores, order: Option<&Expr>, lag: Option<usize>, scope: &Scope) -> Result<Sandwich> {
    let model = scores.model;
    let rows = model.sample.len();
    let (time_of, times) = match order {
        Some(order) if matches!(scope.column(order)?, Values::Text(_)) => {
            return Err(error!("`{order}` is text, which has no order in time")
                .hint("give numbers, dates, or a factor with its levels in order")
                .at(order.span));
        }
        Some(order) => groups_of(model, &[order], scope).map(|groups| (groups.of_row.clone(), groups.len()))?,
        None => (Vec::from_iter(0..rows as u32), rows),
    };
    let lag = lag.unwrap_or((4.0 * (times as f64 / 100.0).powf(2.0 / 9.0)) as usize);
    if lag.saturating_add(2) > times {
        bail!("a lag of {lag} needs at least {} times, and there are {times}", lag.saturating_add(2));
    }
    let rank = scores.bread.nrows();
    memory::require_values(times, 3 * scores.bread.ncols())?;
    let influence = scores.influence(&time_of, 0..times)?;
    let mut windows = Mat::<f64>::zeros(rank, times + lag);
    for end in 0..times + lag {
        for i in 0..rank {
            let before = end.checked_sub(1).map_or(0.0, |last| windows[(i, last)]);
            let entering = if end < times { influence[(i, end)] } else { 0.0 };
            let leaving = end.checked_sub(lag + 1).map_or(0.0, |time| influence[(i, time)]);
            windows[(i, end)] = before - leaving + entering;
        }
    }
    let along = order.map_or("the order of the rows".into(), Expr::to_string);
    let mut message = format!("the standard errors allow for correlation up to a lag of {lag} in {along}");
    if times < rows {
        message += &format!(", and among the rows that share one of its {times} values");
    }
    Ok(Sandwich {
        covariance: &windows * windows.transpose() * (lag as f64 + 1.0).recip(),
        df: if times < rows { times as f64 - 1.0 } else { model.effective_df_residual() },
        note: Some(Note::info("newey_west", message)),
    })
}

/// A two-way covariance is a difference, and so can be negative.
fn negative_variances(model: &Model) -> Option<Note> {
    let estimates = &model.estimates;
    model.spec.parts.cluster().filter(|cluster| cluster.items().len() > 1)?;
    let is_negative =
        |&column: &usize| estimates.whitened_contrast(column).is_some_and(|z| estimates.variance(z) < 0.0);
    let names = listing((0..estimates.names.len()).filter(is_negative).map(|column| &estimates.names[column]), 6);
    let message = format!("two-way clustering gives a negative variance, and so no standard error, for {names}");
    (!names.is_empty()).then(|| Note::warning("negative_variance", message).persisting())
}
