//! The Steps view: a search's path beside the selected step's candidates, and below them the selected model.

use super::page::{Page, beside, shorten};
use super::pane::Pane;
use super::reported::without_model;
use super::view::{Body, View};
use crate::config::Action;
use crate::error::Result;
use crate::lang::{Arg, Expr, Node};
use crate::num::summary::range;
use crate::progress::Progress;
use crate::render::text::{self, TableText};
use crate::render::{Ink, Line, bar, plot, sparkline};
use crate::report::plot::{Mark, Plot, Points, Role, Ticks};
use crate::report::search::FoundModel;
use crate::report::{Field, Format, Note, Priority, Table};
use crate::tui::cursor::Cursor;
use crate::tui::room::Room;
use crate::tui::state::State;
use crate::tui::state::search::{Search, Stage};
use crate::tui::worker::{Job, Latest, Snapshot};

/// The least widths for both lists, for the plot of the criterion, and for that plot as well as the residuals.
const BOTH_LISTS: usize = 60;
const CURVE_FROM: [usize; 2] = [80, 130];
/// The least height at which the model is shown below the lists.
const MODEL_FROM: usize = 13;
const GAP: usize = 3;
const BAR_WIDTH: usize = 8;
const MOST_SPARKS: usize = 30;
/// The plots are narrow, and would be stretched out of shape by more lines.
const TALLEST_PLOT: usize = 18;

pub const VIEW: View = View {
    name: "Steps",
    statement: |state, _| {
        let search = state.browser.search.as_ref()?;
        Some(Node::Member(Expr::name(search.name()?).into(), path_table(search)?.name.into()).into())
    },
    body: || Box::new(Steps::default()),
    hints: &[
        (Action::Up, "earlier"),
        (Action::Right, "candidates"),
        (Action::Branch, "branch"),
        (Action::Stepwise, "search"),
        (Action::NextView, "summary"),
        (Action::Write, "write"),
        (Action::Zoom, "zoom"),
    ],
};

#[derive(Default)]
struct Steps {
    models: Latest<(Snapshot, Room, bool), Vec<Line>>,
    /// What is said in place of the selected model.
    instead: Option<Vec<Line>>,
    /// The windows of the path and of the candidates.
    windows: [Cursor; 2],
    /// In the last frame: the first row in sight of each list, and the cell at which the candidates begin.
    tops: [usize; 2],
    split: usize,
}

/// The height of the lists with their headings, the room for the model, and the width of the criterion's plot beside it.
fn divide(search: &Search, room: Room, is_alone: bool) -> (usize, Room, usize) {
    let steps = search.path().len();
    let free = room.height.saturating_sub(1);
    let needed = 1 + (0..steps).map(|step| search.round(step).len()).fold(steps, usize::max);
    let lists = if room.height < MODEL_FROM { free } else { needed.min(free / 2) };
    let has_curve = room.width >= CURVE_FROM[usize::from(is_alone)];
    let curve = if has_curve { room.width / if is_alone { 4 } else { 3 } } else { 0 };
    // A lasso is judged by its curve, which comes before the residuals.
    let (has_curve, curve) = match search.penalties() {
        Some(_) if room.width >= BOTH_LISTS => (true, room.width / 5 * 2),
        _ => (has_curve, curve),
    };
    let width = room.width - if has_curve { curve + GAP } else { 0 };
    (lists, Room { width, height: (free - lists).saturating_sub(1), ..room }, curve)
}

impl Body for Steps {
    fn refresh(&mut self, pane: Pane, _: &View, state: &mut State, room: Option<Room>) {
        let (Some(room), Some(search)) = (room, &state.browser.search) else { return self.models.rest() };
        let advice = match search.stage {
            Stage::Running => Some("{cancel} stops the search and leaves the steps so far"),
            _ => {
                (!state.shows_selection()).then_some("Another model is on show; {up} and {down} show those of the path")
            }
        };
        self.instead =
            advice.map(|advice| vec![state.phrase(advice, Ink::Plain)]).or_else(|| without_model(pane, state));
        let is_alone = state.browser.is_alone;
        let is_fitting = !state.session.is_settled();
        let room = divide(search, room, is_alone).1;
        if self.instead.is_some() || is_fitting || room.height == 0 {
            self.instead.take_if(|_| is_fitting && advice.is_none());
            return self.models.rest();
        }
        self.models.want((state.session.shown().clone(), room, is_alone), &state.waker, |(snapshot, ..)| {
            let snapshot = snapshot.clone();
            move |progress: &Progress| model(&snapshot, room, is_alone, progress)
        });
    }

    fn job(&self) -> Option<&Job> {
        self.models.job()
    }

    fn stop(&mut self) {
        self.models.stop();
    }

    fn page(&mut self, state: &State, room: Room) -> Page {
        let Some(search) = &state.browser.search else {
            return Page::centred(vec![state.phrase("Searching; {cancel} stops", Ink::Plain)], room);
        };
        let step = state.browser.step.at;
        let candidate = state.browser.candidate.map(|cursor| cursor.at);
        let (height, below, curve_width) = divide(search, room, state.browser.is_alone);
        let has_both = room.width >= BOTH_LISTS && search.is_stepwise();
        let side = candidate.map_or(0, |_| 1);
        let path = path(search, step, Room { width: if has_both { room.width * 4 / 7 } else { room.width }, ..room });
        self.split =
            if has_both { path.rows.iter().map(Line::width).max().unwrap_or(0).max(room.width / 3) + GAP } else { 0 };
        let lists = [path, candidates(search, step, Room { width: room.width.saturating_sub(self.split), ..room })];

        let mut shown = [Vec::new(), Vec::new()];
        let mut count = 0;
        for (index, (list, at)) in lists.iter().zip([step, candidate.unwrap_or(0)]).enumerate() {
            // A lasso's least error lies within its path, so the rows that follow are in sight too.
            if search.penalties().is_some() {
                self.windows[index].at = at + height / 3;
                self.windows[index].window(list.rows.len(), height.saturating_sub(1));
            }
            self.windows[index].at = at;
            let rows = self.windows[index].window(list.rows.len(), height.saturating_sub(1));
            (self.tops[index], count) = (rows.start, count.max(rows.len()));
            shown[index] = [&list.header[..], &list.rows[rows]].concat();
        }
        let [left, right] = shown;
        let upper = if has_both {
            beside(left, self.split, right)
        } else if side == 0 {
            left
        } else {
            right
        };
        let mut lines = [vec![title(search, count < lists[0].rows.len(), room)], upper].concat();
        if below.height > 0 {
            lines.resize(height + 1, Line::default());
            lines.push(Line::new(room.charset.pick("─", "-").repeat(room.width), Ink::Faint));
            let model = match (&self.instead, self.models.last()) {
                (None, Some(Ok(lines))) => lines.clone(),
                (None, Some(Err(error))) => text::error(error, "", below.width, below.charset),
                (instead, _) => Page::centred(instead.clone().unwrap_or_default(), below).lines,
            };
            let curve =
                curve(search, step, Room { width: curve_width, height: below.height.min(TALLEST_PLOT), ..below });
            lines.extend(beside(curve, room.width - below.width, model));
        }
        let at = candidate.unwrap_or(step);
        let indent = side * self.split;
        let cells = indent..indent + lists[side].rows.get(at).map_or(0, |row| lit_width(row, side));
        let place = match (search.is_stepwise(), candidate, lists[side].rows.len()) {
            (true, None, rows) => format!("step {at} of {}", rows - 1),
            (_, Some(_), rows) => format!("candidate {} of {rows}", at + 1),
            (false, _, rows) => format!("{} of {rows}", at + 1),
        };
        let selection = (count > 0).then(|| (2 + at.saturating_sub(self.tops[side]), cells));
        Page {
            lines,
            first_line: 2,
            rows: 0..count,
            count,
            selection,
            place: Some(Line::new(place, Ink::Faint)),
            indent,
        }
    }

    fn step(&mut self, action: Action, state: &mut State) {
        self.move_by(state, |cursor, rows| cursor.step(action, rows.len()));
    }

    fn select(&mut self, row: usize, cell: usize, state: &mut State) {
        if self.split > 0 {
            state.browser.candidate = (cell + 1 >= self.split).then(Cursor::default);
        }
        let row = row + self.tops[usize::from(state.browser.candidate.is_some())];
        self.move_by(state, |cursor, rows| cursor.at = row.min(rows.len().saturating_sub(1)));
    }

    fn find(&mut self, text: &str, state: &mut State) -> bool {
        self.move_by(state, |cursor, rows| cursor.find(text, rows.len(), |row| rows[row].clone()))
    }
}

impl Steps {
    /// Moves the cursor that has the keys among the names of its rows, and shows the model that it comes to.
    fn move_by<T: Default>(&mut self, state: &mut State, act: impl FnOnce(&mut Cursor, &[String]) -> T) -> T {
        let browser = &mut state.browser;
        let Some(search) = browser.search.as_ref().filter(|search| search.stage != Stage::Running) else {
            return T::default();
        };
        let (own, window, rows) = match &mut browser.candidate {
            Some(own) if search.is_stepwise() => {
                (own, &mut self.windows[1], candidate_labels(search, &search.ranked(browser.step.at)))
            }
            _ => (&mut browser.step, &mut self.windows[0], path_labels(search)),
        };
        window.at = own.at;
        let result = act(window, &rows);
        own.at = window.at;
        state.preview_selection();
        result
    }
}

/// The table of the report that has a row for each model of the path.
fn path_table(search: &Search) -> Option<&Table> {
    search.report.table_named(if search.is_stepwise() || search.penalties().is_some() { "path" } else { "subsets" })
}

/// The fields of the path's table that hold the step or the size, and the criterion.
fn path_fields(search: &Search) -> Option<(&Field, &Field)> {
    let table = path_table(search)?;
    table.fields.first().zip(table.field(if search.is_stepwise() { "aic" } else { "bic" }))
}

/// What each step changes, or the terms of each subset.
fn path_labels(search: &Search) -> Vec<String> {
    if let Some(penalties) = search.penalties() {
        return penalties.changes.clone();
    }
    let label = |model: &FoundModel| match &model.change {
        Some(change) => change.to_string(),
        None if search.is_stepwise() => "start".into(),
        None => model.terms.iter().map(Expr::to_string).collect::<Vec<_>>().join(" + "),
    };
    search.path().iter().map(label).collect()
}

fn candidate_labels(search: &Search, rows: &[usize]) -> Vec<String> {
    let changes = rows.iter().map(|&row| search.candidates()[row].change.as_ref());
    changes.map(|change| change.map_or("no change".into(), ToString::to_string)).collect()
}

/// The cells of a row up to the end of its move, which in the path comes after the number of the step.
fn lit_width(row: &Line, side: usize) -> usize {
    let text = row.to_string();
    let start = text.len() - text.trim_start().len();
    let mut gaps = text[start..].match_indices("  ").map(|(at, _)| start + at);
    Line::new(&text[..gaps.nth(1 - side).unwrap_or(text.len())], Ink::Plain).width()
}

/// The statement; and if part of the path is out of sight, all of it in small.
fn title(search: &Search, is_cut: bool, room: Room) -> Line {
    let lead = match search.stage {
        Stage::Running => Line::new("running ", Ink::Warning),
        Stage::Stopped => Line::new("stopped ", Ink::Warning),
        Stage::Ended => Line::new(search.name().unwrap_or_default(), Ink::Accent).with(" = ", Ink::Title),
    };
    let shares = shares(search);
    let sparks = shares.iter().step_by(shares.len().div_ceil(MOST_SPARKS.min(room.width / 3).max(1)).max(1));
    let sparks: Vec<usize> = sparks.filter(|_| is_cut).map(|share| (100.0 * share) as usize).collect();
    let sparks = Line::blank(if is_cut { GAP } else { 0 }).with(sparkline(&sparks, room.charset), Ink::Fit);
    let width = room.width.saturating_sub(sparks.width());
    lead.with(search.call.to_string(), Ink::Title).clip(width, room.charset).pad(width).then(sparks).trim_end()
}

/// How far each model's criterion lies from the best to the worst. Even the best keeps a sliver.
fn shares(search: &Search) -> Vec<f64> {
    let figures = search.criteria();
    let (low, high) = range(&figures);
    figures.iter().map(|figure| ((figure - low) / (high - low)).max(0.0) * 0.97 + 0.03).collect()
}

/// The columns of the list of the path's models.
fn path_list(search: &Search) -> Option<Table> {
    let changes = Field::texts("move", path_labels(search));
    if let Some(path) = search.penalties() {
        let fields = [
            Field::numbers("lambda", path.lambdas.clone()).label("λ"),
            Field::counts("terms", path.sizes.clone()),
            changes.label("enters, leaves"),
            Field::texts("choice", path.choices.iter().map(|choice| choice.unwrap_or_default())).label(""),
            Field::numbers("cv_error", search.criteria()).label(path.criterion),
        ];
        return Some(Table::new("path", fields));
    }
    let (position, criterion) = path_fields(search)?;
    let changes = if search.is_stepwise() { changes } else { changes.label("terms") };
    Some(Table::new("path", [position.clone(), changes, criterion.clone()]))
}

fn path(search: &Search, selected: usize, room: Room) -> TableText {
    let Some(table) = path_list(search) else { return TableText::default() };
    let mut laid = text::table(&table, room.width.saturating_sub(BAR_WIDTH / 2), room.charset);
    let width = laid.rows.iter().map(Line::width).max().unwrap_or(0);
    let bar_width = BAR_WIDTH.min(room.width.saturating_sub(width + 1));
    for (step, (row, share)) in laid.rows.iter_mut().zip(shares(search)).enumerate() {
        let line = if step == selected { Line::new(row.to_string(), Ink::Accent) } else { std::mem::take(row) };
        *row = line.pad(width + 1).with(bar(share, bar_width, room.charset), Ink::Fit);
    }
    laid
}

fn candidates(search: &Search, step: usize, room: Room) -> TableText {
    let Some(table) = search.report.table_named("candidates") else { return TableText::default() };
    let ranked = search.ranked(step);
    let changes = ranked.iter().map(|&row| search.candidates()[row].criterion - search.path()[step].criterion);
    let is_last = search.stage == Stage::Ended && step + 1 == search.path().len();
    let is_chosen = |row: usize| search.step_of(step, row) == Some(if is_last { step } else { step + 1 });
    let own = |name: &str| table.field(name).map(|field| field.take(&ranked));
    let fields = [
        Some(Field::texts("move", candidate_labels(search, &ranked)).label("next move")),
        Some(Field::numbers("change", changes).format(Format::Decimals(2))),
        own("p_value").map(Field::optional),
        own("aic").map(Field::optional),
        own("df").map(Field::optional),
        own("deviance").map(Field::optional),
    ];
    let mark = Line::new(room.charset.pick(" ✓", " *"), Ink::Accent);
    let shown = Table::new("candidates", fields.into_iter().flatten());
    let mut laid = text::table(&shown, room.width.saturating_sub(mark.width()), room.charset);
    let width = laid.header.iter().map(Line::width).max().unwrap_or(0);
    for (line, _) in laid.rows.iter_mut().zip(&ranked).filter(|(_, row)| is_chosen(**row)) {
        *line = Line::new(line.to_string(), Ink::Strong).pad(width).then(mark.clone());
    }
    laid
}

fn curve(search: &Search, selected: usize, room: Room) -> Vec<Line> {
    let position = |(step, model): (usize, &FoundModel)| match search.penalties() {
        Some(path) => path.lambdas[step],
        None if search.is_stepwise() => step as f64,
        None => model.terms.len() as f64,
    };
    let x: Vec<f64> = search.path().iter().enumerate().map(position).collect();
    let y = search.criteria();
    let (at, height) = (x[selected], y[selected]);
    let is_marked = |step: &usize| search.penalties().is_none_or(|path| path.choices[*step].is_some());
    let marked = |values: &[f64]| Vec::from_iter((0..values.len()).filter(is_marked).map(|step| values[step])).into();
    let points = Points { x: marked(&x), y: marked(&y), ..Points::default() };
    let (across, criterion, ticks) = match (search.penalties(), path_fields(search)) {
        (Some(path), _) => ("λ", path.criterion, Ticks::Round),
        (None, Some((across, criterion))) => (&*across.label, &*criterion.label, Ticks::Whole),
        (None, None) => return Vec::new(),
    };
    let mut plot = Plot::new("", across, criterion).layer(Role::Fit, Mark::Line { x, y });
    plot.x.ticks = ticks;
    plot.x.is_log = search.penalties().is_some();
    let mut raster = plot::draw(&plot.layer(Role::Data, Mark::Points(points)), room.width, room.height, room.charset);
    if let Some((column, line)) = raster.locate(0, at, height) {
        let cursor = Line::new(room.charset.pick("◆", "X"), Ink::Accent);
        raster.lines[line] = std::mem::take(&mut raster.lines[line]).overwrite(column, cursor);
    }
    raster.lines
}

/// The coefficients and figures of the current model, in brief, and its residuals beside them if they are asked for.
fn model(snapshot: &Snapshot, room: Room, with_residuals: bool, progress: &Progress) -> Result<Vec<Line>> {
    let Some((name, item)) = snapshot.fit() else { return Ok(Vec::new()) };
    let plot_width = if with_residuals && room.width >= BOTH_LISTS { room.width / 5 * 2 } else { 0 };
    let report = &item.report;
    let width = room.width - plot_width - GAP.min(plot_width);
    let charset = room.charset;
    let warnings: Vec<Note> =
        report.notes.iter().filter(|note| note.warns).map(|note| Note { remedy: None, ..note.clone() }).collect();
    let mut foot = [text::stats(&report.stats, width, charset), text::notes(&warnings, width, charset)];
    foot[0].truncate((room.height / 5).max(1));
    shorten(&mut foot[1], room.height / 4, Room { width, ..room });

    let brief = |field: &Field| match field.name.as_str() {
        "term" | "estimate" | "p_value" => field.clone(),
        _ => Field { priority: field.priority.max(Priority::Optional), ..field.clone() },
    };
    let table = report.table_named("coefficients");
    let estimates = table.and_then(|table| table.field("estimate"));
    let is_lasso = snapshot.model().is_some_and(|named| named.model.spec.parts.is_lasso());
    let is_kept = |row: &usize| !is_lasso || estimates.is_none_or(|own| own.cells.get(*row).number() != 0.0);
    let kept: Vec<usize> = (0..table.map_or(0, Table::rows)).filter(is_kept).collect();
    let fields = table.into_iter().flat_map(|table| &table.fields).map(|field| brief(&field.take(&kept)));
    let TableText { header, mut rows } = text::table(&Table::new("coefficients", fields), width, charset);
    let most = room.height.saturating_sub(header.len() + foot[0].len() + foot[1].len());
    if rows.len() > most {
        let left_out = rows.split_off(most.saturating_sub(1)).len();
        rows.push(Line::new(format!("and {left_out} more, in Summary"), Ink::Faint).clip(width, charset));
    }
    rows.resize(most.min(rows.len() + 1), Line::default());
    let mut residuals = Vec::new();
    if plot_width > 0 {
        let options = [("which", "residuals"), ("title", "")].map(|(name, value)| Arg::named(name, Expr::text(value)));
        let statement = Expr::call("plot", [Expr::name(name).into()].into_iter().chain(options));
        if let Some(figure) = &snapshot.run(&statement.to_string(), progress)?.item.report.figure {
            residuals = plot::draw_figure(figure.get(progress)?, plot_width, room.height.min(TALLEST_PLOT), charset);
        }
    }
    Ok(beside([header, rows, foot.concat()].concat(), room.width - plot_width, residuals))
}
