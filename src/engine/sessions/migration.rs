//! Rewrites a statement of yhat 0.1.0 that has since become an error, where today's language can say the same.

use super::mended::changed;
use crate::data::Dataset;
use crate::data::eval::Scope;
use crate::design::{Formula, RandomTerm, is_random};
use crate::engine::{Object, Workspace};
use crate::error::{Error, ErrorKind, listing};
use crate::lang::{Arg, Expr, Node, Op, Statement};
use crate::progress::Progress;
use crate::report::Note;

pub struct Migration {
    /// A change to the current dataset that must come first.
    pub before: Option<Expr>,
    pub statement: Statement,
    pub note: Note,
}

/// What gets past the `error` of a statement and keeps its meaning, if anything does.
pub fn migration(statement: &Statement, error: &Error, workspace: &Workspace) -> Option<Migration> {
    match error.kind {
        ErrorKind::RedundantTerm(position) => without_random_term(statement, position, workspace),
        ErrorKind::MergedCodes => with_merged_codes(statement, workspace),
        _ => None,
    }
}

/// A term whose variance cannot be estimated leaves the likelihood as it is. With no random term left, the fit is `lm`.
fn without_random_term(statement: &Statement, position: usize, workspace: &Workspace) -> Option<Migration> {
    let fits = mixed_fits(&statement.expr);
    let [fit] = fits[..] else { return None };
    let Node::Call(verb, args) = &fit.node else { return None };
    let at = args.iter().position(|arg| arg.value.as_formula().is_some())?;
    let (response, right) = args[at].value.as_formula()?;
    let (random, fixed): (Vec<_>, Vec<_>) = addends(right).into_iter().partition(|(_, term)| is_random(term));

    let progress = Progress::default();
    let scope = Scope::new(None, workspace, &progress);
    let written = sum(random.into_iter().map(|(op, term)| (op, term.clone())))?;
    let terms = Formula::new(&Node::Unary(Op::Tilde, written.into()).into(), &scope).ok()?.random_terms(&scope).ok()?;
    let mut terms: Vec<Expr> = terms.into_iter().map(spelled).collect::<Option<_>>()?;
    let redundant = (position < terms.len()).then(|| terms.remove(position))?;

    let verb = workspace.verbs.find(if terms.is_empty() { "lm" } else { verb })?;
    let fixed = fixed.into_iter().map(|(op, term)| (op, term.clone()));
    let mut args = args.clone();
    let right = sum(fixed.chain(terms.into_iter().map(|term| (Op::Add, term))))?;
    args[at].value = Expr::binary(Op::Tilde, response?.clone(), right);
    args.retain(|arg| arg.name.as_deref().is_none_or(|name| verb.params().any(|param| param.name == name)));
    let expr = statement.expr.replace(&|part| std::ptr::eq(part, fit).then(|| Expr::call(verb.name, args.clone())));
    let note = changed(statement, &format!("{redundant} is left out, since its variance cannot be estimated"));
    Some(Migration { before: None, statement: Statement { name: statement.name.clone(), expr }, note })
}

fn mixed_fits(expr: &Expr) -> Vec<&Expr> {
    match expr.as_call("lmer").or(expr.as_call("glmer")) {
        Some(_) => vec![expr],
        None => expr.children().into_iter().flat_map(mixed_fits).collect(),
    }
}

/// The parts of `a + b - c`, each with its sign.
fn addends(expr: &Expr) -> Vec<(Op, &Expr)> {
    match &expr.node {
        Node::Binary(op @ (Op::Add | Op::Subtract), left, right) => [addends(left), vec![(*op, &**right)]].concat(),
        _ => vec![(Op::Add, expr)],
    }
}

fn sum(mut addends: impl Iterator<Item = (Op, Expr)>) -> Option<Expr> {
    let first = match addends.next()? {
        (Op::Add, term) => term,
        (op, term) => Node::Unary(op, term.into()).into(),
    };
    Some(addends.fold(first, |sum, (op, term)| Expr::binary(op, sum, term)))
}

/// `(x | a:b)`.
fn spelled(RandomTerm { effects, keys }: RandomTerm) -> Option<Expr> {
    let groups = keys.into_iter().reduce(|left, right| Expr::binary(Op::Colon, left, right))?;
    Some(Node::Brackets(Expr::binary(Op::Or, effects.right_side(), groups).into()).into())
}

/// 0.1.0 took `1.1` and `1.10` for one label. The column is changed, not the statement, so that terms keep their names.
fn with_merged_codes(statement: &Statement, workspace: &Workspace) -> Option<Migration> {
    let named = statement.expr.names();
    let stored = |name: &str| match &workspace.get(name)?.object {
        Object::Data(data) => Some(&**data),
        _ => None,
    };
    let current = workspace.data().map(|data| &**data);
    let datasets = current.into_iter().chain(named.iter().filter_map(|name| stored(name)));
    let mut columns: Vec<&str> = datasets.flat_map(columns_with_merged_codes).collect();
    // A key of `join`, or a column behind `.`, has no name in the statement.
    if columns.iter().any(|column| named.contains(column)) {
        columns.retain(|column| named.contains(column));
    }
    let merging = |data: &Dataset, given: Option<&Expr>| {
        let own = columns_with_merged_codes(data).filter(|column| columns.contains(column));
        let args: Vec<Arg> = own.map(|name| Arg::named(name, Expr::call("as.numeric", [Expr::name(name)]))).collect();
        let data = given.map(|given| Arg::named("data", given.clone()));
        (!args.is_empty()).then(|| Expr::call("mutate", args.into_iter().chain(data)))
    };
    let before = current.and_then(|data| merging(data, None));
    let expr = statement.expr.replace(&|part| merging(stored(part.as_name()?)?, Some(part)));
    if before.is_none() && expr == statement.expr {
        return None;
    }
    let columns = listing(columns.iter().collect::<indexmap::IndexSet<_>>(), 3);
    let message = format!(
        "codes of {columns} that read as one number, as 1.1 and 1.10 do, stay merged as in yhat 0.1.0; \
         read(..., text = c({columns})) keeps them apart"
    );
    let note = Note::warning("session_upgraded", message);
    Some(Migration { before, statement: Statement { name: statement.name.clone(), expr }, note })
}

fn columns_with_merged_codes(data: &Dataset) -> impl Iterator<Item = &str> {
    data.loaded().filter(|column| column.require_distinct_codes().is_err()).map(|column| column.name.as_str())
}
