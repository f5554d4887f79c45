//! Runs the steps of a script. A statement that yhat 0.1.0 ran, and that fails today, is migrated or else set aside.

use std::sync::Arc;

use super::run::Outcome;
use super::state::Workspace;
use crate::engine::object::Object;
use crate::engine::output::Output;
use crate::engine::sessions::{ScriptStep, migration};
use crate::error::{Error, ErrorKind, Result};
use crate::lang::{Expr, Statement, parse_statement};
use crate::progress::Progress;
use crate::report::{Note, Report};

/// Each migration mends one fault, and no statement has more.
const MOST_MIGRATIONS: usize = 10;
const DEPENDENT: &str = "it rests on a statement that is set aside";

impl Workspace {
    /// Runs one step of a script.
    pub(crate) fn advance(self, step: &ScriptStep, progress: &Progress) -> Result<Outcome> {
        if !step.ran_in_format_1 {
            return self.run_step(step, progress);
        }
        let statement = parse_statement(&step.text)?;
        // `n()` and `row()` have a value even where there is no data, so they would not fail.
        let counts_rows =
            |part: &Expr| ["n", "row", "row_number"].iter().any(|name| part.as_call(name).is_some_and(<[_]>::is_empty));
        if self.gaps.data && statement.expr.any(&counts_rows) {
            return Ok(self.set_aside(step, statement, DEPENDENT));
        }
        match self.clone().run_migrated(step.clone(), progress) {
            Ok(mut outcome) => {
                outcome.close_gaps();
                Ok(outcome)
            }
            // Only the user can say where a file has gone.
            Err(error) if error.kind == ErrorKind::Cancelled || statement.expr.as_call("read").is_some() => Err(error),
            Err(error) => {
                let is_dependent = self.rests_on_gap(step, &statement, &error, progress);
                progress.check()?;
                let why = if is_dependent { DEPENDENT.into() } else { error.to_string() };
                Ok(self.set_aside(step, statement, &why))
            }
        }
    }

    fn run_migrated(mut self, mut step: ScriptStep, progress: &Progress) -> Result<Outcome> {
        for _ in 0..MOST_MIGRATIONS {
            let error = match self.clone().run_step(&step, progress) {
                Ok(outcome) => return Ok(outcome),
                Err(error) => error,
            };
            let migrated = migration(&parse_statement(&step.text)?, &error, &self.without_gaps()).ok_or(error)?;
            if let Some(before) = migrated.before {
                self = self.run(&before.to_string(), progress)?.workspace;
            }
            step.text = migrated.statement.to_string();
            step.notes.push(migrated.note);
        }
        self.run_step(&step, progress)
    }

    /// Whether the `error` of a step comes from the lack of what an earlier one would have made.
    fn rests_on_gap(&self, step: &ScriptStep, statement: &Statement, error: &Error, progress: &Progress) -> bool {
        let named = statement.expr.names();
        let fails_otherwise = || {
            let mut whole = self.clone();
            whole.gaps = Arc::default();
            whole.run_migrated(step.clone(), progress).err().as_ref() != Some(error)
        };
        self.gaps.names().any(|name| named.contains(&name)) || (!self.gaps.is_empty() && fails_otherwise())
    }

    /// Keeps a step among those that were not run, which are saved with the session and offered for mending.
    fn set_aside(mut self, step: &ScriptStep, statement: Statement, why: &str) -> Outcome {
        let topic = self.verbs.topic_of(&statement.expr);
        Arc::make_mut(&mut self.gaps).open(&statement, topic);
        self.not_run = self.not_run.iter().cloned().chain([step.as_written_today().quiet()]).collect();
        let note = Note::warning("set_aside", format!("{statement}, which yhat 0.1.0 ran, is set aside: {why}"));
        let item = Output::from(Report::new("Set aside").notes([note.clone()])).item;
        Outcome { workspace: self, item, statement, warnings: vec![note], output: None }
    }
}

impl Outcome {
    fn close_gaps(&mut self) {
        let is_current = |data| self.workspace.data().is_some_and(|current| Arc::ptr_eq(current, data));
        let has_made_data = matches!(&self.item.object, Object::Data(data) if is_current(data));
        let gaps = Arc::make_mut(&mut self.workspace.gaps);
        self.statement.name.iter().for_each(|name| gaps.close(name));
        gaps.data &= !has_made_data;
        gaps.model &= !self.item.object.is_fit();
    }
}
