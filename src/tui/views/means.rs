//! The Means view: the adjusted means of one of the model's factors.

use super::page::sections;
use super::{Picture, Reported, Room, View, shown_model};
use crate::config::Action;
use crate::engine::Outcome;
use crate::error::Result;
use crate::lang::Expr;
use crate::progress::Progress;
use crate::render::{Ink, Line, plot, text};
use crate::tui::desk::Desk;

/// In fewer lines the plot is left out.
const LEAST_PLOT: usize = 9;

pub const VIEW: View = View {
    name: "Means",
    statement: |desk, _| Some(Expr::call("means", [shown_model(desk)?, means_factor(desk)?])),
    body: || Reported::needing(lay_out, "The model has no factor; {transform} in Dataset makes one of a number"),
    hints: &[
        (Action::Vary, "next factor"),
        (Action::Down, "scroll"),
        (Action::NextView, "next view"),
        (Action::Write, "write"),
        (Action::Copy, "copy"),
        (Action::Zoom, "zoom"),
    ],
};

/// Those of the model on show, as its formula writes them.
pub fn factors(desk: &Desk) -> Vec<Expr> {
    let Some(design) = desk.session.shown().model().and_then(|named| named.model.design().ok().cloned()) else {
        return Vec::new();
    };
    let variables = design.variables.iter().zip(&design.formula.variables);
    variables.filter(|(variable, _)| variable.levels().is_some()).map(|(_, written)| written.detached()).collect()
}

/// The one that was last chosen, or else the first.
pub fn means_factor(desk: &Desk) -> Option<Expr> {
    let factors = factors(desk);
    desk.inquiry.factor.as_ref().filter(|chosen| factors.contains(chosen)).or(factors.first()).cloned()
}

fn lay_out(outcome: &Outcome, room: Room, progress: &Progress) -> Result<Picture> {
    let report = &outcome.item.report;
    let mut rows = room.wrap(Line::new(&report.title, Ink::Title));
    rows.extend(text::body(report, room.width, room.charset));
    let spare = room.height.saturating_sub(rows.len() + 1);
    if let Some(figure) = report.figure.as_ref().filter(|_| spare >= LEAST_PLOT) {
        rows.extend(sections([plot::draw_figure(figure.get(progress)?, room.width, spare, room.charset)]));
    }
    Ok(Picture::of_lines(rows))
}
