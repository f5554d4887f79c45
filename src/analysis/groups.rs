//! One fit for each group of rows or each response, and their answers in one table.

use std::sync::Arc;

use rayon::prelude::*;

use super::Named;
use super::overview::{MOST_SHOWN, long_table};
use crate::data::{Dataset, Groups, Rows, Values};
use crate::error::{Error, Result, counted, listing};
use crate::model::Model;
use crate::progress::Progress;
use crate::report::{Field, Note, Priority, Report, Style, Table};

/// A member of a set that has no fit, or no answer.
#[derive(Clone)]
pub struct Failure {
    pub label: String,
    pub reason: String,
}

/// What each member of a set gave, under its label.
pub struct Members<T> {
    pub answers: Vec<(String, T)>,
    pub failures: Vec<Failure>,
}

impl<T: Send> Members<T> {
    /// Does the `work` of all members in parallel. One that fails is kept with its reason, which opens with `lack`,
    /// unless all do.
    pub fn gather<M: Sync>(
        members: &[(String, M)],
        lack: &str,
        progress: &Progress,
        work: impl Fn(&M, &Progress) -> Result<T> + Sync,
    ) -> Result<Members<T>> {
        let attempt = |(_, member): &(String, M)| {
            let result = work(member, &progress.quiet());
            progress.advance(1).map(|()| result)
        };
        let results = members.par_iter().map(attempt).collect::<Result<Vec<_>>>()?;
        let mut gathered = Members { answers: Vec::new(), failures: Vec::new() };
        let mut first_error = None;
        for ((label, _), result) in members.iter().zip(results) {
            match result {
                Ok(answer) => gathered.answers.push((label.clone(), answer)),
                Err(error) => {
                    gathered
                        .failures
                        .push(Failure { label: label.clone(), reason: format!("{lack}: {}", error.cause) });
                    first_error.get_or_insert(error);
                }
            }
        }
        match gathered.answers.is_empty() {
            true => Err(first_error.unwrap_or_else(|| Error::new("no row has a group"))),
            false => Ok(gathered),
        }
    }

    /// A warning for each reason of failure.
    pub fn notes(&self) -> impl Iterator<Item = Note> {
        failure_notes(&self.failures)
    }
}

pub fn failure_notes(failures: &[Failure]) -> impl Iterator<Item = Note> {
    by_message(failures.iter().map(|Failure { label, reason }| (label.clone(), Note::warning("group_failed", reason))))
}

/// The label and the number of each group whose keys are known, and a warning of the rows that are in none.
pub fn known_groups(groups: &Groups) -> (Vec<(String, usize)>, Option<Note>) {
    let (unknown, known): (Vec<usize>, Vec<usize>) =
        (0..groups.len()).partition(|&group| groups.has_missing_key(group));
    let dropped: usize = unknown.iter().map(|&group| groups.rows_of(group).len()).sum();
    let dropped = (dropped > 0).then(|| {
        Note::warning("rows_dropped", format!("{} left out: {} is missing", counted(dropped, "row"), groups.name()))
    });
    (known.into_iter().map(|group| (groups.label(group), group)).collect(), dropped)
}

/// The rows of one group.
pub fn part(data: &Dataset, groups: &Groups, group: usize, progress: &Progress) -> Result<Arc<Dataset>> {
    let mut part = data.try_take(&groups.members(group).collect::<Rows>(), progress)?;
    part.filters.push(format!("{} == {}", groups.name(), crate::lang::quote_text(&groups.label(group))));
    Ok(part.shared())
}

/// What `fit` gives for each group's rows, and the notes on the groups and rows that have no fit.
pub fn for_each_group<T: Send>(
    data: &Dataset,
    groups: &Groups,
    progress: &Progress,
    fit: impl Fn(&Arc<Dataset>, &Progress) -> Result<T> + Sync,
) -> Result<(Members<T>, Vec<Note>)> {
    let (known, dropped) = known_groups(groups);
    progress.stage("fitting each group", known.len());
    let fits = Members::gather(&known, "not fitted", progress, |&group, progress| {
        fit(&part(data, groups, group, progress)?, progress)
    })?;
    let notes = dropped.into_iter().chain(fits.notes()).collect();
    Ok((fits, notes))
}

/// Each distinct sentence once, after the members that it is about unless it holds for all.
pub fn by_sentence(members: &[(&str, &[String])]) -> Vec<String> {
    const MOST_SENTENCES: usize = 20;
    let mut sentences: indexmap::IndexMap<&str, Vec<&str>> = indexmap::IndexMap::new();
    for &(label, own) in members {
        own.iter().for_each(|sentence| sentences.entry(sentence).or_default().push(label));
    }
    let said = |(sentence, labels): (&str, Vec<&str>)| match labels.len() == members.len() {
        true => sentence.to_owned(),
        false => format!("{}: {sentence}", listing(labels, 6)),
    };
    sentences.into_iter().take(MOST_SENTENCES).map(said).collect()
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
        // A heading such as the name of one member's response would be false of the others.
        let is_shared = each().filter_map(|(own, _)| own).all(|own| !own.is_shown() || own.label == field.label);
        let label = if is_shared { field.label.clone() } else { field.name.replace('_', " ") };
        Field { cells: Values::concatenate(&cells.collect::<Vec<_>>()).cells(), styles, label, ..field.clone() }
    };
    std::iter::once(group).chain(all.into_iter().map(stack)).collect()
}

/// The members' tables stacked, and below them a row for each failure, whose last column says why.
pub fn stacked_with_failures(heading: &str, parts: &[(&str, Table)], failures: &[Failure]) -> Vec<Field> {
    let reason = |own: &Failure| Field { priority: Priority::Spanning, ..Field::texts("failure", [&own.reason]) };
    let rows = failures.iter().map(|own| (own.label.as_str(), Table::new("failure", [reason(own)])));
    let mut fields = stacked(heading, &parts.iter().cloned().chain(rows).collect::<Vec<_>>());
    fields.sort_by_key(|field| field.name == "failure");
    fields
}

/// A table of the rows of several members. People see all of it if they would see all of each member's, up to a limit.
pub fn table_of_set(name: &'static str, fields: Vec<Field>, members: usize) -> (Table, Option<Note>) {
    const MOST_ROWS: usize = 300;
    let table = Table::new(name, fields);
    if table.rows() <= (members * MOST_SHOWN / 2).min(MOST_ROWS) {
        (table, None)
    } else {
        long_table(name, table.fields)
    }
}

pub fn report(title: String, heading: &str, members: &[Named], failures: &[Failure]) -> Report {
    let tables = |of: fn(&Model) -> Table, failures: &[Failure]| {
        let parts: Vec<_> = members.iter().map(|member| (member.name.as_str(), of(&member.model))).collect();
        stacked_with_failures(heading, &parts, failures)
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
    let (coefficients, excerpt) = long_table("coefficients", tables(Model::coefficient_table, &[]));
    let (fits, _) = long_table("fits", tables(statistics, failures));
    let notes =
        members.iter().flat_map(|member| member.model.notes.iter().map(|note| (member.name.clone(), note.clone())));
    let of_some = |name: &'static str, title: &str, of: fn(&Model) -> Option<Table>| {
        let parts = members.iter().filter_map(|member| Some((member.name.as_str(), of(&member.model)?)));
        let parts = Some(Vec::from_iter(parts)).filter(|parts| !parts.is_empty())?;
        Some(long_table(name, stacked(heading, &parts)).0.title(title))
    };
    [of_some("thresholds", "Thresholds", Model::threshold_table), of_some("smooths", "Smooths", Model::smooth_table)]
        .into_iter()
        .flatten()
        .fold(Report::new(title).table(coefficients), Report::table)
        .table(fits)
        .notes(excerpt)
        .notes(failure_notes(failures))
        .notes(by_message(notes))
}
