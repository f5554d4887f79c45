//! Errors that are correlated in time within subjects, in innovation form: each error, less its regression on those
//! just before it, over the standard deviation of what is left. That is a banded `T` with `T'T = C^-1` (Pourahmadi 1999,
//! Biometrika 86, 677-690).

use std::ops::Range;
use std::sync::Arc;

use faer::Mat;
use indexmap::IndexSet;

use super::autoregression::Autoregression;
use super::times::Times;
use super::unstructured::Unstructured;
use crate::data::eval::Scope;
use crate::data::{Groups, Rows};
use crate::error;
use crate::error::Result;
use crate::model::correlated::group_rows;
use crate::model::{Correlation, CorrelationStructure};
use crate::num::descent::moved;
use crate::num::memory;
use crate::num::sparse::SparseSymmetric;
use crate::num::vector::dot;

pub enum Structure {
    Independent,
    Autoregression(Autoregression),
    Unstructured(Unstructured),
}

/// The rows, subject after subject and in order of time. A *place* is a position in that order.
pub struct Series {
    pub structure: Structure,
    pub subjects: Option<Groups>,
    order: Vec<u32>,
    /// Where the pairs of each place with its predecessors start among `pairs`.
    starts: Vec<u32>,
    pub pairs: Arc<Vec<[u32; 2]>>,
    /// Places with the same history of times share their row of `T`. These say which each has.
    histories: Vec<u32>,
    /// Where each history's row lies among the coefficients, and how many places have it.
    spans: Vec<(Range<usize>, f64)>,
}

impl Series {
    pub fn independent(rows: usize) -> Series {
        Series::of(Structure::Independent, None, (0..rows as u32).collect(), vec![0; rows], &[0])
    }

    /// `residuals` are those of ordinary least squares, which set the units of the search.
    pub fn new(correlation: &Correlation, rows: &Rows, residuals: &[f64], scope: &Scope) -> Result<Series> {
        let subjects = group_rows(&correlation.subject, rows, scope)?;
        let times = Times::new(correlation, rows, &subjects, scope)?;
        let mut each: Vec<Vec<u32>> = (0..subjects.len()).map(|subject| subjects.rows_of(subject).to_vec()).collect();
        let time = |row: &u32| times.values[*row as usize];
        for (subject, own) in each.iter_mut().enumerate() {
            own.sort_by(|a, b| time(a).total_cmp(&time(b)));
            if let Some(pair) = own.windows(2).find(|pair| time(&pair[0]) == time(&pair[1])) {
                let [a, b] = [pair[0], pair[1]].map(|row| scope.row_number(rows.get(row as usize)));
                let within =
                    correlation.subjects().map(|keys| format!(" within `{keys}` = {}", subjects.label(subject)));
                let text = times.text(pair[0] as usize);
                let error =
                    error!("rows {a} and {b} both have `{}` = {text}{}", correlation.time, within.unwrap_or_default());
                let hint = "each series has one row at a time: after the bar, name what tells the series apart, as in block:plot";
                return Err(error.hint(hint).at(correlation.time.span));
            }
        }
        if each.iter().all(|own| own.len() == 1) {
            let error = error!("no `{}` has two rows, so there is no correlation to estimate", subjects.name());
            return Err(error.at(correlation.time.span));
        }
        let order = each.concat();
        let (structure, histories, depths) = match correlation.structure {
            CorrelationStructure::Ar1 => {
                let mut gaps = IndexSet::from([0.0_f64.to_bits()]);
                let of_subject = |own: &Vec<u32>| {
                    let later = own.windows(2).map(|pair| time(&pair[1]) - time(&pair[0]));
                    Vec::from_iter([0.0].into_iter().chain(later).map(|gap| gaps.insert_full(gap.to_bits()).0 as u32))
                };
                let histories: Vec<u32> = each.iter().flat_map(of_subject).collect();
                let gaps: Vec<f64> = gaps.into_iter().map(f64::from_bits).collect();
                let depths = Vec::from_iter(gaps.iter().map(|&gap| usize::from(gap > 0.0)));
                let are_whole = times.values.iter().all(|time| time.fract() == 0.0);
                (Structure::Autoregression(Autoregression::new(gaps, &histories, are_whole)), histories, depths)
            }
            CorrelationStructure::Unstructured => {
                let (unstructured, histories) = Unstructured::new(correlation, &times, &each, residuals)?;
                let depths = unstructured.histories.iter().map(|history| history.len() - 1).collect();
                (Structure::Unstructured(unstructured), histories, depths)
            }
        };
        let pairs: usize = histories.iter().map(|&history| depths[history as usize]).sum();
        memory::require(16.0 * pairs as f64, || format!("{pairs} pairs of correlated rows"), "use ar1()")?;
        Ok(Series::of(structure, Some(subjects), order, histories, &depths))
    }

    /// `depths` are the numbers of predecessors in each history.
    fn of(
        structure: Structure,
        subjects: Option<Groups>,
        order: Vec<u32>,
        histories: Vec<u32>,
        depths: &[usize],
    ) -> Series {
        let mut spans: Vec<(Range<usize>, f64)> = Vec::new();
        for depth in depths {
            let first = spans.last().map_or(0, |(span, _)| span.end);
            spans.push((first..first + depth + 1, 0.0));
        }
        let mut starts = Vec::with_capacity(order.len());
        let mut pairs = Vec::new();
        for (place, &history) in histories.iter().enumerate() {
            spans[history as usize].1 += 1.0;
            starts.push(pairs.len() as u32);
            pairs.extend(order[place - depths[history as usize]..place].iter().map(|&earlier| [order[place], earlier]));
        }
        starts.push(pairs.len() as u32);
        Series { structure, subjects, order, starts, pairs: Arc::new(pairs), histories, spans }
    }

    /// The starting points of the search, the likeliest first, and its bounds.
    pub fn search(&self) -> (Vec<Vec<f64>>, Vec<(f64, f64)>) {
        match &self.structure {
            Structure::Independent => (vec![Vec::new()], Vec::new()),
            Structure::Autoregression(own) => own.search(),
            Structure::Unstructured(own) => own.search(),
        }
    }

    /// The distinct rows of `T`, one after the other, each ending in its diagonal entry.
    pub fn coefficients(&self, parameters: &[f64]) -> Option<Vec<f64>> {
        match &self.structure {
            Structure::Independent => Some(vec![1.0]),
            Structure::Autoregression(own) => Some(own.coefficients(parameters[0])),
            Structure::Unstructured(own) => own.coefficients(parameters),
        }
    }

    /// For each place: the first place that its row of `T` reaches, and where that row lies among the coefficients.
    fn bands(&self) -> impl DoubleEndedIterator<Item = (usize, Range<usize>)> {
        self.histories.iter().enumerate().map(|(place, &history)| {
            let span = self.spans[history as usize].0.clone();
            (place + 1 - span.len(), span)
        })
    }

    fn pair(&self, later: usize, earlier: usize) -> usize {
        self.starts[later + 1] as usize - (later - earlier)
    }

    /// `log |C| = -2 sum log T_ii`.
    pub fn log_determinant(&self, coefficients: &[f64]) -> f64 {
        self.spans.iter().map(|(span, count)| -2.0 * count * coefficients[span.end - 1].ln()).sum()
    }

    /// The pairs of coefficients whose products make up `C^-1 = T'T`.
    pub fn products(&self) -> impl Iterator<Item = [usize; 2]> {
        self.spans.iter().flat_map(|(span, _)| span.clone().flat_map(|i| (span.start..=i).map(move |j| [i, j])))
    }

    /// `C^-1`, from the `product` of each of those pairs.
    pub fn inverse(&self, product: impl Fn([usize; 2]) -> f64) -> SparseSymmetric {
        let mut inverse = SparseSymmetric::zeros(self.order.len(), &self.pairs);
        for (first, span) in self.bands() {
            for (i, later) in span.clone().enumerate() {
                inverse.diagonal[self.order[first + i] as usize] += product([later, later]);
                for j in 0..i {
                    inverse.off_diagonal[self.pair(first + i, first + j)] += product([later, span.start + j]);
                }
            }
        }
        inverse
    }

    /// The gradient of `tr(G C^-1) + log |C|` by the parameters. It is exact in the coefficients, which are few, and
    /// quick to difference.
    pub fn gradient(&self, parameters: &[f64], coefficients: &[f64], adjoint: &SparseSymmetric) -> Vec<f64> {
        const STEP: f64 = 1e-5;
        let mut slopes = vec![0.0; coefficients.len()];
        for (first, span) in self.bands().filter(|_| !parameters.is_empty()) {
            let band = &coefficients[span.clone()];
            let slopes = &mut slopes[span];
            for i in 0..band.len() {
                slopes[i] += 2.0 * adjoint.diagonal[self.order[first + i] as usize] * band[i];
                for j in 0..i {
                    let entry = 2.0 * adjoint.off_diagonal[self.pair(first + i, first + j)];
                    slopes[i] += entry * band[j];
                    slopes[j] += entry * band[i];
                }
            }
        }
        self.spans.iter().for_each(|(span, count)| slopes[span.end - 1] -= 2.0 * count / coefficients[span.end - 1]);
        let along = |axis: usize| {
            let [ahead, behind] = [STEP, -STEP].map(|by| self.coefficients(&moved(parameters, &[(axis, by)])));
            let change: Vec<f64> = ahead?.iter().zip(behind?).map(|(ahead, behind)| ahead - behind).collect();
            Some(dot(&slopes, &change) / (2.0 * STEP))
        };
        (0..parameters.len()).map(|axis| along(axis).unwrap_or(0.0)).collect()
    }

    /// `T` times a value for each row: the standardized innovations.
    pub fn whiten(&self, coefficients: &[f64], values: &[f64]) -> Vec<f64> {
        let mut whitened = vec![0.0; values.len()];
        for ((first, span), &row) in self.bands().zip(&self.order) {
            let terms = coefficients[span].iter().zip(&self.order[first..]);
            whitened[row as usize] = terms.map(|(entry, &other)| entry * values[other as usize]).sum();
        }
        whitened
    }

    /// `C = T^-1 T^-T` times the columns, by back and forward substitution.
    pub fn times(&self, coefficients: &[f64], mut columns: Mat<f64>) -> Mat<f64> {
        let split = |(first, span): (usize, Range<usize>)| {
            let last = span.len() - 1;
            let band = &coefficients[span];
            (self.order[first + last] as usize, band[last], band[..last].iter().zip(&self.order[first..]))
        };
        for k in 0..columns.ncols() {
            let values = columns.col_as_slice_mut(k);
            for (row, pivot, earlier) in self.bands().rev().map(split) {
                values[row] /= pivot;
                earlier.for_each(|(entry, &other)| values[other as usize] -= entry * values[row]);
            }
            for (row, pivot, earlier) in self.bands().map(split) {
                let known: f64 = earlier.map(|(entry, &other)| entry * values[other as usize]).sum();
                values[row] = (values[row] - known) / pivot;
            }
        }
        columns
    }
}
