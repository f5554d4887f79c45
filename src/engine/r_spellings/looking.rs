//! R's ways to look at a dataset: its size, its names, counts, summaries and plots.

use super::choices::is_true;
use super::frame::{Frame, texts};
use super::rewrite::{Pasted, Rewrite};
use crate::data::eval::{REST, Scope};
use crate::data::{Type, Values};
use crate::engine::fits::could_be_model;
use crate::error;
use crate::error::{ErrorKind, Result};
use crate::lang::{Arg, Expr, Node, Op};

pub const REWRITES: &[Rewrite] = &[
    Rewrite { names: &["nrow", "NROW", "ncol", "NCOL", "dim", "length"], rewrite: size },
    Rewrite { names: &["names", "colnames", "str", "glimpse"], rewrite: names },
    Rewrite { names: &["levels", "nlevels"], rewrite: levels },
    Rewrite { names: &["unique"], rewrite: unique },
    Rewrite { names: &["summary"], rewrite: summary },
    Rewrite { names: &["head"], rewrite: head },
    Rewrite { names: &["tail"], rewrite: tail },
    Rewrite { names: &["cor"], rewrite: cor },
    Rewrite { names: &["table"], rewrite: table },
    Rewrite { names: &["plot", "hist", "boxplot", "pairs", "qqnorm"], rewrite: look },
    Rewrite { names: &["plot"], rewrite: plot },
    Rewrite { names: &["shapiro.test"], rewrite: |call| renamed(call, "shapiro") },
    Rewrite { names: &["qqnorm"], rewrite: |call| renamed(call, "qq") },
];

fn renamed(call: &Pasted, verb: &str) -> Result<Option<Expr>> {
    Ok(Some(Expr::call(verb, call.args.to_vec())))
}

/// The call's one argument, if it has no other.
fn only<'a>(call: &Pasted<'a>) -> Option<&'a Expr> {
    if let [only] = call.args { Some(&only.value) } else { None }
}

fn only_frame(call: &Pasted) -> Result<Option<Frame>> {
    only(call).map_or(Ok(None), |only| call.frame_if_data(only))
}

/// `rows` or `columns`, which `$` takes from a dataset's report unless a column has that name.
fn count(call: &Pasted, frame: &Frame, what: &str) -> Result<Expr> {
    // A filter that leaves no rows is an error, and a count of them is not.
    if let ("rows", Some([condition, data])) = (what, frame.expr.as_call("filter"))
        && data.name.as_deref() == Some("data")
    {
        let total = Arg::named("n", Expr::call("sum", [is_true(condition.value.clone())]));
        return Ok(Expr::member(Expr::call("summarize", [total, data.clone()]), "n"));
    }
    let data = match call.dataset(frame) {
        Err(error) if error.kind == ErrorKind::AllMatched && what == "rows" && frame.expr.as_call("join").is_some() => {
            return Ok(Expr::number(0.0));
        }
        data => data?,
    };
    let count = if what == "rows" { data.rows() } else { data.columns.len() };
    let is_reported = frame.expr.as_name().is_some() || call.workspace.verbs.of(&frame.expr).is_some();
    Ok(if is_reported && data.find(what).is_none() {
        Expr::member(frame.expr.clone(), what)
    } else {
        Expr::number(count as f64)
    })
}

fn size(call: &Pasted) -> Result<Option<Expr>> {
    let Some(frame) = only_frame(call)? else {
        return only(call).filter(|_| call.name == "length").map_or(Ok(None), |values| length(call, values));
    };
    Ok(Some(match call.name {
        "nrow" | "NROW" => count(call, &frame, "rows")?,
        "dim" => Expr::call("c", [count(call, &frame, "rows")?, count(call, &frame, "columns")?]),
        _ => count(call, &frame, "columns")?,
    }))
}

fn length(call: &Pasted, values: &Expr) -> Result<Option<Expr>> {
    if let Some([column]) = values.as_call("unique") {
        return Ok(Some(Expr::call("n_distinct", [column.clone(), Arg::named("na.rm", Node::Logical(false).into())])));
    }
    if let Some((frame, _)) = column(call, values)? {
        return count(call, &frame, "rows").map(Some);
    }
    Ok(None)
}

/// The dataset and the name, if a part is a column of one.
fn column(call: &Pasted, part: &Expr) -> Result<Option<(Frame, String)>> {
    let Node::Member(whole, name) = call.rewritten(part)?.node else { return Ok(None) };
    let Some(frame) = call.frame_if_data(&whole)? else { return Ok(None) };
    Ok(call.dataset(&frame)?.find(&name).map(|_| (frame, name)))
}

fn names(call: &Pasted) -> Result<Option<Expr>> {
    let Some(frame) = only_frame(call)? else { return Ok(None) };
    let is_shown = call.is_whole && call.line.name.borrow().is_none();
    Ok(match frame.expr.as_name() {
        Some(_) if is_shown => Some(Expr::call("use", [frame.expr])),
        None if is_shown && !call.name.ends_with("names") => Some(frame.expr),
        _ if call.name.ends_with("names") => Some(texts(call.dataset(&frame)?.names())),
        _ => None,
    })
}

fn levels(call: &Pasted) -> Result<Option<Expr>> {
    let Some(x) = only(call) else { return Ok(None) };
    let x = call.rewritten(x)?;
    let Values::Factor(labels) =
        Scope::new(call.workspace.data_for(&x), call.workspace, call.line.progress).eval(&x)?
    else {
        return Err(error!("`{x}` is not a factor").hint(format!("write {}(factor({x}))", call.name)));
    };
    Ok(Some(match call.name {
        "levels" => texts(labels.levels.iter().map(String::as_str)),
        _ => Expr::number(labels.levels.len() as f64),
    }))
}

fn unique(call: &Pasted) -> Result<Option<Expr>> {
    if let Some(frame) = only_frame(call)? {
        return call.gives(frame.then("distinct", None::<Expr>));
    }
    let column = only(call).map_or(Ok(None), |only| column(call, only))?;
    Ok(column.map(|(frame, name)| Expr::member(frame.asked("distinct", [Expr::name(&name)]), &name)))
}

fn summary(call: &Pasted) -> Result<Option<Expr>> {
    // A fit is costly to rewrite, and no dataset.
    let Some(x) = only(call).filter(|x| !x.any(&|part| part.as_formula().is_some())) else { return Ok(None) };
    if let Some(frame) = call.frame_if_data(x)?.filter(|frame| !matches!(frame.expr.node, Node::Member(..))) {
        return Ok(Some(frame.asked("describe", None::<Expr>)));
    }
    let Some((frame, name)) = column(call, x)? else { return Ok(None) };
    let is_number = call.dataset(&frame)?.column(&name, call.line.progress)?.values.kind() == Type::Number;
    Ok(Some(frame.asked(if is_number { "describe" } else { "count" }, [Expr::name(name)])))
}

/// yhat's `head` is a report, which is right unless the rows are given a name or are those of one column.
fn head(call: &Pasted) -> Result<Option<Expr>> {
    let [first, count @ ..] = call.args else { return Ok(None) };
    if let Some((frame, name)) = column(call, &first.value)?.filter(|_| count.len() <= 1) {
        let count = count.first().map_or(Expr::number(6.0), |count| count.value.clone());
        return Ok(Some(Expr::member(frame.asked("slice_head", [Arg::named("n", count)]), &name)));
    }
    let is_named = call.is_whole && call.line.name.borrow().is_some();
    if is_named && call.frame_if_data(&first.value)?.is_some() { call.gives(call.frame(call.expr)?) } else { Ok(None) }
}

fn tail(call: &Pasted) -> Result<Option<Expr>> {
    let given = call.matched(&["x", "n"])?;
    let Some(frame) = call.frame_if_data(given.required("x")?)? else { return Ok(None) };
    let count = given.get("n").cloned().unwrap_or(Expr::number(6.0));
    call.gives(frame.then("slice_tail", [Arg::named("n", count)]))
}

fn table(call: &Pasted) -> Result<Option<Expr>> {
    let given = call.matched(&[REST, "useNA", "exclude", "dnn"])?.only(&[REST, "useNA", "dnn"])?;
    Ok(Some(Expr::call("count", given.rest.iter().map(|arg| arg.value.clone()))))
}

/// Leaves out a `use` that asks for what yhat does anyway: each pair's complete rows.
fn cor(call: &Pasted) -> Result<Option<Expr>> {
    let is_pair = call.args.iter().filter(|arg| arg.name.is_none()).count() == 2;
    let is_usual = |arg: &Arg| {
        let choice = arg.value.as_text().filter(|_| arg.name.as_deref() == Some("use"));
        choice.is_some_and(|choice| choice.starts_with('p') || (is_pair && choice.starts_with(['c', 'n'])))
    };
    let kept = call.args.iter().filter(|arg| !is_usual(arg)).cloned();
    Ok(Some(Expr::call("cor", kept)).filter(|plain| plain != call.expr))
}

/// The colours, symbols and sizes of R's plots, which change nothing that is drawn to scale.
const STYLES: [&str; 12] =
    ["col", "pch", "cex", "lty", "lwd", "las", "bty", "bg", "border", "cex.lab", "cex.axis", "cex.main"];

fn look(call: &Pasted) -> Result<Option<Expr>> {
    let kept = call.args.iter().filter(|arg| arg.name.as_deref().is_none_or(|name| !STYLES.contains(&name)));
    let titled = |arg: &Arg| {
        if arg.name.as_deref() == Some("main") { Arg::named("title", arg.value.clone()) } else { arg.clone() }
    };
    Ok(Some(Expr::call(call.name, kept.map(titled))).filter(|plain| plain != call.expr))
}

/// `plot(y ~ x)`, `plot(x, y)` and `plot(d)` draw the data, as in R.
fn plot(call: &Pasted) -> Result<Option<Expr>> {
    let given = call.matched(&["x", "y", REST, "data"])?;
    let is_for_a_model =
        given.rest.iter().any(|arg| matches!(arg.name.as_deref(), Some("m" | "which" | "coords" | "against")));
    let Some(first) = given.get("x").filter(|_| !is_for_a_model) else { return Ok(None) };
    let rest = given.rest.iter().copied().cloned();
    let (y, x, data) = match (first.as_formula(), given.get("y")) {
        (Some((Some(y), x)), second) => (y, x, given.get("data").or(second)),
        (None, None) if let Some(frame) = call.frame_if_data(first)? => return Ok(Some(frame.asked("pairs", rest))),
        (None, Some(y))
            if column(call, first)?.is_some() || !could_be_model(call.workspace, &call.rewritten(first)?) =>
        {
            (y, first, given.get("data"))
        }
        _ => return Ok(None),
    };
    if let Some(extra) = given.rest.iter().find(|arg| arg.name.is_none()) {
        return Err(given.refusal(None, &extra.value));
    }
    if matches!(x.bare().node, Node::Binary(Op::Add | Op::Multiply, ..)) && first.as_formula().is_some() {
        let error = error!("a plot of the data takes one predictor");
        return Err(error.hint(format!("plot(lm({first})) draws the diagnostics of the fit")).at(x.span));
    }
    let frame = data.map(|data| call.frame(data)).transpose()?;
    let (dataset, along) = (frame.as_ref().map(|frame| call.dataset(frame)).transpose()?, call.rewritten(x)?);
    let scope = Scope::new(dataset.as_deref().or(call.workspace.data_for(&along)), call.workspace, call.line.progress);
    let verb = if scope.eval(&along)?.as_labels().is_some() { "boxplot" } else { "scatter" };
    let formula = Arg::from(Expr { span: first.span, ..Expr::binary(Op::Tilde, y.clone(), x.clone()) });
    Ok(Some(Expr::call(
        verb,
        [formula].into_iter().chain(rest).chain(frame.map(|frame| Arg::named("data", frame.expr))),
    )))
}
