//! The key that pins the effect of interest.

use crate::analysis::focus::coefficients_named;
use crate::render::{Ink, Line};
use crate::tui::state::pin::Pin;
use crate::tui::views::{EFFECTS_TAB, PINNED_TAB, Pane, selected_predictor};
use crate::tui::workbench::Workbench;

impl Workbench {
    /// Pins the selected term. On the pinned term it goes on to the next of its coefficients, and after the last it
    /// unpins, as it does where no term is selected.
    pub fn pin(&mut self) {
        let choices = self.coefficients_selected();
        let pinned = self.state.pin.take().map(|pin| pin.name);
        let next = choices.iter().position(|own| Some(own) == pinned.as_ref()).map_or(0, |place| place + 1);
        let Some(name) = choices.get(next) else {
            return match pinned {
                Some(name) => self.state.say(Line::new("Unpinned ", Ink::Plain).with(name, Ink::Accent)),
                None => self.state.advise("{pin} pins a predictor in Dataset, or a term in Summary or Effects"),
            };
        };
        let mut pin = Pin::new(name.clone());
        // A draft is first set against the kept model that it came from.
        pin.follow(self.state.workspace().model());
        self.state.pin = Some(pin);
        self.tabs[Pane::Comparison as usize] = PINNED_TAB;
        self.state.advise(match next + 1 < choices.len() {
            true => "{comparison} Comparison follows it through every model; {pin} again pins the next coefficient",
            false => "{comparison} Comparison follows it through every model; {pin} again unpins it",
        });
    }

    fn coefficients_selected(&self) -> Vec<String> {
        let state = &self.state;
        let shown = state.session.shown().fit().map(|(name, item)| item.object.models_of(name)).unwrap_or_default();
        let column = match self.focus {
            Pane::Dataset => state.selected_column().map(|column| column.name().to_owned()),
            Pane::Model if self.is_showing(Pane::Model, EFFECTS_TAB) => selected_predictor(state),
            Pane::Model => {
                let term = self.body(Pane::Model).picture().and_then(|(picture, row)| picture.terms.get(row)?.clone());
                return term.map(|term| coefficients_named(&shown, &term)).unwrap_or_default();
            }
            _ => None,
        };
        let is_response =
            |name: &String| state.session.roles().response().is_some_and(|own| own.find_name(name).is_some());
        let Some(column) = column else { return Vec::new() };
        let is_pinned = state.pin.as_ref().is_some_and(|pin| pin.name == column);
        match coefficients_named(&shown, &column) {
            own if own.is_empty() && is_response(&column) => own,
            own if own.is_empty() || is_pinned => vec![column],
            own => own,
        }
    }
}
