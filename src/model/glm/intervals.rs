//! The start of a fit whose rows are intervals of a latent variable: least squares on a value within each.

use super::Separation;
use super::irls::{Problem, Solution};
use super::newton::RoughFit;
use crate::error;
use crate::error::Result;
use crate::model::Ratings;
use crate::model::family::Latent;
use crate::num::summary::sum;
use crate::num::{Masked, regress};

impl Problem<'_> {
    /// `columns` are the columns that are not aliased.
    pub(super) fn rough_fit_of_intervals(&self, latent: &Latent, columns: &[usize]) -> Result<RoughFit> {
        let Some(ratings) = self.ratings else { return self.polished(self.start_of_censored(latent, columns)?) };
        let mut rough = self.polished(self.start_of_ratings(latent, ratings, columns)?)?;
        let predictor = self.predictor(&rough.solution.coefficients)?;
        let parameters = self.layout().at(&rough.starts[0]);
        let logs = parameters.log_jets(None, None);
        let beyond = |row: usize, side: usize| {
            let ends = latent.standardized(self.observation(row), predictor[row].into(), &logs.in_row(row));
            let tails = latent.law.tails(ends[side].value);
            [tails.lower, tails.upper][side]
        };
        rough.separation = Separation::of_ratings(self, ratings, columns, beyond)?;
        Ok(rough)
    }

    /// The regression of latent values on the columns.
    fn regress_latent(&self, values: &[f64], weights: Option<&[f64]>, columns: &[usize]) -> Result<Solution> {
        let targets: Vec<f64> =
            values.iter().enumerate().map(|(row, value)| value - self.offset.map_or(0.0, |own| own[row])).collect();
        let matrix = Masked::new(self.matrix, columns.iter().copied());
        let r_factor = regress(&matrix, Some(&targets), weights, self.progress)?.penalized(self.ridge, &[]);
        let (coefficients, deviance) = (r_factor.solution(), r_factor.rss);
        Ok(Solution { coefficients, r_factor, deviance, family: self.family, covariance: None, estimates: None })
    }

    /// The thresholds that give each class its share of the rows, and for each row the median of its class.
    fn start_of_ratings(&self, latent: &Latent, ratings: &Ratings, columns: &[usize]) -> Result<RoughFit> {
        let quantile = |share: f64| latent.law.link().predictor(share);
        let ends: Vec<f64> = ratings.shares_below.iter().map(|&share| quantile(share)).collect();
        let (mut coordinates, zero) = ratings.coordinates(&ends);
        coordinates.resize(self.layout().count(), 0.0);
        let medians: Vec<f64> =
            ratings.shares_below.windows(2).map(|pair| quantile((pair[0] + pair[1]) / 2.0) - zero).collect();
        let values: Vec<f64> = ratings.classes.iter().map(|&class| medians[class as usize]).collect();
        let solution = self.regress_latent(&values, self.weights, columns)?;
        Ok(RoughFit { solution, separation: None, starts: vec![coordinates] })
    }

    fn start_of_censored(&self, latent: &Latent, columns: &[usize]) -> Result<RoughFit> {
        let separation =
            Separation::among(self, columns, (0..self.y.len()).map(|row| self.infinite_side(row).is_some()).collect())?;
        if separation.as_ref().is_some_and(|separation| separation.count() == self.y.len()) {
            let error =
                error!("every row is censored, on a side that the terms predict perfectly, so nothing is estimated");
            return Err(error.hint("the fit needs some exact values, or intervals with both ends"));
        }
        let weights = separation.as_ref().map_or_else(
            || (0..self.y.len()).map(|row| self.weight(row)).collect(),
            |separation| separation.weights(self),
        );
        let values: Vec<f64> = self.y.iter().map(|&y| latent.scaled(y)).collect();
        let mut solution = self.regress_latent(&values, Some(&weights), columns)?;
        let predictor = self.predictor(&solution.coefficients)?;
        let residuals: Vec<f64> =
            (0..values.len()).filter(|&row| weights[row] > 0.0).map(|row| values[row] - predictor[row]).collect();
        let logs = self.family.starts(&values, &residuals, solution.deviance / sum(&weights)).swap_remove(0);
        solution.family = self.family.at(&logs);
        Ok(RoughFit { solution, separation, starts: vec![self.layout().constant(&logs)] })
    }
}
