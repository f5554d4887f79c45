//! The live variogram: a model that keys nudge, and the statements that draw it, keep it and krige by it.

use super::Desk;
use crate::config::Action;
use crate::geo::{SHAPE_NAMES, Shape, Vgm};
use crate::lang::{Arg, Expr, Node};
use crate::tui::cursor::turn;
use crate::tui::session::fits::Identity;
use crate::tui::views::Room;
use crate::tui::workbench::Workbench;

const DIRECTIONS: [f64; 4] = [0.0, 45.0, 90.0, 135.0];
/// From this width and height, each direction has a plot of its own.
const ROOM_FOR_FACETS: (usize, usize) = (70, 22);
/// From this width, a spatial fit's decorrelated residuals have a plot beside its raw ones.
const WIDTH_FOR_DECORRELATED: usize = 90;
pub const DIGITS: usize = 4;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Knob {
    Shape,
    Nugget,
    Sill,
    #[default]
    Range,
    Angle,
    Ratio,
}

impl Knob {
    pub const ALL: [Knob; 6] = [Knob::Shape, Knob::Nugget, Knob::Sill, Knob::Range, Knob::Angle, Knob::Ratio];

    /// Turns it one step, up or down as `sign` says.
    fn turn(self, model: &mut Vgm, sign: f64) {
        const SILL_STEPS: f64 = 40.0;
        const RANGE_FACTOR: f64 = 1.05;
        const ANGLE_STEP: f64 = 5.0;
        const RATIO_STEP: f64 = 0.05;
        /// A Matern of 0.5 would be the exponential again.
        const KAPPA: f64 = 1.5;
        let step = model.sill() / SILL_STEPS;
        let Some(own) = model.structures.first_mut() else { return };
        match self {
            Knob::Shape => {
                let at = SHAPE_NAMES.iter().position(|&name| name == own.shape.name()).unwrap_or(0);
                let shape = Shape::named(SHAPE_NAMES[turn(at, sign > 0.0, SHAPE_NAMES.len())], KAPPA);
                (own.range, own.shape) = (own.range * reach(own.shape) / reach(shape), shape);
            }
            Knob::Nugget => model.nugget = (model.nugget + sign * step).max(0.0),
            Knob::Sill => own.psill = (own.psill + sign * step).max(0.0),
            Knob::Range => own.range *= RANGE_FACTOR.powf(sign),
            Knob::Angle => own.angle = (((own.angle / ANGLE_STEP).round() + sign) * ANGLE_STEP).rem_euclid(180.0),
            Knob::Ratio => own.ratio = (((own.ratio / RATIO_STEP).round() + sign) * RATIO_STEP).clamp(RATIO_STEP, 1.0),
        }
    }
}

/// About the distance, in ranges, at which little correlation is left. A change of shape keeps that distance.
fn reach(shape: Shape) -> f64 {
    match shape {
        Shape::Spherical => 1.0,
        Shape::Exponential => 3.0,
        Shape::Gaussian => 3_f64.sqrt(),
        Shape::Matern(kappa) => 3.0 * (2.0 * kappa).powf(0.42),
    }
}

/// A variogram model, with its cross-validation error.
#[derive(Clone)]
pub struct Judged {
    pub model: Vgm,
    pub rmse: f64,
}

#[derive(Default)]
pub struct Nudging {
    pub knob: Knob,
    is_directional: bool,
    is_by_cross_validation: bool,
    /// Whose variogram was nudged, the model as it is now, and the error before the first nudge.
    nudged: Option<(Identity, Judged)>,
}

impl Desk {
    /// The coordinates for the model on show, as an argument: its own, or else those marked, if its data has them.
    pub fn coords(&self) -> Option<Arg> {
        self.session.coordinates().map(|coordinates| Arg::named("coords", coordinates.to_expr()))
    }

    /// The nudged variogram of the model on show, with the error that it had as it was fitted.
    pub fn nudged(&self) -> Option<&Judged> {
        let ((subject, nudged), shown) = (self.inquiry.nudging.nudged.as_ref()?, self.session.shown().model()?);
        (*subject == Identity::of(&shown)).then_some(nudged)
    }

    /// Whether the last statement has this model in it.
    pub fn has_kept(&self, model: &Vgm) -> bool {
        self.workspace().journal().last().is_some_and(|last| last.text.contains(&model.to_expr(DIGITS).to_string()))
    }

    pub fn variogram_statement(&self, room: Room) -> Option<Expr> {
        let nudging = &self.inquiry.nudging;
        let directions =
            nudging.is_directional.then(|| Arg::named("directions", Expr::vector(DIRECTIONS.map(Expr::number))));
        let named = self.session.shown().model()?;
        let subject = [self.session.shown().naming(&named.name).into(), self.coords()?];
        let mut args = vec![Expr::call("variogram", subject.into_iter().chain(directions)).into()];
        let method = |name| Arg::named("method", Expr::text(name));
        match self.nudged() {
            Some(nudged) => args.extend([Arg::named("model", nudged.model.to_expr(DIGITS)), method("fixed")]),
            None if nudging.is_by_cross_validation => args.push(method("cv")),
            // A fit that has a covariance of its own shows that one.
            None => args.extend(named.model.spec.parts.coordinates().map(|_| method("fixed"))),
        }
        let has_facets = nudging.is_directional && room.width >= ROOM_FOR_FACETS.0 && room.height >= ROOM_FOR_FACETS.1;
        args.extend(has_facets.then(|| Arg::named("facet", Node::Logical(true).into())));
        if named.model.decorrelated().is_some() && !nudging.is_directional && room.width >= WIDTH_FOR_DECORRELATED {
            args.push(Arg::named("decorrelated", Node::Logical(true).into()));
        }
        Some(Expr::call("fit_variogram", args))
    }
}

impl Workbench {
    pub fn act_on_variogram(&mut self, action: Action) {
        let drawn = self.body(self.focus).picture().and_then(|(picture, _)| picture.variogram.clone());
        let shown = self.desk.nudged().cloned().or(drawn).zip(self.desk.session.shown().model());
        let nudging = &mut self.desk.inquiry.nudging;
        match (action, shown) {
            (Action::NextKnob | Action::PreviousKnob, _) => {
                nudging.knob = Knob::ALL[turn(nudging.knob as usize, action == Action::NextKnob, Knob::ALL.len())];
            }
            (Action::Directions, _) => nudging.is_directional ^= true,
            (Action::FitBins | Action::FitErrors, _) => {
                (nudging.nudged, nudging.is_by_cross_validation) = (None, action == Action::FitErrors);
            }
            (_, None) => self.desk.advise("There is no variogram model here yet"),
            (Action::Raise | Action::Lower, Some((mut judged, named))) => {
                nudging.knob.turn(&mut judged.model, if action == Action::Raise { 1.0 } else { -1.0 });
                // An ellipse shows only when directions are told apart.
                nudging.is_directional |= matches!(nudging.knob, Knob::Angle | Knob::Ratio);
                if nudging.knob == Knob::Angle && judged.model.structures.iter().all(|own| own.ratio == 1.0) {
                    self.desk.advise("The angle has no effect until the ratio is below 1");
                }
                self.desk.inquiry.nudging.nudged = Some((Identity::of(&named), judged));
            }
            (Action::Krige, Some((judged, named))) => {
                let model = Arg::named("model", judged.model.to_expr(DIGITS));
                let args =
                    [Some(self.desk.session.shown().naming(&named.name).into()), self.desk.coords(), Some(model)];
                self.refit(None, Expr::call("krige", args.into_iter().flatten()));
            }
            _ => self.keep_variogram(),
        }
    }

    fn keep_variogram(&mut self) {
        let name = (1..).map(|number| format!("v{number}")).find(|name| self.desk.workspace().get(name).is_none());
        if let Some(statement) = self.desk.variogram_statement(self.focused_room()) {
            self.refit(name, statement);
        }
    }
}
