//! The effects of the absorbed factors in a fitted model: their table, and their part in predictions and leverage.

use std::sync::Arc;

use super::factors::{Codes, Factor, Factors};
use super::projection::Projection;
use super::within::{Centring, Within, predictor};
use crate::data::eval::Scope;
use crate::data::{Dataset, Rows};
use crate::design::Design;
use crate::error;
use crate::error::{Result, counted, listing};
use crate::lang::Expr;
use crate::model::{Linearized, Model};
use crate::num::vector::add_scaled;
use crate::progress::Progress;
use crate::report::{Deferred, Field, Note, Table};

/// Leverage needs the inverse of the Schur complement, which past this many levels takes too long.
const MOST_INVERTED: usize = 3_000;

pub struct Absorbed {
    projection: Arc<Projection>,
    /// The projection with its Schur complement factored, where that can be done.
    factored: Deferred<Arc<Projection>>,
    centring: Arc<Centring>,
    /// The effect of each level. They average zero over the rows, under the weights of the last regression.
    effects: Arc<Vec<f64>>,
    /// The number of effects that the data determine, less the one that the intercept stands for.
    pub df: usize,
}

impl Absorbed {
    pub(super) fn new(projection: Projection, centring: Arc<Centring>, effects: Vec<f64>, df: usize) -> Absorbed {
        let projection = Arc::new(projection);
        let own = projection.clone();
        let factored = Deferred::new(move |progress| match own.is_factored() {
            true => Ok(own.clone()),
            false => Projection::new(&own.factors, own.weights.clone(), MOST_INVERTED, progress).map(Arc::new),
        });
        Absorbed { projection, factored, centring, effects: effects.into(), df }
    }

    pub(super) fn factors(&self) -> &Arc<Factors> {
        &self.projection.factors
    }

    /// Each factor as the formula writes it, with its level in each row of the sample and its number of levels.
    pub fn levels(&self) -> impl Iterator<Item = (&Expr, &[u32], usize)> {
        self.factors().all.iter().map(|factor| (&factor.written, &factor.codes[..], factor.levels().count()))
    }

    /// For each row of the sample, whether each of its levels occurs in some row that `is_among` those to fit.
    pub fn has_levels_of(&self, is_among: impl Fn(usize) -> bool) -> Vec<bool> {
        let mut has_all = vec![true; self.factors().largest().codes.len()];
        for Factor { codes, limits, .. } in &self.factors().all {
            let mut is_seen = vec![false; limits.len()];
            codes.iter().enumerate().for_each(|(row, &level)| is_seen[level as usize] |= is_among(row));
            has_all.iter_mut().zip(codes.iter()).for_each(|(has, &level)| *has &= is_seen[level as usize]);
        }
        has_all
    }

    /// The columns that the factors are made of.
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.factors().all.iter().flat_map(|factor| &factor.sources).flat_map(Expr::names)
    }

    /// The factors with their numbers of levels, as `firm (30 levels), year (8 levels)`.
    pub fn described(&self) -> String {
        let described = |factor: &Factor| format!("{} ({})", factor.name(), counted(factor.levels().count(), "level"));
        listing(self.factors().all.iter().map(described), 8)
    }

    /// The effects that the correction of clustered errors counts: as in fixest, those not nested in any `clusters`.
    pub fn df_beside(&self, clusters: &[&[u32]]) -> usize {
        let crossing = self.factors().all.iter().filter(|own| !clusters.iter().any(|of_row| own.is_nested_in(of_row)));
        crossing.map(|factor| factor.levels().count() - 1).sum()
    }

    /// Takes off a value for each row of the sample what the factors explain of it.
    pub fn sweep(&self, values: &mut [f64], progress: &Progress) -> Result<()> {
        let effects = self.projection.effects_of(values, progress)?;
        self.factors().add_effects(&self.factors().codes(), 0, -1.0, &effects, values);
        Ok(())
    }

    /// The levels in the rows of the scope's dataset. `None` if it names none, and so stands for their average.
    fn codes_in(&self, design: &Design, scope: &Scope) -> Result<Option<Codes>> {
        let has = |name: &str| scope.data.is_some_and(|data: &Dataset| data.find(name).is_some());
        let is_term = |name: &str| {
            let sources = design.variables.iter().map(|variable| &variable.source);
            sources.chain(&design.offsets).any(|source| source.find_name(name).is_some())
        };
        if self.columns().any(|name| has(name) && !is_term(name)) || self.columns().all(has) {
            return self.factors().all.iter().map(|factor| factor.code(scope)).collect::<Result<_>>().map(Some);
        }
        Ok(None)
    }

    pub(super) fn linearize(&self, model: &Model, design: &Arc<Design>, scope: &Scope) -> Result<Linearized> {
        let Some(codes) = self.codes_in(design, scope)? else {
            let message =
                format!("without {}, the rows are at the average absorbed effect", listing(self.columns(), 6));
            scope.note(Note::info("absorbed_averaged", message));
            return Linearized::of_design(design, &model.estimates.solution, scope);
        };
        let (factors, progress) = (self.factors(), scope.progress);
        let matrix = Box::new(design.matrix(scope)?);
        let offset = design.offset(&Rows::All(scope.rows()), scope)?;
        let mut effects = self.effects.to_vec();
        factors.all.iter().for_each(|factor| add_scaled(&mut effects[factor.place.clone()], 1.0, &factor.limits));
        let levels = (&**factors, &codes, &effects[..]);
        let mut predictor = predictor(&*matrix, &model.estimates.solution, levels, offset.as_deref(), progress)?;
        let unlinked = self.blank_unlinked(&codes, &mut predictor, progress)?;
        if unlinked > 0 {
            let message =
                format!("{} cannot be predicted: the data do not link those levels", counted(unlinked, "row"));
            scope.note(Note::warning("not_estimable", message));
        }
        Ok(Linearized { predictor, gradient: Box::new(Within::new(matrix, codes, self.centring.clone())) })
    }

    /// Makes the predictor NaN where the sum of a row's effects is not estimable, and counts those rows. Arbitrary
    /// effects and their estimate from the sample's rows differ by a null vector, on which such a row is not zero.
    fn blank_unlinked(&self, codes: &Codes, predictor: &mut [f64], progress: &Progress) -> Result<usize> {
        const ROUNDING: f64 = 1e-6;
        let factors = self.factors();
        if self.df == factors.all.iter().map(|factor| factor.levels().count() - 1).sum::<usize>() {
            return Ok(0);
        }
        let mut null: Vec<f64> = (0..factors.size()).map(|level| ((level * level) as f64).sin()).collect();
        let mut values = vec![0.0; factors.largest().codes.len()];
        factors.add_effects(&factors.codes(), 0, 1.0, &null, &mut values);
        add_scaled(&mut null, -1.0, &self.projection.effects_of(&values, progress)?);
        let mut gaps = vec![0.0; predictor.len()];
        factors.add_effects(codes, 0, 1.0, &null, &mut gaps);
        let unlinked = predictor.iter_mut().zip(gaps).filter(|(eta, gap)| eta.is_finite() && gap.abs() > ROUNDING);
        Ok(unlinked.map(|(eta, _)| *eta = f64::NAN).count())
    }

    /// What the effects add to the variance of each row's predictor, in units of the scale. The intercept holds the
    /// variance of their average.
    fn variances(&self, codes: &Codes, progress: &Progress) -> Result<Option<Vec<f64>>> {
        let of_average = self.projection.total_weight().recip();
        let variances = self.factored.get(progress)?.variances(codes, progress)?;
        Ok(variances.map(|all| all.into_iter().map(|variance| variance - of_average).collect()))
    }

    /// What the effects add to the leverage of each row of the sample.
    pub(in crate::model) fn leverage(&self, progress: &Progress) -> Result<Vec<f64>> {
        let too_many = || {
            let error = error!("absorbed factors have no leverage where the smaller have over {MOST_INVERTED} levels");
            error.hint("plot the residuals, and use vcov = \"HC1\" or cluster =").kind(error::ErrorKind::Refused)
        };
        let variances = self.variances(&self.factors().codes(), progress)?.ok_or_else(too_many)?;
        Ok(variances.iter().enumerate().map(|(row, variance)| variance * self.projection.weight(row)).collect())
    }

    /// Widens the standard errors of predictions, on new rows or on the model's own, by the error of their effects.
    pub(in crate::model) fn widen(
        &self,
        model: &Model,
        new: Option<&Scope>,
        errors: &mut [f64],
        progress: &Progress,
    ) -> Result<Option<Note>> {
        let codes = match new {
            Some(scope) => self.codes_in(model.design()?, scope)?,
            None => Some(self.factors().codes()),
        };
        let Some(codes) = codes else { return Ok(None) };
        let why = if model.spec.parts.has_robust_errors() {
            "have no robust standard errors"
        } else if let Some(variances) = self.variances(&codes, progress)? {
            let widened = |(error, variance): (&mut f64, f64)| {
                *error = (*error * *error + model.estimates.scale * variance).sqrt();
            };
            errors.iter_mut().zip(variances).for_each(widened);
            return Ok(None);
        } else {
            "are too many for standard errors"
        };
        errors.fill(f64::NAN);
        let message = format!("the absorbed effects {why}, so a prediction at given levels has no interval");
        Ok(Some(Note::info("absorbed_errors", message)))
    }

    /// The first factor carries the constant, and each other is measured from its first level.
    pub(super) fn table(&self, intercept: f64) -> Table {
        let (factors, effects) = (self.factors().clone(), self.effects.clone());
        let fields = move |most: usize| {
            let of = |factor: &Factor, level: usize| effects[factor.place.start + level];
            let reference = |factor: &Factor| factor.levels().next().map_or(0.0, |level| of(factor, level));
            let constant = intercept + factors.all[1..].iter().map(reference).sum::<f64>();
            let (mut groups, mut levels, mut estimates) = (Vec::new(), Vec::new(), Vec::new());
            for (index, factor) in factors.all.iter().enumerate() {
                let shift = if index == 0 { constant } else { -reference(factor) };
                levels.extend(factor.levels().take(most).map(|level| factor.label(level)));
                estimates.extend(factor.levels().take(most).map(|level| of(factor, level) + shift));
                groups.resize(levels.len(), factor.name());
            }
            let fields =
                [Field::texts("group", groups), Field::texts("level", levels), Field::numbers("estimate", estimates)];
            Vec::from(fields.map(Field::hidden))
        };
        Table::new("absorbed", fields(1)).excerpt_of(move |_| Ok(fields(usize::MAX)))
    }
}
