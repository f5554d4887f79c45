//! Where the data start in a grid of cells: below titles, a header and units.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::cells::{Row, commonest, filled, is_absent, is_empty_row, quoted};
use super::closing::is_summary;
use super::dates::{self, Order};
use super::numbers::{is_number, parse_number};
use super::options::Settings;
use super::rows::{is_comment, is_prose, is_value, is_word};
use super::units::is_unit;
use crate::error::counted;
use crate::report::{Fact, Note};

pub struct HeaderLayout {
    /// A heading for each column, if there is a header.
    pub headings: Option<Vec<String>>,
    pub width: usize,
    /// The position of the first row of data.
    pub first: usize,
    pub notes: Vec<Note>,
}

impl HeaderLayout {
    /// Finds the layout from the first hundred or so rows of a table, empty ones included.
    pub fn find(rows: &[Row], settings: &Settings) -> HeaderLayout {
        let grid = Grid::new(rows);
        let (top, is_header) = match (settings.skip, settings.header) {
            (None, None) => grid.top(),
            (None, Some(true)) => match grid.top() {
                (top, true) => (top, true),
                _ => (grid.next_row(0), true),
            },
            (None, Some(false)) => (grid.next_row(0), false),
            (Some(_), header) => {
                let top = rows.iter().take_while(|row| is_empty_row(row)).count();
                (top, header.unwrap_or_else(|| rows.get(top).is_some_and(|row| grid.may_be_names(row, top))))
            }
        };
        let mut layout = HeaderLayout { headings: None, width: grid.width, first: top, notes: Vec::new() };
        let titles: Vec<&Row> = rows[..top].iter().filter(|row| !is_empty_row(row)).collect();
        if let Some(title) = titles.first() {
            let message = format!("{} above the table left out: {}", counted(titles.len(), "row"), quoted(title));
            layout.notes.push(Fact::TitleRows.info(message + "; `skip =` says where the table starts"));
        }
        if is_header && top < rows.len() {
            layout.take_header(&grid, top, settings);
        } else if settings.header.is_none() {
            let message = "the first row looks like data, so columns are called V1, V2 and so on";
            layout.notes.push(Fact::Header.warning(format!("{message}; if it holds names, read with header = TRUE")));
        }
        layout
    }

    fn take_header(&mut self, grid: &Grid, top: usize, settings: &Settings) {
        let header = &grid.rows[top];
        let mut headings: Vec<String> = header.iter().map(|cell| cell.to_string()).collect();
        if is_comment(header) && settings.skip.is_none() {
            match header[0].trim_start_matches('#').trim_start() {
                "" if header.len() > grid.width => drop(headings.remove(0)),
                name if header[0].starts_with("# ") && !name.starts_with("of ") => headings[0] = name.into(),
                _ => {}
            }
        }
        if settings.header.is_none() && !grid.reads_as_names(header) && !has_run_of_years(&headings) {
            let message = format!("{} is taken as the column names", quoted(header));
            self.notes.push(Fact::Header.warning(message + "; if it is data, read with header = FALSE"));
        }
        if settings.skip.is_none() && is_comment(header) && grid.is_all_text() && !grid.is_above_data(top) {
            let message = format!("{} is taken as the column names; if it is a comment", quoted(header));
            self.notes.push(Fact::Header.warning(format!("{message}, read with skip = {}", top + 1)));
        }
        self.first = top + 1;
        let below = grid.next_row(self.first);
        if let Some(units) = grid.rows.get(below).filter(|row| grid.is_units(row, below)) {
            self.notes
                .push(Fact::UnitsRow.info(format!("the row of units under the header left out: {}", quoted(units))));
            self.first = below + 1;
        }
        if has_row_names(&grid.rows[self.first..], headings.len()) {
            headings.insert(0, String::new());
            if grid.rows[self.first].first().is_none_or(|name| name != "1") {
                let message = "the header has one name too few, so the first cell of each row is taken as its name";
                self.notes.push(Fact::RowNames.warning(message));
            }
        }
        self.width = headings.len();
        self.headings = Some(headings);
    }
}

/// Whether every row has one cell more than the header, and that cell could name it, as in R's `write.table`.
fn has_row_names(rows: &[Row], headings: usize) -> bool {
    let mut names = HashSet::new();
    let is_name = |cell: &str| !cell.is_empty() && parse_number(cell).is_none_or(|number| number.fract() == 0.0);
    let mut rows = rows.iter().filter(|row| !is_empty_row(row));
    rows.clone().any(|row| row.get(headings).is_some_and(|cell| !cell.is_empty()))
        && rows.all(|row| row.len() > headings && is_name(&row[0]) && names.insert(&row[0]))
}

/// The top of a table, and what its bulk says about its columns.
struct Grid<'a> {
    rows: &'a [Row<'a>],
    /// The usual number of cells in a row, and of filled ones.
    width: usize,
    filled: usize,
    /// For each column, whether it mostly holds numbers or dates.
    holds_values: Vec<bool>,
}

impl<'a> Grid<'a> {
    fn new(rows: &'a [Row<'a>]) -> Grid<'a> {
        /// The last rows of the sample are the least likely to be titles.
        const MOST_CONSULTED: usize = 30;
        let all = || rows.iter().filter(|row| !is_empty_row(row) && !is_comment(row));
        let several = || all().filter(|row| filled(row) > 1);
        let width = commonest(several().map(Vec::len)).or(commonest(all().map(Vec::len))).unwrap_or(1);
        let mut body: Vec<&Row> = all().filter(|row| width == 1 || !(is_summary(row) || is_prose(row))).collect();
        body.drain(..body.len() - (body.len() / 2).clamp(1, MOST_CONSULTED).min(body.len()));
        let holds_values = (0..width).map(|column| {
            let present = body.iter().filter_map(|row| row.get(column)).filter(|cell| !is_absent(cell));
            present.map(|cell| if is_value(cell) { 1 } else { -1 }).sum::<i32>() > 0
        });
        let filled = commonest(several().map(filled)).unwrap_or(1);
        Grid { rows, width, filled, holds_values: holds_values.collect() }
    }

    /// The first row from `start` on that is neither empty nor a comment.
    fn next_row(&self, start: usize) -> usize {
        start + self.rows[start..].iter().take_while(|row| is_empty_row(row) || is_comment(row)).count()
    }

    /// The first row of the table proper, and whether it is a header.
    fn top(&self) -> (usize, bool) {
        match self.likely_top() {
            (top @ 1.., true) if top < self.rows.len() && self.names_rows_of_words(top - 1) => (top - 1, true),
            top => top,
        }
    }

    /// Whether the comment at `position` is the header, although the words in the row below it could be names too.
    fn names_rows_of_words(&self, position: usize) -> bool {
        let row = &self.rows[position];
        !is_empty_row(row)
            && self.is_commented_header(row)
            && (self.is_above_data(position) || (self.width > 1 && self.is_all_text() && !row[0].contains(' ')))
    }

    /// Whether the row below `position` shows itself to be no header, by its levels or its units.
    fn is_above_data(&self, position: usize) -> bool {
        let below = position + 1;
        // Words such as `day` and `count` are names as often as units.
        let has_signs =
            |row: &Row| row.iter().any(|cell| cell.contains(['/', '%', '°']) || cell.starts_with(['(', '[']));
        let has_units = |row| !self.rows[position][0].contains(' ') && has_signs(row) && self.is_units(row, below);
        self.rows.get(below).is_some_and(|row| self.recurs(row, below) || has_units(row))
    }

    fn is_all_text(&self) -> bool {
        !self.holds_values.contains(&true)
    }

    /// As [`Grid::top`], where a comment is the header only above a row of values.
    fn likely_top(&self) -> (usize, bool) {
        let start = self.after_preamble();
        let is_data = |row: &Row| self.has_values(row) || self.is_all_text();
        let listed = || (start..self.rows.len()).filter(|&at| !is_empty_row(&self.rows[at]));
        let plain = || listed().filter(|&at| !is_comment(&self.rows[at]));
        let Some(data) = plain().find(|&at| self.is_wide(filled(&self.rows[at])) && is_data(&self.rows[at])) else {
            return (plain().next().or(listed().next()).unwrap_or(start), true);
        };
        // A title may have more words than the table has columns.
        let merit = |row: &Row| (self.count_names(row).min(self.width), filled(row) <= self.width);
        let fullest = plain().take_while(|&at| at < data).min_by_key(|&at| Reverse(merit(&self.rows[at])));
        if let Some(header) = fullest.filter(|&at| self.is_wide(self.count_names(&self.rows[at]))) {
            return (header, true);
        }
        let row = &self.rows[data];
        let above = data.checked_sub(1).map(|at| &self.rows[at]);
        match above.filter(|above| !is_empty_row(above)) {
            Some(above) if self.is_commented_header(above) && !self.reads_as_names(row) => (data - 1, true),
            _ if self.may_be_names(row, data) => (data, true),
            Some(above) if !is_comment(above) && above.len() + 1 >= self.width => (data - 1, true),
            _ => (plain().find(|&at| self.has_values(&self.rows[at])).unwrap_or(data), false),
        }
    }

    /// `# x y`, as numpy and gnuplot have it.
    fn is_commented_header(&self, row: &Row) -> bool {
        let names = row.len() - usize::from(row[0] == "#" && row.len() > self.width);
        is_comment(row) && row[0].starts_with('#') && names == self.width && (self.width > 1 || !row[0].contains(' '))
    }

    /// Passes over a block of details such as `Year,2024`, where an empty row sets it apart from a clear header.
    fn after_preamble(&self) -> usize {
        let narrow = self.rows.iter().take_while(|row| filled(row) <= 2).count().min(self.rows.len().saturating_sub(1));
        let is_header =
            |row: &Row| filled(row) >= self.filled && self.has_words_for_values(row) && !self.has_values(row);
        let follows_gap = |&at: &usize| is_empty_row(&self.rows[at - 1]) && is_header(&self.rows[at]);
        (1..=narrow).find(follows_gap).unwrap_or(0)
    }

    fn is_wide(&self, cells: usize) -> bool {
        2 * cells > self.filled
    }

    /// How many columns `row` would name. Row names have no heading, and count as named.
    fn count_names(&self, row: &Row) -> usize {
        let words = row.iter().filter(|cell| is_word(cell)).count();
        let lacks_first =
            (row[0].is_empty() && filled(row) + 1 == self.filled) || (words > 1 && row.len() + 1 == self.width);
        words + usize::from(lacks_first)
    }

    fn value_cells<'r>(&self, row: &'r Row) -> impl Iterator<Item = &'r str> {
        row.iter().zip(&self.holds_values).filter(|(_, holds)| **holds).map(|(cell, _)| cell.as_ref())
    }

    fn has_values(&self, row: &Row) -> bool {
        self.value_cells(row).any(is_value)
    }

    fn has_words_for_values(&self, row: &Row) -> bool {
        self.value_cells(row).any(is_word)
    }

    fn reads_as_names(&self, row: &Row) -> bool {
        !self.has_values(row) || self.has_words_for_values(row)
    }

    /// Whether a word of the row at `position` occurs again below it, as levels do and names do not.
    fn recurs(&self, row: &Row, position: usize) -> bool {
        let again = |column: usize| self.rows[position + 1..].iter().any(|other| other.get(column) == row.get(column));
        (0..row.len()).any(|column| is_word(&row[column]) && again(column))
    }

    /// Numbers can be names too, if they rise as years, doses and wavelengths do.
    fn may_be_names(&self, row: &Row, position: usize) -> bool {
        if self.reads_as_names(row) {
            return true;
        }
        let value =
            |cell: &str| parse_number(cell).or_else(|| dates::parse(cell, Order::DayFirst).map(|date| date.days));
        let values: Vec<f64> = self.value_cells(row).filter_map(value).collect();
        let are_years = values.iter().all(|value| value.fract() == 0.0 && (1800.0..2200.0).contains(value));
        let are_positions = values.iter().enumerate().all(|(column, &value)| value == column as f64);
        let is_labelled = !is_value(&row[0]) && !self.recurs(row, position);
        let are_names = match values.len() {
            1 => is_labelled && are_years,
            count => is_labelled || are_years || (are_positions && count > 2),
        };
        are_names && values.is_sorted_by(|a, b| a < b)
    }

    /// Whether the row has units where the others have numbers or dates, and nothing that looks like a level elsewhere.
    fn is_units(&self, row: &Row, position: usize) -> bool {
        // `<0.1`, `(12)` and `about 5` are attempts at a value.
        let is_remark = |cell: &str| {
            let is_figure = cell.contains(|c: char| c.is_ascii_digit()) && !cell.contains(char::is_alphabetic);
            is_figure || cell.starts_with(['<', '>']) || cell.rsplit(' ').next().is_some_and(is_number)
        };
        let units: Vec<&str> = self.value_cells(row).filter(|cell| !is_absent(cell)).collect();
        let known = units.iter().filter(|cell| is_unit(cell)).count();
        let is_data = |cell: &&str| is_value(cell) || (is_remark(cell) && !is_unit(cell));
        if known == 0 || 2 * known < units.len() || units.iter().any(is_data) {
            return false;
        }
        let is_filler = |cell: &str| cell.chars().all(|c| "-:=".contains(c)) || cell.starts_with(['(', '[']);
        let labels = row.iter().zip(&self.holds_values).filter(|(cell, holds)| !**holds && !is_filler(cell)).count();
        let differ = units.iter().any(|unit| *unit != units[0]);
        (labels == 0 || differ) && !self.recurs(row, position)
    }
}

/// Five years in turn, side by side, are the names of a wide table beyond doubt.
fn has_run_of_years(headings: &[String]) -> bool {
    let years =
        Vec::from_iter(headings.iter().map(|cell| cell.parse::<u32>().ok().filter(|n| (1800..2200).contains(n))));
    years.windows(5).any(|run| run.windows(2).all(|pair| pair[0].is_some_and(|year| pair[1] == Some(year + 1))))
}
