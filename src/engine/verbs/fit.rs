//! Verbs that fit models.

use std::sync::Arc;

use super::{DATA, MODEL};
use crate::analysis::plots;
use crate::data::Dataset;
use crate::data::eval::Scope;
use crate::design::{Formula, update_formula};
use crate::engine::args::Args;
use crate::engine::verb::Output;
use crate::engine::{Example, Object, Param, Takes, Topic, Verb, find_verb};
use crate::error;
use crate::error::Result;
use crate::lang::{Arg, Expr};
use crate::model::{Kind, Model, Spec};

const FORMULA: Param = Param::new("formula", Takes::Columns, "response ~ terms");
const SAMPLE: &[Param] = &[
    DATA,
    Param::new("subset", Takes::Columns, "a condition that picks the rows"),
    Param::new("weights", Takes::Columns, "the precision of each row; zero leaves it out"),
    Param::new("level", Takes::Value, "of the confidence intervals; 0.95 if left out"),
];

pub const VERBS: &[Verb] = &[
    Verb {
        name: "lm",
        about: "Fit a linear model",
        topic: Topic::Fitting,
        params: &[&[FORMULA], SAMPLE],
        example: Example { data: "mtcars", statements: &["lm(log(mpg) ~ wt * factor(am))"] },
        run: |args| fit(args, Kind::Lm),
    },
    Verb {
        name: "update",
        about: "Fit a model again with a change, on the data that it was fitted on",
        topic: Topic::Fitting,
        params: &[&[
            MODEL,
            Param::new("formula", Takes::Columns, "the new formula, in which . stands for that side of the old"),
            Param::new("...", Takes::Columns, "arguments of the fit to set; NA takes one away"),
        ]],
        example: Example { data: "severity", statements: &["m = lm(disease ~ .)", "update(m, . ~ . - rainfall)"] },
        run: update,
    },
    Verb {
        name: "summary",
        about: "Show a fit's report again",
        topic: Topic::Asking,
        params: &[&[MODEL]],
        example: Example { data: "severity", statements: &["m = lm(disease ~ .)", "summary(m)"] },
        run: |args| {
            let named = args.model()?;
            let stored = args.workspace.get(&named.name).map(|item| item.report.clone());
            Ok(Arc::unwrap_or_clone(stored.unwrap_or_else(|| Output::from(named.model).item.report)).into())
        },
    },
];

impl From<Arc<Model>> for Output {
    fn from(model: Arc<Model>) -> Output {
        let subject = model.clone();
        let report = model.summary().figure(move |progress| plots::first_look(&subject, progress));
        Output::new(Object::Model(model), report)
    }
}

pub fn spec(args: &Args, kind: Kind) -> Result<Spec> {
    Ok(Spec {
        kind,
        formula: args.expr("formula")?.clone(),
        weights: args.get("weights").cloned(),
        subset: args.get("subset").cloned(),
        level: args.level()?.unwrap_or(Spec::DEFAULT_LEVEL),
        environment: Arc::new(args.workspace.clone()),
    })
}

fn fit(args: &Args, kind: Kind) -> Result<Output> {
    Ok(Arc::new(spec(args, kind)?.fit(&args.data()?, args.progress)?).into())
}

fn update(args: &Args) -> Result<Output> {
    let model = args.model()?.model;
    let mut options = model.spec.options();
    for change in &args.call.rest {
        if change.name.is_none() {
            return Err(error!("`update` has no place for `{change}`").at(change.value.span));
        }
        options.retain(|option| option.name != change.name);
        options.extend((change.value != Expr::number(f64::NAN)).then(|| Arg::clone(change)));
    }
    let formula = args.call.optional("formula", |change| update_formula(&model.spec.formula, change))?;
    let data = working_data(args, &model, formula.iter().chain(options.iter().map(|option| &option.value)));
    let has_new_data = options.iter().any(|option| option.name.as_deref() == Some("data"));
    let formula = match formula {
        Some(formula) if !has_new_data => {
            Formula::new(&formula, &Scope::new(Some(&data), args.workspace, args.progress))?.to_expr()
        }
        other => other.unwrap_or_else(|| model.spec.formula.clone()),
    };
    let name = model.spec.kind.verb();
    let call = Expr::call(name, std::iter::once(formula.into()).chain(options));
    let verb = find_verb(name).ok_or_else(|| error!("a fit by {name} cannot be updated"))?;
    Args::run_on(verb, &call, Some(data), args.workspace, args.progress)
}

/// The model's own data, with any columns that `exprs` name and that have been added to the current dataset since.
fn working_data<'a>(args: &Args, model: &Model, exprs: impl Iterator<Item = &'a Expr>) -> Arc<Dataset> {
    let mut data = model.data().clone();
    let Some(current) = args.workspace.data().filter(|current| current.origin == data.origin) else { return data };
    for name in exprs.flat_map(Expr::names) {
        if data.find(name).is_none()
            && let Some(column) = current.find(name)
            && let Some(rows) = current.positions_of(&data)
        {
            Arc::make_mut(&mut data).set(column.take(&rows));
        }
    }
    data
}
