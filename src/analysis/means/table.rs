//! Means as an agronomy paper prints them: levels down, traits or groups across, and p, LSD and CV% below.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexSet;

use super::precision::Precision;
use super::{Adjustment, Group, Means};
use crate::analysis::anova::{SumOfSquares, anova};
use crate::analysis::groups::{Members, by_message, by_sentence, stacked_with_failures};
use crate::error::{Result, listing};
use crate::model::{Link, percent};
use crate::num::summary::{range, spaced};
use crate::progress::Progress;
use crate::report::{Field, Format, Heading, Note, Report, Style, Table};

/// A mean with more letters than this gets them as ranges, as in `a-g`.
const MOST_LETTERS: usize = 5;

struct Cell {
    level: String,
    estimate: f64,
    std_error: f64,
    /// In the response's own units.
    original: f64,
    letters: String,
    abridged_letters: String,
}

/// The means within one level of `by`.
struct Column {
    by_level: String,
    cells: Vec<Cell>,
    p_value: f64,
    precision: Precision,
}

/// What one model gives to the table.
pub struct Part {
    columns: Vec<Column>,
    factor: String,
    by: String,
    /// The response as the formula writes it, and the name of what its back-transformed means are.
    response: String,
    original: String,
    scale: Option<String>,
    is_binomial: bool,
    is_weighted: bool,
    is_type_2: bool,
    is_sorted: bool,
    adjustment: Adjustment,
    level: f64,
    conditions: Vec<String>,
    notes: Vec<Note>,
}

impl Means<'_> {
    pub fn part_of_table(&self, progress: &Progress) -> Result<Part> {
        let type_2 = self.type_2_test(progress)?;
        let scale = self.scale().filter(|_| !self.is_only_rescaled());
        let column = |group: &Group| {
            let letters = self.letters(group);
            let [original, ..] =
                self.on_original_scale(&Vec::from_iter((0..group.means.len()).map(|mean| (group, mean))));
            let cell = |mean: usize| Cell {
                level: self.levels.labels[group.levels[mean]].clone(),
                estimate: group.means[mean].value,
                std_error: group.means[mean].std_error,
                original: if scale.is_some() { original[mean] } else { group.means[mean].value },
                letters: letters[mean].text(usize::MAX),
                abridged_letters: letters[mean].text(MOST_LETTERS),
            };
            Ok(Column {
                by_level: self.by.labels[group.cell].clone(),
                cells: self.listed(group).into_iter().map(cell).collect(),
                p_value: type_2.map_or_else(|| group.sums.test_of_equality(&group.means, progress), Ok)?,
                precision: self.precision(group.pairs.iter()),
            })
        };
        let sample = &self.model.sample;
        let columns = self.groups.iter().map(column).collect::<Result<_>>()?;
        Ok(Part {
            columns,
            factor: self.levels.name(),
            by: self.by.name(),
            response: sample.response.label.clone(),
            original: if scale.is_some() { sample.response.original().0 } else { &sample.response.label }.into(),
            scale,
            is_binomial: self.model.is_binomial(),
            is_weighted: sample.weights.is_some(),
            is_type_2: type_2.is_some(),
            is_sorted: self.request.best.is_some(),
            adjustment: self.request.adjustment,
            level: self.level,
            conditions: self.conditions.clone(),
            notes: self.all_notes(),
        })
    }

    /// Whether the response is a column in other units, as `yield / 1000` is, which the table then keeps.
    fn is_only_rescaled(&self) -> bool {
        const ROUNDING: f64 = 1e-9;
        let response = &self.model.sample.response;
        let (low, high) = range(&response.values);
        let points = response.back_transform(&spaced(low, high, 5));
        let is_straight =
            |three: &[f64]| (three[0] - 2.0 * three[1] + three[2]).abs() <= ROUNDING * (three[2] - three[0]).abs();
        self.model.link() == Link::Identity && points.windows(3).all(is_straight)
    }

    /// The p-value of the factor's term, where the means are of all its levels and of nothing else.
    fn type_2_test(&self, progress: &Progress) -> Result<Option<f64>> {
        let design = self.model.design()?;
        let variables = self.levels.variables();
        let is_whole = |variable: usize| {
            design.variables[variable].levels().map(|all| all.len()) == Some(self.levels.labels.len())
        };
        let is_alone = self.by.axes.is_empty() && matches!(variables[..], [only] if is_whole(only));
        let Some(term) = design.formula.terms.iter().find(|term| is_alone && term.0 == variables) else {
            return Ok(None);
        };
        Ok(anova(self.model, SumOfSquares::Hierarchical, progress)?.p_value(&design.formula.label(term)))
    }
}

/// The table of one model.
pub fn of_model(part: Part) -> Report {
    report(&Members { answers: vec![(String::new(), part)], failures: Vec::new() }, None)
}

/// The table of the members of a set, which differ by `heading`.
pub fn of_set(members: &Members<Part>, heading: &str) -> Report {
    report(members, Some(heading))
}

fn report(members: &Members<Part>, heading: Option<&str>) -> Report {
    let Some((_, first)) = members.answers.first() else { return Report::default() };
    let each = || members.answers.iter().map(|(label, part)| (label.as_str(), part));
    let responses: IndexSet<&str> = each().map(|(_, part)| part.original.as_str()).collect();
    let of = if responses.len() == 1 { format!(" of {}", first.original) } else { String::new() };
    let across = heading.filter(|heading| *heading != "trait").into_iter().chain([first.by.as_str()]);
    let by: Vec<&str> = [first.factor.as_str()].into_iter().chain(across).filter(|name| !name.is_empty()).collect();
    let own_notes: Vec<Note> = match heading {
        Some(_) => {
            by_message(each().flat_map(|(label, part)| part.notes.iter().map(move |note| (label.into(), note.clone()))))
                .collect()
        }
        None => first.notes.clone(),
    };
    let tidy = |name: &'static str, fields_of: fn(&Part, &Column) -> Vec<Field>, has_failures: bool| {
        let mut tables = Vec::new();
        for (label, part) in each() {
            for column in &part.columns {
                let mut fields = fields_of(part, column);
                let group = [label, &column.by_level, &part.response].into_iter().find(|name| !name.is_empty());
                if heading.is_some() && !part.by.is_empty() {
                    fields.insert(0, Field::texts("by_level", vec![column.by_level.as_str(); fields[0].cells.len()]));
                }
                tables.push((group.unwrap_or_default(), Table::new(name, fields)));
            }
        }
        let failures = if has_failures { &members.failures[..] } else { &[] };
        Table::new(name, stacked_with_failures(heading.unwrap_or("group"), &tables, failures)).hidden()
    };
    Report::new(format!("Adjusted means{of}, by {}", by.join(" and ")))
        .lead(by_sentence(&each().map(|(label, part)| (label, &part.conditions[..])).collect::<Vec<_>>()))
        .table(side_by_side(members, first))
        .table(tidy("cells", cell_fields, false))
        .table(tidy("tests", test_fields, true))
        .notes(keys(members, first))
        .notes(members.notes())
        .notes(own_notes)
}

fn cell_fields(part: &Part, Column { cells, .. }: &Column) -> Vec<Field> {
    let fields = [
        Some(Field::texts("level", cells.iter().map(|cell| &cell.level))),
        Some(Field::numbers("estimate", cells.iter().map(|cell| cell.estimate))),
        Some(Field::numbers("std_error", cells.iter().map(|cell| cell.std_error))),
        part.scale.as_ref().map(|_| Field::numbers("estimate_original", cells.iter().map(|cell| cell.original))),
        Some(Field::texts("letters", cells.iter().map(|cell| &cell.letters))),
    ];
    fields.into_iter().flatten().collect()
}

fn test_fields(part: &Part, Column { p_value, precision, .. }: &Column) -> Vec<Field> {
    let figures = [("sed", precision.sed), ("lsd", precision.lsd), ("cv_percent", precision.cv_percent)];
    let figures = figures.map(|(name, value)| Field::numbers(name, [value]));
    let scale = part.scale.as_ref().map(|scale| Field::texts("scale", [scale]));
    [Field::p_values("p_value", [*p_value])].into_iter().chain(figures).chain(scale).collect()
}

/// The levels of all columns. Unless the first column has sorted them, one that it lacks stands where others have it.
fn levels<'a>(columns: impl Iterator<Item = &'a Column>, is_sorted: bool) -> IndexSet<&'a str> {
    let mut levels = IndexSet::new();
    for column in columns {
        let mut next = 0;
        for Cell { level, .. } in &column.cells {
            if !levels.contains(level.as_str()) {
                levels.shift_insert(if is_sorted { levels.len() } else { next }, level.as_str());
            }
            next = levels.get_index_of(level.as_str()).map_or(0, |place| place + 1);
        }
    }
    levels
}

/// Enough decimals for three digits of the largest mean, and for two of the LSD or, with none, of the smallest mean.
fn decimals(part: &Part, column: &Column) -> f64 {
    let for_digits = |size: f64, digits: f64| if size.is_normal() { digits - 1.0 - size.log10().floor() } else { 0.0 };
    let sizes = || column.cells.iter().map(|cell| cell.original.abs()).filter(|size| size.is_normal());
    let usual = for_digits(sizes().fold(0.0, f64::max), 3.0);
    let finest = if part.scale.is_none() { column.precision.lsd } else { sizes().fold(f64::INFINITY, f64::min) };
    for_digits(finest, 2.0).clamp(usual, usual + 3.0).max(0.0)
}

/// A row's label, its format if that is not the means', and its figure for each column.
type FooterRow = (String, Option<Format>, fn(&Part, &Column) -> f64);

fn side_by_side(members: &Members<Part>, first: &Part) -> Table {
    const MOST_DECIMALS: f64 = 7.0;
    let each = || {
        members.answers.iter().flat_map(|(label, part)| part.columns.iter().map(move |column| (label, part, column)))
    };
    let levels = levels(each().map(|(.., column)| column), first.is_sorted);
    // An LSD or a CV of a transformed response does not apply to the back-transformed means above it.
    let footer: [FooterRow; 3] = [
        ("p".into(), Some(Format::PValue), |_, column| column.p_value),
        (format!("LSD ({})", percent(1.0 - first.level)), None, |part, column| {
            if part.scale.is_none() { column.precision.lsd } else { f64::NAN }
        }),
        (
            if first.is_weighted { "CV% at weight 1" } else { "CV%" }.into(),
            Some(Format::Decimals(1)),
            |part, column| {
                if part.scale.is_none() && column.precision.has_meaningful_cv {
                    column.precision.cv_percent
                } else {
                    f64::NAN
                }
            },
        ),
    ];
    let footer: Vec<FooterRow> = footer
        .into_iter()
        .filter(|(.., figure)| each().any(|(_, part, column)| !figure(part, column).is_nan()))
        .collect();
    let mut most_decimals: HashMap<&str, f64> = HashMap::new();
    for (_, part, column) in each() {
        let most = most_decimals.entry(&part.response).or_default();
        *most = most.max(decimals(part, column));
    }

    let are_groups = members.answers.iter().all(|(_, part)| part.response == first.response);
    let rows = levels.iter().copied().chain(footer.iter().map(|row| row.0.as_str()));
    let mut fields = vec![Field::texts("level", rows).label(&first.factor)];
    let mut names = IndexSet::from(["level".to_owned()]);
    let mut distinct = |name: &str| {
        (1..).any(|copy| names.insert(if copy == 1 { name.into() } else { format!("{name} ({copy})") }));
        names.last().cloned().unwrap_or_default()
    };
    for (label, part, column) in each() {
        // Back-transformed means must not stand under the name of the transformed response.
        let member = match label.contains(&part.response) || label.is_empty() || part.response == part.original {
            true => label.replacen(&part.response, &part.original, 1),
            false if are_groups => label.clone(),
            false => format!("{label} (as {})", part.original),
        };
        let heading = format!("{member} {}", column.by_level);
        let name = distinct(Some(heading.trim()).filter(|heading| !heading.is_empty()).unwrap_or(&part.original));
        let by_level: HashMap<&str, &Cell> = column.cells.iter().map(|cell| (cell.level.as_str(), cell)).collect();
        let cells = || levels.iter().map(|level| by_level.get(level));
        let decimals = most_decimals[part.response.as_str()];
        let format = if decimals > MOST_DECIMALS { Format::Figure } else { Format::Decimals(decimals as u8) };
        let formats = cells().map(|_| format).chain(footer.iter().map(|row| row.1.unwrap_or(format)));
        let styles = formats.map(|format| Style { format, before: "", after: "" }).collect();
        let means = cells().map(|cell| cell.map_or(f64::NAN, |cell| cell.original));
        let figures = means.chain(footer.iter().map(|(.., figure)| figure(part, column)));
        let letters =
            cells().map(|cell| cell.map(|cell| cell.abridged_letters.clone())).chain(footer.iter().map(|_| None));
        let kind = if name == part.original { Heading::Column } else { Heading::Words };
        fields.push(Field { styles: Some(Arc::new(styles)), heading: kind, ..Field::numbers(&name, figures) });
        fields.push(Field::optional_texts(Field::name_of_letters(&name), letters).hidden());
    }
    let blank = vec![f64::NAN; levels.len() + footer.len()];
    fields.extend(members.failures.iter().map(|failure| Field::numbers(distinct(&failure.label), blank.clone())));
    Table { footer: footer.len(), ..Table::new("side_by_side", fields) }
}

/// The footnotes that say how to read the table.
fn keys(members: &Members<Part>, first: &Part) -> Vec<Note> {
    let parts = || members.answers.iter().map(|(_, part)| part);
    let with_lsd = || parts().filter(|part| part.scale.is_none()).flat_map(|part| &part.columns);
    let method = match first.adjustment {
        Adjustment::None => "unadjusted tests (LSD)".into(),
        other => format!("{} method", other.name()),
    };
    let letters =
        format!("means in a column that share a letter do not differ at {}, by {method}", percent(1.0 - first.level));
    let test = match parts().all(|part| part.is_type_2) {
        true => format!("p is the type 2 test of {}", first.factor),
        false => "p tests whether a column's means are equal".into(),
    };
    let lsd = [
        (first.adjustment != Adjustment::None && with_lsd().next().is_some())
            .then_some("is unadjusted, so it can part means that share a letter"),
        with_lsd().any(|column| column.precision.is_average).then_some("is an average where pairs differ in precision"),
    ];
    let lsd: Vec<&str> = lsd.into_iter().flatten().collect();
    let lsd = (!lsd.is_empty()).then(|| format!("the LSD {}", lsd.join(", and ")));
    let scales: IndexSet<&str> = parts().filter_map(|part| part.scale.as_deref()).collect();
    let back_transformed = scales.into_iter().map(|scale| {
        let own = || parts().filter(|part| part.scale.as_deref() == Some(scale));
        let names = listing(own().map(|part| &part.original).collect::<IndexSet<_>>(), 6);
        let what = if own().all(|part| part.is_binomial) { "probabilities" } else { "means" };
        let message = format!("{names}: {what} back-transformed from the {scale} scale, on which they are compared; no one LSD applies to them");
        Note::info("back_transformed", message)
    });
    let keys = [format!("{letters}; {test}")].into_iter().chain(lsd);
    keys.map(|key| Note::info("key", key)).chain(back_transformed).collect()
}
