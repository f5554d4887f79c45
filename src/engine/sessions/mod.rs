//! A session as a script: writing it, opening it again, and the journals under the state folder.
//!
//! `docs/sessions.md` gives the file format. All that is not a statement is a comment, so a session is also a script.

mod load;
mod paths;
mod source;
mod state;
mod store;
mod trace;

pub use load::{DATA_CHANGED, Script, Step};
pub(super) use source::Source;
pub use state::{Journal, StateFolder};
pub(super) use store::session_text;
pub(super) use trace::Trace;

use super::Topic;
use super::results::verb_of;
use crate::lang::Statement;

pub const SESSION_EXTENSION: &str = "yhat";

/// Raised whenever an earlier release would misread a file. Every earlier version stays readable.
const VERSION: u32 = 1;
const HEADER: &str = "# yhat session ";
const JOURNAL_OF: &str = "# journal of ";
const DATA: &str = "# data: ";
/// Between a fingerprint and the place where its file was.
const DATA_AT: &str = ", at ";
const NOT_REPEATED: &str = "# not repeated: ";
const NOT_RUN: &str = "# not run: ";

pub fn is_session_name(file: &str) -> bool {
    std::path::Path::new(file).extension().is_some_and(|it| it.eq_ignore_ascii_case(SESSION_EXTENSION))
}

/// Whether a statement writes a file and leaves nothing that a later one could use.
pub(super) fn only_writes(statement: &Statement) -> bool {
    statement.name.is_none() && verb_of(&statement.expr).is_some_and(|verb| verb.topic == Topic::Saving)
}
