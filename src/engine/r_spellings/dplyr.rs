//! The verbs of dplyr and tidyr: the dataset comes first, and its groups last through the pipe.

use super::arguments::Matched;
use super::frame::{Frame, takes_columns};
use super::rewrite::{ANY_VERB, Pasted, Rewrite};
use crate::data::eval::{Function, REST, is_by_group};
use crate::data::{Type, reshape};
use crate::engine::declaration::Topic;
use crate::error::Result;
use crate::lang::{Arg, Expr, Node, Op};
use crate::report::Note;
use crate::{bail, error};

pub const REWRITES: &[Rewrite] = &[
    Rewrite { names: &["group_by"], rewrite: group_by },
    Rewrite { names: &["ungroup"], rewrite: ungroup },
    Rewrite { names: &["summarise"], rewrite: |call| Ok(Some(Expr::call("summarize", call.args.to_vec()))) },
    Rewrite { names: &["count", "tally"], rewrite: |call| step(call, count) },
    Rewrite { names: &["summarize"], rewrite: |call| step(call, summarize) },
    Rewrite { names: &["mutate"], rewrite: |call| step(call, mutate) },
    Rewrite { names: &["transmute"], rewrite: |call| step(call, transmute) },
    Rewrite { names: &["filter"], rewrite: |call| step(call, filter) },
    Rewrite { names: &["select"], rewrite: |call| step(call, select) },
    Rewrite { names: &["rename"], rewrite: |call| step(call, |_, frame, args| Ok(rename(&frame, args))) },
    Rewrite { names: &["arrange"], rewrite: |call| step(call, arrange) },
    Rewrite { names: &["distinct"], rewrite: |call| step(call, distinct) },
    Rewrite { names: &["pivot_longer"], rewrite: after_pivot },
    Rewrite { names: &["pivot_longer", "drop_na"], rewrite: |call| step(call, with_selection) },
    Rewrite { names: &["pull"], rewrite: pull },
    Rewrite { names: &[ANY_VERB], rewrite: other_verb },
];

/// A verb of dplyr, given its dataset and its other arguments.
type Step = fn(&Pasted, Frame, Vec<Arg>) -> Result<Frame>;

fn step(call: &Pasted, step: Step) -> Result<Option<Expr>> {
    match data_first(call)? {
        Some((frame, args)) => call.gives(step(call, frame, args)?),
        None => Ok(None),
    }
}

/// The dataset that the call takes first, if it does, and the other arguments.
fn data_first(call: &Pasted) -> Result<Option<(Frame, Vec<Arg>)>> {
    let [first, rest @ ..] = call.args else { return Ok(None) };
    if first.name.as_deref().is_some_and(|name| name != ".data") || rest.iter().any(|arg| is_named(arg, "data")) {
        return Ok(None);
    }
    let makes_data = call.workspace.verbs.find(call.name).is_none_or(|verb| verb.topic == Topic::Data);
    let needs_names = matches!(call.name, "mutate" | "summarize" | "rename");
    let frame = match first.value.as_name() {
        _ if makes_data && call.is_piped() => Some(call.frame(&first.value)?),
        Some(name) if !call.is_piped() && !needs_names && means_a_column(call, name) => None,
        _ => call.frame_if_data(&first.value)?,
    };
    Ok(frame.map(|frame| (frame, rest.to_vec())))
}

/// A file may well have the name of one of its columns, and then `arrange(yield)` is yhat's own statement.
fn means_a_column(call: &Pasted, name: &str) -> bool {
    let Some(column) = call.workspace.data().and_then(|data| data.find(name)) else { return false };
    let is_no_condition = call.name == "filter" && call.args.len() > 1 && column.kind() != Type::Logical;
    let is_assigned = call.workspace.journal().iter().any(|entry| entry.text.starts_with(&format!("{name} = ")));
    if is_assigned && !is_no_condition && call.workspace.verbs.topic_of(call.expr) == Some(Topic::Data) {
        let message = format!("`{name}` is taken as the column; for the dataset, write {name} |> {}(...)", call.name);
        call.note(Note::warning("column_or_dataset", message));
    }
    !is_no_condition
}

fn is_named(arg: &Arg, name: &str) -> bool {
    arg.name.as_deref() == Some(name)
}

/// Takes an option out of the arguments.
fn option(args: &mut Vec<Arg>, name: &str) -> Option<Expr> {
    args.iter().position(|arg| is_named(arg, name)).map(|at| args.remove(at).value)
}

fn is_on(args: &mut Vec<Arg>, name: &str) -> bool {
    option(args, name).is_some_and(|value| value == Expr::logical(true) || value.as_name() == Some("T"))
}

/// The argument for the groups of the dataset, or for those of `.by`. What is left may name no other option.
fn by(call: &Pasted, frame: &Frame, args: &mut Vec<Arg>) -> Result<Option<Arg>> {
    let own = option(args, ".by").or_else(|| option(args, "by"));
    let verb = call.workspace.verbs.find(call.name);
    let is_foreign =
        |name: &str| name.starts_with('.') && verb.is_none_or(|verb| verb.params().all(|own| own.name != name));
    if let Some(arg) = args.iter().find(|arg| arg.name.as_deref().is_some_and(is_foreign)) {
        return Err(error!("yhat has no counterpart of `{arg}` in `{}`", call.name).at(arg.value.span));
    }
    match own {
        Some(own) if !frame.keys.is_empty() => Err(error!("the data has groups already").at(own.span)),
        Some(own) => Ok(Some(Arg::named("by", own))),
        None => Ok(frame.by()),
    }
}

fn other_verb(call: &Pasted) -> Result<Option<Expr>> {
    if !takes_columns(call.name, call.workspace) {
        return Ok(None);
    }
    let Some((frame, mut args)) = data_first(call)? else { return Ok(None) };
    let Some(verb) = call.workspace.verbs.find(call.name).filter(|verb| verb.topic == Topic::Data) else {
        return Ok(Some(frame.asked(call.name, args)));
    };
    if verb.params().any(|param| param.name == "by") {
        let by = by(call, &frame, &mut args)?;
        args.extend(by);
        // dplyr takes the rows group by group.
        if call.name.starts_with("slice") && !frame.keys.is_empty() {
            return call.gives(frame.then(call.name, args).then("arrange", frame.keys.iter().map(Expr::name)));
        }
    }
    call.gives(frame.then(call.name, args))
}

fn group_by(call: &Pasted) -> Result<Option<Expr>> {
    let Some((frame, mut args)) = data_first(call)? else {
        return Err(error!("`group_by` takes a dataset first").hint("or write summarize(mean = mean(y), by = g)"));
    };
    let earlier = if is_on(&mut args, ".add") { frame.keys.clone() } else { Vec::new() };
    let (frame, keys) = with_keys(call, frame, args)?;
    call.gives(Frame { keys: joined(earlier, keys), ..frame })
}

fn ungroup(call: &Pasted) -> Result<Option<Expr>> {
    let frame = call.frame(call.matched(&["x", REST])?.only(&["x"])?.required("x")?)?;
    call.gives(Frame { keys: Vec::new(), ..frame })
}

/// The dataset with a column for each key that is computed, and the names of all the keys.
fn with_keys(call: &Pasted, frame: Frame, mut args: Vec<Arg>) -> Result<(Frame, Vec<String>)> {
    by(call, &Frame { keys: Vec::new(), ..frame.clone() }, &mut args)?;
    let is_column = |arg: &Arg| arg.name.is_none() && arg.value.as_name().is_some();
    let computed: Vec<Arg> = args.iter().filter(|arg| !is_column(arg)).map(named).collect();
    let keys = args.iter().filter_map(|arg| named(arg).name).collect();
    Ok((if computed.is_empty() { frame } else { frame.then("mutate", computed) }, keys))
}

fn joined(first: Vec<String>, second: Vec<String>) -> Vec<String> {
    indexmap::IndexSet::<String>::from_iter(first.into_iter().chain(second)).into_iter().collect()
}

/// An argument without a name is called as it is written.
fn named(arg: &Arg) -> Arg {
    let written = || arg.value.as_name().map_or(arg.value.to_string(), String::from);
    Arg { name: Some(arg.name.clone().unwrap_or_else(written)), value: arg.value.clone() }
}

/// The columns to compute, each with a name, and `across` spelled out.
fn assignments(call: &Pasted, frame: &Frame, args: &[Arg]) -> Result<Vec<Arg>> {
    let mut columns = Vec::new();
    for arg in args {
        if arg.name.is_some() || arg.value.as_call("across").is_none() {
            columns.push(named(arg));
        } else if call.name == "summarize" {
            columns.extend(across(call, frame, &arg.value)?);
        } else {
            let chosen = across(call, &assign(frame.clone(), &columns, frame.by()), &arg.value)?;
            columns.extend(at_once(call, chosen)?);
        }
    }
    Ok(columns)
}

/// `across` computes all its columns from the old ones, so one that the others use must be replaced last.
fn at_once(call: &Pasted, columns: Vec<Arg>) -> Result<Vec<Arg>> {
    let is_used = |column: &Arg| {
        let name = column.name.as_deref().unwrap_or_default();
        columns.iter().any(|other| other.name != column.name && other.value.find_name(name).is_some())
    };
    let (used, others): (Vec<Arg>, Vec<Arg>) = columns.iter().cloned().partition(is_used);
    if used.len() > usize::from(call.name == "mutate") {
        return Err(error!("`across` would replace columns that its function uses").hint("compute from copies of them"));
    }
    Ok([others, used].concat())
}

fn across(call: &Pasted, frame: &Frame, across: &Expr) -> Result<Vec<Arg>> {
    let given = Matched::new(across, &[".cols", ".fns", REST])?.only(&[".cols", ".fns", "na.rm"])?;
    let (data, function) = (call.dataset(frame)?, given.required(".fns")?);
    let chosen = reshape::positions(&data, &[&call.selection(given.required(".cols")?, frame)?])?;
    let names = chosen.into_iter().map(|at| data.columns[at].name());
    let applied = |column: &str| match (function.as_name(), function.as_formula()) {
        (Some(name), _) => {
            Ok(Expr::call(name, [Expr::name(column).into()].into_iter().chain(given.rest.iter().copied().cloned())))
        }
        (_, Some((None, body))) => {
            Ok(body.replace(&|part| matches!(part.as_name(), Some("." | ".x")).then(|| Expr::name(column))))
        }
        _ => Err(error!("`across` takes one function here, such as mean or ~ log(.x)").at(function.span)),
    };
    names
        .filter(|name| frame.keys.iter().all(|key| key != name))
        .map(|name| Ok(Arg::named(name, applied(name)?)))
        .collect()
}

fn count(call: &Pasted, frame: Frame, mut args: Vec<Arg>) -> Result<Frame> {
    let name = option(&mut args, "name").map_or(Some("n".into()), |name| name.as_text().map(String::from));
    let name = name.ok_or_else(|| error!("`name` must be text"))?;
    let is_sorted = is_on(&mut args, "sort");
    let weights = option(&mut args, "wt").or_else(|| (call.name == "tally").then(|| Some(args.pop()?.value))?);
    let total = weights.map_or(Expr::call("n", None::<Expr>), |weights| Expr::call("sum", [weights]));
    let (frame, keys) = with_keys(call, frame, args)?;
    let by = Frame { keys: joined(frame.keys.clone(), keys), ..frame.clone() }.by();
    let mut counts = frame.then("summarize", [Arg::named(&name, total)].into_iter().chain(by));
    if call.name == "tally" {
        counts.keys.pop();
    }
    Ok(if is_sorted { counts.then("arrange", [Expr::call("desc", [Expr::name(name)])]) } else { counts })
}

fn summarize(call: &Pasted, frame: Frame, mut args: Vec<Arg>) -> Result<Frame> {
    let left = option(&mut args, ".groups");
    let by = by(call, &frame, &mut args)?;
    let mut summary = frame.then("summarize", assignments(call, &frame, &args)?.into_iter().chain(by));
    match left.as_ref().map_or(Some("drop_last"), Expr::as_text) {
        Some("drop_last") => drop(summary.keys.pop()),
        Some("drop") => summary.keys.clear(),
        Some("keep") => {}
        _ => bail!("`.groups` must be \"drop_last\", \"drop\" or \"keep\""),
    }
    Ok(summary)
}

fn mutate(call: &Pasted, frame: Frame, mut args: Vec<Arg>) -> Result<Frame> {
    let by = by(call, &frame, &mut args)?;
    if args.is_empty() {
        bail!("`{}` takes name = value, where the name is not `by`", call.name);
    }
    Ok(assign(frame.clone(), &assignments(call, &frame, &args)?, by))
}

/// Computes columns in order, and leaves out each that is given `NULL`.
pub fn assign(frame: Frame, columns: &[Arg], by: Option<Arg>) -> Frame {
    let is_null = |arg: &Arg| arg.value.as_name() == Some("NULL");
    let without = |arg: &Arg| Expr::unary(Op::Subtract, Expr::name(arg.name.clone().unwrap_or_default()));
    columns.chunk_by(|a, b| is_null(a) == is_null(b)).fold(frame, |frame, run| match is_null(&run[0]) {
        true => frame.then("select", run.iter().map(without)),
        false => frame.then("mutate", run.iter().cloned().chain(by.clone())),
    })
}

fn transmute(call: &Pasted, frame: Frame, args: Vec<Arg>) -> Result<Frame> {
    let names = assignments(call, &frame, &args)?.into_iter().filter_map(|arg| arg.name).collect();
    let kept = joined(frame.keys.clone(), names);
    Ok(mutate(call, frame, args)?.then("select", kept.into_iter().map(Expr::name)))
}

fn filter(call: &Pasted, frame: Frame, mut args: Vec<Arg>) -> Result<Frame> {
    let by = by(call, &frame, &mut args)?;
    let needs_groups =
        |part: &Expr| is_by_group(part) || (matches!(part.node, Node::Call(..)) && Function::of(part).is_none());
    let by = by.filter(|_| args.iter().any(|arg| arg.value.any(&needs_groups)));
    Ok(frame.then("filter", args.into_iter().chain(by)))
}

fn select(call: &Pasted, frame: Frame, args: Vec<Arg>) -> Result<Frame> {
    let mut choices = args.iter().map(|arg| call.selection(&arg.value, &frame)).collect::<Result<Vec<_>>>()?;
    // dplyr keeps the keys of the groups.
    if !frame.keys.is_empty() {
        let data = call.dataset(&frame)?;
        let chosen = reshape::positions(&data, &Vec::from_iter(&choices))?;
        let lost = frame.keys.iter().filter(|key| data.position(key).is_none_or(|at| !chosen.contains(&at)));
        choices =
            lost.map(String::as_str).chain(chosen.iter().map(|&at| data.columns[at].name())).map(Expr::name).collect();
    }
    let selected = frame.then("select", choices);
    let renamings: Vec<Arg> = args.into_iter().filter(|arg| arg.name.is_some()).collect();
    Ok(if renamings.is_empty() { selected } else { rename(&selected, renamings) })
}

fn rename(frame: &Frame, args: Vec<Arg>) -> Frame {
    let new_name = |key: &String| {
        let renaming = args.iter().find(|arg| arg.value.as_name().or(arg.value.as_text()) == Some(key));
        renaming.and_then(|arg| arg.name.clone()).unwrap_or(key.clone())
    };
    Frame { keys: frame.keys.iter().map(new_name).collect(), ..frame.then("rename", args.clone()) }
}

fn arrange(_: &Pasted, frame: Frame, mut args: Vec<Arg>) -> Result<Frame> {
    let first = if is_on(&mut args, ".by_group") { &frame.keys[..] } else { &[] };
    Ok(frame.then("arrange", first.iter().map(|key| Expr::name(key).into()).chain(args)))
}

fn distinct(_: &Pasted, frame: Frame, args: Vec<Arg>) -> Result<Frame> {
    let is_needed = |key: &&String| {
        args.iter().any(|arg| arg.name.is_none()) && args.iter().all(|arg| arg.value.as_name() != Some(key))
    };
    let keys = frame.keys.iter().filter(is_needed).map(|key| Arg::from(Expr::name(key)));
    Ok(frame.then("distinct", keys.chain(args.clone())))
}

fn with_selection(call: &Pasted, frame: Frame, mut args: Vec<Arg>) -> Result<Frame> {
    for arg in args.iter_mut().filter(|arg| arg.name.is_none() || is_named(arg, "cols")) {
        arg.value = call.selection(&arg.value, &frame)?;
    }
    Ok(frame.then(call.name, args))
}

/// The options of `pivot_longer` that are steps of their own in yhat.
fn after_pivot(call: &Pasted) -> Result<Option<Expr>> {
    let mut args = call.args.to_vec();
    let (prefix, transform) = (option(&mut args, "names_prefix"), option(&mut args, "names_transform"));
    let drops_gaps = is_on(&mut args, "values_drop_na");
    if args.len() == call.args.len() {
        return Ok(None);
    }
    let column = |param: &str, usual: &str| match args.iter().find(|arg| is_named(arg, param)) {
        Some(Arg { value, .. }) => {
            value.as_text().map(String::from).ok_or_else(|| error!("`{param}` must be a name in quotes").at(value.span))
        }
        None => Ok(usual.into()),
    };
    let (names, values) = (column("names_to", "name")?, column("values_to", "value")?);
    let mut mended = Expr::name(&names);
    if let Some(prefix) = prefix {
        let pattern = prefix.as_text().ok_or_else(|| error!("`names_prefix` must be text").at(prefix.span))?;
        mended = Expr::call("sub", [Expr::text(format!("^{pattern}")), Expr::text(""), mended]);
    }
    if let Some(transform) = transform {
        let function = match transform.as_call("list") {
            Some([only]) if is_named(only, &names) => &only.value,
            _ => &transform,
        };
        let unnamed = || error!("`names_transform` takes the name of a function here").at(transform.span);
        mended = Expr::call(function.as_name().ok_or_else(unnamed)?, [mended]);
    }
    let mut frame = call.frame(&Expr { span: call.expr.span, ..Expr::call(call.name, args) })?;
    if drops_gaps {
        frame = frame.then("drop_na", [Expr::name(values)]);
    }
    call.gives(if mended.as_name().is_some() { frame } else { frame.then("mutate", [Arg::named(&names, mended)]) })
}

fn pull(call: &Pasted) -> Result<Option<Expr>> {
    let given = call.matched(&[".data", "var"])?;
    let (frame, column) = (call.frame(given.required(".data")?)?, given.required("var")?);
    let name = column.as_name().or(column.as_text()).ok_or_else(|| error!("`pull` takes the name of a column"))?;
    Ok(Some(Expr::member(frame.expr, name)))
}
