//! The members of JSON objects, gathered by key into columns. Those that hold only numbers are kept as doubles.

use polars::prelude::{PlIndexMap, PlIndexSet};
use rayon::prelude::*;

use crate::data::passes::prefer_huge_pages;
use crate::data::read::builder::TableBuilder;
use crate::data::read::cells::{Cell, Raw, shown};
use crate::data::read::mixed::require_dense;
use crate::data::read::options::Settings;
use crate::data::read::table::Table;
use crate::error::{Result, counted, listing};
use crate::report::Note;
use crate::{bail, error};

#[derive(Default)]
pub struct Objects {
    pub comments: usize,
    rows: usize,
    filled: usize,
    columns: PlIndexMap<String, Members>,
    /// The column that follows the last one set, since most rows have their keys in one order.
    next: usize,
    /// The keys that hold an object in some row.
    nesting: PlIndexSet<String>,
}

/// The values of one key, up to the last row that has it.
#[derive(Default)]
struct Members {
    /// Emptied into `cells` once a value is neither a number nor missing.
    numbers: Vec<f64>,
    cells: Vec<Cell>,
    /// How many rows have the key.
    count: usize,
    has_list: bool,
}

impl Members {
    fn len(&self) -> usize {
        self.numbers.len() + self.cells.len()
    }

    fn mix(&mut self) {
        let cell = |number: f64| if number.is_nan() { Cell::Empty } else { Cell::Number(number) };
        self.cells.extend(std::mem::take(&mut self.numbers).into_iter().map(cell));
    }

    #[inline]
    fn pad(&mut self, rows: usize) {
        match self.cells.is_empty() {
            _ if self.len() == rows => {}
            true => self.numbers.resize(rows, f64::NAN),
            false => self.cells.resize(rows, Cell::Empty),
        }
    }

    #[inline]
    fn push(&mut self, row: usize, cell: Cell) {
        self.pad(row);
        self.count += 1;
        match cell {
            Cell::Number(number) if self.cells.is_empty() => self.numbers.push(number),
            Cell::Empty if self.cells.is_empty() => self.numbers.push(f64::NAN),
            cell => {
                self.mix();
                self.cells.push(cell);
            }
        }
    }

    /// Adds `more`, whose first value is of this `row`.
    fn append(&mut self, row: usize, mut more: Members) {
        self.pad(row);
        self.count += more.count;
        self.has_list |= more.has_list;
        if !(self.cells.is_empty() && more.cells.is_empty()) {
            self.mix();
            more.mix();
        }
        self.numbers.append(&mut more.numbers);
        self.cells.append(&mut more.cells);
    }

    /// Room that is never written costs nothing, so there is some to spare for a guess of `rows` that is too low.
    fn make_room(&mut self, rows: usize) {
        if self.numbers.len() == self.count && self.numbers.try_reserve_exact(rows + rows / 8).is_ok() {
            prefer_huge_pages(&mut self.numbers.spare_capacity_mut()[..rows.saturating_sub(self.count)]);
        }
    }
}

impl Objects {
    /// The column of a key that the current row has not had yet.
    #[inline]
    pub fn column(&mut self, key: &str) -> Result<usize> {
        let is_next = self.columns.get_index(self.next).is_some_and(|(own, _)| own.bytes().eq(key.bytes()));
        let column = if is_next { self.next } else { self.position(key) };
        self.next = column + 1;
        if self.columns[column].len() > self.rows {
            bail!("the key {} occurs twice", shown(key));
        }
        Ok(column)
    }

    fn position(&mut self, key: &str) -> usize {
        self.columns.get_index_of(key).unwrap_or_else(|| self.columns.insert_full(key.into(), Members::default()).0)
    }

    #[inline]
    pub fn set(&mut self, column: usize, cell: Cell) -> Result<()> {
        self.filled += 1;
        require_dense(self.columns.len(), self.rows, self.filled)?;
        self.columns[column].push(self.rows, cell);
        Ok(())
    }

    pub fn mark_as_list(&mut self, column: usize) {
        self.columns[column].has_list = true;
    }

    pub fn mark_as_object(&mut self, key: &str) {
        if !self.nesting.contains(key) {
            self.nesting.insert(key.into());
        }
    }

    pub fn end_row(&mut self) {
        self.rows += 1;
        self.next = 0;
    }

    /// Adds the objects of further segments, with which this `share` of the file has been read.
    pub fn append(&mut self, segments: Vec<Objects>, share: f64) -> Result<()> {
        let is_first = self.rows == 0;
        let mut by_column: Vec<Vec<(usize, Members)>> = Vec::new();
        for segment in segments {
            for (key, members) in segment.columns {
                let column = self.position(&key);
                by_column.resize_with(self.columns.len(), Vec::new);
                by_column[column].push((self.rows, members));
            }
            self.rows += segment.rows;
            self.filled += segment.filled;
            self.comments += segment.comments;
            self.nesting.extend(segment.nesting);
        }
        require_dense(self.columns.len(), self.rows, self.filled)?;
        let expected = (self.rows as f64 / share) as usize;
        Vec::from_iter(self.columns.values_mut().zip(by_column)).into_par_iter().for_each(|(members, pieces)| {
            pieces.into_iter().for_each(|(row, more)| members.append(row, more));
            if is_first && share < 1.0 {
                members.make_room(expected);
            }
        });
        Ok(())
    }

    pub fn table(self, settings: &Settings) -> Result<Table> {
        const MOST_LISTED: usize = 5;
        if self.rows == 1 && (self.columns.values().any(|members| members.has_list) || !self.nesting.is_empty()) {
            return Err(error!("this is one nested JSON object, not a table").hint("save an object for each row"));
        }
        let mut builder = TableBuilder::default();
        let mut rare = Vec::new();
        for (name, mut members) in self.columns {
            let absent = self.rows - members.count;
            let is_blank = members.cells.is_empty() && members.numbers.iter().all(|number| number.is_nan());
            // A null in place of an object only says that its parts are missing.
            let is_only_null = is_blank && self.nesting.contains(&name);
            if members.has_list {
                builder.leave_out(&name, "lists");
            } else if !is_only_null {
                members.pad(self.rows);
                if is_blank || settings.may_be_text(builder.width(), name.trim()) {
                    members.mix();
                }
                let raw =
                    if members.cells.is_empty() { Raw::Numbers(members.numbers) } else { Raw::Mixed(members.cells) };
                builder.add(&name, raw);
                rare.extend((absent > 0).then(|| format!("`{name}` ({})", counted(absent, "row"))));
            }
        }
        let mut table = builder.table(settings)?;
        let message = format!("missing where a row lacks the key: {}", listing(&rare, MOST_LISTED));
        table.notes.extend((!rare.is_empty()).then(|| Note::info("absent_keys", message)));
        let message = format!("{} left out", counted(self.comments, "comment line"));
        table.notes.extend((self.comments > 0).then(|| Note::info("comments", message)));
        Ok(table)
    }
}
