//! A dataset that a pasted call works on, and the verbs that are put to it.

use std::sync::Arc;

use super::rewrite::Pasted;
use crate::data::eval::Scope;
use crate::data::{Dataset, Values};
use crate::engine::declaration::Topic;
use crate::engine::object::Object;
use crate::engine::results::{is_by_row, stored_or_made};
use crate::engine::{Takes, Workspace};
use crate::error;
use crate::error::Result;
use crate::lang::{Arg, Expr, INDEX, Node};

#[derive(Clone)]
pub struct Frame {
    /// What names or makes the dataset, in yhat's spelling.
    pub expr: Expr,
    /// The columns that `group_by` has grouped it by.
    pub keys: Vec<String>,
}

impl Frame {
    /// The call of a verb on this dataset.
    pub fn asked(&self, verb: &str, args: impl IntoIterator<Item = impl Into<Arg>>) -> Expr {
        Expr::call(verb, args.into_iter().map(Into::into).chain([Arg::named("data", self.expr.clone())]))
    }

    /// The dataset that a verb makes of this one.
    pub fn then(&self, verb: &str, args: impl IntoIterator<Item = impl Into<Arg>>) -> Frame {
        Frame { expr: self.asked(verb, args), keys: self.keys.clone() }
    }

    /// The argument that makes a verb work within the groups, if there are any.
    pub fn by(&self) -> Option<Arg> {
        (!self.keys.is_empty()).then(|| Arg::named("by", Expr::vector(self.keys.iter().map(Expr::name))))
    }
}

/// Whether an expression in yhat's spelling gives a dataset.
pub fn is_data(expr: &Expr, workspace: &Workspace) -> bool {
    match expr.bare().as_name() {
        Some(name) => workspace.get(name).is_some_and(|item| matches!(item.object, Object::Data(_))),
        None => workspace.verbs.topic_of(expr) == Some(Topic::Data),
    }
}

/// Whether a verb takes columns first, and its dataset as `data =`.
pub fn takes_columns(verb: &str, workspace: &Workspace) -> bool {
    workspace.verbs.find(verb).is_some_and(|verb| {
        verb.params().next().is_some_and(|first| first.takes != Takes::Data && first.takes != Takes::Model)
            && verb.params().any(|param| param.name == "data")
    })
}

pub fn texts<'a>(names: impl IntoIterator<Item = &'a str>) -> Expr {
    Expr::call("c", names.into_iter().map(Expr::text))
}

impl Pasted<'_> {
    /// A part of the call that must be a dataset. Whether it is one shows when it is used.
    pub fn frame(&self, part: &Expr) -> Result<Frame> {
        // R's `head` is a dataset, where yhat's is a report.
        if let Some([data, count @ ..]) = part.bare().as_call("head")
            && count.len() <= 1
            && let Some(frame) = self.frame_if_data(&data.value)?
        {
            let count = count.first().map_or(Expr::number(6.0), |count| count.value.clone());
            return Ok(frame.then("slice_head", [Arg::named("n", count)]));
        }
        let expr = self.rewritten(part.bare())?;
        Ok(Frame { expr, keys: self.line.keys.take().unwrap_or_default() })
    }

    /// A part of the call, if it is a dataset.
    pub fn frame_if_data(&self, part: &Expr) -> Result<Option<Frame>> {
        let is_table = |frame: &Frame| matches!(frame.expr.node, Node::Member(..)) && self.dataset(frame).is_ok();
        Ok(Some(self.frame(part)?).filter(|frame| is_data(&frame.expr, self.workspace) || is_table(frame)))
    }

    /// The dataset itself, for a rewrite that hangs on its columns or rows.
    pub fn dataset(&self, frame: &Frame) -> Result<Arc<Dataset>> {
        match stored_or_made(self.workspace, &frame.expr, &self.line.progress.quiet())?.object {
            Object::Data(data) => Ok(data),
            _ => Err(error!("`{}` is not a dataset", frame.expr).at(frame.expr.span)),
        }
    }

    /// The result of a rewrite that gives a dataset.
    pub fn gives(&self, frame: Frame) -> Result<Option<Expr>> {
        self.line.keys.replace(Some(frame.keys));
        Ok(Some(frame.expr))
    }

    /// Whether a pipe brought the first argument.
    pub fn is_piped(&self) -> bool {
        let first = self.args.first().map(|first| first.value.span);
        first.is_some_and(|first| first.start == self.expr.span.start && first.end > first.start)
    }

    pub fn is_stored_value(&self, name: &str) -> bool {
        self.workspace.get(name).is_some_and(|item| matches!(item.object, Object::Values(_)))
    }

    /// The values of a part, if they can be had without a current dataset.
    pub fn constant(&self, part: &Expr) -> Option<Values> {
        let part = self.rewritten(part).ok().filter(|part| !part.any(&is_by_row))?;
        Scope::new(None, self.workspace, self.line.progress).eval(&part).ok()
    }

    /// `part` with `x` for each `whole$x` that is a column of `data`.
    pub fn unqualified(&self, part: &Expr, whole: &Expr, data: &Dataset) -> Result<Expr> {
        match &part.node {
            Node::Member(own, name) if **own == *whole && data.find(name).is_some() => {
                Ok(Expr { span: part.span, ..Expr::name(name) })
            }
            // Beside `d$x`, R means a stored value by `x`, where yhat would take the column.
            Node::Name(name) if self.is_stored_value(name) && data.names().any(|column| column == name) => {
                match self.constant(part) {
                    Some(Values::Number(numbers)) if numbers.len() == 1 => Ok(Expr::number(numbers[0])),
                    Some(values @ Values::Text(_)) if let (1, Some(text)) = (values.len(), values.text(0)) => {
                        Ok(Expr::text(text))
                    }
                    _ => Err(error!("`{name}` is both a stored value and a column").hint("rename one").at(part.span)),
                }
            }
            // Its columns are those of another dataset, or of some rows of this one.
            Node::Member(..) => Ok(part.clone()),
            Node::Call(name, _) if name == INDEX || self.workspace.verbs.find(name).is_some() => Ok(part.clone()),
            Node::Call(name, _) if ["length", "unique", "levels", "nlevels"].contains(&name.as_str()) => {
                Ok(part.clone())
            }
            _ => part.try_map(|child| self.unqualified(child, whole, data)),
        }
    }
}
