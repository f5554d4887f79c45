//! The checks of the model on show. They may take longer than its plots, so they are a job of their own.

use std::sync::Arc;

use super::fits::Identity;
use super::session::Session;
use super::worker::{Job, Latest, Waker};
use crate::error::Result;
use crate::lang::Expr;
use crate::progress::Progress;
use crate::report::Report;

#[derive(Default)]
pub struct Findings(Latest<Identity, Arc<Report>>);

impl Findings {
    /// They give way to any fit, and are not worked out unless `are_wanted`.
    pub fn refresh(&mut self, session: &Session, waker: &Waker, are_wanted: bool) {
        let Some(named) = session.shown().model().filter(|_| are_wanted && session.is_settled()) else {
            return self.0.rest();
        };
        self.0.want(Identity::of(&named), waker, |_| {
            let (snapshot, statement) = (session.shown().clone(), Expr::call("check", [Expr::name(&named.name)]));
            move |progress: &Progress| Ok(snapshot.run(&statement.to_string(), progress)?.item.report)
        });
    }

    pub fn of_shown(&self, session: &Session) -> Option<&Result<Arc<Report>>> {
        self.0.answer_to(&Identity::of(&session.shown().model()?))
    }

    pub fn job(&self) -> Option<&Job> {
        self.0.job()
    }

    pub fn stop(&mut self) {
        self.0.stop();
    }
}
