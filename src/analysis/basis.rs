//! What a result rests on, for the caption and the footnotes of its table.

use indexmap::{IndexMap, IndexSet};

use super::Named;
use super::groups::by_message;
use crate::data::Dataset;
use crate::error::listing;
use crate::report::{Basis, Note};

const MOST_LISTED: usize = 6;

pub fn of_data(data: &Dataset) -> Basis {
    Basis { summary: format!("Data: {}; n = {}.", source(data), data.rows()), omissions: Vec::new() }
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
    Basis { summary: format!("Data: {sources}{}; n = {sizes}.", formula.unwrap_or_default()), omissions: Vec::new() }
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
