//! A row of summaries for each group.

use super::{compute, require_distinct_names};
use crate::data::eval::{Function, Scope, is_summary, is_window};
use crate::data::{Column, Dataset, Groups, Rows};
use crate::error;
use crate::error::Result;
use crate::lang::Expr;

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
        if expr.any(&|part| has_several_quantiles(part, scope)) && scope.eval(&expr)?.len() > 1 {
            let error = error!("`{name}` can hold one quantile for each group, not several");
            return Err(error.hint("make a column for each, as in low = quantile(x, 0.1)").at(expr.span));
        }
        let summary = compute(name, &expr, scope)?;
        columns.push(summary.with_values(summary.values.take(&firsts)));
        earlier.extend(data.find(name).is_none().then_some((name, expr)));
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
