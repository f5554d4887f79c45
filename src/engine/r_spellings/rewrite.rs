//! The record of a rewrite, and what it is given to work with.

use std::cell::{Cell, RefCell};

use super::arguments::Matched;
use crate::engine::Workspace;
use crate::engine::object::Item;
use crate::engine::results::stored_or_made;
use crate::error;
use crate::error::Result;
use crate::lang::{Arg, Expr, Statement};
use crate::progress::Progress;
use crate::report::Note;

/// A rewrite that looks at a part and then leaves it makes the part be rewritten twice, which nesting compounds.
const MOST_REWRITINGS: usize = 5_000;

/// The name under which a rewrite takes `whole$part`.
pub const MEMBER: &str = "$";

/// The name under which a rewrite takes the call of any of yhat's verbs.
pub const ANY_VERB: &str = "any verb";

/// From the result of a line, the data verbs that are still to be put to it, each with its arguments.
pub type Sequel = Box<dyn Fn(&Item) -> Vec<(&'static str, Vec<Arg>)>>;

/// Rewrites go from the outside in, so each sees its arguments as they were typed, but for `T`, `F` and `package::`.
/// What one gives is offered to the other rewrites, and then its parts are.
pub struct Rewrite {
    /// R's functions, or [`MEMBER`], `[`, `[[` or `<-`. Several rewrites may take one name.
    pub names: &'static [&'static str],
    /// yhat's spelling, or None to leave the call as it is.
    pub rewrite: fn(&Pasted) -> Result<Option<Expr>>,
}

/// The line that is being rewritten.
pub struct Line<'a> {
    pub workspace: &'a Workspace,
    pub progress: &'a Progress,
    /// Applies the table, which imports the rewrites and so cannot be imported by them.
    pub apply: fn(&Expr, bool, &Line) -> Result<Expr>,
    /// The name that the line assigns to.
    pub name: RefCell<Option<String>>,
    /// Statements that run before the line's own.
    pub before: RefCell<Vec<Statement>>,
    pub sequel: RefCell<Option<Sequel>>,
    /// The columns that `group_by` has grouped the latest rewritten part by.
    pub keys: RefCell<Option<Vec<String>>>,
    /// How many parts the rewrites have asked for in yhat's spelling.
    pub rewritings: Cell<usize>,
    pub notes: RefCell<Vec<Note>>,
    /// Whether the line has no statement of its own.
    pub is_skipped: Cell<bool>,
}

/// A call in a line.
pub struct Pasted<'a> {
    pub expr: &'a Expr,
    /// The function's name.
    pub name: &'a str,
    /// Empty for [`MEMBER`].
    pub args: &'a [Arg],
    /// Whether the call is all of its statement, and so may change the name that is assigned.
    pub is_whole: bool,
    pub workspace: &'a Workspace,
    pub line: &'a Line<'a>,
}

impl<'a> Pasted<'a> {
    /// The arguments, matched as R matches them to `params`: R's own, in its order, and with its `...`.
    pub fn matched(&self, params: &[&'static str]) -> Result<Matched<'a>> {
        Matched::new(self.expr, params)
    }

    /// Adds a note to the report of the line.
    pub fn note(&self, note: Note) {
        let mut notes = self.line.notes.borrow_mut();
        if !notes.contains(&note) {
            notes.push(note);
        }
    }

    /// Runs a statement, which is in yhat's spelling, before the line's own.
    pub fn run_before(&self, statement: Statement) {
        let mut before = self.line.before.borrow_mut();
        if !before.contains(&statement) {
            before.push(statement);
        }
    }

    /// A part of the call in yhat's spelling.
    pub fn rewritten(&self, part: &Expr) -> Result<Expr> {
        self.line.progress.check()?;
        if self.line.rewritings.replace(self.line.rewritings.get() + 1) > MOST_REWRITINGS {
            return Err(error!("the line nests too deeply to rewrite").hint("name a part of it"));
        }
        (self.line.apply)(part, false, self.line)
    }

    /// The model, dataset or result that a part names or makes. What it makes is made again when the line runs.
    pub fn item(&self, part: &Expr) -> Result<Item> {
        stored_or_made(self.workspace, &self.rewritten(part)?, &self.line.progress.quiet())
    }
}
