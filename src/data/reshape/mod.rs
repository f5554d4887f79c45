//! New datasets from old: choosing and computing rows and columns.

mod fill;
mod grid;
mod join;
mod pivot;
mod room;
mod separate;
mod slice;
mod stack;
mod summarize;

pub use super::ranks::ordering;
pub use fill::{Direction, fill};
pub use grid::expand_grid;
pub use join::{Join, Joined, Joining, join};
pub use pivot::{Widening, pivot_longer, pivot_wider};
pub use separate::{Separation, Separator, separate};
pub use slice::{Size, Slice, distinct_rows, keep};
pub use stack::{absent_columns, add_id, require_new_id, stack, stacked_type};
pub use summarize::{spelled_out, summarize};

use std::sync::Arc;

use rayon::prelude::*;
use regex::{Regex, RegexBuilder};

use super::eval::{Scope, is_by_group, is_choice, is_infinite_or_undefined};
use super::{Column, Dataset, Derivation, Groups, Rows, Values, passes};
use crate::error::{Error, Result, counted, listing};
use crate::lang::{Expr, Node, Op};
use crate::progress::Progress;
use crate::report::Note;
use crate::{bail, error};

pub fn filter(data: &Dataset, condition: &Expr, scope: &Scope) -> Result<Dataset> {
    let truth = scope.condition(condition)?;
    let mut kept = data.try_take(&Rows::keeping(truth.len(), |row| truth[row] == 1.0), scope.progress)?;
    kept.filters.push(scope.respell(condition).to_string());
    if kept.rows() == 0 {
        return Err(error!("no rows are left by the filter {}", kept.filters.join(" and ")).at(condition.span));
    }
    let unknown = passes::count(&truth, f64::is_nan);
    if unknown > 0 {
        scope.note(Note::warning(
            "rows_dropped",
            format!("{} left out: {condition} is missing", counted(unknown, "row")),
        ));
    }
    Ok(kept)
}

/// Leaves out the rows that are missing any of the `chosen` columns.
pub fn drop_na(data: &Dataset, chosen: &[usize], progress: &Progress) -> Result<(Dataset, Note)> {
    let mut gappy = Vec::new();
    let mut complete = vec![true; data.rows()];
    for &position in chosen {
        let Column { name, values, .. } = data.columns[position].load(progress)?;
        progress.check()?;
        if values.count_missing() > 0 {
            let rows = complete.par_iter_mut().enumerate().with_min_len(passes::TASK_LENGTH);
            rows.for_each(|(row, is_complete)| *is_complete &= !values.is_missing(row));
            gappy.push(name);
        }
    }
    let names = listing(gappy, 8);
    let mut kept = data.try_take(&Rows::keeping(data.rows(), |row| complete[row]), progress)?;
    let note = match data.rows() - kept.rows() {
        0 => return Ok((kept, Note::info("no_missing", "no value is missing"))),
        _ if kept.rows() == 0 => bail!("no rows are left: each is missing one of {names}"),
        dropped => {
            Note::info("rows_dropped", format!("{} left out, for missing values of {names}", counted(dropped, "row")))
        }
    };
    kept.filters.push(format!("drop_na({names})"));
    Ok((kept, note))
}

/// Sorts by the first key, ties by the next, and so on. `desc(x)` sorts downwards.
pub fn arrange(data: &Dataset, keys: &[&Expr], scope: &Scope) -> Result<Dataset> {
    let mut rows = Rows::All(data.rows());
    for key in keys.iter().rev() {
        let descending = key.as_call("desc").and_then(|args| if let [only] = args { Some(&only.value) } else { None });
        let values = scope.column(descending.unwrap_or(key))?.try_take(&rows, scope.progress)?;
        rows = rows.take(&ordering(&values, descending.is_some(), scope.progress)?);
    }
    data.try_take(&rows, scope.progress)
}

/// A column computed on the scope's dataset.
pub fn compute(name: &str, expr: &Expr, scope: &Scope) -> Result<Column> {
    computed(name, expr, scope.column(expr)?, scope)
}

/// The column that holds `values`, which `expr` has given for each row.
fn computed(name: &str, expr: &Expr, values: Values, scope: &Scope) -> Result<Column> {
    if let Some(numbers) = values.as_numbers().filter(|numbers| passes::count(numbers, is_infinite_or_undefined) > 0) {
        // An infinity that was there already, or was asked for, is no accident.
        let inputs = expr.names().into_iter().filter_map(|name| scope.evaluated_column(name)?.values.as_numbers());
        let inputs: Vec<_> = inputs.collect();
        let asked_for = expr.any(&|part| part.node == Node::Number(f64::INFINITY));
        let excused =
            |row: usize| numbers[row].is_infinite() && (asked_for || inputs.iter().any(|x| x[row].is_infinite()));
        scope.require_finite(expr, numbers, &Rows::keeping(numbers.len(), |row| !excused(row)))?;
    }
    let by_group = scope.groups.is_some() && expr.any(&is_by_group);
    let derivation =
        if matches!(values, Values::Number(_)) && !by_group { derivation(expr, scope)? } else { Vec::new() };
    let mut schema = scope.schema_of(expr, &values);
    if let Some(old) = scope.column_named(name).filter(|old| old.name() == name && keeps_meaning(expr, name)) {
        let old = old.load(scope.progress)?;
        let own = Arc::make_mut(&mut schema);
        own.label.clone_from(&old.schema.label);
        own.identity = old.schema.identity;
    } else {
        // A copy may get a label of its own.
        Arc::make_mut(&mut schema).identity = Default::default();
    }
    Ok(Column { name: name.into(), schema, values, derivation })
}

/// Whether `expr` only converts, mends or averages the column `name`, so that its label and unit still hold.
fn keeps_meaning(expr: &Expr, name: &str) -> bool {
    const OF_THE_FIRST: &str = "factor as.factor ordered relevel reorder droplevels fct_lump_n as.numeric as.character \
        as.Date parse_number trimws tolower toupper coalesce na_if round mean median";
    const OF_ANY: &str = "ifelse if_else sub gsub";
    let is_among = |list: &str, function: &str| list.split(' ').any(|known| known == function);
    match &expr.bare().node {
        Node::Name(own) => own == name,
        Node::Call(function, args) if is_among(OF_THE_FIRST, function) => {
            args.first().is_some_and(|arg| keeps_meaning(&arg.value, name))
        }
        Node::Call(function, args) if is_among(OF_ANY, function) => {
            args.iter().any(|arg| keeps_meaning(&arg.value, name))
        }
        _ => false,
    }
}

/// How `expr` comes from a single number column, if it does, and how that column came from another.
pub fn derivation(expr: &Expr, scope: &Scope) -> Result<Vec<Derivation>> {
    // Each step keeps a column alive, so a column that is replaced again and again forgets its oldest.
    const MOST_STEPS: usize = 5;
    if let Some(column) = expr.bare().as_name().and_then(|name| scope.column_named(name)) {
        return Ok(column.load(scope.progress)?.derivation.clone());
    }
    let is_number =
        |name| scope.evaluated_column(name).is_some_and(|column| matches!(column.values, Values::Number(_)));
    if !expr.names().into_iter().any(is_number) || scope.needs_each_group(expr) {
        return Ok(Vec::new());
    }
    let frozen = scope.freeze(expr)?.detached();
    // Mending a few values with `ifelse`, or moving them with `lag`, makes new data; it does not change their scale.
    let mends = frozen.any(&is_choice);
    Ok(match frozen.names()[..] {
        [name]
            if !mends
                && let Some(Column { values: Values::Number(values), derivation, .. }) =
                    scope.evaluated_column(name) =>
        {
            let step = Derivation { name: name.into(), values: values.clone(), expr: frozen.clone() };
            std::iter::once(step).chain(derivation.iter().cloned()).take(MOST_STEPS).collect()
        }
        _ => Vec::new(),
    })
}

/// The positions of the columns named by `a`, `c(a, b)`, `a:c`, `-b` or a helper such as `starts_with("a")`.
/// A choice that opens with `-` starts from all.
pub fn positions(data: &Dataset, choices: &[&Expr]) -> Result<Vec<usize>> {
    let mut chosen = indexmap::IndexSet::new();
    for (index, choice) in choices.iter().enumerate() {
        match &choice.bare().node {
            Node::Unary(Op::Subtract, unwanted) => {
                if index == 0 {
                    chosen.extend(0..data.columns.len());
                }
                let unwanted = positions(data, &[unwanted])?;
                chosen.retain(|position| !unwanted.contains(position));
            }
            Node::Binary(Op::Colon, first, last) => match (position(data, first)?, position(data, last)?) {
                (first, last) if first <= last => chosen.extend(first..=last),
                (first, last) => chosen.extend((last..=first).rev()),
            },
            _ if choice.as_call("c").is_some() => chosen.extend(positions(data, &choice.items())?),
            _ if let Some(pattern) = name_pattern(choice.bare())? => {
                chosen.extend(data.names().enumerate().filter(|(_, name)| pattern.is_match(name)).map(|(at, _)| at));
            }
            _ => chosen.extend([position(data, choice)?]),
        }
    }
    Ok(chosen.into_iter().collect())
}

/// The names that one of dplyr's helpers chooses, which as there ignores case.
fn name_pattern(choice: &Expr) -> Result<Option<Regex>> {
    let Node::Call(helper, args) = &choice.node else { return Ok(None) };
    let pattern = match (helper.as_str(), Vec::from_iter(args.iter().map(|arg| arg.value.as_text())).as_slice()) {
        ("everything", []) => String::new(),
        ("starts_with", [Some(text)]) => format!("^{}", regex::escape(text)),
        ("ends_with", [Some(text)]) => format!("{}$", regex::escape(text)),
        ("contains", [Some(text)]) => regex::escape(text),
        ("matches", [Some(text)]) => (*text).into(),
        _ => return Ok(None),
    };
    let faulty = |_| error!("`{choice}` does not hold a regular expression that yhat can use").at(choice.span);
    RegexBuilder::new(&pattern).case_insensitive(true).build().map(Some).map_err(faulty)
}

pub fn position(data: &Dataset, expr: &Expr) -> Result<usize> {
    let (Node::Name(name) | Node::Text(name)) = &expr.bare().node else {
        return Err(error!("`{expr}` is not the name of a column").at(expr.span));
    };
    data.position(name).ok_or_else(|| Error::unknown("column", name, data.names()).at(expr.span))
}

pub fn select(data: &Dataset, choices: &[&Expr]) -> Result<Dataset> {
    let columns: Vec<_> = positions(data, choices)?.into_iter().map(|i| data.columns[i].clone()).collect();
    if columns.is_empty() {
        bail!("no columns are left");
    }
    Ok(data.with_columns(columns))
}

/// Renames all at once, so that two columns can swap names.
pub fn rename(data: &Dataset, renamings: &[(&str, &Expr)]) -> Result<Dataset> {
    let mut renamed = data.clone();
    for (new, old) in renamings {
        let position = position(data, old)?;
        renamed.columns[position] = data.columns[position].renamed(new);
    }
    require_distinct_names(renamed.names())?;
    Ok(renamed)
}

/// Gives columns their labels, or takes them away.
pub fn label(data: &Dataset, labels: &[(usize, Option<String>)], progress: &Progress) -> Result<Dataset> {
    let mut columns = data.columns.clone();
    for (position, label) in labels {
        let mut column = columns[*position].load(progress)?.clone();
        Arc::make_mut(&mut column.schema).label.clone_from(label);
        columns[*position] = column.into();
    }
    Ok(data.with_columns(columns))
}

pub fn require_distinct_names<'a>(names: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    let repeated: Vec<&str> = names.filter(|name| !seen.insert(*name)).collect();
    if !repeated.is_empty() {
        bail!("more than one column would be called {}", listing(repeated, 5));
    }
    Ok(())
}

/// The groups that `by` names: `a`, `c(a, b)`, or expressions such as `cut(x, 3)`.
pub fn groups(by: &Expr, scope: &Scope) -> Result<Groups> {
    let key = |expr: &&Expr| match &expr.node {
        Node::Text(name) => named_values(&Expr { node: Node::Name(name.clone()), span: expr.span }, scope),
        _ => named_values(expr, scope),
    };
    Groups::new(&by.items().iter().map(key).collect::<Result<Vec<_>>>()?, scope.rows(), scope.progress)
}

/// The values of `expr`, called by its column's name or else as it is written.
pub fn named_values(expr: &Expr, scope: &Scope) -> Result<Column> {
    match expr.as_name().and_then(|name| scope.column_named(name)) {
        Some(column) => Ok(scope.use_column(column.load(scope.progress)?).clone()),
        None => compute(&scope.respell(expr).to_string(), expr, scope),
    }
}
