//! An ordinal response: its classes in order, and how the thresholds between them follow from a search's coordinates.
//!
//! The model matrix keeps its intercept, so that terms are coded and tested as in any model, and the thresholds give up
//! one degree of freedom for it: their mean is zero. Reports leave the intercept out, and take it off each threshold.

use faer::Mat;

use crate::data::eval::Scope;
use crate::data::{Labels, Numbers, Rows, Values, collate};
use crate::design::Evaluated;
use crate::error;
use crate::error::{Result, listing};
use crate::lang::{Expr, Node, number_text, quote_text};
use crate::num::vector::dot;
use crate::report::Note;

/// A response with more distinct values is a measurement.
const MOST_CLASSES: usize = 200;

#[derive(Clone)]
pub struct Ratings {
    /// The classes that occur, from the lowest.
    pub labels: Vec<String>,
    /// What each class counts as in a mean: its number, or else its position among the levels.
    pub scores: Vec<f64>,
    pub is_numeric: bool,
    /// The class of each row of the sample.
    pub classes: Vec<u32>,
    /// The share of the weight that lies below each end of a class, from 0 to 1.
    pub shares_below: Vec<f64>,
    /// The end that divides the weight most evenly. It has no coordinate of its own.
    pub middle: usize,
    /// Whether the middle threshold is zero, and not the mean of all.
    pub is_zero_at_middle: bool,
    /// A column for each end of a class: its derivatives by the coordinates. The outermost two are infinite.
    pub map: Mat<f64>,
}

impl Ratings {
    pub fn new(response: &Evaluated, rows: &Rows, weights: Option<&Numbers>, scope: &Scope) -> Result<Ratings> {
        let written = &response.written;
        let (values, levels) = match &response.values {
            Values::Text(_) | Values::Factor(_) => {
                let factor = response.values.to_factor();
                let positions: Vec<f64> = (1..=factor.levels.len()).map(|position| position as f64).collect();
                (rows.pick(&factor.spread(&positions)), Some(factor))
            }
            other => (rows.pick(&scope.require_numbers(written, other)?), None),
        };
        let mut distinct: Vec<f64> = Vec::new();
        for &value in values.iter() {
            let place = distinct.partition_point(|&known| known < value);
            if distinct.get(place) != Some(&value) {
                distinct.insert(place, value);
            }
            if distinct.len() > MOST_CLASSES {
                let error = error!("`{written}` has over {MOST_CLASSES} distinct values, too many for ordered classes");
                return Err(error.hint("group them with cut(), or use a family for measurements").at(written.span));
            }
        }
        let label =
            |&value: &f64| levels.as_ref().map_or(number_text(value), |own| own.levels[value as usize - 1].clone());
        let labels: Vec<String> = distinct.iter().map(label).collect();
        if let [only] = &labels[..] {
            return Err(error!("`{written}` is {only} in every row, and one class has no threshold").at(written.span));
        }
        let numbers: Option<Vec<f64>> =
            labels.iter().map(|label| label.parse().ok().filter(|x: &f64| x.is_finite())).collect();
        let numbers = numbers.filter(|numbers| numbers.is_sorted_by(|a, b| a < b));
        if let Some(factor) = levels.as_ref().filter(|_| numbers.is_none()) {
            alphabetical(written, factor, &labels).into_iter().for_each(|note| scope.note(note));
        }
        unused(written, levels.as_ref(), &distinct).into_iter().for_each(|note| scope.note(note));

        let classes: Vec<u32> = values.iter().map(|&y| distinct.partition_point(|&known| known < y) as u32).collect();
        let mut below = vec![0.0; labels.len() + 1];
        classes.iter().enumerate().for_each(|(row, &own)| below[own as usize + 1] += weights.map_or(1.0, |w| w[row]));
        (1..below.len()).for_each(|end| below[end] += below[end - 1]);
        let shares_below: Vec<f64> = below.iter().map(|weight| weight / below[labels.len()]).collect();
        let unevenness = |end: usize| (shares_below[end] - 0.5).abs();
        let middle = (1..labels.len()).min_by(|&a, &b| unevenness(a).total_cmp(&unevenness(b))).unwrap_or(1);
        let map = Mat::from_fn(labels.len() - 2, labels.len() + 1, |k, end| {
            if end == middle { -1.0 } else { f64::from(end == end_of(k, middle)) }
        });
        let (is_numeric, scores) = (numbers.is_some(), numbers.unwrap_or(distinct));
        Ok(Ratings { labels, scores, is_numeric, classes, shares_below, middle, is_zero_at_middle: false, map })
    }

    /// The ratings with the middle threshold at zero. Where separation makes a threshold infinite their mean is so too,
    /// and nothing can be measured from that.
    pub fn zero_at_middle(mut self) -> Ratings {
        self.map.col_as_slice_mut(self.middle).fill(0.0);
        Ratings { is_zero_at_middle: true, ..self }
    }

    /// The score of each row of the sample.
    pub fn values(&self) -> Numbers {
        Numbers::new(self.classes.iter().map(|&class| self.scores[class as usize]).collect())
    }

    /// The ends of the classes at these coordinates: minus infinity, the thresholds, and infinity.
    pub fn ends(&self, coordinates: &[f64]) -> Vec<f64> {
        let own = &coordinates[..self.map.nrows()];
        let thresholds = (1..self.labels.len()).map(|end| dot(self.map.col_as_slice(end), own));
        [f64::NEG_INFINITY].into_iter().chain(thresholds).chain([f64::INFINITY]).collect()
    }

    /// The coordinates at which the ends differ from these by a constant, and that constant.
    pub fn coordinates(&self, ends: &[f64]) -> (Vec<f64>, f64) {
        let thresholds = &ends[1..self.labels.len()];
        let mean = thresholds.iter().sum::<f64>() / thresholds.len() as f64;
        let zero = if self.is_zero_at_middle { ends[self.middle] } else { mean };
        ((0..self.map.nrows()).map(|k| ends[end_of(k, self.middle)] - zero).collect(), zero)
    }

    /// The name of the threshold that is this end of a class, such as `3|5`.
    pub fn threshold_name(&self, end: usize) -> String {
        format!("{}|{}", self.labels[end - 1], self.labels[end])
    }

    /// Where the latent scale has its zero, as a phrase.
    pub fn origin(&self) -> String {
        match self.is_zero_at_middle {
            true => format!("the threshold {}", self.threshold_name(self.middle)),
            false => "the mean of the thresholds".into(),
        }
    }

    /// What a mean of the response is called.
    pub fn mean_name(&self) -> &'static str {
        if self.is_numeric { "mean rating" } else { "mean class" }
    }
}

/// The end of a class that a coordinate stands for.
fn end_of(coordinate: usize, middle: usize) -> usize {
    coordinate + 1 + usize::from(coordinate + 1 >= middle)
}

/// A warning where nothing says that the alphabet's order of the levels is the intended one.
fn alphabetical(written: &Expr, factor: &Labels, labels: &[String]) -> Option<Note> {
    let names_levels = |part: &Expr| matches!(&part.node, Node::Call(_, args) if args.len() > 1);
    let is_chosen = written.any(&names_levels) || (factor.is_ordered && written.as_name().is_some());
    let column = written.names().first().map_or(written.clone(), |name| Expr::name(*name));
    let message = format!(
        "`{written}` is taken in alphabetical order, {}; to set the order, write ordered({column}, levels = c({})) \
         with the lowest first",
        labels.join(" < "),
        labels.iter().map(|label| quote_text(label)).collect::<Vec<_>>().join(", ")
    );
    let is_sorted = labels.is_sorted_by(|a, b| collate(a, b).is_le());
    (is_sorted && !is_chosen).then(|| Note::warning("alphabetical_order", message).persisting())
}

/// A note on the levels that no row has, or on the gaps in a scale of whole numbers with an even step.
fn unused(written: &Expr, factor: Option<&Labels>, distinct: &[f64]) -> Option<Note> {
    let absent: Vec<String> = match factor {
        Some(factor) => {
            let levels =
                factor.levels.iter().zip(1..).filter(|(_, position)| !distinct.contains(&f64::from(*position)));
            levels.map(|(level, _)| level.clone()).collect()
        }
        None => {
            let step = distinct.windows(2).map(|pair| pair[1] - pair[0]).fold(f64::INFINITY, f64::min);
            let steps = |value: f64| (value - distinct[0]) / step;
            let count = steps(distinct[distinct.len() - 1]);
            // A scale with as many gaps as classes is an uneven one, such as 0, 1, 5, 10, 25.
            let is_even =
                distinct.iter().all(|&value| steps(value).fract() == 0.0) && count < 1.5 * distinct.len() as f64;
            let all = (0..if is_even { count as usize } else { 0 }).map(|k| distinct[0] + k as f64 * step);
            all.filter(|value| !distinct.contains(value)).map(number_text).collect()
        }
    };
    let message = format!(
        "no row has `{written}` = {}, so the fit has no threshold or probability for that",
        listing(&absent, 8)
    );
    (!absent.is_empty()).then(|| Note::info("unused_rating", message))
}
