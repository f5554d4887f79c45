//! Parts of a dataset in base R: `d[rows, columns]`, `d$x` inside a verb, `subset`, `with` and their kin.

use std::collections::HashSet;

use super::arguments::Matched;
use super::choices::{Positions, which};
use super::dplyr::assign;
use super::frame::{Frame, is_data, takes_columns};
use super::rewrite::{ANY_VERB, Pasted, Rewrite};
use crate::data::eval::{REST, Scope};
use crate::data::{Dataset, Type, Values};
use crate::engine::declaration::Topic;
use crate::engine::fits;
use crate::error;
use crate::error::Result;
use crate::lang::{Arg, ELEMENT, Expr, INDEX, Node, Op};

pub const REWRITES: &[Rewrite] = &[
    Rewrite { names: &[INDEX], rewrite: index },
    Rewrite { names: &[ELEMENT], rewrite: element },
    Rewrite { names: &["subset"], rewrite: subset },
    Rewrite { names: &["transform"], rewrite: transform },
    Rewrite { names: &["with"], rewrite: with },
    Rewrite { names: &["droplevels"], rewrite: droplevels },
    Rewrite {
        names: &["na.omit"],
        rewrite: |call| match call.frame_if_data(call.matched(&["object"])?.required("object")?)? {
            Some(frame) => call.gives(frame.then("drop_na", None::<Expr>)),
            None => Ok(None),
        },
    },
    Rewrite { names: &[ANY_VERB], rewrite: head_as_data },
    Rewrite { names: &[ANY_VERB], rewrite: columns_by_dollar },
    Rewrite { names: &[ANY_VERB], rewrite: subset_by_position },
];

fn index(call: &Pasted) -> Result<Option<Expr>> {
    let given = call.matched(&["x", "i", "j", REST, "drop"])?.only(&["x", "i", "j", "drop"])?;
    let (whole, first) = (given.required("x")?, given.required("i")?);
    let Some(frame) = call.frame_if_data(whole)? else {
        if given.get("j").is_none() && !first.is_blank() {
            return rows_of_column(call, whole, first);
        }
        call.item(whole)?;
        let error = error!("`{whole}` is not a dataset, so it has no rows and columns to index");
        return Err(error.hint("`$` takes a part of a result, and x[2] one of its values"));
    };
    let data = call.dataset(&frame)?;
    let (frame, columns) = match given.get("j") {
        Some(columns) => (rows(call, &frame, whole, first, &data)?, columns),
        None => (frame, first),
    };
    if columns.is_blank() {
        return call.gives(frame);
    }
    match &call.indexed_columns(columns, &data)?[..] {
        [only] if given.get("j").is_some() && given.flag("drop")? != Some(false) => {
            Ok(Some(Expr::member(frame.expr, only)))
        }
        names => call.gives(frame.then("select", names.iter().map(Expr::name))),
    }
}

/// `d$y[d$x > 0]`.
fn rows_of_column(call: &Pasted, column: &Expr, index: &Expr) -> Result<Option<Expr>> {
    let Node::Member(whole, name) = &column.node else { return Ok(None) };
    let Some(frame) = call.frame_if_data(whole)? else { return Ok(None) };
    let kept = rows(call, &frame, whole, index, &*call.dataset(&frame)?)?;
    Ok(Some(Expr::member(kept.expr, name)))
}

fn element(call: &Pasted) -> Result<Option<Expr>> {
    let [whole, index] = call.args else { return Ok(None) };
    if let Some(name) = index.value.as_text() {
        return Ok(Some(Expr::member(whole.value.clone(), name)));
    }
    let Some(frame) = call.frame_if_data(&whole.value)? else { return Ok(None) };
    match &call.indexed_columns(&index.value, &*call.dataset(&frame)?)?[..] {
        [name] => Ok(Some(Expr::member(frame.expr, name))),
        _ => Err(error!("`[[` takes one column").at(index.value.span)),
    }
}

/// The rows of `frame` that an index picks, in which the dataset is written `whole`.
fn rows(call: &Pasted, frame: &Frame, whole: &Expr, index: &Expr, data: &Dataset) -> Result<Frame> {
    if index.is_blank() {
        return Ok(frame.clone());
    }
    let is_whole = |args: &[Arg]| matches!(args, [only] if only.value == *whole);
    let plain = call.unqualified(index.bare(), whole, data)?;
    match &plain.node {
        _ if let Some(condition) = which(&plain) => Ok(frame.then("filter", [condition])),
        _ if plain.as_call("complete.cases").is_some_and(is_whole) => Ok(frame.then("drop_na", None::<Expr>)),
        Node::Call(name, columns) if name == "complete.cases" => Ok(frame.then("drop_na", columns.clone())),
        Node::Call(name, _) if name == "order" => order(frame, &plain),
        Node::Unary(Op::Not, inner) if let Some(args @ [only]) = inner.as_call("duplicated") => {
            let keys = [only.clone(), Arg::named(".keep_all", Expr::logical(true))];
            Ok(frame.then("distinct", keys.into_iter().filter(|_| !is_whole(args))))
        }
        _ if let Some(Values::Number(numbers)) = call.constant(index) => {
            // R makes a missing row of a position past the end, where `slice` passes over it.
            Positions::new(&numbers, data.rows(), "rows", index)?;
            Ok(frame.then("slice", [index.clone()]))
        }
        _ => {
            let scope = Scope::new(Some(data), call.workspace, call.line.progress);
            match scope.eval(&call.rewritten(&plain)?)? {
                Values::Logical(_) => Ok(frame.then("filter", [plain])),
                _ => Err(error!("`{index}` gives neither a condition nor the positions of rows").at(index.span)),
            }
        }
    }
}

fn order(frame: &Frame, order: &Expr) -> Result<Frame> {
    let given = Matched::new(order, &[REST, "decreasing"])?;
    let is_reversed = given.flag("decreasing")? == Some(true);
    let key = |arg: &&Arg| match &arg.name {
        Some(name) => Err(given.refusal(Some(name), &arg.value)),
        None if is_reversed => Ok(Expr::call("desc", [arg.value.clone()])),
        None => Ok(arg.value.clone()),
    };
    Ok(frame.then("arrange", given.rest.iter().map(key).collect::<Result<Vec<_>>>()?))
}

fn subset(call: &Pasted) -> Result<Option<Expr>> {
    let given = call.matched(&["x", "subset", "select", "drop", REST])?.only(&["x", "subset", "select"])?;
    let Some(mut frame) = call.frame_if_data(given.required("x")?)? else { return Ok(None) };
    let columns = given.get("select").map(|choice| call.selection(choice, &frame)).transpose()?;
    if let Some(condition) = given.get("subset") {
        frame = frame.then("filter", [condition.clone()]);
    }
    call.gives(columns.into_iter().fold(frame, |frame, columns| frame.then("select", [columns])))
}

fn transform(call: &Pasted) -> Result<Option<Expr>> {
    let given = call.matched(&["_data", REST])?;
    let Some(frame) = call.frame_if_data(given.required("_data")?)? else { return Ok(None) };
    let columns: Vec<Arg> = given.rest.iter().copied().cloned().collect();
    for (position, column) in columns.iter().enumerate() {
        let mut earlier = columns[..position].iter().filter_map(|arg| arg.name.as_deref());
        if let Some(name) = earlier.find_map(|name| column.value.find_name(name)) {
            let error = error!("`transform` would use `{name}` as it was, and yhat's `mutate` as it has become");
            return Err(error.hint("put the column that uses it first").at(name.span));
        }
    }
    call.gives(assign(frame, &columns, None))
}

/// `with(d, mean(x))` is `mean(d$x)`.
fn with(call: &Pasted) -> Result<Option<Expr>> {
    let given = call.matched(&["data", "expr"])?;
    let frame = call.frame(given.required("data")?)?;
    let data = call.dataset(&frame)?;
    let qualified = |part: &Expr| match &part.node {
        Node::Name(name) if data.names().any(|column| column == name) => {
            Some(Expr { span: part.span, ..Expr::member(frame.expr.clone(), name) })
        }
        Node::Member(..) => Some(part.clone()),
        _ => None,
    };
    Ok(Some(given.required("expr")?.replace(&qualified)))
}

fn droplevels(call: &Pasted) -> Result<Option<Expr>> {
    let x = call.matched(&["x"])?.required("x")?;
    let Some(frame) = call.frame_if_data(x)? else { return Ok(Some(Expr::call("factor", [x.clone()]))) };
    let data = call.dataset(&frame)?;
    let factors = data.columns.iter().filter(|column| column.kind() == Type::Factor).map(|column| column.name());
    let anew: Vec<Arg> = factors.map(|name| Arg::named(name, Expr::call("factor", [Expr::name(name)]))).collect();
    call.gives(assign(frame, &anew, None))
}

fn argument<'a>(call: &Pasted<'a>, name: &str) -> Option<&'a Expr> {
    call.args.iter().find(|arg| arg.name.as_deref() == Some(name)).map(|arg| &arg.value)
}

/// The dataset that a verb is given, by name or by position.
fn data_given<'a>(call: &Pasted<'a>) -> Option<&'a Expr> {
    let params = call.workspace.verbs.find(call.name)?.params().map(|param| param.name);
    let leading = params.take_while(|name| *name != REST).filter(|name| argument(call, name).is_none());
    let mut by_position = leading.zip(call.args.iter().filter(|arg| arg.name.is_none()));
    argument(call, "data").or_else(|| by_position.find(|(name, _)| *name == "data").map(|(_, arg)| &arg.value))
}

/// `lm(y ~ x, data = head(d, 20))`.
fn head_as_data(call: &Pasted) -> Result<Option<Expr>> {
    let Some(head) = data_given(call).filter(|data| data.as_call("head").is_some()) else { return Ok(None) };
    let rows = call.frame(head)?.expr;
    Ok(Some(call.expr.replace(&|part| std::ptr::eq(part, head).then(|| rows.clone()))))
}

/// `lm(d$y ~ d$x)` is `lm(y ~ x, data = d)`. A data verb keeps `d$x`, which there is the whole of a column.
fn columns_by_dollar(call: &Pasted) -> Result<Option<Expr>> {
    if !takes_columns(call.name, call.workspace) || call.workspace.verbs.topic_of(call.expr) == Some(Topic::Data) {
        return Ok(None);
    }
    let given = data_given(call);
    let is_given = |arg: &Arg| given.is_some_and(|given| std::ptr::eq(given, &arg.value));
    let columns = call.args.iter().filter(|arg| !is_given(arg)).map(|arg| call.rewritten(&arg.value));
    if !call.args.iter().any(|arg| !is_given(arg) && arg.value.any(&picks_a_part)) {
        return Ok(None);
    }
    let columns = columns.collect::<Result<Vec<_>>>()?;
    let mut uses = Uses::default();
    columns.iter().for_each(|column| uses.add(column, call));
    let Some(&whole) = uses.datasets.first().filter(|first| uses.datasets.iter().all(|other| other == *first)) else {
        return Ok(None);
    };
    let current = call.workspace.data();
    let names_a_column =
        uses.names.iter().any(|name| *name == "." || current.is_some_and(|data| data.find(name).is_some()));
    if given.map_or(names_a_column, |given| given != whole) {
        return Ok(None);
    }
    let frame = Frame { expr: whole.clone(), keys: Vec::new() };
    let data = call.dataset(&frame)?;
    let plain = |part: &Expr| match &part.node {
        Node::Member(own, name) if **own == *whole && data.find(name).is_some() => {
            Some(Expr { span: part.span, ..Expr::name(name) })
        }
        Node::Member(..) => Some(part.clone()),
        _ => None,
    };
    let others = call.args.iter().filter(|arg| !is_given(arg));
    let args = others.zip(&columns).map(|(arg, column)| Arg { name: arg.name.clone(), value: column.replace(&plain) });
    Ok(Some(frame.asked(call.name, args)))
}

fn picks_a_part(expr: &Expr) -> bool {
    matches!(expr.node, Node::Member(..)) || expr.as_call(INDEX).or(expr.as_call(ELEMENT)).is_some()
}

/// What some arguments take from datasets by `$`, and what they name outright.
#[derive(Default)]
struct Uses<'a> {
    datasets: Vec<&'a Expr>,
    names: Vec<&'a str>,
}

impl<'a> Uses<'a> {
    fn add(&mut self, expr: &'a Expr, call: &Pasted) {
        match &expr.node {
            Node::Member(whole, name) if is_data(whole, call.workspace) && name != "rows" => self.datasets.push(whole),
            Node::Member(..) => {}
            Node::Name(name) => self.names.push(name),
            _ => expr.children().into_iter().for_each(|child| self.add(child, call)),
        }
    }
}

/// `subset = -c(6, 16)` counts positions, where yhat's rows keep the numbers that they were read with.
fn subset_by_position(call: &Pasted) -> Result<Option<Expr>> {
    let is_fit = call.workspace.verbs.topic_of(call.expr) == Some(Topic::Fitting);
    let Some(index) = argument(call, "subset").filter(|_| is_fit) else { return Ok(None) };
    let condition = match (which(index), call.constant(index)) {
        (Some(condition), _) => condition,
        // Zeros and ones are a condition in yhat.
        (_, Some(Values::Number(numbers))) if numbers.iter().any(|number| ![0.0, 1.0].contains(number)) => {
            let data = match (data_given(call), call.args.first()) {
                (Some(given), _) => call.dataset(&call.frame(given)?)?,
                (None, first) if call.name == "update" => {
                    let model = first.filter(|first| first.name.is_none() && first.value.as_formula().is_none());
                    let model = model.map(|model| call.rewritten(&model.value)).transpose()?;
                    fits::model(call.workspace, model.as_ref(), call.line.progress)?.model.data().clone()
                }
                (None, _) => call.workspace.data().cloned().ok_or_else(|| error!("no data is open"))?,
            };
            if index.names().iter().any(|name| data.find(name).is_some()) && !index.any(&picks_a_part) {
                return Ok(None);
            }
            let positions = Positions::new(&numbers, data.rows(), "rows", index)?;
            let distinct: HashSet<&usize> = positions.listed.iter().collect();
            if !positions.are_dropped && distinct.len() < positions.listed.len() {
                return Err(error!("`{index}` repeats rows, and a subset takes each once").at(index.span));
            }
            positions.condition("row", |position| data.row_number(position))
        }
        _ => return Ok(None),
    };
    let replaced = |arg: &Arg| match std::ptr::eq(index, &arg.value) {
        true => Arg::named("subset", Expr { span: index.span, ..condition.clone() }),
        false => arg.clone(),
    };
    Ok(Some(Expr::call(call.name, call.args.iter().map(replaced))))
}
