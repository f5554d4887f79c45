//! A trial's ranking, and its plots split into their parts.

use super::parameters::Parameters;
use super::plots::Plots;
use super::{Adjusted, Adjustment, TraceStep, TrialOptions, report};
use crate::data::eval::Scope;
use crate::data::{Labels, Numbers, Values};
use crate::error::Result;
use crate::geo::{CovarianceModel, Site};
use crate::model::Estimates;
use crate::model::correlated::blocks::SpatialBlock;
use crate::model::correlated::reml::Reml;
use crate::model::correlated::{RandomStructure, column};
use crate::num::distributions::fisher;
use crate::num::summary::{mean, order, sum_of_squares};
use crate::num::vector::{add_scaled, dot};
use crate::report::{Format, Stat, Table};

pub struct Entry {
    pub name: String,
    pub plots: usize,
    pub raw_mean: f64,
    pub adjusted: f64,
    pub std_error: f64,
    pub rank: usize,
    pub raw_rank: usize,
}

/// A field, with its plots as indices into those of the trial.
pub struct TrialField {
    pub label: String,
    pub plots: Vec<usize>,
    pub sites: Vec<Site>,
    pub(super) model: CovarianceModel,
}

pub struct FieldTrial {
    /// The entries, with the best first.
    pub entries: Vec<Entry>,
    pub fields: Vec<TrialField>,
    /// The row number of every plot, outliers included, in the order of the next three fields.
    pub rows: Vec<usize>,
    pub observed: Numbers,
    pub location: Vec<f64>,
    pub residual: Vec<f64>,
    /// The rows that were left out of the fit.
    pub(in crate::model) outliers: Vec<usize>,
    /// The name of the criterion that the method improves, and its value at each step.
    pub trace: (&'static str, Vec<f64>),
    /// The distance from a plot to the next, along each coordinate.
    pub spacing: Site,
    pub(super) tables: Vec<Table>,
    pub(super) adjustment: Adjustment,
}

/// The plots that are in the fit.
pub(super) fn kept(plots: &Plots, left_out: &[(usize, f64)]) -> Vec<usize> {
    (0..plots.row_numbers.len())
        .filter(|plot| left_out.binary_search_by_key(plot, |outlier| outlier.0).is_err())
        .collect()
}

fn ranks(values: &[f64], is_high_best: bool) -> Vec<usize> {
    let keys: Vec<f64> = values.iter().map(|&value| if is_high_best { -value } else { value }).collect();
    let mut ranks = vec![0; values.len()];
    order(&keys).into_iter().enumerate().for_each(|(place, entry)| ranks[entry] = place + 1);
    ranks
}

/// Each entry in the order of its level. The adjusted means average to the mean of the kept plots, so that location
/// averages to zero. A standard error is that of the difference from this mean, with `error_variance / n` added for the
/// mean itself.
fn entries(
    plots: &Plots,
    kept: &[usize],
    estimates: &Estimates,
    error_variance: f64,
    is_high_best: bool,
) -> Vec<Entry> {
    let y = &plots.all.sample.response.values;
    let count = plots.entries.levels.len();
    let mut sums = vec![0.0; count];
    let mut sizes = vec![0; count];
    let mut shares = vec![0.0; count];
    for (plot, value) in y.iter().enumerate() {
        sums[plots.entry(plot)] += value;
        sizes[plots.entry(plot)] += 1;
    }
    kept.iter().for_each(|&plot| shares[plots.entry(plot)] += 1.0 / kept.len() as f64);
    let effects = plots.effects(&estimates.solution);
    let mut average = vec![0.0; estimates.names.len()];
    average[plots.columns.clone()].copy_from_slice(&shares[1..]);
    let level = mean(&kept.iter().map(|&plot| y[plot]).collect::<Vec<_>>()) - dot(&effects, &shares);
    let average = estimates.r_factor.whiten(&average);
    let raw: Vec<f64> = sums.iter().zip(&sizes).map(|(sum, &size)| sum / size as f64).collect();
    let by_effect = ranks(&effects, is_high_best);
    let by_raw = ranks(&raw, is_high_best);
    let entry = |index: usize| {
        let mut contrast = average.clone();
        if index > 0 {
            add_scaled(&mut contrast, -1.0, estimates.r_factor.whitener.col_as_slice(plots.columns.start + index - 1));
        }
        Entry {
            name: plots.entries.levels[index].clone(),
            plots: sizes[index],
            raw_mean: raw[index],
            adjusted: level + effects[index],
            std_error: (estimates.variance(&contrast) + error_variance / kept.len() as f64).sqrt(),
            rank: by_effect[index],
            raw_rank: by_raw[index],
        }
    };
    (0..count).map(entry).collect()
}

/// The fitted value of every plot: the fixed terms, and its spatial effect. An outlier's spatial effect is kriged.
fn fitted_values(reml: &Reml, adjusted: &Adjusted, plots: &Plots, kept: &[usize], scope: &Scope) -> Result<Vec<f64>> {
    let solution = &adjusted.estimates.solution;
    let mut fitted = plots.all.predictor(solution, scope.progress)?;
    let covariance = &adjusted.solved.covariance;
    let residuals = column(&reml.gls.residuals_from(&reml.gls.predictor(solution, scope.progress)?));
    kept.iter().zip(&adjusted.location).for_each(|(&plot, location)| fitted[plot] += location);
    for (index, block) in plots.places.blocks.iter().enumerate() {
        let outliers = block.rows.iter().zip(&block.sites).filter(|(plot, _)| kept.binary_search(plot).is_err());
        let (own, sites): (Vec<usize>, Vec<Site>) = outliers.unzip();
        let (kriged, _) = covariance.krige(index, &covariance.whiten(index, &residuals), &sites);
        own.iter().zip(kriged.col_as_slice(0)).for_each(|(&plot, location)| fitted[plot] += location);
    }
    Ok(fitted)
}

/// The statistics of the fit. The entries' F is given for a one-way analysis, and after adjustment.
fn stats(plots: &Plots, entries: &[Entry], residual: &[f64], adjusted: &Adjusted, outliers: usize) -> Vec<Stat> {
    let y = &plots.all.sample.response.values;
    let estimates = &adjusted.estimates;
    let df = entries.len() as f64 - 1.0;
    let within: f64 = y.iter().enumerate().map(|(plot, y)| (y - entries[plots.entry(plot)].raw_mean).powi(2)).sum();
    let whitened: Vec<Vec<f64>> =
        plots.columns.clone().map(|j| estimates.r_factor.whitener.col_as_slice(j).to_vec()).collect();
    let sse = dot(residual, residual);
    let sst = sum_of_squares(y);
    let f_before = (sst - within) / df / (within / (y.len() - entries.len()) as f64);
    let f_after = estimates.wald(&whitened, &estimates.solution[plots.columns.clone()]) / df;
    let mut stats = vec![
        Stat::count("n", "plots", y.len()),
        Stat::new("f_before", "F before", f_before).format(Format::Decimals(2)),
        Stat::new("f_after", "F after", f_after).format(Format::Decimals(2)),
        Stat::new("f_p_value", "p", fisher(f_after, df, estimates.df).upper).format(Format::PValue),
        Stat::new("r_squared", "R²", 1.0 - sse / sst).format(Format::Decimals(3)),
        Stat::unlabelled("sse", sse),
        Stat::unlabelled("sst", sst),
        Stat::unlabelled("n_outliers", outliers as f64).format(Format::Exact),
    ];
    if let Some([of_type, of_location]) = adjusted.spread {
        stats.push(Stat::new("type_spread", "spread of type", of_type));
        stats.push(Stat::new("location_spread", "of location", of_location));
    }
    stats
}

impl FieldTrial {
    pub(super) fn new(
        reml: &Reml,
        adjusted: &Adjusted,
        plots: &Plots,
        left_out: &[(usize, f64)],
        trace: &[TraceStep],
        options: &TrialOptions,
        scope: &Scope,
    ) -> Result<(FieldTrial, Vec<Stat>)> {
        let kept = kept(plots, left_out);
        let observed = plots.all.sample.response.values.clone();
        let unit = reml.gls.scale(&adjusted.solved.profile);
        let covariance = &adjusted.solved.covariance;
        let mut entries =
            entries(plots, &kept, &adjusted.estimates, unit * covariance.error_variance(), options.is_high_best);
        let fitted = fitted_values(reml, adjusted, plots, &kept, scope)?;
        let of_plot: Vec<&Entry> = (0..fitted.len()).map(|plot| &entries[plots.entry(plot)]).collect();
        let location: Vec<f64> = fitted.iter().zip(&of_plot).map(|(fit, entry)| fit - entry.adjusted).collect();
        let residual: Vec<f64> = observed.iter().zip(&fitted).map(|(y, fit)| y - fit).collect();
        let stats = stats(plots, &entries, &residual, adjusted, left_out.len());
        let [by_plot, outliers] = report::plot_tables(plots, &of_plot, &location, &residual, left_out);

        let trial_field = |(index, block): (usize, &SpatialBlock)| TrialField {
            label: block.label.clone(),
            plots: block.rows.clone(),
            sites: block.sites.clone(),
            model: covariance.model_of(index).scaled(unit),
        };
        let fields: Vec<TrialField> = plots.places.blocks.iter().enumerate().map(trial_field).collect();
        entries.sort_by_key(|entry| entry.rank);
        let variances = report::field_table(&fields, options, covariance.models.len() == 1);
        let trial = FieldTrial {
            tables: vec![report::ranking(&entries, plots), outliers, variances, by_plot, report::trace_table(trace)],
            entries,
            fields,
            observed,
            location,
            residual,
            trace: match options.adjustment {
                Adjustment::Iterate(_) => ("SSE", trace.iter().map(|step| step.sse).collect()),
                Adjustment::Likelihood => ("log likelihood", trace.iter().map(|step| step.loglik).collect()),
            },
            spacing: Parameters::new(&plots.places.blocks, &options.coordinates, 1, false).spacing,
            adjustment: options.adjustment,
            outliers: left_out.iter().map(|outlier| plots.row_numbers[outlier.0]).collect(),
            rows: plots.row_numbers.clone(),
        };
        Ok((trial, stats))
    }

    /// The entry's effect and the location together, for each plot in the fit.
    pub fn fitted(&self) -> Vec<f64> {
        let kept = (0..self.rows.len()).filter(|&plot| !self.outliers.contains(&self.rows[plot]));
        kept.map(|plot| self.observed[plot] - self.residual[plot]).collect()
    }

    /// The names of the entries, in alphabetical order.
    pub fn names(&self) -> Values {
        let levels = self.entries.iter().map(|entry| entry.name.clone()).collect();
        let names = Labels::new((0..self.entries.len() as u32).collect(), levels).sorted();
        Values::Factor(names.take(&names.first_rows()))
    }
}
