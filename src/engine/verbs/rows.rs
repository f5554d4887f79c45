//! Verbs that choose and order the rows of a dataset.

use super::{BY, DATA, SEED};
use crate::data::eval::is_by_group;
use crate::data::reshape::{self, Size, Slice};
use crate::data::{Dataset, Groups, Rows, Values};
use crate::engine::args::Args;
use crate::engine::output::Output;
use crate::engine::{Example, Param, Takes, Topic, Verb};
use crate::error;
use crate::error::{Result, counted, listing};
use crate::lang::{Expr, Op};

const SIZE: &[Param] = &[
    Param::new("n", Takes::Value, "how many rows of each group; 1 if left out, and -2 is all but two"),
    Param::new("prop", Takes::Value, "or what share of them, rounded down"),
];
const ORDER: &[Param] = &[Param::new("order_by", Takes::Columns, "the column or expression to rank by")];
const TIES: &[Param] = &[
    Param::new("with_ties", Takes::Flag, "keep every row that ties with the last; TRUE if left out"),
    Param::new("na_rm", Takes::Flag, "never make up the number with missing values, which rank last"),
];

pub const VERBS: &[Verb] = &[
    Verb {
        name: "filter",
        about: "Keep the rows that meet a condition",
        topic: Topic::Data,
        params: &[&[Param::new("...", Takes::Columns, "conditions, all of which must hold"), BY, DATA]],
        example: Example { data: "mtcars", statements: &["filter(cyl < 8 & hp >= 65)"] },
        run: |args| {
            let condition = condition(args)?;
            let data = args.data()?;
            let groups = args.groups(&data)?;
            let kept =
                args.on_groups(Some(&data), groups.as_ref(), |scope| reshape::filter(&data, &condition, scope))?;
            Ok(Output::changed(kept_of(&kept, &data), kept, []))
        },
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
            let sorted = args.on(Some(&data), |scope| reshape::arrange(&data, &keys, scope))?;
            let by = if keys.is_empty() { "nothing".into() } else { listing(&keys, 8) };
            Ok(Output::changed(format!("Sorted {} by {by}", counted(data.rows(), "row")), sorted, []))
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
            Ok(Output::changed(kept_of(&kept, &data), kept, [note]))
        },
    },
    Verb {
        name: "distinct",
        about: "Keep the first of rows that are equal",
        topic: Topic::Data,
        params: &[&[
            Param::new("...", Takes::Columns, "the columns to compare and keep, or name = expression; left out, all"),
            Param::new(".keep_all", Takes::Flag, "keep the other columns too"),
            DATA,
        ]],
        example: Example { data: "mtcars", statements: &["distinct(cyl, gear, .keep_all = TRUE)"] },
        run: distinct,
    },
    Verb {
        name: "slice",
        about: "Keep rows by their positions",
        topic: Topic::Data,
        params: &[&[
            Param::new("...", Takes::Value, "positions in each group, as 1:5; -c(2, 7) leaves those out"),
            BY,
            DATA,
        ]],
        example: Example { data: "mtcars", statements: &["slice(-c(2, 7))"] },
        run: slice,
    },
    Verb {
        name: "slice_head",
        about: "Keep the first rows",
        topic: Topic::Data,
        params: &[SIZE, &[BY, DATA]],
        example: Example { data: "mtcars", statements: &["slice_head(n = 2, by = cyl)"] },
        run: slice,
    },
    Verb {
        name: "slice_tail",
        about: "Keep the last rows",
        topic: Topic::Data,
        params: &[SIZE, &[BY, DATA]],
        example: Example { data: "mtcars", statements: &["slice_tail(prop = 0.25)"] },
        run: slice,
    },
    Verb {
        name: "slice_min",
        about: "Keep the rows with the lowest values",
        topic: Topic::Data,
        params: &[ORDER, SIZE, TIES, &[BY, DATA]],
        example: Example { data: "mtcars", statements: &["slice_min(wt, n = 3)"] },
        run: slice,
    },
    Verb {
        name: "slice_max",
        about: "Keep the rows with the highest values",
        topic: Topic::Data,
        params: &[ORDER, SIZE, TIES, &[BY, DATA]],
        example: Example { data: "wheat2", statements: &["slice_max(yield, n = 3, by = Block)"] },
        run: slice,
    },
    Verb {
        name: "slice_sample",
        about: "Keep rows drawn at random",
        topic: Topic::Data,
        params: &[SIZE, &[Param::new("replace", Takes::Flag, "let a row be drawn again"), SEED, BY, DATA]],
        example: Example { data: "wheat2", statements: &["slice_sample(n = 10, by = Block, seed = 7)"] },
        run: slice,
    },
];

fn kept_of(kept: &Dataset, data: &Dataset) -> String {
    format!("Kept {} of {}", kept.rows(), counted(data.rows(), "row"))
}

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

/// The call without its dataset, as the filters of a dataset list it.
fn step(args: &Args) -> String {
    let given = args.call.expr.as_call(args.verb.name).unwrap_or_default().iter();
    let is_data = |value: &Expr| args.get("data").is_some_and(|data| std::ptr::eq(data, value));
    Expr::call(args.verb.name, given.filter(|arg| !is_data(&arg.value)).cloned()).to_string()
}

/// The keys of `distinct` that are not columns yet, each with its name.
pub fn computed_keys<'a>(args: &Args<'a>, data: &Dataset) -> Vec<(String, &'a Expr)> {
    let computed = args.call.rest.iter().filter(|arg| arg.name.is_some() || !is_choice(&arg.value, data));
    computed.map(|arg| (arg.name.clone().unwrap_or_else(|| arg.value.to_string()), &arg.value)).collect()
}

fn is_choice(expr: &Expr, data: &Dataset) -> bool {
    expr.as_name().is_some() || reshape::positions(data, &[expr]).is_ok()
}

/// The data with any computed keys of `distinct`, and the positions of all its keys.
pub fn distinct_keys(args: &Args, data: &Dataset) -> Result<(Dataset, Vec<usize>)> {
    let mut keyed = data.clone();
    for (name, expr) in computed_keys(args, data) {
        keyed.set(args.on(Some(&keyed), |scope| reshape::compute(&name, expr, scope))?);
    }
    let choices = Vec::from_iter(args.call.rest.iter().map(|arg| match &arg.name {
        None if is_choice(&arg.value, data) => arg.value.clone(),
        name => Expr::name(name.clone().unwrap_or_else(|| arg.value.to_string())),
    }));
    let keys = match choices.is_empty() {
        true => (0..data.columns.len()).collect(),
        false => reshape::positions(&keyed, &Vec::from_iter(&choices))?,
    };
    Ok((keyed, keys))
}

fn distinct(args: &Args) -> Result<Output> {
    // Any other name makes a column, so a near miss would pass unnoticed.
    if let Some(arg) = args.call.rest.iter().find(|arg| arg.name.as_deref() == Some("keep_all")) {
        return Err(error!("`keep_all` is written `.keep_all`").at(arg.value.span));
    }
    let (mut data, keys) = distinct_keys(args, &*args.data()?)?;
    if keys.is_empty() {
        return Err(error!("no columns are left"));
    }
    if !args.call.rest.is_empty() {
        keys.iter().try_for_each(|&key| data.columns[key].load(args.progress)?.require_distinct_codes())?;
    }
    let rows = reshape::distinct_rows(&data, &keys, args.progress)?;
    if args.flag(".keep_all")? != Some(true) {
        data = data.with_columns(keys.iter().map(|&key| data.columns[key].clone()).collect::<Vec<_>>());
    }
    let kept = reshape::keep(&data, &rows, &step(args), args.progress)?;
    let line = match data.rows() - kept.rows() {
        0 => format!("{}; none is repeated", kept_of(&kept, &data)),
        repeats => format!("{}, without {}", kept_of(&kept, &data), counted(repeats, "repeat")),
    };
    Ok(Output::changed(line, kept, []))
}

/// The size that a verb of the `slice` family was given.
pub fn slice_size(args: &Args) -> Result<Size> {
    let count = args.number_that("n", "a whole number", |n| n.is_infinite() || n.fract() == 0.0)?;
    match (count, args.number_that("prop", "a finite number", f64::is_finite)?) {
        (Some(_), Some(_)) => Err(error!("`n` and `prop` cannot both be given")),
        (_, Some(share)) => Ok(Size::Share(share)),
        (count, None) => Ok(Size::Count(count.unwrap_or(1.0))),
    }
}

fn slice_asked(args: &Args, data: &Dataset, groups: Option<&Groups>) -> Result<Slice> {
    Ok(match args.verb.name {
        "slice" => {
            let given = Expr { span: args.call.expr.span, ..Expr::vector(args.rest()?.into_iter().cloned()) };
            let slice = |values: Values| match values {
                Values::Number(positions) => Slice::of_positions(&positions),
                _ if values.is_all_missing() => Slice::of_positions(&[]),
                _ => Err(error!("`{given}` is {}, where positions are needed", values.type_phrase())
                    .hint("filter() takes a condition")),
            };
            args.on(Some(data), |scope| match groups.filter(|_| given.any(&is_by_group)) {
                Some(groups) => scope.each_group(&given, groups, |values, _| slice(values)).map(Slice::Each),
                None => slice(scope.eval(&given)?),
            })?
        }
        "slice_head" => Slice::Head(slice_size(args)?),
        "slice_tail" => Slice::Tail(slice_size(args)?),
        "slice_sample" => {
            Slice::Sample { size: slice_size(args)?, replace: args.flag("replace")? == Some(true), seed: args.seed()? }
        }
        verb => {
            let order = args.expr("order_by")?;
            let values = args.on_groups(Some(data), groups, |scope| {
                let values = scope.column(order)?;
                scope.refuse_stray_cell(order, &values).map(|()| values)
            })?;
            Slice::Extreme {
                values,
                size: slice_size(args)?,
                greatest: verb == "slice_max",
                with_ties: args.flag("with_ties")? != Some(false),
                skips_missing: args.flag("na_rm")? == Some(true),
            }
        }
    })
}

/// The rows that a verb of the `slice` family chooses, and the groups from which it does.
pub fn sliced_rows(args: &Args, data: &Dataset) -> Result<(Rows, Option<Groups>)> {
    let groups = args.groups(data)?;
    Ok((slice_asked(args, data, groups.as_ref())?.rows(data, groups.as_ref(), args.progress)?, groups))
}

fn slice(args: &Args) -> Result<Output> {
    let data = args.data()?;
    let (rows, groups) = sliced_rows(args, &data)?;
    let kept = reshape::keep(&data, &rows, &step(args), args.progress)?;
    let mut line = match kept.origin == data.origin {
        true => kept_of(&kept, &data),
        false => format!("Took {} from {}, with repeats", counted(kept.rows(), "row"), data.rows()),
    };
    line.extend(groups.map(|groups| format!(", in {} of {}", counted(groups.len(), "group"), groups.name())));
    Ok(Output::changed(line, kept, []))
}
