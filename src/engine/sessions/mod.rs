//! A session as a script: writing it, opening it again, and the journals under the state folder.
//!
//! `docs/sessions.md` gives the file format. All that is not a statement is a comment, so a session is also a script.

mod format;
mod gaps;
mod load;
mod mended;
mod migration;
mod opening;
mod paths;
mod source;
mod state;
mod step;
mod store;
mod trace;
mod upgrade;
mod used;

pub use format::{SESSION_EXTENSION, is_session_name};
pub(super) use gaps::Gaps;
pub use load::Script;
pub(super) use mended::changes_since_format_1;
pub(super) use migration::migration;
pub(super) use source::{Source, checksum};
pub use state::{Journal, StateFolder};
pub(super) use step::Comments;
pub use step::ScriptStep;
pub(super) use store::{copy_aside, session_text};
pub(super) use trace::Trace;
pub(super) use used::UsedFiles;
