//! The workspace: what it holds, how a statement changes it, and the journal of those statements.

mod entry;
mod environment;
mod footprint;
mod history;
mod replay;
mod run;
mod state;

pub use history::Record;
pub use run::Outcome;
pub use state::Workspace;
