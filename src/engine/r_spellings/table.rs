//! The table of rewrites, and its use on a line.

use std::cell::{Cell, RefCell};

use super::rewrite::{ANY_VERB, Line, MEMBER, Pasted, Rewrite, Sequel};
use super::{
    assignments, comparisons, dplyr, drc, files, fits, fixest, glmmtmb, indexing, joins, latent, literals, looking,
    mgcv, nlme, questions, script,
};
use crate::engine::Workspace;
use crate::engine::declaration::Topic;
use crate::error::{Result, Span};
use crate::lang::{Expr, Node, Statement};
use crate::progress::Progress;
use crate::report::Note;

/// Of two rewrites that take one name, the earlier is asked first.
const TABLE: &[&[Rewrite]] = &[
    script::REWRITES,
    fits::REWRITES,
    nlme::REWRITES,
    drc::REWRITES,
    glmmtmb::REWRITES,
    latent::REWRITES,
    fixest::REWRITES,
    mgcv::REWRITES,
    questions::REWRITES,
    comparisons::REWRITES,
    assignments::REWRITES,
    files::REWRITES,
    joins::REWRITES,
    looking::REWRITES,
    dplyr::REWRITES,
    indexing::REWRITES,
];

/// What a line is in yhat's spelling.
pub struct Translation {
    pub statements: Vec<Statement>,
    pub sequel: Option<Sequel>,
    /// The columns that the line's dataset stays grouped by.
    pub keys: Vec<String>,
    pub notes: Vec<Note>,
}

impl Translation {
    pub fn unchanged(statement: &Statement) -> Translation {
        Translation { statements: vec![statement.clone()], sequel: None, keys: Vec::new(), notes: Vec::new() }
    }
}

pub fn has_rewrite(function: &str) -> bool {
    TABLE.iter().copied().flatten().any(|rewrite| rewrite.names.contains(&function))
}

/// The functions that have a rewrite.
pub fn rewritten_names() -> impl Iterator<Item = &'static str> {
    let names = TABLE.iter().copied().flatten().flat_map(|rewrite| rewrite.names).copied();
    names.filter(|name| name.starts_with(char::is_alphabetic) && *name != ANY_VERB)
}

pub fn translate(typed: &Statement, workspace: &Workspace, progress: &Progress) -> Result<Translation> {
    let line = Line {
        workspace,
        progress,
        apply,
        name: RefCell::new(typed.name.clone()),
        before: RefCell::default(),
        sequel: RefCell::default(),
        keys: RefCell::default(),
        rewritings: Cell::default(),
        notes: RefCell::default(),
        is_skipped: Cell::default(),
    };
    let mut expr = apply(&literals::respelled(&typed.expr, workspace)?, true, &line)?;
    let mut statements = line.before.take();
    if expr != typed.expr {
        expr = expr.bare().clone();
        let mut steps = Vec::new();
        let mut input = take_input(&mut expr, workspace);
        while let Some(mut step) = input {
            input = take_input(&mut step, workspace);
            steps.push(Statement { name: None, expr: step });
        }
        statements.extend(steps.into_iter().rev());
    }
    if !line.is_skipped.get() {
        statements.push(Statement { name: line.name.take(), expr });
    }
    let keys = line.keys.take().unwrap_or_default();
    Ok(Translation { statements, sequel: line.sequel.take(), keys, notes: line.notes.take() })
}

/// Takes the `data =` off a data verb if another data verb makes it, so that a pipe becomes a statement for each step.
fn take_input(expr: &mut Expr, workspace: &Workspace) -> Option<Expr> {
    let is_step = |expr: &Expr| workspace.verbs.topic_of(expr) == Some(Topic::Data);
    let is_a_step = is_step(expr);
    let Node::Call(_, args) = &mut expr.node else { return None };
    let at = args.iter().position(|arg| is_a_step && arg.name.as_deref() == Some("data") && is_step(&arg.value))?;
    Some(args.remove(at).value)
}

fn apply(expr: &Expr, is_whole: bool, line: &Line) -> Result<Expr> {
    // Each rewrite changes a call once at most, so that none can undo another for ever.
    let mut used = Vec::new();
    let mut latest = None;
    let mut keys = None;
    while let Some(new) = rewrite_once(latest.as_ref().unwrap_or(expr), is_whole, line, &mut used)? {
        keys = line.keys.take().or(keys);
        latest = Some(if new.span == Span::default() { Expr { span: expr.span, ..new } } else { new });
    }
    let expr = latest.as_ref().unwrap_or(expr);
    if is_whole && line.is_skipped.get() {
        return Ok(expr.clone());
    }
    let is_bracketed = matches!(expr.node, Node::Brackets(_));
    let new = expr.try_map(|part| apply(part, is_whole && is_bracketed, line))?;
    if !is_bracketed {
        line.keys.replace(keys.or_else(|| line.workspace.group_keys(expr.as_name()?)));
    }
    Ok(new)
}

fn rewrite_once(expr: &Expr, is_whole: bool, line: &Line, used: &mut Vec<usize>) -> Result<Option<Expr>> {
    let (name, args) = match &expr.node {
        Node::Call(name, args) => (name.as_str(), &args[..]),
        Node::Member(..) => (MEMBER, &[][..]),
        _ => return Ok(None),
    };
    let call = Pasted { expr, name, args, is_whole, workspace: line.workspace, line };
    let is_verb = line.workspace.verbs.find(name).is_some();
    for (position, rewrite) in TABLE.iter().copied().flatten().enumerate() {
        line.keys.take();
        if (rewrite.names.contains(&name) || (is_verb && rewrite.names == [ANY_VERB]))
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
