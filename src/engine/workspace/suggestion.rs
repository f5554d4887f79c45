//! Tries what an error suggests before it is offered.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use super::state::Workspace;
use crate::engine::r_spellings::{fitted_hint, instead_of};
use crate::engine::sessions::ScriptStep;
use crate::error::{Error, ErrorKind};
use crate::lang::{Expr, Node, Statement, TokenKind, quote_name, tokens};
use crate::progress::Progress;

/// A statement that is still at work after so long has got past its names and arguments, and the error must not wait.
const LONGEST_TRIAL: Duration = Duration::from_millis(500);
/// So many slips of one statement are mended in a trial.
const MOST_SLIPS: usize = 4;

impl Workspace {
    /// The error of a statement, with a suggestion only if that would run.
    pub(super) fn tried(&self, error: Error, statement: &Statement, step: &ScriptStep) -> Error {
        if step.is_replay {
            return error;
        }
        if let Some(mended) = mended(&error, &statement.to_string()) {
            return if self.runs_at_first(&mended, MOST_SLIPS) { error } else { Error { hint: None, ..error } };
        }
        match unknown_call(&statement.expr, &error).and_then(|call| fitted_hint(call, self)) {
            Some((hint, offered)) if self.runs_at_first(&offered, 0) => error.hint(hint),
            _ => error,
        }
    }

    /// Whether `text` runs, or at least goes on for a while.
    fn runs_at_first(&self, text: &str, slips: usize) -> bool {
        let progress = &Progress::default();
        let (ended, end) = mpsc::channel::<()>();
        let timer = move || {
            end.recv_timeout(LONGEST_TRIAL).ok();
            progress.cancel();
        };
        thread::scope(|scope| {
            let is_timed = thread::Builder::new().spawn_scoped(scope, timer).is_ok();
            let would_run = !is_timed || self.would_run(text, slips, progress);
            drop(ended);
            would_run
        })
    }

    /// Whether `text` runs, once at most so many further `slips` in it are mended as suggested.
    fn would_run(&self, text: &str, slips: usize, progress: &Progress) -> bool {
        let mut trial = ScriptStep::new(text);
        // A replay writes no file.
        trial.is_replay = true;
        let Err(error) = self.clone().run_step(&trial, progress) else { return true };
        error.kind == ErrorKind::Cancelled
            || (slips > 0 && mended(&error, text).is_some_and(|text| self.would_run(&text, slips - 1, progress)))
    }
}

/// The call of one of R's functions for which an error has the hint.
fn unknown_call<'a>(expr: &'a Expr, error: &Error) -> Option<&'a Expr> {
    match &expr.node {
        Node::Call(name, _) if error.cause.contains(&format!("`{name}`")) && error.hint == instead_of(name) => {
            Some(expr)
        }
        _ => expr.children().into_iter().find_map(|part| unknown_call(part, error)),
    }
}

/// The name that an error did not know, and the one that it suggests.
fn slip(error: &Error) -> Option<(&str, &str)> {
    let meant = error.hint.as_ref()?.strip_prefix("did you mean `")?.strip_suffix("`?")?;
    Some((error.cause.strip_suffix('`')?.rsplit_once('`')?.1, meant))
}

fn mended(error: &Error, text: &str) -> Option<String> {
    let (typed, meant) = slip(error)?;
    let mut mended = text.to_owned();
    for token in tokens(text).into_iter().rev() {
        if matches!(&token.kind, TokenKind::Name(name) | TokenKind::QuotedName(name) if name == typed) {
            mended.replace_range(token.span.start..token.span.end, &quote_name(meant));
        }
    }
    (mended != text).then_some(mended)
}
