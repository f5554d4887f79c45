//! The hypotheses of type 3 tests: each term's effects, averaged over the levels of the other factors.

use faer::Mat;

use crate::error;
use crate::error::Result;
use crate::model::Model;
use crate::num::dense::Cholesky;
use crate::num::{Masked, RowBlocks, regress};
use crate::progress::Progress;

/// For each term, the weights of the coefficients in each of its contrasts.
pub fn hypotheses(model: &Model, progress: &Progress) -> Result<Vec<Vec<Vec<f64>>>> {
    let design = model.design()?;
    if model.rank() == design.names.len() {
        return Ok((0..design.columns.len()).map(|term| design.averaged_effects(term)).collect());
    }
    let functions = estimable_functions(model, progress)?;
    let products = functions.transpose() * &functions;
    let estimated =
        |term: usize| design.columns[term].clone().filter(|column| model.estimates.estimated.contains(column));
    let hypothesis = |term: usize| {
        let containing: Vec<usize> = design.containing(term).flat_map(estimated).collect();
        let count = containing.len();
        let cholesky = Cholesky::new(Mat::from_fn(count, count, |i, j| products[(containing[i], containing[j])]));
        let label = design.formula.label(&design.formula.terms[term]);
        let cholesky =
            cholesky.ok_or_else(|| error!("the columns that contain {label} are too nearly dependent to test it"))?;
        let contrast = |own: usize| {
            let projection = cholesky.solve(containing.iter().map(|&other| products[(other, own)]).collect());
            let mut weights = vec![0.0; design.names.len()];
            weights[own] = 1.0;
            containing.iter().zip(projection).for_each(|(&other, coefficient)| weights[other] = -coefficient);
            weights
        };
        Ok(estimated(term).map(contrast).collect())
    };
    (0..design.columns.len()).map(hypothesis).collect()
}

/// A column for each coefficient: what it estimates in the model with an effect for every level. With empty cells, a
/// term's functions are made orthogonal to those of the terms that contain it, as in lmerTest and SAS (Goodnight 1980,
/// Communications in Statistics A9, 167-180).
fn estimable_functions(model: &Model, progress: &Progress) -> Result<Mat<f64>> {
    let design = model.design()?;
    let sample = &model.sample;
    let estimated = Masked::new(model.fit.gradient(), model.estimates.estimated.iter().copied());
    let base = regress(&estimated, None, None, progress)?;
    let data = model.data().only(model.spec.call().names()).try_take(&sample.rows, progress)?;
    let every_level: &dyn RowBlocks = &design.with_every_level().matrix(&model.scope(&data, progress))?;
    let width = every_level.layout().width;
    let mut functions = Mat::zeros(width, design.names.len());
    for effect in 0..width {
        let unit: Vec<f64> = (0..width).map(|other| f64::from(other == effect)).collect();
        let values = every_level.times(&unit, progress)?;
        let products = model.fit.gradient().transposed_times(|row| values[row], progress)?;
        base.solve_normal(&products)
            .into_iter()
            .enumerate()
            .for_each(|(j, coefficient)| functions[(effect, j)] = coefficient);
    }
    Ok(functions)
}
