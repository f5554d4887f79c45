//! The BLUPs view: the predicted effect of each group, highest first, with its interval on a scale that its term shares.

use super::picture::Picture;
use super::reported::Reported;
use super::view::{View, shown_model};
use crate::config::Action;
use crate::engine::Outcome;
use crate::error::Result;
use crate::lang::Expr;
use crate::model::{Spec, interval_fields};
use crate::num::distributions::critical_t;
use crate::progress::Progress;
use crate::render::{Charset, Ink, Line, text};
use crate::report::{Field, Table};
use crate::tui::cells::text_of;
use crate::tui::room::Room;

/// Of a term with more groups, only so many are listed at each end.
const MOST_AT_EACH_END: usize = 2_500;
/// The cells on each side of zero, at least and at most.
const REACH: (usize, usize) = (4, 24);
const GAP: usize = 2;

pub const VIEW: View = View {
    name: "BLUPs",
    statement: |state, _| Some(Expr::member(shown_model(state)?, "effects")),
    body: || Reported::by(lay_out),
    hints: &[
        (Action::Down, "down"),
        (Action::Search, "search"),
        (Action::NextView, "next view"),
        (Action::Write, "write"),
        (Action::Zoom, "zoom"),
    ],
};

fn lay_out(outcome: &Outcome, room: Room, progress: &Progress) -> Result<Picture> {
    let Some(table) = outcome.item.report.tables.first() else { return Ok(Picture::default()) };
    let level = outcome.workspace.model().map_or(Spec::DEFAULT_LEVEL, |named| named.model.spec.level);
    let number = |field: &str, row: usize| table.field(field).map_or(f64::NAN, |field| field.cells.get(row).number());
    let effect = |row: usize| ["group", "term"].map(|field| text_of(table, field, row).unwrap_or_default());
    let multiple = critical_t(level, f64::INFINITY);
    let all: Vec<usize> = (0..table.rows()).collect();
    let mut lines = Vec::new();
    for rows in all.chunk_by(|&a, &b| effect(a) == effect(b)) {
        progress.check()?;
        let [group, term] = effect(rows[0]);
        let mut rows = rows.to_vec();
        rows.sort_by(|&a, &b| number("estimate", b).total_cmp(&number("estimate", a)));
        let hidden = rows.len().saturating_sub(2 * MOST_AT_EACH_END);
        let start = MOST_AT_EACH_END.min(rows.len());
        rows.drain(start..start + hidden);
        let at = |side: f64| {
            Vec::from_iter(rows.iter().map(|&row| number("estimate", row) + side * multiple * number("std_error", row)))
        };
        let [low, estimate, high] = [-1.0, 0.0, 1.0].map(at);
        let fields = [
            Field::optional_texts("level", rows.iter().map(|&row| text_of(table, "level", row))).label(&group),
            Field::numbers("estimate", estimate.clone()).label(if term == "(Intercept)" { "BLUP" } else { &term }),
        ];
        let fields = fields.into_iter().chain(interval_fields(low.iter().copied().zip(high.iter().copied()), level));
        let laid = text::table(&Table::new("effects", fields), room.width, room.charset);
        let used = laid.header.iter().chain(&laid.rows).map(Line::width).max().unwrap_or(0) + GAP;
        let reach = (room.width.saturating_sub(used + 1) / 2).min(REACH.1);
        let size = low.iter().chain(&high).fold(f64::MIN_POSITIVE, |size, end| size.max(end.abs()));
        lines.extend((!lines.is_empty()).then(Line::default).into_iter().chain(laid.header));
        for (index, row) in laid.rows.into_iter().enumerate() {
            if index == MOST_AT_EACH_END && hidden > 0 {
                lines.push(Line::new(format!("and {hidden} more between"), Ink::Faint));
            }
            let shares = [low[index], estimate[index], high[index]].map(|value| value / size);
            lines.push(if reach < REACH.0 { row } else { row.pad(used).then(interval(shares, reach, room.charset)) });
        }
    }
    // A lone heading stays in sight.
    let head = if all.iter().all(|&row| effect(row) == effect(0)) {
        lines.drain(..lines.len().min(1)).collect()
    } else {
        Vec::new()
    };
    let foot = room.wrap(Line::new("The limits take the fixed effects as known.", Ink::Faint));
    Ok(Picture { head, foot, ..Picture::of_lines(lines) })
}

/// The low limit, the estimate and the high limit, each between -1 and 1.
fn interval(shares: [f64; 3], reach: usize, charset: Charset) -> Line {
    let [low, estimate, high] = shares.map(|share| (share * reach as f64).round() as isize);
    let ink = if shares[0] > 0.0 || shares[2] < 0.0 { Ink::Fit } else { Ink::Plain };
    let cells = -(reach as isize)..=high.max(0);
    cells.fold(Line::default(), |line, at| match (at, (low..=high).contains(&at)) {
        _ if at == estimate => line.with(charset.pick("●", "o"), ink),
        (0, _) if ink == Ink::Fit => line.with(charset.pick("│", "|"), Ink::Faint),
        (0, _) => line.with(charset.pick("┼", "+"), ink),
        (_, true) => line.with(charset.pick("─", "-"), ink),
        (_, false) => line.spaces(1),
    })
}
