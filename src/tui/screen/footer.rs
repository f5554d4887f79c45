//! The lines below the panes: what is happening, and which keys are worth knowing.

use crate::config::Action;
use crate::render::{Ink, Line, bar, text};
use crate::tui::room::Room;
use crate::tui::session::Preview;
use crate::tui::spinner::spinner;
use crate::tui::state::Message;
use crate::tui::state::variogram_editor::DIGITS;
use crate::tui::views::{CHECKS_TAB, MEANS_TAB, Pane, Pick, STEPS_TAB, VARIOGRAM_TAB, means_choices, movement};
use crate::tui::workbench::Workbench;

const FORM_HINTS: &[(Action, &str)] = &[(Action::Newer, "next field"), (Action::Older, "previous")];
const POINT_HINTS: &[(Action, &str)] = &[
    (Action::NextPoint, "next"),
    (Action::PreviousPoint, "previous"),
    (Action::Row, "its row"),
    (Action::Exclude, "exclude"),
    (Action::Cancel, "done"),
];
const HINT_GAP: usize = 3;
const BAR_WIDTH: usize = 10;
const MOST_MESSAGE_LINES: usize = 4;
/// On a lower screen the pinned effect is left to Comparison.
const ROWS_FOR_PIN: u16 = 14;

impl Workbench {
    /// The lines of the footer, with the line and the cell of the cursor while text is being typed.
    pub fn footer(&self) -> (Vec<Line>, Option<(usize, usize)>) {
        let room = Room { width: self.size.width.saturating_sub(2).into(), height: 0, charset: self.state.charset };
        let mut lines = match &self.state.message {
            Some(Message::Said(line)) => room.wrap(line.clone().clip(MOST_MESSAGE_LINES * room.width, room.charset)),
            Some(Message::Failed(error)) => text::error(error, "", room.width, room.charset),
            None => Vec::new(),
        };
        lines.truncate(MOST_MESSAGE_LINES);
        let pin = self.state.pin.as_ref().filter(|_| self.size.height >= ROWS_FOR_PIN);
        let pinned = pin.map(|pin| movement(pin, &self.state, room)).unwrap_or_default();
        if let Some(ask) = &self.ask {
            let (own, cell) = ask.lines(room);
            let line = pinned.len() + lines.len();
            return ([pinned, lines, own].concat(), Some((line, cell)));
        }
        lines.extend(lines.is_empty().then(|| self.activity(room)));
        lines.push(self.hints(room.width));
        ([pinned, lines].concat(), None)
    }

    /// The statement that is running, or else the draft, or else the last one that ran.
    fn activity(&self, room: Room) -> Line {
        let session = &self.state.session;
        if let Some((statement, job)) = session.work().filter(|(_, job)| job.is_slow()) {
            let (stage, share) = job.progress.status();
            let mut status = Line::new(format!("  {stage} "), Ink::Plain);
            if let Some(share) = share {
                let done = Line::new(bar(share, BAR_WIDTH, room.charset), Ink::Fit);
                let rest = room.charset.pick("·", ".").repeat(BAR_WIDTH.saturating_sub(done.width()));
                status.append(done.with(rest, Ink::Faint).with(format!(" {:2.0}% ", 100.0 * share), Ink::Plain));
            }
            status.push(format!(" {:.1} s  ", job.started.elapsed().as_secs_f64()), Ink::Faint);
            status.append(self.state.phrase("{cancel} stops", Ink::Plain));
            let statement = spinner(job, room.charset).with(" ", Ink::Plain).with(statement, Ink::Plain);
            return statement.clip(room.width.saturating_sub(status.width()), room.charset).then(status);
        }
        if self.is_filling() {
            return Line::new("Type a value. Left and Right step through values; Delete resets.", Ink::Faint);
        }
        let is_nudging = self.is_showing(Pane::Diagnostics, VARIOGRAM_TAB);
        if let Some(nudged) = self.state.nudged().filter(|nudged| is_nudging && !self.state.has_kept(&nudged.model)) {
            return Line::new("draft ", Ink::Warning).with(nudged.model.to_expr(DIGITS).to_string(), Ink::Plain);
        }
        match (session.draft(), session.workspace().journal().last()) {
            (Some(draft), _) => Line::new("draft ", Ink::Warning).with(draft, Ink::Plain),
            (_, Some(last)) => Line::new("› ", Ink::Faint).with(&*last.text, Ink::Plain),
            _ => Line::default(),
        }
    }

    /// As many hints as fit, and always the hints that lead to all the others.
    fn hints(&self, width: usize) -> Line {
        let has_remedy = self.offered_remedy().is_some();
        let has_draft = self.focus.shows_draft()
            && matches!(self.state.session.preview(), Some(Preview::Fitted(_) | Preview::Held(_)));
        let is_nudging = self.is_showing(Pane::Diagnostics, VARIOGRAM_TAB);
        let is_under_plot = self.focus == Pane::Diagnostics && !self.is_showing(Pane::Diagnostics, CHECKS_TAB);
        let column = self.state.selected_column().and_then(|column| column.loaded());
        let needs_mending =
            self.focus == Pane::Dataset && column.is_some_and(|column| !column.schema.warnings.is_empty());
        let timely = [
            (has_remedy && !is_nudging, (Action::Remedy, "remedy")),
            (is_under_plot && !is_nudging && self.has_finding(), (Action::Finding, "finding")),
            (has_draft && !is_nudging, (Action::Keep, "keep")),
            (
                self.focus == Pane::Dataset && self.state.session.roles().has_blocks(),
                (Action::Experiment, "experiment"),
            ),
            (needs_mending, (Action::EditColumn, "edit")),
            (
                !has_draft && self.focus == Pane::Model && matches!(self.pick(), Some(Pick::Member(..))),
                (Action::Keep, "this fit"),
            ),
        ];
        let timely = timely.into_iter().filter_map(|(applies, hint)| applies.then_some(hint));
        // What has been done, or cannot be yet, leaves its room to other keys.
        let session = &self.state.session;
        let search = self.state.browser.search.as_ref().filter(|_| self.is_showing(Pane::Model, STEPS_TAB));
        let lacks_candidates = search.is_some_and(|search| search.penalties().is_some());
        let suited = |&hint: &(Action, &'static str)| match hint.0 {
            Action::Response if session.roles().response().is_some() => None,
            Action::Pin if self.focus == Pane::Dataset && session.shown().fit().is_none() => None,
            Action::Keep if session.doubt().is_some() => None,
            Action::EditColumn if needs_mending => None,
            Action::Right if lacks_candidates => Some((Action::Down, "later")),
            Action::Finding if self.state.model_view.is_check_open => Some((Action::Cancel, "all checks")),
            Action::Branch if lacks_candidates => None,
            Action::Keep if self.focus == Pane::Dataset && session.draft().is_none() => None,
            Action::Vary if self.is_showing(Pane::Model, MEANS_TAB) => match means_choices(&self.state).get(1)? {
                (_, Some(_)) => Some((Action::Vary, "within levels")),
                _ => Some(hint),
            },
            _ => Some(hint),
        };
        let (own, lasting): (Vec<_>, &[_]) = match &self.popup {
            Some(popup) if popup.is_loading() => (Vec::new(), &[(Action::Cancel, "cancel")]),
            Some(popup) if let Some(editor) = popup.as_editor() => {
                (editor.hints().to_vec(), &[(Action::Cancel, "cancel")])
            }
            Some(popup) if popup.is_menu() => (
                vec![
                    (Action::Choose, "choose"),
                    (Action::Down, "down"),
                    (Action::Up, "up"),
                    (Action::Search, "search"),
                ],
                &[(Action::Cancel, "close")],
            ),
            Some(popup) => {
                let own =
                    [(Action::Down, "down"), (Action::Up, "up"), (Action::Search, "search"), (Action::Copy, "copy")];
                (
                    own.into_iter().chain(popup.statement.as_ref().map(|_| (Action::Write, "write"))).collect(),
                    &[(Action::Cancel, "close")],
                )
            }
            None if self.is_filling() => (FORM_HINTS.to_vec(), &[(Action::Submit, "done")]),
            None if self.pointed_row().is_some() => (POINT_HINTS.to_vec(), &[(Action::Help, "help")]),
            None => (
                timely.chain(self.view(self.focus).hints.iter().filter_map(suited)).collect(),
                &[(Action::Prompt, "command"), (Action::Help, "help"), (Action::Quit, "quit")],
            ),
        };
        let gap = if width < 100 { HINT_GAP - 1 } else { HINT_GAP };
        let hint = |&(action, words): &(Action, &str)| {
            Some(Line::new(self.state.key(action)?, Ink::Accent).with(" ", Ink::Plain).with(words, Ink::Plain))
        };
        let row = |hints: &[_], width| {
            Line::pack(hints.iter().filter_map(hint), gap, width).into_iter().next().unwrap_or_default()
        };
        let lasting = row(lasting, width);
        let space = width.saturating_sub(lasting.width());
        let own = if space > 4 * gap { row(&own, space - gap) } else { Line::default() };
        own.pad(space).then(lasting)
    }
}
