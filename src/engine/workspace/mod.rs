//! The workspace: what it holds, how a statement changes it, and the journal of those statements.

mod entry;
mod environment;
mod footprint;
mod history;
mod line;
mod replay;
mod run;
mod state;
mod suggestion;

pub use history::Record;
pub use line::REWRITTEN;
pub use run::Outcome;
pub use state::Workspace;
