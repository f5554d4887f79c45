//! The argument `correlation =`: how the errors of one subject's rows are correlated in time.

use crate::error;
use crate::error::Result;
use crate::lang::{Expr, Node, Op};

#[derive(Clone, Debug, PartialEq)]
pub struct Correlation {
    pub structure: CorrelationStructure,
    /// The constant 1 stands for each row's position in its series, as in nlme.
    pub time: Expr,
    /// The keys of the subjects, whose errors are independent of each other. With none, all rows are one series.
    pub subject: Vec<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CorrelationStructure {
    /// `phi` to the power of the distance in time.
    Ar1,
    /// A variance for each time, and a correlation for each pair.
    Unstructured,
}

impl CorrelationStructure {
    pub fn name(self) -> &'static str {
        match self {
            CorrelationStructure::Ar1 => "ar1",
            CorrelationStructure::Unstructured => "unstructured",
        }
    }
}

impl Correlation {
    /// Reads `ar1(time | id)`, `ar1(time)` or `unstructured(visit | site:id)`.
    pub fn new(written: &Expr) -> Result<Correlation> {
        let wrong = || {
            error!("`{written}` is not a correlation")
                .hint("write ar1(time | id) or unstructured(visit | id); for equal correlations, add (1 | id) in lmer")
                .at(written.span)
        };
        let called = |structure: CorrelationStructure| Some((structure, written.as_call(structure.name())?));
        let call = [CorrelationStructure::Ar1, CorrelationStructure::Unstructured].into_iter().find_map(called);
        let Some((structure, [only])) = call else { return Err(wrong()) };
        let inner = only.value.as_formula().map_or(&only.value, |(_, right)| right).bare();
        let (time, subject) = match &inner.node {
            Node::Binary(Op::Or, time, subject) => (&**time, keys(subject)),
            _ => (inner, Vec::new()),
        };
        if structure == CorrelationStructure::Unstructured && subject.is_empty() {
            return Err(error!("`{written}` needs subjects")
                .hint(format!("write unstructured({time} | id)"))
                .at(written.span));
        }
        Ok(Correlation { structure, time: time.clone(), subject })
    }

    pub fn is_by_position(&self) -> bool {
        self.time.node == Node::Number(1.0)
    }

    /// The subjects' keys as one expression, `site:id`.
    pub fn subjects(&self) -> Option<Expr> {
        self.subject.iter().cloned().reduce(|outer, inner| Expr::binary(Op::Colon, outer, inner))
    }

    pub fn to_expr(&self) -> Expr {
        let time = self.time.clone();
        let inner = self.subjects().map_or(time.clone(), |subjects| Expr::binary(Op::Or, time, subjects));
        Expr::call(self.structure.name(), [inner])
    }
}

/// `a:b` and `a/b` both mean the groups of `b` within `a`.
fn keys(subject: &Expr) -> Vec<Expr> {
    match &subject.bare().node {
        Node::Binary(Op::Colon | Op::Divide, outer, inner) => [keys(outer), keys(inner)].concat(),
        _ => vec![subject.bare().clone()],
    }
}
