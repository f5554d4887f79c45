//! What is known of the verbs without running them: their names, topics and parameters.

use crate::lang::{Example, Expr, Node, Param, Statement};

/// A verb without its handler, for the code that the handlers themselves call.
pub struct Declaration {
    pub name: &'static str,
    pub about: &'static str,
    pub topic: Topic,
    pub params: &'static [&'static [Param]],
    pub example: Example,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Data,
    Exploring,
    Fitting,
    Asking,
    Plotting,
    Geostatistics,
    Comparing,
    /// Verbs that write a file.
    Saving,
    Help,
}

impl Topic {
    pub fn heading(self) -> &'static str {
        match self {
            Topic::Data => "Data",
            Topic::Exploring => "Exploring",
            Topic::Fitting => "Fitting",
            Topic::Asking => "Asking a model",
            Topic::Plotting => "Plotting a model",
            Topic::Geostatistics => "Geostatistics",
            Topic::Comparing => "Comparing",
            Topic::Saving => "Saving",
            Topic::Help => "Help",
        }
    }
}

impl Declaration {
    pub fn params(&self) -> impl Iterator<Item = &'static Param> + use<> {
        self.params.iter().copied().flatten()
    }

    /// `predict(m, newdata, interval)`.
    pub fn signature(&self) -> String {
        format!("{}({})", self.name, self.params().map(|param| param.name).collect::<Vec<_>>().join(", "))
    }
}

/// The declarations of all verbs, in the order of the reference.
#[derive(Clone, Copy)]
pub struct Declarations(pub &'static [Declaration]);

impl Declarations {
    pub fn iter(self) -> impl Iterator<Item = &'static Declaration> {
        self.0.iter()
    }

    pub fn find(self, name: &str) -> Option<&'static Declaration> {
        self.iter().find(|verb| verb.name == name)
    }

    /// The verb that `expr` is a call of.
    pub fn of(self, expr: &Expr) -> Option<&'static Declaration> {
        if let Node::Call(name, _) = &expr.bare().node { self.find(name) } else { None }
    }

    pub fn topic_of(self, expr: &Expr) -> Option<Topic> {
        self.of(expr).map(|verb| verb.topic)
    }

    pub fn is_write(self, expr: &Expr) -> bool {
        self.topic_of(expr) == Some(Topic::Saving)
    }

    /// Whether a statement writes a file and leaves nothing that a later one could use.
    pub fn only_writes(self, statement: &Statement) -> bool {
        statement.name.is_none() && self.is_write(&statement.expr)
    }
}
