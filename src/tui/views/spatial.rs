//! The Variogram view: the variogram of the residuals, with a model that keys nudge.

use super::page::{Page, shorten};
use super::picture::Picture;
use super::reported::Reported;
use super::view::View;
use crate::config::Action;
use crate::engine::{Object, Outcome};
use crate::error::Result;
use crate::geo::{Shape, Vgm};
use crate::lang::rounded_text;
use crate::progress::Progress;
use crate::render::{Ink, Line, number, plot, text};
use crate::report::Format;
use crate::tui::desk::Desk;
use crate::tui::desk::nudging::{Judged, Knob};
use crate::tui::room::Room;

/// As many as fit six of them on a line of a narrow pane.
const KNOB_DIGITS: usize = 3;
/// From this width, the knobs take one line.
const WIDTH_FOR_KNOBS: usize = 76;

pub const VARIOGRAM: View = View {
    name: "Variogram",
    statement: |desk, room| desk.variogram_statement(room),
    body: || Reported::finished(lay_out, finish),
    hints: &[
        (Action::NextKnob, "choose"),
        (Action::Raise, "up"),
        (Action::Lower, "down"),
        (Action::KeepVariogram, "keep"),
        (Action::Krige, "krige"),
        (Action::FitBins, "refit"),
        (Action::Directions, "directions"),
        (Action::FitErrors, "fit the errors"),
    ],
};

/// The lines for the knobs and the error.
fn foot_height(room: Room) -> usize {
    (2 + usize::from(room.width < WIDTH_FOR_KNOBS)).min(room.height / 3)
}

fn lay_out(outcome: &Outcome, room: Room, progress: &Progress) -> Result<Picture> {
    let report = &outcome.item.report;
    let (Object::Vgm(model), Some(figure)) = (&outcome.item.object, &report.figure) else {
        return Ok(Picture::default());
    };
    let rmse = report.stat_named("rmse").map_or(f64::NAN, |rmse| rmse.value.number());
    let mut notes = text::notes(&report.notes, room.width, room.charset);
    shorten(&mut notes, room.height / 8, room);
    let height = room.height - foot_height(room) - notes.len();
    let rows = [plot::draw_figure(figure.get(progress)?, room.width, height, room.charset), notes].concat();
    Ok(Picture { variogram: Some(Judged { model: Vgm::clone(model), rmse }), ..Picture::of_lines(rows) })
}

/// The knobs show a nudge at once; the error follows with the curve.
fn finish(picture: &Picture, page: &mut Page, desk: &Desk, room: Room) {
    let Some(drawn) = &picture.variogram else { return };
    let model = &desk.nudged().unwrap_or(drawn).model;
    let knob = |knob: Knob| {
        let [open, close] = room.charset.pick(["‹", "›"], ["[", "]"]);
        let (name, value) = reading(knob, model);
        match knob == desk.inquiry.nudging.knob {
            true => Line::new(format!("{open}{name}{value}{close}"), Ink::Accent),
            false => Line::new(format!(" {name}"), Ink::Label).with(format!("{value} "), Ink::Plain),
        }
    };
    let mut error =
        Line::new(" cross-validation RMSE ", Ink::Label).with(number(drawn.rmse, Format::Figure), Ink::Strong);
    if let Some(fitted) = desk.nudged().map(|nudged| nudged.rmse).filter(|rmse| *rmse > 0.0) {
        let change = 100.0 * (drawn.rmse / fitted - 1.0);
        error.push(format!("  {change:+.1}% from the fit"), if change > 0.0 { Ink::Warning } else { Ink::Fit });
    }
    let mut foot = Line::pack(Knob::ALL.map(knob), 0, room.width);
    foot.push(error);
    page.lines.extend(foot.into_iter().take(foot_height(room)));
}

fn reading(knob: Knob, model: &Vgm) -> (&'static str, String) {
    let Some(own) = model.structures.first() else { return ("", String::new()) };
    let (name, value) = match (knob, own.shape) {
        (Knob::Shape, Shape::Matern(kappa)) => ("matern ", kappa),
        (Knob::Shape, shape) => return ("", shape.name().into()),
        (Knob::Nugget, _) => ("nugget ", model.nugget),
        (Knob::Sill, _) => ("psill ", own.psill),
        (Knob::Range, _) => ("range ", own.range),
        (Knob::Angle, _) => ("angle ", own.angle),
        (Knob::Ratio, _) => ("ratio ", own.ratio),
    };
    (name, rounded_text(value, KNOB_DIGITS))
}
