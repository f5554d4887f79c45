//! The Summary of a set of dose-response curves: the curves, above the groups in the order of their effective doses.

use std::sync::Arc;

use super::groups;
use super::page::{sections, shorten};
use super::picture::{Pick, Picture};
use crate::analysis::dose::{Ranked, Ranking};
use crate::error::Result;
use crate::num::summary::range;
use crate::progress::Progress;
use crate::render::{Ink, Line, plot, text};
use crate::report::{Field, Format, Note, Report, Style, Table};
use crate::tui::fits::Fit;
use crate::tui::room::Room;

/// The least and the greatest height of the curves' plot.
const PLOT_HEIGHTS: (usize, usize) = (9, 20);
/// The rows of the ranking that the plot leaves in sight.
const LEAST_ROWS: usize = 6;
/// The least and the greatest width in which the intervals are drawn beside their rows.
const STRIP_WIDTHS: (usize, usize) = (14, 44);
/// From this width on, the table's optional columns give way to the intervals.
const STRIP_FROM: usize = 72;
const GAP: usize = 2;

pub fn summary(
    fit: &Fit,
    report: &Report,
    ranking: &Ranking,
    notes: &[Note],
    room: Room,
    progress: &Progress,
) -> Result<Picture> {
    let Room { width, charset, .. } = room;
    let table = with_ratios(report, progress)?;
    let laid = text::table(&table, if width >= STRIP_FROM { width - STRIP_WIDTHS.0 - GAP } else { width }, charset);
    let mut head = room.wrap(Line::new(fit.name, Ink::Accent).with(format!(" = {}", fit.call()), Ink::Title));
    shorten(&mut head, (room.height / 10).max(1), room);
    // The reasons of failure are the last rows, and need a note only if those are far out of sight.
    let notes =
        Vec::from_iter(notes.iter().filter(|note| note.code != "group_failed" || table.rows() > room.height).cloned());
    let foot = sections([text::notes(&notes, width, charset)]);
    let below =
        laid.header.len() + laid.rows.len().min(LEAST_ROWS.max(room.height / 3)) + foot.len().min(room.height / 6);
    let height = room.height.saturating_sub(head.len() + below).min(PLOT_HEIGHTS.1);
    if let Some(figure) = report.figure.as_ref().filter(|_| height >= PLOT_HEIGHTS.0) {
        head.extend(plot::draw(&figure.get(progress)?.plots[0], width, height, charset).lines);
    }
    head.extend(laid.header);

    let mut rows = laid.rows;
    let start = rows.iter().take(ranking.ranked.len()).map(Line::width).max().unwrap_or(0) + GAP;
    let strip_width = width.saturating_sub(start).min(STRIP_WIDTHS.1);
    if strip_width >= STRIP_WIDTHS.0 && rows.len() == table.rows() {
        let sound = || ranking.ranked.iter().filter(|own| own.doubt.is_none());
        let (least, greatest) =
            range(&Vec::from_iter(sound().flat_map(|own| [own.interval.0.ln(), own.interval.1.ln()])));
        let cell = |dose: f64| ((dose.ln() - least) / (greatest - least) * (strip_width - 1) as f64).round() as usize;
        for (row, own) in rows.iter_mut().zip(&ranking.ranked).filter(|(_, own)| own.doubt.is_none()) {
            *row = std::mem::take(row).pad(start).then(interval(own, cell, room));
        }
    }
    let picks = (0..rows.len()).map(|row| groups::member(fit.name, &table, row).unwrap_or(Pick::Nothing)).collect();
    Ok(Picture { head, rows, picks, foot, ..Picture::default() })
}

/// Every row of the table of curves, with each group's ratio to the control after its interval.
fn with_ratios(report: &Report, progress: &Progress) -> Result<Table> {
    let mut fields = report.tables[0].in_full(progress)?.to_vec();
    if let Some(ratios) = report.table_named("ratios") {
        // The ratios are in the order of the curves, less the control and those with no effective dose.
        let ratios = ratios.in_full(progress)?;
        let mut others = (0..ratios[0].cells.len()).peekable();
        let groups = &fields[0].cells;
        let own = |row| others.next_if(|&other| ratios[0].cells.get(other) == groups.get(row));
        let rows: Vec<Option<usize>> = (0..groups.len()).map(own).collect();
        let values = rows.iter().map(|row| row.map_or(f64::NAN, |row| ratios[1].cells.get(row).number()));
        // A ratio is in brackets if either of its doses is doubtful, and a blank never is.
        let plain = Style { format: Format::Figure, before: "", after: "" };
        let styles = ratios[1]
            .styles
            .as_ref()
            .map(|own| Arc::new(rows.iter().map(|row| row.map_or(plain, |row| own[row])).collect()));
        fields.insert(5, Field { styles, ..Field::numbers("ratio", values).optional() });
    }
    // The standard error says no more than the interval, and its room goes to the drawing.
    fields.retain(|field| field.name != "std_error");
    Ok(Table::new("curves", fields))
}

/// An effective dose on the line of its interval, along a log scale that all rows share.
fn interval(own: &Ranked, cell: impl Fn(f64) -> usize, room: Room) -> Line {
    let [low, middle, high] = [own.interval.0, own.ed, own.interval.1].map(cell);
    let rule = |length: usize| room.charset.pick("─", "-").repeat(length);
    Line::blank(low)
        .with(rule(middle.saturating_sub(low)), Ink::Faint)
        .with(room.charset.pick("●", "o"), Ink::Data)
        .with(rule(high.saturating_sub(middle)), Ink::Faint)
}
