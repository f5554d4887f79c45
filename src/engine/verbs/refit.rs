//! Verbs that take up a fit again.

use std::sync::Arc;

use super::{MODEL, fit};
use crate::analysis::overview::long_table;
use crate::data::Dataset;
use crate::data::eval::Scope;
use crate::design::{Formula, update_formula};
use crate::engine::args::Args;
use crate::engine::output::Output;
use crate::engine::{Example, Object, Param, Takes, Topic, Verb};
use crate::error;
use crate::error::{Error, Result};
use crate::lang::{Arg, Expr, Node, Op};
use crate::report::{Field, Priority, Report};

pub const VERBS: &[Verb] = &[
    Verb {
        name: "update",
        about: "Fit a model again with a change, on the data that it was fitted on",
        topic: Topic::Fitting,
        params: &[&[
            MODEL,
            Param::new("formula", Takes::Columns, "the new formula, in which . stands for that side of the old"),
            Param::new("...", Takes::Columns, "arguments of the fit to set; NA or NULL takes one away"),
            Param::new("fit", Takes::Name, "another verb to fit it by, such as \"glm\""),
        ]],
        example: Example { data: "severity", statements: &["m = lm(disease ~ .)", "update(m, . ~ . - rainfall)"] },
        run: |args| refit(args, args.get("formula"), &args.call.rest),
    },
    Verb {
        name: "exclude",
        about: "Fit a model again without some rows",
        topic: Topic::Fitting,
        params: &[&[MODEL, Param::new("rows", Takes::Value, "their numbers, as plots and reports give them")]],
        example: Example { data: "cars", statements: &["m = lm(dist ~ speed)", "exclude(m, c(23, 49))"] },
        run: exclude,
    },
    Verb {
        name: "summary",
        about: "Show a fit's report again",
        topic: Topic::Asking,
        params: &[&[
            MODEL,
            Param::new("table", Takes::Value, "one of its tables to show alone, such as \"effects\" or \"variances\""),
        ]],
        example: Example { data: "severity", statements: &["m = lm(disease ~ .)", "summary(m)"] },
        run: summary,
    },
];

fn summary(args: &Args) -> Result<Output> {
    let report = args.fit()?.1.report;
    let Some(name) = args.text("table")? else { return Ok(Report::clone(&report).into()) };
    let unknown = || Error::unknown("table", &name, report.tables.iter().map(|table| table.name));
    let table = report.table_named(&name).ok_or_else(unknown)?;
    let shown = |field: &Field| {
        if table.is_shown() { field.clone() } else { Field { priority: Priority::Essential, ..field.clone() } }
    };
    let (alone, excerpt) = long_table(table.name, table.in_full(args.progress)?.iter().map(shown).collect());
    let warnings = report.notes.iter().filter(|note| note.warns).cloned();
    Ok(Report::new(&report.title).table(alone.title(&table.title)).notes(warnings).notes(excerpt).into())
}

fn exclude(args: &Args) -> Result<Output> {
    let members = args.fit()?.1.object.models();
    let rows = args.expr("rows")?;
    let mut excluded = fit::row_numbers(args, rows, members[0].model.data().rows_read)?;
    let mut unused: std::collections::BTreeSet<usize> = excluded.iter().copied().collect();
    members.iter().flat_map(|member| member.model.sample.row_numbers()).for_each(|row| _ = unused.remove(&row));
    if let Some(row) = unused.first() {
        return Err(error!("the fit does not use row {row}").at(rows.span));
    }
    excluded.extend(&members[0].model.spec.excluded);
    refit(args, None, &[&Arg::named("exclude", Expr::vector(excluded.into_iter().map(|row| Expr::number(row as f64))))])
}

fn refit(args: &Args, formula: Option<&Expr>, changes: &[&Arg]) -> Result<Output> {
    let object = args.fit()?.1.object;
    let model = object.models().swap_remove(0).model;
    let (call, data) = match object {
        Object::Group(group) => (group.call.clone(), group.data.clone()),
        _ => (model.spec.call(), model.data().clone()),
    };
    // A stored value is what it was to the fit, unless the change names it again.
    let named_again: Vec<&str> =
        changes.iter().map(|change| &change.value).chain(formula).flat_map(Expr::names).collect();
    let kept = call.names().into_iter().filter(|name| !named_again.contains(name));
    let stored = kept.filter_map(|name| Some((name, Object::Values(model.spec.environment.stored(name)?))));
    let mut workspace = args.workspace.with_objects(stored);
    let Node::Call(name, mut options) = call.node else { return Err(error!("this fit cannot be repeated")) };
    let name = args.text("fit")?.unwrap_or(name);
    let old = options.remove(0).value;
    let verb = workspace.verbs.find(&name).filter(|verb| {
        verb.params().next().is_some_and(|first| first.name == "formula") && verb.topic == Topic::Fitting
    });
    let verb = verb.ok_or_else(|| error!("`{name}` is not a verb that fits a formula"))?;
    options.retain(|option| verb.params().any(|param| option.name.as_deref() == Some(param.name)));
    for change in changes {
        if change.name.is_none() {
            return Err(error!("`update` has no place for `{change}`").at(change.value.span));
        }
        options.retain(|option| option.name != change.name);
        let is_taken_away = change.value.node == Node::Missing || change.value.as_name() == Some("NULL");
        options.extend((!is_taken_away).then(|| Arg::clone(change)));
    }

    // A fit of very many terms has kept its `.`, which would take in an old response or a new column.
    let is_new =
        |name: &&str| data.find(name).is_none() && args.workspace.data().is_some_and(|now| now.find(name).is_some());
    let could_change = formula.is_some() || named_again.iter().any(is_new);
    let old = match (old.as_formula(), model.design()) {
        (Some((Some(left), right)), Ok(design)) if right.find_name(".").is_some() && could_change => {
            Expr::binary(Op::Tilde, left.clone(), design.formula.right_side())
        }
        _ => old,
    };
    let changed = formula.map(|change| update_formula(&old, change)).transpose()?;
    let data = with_new_columns(args, data, changed.iter().chain(options.iter().map(|option| &option.value)));
    let has_terms = verb.params().all(|param| !["start", "models", "ed"].contains(&param.name));
    let has_new_data = options.iter().any(|option| option.name.as_deref() == Some("data"));
    // Terms that a search chose are still its choice, unless the new formula replaces them all.
    let keeps_terms = formula.and_then(Expr::as_formula).is_none_or(|(_, right)| right.find_name(".").is_some());
    let names_search = changes.iter().any(|change| change.name.as_deref() == Some("search"));
    let takes_search = verb.params().any(|param| param.name == "search");
    if model.spec.search.is_some() && keeps_terms && takes_search && !names_search && !has_new_data {
        // The old fit may have no name, so it is given one that no statement can spell.
        const OLD_FIT: &str = "";
        workspace = workspace.with_objects([(OLD_FIT, Object::Model(model.clone()))].into_iter());
        options.push(Arg::named("search", Expr::name(OLD_FIT)));
    }
    let formula = match changed {
        Some(changed) if has_terms && !has_new_data => {
            Formula::new(&changed, &Scope::new(Some(&data), &workspace, args.progress))?.to_expr()
        }
        other => other.unwrap_or(old),
    };
    let call = Expr::call(verb.name, std::iter::once(formula.into()).chain(options));
    workspace.call(&call, Some(data), args.progress)
}

/// A fit's own data, with any columns that `exprs` name and that have been added to the current dataset since.
pub fn with_new_columns<'a>(
    args: &Args,
    mut data: Arc<Dataset>,
    exprs: impl Iterator<Item = &'a Expr>,
) -> Arc<Dataset> {
    let Some(current) = args.workspace.data().filter(|current| current.origin == data.origin) else { return data };
    for name in exprs.flat_map(Expr::names) {
        if data.find(name).is_none()
            && let Some(column) = current.find(name)
            && let Some(rows) = current.positions_of(&data)
        {
            Arc::make_mut(&mut data).set(column.take(&rows));
        }
    }
    data
}
