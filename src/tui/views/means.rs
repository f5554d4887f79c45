//! The Means view: the adjusted means of one of the model's factors, or for a set of fits their table.

use std::collections::BTreeSet;

use super::page::{beside, sections};
use super::picture::Picture;
use super::reported::Reported;
use super::view::{View, shown_fit};
use crate::config::Action;
use crate::engine::Outcome;
use crate::error::Result;
use crate::lang::{Arg, Expr};
use crate::progress::Progress;
use crate::render::{Ink, Line, plot, text};
use crate::report::Report;
use crate::tui::fits::Fit;
use crate::tui::room::Room;
use crate::tui::state::State;
use crate::tui::state::model_view::MeansBy;

/// In fewer lines the plot is left out.
const LEAST_PLOT: usize = 9;
/// The spare width from which the plot stands beside the tables, and the gap between them.
const LEAST_PLOT_WIDTH: usize = 36;
const GAP: usize = 3;
/// The width that the tables need beside a plot.
const LEAST_TEXT_WIDTH: usize = 50;

pub const VIEW: View = View {
    name: "Means",
    statement: |state, _| {
        let (factor, within) = means_choices(state).into_iter().next()?;
        let by = within.map(|within| Arg::named("by", within));
        let verb = if state.session.shown().model().is_some() { "means" } else { "means_table" };
        Some(Expr::call(verb, [shown_fit(state)?.into(), factor.into()].into_iter().chain(by)))
    },
    body: || {
        Reported::needing(
            lay_out,
            "The model has no factor among its fixed terms; {transform} in Dataset makes one of a number",
        )
    },
    hints: &[
        (Action::Vary, "next factor"),
        (Action::Down, "scroll"),
        (Action::NextView, "next view"),
        (Action::Write, "write"),
        (Action::Copy, "copy"),
        (Action::Zoom, "zoom"),
    ],
};

/// Each factor alone and then within each one that it interacts with, starting from the one that was last chosen.
pub fn means_choices(state: &State) -> Vec<MeansBy> {
    let Some(design) = Fit::current(state.session.shown()).and_then(|fit| fit.model.design().ok().cloned()) else {
        return Vec::new();
    };
    let is_factor = |&variable: &usize| design.variables[variable].levels().is_some();
    let mut pairs: BTreeSet<_> = (0..design.variables.len()).filter(is_factor).map(|own| (own, None)).collect();
    for term in &design.formula.terms {
        let own = || term.0.iter().copied().filter(is_factor);
        pairs.extend(own().flat_map(|a| own().filter(move |&b| b != a).map(move |b| (a, Some(b)))));
    }
    let written = |variable: usize| design.formula.variables[variable].detached();
    let mut all: Vec<MeansBy> = pairs.into_iter().map(|(own, within)| (written(own), within.map(written))).collect();
    let chosen = all.iter().position(|means_by| Some(means_by) == state.model_view.means_by.as_ref());
    all.rotate_left(chosen.unwrap_or(0));
    all
}

fn lay_out(outcome: &Outcome, room: Room, progress: &Progress) -> Result<Picture> {
    let report = &outcome.item.report;
    // Warnings stay in sight, however long the tables are.
    let (warnings, notes): (Vec<_>, _) = report.notes.iter().cloned().partition(|note| note.warns);
    let foot = text::notes(&warnings, room.width, room.charset);
    let height = room.height.saturating_sub(foot.len());
    let body = Report { notes, ..Report::clone(report) };
    let words = |width: usize| {
        let title = Room { width, ..room }.wrap(Line::new(&report.title, Ink::Title));
        [title, text::body(&body, width, room.charset)].concat()
    };
    let mut rows = words(room.width);
    // Optional columns give way to a plot beside them, if there is no room for it below.
    let left = room.width.saturating_sub(LEAST_PLOT_WIDTH + GAP);
    if report.figure.is_some() && rows.len() + LEAST_PLOT >= height && height >= LEAST_PLOT && left >= LEAST_TEXT_WIDTH
    {
        rows = words(left);
    }
    let start = rows.iter().map(Line::width).max().unwrap_or(0) + GAP;
    let below = height.saturating_sub(rows.len() + 1);
    let across = room.width.saturating_sub(start);
    match &report.figure {
        Some(figure) if below >= LEAST_PLOT => {
            rows.extend(sections([plot::draw_figure(figure.get(progress)?, room.width, below, room.charset)]))
        }
        Some(figure) if across >= LEAST_PLOT_WIDTH && height >= LEAST_PLOT => {
            rows = beside(rows, start, plot::draw_figure(figure.get(progress)?, across, height, room.charset))
        }
        _ => {}
    }
    Ok(Picture { foot, ..Picture::of_lines(rows) })
}
