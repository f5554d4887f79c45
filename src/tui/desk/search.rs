//! A search among terms as its report tells it: the models on its path, the moves weighed at each, and their statements.

use std::ops::Range;
use std::sync::Arc;

use super::glance::Glance;
use crate::engine::{Object, Workspace};
use crate::lang::{Arg, Expr, Node, Op, parse_expr, parse_statement};
use crate::num::summary::order;
use crate::report::{Cells, Report, Table};
use crate::tui::cells::{cell, text_of};
use crate::tui::draft::terms::{one_sided, sum, summands};

pub struct Search {
    pub call: Expr,
    pub report: Arc<Report>,
    pub stage: Stage,
    /// The model that it ended in, or else the one that it started from.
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
        let (name, item) = workspace.fit().filter(|(_, item)| path_of(&item.report).is_some())?;
        let call = parse_statement(workspace.statement_of(item)?).ok()?.expr;
        Some(Search { call, report: item.report.clone(), stage: Stage::Ended, model: Expr::name(name) })
    }

    pub fn running(statement: &str, report: Arc<Report>, workspace: &Workspace) -> Option<Search> {
        let call = path_of(&report).and(parse_statement(statement).ok())?.expr;
        let model = arguments(&call)?.0.cloned().or(workspace.fit().map(|(name, _)| workspace.naming(name)))?;
        Some(Search { call, report, stage: Stage::Running, model })
    }

    /// That of the model that it ended in.
    pub fn name(&self) -> Option<&str> {
        self.model.as_name().filter(|_| self.stage == Stage::Ended)
    }

    /// The steps, or the best model of each size.
    pub fn path(&self) -> &Table {
        path_of(&self.report).unwrap_or(&self.report.tables[0])
    }

    pub fn candidates(&self) -> Option<&Table> {
        self.report.table_named("candidates")
    }

    /// The row of the path whose model was chosen.
    pub fn home(&self) -> usize {
        match self.candidates() {
            Some(_) => self.path().rows().saturating_sub(1),
            None => order(&criteria(self.path(), 0..self.path().rows())).first().copied().unwrap_or(0),
        }
    }

    /// The rows of the candidates that were weighed from a step of the path.
    pub fn round(&self, step: usize) -> Range<usize> {
        let steps = self.candidates().and_then(|table| table.field("step")).map(|field| &field.cells);
        let Some(Cells::Numbers(steps)) = steps else { return 0..0 };
        let end_of = |round: usize| steps.partition_point(|&own| own <= round as f64);
        end_of(step)..end_of(step + 1)
    }

    /// The same rows, from the best down. Those that could not be fitted come last.
    pub fn ranked(&self, step: usize) -> Vec<usize> {
        let (round, Some(table)) = (self.round(step), self.candidates()) else { return Vec::new() };
        let figures: Vec<f64> = criteria(table, round.clone()).iter().map(|figure| figure.min(f64::MAX)).collect();
        order(&figures).into_iter().map(|index| round.start + index).collect()
    }

    /// The step of the path that a candidate's model is, if it is on the path.
    pub fn step_of(&self, step: usize, candidate: usize) -> Option<usize> {
        let Some(own) = change(self.candidates()?, candidate) else { return Some(step) };
        Some(step + 1).filter(|&next| next < self.path().rows() && change(self.path(), next) == Some(own))
    }

    /// The statement that fits a model of the path, or one of its candidates, on the rows of the whole search.
    pub fn statement(
        &self,
        step: usize,
        candidate: Option<usize>,
        workspace: &Workspace,
        glances: &[Glance],
    ) -> Option<Expr> {
        let terms = |row| Some(summands(&parse_expr(&text_of(self.path(), "terms", row)?).ok()?));
        let fit = match (self.candidates(), candidate) {
            (None, _) => {
                let chosen = workspace.model_named(self.name()?)?.model.spec.call();
                let [old, new] = [self.home(), step].map(terms);
                self.changed(&chosen, &old?, &new?, workspace, glances)?
            }
            (Some(table), candidate) => {
                let fit = parse_expr(&text_of(self.path(), "statement", step)?).ok()?;
                match candidate.and_then(|row| change(table, row)) {
                    Some((sign, term)) if sign == "+" => {
                        self.changed(&fit, &[], &[parse_expr(&term).ok()?], workspace, glances)?
                    }
                    Some((_, term)) => self.changed(&fit, &[parse_expr(&term).ok()?], &[], workspace, glances)?,
                    None => fit,
                }
            }
        };
        if self.is_on_current_data(workspace) {
            return Some(fit);
        }
        let Node::Call(_, args) = fit.node else { return None };
        let differs = |arg: &Arg| matches!(arg.name.as_deref(), None | Some("complete"));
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
        let first = parse_expr(&text_of(self.path(), "statement", 0)?).ok()?;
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
            None => (self.model.as_call("lm").or(self.model.as_call("glm"))).is_some_and(|args| {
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
        glances: &[Glance],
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
            Some(column) => !is_current || glances.get(column).is_none_or(|glance| glance.missing > 0),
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

fn path_of(report: &Report) -> Option<&Table> {
    report.table_named("candidates").and(report.table_named("path")).or(report.table_named("subsets"))
}

/// The model of a call of `step`, unless it is left out, and the other arguments.
fn arguments(call: &Expr) -> Option<(Option<&Expr>, Vec<&Arg>)> {
    let mut args: Vec<&Arg> = call.as_call("step")?.iter().collect();
    let is_scope = |value: &Expr| matches!(value.as_formula(), Some((None, _))) || value.as_call("list").is_some();
    let named = args.iter().position(|arg| arg.name.as_deref() == Some("m"));
    let place = named.or(args.iter().position(|arg| arg.name.is_none()).filter(|&at| !is_scope(&args[at].value)));
    Some((place.map(|place| &args.remove(place).value), args))
}

/// The sign and the term of a row's move.
pub fn change(table: &Table, row: usize) -> Option<(String, String)> {
    text_of(table, "action", row).zip(text_of(table, "term", row))
}

pub fn criterion_name(table: &Table) -> &'static str {
    if table.name == "subsets" { "bic" } else { "aic" }
}

pub fn criteria(table: &Table, rows: impl IntoIterator<Item = usize>) -> Vec<f64> {
    rows.into_iter().map(|row| cell(table, criterion_name(table), row).number()).collect()
}

fn degree(term: &Expr) -> usize {
    if let Node::Binary(Op::Colon, left, _) = &term.node { 1 + degree(left) } else { 1 }
}
