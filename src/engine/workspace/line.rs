//! Runs a line, which R's spellings may make several statements, or none.

use std::sync::Arc;

use super::run::Outcome;
use super::state::Workspace;
use crate::analysis::overview;
use crate::engine::object::Object;
use crate::engine::output::Output;
use crate::engine::r_spellings::{self, Translation, bundled_dataset_named, translate};
use crate::engine::sessions::ScriptStep;
use crate::error::{Error, ErrorKind, Result};
use crate::lang::{Expr, Statement, parse_statement};
use crate::progress::Progress;
use crate::report::{Note, Report, Stat};

/// The code of the note that gives yhat's statements for a line in R's spelling.
pub const REWRITTEN: &str = "rewritten";

/// What the statements of a line have given so far.
#[derive(Default)]
struct Run {
    statements: Vec<String>,
    /// Nobody sees the reports of the statements that lead up to the last, so their notes pass to it.
    notes: Vec<Note>,
}

impl Run {
    fn pass(&mut self, outcome: Outcome) -> Workspace {
        let notes: Vec<Note> = outcome
            .report()
            .notes
            .iter()
            .filter(|note| note.code != "excerpt" && !self.notes.contains(note))
            .cloned()
            .collect();
        self.notes.extend(notes);
        self.statements.push(outcome.statement.to_string());
        outcome.workspace
    }
}

impl Workspace {
    /// Runs one statement. A failure changes nothing.
    pub fn run(&self, text: &str, progress: &Progress) -> Result<Outcome> {
        self.clone().run_step(&ScriptStep::new(text), progress)
    }

    /// Whether running a step writes a file.
    pub(crate) fn is_writing(&self, step: &ScriptStep) -> bool {
        let writes =
            |statement: Statement| self.verbs.is_write(&statement.expr) || r_spellings::writes(&statement.expr);
        !step.is_replay && parse_statement(&step.text).is_ok_and(writes)
    }

    /// The answer to an anti join that leaves no rows. It is not journalled, so the workbench keeps its dataset. A script
    /// is left with no current one, so that no later step can take all the rows for the unmatched ones.
    fn all_matched(mut self, statement: Statement, error: &Error) -> Outcome {
        self.data = None;
        let report = Report::new(format!("All matched, so {}", error.cause)).stats([Stat::unlabelled("rows", 0.0)]);
        Outcome { workspace: self, item: Output::from(report).item, statement, warnings: Vec::new(), output: None }
    }

    pub(super) fn run_step(mut self, step: &ScriptStep, progress: &Progress) -> Result<Outcome> {
        let typed = parse_statement(&step.text)?;
        let lead_up = step.without_comments();
        let mut run = Run::default();
        if let Some(name) = bundled_dataset_named(&typed.expr, &self).filter(|_| !step.is_format_1) {
            let opening = Statement { name: None, expr: Expr::call("dataset", [Expr::text(name)]) };
            self = run.pass(self.run_statement(opening, &lead_up, Vec::new(), progress)?);
        }
        // A statement that yhat 0.1.0 saved means what it meant then.
        let Translation { mut statements, sequel, keys, notes } = if step.is_format_1 {
            Translation::unchanged(&typed)
        } else {
            translate(&typed, &self, progress).map_err(|error| self.tried(error, &typed, step))?
        };
        run.notes.extend(notes);
        let Some(last) = statements.pop() else {
            let item = Output::from(Report::default().notes(run.notes.clone())).item;
            return Ok(Outcome { workspace: self, item, statement: typed, warnings: run.notes, output: None });
        };
        let before = (last.name.is_none() && last.expr.as_call("join").is_some()).then(|| self.clone());
        for statement in statements {
            self = run.pass(self.run_statement(statement, &lead_up, Vec::new(), progress)?);
        }
        let is_as_typed = run.statements.is_empty() && last == typed;
        let name = last.name.clone();
        let mut outcome = match (self.run_statement(last, step, run.notes.clone(), progress), before) {
            (Err(error), Some(before)) if error.kind == ErrorKind::AllMatched => {
                return Ok(before.all_matched(typed, &error));
            }
            (outcome, _) => outcome?,
        };
        for (verb, args) in sequel.map(|sequel| sequel(&outcome.item)).unwrap_or_default() {
            let next = Statement { name: name.clone(), expr: Expr::call(verb, args) };
            outcome = run.pass(outcome).run_statement(next, &lead_up, run.notes.clone(), progress)?;
        }
        // R prints the rows of a dataset that is given no name, where a data verb prints one line.
        if let (None, Object::Data(data), false) = (&name, &outcome.item.object, is_as_typed)
            && outcome.report().shown_tables().next().is_none()
        {
            let rows = overview::summary(data, progress)?;
            let report = Arc::make_mut(&mut outcome.item.report);
            report.tables = rows.tables;
            report.notes.extend(rows.notes);
        }
        if let (Some(name), Object::Data(_), false) = (name, &outcome.item.object, keys.is_empty()) {
            let message = format!("as in dplyr, a pipe from {name} is grouped by {} until ungroup()", keys.join(", "));
            Arc::make_mut(&mut outcome.item.report).notes.push(Note::info("grouped", message));
            Arc::make_mut(&mut outcome.workspace.groupings).insert(name, keys);
        }
        if !is_as_typed {
            run.statements.push(outcome.statement.to_string());
            let note = Note::info(REWRITTEN, format!("ran as {}", run.statements.join("; ")));
            Arc::make_mut(&mut outcome.item.report).notes.insert(0, note);
        }
        if let Some(labelled) = outcome.workspace.labelled(outcome.report()) {
            outcome.item.report = labelled.into();
        }
        Ok(outcome)
    }
}
