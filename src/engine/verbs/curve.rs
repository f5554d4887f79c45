//! Verbs that fit nonlinear curves.

use std::sync::Arc;

use super::BY;
use super::fit;
use super::look::{LOOK, drawn};
use super::traits::traits;
use crate::analysis::groups::{Failure, Members};
use crate::analysis::growth::{self, Growth, Maximum, Options, SHAPE_NAMES, SHAPES};
use crate::analysis::{Named, plots};
use crate::data::Groups;
use crate::engine::args::Args;
use crate::engine::output::Output;
use crate::engine::{Example, Group, Object, Param, Takes, Topic, Verb, sets};
use crate::error::Result;
use crate::lang::{Arg, Expr, Node};
use crate::model::kinds::{CURVE, SAMPLE, start_and_bounds};
use crate::model::{Parts, Spec, nls};
use crate::progress::Progress;
use crate::report::{Report, Stat};

pub const VERBS: &[Verb] = &[
    Verb {
        name: "growth",
        about: "Fit disease progress curves, and rank them on the scale of the disease",
        topic: Topic::Fitting,
        params: &[
            &[
                Param::new("formula", Takes::Columns, "disease ~ time"),
                Param::new(
                    "models",
                    Takes::Choice(&SHAPE_NAMES),
                    "which curves; left out, all, but for the Weibull if linearized",
                ),
                Param::new(
                    "method",
                    Takes::Choice(&["nls", "linear"]),
                    "least squares on the scale of y, or a line through its transform",
                ),
                Param::new(
                    "max",
                    Takes::Value,
                    "the level that the epidemic approaches, or \"fit\"; left out, 1, or 100 for percentages",
                ),
                Param::new("epsilon", Takes::Value, "how far linearizing moves 0 and 1 in; 0.0001 if left out"),
                BY,
            ],
            SAMPLE,
        ],
        example: Example { data: "disease_progress", statements: &["g = growth(prop ~ dai)", "summary(g$logistic)"] },
        run: growth,
    },
    Verb {
        name: "sketch",
        about: "Draw a curve at its starting values over the data, without fitting it",
        topic: Topic::Plotting,
        params: &[
            &[CURVE, Param::new("start", Takes::Value, "a value for each parameter: list(a = 1, b = 0.1)")],
            SAMPLE,
            LOOK,
        ],
        example: Example {
            data: "pressure",
            statements: &["sketch(pressure ~ a * exp(b * temperature), start = list(a = 1, b = 0.018))"],
        },
        run: |args| {
            let spec = fit::spec(args, Parts::linear())?;
            let limits = start_and_bounds(args)?;
            let data = args.data()?;
            let sketch = args.on(Some(&data), |scope| nls::sketch(&spec, &limits, &data, scope))?;
            let report = Report::default()
                .stats([Stat::new("rss", "RSS", sketch.rss)])
                .with_result(nls::StartingRss(sketch.rss));
            drawn(args, report, plots::sketch(sketch).into())
        },
    },
];

fn growth(args: &Args) -> Result<Output> {
    let is_linearized = args.choice("method")? == Some("linear");
    let names = args.call.optional("models", |models| {
        models.items().into_iter().map(|name| args.choose("models", name)).collect::<Result<Vec<_>>>()
    })?;
    let names = names
        .filter(|names| !names.is_empty())
        .unwrap_or_else(|| SHAPE_NAMES[..if is_linearized { 4 } else { 5 }].to_vec());
    let max = match args.text("max")? {
        None => Maximum::Whole,
        Some(word) if word == "fit" => Maximum::Fitted,
        Some(_) => Maximum::Fixed(
            args.number_that("max", "positive, or \"fit\"", |max| max.is_normal() && max > 0.0)?.unwrap_or(1.0),
        ),
    };
    let options = Options {
        shapes: names
            .into_iter()
            .collect::<indexmap::IndexSet<_>>()
            .iter()
            .flat_map(|name| SHAPES.iter().find(|shape| shape.name == *name))
            .collect(),
        is_linearized,
        max,
        epsilon: args
            .number_that("epsilon", "between 0 and 0.1", |epsilon| 0.0 < epsilon && epsilon < 0.1)?
            .unwrap_or(1e-4),
    };
    let spec = fit::spec(args, Parts::linear())?;
    let data = args.data()?;
    let groups = args.groups(&data)?;
    let curves = |spec: &Spec, progress: &Progress| growth::growth(spec, &options, &data, groups.as_ref(), progress);
    let traits = traits(args, &spec, &data)?;
    let are_rivals = groups.is_none() && traits.is_none();
    let heading = match (&traits, &groups) {
        (Some(_), _) => "trait".into(),
        (None, groups) => groups.as_ref().map_or("model".into(), Groups::name),
    };
    let Growth { curves: members, failures, mut report } = match traits {
        None => curves(&spec, args.progress)?,
        Some(traits) => {
            args.progress.stage("fitting each member", traits.len());
            let Members { answers, mut failures } = Members::gather(&traits, "not fitted", args.progress, curves)?;
            let mut members = Vec::new();
            let mut reports = Members { answers: Vec::new(), failures: failures.clone() };
            for (label, Growth { curves: own, failures: of_groups, report }) in answers {
                failures.extend(
                    of_groups.into_iter().map(|own| Failure { label: format!("{label}.{}", own.label), ..own }),
                );
                members.extend(own.into_iter().map(|curve| Named { name: format!("{label}.{}", curve.name), ..curve }));
                reports.answers.push((label, report));
            }
            Growth { curves: members, failures, report: sets::stack(args, &heading, &reports)? }
        }
    };

    let given =
        |name: &'static str| args.get(name).filter(|_| name != "data").map(|value| Arg::named(name, value.detached()));
    let arguments: Vec<Arg> = [spec.formula.detached().into()]
        .into_iter()
        .chain(args.verb.params().skip(1).filter_map(|param| given(param.name)))
        .collect();
    let kept =
        arguments.iter().filter(|arg| !matches!(arg.name.as_deref(), Some("max" | "method" | "epsilon"))).cloned();
    let with_fitted_max = Expr::call("growth", kept.chain([Arg::named("max", Expr::text("fit"))])).to_string();
    report
        .notes
        .iter_mut()
        .filter(|note| note.code == "curve_misfit")
        .for_each(|note| note.remedy = Some(with_fitted_max.clone()));
    let call: Expr = Node::Call("growth".into(), arguments).into();
    report.lead.insert(0, std::mem::replace(&mut report.title, call.to_string()) + ".");
    Ok(Output::new(Object::Group(Arc::new(Group { members, failures, heading, call, data, are_rivals })), report))
}
