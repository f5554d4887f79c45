//! The right side of a formula, taken apart into its terms and put together again.

use crate::design::split_absorbed;
use crate::lang::{Expr, Node, Op};

/// The parts that are added.
pub fn summands(right: &Expr) -> Vec<Expr> {
    right.summands().into_iter().cloned().collect()
}

pub fn sum(terms: impl IntoIterator<Item = Expr>) -> Option<Expr> {
    terms.into_iter().reduce(|left, right| Expr::binary(Op::Add, left, right))
}

/// `a:b`.
pub fn product(factors: impl IntoIterator<Item = Expr>) -> Option<Expr> {
    factors.into_iter().reduce(|left, right| Expr::binary(Op::Colon, left, right))
}

/// `~ terms`.
pub fn one_sided(terms: Expr) -> Expr {
    Node::Unary(Op::Tilde, terms.into()).into()
}

/// A term such as `(1 + x | group)`.
#[derive(Clone, PartialEq)]
pub struct Random {
    pub effects: Expr,
    pub bar: Op,
    pub group: Expr,
}

impl Random {
    pub fn intercept(group: Expr) -> Random {
        Random { effects: Expr::number(1.0), bar: Op::Or, group }
    }

    /// The random terms of a formula, in order. A bar inside a call, as in `I(a | b)`, is an "or".
    pub fn all_in(formula: &Expr) -> Vec<Random> {
        let mut found = Vec::new();
        let mut waiting = Vec::from_iter(formula.as_formula().map(|(_, right)| split_absorbed(right).0));
        while let Some(part) = waiting.pop() {
            match &part.bare().node {
                Node::Binary(bar @ (Op::Or | Op::DoubleOr), effects, group) => {
                    found.push(Random { effects: effects.detached(), bar: *bar, group: group.detached() })
                }
                Node::Binary(Op::Add, left, right) => waiting.extend([&**left, &**right]),
                Node::Binary(Op::Subtract, left, _) => waiting.push(left),
                _ => {}
            }
        }
        found.into_iter().rev().collect()
    }

    /// Whether the term is what marking one column as a group writes.
    pub fn is_plain(&self) -> bool {
        self.group.as_name().is_some() && *self == Random::intercept(self.group.clone())
    }

    pub fn to_expr(&self) -> Expr {
        Node::Brackets(Expr::binary(self.bar, self.effects.clone(), self.group.clone()).into()).into()
    }
}

/// The successes and the trials of a response that is written `cbind(y, n - y)`.
pub fn counts(response: &Expr) -> Option<(&Expr, &Expr)> {
    let [successes, failures] = response.as_call("cbind")? else { return None };
    match &failures.value.node {
        Node::Binary(Op::Subtract, trials, taken) if **taken == successes.value => Some((taken, trials)),
        _ => None,
    }
}

pub fn uses(expr: &Expr, column: &str) -> bool {
    expr.any(&|part| part.as_name() == Some(column))
}
