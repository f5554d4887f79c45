//! The workbench.

use crate::config::Config;
use crate::error::Result;
use crate::render::Charset;

/// Runs the statements, then takes keys until the user quits.
pub fn run(_statements: Vec<String>, _config: Config, _charset: Charset) -> Result<()> {
    crate::bail!("the workbench is not built yet")
}
