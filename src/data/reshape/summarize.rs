//! A row of summaries for each group.

use super::{computed, require_distinct_names};
use crate::data::eval::{Function, Scope, is_summary, is_window, takes_whole_columns};
use crate::data::{Column, Dataset, Groups, Rows};
use crate::error;
use crate::error::Result;
use crate::lang::Expr;

/// A summary is written out wherever a later one uses it, so a chain of them can double at each step.
const MOST_PARTS: usize = 30_000;

/// The summaries with each use of an earlier one written out. Inside a function that summarizes, a name that a column
/// has too means the column, so that `y = mean(y), sd = sd(y)` gives the column's spread.
pub fn spelled_out<'a>(data: &Dataset, summaries: &[(&'a str, &Expr)]) -> Result<Vec<(&'a str, Expr)>> {
    let mut earlier = Vec::<(&str, Expr)>::new();
    for &(name, expr) in summaries {
        let recall = |part: &Expr| earlier.iter().rfind(|own| part.as_name() == Some(own.0)).map(|own| own.1.clone());
        let is_column = |name: &str| data.find(name).is_some();
        let unless_a_column = |part: &Expr| part.as_name().filter(|&name| !is_column(name)).and_then(|_| recall(part));
        let expr = expr.replace(&|part| match is_summary(part) || takes_whole_columns(part, &is_column) {
            true => Some(part.replace(&unless_a_column)),
            false => recall(part),
        });
        if parts(&expr) > MOST_PARTS {
            return Err(error!("`{name}` uses earlier summaries too many times over")
                .hint("compute it with mutate() afterwards"));
        }
        earlier.push((name, expr));
    }
    Ok(earlier)
}

/// A row for each of the scope's groups. Each summary can use those before it.
pub fn summarize(data: &Dataset, summaries: &[(&str, &Expr)], scope: &Scope) -> Result<Dataset> {
    let firsts: Rows = scope.groups.map_or(Rows::All(1), Groups::first_rows);
    let mut columns = scope.groups.map_or(Vec::new(), |groups| groups.keys.clone());
    let keys = columns.len();
    for (name, expr) in spelled_out(data, summaries)? {
        let is_apart = scope.needs_each_group(&expr);
        if let Some(column) = unsummarized(&expr, &columns[..keys], scope).filter(|_| !is_apart) {
            let error = error!("`{column}` has a value for each row, not one for each group");
            return Err(error.hint(format!("summarize it, as in mean({column})")).at(column.span));
        }
        if !is_apart && expr.any(&|part| has_several_quantiles(part, scope)) && scope.eval(&expr)?.len() > 1 {
            let error = error!("`{name}` can hold one quantile for each group, not several");
            return Err(error.hint("make a column for each, as in low = quantile(x, 0.1)").at(expr.span));
        }
        let values = if is_apart { scope.group_by_group(&expr, true)? } else { scope.column(&expr)? };
        let summary = computed(name, &expr, values, scope)?;
        columns.push(summary.with_values(summary.values.take(&firsts)));
    }
    require_distinct_names(columns.iter().map(|column| column.name.as_str()))?;
    Ok(Dataset::new(format!("{} summary", data.name), columns))
}

fn has_several_quantiles(expr: &Expr, scope: &Scope) -> bool {
    let call = Function::of(expr).filter(|function| function.name == "quantile").and_then(|it| it.call(expr).ok());
    call.is_some_and(|call| call.get("probs").is_none_or(|probs| scope.number(probs).is_err()))
}

fn parts(expr: &Expr) -> usize {
    1 + expr.children().into_iter().map(parts).sum::<usize>()
}

/// A part of `expr` that can differ within a group.
fn unsummarized<'a>(expr: &'a Expr, keys: &[Column], scope: &Scope) -> Option<&'a Expr> {
    match expr.as_name().and_then(|name| scope.column_named(name)) {
        Some(column) => keys.iter().all(|key| key.name != column.name()).then_some(expr),
        None if is_summary(expr) => None,
        None if is_window(expr) => Some(expr),
        None if ["row", "fitted", "residuals"].iter().any(|function| expr.as_call(function).is_some()) => Some(expr),
        None => expr.children().into_iter().find_map(|part| unsummarized(part, keys, scope)),
    }
}
