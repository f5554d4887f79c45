//! The views of the Comparison pane.

use super::page::{sections, shorten};
use super::reported::figure;
use super::{Pick, Picture, Reported, Room, View, groups};
use crate::analysis::Named;
use crate::config::Action;
use crate::engine::Outcome;
use crate::error::Result;
use crate::lang::Expr;
use crate::progress::Progress;
use crate::render::text::{self, TableText};
use crate::render::{Ink, Line};
use crate::report::{Priority, Table};
use crate::tui::desk::Desk;
use crate::tui::fits::Fit;

/// For the marks.
const MARGIN: usize = 2;
/// About what the essential figures take with the bars, and what each further one takes.
const ESSENTIAL_WIDTH: usize = 38;
const FIGURE_WIDTH: usize = 8;
const MOST_CALL_LINES: usize = 3;

pub const VIEWS: &[View] = &[
    View {
        name: "Fit",
        statement: |desk, _| match desk.workspace().fit()?.0 {
            group if desk.workspace().models().is_empty() => Some(Expr::call("summary", [Expr::name(group)])),
            _ => Some(Expr::call("compare", Vec::<Expr>::new())),
        },
        body: || Reported::by(by_model),
        hints: &[
            (Action::Use, "make current"),
            (Action::Mark, "mark"),
            (Action::Test, "test"),
            (Action::Write, "write"),
            (Action::Remove, "remove"),
            (Action::NextView, "curves"),
            (Action::Copy, "copy"),
            (Action::Zoom, "zoom"),
        ],
    },
    View {
        name: "Curves",
        statement: |desk, _| Some(Expr::call("curves", to_draw(desk)?)),
        body: || Reported::by(figure),
        hints: &[(Action::NextView, "table"), (Action::Zoom, "zoom"), (Action::Copy, "copy")],
    },
];

/// The marked models, or else the current group. With no names, the verb takes all the models.
fn to_draw(desk: &Desk) -> Option<Vec<Expr>> {
    Some(match Fit::current(desk.workspace())? {
        Fit { name, group: Some(_), .. } if desk.marked.is_empty() => vec![Expr::name(name)],
        _ => desk.marked.iter().map(Expr::name).collect(),
    })
}

fn by_model(outcome: &Outcome, room: Room, _: &Progress) -> Result<Picture> {
    let (report, models) = (&outcome.item.report, outcome.workspace.models());
    let current = outcome.workspace.fit().map(|(name, _)| name.to_owned());
    let home = models.iter().position(|named| Some(&named.name) == current.as_ref());
    let laid = report.table_named("comparison").map(|table| figures(table, room)).unwrap_or_default();
    let indent = |line| Line::blank(MARGIN).then(line);
    let mut rows: Vec<Line> = laid.rows.into_iter().map(indent).collect();
    for run in home.and_then(|home| rows.get_mut(home)).into_iter().flat_map(|row| &mut row.runs) {
        run.ink = if run.ink == Ink::Plain { Ink::Strong } else { run.ink };
    }

    let call = |(row, named): (usize, &Named)| {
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
    // Every model is written out below the table if there is room, and else only the selected one.
    let calls: Vec<Vec<Line>> = models.iter().enumerate().map(call).collect();
    let notes = if models.is_empty() { &[][..] } else { &report.notes };
    let (remedy, notes) =
        (notes.iter().find_map(|note| note.remedy.clone()), text::notes(notes, room.width, room.charset));
    let mut picks: Vec<Pick> = models.iter().map(|named| Pick::Model(named.name.clone())).collect();
    for (line, pick) in groups::listed(&outcome.workspace, Room { width: room.width.saturating_sub(MARGIN), ..room }) {
        rows.push(indent(line));
        picks.push(pick);
    }
    let (foot, details) = match sections([calls.concat(), notes.clone()]) {
        all if laid.header.len() + rows.len() + all.len() <= room.height => (all, Vec::new()),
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

/// The table without its formulas, and with only as many optional figures as leave room for the bars of the weights.
fn figures(table: &Table, room: Room) -> TableText {
    let optional = room.width.saturating_sub(ESSENTIAL_WIDTH) / FIGURE_WIDTH;
    let mut seen = 0;
    let fields = table.fields.iter().filter(|field| {
        seen += usize::from(field.priority == Priority::Optional);
        field.name != "formula" && (field.priority != Priority::Optional || seen <= optional)
    });
    text::table(&Table::new(table.name, fields.cloned()), room.width.saturating_sub(MARGIN), room.charset)
}
