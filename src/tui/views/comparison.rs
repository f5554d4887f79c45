//! The views of the Comparison pane.

use super::page::sections;
use super::reported::figure;
use super::{Pick, Picture, Reported, Room, View};
use crate::config::Action;
use crate::engine::Outcome;
use crate::error::Result;
use crate::lang::Expr;
use crate::progress::Progress;
use crate::render::{Ink, Line, text};
use crate::report::Table;
use crate::tui::desk::Desk;

/// For the marks.
const MARGIN: usize = 2;
/// In less room, formulas would be cut to the response that they share; the selected one is written out below.
const ROOM_FOR_FORMULAS: usize = 72;
const MOST_FORMULA_LINES: usize = 3;

pub const VIEWS: &[View] = &[
    View {
        name: "Fit",
        statement: |desk, _| of_models("compare", &[], desk),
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
        statement: |desk, _| of_models("curves", &desk.marked, desk),
        body: || Reported::by(figure),
        hints: &[(Action::NextView, "table"), (Action::Zoom, "zoom"), (Action::Copy, "copy")],
    },
];

/// With no names, the verb takes all the models.
fn of_models(verb: &str, names: &[String], desk: &Desk) -> Option<Expr> {
    desk.workspace().model().map(|_| Expr::call(verb, names.iter().map(Expr::name)))
}

fn by_model(outcome: &Outcome, room: Room, _: &Progress) -> Result<Picture> {
    let (report, models) = (&outcome.item.report, outcome.workspace.models());
    let fields = report.tables.iter().take(1).flat_map(|table| &table.fields);
    let fields = fields.filter(|field| field.name != "formula" || room.width >= ROOM_FOR_FORMULAS);
    let laid = text::table(&Table::new("models", fields.cloned()), room.width.saturating_sub(MARGIN), room.charset);
    let current = outcome.workspace.model().map(|named| named.name);
    let home = models.iter().position(|named| Some(&named.name) == current.as_ref());

    let indent = |line| Line::blank(MARGIN).then(line);
    let mut rows: Vec<Line> = laid.rows.into_iter().map(indent).collect();
    for run in home.and_then(|home| rows.get_mut(home)).into_iter().flat_map(|row| &mut row.runs) {
        run.ink = if run.ink == Ink::Plain { Ink::Strong } else { run.ink };
    }
    let details = models.iter().enumerate().map(|(row, named)| {
        let call = Line::new(&named.name, Ink::Accent).with(format!(" = {}", named.model.spec.call()), Ink::Plain);
        let call = call.clip(MOST_FORMULA_LINES * room.width, room.charset);
        sections([room.wrap(call.with(if Some(row) == home { "  (current)" } else { "" }, Ink::Faint))])
    });
    Ok(Picture {
        head: laid.header.into_iter().map(indent).collect(),
        rows,
        details: details.collect(),
        picks: models.iter().map(|named| Pick::Model(named.name.clone())).collect(),
        foot: sections([text::notes(&report.notes, room.width, room.charset)]),
        home,
        remedy: report.notes.iter().find_map(|note| note.remedy.clone()),
    })
}
