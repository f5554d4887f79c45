//! The absorbed factors of a formula, which follow a bar as in fixest: `y ~ x | firm + year`.

use super::Formula;
use crate::error;
use crate::error::Result;
use crate::lang::{Expr, INDEX, Node, Op};

/// The terms of a formula's right side, and what follows its bar. A bar in brackets is a random term's.
pub fn split_absorbed(right: &Expr) -> (&Expr, Option<&Expr>) {
    match &right.node {
        Node::Binary(Op::Or, terms, factors) => (terms, Some(factors)),
        _ => (right, None),
    }
}

/// A right side of these terms and absorbed factors.
pub fn with_absorbed(terms: Expr, factors: impl IntoIterator<Item = Expr>) -> Expr {
    let sum = factors.into_iter().reduce(|left, right| Expr::binary(Op::Add, left, right));
    sum.into_iter().fold(terms, |terms, factors| Expr::binary(Op::Or, terms, factors))
}

/// A right side with one more term, which goes before any bar.
pub fn with_term(right: &Expr, term: Expr) -> Expr {
    let (terms, factors) = split_absorbed(right);
    with_absorbed(Expr::binary(Op::Add, terms.clone(), term), factors.cloned())
}

/// The factors that an expression after the bar lists. `0` is none, and `-` takes one away.
pub(super) fn listed_factors(expr: &Expr) -> Result<Vec<Expr>> {
    Ok(match &expr.bare().node {
        Node::Number(0.0) => Vec::new(),
        Node::Binary(op @ (Op::Add | Op::Subtract), left, right) => {
            let (mut factors, others) = (listed_factors(left)?, listed_factors(right)?);
            factors.retain(|factor| !others.contains(factor));
            factors.extend(others.into_iter().filter(|_| *op == Op::Add));
            factors
        }
        _ if factor_keys(expr).into_iter().all(is_key) => vec![expr.bare().clone()],
        _ => {
            let hint = "write y ~ x | firm + year, with firm:year for combinations; for a logical or, write I(a | b)";
            return Err(error!("`{expr}` is not a factor to absorb").hint(hint).at(expr.span));
        }
    })
}

fn is_key(expr: &Expr) -> bool {
    match &expr.node {
        Node::Name(name) => name != ".",
        Node::Call(name, _) => name != INDEX && name != "offset",
        _ => false,
    }
}

/// The variables whose combinations are the levels of an absorbed factor, written `a:b` or `a^b`.
pub fn factor_keys(factor: &Expr) -> Vec<&Expr> {
    match &factor.bare().node {
        Node::Binary(Op::Colon | Op::Power, left, right) => [factor_keys(left), factor_keys(right)].concat(),
        _ => vec![factor.bare()],
    }
}

/// What follows the bar once `change`, a right side, is made to a model that absorbs `old`. The factors stay unless the
/// change has a bar of its own or subtracts them.
pub(super) fn updated_factors(old: Option<&Expr>, change: &Expr) -> Result<Vec<Expr>> {
    let old = old.cloned().unwrap_or(Expr::number(0.0));
    if let (_, Some(factors)) = split_absorbed(change) {
        return listed_factors(&factors.replace(&|part| (part.as_name() == Some(".")).then(|| old.clone())));
    }
    let is_subtracted = |factor: &Expr| {
        change.any(&|part| matches!(&part.node, Node::Binary(Op::Subtract, _, taken) if **taken == *factor))
    };
    Ok(listed_factors(&old)?.into_iter().filter(|factor| !is_subtracted(factor)).collect())
}

impl Formula {
    /// The variables of the absorbed factors.
    pub fn absorbed_keys(&self) -> impl Iterator<Item = &Expr> {
        self.absorbed.iter().flat_map(factor_keys)
    }
}
