//! The marks of a session's file. `docs/sessions.md` explains each.

pub const SESSION_EXTENSION: &str = "yhat";

/// Raised whenever a statement changes its meaning. Every earlier version stays readable, through `upgrade` and `mended`.
pub const VERSION: u32 = 2;
pub const HEADER: &str = "# yhat session ";
pub const JOURNAL_OF: &str = "# journal of ";
pub const DATA: &str = "# data: ";
/// Between a fingerprint and the place where its file was.
pub const DATA_AT: &str = ", at ";
/// A source that no statement names any more. Its path from the session comes before `DATA_AT`.
pub const SOURCE: &str = "# source: ";
pub const NOT_REPEATED: &str = "# not repeated: ";
pub const NOT_RUN: &str = "# not run: ";

pub fn is_session_name(file: &str) -> bool {
    std::path::Path::new(file).extension().is_some_and(|it| it.eq_ignore_ascii_case(SESSION_EXTENSION))
}
