//! The command line: flags, scripts, printing and the exit status.

mod args;
mod batch;
mod print;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::Parser;

use crate::config::Config;
use crate::engine::{self, opening_statement};
use crate::error::{Error, ErrorKind, Result};
use crate::{error, tui};
use args::Flags;
use batch::Step;
use print::Printer;

const USAGE_STATUS: u8 = 2;

pub fn main() -> ExitCode {
    let flags = Flags::parse();
    let thread = std::thread::Builder::new().stack_size(engine::STACK_BYTES).spawn(move || run(&flags));
    thread.ok().and_then(|thread| thread.join().ok()).unwrap_or(ExitCode::FAILURE)
}

fn run(flags: &Flags) -> ExitCode {
    if let Some(threads) = flags.threads {
        // Fails only if the pool is running already, which it cannot be.
        rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global().ok();
    }
    let config = match Config::load(flags.config.as_deref(), flags.theme.as_deref()) {
        Ok(config) => config,
        Err(error) => return print::complain(&error, flags.charset(), ExitCode::from(USAGE_STATUS)),
    };
    let steps = match steps(flags) {
        Ok(steps) => steps,
        Err(error) => return print::complain(&error, flags.charset(), ExitCode::FAILURE),
    };
    if !flags.interactive && (flags.script.is_some() || !flags.statements.is_empty()) {
        return batch::run(&steps, &Printer::new(flags, config));
    }
    if !std::io::stdout().is_terminal() {
        let error =
            error!("the workbench needs a terminal").hint("to print a result, add a statement: yhat FILE 'y ~ x'");
        return print::complain(&error, flags.charset(), ExitCode::from(USAGE_STATUS));
    }
    match tui::run(steps.into_iter().map(|step| step.text).collect(), config, flags.charset()) {
        Ok(()) | Err(Error { kind: ErrorKind::ClosedPipe, .. }) => ExitCode::SUCCESS,
        Err(error) => print::complain(&error, flags.charset(), ExitCode::FAILURE),
    }
}

/// Opening the file, then the script, then the statements.
fn steps(flags: &Flags) -> Result<Vec<Step>> {
    let opening = flags.file.iter().map(|file| Step { text: opening_statement(file), place: None, is_opening: true });
    let script = flags.script.as_deref().map(batch::read_script).transpose()?.unwrap_or_default();
    let typed = flags.statements.iter().flat_map(|text| crate::lang::split_script(text));
    Ok(opening
        .chain(script)
        .chain(typed.map(|line| Step { text: line.text, place: None, is_opening: false }))
        .collect())
}
