//! The table of functions, from which evaluation, help, completion and suggestions all come.

use super::each_group::takes_whole_columns;
use super::{Call, Scope, aggregates, conversions, dates, factors, math, positions, recoding, text, vectors, windows};
use crate::data::Values;
use crate::error::Result;
use crate::lang::{Expr, INDEX, Node};

/// The functions under their topics.
pub const TOPICS: [(&str, &[Function]); 10] = [
    ("numbers", math::FUNCTIONS),
    ("text", text::FUNCTIONS),
    ("conversion", conversions::FUNCTIONS),
    ("dates", dates::FUNCTIONS),
    ("recoding", recoding::FUNCTIONS),
    ("factors", factors::FUNCTIONS),
    ("rows in order", windows::FUNCTIONS),
    ("summaries", aggregates::FUNCTIONS),
    ("vectors", vectors::FUNCTIONS),
    ("positions", positions::FUNCTIONS),
];

type Run = fn(&Scope, &Call) -> Result<Values>;

pub struct Function {
    pub name: &'static str,
    /// The parameters, each but the last followed by a comma and a space.
    params: &'static str,
    pub about: &'static str,
    pub(super) reach: Reach,
    run: Run,
}

/// Which rows a function's result depends on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// Each value comes from its own row.
    Row,
    /// Each value comes from its own row, and from figures that are learned from its group.
    Learned,
    /// Each value comes from other rows of its group.
    Window,
    /// A group gives one value.
    Summary,
    /// The result has a length of its own.
    Vector,
}

pub(super) const fn function(name: &'static str, params: &'static str, about: &'static str, run: Run) -> Function {
    Function { name, params, about, reach: Reach::Row, run }
}

impl Function {
    pub fn named(name: &str) -> Option<&'static Function> {
        all().find(|function| function.name == name)
    }

    /// The function that `expr` calls.
    pub fn of(expr: &Expr) -> Option<&'static Function> {
        if let Node::Call(name, _) = &expr.node { Function::named(name) } else { None }
    }

    pub(super) const fn reach(self, reach: Reach) -> Function {
        Function { reach, ..self }
    }

    pub fn signature(&self) -> String {
        format!("{}({})", self.name, self.params)
    }

    pub fn params(&self) -> Vec<&'static str> {
        self.params.split_terminator(", ").collect()
    }

    /// The arguments of `expr`, which calls this function.
    pub fn call<'a>(&self, expr: &'a Expr) -> Result<Call<'a>> {
        Call::new(expr, &self.params())
    }

    pub(super) fn run(&self, scope: &Scope, expr: &Expr) -> Result<Values> {
        (self.run)(scope, &self.call(expr)?)
    }

    pub(super) fn is_in(&self, topic: &[Function]) -> bool {
        topic.iter().any(|function| function.name == self.name)
    }
}

fn all() -> impl Iterator<Item = &'static Function> {
    TOPICS.into_iter().flat_map(|(_, functions)| functions)
}

pub fn function_names() -> impl Iterator<Item = &'static str> {
    all().map(|function| function.name).filter(|&name| name != INDEX)
}

fn reach(expr: &Expr) -> Reach {
    Function::of(expr).map_or(Reach::Row, |function| function.reach)
}

/// Whether `expr` is a call that gives one value for a column or a group.
pub fn is_summary(expr: &Expr) -> bool {
    reach(expr) == Reach::Summary
}

/// Whether `expr` is a call that gives each row a value from other rows, as `lag` does.
pub fn is_window(expr: &Expr) -> bool {
    reach(expr) == Reach::Window
}

/// Whether `expr` is a call whose result depends on how the rows are grouped.
pub fn is_by_group(expr: &Expr) -> bool {
    matches!(reach(expr), Reach::Learned | Reach::Window | Reach::Summary) || takes_whole_columns(expr, &|_| true)
}

pub fn is_text_function(expr: &Expr) -> bool {
    Function::of(expr).is_some_and(|function| function.is_in(text::FUNCTIONS))
}

/// Whether `expr` is a call that makes a factor.
pub fn makes_factor(expr: &Expr) -> bool {
    Function::of(expr).is_some_and(|function| function.is_in(factors::FUNCTIONS))
}

/// Whether `expr` is a call that chooses among values, or among rows, and so makes new data on the same scale.
pub fn is_choice(expr: &Expr) -> bool {
    Function::of(expr).is_some_and(|function| function.is_in(recoding::FUNCTIONS) || function.is_in(windows::FUNCTIONS))
}
