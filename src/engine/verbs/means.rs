//! Verbs that give adjusted means, of fixed terms and of random ones.

use super::MODEL;
use super::ask::{LEVEL, crossed};
use super::look::{LOOK, restyled};
use crate::analysis::heritability::heritability;
use crate::analysis::means::{Adjustment, Best, Planned, Request, means, table};
use crate::data::{Column, Dataset};
use crate::engine::args::Args;
use crate::engine::output::Output;
use crate::engine::{Example, Object, Param, Takes, Topic, Verb, sets};
use crate::error;
use crate::error::Result;
use crate::lang::{Arg, Expr};
use crate::model::Model;
use crate::progress::Progress;

const WHICH: &[Param] = &[
    MODEL,
    Param::new("factor", Takes::Columns, "a factor of the model, c(a, b) for their combinations, or a number in at"),
    Param::new("by", Takes::Columns, "factors, or numbers in at, within whose levels to compare"),
];
const HOW: &[Param] = &[
    LEVEL,
    Param::new(
        "adjust",
        Takes::Choice(&["tukey", "none", "lsd", "bonferroni", "holm", "sidak"]),
        "for multiple comparisons; lsd is none. Left out, Tukey's method, or Dunnett's against a control",
    ),
    Param::new("at", Takes::Value, "values of other predictors, or of an offset's column: list(x = 10)"),
    Param::new("best", Takes::Choice(&["high", "low"]), "sorts the means, with the best and the letter a at the top"),
];

pub const VERBS: &[Verb] = &[
    Verb {
        name: "means",
        about: "Adjusted means of a factor's levels, with their comparisons, contrasts and LSD",
        topic: Topic::Asking,
        params: &[
            WHICH,
            &[Param::new("control", Takes::Value, "a level to compare each of the others with")],
            HOW,
            &[Param::new("contrasts", Takes::Value, "weights of the levels, as list(name = c(1, 1, -2)), or \"poly\"")],
            LOOK,
        ],
        example: Example { data: "mtcars", statements: &["m = lm(mpg ~ factor(cyl) + wt)", "means(m, cyl)"] },
        run: |args| {
            let model = args.model()?.model;
            let report = means(&model, &request(args, Some(model.data()))?, args.progress)?.report();
            restyled(args, report)
        },
    },
    Verb {
        name: "means_table",
        about: "Means with their letters, p, LSD and CV%, for each trait or group, as papers print them",
        topic: Topic::Asking,
        params: &[WHICH, HOW],
        example: Example {
            data: "mtcars",
            statements: &["m = lm(c(mpg, qsec, hp) ~ factor(cyl) + am)", "means_table(m, cyl)"],
        },
        run: means_table,
    },
    Verb {
        name: "heritability",
        about: "The heritability of a random term, and its BLUPs with their errors",
        topic: Topic::Asking,
        params: &[
            &[MODEL, Param::new("term", Takes::Columns, "the groups of a random term, if the fit has several"), LEVEL],
            LOOK,
        ],
        example: Example {
            data: "wheat2",
            statements: &[
                "m = lmer(yield ~ factor(Block) + latitude + longitude + (1 | variety))",
                "heritability(m, variety)",
            ],
        },
        run: |args| {
            let model = args.model()?.model;
            let given = args.get("term");
            let term = given.map(|term| term.as_text().map_or_else(|| term.to_string(), String::from));
            let level = args.level()?.unwrap_or(model.spec.level);
            restyled(args, heritability(&model, term.as_deref(), level, args.progress)?.report())
        },
    },
];

fn means_table(args: &Args) -> Result<Output> {
    let object = args.fit()?.1.object;
    let request = request(args, object.fitted_data())?;
    let part = |model: &Model, progress: &Progress| means(model, &request, progress)?.part_of_table(progress);
    let report = match object {
        Object::Group(set) => table::of_set(
            &sets::ask_members(&set, args.progress, |member, progress| part(&member.model, progress))?,
            &set.heading,
        ),
        single => table::of_model(part(&single.models()[0].model, args.progress)?),
    };
    Ok(report.into())
}

/// What `means` or `means_table` is asked of a fit to `data`.
pub fn request<'a>(args: &Args<'a>, data: Option<&Dataset>) -> Result<Request<'a>> {
    let control = args.text("control")?;
    let adjustment = match (args.choice("adjust")?, &control) {
        (None, Some(_)) => Adjustment::Dunnett,
        (Some("tukey"), Some(_)) => {
            let error = error!("Tukey's method is for all pairs, not for comparisons with a control");
            return Err(error.hint("leave out `adjust` for Dunnett's").at(args.expr("adjust")?.span));
        }
        (None | Some("tukey"), None) => Adjustment::Tukey,
        (Some("bonferroni"), _) => Adjustment::Bonferroni,
        (Some("holm"), _) => Adjustment::Holm,
        (Some("sidak"), _) => Adjustment::Sidak,
        (Some(_), _) => Adjustment::None,
    };
    Ok(Request {
        factors: crossed(args.expr("factor")?),
        by: args.get("by").map_or(Vec::new(), crossed),
        control,
        adjustment,
        at: held_values(args, data)?,
        contrasts: args.call.optional("contrasts", |contrasts| planned(args, contrasts))?,
        best: args.choice("best")?.map(|best| if best == "high" { Best::High } else { Best::Low }),
        level: args.level()?,
    })
}

/// The columns of `at = list(x = 10)`, whose values may use the data of the fit or of the set, as `mean(x)` does.
pub(super) fn held_values(args: &Args, data: Option<&Dataset>) -> Result<Vec<Column>> {
    let Some(at) = args.get("at") else { return Ok(Vec::new()) };
    let data = args.evaluated.data_of_set.as_deref().or(data);
    let column = |(name, value): (&str, &Expr)| Ok(Column::new(name, args.on(data, |scope| scope.eval(value))?));
    named_items(at, "at", "list(x = 10)")?.into_iter().map(column).collect()
}

fn planned(args: &Args, given: &Expr) -> Result<Planned> {
    if matches!(given.as_text().or(given.as_name()), Some("poly" | "polynomial")) {
        return Ok(Planned::Polynomial);
    }
    let items = named_items(given, "contrasts", "list(name = c(1, 1, -2)), or \"poly\"")?;
    let weights =
        |(name, weights): (&str, &Expr)| Ok((name.to_owned(), args.on(None, |scope| scope.numbers(weights))?.to_vec()));
    items.into_iter().map(weights).collect::<Result<_>>().map(Planned::Weights)
}

/// The items of `list(a = 1, b = 2)`, each with a name of its own.
fn named_items<'a>(list: &'a Expr, param: &str, example: &str) -> Result<Vec<(&'a str, &'a Expr)>> {
    let unnamed = || error!("`{param}` takes values by name").hint(format!("as in {example}")).at(list.span);
    let items = list.as_call("list").or(list.as_call("c")).filter(|items| !items.is_empty()).ok_or_else(unnamed)?;
    let named = |(index, Arg { name, value }): (usize, &'a Arg)| match name.as_deref() {
        Some(own) if items[..index].iter().any(|other| other.name == *name) => {
            Err(error!("`{own}` is given twice").at(value.span))
        }
        Some(own) => Ok((own, value)),
        None => Err(unnamed()),
    };
    items.iter().enumerate().map(named).collect()
}
