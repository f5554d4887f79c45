//! A trial's ranking, and its plots split into their parts.

use super::adjust::Kept;
use super::entries::{Entry, EntryEffects};
use super::headline::headline;
use super::parameters::Parameters;
use super::plots::Plots;
use super::{Adjusted, Adjustment, TraceStep, TrialOptions, report};
use crate::data::{Labels, Numbers, Values};
use crate::error::Result;
use crate::geo::{CovarianceModel, Site};
use crate::model::Estimates;
use crate::model::correlated::places::SpatialBlock;
use crate::model::correlated::spatial_errors::{SpatialErrors, SpatialFit};
use crate::model::correlated::{RandomStructure, column};
use crate::num::distributions::fisher;
use crate::num::summary::sum_of_squares;
use crate::num::vector::dot;
use crate::progress::Progress;
use crate::report::{Format, Stat, Table};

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
    /// The sentences that follow the first of the report.
    pub(super) headline: Vec<String>,
    pub(super) tables: Vec<Table>,
    pub(super) adjustment: Adjustment,
}

/// What the rounds of the adjustment ended with.
pub(super) struct Outcome<'a> {
    pub plots: &'a Plots,
    pub kept: &'a Kept,
    pub adjusted: Adjusted,
    /// The outliers, with their deletion residuals.
    pub left_out: Vec<(usize, f64)>,
    pub trace: Vec<TraceStep>,
}

impl Outcome<'_> {
    /// The spatial effect of every plot, from the marginal `residuals` of those kept. An outlier's is kriged.
    fn spatial_effects(&self, errors: &SpatialErrors, residuals: &[f64]) -> Vec<f64> {
        let kept = &self.kept.plots;
        let mut effects = vec![0.0; self.plots.row_numbers.len()];
        kept.iter().zip(&self.adjusted.location).for_each(|(&plot, &location)| effects[plot] = location);
        if !self.left_out.is_empty() {
            let kriging = errors.covariance.kriging(&column(&errors.spatial_errors(residuals)));
            for (index, block) in self.plots.places.blocks.iter().enumerate() {
                let outliers =
                    block.rows.iter().zip(&block.sites).filter(|(plot, _)| kept.binary_search(plot).is_err());
                let (own, sites): (Vec<usize>, Vec<Site>) = outliers.unzip();
                let (kriged, _) = kriging(index, &sites);
                own.iter().zip(kriged.col_as_slice(0)).for_each(|(&plot, &location)| effects[plot] = location);
            }
        }
        effects
    }

    /// The statistics of the fit. Fixed entries' F is given for a one-way analysis, and after adjustment.
    fn stats(&self, entries: &[Entry], effects: &EntryEffects, residual: &[f64], df_residual: f64) -> Vec<Stat> {
        let y = &self.plots.all.sample.response.values;
        let sse = dot(residual, residual);
        let sst = sum_of_squares(y);
        let mut stats = Vec::new();
        if effects.variance.is_none() {
            let df = entries.len() as f64 - 1.0;
            let square = |(plot, y): (usize, &f64)| (y - entries[self.plots.entry(plot)].raw_mean).powi(2);
            let within: f64 = y.iter().enumerate().map(square).sum();
            let f_before = (sst - within) / df / (within / (y.len() - entries.len()) as f64);
            let f_after = effects.f_statistic();
            stats.extend([
                Stat::new("f_before", "F before", f_before).format(Format::Decimals(2)),
                Stat::new("f_after", "F after", f_after).format(Format::Decimals(2)),
                Stat::new("f_p_value", "p", fisher(f_after, df, df_residual).upper).format(Format::PValue),
            ]);
        }
        stats.extend([
            // This counts location as fitted, so with no nugget it is 1, and people would quote a perfect fit.
            Stat::unlabelled("r_squared", 1.0 - sse / sst),
            Stat::unlabelled("sse", sse),
            Stat::unlabelled("sst", sst),
            Stat::unlabelled("n_outliers", self.left_out.len() as f64).format(Format::Exact),
        ]);
        if let Some([of_type, of_location]) = self.adjusted.spread {
            stats.push(Stat::new("type_spread", "spread of type", of_type));
            stats.push(Stat::new("location_spread", "of location", of_location));
        }
        stats
    }
}

impl FieldTrial {
    pub(super) fn new(
        outcome: &Outcome,
        SpatialFit { errors, profile }: &SpatialFit,
        estimates: &Estimates,
        options: &TrialOptions,
        progress: &Progress,
    ) -> Result<(FieldTrial, Vec<Stat>)> {
        let Outcome { plots, kept, left_out, trace, .. } = outcome;
        let observed = plots.all.sample.response.values.clone();
        let unit = kept.gls.scale(profile);
        let covariance = &errors.covariance;
        let residuals = kept.gls.residuals_from(&kept.gls.predictor(&estimates.solution, progress)?);
        let effects = match options.has_random_entries {
            true => EntryEffects::random(plots, kept, (errors, unit), (estimates, &residuals), progress)?,
            false => EntryEffects::fixed(plots, estimates),
        };
        let mut entries = effects.entries(plots, kept, unit * covariance.nugget(), options);
        let mut fitted = plots.all.predictor(&estimates.solution, progress)?;
        for (plot, spatial) in outcome.spatial_effects(errors, &residuals).into_iter().enumerate() {
            fitted[plot] += spatial + effects.variance.map_or(0.0, |_| effects.values[plots.entry(plot)]);
        }
        let of_plot: Vec<&Entry> = (0..fitted.len()).map(|plot| &entries[plots.entry(plot)]).collect();
        let location: Vec<f64> = fitted.iter().zip(&of_plot).map(|(fit, entry)| fit - entry.adjusted).collect();
        let residual: Vec<f64> = observed.iter().zip(&fitted).map(|(y, fit)| y - fit).collect();
        let of_fit = outcome.stats(&entries, &effects, &residual, estimates.df);
        let [by_plot, outliers] = report::plot_tables(plots, &of_plot, &location, &residual, left_out);

        let trial_field = |(index, block): (usize, &SpatialBlock)| TrialField {
            label: block.label.clone(),
            plots: block.rows.clone(),
            sites: block.sites.clone(),
            model: covariance.model_of(index).scaled(unit),
        };
        let fields: Vec<TrialField> = plots.places.blocks.iter().enumerate().map(trial_field).collect();
        entries.sort_by_key(|entry| entry.rank);
        let variances = report::field_table(&fields, effects.variance, options, covariance.models().len() == 1);
        let headline = headline(&entries, &kept.gls.sample.response, &effects.precision(), estimates.scale.sqrt());
        let rho = fields[0].model.autoregression.into_iter().flat_map(|own| report::correlations(&own, plots));
        let stats =
            [Stat::count("n", "plots", observed.len())].into_iter().chain(headline.stats).chain(rho).chain(of_fit);
        let stats = stats.collect();
        let trial = FieldTrial {
            tables: vec![report::ranking(&entries, plots), outliers, variances, by_plot, report::trace_table(trace)],
            headline: headline.sentences,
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
