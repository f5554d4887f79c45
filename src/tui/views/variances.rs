//! The Variances view: what a mixed or spatial fit reports after its first table, which in Summary may find no room.

use super::picture::Picture;
use super::reported::Reported;
use super::view::{View, shown_model};
use crate::config::Action;
use crate::engine::Outcome;
use crate::error::Result;
use crate::lang::Expr;
use crate::progress::Progress;
use crate::render::{Ink, Line, text};
use crate::report::{Report, Table};
use crate::tui::cells::text_of;
use crate::tui::room::Room;

pub const VIEW: View = View {
    name: "Variances",
    statement: |state, _| Some(Expr::call("summary", [shown_model(state)?])),
    body: || Reported::by(lay_out),
    hints: &[(Action::Down, "down"), (Action::NextView, "next view"), (Action::Copy, "copy"), (Action::Zoom, "zoom")],
};

fn lay_out(outcome: &Outcome, room: Room, _: &Progress) -> Result<Picture> {
    let report = &outcome.item.report;
    let tables = report.tables.iter().filter(|table| !["coefficients", "entries", "smooths"].contains(&table.name));
    let rest = Report { tables: tables.cloned().collect(), ..Report::clone(report) };
    Ok(Picture::of_lines(text::body(&rest, room.width, room.charset)))
}

/// A line to go below each term of an ANOVA whose `header` had no room for the error strata.
pub fn strata(table: &Table, header: &[Line]) -> Option<Vec<Vec<Line>>> {
    let label = &table.field("stratum")?.label;
    let line = |row| {
        Line::new("error stratum ", Ink::Label).with(text_of(table, "stratum", row).unwrap_or_default(), Ink::Plain)
    };
    let is_shown = header.iter().any(|line| line.to_string().contains(label));
    (!is_shown).then(|| (0..table.rows()).map(|row| vec![line(row)]).collect())
}
