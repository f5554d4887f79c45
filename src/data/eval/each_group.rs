//! Evaluates an expression on one group's rows at a time, where no single pass over the column can.

use std::sync::Arc;

use indexmap::IndexMap;
use rayon::prelude::*;

use super::functions::{Function, Reach, makes_factor};
use super::{Scope, broadcast};
use crate::data::{Dataset, Groups, Labels, Rows, Values};
use crate::error;
use crate::error::{Result, counted};
use crate::lang::{Expr, Node, Op};
use crate::report::Note;

/// Whether `expr` is a call that takes columns as wholes: it picks among their values, or makes a set, levels or a
/// vector of them. `is_column` tells the names of columns from those of stored values.
pub fn takes_whole_columns(expr: &Expr, is_column: &dyn Fn(&str) -> bool) -> bool {
    let has_column = |part: &Expr| part.names().into_iter().any(is_column);
    let (name, args) = match &expr.node {
        Node::Binary(Op::In, _, set) => return has_column(set),
        Node::Call(name, args) => (name.as_str(), args),
        _ => return false,
    };
    let argument = |param: &str| Function::of(expr)?.call(expr).ok()?.get(param);
    match name {
        "c" | "rep" | "seq" | "cor" => has_column(expr),
        "paste" | "paste0" => argument("collapse").is_some(),
        "cut" => argument("breaks").is_some_and(|breaks| has_column(breaks) || matches!(breaks.node, Node::Number(_))),
        "as.integer" | "as.numeric" => args.iter().any(|arg| makes_factor(&arg.value)),
        _ => Function::of(expr).is_some_and(|function| function.reach == Reach::Vector) && has_column(expr),
    }
}

impl Scope<'_> {
    /// Whether each group must have `expr` evaluated on its own rows. A part of a result is the same for all.
    pub fn needs_each_group(&self, expr: &Expr) -> bool {
        !matches!(expr.node, Node::Member(..))
            && (takes_whole_columns(expr, &|name| self.column_named(name).is_some())
                || expr.children().into_iter().any(|part| self.needs_each_group(part)))
    }

    /// The values of `expr` for each row, from one for each group or, unless `is_summary`, one for each of its rows.
    pub fn group_by_group(&self, expr: &Expr, is_summary: bool) -> Result<Values> {
        let fitting = |values: Values, rows: usize| match values.len() {
            length if length == 1 || (length == rows && !is_summary) => Ok(values),
            length => {
                let wanted = if is_summary || rows == 1 { "1".into() } else { format!("1 or {rows}") };
                Err(error!("`{expr}` gives {}, not {wanted}", counted(length, "value")).at(expr.span))
            }
        };
        let Some(groups) = self.groups else { return broadcast(fitting(self.eval(expr)?, self.rows())?, self.rows()) };
        let parts = self.each_group(expr, groups, fitting)?;
        let mut sources = vec![0; self.rows()];
        let mut start = 0;
        for (group, part) in parts.iter().enumerate() {
            groups.members(group).enumerate().for_each(|(place, row)| sources[row] = start + place % part.len());
            start += part.len();
        }
        self.joined(&parts)?.gather(sources.len(), self.progress, |row| sources[row])
    }

    /// What `finish` makes of each group's values of `expr`, given also its number of rows.
    pub fn each_group<T: Send>(
        &self,
        expr: &Expr,
        groups: &Groups,
        finish: impl Fn(Values, usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        if expr.any(&|part| part.as_call("audpc").or(part.as_call("audps")).is_some()) {
            let error = error!("an area spans the times of all groups, and the rest of `{expr}` takes one at a time");
            return Err(error.hint("make the area a column of its own").at(expr.span));
        }
        let used = self.data.ok_or_else(|| error!("no data is open"))?.only(expr.names());
        used.load(self.progress)?;
        let quiet = self.progress.quiet();
        let of_group = |group: usize| {
            self.progress.check()?;
            let part = rows_apart(&used, &groups.members(group).collect());
            let scope = Scope::new(Some(&part), self.environment, &quiet);
            let result = scope.eval(expr).and_then(|values| finish(values, part.rows()));
            Ok((result.map_err(|error| error.within(place(groups, group)))?, scope.take_notes()))
        };
        // Collected whole, so that the error is that of the first group, whichever thread meets one.
        let all: Vec<Result<(T, Vec<Note>)>> = (0..groups.len()).into_par_iter().map(of_group).collect();
        let mut results = Vec::with_capacity(all.len());
        let mut remarks = IndexMap::<&str, (Note, usize, usize)>::new();
        for (group, outcome) in all.into_iter().enumerate() {
            let (result, notes) = outcome?;
            results.push(result);
            let mut codes = Vec::new();
            for note in notes {
                if note.persists {
                    self.note(note);
                } else if !codes.contains(&note.code) {
                    codes.push(note.code);
                    remarks.entry(note.code).and_modify(|(.., others)| *others += 1).or_insert((note, group, 0));
                }
            }
        }
        for (note, group, others) in remarks.into_values() {
            let more =
                if others > 0 { format!(", and likewise in {}", counted(others, "other group")) } else { "".into() };
            self.note(Note { message: format!("{}: {}{more}", place(groups, group), note.message), ..note });
        }
        Ok(results)
    }

    /// The parts one after the other. Those that share their levels need not have them matched, group after group.
    fn joined(&self, parts: &[Values]) -> Result<Values> {
        if let Some(Values::Factor(first)) = parts.first()
            && parts.iter().all(|part| matches!(part, Values::Factor(own) if Arc::ptr_eq(&own.levels, &first.levels)))
        {
            let codes = parts.iter().filter_map(Values::as_labels).flat_map(|own| own.codes.iter().copied());
            return Ok(Values::Factor(Labels { codes: Arc::new(codes.collect()), ..first.clone() }));
        }
        Values::try_concatenate(parts, self.progress)
    }
}

fn place(groups: &Groups, group: usize) -> String {
    format!("where {} is {}", groups.name(), groups.label(group))
}

/// The `rows` with only their own texts, since a function of text runs on every text that its column knows.
fn rows_apart(data: &Dataset, rows: &Rows) -> Dataset {
    let columns = data.loaded().map(|column| {
        column.with_values(match &column.values {
            Values::Text(labels) => Values::Text(rows.iter().map(|row| labels.get(row)).collect()),
            values => values.take(rows),
        })
    });
    Dataset { source_rows: data.source_rows.take(rows), ..data.with_columns(columns.collect::<Vec<_>>()) }
}
