//! A model as a record of parts, and the one function that picks the solver for a combination of them.

use std::sync::Arc;

use super::kinds::{self, ModelKind};
use super::{
    Adjustment, Coordinates, Correlation, Family, Model, SpatialOptions, Spec, TrialOptions, correlated, dose, glm,
    lasso, lm, nls, ridge,
};
use crate::data::Dataset;
use crate::data::eval::Scope;
use crate::error;
use crate::error::{Error, ErrorKind, Result};
use crate::lang::Expr;

/// The parts of a model. `lm`, `glm`, `lmer` and the other kinds are presets of this record.
#[derive(Clone, Debug, PartialEq)]
pub struct Parts {
    /// The preset, whose verb writes the model's statement.
    pub kind: &'static ModelKind,
    pub family: Family,
    /// The starting values and the bounds, where the right side is a curve in parameters and not a sum of terms.
    pub curve: Option<nls::StartAndBounds>,
    /// The shape and the fixed asymptotes, where that curve is a dose-response curve and the right side its dose.
    pub dose: Option<dose::DoseOptions>,
    pub penalty: Option<Penalty>,
    pub has_random_terms: bool,
    /// Whether the formula has a term `s(x)`. Each fit reads this from its formula anew.
    pub has_smooths: bool,
    /// Whether the formula has factors after a bar. Each fit reads this from its formula anew.
    pub has_absorbed: bool,
    pub covariance: Option<ResidualCovariance>,
    pub correlation: Option<Correlation>,
    /// The one-sided formula in which the log of the residual standard deviation, or of the family's dispersion, is linear.
    pub dispersion: Option<Expr>,
    /// The one-sided formula in which the log odds of an extra zero are linear.
    pub zero: Option<Expr>,
    /// Whether standard errors and degrees of freedom are Kenward and Roger's.
    pub is_kenward_roger: bool,
    /// Whether variances are estimated by REML.
    pub is_restricted: bool,
    /// Whether a large problem is denied the approximation that would make it quick.
    pub is_exact: bool,
    pub standard_errors: StandardErrors,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Penalty {
    /// Jeffreys' prior, which removes the first-order bias.
    Firth,
    /// An L2 penalty. With no `lambda`, generalized cross-validation chooses one.
    Ridge { lambda: Option<f64> },
    /// An L1 penalty, mixed with an L2 penalty if `alpha` is below 1. With no `lambda`, cross-validation chooses one.
    Lasso { alpha: f64, lambda: Option<f64>, seed: u64 },
}

/// How the residuals are correlated.
#[derive(Clone, Debug, PartialEq)]
pub enum ResidualCovariance {
    Spatial(SpatialOptions),
    FieldTrial(TrialOptions),
}

#[derive(Clone, Debug, PartialEq)]
pub enum StandardErrors {
    Classical,
    /// Heteroscedasticity-consistent: HC0 to HC3.
    Robust(&'static str),
    /// By one key, or by the two of `c(a, b)`.
    Clustered(Expr),
    /// Consistent under autocorrelation too. With no `order`, the rows are in the order of time.
    NeweyWest {
        order: Option<Expr>,
        lag: Option<usize>,
    },
}

type Solver = fn(&Spec, &Arc<Dataset>, &Scope) -> Result<Model>;

impl Penalty {
    /// The size of the penalty, if one was given.
    pub fn lambda(self) -> Option<f64> {
        match self {
            Penalty::Firth => None,
            Penalty::Ridge { lambda } | Penalty::Lasso { lambda, .. } => lambda,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Penalty::Firth => "Firth's penalty",
            Penalty::Ridge { .. } => "a ridge penalty",
            Penalty::Lasso { .. } => "a lasso penalty",
        }
    }
}

impl Parts {
    /// Normal, independent errors about a sum of terms, under the name of this kind.
    pub fn of(kind: &'static ModelKind) -> Parts {
        Parts {
            kind,
            family: Family::GAUSSIAN,
            curve: None,
            dose: None,
            penalty: None,
            has_random_terms: false,
            has_smooths: false,
            has_absorbed: false,
            covariance: None,
            correlation: None,
            dispersion: None,
            zero: None,
            is_kenward_roger: false,
            is_restricted: false,
            is_exact: false,
            standard_errors: StandardErrors::Classical,
        }
    }

    pub fn linear() -> Parts {
        Parts::of(&kinds::LM)
    }

    pub fn nonlinear(settings: nls::StartAndBounds) -> Parts {
        Parts { curve: Some(settings), ..Parts::of(&kinds::NLS) }
    }

    /// What each part that departs from a linear model is called.
    pub(super) fn departures(&self) -> Vec<String> {
        let others = [
            self.curve.as_ref().map(|_| "a nonlinear curve"),
            self.penalty.map(Penalty::name),
            self.has_random_terms.then_some("random terms"),
            self.covariance.as_ref().map(|_| "a spatial covariance"),
            self.correlation.as_ref().map(|_| "`correlation =`"),
            self.dispersion.as_ref().map(|_| "`dispersion =`"),
            self.zero.as_ref().map(|_| "`zero =`"),
            self.has_robust_errors().then_some("robust standard errors"),
        ];
        let family = (!self.family.is_linear()).then(|| format!("the {} family", self.family.name()));
        others.into_iter().flatten().map(String::from).chain(family).collect()
    }

    /// The solver for these parts. A combination with no solver is refused by their names, never fitted as something
    /// else.
    pub(super) fn solver(&self) -> Result<Solver> {
        if self.has_absorbed {
            return super::absorbed::require_other_parts(self).map(|()| super::absorbed::fit as Solver);
        }
        if self.has_smooths {
            return self.smooth_solver();
        }
        self.with_parameter_terms(self.family)?;
        if self.family.is_ordinal() && self.has_robust_errors() {
            let error = error!("no fit combines robust standard errors with the ordinal family");
            return Err(error.hint("give the clusters a random term in glmer(), or use bootstrap(cluster =)"));
        }
        let count = self.departures().len();
        // The terms of a family's parameters count with the family.
        let of_family = 1 + usize::from(self.dispersion.is_some()) + usize::from(self.zero.is_some());
        let is_alone = count == 1;
        let is_alone_with_family = count == 1 + if self.family.is_linear() { 0 } else { of_family };
        let is_firth = self.penalty == Some(Penalty::Firth);
        let of_covariance = [self.has_random_terms, self.correlation.is_some(), self.dispersion.is_some()];
        let covariances = of_covariance.into_iter().filter(|&has| has).count();
        Ok(match &self.covariance {
            None if count == covariances && self.has_dependent_rows() => correlated::fit_gaussian,
            None if self.is_restricted && count == usize::from(self.has_robust_errors()) => {
                return Err(error!("no fit combines REML with robust standard errors"));
            }
            Some(ResidualCovariance::FieldTrial(_)) if is_alone => correlated::fit_field,
            // Extra zeros can give a row a negative curvature, which the factor of a spatial covariance cannot take.
            Some(ResidualCovariance::Spatial(_))
                if self.correlation.is_none()
                    && self.zero.is_none()
                    && self.penalty.is_none()
                    && !self.has_robust_errors() =>
            {
                correlated::fit_spatial
            }
            None if self.has_random_terms && is_alone_with_family => correlated::fit_mixed,
            None if self.dose.is_some() && is_alone_with_family => dose::fit,
            None if self.curve.is_some() && is_alone => nls::fit,
            None if self.is_ridge() && is_alone => ridge::fit,
            None if self.is_lasso() && is_alone_with_family && lasso::takes(self.family) => lasso::fit,
            None if is_firth && !self.family.has_fixed_variance() => {
                return Err(error!("Firth's fit is for the binomial and poisson families, not {}", self.family.name()));
            }
            None if is_firth && is_alone_with_family && !self.has_parameter_terms() => glm::fit,
            // Asked for by name, even the Gaussian family reports deviances.
            None if *self.kind == kinds::GLM
                && self.is_plain()
                && !(self.has_parameter_terms() && self.has_robust_errors()) =>
            {
                glm::fit
            }
            None if count == usize::from(self.has_robust_errors()) => lm::fit,
            _ => return Err(error!("no fit combines {}", self.departures().join(" with "))),
        })
    }

    /// The solver of the other parts, if it can take smooths.
    fn smooth_solver(&self) -> Result<Solver> {
        let others = Parts { has_smooths: false, ..self.clone() };
        let is_by_ml = self.family.is_linear() && self.has_dependent_rows() && !self.is_restricted;
        let obstacle = match () {
            _ if self.curve.is_some() || self.penalty.is_some() || self.covariance.is_some() => {
                others.departures().join(" and ")
            }
            _ if self.is_kenward_roger => "Kenward and Roger's method".into(),
            _ if is_by_ml => {
                let error = error!("no fit combines a smooth with method = \"ML\"");
                return Err(
                    error.hint("use lm() or lmer() without `method`; compare() and anova() take that fit as it is")
                );
            }
            _ if others.is_least_squares() => return Ok(super::smooth::fit),
            _ => return others.solver(),
        };
        Err(error!("no fit combines a smooth with {obstacle}").hint("for a curve with no penalty, write ns(x, 4)"))
    }

    pub fn verb(&self) -> &'static str {
        self.kind.verb
    }

    /// The error for a question that this model cannot answer: `why` completes "a fit by lm".
    pub fn refusal(&self, why: &str, instead: &str) -> Error {
        let family = self.named_family().map(|family| format!(" with the {} family", family.name()));
        error!("a fit by {}{} {why}", self.verb(), family.unwrap_or_default()).hint(instead).kind(ErrorKind::Refused)
    }

    /// The model's description in a word or two, for tables of models.
    pub fn label(&self) -> String {
        (self.kind.label)(self)
    }

    /// The family, if the model's statement names one.
    pub fn named_family(&self) -> Option<Family> {
        Some(self.family).filter(|family| !family.is_linear() || *self.kind == kinds::GLM)
    }

    /// Whether the fit estimates a covariance of the rows: from groups, places, times or a dispersion.
    pub fn has_dependent_rows(&self) -> bool {
        self.has_random_terms || self.covariance.is_some() || self.has_structured_errors() || self.is_restricted
    }

    /// Whether a parameter of the family has a linear predictor.
    pub fn has_parameter_terms(&self) -> bool {
        self.zero.is_some() || (self.dispersion.is_some() && !self.family.is_linear())
    }

    /// A family with the extra zeros and the dispersion's terms that these parts ask for.
    pub(super) fn with_parameter_terms(&self, mut family: Family) -> Result<Family> {
        let name = family.name();
        let refusal =
            |argument: &str, hint: &str| error!("no fit combines `{argument} =` with the {name} family").hint(hint);
        if self.zero.is_some() {
            let hint =
                "extra zeros are for poisson, negbin, binomial and betabinomial; beta takes exact zeros as they are";
            family = family.with_zeros().ok_or_else(|| refusal("zero", hint))?;
        }
        if self.dispersion.is_some() {
            let hint = "it has no dispersion that a likelihood estimates; for counts use negbin or betabinomial";
            family = family.with_terms("dispersion").ok_or_else(|| refusal("dispersion", hint))?;
        }
        Ok(family)
    }

    /// Whether normal errors are correlated in time, or have a dispersion.
    pub fn has_structured_errors(&self) -> bool {
        self.correlation.is_some() || (self.dispersion.is_some() && self.family.is_linear())
    }

    pub fn has_robust_errors(&self) -> bool {
        self.standard_errors != StandardErrors::Classical
    }

    pub fn cluster(&self) -> Option<&Expr> {
        if let StandardErrors::Clustered(cluster) = &self.standard_errors { Some(cluster) } else { None }
    }

    /// The columns that the standard errors need: the clusters, or the time.
    pub fn standard_error_keys(&self) -> Vec<&Expr> {
        match &self.standard_errors {
            StandardErrors::Clustered(cluster) => cluster.items(),
            StandardErrors::NeweyWest { order, .. } => Vec::from_iter(order),
            _ => Vec::new(),
        }
    }

    pub fn is_ridge(&self) -> bool {
        matches!(self.penalty, Some(Penalty::Ridge { .. }))
    }

    pub fn is_lasso(&self) -> bool {
        matches!(self.penalty, Some(Penalty::Lasso { .. }))
    }

    /// Whether a penalty shrinks the coefficients toward zero, so that there may be more of them than rows.
    pub fn is_shrunk(&self) -> bool {
        self.is_ridge() || self.is_lasso()
    }

    /// Whether the data choose the size of the penalty.
    pub fn has_tuned_penalty(&self) -> bool {
        self.is_shrunk() && self.penalty.and_then(Penalty::lambda).is_none()
    }

    /// Whether the rows are independent and the terms unpenalized, as in `lm` and `glm`.
    pub fn is_plain(&self) -> bool {
        self.curve.is_none() && self.penalty.is_none() && !self.has_smooths && !self.has_dependent_rows()
    }

    /// Whether the coefficients are those of ordinary or weighted least squares on the terms.
    pub fn is_least_squares(&self) -> bool {
        self.is_plain() && self.named_family().is_none()
    }

    pub fn spatial(&self) -> Option<&SpatialOptions> {
        if let Some(ResidualCovariance::Spatial(options)) = &self.covariance { Some(options) } else { None }
    }

    pub fn trial(&self) -> Option<&TrialOptions> {
        if let Some(ResidualCovariance::FieldTrial(options)) = &self.covariance { Some(options) } else { None }
    }

    pub fn coordinates(&self) -> Option<&Coordinates> {
        self.spatial().map(|options| &options.coordinates).or(self.trial().map(|options| &options.coordinates))
    }

    /// The keys of groups that are independent of each other within the one fit.
    pub fn independent_by(&self) -> Option<&Expr> {
        self.spatial().map(|options| &options.by).or(self.trial().map(|options| &options.by))?.as_ref()
    }

    /// These parts under maximum likelihood, for rows from which a trial's outliers are gone already.
    pub fn unrestricted(&self) -> Parts {
        let mut parts = Parts { is_restricted: false, is_kenward_roger: false, ..self.clone() };
        if let Some(ResidualCovariance::FieldTrial(options)) = &mut parts.covariance {
            (options.adjustment, options.outliers) = (Adjustment::Likelihood, f64::INFINITY);
        }
        parts
    }

    /// These parts under another family, keeping any random terms or spatial covariance, and such terms of its
    /// parameters as it can have.
    pub fn with_family(&self, family: Family) -> Parts {
        match self.kind.with_family {
            Some(verb) if let Some(kind) = kinds::find(verb) => Parts {
                kind,
                family: if self.has_dependent_rows() { family.with_random_effects() } else { family },
                is_restricted: false,
                is_kenward_roger: false,
                penalty: self.penalty.filter(|_| self.is_lasso()),
                dispersion: self.dispersion.clone().filter(|_| family.with_terms("dispersion").is_some()),
                zero: self.zero.clone().filter(|_| family.with_zeros().is_some()),
                ..self.clone()
            },
            _ => Parts { family, ..Parts::of(&kinds::GLM) },
        }
    }

    /// These parts for a censored response. A linear model becomes the Gaussian fit of such, by maximum likelihood.
    pub(super) fn for_censoring(&self) -> Result<Parts> {
        let is_linear = self.family.is_linear() && self.kind.with_family.is_some() && self.penalty.is_none();
        if is_linear && self.correlation.is_none() && self.trial().is_none() && !self.is_kenward_roger {
            return Ok(self.with_family(Family::CENSORED_GAUSSIAN));
        }
        let link = (!self.family.has_default_link()).then(|| format!("the {} link", self.family.link.name()));
        let method = self.is_kenward_roger.then(|| "Kenward and Roger's method".to_owned());
        let parts: Vec<String> = self.departures().into_iter().chain(link).chain(method).collect();
        let error = error!("no fit combines a censored response with {}", parts.join(" and "));
        Err(error.hint("use glm() or glmer(), with family = gaussian, weibull, lognormal or loglogistic"))
    }

    /// A spatial model of this family, with the default covariance over these coordinates.
    pub fn with_spatial_covariance(&self, coordinates: Coordinates) -> Parts {
        let covariance = Some(ResidualCovariance::Spatial(SpatialOptions::usual(coordinates)));
        Parts { family: self.family, covariance, is_restricted: self.family.is_linear(), ..Parts::of(&kinds::SPATIAL) }
    }

    /// What a row must have beyond the variables of the formula.
    pub(super) fn needs(&self) -> Vec<&Expr> {
        let coordinates = self.coordinates().into_iter().flat_map(|coordinates| &coordinates.axes);
        let groups = self.independent_by().into_iter().flat_map(Expr::items);
        let series = self.correlation.iter().flat_map(|own| own.subject.iter().chain([&own.time]));
        self.standard_error_keys().into_iter().chain(series).chain(coordinates).chain(groups).collect()
    }
}
