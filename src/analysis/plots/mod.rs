//! The plots of a fitted model.

mod against;
mod autocorrelation;
mod conditional;
mod curves;
mod effects;
mod forest;
mod residuals;
mod rootogram;
mod shares;

use std::sync::{Arc, OnceLock};

pub use against::against;
pub use conditional::{CurveOptions, MOST_CURVES};
pub use curves::{curves, sketch};
pub use forest::{forest, forest_of_all};
pub use residuals::quantile_frame;
pub use rootogram::has_rootogram;

use super::geostat::{Located, Request, Variogram};
use super::influence::Influence;
use super::trial;
use crate::analysis::{EXTREMES, NAMED};
use crate::error;
use crate::error::Result;
use crate::model::{Coordinates, Model};
use crate::num::summary::greatest;
use crate::progress::Progress;
use crate::report::plot::{Figure, Plot, Points, Series};

pub type Draw = fn(&Subject) -> Result<Vec<Plot>>;

/// The plots by name. The first six are R's `which = 1:6`.
pub const PLOTS: &[(&str, Draw)] = &[
    ("residuals", residuals::against_fitted),
    ("qq", residuals::normal_quantiles),
    ("scale", residuals::scale_location),
    ("cooks", residuals::cooks_by_row),
    ("leverage", residuals::against_leverage),
    ("cooks_leverage", residuals::cooks_against_leverage),
    ("histogram", residuals::histogram),
    ("density", residuals::density),
    ("boxplot", residuals::boxplot),
    ("index", residuals::by_row),
    ("acf", autocorrelation::autocorrelation),
    ("observed", effects::observed),
    ("fit", curves::fit),
    ("smooths", curves::smooths),
    ("coefficients", effects::coefficients),
    ("partial", effects::partial),
    ("roc", effects::roc),
    ("rootogram", rootogram::rootogram),
    ("shares", shares::shares),
    ("variogram", variogram),
    ("map", map),
    ("field", |subject| trial::field_maps(subject.model)),
    ("ranking", |subject| trial::ranking(subject.model)),
    ("adjustment", |subject| trial::adjustment(subject.model)),
    ("trace", |subject| trial::trace(subject.model)),
];

pub const PLOT_NAMES: [&str; PLOTS.len()] = {
    let mut names = [""; PLOTS.len()];
    let mut index = 0;
    while index < PLOTS.len() {
        names[index] = PLOTS[index].0;
        index += 1;
    }
    names
};

/// A model being plotted, with what its plots share.
pub struct Subject<'a> {
    model: &'a Model,
    progress: &'a Progress,
    coordinates: Option<&'a Coordinates>,
    /// Whether the plots will get a logarithmic x axis.
    is_log_x: bool,
    rows: Arc<Vec<u32>>,
    influence: OnceLock<Result<Influence>>,
}

impl<'a> Subject<'a> {
    fn new(model: &'a Model, progress: &'a Progress) -> Self {
        let rows = Arc::new(model.sample.row_numbers().map(|row| row as u32).collect());
        Subject {
            model,
            progress,
            coordinates: model.spec.parts.coordinates(),
            is_log_x: false,
            rows,
            influence: OnceLock::new(),
        }
    }

    fn influence(&self) -> Result<&Influence> {
        self.influence.get_or_init(|| Influence::new(self.model, self.progress)).as_ref().map_err(Clone::clone)
    }

    fn located(&self) -> Result<Located> {
        let coordinates =
            self.coordinates.ok_or_else(|| error!("this plot needs coordinates").hint("add coords = ~ x + y"))?;
        Located::new(self.model, coordinates, self.progress)
    }

    fn fitted_label(&self) -> String {
        format!("fitted {}", if self.model.is_binomial() { "probability" } else { &self.model.sample.response.label })
    }

    /// A point for each row of the sample; the extreme ones are those of greatest `size`.
    fn points(&self, x: impl Into<Series>, y: impl Into<Series>, size: &[f64]) -> Points {
        let extremes = greatest(size.iter().map(|size| size.abs()), EXTREMES);
        let named = if size.len() > 4 * NAMED { NAMED } else { 1 }.min(extremes.len());
        Points { x: x.into(), y: y.into(), rows: self.rows.clone(), extremes, named, are_counts: false }
    }
}

fn sample_variogram(subject: &Subject) -> Result<Variogram> {
    let request = Request { groups: subject.model.independent_groups(subject.progress)?, ..Request::default() };
    Variogram::new(subject.model, subject.located()?, &request, subject.progress)
}

fn variogram(subject: &Subject) -> Result<Vec<Plot>> {
    Ok(sample_variogram(subject)?.figure(false).plots)
}

fn map(subject: &Subject) -> Result<Vec<Plot>> {
    Ok(vec![subject.located()?.map(subject.model)])
}

pub fn figure(
    model: &Model,
    which: &[Draw],
    coordinates: Option<&Coordinates>,
    is_log_x: bool,
    progress: &Progress,
) -> Result<Figure> {
    let subject = Subject { coordinates, is_log_x, ..Subject::new(model, progress) };
    Ok(Figure { plots: which.iter().map(|draw| draw(&subject)).collect::<Result<Vec<_>>>()?.concat() })
}

/// What is printed with a fit: its residuals, beside the fit itself where one plot shows all its predictors.
pub fn first_look(model: &Model, progress: &Progress) -> Result<Figure> {
    let subject = Subject::new(model, progress);
    if model.trial().is_some() {
        return Ok(Figure { plots: [trial::field_maps(model)?, trial::adjustment(model)?].concat() });
    }
    if model.decorrelated().is_some() && model.covariance_model().is_some() {
        let variogram = sample_variogram(&subject).map(|sample| sample.figure_with(sample.fitted.as_ref(), false));
        return Ok(Figure {
            plots: [variogram.unwrap_or_default().plots, residuals::against_fitted(&subject)?].concat(),
        });
    }
    if model.family().is_ordinal() && !model.has_smooths() {
        return Ok(Figure { plots: [shares::shares(&subject)?, residuals::against_fitted(&subject)?].concat() });
    }
    let fit = match model.has_smooths() {
        true => curves::smooths(&subject).ok(),
        false => curves::shows_every_predictor(model).then(|| curves::fit(&subject).ok()).flatten(),
    };
    Ok(Figure { plots: [fit.unwrap_or_default(), residuals::against_fitted(&subject)?].concat() })
}

/// The four plots that tell most about this kind of fit.
pub fn usual(model: &Model) -> Vec<Draw> {
    let names = if model.is_binary() {
        ["residuals", "observed", "roc", "leverage"]
    } else if model.family().is_ordinal() {
        ["residuals", "qq", "shares", "leverage"]
    } else if model.family().is_zero_inflated() {
        ["residuals", "qq", "rootogram", "leverage"]
    } else {
        ["residuals", "qq", "scale", "leverage"]
    };
    names.iter().flat_map(|name| PLOTS.iter().filter(move |plot| plot.0 == *name)).map(|plot| plot.1).collect()
}
