//! What groups and coordinates mean to mixed and spatial models, and what they cost.

use crate::error::counted;
use crate::lang::{Expr, Node, Op};

/// The parts of a formula's right side that are added.
pub fn summands(right: &Expr) -> Vec<&Expr> {
    let (mut parts, mut rest) = (Vec::new(), right);
    while let Node::Binary(Op::Add, left, last) = &rest.node {
        parts.push(&**last);
        rest = left;
    }
    parts.into_iter().chain([rest]).rev().collect()
}

/// `(1 | key)`.
pub fn random_intercept(key: &Expr) -> Expr {
    Node::Brackets(Expr::binary(Op::Or, Expr::number(1.0), key.clone()).into()).into()
}

/// The column of a [`random_intercept`].
pub fn key_of(term: &Expr) -> Option<Expr> {
    let [name] = term.names()[..] else { return None };
    Some(Expr::name(name)).filter(|key| random_intercept(key) == *term)
}

/// Whether a term has a bar in it, however it is bracketed.
pub fn is_random(term: &Expr) -> bool {
    matches!(&term.node, Node::Brackets(inner) if inner.to_string().contains('|'))
}

/// Why a fit by this verb is too slow for a draft, on so many rows in so many independent groups.
pub fn reason_to_wait(verb: &str, has_family: bool, rows: usize, groups: usize) -> Option<String> {
    // The rows that take a second or two. A spatial fit factorizes each group's covariance, at the cube of its rows.
    let (most, kind) = match (verb, has_family) {
        ("lmer", _) => (200_000.0, "mixed"),
        ("glmer", _) => (20_000.0, "mixed"),
        ("spatial", true) => (300.0, "spatial"),
        ("spatial" | "field", _) => (700.0, "spatial"),
        _ => return None,
    };
    let most = if kind == "spatial" { most * (groups as f64).powf(2.0 / 3.0) } else { most };
    (rows as f64 > most).then(|| format!("A {kind} fit of {} would take seconds.", counted(rows, "row")))
}
