//! Runs statements one after the other, and prints their reports.

use std::collections::HashSet;
use std::process::ExitCode;

use super::print::Printer;
use crate::engine::{REWRITTEN, Script, ScriptStep, Workspace};
use crate::error::{Error, ErrorKind};
use crate::progress::Progress;
use crate::report::{Note, Report};

/// A quiet run prints its last report, and of the others only their warnings.
pub fn run(script: &Script, is_quiet: bool, printer: &mut Printer) -> ExitCode {
    // What is known before a report is printed, such as what was assumed about the file, is said with that report.
    let mut unsaid: Vec<Note> = script.notes.iter().cloned().chain(script.note_on_not_run()).collect();
    let status = match run_steps(script, is_quiet, printer, &mut unsaid) {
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
    is_quiet: bool,
    printer: &mut Printer,
    unsaid: &mut Vec<Note>,
) -> Result<(), (&'a ScriptStep, Error)> {
    let progress = Progress::default();
    let mut workspace = Workspace::for_script(script);
    let last_write = script.steps.iter().rposition(|step| workspace.is_writing(step));
    let mut is_read = true;
    let mut warned = HashSet::new();
    for (position, step) in script.steps.iter().enumerate() {
        if !is_read && last_write.is_none_or(|last| last < position) {
            break;
        }
        let outcome = workspace.advance(step, &progress).map_err(|error| (step, error))?;
        let notes = if step.is_quiet && step.is_replay { &outcome.warnings } else { &outcome.item.report.notes };
        let is_new = |note: &&Note| unsaid.iter().all(|said| said.message != note.message);
        let notes: Vec<Note> = notes.iter().filter(is_new).cloned().collect();
        unsaid.extend(notes);
        let is_shown = outcome.output.is_none() && (!is_quiet || position + 1 == script.steps.len());
        if is_quiet && !step.is_quiet {
            let is_own = |note: &Note| is_shown && note.code != REWRITTEN && outcome.item.report.notes.contains(note);
            let (own, others) = std::mem::take(unsaid).into_iter().partition::<Vec<_>, _>(is_own);
            let warnings = others.into_iter().filter(|note| note.warns && warned.insert(note.message.clone()));
            printer.notes(&warnings.collect::<Vec<_>>());
            *unsaid = own;
        }
        if !step.is_quiet && is_read {
            let notes = std::mem::take(unsaid);
            let printed = match &outcome.output {
                Some(table) => {
                    printer.notes(&notes);
                    printer.table(table, &progress)
                }
                None if is_shown => {
                    let mut report = Report { notes, ..Report::clone(&outcome.item.report) };
                    report.figure.take_if(|_| is_quiet);
                    printer.report(&step.text, &outcome, report, &progress)
                }
                None => Ok(()),
            };
            match printed {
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
