//! The plot cursor: the rows that it can stop at, extreme ones first, and where each is drawn.

use indexmap::IndexSet;

use super::page::Page;
use crate::analysis::Named;
use crate::data::Values;
use crate::lang::rounded_text;
use crate::model::Model;
use crate::num::summary::greatest;
use crate::render::plot::Raster;
use crate::render::{Ink, Line, number};
use crate::report::Format;
use crate::report::plot::{Figure, Mark, Plot, Points, Tiles};
use crate::tui::cursor::turn;
use crate::tui::fits::ModelId;
use crate::tui::room::Room;
use crate::tui::state::State;

/// Nobody steps through more points, and the screen thread holds nothing that grows with the rows.
const MOST_STOPS: usize = 1_000;
/// More would not find room below a plot.
const MOST_VALUES: usize = 40;
const VALUE_DIGITS: usize = 7;

pub struct PointCursor {
    subject: ModelId,
    stops: Vec<Stop>,
}

#[derive(Default)]
struct Stop {
    row: usize,
    /// The row's position in the model's sample.
    index: usize,
    /// The column and the line of its point, in each plot that shows it.
    cells: Vec<(usize, usize)>,
}

impl PointCursor {
    /// The stops, in the order of the first plot whose points are rows. For a worker: it passes over every row.
    pub fn new(named: &Named, figure: &Figure, raster: &Raster) -> Option<PointCursor> {
        let leading = figure.plots.iter().flat_map(row_points).next()?;
        let order = leading.extremes.iter().copied().chain(0..leading.rows.len());
        let rows: IndexSet<usize> = order.take(MOST_STOPS).map(|index| leading.rows[index] as usize).collect();
        let mut is_stop = vec![false; named.model.data().rows_read + 1];
        rows.iter().for_each(|&row| is_stop[row] = true);
        let place = |row: usize| is_stop[row].then(|| rows.get_index_of(&row)).flatten();

        let mut stops: Vec<Stop> = rows.iter().map(|&row| Stop { row, ..Stop::default() }).collect();
        for (index, row) in named.model.sample.row_numbers().enumerate() {
            place(row).into_iter().for_each(|place| stops[place].index = index);
        }
        for (which, plot) in figure.plots.iter().enumerate() {
            for Points { x, y, rows, .. } in row_points(plot) {
                for (index, place) in rows.iter().enumerate().filter_map(|(at, &row)| Some((at, place(row as usize)?)))
                {
                    stops[place].cells.extend(raster.locate(which, x[index], y[index]));
                }
            }
        }
        Some(PointCursor { subject: ModelId::of(named), stops })
    }

    /// The stop that the cursor is at, if these plots are of the model on show.
    pub fn place(&self, state: &State) -> Option<usize> {
        let (subject, row) = state.model_view.point.as_ref()?;
        let shown = ModelId::of(&state.session.shown().model()?);
        self.stops.iter().position(|stop| stop.row == *row).filter(|_| *subject == self.subject && *subject == shown)
    }

    pub fn row(&self, place: usize) -> usize {
        self.stops[place].row
    }

    /// Where a step takes the cursor. It starts at the most extreme point, and goes round.
    pub fn next(&self, state: &State, forwards: bool) -> (ModelId, usize) {
        let count = self.stops.len();
        let place = self.place(state).map_or(0, |place| turn(place, forwards, count));
        (self.subject.clone(), self.row(place))
    }

    /// Marks the cursor's point in every plot, and returns what there is to say of its row.
    pub fn mark(&self, page: &mut Page, state: &State, room: Room) -> Option<Vec<Line>> {
        let place = self.place(state)?;
        let named = state.session.shown().model()?;
        let stop = &self.stops[place];
        for (plot, &(column, line)) in stop.cells.iter().enumerate().rev() {
            if let Some(drawn) = page.lines.get_mut(line) {
                // The first is lit up, and the others need a shape that no point has.
                let cursor = Line::new(room.charset.pick(if plot == 0 { "◆" } else { "╋" }, "X"), Ink::Accent);
                *drawn = std::mem::take(drawn).overwrite(column, cursor);
                page.selection = Some((line, column..column + 1));
            }
        }
        page.place = Some(Line::new(format!("point {} of {}", place + 1, named.model.sample.len()), Ink::Faint));
        let parts = describe(&named.model, stop).into_iter().map(|part| part.spell(room.charset));
        Some(Line::pack(parts, 2, room.width))
    }
}

fn row_points(plot: &Plot) -> impl Iterator<Item = Points> {
    let all = plot.layers.iter().filter_map(|layer| match &layer.mark {
        Mark::Points(points) | Mark::Stems(points) => Some(points.clone()),
        Mark::Tiles(Tiles { x, y, values, rows, .. }) if !rows.is_empty() => {
            let extremes = greatest(values.iter().map(|value| value.abs()), MOST_STOPS);
            Some(Points { x: x.clone(), y: y.clone(), rows: rows.clone(), extremes, ..Points::default() })
        }
        _ => None,
    });
    all.filter(|points| !points.rows.is_empty() && !points.are_counts)
}

/// The row's number, its response and fit, the other columns of the formula, and then the rest.
fn describe(model: &Model, stop: &Stop) -> Vec<Line> {
    let data = model.data();
    let position = model.sample.rows.get(stop.index);
    let response = &model.sample.response;
    let pair = |label: &str, value: String| Line::new(label, Ink::Label).with(format!(" {value}"), Ink::Plain);
    let observed = response.values[stop.index];
    let fitted = model.fitted[stop.index];
    let names: IndexSet<&str> = model.spec.formula.names().into_iter().chain(data.names()).take(MOST_VALUES).collect();
    let mut parts: Vec<Line> = (names.into_iter().filter_map(|name| data.find_loaded(name)))
        .map(|column| match &column.values {
            Values::Number(numbers) => pair(&column.name, rounded_text(numbers[position], VALUE_DIGITS)),
            values => pair(&column.name, values.text(position).unwrap_or("NA".into())),
        })
        .collect();
    // A fit on another scale than the first column's needs its observation beside it.
    let own = data.find(&response.label).is_none().then(|| pair(&response.label, number(observed, Format::Figure)));
    let after_response = parts.len().min(1);
    parts.splice(
        after_response..after_response,
        own.into_iter().chain([pair("fitted", number(fitted, Format::Figure))]),
    );
    parts.insert(0, Line::new(format!("row {}", stop.row), Ink::Accent));
    parts
}
