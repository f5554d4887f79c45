//! The Checks view, and the findings as they are told under the plots.

use super::page::{Page, sections, shorten};
use super::pane::Pane;
use super::picture::{Pick, Picture};
use super::reported::{failure, without_model};
use super::view::{Body, View};
use crate::analysis::check::{CheckResult, Verdict};
use crate::config::Action;
use crate::render::{Ink, Line, text};
use crate::report::{Field, Note, Report, Table};
use crate::tui::cursor::Cursor;
use crate::tui::fits::ModelId;
use crate::tui::room::Room;
use crate::tui::spinner::spinner;
use crate::tui::state::State;

const MARK_WIDTH: usize = 2;
/// In a narrower column, advice is shown only for the selected row.
const LEAST_ADVICE: usize = 20;

pub const VIEW: View = View {
    name: "Checks",
    statement: |state, _| state.session.check(),
    body: || Box::new(Checks::default()),
    hints: &[
        (Action::Down, "next check"),
        (Action::NextView, "plots"),
        (Action::Write, "write"),
        (Action::Undo, "undo"),
    ],
};

#[derive(Default)]
struct Checks {
    picture: Picture,
    instead: Option<Vec<Line>>,
    cursor: Cursor,
    /// The model for whose checks the cursor was placed.
    subject: Option<ModelId>,
}

impl Body for Checks {
    fn refresh(&mut self, pane: Pane, _: &View, state: &mut State, room: Option<Room>) {
        let Some(room) = room else { return };
        state.model_view.findings.refresh(&state.session, &state.waker, true);
        self.instead = match (without_model(pane, state), state.model_view.findings.of_shown(&state.session)) {
            (Some(lines), _) => Some(lines),
            (_, None) => Some(Vec::new()),
            (_, Some(Err(error))) => Some(failure(error)),
            (_, Some(Ok(report))) => {
                let (picture, mut remedies) = lay_out(report, room);
                let subject = state.session.shown().model().map(|named| ModelId::of(&named));
                if self.subject != subject {
                    (self.cursor.at, self.subject) = (0, subject);
                }
                self.picture = Picture { remedy: remedies.get_mut(self.cursor.at).and_then(Option::take), ..picture };
                None
            }
        };
    }

    fn page(&mut self, state: &State, room: Room) -> Page {
        match &self.instead {
            Some(lines) if lines.is_empty() => Page::centred(vec![waiting(state, room)], room),
            Some(lines) => Page::centred(lines.clone(), room),
            None => self.picture.page(&mut self.cursor, room),
        }
    }

    fn step(&mut self, action: Action, _: &mut State) {
        self.cursor.step(action, self.picture.rows.len());
    }

    fn select(&mut self, row: usize, _: usize, _: &mut State) {
        self.cursor.at = row;
    }

    fn find(&mut self, text: &str, _: &mut State) -> bool {
        self.picture.find(&mut self.cursor, text)
    }

    fn picture(&self) -> Option<(&Picture, usize)> {
        self.instead.is_none().then_some((&self.picture, self.cursor.at))
    }
}

/// The table of checks, and the remedy of each row.
fn lay_out(report: &Report, room: Room) -> (Picture, Vec<Option<String>>) {
    let Some((table, checks)) = report.table_named("checks").zip(report.result::<Vec<CheckResult>>()) else {
        return Default::default();
    };
    let verdict = |row: usize| checks[row].verdict;
    let names = Field::texts("check", checks.iter().map(|check| check.name.replace('_', " ")));
    let figures = ["statistic", "p_value"].into_iter().filter_map(|name| table.field(name).cloned());
    let figures = Table::new("checks", [names].into_iter().chain(figures));
    let laid = text::table(&figures, room.width.saturating_sub(MARK_WIDTH), room.charset);
    let used = MARK_WIDTH + laid.header.iter().chain(&laid.rows).map(Line::width).max().unwrap_or(0) + 2;

    let advice = |row: usize| Line::new(&checks[row].advice, ink(verdict(row))).spell(room.charset);
    let row = |(row, figures): (usize, Line)| {
        let line = mark(verdict(row), room).then(figures);
        let spare = room.width.saturating_sub(used);
        if spare < LEAST_ADVICE { line } else { line.pad(used).then(advice(row).clip(spare, room.charset)) }
    };
    let details = |row: usize| {
        let is_whole = room.width >= used + LEAST_ADVICE.max(advice(row).width());
        let advice = if is_whole { Vec::new() } else { advice(row).hang(mark(verdict(row), room), room.width) };
        let remedy = checks[row].remedy.iter().flat_map(|remedy| offer(remedy, room).wrap(room.width));
        sections([advice.into_iter().chain(remedy).collect()])
    };
    let title = Line::new(&report.title, Ink::Title).with(format!("  {}", report.lead.join(" ")), Ink::Plain);
    let header = laid.header.into_iter().map(|line| Line::blank(MARK_WIDTH).then(line));
    let picture = Picture {
        head: room.wrap(title).into_iter().chain(header).collect(),
        picks: vec![Pick::Nothing; table.rows()],
        details: (0..table.rows()).map(details).collect(),
        ..Picture::of_lines(laid.rows.into_iter().enumerate().map(row).collect())
    };
    (picture, checks.iter().map(|check| check.remedy.clone()).collect())
}

fn mark(verdict: Verdict, room: Room) -> Line {
    match verdict {
        Verdict::Problem => Line::new("! ", Ink::Warning),
        Verdict::Doubtful => Line::new("? ", Ink::Warning),
        Verdict::Ok => Line::new(room.charset.pick("✓ ", "  "), Ink::Faint),
    }
}

fn ink(verdict: Verdict) -> Ink {
    if verdict == Verdict::Problem { Ink::Warning } else { Ink::Plain }
}

/// The mark and the words of a finding's note, which is a warning for a problem and not for a doubt.
fn marked(note: &Note, room: Room) -> (Line, Line) {
    let verdict = if note.warns { Verdict::Problem } else { Verdict::Doubtful };
    (mark(verdict, room), Line::new(&note.message, ink(verdict)).spell(room.charset))
}

fn offer(remedy: &str, room: Room) -> Line {
    Line::new("  try: ", Ink::Label).with(remedy, Ink::Accent).spell(room.charset)
}

fn waiting(state: &State, room: Room) -> Line {
    let job = state.model_view.findings.job().filter(|job| job.is_slow());
    job.map(|job| spinner(job, room.charset).with(" checking", Ink::Faint)).unwrap_or_default()
}

/// The first finding and its remedy in so many `lines`, or the next findings too if they leave any.
pub fn brief(state: &State, room: Room, lines: usize) -> Vec<Line> {
    let report = match state.model_view.findings.of_shown(&state.session) {
        None => return vec![waiting(state, room)],
        Some(Err(error)) => {
            return vec![Line::new(format!("not checked: {}", error.cause.trim_start_matches("check: ")), Ink::Faint)];
        }
        Some(Ok(report)) => report,
    };
    let Some((first, others)) = report.notes.split_first() else {
        return vec![Line::new(report.lead.join(" "), Ink::Faint)];
    };
    let (mark, words) = marked(first, room);
    let remedy = first.remedy.as_ref().filter(|_| lines > 1).map(|remedy| offer(remedy, room));
    let mut told = words.hang(mark, room.width);
    shorten(&mut told, lines.saturating_sub(usize::from(remedy.is_some())), room);
    told.extend(remedy);
    let spare = lines.saturating_sub(told.len()).min(others.len());
    told.extend(others[..spare].iter().map(|note| marked(note, room)).map(|(mark, words)| mark.then(words)));
    if let Some(last) = told.last_mut().filter(|_| others.len() > spare) {
        let more = format!("  +{}{}", others.len() - spare, if lines > 1 { " in Checks" } else { "" });
        let width = room.width.saturating_sub(more.len());
        *last = std::mem::take(last).clip(width, room.charset).pad(width).with(more, Ink::Warning);
    }
    told
}
