//! New datasets from old: choosing and computing rows and columns.

use super::eval::Scope;
use super::{Column, Dataset, Derivation, Rows, Values};
use crate::error::{Result, counted, listing};
use crate::lang::{Expr, Node, Op};
use crate::report::Note;
use crate::{bail, error};

pub fn filter(data: &Dataset, condition: &Expr, scope: &Scope) -> Result<Dataset> {
    let truth = scope.condition(condition)?;
    let mut kept = data.take(&Rows::keeping(truth.len(), |row| truth[row] == 1.0));
    kept.filters.push(scope.respell(condition).to_string());
    if kept.rows() == 0 {
        return Err(error!("no rows are left by the filter {}", kept.filters.join(" and ")).at(condition.span));
    }
    let unknown = truth.iter().filter(|truth| truth.is_nan()).count();
    if unknown > 0 {
        scope.note(Note::warning(
            "rows_dropped",
            format!("{} left out: {condition} is missing", counted(unknown, "row")),
        ));
    }
    Ok(kept)
}

/// A column computed on the scope's dataset.
pub fn compute(name: &str, expr: &Expr, scope: &Scope) -> Result<Column> {
    let values = scope.column(expr)?;
    if let Some(numbers) = values.as_numbers() {
        // An infinity that was there already, or was asked for, is no accident.
        let inputs = expr.names().into_iter().filter_map(|name| scope.column_named(name)?.values.as_numbers());
        let inputs: Vec<_> = inputs.collect();
        let asked_for = expr.any(&|part| part.node == Node::Number(f64::INFINITY));
        let excused =
            |row: usize| numbers[row].is_infinite() && (asked_for || inputs.iter().any(|x| x[row].is_infinite()));
        scope.require_finite(expr, numbers, &Rows::keeping(numbers.len(), |row| !excused(row)))?;
    }
    let derivation = if matches!(values, Values::Number(_)) { derivation(expr, scope)? } else { Vec::new() };
    Ok(Column { name: name.into(), values, derivation })
}

/// How `expr` comes from a single number column, if it does, and how that column came from another.
pub fn derivation(expr: &Expr, scope: &Scope) -> Result<Vec<Derivation>> {
    if let Some(column) = expr.bare().as_name().and_then(|name| scope.column_named(name)) {
        return Ok(column.derivation.clone());
    }
    let frozen = scope.freeze(expr)?.detached();
    // Mending a few values with `ifelse` makes new data; it does not change their scale.
    let mends = frozen.any(&|part| part.as_call("ifelse").is_some() || part.as_call("row").is_some());
    Ok(match frozen.names()[..] {
        [name]
            if !mends
                && let Some(Column { values: Values::Number(values), derivation, .. }) = scope.column_named(name) =>
        {
            let step = Derivation { name: name.into(), values: values.clone(), expr: frozen.clone() };
            std::iter::once(step).chain(derivation.iter().cloned()).collect()
        }
        _ => Vec::new(),
    })
}

/// The positions of the columns named by `a`, `c(a, b)`, `a:c` or `-b`. A choice that opens with `-` starts from all.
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
            _ => chosen.extend([position(data, choice)?]),
        }
    }
    Ok(chosen.into_iter().collect())
}

fn position(data: &Dataset, expr: &Expr) -> Result<usize> {
    let (Node::Name(name) | Node::Text(name)) = &expr.bare().node else {
        return Err(error!("`{expr}` is not the name of a column").at(expr.span));
    };
    data.position(name).ok_or_else(|| crate::error::Error::unknown("column", name, data.names()).at(expr.span))
}

pub fn select(data: &Dataset, choices: &[&Expr]) -> Result<Dataset> {
    let columns: Vec<Column> = positions(data, choices)?.into_iter().map(|i| data.columns[i].clone()).collect();
    if columns.is_empty() {
        bail!("no columns are left");
    }
    Ok(data.with_columns(columns))
}

/// All at once, so that two columns can swap names.
pub fn rename(data: &Dataset, renamings: &[(&str, &Expr)]) -> Result<Dataset> {
    let mut renamed = data.clone();
    for (new, old) in renamings {
        renamed.columns[position(data, old)?].name = (*new).into();
    }
    require_distinct_names(&renamed.columns)?;
    Ok(renamed)
}

pub fn require_distinct_names(columns: &[Column]) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    let repeated: Vec<&str> =
        columns.iter().map(|column| column.name.as_str()).filter(|name| !seen.insert(*name)).collect();
    if !repeated.is_empty() {
        bail!("more than one column would be called {}", listing(repeated, 5));
    }
    Ok(())
}
