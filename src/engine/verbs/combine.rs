//! Verbs that make one dataset from several, or from several lists of values.

use std::sync::Arc;

use super::DATA;
use crate::analysis::overview::size;
use crate::data::reshape::{self, Join, Joined, Joining};
use crate::data::{Column, Dataset, Values};
use crate::engine::args::Args;
use crate::engine::output::{Effect, Output};
use crate::engine::{Example, Param, Takes, Topic, Verb};
use crate::error;
use crate::error::{Result, counted, listing};
use crate::lang::{Arg, Expr};
use crate::report::Note;

pub const VERBS: &[Verb] = &[
    Verb {
        name: "join",
        about: "Add the columns of another dataset, matching rows by keys",
        topic: Topic::Data,
        params: &[&[
            Param::new("other", Takes::Data, "the dataset to look in"),
            Param::new("by", Takes::Columns, "the keys: a, c(a, b) or c(here = there); left out, the names in both"),
            Param::new("multiple", Takes::Flag, "allow repeated keys in the other, with a row for each match"),
            Param::new(
                "how",
                Takes::Choice(&["left", "inner", "right", "full", "semi", "anti"]),
                "whose unmatched rows stay; left, this one's, if left out. semi and anti only choose among its rows",
            ),
            Param::new("suffix", Takes::Value, "for a name that both have; c(\"\", \".y\") if left out"),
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
    Verb {
        name: "bind_rows",
        about: "Stack datasets, matching their columns by name",
        topic: Topic::Data,
        params: &[&[
            Param::new("...", Takes::Data, "the datasets; a single one goes below the current one"),
            Param::new(".id", Takes::Value, "a column for their names, as in early = a, or else their positions"),
            DATA,
        ]],
        example: Example {
            data: "mtcars",
            statements: &[
                "light = filter(wt < 2)",
                "heavy = filter(wt > 5, data = mtcars)",
                "bind_rows(light = light, heavy = heavy, .id = \"class\")",
            ],
        },
        run: bind_rows,
    },
    Verb {
        name: "expand.grid",
        about: "Build a dataset of every combination of values, the first varying fastest",
        topic: Topic::Data,
        params: &[&[
            Param::new("...", Takes::Value, "name = values"),
            Param::new("stringsAsFactors", Takes::Flag, "make text a factor, in the order given; TRUE if left out"),
        ]],
        example: Example {
            data: "severity",
            statements: &["expand.grid(dose = c(0, 60, 120), water = c(\"wet\", \"dry\"))"],
        },
        run: expand_grid,
    },
];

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
    let keys = names.iter().map(|(here, there)| {
        Ok((
            left.column(here, args.progress)?,
            right.column(there, args.progress).map_err(|error| error.within(&right.name))?,
        ))
    });
    let joining = joining(args)?;
    let Joined { data, matched, mut notes } =
        reshape::join(&left, &right, &keys.collect::<Result<Vec<_>>>()?, &joining, args.progress)?;
    if args.get("by").is_none() {
        let keys = listing(names.iter().map(|pair| &pair.0), 8);
        notes.insert(0, Note::info("join_keys", format!("rows are matched by {keys}")));
    }
    let rows = counted(left.rows(), "row");
    let line = match joining.how {
        Join::Semi => format!("Kept {} of {rows}, with a partner in {}", data.rows(), right.name),
        Join::Anti => format!("Kept {} of {rows}, without a partner in {}", data.rows(), right.name),
        _ => {
            let added = listing(data.names().skip(left.columns.len()), 6);
            let added = if added.is_empty() { "no column" } else { &added };
            format!("Matched {matched} of {rows} and added {added}: {}", size(&data))
        }
    };
    Ok(Output::changed(line, data, notes))
}

fn joining(args: &Args) -> Result<Joining> {
    let how = match args.choice("how")? {
        Some("inner") => Join::Inner,
        Some("right") => Join::Right,
        Some("full") => Join::Full,
        Some("semi") => Join::Semi,
        Some("anti") => Join::Anti,
        _ => Join::Left,
    };
    let suffixes = match args.get("suffix").map(|given| (given, given.items())) {
        None => [String::new(), ".y".into()],
        Some((_, items)) if items.len() == 2 => [args.word(items[0])?, args.word(items[1])?],
        Some((given, _)) => {
            return Err(error!("`suffix` takes two texts").hint("as in c(\".x\", \".y\")").at(given.span));
        }
    };
    Ok(Joining { how, multiple: args.flag("multiple")? == Some(true), suffixes })
}

/// Whether the dataset `data`, or else the current one, is the first that `bind_rows` stacks.
pub fn stacks_own_data(args: &Args) -> bool {
    args.get("data").is_some() || args.call.rest.len() < 2
}

/// What the column `.id` of `bind_rows` holds for each dataset: its name if all have one, or else its position.
pub fn stacked_ids(args: &Args) -> Vec<String> {
    let names =
        stacks_own_data(args).then_some(None).into_iter().chain(args.call.rest.iter().map(|arg| arg.name.clone()));
    let names: Vec<Option<String>> = names.collect();
    let positions = || (1..=names.len()).map(|position| position.to_string()).collect();
    names.iter().cloned().collect::<Option<_>>().unwrap_or_else(positions)
}

fn bind_rows(args: &Args) -> Result<Output> {
    let mut parts: Vec<(String, Arc<Dataset>)> = Vec::new();
    if stacks_own_data(args) {
        let data = args.data()?;
        parts.push((data.name.clone(), data));
    }
    for Arg { value, .. } in &args.call.rest {
        parts.push((value.to_string(), args.dataset_of(value)?));
    }
    let is_alone = matches!(&parts[..], [(_, a), (_, b)] if Arc::ptr_eq(a, b) && args.get("data").is_none());
    if parts.len() < 2 || (is_alone && stacks_own_data(args)) {
        return Err(error!("`bind_rows` needs two datasets").hint("as in bind_rows(a, b)"));
    }
    let named = Vec::from_iter(parts.iter().map(|(name, data)| (name.as_str(), &**data)));
    let (mut data, notes) = reshape::stack(&named, None, args.progress)?;
    if let Some(id) = args.text(".id")?.filter(|id| !id.is_empty()) {
        reshape::add_id(&mut data, &id, stacked_ids(args).into_iter().zip(parts.iter().map(|(_, data)| data.rows())))?;
    }
    Ok(Output::changed(format!("Stacked {} datasets: {}", parts.len(), size(&data)), data, notes))
}

fn expand_grid(args: &Args) -> Result<Output> {
    let makes_factors = args.flag("stringsAsFactors")? != Some(false);
    let column = |(name, expr): (&str, &Expr)| {
        args.on(args.workspace.data().map(|data| &**data), |scope| {
            let values = scope.eval(expr)?;
            values.as_numbers().map_or(Ok(()), |numbers| scope.require_defined(expr, numbers))?;
            let schema = scope.schema_of(expr, &values);
            let values = match values {
                Values::Text(labels) if makes_factors => {
                    Values::Factor((0..labels.codes.len()).map(|row| labels.get(row)).collect())
                }
                other => other,
            };
            Ok(Column { schema, ..Column::new(name, values) })
        })
    };
    let columns = args.assignments()?.into_iter().map(column).collect::<Result<Vec<_>>>()?;
    let grid = reshape::expand_grid(&columns, args.progress)?;
    let line = format!("Crossed {}: {}", listing(grid.names(), 6), size(&grid));
    Ok(Output::changed(line, grid, []).effect(Effect::Builds))
}
