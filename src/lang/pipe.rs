//! R's pipes, which are another way to write a call.

use super::{Arg, Expr, Node};
use crate::error;
use crate::error::Result;

/// Each use of a placeholder copies the left side, so a chain of them could double the tree at every step.
const MOST_COPIED: usize = 10_000;

/// `right` with `left` in the place of each `placeholder`, and as its first argument unless a placeholder is one.
pub(super) fn piped(left: Expr, right: Expr, placeholder: &str) -> Result<Expr> {
    let span = left.span.to(right.span);
    let is_placeholder = |expr: &Expr| expr.as_name() == Some(placeholder);
    let uses = count(&right, &is_placeholder);
    if uses > 0 && uses * size(&left) > MOST_COPIED {
        return Err(error!("the pipe repeats too much of itself").hint("name a step of it").at(right.span));
    }
    // The dot of a formula is the formula's own.
    let filled = right.replace(&|part| match part.as_formula() {
        Some(_) => Some(part.clone()),
        None => is_placeholder(part).then(|| left.clone()),
    });
    let node = match filled.node {
        node if right.children().into_iter().any(is_placeholder) => node,
        Node::Call(name, args) => Node::Call(name, [Arg::from(left)].into_iter().chain(args).collect()),
        Node::Name(name) => Node::Call(name, vec![left.into()]),
        _ => return Err(error!("a pipe leads into a call, not into `{right}`").at(right.span)),
    };
    Ok(Expr { node, span })
}

fn size(expr: &Expr) -> usize {
    count(expr, &|_| true)
}

fn count(expr: &Expr, test: &impl Fn(&Expr) -> bool) -> usize {
    usize::from(test(expr)) + expr.children().into_iter().map(|child| count(child, test)).sum::<usize>()
}
