//! The questions about whole sessions: saving this one, opening another, and the rest of a replay that stopped.

use std::path::Path;

use crate::engine::{SESSION_EXTENSION, Script};
use crate::error::counted;
use crate::lang::Expr;
use crate::render::{Ink, Line};
use crate::tui::popups::Expects;
use crate::tui::state::Message;
use crate::tui::workbench::{Ask, Item, Popup, Start, Workbench};

impl Workbench {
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
            Err(error) => return self.state.message = Some(Message::Failed(error)),
        };
        let title = format!("{file} takes the place of this work");
        let file = file.to_owned();
        let open = move |workbench: &mut Workbench| {
            let folder = workbench.autosave.take().map(|autosave| Ok(autosave.close(&mut workbench.state)));
            let folder = folder.or(workbench.no_journal.take().map(Err));
            workbench.next_start = Some(Start { script: script.clone(), file: Some(file.clone()), state: folder });
        };
        let last = self.state.session.own_work().and_then(|work| work.journal().last());
        if last.is_none_or(|last| last.text.starts_with("save(")) {
            return open(self);
        }
        let save = Item::new(Line::new("Save this work first", Ink::Plain), "and open nothing yet", Workbench::save);
        let open = Item::new(Line::new("Open it", Ink::Plain), "undo cannot bring this work back", open);
        self.popup = Some(Popup::menu(title, vec![save.key('s'), open.key('y')]));
    }

    /// Asks what to do with the statements that a replay did not get to. Returns whether there are any.
    pub fn offer_the_rest(&mut self) -> bool {
        let rest = self.state.workspace().not_run();
        let Some(first) = rest.first() else { return false };
        let item = |label: &str, remark: String, choice: fn(&mut Workbench)| {
            Item::new(Line::new(label, Ink::Plain), remark, choice)
        };
        let later = self.state.phrase("they stay in the session, and {redo} asks again", Ink::Plain).to_string();
        let items = vec![
            item("Run the rest", format!("from {}", first.text), |workbench| workbench.state.session.run_the_rest()),
            item("Not now", later, |_| {}),
            item("Discard the rest", "undo cannot bring them back".into(), |workbench| {
                workbench.state.session.discard_the_rest()
            }),
        ];
        let title = format!("A replay left {} not run", counted(rest.len(), "statement"));
        self.popup = Some(Popup::menu(title, items));
        true
    }
}
