//! The views of the Model pane.

use std::collections::HashMap;

use super::page::{sections, shorten};
use super::picture::{Pick, Picture};
use super::reported::Reported;
use super::view::{View, shown_fit};
use super::{blups, changes, curve, doses, effects, groups, means, moved, predict, steps, variances};
use crate::analysis::dose::Ranking;
use crate::analysis::growth::BestCurve;
use crate::config::Action;
use crate::engine::Outcome;
use crate::error::Result;
use crate::lang::{Arg, Expr};
use crate::model::Model;
use crate::progress::Progress;
use crate::render::{Ink, Line, plot, text};
use crate::report::plot::{Figure, Plot};
use crate::report::{Note, Report, Table};
use crate::tui::cells::text_of;
use crate::tui::fits::Fit;
use crate::tui::room::Room;
use crate::tui::state::State;

pub const SUMMARY_TAB: usize = 0;
pub const ANOVA_TAB: usize = 1;
pub const MEANS_TAB: usize = 2;
pub const EFFECTS_TAB: usize = 3;
pub const PREDICT_TAB: usize = 4;
pub const STEPS_TAB: usize = 5;
const TRACE_TAB: usize = 6;
pub const START_TAB: usize = 7;
const VARIANCES_TAB: usize = 8;
const BLUPS_TAB: usize = 9;
/// In fewer lines, a curve is left to Diagnostics.
const LEAST_CURVE_HEIGHT: usize = 9;
const LEAST_CURVE_WIDTH: usize = 40;

/// The first hint is for ANOVA alone.
const HINTS: &[(Action, &str)] = &[
    (Action::Vary, "type"),
    (Action::Edit, "edit"),
    (Action::Drop, "drop term"),
    (Action::NextView, "views"),
    (Action::Write, "write"),
    (Action::Pin, "pin"),
    (Action::Predict, "predict"),
    (Action::Stepwise, "stepwise"),
    (Action::Kind, "model"),
    (Action::Copy, "copy"),
    (Action::Undo, "undo"),
    (Action::Zoom, "zoom"),
];

pub const VIEWS: &[View] = &[
    View {
        name: "Summary",
        statement: |state, _| Some(Expr::call("summary", [shown_fit(state)?])),
        body: || Reported::headed(changes::heading, by_term),
        hints: HINTS.split_at(1).1,
    },
    View {
        name: "ANOVA",
        statement: |state, _| {
            let anova_type = Some(state.model_view.anova_type).filter(|&anova_type| anova_type > 0);
            let kind = anova_type.map(|anova_type| Arg::named("type", Expr::number(anova_type as f64 + 1.0)));
            Some(Expr::call("anova", [shown_fit(state)?.into()].into_iter().chain(kind)))
        },
        body: || Reported::by(by_term),
        hints: HINTS,
    },
    means::VIEW,
    effects::VIEW,
    predict::VIEW,
    steps::VIEW,
    curve::TRACE,
    curve::START,
    variances::VIEW,
    blups::VIEW,
];

pub fn tabs(state: &State) -> Vec<usize> {
    let curve = Fit::current(state.session.shown()).filter(Fit::is_curve);
    let suits = |tab: &usize| match *tab {
        _ if state.tuner.is_some() && !state.browser.is_awaited => *tab == START_TAB,
        EFFECTS_TAB => state.session.shown().model().is_some() || state.session.shown().fit().is_none(),
        STEPS_TAB => state.browser.has_view(),
        TRACE_TAB => curve.as_ref().is_some_and(|fit| fit.group.is_none() && fit.model.spec.parts.dose.is_none()),
        PREDICT_TAB => curve.as_ref().is_none_or(|fit| fit.group.is_none()),
        BLUPS_TAB => state.session.shown().model().is_some_and(|named| named.model.spec.parts.has_random_terms),
        VARIANCES_TAB => state.session.shown().model().is_some_and(|named| named.model.has_dependent_rows()),
        ANOVA_TAB | MEANS_TAB => curve.is_none(),
        tab => tab != START_TAB,
    };
    (0..VIEWS.len()).filter(suits).collect()
}

/// A report whose coefficients, or else whose first table, has a row for each coefficient or term. The rest of it follows if there is room.
fn by_term(outcome: &Outcome, room: Room, progress: &Progress) -> Result<Picture> {
    let report = &outcome.item.report;
    let Room { width, charset, .. } = room;
    let table = ["entries", "curves", "coefficients"]
        .into_iter()
        .find_map(|name| report.table_named(name))
        .or(report.tables.first());
    let (Some(named), Some(table)) = (Fit::current(&outcome.workspace), table) else {
        return Ok(Picture::of_lines(text::body(report, width, charset)));
    };
    let notes: Vec<Note> = named.other_rows(&outcome.workspace).into_iter().chain(report.notes.clone()).collect();
    if let Some(ranking) = report.result::<Ranking>() {
        return doses::summary(&named, report, &ranking, &notes, room, progress);
    }
    let compared = moved::with_earlier(table, &outcome.workspace);
    let laid = text::table(compared.as_ref().unwrap_or(table), width, charset);
    let mut foot = vec![text::stats(&report.stats, width, charset)];
    foot.push(text::notes(&notes, width, charset));
    // The smooths are terms too, so they are never left out for room.
    let smooths = report.table_named("smooths").filter(|smooths| smooths.name != table.name);
    let lines_of = |table: Table| text::body(&Report::default().table(table), width, charset);
    foot.splice(0..0, smooths.cloned().map(lines_of));

    let mut head = room.wrap(Line::new(named.name, Ink::Accent).with(format!(" = {}", named.call()), Ink::Title));
    shorten(&mut head, (room.height / 5).max(1), room);
    // Which outcome counts as the event gives every sign its meaning.
    let event = named.model.fit.generalized().and_then(|generalized| generalized.event.as_ref());
    let (opening, lead): (Vec<_>, Vec<_>) =
        report.lead.iter().cloned().partition(|line| event.is_some_and(|event| line.ends_with(&format!("{event}."))));
    head.extend(opening.iter().map(|line| Line::new(line, Ink::Plain).clip(width, charset)));
    let details = variances::strata(table, &laid.header).unwrap_or_else(|| groups::equations(report, table, room));
    let used = head.len() + laid.header.len() + laid.rows.len() + sections(foot.clone()).len();
    if let Some(smooths) = smooths.filter(|_| used > room.height) {
        foot[0] = lines_of(smooths.clone().title(""));
    }
    // Where not all fits, a warning matters more than the figures that it is about.
    if used > room.height && notes.first().is_some_and(|note| note.warns) {
        foot.rotate_right(1);
    }
    let mut spare = room.height.saturating_sub(used + details.iter().map(Vec::len).max().unwrap_or(0));
    let curve = match &report.figure {
        Some(figure) if named.is_curve() && spare >= LEAST_CURVE_HEIGHT => figure.get(progress)?.plots.first(),
        _ => None,
    };
    if let Some(curve) = curve {
        let equation = report.lead.first().filter(|_| named.group.is_none() && named.model.spec.parts.dose.is_none());
        let curve = Plot { title: equation.unwrap_or(&curve.title).clone(), ..curve.clone() };
        head.extend(plot::draw(&curve, width, std::mem::take(&mut spare), charset).lines);
    }
    if let Some(figure) = report.figure.as_ref().filter(|_| named.model.has_smooths() && spare > LEAST_CURVE_HEIGHT)
        && let Some((_residuals, curves @ [_, ..])) = figure.get(progress)?.plots.split_last()
    {
        let curves = Figure { plots: curves.iter().take((width / LEAST_CURVE_WIDTH).max(1)).cloned().collect() };
        head.extend(plot::draw_figure(&curves, width, std::mem::replace(&mut spare, 1) - 1, charset));
    }
    let mut fits = |lines: usize| spare.checked_sub(lines).map(|left| spare = left).is_some();
    head.extend(fits(1).then(Line::default));
    head.extend(laid.header);
    let lead = Report::default().lead(lead);
    let others = report
        .tables
        .iter()
        .filter(|other| other.name != table.name && !["equations", "smooths"].contains(&other.name));
    let extras = std::iter::once(lead).chain(others.map(|table| Report::default().table(table.clone())));
    foot.extend(extras.map(|part| text::body(&part, width, charset)).filter(|lines| fits(lines.len() + 1)));

    let terms = terms_by_name(named.model);
    let pick = |row| match text_of(table, "term", row) {
        _ if named.group.is_some() => groups::member(named.name, table, row).unwrap_or(Pick::Nothing),
        Some(name) => terms.get(&name).cloned().map_or(Pick::Nothing, Pick::Term),
        _ => Pick::Nothing,
    };
    let picks = (0..laid.rows.len()).map(pick).collect();
    let remedy = notes.into_iter().find_map(|note| note.remedy);
    let best = report.result::<BestCurve>();
    let home =
        best.and_then(|best| (0..table.rows()).find(|&row| text_of(table, "model", row).as_deref() == Some(best.0)));
    let terms = (0..laid.rows.len()).map(|row| text_of(table, "term", row)).collect();
    Ok(Picture {
        head,
        rows: laid.rows,
        picks,
        terms,
        details,
        home,
        foot: sections(foot),
        remedy,
        ..Picture::default()
    })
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
