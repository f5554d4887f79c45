//! The checks of the model on show. They may take longer than its plots, so they are a job of their own.

use std::sync::Arc;

use crate::error::Result;
use crate::lang::Expr;
use crate::progress::Progress;
use crate::report::Report;
use crate::tui::fits::ModelId;
use crate::tui::session::Session;
use crate::tui::worker::{Job, Latest, Waker};

#[derive(Default)]
pub struct Findings(Latest<(ModelId, Expr), Arc<Report>>);

impl Findings {
    /// The checks give way to any fit, and are not worked out unless `are_wanted`.
    pub fn refresh(&mut self, session: &Session, waker: &Waker, are_wanted: bool) {
        let Some(subject) = subject(session).filter(|_| are_wanted && session.is_settled()) else {
            return self.0.rest();
        };
        self.0.want(subject, waker, |(_, statement)| {
            let snapshot = session.shown().clone();
            let statement = statement.clone();
            move |progress: &Progress| Ok(snapshot.run(&statement.to_string(), progress)?.item.report)
        });
    }

    pub fn of_shown(&self, session: &Session) -> Option<&Result<Arc<Report>>> {
        self.0.answer_to(&subject(session)?)
    }

    pub fn job(&self) -> Option<&Job> {
        self.0.job()
    }

    pub fn stop(&mut self) {
        self.0.stop();
    }
}

fn subject(session: &Session) -> Option<(ModelId, Expr)> {
    Some((ModelId::of(&session.shown().model()?), session.check()?))
}
