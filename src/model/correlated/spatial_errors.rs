//! Normal errors that are correlated over space, with any random terms beside them. The rows have the covariance
//! `S + ZΛΛ'Z'`, whose inverse follows from that of the spatial part `S` by Woodbury's identity.

use std::sync::Arc;

use faer::{Mat, MatMut};

use super::dispersion::Dispersion;
use super::effects::{Effects, NewRows};
use super::gls::{GlsProblem, Profile};
use super::grouping::Grouping;
use super::kriging::{Kriging, krige};
use super::laplace::Latent;
use super::places::Places;
use super::{Blup, Correlated, RandomStructure, column, mixed, scale_rows};
use crate::data::eval::Scope;
use crate::error::Result;
use crate::geo::CovarianceModel;
use crate::model::Estimates;
use crate::num::dense::{Cholesky, add_outer};
use crate::num::sparse::SparseCholesky;
use crate::num::vector::{add_scaled, dot};
use crate::progress::Progress;
use crate::report::Note;

/// The covariance `S` of errors over space, with their nugget.
pub trait SpatialCovariance: Send + Sync {
    fn places(&self) -> &Places;

    /// One covariance model that all blocks share, or one for each.
    fn models(&self) -> &[CovarianceModel];

    /// `S^-1` times the columns.
    fn precision_times(&self, columns: &Mat<f64>) -> Mat<f64>;

    /// The diagonal of `S^-1`.
    fn precisions(&self) -> Vec<f64>;

    /// The errors made independent and of variance 1.
    fn decorrelate(&self, errors: &[f64], progress: &Progress) -> Result<Vec<f64>>;

    /// The best linear predictor of each error without its nugget.
    fn signal(&self, errors: &[f64]) -> Vec<f64>;

    fn kriging(&self, columns: &Mat<f64>) -> Kriging<'_>;

    fn model_of(&self, block: usize) -> &CovarianceModel {
        &self.models()[block % self.models().len()]
    }

    /// The mean over the blocks.
    fn nugget(&self) -> f64 {
        self.models().iter().map(|model| model.vgm.nugget).sum::<f64>() / self.models().len() as f64
    }
}

/// The mixed model equations in dense form, with the random terms absorbed.
pub struct Absorbed {
    pub lambdas: Vec<Mat<f64>>,
    /// `Z'S^-1 [Z Q e]`.
    pub sums: Mat<f64>,
    /// The Cholesky factor `L` of `M = Λ'Z'S^-1 ZΛ + I`.
    root: Cholesky,
    /// `L^-1 Λ'Z'S^-1 [Q e]`.
    explained: Mat<f64>,
    pub profile: Profile,
}

impl Absorbed {
    /// From the lower triangle of `[Z Q e]' S^-1 [Z Q e]`, and `log |S|`. `None` where the covariance is singular.
    pub fn new(
        gls: &GlsProblem,
        grouping: &Grouping,
        lambdas: Vec<Mat<f64>>,
        gram: &Mat<f64>,
        log_determinant: f64,
    ) -> Option<Absorbed> {
        let size = grouping.size();
        let sums = Mat::from_fn(size, gram.ncols(), |i, j| gram[(i.max(j), i.min(j))]);
        let scaled = grouping.scale(&lambdas, &sums, true);
        let root = effects_root(grouping, &lambdas, &sums.subcols(0, size).to_owned())?;
        let mut explained = scaled.get(.., size..).to_owned();
        root.whiten(explained.as_mut());
        let mut left = gram.get(size.., size..).to_owned();
        add_outer(&mut left, -1.0, explained.transpose());
        let profile = gls.profile(left, log_determinant + root.log_determinant())?;
        Some(Absorbed { lambdas, sums, root, explained, profile })
    }

    /// Takes the transpose of `S^-1 [Z Q e]` to that of `[U a]`. REML's projection is `P = S^-1 - UU'`, of which the
    /// columns of the random terms alone give `V^-1`; and `Py` is a multiple of `a`.
    pub fn orthonormalize(&self, grouping: &Grouping, rows: MatMut<f64>) {
        let (mut random, mut fixed) = rows.split_at_row_mut(grouping.size());
        if grouping.size() > 0 {
            let mut scaled = grouping.scale(&self.lambdas, &random.to_owned(), true);
            self.root.whiten(scaled.as_mut());
            fixed -= self.explained.transpose() * &scaled;
            random.copy_from(scaled);
        }
        self.profile.root.whiten(fixed);
    }

    pub fn into_fit(self, covariance: Box<dyn SpatialCovariance>, grouping: &Arc<Grouping>) -> SpatialFit {
        let errors = SpatialErrors::new(covariance.into(), grouping, self.lambdas, &self.root);
        SpatialFit { errors, profile: self.profile }
    }
}

/// The Cholesky factor of `M = Λ'Z'S^-1 ZΛ + I`, from `Z'S^-1 Z`.
pub fn effects_root(grouping: &Grouping, lambdas: &[Mat<f64>], sums: &Mat<f64>) -> Option<Cholesky> {
    let mut own = grouping.scale(lambdas, &grouping.scale(lambdas, sums, true).transpose().to_owned(), true);
    (0..own.nrows()).for_each(|i| own[(i, i)] += 1.0);
    Cholesky::new(own)
}

/// A row's error when it is predicted from all others, over its standard deviation with that row left out. `error` and
/// `precision` are its entries of `Py / sqrt(y'Py)` and of the diagonal of `P`.
pub fn deletion_residual(error: f64, precision: f64, df: f64) -> f64 {
    let share = error * error / precision;
    (share * (df - 1.0) / (1.0 - share).max(1e-12)).sqrt().copysign(error)
}

pub struct SpatialFit {
    pub errors: SpatialErrors,
    pub profile: Profile,
}

impl SpatialFit {
    /// The fit at its estimates, and a note if a random term is singular. `parameters` counts those of the covariance.
    pub(super) fn conclude(
        self,
        gls: &GlsProblem,
        estimates: &Estimates,
        parameters: usize,
        progress: &Progress,
    ) -> Result<(Correlated, Option<Note>)> {
        let SpatialFit { errors, profile } = self;
        let residuals = gls.residuals_from(&gls.predictor(&estimates.solution, progress)?);
        let decorrelated = errors.covariance.decorrelate(&errors.spatial_errors(&residuals), progress)?;
        let (tables, singular) = match errors.effects.grouping.size() {
            0 => (Vec::new(), None),
            _ => {
                let weighted = errors.covariance.precision_times(&column(&residuals));
                mixed::describe(&errors.effects, &weighted, gls.scale(&profile), false)
            }
        };
        let mut fit = gls.conclude(&profile, &estimates.solution, Box::new(errors), parameters, progress)?;
        // As in nlme, a restricted likelihood is of the residuals' contrasts, and BIC counts those.
        fit.likelihood.iter_mut().for_each(|likelihood| likelihood.n = gls.df() as usize);
        fit.random.decorrelated = Some(decorrelated);
        fit.tables = tables;
        Ok((fit, singular))
    }
}

pub struct SpatialErrors {
    pub covariance: Arc<dyn SpatialCovariance>,
    /// The factor of these effects is under `S^-1`, but their weights are all 1, so they are given `S^-1 y` for `y`.
    pub effects: Effects,
    /// The dispersion, with its parameters.
    pub dispersion: Option<(Dispersion, Vec<f64>)>,
}

impl SpatialErrors {
    /// `root` is the [`effects_root`].
    pub fn new(
        covariance: Arc<dyn SpatialCovariance>,
        grouping: &Arc<Grouping>,
        lambdas: Vec<Mat<f64>>,
        root: &Cholesky,
    ) -> SpatialErrors {
        let products = Arc::new(grouping.products(vec![1.0; covariance.places().rows()].into()));
        let effects = Effects { grouping: grouping.clone(), lambdas, factor: SparseCholesky::dense(root), products };
        SpatialErrors { covariance, effects, dispersion: None }
    }

    /// Kriging gives errors of the typical size, so each new row's is scaled to its own.
    fn krige(&self, columns: &dyn Fn() -> Result<Mat<f64>>, if_unplaced: &str, scope: &Scope) -> Result<Blup> {
        let mut blup = krige(&*self.covariance, columns, if_unplaced, scope)?;
        let Some((dispersion, parameters)) = &self.dispersion else { return Ok(blup) };
        // The trend alone does not need the dispersion's columns.
        let deviations = match dispersion.deviations(parameters, scope) {
            Err(_) if blup.values.is_none() => vec![f64::NAN; scope.rows()],
            deviations => deviations?,
        };
        blup.values = blup.values.map(|values| scale_rows(values, &deviations));
        for variances in [&mut blup.variances, &mut blup.unobserved_variances] {
            variances.iter_mut().zip(&deviations).for_each(|(variance, own)| *variance *= own * own);
        }
        Ok(blup)
    }

    /// The columns, less the best linear predictor of their random terms.
    pub fn less_effects(&self, columns: Mat<f64>) -> Mat<f64> {
        match self.effects.grouping.size() {
            0 => columns,
            _ => &columns - self.effects.smooth(&self.covariance.precision_times(&columns)),
        }
    }

    /// `ZΛ`.
    fn loadings(&self) -> Mat<f64> {
        let Effects { grouping, lambdas, .. } = &self.effects;
        let mut loadings = Mat::zeros(self.covariance.places().rows(), grouping.size());
        for (term, lambda) in grouping.terms.iter().zip(lambdas) {
            for (row, values) in (&term.values * lambda).row_iter().enumerate() {
                loadings.row_mut(row).subcols_mut(term.start(row), term.width()).copy_from(values);
            }
        }
        loadings
    }
}

impl RandomStructure for SpatialErrors {
    /// Each row's standardized error of prediction from all the others. Whitening would depend on the rows' order.
    fn conditional_residuals(&self, columns: Mat<f64>) -> (Mat<f64>, Vec<f64>) {
        let weighted = self.covariance.precision_times(&self.loadings()).transpose().to_owned();
        let solved = self.effects.factor.solve(&weighted);
        let deviation =
            |(row, own): (usize, f64)| (own - dot(weighted.col_as_slice(row), solved.col_as_slice(row))).sqrt().recip();
        let deviations: Vec<f64> = self.covariance.precisions().into_iter().enumerate().map(deviation).collect();
        let residuals = self.covariance.precision_times(&self.less_effects(columns));
        (scale_rows(residuals, &deviations), vec![0.0; deviations.len()])
    }

    fn blup(&self, columns: &dyn Fn() -> Result<Mat<f64>>, scope: &Scope) -> Result<Blup> {
        let size = self.effects.grouping.size();
        if size == 0 {
            return self.krige(columns, "is the trend alone", scope);
        }
        let NewRows { entries, mut unobserved_variances, note } = self.effects.new_rows(scope)?;
        let columns = columns()?;
        let both = || Ok(faer::concat![[self.loadings(), &columns]]);
        let kriged = self.krige(&both, "has no spatial part", scope)?;
        add_scaled(&mut unobserved_variances, 1.0, &kriged.unobserved_variances);
        let notes = kriged.note.into_iter().chain(note);
        let note = notes.reduce(|a, b| Note { message: format!("{}; {}", a.message, b.message), ..a });
        if kriged.values.is_none() && entries.iter().all(Vec::is_empty) {
            return Ok(Blup { values: None, variances: Vec::new(), unobserved_variances, note });
        }
        // Kriging carries some of the neighbours' random effects to a new row, so only the rest is to be added.
        let values = kriged.values.unwrap_or_else(|| Mat::zeros(entries.len(), size + columns.ncols()));
        let mut rest = -values.subcols(0, size).transpose();
        entries.iter().enumerate().for_each(|(row, own)| own.iter().for_each(|&(i, z)| rest[(i, row)] += z));
        let solved = self.effects.factor.solve(&rest);
        let variance = |row: usize| {
            kriged.variances.get(row).unwrap_or(&0.0) + dot(rest.col_as_slice(row), solved.col_as_slice(row))
        };
        let values = values.get(.., size..) + rest.transpose() * self.modes(&self.effects, &columns);
        Ok(Blup {
            values: Some(values),
            variances: (0..entries.len()).map(variance).collect(),
            unobserved_variances,
            note,
        })
    }

    fn effects(&self) -> Option<&Effects> {
        Some(&self.effects)
    }

    fn modes(&self, effects: &Effects, columns: &Mat<f64>) -> Mat<f64> {
        effects.modes(&self.covariance.precision_times(columns))
    }

    fn error_variance(&self) -> f64 {
        self.covariance.nugget()
    }

    fn variance_ratios(&self, scope: &Scope) -> Result<Vec<f64>> {
        let Some((dispersion, parameters)) = &self.dispersion else { return Ok(vec![1.0; scope.rows()]) };
        Ok(dispersion.deviations(parameters, scope)?.iter().map(|own| own * own).collect())
    }

    fn spatial_errors(&self, errors: &[f64]) -> Vec<f64> {
        self.less_effects(column(errors)).col_as_slice(0).to_vec()
    }

    fn spatial_part(&self, errors: &[f64]) -> Option<Vec<f64>> {
        let spatial = self.spatial_errors(errors);
        let mut explained = self.covariance.signal(&spatial);
        add_scaled(&mut explained, 1.0, errors);
        add_scaled(&mut explained, -1.0, &spatial);
        Some(explained)
    }

    fn covariance_model(&self) -> Option<&CovarianceModel> {
        // Where the blocks' models differ, the one of median sill stands for all.
        let mut models: Vec<&CovarianceModel> = self.covariance.models().iter().collect();
        models.sort_by(|a, b| a.vgm.sill().total_cmp(&b.vgm.sill()));
        models.get(models.len() / 2).copied()
    }
}
