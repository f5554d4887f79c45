//! Weighted least squares on the indicators `D` of the absorbed factors. The largest factor's block of `D'WD` is
//! diagonal, so that factor is eliminated exactly. The Schur complement of the others is factored if it is small, and
//! else solved by conjugate gradients (Hestenes and Stiefel 1952, J. Res. NBS 49, 409-436).

use std::sync::Arc;

use faer::Mat;
use rayon::prelude::*;

use super::factors::{Codes, Factor, Factors};
use crate::data::Numbers;
use crate::error;
use crate::error::Result;
use crate::num::generalized_inverse_root;
use crate::num::vector::{add_scaled, dot};
use crate::progress::Progress;

/// A level whose diagonal entry keeps less than this share of its weight lies within the largest factor.
const NESTED: f64 = 1e-11;
/// Conjugate gradients stop at this squared residual, relative to the column's sum of squares. It leaves seven digits
/// even where the levels are so badly connected that the condition number is 1e10.
const CONVERGED: f64 = 1e-24;
/// A residual that rounding keeps from falling further is accepted below this.
const STALLED: f64 = 1e-18;

pub struct Projection {
    pub factors: Arc<Factors>,
    pub weights: Option<Numbers>,
    /// The weight of each level.
    pub totals: Vec<f64>,
    /// The diagonal of the Schur complement.
    diagonal: Vec<f64>,
    /// A matrix `K` for which `K'K` is a generalized inverse of the Schur complement, if that was factored.
    root: Option<Mat<f64>>,
}

/// `a / b`, or zero for a level of no weight.
fn ratio(a: f64, b: f64) -> f64 {
    if b > 0.0 { a / b } else { 0.0 }
}

/// The weight that one level of the largest factor shares with each level of the others.
struct Cells {
    weights: Vec<f64>,
    /// The first `count` are the levels that have any.
    levels: Vec<usize>,
    count: usize,
}

impl Cells {
    fn new(size: usize) -> Cells {
        Cells { weights: vec![0.0; size], levels: vec![0; size + 1], count: 0 }
    }

    /// The `weights` are [`Factors::sorted`].
    fn load(&mut self, factors: &Factors, weights: Option<&[f64]>, level: usize) {
        self.levels[..self.count].iter().for_each(|&other| self.weights[other] = 0.0);
        let mut count = 0;
        for codes in &factors.sorted_others {
            for place in factors.span_of(level) {
                let other = codes[place] as usize;
                let weight = weights.map_or(1.0, |weights| weights[place]);
                // The next level overwrites this one unless it is new: a branch would be mispredicted.
                self.levels[count] = other;
                count += usize::from((self.weights[other] == 0.0) & (weight > 0.0));
                self.weights[other] += weight;
            }
        }
        self.count = count;
    }

    fn iter(&self) -> impl Iterator<Item = (usize, f64)> {
        self.levels[..self.count].iter().map(|&level| (level, self.weights[level]))
    }
}

/// The cells of those levels of the largest factor that link several of the other, such as workers who move. With two
/// factors the Schur complement is the Laplacian of these links, which are often far fewer than the rows.
struct Links(Vec<Vec<(usize, f64)>>);

impl Links {
    fn new(projection: &Projection) -> Links {
        let (factors, weights) = (&projection.factors, projection.sorted_weights());
        let mut cells = Cells::new(projection.diagonal.len());
        let linking = |level: usize| {
            cells.load(factors, weights.as_deref(), level);
            (cells.count > 1).then(|| cells.iter().collect())
        };
        Links(factors.largest().place.clone().filter_map(linking).collect())
    }

    /// Minus the Schur complement times some effects.
    fn residual(&self, effects: &[f64]) -> Vec<f64> {
        let mut residual = vec![0.0; effects.len()];
        for cells in &self.0 {
            let (sum, total) = cells.iter().fold((0.0, 0.0), |(sum, total), &(j, w)| (sum + w * effects[j], total + w));
            let mean = sum / total;
            cells.iter().for_each(|&(j, weight)| residual[j] += weight * (mean - effects[j]));
        }
        residual
    }
}

impl Projection {
    /// Factors the Schur complement if it has at most `most_factored` rows.
    pub fn new(
        factors: &Arc<Factors>,
        weights: Option<Numbers>,
        most_factored: usize,
        progress: &Progress,
    ) -> Result<Projection> {
        let totals = vec![0.0; factors.size()];
        let mut projection = Projection { factors: factors.clone(), weights, totals, diagonal: Vec::new(), root: None };
        let mut totals = projection.totals.clone();
        for factor in &factors.all {
            let own = &mut totals[factor.place.clone()];
            match &projection.weights {
                Some(weights) => factor.codes.iter().zip(weights.iter()).for_each(|(&at, w)| own[at as usize] += w),
                None => factor.codes.iter().for_each(|&at| own[at as usize] += 1.0),
            }
        }
        projection.totals = totals;
        let first = factors.largest().place.end;
        let size = factors.size() - first;
        let is_factored = size <= most_factored;
        let mut schur = projection.eliminated(is_factored, progress)?;
        let on_diagonal = |level: usize| (level, if is_factored { level } else { 0 });
        for (level, &total) in projection.totals[first..].iter().enumerate() {
            let entry = &mut schur[on_diagonal(level)];
            *entry = Some(*entry + total).filter(|&left| left > NESTED * total).unwrap_or(0.0);
            projection.diagonal.push(*entry);
        }
        if is_factored {
            for (a, b) in factors.others().flat_map(|a| factors.others().map(move |b| (a, b))) {
                for row in 0..if a.place.start > b.place.start { a.codes.len() } else { 0 } {
                    let at = |factor: &Factor| factor.place.start - first + factor.codes[row] as usize;
                    schur[(at(a), at(b))] += projection.weight(row);
                }
            }
            projection.root = generalized_inverse_root(schur);
        }
        Ok(projection)
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    fn sorted_weights(&self) -> Option<Vec<f64>> {
        self.weights.as_ref().map(|weights| self.factors.sorted(&weights[..]))
    }

    pub fn is_factored(&self) -> bool {
        self.root.is_some()
    }

    pub fn total_weight(&self) -> f64 {
        self.totals[self.factors.largest().place.clone()].iter().sum()
    }

    /// What eliminating the largest factor adds to the block of the others: all of it, or its diagonal as a column.
    fn eliminated(&self, is_whole: bool, progress: &Progress) -> Result<Mat<f64>> {
        const MOST_ENTRIES: usize = 1 << 20;
        let levels = self.factors.largest().place.len();
        let size = self.factors.size() - levels;
        let width = if is_whole { size } else { 1 };
        let parts = (MOST_ENTRIES / (size * width).max(1)).min(levels.div_ceil(256)).clamp(1, 16);
        let weights = self.sorted_weights();
        let part = |index: usize| {
            let (mut sum, mut cells) = (Mat::<f64>::zeros(size, width), Cells::new(size));
            for level in index * levels / parts..(index + 1) * levels / parts {
                progress.check()?;
                cells.load(&self.factors, weights.as_deref(), level);
                let inverse = ratio(1.0, self.totals[level]);
                for (a, weight) in cells.iter() {
                    let (column, share) = (sum.col_as_slice_mut(if is_whole { a } else { 0 }), weight * inverse);
                    if !is_whole {
                        column[a] -= share * weight;
                    } else if 4 * cells.count >= size {
                        // Where most cells are filled, vector instructions outrun skipping the others.
                        column.iter_mut().zip(&cells.weights).for_each(|(entry, other)| *entry -= share * other);
                    } else {
                        cells.iter().for_each(|(b, other)| column[b] -= share * other);
                    }
                }
            }
            Ok(sum)
        };
        let sums: Vec<Mat<f64>> = (0..parts).into_par_iter().map(part).collect::<Result<_>>()?;
        Ok(sums.into_iter().reduce(|total, sum| total + sum).unwrap_or_else(|| Mat::zeros(size, width)))
    }

    /// The rank of `D`, and whether that is exact and not an upper bound.
    pub fn rank(&self) -> (usize, bool) {
        let factors = &self.factors;
        match &self.root {
            Some(root) if factors.all.len() > 2 => (factors.largest().levels().count() + root.nrows(), true),
            _ => (factors.pairwise_rank(), factors.all.len() <= 2),
        }
    }

    /// Subtracts `D_to' W D_from effects` from `sums`. Both vectors are over all levels.
    fn take_off(&self, to: &Factor, from: &Factor, effects: &[f64], sums: &mut [f64]) {
        let (effects, sums) = (&effects[from.place.clone()], &mut sums[to.place.clone()]);
        let pairs = to.codes.iter().zip(from.codes.iter()).map(|(&to, &from)| (to as usize, effects[from as usize]));
        match &self.weights {
            Some(weights) => pairs.zip(weights.iter()).for_each(|((to, effect), weight)| sums[to] -= weight * effect),
            None => pairs.for_each(|(to, effect)| sums[to] -= effect),
        }
    }

    /// Sets the largest factor's effects to the best ones for those of the others, of which `None` stands for zeros.
    fn completed(&self, sums: &[f64], others: Option<&[f64]>) -> Vec<f64> {
        let largest = self.factors.largest();
        let mut effects = vec![0.0; sums.len()];
        let mut left = sums[largest.place.clone()].to_vec();
        if let Some(others) = others {
            effects[largest.place.end..].copy_from_slice(others);
            self.factors.others().for_each(|other| self.take_off(largest, other, &effects, &mut left));
        }
        largest.place.clone().for_each(|level| effects[level] = ratio(left[level], self.totals[level]));
        effects
    }

    /// The residual of the Schur complement's equations, at these effects of the smaller factors.
    fn residual(&self, sums: &[f64], others: Option<&[f64]>) -> Vec<f64> {
        let effects = self.completed(sums, others);
        let mut left = sums.to_vec();
        for to in self.factors.others() {
            self.take_off(to, self.factors.largest(), &effects, &mut left);
            for from in self.factors.others().filter(|from| others.is_some() && from.place != to.place) {
                self.take_off(to, from, &effects, &mut left);
            }
            to.place.clone().for_each(|level| left[level] -= self.totals[level] * effects[level]);
        }
        left.split_off(self.factors.largest().place.end)
    }

    /// Effects that solve `D'WD effects = sums`, where `sums` is `D'Wz` for a column whose sum of squares is `squares`.
    /// An iteration begins at `start`.
    pub fn solve(&self, sums: &[f64], squares: f64, start: Option<&[f64]>, progress: &Progress) -> Result<Vec<f64>> {
        progress.check()?;
        let others = match &self.root {
            Some(root) => {
                let mut whitened = vec![0.0; root.nrows()];
                let right = self.residual(sums, None);
                right.iter().enumerate().for_each(|(j, &entry)| add_scaled(&mut whitened, entry, root.col_as_slice(j)));
                (0..right.len()).map(|j| dot(root.col_as_slice(j), &whitened)).collect()
            }
            None => self.iterate(sums, squares, start.map(|all| &all[self.factors.largest().place.end..]), progress)?,
        };
        Ok(self.completed(sums, Some(&others)))
    }

    fn iterate(&self, sums: &[f64], squares: f64, start: Option<&[f64]>, progress: &Progress) -> Result<Vec<f64>> {
        /// The equations are singular, so a residual that has reached its rounding error grows again.
        const DIVERGED: f64 = 1e8;
        let size = self.diagonal.len();
        let precondition = |left: &[f64]| Vec::from_iter(left.iter().zip(&self.diagonal).map(|(&r, &d)| ratio(r, d)));
        let zeros = vec![0.0; sums.len()];
        let links = (self.factors.all.len() == 2).then(|| Links::new(self));
        let mut effects = start.map_or(vec![0.0; size], <[f64]>::to_vec);
        let mut residual = self.residual(sums, start);
        let mut direction = precondition(&residual);
        let mut error = dot(&residual, &direction);
        let mut best = (error, effects.clone());
        for _ in 0..1_000 + 10 * size {
            if error <= CONVERGED * squares || error > DIVERGED * best.0 {
                break;
            }
            progress.check()?;
            let change = match &links {
                Some(links) => links.residual(&direction),
                None => self.residual(&zeros, Some(&direction)),
            };
            let step = -error / dot(&direction, &change);
            if !(step > 0.0 && step.is_finite()) {
                break;
            }
            add_scaled(&mut effects, step, &direction);
            add_scaled(&mut residual, step, &change);
            let mut next = precondition(&residual);
            let before = std::mem::replace(&mut error, dot(&residual, &next));
            add_scaled(&mut next, error / before, &direction);
            direction = next;
            if error < best.0 {
                best = (error, effects.clone());
            }
        }
        if best.0 <= STALLED * squares {
            return Ok(best.1);
        }
        let error = error!("the effects of the absorbed factors did not converge: too few rows link their levels");
        Err(error.hint("absorb fewer factors, or their combination, as in | a:b"))
    }

    /// The effects that come closest to a value for each row.
    pub fn effects_of(&self, values: &[f64], progress: &Progress) -> Result<Vec<f64>> {
        let weighted: Vec<f64> = values.iter().enumerate().map(|(row, value)| self.weight(row) * value).collect();
        let mut sums = vec![0.0; self.totals.len()];
        for factor in &self.factors.all {
            let own = &mut sums[factor.place.clone()];
            factor.codes.iter().zip(&weighted).for_each(|(&level, value)| own[level as usize] += value);
        }
        self.solve(&sums, dot(&weighted, values), None, progress)
    }

    /// `d'(D'WD)^- d` for the indicators `d` of each row's levels. `None` unless the Schur complement was factored.
    pub fn variances(&self, codes: &Codes, progress: &Progress) -> Result<Option<Vec<f64>>> {
        let Some(root) = &self.root else { return Ok(None) };
        let first = self.factors.largest().place.end;
        let each = self.factors.all.iter().zip(codes);
        let (largest, others): (Vec<_>, Vec<_>) = each.partition(|(factor, _)| factor.place.start == 0);
        let of_largest = largest[0].1;
        let is_known = |&row: &usize| codes.iter().all(|codes| codes[row] != crate::data::Labels::MISSING);
        let mut rows: Vec<(u32, u32)> =
            (0..of_largest.len()).filter(is_known).map(|row| (of_largest[row], row as u32)).collect();
        rows.par_sort_unstable();
        let weights = self.sorted_weights();
        let of_level = |cells: &mut Cells, rows: &[(u32, u32)]| {
            let level = rows[0].0 as usize;
            cells.load(&self.factors, weights.as_deref(), level);
            let inverse = ratio(1.0, self.totals[level]);
            let mut centre = vec![0.0; root.nrows()];
            cells.iter().for_each(|(j, weight)| add_scaled(&mut centre, -weight * inverse, root.col_as_slice(j)));
            let mut whitened = centre.clone();
            let variance = |&(_, row): &(u32, u32)| {
                whitened.copy_from_slice(&centre);
                for (factor, codes) in &others {
                    let column = factor.place.start - first + codes[row as usize] as usize;
                    add_scaled(&mut whitened, 1.0, root.col_as_slice(column));
                }
                progress.check().map(|()| inverse + dot(&whitened, &whitened))
            };
            rows.iter().map(variance).collect::<Result<Vec<f64>>>()
        };
        let by_level: Vec<&[(u32, u32)]> = rows.chunk_by(|a, b| a.0 == b.0).collect();
        let sorted = by_level.into_par_iter().map_init(|| Cells::new(root.ncols()), of_level);
        let sorted: Vec<Vec<f64>> = sorted.collect::<Result<_>>()?;
        let mut variances = vec![f64::NAN; of_largest.len()];
        rows.iter().zip(sorted.iter().flatten()).for_each(|(&(_, row), &own)| variances[row as usize] = own);
        Ok(Some(variances))
    }
}
