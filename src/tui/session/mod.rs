//! The analysis: its workspace with those before it, the statements that wait their turn, and the live draft.

pub mod fits;
pub mod keeper;

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use crate::analysis::Named;
use crate::engine::{Object, Outcome, Script, Step, Topic, Workspace, find_verb};
use crate::error::{Error, Result};
use crate::lang::{Arg, Expr, Node, Statement, parse_statement, quote_name, split_script};
use crate::model::Coordinates;
use crate::progress::Progress;
use crate::report::{Note, Report};
use crate::tui::desk::Which;
use crate::tui::draft::Roles;
use crate::tui::draft::method::is_binomial;
use crate::tui::popups::{Ask, datasets};
use crate::tui::worker::{Job, Latest, Snapshot, Task, Waker};
use fits::Fit;

pub struct Request {
    pub text: String,
    pub source: Source,
    follows: bool,
    /// That of its verb, which tells in advance what it may change.
    topic: Option<Topic>,
}

pub enum Source {
    CommandLine,
    /// A step of the session that is being reopened.
    Replay(Step),
    Key,
    Draft,
    /// The question that it answers, which comes back if it fails.
    Ask(Box<Ask>),
}

impl Request {
    pub fn new(text: impl ToString, source: Source) -> Request {
        let text = text.to_string();
        let topic = parse_statement(&text).ok().and_then(|statement| match &statement.expr.bare().node {
            Node::Call(name, _) => find_verb(name).map(|verb| verb.topic),
            _ => statement.expr.as_formula().map(|_| Topic::Fitting),
        });
        // Any step of a replay may fail, and its question would take the keys.
        Request { text, topic: topic.filter(|_| !matches!(source, Source::Replay(_))), source, follows: false }
    }

    fn replayed(&self) -> Option<&Step> {
        if let Source::Replay(step) = &self.source { Some(step) } else { None }
    }

    /// Whether it is dropped if the statement before it fails.
    pub fn following(self, follows: bool) -> Request {
        Request { follows, ..self }
    }
}

/// What a statement gave. The snapshot comes last so that it is dropped last, and frees all that the report holds.
#[derive(Clone)]
pub struct Ran {
    pub statement: Statement,
    pub report: Arc<Report>,
    /// Whether it has become the current dataset or the current model, which have their panes.
    pub has_pane: bool,
    /// Those of a workbook that was read with no word on which one to take.
    pub sheets: Vec<String>,
    is_model: bool,
    is_binary: bool,
    workspace: Snapshot,
}

impl From<Outcome> for Ran {
    fn from(Outcome { workspace, item, statement, .. }: Outcome) -> Ran {
        let is_model = item.object.is_fit();
        let is_binary = workspace.model().is_some_and(|named| named.model.is_binary());
        let has_pane = is_model || matches!(&item.object, Object::Data(data) if same(Some(data), workspace.data()));
        let sheets = datasets::sheets_of(&statement, &item.report);
        Ran { statement, report: item.report, has_pane, sheets, is_model, is_binary, workspace: workspace.into() }
    }
}

#[derive(Clone)]
pub enum Preview {
    Fitted(Ran),
    /// Why it waits to be kept.
    Held(String),
    Failed(Error),
}

#[derive(Clone, Default)]
struct State {
    workspace: Snapshot,
    /// What was said about the dataset when it was made.
    data_notes: Vec<Note>,
    /// Whether the current model is, which takes a pass over its rows to tell.
    is_binary: bool,
}

pub struct Session {
    waker: Waker,
    now: State,
    past: Vec<State>,
    future: Vec<State>,
    /// The first of these is the one that is running.
    queue: VecDeque<Request>,
    running: Option<Task<Ran>>,
    roles: Roles,
    /// The fit that the roles spell, from when they are changed until it is kept.
    draft: Option<String>,
    /// Whether the draft came first, and the roles are still to follow it.
    is_proposed: bool,
    /// Whether a response suits a binomial model.
    responses: Latest<(Which, Expr), bool>,
    previews: Latest<(Snapshot, String), Preview>,
    /// What stands in for the current model.
    preview: Option<Preview>,
    /// The rest of a replay that has failed or was stopped.
    broken_off: Vec<Step>,
    /// Whether there is more to lose than opening the same file again would bring back.
    has_own_work: bool,
}

impl Session {
    pub fn new(waker: Waker) -> Session {
        let (now, past, future, queue, running, roles, draft, responses, previews, preview) = Default::default();
        Session {
            waker,
            now,
            past,
            future,
            queue,
            running,
            roles,
            draft,
            is_proposed: false,
            responses,
            previews,
            preview,
            broken_off: Vec::new(),
            has_own_work: false,
        }
    }

    pub fn start(&mut self, script: Script) {
        self.now.workspace = self.workspace().with_not_run(&script.not_run).into();
        self.queue.extend(script.steps.into_iter().map(Request::from));
    }

    /// The workspace to journal. Half a replay is none, for it would displace the whole as the latest work.
    pub fn own_work(&self) -> Option<&Snapshot> {
        Some(self.workspace()).filter(|_| self.has_own_work && self.queue.iter().all(|it| it.replayed().is_none()))
    }

    pub fn broken_off(&self) -> &[Step] {
        &self.broken_off
    }

    /// Takes up the replay again, with `text` in place of the step that failed.
    pub fn mend(&mut self, text: &str) {
        let mut steps = self.break_off(Vec::new()).into_iter();
        let Some(failed) = steps.next() else { return };
        let mended = split_script(text).into_iter().map(|line| failed.reworded(line.text));
        self.queue.extend(mended.chain(steps).map(Request::from));
        self.has_own_work = true;
    }

    /// Returns the steps that were broken off before. They stay with every state, so that undo does not lose them.
    fn break_off(&mut self, steps: Vec<Step>) -> Vec<Step> {
        let older = self.workspace().not_run().iter().rev().skip(self.broken_off.len()).rev();
        let not_run: Vec<String> = older.chain(steps.iter().map(|step| &step.text)).cloned().collect();
        for state in self.past.iter_mut().chain([&mut self.now]) {
            state.workspace = state.workspace.with_not_run(&not_run).into();
        }
        std::mem::replace(&mut self.broken_off, steps)
    }

    /// Keeps what would be lost with requests that will not run.
    fn abandon<'a>(&mut self, requests: impl Iterator<Item = &'a Request> + Clone) {
        let steps: Vec<Step> = requests.clone().filter_map(Request::replayed).cloned().collect();
        if !steps.is_empty() {
            self.break_off(steps);
        }
        if requests.into_iter().any(|request| matches!(request.source, Source::Draft)) {
            self.change_roles(|_| {});
        }
    }

    pub fn workspace(&self) -> &Snapshot {
        &self.now.workspace
    }

    /// The workspace whose current model is on show: the draft's, if there is one.
    pub fn shown(&self) -> &Snapshot {
        if let Some(Preview::Fitted(ran)) = &self.preview { &ran.workspace } else { self.workspace() }
    }

    /// Whether the model on show has one of two outcomes in each row.
    pub fn shows_binary(&self) -> bool {
        if let Some(Preview::Fitted(ran)) = &self.preview { ran.is_binary } else { self.now.is_binary }
    }

    pub fn preview(&self) -> Option<&Preview> {
        self.preview.as_ref()
    }

    pub fn draft(&self) -> Option<&str> {
        self.draft.as_deref()
    }

    pub fn roles(&self) -> &Roles {
        &self.roles
    }

    pub fn data_notes(&self) -> &[Note] {
        &self.now.data_notes
    }

    pub fn change_roles(&mut self, change: impl FnOnce(&mut Roles)) {
        change(&mut self.roles);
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

    /// It starts no draft, unless the fit itself has coordinates.
    pub fn mark_coordinate(&mut self, column: &str) {
        self.roles.places.toggle(column);
        if self.roles.method.takes("coords") {
            self.change_roles(|_| {});
        }
    }

    /// Those of the model on show, or else the marked ones, unless that model is of data without them.
    pub fn coordinates(&self) -> Option<Coordinates> {
        let Some(Named { model, .. }) = self.shown().model() else { return self.roles.places.coordinates() };
        let is_known =
            |marked: &Coordinates| marked.to_expr().names().iter().all(|name| model.data().find(name).is_some());
        model.spec.kind.coordinates().cloned().or(self.roles.places.coordinates().filter(is_known))
    }

    /// The statement that checks the model on show.
    pub fn check(&self) -> Option<Expr> {
        let coords = self.coordinates().map(|coordinates| Arg::named("coords", coordinates.to_expr()));
        Some(Expr::call("check", [self.shown().naming(&self.shown().model()?.name).into()].into_iter().chain(coords)))
    }

    pub fn run(&mut self, request: Request) {
        self.queue.push_back(request);
    }

    /// Returns whether there was a draft to keep.
    pub fn keep(&mut self) -> bool {
        let is_spelled = self.roles.call().map(|call| call.to_string()) == self.draft;
        let Some(draft) = self.draft.take() else { return false };
        let request = match self.roles.name.take().filter(|_| self.roles.method.verb() == "nls") {
            Some(name) => Request::new(format!("{} = {draft}", quote_name(&name)), Source::Key),
            None => Request::new(draft, if is_spelled { Source::Draft } else { Source::Key }),
        };
        self.run(request);
        true
    }

    /// The name of a model that is the same fit of the same data.
    pub fn twin_of_draft(&self) -> Option<String> {
        let (draft, data) = (self.draft()?, self.workspace().data()?);
        let is_twin = |fit: &Fit| Arc::ptr_eq(data, fit.data()) && fit.call().to_string() == draft;
        Fit::all(self.workspace()).find(is_twin).map(|fit| fit.name.into())
    }

    /// Whether the statements that are due can change what keeping the draft does.
    pub fn may_change_keeping(&self) -> bool {
        let is_twin = |request: &Request| Some(request.text.as_str()) == self.draft();
        self.may_change_roles()
            || self.is_judging()
            || self.queue.iter().any(is_twin)
            || (self.has_statements() && self.twin_of_draft().is_some())
    }

    pub fn drop_draft(&mut self) {
        self.draft = None;
    }

    /// Starts whatever is due, and returns a statement that has ended. To be called until there is none.
    pub fn advance(&mut self) -> Option<(Request, Result<Ran>)> {
        self.judge_response();
        let Some(text) = self.queue.front().map(|request| request.text.clone()) else {
            self.follow_draft();
            return None;
        };
        if self.running.is_none() && self.previews.job().is_some() {
            // A draft that is being fitted when it is kept is not fitted twice.
            match self.queue[0].source {
                Source::Draft => self.want_preview(text.clone()),
                _ => self.previews.rest(),
            }
        }
        let result = match (&self.running, self.previews.answer_to(&(self.workspace().clone(), text.clone()))) {
            (Some(task), _) => task.finished()?,
            (None, _) if self.previews.job().is_some() => return None,
            (None, Some(Ok(Preview::Fitted(ran)))) => Ok(ran.clone()),
            (None, _) => {
                let workspace = self.workspace().clone();
                let step = self.queue[0].replayed().cloned().unwrap_or_else(|| Step::new(text));
                let run = move |progress: &Progress| workspace.take(&step, progress).map(Ran::from);
                self.running = Some(Task::start(&self.waker, run));
                return None;
            }
        };
        self.running = None;
        let request = self.queue.pop_front()?;
        match &result {
            Ok(ran) => self.adopt(ran, &request),
            Err(_) => {
                let following: Vec<_> = std::iter::from_fn(|| self.queue.pop_front_if(|next| next.follows)).collect();
                self.abandon([&request].into_iter().chain(&following));
            }
        }
        Some((request, result))
    }

    /// Lets the response decide the kind of model, unless one was chosen.
    fn judge_response(&mut self) {
        let response = self.roles.response().filter(|_| self.roles.method.is_automatic());
        let Some((data, response)) = self.now.workspace.data().zip(response) else { return self.responses.rest() };
        self.responses.want((Which::of(data), response.clone()), &self.waker, |(_, response)| {
            let (workspace, response) = (self.now.workspace.clone(), response.clone());
            move |progress: &Progress| Ok(is_binomial(&response, &workspace, progress))
        });
        let suits = matches!(self.responses.last(), Some(Ok(true)));
        if std::mem::replace(&mut self.roles.method.suits_binomial, suits) != suits && self.draft.is_some() {
            self.change_roles(|_| {});
        }
    }

    /// Whether the kind of the draft is still to be decided.
    pub fn is_judging(&self) -> bool {
        self.responses.job().is_some()
    }

    fn follow_draft(&mut self) {
        let Some(draft) = self.draft.clone() else {
            self.preview = None;
            self.follow_proposal();
            return self.previews.rest();
        };
        if self.is_judging() {
            return self.previews.rest();
        }
        self.want_preview(draft);
        if let (None, Some(preview)) = (self.previews.job(), self.previews.last()) {
            self.preview = Some(preview.clone().unwrap_or_else(Preview::Failed));
            self.follow_proposal();
        }
    }

    fn want_preview(&mut self, text: String) {
        self.previews.want((self.now.workspace.clone(), text), &self.waker, |(workspace, text)| {
            let (workspace, text, roles) = (workspace.clone(), text.clone(), self.roles.clone());
            move |progress: &Progress| match workspace.data().and_then(|data| roles.reason_to_wait(data)) {
                Some(reason) => Ok(Preview::Held(reason)),
                None => Ok(Preview::Fitted(workspace.run(&text, progress)?.into())),
            }
        });
    }

    fn adopt(&mut self, ran: &Ran, request: &Request) {
        if ran.workspace.journal().len() == self.workspace().journal().len() {
            return;
        }
        let only_opens =
            self.past.is_empty() && !ran.workspace.has_piped_data() && !matches!(request.source, Source::Ask(_));
        self.has_own_work |= !only_opens && request.replayed().is_none();
        let is_same_data = same(ran.workspace.data(), self.workspace().data());
        let data_notes = if is_same_data { &self.now.data_notes } else { &ran.report.notes }.clone();
        let state = State { workspace: ran.workspace.clone(), data_notes, is_binary: ran.is_binary };
        // After a draft is kept its roles stay, for they may have been changed again since.
        let before = match request.source {
            Source::Draft => std::mem::replace(&mut self.now, state),
            _ => self.move_to(state, ran.is_model),
        };
        self.past.push(before);
        self.future.clear();
    }

    /// Returns the state that is left. The roles follow the current model, and keep to the columns that there are.
    fn move_to(&mut self, state: State, is_model_chosen: bool) -> State {
        let before = std::mem::replace(&mut self.now, state);
        let (old, new) = (&before.workspace, &self.now.workspace);
        let origin = |workspace: &Workspace| workspace.data().map(|data| data.origin);
        let [old_model, model] = [old, new].map(|workspace| Fit::current(workspace));
        let is_new_model =
            is_model_chosen || model.as_ref().is_some_and(|new| !same(old_model.map(|old| old.model), Some(new.model)));
        if is_new_model || origin(old) != origin(new) {
            let own = model.as_ref().filter(|model| Some(model.data().origin) == origin(new));
            let marked = std::mem::take(&mut self.roles.places);
            (self.roles, self.draft) = (own.map(Roles::of).unwrap_or_default(), None);
            if self.roles.places.0.is_empty() && origin(old) == origin(new) {
                self.roles.places = marked;
            }
        }
        if !same(old.data(), new.data()) {
            let [had, has] = [old, new].map(|workspace| workspace.data().into_iter().flat_map(|data| data.names()));
            let (had, has): (HashSet<&str>, HashSet<&str>) = (had.collect(), has.collect());
            let is_left = |name: &str| has.contains(name) || !had.contains(name);
            self.roles.retain(is_left);
            self.roles.places.0.retain(|place| place.names().into_iter().all(is_left));
        }
        if self.draft.is_some() || model.is_none() {
            self.change_roles(|_| {});
        }
        before
    }

    /// Returns the statement that is taken back.
    pub fn undo(&mut self) -> Option<Arc<str>> {
        let state = self.past.pop()?;
        self.has_own_work |= !self.past.is_empty();
        let undone = self.move_to(state, false);
        self.future.push_mut(undone).workspace.journal().last().cloned()
    }

    pub fn redo(&mut self) -> Option<Arc<str>> {
        let state = self.future.pop()?;
        let before = self.move_to(state, false);
        self.past.push(before);
        self.workspace().journal().last().cloned()
    }

    /// Abandons all work. Returns whether there was any.
    pub fn cancel(&mut self) -> bool {
        let was_working = !self.is_settled();
        self.running = None;
        let queue = std::mem::take(&mut self.queue);
        self.abandon(queue.iter());
        if was_working && let Some(draft) = self.draft.clone() {
            let key = (self.workspace().clone(), draft);
            if self.previews.answer_to(&key).is_none() {
                self.previews.give_up(key, Preview::Held("The fit was stopped.".into()));
            }
        }
        was_working
    }

    /// The statement that is being worked on.
    pub fn work(&self) -> Option<(&str, &Job)> {
        let job = self.running.as_ref().map(|task| &task.job).or(self.previews.job()).or(self.responses.job())?;
        Some((self.queue.front().map(|request| request.text.as_str()).or(self.draft()).unwrap_or_default(), job))
    }

    pub fn is_settled(&self) -> bool {
        self.queue.is_empty() && self.previews.job().is_none() && !self.is_judging()
    }

    /// Whether a call of this verb may be among the work that is under way.
    pub fn is_due(&self, verb: &str) -> bool {
        let (call, draft) = (format!("{verb}("), self.draft().filter(|_| !self.is_settled()));
        self.queue.iter().map(|request| request.text.as_str()).chain(draft).any(|text| text.contains(&call))
    }

    pub fn has_statements(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Whether a statement is due whose answer may be a popup, which would take the keys that follow it.
    pub fn may_interrupt(&self) -> bool {
        self.queue.iter().any(|request| !matches!(request.topic, Some(Topic::Data | Topic::Fitting)))
    }

    pub fn may_change_data(&self) -> bool {
        self.queue.iter().any(|request| request.topic != Some(Topic::Fitting))
    }

    pub fn may_change_roles(&self) -> bool {
        (self.is_proposed && !self.is_settled())
            || self.queue.iter().any(|request| !matches!(request.source, Source::Draft))
    }
}

fn same<T>(a: Option<&Arc<T>>, b: Option<&Arc<T>>) -> bool {
    a.map(Arc::as_ptr) == b.map(Arc::as_ptr)
}
