//! Verbs that change what a row stands for: summaries and pivots.

use super::{BY, DATA};
use crate::analysis::overview::{self, size};
use crate::data::Dataset;
use crate::data::reshape::{self, Widening};
use crate::engine::args::Args;
use crate::engine::output::Output;
use crate::engine::{Example, Object, Param, Takes, Topic, Verb};
use crate::error;
use crate::error::{Error, Result, counted, listing};
use crate::lang::Expr;

pub const VERBS: &[Verb] = &[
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
            let names = args.text("names_to")?.unwrap_or("name".into());
            let values = args.text("values_to")?.unwrap_or("value".into());
            let long = reshape::pivot_longer(&data, &chosen, &names, &values, args.progress)?;
            let line =
                format!("Stacked {} into {names} and {values}: {}", counted(chosen.len(), "column"), size(&long));
            Ok(Output::changed(line, long, []))
        },
    },
    Verb {
        name: "pivot_wider",
        about: "Spread a column over several, one for each value of another",
        topic: Topic::Data,
        params: &[&[
            Param::new("names_from", Takes::Columns, "the columns that name the new ones; name if left out"),
            Param::new("values_from", Takes::Columns, "the columns that fill them; value if left out"),
            Param::new("id_cols", Takes::Columns, "the columns that tell the new rows apart; left out, all the others"),
            Param::new("values_fill", Takes::Value, "for cells that no row gives: 0, or list(count = 0)"),
            Param::new("names_prefix", Takes::Value, "text to put before each new name"),
            Param::new("names_sep", Takes::Value, "text between the parts of a name; \"_\" if left out"),
            Param::new("names_sort", Takes::Flag, "sort the new columns, which are otherwise in order of appearance"),
            DATA,
        ]],
        example: Example {
            data: "wheat2",
            statements: &[
                "pivot_wider(names_from = Block, values_from = yield, id_cols = variety, names_prefix = \"block\")",
            ],
        },
        run: |args| {
            let data = args.data()?;
            let how = widening(args, &data)?;
            let wide = reshape::pivot_wider(&data, &how, args.progress)?;
            let values = listing(how.values_from.iter().map(|&position| data.columns[position].name()), 4);
            let line =
                format!("Spread {values} over {}: {}", listing(wide.names().skip(how.ids.len()), 3), size(&wide));
            Ok(Output::changed(line, wide, []))
        },
    },
];

pub fn widening(args: &Args, data: &Dataset) -> Result<Widening> {
    let chosen = |param: &str, usual: &str| {
        let given = if data.find(usual).is_some() { args.get(param) } else { Some(args.expr(param)?) };
        match reshape::positions(data, &[given.unwrap_or(&Expr::name(usual))])? {
            none if none.is_empty() => Err(error!("`{param}` names no column")),
            positions => Ok(positions),
        }
    };
    let names_from = chosen("names_from", "name")?;
    let values_from = chosen("values_from", "value")?;
    let ids = args.call.optional("id_cols", |ids| reshape::positions(data, &[ids]))?;
    let mut ids = ids.unwrap_or_else(|| (0..data.columns.len()).collect());
    ids.retain(|position| !names_from.contains(position) && !values_from.contains(position));

    let mut fills = vec![None; values_from.len()];
    let single = |expr: &Expr| match args.on(Some(data), |scope| scope.eval(expr))? {
        value if value.len() == 1 => Ok(Some(value)),
        _ => Err(error!("`{expr}` should be a single value").at(expr.span)),
    };
    match args.get("values_fill").map(|fill| (fill, fill.as_call("list"))) {
        Some((_, Some(each))) => {
            let names = || values_from.iter().map(|&position| data.columns[position].name());
            for arg in each {
                let name = arg.name.as_deref().unwrap_or_default();
                let unknown = || Error::unknown("column of `values_from` called", name, names()).at(arg.value.span);
                fills[names().position(|known| known == name).ok_or_else(unknown)?] = single(&arg.value)?;
            }
        }
        Some((fill, None)) => fills.fill(single(fill)?),
        None => {}
    }
    Ok(Widening {
        ids,
        names_from,
        values_from,
        fills,
        prefix: args.text("names_prefix")?.unwrap_or_default(),
        separator: args.text("names_sep")?.unwrap_or("_".into()),
        sorts_names: args.flag("names_sort")? == Some(true),
    })
}
