//! The pinned effect: its estimate in every model as a forest, and the line that says how it has just moved.

use super::page::{Page, sections};
use super::pane::Pane;
use super::picture::{Pick, Picture};
use super::reported::failure;
use super::view::{Body, View};
use crate::analysis::Named;
use crate::analysis::comparable::on_common_rows;
use crate::analysis::focus::{Focus, FocusRow};
use crate::analysis::sentence::{decimals_for, to_decimals};
use crate::config::Action;
use crate::engine::{Object, Workspace};
use crate::error::{Result, listing};
use crate::lang::{Arg, Expr, rounded_text};
use crate::model::percent;
use crate::progress::Progress;
use crate::render::{Ink, Line, text};
use crate::report::Note;
use crate::tui::cursor::Cursor;
use crate::tui::room::Room;
use crate::tui::session::Preview;
use crate::tui::state::State;
use crate::tui::state::pin::Pin;
use crate::tui::worker::{Job, Latest, Snapshot};

const DRAFT: &str = "draft";
/// The digits of an interval's half-width, which are enough to show a small move of its estimate.
const DIGITS: u8 = 3;
const GAP: usize = 2;
const WIDEST_NAME: usize = 14;
const NARROWEST_FOREST: usize = 9;
const WIDEST_FOREST: usize = 64;
/// The lines of one scale beside those of its models: two of headings, two of the axis, and a blank one.
const FRAME: usize = 5;
/// The lines about the selected model that scroll into view with it.
const TAIL: usize = 3;

pub const VIEW: View = View {
    name: "Pinned",
    statement: |state, _| {
        let workspace = state.workspace();
        let set = set_on_show(workspace);
        let subject: Option<Arg> = match set {
            Some(_) => Some(Expr::name(workspace.fit()?.0).into()),
            None => state.comparing.rows(),
        };
        let coefficient = Pin::coefficient(&state.pin.as_ref()?.name, &set.unwrap_or_else(|| workspace.models()));
        Some(Expr::call("compare", subject.into_iter().chain([Arg::named("focus", Expr::text(coefficient))])))
    },
    body: || Box::new(Pinned::default()),
    hints: &[
        (Action::Use, "use"),
        (Action::Pin, "unpin"),
        (Action::Write, "write"),
        (Action::Remove, "remove"),
        (Action::NextView, "fit"),
        (Action::Copy, "copy"),
        (Action::Zoom, "zoom"),
    ],
};

#[derive(Clone, PartialEq)]
struct Question {
    snapshot: Snapshot,
    /// Whether the current model of the snapshot is the draft.
    has_draft: bool,
    name: String,
    on_common_rows: bool,
    room: Room,
}

#[derive(Default)]
struct Pinned {
    pictures: Latest<Question, Picture>,
    cursor: Cursor,
}

impl Pinned {
    /// Moves the cursor to the nearest line of a kept model, looking first in one direction.
    fn settle(&mut self, downwards: bool) {
        let Some((picture, at)) = self.picture() else { return };
        let models = || (0..picture.picks.len()).filter(|&row| picture.picks[row] != Pick::Nothing);
        let (below, above) = (models().find(|&row| row >= at), models().rfind(|&row| row <= at));
        self.cursor.at = if downwards { below.or(above) } else { above.or(below) }.unwrap_or(0);
    }
}

impl Body for Pinned {
    fn refresh(&mut self, _: Pane, _: &View, state: &mut State, room: Option<Room>) {
        let Some((room, pin)) = room.zip(state.pin.as_ref()) else { return self.pictures.rest() };
        let question = Question {
            snapshot: state.session.shown().clone(),
            has_draft: matches!(state.session.preview(), Some(Preview::Fitted(_))),
            name: pin.name.clone(),
            on_common_rows: state.comparing.on_common_rows,
            room,
        };
        self.pictures.want(question, &state.waker, |question| {
            let question = question.clone();
            move |progress: &Progress| lay_out(&question, progress)
        });
        self.settle(true);
    }

    fn job(&self) -> Option<&Job> {
        self.pictures.job()
    }

    fn holds(&self, action: Action) -> bool {
        self.job().is_some() && matches!(action, Action::Down | Action::Up | Action::First | Action::Last)
    }

    fn stop(&mut self) {
        self.pictures.stop();
    }

    fn page(&mut self, state: &State, room: Room) -> Page {
        match self.pictures.last() {
            Some(Ok(picture)) if picture.rows.is_empty() => Page::centred(Pane::Comparison.invitation(state), room),
            Some(Ok(picture)) => {
                let page = picture.page(&mut self.cursor, room);
                // With only a draft, there is no model to select.
                let is_on_model = matches!(picture.picks.get(self.cursor.at), Some(Pick::Model(_)));
                Page { selection: page.selection.clone().filter(|_| is_on_model), ..page }
            }
            Some(Err(error)) => Page::centred(failure(error), room),
            None => Page::default(),
        }
    }

    fn step(&mut self, action: Action, _: &mut State) {
        let before = self.cursor.at;
        self.cursor.step(action, self.picture().map_or(0, |(picture, _)| picture.rows.len()));
        let moved = self.cursor.at;
        self.settle(moved >= before);
        // The axis below the last model, or the heading above the first, comes into view with it.
        let count = self.picture().map_or(0, |(picture, _)| picture.rows.len());
        let at = self.cursor.at;
        self.cursor.reveal(if moved >= before { at + TAIL } else { at.saturating_sub(TAIL) }, count);
    }

    fn select(&mut self, row: usize, _: usize, _: &mut State) {
        self.cursor.at = row;
        self.settle(false);
    }

    fn find(&mut self, text: &str, _: &mut State) -> bool {
        let is_found = matches!(self.pictures.last(), Some(Ok(picture)) if picture.find(&mut self.cursor, text));
        self.settle(false);
        is_found
    }

    fn picture(&self) -> Option<(&Picture, usize)> {
        Some((self.pictures.last()?.as_ref().ok()?, self.cursor.at))
    }
}

/// The members of the current fit, if that is a set by groups or by responses. They take the place of the kept models.
fn set_on_show(workspace: &Workspace) -> Option<Vec<Named>> {
    let (name, item) = workspace.fit()?;
    matches!(&item.object, Object::Group(set) if !set.are_rivals).then(|| item.object.models_of(name))
}

fn lay_out(question: &Question, progress: &Progress) -> Result<Picture> {
    let Question { snapshot, room, .. } = question;
    let set = set_on_show(snapshot);
    let is_set = set.is_some();
    let mut models = set.unwrap_or_else(|| snapshot.models());
    if question.on_common_rows && !is_set && !models.is_empty() {
        models = on_common_rows(&models, progress)?;
    }
    let draft = snapshot.model().filter(|_| question.has_draft).map(|named| named.name);
    let focus = Focus::new(&models, &Pin::coefficient(&question.name, &models));
    let groups = focus.by_meaning();
    let mut notes = focus.notes();
    // The headings say at which values each estimate holds.
    notes.retain(|note| note.code != "focus_conditional");
    if !is_set && focus.rows.iter().any(|row| row.rows != focus.rows[0].rows) {
        let note = Note::warning("different_rows", "the models use different rows, which may itself move the estimate");
        notes.insert(0, note.remedy("compare(common_rows = TRUE)"));
    }
    let has_two_lines = 2 * models.len() + FRAME * groups.len() <= room.height + 1;
    let mut picture = Picture::default();
    for (meaning, rows) in &groups {
        let mut heading = Line::new("Effect of ", Ink::Title).with(&focus.coefficient, Ink::Accent);
        heading.push(meaning.map(|meaning| format!(" on {}", meaning.describe())).unwrap_or_default(), Ink::Title);
        let forest = Forest::new(rows, draft.as_deref(), focus.level, *room);
        picture.rows.extend((!picture.rows.is_empty()).then(Line::default));
        picture.rows.extend(room.wrap(heading));
        picture.rows.push(forest.header());
        for (index, row) in rows.iter().enumerate() {
            picture.picks.resize(picture.rows.len(), Pick::Nothing);
            let is_kept = Some(&row.model) != draft.as_ref() && !(is_set && question.has_draft);
            picture.picks.extend(is_kept.then(|| Pick::Model(row.model.clone())));
            picture.rows.push(forest.line(index, row));
            picture.rows.extend(has_two_lines.then(|| forest.adjustment(row)));
        }
        picture.rows.extend(forest.axis());
    }
    picture.picks.resize(picture.rows.len(), Pick::Nothing);
    let call = |pick: &Pick| {
        let named = models.iter().find(|named| matches!(pick, Pick::Model(name) if *name == named.name));
        let line = |named: &Named| {
            Line::new(&named.name, Ink::Label).with(format!(" = {}", named.model.spec.call()), Ink::Plain)
        };
        sections(named.map(|named| vec![line(named).clip(room.width, room.charset)]))
    };
    picture.details = picture.picks.iter().map(call).collect();
    picture.remedy = notes.iter().find_map(|note| note.remedy.clone());
    picture.foot = sections([text::notes(&notes, room.width, room.charset)]);
    Ok(picture)
}

/// The figures of some models, beside their intervals on one axis.
struct Forest {
    /// The name, the estimate and the interval of each model, after the headings.
    cells: Vec<[Line; 3]>,
    widths: [usize; 3],
    /// The values at the ends of the axis, and its cells; none if there is no room.
    span: (f64, f64),
    width: usize,
    room: Room,
}

impl Forest {
    fn new(rows: &[&FocusRow], draft: Option<&str>, level: f64, room: Room) -> Forest {
        let decimals = rows.iter().map(|row| decimals_for(row.figures(), DIGITS)).max().unwrap_or(0);
        let cells = |row: &&FocusRow| {
            let [value, low, high] = row.figures();
            let [estimate, from, to] = [value, low, high].map(|figure| to_decimals(figure, decimals));
            let name = match Some(row.model.as_str()) == draft {
                true => Line::new(DRAFT, Ink::Warning),
                false => Line::new(&row.model, Ink::Plain).clip(WIDEST_NAME, room.charset),
            };
            let gap = |estimate: Line, why: &str| [name.clone(), estimate, Line::new(why, Ink::Faint)];
            match &row.found {
                None => gap(Line::default(), "not in it"),
                Some(_) if value.is_nan() => gap(Line::default(), "not estimable"),
                Some(_) if low.is_nan() => gap(Line::new(estimate, Ink::Strong), "none"),
                Some(_) => [name, Line::new(estimate, Ink::Strong), Line::new(format!("{from} to {to}"), Ink::Plain)],
            }
        };
        let headings = ["model".into(), "estimate".into(), format!("{} CI", percent(level))];
        let headings = headings.map(|heading: String| Line::new(heading, Ink::Label));
        let cells: Vec<[Line; 3]> = std::iter::once(headings).chain(rows.iter().map(cells)).collect();
        let widths = [0, 1, 2].map(|column| cells.iter().map(|row| row[column].width()).max().unwrap_or(0));
        let ends = rows.iter().flat_map(|row| row.figures()).filter(|end| end.is_finite());
        let span = ends.fold((0.0_f64, 0.0_f64), |(low, high), end| (low.min(end), high.max(end)));
        let spare = room.width.saturating_sub(widths.iter().sum::<usize>() + 3 * GAP);
        let width = if spare >= NARROWEST_FOREST && span.0 < span.1 { spare.min(WIDEST_FOREST) } else { 0 };
        Forest { cells, widths, span, width, room }
    }

    fn start(&self) -> usize {
        self.widths.iter().sum::<usize>() + 3 * GAP
    }

    fn cell(&self, value: f64) -> usize {
        ((value - self.span.0) / (self.span.1 - self.span.0) * self.width.saturating_sub(1) as f64).round() as usize
    }

    fn figures(&self, index: usize) -> Line {
        let [name, estimate, interval] = self.cells[index].clone();
        let line = name.pad(self.widths[0] + GAP).then(estimate.align_right(self.widths[1])).spaces(GAP);
        // Part of a number would read as another number.
        if self.start() - GAP <= self.room.width { line.then(interval) } else { line }
    }

    /// `text`, and then the line of zero.
    fn with_zero(&self, text: Line) -> Line {
        if self.width == 0 {
            return text;
        }
        text.pad(self.start() + self.cell(0.0)).with(self.room.charset.pick("│", "|"), Ink::Faint)
    }

    fn header(&self) -> Line {
        self.figures(0)
    }

    fn line(&self, index: usize, row: &FocusRow) -> Line {
        let [value, low, high] = row.figures();
        let mut line = self.with_zero(self.figures(index + 1));
        if self.width == 0 || !value.is_finite() {
            return line;
        }
        let charset = self.room.charset;
        let ink = if self.cells[index + 1][0].runs.iter().any(|run| run.ink == Ink::Warning) {
            Ink::Warning
        } else {
            Ink::Fit
        };
        let mut put = |cell: usize, text: &str| {
            line = std::mem::take(&mut line).overwrite(self.start() + cell, Line::new(text, ink));
        };
        if low.is_finite() && high.is_finite() {
            put(self.cell(low), &charset.pick("─", "-").repeat(self.cell(high) - self.cell(low) + 1));
            if low <= 0.0 && high >= 0.0 {
                put(self.cell(0.0), charset.pick("┼", "+"));
            }
        }
        put(self.cell(value), charset.pick("●", "O"));
        line
    }

    /// The line below a model, which says what else is in it.
    fn adjustment(&self, row: &FocusRow) -> Line {
        let words = match &row.found {
            Some(_) if row.others.is_empty() => "  alone".into(),
            Some(_) => format!("  with {}", row.others.join(", ")),
            None => String::new(),
        };
        let room = if self.width == 0 { self.room.width } else { self.start() + self.cell(0.0) - 1 };
        self.with_zero(Line::new(words, Ink::Faint).clip(room, self.room.charset))
    }

    /// The axis with round ticks, and their labels.
    fn axis(&self) -> Vec<Line> {
        const CELLS_PER_TICK: f64 = 7.0;
        if self.width == 0 {
            return Vec::new();
        }
        let charset = self.room.charset;
        let (low, high) = self.span;
        let least = (high - low) * CELLS_PER_TICK / self.width as f64;
        let power = 10_f64.powf(least.log10().floor());
        let step = [1.0, 2.0, 5.0].into_iter().map(|own| own * power).find(|&own| own >= least).unwrap_or(10.0 * power);
        let mut rule = Line::blank(self.start()).with(charset.pick("─", "-").repeat(self.width), Ink::Faint);
        let mut labels = Line::default();
        for multiple in (low / step).ceil() as i64..=(high / step).floor() as i64 {
            let column = self.start() + self.cell(multiple as f64 * step);
            let tick = if multiple == 0 { charset.pick("┼", "+") } else { charset.pick("┬", "+") };
            rule = rule.overwrite(column, Line::new(tick, Ink::Faint));
            let label = Line::new(rounded_text(multiple as f64 * step, 6), Ink::Label);
            let start = column.saturating_sub(label.width() / 2).min(self.room.width.saturating_sub(label.width()));
            if start > labels.width() {
                labels = labels.pad(start).then(label);
            }
        }
        vec![rule, labels]
    }
}

/// The pinned estimate in the model on show, what it was in the model before, and the change.
pub fn movement(pin: &Pin, state: &State, room: Room) -> Vec<Line> {
    const MOST_LINES: usize = 2;
    let found = pin.now.as_ref().and_then(|now| now.found.as_ref());
    let name = found.map_or(&pin.name, |found| &found.meaning.coefficient);
    let labelled =
        |label: &str, figure: String, ink| Line::new(label, Ink::Label).with(" ", Ink::Plain).with(figure, ink);
    let mut parts = vec![labelled("pinned", name.clone(), Ink::Accent)];
    if matches!(state.session.preview(), Some(Preview::Held(_) | Preview::Failed(_))) {
        parts.push(Line::new("waits for the draft's fit", Ink::Faint));
    } else if set_on_show(state.session.shown()).is_some() {
        parts.push(state.phrase("{comparison} Comparison has it for each fit", Ink::Faint));
    } else if let Some((now, found)) = pin.now.as_ref().zip(found) {
        let before = pin.before.as_ref().and_then(|before| Some((before, before.found.as_ref()?)));
        let comparable = before.filter(|(_, earlier)| earlier.meaning == found.meaning).map(|(before, _)| before);
        let decimals =
            std::iter::once(now).chain(comparable).map(|row| decimals_for(row.figures(), DIGITS)).max().unwrap_or(0);
        let [value, low, high] = now.figures();
        let text = |figure: f64| to_decimals(figure, decimals);
        let interval = if low.is_nan() { String::new() } else { format!(" ({} to {})", text(low), text(high)) };
        parts.push(labelled("now", text(value), Ink::Strong).with(interval, Ink::Plain));
        parts.extend(found.meaning.link.map(|link| Line::new(format!("{link} scale"), Ink::Faint)));
        if !found.meaning.conditions.is_empty() {
            parts.push(Line::new(found.meaning.conditions.join(", "), Ink::Warning));
        }
        match comparable {
            Some(before) => {
                let earlier = before.figures()[0];
                parts.push(labelled("before", text(earlier), Ink::Plain));
                parts.extend(
                    (value - earlier)
                        .is_finite()
                        .then(|| labelled("change", change(earlier, value, decimals), Ink::Strong)),
                );
                parts.extend(cause(before, now));
            }
            None if before.is_some() => parts.push(Line::new("not comparable with before", Ink::Warning)),
            None => {}
        }
    } else {
        parts.push(Line::new("is not in the model on show", Ink::Faint));
    }
    let mut lines = Line::pack(parts.into_iter().map(|part| part.spell(room.charset)), GAP, room.width.max(1));
    lines.truncate(MOST_LINES);
    lines
}

/// The signed difference between two estimates as they are written, so that the three figures add up.
fn change(before: f64, now: f64, decimals: usize) -> String {
    let written = |value: f64| to_decimals(value, decimals).parse().unwrap_or(value);
    match written(now) - written(before) {
        0.0 => "none".into(),
        rise => format!("{}{}", if rise > 0.0 { "+" } else { "" }, to_decimals(rise, decimals)),
    }
}

/// The terms that came and went between two models, and any change in the number of rows.
fn cause(before: &FocusRow, now: &FocusRow) -> Vec<Line> {
    let only_in = |a: &FocusRow, b: &FocusRow| listing(a.others.iter().filter(|term| !b.others.contains(term)), 2);
    let terms = [("with", only_in(now, before)), ("without", only_in(before, now))];
    let terms = terms.into_iter().filter(|(_, terms)| !terms.is_empty());
    let rows = Line::new(format!("on {} rows, not {}", now.rows, before.rows), Ink::Warning);
    let terms = terms.map(|(word, terms)| Line::new(format!("{word} {terms}"), Ink::Plain));
    (now.rows != before.rows).then_some(rows).into_iter().chain(terms).collect()
}
