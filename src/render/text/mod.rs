//! Reports and errors as lines for a terminal. No line is wider than the width asked for.

mod table;

pub use table::{TableText, table};

use std::io::Write;

use super::{Charset, Ink, Line, cells, paper, plot};
use crate::error::{Error, Result, Span};
use crate::progress::Progress;
use crate::report::plot::Figure;
use crate::report::{Note, Report, Stat};

/// A wider plot says no more, and scrolls its report off the screen.
const WIDEST_PLOT: usize = 100;
const STAT_GAP: usize = 3;

/// The whole report: its title, its [`body`] and its figure.
pub fn report(report: &Report, width: usize, charset: Charset, progress: &Progress) -> Result<Vec<Line>> {
    let mut words = paragraph(&report.title, Ink::Title, width, charset);
    if !report.title.is_empty() && report.lead.is_empty() && report.shown_tables().next().is_some() {
        words.push(Line::default());
    }
    let unsaid = report.notes.iter().filter(|note| !report.title.contains(&note.message));
    words.extend(body(&Report { notes: unsaid.cloned().collect(), ..report.clone() }, width, charset));
    let Some(drawn) = &report.figure else { return Ok(words) };
    Ok(spaced([words, figure(drawn.get(progress)?, width, charset)]))
}

/// A figure at the height that suits it.
pub fn figure(figure: &Figure, width: usize, charset: Charset) -> Vec<Line> {
    let width = width.min(WIDEST_PLOT * figure.plots.len().min(2));
    plot::draw_figure(figure, width, plot::natural_height(figure, width), charset)
}

/// The report as a file holds it, with every row, and with no width to make a column give way.
pub fn write(out: &mut dyn Write, report: &Report, progress: &Progress) -> Result<()> {
    const UNBOUNDED: usize = u32::MAX as usize;
    let report = report.in_full(progress)?;
    let charset = Charset::Unicode;
    let mut has_begun = false;
    let mut section = |out: &mut dyn Write, lines: Vec<Line>| {
        let gap = std::mem::replace(&mut has_begun, true).then(Line::default);
        gap.into_iter().chain(lines).try_for_each(|line| writeln!(out, "{}", line.trim_end()))
    };
    let words = |text: &String| paragraph(text, Ink::Plain, UNBOUNDED, charset);
    let opening: Vec<Line> =
        [&report.title, &report.basis.summary].into_iter().chain(&report.lead).flat_map(words).collect();
    if !opening.is_empty() {
        section(out, opening)?;
    }
    for table in report.shown_tables() {
        section(out, words(&table.title))?;
        table::write(out, table, progress)?;
    }
    let footnotes: Vec<Note> = paper::notes(&report).cloned().collect();
    let drawn = report.figure.as_ref().map(|drawn| drawn.get(progress)).transpose()?;
    let drawn = drawn.map_or(Vec::new(), |drawn| figure(drawn, WIDEST_PLOT, charset));
    let closing = [stats(&report.stats, UNBOUNDED, charset), notes(&footnotes, UNBOUNDED, charset), drawn];
    Ok(closing.into_iter().filter(|lines| !lines.is_empty()).try_for_each(|lines| section(out, lines))?)
}

/// The lead, tables, stats and notes. No deferred part is computed, so this is quick.
pub fn body(report: &Report, width: usize, charset: Charset) -> Vec<Line> {
    let lead = report.lead.iter().flat_map(|sentence| {
        let words = sentence.trim_start_matches(' ');
        Line::new(words, Ink::Plain).spell(charset).hang(Line::blank(sentence.len() - words.len()), width)
    });
    let tables = report.tables.iter().map(|table| {
        let blocks = table::blocks(table, width, charset).into_iter().map(|block| [block.header, block.rows].concat());
        [paragraph(&table.title, Ink::Title, width, charset), spaced(blocks)].concat()
    });
    let closing = [stats(&report.stats, width, charset), notes(&report.notes, width, charset)];
    spaced([lead.collect()].into_iter().chain(tables).chain(closing))
}

/// The labelled stats as `label value` pairs, several to a line.
pub fn stats(stats: &[Stat], width: usize, charset: Charset) -> Vec<Line> {
    let pair = |stat: &Stat| {
        let label = stat.label.as_ref()?;
        let label = Line::new(label, Ink::Label).with(if label.is_empty() { "" } else { " " }, Ink::Plain);
        Some(label.then(cells::cell(&stat.value, stat.format)).spell(charset))
    };
    Line::pack(stats.iter().filter_map(pair), STAT_GAP, width)
}

/// Each note behind its mark, with its remedy below it.
pub fn notes(notes: &[Note], width: usize, charset: Charset) -> Vec<Line> {
    let mut lines = Vec::new();
    for note in notes {
        let (mark, ink) = match note.warns {
            true => (Line::new("! ", Ink::Warning), Ink::Warning),
            false => (Line::new(charset.pick("· ", "- "), Ink::Faint), Ink::Plain),
        };
        lines.extend(Line::new(&note.message, ink).spell(charset).hang(mark, width));
        if let Some(remedy) = &note.remedy {
            lines.extend(Line::new(remedy, Ink::Accent).spell(charset).hang(Line::new("  try: ", Ink::Label), width));
        }
    }
    lines
}

/// The cause, the statement with carets under the place if there is one, and the hint.
pub fn error(error: &Error, statement: &str, width: usize, charset: Charset) -> Vec<Line> {
    let hang = |text: &str, marker| Line::new(text, Ink::Plain).spell(charset).hang(marker, width);
    let mut lines = hang(&error.cause, Line::new("error: ", Ink::Error));
    lines.extend(error.place.and_then(|place| point_at(place, statement, width, charset)).into_iter().flatten());
    lines.extend(error.hint.iter().flat_map(|hint| hang(hint, Line::new(" hint: ", Ink::Label))));
    lines
}

/// The line of the statement that holds `place`, cut down to the part around it, and the carets.
fn point_at(place: Span, statement: &str, width: usize, charset: Charset) -> Option<[Line; 2]> {
    const INDENT: usize = "error: ".len();
    let room = width.checked_sub(INDENT).filter(|&room| room > INDENT && !statement.is_empty())?;
    let (before, rest) = statement.split_at_checked(place.start.min(statement.len()))?;
    let before = before.rsplit('\n').next()?;
    let rest = rest.lines().next().unwrap_or_default();
    let (marked, after) = rest.split_at(rest.floor_char_boundary(place.end.saturating_sub(place.start)));
    let line = |text: &str, ink| Line::new(text.replace('\t', " "), ink).spell(charset);
    let mut lead = line(before, Ink::Accent);
    let marked = line(marked, Ink::Error);
    let after = line(after, Ink::Accent);
    let carets = marked.width().max(1);
    let lead_room = room.saturating_sub(carets + after.width()).max(room / 2);
    if lead.width() > lead_room {
        let tails = before.char_indices().rev().map(|(start, _)| &before[start..]);
        let shortened = tails.map(|tail| Line::new(charset.ellipsis(), Ink::Faint).then(line(tail, Ink::Accent)));
        lead = shortened.take_while(|tail| tail.width() <= lead_room).take(lead_room).last().unwrap_or_default();
    }
    let carets = Line::blank(INDENT + lead.width()).with("^".repeat(carets.min(room - lead.width())), Ink::Error);
    Some([Line::blank(INDENT).then(lead).then(marked).then(after).clip(width, charset), carets])
}

fn paragraph(text: &str, ink: Ink, width: usize, charset: Charset) -> Vec<Line> {
    if text.is_empty() { Vec::new() } else { Line::new(text, ink).spell(charset).wrap(width) }
}

/// Joins the sections that hold anything, with a blank line between them.
fn spaced(sections: impl IntoIterator<Item = Vec<Line>>) -> Vec<Line> {
    let mut lines = Vec::new();
    for section in sections.into_iter().filter(|section| !section.is_empty()) {
        lines.extend((!lines.is_empty()).then(Line::default));
        lines.extend(section);
    }
    lines
}
