//! What the statements that a replay has set aside would have made, so that no later one takes something older for it.

use std::collections::HashMap;

use crate::engine::declaration::Topic;
use crate::lang::{Node, Statement};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Data,
    Fit,
    Other,
}

#[derive(Clone, Default)]
pub struct Gaps {
    names: HashMap<String, Kind>,
    /// Whether the current dataset is missing.
    pub data: bool,
    /// Whether the current model is missing.
    pub model: bool,
}

impl Gaps {
    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && !self.data && !self.model
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.keys().map(String::as_str)
    }

    /// Records a statement that is set aside, given the `topic` of its verb.
    pub fn open(&mut self, statement: &Statement, topic: Option<Topic>) {
        let expr = statement.expr.bare();
        let named = expr.names().into_iter().find_map(|name| self.names.get(name).copied());
        let kind = match topic {
            _ if expr.as_call("remove").is_some() => Kind::Other,
            _ if expr.as_call("use").is_some() => named.unwrap_or(Kind::Data),
            Some(Topic::Data) => Kind::Data,
            Some(Topic::Fitting) => Kind::Fit,
            Some(_) => Kind::Other,
            None if expr.as_formula().is_some() => Kind::Fit,
            None => named.filter(|_| matches!(expr.node, Node::Name(_) | Node::Member(..))).unwrap_or(Kind::Other),
        };
        self.names.extend(statement.name.clone().map(|name| (name, kind)));
        self.data |= kind == Kind::Data;
        self.model |= kind == Kind::Fit;
    }

    /// Records that a name has been given a value again.
    pub fn close(&mut self, name: &str) {
        self.names.remove(name);
    }
}
