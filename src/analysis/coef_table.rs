//! The estimates of several models side by side, as papers print them.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexSet;

use super::Named;
use super::comparable::{Comparability, comparability, needs_refitting};
use super::groups::{by_message, stacked};
use crate::error::listing;
use crate::model::{Estimate, Model};
use crate::progress::Progress;
use crate::report::{Field, Format, Note, Report, Stat, Style, Table};

/// The p-value below which an estimate gets each mark.
const MARKS: [(f64, &str); 3] = [(0.001, "***"), (0.01, "**"), (0.05, "*")];

/// The stats under the estimates, where any model has them: their names, labels and formats.
const FIGURES: [(&str, &str, Format); 9] = [
    ("n", "n", Format::Exact),
    ("r_squared", "R²", Format::Decimals(3)),
    ("adj_r_squared", "adj. R²", Format::Decimals(3)),
    ("pseudo_r_squared", "pseudo R²", Format::Decimals(3)),
    ("sigma", "σ", Format::Figure),
    ("theta", "θ", Format::Figure),
    ("loglik", "log L", Format::Decimals(2)),
    ("aic", "AIC", Format::Decimals(2)),
    ("bic", "BIC", Format::Decimals(2)),
];

/// A label, and a number for each model.
type Row = (String, Vec<(f64, Style)>);

pub fn coef_table(models: &[Named]) -> Report {
    let stats: Vec<Vec<Stat>> = models.iter().map(|named| named.model.stats()).collect();
    let figure = |name: &str| -> Vec<f64> {
        let of = |stats: &Vec<Stat>| stats.iter().find(|stat| stat.name == name).map(|stat| stat.value.number());
        stats.iter().map(|stats| of(stats).unwrap_or(f64::NAN)).collect()
    };
    let figures = FIGURES.iter().map(|&(name, label, format)| -> Row {
        (label.into(), figure(name).into_iter().map(|value| (value, plain(format))).collect())
    });
    let figures: Vec<Row> = figures.filter(is_filled).collect();
    let (footer, rows) = (figures.len(), [estimates(models), figures].concat());

    let column = |(index, name): (usize, String)| {
        let styles = rows.iter().map(|(_, cells)| cells[index].1).collect();
        Field { styles: Some(Arc::new(styles)), ..Field::numbers(name, rows.iter().map(|(_, cells)| cells[index].0)) }
    };
    let terms = Field::texts("term", rows.iter().map(|(label, _)| label));
    let side_by_side = [terms].into_iter().chain(headings(models).into_iter().enumerate().map(column));
    let names = Field::texts("model", models.iter().map(|named| &named.name));
    let fits = [names]
        .into_iter()
        .chain(FIGURES.iter().map(|&(name, _, format)| Field::numbers(name, figure(name)).format(format)));
    Report::new("Estimates of models")
        .lead(models.iter().map(|named| format!("{}: {}", named.name, named.model.spec.call())))
        .table(tidy(models).hidden())
        .table(Table { footer, ..Table::new("side_by_side", side_by_side) })
        .table(Table::new("fits", fits).hidden())
        .notes(notes(models))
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

/// For each term, a row of estimates and one of standard errors.
fn estimates(models: &[Named]) -> Vec<Row> {
    fn by_term(model: &Model) -> HashMap<&String, Estimate> {
        model.estimates.names.iter().zip(model.coefficients()).collect()
    }
    let known: Vec<_> = models.iter().map(|named| by_term(&named.model)).collect();
    let terms: IndexSet<&String> = models.iter().flat_map(|named| &named.model.estimates.names).collect();
    let rows = terms.into_iter().flat_map(|term| {
        let absent = Estimate { value: f64::NAN, std_error: f64::NAN, df: f64::NAN };
        let each: Vec<Estimate> =
            known.iter().map(|estimates| estimates.get(term).copied().unwrap_or(absent)).collect();
        let format = format_of(&each);
        let marked = |estimate: &Estimate| {
            let mark = MARKS.iter().find(|(level, _)| estimate.p_value() < *level).map_or("", |(_, mark)| mark);
            (estimate.value, Style { after: mark, ..plain(format) })
        };
        let errors = each.iter().map(|estimate| (estimate.std_error, Style { format, before: "(", after: ")" }));
        [
            Some((term.clone(), each.iter().map(marked).collect())),
            Some((String::new(), errors.collect())).filter(is_filled),
        ]
    });
    rows.flatten().collect()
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

/// A row for each coefficient of each model.
fn tidy(models: &[Named]) -> Table {
    const SHARED: [&str; 7] = ["term", "estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"];
    let part = |model: &Model| {
        let fields = model.coefficient_table().fields.into_iter();
        Table::new("estimates", fields.filter(|field| SHARED.contains(&field.name.as_str())))
    };
    let mut fields =
        stacked("model", &models.iter().map(|named| (&*named.name, part(&named.model))).collect::<Vec<_>>());
    fields[0].name = "model".into();
    Table::new("estimates", fields)
}

fn notes(models: &[Named]) -> Vec<Note> {
    let key = listing(MARKS.iter().rev().map(|(level, mark)| format!("{mark} p < {level}")), MARKS.len());
    let key = Note::info("key", format!("standard errors are in brackets; {key}"));
    let criteria = match comparability(models) {
        Comparability::SameScale => needs_refitting(models, &Progress::default()).then(|| {
            Note::warning(
                "not_comparable",
                "log L, AIC and BIC are by REML, and cannot be compared here; compare() refits by ML",
            )
        }),
        Comparability::None(reason) => Some(reason),
        Comparability::Transformed(..) => Some(Note::warning(
            "response_scales",
            "the responses differ in scale, so R², log L, AIC and BIC cannot be compared across these models",
        )),
    };
    // What the cells cannot show: why one is empty or infinite, or a mark is worth less than it seems.
    let matters = |note: &&Note| matches!(note.code, "aliased" | "separation" | "selected" | "at_bound" | "singular");
    let own = models
        .iter()
        .flat_map(|named| named.model.notes.iter().filter(matters).map(|note| (named.name.clone(), note.clone())));
    let has_errors = models.iter().any(|named| named.model.require_errors().is_ok());
    has_errors.then_some(key).into_iter().chain(criteria).chain(by_message(own)).collect()
}
