//! The verb that plans the next trial.

use std::hash::{BuildHasher, RandomState};

use crate::analysis::trial::{FieldPlan, layout};
use crate::data::Values;
use crate::engine::args::Args;
use crate::engine::output::{Effect, Output};
use crate::engine::results::stored_or_made;
use crate::engine::{Example, Object, Param, Takes, Topic, Verb};
use crate::error;
use crate::error::Result;
use crate::lang::Expr;

pub const VERBS: &[Verb] = &[Verb {
    name: "layout",
    about: "Plan a trial whose entries are compared most precisely under a spatial correlation",
    topic: Topic::Geostatistics,
    params: &[&[
        Param::new("entries", Takes::Value, "how many, or their names; left out, those of the trial"),
        Param::new("rows", Takes::Value, "of plots"),
        Param::new("columns", Takes::Value, "of plots"),
        Param::new("model", Takes::Value, "a vgm, or a fit by spatial or field; left out, the current model"),
        Param::new(
            "spacing",
            Takes::Value,
            "between plots, or c(between rows, between columns); in km for a model with lonlat",
        ),
        Param::new("seed", Takes::Value, "left out, one is drawn and reported"),
    ]],
    example: Example {
        data: "wheat2",
        statements: &[
            "layout(entries = 12, rows = 8, columns = 6, model = vgm(\"exponential\", psill = 1, range = 2, nugget = 0.3), seed = 1)",
        ],
    },
    run: plan,
}];

fn plan(args: &Args) -> Result<Output> {
    let source = match args.get("model") {
        Some(given) => stored_or_made(args.workspace, given, args.progress)?.object,
        None => args.workspace.model().map_or(Object::Report, |named| Object::Model(named.model)),
    };
    let (mut site_plan, mut names) = match &source {
        Object::Vgm(vgm) => (FieldPlan::new(vgm.as_ref().clone().into()), None),
        Object::Model(model) if let Some(site_plan) = FieldPlan::of(model, args.progress)? => {
            (site_plan, model.trial().map(|trial| trial.names()))
        }
        _ => {
            return Err(error!("a layout needs the correlation of its plots")
                .hint("give model = a vgm, or a fit by field or spatial"));
        }
    };
    let size = |name: &str| args.expr(name).and_then(|_| args.count(name, 1)).map(Option::unwrap_or_default);
    (site_plan.rows, site_plan.columns) = (size("rows")?, size("columns")?);
    match args.read("spacing", |scope, spacing| scope.numbers(spacing))?.as_deref().map(Vec::as_slice) {
        None => {}
        Some(given @ ([_] | [_, _])) if given.iter().all(|step| step.is_normal() && *step > 0.0) => {
            site_plan.spacing = Some([given[0], given[given.len() - 1]]);
        }
        _ => return Err(error!("`spacing` is a positive number, or two").at(args.expr("spacing")?.span)),
    }
    if args.get("entries").is_some() || names.is_none() {
        let given = args.expr("entries")?;
        let values = args.on(args.workspace.data().map(|data| &**data), |scope| {
            let values = scope.eval(given)?;
            scope.require_distinct_codes(given, &values).map(|()| values)
        })?;
        names = Some(match values.as_numbers().map(|numbers| &numbers[..]) {
            Some([_]) => {
                let most = site_plan.rows.saturating_mul(site_plan.columns) as f64;
                let is_count = |count: f64| count.fract() == 0.0 && (2.0..=most.min(1e6)).contains(&count);
                let count = args.number_that("entries", "a count from 2 to that of the plots", is_count)?;
                Values::numbers((1..=count.unwrap_or(2.0) as usize).map(|entry| entry as f64))
            }
            _ => values.take(&values.to_factor().used_in(&crate::data::Rows::All(values.len())).first_rows()),
        });
    }
    let names = names.filter(|names| names.len() > 1).ok_or_else(|| error!("a layout needs at least two entries"))?;
    let seed = if args.get("seed").is_some() { args.seed()? } else { RandomState::new().hash_one(()) % 1_000_000 };
    args.amend("seed", Expr::number(seed as f64));
    let (data, report) = layout(&site_plan, names, seed, args.progress)?;
    Ok(Output::new(Object::Data(data.shared()), report).effect(Effect::Builds))
}
