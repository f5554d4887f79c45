//! Evaluates any expression to a result: a verb's, a stored one, a part of one, or plain values.

use super::object::{Item, Object};
use super::output::{Effect, Output};
use super::term_table::TermTable;
use super::workspace::Workspace;
use crate::analysis::overview::{columns, field, long_table, summary};
use crate::data::eval::Scope;
use crate::data::{Column, Dataset, Values};
use crate::error;
use crate::error::{Error, Result};
use crate::lang::{Expr, Node, Op};
use crate::progress::Progress;
use crate::report::{Cell, Fact, Format, Report, Stat};

/// The functions that take a model into an expression.
pub const RESULT_FUNCTIONS: [&str; 3] = ["fitted", "residuals", "coef"];

/// Whether an expression gives a value for each row without naming a column.
pub(super) fn is_by_row(expr: &Expr) -> bool {
    ["fitted", "residuals", "row", "row_number"].iter().any(|function| expr.as_call(function).is_some())
}

/// A bare formula means a linear model.
pub(super) fn spell_out(expr: &Expr) -> Expr {
    if expr.as_formula().is_some() {
        Expr { span: expr.span, ..Expr::call("lm", [expr.bare().clone()]) }
    } else {
        expr.clone()
    }
}

/// Evaluates a whole statement, which alone may write a file: an expression is evaluated again at each refit.
pub(super) fn evaluate_statement(workspace: &Workspace, expr: &Expr, progress: &Progress) -> Result<Output> {
    fn refuse_writes_in(workspace: &Workspace, expr: &Expr) -> Result<()> {
        let refuse = |part| refuse_write(workspace, part).and_then(|()| refuse_writes_in(workspace, part));
        expr.children().into_iter().try_for_each(refuse)
    }
    let expr = expr.bare();
    refuse_writes_in(workspace, expr)?;
    match workspace.verbs.of(expr) {
        Some(_) => workspace.call(expr, workspace.data().cloned(), progress).map_err(|error| error.at(expr.span)),
        None => evaluate(workspace, expr, progress),
    }
}

fn refuse_write(workspace: &Workspace, part: &Expr) -> Result<()> {
    let Some(verb) = workspace.verbs.of(part).filter(|_| workspace.verbs.is_write(part)) else { return Ok(()) };
    let error = error!("`{}` writes a file, so it cannot stand inside an expression", verb.name);
    Err(error.hint("run it as a statement of its own").at(part.span))
}

/// Evaluates a part of a statement.
pub(super) fn evaluate(workspace: &Workspace, expr: &Expr, progress: &Progress) -> Result<Output> {
    let expr = &spell_out(expr.bare());
    let output = match &expr.node {
        _ if workspace.verbs.of(expr).is_some() => {
            refuse_write(workspace, expr).and_then(|()| workspace.call(expr, workspace.data().cloned(), progress))
        }
        Node::Name(name)
            if let Some(item) = workspace.get(name)
                && !matches!(item.object, Object::Values(_)) =>
        {
            let item = match &item.object {
                // The line that told how a dataset was made says little of it later on.
                Object::Data(data) if item.report.shown_tables().next().is_none() => {
                    Output::new(item.object.clone(), columns(data)).item
                }
                _ => item.clone(),
            };
            Ok(Output { item, effect: Effect::Uses(name.clone()) })
        }
        Node::Binary(Op::Add, left, right) if is_vgm(workspace, left) => {
            match [left, right].map(|side| stored_or_made(workspace, side, progress).map(|item| item.object)) {
                [Ok(Object::Vgm(a)), Ok(Object::Vgm(b))] => {
                    a.nested(&b).map(Output::from).ok_or_else(|| error!("only one of the two has its ranges in km"))
                }
                [Err(error), _] | [_, Err(error)] => Err(error),
                _ => Err(error!("only a vgm can be added to a vgm").at(right.span)),
            }
        }
        Node::Member(whole, name) => member(&stored_or_made(workspace, whole, progress)?, whole, name, progress),
        _ if let Some(output) = by_term(workspace, expr, progress).transpose() => output,
        _ => {
            let scope = Scope::new(workspace.data_for(expr), workspace, progress);
            let values = scope.eval(expr)?;
            values.as_numbers().map_or(Ok(()), |numbers| scope.require_defined(expr, numbers))?;
            Ok(Output::new(Object::Values(values.clone()), value_report(&values).notes(scope.take_notes())))
        }
    };
    output.map_err(|error| error.at(expr.span))
}

/// Arithmetic on `coef(m)` or `confint(m)`, whose result keeps the names of the terms. None for any other expression.
fn by_term(workspace: &Workspace, expr: &Expr, progress: &Progress) -> Result<Option<Output>> {
    let scope = Scope::new(workspace.data().map(|data| &**data), workspace, progress);
    let table_of = |operand: &Expr| match &operand.node {
        Node::Name(name) if scope.column_named(name).is_none() => {
            Ok(workspace.get(name).and_then(|item| TermTable::of(&item.report)))
        }
        Node::Call(name, _) if name == "coef" => workspace.coefficients(operand, progress),
        Node::Call(name, _) if name == "confint" => {
            Ok(TermTable::of(&evaluate(workspace, operand, progress)?.item.report))
        }
        _ => Ok(None),
    };
    let Some(table) = TermTable::evaluate(expr, table_of, &scope)? else { return Ok(None) };
    let object = table.values().map_or(Object::Report, Object::Values);
    Ok(Some(Output::new(object, table.report().notes(scope.take_notes()))))
}

fn is_vgm(workspace: &Workspace, expr: &Expr) -> bool {
    match &expr.bare().node {
        Node::Binary(Op::Add, left, _) => is_vgm(workspace, left),
        Node::Name(name) => matches!(workspace.get(name), Some(Item { object: Object::Vgm(_), .. })),
        _ => workspace.verbs.of(expr).is_some_and(|verb| matches!(verb.name, "vgm" | "fit_variogram")),
    }
}

/// Like [`evaluate`], where a name cannot mean a column.
pub(super) fn stored_or_made(workspace: &Workspace, expr: &Expr, progress: &Progress) -> Result<Item> {
    match expr.bare().as_name() {
        Some(name) => workspace.get(name).cloned().ok_or_else(|| {
            Error::unknown("model, dataset or result", name, workspace.items().map(|(name, _)| name)).at(expr.span)
        }),
        None => Ok(evaluate(workspace, expr, progress)?.item),
    }
}

fn value_report(values: &Values) -> Report {
    if values.len() == 1 {
        return Report::default().stats([Stat::new("value", "value", values.cell(0)).format(Format::Exact)]);
    }
    let (table, excerpt) = long_table("values", vec![field("value", values)]);
    Report::default().table(table).notes(excerpt)
}

pub(super) fn member(item: &Item, whole: &Expr, name: &str, progress: &Progress) -> Result<Output> {
    let report = &item.report;
    let samples = report.notes.iter().filter(|note| note.fact == Some(Fact::Sample)).cloned();
    let values =
        |values: Values| Ok(Output::new(Object::Values(values.clone()), value_report(&values).notes(samples.clone())));
    if let Object::Data(data) = &item.object
        && let Some(column) = data.find(name)
    {
        return values(column.load(progress)?.values.clone());
    }
    if let Object::Group(group) = &item.object
        && let Some(member) = group.members.iter().find(|member| member.name == name)
    {
        // A rival is in the comparison already, where a second name would halve its weight.
        let effect = whole
            .as_name()
            .filter(|_| group.are_rivals)
            .map_or(Effect::None, |whole| Effect::UsesMember(whole.into(), name.into()));
        return Ok(Output::from(member.model.clone()).effect(effect));
    }
    if let Object::Group(group) = &item.object
        && let Some(failure) = group.failures.iter().find(|failure| failure.label == name)
    {
        return Err(error!("{name} in {whole} was {}", failure.reason));
    }
    if let Some(stat) = report.stat_named(name) {
        return values(match &stat.value {
            Cell::Text(text) => text.as_str().into(),
            Cell::Logical(value) => Values::logicals([*value]),
            number => number.number().into(),
        });
    }
    if let Some(table) = report.table_named(name) {
        let columns = table.in_full(progress)?.iter().map(|field| Column::new(&field.name, (&field.cells).into()));
        let data = Dataset::new(format!("{whole}${name}"), columns.collect());
        let report = summary(&data, progress)?;
        return Ok(Output::new(Object::Data(data.shared()), report));
    }
    if let Some(table) = report.tables.first().filter(|table| table.field(name).is_some()) {
        let field = table.in_full(progress)?.iter().find(|field| field.name == name);
        if let (Some(field), Object::Report | Object::Values(_)) = (field, &item.object) {
            return values((&field.cells).into());
        }
    }
    let columns: Vec<&str> = match &item.object {
        Object::Data(data) => data.names().collect(),
        Object::Group(group) => group.members.iter().map(|member| member.name.as_str()).collect(),
        _ => Vec::new(),
    };
    let parts = report.stats.iter().map(|stat| stat.name).chain(report.tables.iter().map(|table| table.name));
    Err(Error::unknown("part", name, columns.into_iter().chain(parts)).within(whole))
}
