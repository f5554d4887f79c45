//! From raw columns under their headings to a dataset: types, distinct names, and a few notes about many columns.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use rayon::prelude::*;
use unicode_normalization::UnicodeNormalization;

use super::cells::Raw;
use super::numbers::{Mark, proven_mark};
use super::options::Settings;
use super::typing::{Decimal, typed};
use super::{Reading, declared, mixed};
use crate::bail;
use crate::data::{Column, Dataset, ROW_NAME, Values};
use crate::error::{Result, counted, listing};
use crate::progress::Progress;
use crate::report::Note;

const MOST_LISTED: usize = 5;

/// What a format has found.
pub struct Table {
    /// A heading for each column, empty where it has none; or no header at all.
    pub headings: Option<Vec<String>>,
    pub columns: Vec<Raw>,
    pub decimal: Decimal,
    pub notes: Vec<Note>,
}

impl Table {
    pub fn finish(self, name: &str, settings: &Settings, progress: &Progress) -> Result<Reading> {
        /// Fewer cells are typed before threads could be started.
        const FEWEST_IN_PARALLEL: usize = 100_000;
        let Table { headings, columns, mut decimal, mut notes } = self;
        let rows = columns.first().map_or(0, Raw::len);
        if rows == 0 {
            bail!("there are column names, but no rows of data");
        }
        if rows >= u32::MAX as usize {
            bail!("there are {rows} rows, and the most is {}", u32::MAX - 1);
        }
        let texts = || columns.iter().filter_map(Raw::as_texts);
        decimal.known = decimal.known.or_else(|| proven_mark(texts().map(|texts| settings.watch(texts.iter()))));
        if decimal.known == Some(Mark::Comma) && settings.decimal.is_none() {
            notes.push(Note::info("decimal_mark", "numbers are read with a decimal comma"));
        }
        let untyped = columns.iter().filter(|raw| matches!(raw, Raw::Texts(_) | Raw::Mixed(_))).count();
        let in_parallel = untyped > 1 && untyped * rows >= FEWEST_IN_PARALLEL;
        let named = named(headings, columns, &mut notes);
        progress.stage(format!("finding the types in {name}"), named.len());
        let give_type = |(name, raw): (String, Raw)| {
            progress.check()?;
            let (values, remarks) = match raw {
                Raw::Numbers(numbers) => (Values::Number(Arc::new(numbers)), Vec::new()),
                Raw::Texts(cells) => typed(&name, &cells, decimal, settings),
                Raw::Mixed(cells) => mixed::resolved(&name, &cells, decimal, settings),
                Raw::Declared(values, mut remarks) => {
                    remarks.extend(declared::remark(&name, &values, progress));
                    (values, remarks)
                }
            };
            progress.advance(1).map(|()| (Column::new(name, without_codes(values, settings)), remarks))
        };
        let typed: Result<Vec<_>> = match in_parallel {
            true => named.into_par_iter().with_max_len(1).map(give_type).collect(),
            false => named.into_iter().map(give_type).collect(),
        };
        let (columns, remarks): (Vec<Column>, Vec<Vec<Note>>) = typed?.into_iter().unzip();
        notes.extend(gathered(&columns, remarks));
        Ok(Reading { data: Dataset::new(name, columns), notes, layout: Vec::new() })
    }
}

fn without_codes(mut values: Values, settings: &Settings) -> Values {
    if let Values::Number(numbers) = &mut values {
        settings.drop_missing_codes(Arc::make_mut(numbers).as_mut_slice());
    }
    values
}

/// Gives the columns distinct names, and leaves out those without a heading that hold nothing or only count the rows.
fn named(headings: Option<Vec<String>>, columns: Vec<Raw>, notes: &mut Vec<Note>) -> Vec<(String, Raw)> {
    let has_header = headings.is_some();
    let tidy = |heading: String| heading.replace(['\r', '\n'], " ").nfc().collect::<String>();
    let mut headings: Vec<String> = headings.into_iter().flatten().map(tidy).collect();
    headings.resize(columns.len(), String::new());
    let mut names = Names { taken: headings.iter().cloned().collect(), copies: HashMap::new() };
    let (mut kept, mut seen, mut renamed, mut empty) = (Vec::new(), HashSet::new(), Vec::new(), 0);
    for (position, (heading, raw)) in headings.iter().zip(columns).enumerate() {
        let may_name_rows = has_header && position == 0 && headings.iter().any(|heading| !heading.is_empty());
        if !heading.is_empty() && seen.insert(heading) {
            kept.push((heading.clone(), raw));
        } else if !heading.is_empty() {
            let name = names.fresh(heading);
            renamed.push(format!("column {} repeats `{heading}` and is called `{name}`", position + 1));
            kept.push((name, raw));
        } else if (0..raw.len()).all(|row| raw.is_blank(row)) {
            empty += 1;
        } else if may_name_rows && counts_rows(&raw) {
            notes.push(Note::info("row_names", "the first column has no name and only numbers the rows: left out"));
        } else if may_name_rows {
            let name = names.fresh(ROW_NAME);
            notes.push(Note::info("row_names", format!("the first column has no name, and is called `{name}`")));
            kept.push((name, raw));
        } else {
            let name = names.fresh(&format!("V{}", position + 1));
            renamed.extend(has_header.then(|| format!("column {} has no name and is called `{name}`", position + 1)));
            kept.push((name, raw));
        }
    }
    if empty > 0 {
        notes.push(Note::info("empty_columns", format!("{} without a name left out", counted(empty, "empty column"))));
    }
    if !renamed.is_empty() {
        notes.push(Note::warning("column_names", listing(renamed, MOST_LISTED)));
    }
    kept
}

struct Names {
    taken: HashSet<String>,
    copies: HashMap<String, usize>,
}

impl Names {
    /// `wanted`, or else the next of `wanted.1`, `wanted.2` and so on.
    fn fresh(&mut self, wanted: &str) -> String {
        let copies = self.copies.entry(wanted.into()).or_default();
        let mut name = wanted.to_owned();
        while !self.taken.insert(name.clone()) {
            *copies += 1;
            name = format!("{wanted}.{copies}");
        }
        name
    }
}

/// Whether the column counts from 1 as R's row names do, or from 0 as an index in pandas does.
fn counts_rows(raw: &Raw) -> bool {
    let is = |row: usize, count: usize| match raw {
        Raw::Numbers(numbers) => numbers[row] == count as f64,
        Raw::Mixed(cells) => cells[row].written() == count.to_string(),
        Raw::Texts(_) | Raw::Declared(..) => false,
    };
    [0, 1].iter().any(|first| (0..raw.len()).all(|row| is(row, row + first)))
}

/// Says each remark once for all the columns that share it, and only so many of a kind.
fn gathered(columns: &[Column], remarks: Vec<Vec<Note>>) -> Vec<Note> {
    let mut kinds: IndexMap<&str, IndexMap<String, (Note, Vec<String>)>> = IndexMap::new();
    for (column, remarks) in columns.iter().zip(remarks) {
        for note in remarks {
            let alike = kinds.entry(note.code).or_default().entry(note.message.clone()).or_insert((note, Vec::new()));
            alike.1.push(format!("`{}`", column.name));
        }
    }
    let mut notes = Vec::new();
    for kind in kinds.into_values() {
        let mut kind = kind.into_values();
        notes.extend(kind.by_ref().take(MOST_LISTED).map(|(note, names)| Note {
            message: format!("{}: {}", listing(&names, MOST_LISTED), note.message),
            remedy: note.remedy.filter(|_| names.len() == 1),
            ..note
        }));
        if let Some((note, names)) = kind.next() {
            let names = names.into_iter().chain(kind.flat_map(|(_, names)| names));
            notes.push(Note { message: format!("likewise {}", listing(names, MOST_LISTED)), remedy: None, ..note });
        }
    }
    notes
}
