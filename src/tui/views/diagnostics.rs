//! The views of the Diagnostics pane. Where there is room, a plot is joined by those that come after it.

use super::reported::figure;
use super::{Reported, Room, View, shown_model};
use crate::config::Action;
use crate::lang::{Arg, Expr};
use crate::tui::desk::Desk;

/// The least room that is given to each of several plots.
const EACH: (usize, usize) = (44, 12);

const HINTS: &[(Action, &str)] = &[
    (Action::NextView, "next plot"),
    (Action::PreviousView, "previous"),
    (Action::Zoom, "zoom"),
    (Action::Copy, "copy"),
];

macro_rules! plots {
    ($($name:literal $which:literal,)*) => {
        const PLOTS: &[&str] = &[$($which),*];
        pub const VIEWS: &[View] = &[$(View {
            name: $name,
            statement: |desk, room| plots_from($which, desk, room),
            body: || Reported::by(figure),
            hints: HINTS,
        }),*];
    };
}

plots! {
    "Residuals" "residuals",
    "Q-Q" "qq",
    "Scale" "scale",
    "Cook's" "cooks",
    "Leverage" "leverage",
    "Fit" "fit",
}

fn plots_from(first: &str, desk: &Desk, room: Room) -> Option<Expr> {
    let (across, down) = ((room.width / EACH.0).min(3), (room.height / EACH.1).clamp(1, 2));
    let count = if across > 1 { across * down } else { 1 };
    let model = desk.session.shown().model()?.model;
    let can_join = |plot: &&&str| **plot != "fit" || model.design().map_or(true, |design| !design.variables.is_empty());
    let others = PLOTS.iter().cycle().skip_while(|plot| **plot != first).take(PLOTS.len()).skip(1).filter(can_join);
    let which = match count {
        1 => Expr::text(first),
        _ => Expr::call("c", [&first].into_iter().chain(others).take(count).map(|plot| Expr::text(*plot))),
    };
    Some(Expr::call("plot", [shown_model(desk)?.into(), Arg::named("which", which)]))
}
