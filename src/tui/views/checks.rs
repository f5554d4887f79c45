//! The Checks view, with the plot of the selected check, and the findings as they are told under the plots.

use super::page::{Page, shorten};
use super::pane::Pane;
use super::picture::{Pick, Picture};
use super::reported::{failure, without_model};
use super::view::{Body, View};
use crate::analysis::check::{CheckResult, Verdict};
use crate::config::Action;
use crate::progress::Progress;
use crate::render::{Ink, Line, plot, text};
use crate::report::{Field, Note, Report, Table};
use crate::tui::cursor::Cursor;
use crate::tui::fits::ModelId;
use crate::tui::room::Room;
use crate::tui::spinner::spinner;
use crate::tui::state::State;
use crate::tui::worker::{Job, Latest, Snapshot};

const MARK_WIDTH: usize = 2;
/// In a narrower column, advice is shown only for the selected row.
const LEAST_ADVICE: usize = 20;
/// The list gives way to the selected check's sentence, down to so many rows.
const LEAST_ROWS: usize = 3;
/// In fewer lines below the list, a plot waits until its check is opened.
const LEAST_PLOT: usize = 9;

pub const VIEW: View = View {
    name: "Checks",
    statement: |state, _| state.session.check(),
    body: || Box::new(Checks::default()),
    hints: &[
        (Action::Finding, "its plot"),
        (Action::Down, "next check"),
        (Action::NextView, "plots"),
        (Action::Write, "write"),
        (Action::Undo, "undo"),
    ],
};

/// The statement of a plot, with the workspace that it runs in and the room that it fills.
type PlotQuestion = (Snapshot, String, Room);

#[derive(Default)]
struct Checks {
    /// The list, with each check's sentence and remedy as its details, and the selected one's plot as its foot.
    picture: Picture,
    instead: Option<Vec<Line>>,
    cursor: Cursor,
    /// The model for whose checks the cursor was placed.
    subject: Option<ModelId>,
    plots: Latest<PlotQuestion, Vec<Line>>,
}

impl Checks {
    /// The lines above the plot. The selected check is told in full before the list gets its room.
    fn words(&mut self, is_open: bool, room: Room) -> Page {
        let Picture { head, rows, details, .. } = &self.picture;
        let mut told = details.get(self.cursor.at).cloned().unwrap_or_default();
        if is_open && !told.is_empty() {
            shorten(&mut told, room.height, room);
            let place = Line::new(format!("check {} of {}", self.cursor.at + 1, rows.len()), Ink::Faint);
            return Page { lines: told, place: Some(place), ..Page::default() };
        }
        let tallest = details.iter().map(Vec::len).max().unwrap_or(0);
        let height = room.height.saturating_sub(head.len() + 1 + tallest).max(LEAST_ROWS).min(rows.len());
        let list =
            Picture { head: head.clone(), rows: rows.clone(), picks: self.picture.picks.clone(), ..Picture::default() };
        let mut page = list.page(&mut self.cursor, Room { height: room.height.min(head.len() + height), ..room });
        let spare = room.height.saturating_sub(page.lines.len());
        page.lines.extend((spare > told.len()).then(Line::default));
        shorten(&mut told, spare, room);
        page.lines.extend(told);
        page
    }

    /// The lines of a check's plot in the room that the words leave, once a worker has drawn them.
    fn plot(&mut self, statement: Option<String>, state: &State, room: Room) -> Vec<Line> {
        let is_open = state.model_view.is_check_open;
        let height = room.height.saturating_sub(self.words(is_open, room).lines.len() + 1);
        let has_room = height >= if is_open { 1 } else { LEAST_PLOT };
        let Some(statement) = statement.filter(|_| has_room) else {
            self.plots.rest();
            return Vec::from_iter((is_open && has_room).then(|| Line::new("This check has no plot.", Ink::Faint)));
        };
        let question = (state.session.shown().clone(), statement, Room { height, ..room });
        self.plots.want(question.clone(), &state.waker, |question| {
            let (snapshot, statement, room) = question.clone();
            move |progress: &Progress| {
                let report = snapshot.run(&statement, progress)?.item.report;
                let Some(figure) = &report.figure else { return Ok(Vec::new()) };
                Ok(plot::draw_figure(figure.get(progress)?, room.width, room.height, room.charset))
            }
        });
        match self.plots.answer_to(&question) {
            Some(Ok(lines)) => lines.clone(),
            Some(Err(error)) => room.wrap(Line::new(format!("no plot: {}", error.cause), Ink::Faint)),
            None => Vec::new(),
        }
    }
}

impl Body for Checks {
    fn refresh(&mut self, pane: Pane, _: &View, state: &mut State, room: Option<Room>) {
        let Some(room) = room else {
            state.model_view.is_check_open = false;
            return self.plots.rest();
        };
        state.model_view.findings.refresh(&state.session, &state.waker, true);
        self.instead = match (without_model(pane, state), state.model_view.findings.of_shown(&state.session)) {
            (Some(lines), _) => Some(lines),
            (_, None) => Some(Vec::new()),
            (_, Some(Err(error))) => Some(failure(error)),
            (_, Some(Ok(report))) => {
                let subject = state.session.shown().model().map(|named| ModelId::of(&named));
                if self.subject != subject {
                    (self.cursor.at, self.subject) = (0, subject);
                }
                let checks = report.result::<Vec<CheckResult>>();
                let checks = checks.as_ref().map_or(&[][..], |checks| &checks[..]);
                let order = folded(checks);
                let selected = order.get(self.cursor.at).map(|&row| &checks[row]);
                self.picture = lay_out(report, checks, &order, room);
                self.picture.remedy = selected.and_then(|check| check.remedy.clone());
                self.picture.foot = self.plot(selected.and_then(|check| check.plot.clone()), state, room);
                None
            }
        };
        if self.instead.is_some() {
            self.plots.rest();
        }
    }

    fn job(&self) -> Option<&Job> {
        self.plots.job()
    }

    fn stop(&mut self) {
        self.plots.stop();
    }

    fn page(&mut self, state: &State, room: Room) -> Page {
        match &self.instead {
            Some(lines) if lines.is_empty() => Page::centred(vec![waiting(state, room)], room),
            Some(lines) => Page::centred(lines.clone(), room),
            None => {
                let mut page = self.words(state.model_view.is_check_open, room);
                page.lines.push(Line::default());
                page.lines.extend(self.picture.foot.iter().cloned());
                page.lines.truncate(room.height);
                page
            }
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

/// The positions of the checks, with each cause followed by its symptoms.
fn folded(checks: &[CheckResult]) -> Vec<usize> {
    let root = |check: &CheckResult| check.cause.unwrap_or(check.name);
    let mut order = Vec::from_iter(0..checks.len());
    order.sort_by_key(|&row| {
        (checks.iter().position(|other| root(other) == root(&checks[row])), checks[row].cause.is_some())
    });
    order
}

/// The table of checks in this `order`.
fn lay_out(report: &Report, checks: &[CheckResult], order: &[usize], room: Room) -> Picture {
    let Some(table) = report.table_named("checks") else { return Picture::default() };
    let checks = || order.iter().map(|&row| &checks[row]);
    let name = |check: &CheckResult| {
        let indent = if check.cause.is_some() { room.charset.pick("└ ", "- ") } else { "" };
        format!("{indent}{}", check.name.replace('_', " "))
    };
    let figures = ["statistic", "p_value"].into_iter().filter_map(|name| Some(table.field(name)?.take(order)));
    let figures = Table::new("checks", [Field::texts("check", checks().map(name))].into_iter().chain(figures));
    let laid = text::table(&figures, room.width.saturating_sub(MARK_WIDTH), room.charset);
    let used = MARK_WIDTH + laid.header.iter().chain(&laid.rows).map(Line::width).max().unwrap_or(0) + 2;

    let advice = |check: &CheckResult, ink| Line::new(&check.advice, ink).spell(room.charset);
    let row = |(check, figures): (&CheckResult, Line)| {
        let line = mark(check.verdict, room).then(figures);
        let spare = room.width.saturating_sub(used);
        let advice = advice(check, if check.cause.is_some() { Ink::Faint } else { ink(check.verdict) });
        if spare < LEAST_ADVICE { line } else { line.pad(used).then(advice.clip(spare, room.charset)) }
    };
    let details = |check: &CheckResult| {
        let sentence = advice(check, ink(check.verdict)).hang(mark(check.verdict, room), room.width);
        let remedy = check.remedy.iter().flat_map(|remedy| offer(remedy, room).wrap(room.width));
        sentence.into_iter().chain(remedy).collect()
    };
    let title = Line::new(&report.title, Ink::Title).with(format!("  {}", report.lead.join(" ")), Ink::Plain);
    let unchecked = Vec::from_iter(report.notes.iter().filter(|note| note.code == "not_checked").cloned());
    let header = laid.header.into_iter().map(|line| Line::blank(MARK_WIDTH).then(line));
    Picture {
        head: [room.wrap(title), text::notes(&unchecked, room.width, room.charset), header.collect()].concat(),
        picks: vec![Pick::Nothing; order.len()],
        details: checks().map(details).collect(),
        ..Picture::of_lines(checks().zip(laid.rows).map(row).collect())
    }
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
