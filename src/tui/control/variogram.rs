//! The keys of the Variogram view.

use crate::config::Action;
use crate::lang::{Arg, Expr};
use crate::tui::cursor::turn;
use crate::tui::desk::nudging::{DIGITS, Knob};
use crate::tui::fits::Identity;
use crate::tui::workbench::Workbench;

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
