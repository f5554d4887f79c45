//! The Predict view: the fields of the form, and below them what the model says to their values.
//! With a value in the response's field, the model is read backwards.

use super::page::{Page, sections};
use super::pane::Pane;
use super::picture::{Pick, Picture};
use super::reported::{failure, without_model};
use super::view::{Body, View, shown_model};
use crate::config::Action;
use crate::error::{Result, counted};
use crate::lang::{Arg, Expr};
use crate::model::percent;
use crate::progress::Progress;
use crate::render::{Ink, Line, number, text};
use crate::report::{Cell, Format, Note, Table};
use crate::tui::room::Room;
use crate::tui::state::State;
use crate::tui::state::form::{Domain, Field};
use crate::tui::worker::{Job, Latest, Snapshot};

const SLIDER_WIDTH: usize = 21;
const LEAST_VALUE_WIDTH: usize = 10;
const MOST_LEVELS_LISTED: usize = 8;
/// What follows `lower` and `upper` in the names of the bounds of each interval, and what that interval is called.
const INTERVALS: [(&str, &str); 2] = [("", "CI"), ("_prediction", "prediction")];

pub const VIEW: View = View {
    name: "Predict",
    statement: |state, _| {
        let mut values = state.model_view.form.values()?.ok()?;
        if let Some(unknown) = state.model_view.form.unknown() {
            let asked = [Arg::named("y", values.pop()?.value), Arg::named("x", Expr::name(&unknown.name))];
            let at = (!values.is_empty()).then(|| Arg::named("at", Expr::call("list", values)));
            return Some(Expr::call("calibrate", [shown_model(state)?.into()].into_iter().chain(asked).chain(at)));
        }
        // A model with no predictor has one prediction, but a data frame with no column has no row.
        if values.is_empty() {
            values.push(Arg::named("row", Expr::number(1.0)));
        }
        let row = Expr::call("data.frame", values);
        let model = state.session.shown().model()?.model;
        let interval = if model.has_prediction_interval() { "both" } else { "confidence" };
        let interval = (!model.spec.parts.is_lasso()).then(|| Arg::named("interval", Expr::text(interval)));
        Some(Expr::call("predict", [shown_model(state)?.into(), row.into()].into_iter().chain(interval)))
    },
    body: || Box::new(Predict::default()),
    hints: &[
        (Action::Predict, "type values"),
        (Action::NextView, "next view"),
        (Action::Write, "write"),
        (Action::Copy, "copy"),
    ],
};

#[derive(Default)]
struct Predict {
    answers: Latest<(Snapshot, Expr, Room), Vec<Line>>,
    instead: Option<Vec<Line>>,
    picture: Picture,
    at: usize,
}

impl Body for Predict {
    fn refresh(&mut self, pane: Pane, view: &View, state: &mut State, room: Option<Room>) {
        self.instead = room.and_then(|_| without_model(pane, state));
        let named = state.session.shown().model().filter(|_| room.is_some() && self.instead.is_none());
        state.model_view.form.refresh(named.clone(), &state.waker);
        let (Some(room), Some(named), Some(fields)) = (room, named, state.model_view.form.fields()) else {
            return self.answers.rest();
        };
        let answer = match ((view.statement)(state, room), state.model_view.form.values()) {
            (Some(statement), _) => {
                self.answers.want((state.session.shown().clone(), statement, room), &state.waker, |key| {
                    let (snapshot, statement, _) = key.clone();
                    move |progress: &Progress| answer(&snapshot, statement, room, progress)
                });
                let wrapped = |error| failure(error).into_iter().flat_map(|line| room.wrap(line)).collect();
                self.answers.last().map(|answer| answer.as_ref().map_or_else(wrapped, Clone::clone))
            }
            (_, row) => {
                self.answers.rest();
                let lacking = row.and_then(|row| row.err());
                lacking.map(|field| room.wrap(Line::new(format!("{} needs a value", field.name), Ink::Warning)))
            }
        };
        let title = Line::new(&named.name, Ink::Accent).with(format!(" = {}", named.model.spec.call()), Ink::Title);
        let names = fields.iter().map(|field| Line::new(&field.name, Ink::Plain).spell(room.charset).width());
        let name_width = names.max().unwrap_or(0).min(room.width / 3);
        let values = fields.iter().map(|field| state.model_view.form.value(field).map_or(0, str::len) + 1);
        let value_width = values.fold(LEAST_VALUE_WIDTH, usize::max).min(room.width / 3);
        let row = |field: &Field| {
            let value = state.model_view.form.value(field);
            let is_unknown = state.model_view.form.unknown().is_some_and(|unknown| unknown.name == field.name);
            let open = if is_unknown {
                "solved for"
            } else if field.is_reading() {
                "predicted"
            } else {
                "any"
            };
            let name = Line::new(&field.name, Ink::Label).clip(name_width, room.charset).pad(name_width + 2);
            let line = name.then(
                value
                    .map_or(Line::new(open, Ink::Faint), |value| Line::new(value, Ink::Strong))
                    .spell(room.charset)
                    .pad(value_width + 1),
            );
            let domain = domain(field, value.unwrap_or_default(), room);
            if line.width() + domain.width() <= room.width { line.then(domain) } else { line }
        };
        self.at = state.model_view.form.cursor.at;
        self.picture = Picture {
            head: vec![title.clip(room.width, room.charset), Line::default()],
            picks: vec![Pick::Nothing; fields.len()],
            foot: sections(answer),
            ..Picture::of_lines(fields.iter().map(row).collect())
        };
    }

    fn job(&self) -> Option<&Job> {
        self.answers.job()
    }

    fn stop(&mut self) {
        self.answers.stop();
    }

    fn page(&mut self, state: &State, room: Room) -> Page {
        if let Some(lines) = &self.instead {
            return Page::centred(lines.clone(), room);
        }
        let form = &state.model_view.form;
        let mut page = self.picture.page(&mut { form.cursor }, room);
        // While keys go into the form, it is the value that is lit up.
        if let Some((line, cells)) = page.selection.as_mut().filter(|_| form.is_open) {
            let runs = page.lines[*line].runs.iter();
            let width = |run: &crate::render::Run| Line::new(&run.text, run.ink).width();
            let value = runs.clone().find(|run| run.ink == Ink::Strong).map_or(0, width);
            let start = runs.take_while(|run| run.ink != Ink::Strong).map(width).sum();
            *cells = if value > 0 { start..start + value + 1 } else { cells.clone() };
        }
        page
    }

    fn step(&mut self, action: Action, state: &mut State) {
        let mut cursor = state.model_view.form.cursor;
        cursor.window(self.picture.rows.len(), self.picture.rows.len());
        cursor.step(action, self.picture.rows.len());
        state.model_view.form.select(cursor.at);
    }

    fn select(&mut self, row: usize, _: usize, state: &mut State) {
        state.model_view.form.select(row);
    }

    fn find(&mut self, text: &str, state: &mut State) -> bool {
        self.picture.find(&mut state.model_view.form.cursor, text)
    }

    fn picture(&self) -> Option<(&Picture, usize)> {
        self.instead.is_none().then_some((&self.picture, self.at))
    }
}

/// Where a value stands among those that the model saw.
fn domain(field: &Field, value: &str, room: Room) -> Line {
    match &field.domain {
        Domain::Levels(levels) => {
            let level = |level: &String| Line::new(level, if level == value { Ink::Accent } else { Ink::Faint });
            let listed = Line::pack(levels.iter().take(MOST_LEVELS_LISTED).map(level), 2, usize::MAX).pop();
            let listed = listed.map(|line| line.spell(room.charset));
            let place = match levels.iter().position(|level| level == value) {
                Some(place) => format!("level {} of {}", place + 1, levels.len()),
                None => counted(levels.len(), "level"),
            };
            let is_brief = |line: &Line| levels.len() <= MOST_LEVELS_LISTED && line.width() < room.width / 2;
            listed.filter(is_brief).unwrap_or(Line::new(place, Ink::Faint))
        }
        &Domain::Range(low, high) => {
            let width = SLIDER_WIDTH.min(room.width / 5).max(1);
            let [rail, parameter, below, above] = room.charset.pick(["─", "●", "◀", "▶"], ["-", "o", "<", ">"]);
            let slider = Line::new(rail.repeat(width), Ink::Faint);
            let slider = match field.read(value) {
                Some(value) if value < low => slider.overwrite(0, Line::new(below, Ink::Warning)),
                Some(value) if value > high => slider.overwrite(width - 1, Line::new(above, Ink::Warning)),
                Some(value) => {
                    let cell = ((value - low) / (high - low) * (width - 1) as f64).round() as usize;
                    slider.overwrite(cell, Line::new(parameter, Ink::Fit))
                }
                None => slider,
            };
            slider.with(format!("  {} to {}", field.write(low, 6), field.write(high, 6)), Ink::Faint)
        }
    }
}

/// One row of `calibrate`'s table: the value that was solved for, with its limits.
fn crossing(table: &Table, row: usize, level: f64, room: Room) -> Option<Vec<Line>> {
    let figure = |name: &str| match table.field(name)?.cells.get(row) {
        Cell::Number(value) => Some(number(value, Format::Figure)),
        Cell::Text(date) => Some(date),
        _ => None,
    };
    let [low, high] = ["conf_low", "conf_high"].map(|end| figure(end).unwrap_or("no limit".into()));
    let limits =
        Line::new(format!("{} limits ", percent(level)), Ink::Label).with(format!("{low} to {high}"), Ink::Plain);
    let estimate =
        [Line::new(&table.field("estimate")?.label, Ink::Title), Line::new(figure("estimate")?, Ink::Accent)];
    let parts = estimate.into_iter().chain(table.field("conf_low")?.is_shown().then_some(limits));
    Some(Line::pack(parts.map(|part| part.spell(room.charset)), 2, room.width))
}

/// The probability of each class, with its interval.
fn classes(labels: &[String], table: &Table, room: Room) -> Vec<Line> {
    let class = |(row, label): (usize, &String)| {
        let figure = |name: &str| Some(number(table.field(name)?.cells.get(row).number(), Format::Decimals(3)));
        let line = Line::new(format!("P({label}) "), Ink::Title).with(figure("fit")?, Ink::Accent);
        Some(line.with(format!(" ({} to {})", figure("lower")?, figure("upper")?), Ink::Label).spell(room.charset))
    };
    let parts: Vec<Line> = labels.iter().enumerate().filter_map(class).collect();
    let width = parts.iter().map(Line::width).max().unwrap_or(0);
    Line::pack(parts.into_iter().map(|part| part.pad(width)), 2, room.width)
}

/// The prediction with each interval that the model has, on its own scale and on that of the data.
fn answer(snapshot: &Snapshot, statement: Expr, room: Room, progress: &Progress) -> Result<Vec<Line>> {
    let report = snapshot.run(&statement.to_string(), progress)?.item.report;
    let Some(named) = snapshot.model() else { return Ok(Vec::new()) };
    if let Some(table) = report.table_named("calibration") {
        let crossings = (0..table.rows()).filter_map(|row| crossing(table, row, named.model.spec.level, room));
        return Ok(crossings.flatten().chain(text::notes(&report.notes, room.width, room.charset)).collect());
    }
    let figure = |name: &str, scale: &str| {
        let value = report.tables.first()?.field(&format!("{name}{scale}"))?.cells.get(0).number();
        Some(number(value, Format::Figure))
    };
    let model = &named.model;
    if let Some((ratings, table)) = model.sample.response.ratings.as_ref().zip(report.tables.first()) {
        let notes = text::notes(&report.notes, room.width, room.charset);
        return Ok([classes(&ratings.labels, table, room), notes].concat());
    }
    let response = &named.model.sample.response;
    let event = model.fit.generalized().and_then(|generalized| generalized.event.as_ref());
    // Taken back through a transform, a mean becomes a median.
    let own = if model.family().is_for_censoring() { "median" } else { event.unwrap_or(&response.label) };
    let scales = [("_original", format!("median {}", response.original().0)), ("", own.to_owned())];
    let row = |(scale, label): (&str, String)| {
        let intervals = INTERVALS.iter().filter_map(|(pair, name)| {
            let [low, high] = ["lower", "upper"].map(|end| figure(&format!("{end}{pair}"), scale));
            let label = Line::new(format!("{} {name} ", percent(model.spec.level)), Ink::Label);
            model.require_standard_errors().ok().and(Some(label.with(format!("{} to {}", low?, high?), Ink::Plain)))
        });
        let fit = [Line::new(label, Ink::Title), Line::new(figure("fit", scale)?, Ink::Accent)];
        Some(fit.into_iter().chain(intervals).map(|part| part.spell(room.charset)).collect())
    };
    let rows: Vec<Vec<Line>> = scales.into_iter().filter_map(row).collect();
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(Line::width).max().unwrap_or(0);
    let aligned = |row: &Vec<Line>| {
        Line::pack(row.iter().enumerate().map(|(column, part)| part.clone().pad(width(column))), 2, room.width)
    };
    let lines: Vec<Line> = rows.iter().flat_map(aligned).map(Line::trim_end).collect();
    let reworded = |note: &Note| match note.code {
        "extrapolation" => Note::warning(note.code, "extrapolation: the model saw no values like these"),
        "average_group" => Note::info(note.code, "a group that is left open counts as an average one"),
        "trend_only" => Note::info(note.code, "with the place left open, this is the trend alone"),
        _ => note.clone(),
    };
    let notes: Vec<Note> = report.notes.iter().rev().map(reworded).collect();
    Ok([lines, text::notes(&notes, room.width, room.charset)].concat())
}
