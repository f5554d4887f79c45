//! The views of the Model pane.

use std::collections::HashMap;

use super::page::{sections, shorten};
use super::{Pick, Picture, Reported, Room, View, shown_model};
use crate::config::Action;
use crate::engine::Outcome;
use crate::error::Result;
use crate::lang::Expr;
use crate::model::Model;
use crate::progress::Progress;
use crate::render::{Ink, Line, text};
use crate::report::{Cell, Note, Report};

const HINTS: &[(Action, &str)] = &[
    (Action::Edit, "edit formula"),
    (Action::Drop, "drop term"),
    (Action::NextView, "next view"),
    (Action::Write, "write"),
    (Action::Copy, "copy"),
    (Action::Undo, "undo"),
    (Action::Zoom, "zoom"),
];

pub const VIEWS: &[View] = &[
    View {
        name: "Summary",
        statement: |desk, _| Some(Expr::call("summary", [shown_model(desk)?])),
        body: || Reported::by(by_term),
        hints: HINTS,
    },
    View {
        name: "ANOVA",
        statement: |desk, _| Some(Expr::call("anova", [shown_model(desk)?])),
        body: || Reported::by(by_term),
        hints: HINTS,
    },
];

/// A report whose first table has a row for each coefficient or term. The rest of it follows if there is room.
fn by_term(outcome: &Outcome, room: Room, _: &Progress) -> Result<Picture> {
    let (report, Room { width, charset, .. }) = (&outcome.item.report, room);
    let (Some(named), Some((table, others))) = (outcome.workspace.model(), report.tables.split_first()) else {
        return Ok(Picture::of_lines(text::body(report, width, charset)));
    };
    let notes: Vec<Note> = on_other_rows(&named.model, outcome).into_iter().chain(report.notes.clone()).collect();
    let (laid, mut foot) = (text::table(table, width, charset), vec![text::stats(&report.stats, width, charset)]);
    foot.push(text::notes(&notes, width, charset));

    let mut head =
        room.wrap(Line::new(&named.name, Ink::Accent).with(format!(" = {}", named.model.spec.call()), Ink::Title));
    shorten(&mut head, (room.height / 5).max(1), room);
    let used = head.len() + laid.header.len() + laid.rows.len() + sections(foot.clone()).len();
    let mut spare = room.height.saturating_sub(used);
    let mut fits = |lines: usize| spare.checked_sub(lines).map(|left| spare = left).is_some();
    head.extend(fits(1).then(Line::default));
    head.extend(laid.header);
    let lead = Report::default().lead(report.lead.clone());
    let extras = std::iter::once(lead).chain(others.iter().map(|table| Report::default().table(table.clone())));
    foot.extend(extras.map(|part| text::body(&part, width, charset)).filter(|lines| fits(lines.len() + 1)));

    let terms = terms_by_name(&named.model);
    let pick = |row| match table.field("term").map(|field| field.cells.get(row)) {
        Some(Cell::Text(name)) => terms.get(&name).cloned().map_or(Pick::Nothing, Pick::Term),
        _ => Pick::Nothing,
    };
    let (picks, remedy) = ((0..laid.rows.len()).map(pick).collect(), notes.into_iter().find_map(|note| note.remedy));
    Ok(Picture { head, rows: laid.rows, picks, foot: sections(foot), remedy, ..Picture::default() })
}

/// The terms, by their labels and by the names of their coefficients.
fn terms_by_name(model: &Model) -> HashMap<String, Expr> {
    let Ok(design) = model.design() else { return Default::default() };
    let named = design.formula.terms.iter().zip(&design.columns).flat_map(|(term, columns)| {
        let expr = design.formula.term_expr(term).detached();
        let names = design.names[columns.clone()].iter().cloned().chain([expr.to_string()]);
        names.map(move |name| (name, expr.clone()))
    });
    named.collect()
}

fn on_other_rows(model: &Model, outcome: &Outcome) -> Option<Note> {
    let (own, current) = (model.data(), outcome.workspace.data()?);
    if own.origin != current.origin {
        return Some(Note::warning("other_data", format!("fitted on {}, not on the data in use", own.name)));
    }
    let message = format!("fitted on other rows: {}, not the {} in use", own.rows(), current.rows());
    let differ = !own.source_rows.iter().eq(current.source_rows.iter());
    differ.then(|| Note::warning("other_rows", message).remedy(model.spec.call().to_string()))
}
