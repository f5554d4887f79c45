//! Runs statements one after the other, and prints their reports.

use std::process::ExitCode;

use super::print::Printer;
use crate::engine::{DATA_CHANGED, Script, Workspace};
use crate::error::{Error, ErrorKind};
use crate::progress::Progress;
use crate::report::Report;

pub fn run(script: &Script, printer: &mut Printer) -> ExitCode {
    let (mut workspace, mut unsaid, progress) =
        (Workspace::default().with_not_run(&script.not_run), Vec::new(), Progress::default());
    let mut status = ExitCode::SUCCESS;
    for step in &script.steps {
        let printed = workspace.take(step, &progress).and_then(|outcome| {
            // What was assumed about the file is said with the first report.
            let is_old_news = |code| step.is_quiet && step.is_replay && code != DATA_CHANGED;
            unsaid.extend(outcome.item.report.notes.iter().filter(|note| !is_old_news(note.code)).cloned());
            if !step.is_quiet {
                let report = Report { notes: std::mem::take(&mut unsaid), ..Report::clone(&outcome.item.report) };
                printer.report(&step.text, &outcome, report, &progress)?;
            }
            Ok(outcome.workspace)
        });
        match printed {
            Ok(next) => workspace = next,
            Err(error) if error.kind == ErrorKind::ClosedPipe => break,
            Err(error) => {
                let error = Error { place: error.place.filter(|_| !step.is_quiet || step.is_replay), ..error };
                // What was assumed about the file may be why the statement failed.
                printer.notes(&unsaid);
                printer.error(&step.place.iter().fold(error, Error::within), &step.text);
                status = ExitCode::FAILURE;
                break;
            }
        }
    }
    // Freeing large data takes time, and the process is about to end.
    std::mem::forget(workspace);
    match printer.finish() {
        Err(error) if error.kind != ErrorKind::ClosedPipe => {
            printer.error(&error, "");
            ExitCode::FAILURE
        }
        _ => status,
    }
}
