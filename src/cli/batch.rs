//! Runs statements one after the other, and prints their reports.

use std::process::ExitCode;

use super::print::Printer;
use crate::engine::{Script, ScriptStep, Workspace};
use crate::error::{Error, ErrorKind};
use crate::progress::Progress;
use crate::report::{Note, Report};

pub fn run(script: &Script, printer: &mut Printer) -> ExitCode {
    // What is known before a report is printed, such as what was assumed about the file, is said with that report.
    let mut unsaid: Vec<Note> = script.notes.iter().cloned().chain(script.note_on_not_run()).collect();
    let status = match run_steps(script, printer, &mut unsaid) {
        Ok(()) => ExitCode::SUCCESS,
        Err((step, error)) => {
            let error = Error { place: error.place.filter(|_| !step.is_quiet || step.is_replay), ..error };
            // What was assumed about the file may be why the statement failed.
            printer.notes(&unsaid);
            printer.error(&step.place.iter().fold(error, Error::within), &step.text);
            ExitCode::FAILURE
        }
    };
    match printer.finish() {
        Err(error) if error.kind != ErrorKind::ClosedPipe => {
            printer.error(&error, "");
            ExitCode::FAILURE
        }
        _ => status,
    }
}

/// Once nobody reads the reports, it goes on only as far as the last statement that writes a file.
fn run_steps<'a>(
    script: &'a Script,
    printer: &mut Printer,
    unsaid: &mut Vec<Note>,
) -> Result<(), (&'a ScriptStep, Error)> {
    let progress = Progress::default();
    let mut workspace = Workspace::for_script(script);
    let last_write = script.steps.iter().rposition(|step| workspace.is_writing(step));
    let mut is_read = true;
    for (position, step) in script.steps.iter().enumerate() {
        if !is_read && last_write.is_none_or(|last| last < position) {
            break;
        }
        let outcome = workspace.advance(step, &progress).map_err(|error| (step, error))?;
        let notes = if step.is_quiet && step.is_replay { &outcome.warnings } else { &outcome.item.report.notes };
        let is_new = |note: &&Note| unsaid.iter().all(|said| said.message != note.message);
        let notes: Vec<Note> = notes.iter().filter(is_new).cloned().collect();
        unsaid.extend(notes);
        if !step.is_quiet && is_read {
            let report = Report { notes: std::mem::take(unsaid), ..Report::clone(&outcome.item.report) };
            match printer.report(&step.text, &outcome, report, &progress) {
                Err(error) if error.kind == ErrorKind::ClosedPipe => is_read = false,
                printed => printed.map_err(|error| (step, error))?,
            }
        }
        workspace = outcome.workspace;
    }
    // Freeing large data takes time, and the process is about to end.
    std::mem::forget(workspace);
    Ok(())
}
