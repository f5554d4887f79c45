//! The two ways to take up a script: to reopen it, or to run it.

use std::path::Path;

use super::load::Script;
use crate::engine::verbs::declarations;
use crate::error::Result;

impl Script {
    /// Brings back the work in a file, whoever wrote it: quietly, and without writing anything.
    pub fn reopening(path: &Path) -> Result<Script> {
        Script::read(path, true, declarations())
    }

    /// Runs a file for its reports and its exports. Those that a session has made already are not repeated.
    pub fn running(path: &Path) -> Result<Script> {
        Script::read(path, false, declarations())
    }
}
