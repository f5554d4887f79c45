//! Fits a table to a width. Long text gives way first, then optional fields; digits never do.

use crate::render::cells::{self, is_numeric, row_count};
use crate::render::glyphs::{self, INTERVAL_WIDTH};
use crate::render::{Charset, Ink, Line};
use crate::report::{Field, Format, Priority, Table};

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
    let more = Line::new(" ", Ink::Plain).with(charset.ellipsis(), Ink::Faint);
    shown.truncate(fitting(&shown, width.saturating_sub(more.width()), TIGHT_TEXT));
    let mut text = set(table, &shown, width.saturating_sub(more.width()), charset);
    if shown.len() < columns.len() && width >= more.width() {
        text.header.iter_mut().for_each(|header| header.append(more.clone()));
    }
    text
}

/// The table in as many blocks as its essential fields need. The first field names the rows of each.
pub(super) fn blocks(table: &Table, width: usize, charset: Charset) -> Vec<TableText> {
    let columns = columns(table, width, charset);
    let all: Vec<&Column> = columns.iter().collect();
    let Some((&key, mut rest)) = all.split_first() else { return Vec::new() };
    if all.len() == 1 || span(&all, TIGHT_TEXT) <= width {
        return vec![set(table, &all, width, charset)];
    }
    let names_rows = !is_numeric(key.field) || key.field.name == "row";
    let key_room = key.width(ROOMY_TEXT).min(width / 2).max(key.width(TIGHT_TEXT)) + GAP;
    let repeats = names_rows && rest.iter().all(|column| key_room + column.width(TIGHT_TEXT) <= width);
    let (key, room) = if repeats { (&all[..1], width - key_room) } else { (&all[..0], width) };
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

struct Column<'a> {
    field: &'a Field,
    header: Line,
    cells: Vec<Line>,
    widest_cell: usize,
}

impl<'a> Column<'a> {
    fn new(field: &'a Field, table: &Table, charset: Charset) -> Self {
        let cells: Vec<Line> =
            cells::column(field, &table.fields).into_iter().map(|cell| cell.spell(charset)).collect();
        let widest_cell = cells.iter().map(Line::width).max().unwrap_or(0);
        Column { field, header: Line::new(&field.label, Ink::Label).spell(charset), cells, widest_cell }
    }

    /// The width when text is cut to `limit`.
    fn width(&self, limit: usize) -> usize {
        let cells = if is_numeric(self.field) { self.widest_cell } else { self.widest_cell.min(limit) };
        cells.max(self.header.width().min(limit))
    }

    /// The header and the cells, all `width` wide.
    fn lines(&self, width: usize, charset: Charset) -> Vec<Line> {
        let numeric = is_numeric(self.field);
        let align = |line: Line| if numeric { line.align_right(width) } else { line.pad(width) };
        let cells = self.cells.iter().map(|cell| match numeric && cell.width() > width {
            // Part of a number would read as another number.
            true => Line::new("#".repeat(width), Ink::Faint),
            false => cell.clone().clip(width, charset),
        });
        [self.header.clone().clip(width, charset)].into_iter().chain(cells).map(align).collect()
    }
}

/// The essential fields, and the optional ones that there is room for.
fn columns(table: &Table, width: usize, charset: Charset) -> Vec<Column<'_>> {
    let shown = table.fields.iter().filter(|field| field.priority != Priority::Hidden);
    let mut columns: Vec<Column> = shown.map(|field| Column::new(field, table, charset)).collect();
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

/// Sets the columns side by side. Their text gets all the room there is, and pictures get what is left.
fn set(table: &Table, columns: &[&Column], width: usize, charset: Charset) -> TableText {
    let longest = columns.iter().map(|column| column.width(width)).max().unwrap_or(0).min(width);
    let limit = (0..=longest).rev().find(|&limit| span(columns, limit) <= width).unwrap_or(0);
    let mut spare = width.saturating_sub(span(columns, limit));
    let mut claim = |cells: usize| spare.checked_sub(cells).map(|left| spare = left).is_some();
    let mut lines = vec![Line::default(); 1 + row_count(&table.fields)];
    let mut add = |gap: usize, parts: Vec<Line>| {
        lines.iter_mut().zip(parts).for_each(|(line, part)| line.append(Line::blank(gap).then(part)));
    };
    for (index, column) in columns.iter().enumerate() {
        add(if index == 0 { 0 } else { GAP }, column.lines(column.width(limit).min(width), charset));
        if column.field.format == Format::Share && claim(1 + BAR_WIDTH) {
            add(1, bars(column.field, charset));
        }
    }
    let has_estimates = columns.iter().any(|column| column.field.name == "estimate");
    if let Some(intervals) = (has_estimates && claim(GAP + INTERVAL_WIDTH)).then(|| intervals(table, charset)).flatten()
    {
        add(GAP, intervals);
    }
    let mut lines = lines.into_iter().map(Line::trim_end);
    TableText { header: lines.next().into_iter().collect(), rows: lines.collect() }
}

fn bars(field: &Field, charset: Charset) -> Vec<Line> {
    let bar = |row| Line::new(glyphs::bar(field.cells.get(row).number(), BAR_WIDTH, charset), Ink::Fit);
    [Line::default()].into_iter().chain((0..field.cells.len()).map(bar)).map(|line| line.pad(BAR_WIDTH)).collect()
}

fn intervals(table: &Table, charset: Charset) -> Option<Vec<Line>> {
    // Zero is of interest only where the estimates are tested against it, or named as terms are.
    table.field("p_value").or(table.field("term"))?;
    let fields = [table.field("estimate")?, table.field("conf_low")?, table.field("conf_high")?];
    let glyph = |row| {
        let [estimate, low, high] = fields.map(|field| field.cells.get(row).number());
        glyphs::interval(estimate, low, high, charset)
    };
    let mut lines: Vec<Line> = (0..row_count(&table.fields)).map(glyph).collect();
    lines.iter().find(|line| !line.is_empty())?;
    lines.insert(0, Line::new(format!("{:^INTERVAL_WIDTH$}", "CI vs 0"), Ink::Label));
    Some(lines)
}
