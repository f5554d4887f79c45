//! The table of rewrites, and its use on a line.

use std::cell::{Cell, RefCell};

use super::rewrite::{Line, MEMBER, Pasted, Rewrite};
use super::{fits, literals, questions, script};
use crate::engine::Workspace;
use crate::error::{Result, Span};
use crate::lang::{Expr, Node, Statement};
use crate::progress::Progress;
use crate::report::Note;

/// Of two rewrites that take one name, the earlier is asked first.
const TABLE: &[&[Rewrite]] = &[script::REWRITES, fits::REWRITES, questions::REWRITES];

/// What a line is in yhat's spelling.
pub struct Translation {
    pub statements: Vec<Statement>,
    pub notes: Vec<Note>,
}

pub fn translate(typed: &Statement, workspace: &Workspace, progress: &Progress) -> Result<Translation> {
    let line = Line {
        workspace,
        progress,
        apply,
        name: RefCell::new(typed.name.clone()),
        before: RefCell::default(),
        notes: RefCell::default(),
        is_skipped: Cell::default(),
    };
    let expr = apply(&literals::respelled(&typed.expr, workspace)?, true, &line)?;
    let mut statements = line.before.take();
    if !line.is_skipped.get() {
        statements.push(Statement { name: line.name.take(), expr });
    }
    Ok(Translation { statements, notes: line.notes.take() })
}

fn apply(expr: &Expr, is_whole: bool, line: &Line) -> Result<Expr> {
    // Each rewrite changes a call once at most, so that none can undo another for ever.
    let mut used = Vec::new();
    let mut latest = None;
    while let Some(new) = rewrite_once(latest.as_ref().unwrap_or(expr), is_whole, line, &mut used)? {
        latest = Some(if new.span == Span::default() { Expr { span: expr.span, ..new } } else { new });
    }
    let expr = latest.as_ref().unwrap_or(expr);
    if is_whole && line.is_skipped.get() {
        return Ok(expr.clone());
    }
    expr.try_map(|part| apply(part, is_whole && matches!(expr.node, Node::Brackets(_)), line))
}

fn rewrite_once(expr: &Expr, is_whole: bool, line: &Line, used: &mut Vec<usize>) -> Result<Option<Expr>> {
    let (name, args) = match &expr.node {
        Node::Call(name, args) => (name.as_str(), &args[..]),
        Node::Member(..) => (MEMBER, &[][..]),
        _ => return Ok(None),
    };
    let call = Pasted { expr, name, args, is_whole, workspace: line.workspace, line };
    for (position, rewrite) in TABLE.iter().copied().flatten().enumerate() {
        if rewrite.names.contains(&name)
            && !used.contains(&position)
            && let Some(new) = (rewrite.rewrite)(&call).map_err(|error| error.at(expr.span))?
        {
            // A rewrite that only unwraps, as of `print(print(x))`, may be needed again, and cannot go on for ever.
            if !expr.children().contains(&&new) {
                used.push(position);
            }
            return Ok(Some(new));
        }
    }
    Ok(None)
}
