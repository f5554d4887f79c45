//! The tables and the words of a trial's report.

use super::entries::Entry;
use super::headline::{is_logarithm, percent_of_checks};
use super::plots::Plots;
use super::trial::{FieldTrial, TrialField};
use super::{Adjustment, TraceStep, TrialOptions};
use crate::error::{counted, listing};
use crate::geo::{Autoregression, CovarianceModel};
use crate::lang::rounded_text;
use crate::model::Model;
use crate::num::summary::mean;
use crate::report::{Field, Format, Note, Report, Stat, Table};

/// A correlation this large lies at the edge of its search.
const AT_BOUND: f64 = 0.998;
/// A variance below this share of a plot's is shown as zero.
const NEGLIGIBLE: f64 = 2e-5;

impl FieldTrial {
    /// Says where the correlations of an autoregression mean little.
    pub(super) fn bound_note(&self, options: &TrialOptions) -> Option<Note> {
        let model = &self.fields[0].model;
        let Autoregression { sill, rho, .. } = model.autoregression?;
        if sill < NEGLIGIBLE * model.sill() {
            return Some(Note::info("singular", "neighbouring plots show no correlation, so rho means nothing"));
        }
        let names = options.coordinates.names().into_iter().zip(rho).filter(|(_, rho)| rho.abs() > AT_BOUND);
        let names = listing(names.map(|(name, _)| name), 2);
        let message =
            format!("the correlation along {names} is at its bound, as for a smooth trend; the ranking stands");
        (!names.is_empty()).then(|| Note::info("at_bound", message))
    }

    pub(super) fn outlier_note(&self, limit: f64) -> Option<Note> {
        let message = format!(
            "{} left out, being more than {} standard deviations from what the others predict: {} {}; \
             outliers = FALSE keeps all",
            counted(self.outliers.len(), "plot"),
            rounded_text(limit, 3),
            if self.outliers.len() == 1 { "row" } else { "rows" },
            listing(&self.outliers, 8),
        );
        (!self.outliers.is_empty()).then(|| Note::warning("outliers", message))
    }

    /// Puts the ranking in the place of the coefficients.
    pub(in crate::model) fn report(&self, model: &Model, report: Report) -> Report {
        let fields = if self.fields.len() > 1 { format!(" in {} fields", self.fields.len()) } else { String::new() };
        let label = &model.sample.response.label;
        let method = match self.adjustment {
            Adjustment::Likelihood if model.spec.parts.is_restricted => "by REML",
            Adjustment::Likelihood => "by maximum likelihood",
            Adjustment::Iterate(_) => "by entry means and kriging in turn",
        };
        let is_random = model.spec.parts.trial().is_some_and(|options| options.has_random_entries);
        let kind = if is_random { "random entries" } else { "entries" };
        let opening = format!("{} {kind}{fields}, with {label} adjusted for location {method}.", self.entries.len());
        let lead = [opening].into_iter().chain(self.headline.iter().cloned()).collect();
        let tables = self.tables.iter().cloned().chain(report.tables.into_iter().map(Table::hidden)).collect();
        Report { lead, tables, ..report }
    }
}

/// The tables of all plots and of the outliers. `entries` has the entry of each plot.
pub fn plot_tables(
    plots: &Plots,
    entries: &[&Entry],
    location: &[f64],
    residual: &[f64],
    left_out: &[(usize, f64)],
) -> [Table; 2] {
    let response = &plots.all.sample.response;
    let types: Vec<f64> = entries.iter().map(|own| own.adjusted).collect();
    let mut fields = vec![
        Field::counts("row", plots.row_numbers.iter().copied()),
        Field::texts("entry", entries.iter().map(|entry| &entry.name)),
        Field::numbers("observed", response.values.iter().copied()),
        Field::numbers("type", types.iter().copied()),
        Field::numbers("location", location.iter().copied()),
        Field::numbers("residual", residual.iter().copied()),
    ];
    let (outliers, sizes): (Vec<usize>, Vec<f64>) = left_out.iter().copied().unzip();
    let sizes = Field::numbers("deletion_residual", sizes).label("std.devs").format(Format::Decimals(1));
    let listed = Table::new("outliers", fields.iter().map(|field| field.take(&outliers)).chain([sizes]))
        .title("Outliers, left out of the fit");
    fields.push(Field::logicals("outlier", (0..types.len()).map(|plot| outliers.binary_search(&plot).is_ok())));
    if is_logarithm(response) {
        let factors = |values: &[f64], level: f64| {
            let base = response.back_transform(&[level])[0];
            response.back_transform(values).into_iter().map(move |value| value / base)
        };
        fields.push(Field::numbers("type_multiplier", factors(&types, mean(&types))));
        fields.push(Field::numbers("location_multiplier", factors(location, 0.0)));
    }
    [Table::new("plots", fields).hidden(), if outliers.is_empty() { listed.hidden() } else { listed }]
}

pub fn trace_table(trace: &[TraceStep]) -> Table {
    let fields = [
        Field::counts("iteration", 0..trace.len()),
        Field::counts("outliers", trace.iter().map(|step| step.outliers)),
        Field::numbers("sse", trace.iter().map(|step| step.sse)),
        Field::numbers("loglik", trace.iter().map(|step| step.loglik)),
    ];
    Table::new("trace", fields).hidden()
}

/// The correlation of neighbours along each coordinate. One with a single line has none.
pub fn correlations(autoregression: &Autoregression, plots: &Plots) -> Vec<Stat> {
    let names = plots.places.coordinates.names();
    let stat = |(axis, name): (usize, &'static str)| match plots
        .lattice
        .as_ref()
        .is_some_and(|own| own.axes.contains(&axis))
    {
        true => Stat::new(name, format!("ρ by {}", names[axis]), autoregression.rho[axis]).format(Format::Decimals(3)),
        false => Stat::unlabelled(name, f64::NAN),
    };
    ["rho_1", "rho_2"].into_iter().enumerate().map(stat).collect()
}

pub fn ranking(entries: &[Entry], plots: &Plots) -> Table {
    let each = || entries.iter();
    let response = &plots.all.sample.response;
    let adjusted: Vec<f64> = each().map(|entry| entry.adjusted).collect();
    let original = (!response.transforms().is_empty()).then(|| {
        Field::numbers("adjusted_original", response.back_transform(&adjusted)).label(response.original().0).optional()
    });
    let against_checks = percent_of_checks(entries, response).map(|percents| {
        [
            Field::numbers("percent_of_checks", percents).label("% checks").format(Format::Decimals(1)),
            Field::texts("check", each().map(|entry| if entry.is_check { "check" } else { "" })).optional(),
        ]
    });
    let mut fields = vec![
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
    fields.splice(4..4, against_checks.into_iter().flatten());
    Table::new("entries", fields.into_iter().chain(original)).ends_of_ranking("best", "worst")
}

/// The table of each field's covariance parameters. A model that the fields share is shown once.
pub fn field_table(fields: &[TrialField], of_entries: Option<f64>, options: &TrialOptions, is_shared: bool) -> Table {
    let figure = |name: &str, of: &dyn Fn(&CovarianceModel) -> f64| {
        Field::numbers(name, fields.iter().map(|field| of(&field.model)))
    };
    let variance = |name: &str, of: &dyn Fn(&CovarianceModel) -> f64| {
        figure(name, &|model| if of(model) < NEGLIGIBLE * model.sill() { 0.0 } else { of(model) })
    };
    let names = [
        Field::texts("field", fields.iter().map(|field| &field.label)),
        Field::counts("n", fields.iter().map(|field| field.plots.len())),
    ];
    let mut columns = Vec::from(if is_shared { names.map(Field::hidden) } else { names });
    columns.extend(of_entries.map(|own| figure("entry_variance", &|_| own).label("entries")));
    columns.push(variance("nugget", &|model| model.vgm.nugget));
    if options.is_autoregressive {
        columns.push(variance("sill", &|model| model.autoregression.map_or(0.0, |own| own.sill)));
    }
    for (index, mark) in ["", "2"].into_iter().enumerate().take(fields[0].model.vgm.structures.len()) {
        columns.extend([
            variance(&format!("sill{mark}"), &|model| model.vgm.structures[index].psill),
            figure(&format!("range{mark}"), &|model| model.vgm.structures[index].range),
            figure(&format!("ratio{mark}"), &|model| model.vgm.structures[index].ratio).format(Format::Decimals(2)),
        ]);
        let along = |field: &TrialField| {
            options.coordinates.names()[usize::from(field.model.vgm.structures[index].angle == 0.0)].clone()
        };
        columns.push(Field::texts(format!("along{mark}"), fields.iter().map(along)).optional());
    }
    if let Adjustment::Likelihood = options.adjustment {
        let lines = options.coordinates.names().into_iter().enumerate().take(options.coordinates.axes.len());
        columns.extend(lines.map(|(axis, name)| {
            variance(&format!("{name}_variance"), &|model| model.row_column_variances[axis]).label(format!("by {name}"))
        }));
    }
    let table = Table::new("fields", columns).title(if is_shared && fields.len() > 1 {
        "Variances, shared by the fields"
    } else {
        "Variances"
    });
    if is_shared { table.showing(&[0]) } else { table }
}
