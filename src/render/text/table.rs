//! Fits a table to a width. Long text gives way first, then optional fields; digits never do.

use std::io::Write;

use crate::error::Result;
use crate::progress::Progress;
use crate::render::cells::{self, is_numeric};
use crate::render::glyphs::{self, INTERVAL_WIDTH};
use crate::render::rows::{row_count, write_rows};
use crate::render::{Charset, Ink, Line};
use crate::report::{Cell, Field, Format, Priority, Table};

const GAP: usize = 2;
const BAR_WIDTH: usize = 6;
/// Text is cut to this width before an optional field is left out for its sake.
const ROOMY_TEXT: usize = 32;
/// Text is cut to this width before an essential field has to move.
const TIGHT_TEXT: usize = 14;

#[derive(Clone, Debug, Default)]
pub struct TableText {
    pub header: Vec<Line>,
    /// One line for each row of the table.
    pub rows: Vec<Line>,
}

/// The table without its title. An ellipsis in the header says that even essential fields found no room.
pub fn table(table: &Table, width: usize, charset: Charset) -> TableText {
    let columns = columns(table, width, charset);
    let mut shown: Vec<&Column> = columns.iter().collect();
    if span(&shown, TIGHT_TEXT) <= width {
        return set(table, &shown, width, charset);
    }
    if columns.iter().any(Column::has_labels) {
        return self::table(&with_names(table), width, charset);
    }
    let more = Line::new(" ", Ink::Plain).with(charset.ellipsis(), Ink::Faint);
    shown.truncate(fitting(&shown, width.saturating_sub(more.width()), TIGHT_TEXT));
    let mut text = set(table, &shown, width.saturating_sub(more.width()), charset);
    if shown.len() < columns.len() && width >= more.width() {
        text.header.iter_mut().for_each(|header| header.append(more.clone()));
    }
    text
}

/// The table in as many blocks as its essential fields need. The first field names the rows of each, or all those
/// before the first that holds figures as text.
pub(super) fn blocks(table: &Table, width: usize, charset: Charset) -> Vec<TableText> {
    let columns = columns(table, width, charset);
    if columns.iter().any(|column| column.has_labels() && column.widest_cell > width - width / 4) {
        return blocks(&with_names(table), width, charset);
    }
    let all: Vec<&Column> = columns.iter().collect();
    let Some(&key) = all.first() else { return Vec::new() };
    let (keys, mut rest) = all.split_at(all.iter().position(|column| column.field.holds_figures).unwrap_or(1).max(1));
    if all.len() == 1 || span(&all, TIGHT_TEXT) <= width {
        return vec![set(table, &all, width, charset)];
    }
    let names_rows = !is_numeric(key.field) || key.field.name == "row";
    let room_of = |key: &&Column| key.width(ROOMY_TEXT).min(width / 2).max(key.width(TIGHT_TEXT)) + GAP;
    let key_room: usize = keys.iter().map(room_of).sum();
    let repeats = names_rows && rest.iter().all(|column| key_room + column.width(TIGHT_TEXT) <= width);
    let (key, room) = if repeats { (keys, width - key_room) } else { (&all[..0], width) };
    if !repeats {
        rest = &all;
    }
    let mut blocks = Vec::new();
    while !rest.is_empty() {
        let (block, later) = rest.split_at(fitting(rest, room, ROOMY_TEXT));
        blocks.push(set(table, &[key, block].concat(), width, charset));
        rest = later;
    }
    blocks
}

/// The table with the names of columns in its cells, for where their labels would crowd out the figures.
fn with_names(table: &Table) -> Table {
    Table { fields: table.fields.iter().map(|field| Field { shown: None, ..field.clone() }).collect(), ..table.clone() }
}

/// The table with every column and every letter, however wide or long that makes it.
pub(super) fn write(out: &mut dyn Write, table: &Table, progress: &Progress) -> Result<()> {
    let columns = cells::Column::all(&table.fields, progress)?;
    let columns: Vec<Column> = columns.into_iter().map(|cells| Column::new(cells, Charset::Unicode)).collect();
    let layout = RowLayout::new(table, &columns.iter().collect::<Vec<_>>(), usize::MAX, Charset::Unicode);
    writeln!(out, "{}", layout.line(None))?;
    write_rows(out, &table.fields, progress, |out, row| writeln!(out, "{}", layout.line(Some(row))))
}

struct Column<'a> {
    field: &'a Field,
    header: Line,
    cells: cells::Column<'a>,
    widest_cell: usize,
}

impl<'a> Column<'a> {
    fn new(cells: cells::Column<'a>, charset: Charset) -> Self {
        let field = cells.field;
        let widest_cell = cells.widest(|row| cells.line(row).spell(charset).width());
        Column { field, header: Line::new(&field.label, Ink::Label).spell(charset), cells, widest_cell }
    }

    fn has_labels(&self) -> bool {
        self.field.shown.is_some()
    }

    /// The width when text is cut to `limit`. Labels are never cut, since the level that tells rows apart comes last.
    fn width(&self, limit: usize) -> usize {
        let limit = if self.field.holds_figures { usize::MAX } else { limit };
        let cells =
            if is_numeric(self.field) || self.has_labels() { self.widest_cell } else { self.widest_cell.min(limit) };
        cells.max(self.header.width().min(limit))
    }

    /// A cell, or else the header, `width` wide.
    fn line(&self, row: Option<usize>, width: usize, charset: Charset) -> Line {
        let line = row.map_or_else(|| self.header.clone(), |row| self.cells.line(row));
        match is_numeric(self.field) {
            // Part of a number would read as another number.
            true if row.is_some() && line.width() > width => Line::new("#".repeat(width), Ink::Faint),
            true => line.clip(width, charset).align_right(width),
            false => line.clip(width, charset).pad(width),
        }
    }
}

/// The essential fields, and the optional ones that there is room for.
fn columns(table: &Table, width: usize, charset: Charset) -> Vec<Column<'_>> {
    let shown = table.fields.iter().filter(|field| field.is_shown() && field.priority != Priority::Spanning);
    let mut columns: Vec<Column> =
        shown.map(|field| Column::new(cells::Column::new(field, &table.fields), charset)).collect();
    let mut needed = span(&columns.iter().collect::<Vec<_>>(), ROOMY_TEXT);
    let mut orphan = None;
    for index in (1..columns.len()).rev() {
        let field = columns[index].field;
        if field.priority == Priority::Optional && (needed > width || orphan == Some(&field.name)) {
            needed -= columns.remove(index).width(ROOMY_TEXT) + GAP;
            orphan = cells::other_limit(field, &table.fields).map(|other| &other.name);
        }
    }
    columns
}

fn span(columns: &[&Column], limit: usize) -> usize {
    columns.iter().map(|column| column.width(limit) + GAP).sum::<usize>().saturating_sub(GAP)
}

/// How many of the first columns fit in `width`; at least one.
fn fitting(columns: &[&Column], width: usize, limit: usize) -> usize {
    1 + (2..=columns.len()).take_while(|&count| span(&columns[..count], limit) <= width).count()
}

fn set(table: &Table, columns: &[&Column], width: usize, charset: Charset) -> TableText {
    let layout = RowLayout::new(table, columns, width, charset);
    let rows = (0..row_count(&table.fields)).map(|row| layout.line(Some(row))).collect();
    TableText { header: vec![layout.line(None)], rows }
}

/// What stands side by side in each line.
struct RowLayout<'a> {
    parts: Vec<RowElement<'a>>,
    /// The text that some rows have in place of their figures, unless it has a column.
    spanning: Option<&'a Field>,
    width: usize,
    charset: Charset,
}

enum RowElement<'a> {
    /// A column of cells, and its width.
    Cells(&'a Column<'a>, usize),
    Bar(&'a Field),
    /// The estimate and its two limits.
    Interval([&'a Field; 3]),
}

impl<'a> RowLayout<'a> {
    /// The text of the columns gets all the room there is, and pictures get what is left.
    fn new(table: &'a Table, columns: &[&'a Column], width: usize, charset: Charset) -> Self {
        let longest = columns.iter().map(|column| column.width(width)).max().unwrap_or(0).min(width);
        let limit = (0..=longest).rev().find(|&limit| span(columns, limit) <= width).unwrap_or(0);
        let mut spare = width.saturating_sub(span(columns, limit));
        let mut claim = |cells: usize| spare.checked_sub(cells).map(|left| spare = left).is_some();
        let mut parts = Vec::new();
        for column in columns {
            parts.push(RowElement::Cells(column, column.width(limit).min(width)));
            if column.field.format == Format::Share && claim(1 + BAR_WIDTH) {
                parts.push(RowElement::Bar(column.field));
            }
        }
        if columns.iter().any(|column| column.field.name == "estimate") && claim(GAP + INTERVAL_WIDTH) {
            parts.extend(intervals(table).map(RowElement::Interval));
        }
        let is_spanning = |field: &&Field| field.priority == Priority::Spanning;
        let has_column = columns.iter().any(|column| is_spanning(&column.field));
        RowLayout { parts, spanning: table.fields.iter().find(is_spanning).filter(|_| !has_column), width, charset }
    }

    /// A row, or else the header.
    fn line(&self, row: Option<usize>) -> Line {
        let mut line = Line::default();
        let charset = self.charset;
        let spanning = self.spanning.zip(row).map(|(field, row)| field.cells.get(row));
        for (index, part) in self.parts.iter().enumerate() {
            if let (Some(Cell::Text(text)), Some(row), RowElement::Cells(column, _)) = (&spanning, row, part)
                && !matches!(column.field.cells.get(row), Cell::Text(_))
                && index > 0
            {
                return line.spaces(GAP).then(Line::new(text, Ink::Faint)).clip(self.width, charset);
            }
            let (gap, text) = match (part, row) {
                (RowElement::Cells(column, width), _) => (GAP, column.line(row, *width, charset)),
                (RowElement::Bar(_), None) => (1, Line::blank(BAR_WIDTH)),
                (RowElement::Bar(field), Some(row)) => {
                    let bar = glyphs::bar(field.cells.get(row).number(), BAR_WIDTH, charset);
                    (1, Line::new(bar, Ink::Fit).pad(BAR_WIDTH))
                }
                (RowElement::Interval(_), None) => {
                    (GAP, Line::new(format!("{:^INTERVAL_WIDTH$}", "CI vs 0"), Ink::Label))
                }
                (RowElement::Interval(fields), Some(row)) => {
                    let [estimate, low, high] = fields.map(|field| field.cells.get(row).number());
                    (GAP, glyphs::interval(estimate, low, high, charset))
                }
            };
            line = line.spaces(if index == 0 { 0 } else { gap }).then(text);
        }
        line.trim_end()
    }
}

fn intervals(table: &Table) -> Option<[&Field; 3]> {
    // Zero is of interest only where the estimates are tested against it, or named as terms are.
    // Ratios are tested against 1, and the rows of a dataset could be such ratios.
    table.field("p_value").filter(|_| !["ratios", "rows"].contains(&table.name)).or(table.field("term"))?;
    let fields = [table.field("estimate")?, table.field("conf_low")?, table.field("conf_high")?];
    let is_drawn = |row| fields.iter().all(|field| field.cells.get(row).number().is_finite());
    (0..row_count(&table.fields)).any(is_drawn).then_some(fields)
}
