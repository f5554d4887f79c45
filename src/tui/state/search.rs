//! A search among terms: the models on its path, the moves tried at each, and the statements that fit them.

use std::ops::Range;
use std::slice::from_ref;
use std::sync::Arc;

use super::summaries::Summaries;
use crate::engine::{Object, Workspace};
use crate::lang::{Arg, Expr, Node, Op, parse_statement};
use crate::model::kinds::KINDS;
use crate::num::summary::order;
use crate::report::Report;
use crate::report::search::{CandidateMove, FoundModel, PenaltyPath, SearchResult, TermChange};
use crate::tui::draft::terms::{one_sided, sum, summands};

pub struct Search {
    pub call: Expr,
    pub report: Arc<Report>,
    pub stage: Stage,
    result: Arc<SearchResult>,
    /// The model that the search ended in, or else the one that it started from.
    model: Expr,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Running,
    Stopped,
    Ended,
}

impl Search {
    /// The search that gave the current model, if one did.
    pub fn of_current(workspace: &Workspace) -> Option<Search> {
        let (name, item) = workspace.fit()?;
        let result = item.report.result()?;
        let call = parse_statement(workspace.statement_of(item)?).ok()?.expr;
        Some(Search { call, report: item.report.clone(), stage: Stage::Ended, result, model: Expr::name(name) })
    }

    pub fn running(statement: &str, report: Arc<Report>, workspace: &Workspace) -> Option<Search> {
        let result = report.result()?;
        let call = parse_statement(statement).ok()?.expr;
        let model = arguments(&call)?.0.cloned().or(workspace.fit().map(|(name, _)| workspace.naming(name)))?;
        Some(Search { call, report, stage: Stage::Running, result, model })
    }

    /// The name of the model that the search ended in.
    pub fn name(&self) -> Option<&str> {
        self.model.as_name().filter(|_| self.stage == Stage::Ended)
    }

    /// The model after each step, or the best model of each size.
    pub fn path(&self) -> &[FoundModel] {
        &self.result.models
    }

    pub fn is_stepwise(&self) -> bool {
        self.result.candidates.is_some()
    }

    /// The values of lambda and what goes with them, if the path is a lasso's.
    pub fn penalties(&self) -> Option<&PenaltyPath> {
        self.result.penalties.as_ref()
    }

    pub fn candidates(&self) -> &[CandidateMove] {
        self.result.candidates.as_deref().unwrap_or_default()
    }

    /// The criterion of each model of the path.
    pub fn criteria(&self) -> Vec<f64> {
        self.path().iter().map(|model| model.criterion).collect()
    }

    /// The step of the path whose model was chosen.
    pub fn home(&self) -> usize {
        match self.is_stepwise() {
            true => self.path().len().saturating_sub(1),
            false => order(&self.criteria()).first().copied().unwrap_or(0),
        }
    }

    /// The indices of the candidates that were tried from a step of the path.
    pub fn round(&self, step: usize) -> Range<usize> {
        let start_of = |step: usize| self.candidates().partition_point(|candidate| candidate.step < step);
        start_of(step)..start_of(step + 1)
    }

    /// The indices of a step's candidates, from the best down. A candidate that could not be fitted comes last.
    pub fn ranked(&self, step: usize) -> Vec<usize> {
        let round = self.round(step);
        let criteria: Vec<f64> =
            self.candidates()[round.clone()].iter().map(|own| own.criterion.min(f64::MAX)).collect();
        order(&criteria).into_iter().map(|index| round.start + index).collect()
    }

    /// The step of the path that a candidate's model is, if it is on the path.
    pub fn step_of(&self, step: usize, candidate: usize) -> Option<usize> {
        let change = &self.candidates().get(candidate)?.change;
        if change.is_none() {
            return Some(step);
        }
        (self.path().get(step + 1)?.change == *change).then_some(step + 1)
    }

    /// The statement that fits a model of the path, or one of its candidates, on the rows of the whole search.
    pub fn statement(
        &self,
        step: usize,
        candidate: Option<usize>,
        workspace: &Workspace,
        summaries: &Summaries,
    ) -> Option<Expr> {
        let FoundModel { call, terms, .. } = self.path().get(step)?;
        let changed =
            |fit: &Expr, going: &[Expr], coming: &[Expr]| self.changed(fit, going, coming, workspace, summaries);
        let fit = match candidate.and_then(|row| self.candidates().get(row)?.change.as_ref()) {
            Some(TermChange::Add(term)) => changed(call, &[], from_ref(term))?,
            Some(TermChange::Drop(term)) => changed(call, from_ref(term), &[])?,
            None if self.is_stepwise() || self.penalties().is_some() => call.clone(),
            None => {
                let chosen = &self.path()[self.home()];
                changed(&chosen.call, &chosen.terms, terms)?
            }
        };
        if self.is_on_current_data(workspace) {
            return Some(fit);
        }
        let Node::Call(_, args) = fit.node else { return None };
        let differs = |arg: &Arg| match self.penalties() {
            Some(_) => arg.name.as_deref() == Some("lambda"),
            None => matches!(arg.name.as_deref(), None | Some("complete")),
        };
        Some(Expr::call("update", [self.model.clone().into()].into_iter().chain(args.into_iter().filter(differs))))
    }

    /// The statement of one of its models, with the name of the search, so that `cv` can repeat the choice.
    pub fn credited(&self, mut fit: Expr) -> Expr {
        if let (Node::Call(_, args), Some(name)) = (&mut fit.node, self.name()) {
            args.push(Arg::named("search", Expr::name(name)));
        }
        fit
    }

    /// A search from the model `start`, within the same scope and by the same criterion.
    pub fn branch(&self, start: Expr) -> Option<Expr> {
        let first = &self.path().first().filter(|_| self.is_stepwise())?.call;
        let terms = first.children().first()?.as_formula()?.1.clone();
        let spell = |part: &Expr| (part.as_name() == Some(".")).then(|| terms.clone());
        let options = arguments(&self.call)?.1.into_iter();
        let mut options: Vec<Arg> =
            options.map(|arg| Arg { value: arg.value.replace(&spell), ..arg.clone() }).collect();
        // With no scope, a search that may add terms adds only those that it started with.
        let goes_both_ways = options.iter().any(|arg| arg.value == Expr::text("both"));
        if goes_both_ways && options.iter().all(|arg| !matches!(arg.name.as_deref(), None | Some("scope"))) {
            options.insert(0, Arg::named("scope", one_sided(terms)));
        }
        Some(Expr::call("step", [start.into()].into_iter().chain(options)))
    }

    fn is_on_current_data(&self, workspace: &Workspace) -> bool {
        match self.model.as_name().and_then(|name| workspace.model_named(name)) {
            Some(named) => workspace.data().is_some_and(|data| Arc::ptr_eq(data, named.model.data())),
            None => KINDS.iter().find_map(|kind| self.model.as_call(kind.verb)).is_some_and(|args| {
                args.iter().skip(1).all(|arg| arg.name.as_ref().is_some_and(|name| name != "data"))
            }),
        }
    }

    /// A fit with other terms. Rows that lack a value of a term that goes stay out.
    fn changed(
        &self,
        fit: &Expr,
        going: &[Expr],
        coming: &[Expr],
        workspace: &Workspace,
        summaries: &Summaries,
    ) -> Option<Expr> {
        let Node::Call(verb, mut args) = fit.node.clone() else { return None };
        let (response, right) = args.first()?.value.as_formula()?;
        let (right, has_intercept) = match &right.node {
            Node::Binary(Op::Subtract, terms, _) => (&**terms, false),
            _ => (right, *right != Expr::number(0.0)),
        };
        let stays = |term: &Expr| !going.contains(term) && !matches!(term.node, Node::Number(_));
        let mut terms: Vec<Expr> = summands(right).into_iter().filter(stays).chain(coming.iter().cloned()).collect();
        terms.sort_by_key(|term| (term.as_call("offset").is_some(), degree(term)));
        let right = match (sum(terms), has_intercept) {
            (Some(terms), false) => Expr::binary(Op::Subtract, terms, Expr::number(1.0)),
            (terms, _) => terms.unwrap_or(Expr::number(has_intercept.into())),
        };
        let formula = Expr::binary(Op::Tilde, response?.clone(), right);

        let is_current = self.is_on_current_data(workspace);
        let may_have_gaps = |name: &&str| match workspace.data().and_then(|data| data.position(name)) {
            Some(column) => !is_current || summaries.get(column).is_none_or(|summary| summary.missing > 0),
            None => *name != "pi" && workspace.get(name).is_none_or(|it| !matches!(it.object, Object::Values(_))),
        };
        let old: Vec<Arg> = args.extract_if(.., |arg| arg.name.as_deref() == Some("complete")).collect();
        let gone = going.iter().flat_map(Expr::names).filter(may_have_gaps).map(Expr::name);
        let mut complete: Vec<Expr> = old.iter().flat_map(|arg| arg.value.items()).cloned().collect();
        gone.for_each(|name| complete.extend((!complete.contains(&name)).then_some(name)));
        complete.retain(|needed| needed.as_name().is_none_or(|name| formula.find_name(name).is_none()));
        args[0].value = formula;
        args.extend((!complete.is_empty()).then(|| Arg::named("complete", Expr::vector(complete))));
        Some(Expr::call(&verb, args))
    }
}

/// The model of a call of `step`, unless it is left out, and the other arguments.
fn arguments(call: &Expr) -> Option<(Option<&Expr>, Vec<&Arg>)> {
    let mut args: Vec<&Arg> = call.as_call("step")?.iter().collect();
    let is_scope = |value: &Expr| matches!(value.as_formula(), Some((None, _))) || value.as_call("list").is_some();
    let named = args.iter().position(|arg| arg.name.as_deref() == Some("m"));
    let place = named.or(args.iter().position(|arg| arg.name.is_none()).filter(|&at| !is_scope(&args[at].value)));
    Some((place.map(|place| &args.remove(place).value), args))
}

fn degree(term: &Expr) -> usize {
    if let Node::Binary(Op::Colon, left, _) = &term.node { 1 + degree(left) } else { 1 }
}
