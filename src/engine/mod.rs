//! Named values, running a statement, and the verbs.

mod args;
mod declaration;
mod export_options;
mod files;
mod fits;
mod model_args;
mod object;
mod output;
mod paths;
mod r_spellings;
mod results;
mod rscript;
mod sessions;
mod sets;
mod staging;
mod term_table;
mod verb;
mod verbs;
mod workspace;

pub use declaration::Topic;
pub use object::{Group, Item, Object};
pub use r_spellings::offered_statements;
pub use results::RESULT_FUNCTIONS;
pub use sessions::{Journal, SESSION_EXTENSION, Script, ScriptStep, StateFolder, is_session_name};
pub use staging::{abandon_writes, abandon_writes_in_haste};
pub use verb::Verb;
pub use verbs::{find_verb, opening_statement, verbs};
pub use workspace::{Outcome, REWRITTEN, Record, Workspace};

pub use crate::lang::{Example, Param, Takes};
