//! Smooths. Their columns are in the model matrix, and their coefficients are normal random effects, which comes to a
//! ridge penalty. Each solver keeps that penalty in its `R` factor, so the covariance of its estimates is the Bayesian one.

mod additive;
mod reml;
mod significance;

use std::ops::Range;

use super::{Estimates, Model};
use crate::design::Smooth;
use crate::num::vector::dot;
use crate::report::{Field, Format, Note, Table};
pub(super) use additive::fit;
pub(super) use reml::{WorkingModel, iterate, ridge};
use significance::SmoothTest;

/// A smooth that uses more than this share of its degrees of freedom is held back by its knots.
const NEARLY_ALL: f64 = 0.9;

impl Estimates {
    /// The effective degrees of freedom of some columns: the diagonal of `F = (X'WX + S)^-1 X'WX`, summed.
    fn edf_of(&self, columns: &[usize]) -> f64 {
        let lost = |column: usize| self.ridge.get(column).map_or(0.0, |lambda| lambda * self.r_factor.variance(column));
        columns.iter().filter(|column| self.estimated.binary_search(column).is_ok()).map(|&j| 1.0 - lost(j)).sum()
    }

    /// The effective degrees of freedom of all the coefficients; without smooths, their number.
    pub fn edf(&self) -> f64 {
        self.edf_of(&self.estimated)
    }

    /// The degrees of freedom by which some columns are tested: the diagonal of `2F - FF`, summed.
    fn reference_df_of(&self, columns: &[usize]) -> f64 {
        let whitened = |column: usize| self.r_factor.whitener.col_as_slice(column);
        let penalized = || self.ridge.iter().enumerate().filter(|(_, lambda)| **lambda > 0.0);
        let lost = |j: usize| match self.ridge.get(j) {
            Some(&own) if own > 0.0 => {
                penalized().map(|(k, other)| own * other * dot(whitened(j), whitened(k)).powi(2)).sum()
            }
            _ => 0.0,
        };
        columns.iter().filter(|column| self.estimated.binary_search(column).is_ok()).map(|&j| 1.0 - lost(j)).sum()
    }

    /// The degrees of freedom that a test between models counts; without smooths, the number of coefficients.
    pub fn reference_df(&self) -> f64 {
        self.reference_df_of(&self.estimated)
    }
}

impl Model {
    pub fn has_smooths(&self) -> bool {
        !self.estimates.ridge.is_empty()
    }

    pub fn smooths(&self) -> Vec<Smooth> {
        self.fit.matrix().map_or(Vec::new(), |matrix| matrix.design.smooths())
    }

    /// The names of the coefficients that mean something alone. Those of the smooths' bases follow them.
    pub fn parametric_names(&self) -> &[String] {
        let names = &self.estimates.names;
        let design = self.design().ok().filter(|_| self.has_smooths());
        design.map_or(names, |design| &names[..design.parametric_columns()])
    }

    /// The coefficients that tables list.
    pub fn reported_columns(&self) -> Range<usize> {
        self.first_reported()..self.parametric_names().len()
    }

    /// For each smooth, the test that it is zero throughout.
    pub fn smooth_tests(&self) -> Vec<SmoothTest> {
        self.smooths()
            .into_iter()
            .map(|smooth| significance::test(&self.estimates, smooth.label, &smooth.columns))
            .collect()
    }

    /// Wald's test of what this fit has beyond a `smaller` one: plain terms, or smooths, or their bends. A mixture of
    /// plain terms and smooths has none.
    pub fn test_beyond(&self, smaller: &Model) -> Option<SmoothTest> {
        let count = self.rank().checked_sub(smaller.rank())?;
        let is_new = |column: &usize| !smaller.estimates.names.contains(&self.estimates.names[*column]);
        let mut columns: Vec<usize> = self.estimates.estimated.iter().copied().filter(is_new).collect();
        if columns.len() > count {
            // The smaller fit has the smooths' straight lines under other names.
            self.smooths().iter().for_each(|smooth| columns.retain(|&column| column != smooth.columns[0]));
        }
        let plain = columns.partition_point(|&column| column < self.parametric_names().len());
        let is_testable = columns.len() == count && (plain == 0 || plain == count);
        is_testable.then(|| significance::test(&self.estimates, String::new(), &columns))
    }

    pub fn smooth_table(&self) -> Option<Table> {
        let tests = Some(self.smooth_tests()).filter(|tests| !tests.is_empty())?;
        let decimals = |name: &str, values: Vec<f64>| Field::numbers(name, values).format(Format::Decimals(2));
        let letter = if self.estimates.df.is_finite() { "F" } else { "χ²" };
        let fields = [
            Field::texts("term", tests.iter().map(|test| &test.label)),
            decimals("edf", tests.iter().map(|test| test.edf).collect()),
            decimals("df", tests.iter().map(|test| test.df).collect()).label("ref. df").optional(),
            decimals("statistic", tests.iter().map(|test| test.statistic).collect()).label(letter).optional(),
            Field::p_values("p_value", tests.iter().map(|test| test.p_value)),
        ];
        Some(Table::new("smooths", fields).title("Smooths (edf 1 is straight; p is vs flat)"))
    }

    /// A note for each smooth that more knots would let bend further.
    pub(super) fn knot_notes(&self) -> Vec<Note> {
        let is_held_back = |smooth: &Smooth| {
            smooth.has_spare_values && self.estimates.edf_of(&smooth.columns) > NEARLY_ALL * smooth.columns.len() as f64
        };
        let note = |smooth: Smooth| {
            let knots = smooth.columns.len() + 1;
            let message = format!("{} bends about as much as {knots} knots allow; try k = {}", smooth.label, 2 * knots);
            Note::info("few_knots", message)
        };
        self.smooths().into_iter().filter(is_held_back).map(note).collect()
    }
}
