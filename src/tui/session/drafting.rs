//! The live draft: it is fitted whenever no statement is due, and is on show in place of the current model.

use std::sync::Arc;

use super::queue::{Preview, Session};
use super::request::{Request, Source};
use crate::analysis::Named;
use crate::lang::{Arg, Expr, quote_name};
use crate::model::Coordinates;
use crate::progress::Progress;
use crate::tui::draft::Roles;
use crate::tui::draft::suggestion::Suggestion;
use crate::tui::fits::{DatasetId, Fit};
use crate::tui::worker::Snapshot;

impl Session {
    /// The workspace whose current model is on show: the draft's, if there is one.
    pub fn shown(&self) -> &Snapshot {
        if let Some(Preview::Fitted(completed)) = &self.preview { &completed.workspace } else { self.workspace() }
    }

    /// Whether the model on show has one of two outcomes in each row.
    pub fn shows_binary(&self) -> bool {
        if let Some(Preview::Fitted(completed)) = &self.preview {
            completed.facts.is_binary
        } else {
            self.now.facts.is_binary
        }
    }

    pub fn preview(&self) -> Option<&Preview> {
        self.preview.as_ref()
    }

    pub fn roles(&self) -> &Roles {
        &self.roles
    }

    pub fn change_roles(&mut self, change: impl FnOnce(&mut Roles)) {
        change(&mut self.roles);
        self.roles.settle();
        (self.draft, self.is_proposed) = (self.roles.call().map(|call| call.to_string()), false);
    }

    /// Makes a statement the draft, or with none, goes back to the current model. The roles follow what is then on show.
    pub fn propose(&mut self, statement: Option<String>) {
        (self.draft, self.is_proposed) = (statement, true);
    }

    fn follow_proposal(&mut self) {
        if std::mem::take(&mut self.is_proposed)
            && !matches!(self.preview, Some(Preview::Held(_) | Preview::Failed(_)))
            && let Some(fit) = Fit::current(self.shown())
            && self.workspace().data().is_some_and(|data| data.origin == fit.data().origin)
        {
            self.roles = Roles::of(&fit);
        }
    }

    /// Marks or unmarks a coordinate, which starts a draft only if the kind of model has coordinates.
    pub fn mark_coordinate(&mut self, column: &str) {
        self.roles.places.toggle(column);
        self.roles.method.set("lonlat", None);
        if self.roles.method.takes("coords") {
            self.change_roles(|_| {});
        }
    }

    /// The coordinates of the model on show, or else the marked ones if that model's data has them.
    pub fn coordinates(&self) -> Option<Coordinates> {
        let Some(Named { model, .. }) = self.shown().model() else { return self.roles.places.coordinates() };
        let is_known =
            |marked: &Coordinates| marked.to_expr().names().iter().all(|name| model.data().find(name).is_some());
        model.spec.parts.coordinates().cloned().or(self.roles.places.coordinates().filter(is_known))
    }

    /// The statement that checks the model on show.
    pub fn check(&self) -> Option<Expr> {
        let coords = self.coordinates().map(|coordinates| Arg::named("coords", coordinates.to_expr()));
        Some(Expr::call("check", [self.shown().naming(&self.shown().model()?.name).into()].into_iter().chain(coords)))
    }

    /// Returns whether there was a draft to keep.
    pub fn keep(&mut self) -> bool {
        let is_spelled = self.roles.call().map(|call| call.to_string()) == self.draft;
        let Some(draft) = self.draft.take() else { return false };
        let request = match self.roles.name.take().filter(|_| self.roles.method.fits_one_curve()) {
            Some(name) => Request::new(format!("{} = {draft}", quote_name(&name)), Source::Key),
            None => Request::new(draft, if is_spelled { Source::Draft } else { Source::Key }),
        };
        self.run(request);
        true
    }

    /// The name of a model that is the same fit of the same data.
    pub fn duplicate_of_draft(&self) -> Option<String> {
        let draft = self.draft()?;
        let data = self.workspace().data()?;
        let is_duplicate = |fit: &Fit| Arc::ptr_eq(data, fit.data()) && fit.call().to_string() == draft;
        Fit::all(self.workspace()).find(is_duplicate).map(|fit| fit.name.into())
    }

    /// Whether the statements that are due can change what keeping the draft does.
    pub fn may_change_keeping(&self) -> bool {
        let is_duplicate = |request: &Request| Some(request.text.as_str()) == self.draft();
        self.may_change_roles()
            || self.awaits_suggestion()
            || self.queue.iter().any(is_duplicate)
            || (self.has_statements() && self.duplicate_of_draft().is_some())
    }

    pub fn drop_draft(&mut self) {
        self.draft = None;
    }

    /// Lets the data decide what was not chosen: the family, and which marked columns are factors.
    pub(super) fn follow_suggestion(&mut self) {
        let Some((data, response)) = self.now.workspace.data().zip(self.roles.response()) else {
            return self.responses.rest();
        };
        self.responses.want((DatasetId::of(data), response.clone()), &self.waker, |(_, response)| {
            let workspace = self.now.workspace.clone();
            let response = response.clone();
            move |progress: &Progress| Suggestion::new(&response, &workspace, progress)
        });
        if let (None, Some(Ok(suggestion))) = (self.responses.job(), self.responses.last()) {
            let before = self.roles.call();
            self.roles.adopt(suggestion);
            if self.draft.is_some() && self.roles.call() != before {
                self.change_roles(|_| {});
            }
        }
    }

    /// The draft with its data, if it was spelled by marks that may be those of an experiment.
    fn doubted(&self) -> Option<(DatasetId, String)> {
        let (data, draft) = self.workspace().data().zip(self.draft.as_ref())?;
        (!self.is_proposed && self.roles.may_be_doubted(data)).then(|| (DatasetId::of(data), draft.clone()))
    }

    /// Why the draft is not fitted until the experiment form has been answered.
    pub fn doubt(&self) -> Option<&str> {
        self.doubts.answer_to(&self.doubted()?)?.as_ref().ok()?.as_deref()
    }

    pub(super) fn follow_doubt(&mut self) {
        let Some((key, data)) = self.doubted().zip(self.now.workspace.data()) else { return self.doubts.rest() };
        self.doubts.want(key, &self.waker, |_| {
            let (data, roles) = (data.clone(), self.roles.clone());
            move |progress: &Progress| Ok(roles.doubt(&data, progress))
        });
    }

    pub(super) fn follow_draft(&mut self) {
        let Some(draft) = self.draft.clone() else {
            self.preview = None;
            self.follow_proposal();
            return self.previews.rest();
        };
        if self.awaits_suggestion() {
            return self.previews.rest();
        }
        if let Some(doubt) = self.doubt() {
            self.preview = Some(Preview::Held(doubt.into()));
            return self.previews.rest();
        }
        self.want_preview(draft);
        if let (None, Some(preview)) = (self.previews.job(), self.previews.last()) {
            self.preview = Some(preview.clone().unwrap_or_else(Preview::Failed));
            self.follow_proposal();
        }
    }

    pub(super) fn want_preview(&mut self, text: String) {
        self.previews.want((self.now.workspace.clone(), text), &self.waker, |(workspace, text)| {
            let workspace = workspace.clone();
            let text = text.clone();
            let roles = self.roles.clone();
            move |progress: &Progress| match workspace.data().and_then(|data| roles.reason_to_wait(data)) {
                Some(reason) => Ok(Preview::Held(reason)),
                None => Ok(Preview::Fitted(workspace.run(&text, progress)?.into())),
            }
        });
    }
}
