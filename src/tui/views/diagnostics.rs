//! The views of the Diagnostics pane. Where there is room, a plot is joined by those that come after it.

use std::collections::HashSet;

use super::page::{Page, shorten};
use super::picture::Picture;
use super::point_cursor::PointCursor;
use super::reported::Reported;
use super::view::{View, shown_model};
use super::{checks, spatial};
use crate::analysis::plots::has_rootogram;
use crate::config::Action;
use crate::engine::Outcome;
use crate::error::Result;
use crate::lang::{Arg, Expr, Node};
use crate::progress::Progress;
use crate::render::{Ink, Line, plot};
use crate::report::plot::{Figure, Plot};
use crate::tui::fits::Fit;
use crate::tui::room::Room;
use crate::tui::state::State;

/// The least room that is given to each of several plots.
const EACH: (usize, usize) = (44, 12);
/// The heights from which a first, a second and a third line are kept free below the plots.
const FOOT_FROM: [usize; 3] = [7, 16, 36];

/// A plot's key in the menu, its name for `plot`, its name as a tab, and what it shows.
type Offer = (char, &'static str, &'static str, &'static str);

const RESIDUALS: Offer = ('r', "residuals", "Residuals", "against the fitted values");
const QQ: Offer = ('n', "qq", "Q-Q", "residuals against normal quantiles");
const LEVERAGE: Offer = ('l', "leverage", "Leverage", "the rows that influence the fit");
const FIT: Offer = ('f', "fit", "Fit", "the curve over the data");
const SMOOTHS: Offer = ('S', "smooths", "Smooths", "each smooth with its band");
const ROC: Offer = ('a', "roc", "ROC", "how well the outcomes are told apart");
const ROOTOGRAM: Offer = ('g', "rootogram", "Rootogram", "how often each count occurs, and is expected");

const TABS: [Offer; MORE_TAB] =
    [RESIDUALS, QQ, ('s', "scale", "Scale", "the spread against the fitted values"), LEVERAGE, FIT];
/// Row by row, the residuals of a binary fit are two bands whose variance says nothing.
const BINARY_TABS: [Offer; MORE_TAB] =
    [RESIDUALS, ('o', "observed", "Calibration", "observed shares against fitted ones"), ROC, LEVERAGE, FIT];
const RATING_TABS: [Offer; MORE_TAB] =
    [RESIDUALS, QQ, ('S', "shares", "Shares", "of each class, observed and fitted"), LEVERAGE, FIT];
/// A nonlinear model is first of all its curve.
const CURVE_TABS: [Offer; MORE_TAB] = [FIT, TABS[0], TABS[1], TABS[2], TABS[3]];
const ACF: Offer = ('u', "acf", "Autocorrelation", "of the residuals within subjects, by lag");
const SERIES_TABS: [Offer; MORE_TAB] = [RESIDUALS, ACF, TABS[1], TABS[2], TABS[3]];
const FIELD: Offer = ('F', "field", "Field", "the trait, its location and its residual, plot by plot");
const TRIAL_TABS: [Offer; MORE_TAB] = [
    FIELD,
    ('R', "ranking", "Ranking", "the best entries, and how far each moved"),
    ('A', "adjustment", "Density", "of the trait, before and after adjustment"),
    ('t', "trace", "Trace", "of the adjustment"),
    RESIDUALS,
];
/// Several fits are drawn over each other, or side by side.
const GROUP_TABS: [&str; 2] = ["Curves", "Facets"];
/// The plots that share the tab More, unless the model gives them a tab of their own.
const OTHERS: &[Offer] = &[
    ('c', "cooks", "Cook's", "Cook's distance of each row"),
    ('C', "cooks_leverage", "Cook's by leverage", "Cook's distance against leverage"),
    ('o', "observed", "Observed", "against the fitted values"),
    ('p', "partial", "Partial", "the effect of each predictor, with its residuals"),
    ('e', "coefficients", "Coefficients", "the estimates with their intervals"),
    QQ,
    ('h', "histogram", "Histogram", "of the residuals"),
    ('d', "density", "Density", "of the residuals"),
    ('b', "boxplot", "Boxplot", "of the residuals"),
    ('i', "index", "Index", "residuals in the order of the rows"),
    ACF,
    ROC,
    ROOTOGRAM,
    SMOOTHS,
];

/// The key in the menu of plots, and the description, of each view that needs coordinates.
const SPATIAL_OFFERS: [(char, &str); 2] =
    [('v', "of the residuals, with a model to nudge"), ('m', "the residuals in their places")];

const MORE_TAB: usize = 5;
pub const CHECKS_TAB: usize = MORE_TAB + 1;
pub const VARIOGRAM_TAB: usize = CHECKS_TAB + 1;

macro_rules! plots {
    ($tab:expr, $name:expr) => {
        View {
            name: $name,
            statement: |state, room| plots_from($tab, state, room),
            body: || Reported::finished(lay_out, finish),
            hints: &[
                (Action::NextPoint, "points"),
                (Action::NextView, "next plot"),
                (Action::Plots, "all plots"),
                (Action::Zoom, "zoom"),
                (Action::LogAxes, "log axes"),
                (Action::Copy, "copy"),
            ],
        }
    };
}

const FIRST: View = plots!(0, TABS[0].2);

const MAP: View = View {
    name: "Map",
    statement: |state, _| {
        Some(Expr::call("plot", [shown_model(state)?.into(), Arg::named("which", Expr::text("map")), state.coords()?]))
    },
    ..FIRST
};

pub const VIEWS: &[View] = &[
    FIRST,
    plots!(1, TABS[1].2),
    plots!(2, TABS[2].2),
    plots!(3, TABS[3].2),
    plots!(4, TABS[4].2),
    plots!(MORE_TAB, "More"),
    checks::VIEW,
    spatial::VARIOGRAM,
    MAP,
];

/// The plots that suit the model on show, with those that have tabs first.
fn offers(state: &State) -> Vec<Offer> {
    let tabs = match Fit::current(state.session.shown()) {
        Some(fit) if fit.is_curve() => CURVE_TABS,
        Some(fit) if fit.model.trial().is_some() => TRIAL_TABS,
        Some(fit) if fit.model.spec.parts.correlation.is_some() => SERIES_TABS,
        Some(fit) if fit.model.family().is_ordinal() => RATING_TABS,
        _ if state.session.shows_binary() => BINARY_TABS,
        _ => TABS,
    };
    let has_smooths = state.session.shown().model().is_some_and(|named| named.model.has_smooths());
    let is_binomial = state.session.shown().model().is_some_and(|named| named.model.is_binomial());
    let has_counts =
        state.session.shown().model().is_some_and(|named| has_rootogram(&named.model) && !named.model.is_binary());
    let applies = |offer: Offer| {
        (offer != SMOOTHS || has_smooths) && (offer != ROC || is_binomial) && (offer != ROOTOGRAM || has_counts)
    };
    let suits = |offer: &&Offer| tabs.iter().all(|tab| tab.1 != offer.1) && applies(**offer);
    tabs.iter().chain(OTHERS.iter().filter(suits)).copied().collect()
}

fn plot_of(tab: usize, state: &State) -> Offer {
    let offers = offers(state);
    let chosen = offers[MORE_TAB..].iter().find(|offer| tab == MORE_TAB && Some(offer.1) == state.model_view.plot);
    *chosen.unwrap_or(&offers[tab])
}

fn shows_group(state: &State) -> bool {
    Fit::current(state.session.shown()).is_some_and(|fit| fit.group.is_some())
}

pub fn tabs(state: &State) -> Vec<usize> {
    let count = match state.session.coordinates() {
        _ if shows_group(state) => GROUP_TABS.len(),
        Some(_) => VIEWS.len(),
        None => VARIOGRAM_TAB,
    };
    (0..count).collect()
}

pub fn tab_name(tab: usize, state: &State) -> &'static str {
    if let Some(name) = GROUP_TABS.get(tab).filter(|_| shows_group(state)) {
        return name;
    }
    let is_plot = tab < MORE_TAB || (tab == MORE_TAB && state.model_view.plot.is_some());
    if is_plot { plot_of(tab, state).2 } else { VIEWS[tab].name }
}

/// A line of the menu of plots.
pub struct PlotChoice {
    pub key: char,
    pub name: &'static str,
    pub about: &'static str,
    pub tab: usize,
    /// The plot's name for `plot`, if it shares its tab with others.
    pub which: Option<&'static str>,
}

pub fn plot_choices(state: &State) -> Vec<PlotChoice> {
    let spatial = tabs(state).into_iter().skip(VARIOGRAM_TAB).zip(SPATIAL_OFFERS);
    let spatial = spatial.map(|(tab, (key, about))| PlotChoice { key, name: VIEWS[tab].name, about, tab, which: None });
    let others = offers(state).into_iter().enumerate().map(|(index, (key, which, name, about))| PlotChoice {
        key,
        name,
        about,
        tab: index.min(MORE_TAB),
        which: (index >= MORE_TAB).then_some(which),
    });
    spatial.chain(others).collect()
}

fn plots_from(tab: usize, state: &State, room: Room) -> Option<Expr> {
    let fit = Fit::current(state.session.shown())?;
    let log = state.model_view.log_axes.map(|axes| Arg::named("log", Expr::text(axes)));
    if fit.group.is_some() {
        let facet = (tab > 0).then(|| Arg::named("facet", Node::Logical(true).into()));
        return Some(Expr::call("curves", [Expr::name(fit.name).into()].into_iter().chain(facet).chain(log)));
    }
    let across = (room.width / EACH.0).min(3);
    let down = (room.height / EACH.1).clamp(1, 2);
    let count =
        if across > 1 && tab < MORE_TAB && ![FIELD, ACF].contains(&plot_of(tab, state)) { across * down } else { 1 };
    let can_join = |offer: &Offer| *offer != FIT || fit.model.design().map_or(true, |own| !own.variables.is_empty());
    let others = (1..=MORE_TAB).map(|ahead| offers(state)[(tab + ahead) % (MORE_TAB + 1)]).filter(can_join);
    // The maps of a field are three plots, and the autocorrelations two.
    let others = others.filter(|offer| ![FIELD, ACF].contains(offer));
    let which = [plot_of(tab, state)].into_iter().chain(others).take(count).map(|offer| Expr::text(offer.1));
    let args = [state.session.shown().naming(fit.name).into(), Arg::named("which", Expr::vector(which))];
    Some(Expr::call("plot", args.into_iter().chain(log)))
}

fn foot_height(room: Room) -> usize {
    FOOT_FROM.iter().filter(|&&height| room.height >= height).count()
}

fn lay_out(outcome: &Outcome, room: Room, progress: &Progress) -> Result<Picture> {
    let Some(figure) = &outcome.item.report.figure else { return Ok(Picture::default()) };
    let figure = figure.get(progress)?;
    let room = Room { height: room.height - foot_height(room), ..room };
    let picture = |figure: &Figure| {
        let raster = plot::draw_grid(figure, room.width, room.height, room.charset);
        let point_cursor = outcome.workspace.model().and_then(|named| PointCursor::new(&named, figure, &raster));
        Picture { point_cursor, ..Picture::of_lines(raster.lines) }
    };
    let Some(count) = maps_at_once(&figure.plots, room) else { return Ok(picture(figure)) };
    let turns = figure.plots.windows(count).map(|plots| picture(&Figure { plots: plots.to_vec() })).collect();
    Ok(Picture { turns, ..Picture::default() })
}

/// How many maps to show at a time, if all of them together would lose too much of the detail that one alone has.
fn maps_at_once(plots: &[Plot], room: Room) -> Option<usize> {
    const LEAST_DETAIL: f64 = 0.7;
    let tiles = plots.first()?.tiles().filter(|_| plots.len() > 1 && plots.iter().all(|plot| plot.is_map))?;
    let columns = |count: usize| {
        let raster = plot::draw_grid(&Figure { plots: plots[..count].to_vec() }, room.width, room.height, room.charset);
        let cells = tiles.x.iter().zip(tiles.y.iter()).filter_map(|(&x, &y)| raster.locate(count - 1, x, y));
        cells.map(|(column, _)| column).collect::<HashSet<_>>().len() as f64
    };
    let least = LEAST_DETAIL * columns(1);
    (1..=plots.len()).rfind(|&count| columns(count) >= least).filter(|&count| count < plots.len())
}

/// Fills the lines below the plots: with the cursor's row, or else with the findings.
fn finish(picture: &Picture, page: &mut Page, state: &State, room: Room) {
    let height = foot_height(room);
    let mut foot = match picture.point_cursor.as_ref().and_then(|point_cursor| point_cursor.mark(page, state, room)) {
        Some(row) => row,
        None if state.session.shown().model().is_some() => checks::brief(state, room, height),
        None => room.wrap(state.phrase("{keep} on a fit in {model} Model shows its residuals", Ink::Faint)),
    };
    shorten(&mut foot, height, room);
    page.lines.resize(room.height - height, Line::default());
    page.lines.extend(foot);
}
