//! The views of the Comparison pane.

use super::page::{sections, shorten};
use super::picture::{Pick, Picture};
use super::reported::{Reported, figure};
use super::view::View;
use super::{groups, pinned};
use crate::analysis::Named;
use crate::config::Action;
use crate::engine::Outcome;
use crate::error::Result;
use crate::lang::{Arg, Expr};
use crate::progress::Progress;
use crate::render::text::{self, TableText};
use crate::render::{Ink, Line};
use crate::report::{Cell, Field, Priority, Report, Table};
use crate::tui::cells::text_of;
use crate::tui::fits::Fit;
use crate::tui::room::Room;
use crate::tui::state::State;

pub const PINNED_TAB: usize = 3;
/// The width of the margin that holds the marks.
const MARGIN: usize = 2;
const MOST_CALL_LINES: usize = 3;
/// A width that no table has to give way to.
const AMPLE: usize = u16::MAX as usize;

pub const VIEWS: &[View] = &[
    View {
        name: "Fit",
        statement: |state, _| match state.workspace().fit()?.0 {
            group if state.workspace().models().is_empty() => Some(Expr::call("summary", [Expr::name(group)])),
            _ => Some(Expr::call("compare", state.comparing.rows().into_iter().chain(state.comparing.order()))),
        },
        body: || Reported::by(by_model),
        hints: &[
            (Action::Use, "use"),
            (Action::Mark, "mark"),
            (Action::Test, "test"),
            (Action::Order, "sort"),
            (Action::Write, "write"),
            (Action::Remove, "remove"),
            (Action::NextView, "coefficients"),
            (Action::Copy, "copy"),
            (Action::Zoom, "zoom"),
        ],
    },
    View {
        name: "Coefficients",
        statement: |state, _| Some(Expr::call("coef_table", chosen(state)?.into_iter().chain(state.comparing.rows()))),
        body: || Reported::by(side_by_side),
        hints: &[
            (Action::Write, "write"),
            (Action::Copy, "copy"),
            (Action::NextView, "curves"),
            (Action::Zoom, "zoom"),
        ],
    },
    View {
        name: "Curves",
        statement: |state, _| Some(Expr::call("curves", chosen(state)?)),
        body: || Reported::by(figure),
        hints: &[(Action::NextView, "table"), (Action::Zoom, "zoom"), (Action::Copy, "copy")],
    },
    pinned::VIEW,
];

pub fn tabs(state: &State) -> Vec<usize> {
    (0..VIEWS.len()).filter(|&tab| tab != PINNED_TAB || state.pin.is_some()).collect()
}

/// The marked models, or else the current group. With no names, a verb takes all the models.
fn chosen(state: &State) -> Option<Vec<Arg>> {
    Some(match Fit::current(state.workspace())? {
        Fit { name, group: Some(_), .. } if state.comparing.marked.is_empty() => vec![Expr::name(name).into()],
        _ => state.comparing.marked(state.workspace()),
    })
}

fn by_model(outcome: &Outcome, room: Room, _: &Progress) -> Result<Picture> {
    let report = &outcome.item.report;
    let all = outcome.workspace.models();
    let table = report.table_named("comparison");
    let names = table.into_iter().flat_map(|table| (0..table.rows()).filter_map(|row| text_of(table, "model", row)));
    let models: Vec<&Named> = names.filter_map(|name| all.iter().find(|named| named.name == name)).collect();
    let current = outcome.workspace.fit().map(|(name, _)| name.to_owned());
    let home = models.iter().position(|named| Some(&named.name) == current.as_ref());
    let laid = table.map(|table| figures(table, sorted_by(&outcome.statement.expr), room)).unwrap_or_default();
    let indent = |line| Line::blank(MARGIN).then(line);
    let mut rows: Vec<Line> = laid.rows.into_iter().map(indent).collect();
    for run in home.and_then(|home| rows.get_mut(home)).into_iter().flat_map(|row| &mut row.runs) {
        run.ink = if run.ink == Ink::Plain { Ink::Strong } else { run.ink };
    }

    let call = |(row, named): (usize, &&Named)| {
        let is_current = Some(row) == home;
        let name = Line::new(&named.name, if is_current { Ink::Accent } else { Ink::Label }).with(" = ", Ink::Faint);
        let call = Line::new(named.model.spec.call().to_string(), Ink::Plain);
        let fit = Fit { name: &named.name, model: &named.model, group: None };
        let call = call.with(outcome.workspace.data().map(|data| fit.narrowing(data)).unwrap_or_default(), Ink::Faint);
        let call = call.with(if is_current { "  current" } else { "" }, Ink::Faint).spell(room.charset);
        let mut lines = call.hang(name.spell(room.charset), room.width);
        shorten(&mut lines, MOST_CALL_LINES, room);
        lines
    };
    // Every model is written out below the notes if there is room, and else only the selected one.
    let calls: Vec<Vec<Line>> = models.iter().enumerate().map(call).collect();
    let notes = if models.is_empty() { &[][..] } else { &report.notes };
    let remedy = notes.iter().find_map(|note| note.remedy.clone());
    let notes = text::notes(notes, room.width, room.charset);
    let mut picks: Vec<Pick> = models.iter().map(|named| Pick::Model(named.name.clone())).collect();
    for (line, pick) in groups::listed(&outcome.workspace, Room { width: room.width.saturating_sub(MARGIN), ..room }) {
        rows.push(indent(line));
        picks.push(pick);
    }
    let (foot, details) = match sections([notes.clone(), calls.concat()]) {
        all if laid.header.len() + rows.len() + all.len() <= room.height => (all, Vec::new()),
        // The reason why they cannot be ranked matters more.
        _ if report.notes.iter().any(|note| note.warns) => (sections([notes]), Vec::new()),
        _ => (sections([notes]), calls.into_iter().map(|call| sections([call])).collect()),
    };
    let home = picks.iter().position(|pick| matches!(pick, Pick::Model(name) if Some(name) == current.as_ref()));
    Ok(Picture {
        head: laid.header.into_iter().map(indent).collect(),
        rows,
        picks,
        details,
        foot,
        home,
        remedy,
        ..Picture::default()
    })
}

/// The column that a call of `compare` sorts by, and the arrow for it.
fn sorted_by(call: &Expr) -> Option<(&str, &'static str)> {
    let key = &call.as_call("compare")?.iter().find(|arg| arg.name.as_deref() == Some("sort"))?.value;
    Some((key.names().pop()?, if key.as_name().is_some() { "↑" } else { "↓" }))
}

/// The table without its formulas and empty columns. Other figures give way to what tells the models apart, that to the
/// bars of the weights, and nothing that it is sorted by.
fn figures(table: &Table, sorted_by: Option<(&str, &str)>, room: Room) -> TableText {
    let width = room.width.saturating_sub(MARGIN);
    // The statements below the table have them in full.
    let brief_options = |row: usize| {
        let options = Line::new(text_of(table, "options", row)?, Ink::Plain);
        Some(options.clip(width / 3, room.charset).to_string())
    };
    let varies = |field: &Field| (1..table.rows()).any(|row| field.cells.get(row) != field.cells.get(0));
    let shown = |field: &Field, tells_apart: bool| match sorted_by.filter(|(name, _)| *name == field.name) {
        Some((_, arrow)) => {
            Some(Field { label: format!("{} {arrow}", field.label), priority: Priority::Essential, ..field.clone() })
        }
        None if field.name == "formula" || field.priority == Priority::Hidden => None,
        None if (0..table.rows()).all(|row| field.cells.get(row) == Cell::Missing) => None,
        None if field.name == "options" => {
            tells_apart.then(|| Field::optional_texts("options", (0..table.rows()).map(brief_options)))
        }
        None if field.name == "kind" && tells_apart && varies(field) => Some(field.clone()),
        None if ["kind", "rank", "aic"].contains(&&*field.name) => Some(field.clone().optional()),
        None => Some(field.clone()),
    };
    let lay_out = |tells_apart: bool| {
        let fields = table.fields.iter().filter_map(|field| shown(field, tells_apart)).collect();
        narrowed(Table { fields, ..table.clone() }, width, room)
    };
    match lay_out(true) {
        (laid, true) => laid,
        _ => lay_out(false).0,
    }
}

/// The table without as many optional columns as must go, and whether the rest is shown whole.
fn narrowed(mut table: Table, width: usize, room: Room) -> (TableText, bool) {
    let need = |field: &Field| ["kind", "n", "rank", "aic"].iter().position(|name| *name == field.name);
    loop {
        let laid = text::table(&table, width, room.charset);
        if is_whole(&laid, &table, room) {
            return (laid, true);
        }
        let optional = table.fields.iter().enumerate().rev().filter(|(_, field)| field.priority == Priority::Optional);
        match optional.min_by_key(|(_, field)| need(field)).map(|(at, _)| at) {
            Some(least_needed) => table.fields.remove(least_needed),
            None => return (laid, false),
        };
    }
}

fn is_whole(laid: &TableText, table: &Table, room: Room) -> bool {
    let whole = text::table(table, AMPLE, room.charset);
    (&laid.header, &laid.rows) == (&whole.header, &whole.rows)
}

/// The names of the models stay above the estimates, unless the table is so wide that it goes on below.
fn side_by_side(outcome: &Outcome, room: Room, _: &Progress) -> Result<Picture> {
    let report = &outcome.item.report;
    let Room { width, charset, .. } = room;
    let Some(table) = report.table_named("side_by_side") else { return Ok(Picture::default()) };
    let (head, mut rows) = match text::table(table, width, charset) {
        laid if is_whole(&laid, table, room) => (laid.header, laid.rows),
        _ => (Vec::new(), text::body(&Report::default().table(table.clone()), width, charset)),
    };
    let (warnings, others): (Vec<_>, Vec<_>) = report.notes.iter().cloned().partition(|note| note.warns);
    let calls = text::body(&Report::default().lead(report.lead.clone()), width, charset);
    rows.extend(sections([text::notes(&others, width, charset), calls]));
    let foot = sections([text::notes(&warnings, width, charset)]);
    Ok(Picture { head, foot, remedy: warnings.into_iter().find_map(|note| note.remedy), ..Picture::of_lines(rows) })
}
