//! The command line: flags, scripts, printing and the exit status.

mod args;
mod batch;
mod print;
mod process;

use std::io::{IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

use crate::config::Config;
use crate::engine::{Script, ScriptStep, StateFolder, opening_statement};
use crate::error::{Error, ErrorKind, Result};
use crate::render::visible;
use crate::{error, tui};
use args::Flags;
use print::Printer;

const USAGE_STATUS: u8 = 2;

/// Runs yhat on the arguments of the process.
pub fn main() -> ExitCode {
    let flags = Flags::read();
    let charset = flags.charset();
    process::run(flags.threads.map(usize::from), move || run(&flags))
        .unwrap_or_else(|error| print::complain(&error, charset, ExitCode::FAILURE))
}

fn run(flags: &Flags) -> ExitCode {
    if let Some(text) = flags.generated() {
        return status(std::io::stdout().write_all(text.as_bytes()).map_err(Error::from), flags);
    }
    if flags.journals {
        return status(list_journals(flags), flags);
    }
    let config = match Config::load(flags.config.as_deref(), flags.theme.as_deref()) {
        Ok(config) => config,
        Err(error) => return print::complain(&error, flags.charset(), ExitCode::from(USAGE_STATUS)),
    };
    let script = match script(flags) {
        Ok(script) => script,
        Err(error) => return print::complain(&error, flags.charset(), ExitCode::FAILURE),
    };
    if !flags.interactive && (flags.script.is_some() || !flags.statements.is_empty()) {
        if let Err(error) = process::end_tidily() {
            return print::complain(&error, flags.charset(), ExitCode::FAILURE);
        }
        return batch::run(&script, flags.quiet, &mut Printer::new(flags, config));
    }
    if !std::io::stdout().is_terminal() {
        let error =
            error!("the workbench needs a terminal").hint("to print a result, add a statement: yhat FILE 'y ~ x'");
        return print::complain(&error, flags.charset(), ExitCode::from(USAGE_STATUS));
    }
    crate::num::memory::return_freed_vectors();
    let state = (!flags.no_journal).then(StateFolder::users);
    let start = tui::Start { script, file: flags.session().map(String::from), state };
    status(tui::run(start, config, flags.charset()), flags)
}

fn list_journals(flags: &Flags) -> Result<()> {
    let lines = StateFolder::users()?.list_work()?;
    Ok(lines.iter().try_for_each(|line| writeln!(std::io::stdout(), "{}", flags.charset().spell(&visible(line))))?)
}

fn status(result: Result<()>, flags: &Flags) -> ExitCode {
    match result {
        Ok(()) | Err(Error { kind: ErrorKind::ClosedPipe, .. }) => ExitCode::SUCCESS,
        Err(error) => print::complain(&error, flags.charset(), ExitCode::FAILURE),
    }
}

/// Opening the data or the session, then the script, then the statements.
fn script(flags: &Flags) -> Result<Script> {
    let opening = match (flags.resume, flags.session()) {
        (Some(number), _) => StateFolder::users()?.resume(number)?,
        (_, Some(session)) => Script::reopening(Path::new(session))?,
        _ => {
            let steps = flags.file.iter().map(|file| ScriptStep::new(opening_statement(file)).quiet()).collect();
            Script { steps, ..Script::default() }
        }
    };
    let settings = flags.set.iter().map(|statement| ScriptStep::new(statement).quiet()).collect();
    let opening = opening.then(Script { steps: settings, ..Script::default() });
    let mut script = opening.then(flags.script.as_deref().map(Script::running).transpose()?.unwrap_or_default());
    let typed = flags.statements.iter().flat_map(|text| crate::lang::split_script(text));
    script.steps.extend(typed.map(|line| ScriptStep::new(line.text)));
    Ok(script)
}
