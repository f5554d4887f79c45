//! The within transformation: columns less what the absorbed factors explain of them. Least squares on these gives the
//! coefficients of the fit with dummies (Frisch and Waugh 1933, Econometrica 1, 387-401; Lovell 1963, JASA 58, 993-1010).

use std::ops::Deref;
use std::sync::Arc;

use rayon::prelude::*;

use super::factors::{Codes, Factors};
use super::projection::Projection;
use crate::error::Result;
use crate::num::vector::{add_scaled, dot, norm};
use crate::num::{Block, Layout, RFactor, RowBlocks, least_squares, memory};
use crate::progress::Progress;

/// A column is absorbed if the factors leave less than this share of its length about its mean.
const ABSORBED: f64 = 1e-7;
/// What is left of an absorbed column in a row is rounding error below this share of its standard deviation.
const ROUNDING: f64 = 1e-4;

/// What the factors explain of each column. Beside an intercept the columns keep their means, so that the intercept
/// stands for the average effect.
#[derive(Clone)]
pub struct Centring {
    pub factors: Arc<Factors>,
    pub effects: Vec<Vec<f64>>,
    /// For an absorbed column: the value that is left of it, and the distance within which a row has that value.
    constants: Vec<Option<(f64, f64)>>,
}

/// A matrix under the within transformation, which is made a block at a time.
pub struct Within<M> {
    matrix: M,
    codes: Codes,
    pub centring: Arc<Centring>,
    layout: Layout,
}

impl<M: Deref<Target: RowBlocks>> Within<M> {
    pub fn new(matrix: M, codes: Codes, centring: Arc<Centring>) -> Within<M> {
        let Layout { width, intercept, .. } = *matrix.layout();
        // The columns carry the error of the projection, so they take the indicators' wider tolerance of aliasing.
        let layout = Layout { intercept, indicator: vec![true; width], ..Layout::dense(width) };
        Within { matrix, codes, centring, layout }
    }
}

impl<M: Deref<Target: RowBlocks> + Send + Sync> RowBlocks for Within<M> {
    fn rows(&self) -> usize {
        self.matrix.rows()
    }

    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn fill(&self, block: &mut Block) {
        block.fill_densely(&*self.matrix);
        let Centring { factors, effects, constants } = &*self.centring;
        let first = block.rows.start;
        for column in usize::from(self.layout.intercept)..self.layout.width {
            let values = block.dense_mut(column);
            factors.add_effects(&self.codes, first, -1.0, &effects[column], values);
            if let Some((constant, slack)) = constants[column] {
                values.iter_mut().filter(|value| (**value - constant).abs() <= slack).for_each(|own| *own = constant);
            }
        }
    }
}

/// A weighted regression on some columns and the absorbed factors.
pub struct Regression {
    pub centring: Arc<Centring>,
    /// The `R` factor of the transformed columns and response.
    pub r_factor: RFactor,
    pub coefficients: Vec<f64>,
    /// The effect of each level, which adds to the columns' own predictor.
    pub effects: Vec<f64>,
    /// The sum of squares that the factors alone explain, beyond any intercept.
    pub between: f64,
}

/// The weighted sums of a column within each level, and of its squares.
#[derive(Clone)]
struct Sums {
    by_level: Vec<f64>,
    squares: f64,
}

/// The sums of each column but an intercept, and last those of the response.
fn level_sums(matrix: &dyn RowBlocks, y: &[f64], projection: &Projection, progress: &Progress) -> Result<Vec<Sums>> {
    let factors = &projection.factors;
    let Layout { width, intercept, .. } = *matrix.layout();
    // A part holds every sum, so it must have several rows for each level.
    let parts = (y.len() / (4 * factors.size())).clamp(1, 4);
    memory::require_values(factors.size(), (parts + 2) * (width + 1))?;
    let zeros = || vec![Sums { by_level: vec![0.0; factors.size()], squares: 0.0 }; width + 1];
    let dense = Dense(matrix, Layout::dense(width));
    let add = |sums: &mut Vec<Sums>, block: &mut Block| {
        let rows = block.rows.clone();
        block.response_mut().copy_from_slice(&y[rows.clone()]);
        let mut weighted = vec![0.0; rows.len()];
        for (column, sums) in sums.iter_mut().enumerate().skip(usize::from(intercept)) {
            let values = block.dense_mut(column);
            weighted.copy_from_slice(values);
            if let Some(weights) = &projection.weights {
                weighted.iter_mut().zip(&weights[rows.clone()]).for_each(|(value, weight)| *value *= weight);
            }
            sums.squares += dot(&weighted, values);
            for factor in &factors.all {
                let own = &mut sums.by_level[factor.place.clone()];
                factor.codes[rows.clone()].iter().zip(&weighted).for_each(|(&at, value)| own[at as usize] += value);
            }
        }
    };
    let merge = |mut total: Vec<Sums>, part: Vec<Sums>| {
        for (total, part) in total.iter_mut().zip(part) {
            add_scaled(&mut total.by_level, 1.0, &part.by_level);
            total.squares += part.squares;
        }
        total
    };
    Ok((&dense as &dyn RowBlocks).fold(parts, progress, zeros, add)?.into_iter().reduce(merge).unwrap_or_else(zeros))
}

/// A matrix with every column stored in full.
struct Dense<'a>(&'a dyn RowBlocks, Layout);

impl RowBlocks for Dense<'_> {
    fn rows(&self) -> usize {
        self.0.rows()
    }

    fn layout(&self) -> &Layout {
        &self.1
    }

    fn fill(&self, block: &mut Block) {
        block.fill_densely(self.0);
    }
}

impl Regression {
    /// Iterations begin at the columns' effects in `near`.
    pub fn new(
        matrix: &dyn RowBlocks,
        y: &[f64],
        projection: &Projection,
        near: Option<&Centring>,
        progress: &Progress,
    ) -> Result<Regression> {
        /// A sum of squares about the mean is known no better than this share of that about zero.
        const CANCELLED: f64 = 1e-8;
        let factors = &projection.factors;
        let Layout { width, intercept, .. } = *matrix.layout();
        let largest = factors.largest().place.clone();
        let weight = projection.total_weight();
        let solve = |(column, Sums { mut by_level, squares }): (usize, Sums)| {
            if intercept && column == 0 {
                return Ok((by_level, [1.0, 0.0, 0.0]));
            }
            let mean = by_level[largest.clone()].iter().sum::<f64>() / weight;
            let spread = (squares - weight * mean * mean).max(CANCELLED * squares);
            add_scaled(&mut by_level, -mean, &projection.totals);
            let start = near.and_then(|near| near.effects.get(column)).map(Vec::as_slice);
            let mut effects = projection.solve(&by_level, spread, start, progress)?;
            let mut between = dot(&effects, &by_level);
            if !intercept {
                effects[largest.clone()].iter_mut().for_each(|effect| *effect += mean);
                between += weight * mean * mean;
            }
            Ok((effects, [if intercept { mean } else { 0.0 }, spread, between]))
        };
        let sums = level_sums(matrix, y, projection, progress)?;
        let solved: Vec<(Vec<f64>, [f64; 3])> = sums.into_par_iter().enumerate().map(solve).collect::<Result<_>>()?;
        let (mut of_columns, moments): (Vec<_>, Vec<_>) = solved.into_iter().unzip();
        let mut effects = of_columns.pop().unwrap_or_default();
        let codes = factors.codes();
        let regress = |centring: &Arc<Centring>| {
            let solved = least_squares(&Within::new(matrix, codes.clone(), centring.clone()), progress, |block| {
                let rows = block.rows.clone();
                block.response_mut().copy_from_slice(&y[rows.clone()]);
                factors.add_effects(&codes, rows.start, -1.0, &effects, block.response_mut());
                (block.root_weights(projection.weights.as_deref()), 0.0)
            });
            solved.map(|(r_factor, _)| r_factor)
        };
        let mut centring =
            Arc::new(Centring { factors: factors.clone(), effects: of_columns, constants: vec![None; width] });
        let mut r_factor = regress(&centring)?;
        let first = usize::from(intercept).min(r_factor.rank());
        let constant = |column: usize| {
            let [mean, spread, _] = moments[column];
            let is_absorbed = column >= first && norm(&r_factor.column(column)[first..]) <= ABSORBED * spread.sqrt();
            is_absorbed.then(|| (mean, ROUNDING * (spread / weight).sqrt()))
        };
        let constants: Vec<_> = (0..width).map(constant).collect();
        if constants.iter().any(Option::is_some) {
            Arc::make_mut(&mut centring).constants = constants;
            r_factor = regress(&centring)?;
        }
        let coefficients = r_factor.solution();
        centring.effects.iter().zip(&coefficients).for_each(|(own, b)| add_scaled(&mut effects, -b, own));
        Ok(Regression { centring, r_factor, coefficients, effects, between: moments[width][2] })
    }
}

/// `offset + X coefficients + D effects`.
pub fn predictor(
    matrix: &dyn RowBlocks,
    coefficients: &[f64],
    (factors, codes, effects): (&Factors, &Codes, &[f64]),
    offset: Option<&[f64]>,
    progress: &Progress,
) -> Result<Vec<f64>> {
    matrix.flat_map(progress, |block| {
        let mut predictor = block.times(coefficients);
        offset.inspect(|offset| add_scaled(&mut predictor, 1.0, &offset[block.rows.clone()]));
        factors.add_effects(codes, block.rows.start, 1.0, effects, &mut predictor);
        predictor
    })
}
