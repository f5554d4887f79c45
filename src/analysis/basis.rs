//! What a result rests on, for the caption and the footnotes of its table.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::Named;
use super::groups::by_message;
use crate::data::{Column, Dataset};
use crate::error::listing;
use crate::report::{Basis, Note, SourceColumn};

const MOST_LISTED: usize = 6;

pub fn of_data(data: &Dataset) -> Basis {
    Basis {
        summary: format!("Data: {}; n = {}.", source(data), data.rows()),
        columns: columns(data, &[]),
        ..Basis::default()
    }
}

/// The columns in memory, among which are all that have labels and all that a result can have used.
pub fn columns(data: &Dataset, named: &[&str]) -> Vec<SourceColumn> {
    let none = Arc::new(Vec::new());
    let named: HashSet<&str> = named.iter().copied().collect();
    let source = |column: &Column| SourceColumn {
        name: column.name.clone(),
        identity: column.schema.identity.0,
        label: column.schema.label.clone(),
        levels: column.values.as_labels().map_or(&none, |labels| &labels.levels).clone(),
        is_named: named.contains(column.name.as_str()),
    };
    data.loaded().map(source).collect()
}

/// The columns of the models' data. Where two have one name, the first counts.
fn columns_of_models(models: &[Named]) -> Vec<SourceColumn> {
    /// The members of a larger set have the same columns.
    const MOST_LOOKED_AT: usize = 50;
    let mut by_name: IndexMap<String, SourceColumn> = IndexMap::new();
    for named in models.iter().take(MOST_LOOKED_AT) {
        for column in columns(named.model.data(), &named.model.spec.call().names()) {
            let is_named = column.is_named;
            by_name.entry(column.name.clone()).or_insert(column).is_named |= is_named;
        }
    }
    by_name.into_values().collect()
}

/// The basis of some models. `whole` is the data of a fit by groups, whose members each have a part of it. A formula
/// that the `title` holds is not said again.
pub fn of_models(models: &[Named], whole: Option<&Dataset>, title: &str) -> Basis {
    let each = || models.iter().map(|named| &*named.model);
    let sources: IndexSet<String> = each().map(|model| source(whole.unwrap_or(model.data()))).collect();
    // A table of several formulas lists them itself.
    let formulas: IndexSet<String> = each().map(|model| model.spec.formula.to_string()).collect();
    let formula = formulas
        .first()
        .filter(|only| formulas.len() == 1 && !title.contains(*only))
        .map(|only| format!("; formula: {only}"));
    let mut sizes: Vec<usize> = each().map(|model| model.sample.len()).collect();
    if sizes.windows(2).all(|pair| pair[0] == pair[1]) {
        sizes.truncate(1);
    }
    let sources = listing(sources, MOST_LISTED);
    let sizes = listing(sizes, MOST_LISTED);
    Basis {
        summary: format!("Data: {sources}{}; n = {sizes}.", formula.unwrap_or_default()),
        columns: columns_of_models(models),
        ..Basis::default()
    }
}

/// The notes of rows that the models left out, each under its model's name, and the warnings about their columns.
pub fn omissions(models: &[Named]) -> Vec<Note> {
    let omits = |note: &&Note| matches!(note.code, "excluded" | "rows_dropped" | "zero_weights");
    let notes = models.iter().flat_map(|named| {
        let plain = |note: &Note| (named.name.clone(), Note::info(note.code, &note.message));
        named.model.notes.iter().filter(omits).map(plain)
    });
    let warnings = models.iter().flat_map(|named| {
        let of_data = named.model.data().warnings();
        named.model.notes.iter().filter(move |note| of_data.contains(note))
    });
    let warnings: IndexMap<&str, &Note> = warnings.map(|note| (note.message.as_str(), note)).collect();
    by_message(notes).chain(warnings.into_values().cloned()).collect()
}

/// The name of the data, with the conditions that its rows have passed.
pub(super) fn source(data: &Dataset) -> String {
    if data.filters.is_empty() {
        data.name.clone()
    } else {
        format!("{} where {}", data.name, data.filters.join(" and "))
    }
}
