//! The replay of a saved session, which may break off at a step and be taken up again.

use super::{Request, Session};
use crate::engine::{Script, Step};
use crate::lang::split_script;
use crate::tui::worker::Snapshot;

impl Session {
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
    pub(super) fn break_off(&mut self, steps: Vec<Step>) -> Vec<Step> {
        let older = self.workspace().not_run().iter().rev().skip(self.broken_off.len()).rev();
        let not_run: Vec<String> = older.chain(steps.iter().map(|step| &step.text)).cloned().collect();
        for state in self.past.iter_mut().chain([&mut self.now]) {
            state.workspace = state.workspace.with_not_run(&not_run).into();
        }
        std::mem::replace(&mut self.broken_off, steps)
    }
}
