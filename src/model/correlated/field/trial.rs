//! A trial's ranking, its plots split into their parts, and their tables.

use super::patterns::Parameters;
use super::plots::Plots;
use super::{Adjusted, Adjustment, TrialOptions};
use crate::data::eval::Scope;
use crate::data::{Labels, Numbers, Values};
use crate::error::{Result, counted, listing};
use crate::geo::{Pattern, Site};
use crate::lang::rounded_text;
use crate::model::correlated::column;
use crate::model::correlated::reml::Reml;
use crate::model::{Estimates, Model};
use crate::num::distributions::fisher;
use crate::num::summary::{mean, order, sum_of_squares};
use crate::num::vector::{add_scaled, dot};
use crate::report::{Field, Format, Note, Report, Stat, Table};

/// Of a long ranking, people see so many of the best, and a few of the worst.
const SHOWN: (usize, usize) = (50, 10);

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
pub struct Ground {
    pub label: String,
    pub plots: Vec<usize>,
    pub sites: Vec<Site>,
    pattern: Pattern,
}

pub struct FieldTrial {
    /// The best first.
    pub entries: Vec<Entry>,
    pub fields: Vec<Ground>,
    /// For every plot, outliers included.
    pub rows: Vec<usize>,
    pub observed: Numbers,
    pub location: Vec<f64>,
    pub residual: Vec<f64>,
    /// The rows that were left out of the fit.
    pub(in crate::model) outliers: Vec<usize>,
    /// What the method improves, by name and at each step.
    pub trace: (&'static str, Vec<f64>),
    /// From a plot to the next, along each coordinate.
    pub spacing: Site,
    tables: Vec<Table>,
    method: &'static str,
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
/// averages to zero; their errors are those of the difference from that mean, with that of the noise in it.
fn entries(plots: &Plots, kept: &[usize], estimates: &Estimates, noise: f64, is_high_best: bool) -> Vec<Entry> {
    let (y, count) = (&plots.all.sample.response.values, plots.entries.levels.len());
    let (mut sums, mut sizes, mut shares) = (vec![0.0; count], vec![0; count], vec![0.0; count]);
    for (plot, value) in y.iter().enumerate() {
        sums[plots.entry(plot)] += value;
        sizes[plots.entry(plot)] += 1;
    }
    kept.iter().for_each(|&plot| shares[plots.entry(plot)] += 1.0 / kept.len() as f64);
    let (effects, mut average) = (plots.effects(&estimates.solution), vec![0.0; estimates.names.len()]);
    average[plots.columns.clone()].copy_from_slice(&shares[1..]);
    let level = mean(&kept.iter().map(|&plot| y[plot]).collect::<Vec<_>>()) - dot(&effects, &shares);
    let average = estimates.triangle.whiten(&average);
    let raw: Vec<f64> = sums.iter().zip(&sizes).map(|(sum, &size)| sum / size as f64).collect();
    let (by_effect, by_raw) = (ranks(&effects, is_high_best), ranks(&raw, is_high_best));
    let entry = |index: usize| {
        let mut image = average.clone();
        if index > 0 {
            add_scaled(&mut image, -1.0, estimates.triangle.whitener.col_as_slice(plots.columns.start + index - 1));
        }
        Entry {
            name: plots.entries.levels[index].clone(),
            plots: sizes[index],
            raw_mean: raw[index],
            adjusted: level + effects[index],
            std_error: (estimates.variance(&image) + noise / kept.len() as f64).sqrt(),
            rank: by_effect[index],
            raw_rank: by_raw[index],
        }
    };
    (0..count).map(entry).collect()
}

/// What is not the entry's in each plot: its field and other terms, and its place. An outlier's place is kriged.
fn surroundings(reml: &Reml, adjusted: &Adjusted, plots: &Plots, kept: &[usize], scope: &Scope) -> Result<Vec<f64>> {
    let solution = &adjusted.estimates.solution;
    let (mut fitted, surfaces) = (plots.all.predictor(solution, scope.progress)?, &adjusted.solved.surfaces);
    let left = column(&reml.ordinary.left_by(&reml.ordinary.predictor(solution, scope.progress)?));
    kept.iter().zip(&adjusted.location).for_each(|(&plot, location)| fitted[plot] += location);
    for (index, patch) in plots.places.patches.iter().enumerate() {
        let outliers = patch.rows.iter().zip(&patch.sites).filter(|(plot, _)| kept.binary_search(plot).is_err());
        let (own, sites): (Vec<usize>, Vec<Site>) = outliers.unzip();
        let (kriged, _) = surfaces.krige(index, &surfaces.whiten(index, &left), &sites);
        own.iter().zip(kriged.col_as_slice(0)).for_each(|(&plot, location)| fitted[plot] += location);
    }
    Ok(fitted)
}

/// The F of the entries and its degrees of freedom: in a one-way analysis, and after adjustment.
fn tests(plots: &Plots, entries: &[Entry], estimates: &Estimates) -> [f64; 2] {
    let (y, df) = (&plots.all.sample.response.values, entries.len() as f64 - 1.0);
    let within: f64 = y.iter().enumerate().map(|(plot, y)| (y - entries[plots.entry(plot)].raw_mean).powi(2)).sum();
    let images: Vec<Vec<f64>> =
        plots.columns.clone().map(|j| estimates.triangle.whitener.col_as_slice(j).to_vec()).collect();
    [
        (sum_of_squares(y) - within) / df / (within / (y.len() - entries.len()) as f64),
        estimates.wald(&images, &estimates.solution[plots.columns.clone()]) / df,
    ]
}

impl FieldTrial {
    pub(super) fn new(
        reml: &Reml,
        adjusted: &Adjusted,
        plots: Plots,
        left_out: &[(usize, f64)],
        trace: Vec<(usize, (f64, f64))>,
        options: &TrialOptions,
        scope: &Scope,
    ) -> Result<(FieldTrial, Vec<Stat>, Vec<Note>)> {
        let (kept, response, estimates) = (kept(&plots, left_out), &plots.all.sample.response, &adjusted.estimates);
        let (unit, surfaces) = (reml.ordinary.unit(&adjusted.solved.profile), &adjusted.solved.surfaces);
        let noise = unit * crate::model::correlated::Structure::noise(surfaces);
        let mut entries = entries(&plots, &kept, estimates, noise, options.is_high_best);
        let (observed, fitted) = (response.values.clone(), surroundings(reml, adjusted, &plots, &kept, scope)?);
        let own: Vec<f64> = (0..fitted.len()).map(|plot| entries[plots.entry(plot)].adjusted).collect();
        let location: Vec<f64> = fitted.iter().zip(&own).map(|(fit, own)| fit - own).collect();
        let residual: Vec<f64> = observed.iter().zip(&fitted).map(|(y, fit)| y - fit).collect();

        let ([f_before, f_after], df) = (tests(&plots, &entries, estimates), entries.len() as f64 - 1.0);
        let (sse, sst) = (dot(&residual, &residual), sum_of_squares(&observed));
        let mut stats = vec![
            Stat::count("n", "plots", observed.len()),
            Stat::new("f_before", "F before", f_before).format(Format::Decimals(2)),
            Stat::new("f_after", "F after", f_after).format(Format::Decimals(2)),
            Stat::new("f_p_value", "p", fisher(f_after, df, estimates.df).upper).format(Format::PValue),
            Stat::new("r_squared", "R²", 1.0 - sse / sst).format(Format::Decimals(3)),
            Stat::unlabelled("sse", sse),
            Stat::unlabelled("sst", sst),
            Stat::unlabelled("n_outliers", left_out.len() as f64).format(Format::Exact),
        ];
        if let Some([of_type, of_location]) = adjusted.spread {
            stats.extend([
                Stat::new("type_spread", "spread of type", of_type),
                Stat::new("location_spread", "of location", of_location),
            ]);
        }

        let is_outlier = |plot: usize| kept.binary_search(&plot).is_err();
        let mut by_plot = vec![
            Field::counts("row", plots.row_numbers.iter().copied()),
            Field::texts("entry", (0..own.len()).map(|plot| &entries[plots.entry(plot)].name)),
            Field::numbers("observed", observed.iter().copied()),
            Field::numbers("type", own.iter().copied()),
            Field::numbers("location", location.iter().copied()),
            Field::numbers("residual", residual.iter().copied()),
            Field::logicals("outlier", (0..own.len()).map(is_outlier)),
        ];
        let outliers: Vec<usize> = left_out.iter().map(|outlier| outlier.0).collect();
        let listed = by_plot[..6].iter().map(|field| field.take(&outliers));
        let size = Field::numbers("deletion_residual", left_out.iter().map(|outlier| outlier.1))
            .label("std.devs")
            .format(Format::Decimals(1));
        let listed = Table::new("outliers", listed.chain([size])).title("Outliers, left out of the fit");
        if is_logarithm(&plots) {
            let factors = |values: &[f64], level: f64| {
                let base = response.back_transform(&[level])[0];
                response.back_transform(values).into_iter().map(move |value| value / base)
            };
            by_plot.push(Field::numbers("type_multiplier", factors(&own, mean(&own))));
            by_plot.push(Field::numbers("location_multiplier", factors(&location, 0.0)));
        }
        let steps = [
            Field::counts("iteration", 0..trace.len()),
            Field::counts("outliers", trace.iter().map(|step| step.0)),
            Field::numbers("sse", trace.iter().map(|step| step.1.0)),
            Field::numbers("loglik", trace.iter().map(|step| -step.1.1 / 2.0)),
        ];
        let ground = |(index, patch): (usize, &crate::model::correlated::patches::Patch)| Ground {
            label: patch.label.clone(),
            plots: patch.rows.clone(),
            sites: patch.sites.clone(),
            pattern: surfaces.pattern_of(index).scaled(unit),
        };
        let fields: Vec<Ground> = plots.places.patches.iter().enumerate().map(ground).collect();
        entries.sort_by_key(|entry| entry.rank);
        let tables = vec![
            ranking(&entries, &plots),
            if outliers.is_empty() { listed.hidden() } else { listed },
            field_table(&fields, options, surfaces.patterns.len() == 1),
            Table::new("plots", by_plot).hidden(),
            Table::new("trace", steps).hidden(),
        ];
        let message = format!(
            "{} left out, being more than {} standard deviations from what the others predict: {} {}; outliers = FALSE keeps all",
            counted(outliers.len(), "plot"),
            rounded_text(options.outliers, 3),
            if outliers.len() == 1 { "row" } else { "rows" },
            listing(outliers.iter().map(|&plot| plots.row_numbers[plot]), 8),
        );
        let trial = FieldTrial {
            entries,
            fields,
            observed,
            location,
            residual,
            trace: match options.adjustment {
                Adjustment::Iterate(_) => ("SSE", trace.iter().map(|step| step.1.0).collect()),
                Adjustment::Likelihood { .. } => ("log likelihood", trace.iter().map(|step| -step.1.1 / 2.0).collect()),
            },
            spacing: Parameters::new(&plots.places.patches, 1, false).spacing,
            tables,
            method: match options.adjustment {
                Adjustment::Likelihood { is_restricted: true } => "by REML",
                Adjustment::Likelihood { .. } => "by maximum likelihood",
                Adjustment::Iterate(_) => "by entry means and kriging in turn",
            },
            outliers: outliers.iter().map(|&plot| plots.row_numbers[plot]).collect(),
            rows: plots.row_numbers,
        };
        Ok((trial, stats, Vec::from_iter((!outliers.is_empty()).then(|| Note::warning("outliers", message)))))
    }

    /// Type and location together, for each plot in the fit.
    pub fn fitted(&self) -> Vec<f64> {
        let kept = (0..self.rows.len()).filter(|&plot| !self.outliers.contains(&self.rows[plot]));
        kept.map(|plot| self.observed[plot] - self.residual[plot]).collect()
    }

    /// Of the entries, in alphabetical order.
    pub fn names(&self) -> Values {
        let levels = self.entries.iter().map(|entry| entry.name.clone()).collect();
        let names = Labels::new((0..self.entries.len() as u32).collect(), levels).sorted();
        Values::Factor(names.take(&names.first_rows()))
    }

    /// Puts the ranking in the place of the coefficients.
    pub(in crate::model) fn report(&self, model: &Model, report: Report) -> Report {
        let fields = if self.fields.len() > 1 { format!(" in {} fields", self.fields.len()) } else { String::new() };
        let (best, label) = (&self.entries[0], &model.sample.response.label);
        let rise =
            if best.raw_rank > 1 { format!(", up from rank {} by raw mean", best.raw_rank) } else { String::new() };
        let lead = vec![
            format!("{} entries{fields}, with {label} adjusted for location {}.", self.entries.len(), self.method),
            format!("The best is {}{rise}.", best.name),
        ];
        let tables = self.tables.iter().cloned().chain(report.tables.into_iter().map(Table::hidden)).collect();
        Report { lead, tables, ..report }
    }
}

fn is_logarithm(plots: &Plots) -> bool {
    let response = &plots.all.sample.response;
    let back = response.back_transform(&[0.0, 0.5, 1.0]);
    !response.transforms().is_empty() && back[0] > 0.0 && (back[1].powi(2) / (back[0] * back[2]) - 1.0).abs() < 1e-9
}

fn ranking(entries: &[Entry], plots: &Plots) -> Table {
    let (each, response) = (|| entries.iter(), &plots.all.sample.response);
    let adjusted: Vec<f64> = each().map(|entry| entry.adjusted).collect();
    let original = (!response.transforms().is_empty()).then(|| {
        Field::numbers("adjusted_original", response.back_transform(&adjusted)).label(response.original().0).optional()
    });
    let fields = [
        Field::texts("entry", each().map(|entry| &entry.name)),
        Field::counts("rank", each().map(|entry| entry.rank)),
        Field::numbers("adjusted", adjusted),
        Field::numbers("std_error", each().map(|entry| entry.std_error)).label("std.err"),
        Field::counts("n", each().map(|entry| entry.plots)).optional(),
        Field::numbers("raw_mean", each().map(|entry| entry.raw_mean)).label("raw mean").optional(),
        Field::counts("raw_rank", each().map(|entry| entry.raw_rank)).label("raw rank"),
        Field::numbers("moved", each().map(|entry| entry.raw_rank as f64 - entry.rank as f64))
            .format(Format::Exact)
            .optional(),
    ];
    let (table, count) = (Table::new("entries", fields.into_iter().chain(original)), entries.len());
    if count <= 2 * SHOWN.0 {
        return table;
    }
    let title = format!("The best {} and the worst {}; export() writes all {count}", SHOWN.0, SHOWN.1);
    table.title(title).showing(&(0..SHOWN.0).chain(count - SHOWN.1..count).collect::<Vec<_>>())
}

/// Where the fields share one pattern, people see it once.
fn field_table(fields: &[Ground], options: &TrialOptions, is_shared: bool) -> Table {
    let figure =
        |name: &str, of: &dyn Fn(&Pattern) -> f64| Field::numbers(name, fields.iter().map(|field| of(&field.pattern)));
    let variance = |name: &str, of: &dyn Fn(&Pattern) -> f64| {
        figure(name, &|pattern| if of(pattern) < 2e-5 * pattern.vgm.sill() { 0.0 } else { of(pattern) })
    };
    let names = [
        Field::texts("field", fields.iter().map(|field| &field.label)),
        Field::counts("n", fields.iter().map(|field| field.plots.len())),
    ];
    let mut columns = Vec::from(if is_shared { names.map(Field::hidden) } else { names });
    columns.push(variance("nugget", &|pattern| pattern.vgm.nugget));
    for (index, mark) in ["", "2"].into_iter().enumerate().take(options.structures) {
        columns.extend([
            variance(&format!("sill{mark}"), &|pattern| pattern.vgm.structures[index].psill),
            figure(&format!("range{mark}"), &|pattern| pattern.vgm.structures[index].range),
            figure(&format!("ratio{mark}"), &|pattern| pattern.vgm.structures[index].ratio).format(Format::Decimals(2)),
        ]);
        let along = |field: &Ground| {
            options.coordinates.names()[usize::from(field.pattern.vgm.structures[index].angle == 0.0)].clone()
        };
        columns.push(Field::texts(format!("along{mark}"), fields.iter().map(along)).optional());
    }
    if let Adjustment::Likelihood { .. } = options.adjustment {
        let lines = options.coordinates.names().into_iter().enumerate().take(options.coordinates.0.len());
        columns.extend(lines.map(|(axis, name)| {
            variance(&format!("{name}_variance"), &|pattern| pattern.stripes[axis]).label(format!("by {name}"))
        }));
    }
    let table = Table::new("fields", columns).title(if is_shared && fields.len() > 1 {
        "Variances, shared by the fields"
    } else {
        "Variances"
    });
    if is_shared { table.showing(&[0]) } else { table }
}
