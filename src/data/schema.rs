//! What is known of a column besides its values. None of it depends on the rows, so it survives every verb.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use polars::prelude::PlHashMap;

use super::ranks::key;
use super::{Column, Dataset, Values};
use crate::error;
use crate::error::{ErrorKind, Result};
use crate::lang::{number_text, quote_name};
use crate::report::{Fact, Note};

#[derive(Clone, Debug, Default)]
pub struct Schema {
    /// Doubts about how the column was read, which every result that uses it repeats.
    pub warnings: Vec<Note>,
    /// The numbers that the file spelled in more than one way.
    pub spellings: Vec<Spellings>,
    pub role: Option<Role>,
    /// What people read in the place of the column's name, such as "Grain yield (t/ha)".
    pub label: Option<String>,
    pub identity: Identity,
}

/// Tells a column from every other, whatever becomes of its name and its rows. By it a label finds earlier fits.
#[derive(Clone, Copy, Debug)]
pub struct Identity(pub u64);

impl Default for Identity {
    fn default() -> Identity {
        static COLUMNS: AtomicU64 = AtomicU64::new(0);
        Identity(COLUMNS.fetch_add(1, Relaxed))
    }
}

/// What a file of R's declares a column to be, which R's formulas rely on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// One column of a matrix, whose name comes before a dot in the column's.
    OfMatrix,
    /// The groups of nlme's `groupedData`.
    Groups,
}

/// Two cells that were read as one number, such as `1.1` and `1.10`. As codes they would be two.
#[derive(Clone, Debug)]
pub struct Spellings {
    pub number: f64,
    pub cells: [String; 2],
    /// The column's name in the file.
    pub column: Arc<str>,
}

/// Whether a warning is about a text column's cells, so that converting the column or merging its levels answers it.
pub(super) fn is_about_levels(warning: &Note) -> bool {
    use Fact::*;
    matches!(warning.fact, Some(StrayText | AmbiguousDates | LongNumbers | SimilarLevels | MixedTypes))
}

impl Schema {
    /// The schema of a column that holds the values of all of `columns`.
    pub fn of_stacked<'a>(columns: impl IntoIterator<Item = &'a Column>) -> Schema {
        let mut schema = Schema::default();
        for column in columns {
            column.schema.warnings.iter().for_each(|warning| schema.warn(warning));
            schema.spellings.extend_from_slice(&column.schema.spellings);
        }
        schema
    }

    /// Adds a warning without its remedy, since the column may be renamed before the warning is repeated.
    pub fn warn(&mut self, warning: &Note) {
        if self.warnings.iter().all(|known| known.message != warning.message) {
            self.warnings.push(Note { remedy: None, ..warning.clone() }.persisting());
        }
    }

    /// The spellings of the first of `values` that has more than one.
    fn spellings_in(&self, values: &Values) -> Option<&Spellings> {
        let (Values::Number(numbers), false) = (values, self.spellings.is_empty()) else { return None };
        let by_number: PlHashMap<u64, &Spellings> = self.spellings.iter().map(|it| (key(it.number), it)).collect();
        numbers.iter().find_map(|&number| by_number.get(&key(number)).copied())
    }

    /// Fails if `values`, which go by `name`, would merge distinct codes when used as labels.
    pub fn require_distinct_codes(&self, name: &str, values: &Values) -> Result<()> {
        let Some(Spellings { number, cells: [first, second], column }) = self.spellings_in(values) else {
            return Ok(());
        };
        let number = number_text(*number);
        let error = error!("`{name}` is used as labels, but \"{first}\" and \"{second}\" were both read as {number}");
        Err(error.kind(ErrorKind::MergedCodes).hint(format!(
            "read(..., text = c({})) keeps them apart; mutate({own} = as.numeric({own})) merges them",
            quote_name(column),
            own = quote_name(name),
        )))
    }
}

impl Column {
    /// Fails if the column would merge distinct codes when used as labels.
    pub fn require_distinct_codes(&self) -> Result<()> {
        self.schema.require_distinct_codes(&self.name, &self.values)
    }

    pub fn warn(&mut self, warning: &Note) {
        Arc::make_mut(&mut self.schema).warn(warning);
    }
}

impl Dataset {
    /// A warning for each column whose distinct codes become one when it is written to a file.
    pub fn merged_codes(&self) -> impl Iterator<Item = Note> {
        self.loaded().filter_map(|own| {
            let Spellings { number, cells: [first, second], column } = own.schema.spellings_in(&own.values)?;
            let message = format!(
                "in `{}`, \"{first}\" and \"{second}\" are both written as {}; if they are codes, read(..., text = c({})) keeps them apart",
                own.name,
                number_text(*number),
                quote_name(column),
            );
            Some(Note::warning("merged_codes", message).persisting())
        })
    }

    /// Whether a note from reading is about columns that have since been mended or left out.
    pub fn has_settled(&self, note: &Note) -> bool {
        let mut warnings = self.loaded().flat_map(|column| &column.schema.warnings);
        note.persists && is_about_levels(note) && warnings.all(|own| own.message != note.message)
    }

    /// The notes that say which columns hold only a sample of their file's rows.
    pub fn samples(&self) -> impl Iterator<Item = Note> {
        self.warnings().into_iter().filter(|note| note.fact == Some(Fact::Sample))
    }

    /// The warnings of the columns that have been read, each once.
    pub fn warnings(&self) -> Vec<Note> {
        let all = self.loaded().flat_map(|column| &column.schema.warnings);
        let by_message: indexmap::IndexMap<&str, &Note> = all.map(|note| (note.message.as_str(), note)).collect();
        by_message.into_values().cloned().collect()
    }
}
