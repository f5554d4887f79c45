//! Verbs that fit models.

use std::sync::{Arc, LazyLock};

use super::places::required_coordinates;
use super::traits::{traits, without_in_dot};
use crate::analysis::Named;
use crate::analysis::dose::{self, Ranking};
use crate::analysis::groups::{self, Members};
use crate::data::{Dataset, Groups};
use crate::design::{with_matrix_columns, with_term};
use crate::engine::args::Args;
use crate::engine::output::Output;
use crate::engine::{Group, Object, Topic, Verb, fits};
use crate::error;
use crate::error::Result;
use crate::lang::{Arg, Expr, Op, number_text};
use crate::model::censoring::with_explicit_event;
use crate::model::dose::require_doses;
use crate::model::kinds::{self, Arguments, KINDS, ModelKind};
use crate::model::{Coordinates, Parts, SearchPath, Spec};

/// A verb for each kind of model.
pub static VERBS: LazyLock<Vec<Verb>> = LazyLock::new(|| {
    let verb = |&&ModelKind { verb: name, about, params, example, .. }: &&ModelKind| Verb {
        name,
        about,
        topic: Topic::Fitting,
        params,
        example,
        run: fit,
    };
    KINDS.iter().map(verb).collect()
});

impl Arguments for Args<'_> {
    fn given(&self, param: &str) -> Option<&Expr> {
        self.get(param)
    }

    fn required(&self, param: &str) -> Result<&Expr> {
        self.expr(param)
    }

    fn choice(&self, param: &str) -> Result<Option<&'static str>> {
        Args::choice(self, param)
    }

    fn flag(&self, param: &str) -> Result<Option<bool>> {
        Args::flag(self, param)
    }

    fn number(&self, param: &str, wanted: &str, test: &dyn Fn(f64) -> bool) -> Result<Option<f64>> {
        self.number_that(param, wanted, test)
    }

    fn count(&self, param: &str, least: usize) -> Result<Option<usize>> {
        Args::count(self, param, least)
    }

    fn evaluate(&self, expr: &Expr) -> Result<f64> {
        self.on(Some(&*self.data()?), |scope| scope.number(expr))
    }

    fn evaluate_all(&self, expr: &Expr) -> Result<Vec<f64>> {
        let values = self.on(Some(&*self.data()?), |scope| scope.numbers(expr))?;
        if values.len() > 1 { Ok(values.to_vec()) } else { Ok(vec![self.evaluate(expr)?]) }
    }

    fn word(&self, expr: &Expr) -> Result<String> {
        Args::word(self, expr)
    }

    fn coordinates(&self) -> Result<Coordinates> {
        required_coordinates(self)
    }
}

/// Numbers of rows of the source, in rising order.
pub fn row_numbers(args: &Args, expr: &Expr, rows_read: usize) -> Result<Vec<usize>> {
    let numbers = args.on(None, |scope| scope.numbers(expr))?;
    if let Some(row) = numbers.iter().find(|row| row.fract() != 0.0 || !(1.0..=rows_read as f64).contains(*row)) {
        return Err(error!("there is no row {}: the data was read with {rows_read}", number_text(*row)).at(expr.span));
    }
    Ok(numbers.iter().map(|&row| row as usize).collect::<std::collections::BTreeSet<_>>().into_iter().collect())
}

/// With any argument `offset` as its last term.
fn formula(args: &Args) -> Result<Expr> {
    let formula = args.expr("formula")?;
    let (Some((Some(left), right)), Some(offset)) = (formula.as_formula(), args.get("offset")) else {
        return Ok(formula.clone());
    };
    let right = with_term(right, Expr::call("offset", [offset.clone()]));
    Ok(Expr { span: formula.span, ..Expr::binary(Op::Tilde, left.clone(), right) })
}

fn search_of(args: &Args, chosen: &Expr) -> Result<Arc<SearchPath>> {
    let search = fits::model(args.workspace, Some(chosen), args.progress)?.model.spec.search.clone();
    search.ok_or_else(|| error!("`{chosen}` did not come from step() or subsets()").at(chosen.span))
}

pub fn spec(args: &Args, parts: Parts) -> Result<Spec> {
    Ok(Spec {
        parts,
        formula: formula(args)?,
        weights: args.get("weights").cloned(),
        subset: args.get("subset").cloned(),
        excluded: args
            .call
            .optional("exclude", |rows| row_numbers(args, rows, args.data()?.rows_read))?
            .unwrap_or_default(),
        complete: args.get("complete").into_iter().flat_map(Expr::items).cloned().collect(),
        contrasts: kinds::contrasts(args)?,
        search: args.call.optional("search", |chosen| search_of(args, chosen))?,
        level: args.level()?.unwrap_or(Spec::DEFAULT_LEVEL),
        environment: args.environment(),
        matrix: None,
    })
}

fn fit(args: &Args) -> Result<Output> {
    let kind = kinds::find(args.verb.name).ok_or_else(|| error!("`{}` is not a kind of model", args.verb.name))?;
    let mut spec = spec(args, (kind.parse)(args)?)?;
    let data = args.data()?;
    if spec.parts.curve.is_none() {
        spec.formula =
            args.on(Some(&data), |scope| Ok(with_explicit_event(&with_matrix_columns(&spec.formula, scope), scope)))?;
    }
    let by = args.get("by").filter(|_| spec.parts.independent_by().is_none());
    let groups = by.map_or(Ok(None), |_| args.groups(&data))?;
    match (traits(args, &spec, &data)?, groups) {
        (None, None) => Ok(Arc::new(spec.fit(&data, args.progress)?).into()),
        (traits, groups) => fit_set(args, spec, traits, groups, data),
    }
}

/// A fit for each response, within each group.
fn fit_set(
    args: &Args,
    spec: Spec,
    traits: Option<Vec<(String, Spec)>>,
    groups: Option<Groups>,
    data: Arc<Dataset>,
) -> Result<Output> {
    let joined = |parts: [&str; 2]| parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(":");
    let has_traits = traits.is_some();
    let heading =
        joined([if has_traits { "trait" } else { "" }, &groups.as_ref().map(Groups::name).unwrap_or_default()]);
    let mut specs = traits.unwrap_or_else(|| vec![(String::new(), spec.clone())]);
    // A key is constant within its group, so `.` does not stand for it.
    let keys = groups.iter().flat_map(|groups| &groups.keys).map(|key| key.name.as_str());
    let keys: Vec<&str> = keys.filter(|key| data.find(key).is_some()).collect();
    specs.iter_mut().for_each(|(_, own)| own.formula = without_in_dot(&own.formula, keys.clone()));

    if spec.parts.dose.is_some() && groups.is_some() && !has_traits {
        require_doses(&spec, &data, args.progress)?;
    }

    let (known, dropped) = groups.as_ref().map_or((vec![(String::new(), 0)], None), groups::known_groups);
    let jobs = specs
        .iter()
        .flat_map(|(name, own)| known.iter().map(move |(label, group)| (joined([name, label]), (own, *group))));
    let jobs: Vec<(String, (&Spec, usize))> = jobs.collect();
    args.progress.stage("fitting each member", jobs.len());
    let Members { answers, failures } =
        Members::gather(&jobs, "not fitted", args.progress, |&(own, group), progress| match &groups {
            Some(groups) => own.fit(&groups::part(&data, groups, group, progress)?, progress),
            None => own.fit(&data, progress),
        })?;
    let members: Vec<Named> = answers.into_iter().map(|(name, model)| Named { name, model: Arc::new(model) }).collect();

    let fitted = &members[0].model.spec.formula;
    let formula = match (spec.formula.as_formula(), fitted.as_formula()) {
        (Some((Some(left), _)), Some((_, right))) if has_traits => {
            Expr::binary(Op::Tilde, left.detached(), right.clone())
        }
        _ => fitted.clone(),
    };
    let by = args.get("by").filter(|_| groups.is_some()).map(|by| Arg::named("by", by.detached()));
    let control =
        spec.parts.dose.as_ref().and_then(|dose| Some(Arg::named("control", Expr::text(dose.control.as_ref()?))));
    let call =
        Expr::call(spec.parts.verb(), [formula.into()].into_iter().chain(spec.options()).chain(by).chain(control));
    let mut report = groups::report(call.to_string(), &heading, &members, &failures);
    if let Some(ranking) = Ranking::new(&members) {
        report = dose::of_groups(report, ranking, &heading, &failures)?;
    }
    let report = report.notes(dropped);
    Ok(Output::new(
        Object::Group(Arc::new(Group { members, failures, heading, call, data, are_rivals: false })),
        report,
    ))
}
