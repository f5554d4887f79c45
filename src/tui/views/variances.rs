//! The Variances view: what a mixed or spatial fit reports after its first table, which in Summary may find no room.

use super::picture::Picture;
use super::reported::Reported;
use super::view::{View, shown_model};
use crate::config::Action;
use crate::engine::Outcome;
use crate::error::Result;
use crate::lang::Expr;
use crate::progress::Progress;
use crate::render::text;
use crate::report::Report;
use crate::tui::room::Room;

pub const VIEW: View = View {
    name: "Variances",
    statement: |state, _| Some(Expr::call("summary", [shown_model(state)?])),
    body: || Reported::by(lay_out),
    hints: &[(Action::Down, "down"), (Action::NextView, "next view"), (Action::Copy, "copy"), (Action::Zoom, "zoom")],
};

fn lay_out(outcome: &Outcome, room: Room, _: &Progress) -> Result<Picture> {
    let report = &outcome.item.report;
    let tables = report.tables.iter().filter(|table| !["coefficients", "entries"].contains(&table.name));
    let rest = Report { tables: tables.cloned().collect(), ..Report::clone(report) };
    Ok(Picture::of_lines(text::body(&rest, room.width, room.charset)))
}
