//! Verbs that compute, choose, name and mend the columns of a dataset.

use regex::Regex;

use super::{BY, DATA};
use crate::data::reshape::{self, Direction, Separation, Separator};
use crate::data::{Dataset, Values};
use crate::engine::args::Args;
use crate::engine::output::Output;
use crate::engine::{Example, Param, Takes, Topic, Verb};
use crate::error;
use crate::error::{Error, Result, counted, listing};
use crate::lang::{Expr, Node};
use crate::report::Note;

const MOST_LISTED: usize = 6;
const DIRECTIONS: Takes = Takes::Choice(&["down", "up", "downup", "updown"]);

pub const VERBS: &[Verb] = &[
    Verb {
        name: "mutate",
        about: "Add or replace columns",
        topic: Topic::Data,
        params: &[&[Param::new("...", Takes::Columns, "name = expression; each can use those before it"), BY, DATA]],
        example: Example { data: "mtcars", statements: &["mutate(litres = 235.2 / mpg, cyl = factor(cyl))"] },
        run: mutate,
    },
    Verb {
        name: "select",
        about: "Keep some columns, or leave some out",
        topic: Topic::Data,
        params: &[&[Param::new("...", Takes::Columns, "columns: a, -b, or the range a:c"), DATA]],
        example: Example { data: "mtcars", statements: &["select(mpg:hp, wt, -cyl)"] },
        run: |args| {
            let data = args.data()?;
            let kept = reshape::select(&data, &args.rest()?)?;
            let of = counted(data.columns.len(), "column");
            let line = format!("Kept {} of {of}: {}", kept.columns.len(), listing(kept.names(), MOST_LISTED));
            Ok(Output::changed(line, kept, []))
        },
    },
    Verb {
        name: "rename",
        about: "Rename columns",
        topic: Topic::Data,
        params: &[&[Param::new("...", Takes::Columns, "new = old"), DATA]],
        example: Example { data: "mtcars", statements: &["rename(weight = wt)"] },
        run: |args| {
            let renamings = args.assignments()?;
            let pairs = listing(renamings.iter().map(|(new, old)| format!("{old} to {new}")), MOST_LISTED);
            Ok(Output::changed(format!("Renamed {pairs}"), reshape::rename(&*args.data()?, &renamings)?, []))
        },
    },
    Verb {
        name: "label",
        about: "Give columns the words by which tables and plots name them",
        topic: Topic::Data,
        params: &[&[Param::new("...", Takes::Columns, "column = \"its label\"; \"\" takes the label away"), DATA]],
        example: Example { data: "wheat2", statements: &["label(yield = \"Grain yield (bu/ac)\")"] },
        run: |args| {
            let data = args.data()?;
            let labels = labels(args, &data)?;
            let said = labels.iter().map(|(position, label)| {
                let label = label.as_ref().map_or("by its name".into(), |label| format!("\"{label}\""));
                format!("{} {label}", data.columns[*position].name())
            });
            Ok(Output::changed(
                format!("Labelled {}", listing(said, MOST_LISTED)),
                reshape::label(&data, &labels, args.progress)?,
                [],
            ))
        },
    },
    Verb {
        name: "fill",
        about: "Fill missing values with the one above, as in a field book that names each site once",
        topic: Topic::Data,
        params: &[&[
            Param::new("...", Takes::Columns, "the columns, chosen as in select"),
            Param::new(".direction", DIRECTIONS, "which way values are carried; down if left out"),
            Param::new("direction", DIRECTIONS, "the same"),
            BY,
            DATA,
        ]],
        example: Example { data: "meuse", statements: &["fill(om, .direction = \"downup\", by = soil)"] },
        run: fill,
    },
    Verb {
        name: "separate",
        about: "Split a column of text into several",
        topic: Topic::Data,
        params: &[&[
            Param::new("col", Takes::Columns, "the column"),
            Param::new("into", Takes::Value, "the new columns: c(\"dose\", \"water\"); NA leaves a piece out"),
            Param::new(
                "sep",
                Takes::Value,
                "a regular expression, or places to cut; left out, all but letters and digits",
            ),
            Param::new("remove", Takes::Flag, "drop the column that is split; TRUE if left out"),
            Param::new("convert", Takes::Flag, "make numbers or logicals of the columns that hold only those"),
            Param::new(
                "extra",
                Takes::Choice(&["warn", "drop", "merge"]),
                "what becomes of pieces beyond the last column",
            ),
            Param::new(
                "fill",
                Takes::Choice(&["warn", "right", "left"]),
                "which columns are missing if pieces are too few",
            ),
            DATA,
        ]],
        example: Example {
            data: "severity",
            statements: &[
                "data.frame(code = c(\"N0_dry\", \"N60_wet\"))",
                "separate(code, into = c(\"dose\", \"water\"))",
            ],
        },
        run: |args| {
            let data = args.data()?;
            let position = reshape::position(&data, args.expr("col")?)?;
            let how = separation(args)?;
            let (split, notes) = reshape::separate(&data, position, &how, args.progress)?;
            let into = listing(how.into.iter().flatten(), MOST_LISTED);
            Ok(Output::changed(format!("Split {} into {into}", data.columns[position].name()), split, notes))
        },
    },
];

fn mutate(args: &Args) -> Result<Output> {
    let old = args.data()?;
    let mut data = Dataset::clone(&old);
    let groups = args.groups(&data)?;
    let mut names = indexmap::IndexSet::new();
    for (name, expr) in args.assignments()? {
        data.set(args.on_groups(Some(&data), groups.as_ref(), |scope| reshape::compute(name, expr, scope))?);
        names.insert(name);
    }
    let mut added = Vec::new();
    let mut replaced = Vec::new();
    let mut notes = Vec::new();
    for (position, column) in data.columns.iter().enumerate().filter(|(_, column)| names.contains(column.name())) {
        let column = column.load(args.progress)?;
        let gaps = Some(column.values.count_missing()).filter(|&count| count > 0);
        let gaps = gaps.map_or(String::new(), |count| format!(", {count} missing"));
        let said = format!("{} ({}{gaps})", column.name, column.values.type_name());
        let before = old.columns.get(position);
        if before.is_some() { &mut replaced } else { &mut added }.push(said);
        if let Some(label) =
            before.and_then(|old| old.loaded()?.schema.label.as_ref()).filter(|_| column.schema.label.is_none())
        {
            notes.push(Note::info("label_dropped", format!("`{}` is no longer labelled \"{label}\"", column.name)));
        }
    }
    let line = match [added, replaced].map(|names| listing(names, MOST_LISTED)) {
        [added, replaced] if replaced.is_empty() => format!("Added {added}"),
        [added, replaced] if added.is_empty() => format!("Replaced {replaced}"),
        [added, replaced] => format!("Added {added}; replaced {replaced}"),
    };
    Ok(Output::changed(line, data, notes))
}

/// The position of each column that `label` names, and its new label.
pub fn labels(args: &Args, data: &Dataset) -> Result<Vec<(usize, Option<String>)>> {
    let label = |(name, expr): (&str, &Expr)| {
        let position = data.position(name).ok_or_else(|| Error::unknown("column", name, data.names()).at(expr.span))?;
        let text = match (&expr.node, expr.as_name()) {
            (Node::Missing, _) | (_, Some("NULL")) => String::new(),
            _ => args.word(expr)?,
        };
        Ok((position, Some(text.trim().to_owned()).filter(|text| !text.is_empty())))
    };
    args.assignments()?.into_iter().map(label).collect()
}

/// The ways in which `fill` carries values, in turn.
pub fn directions(args: &Args) -> Result<&'static [Direction]> {
    Ok(match args.choice(".direction")?.or(args.choice("direction")?) {
        Some("up") => &[Direction::Up],
        Some("downup") => &[Direction::Down, Direction::Up],
        Some("updown") => &[Direction::Up, Direction::Down],
        _ => &[Direction::Down],
    })
}

fn fill(args: &Args) -> Result<Output> {
    let data = args.data()?;
    let chosen = reshape::positions(&data, &args.rest()?)?;
    if chosen.is_empty() {
        return Err(error!("`fill` needs a column").hint("as in fill(site, block)"));
    }
    let groups = args.groups(&data)?;
    let mut columns = data.columns.clone();
    for &direction in directions(args)? {
        for &position in &chosen {
            columns[position] =
                reshape::fill(columns[position].load(args.progress)?, direction, groups.as_ref(), args.progress)?
                    .into();
        }
    }
    let filled = data.with_columns(columns);
    let gaps = |data: &Dataset| {
        chosen.iter().filter_map(|&at| data.columns[at].loaded()).map(|own| own.values.count_missing()).sum::<usize>()
    };
    let left = gaps(&filled);
    let names = listing(chosen.iter().map(|&position| data.columns[position].name()), MOST_LISTED);
    let mut line = format!("Filled {} of {names}", counted(gaps(&data) - left, "value"));
    line.extend((left > 0).then(|| format!("; {left} still missing")));
    Ok(Output::changed(line, filled, []))
}

pub fn separation(args: &Args) -> Result<Separation> {
    let given = args.expr("into")?;
    let name = |item: &Expr| if item.node == Node::Missing { Ok(None) } else { args.word(item).map(Some) };
    let into: Vec<Option<String>> = match given.as_call("c") {
        Some(_) => given.items().into_iter().map(name).collect::<Result<_>>()?,
        None => args.on(None, |scope| scope.texts(given))?.into_iter().map(Some).collect(),
    };
    if into.iter().all(Option::is_none) || into.iter().flatten().any(String::is_empty) {
        return Err(error!("`into` needs the names of the new columns").at(given.span));
    }
    let extra = args.choice("extra")?.unwrap_or("warn");
    let fill = args.choice("fill")?.unwrap_or("warn");
    Ok(Separation {
        separator: separator(args, into.len())?,
        into,
        removes_source: args.flag("remove")? != Some(false),
        converts: args.flag("convert")? == Some(true),
        merges_extra: extra == "merge",
        fills_left: fill == "left",
        warns_of_extra: extra == "warn",
        warns_of_few: fill == "warn",
    })
}

fn separator(args: &Args, pieces: usize) -> Result<Separator> {
    let usual = Expr::text(r"[^\p{L}\p{N}]+");
    let given = args.get("sep").unwrap_or(&usual);
    if !matches!(given.node, Node::Text(_))
        && let Values::Number(places) = args.on(None, |scope| scope.eval(given))?
    {
        if places.len() + 1 != pieces || places.iter().any(|place| place.fract() != 0.0) {
            let wanted = counted(pieces - 1, "whole number");
            return Err(error!("for {}, `sep` needs {wanted}", counted(pieces, "piece")).at(given.span));
        }
        return Ok(Separator::Places(places.iter().map(|&place| place as isize).collect()));
    }
    let text = args.word(given)?;
    let literal = format!("for these very characters, write {}", Expr::text(regex::escape(&text)));
    match Regex::new(&text) {
        Ok(pattern) if text != "." && !pattern.is_match("") => Ok(Separator::Pattern(pattern)),
        Ok(_) if text.is_empty() => Err(error!("`sep` is empty").hint("numbers give the places to cut").at(given.span)),
        Ok(_) => Err(error!("as a regular expression, {given} matches everywhere").hint(literal).at(given.span)),
        Err(cause) => {
            let cause = cause.to_string();
            let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Err(error!("{given} is not a regular expression: {cause}").hint(literal).at(given.span))
        }
    }
}
