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
    /// The row that the plot cursor is on.
    pub point: Option<(ModelId, usize)>,
    pub findings: Findings,
    pub form: Form,
    pub variogram_editor: VariogramEditor,
}

impl ModelView {
    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        [self.findings.job(), self.form.job()].into_iter().flatten()
    }
}
