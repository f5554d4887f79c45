//! Saving the session, opening another, and what is said and asked while a saved one is replayed.

use std::path::Path;

use super::Workbench;
use crate::config::Action;
use crate::engine::{SESSION_EXTENSION, Script, StateFolder, Step};
use crate::error::{Result, counted};
use crate::lang::Expr;
use crate::render::{Ink, Line};
use crate::report::Note;
use crate::tui::desk::Message;
use crate::tui::popups::{Ask, Expects, Item, Popup};
use crate::tui::session::Ran;

/// What a workbench starts from.
#[derive(Default)]
pub struct Start {
    pub script: Script,
    /// The saved session that the script reopens.
    pub file: Option<String>,
    /// Where the journal and the history are kept, or why they cannot be. Without it, none is wanted.
    pub state: Option<Result<StateFolder>>,
}

impl Workbench {
    pub(super) fn begin(&mut self, script: Script) {
        if let Some(error) = &self.no_journal {
            let warning = Line::new("No journal is kept: ", Ink::Warning).with(error.to_string(), Ink::Plain);
            self.desk.say_too(warning.then(self.desk.phrase(". {save} saves your work", Ink::Plain)));
        }
        self.say_notes(&script.notes);
        let has_steps = !script.steps.is_empty();
        self.desk.session.start(script);
        if !has_steps && !self.offer_the_rest() {
            self.act(Action::Open);
        }
    }

    /// Asks what to do with the statements that a replay did not get to. Returns whether there are any.
    pub(super) fn offer_the_rest(&mut self) -> bool {
        let rest = self.desk.workspace().not_run();
        let Some(first) = rest.first() else { return false };
        let item = |label: &str, remark: String, choice: fn(&mut Workbench)| {
            Item::new(Line::new(label, Ink::Plain), remark, choice)
        };
        let later = self.desk.phrase("they stay in the session, and {redo} asks again", Ink::Plain).to_string();
        let items = vec![
            item("Run the rest", format!("from {}", first.text), |workbench| workbench.desk.session.run_the_rest()),
            item("Not now", later, |_| {}),
            item("Discard the rest", "undo cannot bring them back".into(), |workbench| {
                workbench.desk.session.discard_the_rest()
            }),
        ];
        let title = format!("A replay stopped with {} not run", counted(rest.len(), "statement"));
        self.popup = Some(Popup::menu(title, items));
        true
    }

    fn say_notes(&mut self, notes: &[Note]) {
        for note in notes {
            self.desk.say_too(Line::new(&note.message, if note.warns { Ink::Warning } else { Ink::Plain }));
        }
    }

    pub fn save(&mut self) {
        let about = "a file name, such as work.yhat; yhat work.yhat opens the session again";
        let ask = Ask::new("save the session as", about, Expects::Path, |workbench, ask| {
            let file = match ask.typed().trim() {
                "" => return,
                name if Path::new(name).extension().is_some() => name.to_owned(),
                name => format!("{name}.{SESSION_EXTENSION}"),
            };
            workbench.answer(Expr::call("save", [Expr::text(&file)]), ask);
            workbench.file = Some(file);
        });
        self.ask(ask.holding(self.file.clone().unwrap_or_default()));
    }

    /// A session takes the place of the work at hand, so that is asked about unless it has just been saved.
    pub fn open_session(&mut self, file: &str) {
        let script = match Script::reopening(Path::new(file)) {
            Ok(script) => script,
            Err(error) => return self.desk.message = Some(Message::Failed(error)),
        };
        let (title, file) = (format!("{file} takes the place of this work"), file.to_owned());
        let open = move |workbench: &mut Workbench| {
            let state = workbench.autosave.take().map(|autosave| Ok(autosave.close(&mut workbench.desk)));
            let state = state.or(workbench.no_journal.take().map(Err));
            workbench.restart(Start { script: script.clone(), file: Some(file.clone()), state });
        };
        let last = self.desk.session.own_work().and_then(|work| work.journal().last());
        if last.is_none_or(|last| last.text.starts_with("save(")) {
            return open(self);
        }
        let save = Item::new(Line::new("Save this work first", Ink::Plain), "and open nothing yet", Workbench::save);
        let open = Item::new(Line::new("Open it", Ink::Plain), "undo cannot bring this work back", open);
        self.popup = Some(Popup::menu(title, vec![save.key('s'), open.key('y')]));
    }

    /// A replay shows no reports. It says only why its results may mislead, or why it cannot go on.
    pub fn conclude_replay(&mut self, step: &Step, result: Result<Ran>) {
        match result {
            Ok(ran) => {
                self.say_notes(&ran.warnings);
                if !self.desk.session.is_replaying() {
                    self.offer_the_rest();
                }
            }
            Err(error) => {
                let waiting = counted(self.desk.session.broken_off().len() - 1, "more statement");
                let place = step.place.clone().unwrap_or_default();
                let advice = ". Mend it, or empty it to skip it; {cancel} stops here";
                let said = Line::new(format!("{place} failed, with {waiting} to come"), Ink::Warning);
                self.desk.say_too(said.then(self.desk.phrase(advice, Ink::Plain)));
                let about = "a statement in its place; the rest of the session follows";
                let ask =
                    Ask::new(":", about, Expects::Statement, |workbench, ask| workbench.desk.session.mend(&ask.text()));
                self.ask(ask.holding(&step.text).failed(&step.text, error));
            }
        }
    }
}
