//! The Variogram view: the variogram of the residuals, with a model that keys nudge.

use super::page::{Page, shorten};
use super::picture::Picture;
use super::reported::Reported;
use super::view::View;
use crate::analysis::geostat::LeaveOneOutRmse;
use crate::config::Action;
use crate::engine::{Object, Outcome};
use crate::error::Result;
use crate::geo::{Shape, Vgm};
use crate::lang::rounded_text;
use crate::progress::Progress;
use crate::render::{Ink, Line, number, plot, text};
use crate::report::Format;
use crate::tui::room::Room;
use crate::tui::state::State;
use crate::tui::state::variogram_editor::{CrossValidatedVgm, VariogramParameter};

/// Few enough digits for six parameters to fit on a line of a narrow pane.
const PARAMETER_DIGITS: usize = 3;
/// From this width, the parameters take one line.
const WIDTH_FOR_PARAMETERS: usize = 76;

pub const VARIOGRAM: View = View {
    name: "Variogram",
    statement: |state, room| state.variogram_statement(room),
    body: || Reported::finished(lay_out, finish),
    hints: &[
        (Action::NextParameter, "choose"),
        (Action::Raise, "up"),
        (Action::Lower, "down"),
        (Action::KeepVariogram, "keep"),
        (Action::Krige, "krige"),
        (Action::FitToBins, "refit"),
        (Action::Directions, "directions"),
        (Action::FitByCrossValidation, "fit the errors"),
    ],
};

/// The number of lines for the parameters and the cross-validation error.
fn foot_height(room: Room) -> usize {
    (2 + usize::from(room.width < WIDTH_FOR_PARAMETERS)).min(room.height / 3)
}

fn lay_out(outcome: &Outcome, room: Room, progress: &Progress) -> Result<Picture> {
    let report = &outcome.item.report;
    let (Object::Vgm(model), Some(figure)) = (&outcome.item.object, &report.figure) else {
        return Ok(Picture::default());
    };
    let rmse = report.result::<LeaveOneOutRmse>().map_or(f64::NAN, |rmse| rmse.0);
    let mut notes = text::notes(&report.notes, room.width, room.charset);
    shorten(&mut notes, room.height / 8, room);
    let height = room.height - foot_height(room) - notes.len();
    let rows = [plot::draw_figure(figure.get(progress)?, room.width, height, room.charset), notes].concat();
    Ok(Picture { variogram: Some(CrossValidatedVgm { model: Vgm::clone(model), rmse }), ..Picture::of_lines(rows) })
}

/// The parameters show a nudge at once; the cross-validation error follows with the curve.
fn finish(picture: &Picture, page: &mut Page, state: &State, room: Room) {
    let Some(drawn) = &picture.variogram else { return };
    let model = &state.nudged().unwrap_or(drawn).model;
    let parameter = |parameter: VariogramParameter| {
        let [open, close] = room.charset.pick(["‹", "›"], ["[", "]"]);
        let (name, value) = reading(parameter, model);
        match parameter == state.model_view.variogram_editor.parameter {
            true => Line::new(format!("{open}{name}{value}{close}"), Ink::Accent),
            false => Line::new(format!(" {name}"), Ink::Label).with(format!("{value} "), Ink::Plain),
        }
    };
    let mut error =
        Line::new(" cross-validation RMSE ", Ink::Label).with(number(drawn.rmse, Format::Figure), Ink::Strong);
    if let Some(fitted) = state.nudged().map(|nudged| nudged.rmse).filter(|rmse| *rmse > 0.0) {
        let change = 100.0 * (drawn.rmse / fitted - 1.0);
        error.push(format!("  {change:+.1}% from the fit"), if change > 0.0 { Ink::Warning } else { Ink::Fit });
    }
    let mut foot = Line::pack(VariogramParameter::ALL.map(parameter), 0, room.width);
    foot.push(error);
    page.lines.extend(foot.into_iter().take(foot_height(room)));
}

fn reading(parameter: VariogramParameter, model: &Vgm) -> (&'static str, String) {
    let Some(own) = model.structures.first() else { return ("", String::new()) };
    let (name, value) = match (parameter, own.shape) {
        (VariogramParameter::Shape, Shape::Matern(kappa)) => ("matern ", kappa),
        (VariogramParameter::Shape, shape) => return ("", shape.name().into()),
        (VariogramParameter::Nugget, _) => ("nugget ", model.nugget),
        (VariogramParameter::Sill, _) => ("psill ", own.psill),
        (VariogramParameter::Range, _) => ("range ", own.range),
        (VariogramParameter::Angle, _) => ("angle ", own.angle),
        (VariogramParameter::Ratio, _) => ("ratio ", own.ratio),
    };
    (name, rounded_text(value, PARAMETER_DIGITS))
}
