//! Fits drawn over their data, along one predictor, with the others held at typical values.

use std::sync::Arc;

use super::Subject;
use crate::analysis::Named;
use crate::analysis::explore::pictures::ticks_for;
use crate::analysis::typical::{held_text, typical};
use crate::data::{Column, Dataset, Labels, Rows, Values};
use crate::error::{Result, listing};
use crate::model::nls::Sketch;
use crate::model::{Interval, Model};
use crate::num::summary::{range, spaced};
use crate::progress::Progress;
use crate::report::plot::{Figure, Mark, Plot, Points, Role, Ticks};
use crate::{bail, error};

const CURVE_POINTS: usize = 160;
/// A factor with more levels than this is held at one, not drawn as a curve for each.
const MOST_CURVES: usize = 6;

#[derive(Clone, Default)]
pub struct CurveOptions {
    pub x: Option<String>,
    /// A plot for each model.
    pub facet: bool,
    /// Leave a transformed response as it was fitted.
    pub fitted_scale: bool,
}

pub fn fit(subject: &Subject) -> Result<Vec<Plot>> {
    Ok(vec![Curve::new(subject.model, &CurveOptions::default(), subject.progress)?.single_model_plot("Fit")?])
}

pub fn curves(models: &[Named], options: &CurveOptions, progress: &Progress) -> Result<Figure> {
    let Some(first) = models.first() else { bail!("there are no models to draw") };
    let x = match &options.x {
        Some(x) => x.clone(),
        None => models
            .iter()
            .find_map(|named| x_variable(&named.model).ok())
            .map_or_else(|| x_variable(&first.model), Ok)?
            .name
            .clone(),
    };
    let options = CurveOptions { x: Some(x), ..options.clone() };
    let curves = models
        .iter()
        .map(|named| Curve::new(&named.model, &options, progress).map_err(|error| error.within(&named.name)));
    let curves: Vec<Curve> = curves.collect::<Result<_>>()?;
    if options.facet || curves.len() == 1 || curves.iter().any(|curve| curve.y_label() != curves[0].y_label()) {
        let plots = models.iter().zip(&curves).map(|(named, curve)| curve.single_model_plot(&with_fit(named)));
        return Ok(Figure { plots: plots.collect::<Result<_>>()? });
    }
    let shares_rows =
        models.iter().all(|named| named.model.sample.row_numbers().next() == first.model.sample.row_numbers().next());
    let mut plot = curves[0].frame("Fitted curves", None);
    for (index, curve) in curves.iter().enumerate().take(if shares_rows { 1 } else { curves.len() }) {
        plot = plot.layer(if shares_rows { Role::Data } else { Role::Series(index) }, Mark::Points(curve.observed()));
    }
    for (index, (named, curve)) in models.iter().zip(&curves).enumerate() {
        plot = plot.layer(Role::Series(index), curve.marks(None)?.0).legend(&named.name);
    }
    keep_data_in_view(&mut plot);
    Ok(plot.into())
}

/// A curve that runs far off must not squash the data into a few rows.
fn keep_data_in_view(plot: &mut Plot) {
    let y_range = |of_data: bool| {
        let ends = plot.layers.iter().filter_map(|layer| match &layer.mark {
            Mark::Points(points) if of_data == (layer.role != Role::Fit) => Some(range(&points.y)),
            Mark::Line { y, .. } if !of_data => Some(range(y)),
            _ => None,
        });
        range(&ends.flat_map(|(low, high)| [low, high]).collect::<Vec<_>>())
    };
    let ((low, high), (least, most)) = (y_range(true), y_range(false));
    let floor = low - (high - low) / 3.0;
    let ceiling = high + (high - low) / 3.0;
    if high > low && (least < floor || most > ceiling) {
        plot.y.limits = Some((least.clamp(floor, low), most.clamp(high, ceiling)));
    }
}

/// A model's name, with its R² where it has one.
fn with_fit(named: &Named) -> String {
    let share = ["pseudo_r_squared", "r_squared"]
        .into_iter()
        .map(|name| named.model.stat(name))
        .find(|share| share.is_finite());
    share
        .filter(|_| named.model.sample.response.transforms().is_empty())
        .map_or(named.name.clone(), |share| format!("{}, R² {share:.3}", named.name))
}

/// A curve at its starting values, over the data.
pub fn sketch(sketch: Sketch) -> Plot {
    let response = &sketch.sample.response;
    let x = sketch.along.values.as_numbers().cloned().unwrap_or_default();
    let mark = match sketch.is_line {
        true => Mark::Line { x: sketch.x.to_vec(), y: sketch.fitted },
        false => Mark::Points(Points { x: sketch.x, y: sketch.fitted.into(), ..Points::default() }),
    };
    let data = Mark::Points(Points { x, y: response.values.clone(), ..Points::default() });
    let mut plot =
        Plot::new("Starting curve", &sketch.along.name, &response.label).layer(Role::Fit, mark).layer(Role::Data, data);
    keep_data_in_view(&mut plot);
    plot
}

/// The first predictor that is a number, or else the first.
fn x_variable(model: &Model) -> Result<&Column> {
    let predictors = model.predictors();
    let number = predictors.iter().find(|column| !model.treats_as_factor(column));
    number.or(predictors.first()).copied().ok_or_else(|| error!("the model has no predictor to draw its fit along"))
}

struct Curve<'a> {
    model: &'a Model,
    progress: &'a Progress,
    fitted_scale: bool,
    /// The predictor, and its values on the sample.
    x: Column,
    /// The levels of the predictor, if it is a factor.
    categories: Option<Labels>,
}

impl<'a> Curve<'a> {
    fn new(model: &'a Model, options: &CurveOptions, progress: &'a Progress) -> Result<Self> {
        let x = options.x.as_ref().map_or_else(|| x_variable(model), |name| model.data().column(name, progress))?;
        let is_factor = model.treats_as_factor(x);
        let x = x.take(&model.sample.rows);
        let categories = is_factor.then(|| x.values.to_factor().used_in(&Rows::All(model.sample.len())));
        Ok(Curve { model, progress, fitted_scale: options.fitted_scale, x, categories })
    }

    fn y_label(&self) -> &str {
        let response = &self.model.sample.response;
        match self.model.fit.generalized().and_then(|generalized| generalized.event.as_ref()) {
            Some(event) => event,
            None if self.fitted_scale => &response.label,
            None => response.original().0,
        }
    }

    fn observed(&self) -> Points {
        let response = &self.model.sample.response;
        let x = match &self.categories {
            Some(labels) => Arc::new(
                labels.codes.iter().map(|&code| if code == Labels::MISSING { f64::NAN } else { code.into() }).collect(),
            ),
            None => self.x.values.as_numbers().cloned().unwrap_or_default(),
        };
        let y = if self.fitted_scale { &response.values } else { response.original().1 };
        Points {
            named: 0,
            ..Subject::new(self.model, self.progress).points(x, y.clone(), &self.model.pearson_residuals())
        }
    }

    fn others(&self) -> impl Iterator<Item = &'a Column> {
        self.model.predictors().into_iter().filter(|column| column.name != self.x.name)
    }

    fn frame(&self, title: &str, split: Option<&str>) -> Plot {
        let held = self
            .others()
            .filter(|column| Some(column.name.as_str()) != split)
            .map(|column| held_text(&typical(self.model, column)));
        let held = listing(held, 3);
        let mut plot = Plot::new(
            if held.is_empty() { title.into() } else { format!("{title}, at {held}") },
            &self.x.name,
            self.y_label(),
        );
        plot.x.ticks = ticks_for(&self.x.values);
        if let Some(labels) = &self.categories {
            plot.x.ticks = Ticks::Named(labels.levels.to_vec());
        }
        plot
    }

    /// The fit, and its band if it is a line. `fixed` sets one of the other predictors.
    fn marks(&self, fixed: Option<&Column>) -> Result<(Mark, Option<Mark>)> {
        let (x, values) = match (&self.categories, self.x.values.as_numbers()) {
            (None, Some(numbers)) => {
                let (low, high) = range(numbers);
                (spaced(low, high, CURVE_POINTS), Values::numbers(spaced(low, high, CURVE_POINTS)))
            }
            (labels, _) => {
                let firsts = labels.as_ref().map(Labels::first_rows).unwrap_or(Rows::All(0));
                ((0..firsts.len()).map(|level| level as f64).collect(), self.x.values.take(&firsts))
            }
        };
        let repeated: Rows = std::iter::repeat_n(0, x.len()).collect();
        let held = self.others().map(|column| match fixed {
            Some(fixed) if fixed.name == column.name => fixed.take(&repeated),
            _ => Column::new(&column.name, typical(self.model, column).values.take(&repeated)),
        });
        let grid = Dataset::new("grid", std::iter::once(Column::new(&self.x.name, values)).chain(held).collect());
        let prediction = self.model.predict(Some(&grid), Interval::Confidence, self.model.spec.level, self.progress)?;
        let [y, low, high] = if self.fitted_scale {
            [prediction.fit, prediction.lower, prediction.upper]
        } else {
            self.model.back_transform(&prediction)
        };
        Ok(match self.categories {
            Some(_) => (Mark::Intervals { x, y, low, high }, None),
            None => (Mark::Line { x: x.clone(), y }, Some(Mark::Band { x, low, high })),
        })
    }

    /// The plot of one model: with its confidence band, or as a curve for each level of a small factor.
    fn single_model_plot(&self, title: &str) -> Result<Plot> {
        let factors = self.others().filter(|column| self.categories.is_none() && self.model.treats_as_factor(column));
        let mut factors = factors
            .map(|column| (column, column.values.take(&self.model.sample.rows)))
            .map(|(column, values)| (column, values.to_factor().used_in(&Rows::All(values.len())), values));
        let Some((column, levels, values)) = factors.find(|(_, levels, _)| levels.levels.len() <= MOST_CURVES) else {
            let (line, band) = self.marks(None)?;
            let plot = band.into_iter().fold(self.frame(title, None), |plot, band| plot.layer(Role::Fit, band));
            return Ok(plot.layer(Role::Fit, line).layer(Role::Data, Mark::Points(self.observed())));
        };
        let mut plot = self.frame(title, Some(&column.name));
        let observed = self.observed();
        for (level, first) in levels.first_rows().iter().enumerate() {
            let fixed = Column::new(&column.name, values.take(&[first].into_iter().collect()));
            let rows = Rows::keeping(values.len(), |row| levels.codes[row] as usize == level);
            let points = Points {
                x: rows.pick(&observed.x),
                y: rows.pick(&observed.y),
                rows: rows.pick(&observed.rows),
                ..Points::default()
            };
            plot = plot
                .layer(Role::Series(level), self.marks(Some(&fixed))?.0)
                .layer(Role::Series(level), Mark::Points(points));
            plot = plot.legend(&levels.levels[level]);
        }
        Ok(plot)
    }
}
