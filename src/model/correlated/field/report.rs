//! The tables and the words of a trial's report.

use super::plots::Plots;
use super::trial::{Entry, FieldTrial, TrialField};
use super::{Adjustment, TraceStep, TrialOptions};
use crate::error::{counted, listing};
use crate::geo::CovarianceModel;
use crate::lang::rounded_text;
use crate::model::Model;
use crate::num::summary::mean;
use crate::report::{Field, Format, Note, Report, Table};

impl FieldTrial {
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
        let best = &self.entries[0];
        let label = &model.sample.response.label;
        let rise =
            if best.raw_rank > 1 { format!(", up from rank {} by raw mean", best.raw_rank) } else { String::new() };
        let method = match self.adjustment {
            Adjustment::Likelihood if model.spec.parts.is_restricted => "by REML",
            Adjustment::Likelihood => "by maximum likelihood",
            Adjustment::Iterate(_) => "by entry means and kriging in turn",
        };
        let lead = vec![
            format!("{} entries{fields}, with {label} adjusted for location {method}.", self.entries.len()),
            format!("The best is {}{rise}.", best.name),
        ];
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
    if is_logarithm(plots) {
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

fn is_logarithm(plots: &Plots) -> bool {
    let response = &plots.all.sample.response;
    let back = response.back_transform(&[0.0, 0.5, 1.0]);
    !response.transforms().is_empty() && back[0] > 0.0 && (back[1].powi(2) / (back[0] * back[2]) - 1.0).abs() < 1e-9
}

pub fn ranking(entries: &[Entry], plots: &Plots) -> Table {
    let each = || entries.iter();
    let response = &plots.all.sample.response;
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
    Table::new("entries", fields.into_iter().chain(original)).ends_of_ranking("best", "worst")
}

/// The table of each field's covariance parameters. A model that the fields share is shown once.
pub fn field_table(fields: &[TrialField], options: &TrialOptions, is_shared: bool) -> Table {
    let figure = |name: &str, of: &dyn Fn(&CovarianceModel) -> f64| {
        Field::numbers(name, fields.iter().map(|field| of(&field.model)))
    };
    let variance = |name: &str, of: &dyn Fn(&CovarianceModel) -> f64| {
        figure(name, &|model| if of(model) < 2e-5 * model.vgm.sill() { 0.0 } else { of(model) })
    };
    let names = [
        Field::texts("field", fields.iter().map(|field| &field.label)),
        Field::counts("n", fields.iter().map(|field| field.plots.len())),
    ];
    let mut columns = Vec::from(if is_shared { names.map(Field::hidden) } else { names });
    columns.push(variance("nugget", &|model| model.vgm.nugget));
    for (index, mark) in ["", "2"].into_iter().enumerate().take(options.structures) {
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
