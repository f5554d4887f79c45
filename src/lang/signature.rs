//! The parameters of a verb, as help, completion and argument checks describe them.

#[derive(Clone, Copy, Debug)]
pub struct Param {
    /// `...` gathers any number of arguments.
    pub name: &'static str,
    pub takes: Takes,
    pub about: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    /// Left out, the current one.
    Model,
    /// Left out, the current one.
    Data,
    /// Left out, the last one.
    Report,
    /// A formula, or an expression of columns.
    Columns,
    /// A number, or text of any kind.
    Value,
    Flag,
    Choice(&'static [&'static str]),
    Path,
    /// The name of a bundled dataset, of a stored value or of a verb.
    Name,
}

/// A test runs every example.
#[derive(Clone, Copy)]
pub struct Example {
    /// A bundled dataset.
    pub data: &'static str,
    pub statements: &'static [&'static str],
}

impl Param {
    pub const fn new(name: &'static str, takes: Takes, about: &'static str) -> Param {
        Param { name, takes, about }
    }

    pub fn meaning(&self) -> String {
        match self.takes {
            Takes::Choice(choices) => format!("{} ({})", self.about, choices.join(", ")),
            _ => self.about.into(),
        }
    }
}
