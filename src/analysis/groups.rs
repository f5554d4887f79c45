//! One fit for each group of rows.

use std::sync::Arc;

use rayon::prelude::*;

use super::Named;
use super::overview::long_table;
use crate::data::{Dataset, Groups, Rows, Values};
use crate::error::{Error, Result, counted, listing};
use crate::model::Model;
use crate::progress::Progress;
use crate::report::{Field, Note, Priority, Report, Style, Table};

pub type Labelled<T> = Vec<(String, T)>;

/// What `fit` gives for each group's rows, under the group's label. A group that fails is left out with a note,
/// unless all do.
pub fn for_each_group<T: Send>(
    data: &Dataset,
    groups: &Groups,
    progress: &Progress,
    fit: impl Fn(&Arc<Dataset>, &Progress) -> Result<T> + Sync,
) -> Result<(Labelled<T>, Vec<Note>)> {
    let (unknown, known): (Vec<usize>, Vec<usize>) =
        (0..groups.len()).partition(|&group| groups.has_missing_key(group));
    progress.stage("fitting each group", known.len());
    let fit_group = |&group: &usize| {
        let mut part = data.try_take(&groups.members(group).collect::<Rows>(), progress)?;
        let label = groups.label(group);
        part.filters.push(format!("{} == {}", groups.name(), crate::lang::quote_text(&label)));
        let result = fit(&part.shared(), &progress.quiet());
        progress.advance(1).map(|()| (label, result))
    };
    let mut fits = Vec::new();
    let mut failures = Vec::new();
    for (label, result) in known.par_iter().map(fit_group).collect::<Result<Vec<_>>>()? {
        match result {
            Ok(fit) => fits.push((label, fit)),
            Err(error) => failures.push((label, error)),
        }
    }
    if fits.is_empty() {
        return Err(failures.into_iter().next().map_or(Error::new("no row has a group"), |(_, error)| error));
    }
    let dropped: usize = unknown.iter().map(|&group| groups.rows_of(group).len()).sum();
    let dropped = (dropped > 0).then(|| {
        Note::warning("rows_dropped", format!("{} left out: {} is missing", counted(dropped, "row"), groups.name()))
    });
    let failures = failures
        .into_iter()
        .map(|(label, error)| (label, Note::warning("group_failed", format!("not fitted: {}", error.cause))));
    Ok((fits, dropped.into_iter().chain(by_message(failures)).collect()))
}

/// Says each distinct note once, with the groups that it is about.
pub fn by_message(notes: impl Iterator<Item = (String, Note)>) -> impl Iterator<Item = Note> {
    const MOST_NOTES: usize = 20;
    let mut groups: indexmap::IndexMap<String, (Note, Vec<String>)> = indexmap::IndexMap::new();
    for (label, note) in notes {
        groups.entry(note.message.clone()).or_insert((note, Vec::new())).1.push(label);
    }
    let more = groups
        .len()
        .checked_sub(MOST_NOTES + 1)
        .map(|more| Note::warning("more_notes", format!("and {} about single groups", counted(more + 1, "more note"))));
    let said = |(note, labels): (Note, Vec<String>)| Note {
        message: format!("{}: {}", listing(labels, 6), note.message),
        remedy: None,
        ..note
    };
    groups.into_values().take(MOST_NOTES).map(said).chain(more)
}

/// The members' tables one below the other, after a column that says whose each row is.
pub fn stacked(heading: &str, parts: &[(&str, Table)]) -> Vec<Field> {
    let group =
        Field::texts("group", parts.iter().flat_map(|(label, table)| std::iter::repeat_n(*label, table.rows())))
            .label(heading);
    // A column that some members lack stands after the one that it follows in the others.
    let mut all: Vec<&Field> = Vec::new();
    for (_, table) in parts {
        let mut next = 0;
        for field in &table.fields {
            let known = all.iter().position(|known| known.name == field.name);
            match known {
                Some(at) if field.priority < all[at].priority => all[at] = field,
                Some(_) => {}
                None => all.insert(next, field),
            }
            next = known.unwrap_or(next) + 1;
        }
    }
    let stack = |field: &Field| {
        let each = || parts.iter().map(|(_, table)| (table.field(&field.name), table.rows()));
        let cells = each()
            .map(|(own, rows)| own.map_or_else(|| Values::numbers(vec![f64::NAN; rows]), |own| (&own.cells).into()));
        let plain = Style { format: field.format, before: "", after: "" };
        let styles = each()
            .flat_map(|(own, rows)| own.and_then(|own| own.styles.as_deref().cloned()).unwrap_or(vec![plain; rows]));
        let has_styles = each().any(|(own, _)| own.is_some_and(|own| own.styles.is_some()));
        let styles = has_styles.then(|| Arc::new(styles.collect()));
        Field { cells: Values::concatenate(&cells.collect::<Vec<_>>()).cells(), styles, ..field.clone() }
    };
    std::iter::once(group).chain(all.into_iter().map(stack)).collect()
}

pub fn report(title: String, heading: &str, members: &[Named]) -> Report {
    let tables = |of: fn(&Model) -> Table| {
        stacked(heading, &members.iter().map(|member| (member.name.as_str(), of(&member.model))).collect::<Vec<_>>())
    };
    let statistics = |model: &Model| {
        let field = |stat: crate::report::Stat| {
            // A label such as F(1, 48) holds for one group only.
            let label = stat.label.filter(|label| !label.contains('('));
            let priority = if label.is_some() { Priority::Optional } else { Priority::Hidden };
            Field {
                label: label.unwrap_or_default(),
                format: stat.format,
                priority,
                ..Field::numbers(stat.name, [stat.value.number()])
            }
        };
        Table::new("fits", model.stats().into_iter().map(field))
    };
    let (coefficients, excerpt) = long_table("coefficients", tables(Model::coefficient_table));
    let (fits, _) = long_table("fits", tables(statistics));
    let notes =
        members.iter().flat_map(|member| member.model.notes.iter().map(|note| (member.name.clone(), note.clone())));
    Report::new(title).table(coefficients).table(fits).notes(excerpt).notes(by_message(notes))
}
