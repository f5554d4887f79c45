//! The four panes, and what each says while it is empty.

use crate::config::{Action, Context};
use crate::render::{Ink, Line};
use crate::tui::state::State;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    Dataset,
    Model,
    Diagnostics,
    Comparison,
}

impl Pane {
    pub const ALL: [Pane; 4] = [Pane::Dataset, Pane::Model, Pane::Diagnostics, Pane::Comparison];

    pub fn name(self) -> &'static str {
        ["Dataset", "Model", "Diagnostics", "Comparison"][self as usize]
    }

    /// The action that focuses it.
    pub fn action(self) -> Action {
        [Action::Dataset, Action::Model, Action::Diagnostics, Action::Comparison][self as usize]
    }

    /// The pane that an action focuses.
    pub fn of(action: Action) -> Option<Pane> {
        Pane::ALL.into_iter().find(|pane| pane.action() == action)
    }

    pub fn context(self) -> Context {
        [Context::Dataset, Context::Model, Context::Diagnostics, Context::Comparison][self as usize]
    }

    /// Whether the view is about one model, so that a draft takes it over.
    pub fn shows_draft(self) -> bool {
        matches!(self, Pane::Model | Pane::Diagnostics)
    }

    /// What to press, while it has nothing to show.
    pub fn invitation(self, state: &State) -> Vec<Line> {
        let phrases: &[&'static str] = match self {
            Pane::Dataset if state.session.has_statements() => &[],
            Pane::Dataset => &["No data yet", "", "{open}  opens a file or an example"],
            _ if state.data().is_none() => &[],
            Pane::Model | Pane::Diagnostics if state.session.shown().fit().is_some() => {
                &["This holds several fits", "", "{keep}  on the row of one in Summary opens it"]
            }
            Pane::Model => &[
                "Pick columns in Dataset",
                "",
                "{response}  marks the response",
                "{predictor}  adds a predictor",
                "{interaction}  crosses it with the others",
                "{transform}  transforms it, or makes it a factor",
                "{coordinate}  marks a coordinate, for a field trial",
                "{stepwise}  searches for the best predictors",
                "{prompt}  takes a formula: y ~ x",
            ],
            Pane::Diagnostics => &["Residuals appear here", "", "{response}  on a column starts a draft"],
            Pane::Comparison => &["Models are ranked here", "", "{keep}  keeps the draft as a model"],
        };
        let ink = |index| if index == 0 { Ink::Title } else { Ink::Plain };
        phrases.iter().enumerate().map(|(index, phrase)| state.phrase(phrase, ink(index))).collect()
    }
}
