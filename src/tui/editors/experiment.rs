//! The experiment form: the question that the data leaves open, and the strata and the model that each answer gives.

use std::sync::Arc;

use super::editor::{Editor, Reply, filled};
use crate::analysis::experiment::{self, Experiment, Question, Stratum};
use crate::config::Action;
use crate::data::Dataset;
use crate::error::Result;
use crate::progress::Progress;
use crate::render::{Ink, Line};
use crate::tui::cursor::Cursor;
use crate::tui::draft::Roles;
use crate::tui::room::Room;
use crate::tui::state::State;
use crate::tui::views::{Page, failure, shorten};
use crate::tui::worker::{Job, Latest, Waker};

const GAP: usize = 2;
const MOST_STATEMENT_LINES: usize = 3;
/// The key of the answer that leaves the draft as it was marked.
const AS_MARKED: char = '0';

pub struct ExperimentForm {
    data: Arc<Dataset>,
    roles: Roles,
    /// Whether a doubt holds the draft up, so that there must be a way past the form.
    is_forced: bool,
    answers: Vec<usize>,
    readings: Latest<Vec<usize>, Reading>,
    /// No answer is selected at first, so that Enter cannot give one by accident.
    selected: Option<usize>,
    cursor: Cursor,
}

struct Reading {
    answered: Vec<String>,
    question: Option<Question>,
    /// What each answer leads to; with no question, the one result.
    outcomes: Vec<(Experiment, Roles)>,
}

impl Reading {
    fn new(data: &Dataset, roles: &Roles, answers: &[usize], progress: &Progress) -> Result<Reading> {
        let outcome = |answers: &[usize]| {
            let experiment = experiment::read(data, &roles.marks(), answers, progress)?;
            let mut roles = roles.clone();
            roles.lay_out(&experiment, data);
            Ok((experiment, roles))
        };
        let so_far: (Experiment, Roles) = outcome(answers)?;
        let Experiment { answered, question, .. } = so_far.0.clone();
        let outcomes = match &question {
            Some(own) => {
                (0..own.answers.len()).map(|next| outcome(&[answers, &[next]].concat())).collect::<Result<_>>()?
            }
            None => vec![so_far],
        };
        Ok(Reading { answered, question, outcomes })
    }
}

impl ExperimentForm {
    pub fn new(data: Arc<Dataset>, roles: Roles, is_forced: bool) -> ExperimentForm {
        let (answers, readings, selected, cursor) = Default::default();
        ExperimentForm { data, roles, is_forced, answers, readings, selected, cursor }
    }

    fn reading(&self) -> Option<&Reading> {
        self.readings.last()?.as_ref().ok()
    }

    /// The key, the words and the remark of each answer.
    fn choices(&self) -> Vec<(char, &str, &str)> {
        let Some(reading) = self.reading() else { return Vec::new() };
        let keys = ('1'..='9').chain(std::iter::repeat(' '));
        let mut choices: Vec<_> = match &reading.question {
            Some(question) => keys.zip(&question.answers).map(|(key, own)| (key, &*own.text, own.remark)).collect(),
            None if self.is_forced && self.answers.is_empty() => vec![('1', "Fit it as it was laid out", "")],
            None => return Vec::new(),
        };
        if self.is_forced && self.answers.is_empty() {
            choices.push((AS_MARKED, "Fit the columns just as they are marked", "no layout"));
        }
        choices
    }

    /// The position among the outcomes of the one on show.
    fn shown(&self) -> Option<usize> {
        if self.reading()?.question.is_none() { self.selected.or(Some(0)) } else { self.selected }
    }

    fn accept(&mut self) -> Reply {
        let (Some(reading), Some(index)) = (self.reading(), self.shown()) else {
            return Reply::Advise("Select an answer first, by its number or with {down}");
        };
        match reading.outcomes.get(index) {
            None => {
                let mut roles = self.roles.clone();
                roles.confirm();
                Reply::Draft(Box::new(roles))
            }
            Some((experiment, roles)) if experiment.question.is_none() => Reply::Draft(Box::new(roles.clone())),
            Some(_) => {
                self.answers.push(index);
                self.selected = None;
                Reply::Nothing
            }
        }
    }
}

impl Editor for ExperimentForm {
    fn refresh(&mut self, _: &str, waker: &Waker) {
        self.readings.want(self.answers.clone(), waker, |answers| {
            let (data, roles, answers) = (self.data.clone(), self.roles.clone(), answers.clone());
            move |progress: &Progress| Reading::new(&data, &roles, &answers, progress)
        });
    }

    fn job(&self) -> Option<&Job> {
        self.readings.job()
    }

    fn hints(&self) -> &'static [(Action, &'static str)] {
        const HINTS: &[(Action, &str)] =
            &[(Action::Choose, "accept"), (Action::Down, "down"), (Action::Up, "up"), (Action::Undo, "back")];
        &HINTS[..if self.choices().is_empty() { 1 } else { 3 + usize::from(!self.answers.is_empty()) }]
    }

    fn page(&mut self, state: &State, room: Room) -> Page {
        let reading = match self.readings.last() {
            Some(Ok(reading)) => reading,
            Some(Err(error)) => return Page::centred(failure(error), Room { height: 0, ..room }),
            None => return Page::default(),
        };
        let tick = || Line::new(room.charset.pick("✓ ", "+ "), Ink::Faint);
        let mut lines: Vec<Line> = reading.answered.iter().map(|answer| tick().with(answer, Ink::Faint)).collect();
        lines.extend(reading.question.iter().flat_map(|own| room.wrap(Line::new(&own.text, Ink::Strong))));
        let choices = self.choices();
        let words = |text: &str| Line::new(text, Ink::Plain).spell(room.charset);
        let width = choices.iter().map(|(_, text, _)| words(text).width()).max().unwrap_or(0);
        let has_room = choices.iter().all(|(.., remark)| 2 + width + GAP + remark.len() <= room.width);
        let list: Vec<Line> = (choices.iter())
            .map(|(key, text, remark)| {
                let start = Line::new(format!("{key} "), Ink::Accent).then(words(text).pad(width));
                if !has_room { start } else { start.spaces(GAP).with(remark, Ink::Faint) }
            })
            .collect();
        let first_line = lines.len();
        let count = list.len();
        let mut cursor = self.cursor;
        cursor.at = self.selected.unwrap_or(0);
        let rows = cursor.window(count, room.height.saturating_sub(first_line));
        lines.extend_from_slice(&list[rows.clone()]);
        lines.extend((!lines.is_empty()).then(Line::default));

        let below = Room { height: room.height.saturating_sub(lines.len()), ..room };
        let mut previews: Vec<_> = reading.outcomes.iter().map(|own| preview(own, state, below)).collect();
        let height = previews.iter().map(Vec::len).max().unwrap_or(0);
        let shown = match self.shown() {
            Some(index) if index < previews.len() => previews.swap_remove(index),
            Some(_) => drafts(&self.roles, state, room),
            None => room
                .wrap(state.phrase("The data cannot tell. A number or {down} shows what an answer gives.", Ink::Faint)),
        };
        lines.extend(filled(shown, height));
        let selected = self.shown().filter(|index| rows.contains(index));
        let selection = selected.map(|index| (first_line + index - rows.start, 2..2 + width));
        self.cursor = cursor;
        Page { lines, first_line, rows, count, selection, ..Page::default() }
    }

    fn act(&mut self, action: Action) -> Reply {
        match (action, self.shown()) {
            (Action::Choose, _) if self.reading().is_none() => return Reply::Close("The draft is as it was"),
            (Action::Choose, _) => return self.accept(),
            (Action::Undo, _) => self.selected = self.answers.pop(),
            (Action::Down | Action::Up, None) => self.select(0),
            (_, Some(index)) => {
                self.cursor.at = index;
                self.cursor.step(action, self.choices().len());
                self.select(self.cursor.at);
            }
            _ => {}
        }
        Reply::Nothing
    }

    fn take_character(&mut self, character: char) -> bool {
        let row = self.choices().iter().position(|(key, ..)| *key == character && character != ' ');
        row.map(|row| self.select(row)).is_some()
    }

    fn select(&mut self, row: usize) {
        self.selected = Some(row).filter(|&row| row < self.choices().len());
    }
}

/// The design's name, its strata, and the statement. Blank lines give way first, and then the remarks.
fn preview((experiment, roles): &(Experiment, Roles), state: &State, room: Room) -> Vec<Line> {
    let is_final = experiment.question.is_none();
    let heading = Line::new(&experiment.heading, Ink::Title).with(if is_final { "" } else { ", so far" }, Ink::Faint);
    let mut remarks: Vec<Line> =
        experiment.remarks.iter().flat_map(|remark| room.wrap(Line::new(remark, Ink::Plain))).collect();
    if experiment.strata.len() == 1 {
        remarks.extend(room.wrap(
            state.phrase(
                "If rows share a unit that is not marked yet, such as a plot, mark it with {group}.",
                Ink::Plain,
            ),
        ));
    }
    let foot = match is_final {
        true => drafts(roles, state, room),
        false => vec![state.phrase("{choose} goes on to the next question", Ink::Label)],
    };
    let mut lines = [vec![heading], skeleton(&experiment.strata, room)].concat();
    let parts: Vec<Vec<Line>> = [remarks, foot.clone()].into_iter().filter(|part| !part.is_empty()).collect();
    let is_roomy = lines.len() + parts.iter().map(|part| part.len() + 1).sum::<usize>() <= room.height;
    for part in parts {
        lines.extend(is_roomy.then(Line::default).into_iter().chain(part));
    }
    if lines.len() > room.height {
        lines.truncate(lines.len() - foot.len());
        shorten(&mut lines, room.height.saturating_sub(foot.len()), room);
        lines.extend(foot);
    }
    lines
}

fn drafts(roles: &Roles, state: &State, room: Room) -> Vec<Line> {
    let call = roles.call().map(|call| call.to_string()).unwrap_or_default();
    let lead = state.phrase("{choose} drafts ", Ink::Label);
    let inner = Room { width: room.width.saturating_sub(lead.width()).max(1), ..room };
    // Lines break between the terms.
    let parts = call.split_inclusive(" + ").flat_map(|part| part.split_inclusive(", "));
    let parts = parts.flat_map(|part| inner.wrap(Line::new(part.trim_end(), Ink::Plain)));
    let margins = [lead.clone()].into_iter().chain(std::iter::repeat(Line::blank(lead.width())));
    let mut lines = margins.zip(Line::pack(parts, 1, inner.width)).map(|(margin, line)| margin.then(line)).collect();
    shorten(&mut lines, MOST_STATEMENT_LINES, room);
    lines
}

/// A line for each stratum, indented below those that it lies within.
fn skeleton(strata: &[Stratum], room: Room) -> Vec<Line> {
    let name = |stratum: &Stratum| {
        let branch = if stratum.depth == 0 { "" } else { room.charset.pick("└ ", "\\ ") };
        let name = Line::blank(2 * stratum.depth.saturating_sub(1)).with(branch, Ink::Faint);
        name.with(&stratum.name, Ink::Plain).clip(room.width / 3, room.charset)
    };
    let label = |text: &str| Line::new(text, Ink::Label);
    let number = |count: usize, ink| Line::new(count.to_string(), ink);
    let cells = |stratum: &Stratum| {
        let error = match stratum.error_df() {
            _ if stratum.terms.is_empty() => Line::default(),
            0 => Line::new("none", Ink::Warning),
            df => number(df, Ink::Strong),
        };
        let term = |(term, df): &(String, usize)| {
            Line::new(term, Ink::Accent).with(if *df > 0 { format!(" {df}") } else { String::new() }, Ink::Plain)
        };
        let terms = stratum.terms.iter().map(|own| term(own).spell(room.charset)).collect();
        ([name(stratum), number(stratum.units, Ink::Plain), number(stratum.df, Ink::Plain), error], terms)
    };
    let header = (["stratum", "units", "df", "error df"].map(label), vec![label("tested here, with df")]);
    let rows: Vec<([Line; 4], Vec<Line>)> = [header].into_iter().chain(strata.iter().map(cells)).collect();
    let widths = [0, 1, 2, 3].map(|column| rows.iter().map(|(cells, _)| cells[column].width()).max().unwrap_or(0));
    let indent = widths.iter().sum::<usize>() + 4 * GAP;
    let lines = rows.into_iter().flat_map(|([name, figures @ ..], terms)| {
        let figures = figures.into_iter().zip(&widths[1..]);
        let start =
            figures.fold(name.pad(widths[0]), |line, (cell, &width)| line.spaces(GAP).then(cell.align_right(width)));
        let mut terms = Line::pack(terms, GAP, room.width.saturating_sub(indent).max(1)).into_iter();
        let first = start.pad(indent).then(terms.next().unwrap_or_default()).trim_end();
        [first].into_iter().chain(terms.map(move |line| Line::blank(indent).then(line)))
    });
    lines.collect()
}
