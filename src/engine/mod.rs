//! Named values, running a statement, and the verbs.

mod args;
mod files;
mod fits;
mod habits;
mod results;
mod rscript;
mod sessions;
mod staging;
mod tailor;
mod verb;
mod verbs;
mod workspace;

pub use results::RESULT_FUNCTIONS;
pub use sessions::{DATA_CHANGED, Journal, SESSION_EXTENSION, Script, StateFolder, Step, is_session_name};
pub use staging::{abandon_writes, abandon_writes_in_haste};
pub use verb::{Example, Param, Takes, Topic, Verb};
pub use verbs::{find_verb, opening_statement, verbs};
pub use workspace::{Entry, Group, Item, Object, Outcome, Record, Workspace};
