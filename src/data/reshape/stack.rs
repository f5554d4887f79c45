//! Putting datasets one below the other, with their columns matched by name.

use std::sync::Arc;

use indexmap::IndexMap;
use rayon::prelude::*;

use super::room::require_room;
use crate::data::{Column, Dataset, Labels, Schema, Type, Values};
use crate::error;
use crate::error::{Result, listing};
use crate::progress::Progress;
use crate::report::Note;

/// Stacks named datasets. The column `id`, if any, comes first and holds their names. A note tells of absent columns.
pub fn stack(parts: &[(&str, &Dataset)], id: Option<&str>, progress: &Progress) -> Result<(Dataset, Vec<Note>)> {
    let mut by_name: IndexMap<&str, Vec<Option<&Column>>> = IndexMap::new();
    for (index, (_, data)) in parts.iter().enumerate() {
        progress.check()?;
        for column in data.load(progress)? {
            by_name.entry(&column.name).or_insert_with(|| vec![None; parts.len()])[index] = Some(column);
        }
    }
    require_room(parts.iter().map(|(_, data)| data.rows()).sum(), by_name.len())?;
    let pieces = Vec::from_iter(by_name.values());
    // All are collected before one fails, so that the error is of the first column whatever the threads do.
    let columns: Vec<Result<Column>> =
        pieces.par_iter().map(|pieces| stacked_column(parts, pieces, progress)).collect();
    let mut stacked = Dataset::new("stacked", columns.into_iter().collect::<Result<_>>()?);
    if let Some(id) = id {
        add_id(&mut stacked, id, parts.iter().map(|(name, data)| (*name, data.rows())))?;
    }
    let lacking = |columns: &[Option<&Column>]| {
        parts.iter().zip(columns).filter(|(_, column)| column.is_none()).map(|(part, _)| part.0).collect()
    };
    Ok((stacked, Vec::from_iter(absent_columns(by_name.iter().map(|(name, columns)| (*name, lacking(columns)))))))
}

/// The note on columns that some parts lack, given those parts for each column.
pub fn absent_columns<'a>(columns: impl Iterator<Item = (&'a str, Vec<&'a str>)>) -> Option<Note> {
    let absent = columns.filter(|(_, lacking)| !lacking.is_empty());
    let absent = listing(absent.map(|(name, lacking)| format!("`{name}` ({})", listing(lacking, 2))), 4);
    (!absent.is_empty()).then(|| Note::info("absent_columns", format!("missing where absent: {absent}")))
}

/// The type that holds a column's values, given its type in each named part that has some.
pub fn stacked_type<'a>(name: &str, mut types: impl Iterator<Item = (&'a str, Type)>) -> Result<Option<Type>> {
    let widened = |kind: Type| match kind {
        Type::Logical => Type::Number,
        Type::Factor => Type::Text,
        kind => kind,
    };
    let Some((first_part, first)) = types.next() else { return Ok(None) };
    let join = |so_far: Type, (other_part, other): (&str, Type)| {
        if widened(other) != widened(first) {
            let error = error!("`{name}` is {} in {first_part} and {} in {other_part}", first.phrase(), other.phrase());
            return Err(error.hint("give them one type first, as with as.numeric(), as.character() or read(text =)"));
        }
        Ok(if other == so_far { so_far } else { widened(so_far) })
    };
    types.try_fold(first, join).map(Some)
}

pub fn require_new_id(data: &Dataset, id: &str) -> Result<()> {
    match data.names().any(|name| name == id) {
        true => Err(error!("there is a column `{id}` already").hint("give the new column another name")),
        false => Ok(()),
    }
}

/// Puts a column `id` in front, in which each text fills so many rows.
pub fn add_id(data: &mut Dataset, id: &str, runs: impl Iterator<Item = (impl AsRef<str>, usize)>) -> Result<()> {
    require_new_id(data, id)?;
    let (texts, lengths): (Vec<_>, Vec<usize>) = runs.map(|(text, length)| (Some(text), length)).unzip();
    let labels = Labels::from_iter(texts);
    let mut codes = Vec::with_capacity(data.rows());
    labels.codes.iter().zip(lengths).for_each(|(&code, length)| codes.resize(codes.len() + length, code));
    data.columns.insert(0, Column::new(id, Values::Text(Labels { codes: Arc::new(codes), ..labels })).into());
    Ok(())
}

/// One column from its piece in each part, of which at least one is there.
fn stacked_column(parts: &[(&str, &Dataset)], pieces: &[Option<&Column>], progress: &Progress) -> Result<Column> {
    let present = || parts.iter().zip(pieces).filter_map(|(part, piece)| Some((part.0, (*piece)?)));
    let typed = present().filter(|(_, column)| !column.values.is_all_missing());
    let (_, first) = typed.clone().next().or_else(|| present().next()).expect("a part has the column");
    stacked_type(&first.name, typed.map(|(part, column)| (part, column.values.kind())))?;
    let gaps = |rows: usize| match first.values.as_labels() {
        Some(_) => Values::Text(Labels::new(vec![Labels::MISSING; rows], Vec::new())),
        None => Values::Number(Arc::new(vec![f64::NAN; rows])),
    };
    let each = parts.iter().zip(pieces).map(|(part, piece)| match piece {
        Some(column) => column.values.clone(),
        None => gaps(part.1.rows()),
    });
    let values = match first.values.is_all_missing() {
        true => first.values.gather(parts.iter().map(|part| part.1.rows()).sum(), progress, |_| usize::MAX)?,
        false => Values::try_concatenate(&Vec::from_iter(each), progress)?,
    };
    let label = present().find_map(|(_, column)| column.schema.label.clone());
    let schema = Schema { label, ..Schema::of_stacked(present().map(|(_, column)| column)) };
    Ok(Column { schema: Arc::new(schema), ..Column::new(&first.name, values) })
}
