//! The keys of the Comparison pane.

use crate::config::Action;
use crate::lang::{Expr, Node, parse_expr};
use crate::render::{Ink, Line};
use crate::tui::views::{Pane, Pick};
use crate::tui::workbench::Workbench;

impl Workbench {
    pub fn act_on_model(&mut self, action: Action) {
        let Some(Pick::Model(name)) = self.pick() else {
            return self.state.advise("No model is selected; the Fit view of {comparison} Comparison lists them");
        };
        let model = self.state.workspace().naming(&name);
        let marked = &mut self.state.comparing.marked;
        match (action, &model.node) {
            (Action::Mark, _) if marked.contains(&name) => marked.retain(|other| *other != name),
            (Action::Mark, _) => marked.push(name),
            (Action::Test, _) => self.test(&name),
            (Action::Use, _) => self.run(Expr::call("use", [model])),
            (_, Node::Member(whole, _)) => {
                self.state.say(Line::new(format!("{name} can only be removed with all of {whole}"), Ink::Plain));
                self.ask(self.prompt().holding(format!("remove({whole})")));
            }
            _ => self.run(Expr::call("remove", [model])),
        }
    }

    /// Tests the marked models, from the smallest up. A single marked model is tested against the selected one, and
    /// if there are just two models, none need be marked.
    fn test(&mut self, selected: &str) {
        let workspace = self.state.workspace();
        let comparing = &self.state.comparing;
        let mut models = workspace.models();
        let marked = &comparing.marked;
        if models.len() > 2 {
            models.retain(|named| marked.contains(&named.name) || (marked.len() == 1 && named.name == selected));
        }
        if models.len() < 2 {
            return self.state.advise("A test needs two models; {mark} marks them");
        }
        models.sort_by_key(|named| named.model.rank());
        let models = models.iter().map(|named| workspace.naming(&named.name).into());
        self.run(Expr::call("anova", models.chain(comparing.rows())));
    }

    /// Answers the key for remedies, if what it means now is the refit on common rows or the way back from it.
    pub fn switch_rows(&mut self) -> bool {
        let remedy = self.offered_remedy().and_then(|remedy| parse_expr(&remedy).ok());
        let is_offered = remedy.is_some_and(|remedy| remedy.as_call("compare").is_some());
        let applies = self.focus == Pane::Comparison && (is_offered || self.state.comparing.on_common_rows);
        if applies {
            self.state.comparing.on_common_rows ^= true;
            self.state.advise(match self.state.comparing.on_common_rows {
                true => "Compared on common rows; {remedy} goes back to the kept fits",
                false => "Each model is on its own rows again",
            });
        }
        applies
    }

    /// Fit lists every model, so that any can be marked, but what is written from it holds only the marked ones.
    pub fn of_marked(&self, statement: Expr) -> Expr {
        let Some(options) = statement.as_call("compare") else { return statement };
        Expr::call("compare", [&self.state.comparing.marked(self.state.workspace()), options].concat())
    }
}
