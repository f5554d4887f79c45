//! The replay of a saved session, which may break off at a step and be taken up again.

use super::queue::Session;
use super::request::Request;
use crate::engine::{Script, ScriptStep, Workspace};
use crate::lang::split_script;
use crate::tui::worker::Snapshot;

impl Session {
    pub fn start(&mut self, script: Script) {
        self.now.workspace = Workspace::for_script(&script).into();
        self.queue.extend(script.steps.into_iter().map(Request::from));
    }

    /// The workspace to journal. Half a replay is none, for it would displace the whole as the latest work.
    pub fn own_work(&self) -> Option<&Snapshot> {
        Some(self.workspace()).filter(|_| self.has_own_work && !self.is_replaying())
    }

    pub fn is_replaying(&self) -> bool {
        self.queue.iter().any(|request| request.replayed().is_some())
    }

    pub fn broken_off(&self) -> &[ScriptStep] {
        &self.broken_off
    }

    /// Takes up the replay again, with `text` in place of the step that failed.
    pub fn mend(&mut self, text: &str) {
        let mut steps = self.break_off(Vec::new()).into_iter();
        let Some(failed) = steps.next() else { return };
        let mut mended: Vec<ScriptStep> =
            split_script(text).into_iter().map(|line| failed.reworded(line.text)).collect();
        mended.extend(steps);
        if let Some(first) = mended.first_mut() {
            first.take_comments_of(failed);
        }
        self.queue.extend(mended.into_iter().map(Request::from));
        self.has_own_work = true;
    }

    /// Queues all that this replay, or one in an earlier workbench, did not get to.
    pub fn run_the_rest(&mut self) {
        let steps = self.workspace().not_run().to_vec();
        self.discard_the_rest();
        self.queue.extend(steps.into_iter().map(Request::from));
    }

    pub fn discard_the_rest(&mut self) {
        self.set_not_run(&[]);
        self.broken_off.clear();
        self.has_own_work = true;
    }

    /// Returns the steps that were broken off before.
    pub(super) fn break_off(&mut self, steps: Vec<ScriptStep>) -> Vec<ScriptStep> {
        let older = self.workspace().not_run().iter().skip(self.broken_off.len());
        let not_run: Vec<ScriptStep> = steps.iter().chain(older).cloned().collect();
        self.set_not_run(&not_run);
        std::mem::replace(&mut self.broken_off, steps)
    }

    /// The steps stay with every checkpoint, so that undo does not lose them.
    pub(super) fn set_not_run(&mut self, steps: &[ScriptStep]) {
        let past = self.past.iter_mut().map(|(checkpoint, _)| checkpoint);
        for checkpoint in past.chain([&mut self.now]).chain(&mut self.future) {
            checkpoint.workspace = checkpoint.workspace.with_not_run(steps).into();
        }
    }
}
