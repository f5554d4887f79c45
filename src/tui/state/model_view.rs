//! The choices that the views of the model on show share.

use super::findings::Findings;
use super::form::Form;
use super::variogram_editor::VariogramEditor;
use crate::lang::Expr;
use crate::tui::fits::ModelId;
use crate::tui::worker::Job;

/// A factor, and another within whose levels its means are compared.
pub type MeansBy = (Expr, Option<Expr>);

#[derive(Default)]
pub struct ModelView {
    /// The type of the ANOVA, less one.
    pub anova_type: usize,
    /// The factor whose means are shown.
    pub means_by: Option<MeansBy>,
    /// The predictor whose effect is shown.
    pub effect: Option<String>,
    /// The plot that was chosen for the tab that takes those without one.
    pub plot: Option<&'static str>,
    /// The argument `log` of the plots in Diagnostics.
    pub log_axes: Option<&'static str>,
    /// The row that the plot cursor is on.
    pub point: Option<(ModelId, usize)>,
    pub findings: Findings,
    /// Whether Checks gives its whole pane to the selected check and its plot.
    pub is_check_open: bool,
    pub form: Form,
    pub variogram_editor: VariogramEditor,
}

impl ModelView {
    /// Goes on to the next choice of log axes, and says which that is.
    pub fn turn_log_axes(&mut self) -> &'static str {
        let (next, said) = match self.log_axes {
            None => (Some("x"), "Log x axis; {log_axes} again for y"),
            Some("x") => (Some("y"), "Log y axis; {log_axes} again for both"),
            Some("y") => (Some("xy"), "Log x and y axes; {log_axes} again for the usual ones"),
            Some(_) => (None, "The usual axes"),
        };
        self.log_axes = next;
        said
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        [self.findings.job(), self.form.job()].into_iter().flatten()
    }
}
