//! Reshaping that makes new rows: summaries and pivots.

use std::sync::Arc;

use super::{compute, require_distinct_names};
use crate::data::eval::{Scope, is_summary};
use crate::data::passes::tabulate;
use crate::data::{Column, Dataset, Groups, Labels, Rows, Schema, Values};
use crate::error::{Result, counted};
use crate::lang::Expr;
use crate::num::memory;
use crate::progress::Progress;
use crate::{bail, error};

/// Rows are numbered in 32 bits, and this many already take gigabytes.
pub(super) const MOST_ROWS: usize = 200_000_000;
/// A summary is written out wherever a later one uses it, so a chain of them can double at each step.
const MOST_PARTS: usize = 30_000;

/// A row for each of the scope's groups. Each summary can use those before it, unless a column has its name.
pub fn summarize(data: &Dataset, summaries: &[(&str, &Expr)], scope: &Scope) -> Result<Dataset> {
    let firsts: Rows = scope.groups.map_or(Rows::All(1), Groups::first_rows);
    let mut columns = scope.groups.map_or(Vec::new(), |groups| groups.keys.clone());
    let keys = columns.len();
    let mut earlier = Vec::<(&str, Expr)>::new();
    for &(name, expr) in summaries {
        let recall =
            |part: &Expr| earlier.iter().find(|(name, _)| part.as_name() == Some(name)).map(|(_, expr)| expr.clone());
        let expr = expr.replace(&recall);
        if parts(&expr) > MOST_PARTS {
            return Err(error!("`{name}` uses earlier summaries too many times over")
                .hint("compute it with mutate() afterwards"));
        }
        if let Some(column) = unsummarized(&expr, &columns[..keys], scope) {
            let error = error!("`{column}` has a value for each row, not one for each group");
            return Err(error.hint(format!("summarize it, as in mean({column})")).at(column.span));
        }
        let summary = compute(name, &expr, scope)?;
        columns.push(summary.with_values(summary.values.take(&firsts)));
        earlier.extend(data.find(name).is_none().then_some((name, expr)));
    }
    require_distinct_names(columns.iter().map(|column| column.name.as_str()))?;
    Ok(Dataset::new(format!("{} summary", data.name), columns))
}

fn parts(expr: &Expr) -> usize {
    1 + expr.children().into_iter().map(parts).sum::<usize>()
}

/// A part of `expr` that can differ within a group.
fn unsummarized<'a>(expr: &'a Expr, keys: &[Column], scope: &Scope) -> Option<&'a Expr> {
    match expr.as_name().and_then(|name| scope.column_named(name)) {
        Some(column) => keys.iter().all(|key| key.name != column.name()).then_some(expr),
        None if is_summary(expr) => None,
        None if ["row", "fitted", "residuals"].iter().any(|function| expr.as_call(function).is_some()) => Some(expr),
        None => expr.children().into_iter().find_map(|part| unsummarized(part, keys, scope)),
    }
}

/// Fails unless the table fits in memory with one column more, for the positions from which the rows are taken.
pub(super) fn require_room(rows: usize, columns: usize) -> Result<()> {
    let what = || format!("a result of {rows} rows");
    memory::require(rows as f64 * (columns + 1) as f64, what, "select() fewer columns, or filter() the rows first")
}

/// Stacks the `chosen` columns: each row becomes one for each of them.
pub fn pivot_longer(
    data: &Dataset,
    chosen: &[usize],
    names_to: &str,
    values_to: &str,
    progress: &Progress,
) -> Result<Dataset> {
    let stacked = chosen.iter().map(|&position| data.columns[position].load(progress)).collect::<Result<Vec<_>>>()?;
    let rows = data.rows();
    let count = stacked.len();
    if count == 0 || rows * count > MOST_ROWS {
        bail!(
            "{} of {rows} rows cannot be stacked: the result must have from 1 to {MOST_ROWS} rows",
            counted(count, "column")
        );
    }
    require_room(rows * count, data.columns.len().saturating_sub(count) + 2)?;
    let kind = |column: &Column| column.values.as_labels().map_or(column.values.type_name(), |_| "text");
    let mut typed = stacked.iter().filter(|column| !column.values.is_all_missing());
    if let Some(first) = typed.next()
        && let Some(other) = typed.find(|other| kind(other) != kind(first))
    {
        let [a, b] = [first, other].map(|column| format!("`{}` is {}", column.name, column.values.type_phrase()));
        return Err(error!("{a} and {b}, so they cannot share a column").hint("convert one, as with as.numeric()"));
    }
    let length = rows * count;
    let width = count as u32;
    let repeated = Rows::Listed(Arc::new(tabulate(length, progress, |index| index as u32 / width)?));
    let kept = data.columns.iter().enumerate().filter(|(position, _)| !chosen.contains(position));
    let mut columns = data
        .with_columns(kept.map(|(_, column)| column.clone()).collect::<Vec<_>>())
        .try_take(&repeated, progress)?
        .columns;
    let names = stacked.iter().map(|column| column.name.clone()).collect();
    let names = Labels::new(tabulate(length, progress, |index| index as u32 % width)?, names);
    let values = Values::try_concatenate(&Vec::from_iter(stacked.iter().map(|c| c.values.clone())), progress)?;
    let values = values.gather(length, progress, |index| names.codes[index] as usize * rows + repeated.get(index))?;
    let schema = Arc::new(Schema::of_stacked(stacked));
    columns.extend(
        [Column::new(names_to, Values::Text(names)), Column { schema, ..Column::new(values_to, values) }]
            .map(Into::into),
    );
    let long = Dataset::of_stored(format!("{} long", data.name), length, columns);
    require_distinct_names(long.names())?;
    Ok(long)
}
