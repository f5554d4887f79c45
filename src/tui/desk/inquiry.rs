//! The choices that the views of the model on show share.

use super::findings::Findings;
use super::form::Form;
use super::nudging::Nudging;
use crate::lang::Expr;
use crate::tui::fits::Identity;
use crate::tui::worker::Job;

/// A factor, and another within whose levels its means are compared.
pub type Slice = (Expr, Option<Expr>);

#[derive(Default)]
pub struct Inquiry {
    /// The type of the ANOVA, less one.
    pub adjustment: usize,
    /// Whose means are shown.
    pub slice: Option<Slice>,
    /// The plot that was chosen for the tab that takes those without one.
    pub plot: Option<&'static str>,
    /// The row that the plot cursor is on.
    pub point: Option<(Identity, usize)>,
    pub findings: Findings,
    pub form: Form,
    pub nudging: Nudging,
}

impl Inquiry {
    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        [self.findings.job(), self.form.job()].into_iter().flatten()
    }
}
