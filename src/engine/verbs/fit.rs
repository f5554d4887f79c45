//! Verbs that fit models.

use std::sync::{Arc, LazyLock};

use super::places::required_coordinates;
use crate::analysis::{Named, groups};
use crate::engine::args::Args;
use crate::engine::output::Output;
use crate::engine::{Group, Object, Topic, Verb, fits};
use crate::error;
use crate::error::Result;
use crate::lang::{Arg, Expr, Op, number_text};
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
    let right = Expr::binary(Op::Add, right.clone(), Expr::call("offset", [offset.clone()]));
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
    let spec = spec(args, (kind.parse)(args)?)?;
    let data = args.data()?;
    let by = args.get("by").filter(|_| spec.parts.independent_by().is_none());
    let Some((by, groups)) = by.zip(by.map_or(Ok(None), |_| args.groups(&data))?) else {
        return Ok(Arc::new(spec.fit(&data, args.progress)?).into());
    };
    // A key is constant within its group, so `.` does not stand for it.
    let without_keys = |dot: &Expr| {
        groups
            .keys
            .iter()
            .filter(|key| data.find(&key.name).is_some())
            .fold(dot.clone(), |rest, key| Expr::binary(Op::Subtract, rest, Expr::name(&key.name)))
    };
    let within = Spec {
        formula: spec.formula.replace(&|part| (part.as_name() == Some(".")).then(|| without_keys(part))),
        ..spec.clone()
    };
    let (fits, notes) =
        groups::for_each_group(&data, &groups, args.progress, |part, progress| within.fit(part, progress))?;
    let members: Vec<Named> = fits.into_iter().map(|(name, model)| Named { name, model: Arc::new(model) }).collect();
    let shown = Spec { formula: members[0].model.spec.formula.clone(), ..spec };
    let call = Expr::call(
        shown.parts.verb(),
        [shown.formula.clone().into()].into_iter().chain(shown.options()).chain([Arg::named("by", by.detached())]),
    );
    let report = groups::report(call.to_string(), &groups.name(), &members).notes(notes);
    Ok(Output::new(Object::Group(Arc::new(Group { members, call, data, are_rivals: false })), report))
}
