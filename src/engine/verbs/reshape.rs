//! Verbs that make a dataset from the current one.

use super::DATA;
use crate::analysis::overview;
use crate::data::{Dataset, reshape};
use crate::engine::{Example, Param, Takes, Topic, Verb};
use crate::error;
use crate::lang::{Expr, Op};

pub const VERBS: &[Verb] = &[
    Verb {
        name: "filter",
        about: "Keep the rows that meet a condition",
        topic: Topic::Data,
        params: &[&[Param::new("...", Takes::Columns, "conditions, all of which must hold"), DATA]],
        example: Example { data: "mtcars", statements: &["filter(cyl < 8 & hp >= 65)"] },
        run: |args| {
            if let Some(arg) = args.call.rest.iter().find(|arg| arg.name.is_some()) {
                return Err(error!("`{arg}` is not a condition").hint("`==` compares").at(arg.value.span));
            }
            let both = |a: Expr, b: Expr| Expr { span: a.span.to(b.span), ..Expr::binary(Op::And, a, b) };
            let condition =
                args.rest()?.into_iter().cloned().reduce(both).ok_or_else(|| error!("`filter` needs a condition"))?;
            let data = args.data()?;
            Ok(args.on(Some(&data), |scope| reshape::filter(&data, &condition, scope))?.into())
        },
    },
    Verb {
        name: "mutate",
        about: "Add or replace columns",
        topic: Topic::Data,
        params: &[&[Param::new("...", Takes::Columns, "name = expression; each can use those before it"), DATA]],
        example: Example { data: "mtcars", statements: &["mutate(litres = 235.2 / mpg, cyl = factor(cyl))"] },
        run: |args| {
            let mut data = Dataset::clone(&*args.data()?);
            for (name, expr) in args.assignments()? {
                data.set(args.on(Some(&data), |scope| reshape::compute(name, expr, scope))?);
            }
            Ok(data.into())
        },
    },
    Verb {
        name: "select",
        about: "Keep some columns, or leave some out",
        topic: Topic::Data,
        params: &[&[Param::new("...", Takes::Columns, "columns: a, -b, or the range a:c"), DATA]],
        example: Example { data: "mtcars", statements: &["select(mpg:hp, wt, -cyl)"] },
        run: |args| Ok(reshape::select(&*args.data()?, &args.rest()?)?.into()),
    },
    Verb {
        name: "rename",
        about: "Rename columns",
        topic: Topic::Data,
        params: &[&[Param::new("...", Takes::Columns, "new = old"), DATA]],
        example: Example { data: "mtcars", statements: &["rename(weight = wt)"] },
        run: |args| Ok(reshape::rename(&*args.data()?, &args.assignments()?)?.into()),
    },
    Verb {
        name: "head",
        about: "Show the first rows",
        topic: Topic::Exploring,
        params: &[&[Param::new("n", Takes::Value, "how many; 6 if left out"), DATA]],
        example: Example { data: "mtcars", statements: &["head(3)"] },
        run: |args| Ok(overview::head(&*args.data()?, args.count("n", 0)?.unwrap_or(6)).into()),
    },
];
