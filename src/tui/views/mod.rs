//! The panes, and the views that each can show.
//!
//! A view is a statement and a body. Most bodies are [`Reported`]: the statement is run on a worker, and a function
//! lays its report out. To add one, write that function and put a [`View`] in its pane's table.

mod blups;
mod changes;
mod checks;
mod columns;
mod comparison;
mod curve;
mod diagnostics;
mod doses;
mod effects;
mod glimpse;
mod groups;
mod means;
mod model;
mod moved;
mod page;
mod pane;
mod picture;
mod pinned;
mod point_cursor;
mod predict;
mod profile;
mod reported;
mod rows;
mod sorting;
mod spatial;
mod steps;
mod variances;
mod view;

pub use comparison::PINNED_TAB;
pub use diagnostics::{CHECKS_TAB, PlotChoice, VARIOGRAM_TAB, plot_choices};
pub use effects::selected_predictor;
pub use means::means_choices;
pub use model::{ANOVA_TAB, EFFECTS_TAB, MEANS_TAB, PREDICT_TAB, START_TAB, STEPS_TAB, SUMMARY_TAB};
pub use moved::moves;
pub use page::{Page, beside, shorten};
pub use pane::Pane;
pub use picture::{Pick, Picture};
pub use pinned::movement;
pub use reported::failure;
pub use view::{Body, View};

use crate::tui::state::State;

/// The position of Rows among the views of Dataset.
pub const ROWS_TAB: usize = 1;

impl Pane {
    pub fn views(self) -> &'static [View] {
        match self {
            Pane::Dataset => &[columns::VIEW, rows::VIEW, profile::PROFILE, profile::PAIRS],
            Pane::Model => model::VIEWS,
            Pane::Diagnostics => diagnostics::VIEWS,
            Pane::Comparison => comparison::VIEWS,
        }
    }

    /// The positions of the views that suit what is on show. There is always one.
    pub fn tabs(self, state: &State) -> Vec<usize> {
        match self {
            Pane::Model => model::tabs(state),
            Pane::Diagnostics => diagnostics::tabs(state),
            Pane::Comparison => comparison::tabs(state),
            _ => (0..self.views().len()).collect(),
        }
    }

    /// What one of its views is called, which may hang on the model and on what was chosen.
    pub fn tab_name(self, tab: usize, state: &State) -> &'static str {
        match (self, tab) {
            (Pane::Model, ANOVA_TAB) => ["ANOVA", "ANOVA 2", "ANOVA 3"][state.model_view.anova_type],
            (Pane::Diagnostics, _) => diagnostics::tab_name(tab, state),
            _ => self.views()[tab].name,
        }
    }
}
