//! The parameters of a family beside its mean. The log of each is a constant, or has a linear predictor of its own, as
//! `dispersion =` and `zero =` give it. A search moves their **coordinates**: the log of a constant parameter, or the
//! coefficients of orthogonal columns whose entries are about 1. The thresholds of [`Ratings`] are two parameters of each
//! row, which share their coordinates and stand in the place of logs.

use std::ops::Range;

use faer::{Mat, MatRef, Side};

use crate::data::Numbers;
use crate::data::eval::Scope;
use crate::design::ModelMatrix;
use crate::error;
use crate::error::Result;
use crate::model::family::{Family, MOST_PARAMETERS, Observation, Parameter};
use crate::model::{Estimates, Ratings};
use crate::num::vector::{add_scaled, dot};
use crate::num::{Jet, Masked, RFactor, RowBlocks, by_row, memory, regress};
use crate::progress::Progress;

/// Each coordinate costs a fit with random effects a gradient whenever the curvature is found.
const MOST_COLUMNS: usize = 500;
/// The exponential of a larger log overflows.
const LARGEST_LOG: f64 = 700.0;

/// The terms of one parameter.
pub struct ParameterTerms {
    /// The parameter's position among the family's.
    pub index: usize,
    pub matrix: ModelMatrix,
    pub base: RFactor,
    /// The map from a row of the model matrix to the orthogonal columns.
    pub map: Mat<f64>,
    /// The orthogonal columns, transposed, so that the entries of a row lie together.
    pub basis: Mat<f64>,
}

/// `map x` for each row `x`, as a column.
pub fn mapped_rows(rows: &dyn RowBlocks, map: &Mat<f64>, progress: &Progress) -> Result<Mat<f64>> {
    let entries = rows.flat_map(progress, |block| {
        let mapped = block.mapped_by(map);
        (0..mapped.ncols()).flat_map(|row| mapped.col_as_slice(row)).copied().collect()
    })?;
    Ok(MatRef::from_column_major_slice(&entries, map.nrows(), rows.rows()).to_owned())
}

impl ParameterTerms {
    /// `name` is the argument that gave the terms.
    pub fn new(name: &str, index: usize, matrix: &ModelMatrix, progress: &Progress) -> Result<ParameterTerms> {
        let width = matrix.design.names.len();
        if !(1..=MOST_COLUMNS).contains(&width) {
            let error = error!("`{name} =` has {width} coefficients, and must have from 1 to {MOST_COLUMNS}");
            return Err(error.hint("for a constant, write ~ 1"));
        }
        let rows = matrix.rows();
        let what = || format!("{rows} rows by {width} coefficients of `{name} =`");
        memory::require(2.0 * (rows * width) as f64, what, "use coarser groups")?;
        let base = regress(matrix, None, None, progress)?;
        let map = &base.whitener * (rows as f64).sqrt();
        Ok(ParameterTerms { index, basis: mapped_rows(matrix, &map, progress)?, matrix: matrix.clone(), base, map })
    }

    /// The terms with their intercept held at zero, or `None` if that leaves nothing to estimate.
    pub fn without_intercept(self, progress: &Progress) -> Result<Option<ParameterTerms>> {
        if self.base.rank() == 1 {
            return Ok(None);
        }
        let others = self.base.kept.iter().copied().filter(|&column| column > 0);
        let whitener = regress(&Masked::new(&self.matrix, others), None, None, progress)?.whitener;
        let map = &whitener * (self.matrix.rows() as f64).sqrt();
        Ok(Some(ParameterTerms { basis: mapped_rows(&self.matrix, &map, progress)?, map, ..self }))
    }

    /// A column of [`ParameterTerms::basis`], from a row of the model matrix. It is NaN if that is not estimable.
    pub fn basis_at(&self, row: &[f64]) -> Vec<f64> {
        let row = MatRef::from_column_major_slice(row, row.len(), 1);
        let is_known = self.base.rank() == self.base.width() || (self.base.estimability() * row).norm_max() <= 1.0;
        (&self.map * row).col_as_slice(0).iter().map(|&entry| if is_known { entry } else { f64::NAN }).collect()
    }

    /// [`ParameterTerms::basis`] for the scope's rows. It is NaN in a row whose predictor is not estimable.
    pub fn basis_on(&self, scope: &Scope) -> Result<Mat<f64>> {
        let rows: &dyn RowBlocks = &self.matrix.design.matrix(scope)?;
        let mut basis = mapped_rows(rows, &self.map, scope.progress)?;
        if self.base.rank() < self.base.width() {
            let is_inestimable = |null_part: &[f64]| null_part.iter().any(|entry| entry.abs() > 1.0);
            let unknown = rows.measure_rows(&self.base.estimability(), scope.progress, is_inestimable)?;
            (0..unknown.len()).filter(|&row| unknown[row]).for_each(|row| basis.col_as_slice_mut(row).fill(f64::NAN));
        }
        Ok(basis)
    }
}

/// A parameter that is estimated.
pub struct FreeParameter<'a> {
    /// The parameter's position among those that are estimated.
    pub place: usize,
    /// The parameter's position among all of the family's.
    pub index: usize,
    pub about: &'static Parameter,
    pub coordinates: Range<usize>,
    pub terms: Option<&'a ParameterTerms>,
    /// The classes, for the lower or the upper threshold of each row.
    ratings: Option<&'a Ratings>,
}

impl FreeParameter<'_> {
    /// The derivatives of the log of the parameter in a row, by its coordinates.
    #[inline]
    pub fn row(&self, row: usize) -> &[f64] {
        match self.ratings {
            Some(ratings) => ratings.map.col_as_slice(ratings.classes[row] as usize + self.index),
            None => self.terms.map_or(&[1.0], |terms| terms.basis.col_as_slice(row)),
        }
    }

    /// Whether the parameter is the same in every row.
    pub fn is_constant(&self) -> bool {
        self.terms.is_none() && self.ratings.is_none()
    }

    /// The gradient by the coordinates, from that by the log of the parameter in each row.
    pub fn gradient(&self, by_log: &[f64]) -> Vec<f64> {
        if let Some(Ratings { classes, map, .. }) = self.ratings {
            let mut by_end = Mat::<f64>::zeros(map.ncols(), 1);
            classes.iter().zip(by_log).for_each(|(&class, own)| by_end[(class as usize + self.index, 0)] += own);
            return (map * by_end).col_as_slice(0).to_vec();
        }
        let Some(terms) = self.terms else { return vec![crate::num::summary::sum(by_log)] };
        (&terms.basis * MatRef::from_column_major_slice(by_log, by_log.len(), 1)).col_as_slice(0).to_vec()
    }
}

/// The estimated parameters of a family, with their coordinates in order.
pub struct Layout<'a> {
    family: Family,
    pub free: Vec<FreeParameter<'a>>,
}

impl<'a> Layout<'a> {
    pub fn new(family: Family, terms: &'a [ParameterTerms], ratings: Option<&'a Ratings>) -> Layout<'a> {
        let mut end = 0;
        let free = family.free().enumerate().map(|(place, index)| {
            let terms = terms.iter().find(|terms| terms.index == index);
            let ratings = ratings.filter(|_| terms.is_none());
            let width = terms.map_or(1, |terms| terms.basis.nrows());
            let coordinates = ratings.map_or(end..end + width, |ratings| 0..ratings.map.nrows());
            end = coordinates.end;
            FreeParameter { place, index, about: &family.kind.parameters[index], coordinates, terms, ratings }
        });
        Layout { family, free: free.collect() }
    }

    /// The number of coordinates.
    pub fn count(&self) -> usize {
        self.free.last().map_or(0, |last| last.coordinates.end)
    }

    /// The coordinate of each constant parameter whose limit at infinity is a distribution too.
    pub fn with_infinite_limits(&self) -> impl Iterator<Item = usize> {
        let has_limit = |own: &&FreeParameter| own.terms.is_none() && own.about.at_infinity.is_some();
        self.free.iter().filter(has_limit).map(|own| own.coordinates.start)
    }

    /// The coordinates that come closest to giving every row these logs of the parameters.
    pub fn constant(&self, logs: &[f64]) -> Vec<f64> {
        let of_parameter = |(own, &log): (&FreeParameter, &f64)| {
            let rows = own.terms.map_or(1, |terms| terms.basis.ncols());
            own.gradient(&vec![log / rows as f64; rows])
        };
        self.free.iter().zip(logs).flat_map(of_parameter).collect()
    }

    pub fn at(&self, coordinates: &[f64]) -> Parameters {
        let constant = |own: &FreeParameter| if own.is_constant() { coordinates[own.coordinates.start] } else { 0.0 };
        let varying = self.free.iter().filter_map(|own| {
            if let Some(ratings) = own.ratings {
                let ends = ratings.ends(&coordinates[own.coordinates.clone()]);
                let of_rows = ratings.classes.iter().map(|&class| ends[class as usize + own.index]);
                return Some((own.index, Numbers::new(of_rows.collect())));
            }
            let basis = &own.terms?.basis;
            let log = |row: usize| dot(basis.col_as_slice(row), &coordinates[own.coordinates.clone()]);
            Some((own.index, Numbers::new(by_row(basis.ncols(), log))))
        });
        let family = self.family.at(&self.free.iter().map(constant).collect::<Vec<_>>());
        Parameters { family, varying: varying.collect() }
    }
}

/// The values of a family's parameters in every row.
#[derive(Clone)]
pub struct Parameters {
    /// The family, with the values of its constant parameters.
    pub family: Family,
    /// The position of each other parameter, and its log in each row.
    pub varying: Vec<(usize, Numbers)>,
}

impl Parameters {
    pub fn constant(family: Family) -> Parameters {
        Parameters { family, varying: Vec::new() }
    }

    /// [`Family::log_jets`] for each row.
    pub fn log_jets(&self, a: Option<usize>, b: Option<usize>) -> Logs<'_> {
        Logs { constant: self.family.log_jets(a, b), varying: &self.varying }
    }

    /// A row's working residual and working weight, from the observed information. That is never negative for the
    /// interval of a latent variable, and the expected would need to know how rows come to be censored.
    pub fn observed_working(&self, observation: Observation, row: usize, eta: f64) -> (f64, f64) {
        /// A row keeps this share of the weight that an exact value would have, so that no column is lost.
        const LEAST_SHARE: f64 = 1e-9;
        if !eta.is_finite() {
            return (0.0, 0.0);
        }
        let log =
            self.family.log_kernel(observation, Jet::variable(eta, 1.0, 0.0), &self.log_jets(None, None).in_row(row));
        let of_exact = observation.weight / self.in_row(row, 1.0).variance(self.family.link.mean(eta));
        let weight = (-log.aa).max(LEAST_SHARE * of_exact);
        (log.a / weight, weight)
    }

    /// The distribution of one row, which has this number of trials.
    #[inline]
    pub fn in_row(&self, row: usize, trials: f64) -> Family {
        let with_value = |family: Family, (index, logs): &(usize, Numbers)| {
            family.with_value(*index, logs[row].clamp(-LARGEST_LOG, LARGEST_LOG).exp())
        };
        self.varying.iter().fold(self.family.with_trials(trials), with_value)
    }
}

/// The logs of a family's parameters, as jets.
pub struct Logs<'a> {
    constant: [Jet; MOST_PARAMETERS],
    varying: &'a [(usize, Numbers)],
}

impl Logs<'_> {
    #[inline]
    pub fn in_row(&self, row: usize) -> [Jet; MOST_PARAMETERS] {
        let mut jets = self.constant;
        self.varying.iter().for_each(|(index, logs)| jets[*index].value = logs[row]);
        jets
    }
}

/// The estimates of the coordinates. Their errors are a regression on the errors of the coefficients, plus a part that
/// is independent of those.
#[derive(Clone)]
pub struct ParameterEstimates {
    pub coordinates: Vec<f64>,
    /// A column for each coordinate: its regression on the coefficients.
    pub regression: Mat<f64>,
    /// Columns whose outer products sum to the covariance of the independent part.
    pub axes: Mat<f64>,
    /// Unit columns along which the likelihood is flat, as it is on the way to an infinite estimate.
    pub flat: Mat<f64>,
}

impl ParameterEstimates {
    /// From the information of the coordinates, and that which they share with the coefficients, which has a row for
    /// each coefficient. A direction with no more information than `flat` counts as known. Also gives what the
    /// coefficients lose of their information, since the coordinates are estimates.
    pub fn new(coordinates: &[f64], own: MatRef<f64>, shared: MatRef<f64>, flat: f64) -> Option<(Self, Mat<f64>)> {
        let count = coordinates.len();
        if count == 0 {
            let rank = shared.nrows();
            return Some((ParameterEstimates::undetermined(coordinates, rank), Mat::zeros(rank, rank)));
        }
        let eigen = own.self_adjoint_eigen(Side::Lower).ok()?;
        let (curved, level): (Vec<usize>, Vec<usize>) = (0..count).partition(|&k| eigen.S()[k] > flat);
        let axes = Mat::from_fn(count, curved.len(), |i, k| eigen.U()[(i, curved[k])] / eigen.S()[curved[k]].sqrt());
        let flat = Mat::from_fn(count, level.len(), |i, k| eigen.U()[(i, level[k])]);
        let along = shared * &axes;
        let regression = &along * axes.transpose() * -1.0;
        let lost = &along * along.transpose();
        Some((ParameterEstimates { coordinates: coordinates.to_vec(), regression, axes, flat }, lost))
    }

    /// Estimates whose information is unknown, beside this many coefficients.
    pub fn undetermined(coordinates: &[f64], rank: usize) -> ParameterEstimates {
        let count = coordinates.len();
        let (regression, axes, flat) = (Mat::zeros(rank, count), Mat::zeros(count, 0), Mat::identity(count, count));
        ParameterEstimates { coordinates: coordinates.to_vec(), regression, axes, flat }
    }

    /// The estimates without their first coordinates, and for coefficients that `map` takes to those of the search.
    pub fn rebased(self, skipped: usize, map: MatRef<f64>) -> ParameterEstimates {
        ParameterEstimates {
            coordinates: self.coordinates[skipped..].to_vec(),
            regression: map.transpose() * self.regression.get(.., skipped..),
            axes: self.axes.get(skipped.., ..).to_owned(),
            flat: self.flat.get(skipped.., ..).to_owned(),
        }
    }

    /// The whitened contrast that each coordinate's regression on the coefficients is.
    pub fn whitened(&self, estimates: &Estimates) -> Vec<Vec<f64>> {
        (0..self.coordinates.len()).map(|k| estimates.r_factor.whiten(self.regression.col_as_slice(k))).collect()
    }

    pub fn covariance(&self, estimates: &Estimates) -> Mat<f64> {
        estimates.covariance_of(&self.whitened(estimates)) + &self.axes * self.axes.transpose()
    }

    /// The variance of a function with these derivatives by the coefficients and by the coordinates.
    pub fn variance(&self, estimates: &Estimates, by_coefficient: &[f64], by_coordinate: &[f64]) -> f64 {
        let mut weights = by_coefficient.to_vec();
        by_coordinate
            .iter()
            .enumerate()
            .for_each(|(k, &size)| add_scaled(&mut weights, size, self.regression.col_as_slice(k)));
        let independent = (0..self.axes.ncols()).map(|k| dot(self.axes.col_as_slice(k), by_coordinate).powi(2));
        estimates.variance(&estimates.r_factor.whiten(&weights)) + independent.sum::<f64>()
    }
}
