//! What is said and asked while a saved session is replayed.

use crate::engine::ScriptStep;
use crate::error::{Result, counted};
use crate::render::{Ink, Line};
use crate::report::Note;
use crate::tui::popups::Expects;
use crate::tui::session::Completed;
use crate::tui::workbench::{Ask, Workbench};

impl Workbench {
    pub(super) fn say_notes(&mut self, notes: &[Note]) {
        for note in notes {
            self.state.say_too(Line::new(&note.message, if note.warns { Ink::Warning } else { Ink::Plain }));
        }
    }

    /// A replay shows no reports. It says only why its results may mislead, or why it cannot go on.
    pub fn conclude_replay(&mut self, step: &ScriptStep, result: Result<Completed>) {
        match result {
            Ok(completed) => {
                self.say_notes(&completed.warnings);
                if !self.state.session.is_replaying() {
                    self.offer_the_rest();
                }
            }
            Err(error) => {
                let waiting = counted(self.state.session.broken_off().len() - 1, "more statement");
                let place = step.place.clone().unwrap_or_default();
                let advice = ". Mend it, or empty it to skip it; {cancel} stops here";
                let said = Line::new(format!("{place} failed, with {waiting} to come"), Ink::Warning);
                self.state.say_too(said.then(self.state.phrase(advice, Ink::Plain)));
                let about = "a statement in its place; the rest of the session follows";
                let ask = Ask::new(":", about, Expects::Statement, |workbench, ask| {
                    workbench.state.session.mend(&ask.text())
                });
                self.ask(ask.holding(&step.text).failed(&step.text, error));
            }
        }
    }
}
