//! The estimates of several models side by side, as papers print them.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::Named;
use super::comparable::{components, have_opposite_events, quantities};
use super::groups::{Failure, by_message, failure_notes, stacked};
use super::side_by_side::{CommonScale, comparable_stats, statements, statistic_of_each};
use crate::design::{Component, column_names};
use crate::error::{Result, listing};
use crate::lang::Expr;
use crate::model::{Estimate, Likelihood, Model};
use crate::progress::Progress;
use crate::report::{Field, Format, Note, Report, Stat, Style, Table};

/// The p-value below which an estimate gets each mark.
const MARKS: [(f64, &str); 3] = [(0.001, "***"), (0.01, "**"), (0.05, "*")];

/// The fit statistics under the estimates, where any model has them: their names, labels and formats.
const STATISTICS: [(&str, &str, Format); 10] = [
    ("n", "n", Format::Exact),
    ("r_squared", "R²", Format::Decimals(3)),
    ("adj_r_squared", "adj. R²", Format::Decimals(3)),
    ("pseudo_r_squared", "pseudo R²", Format::Decimals(3)),
    ("sigma", "σ", Format::Figure),
    ("scale", "scale", Format::Figure),
    ("theta", "θ", Format::Figure),
    ("loglik", "log L", Format::Decimals(2)),
    ("aic", "AIC", Format::Decimals(2)),
    ("bic", "BIC", Format::Decimals(2)),
];

/// A label, and a number for each model.
type Row = (String, Vec<(f64, Style)>);

pub fn coef_table(models: &[Named], progress: &Progress) -> Result<Report> {
    let common = CommonScale::new(models, progress)?;
    let stats: Vec<Vec<Stat>> = models.iter().map(|named| comparable_stats(&named.model)).collect();
    let criterion = |of: fn(Likelihood) -> f64| common.likelihoods.iter().map(|own| own.map_or(f64::NAN, of)).collect();
    let statistic = |name: &str| -> Vec<f64> {
        match name {
            "loglik" => criterion(|likelihood| likelihood.log),
            "aic" => criterion(Likelihood::aic),
            "bic" => criterion(Likelihood::bic),
            _ => statistic_of_each(&stats, name),
        }
    };
    let labels = row_labels(models);
    let statements = statements(models);
    let statistics = STATISTICS.iter().map(|&(name, label, format)| -> Row {
        (label.into(), statistic(name).into_iter().map(|value| (value, plain(format))).collect())
    });
    let statistics: Vec<Row> = statistics.filter(is_filled).collect();
    let footer = statistics.len();
    let rows = [estimates(models, &labels), absorbed(models), statistics].concat();

    let column = |(index, name): (usize, String)| {
        let styles = rows.iter().map(|(_, cells)| cells[index].1).collect();
        Field { styles: Some(Arc::new(styles)), ..Field::numbers(name, rows.iter().map(|(_, cells)| cells[index].0)) }
    };
    let terms = Field::texts("term", rows.iter().map(|(label, _)| label));
    let side_by_side = [terms].into_iter().chain(headings(models).into_iter().enumerate().map(column));
    let names = Field::texts("model", models.iter().map(|named| &named.name));
    let fits = [names]
        .into_iter()
        .chain(STATISTICS.iter().map(|&(name, _, format)| Field::numbers(name, statistic(name)).format(format)))
        .chain([Field::texts("statement", &statements)]);
    Ok(Report::new("Estimates of models")
        .lead(models.iter().zip(&statements).map(|(named, statement)| format!("{}: {statement}", named.name)))
        .table(tidy(models, &labels, &statements).hidden())
        .table(Table { footer, ..Table::new("side_by_side", side_by_side) })
        .table(Table::new("fits", fits).hidden())
        .notes(notes(models, &common)))
}

/// The members of a set, which `call` fitted. They describe different values, and nobody means to rank them.
pub fn of_set(members: &[Named], failures: &[Failure], call: &Expr, progress: &Progress) -> Result<Report> {
    let mut report = Report { lead: vec![call.to_string()], ..coef_table(members, progress)? };
    report.notes.retain(|note| !matches!(note.code, "not_comparable" | "different_rows"));
    for table in &mut report.tables {
        let group =
            table.field("model").map(|model| Field { name: "group".into(), label: "group".into(), ..model.clone() });
        table.fields.splice(0..0, group);
    }
    Ok(report.notes(failure_notes(failures)))
}

fn plain(format: Format) -> Style {
    Style { format, before: "", after: "" }
}

fn is_filled((_, cells): &Row) -> bool {
    cells.iter().any(|(value, _)| !value.is_nan())
}

/// The models' names, made distinct from each other and from the column of terms.
fn headings(models: &[Named]) -> Vec<String> {
    let mut names = IndexSet::from(["term".to_owned()]);
    for Named { name, .. } in models {
        (1..).any(|copy| names.insert(if copy == 1 { name.clone() } else { format!("{name} ({copy})") }));
    }
    names.into_iter().skip(1).collect()
}

/// Each quantity that a model estimates, with the label of its row.
type RowLabels = IndexMap<BTreeSet<Component>, String>;

/// A quantity is named as in the first model that has it. Where one name stands for several, as when the reference
/// level differs, each says what it is measured from.
fn row_labels(models: &[Named]) -> RowLabels {
    let mut first_spelling = IndexMap::new();
    for column in models
        .iter()
        .flat_map(|named| components(&named.model).drain(named.model.reported_columns()).collect::<Vec<_>>())
    {
        first_spelling.entry(BTreeSet::from_iter(column.iter().cloned())).or_insert(column);
    }
    let (quantities, columns): (Vec<BTreeSet<Component>>, Vec<Vec<Component>>) = first_spelling.into_iter().unzip();
    let unreferenced = |column: &[Component]| -> BTreeSet<Component> {
        column.iter().map(|component| Component { reference: None, ..component.clone() }).collect()
    };
    let mut codings = HashMap::new();
    columns.iter().for_each(|column| *codings.entry(unreferenced(column)).or_insert(0) += 1);
    let label = |(name, column): (String, &Vec<Component>)| {
        let references: Vec<&str> = column.iter().filter_map(|component| component.reference.as_deref()).collect();
        let is_plain = references.is_empty() || codings[&unreferenced(column)] == 1;
        if is_plain { name } else { format!("{name} (vs {})", references.join(", ")) }
    };
    quantities.into_iter().zip(column_names(&columns).into_iter().zip(&columns).map(label)).collect()
}

/// For each quantity, a row of estimates and one of standard errors.
fn estimates(models: &[Named], labels: &RowLabels) -> Vec<Row> {
    let by_quantity =
        |model: &Model| quantities(model).into_iter().zip(model.coefficients()).skip(model.first_reported()).collect();
    let known: Vec<HashMap<_, Estimate>> = models.iter().map(|named| by_quantity(&named.model)).collect();
    let rows = labels.iter().flat_map(|(quantity, label)| {
        with_errors(label, known.iter().map(|estimates| estimates.get(quantity).copied()), mark)
    });
    rows.chain(thresholds(models)).chain(smooths(models)).collect()
}

/// A row of the models' estimates of one quantity, and one of their standard errors if there are any.
fn with_errors(label: &str, each: impl Iterator<Item = Option<Estimate>>, mark: fn(f64) -> &'static str) -> Vec<Row> {
    let absent = Estimate { value: f64::NAN, std_error: f64::NAN, df: f64::NAN };
    let each: Vec<Estimate> = each.map(|own| own.unwrap_or(absent)).collect();
    let format = format_of(&each);
    let marked = |estimate: &Estimate| (estimate.value, Style { after: mark(estimate.p_value()), ..plain(format) });
    let std_errors = each.iter().map(|estimate| (estimate.std_error, Style { format, before: "(", after: ")" }));
    let std_errors = Some((String::new(), std_errors.collect())).filter(is_filled);
    [(label.to_owned(), each.iter().map(marked).collect())].into_iter().chain(std_errors).collect()
}

fn threshold_label(name: &str) -> String {
    format!("threshold {name}")
}

/// The rows of each threshold of ratings. Whether one is zero is of no interest, so it gets no mark.
fn thresholds(models: &[Named]) -> Vec<Row> {
    let mut known = IndexMap::new();
    for (place, named) in models.iter().enumerate() {
        for (name, estimate) in named.model.threshold_estimates() {
            known.entry(name).or_insert_with(|| vec![None; models.len()])[place] = Some(estimate);
        }
    }
    known.into_iter().flat_map(|(name, each)| with_errors(&threshold_label(&name), each.into_iter(), |_| "")).collect()
}

fn mark(p_value: f64) -> &'static str {
    MARKS.iter().find(|(level, _)| p_value < *level).map_or("", |(_, mark)| mark)
}

/// For each absorbed factor, a row of its number of levels.
fn absorbed(models: &[Named]) -> Vec<Row> {
    let mut rows = IndexMap::new();
    for (place, named) in models.iter().enumerate() {
        for (factor, _, count) in named.model.fit.absorbed().into_iter().flat_map(|absorbed| absorbed.levels()) {
            let blank = || vec![(f64::NAN, plain(Format::Exact)); models.len()];
            rows.entry(format!("{factor}, levels absorbed")).or_insert_with(blank)[place].0 = count as f64;
        }
    }
    rows.into_iter().collect()
}

/// For each smooth, a row of its effective degrees of freedom.
fn smooths(models: &[Named]) -> Vec<Row> {
    let style = |p_value: f64| Style { after: mark(p_value), ..plain(Format::Decimals(2)) };
    let mut rows = IndexMap::new();
    for (place, named) in models.iter().enumerate() {
        for test in named.model.smooth_tests() {
            let blank = || vec![(f64::NAN, style(f64::NAN)); models.len()];
            rows.entry(format!("{}, edf", test.label)).or_insert_with(blank)[place] = (test.edf, style(test.p_value));
        }
    }
    rows.into_iter().collect()
}

/// Three decimals, or as many more as show two digits of a term's smallest standard error.
fn format_of(estimates: &[Estimate]) -> Format {
    const USUAL: f64 = 3.0;
    const MOST: f64 = 7.0;
    const LARGEST_WITH_DECIMALS: f64 = 1e5;
    let size = |estimate: &Estimate| if estimate.std_error > 0.0 { estimate.std_error } else { estimate.value.abs() };
    let smallest = estimates.iter().map(size).filter(|size| *size > 0.0).fold(1.0, f64::min);
    let decimals = (1.0 - smallest.log10().floor()).max(USUAL);
    let is_large =
        estimates.iter().any(|estimate| estimate.value.is_finite() && estimate.value.abs() >= LARGEST_WITH_DECIMALS);
    if decimals > MOST || is_large { Format::Figure } else { Format::Decimals(decimals as u8) }
}

/// A row for each coefficient and threshold of each model, with its statement, since a file of this table alone has no caption.
fn tidy(models: &[Named], labels: &RowLabels, statements: &[String]) -> Table {
    const SHARED: [&str; 6] = ["estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"];
    let part = |terms: Field, table: Table, statement: &String| {
        let statement = Field::texts("statement", std::iter::repeat_n(statement, terms.cells.len()));
        let statistics = table.fields.into_iter().filter(|field| SHARED.contains(&field.name.as_str()));
        Table::new("estimates", [terms].into_iter().chain(statistics).chain([statement]))
    };
    let parts = models.iter().zip(statements).flat_map(|(Named { name, model, .. }, statement)| {
        let terms =
            Field::texts("term", quantities(model)[model.reported_columns()].iter().map(|quantity| &labels[quantity]));
        let thresholds = model.threshold_table().map(|table| {
            let terms = model.threshold_estimates().into_iter().map(|(name, _)| threshold_label(&name));
            part(Field::texts("term", terms), table, statement)
        });
        let tables = [part(terms, model.coefficient_table(), statement)].into_iter().chain(thresholds);
        tables.map(move |table| (name.as_str(), table))
    });
    let mut fields = stacked("model", &parts.collect::<Vec<_>>());
    fields[0].name = "model".into();
    Table::new("estimates", fields)
}

fn notes(models: &[Named], common: &CommonScale) -> Vec<Note> {
    let key = listing(MARKS.iter().rev().map(|(level, mark)| format!("{mark} p < {level}")), MARKS.len());
    let key = Note::info("key", format!("standard errors are in brackets; {key}"));
    // The estimates are still those of the fits as they were given.
    let criteria = common.notes.iter().map(|note| match note.code {
        "refitted_ml" => Note { message: format!("for log L, AIC and BIC only, {}", note.message), ..note.clone() },
        _ => note.clone(),
    });
    // What the cells cannot show: why one is empty or infinite, or a mark is worth less than it seems. The caption's
    // footnotes tell of rows that were left out.
    let matters = |note: &&Note| {
        (note.warns && note.code != "rows_dropped") || matches!(note.code, "selected" | "at_bound" | "singular")
    };
    let own = models
        .iter()
        .flat_map(|named| named.model.notes.iter().filter(matters).map(|note| (named.name.clone(), note.clone())));
    let has_std_errors = models.iter().any(|named| named.model.require_standard_errors().is_ok());
    has_std_errors
        .then_some(key)
        .into_iter()
        .chain(criteria)
        .chain(opposite_events(models))
        .chain(by_message(own))
        .collect()
}

fn opposite_events(models: &[Named]) -> Option<Note> {
    let (first, others) = models.split_first()?;
    let opposite = others.iter().filter(|other| have_opposite_events(&first.model, &other.model));
    let names = listing(opposite.map(|other| &other.name), 6);
    let message =
        format!("{names}: the event is the opposite of {}'s, so the estimates have the opposite sign", first.name);
    (!names.is_empty()).then(|| Note::warning("opposite_event", message))
}
