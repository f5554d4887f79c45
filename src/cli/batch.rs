//! Runs statements one after the other, and prints their reports.

use std::path::Path;
use std::process::ExitCode;

use super::print::Printer;
use crate::engine::Workspace;
use crate::error::{Error, ErrorKind, Result};
use crate::lang::split_script;
use crate::progress::Progress;
use crate::report::Report;

pub struct Step {
    pub text: String,
    /// Where it stands in a script.
    pub place: Option<String>,
    /// It opens the file named on the command line, and has no report of its own.
    pub is_opening: bool,
}

pub fn read_script(path: &Path) -> Result<Vec<Step>> {
    let bytes = std::fs::read(path).map_err(|error| Error::from(error).within(path.display()))?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err(Error::new("the script is not UTF-8 text").within(path.display()));
    }
    let step = |line: crate::lang::ScriptLine| Step {
        text: line.text,
        place: Some(format!("{}, line {}", path.display(), line.line)),
        is_opening: false,
    };
    Ok(split_script(&text).into_iter().map(step).collect())
}

pub fn run(steps: &[Step], printer: &Printer) -> ExitCode {
    let (mut workspace, mut unsaid, progress) = (Workspace::default(), Vec::new(), Progress::default());
    let mut is_first = true;
    for step in steps {
        let printed = workspace.run(&step.text, &progress).and_then(|outcome| {
            // What was assumed about the file is said with the first report.
            unsaid.extend(outcome.item.report.notes.clone());
            if !step.is_opening {
                let report = Report { notes: std::mem::take(&mut unsaid), ..Report::clone(&outcome.item.report) };
                printer.report(&step.text, &outcome, report, std::mem::take(&mut is_first), &progress)?;
            }
            Ok(outcome.workspace)
        });
        match printed {
            Ok(next) => workspace = next,
            Err(error) if error.kind == ErrorKind::ClosedPipe => break,
            Err(error) => {
                let error = Error { place: error.place.filter(|_| !step.is_opening), ..error };
                printer.error(&step.place.iter().fold(error, Error::within), &step.text);
                return ExitCode::FAILURE;
            }
        }
    }
    // Freeing large data takes time, and the process is about to end.
    std::mem::forget(workspace);
    ExitCode::SUCCESS
}
