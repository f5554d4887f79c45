//! The keys of the Variogram view.

use crate::config::Action;
use crate::lang::{Arg, Expr};
use crate::tui::cursor::turn;
use crate::tui::fits::ModelId;
use crate::tui::state::variogram_editor::{DIGITS, VariogramParameter};
use crate::tui::workbench::Workbench;

impl Workbench {
    pub fn act_on_variogram(&mut self, action: Action) {
        let drawn = self.body(self.focus).picture().and_then(|(picture, _)| picture.variogram.clone());
        let shown = self.state.nudged().cloned().or(drawn).zip(self.state.session.shown().model());
        let variogram_editor = &mut self.state.model_view.variogram_editor;
        match (action, shown) {
            (Action::NextParameter | Action::PreviousParameter, _) => {
                variogram_editor.parameter = VariogramParameter::ALL[turn(
                    variogram_editor.parameter as usize,
                    action == Action::NextParameter,
                    VariogramParameter::ALL.len(),
                )];
            }
            (Action::Directions, _) => variogram_editor.is_directional ^= true,
            (Action::FitToBins | Action::FitByCrossValidation, _) => {
                (variogram_editor.nudged, variogram_editor.is_by_cross_validation) =
                    (None, action == Action::FitByCrossValidation);
            }
            (_, None) => self.state.advise("There is no variogram model here yet"),
            (Action::Raise | Action::Lower, Some((mut validated, named))) => {
                variogram_editor.parameter.turn(&mut validated.model, if action == Action::Raise { 1.0 } else { -1.0 });
                // An ellipse shows only when directions are told apart.
                variogram_editor.is_directional |=
                    matches!(variogram_editor.parameter, VariogramParameter::Angle | VariogramParameter::Ratio);
                if variogram_editor.parameter == VariogramParameter::Angle
                    && validated.model.structures.iter().all(|own| own.ratio == 1.0)
                {
                    self.state.advise("The angle has no effect until the ratio is below 1");
                }
                self.state.model_view.variogram_editor.nudged = Some((ModelId::of(&named), validated));
            }
            (Action::Krige, Some((validated, named))) => {
                let model = Arg::named("model", validated.model.to_expr(DIGITS));
                let args =
                    [Some(self.state.session.shown().naming(&named.name).into()), self.state.coords(), Some(model)];
                self.refit(None, Expr::call("krige", args.into_iter().flatten()));
            }
            _ => self.keep_variogram(),
        }
    }

    fn keep_variogram(&mut self) {
        let name = (1..).map(|number| format!("v{number}")).find(|name| self.state.workspace().get(name).is_none());
        if let Some(statement) = self.state.variogram_statement(self.focused_room()) {
            self.refit(name, statement);
        }
    }
}
