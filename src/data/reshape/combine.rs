//! Reshaping that makes new rows or brings in new columns: summaries, pivots and joins.

use std::sync::Arc;

use super::{compute, require_distinct_names};
use crate::data::eval::{Scope, is_summary};
use crate::data::{Column, Dataset, Groups, Labels, Rows, Values};
use crate::error::{Result, counted, listing};
use crate::lang::Expr;
use crate::num::memory;
use crate::report::Note;
use crate::{bail, error};

/// Rows are numbered in 32 bits, and this many already take gigabytes.
const MOST_ROWS: usize = 200_000_000;
/// A summary is written out wherever a later one uses it, so a chain of them can double at each step.
const MOST_PARTS: usize = 30_000;

/// A row for each of the scope's groups. Each summary can use those before it, unless a column has its name.
pub fn summarize(data: &Dataset, summaries: &[(&str, &Expr)], scope: &Scope) -> Result<Dataset> {
    let firsts: Rows = scope.groups.map_or(Rows::All(1), Groups::first_rows);
    let mut columns = scope.groups.map_or(Vec::new(), |groups| groups.keys.clone());
    let (keys, mut earlier) = (columns.len(), Vec::<(&str, Expr)>::new());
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
        columns.push(Column::new(name, compute(name, &expr, scope)?.values.take(&firsts)));
        earlier.extend(data.find(name).is_none().then_some((name, expr)));
    }
    require_distinct_names(&columns)?;
    Ok(Dataset::new(format!("{} summary", data.name), columns))
}

fn parts(expr: &Expr) -> usize {
    1 + expr.children().into_iter().map(parts).sum::<usize>()
}

/// A part of `expr` that can differ within a group.
fn unsummarized<'a>(expr: &'a Expr, keys: &[Column], scope: &Scope) -> Option<&'a Expr> {
    match expr.as_name().and_then(|name| scope.column_named(name)) {
        Some(column) => keys.iter().all(|key| key.name != column.name).then_some(expr),
        None if is_summary(expr) => None,
        None if ["row", "fitted", "residuals"].iter().any(|function| expr.as_call(function).is_some()) => Some(expr),
        None => expr.children().into_iter().find_map(|part| unsummarized(part, keys, scope)),
    }
}

/// Counts one column more, for the positions from which the rows are taken.
fn require_room(rows: usize, columns: usize) -> Result<()> {
    let what = || format!("a result of {rows} rows");
    memory::require(rows as f64 * (columns + 1) as f64, what, "select() fewer columns, or filter() the rows first")
}

/// Stacks the `chosen` columns: each row becomes one for each of them.
pub fn pivot_longer(data: &Dataset, chosen: &[usize], names_to: &str, values_to: &str) -> Result<Dataset> {
    let stacked: Vec<&Column> = chosen.iter().map(|&position| &data.columns[position]).collect();
    let (rows, count) = (data.rows(), stacked.len());
    if count == 0 || rows * count > MOST_ROWS {
        bail!(
            "{} of {rows} rows cannot be stacked: the result must have from 1 to {MOST_ROWS} rows",
            counted(count, "column")
        );
    }
    require_room(rows * count, data.columns.len().saturating_sub(count) + 2)?;
    let kind = |column: &Column| column.values.as_labels().map_or(column.values.type_name(), |_| "text");
    let mut typed = stacked.iter().filter(|column| column.values.count_missing() < rows);
    if let Some(first) = typed.next()
        && let Some(other) = typed.find(|other| kind(other) != kind(first))
    {
        let [a, b] = [first, other].map(|column| format!("`{}` is {}", column.name, column.values.type_phrase()));
        return Err(error!("{a} and {b}, so they cannot share a column").hint("convert one, as with as.numeric()"));
    }
    let repeated: Rows = (0..rows * count).map(|index| index / count).collect();
    let kept = data.columns.iter().enumerate().filter(|(position, _)| !chosen.contains(position));
    let mut columns: Vec<Column> = kept.map(|(_, column)| column.take(&repeated)).collect();
    let names = Labels::new(
        (0..rows * count).map(|index| (index % count) as u32).collect(),
        stacked.iter().map(|c| c.name.clone()).collect(),
    );
    let values = Values::concatenate(&stacked.iter().map(|column| column.values.clone()).collect::<Vec<_>>());
    columns.push(Column::new(names_to, Values::Text(names)));
    columns
        .push(Column::new(values_to, values.take(&(0..rows * count).map(|i| i % count * rows + i / count).collect())));
    require_distinct_names(&columns)?;
    Ok(Dataset::new(format!("{} long", data.name), columns))
}

/// A left join on pairs of key columns. A missing key matches nothing.
pub fn join(
    left: &Dataset,
    right: &Dataset,
    keys: &[(&Column, &Column)],
    multiple: bool,
) -> Result<(Dataset, Vec<Note>)> {
    let stack = |(a, b): &(&Column, &Column)| {
        // Beside text, numbers match as they are written.
        if matches!(a.values, Values::Date(_)) != matches!(b.values, Values::Date(_)) {
            bail!(
                "the key `{}` is {} on one side and {} on the other",
                a.name,
                a.values.type_phrase(),
                b.values.type_phrase()
            );
        }
        Ok(Column::new(&a.name, Values::concatenate(&[a.values.clone(), b.values.clone()])))
    };
    let stacked: Vec<Column> = keys.iter().map(stack).collect::<Result<_>>()?;
    let groups = Groups::new(&stacked, left.rows() + right.rows());
    let partners_in = |group: usize| {
        let members = if groups.has_missing_key(group) { &[] } else { groups.rows_of(group) };
        &members[members.partition_point(|&row| (row as usize) < left.rows())..]
    };
    let partners = |row: usize| partners_in(groups.of_row[row] as usize);
    if !multiple && let Some(row) = (0..left.rows()).find(|&row| partners(row).len() > 1) {
        let rows = listing(partners(row).iter().map(|&partner| right.row_number(partner as usize - left.rows())), 3);
        let error = error!(
            "the key {} is repeated in {}, in rows {rows}",
            groups.label(groups.of_row[row] as usize),
            right.name
        );
        return Err(error.hint("multiple = TRUE gives a row for each match"));
    }
    let total: usize = (0..left.rows()).map(|row| partners(row).len().max(1)).sum();
    if total > MOST_ROWS {
        bail!("the join would have {total} rows, more than the {MOST_ROWS} allowed");
    }
    require_room(total, right.columns.len() + if total == left.rows() { 0 } else { left.columns.len() })?;

    // One past the last row stands for no partner.
    let (mut own, mut matched) = (Vec::with_capacity(total), Vec::with_capacity(total));
    for row in 0..left.rows() {
        matched.extend(partners(row).iter().map(|partner| partner - left.rows() as u32));
        matched.extend(partners(row).is_empty().then_some(right.rows() as u32));
        own.resize(matched.len(), row as u32);
    }
    let (own, matched) = (Rows::Listed(Arc::new(own)), Rows::Listed(Arc::new(matched)));
    let mut joined =
        if total == left.rows() { left.clone() } else { Dataset::new(&left.name, left.take(&own).columns) };
    let mut notes = Vec::new();
    for column in right.columns.iter().filter(|column| keys.iter().all(|(_, key)| key.name != column.name)) {
        let mut name = column.name.clone();
        while joined.names().any(|known| known == name) {
            name += ".y";
        }
        if name != column.name {
            notes.push(Note::info(
                "renamed",
                format!("both have a column `{}`; that of {} is now `{name}`", column.name, right.name),
            ));
        }
        joined.columns.push(Column::new(name, column.values.with_missing_row().take(&matched)));
    }

    let describe = |rows: Vec<usize>, data: &Dataset, fate: &str| {
        let labels: indexmap::IndexSet<u32> = rows.iter().map(|&row| groups.of_row[row]).collect();
        let labels = listing(labels.iter().map(|&group| groups.label(group as usize)), 5);
        (!rows.is_empty())
            .then(|| format!("no partner for {} of {} ({labels}): {fate}", counted(rows.len(), "row"), data.name))
    };
    let lonely = (0..left.rows()).filter(|&row| partners(row).is_empty()).collect();
    let is_unused = |&row: &usize| {
        partners(row).is_empty() || groups.rows_of(groups.of_row[row] as usize)[0] as usize >= left.rows()
    };
    let unused = (left.rows()..left.rows() + right.rows()).filter(is_unused).collect();
    notes.extend(
        describe(lonely, left, "the new columns are missing there").map(|message| Note::warning("unmatched", message)),
    );
    notes.extend(describe(unused, right, "left out").map(|message| Note::info("unmatched", message)));
    Ok((joined, notes))
}
