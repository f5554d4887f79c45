//! The keys of an editor, and what comes of its replies.

use crate::config::Action;
use crate::lang::Expr;
use crate::tui::editors::Reply;
use crate::tui::popups::Expects;
use crate::tui::views::{ANOVA_TAB, Pane};
use crate::tui::workbench::{Ask, Popup, Workbench};

impl Workbench {
    /// No key but those that close it leads out of an editor, so that a slip loses nothing.
    pub(super) fn act_on_editor(&mut self, action: Action) {
        let Some(editor) = self.popup.as_mut().and_then(Popup::as_editor_mut) else { return };
        let reply = match action {
            Action::Cancel | Action::Quit => return self.popup = None,
            Action::Search | Action::SearchAgain => return self.act(action),
            _ => editor.act(action),
        };
        match reply {
            Reply::Nothing => {}
            Reply::Advise(advice) => self.state.advise(advice),
            Reply::AskName(label, name) => {
                let about = "a name; that of another level merges with it";
                let ask = Ask::new(label, about, Expects::Words, |workbench, ask| {
                    let editor = workbench.popup.as_mut().and_then(Popup::as_editor_mut);
                    if let Some(editor) = editor.filter(|_| !ask.typed().trim().is_empty()) {
                        editor.name(ask.typed().trim());
                    }
                });
                self.ask(ask.holding(name));
            }
            Reply::Run(statement) => {
                self.popup = None;
                self.forget_reference(&statement);
                self.run(statement);
            }
            Reply::Draft(new) => {
                self.popup = None;
                // As in lmerTest, a mixed fit gets the tests that do not depend on the order of its terms.
                self.state.model_view.anova_type = if new.method.is_mixed() { 2 } else { 0 };
                self.state.session.change_roles(|roles| *roles = *new);
                self.show_tab(Pane::Model, ANOVA_TAB);
            }
            Reply::Close(reason) => {
                self.popup = None;
                self.state.advise(reason);
            }
        }
    }

    /// A reference level in the formula would override the new order, or name a level that is gone.
    fn forget_reference(&mut self, statement: &Expr) {
        let Some(column) = statement.as_call("mutate").and_then(|args| args.first()?.name.as_deref()) else { return };
        if self.state.session.roles().written(column).as_call("relevel").is_some() {
            self.state.session.change_roles(|roles| roles.transform(column, Expr::name(column)));
        }
    }
}
