//! A fit along one predictor with the others held, and the partial residuals that belong about it (Breheny and Burchett
//! 2017, The R Journal 9, 56-71, call this a conditional plot).

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Subject;
use crate::analysis::held::{like, value_text};
use crate::analysis::interactions::{Levels, interacting, power_of_ten, to_multiple};
use crate::analysis::typical::typical;
use crate::data::{Column, Dataset, Labels, Rows, Values};
use crate::error::Result;
use crate::model::{Estimate, Interval, Linearized, Link, Model, Prediction, Support, wald_intervals};
use crate::num::summary::{range, spaced};
use crate::progress::Progress;
use crate::report::plot::Points;
use crate::{bail, error};

const CURVE_POINTS: usize = 160;
/// As many curves as there are symbols to tell them apart.
pub const MOST_CURVES: usize = 7;
/// An interacting factor that would make more groups than this is held, unless it is the only one.
const MOST_GROUPS: usize = 4 * MOST_CURVES;
/// The rows whose held values are in memory at once.
const CHUNK_ROWS: usize = 32_768;
const MOST_BINS: usize = 30;

#[derive(Clone, Default)]
pub struct CurveOptions {
    pub x: Option<String>,
    /// The columns whose levels get a line each. Without it, those that interact with `x`.
    pub by: Option<Vec<String>>,
    /// A plot for each model.
    pub facet: bool,
    /// Leave a transformed response as it was fitted.
    pub fitted_scale: bool,
    /// Space the points of each line for a logarithmic axis.
    pub is_log_x: bool,
}

pub struct Conditional {
    /// The predictor, on the sample.
    pub x: Column,
    /// The levels of the predictor, if it is a factor.
    pub categories: Option<Vec<String>>,
    /// Whether the predictor is a dose, which belongs on a log axis with a place for zero.
    pub is_dose: bool,
    pub y_label: String,
    pub by: Vec<String>,
    /// What is held, each as `hp = 147`.
    pub held: Vec<String>,
    /// Whether the points are partial residuals, and not the data as they were observed.
    pub is_adjusted: bool,
    /// Whether each point is the mean of a bin, since single rows of a binary response show no trend.
    pub is_binned: bool,
    /// The first of the groups, or all of them. There is always one.
    pub groups: Vec<GroupFit>,
    pub group_count: usize,
}

pub struct GroupFit {
    pub label: Option<String>,
    pub x: Vec<f64>,
    pub fit: Vec<f64>,
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
    pub points: Points,
}

pub fn is_smoothed(model: &Model, column: &Column) -> bool {
    let Ok(design) = model.design() else { return false };
    design.smooths().iter().any(|smooth| design.variables[smooth.variable].source.find_name(&column.name).is_some())
}

/// The first predictor that has a smooth, or else that is a number, or else the first. An exposure comes last.
pub fn x_variable(model: &Model) -> Result<&Column> {
    let rank = |column: &&Column| {
        (model.is_only_in_offsets(&column.name), model.treats_as_factor(column), !is_smoothed(model, column))
    };
    let first = model.predictors().into_iter().min_by_key(rank);
    first.ok_or_else(|| error!("the model has no predictor to draw its fit along"))
}

impl Conditional {
    /// Works out as many groups as fill `most_plots`.
    pub fn new(subject: &Subject, options: &CurveOptions, most_plots: usize) -> Result<Conditional> {
        let Subject { model, progress, .. } = *subject;
        let x = options.x.as_ref().map_or_else(|| x_variable(model), |name| model.data().column(name, progress))?;
        let by = match &options.by {
            Some(names) if names.contains(&x.name) => bail!("`{}` cannot be both `x` and `by`", x.name),
            Some(names) => {
                let levels = |name: &String| Ok(Levels::new(model, model.data().column(name, progress)?));
                names.iter().map(levels).collect::<Result<_>>()?
            }
            None => usual_by(model, &x.name),
        };
        let by_names: Vec<String> = by.iter().map(|levels| levels.column.name.clone()).collect();
        let mut others = model.predictors();
        others.retain(|column| column.name != x.name && !by_names.contains(&column.name));
        let values = held_values(model, &others);
        let mut held: Vec<String> = others.iter().zip(&values).map(|(all, own)| held_text(all, own)).collect();
        let random = model.design().map_or(&[][..], |design| &design.formula.random[..]);
        let is_random_group = |name: &String| {
            model.predictors().iter().all(|column| column.name != *name)
                && random.iter().any(|term| term.find_name(name).is_some())
        };
        let is_by_random_group = by_names.iter().chain([&x.name]).any(is_random_group);
        if !random.is_empty() {
            held.push(if is_by_random_group { "other random effects = 0" } else { "random effects = 0" }.into());
        }
        let is_predictor = |name: &str| model.predictors().iter().any(|column| column.name == name);
        let drawn = || by_names.iter().chain([&x.name]);
        let is_set = |name: &str| is_predictor(name) || drawn().any(|own| own == name);
        if model.fit.absorbed().is_some_and(|absorbed| !absorbed.columns().all(is_set)) {
            drawn().filter(|name| !is_predictor(name)).try_for_each(|name| model.require_not_absorbed(name))?;
            held.push("the average absorbed effect".into());
        }
        let is_adjusted = !held.is_empty() || by.iter().any(|levels| !levels.are_exact);
        let members = members(&by, model.sample.len())?;
        let categories = model.treats_as_factor(x).then(|| Levels::new(model, x));
        let response = &model.sample.response;
        let y_label = match model.fit.generalized().and_then(|generalized| generalized.event.as_deref()) {
            Some(event) => event,
            None if options.fitted_scale => &response.label,
            None => response.original().0,
        };
        let names = |levels: &Levels| (0..levels.count()).map(|at| value_text(&levels.level(at).values)).collect();
        let mut whole = Conditional {
            x: x.try_take(&model.sample.rows, progress)?,
            categories: categories.as_ref().map(names),
            is_dose: model.spec.parts.dose.is_some() && model.predictors().iter().any(|own| own.name == x.name),
            y_label: y_label.into(),
            by: by_names,
            held,
            is_adjusted,
            is_binned: is_adjusted && model.is_binary(),
            groups: Vec::new(),
            group_count: members.len(),
        };
        let places = match &categories {
            Some(levels) => {
                let place = |&code: &u32| if code == Labels::MISSING { f64::NAN } else { f64::from(code) };
                Arc::new(levels.codes.iter().map(place).collect())
            }
            None => whole.x.values.as_numbers().cloned().unwrap_or_default(),
        };
        let slice = Slice { subject, whole: &whole, options, categories, places, is_by_random_group };
        let group = |rows: &Rows| {
            let own: Vec<Column> = by.iter().map(|levels| levels.level(levels.codes[rows.get(0)] as usize)).collect();
            let label = (!own.is_empty()).then(|| own.iter().map(level_text).collect::<Vec<_>>().join(", "));
            slice.group(label, rows, &[&own[..], &values].concat())
        };
        let groups = members.iter().take(most_plots * whole.groups_per_plot()).map(group).collect::<Result<_>>()?;
        whole.groups = groups;
        Ok(whole)
    }

    pub fn groups_per_plot(&self) -> usize {
        self.group_count.div_ceil(self.group_count.div_ceil(MOST_CURVES))
    }
}

/// The predictors that interact with `x`, while their groups stay few enough to read.
fn usual_by(model: &Model, x: &str) -> Vec<Levels> {
    let mut by: Vec<Levels> = Vec::new();
    for column in interacting(model, x) {
        let most = if model.treats_as_factor(column) { MOST_GROUPS } else { MOST_CURVES };
        let so_far: usize = by.iter().map(Levels::count).product();
        if 2 * so_far <= most {
            by.extend(Some(Levels::new(model, column)).filter(|own| so_far == 1 || so_far * own.count() <= most));
        }
    }
    by
}

/// The positions in the sample of each combination of levels that occurs, the first column changing slowest.
fn members(by: &[Levels], count: usize) -> Result<Vec<Rows>> {
    if by.is_empty() {
        return Ok(vec![Rows::All(count)]);
    }
    if by.iter().try_fold(1_usize, |product, levels| product.checked_mul(levels.count())).is_none() {
        bail!("`by` has too many combinations of levels to draw");
    }
    let mut groups: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for row in (0..count).filter(|&row| by.iter().all(|levels| levels.codes[row] != Labels::MISSING)) {
        let key = by.iter().fold(0, |key, levels| key * levels.count() + levels.codes[row] as usize);
        groups.entry(key).or_default().push(row);
    }
    if groups.is_empty() {
        bail!("`by` is missing in every row of the model");
    }
    Ok(groups.into_values().map(Rows::from_iter).collect())
}

/// Each column at its typical value. Where terms are aliased, as nested factors are, the commonest levels may never
/// occur together, so the factors take those of one row.
fn held_values(model: &Model, columns: &[&Column]) -> Vec<Column> {
    let mut values: Vec<Column> = columns.iter().map(|column| typical(model, column)).collect();
    let factors: Vec<usize> = (0..columns.len()).filter(|&at| model.treats_as_factor(columns[at])).collect();
    if let [first, _, ..] = factors[..]
        && model.rank() < model.estimates.names.len()
        && let commonest = values[first].values.text(0)
        && let Some(row) = model.sample.rows.iter().find(|&row| columns[first].values.text(row) == commonest)
    {
        factors.into_iter().for_each(|at| values[at] = columns[at].take(&Rows::from_iter([row])));
    }
    values
}

/// A held value, to about a hundredth of its column's range: a year keeps all its digits.
fn held_text(column: &Column, held: &Column) -> String {
    let value = match (&column.values, &held.values) {
        (Values::Number(all), Values::Number(own)) if !all.contains(&own[0]) => {
            let (low, high) = range(all);
            let step = power_of_ten(high - low).min(power_of_ten(own[0].abs()).max((high - low) * 1e-6)) / 100.0;
            Values::numbers([to_multiple(own[0], power_of_ten(step * 1.5))])
        }
        (_, own) => own.clone(),
    };
    format!("{} = {}", column.name, value_text(&value))
}

/// A level for a legend. A bare number or truth value would not say what it is of.
fn level_text(level: &Column) -> String {
    let value = value_text(&level.values);
    let is_word = level.values.as_labels().is_some() && value.parse::<f64>().is_err();
    if is_word { value } else { format!("{} = {value}", level.name) }
}

/// Points in equal ratios from the least positive of `places` to `high`, after zero if that is among them.
fn spaced_in_logs(places: &[f64], high: f64) -> Vec<f64> {
    let least = places.iter().copied().filter(|&place| place > 0.0).fold(high, f64::min);
    let logs = spaced(least.ln(), high.ln(), CURVE_POINTS);
    places.contains(&0.0).then_some(0.0).into_iter().chain(logs.into_iter().map(f64::exp)).collect()
}

/// What the groups of one fit share while they are worked out.
struct Slice<'a> {
    subject: &'a Subject<'a>,
    whole: &'a Conditional,
    options: &'a CurveOptions,
    categories: Option<Levels>,
    /// Where each row of the sample lies along the axis.
    places: Arc<Vec<f64>>,
    /// Whether each line includes the random effects of its group.
    is_by_random_group: bool,
}

impl Slice<'_> {
    /// Rows that have these values of the predictor, and the one value of each of `held`.
    fn rows_at(&self, x: Values, held: &[Column]) -> Dataset {
        let repeated: Rows = std::iter::repeat_n(0, x.len()).collect();
        let held = held.iter().map(|column| Column::new(&column.name, column.values.take(&repeated)));
        Dataset::new("grid", std::iter::once(Column::new(&self.whole.x.name, x)).chain(held).collect())
    }

    fn group(&self, label: Option<String>, rows: &Rows, held: &[Column]) -> Result<GroupFit> {
        let Subject { model, progress, .. } = *self.subject;
        let places = rows.pick(&self.places);
        let (x, values) = match &self.categories {
            Some(levels) => ((0..levels.count()).map(|level| level as f64).collect(), levels.column.values.clone()),
            None => {
                // A line ends where its group's rows do.
                let (low, high) = Some(range(&places)).filter(|(low, high)| low < high).unwrap_or(range(&self.places));
                let x = match (self.options.is_log_x || self.whole.is_dose) && high > 0.0 {
                    true => spaced_in_logs(&places, high),
                    false => spaced(low, high, CURVE_POINTS),
                };
                (x.clone(), like(&self.whole.x.values, x))
            }
        };
        let grid = self.rows_at(values, held);
        let prediction = match self.is_by_random_group {
            true => model.predict(Some(&grid), Interval::Confidence, model.spec.level, progress)?,
            false => fixed_part(model, &grid, progress)?,
        };
        let [fit, lower, upper] = match self.options.fitted_scale {
            true => [prediction.fit, prediction.lower, prediction.upper],
            false => model.back_transform(&prediction),
        };
        let response = &model.sample.response;
        let y = match (self.whole.is_adjusted, self.options.fitted_scale) {
            (true, true) => self.partial_residuals(rows, held)?.into(),
            (true, false) => response.back_transform(&self.partial_residuals(rows, held)?).into(),
            (false, true) => rows.pick(&response.values),
            (false, false) => rows.pick(response.original().1),
        };
        let points = match label {
            _ if self.whole.is_binned => self.binned(rows, &places, &y),
            None => Points { named: 0, ..self.subject.points(places, y, &model.pearson_residuals()) },
            Some(_) => Points { x: places, y, rows: rows.pick(&self.subject.rows), ..Points::default() },
        };
        Ok(GroupFit { label, x, fit, lower, upper, points })
    }

    /// The response of each of `rows` as it would be at the held values, on the scale of the formula.
    fn partial_residuals(&self, rows: &Rows, held: &[Column]) -> Result<Vec<f64>> {
        let Subject { model, progress, .. } = *self.subject;
        let quiet = progress.quiet();
        let mut moved_all = Vec::with_capacity(rows.len());
        for first in (0..rows.len()).step_by(CHUNK_ROWS) {
            progress.check()?;
            let chunk: Rows = (first..rows.len().min(first + CHUNK_ROWS)).map(|at| rows.get(at)).collect();
            let at_held = self.rows_at(self.whole.x.values.take(&chunk), held);
            let predictor = match self.is_by_random_group {
                true => model.predict_link(Some(&at_held), Interval::Confidence, model.spec.level, &quiet)?.fit,
                false => model.linearize(&at_held, &quiet)?.predictor,
            };
            let y = &model.sample.response.values;
            let each = chunk.iter().zip(model.means_at(&predictor, &at_held, &quiet)?);
            moved_all.extend(each.map(|(row, mean)| moved(model, y[row], model.fitted[row], mean)));
        }
        Ok(moved_all)
    }

    /// The weighted means of the points in bins of equal width, or in each category.
    fn binned(&self, rows: &Rows, x: &[f64], y: &[f64]) -> Points {
        let count = self.categories.as_ref().map_or(rows.len().isqrt().clamp(1, MOST_BINS), Levels::count);
        let (low, high) = if self.categories.is_some() { (-0.5, count as f64 - 0.5) } else { range(x) };
        let mut sums = vec![[0.0; 3]; count];
        for ((row, &x), &y) in rows.iter().zip(x).zip(y).filter(|((_, x), y)| x.is_finite() && y.is_finite()) {
            let weight = self.subject.model.sample.weight(row);
            let sum = &mut sums[(((x - low) / (high - low) * count as f64) as usize).min(count - 1)];
            *sum = [sum[0] + weight * x, sum[1] + weight * y, sum[2] + weight];
        }
        let means = sums.iter().filter(|sum| sum[2] > 0.0).map(|sum| (sum[0] / sum[2], sum[1] / sum[2]));
        let (x, y): (Vec<f64>, Vec<f64>) = means.unzip();
        Points { x: x.into(), y: y.into(), ..Points::default() }
    }
}

/// The mean without any random part, with its band. `predict` would add that part wherever the predictors are also
/// groups or coordinates.
fn fixed_part(model: &Model, rows: &Dataset, progress: &Progress) -> Result<Prediction> {
    let Linearized { predictor, gradient } = model.linearize(rows, progress)?;
    let errors = gradient.measure_rows(&model.estimates.r_factor.whitener, progress, |whitened| {
        let Estimate { std_error, df, .. } = model.estimate(0.0, Some(whitened));
        (std_error, df)
    })?;
    let estimate = |(&value, (std_error, df)): (&f64, (f64, f64))| Estimate {
        value,
        std_error: if value.is_finite() && df > 0.0 { std_error } else { f64::NAN },
        df,
    };
    let estimates: Vec<Estimate> = predictor.iter().zip(errors).map(estimate).collect();
    let (lower, upper) = wald_intervals(&estimates, model.spec.level).unzip();
    let se_fit = estimates.iter().map(|own| own.std_error).collect();
    let on_link = Prediction { fit: predictor, se_fit, lower, upper, notes: Vec::new() };
    if model.has_own_mean() {
        return model.take_to_expectation(on_link, Some(rows), None, model.spec.level, progress);
    }
    Ok(on_link.inverse_link(model.link()))
}

/// Moves a response from its fitted mean to another. Each rule is linear in `y`, so the points average to the line if
/// the model is right, and none takes a count below 0 or a proportion beyond 1.
fn moved(model: &Model, y: f64, from: f64, to: f64) -> f64 {
    let is_share = matches!(model.family().kind.support, Support::Proportions | Support::UnitInterval);
    match model.link() {
        _ if from == to => y,
        _ if is_share && to > from => 1.0 - (1.0 - y) * (1.0 - to) / (1.0 - from),
        _ if model.family().is_ordinal() => y + (to - from),
        Link::Identity if !model.is_binomial() => y + (to - from),
        _ => y * to / from,
    }
}
