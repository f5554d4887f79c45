//! Verbs that make a dataset from the current one.

use super::{BY, DATA};
use crate::analysis::overview;
use crate::data::{Dataset, reshape};
use crate::engine::args::Args;
use crate::engine::output::Output;
use crate::engine::{Example, Object, Param, Takes, Topic, Verb};
use crate::error;
use crate::error::{Result, listing};
use crate::lang::{Arg, Expr, Op};
use crate::report::Note;

pub const VERBS: &[Verb] = &[
    Verb {
        name: "filter",
        about: "Keep the rows that meet a condition",
        topic: Topic::Data,
        params: &[&[Param::new("...", Takes::Columns, "conditions, all of which must hold"), DATA]],
        example: Example { data: "mtcars", statements: &["filter(cyl < 8 & hp >= 65)"] },
        run: |args| {
            let condition = condition(args)?;
            let data = args.data()?;
            Ok(args.on(Some(&data), |scope| reshape::filter(&data, &condition, scope))?.into())
        },
    },
    Verb {
        name: "mutate",
        about: "Add or replace columns",
        topic: Topic::Data,
        params: &[&[Param::new("...", Takes::Columns, "name = expression; each can use those before it"), BY, DATA]],
        example: Example { data: "mtcars", statements: &["mutate(litres = 235.2 / mpg, cyl = factor(cyl))"] },
        run: |args| {
            let mut data = Dataset::clone(&*args.data()?);
            let groups = args.groups(&data)?;
            for (name, expr) in args.assignments()? {
                data.set(args.on_groups(Some(&data), groups.as_ref(), |scope| reshape::compute(name, expr, scope))?);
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
        name: "arrange",
        about: "Sort the rows",
        topic: Topic::Data,
        params: &[&[
            Param::new("...", Takes::Columns, "keys; desc(a) sorts downwards, and missing values come last"),
            DATA,
        ]],
        example: Example { data: "mtcars", statements: &["arrange(cyl, desc(mpg))"] },
        run: |args| {
            let data = args.data()?;
            let keys = args.rest()?;
            Ok(args.on(Some(&data), |scope| reshape::arrange(&data, &keys, scope))?.into())
        },
    },
    Verb {
        name: "drop_na",
        about: "Leave out the rows with missing values",
        topic: Topic::Data,
        params: &[&[Param::new("...", Takes::Columns, "the columns to look at; left out, all of them"), DATA]],
        example: Example { data: "meuse", statements: &["drop_na(om)"] },
        run: |args| {
            let data = args.data()?;
            let (kept, note) = reshape::drop_na(&data, &columns_to_check(args, &data)?, args.progress)?;
            args.note([note]);
            Ok(kept.into())
        },
    },
    Verb {
        name: "summarize",
        about: "Make a dataset with one row for each group",
        topic: Topic::Data,
        params: &[&[Param::new("...", Takes::Columns, "name = summary, such as mean(x) or n()"), BY, DATA]],
        example: Example { data: "wheat2", statements: &["summarize(mean = mean(yield), plots = n(), by = Block)"] },
        run: |args| {
            let data = args.data()?;
            let summaries = args.assignments()?;
            let groups = args.groups(&data)?;
            let summary =
                args.on_groups(Some(&data), groups.as_ref(), |scope| reshape::summarize(&data, &summaries, scope))?;
            let report = overview::summary(&summary, args.progress)?;
            Ok(Output::new(Object::Data(summary.shared()), report))
        },
    },
    Verb {
        name: "pivot_longer",
        about: "Stack several columns into one, with a column that says which each value came from",
        topic: Topic::Data,
        params: &[&[
            Param::new("cols", Takes::Columns, "the columns, chosen as in select: c(a, b), a:c or -id"),
            Param::new("names_to", Takes::Value, "the column for their names; \"name\" if left out"),
            Param::new("values_to", Takes::Value, "the column for their values; \"value\" if left out"),
            DATA,
        ]],
        example: Example {
            data: "meuse",
            statements: &["pivot_longer(cadmium:zinc, names_to = \"metal\", values_to = \"ppm\")"],
        },
        run: |args| {
            let data = args.data()?;
            let chosen = reshape::positions(&data, &[args.expr("cols")?])?;
            let names = args.text("names_to")?;
            let values = args.text("values_to")?;
            Ok(reshape::pivot_longer(
                &data,
                &chosen,
                names.as_deref().unwrap_or("name"),
                values.as_deref().unwrap_or("value"),
                args.progress,
            )?
            .into())
        },
    },
    Verb {
        name: "join",
        about: "Add the columns of another dataset, matching rows by keys; every row of this one stays",
        topic: Topic::Data,
        params: &[&[
            Param::new("other", Takes::Data, "the dataset to look in"),
            Param::new("by", Takes::Columns, "the keys: a, c(a, b) or c(here = there); left out, the names in both"),
            Param::new("multiple", Takes::Flag, "allow repeated keys in the other, with a row for each match"),
            DATA,
        ]],
        example: Example {
            data: "wheat2",
            statements: &[
                "blocks = summarize(typical = median(yield), by = Block)",
                "use(wheat2)",
                "join(blocks, by = Block)",
            ],
        },
        run: join,
    },
];

/// The conditions of `filter`, as one.
pub fn condition(args: &Args) -> Result<Expr> {
    if let Some(arg) = args.call.rest.iter().find(|arg| arg.name.is_some()) {
        return Err(error!("`{arg}` is not a condition").hint("`==` compares").at(arg.value.span));
    }
    let both = |a: Expr, b: Expr| Expr { span: a.span.to(b.span), ..Expr::binary(Op::And, a, b) };
    args.rest()?.into_iter().cloned().reduce(both).ok_or_else(|| error!("`filter` needs a condition"))
}

/// The positions of the columns in which `drop_na` looks.
pub fn columns_to_check(args: &Args, data: &Dataset) -> Result<Vec<usize>> {
    let given = args.rest()?;
    if given.is_empty() { Ok((0..data.columns.len()).collect()) } else { reshape::positions(data, &given) }
}

/// The name of each key on the left and on the right.
pub fn join_keys(args: &Args, left: &Dataset, right: &Dataset) -> Result<Vec<(String, String)>> {
    Ok(match args.get("by") {
        None => left.names().filter(|name| right.find(name).is_some()).map(|name| (name.into(), name.into())).collect(),
        Some(by) => {
            let pair =
                |arg: &Arg| args.word(&arg.value).map(|there| (arg.name.clone().unwrap_or(there.clone()), there));
            by.as_call("c").unwrap_or(&[by.clone().into()]).iter().map(pair).collect::<Result<_>>()?
        }
    })
}

fn join(args: &Args) -> Result<Output> {
    let left = args.data()?;
    let right = args.dataset_of(args.expr("other")?)?;
    let names = join_keys(args, &left, &right)?;
    if names.is_empty() {
        return Err(
            error!("{} and {} share no column", left.name, right.name).hint("name the keys: by = c(here = there)")
        );
    }
    if args.get("by").is_none() {
        args.note([Note::info(
            "join_keys",
            format!("rows are matched by {}", listing(names.iter().map(|pair| &pair.0), 8)),
        )]);
    }
    let keys = names.iter().map(|(here, there)| {
        Ok((
            left.column(here, args.progress)?,
            right.column(there, args.progress).map_err(|error| error.within(&right.name))?,
        ))
    });
    let (joined, notes) = reshape::join(
        &left,
        &right,
        &keys.collect::<Result<Vec<_>>>()?,
        args.flag("multiple")? == Some(true),
        args.progress,
    )?;
    args.note(notes);
    Ok(joined.into())
}
