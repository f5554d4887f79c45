//! From raw columns under their headings to a dataset: types, distinct names, and a few notes about many columns.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use rayon::prelude::*;

use super::cells::{Raw, tidy_heading};
use super::decimal::Decimal;
use super::numbers::Mark;
use super::options::Settings;
use super::typing::{self, Typed, typed};
use super::{declared, mixed, spellings, subtotals};
use crate::bail;
use crate::data::{Column, Dataset, Schema, Values};
use crate::error::{Error, ErrorKind, Result, counted, listing};
use crate::progress::Progress;
use crate::report::{Fact, Note};

const MOST_LISTED: usize = 5;

pub struct Reading {
    pub data: Dataset,
    /// What was assumed or left out.
    pub notes: Vec<Note>,
    /// The decimal mark of most columns.
    pub decimal_mark: char,
}

/// What a format has found.
pub struct Table {
    /// A heading for each column, empty where it has none; or no header at all.
    pub headings: Option<Vec<String>>,
    pub columns: Vec<Raw>,
    pub decimal: Decimal,
    pub notes: Vec<Note>,
    /// Notes on single columns, by position, whose messages do not name them.
    pub remarks: Vec<(usize, Note)>,
    /// The labels and roles that the file gives its columns, by position.
    pub schemas: HashMap<usize, Schema>,
}

/// A column that is kept.
struct Named {
    name: String,
    /// Where the column stood among the table's columns.
    position: usize,
    /// Whether the column's heading was empty or repeated.
    is_in_doubt: bool,
    is_text: bool,
    raw: Raw,
}

impl Table {
    pub fn finish(self, name: &str, settings: &Settings, progress: &Progress) -> Result<Reading> {
        /// Fewer cells are typed before threads could be started.
        const FEWEST_IN_PARALLEL: usize = 100_000;
        let Table { headings, columns, mut decimal, mut notes, remarks, schemas } = self;
        let rows = columns.first().map_or(0, Raw::len);
        if rows == 0 {
            return Err(Error::new("there are column names, but no rows of data").kind(ErrorKind::NoRows));
        }
        if rows >= u32::MAX as usize {
            bail!("there are {rows} rows, and the most is {}", u32::MAX - 1);
        }
        let untyped = columns.iter().filter(|raw| !matches!(raw, Raw::Numbers(_) | Raw::Declared(..))).count();
        let in_parallel = untyped > 1 && untyped * rows >= FEWEST_IN_PARALLEL;
        let mut of_names = Vec::new();
        let mut named = named(headings, columns, &mut of_names);
        mark_texts(&mut named, settings)?;
        named.iter().filter(|column| !column.is_text).for_each(|column| decimal.add_column(&column.raw, settings));
        let place_of_decimal_note = notes.len();
        notes.extend(of_names);
        notes.iter_mut().for_each(|note| note.persists = note.warns && !is_only_of_the_file(note));
        progress.stage(format!("finding the types in {name}"), named.len());
        let give_type = |Named { name, position, is_in_doubt, is_text, raw }: Named| {
            progress.check()?;
            let Typed { values, notes: mut own, spellings, assumed_mark } =
                if is_text { as_text(raw, settings)? } else { as_found(&name, raw, decimal, settings) };
            own.splice(0..0, remarks.iter().filter(|(at, _)| *at == position).map(|(_, note)| note.clone()));
            let values = without_codes(values, settings);
            let mut schema = Schema { spellings, ..schemas.get(&position).cloned().unwrap_or_default() };
            schema.label.take_if(|label| *label == name);
            let warnings = notes.iter().filter(|note| note.persists && bears_on(note, &values, is_in_doubt));
            warnings.for_each(|warning| schema.warn(warning));
            let column = Column { schema: Arc::new(schema), ..Column::new(name, values) };
            progress.advance(1).map(|()| (column, own, assumed_mark))
        };
        let typed: Result<Vec<_>> = match in_parallel {
            true => named.into_par_iter().with_max_len(1).map(give_type).collect(),
            false => named.into_iter().map(give_type).collect(),
        };
        let (mut columns, remarks, assumed_marks): (Vec<Column>, Vec<_>, Vec<_>) = typed?.into_iter().collect();
        if decimal.usual() == Mark::Comma && settings.decimal.is_none() {
            notes.insert(place_of_decimal_note, decimal_comma_note(&columns, &assumed_marks));
        }
        notes.extend(gathered(&mut columns, remarks));
        notes.extend(subtotals::warning(&columns, progress));
        Ok(Reading { data: Dataset::new(name, columns), notes, decimal_mark: decimal.usual().symbol() })
    }
}

/// Says that the table has decimal commas, and names the columns for which a decimal point was assumed all the same.
fn decimal_comma_note(columns: &[Column], assumed_marks: &[Option<Mark>]) -> Note {
    let with_points = columns.iter().zip(assumed_marks).filter(|(_, mark)| **mark == Some(Mark::Point));
    let names = listing(with_points.map(|(column, _)| format!("`{}`", column.name)), MOST_LISTED);
    let exceptions = if names.is_empty() { names } else { format!(", except in {names}") };
    Fact::DecimalComma.info(format!("numbers are read with a decimal comma{exceptions}"))
}

/// Whether no argument of `read` settles a warning and it leaves no doubt about a column, so that it is given once.
fn is_only_of_the_file(note: &Note) -> bool {
    matches!(note.fact, Some(Fact::ColumnsLeftOut | Fact::ClosingRow(_) | Fact::NoEndMarker))
}

/// Whether a warning about the whole table is one about a column with these `values`.
fn bears_on(warning: &Note, values: &Values, has_doubtful_name: bool) -> bool {
    match warning.fact {
        Some(Fact::ColumnNames) => has_doubtful_name,
        Some(Fact::ShortRows) => values.count_missing() > 0,
        Some(Fact::Encoding) => {
            values.as_labels().is_some_and(|labels| !labels.levels.iter().all(|level| level.is_ascii()))
        }
        _ => true,
    }
}

/// Finds the columns that `text =` names. As anywhere, case matters only where two names differ in nothing else.
fn mark_texts(columns: &mut [Named], settings: &Settings) -> Result<()> {
    for name in &settings.text {
        let names = || columns.iter().map(|column| column.name.as_str());
        let alike: Vec<usize> = names()
            .enumerate()
            .filter(|(_, known)| known.to_lowercase() == name.to_lowercase())
            .map(|it| it.0)
            .collect();
        let position =
            names().position(|known| known == name).or(if let [only] = alike[..] { Some(only) } else { None });
        let position = position.ok_or_else(|| Error::unknown("column", name, names()).within("`text =`"))?;
        columns[position].is_text = true;
    }
    Ok(())
}

fn as_found(name: &str, raw: Raw, decimal: Decimal, settings: &Settings) -> Typed {
    match raw {
        Raw::Numbers(numbers) => Typed::new(Values::Number(Arc::new(numbers)), Vec::new()),
        Raw::Spelled(numbers, cells) => {
            let spellings = spellings::find(name, settings.watch(cells.iter()), &numbers);
            Typed { spellings, ..Typed::new(Values::Number(Arc::new(numbers)), Vec::new()) }
        }
        Raw::Texts(cells) => typed(name, &cells, decimal, settings),
        Raw::Mixed(cells) => mixed::resolved(name, &cells, decimal, settings),
        Raw::Declared(values, mut notes) => {
            notes.extend(declared::remark(name, &values, &settings.progress));
            Typed::new(values, notes)
        }
    }
}

pub fn as_text(raw: Raw, settings: &Settings) -> Result<Typed> {
    let spelled = |values: Values| without_codes(values, settings).try_to_labels(&settings.progress);
    let labels = match raw {
        Raw::Texts(cells) | Raw::Spelled(_, cells) => typing::labels(&cells, settings),
        Raw::Mixed(cells) => typing::labels(&mixed::written(&cells, settings), settings),
        Raw::Numbers(numbers) => spelled(Values::Number(Arc::new(numbers)))?,
        Raw::Declared(values, _) => spelled(values)?,
    };
    Ok(Typed::new(Values::Text(labels), Vec::new()))
}

fn without_codes(mut values: Values, settings: &Settings) -> Values {
    if let Values::Number(numbers) = &mut values {
        settings.drop_missing_codes(Arc::make_mut(numbers).as_mut_slice());
    }
    values
}

/// Gives the columns distinct names, and leaves out those without a heading that hold nothing or only count the rows.
fn named(headings: Option<Vec<String>>, columns: Vec<Raw>, notes: &mut Vec<Note>) -> Vec<Named> {
    let has_header = headings.is_some();
    let mut headings: Vec<String> = headings.iter().flatten().map(|heading| tidy_heading(heading)).collect();
    headings.resize(columns.len(), String::new());
    let mut names = Names { taken: headings.iter().cloned().collect(), copies: HashMap::new() };
    let mut uses: HashMap<&str, usize> = HashMap::new();
    headings.iter().for_each(|heading| *uses.entry(heading).or_default() += 1);
    let mut kept = Vec::new();
    let mut seen = HashSet::new();
    let mut renamed = Vec::new();
    let mut empty = 0;
    for (position, (heading, raw)) in headings.iter().zip(columns).enumerate() {
        let may_name_rows = has_header && position == 0 && headings.iter().any(|heading| !heading.is_empty());
        let name = if !heading.is_empty() && seen.insert(heading) {
            heading.clone()
        } else if !heading.is_empty() {
            let name = names.fresh(heading);
            renamed.push(format!("column {} repeats `{heading}` and is called `{name}`", position + 1));
            name
        } else if (0..raw.len()).all(|row| raw.is_blank(row)) {
            empty += 1;
            continue;
        } else if may_name_rows && counts_rows(&raw) {
            notes.push(Fact::RowNames.info("the first column has no name and only numbers the rows: left out"));
            continue;
        } else if may_name_rows {
            let name = names.fresh("row_name");
            notes.push(Fact::RowNames.info(format!("the first column has no name, and is called `{name}`")));
            name
        } else {
            let name = names.fresh(&format!("V{}", position + 1));
            renamed.extend(has_header.then(|| format!("column {} has no name and is called `{name}`", position + 1)));
            name
        };
        let is_in_doubt = if heading.is_empty() { !may_name_rows } else { uses[heading.as_str()] > 1 };
        kept.push(Named { name, position, is_in_doubt, is_text: false, raw });
    }
    if empty > 0 {
        notes.push(Note::info("empty_columns", format!("{} without a name left out", counted(empty, "empty column"))));
    }
    if !renamed.is_empty() {
        notes.push(Fact::ColumnNames.warning(listing(renamed, MOST_LISTED)));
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
        Raw::Numbers(numbers) | Raw::Spelled(numbers, _) => numbers[row] == count as f64,
        Raw::Mixed(cells) => cells[row].written() == count.to_string(),
        Raw::Texts(_) | Raw::Declared(..) => false,
    };
    [0, 1].iter().any(|first| (0..raw.len()).all(|row| is(row, row + first)))
}

/// Says each remark once for all the columns that share it, and only so many of a kind. Each column keeps its warnings.
fn gathered(columns: &mut [Column], remarks: Vec<Vec<Note>>) -> Vec<Note> {
    let mut kinds: IndexMap<&str, IndexMap<String, (Note, Vec<usize>)>> = IndexMap::new();
    for (position, remarks) in remarks.into_iter().enumerate() {
        for note in remarks {
            let alike = kinds.entry(note.code).or_default().entry(note.message.clone()).or_insert((note, Vec::new()));
            alike.1.push(position);
        }
    }
    let names: Vec<String> = columns.iter().map(|column| format!("`{}`", column.name)).collect();
    let listed = |positions: &[usize]| listing(positions.iter().map(|&position| &names[position]), MOST_LISTED);
    let mut notes = Vec::new();
    for kind in kinds.into_values() {
        let mut unsaid: Option<(Note, Vec<usize>)> = None;
        for (index, (note, positions)) in kind.into_values().enumerate() {
            let message = format!("{}: {}", listed(&positions), note.message);
            let remedy = note.remedy.filter(|_| positions.len() == 1);
            let note = Note { message, remedy, persists: note.warns, ..note };
            if note.warns {
                positions.iter().for_each(|&position| columns[position].warn(&note));
            }
            match index < MOST_LISTED {
                true => notes.push(note),
                false => unsaid.get_or_insert((note, Vec::new())).1.extend(positions),
            }
        }
        notes.extend(unsaid.map(|(note, positions)| Note {
            message: format!("likewise {}", listed(&positions)),
            remedy: None,
            persists: false,
            ..note
        }));
    }
    notes
}
