//! The statement that draws the variogram of the model on show, as it has been nudged.

use super::shared::State;
use super::variogram_editor::{CrossValidatedVgm, DIGITS};
use crate::geo::Vgm;
use crate::lang::{Arg, Expr, Node};
use crate::tui::fits::ModelId;
use crate::tui::room::Room;

const DIRECTIONS: [f64; 4] = [0.0, 45.0, 90.0, 135.0];
/// From this width and height, each direction has a plot of its own.
const ROOM_FOR_FACETS: (usize, usize) = (70, 22);
/// From this width, a spatial fit's decorrelated residuals have a plot beside its raw ones.
const WIDTH_FOR_DECORRELATED: usize = 90;

impl State {
    /// The coordinates for the model on show, as an argument: its own, or else those marked, if its data has them.
    pub fn coords(&self) -> Option<Arg> {
        self.session.coordinates().map(|coordinates| Arg::named("coords", coordinates.to_expr()))
    }

    /// The nudged variogram of the model on show, with the error that it had as it was fitted.
    pub fn nudged(&self) -> Option<&CrossValidatedVgm> {
        let (subject, nudged) = self.model_view.variogram_editor.nudged.as_ref()?;
        let shown = self.session.shown().model()?;
        (*subject == ModelId::of(&shown)).then_some(nudged)
    }

    /// Whether the last statement has this model in it.
    pub fn has_kept(&self, model: &Vgm) -> bool {
        self.workspace().journal().last().is_some_and(|last| last.text.contains(&model.to_expr(DIGITS).to_string()))
    }

    pub fn variogram_statement(&self, room: Room) -> Option<Expr> {
        let variogram_editor = &self.model_view.variogram_editor;
        let directions = variogram_editor
            .is_directional
            .then(|| Arg::named("directions", Expr::vector(DIRECTIONS.map(Expr::number))));
        let named = self.session.shown().model()?;
        let subject = [self.session.shown().naming(&named.name).into(), self.coords()?];
        let mut args = vec![Expr::call("variogram", subject.into_iter().chain(directions)).into()];
        let method = |name| Arg::named("method", Expr::text(name));
        match self.nudged() {
            Some(nudged) => args.extend([Arg::named("model", nudged.model.to_expr(DIGITS)), method("fixed")]),
            None if variogram_editor.is_by_cross_validation => args.push(method("cv")),
            // A fit that has a covariance of its own shows that one.
            None => args.extend(named.model.spec.parts.coordinates().map(|_| method("fixed"))),
        }
        let has_facets =
            variogram_editor.is_directional && room.width >= ROOM_FOR_FACETS.0 && room.height >= ROOM_FOR_FACETS.1;
        args.extend(has_facets.then(|| Arg::named("facet", Node::Logical(true).into())));
        if named.model.decorrelated().is_some()
            && !variogram_editor.is_directional
            && room.width >= WIDTH_FOR_DECORRELATED
        {
            args.push(Arg::named("decorrelated", Node::Logical(true).into()));
        }
        Some(Expr::call("fit_variogram", args))
    }
}
