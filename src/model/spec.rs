//! What was asked for: enough to fit the model again, on the same rows or on others.

use std::sync::Arc;

use super::{
    Adjustment, Coordinates, Family, Iteration, Model, SearchPath, SpatialOptions, TrialOptions, correlated, glm, lm,
    nls, ridge,
};
use crate::data::Dataset;
use crate::data::eval::{Environment, Scope};
use crate::error::Result;
use crate::geo::Shape;
use crate::lang::{Arg, Expr, Node};
use crate::progress::Progress;
use crate::report::Note;

#[derive(Clone)]
pub struct Spec {
    pub kind: Kind,
    pub formula: Expr,
    pub weights: Option<Expr>,
    pub subset: Option<Expr>,
    /// Numbers of rows to leave out, in rising order.
    pub excluded: Vec<usize>,
    /// What must be present in a row beyond the formula's variables, so that the fit shares its rows with a larger one.
    pub complete: Vec<Expr>,
    /// Of confidence intervals.
    pub level: f64,
    /// The stored values that its expressions may name.
    pub environment: Arc<dyn Environment>,
    /// The search that chose its terms, if one did.
    pub search: Option<Arc<SearchPath>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Lm {
        errors: Errors,
    },
    Glm {
        family: Family,
        firth: bool,
    },
    Nls(nls::Limits),
    /// With no `lambda`, it is chosen by generalized cross-validation.
    Ridge {
        lambda: Option<f64>,
    },
    Mixed {
        family: Option<Family>,
        is_restricted: bool,
    },
    Spatial(SpatialOptions),
    Field(TrialOptions),
}

/// How a linear model's standard errors are estimated.
#[derive(Clone, Debug, PartialEq)]
pub enum Errors {
    Classical,
    /// One of [`super::HC_TYPES`].
    Robust(&'static str),
    Clustered(Expr),
}

impl Kind {
    pub const LM: Kind = Kind::Lm { errors: Errors::Classical };

    pub fn verb(&self) -> &'static str {
        match self {
            Kind::Lm { .. } => "lm",
            Kind::Glm { .. } => "glm",
            Kind::Ridge { .. } => "ridge",
            Kind::Nls(_) => "nls",
            Kind::Mixed { family: None, .. } => "lmer",
            Kind::Mixed { .. } => "glmer",
            Kind::Spatial(_) => "spatial",
            Kind::Field(_) => "field",
        }
    }

    /// In a word or two.
    pub fn label(&self) -> String {
        match self {
            Kind::Lm { errors: Errors::Robust(kind) } => format!("lm {kind}"),
            Kind::Lm { errors: Errors::Clustered(_) } => "lm clustered".into(),
            Kind::Glm { family, firth } => {
                let link = if family.link == family.distribution.links()[0] {
                    String::new()
                } else {
                    format!(" {}", family.link.name())
                };
                format!("{}{link}{}", family.name, if *firth { " Firth" } else { "" })
            }
            Kind::Mixed { family: Some(family), .. } | Kind::Spatial(SpatialOptions { family: Some(family), .. }) => {
                format!("{} {}", self.verb(), family.name)
            }
            Kind::Spatial(options) => format!("spatial {}", options.shape.name()),
            Kind::Field(TrialOptions { adjustment: Adjustment::Iterate(_), .. }) => "field iterate".into(),
            _ => self.verb().into(),
        }
    }

    pub fn coordinates(&self) -> Option<&Coordinates> {
        match self {
            Kind::Spatial(SpatialOptions { coordinates, .. }) | Kind::Field(TrialOptions { coordinates, .. }) => {
                Some(coordinates)
            }
            _ => None,
        }
    }

    pub fn independent_by(&self) -> Option<&Expr> {
        match self {
            Kind::Spatial(SpatialOptions { by, .. }) | Kind::Field(TrialOptions { by, .. }) => by.as_ref(),
            _ => None,
        }
    }

    /// The same kind by maximum likelihood, for rows from which a trial's outliers are gone already.
    pub fn unrestricted(&self) -> Kind {
        match self.clone() {
            Kind::Mixed { family, .. } => Kind::Mixed { family, is_restricted: false },
            Kind::Spatial(options) => Kind::Spatial(SpatialOptions { is_restricted: false, ..options }),
            Kind::Field(options) => Kind::Field(TrialOptions {
                adjustment: Adjustment::Likelihood { is_restricted: false },
                outliers: f64::INFINITY,
                ..options
            }),
            other => other,
        }
    }

    pub fn with_family(&self, family: Family) -> Kind {
        match self.clone() {
            Kind::Mixed { .. } => Kind::Mixed { family: Some(family), is_restricted: false },
            Kind::Spatial(options) => {
                Kind::Spatial(SpatialOptions { family: Some(family), is_restricted: false, ..options })
            }
            _ => Kind::Glm { family, firth: false },
        }
    }

    /// What a row must have beyond the variables of the formula.
    pub(super) fn needs(&self) -> Vec<&Expr> {
        match self {
            Kind::Lm { errors: Errors::Clustered(cluster) } => vec![cluster],
            _ => {
                let coordinates = self.coordinates().into_iter().flat_map(|coordinates| &coordinates.axes);
                coordinates.chain(self.independent_by().into_iter().flat_map(Expr::items)).collect()
            }
        }
    }

    fn options(&self) -> Options {
        match self {
            Kind::Lm { errors: Errors::Classical } => Vec::new(),
            Kind::Lm { errors: Errors::Robust(kind) } => vec![("vcov", Some(Expr::text(*kind)))],
            Kind::Lm { errors: Errors::Clustered(cluster) } => vec![("cluster", Some(cluster.clone()))],
            Kind::Glm { family, firth } => {
                vec![("family", Some(family.to_expr())), ("firth", firth.then(|| Node::Logical(true).into()))]
            }
            Kind::Nls(nls::Limits { start, lower, upper }) => {
                let list = |values: &nls::Named| {
                    (!values.is_empty()).then(|| {
                        Expr::call("list", values.iter().map(|(name, value)| Arg::named(name, Expr::number(*value))))
                    })
                };
                vec![("start", list(start)), ("lower", list(lower)), ("upper", list(upper))]
            }
            Kind::Ridge { lambda } => vec![("lambda", lambda.map(Expr::number))],
            Kind::Mixed { family: Some(family), .. } => vec![("family", Some(family.to_expr()))],
            Kind::Mixed { is_restricted, .. } => vec![("method", (!is_restricted).then(|| Expr::text("ML")))],
            Kind::Spatial(options) => spatial_options(options),
            Kind::Field(options) => trial_options(options),
        }
    }
}

type Options = Vec<(&'static str, Option<Expr>)>;

fn spatial_options(options: &SpatialOptions) -> Options {
    let flag = |value: bool| Node::Logical(value).into();
    vec![
        ("coords", Some(options.coordinates.to_expr())),
        ("lonlat", options.coordinates.lonlat.map(|lonlat| Node::Logical(lonlat).into())),
        ("model", (options.shape != Shape::Exponential).then(|| Expr::text(options.shape.name()))),
        ("kappa", if let Shape::Matern(kappa) = options.shape { Some(Expr::number(kappa)) } else { None }),
        ("nugget", (!options.has_nugget).then(|| flag(false))),
        ("anisotropy", options.is_anisotropic.then(|| flag(true))),
        ("by", options.by.clone()),
        ("method", (!options.is_restricted && options.family.is_none()).then(|| Expr::text("ML"))),
        ("family", options.family.map(Family::to_expr)),
    ]
}

fn trial_options(options: &TrialOptions) -> Options {
    let unusual = |value: f64, usual: f64| (value != usual).then(|| Expr::number(value));
    let (method, how, usual) = match options.adjustment {
        Adjustment::Likelihood { is_restricted } => {
            ((!is_restricted).then_some("ml"), Iteration::USUAL, Iteration::USUAL)
        }
        Adjustment::Iterate(how) => (Some("iterate"), how, Iteration::USUAL),
    };
    let keeps_all = options.outliers.is_infinite().then(|| Node::Logical(false).into());
    vec![
        ("coords", Some(options.coordinates.to_expr())),
        ("lonlat", options.coordinates.lonlat.map(|lonlat| Node::Logical(lonlat).into())),
        ("by", options.by.clone()),
        ("method", method.map(Expr::text)),
        ("outliers", keeps_all.or(unusual(options.outliers, TrialOptions::OUTLIERS))),
        ("best", (!options.is_high_best).then(|| Expr::text("low"))),
        ("structures", unusual(options.structures as f64, 1.0)),
        ("lambda", unusual(how.lambda, usual.lambda)),
        ("folds", how.folds.map(|folds| Expr::number(folds as f64))),
        ("tol", unusual(how.tolerance, usual.tolerance)),
        ("max_iter", unusual(how.most_iterations as f64, usual.most_iterations as f64)),
        ("burn_in", unusual(how.burn_in as f64, usual.burn_in as f64)),
        ("seed", unusual(how.seed as f64, usual.seed as f64)),
    ]
}

impl Spec {
    pub const DEFAULT_LEVEL: f64 = 0.95;

    pub fn fit(&self, data: &Arc<Dataset>, progress: &Progress) -> Result<Model> {
        let scope = Scope::new(Some(data), &*self.environment, progress);
        let mut model = match self.kind {
            Kind::Lm { .. } => lm::fit(self, data, &scope)?,
            Kind::Glm { family, firth } => glm::fit(self, family, firth, data, &scope)?,
            Kind::Nls(ref limits) => nls::fit(self, limits, data, &scope)?,
            Kind::Ridge { lambda } => ridge::fit(self, lambda, data, &scope)?,
            Kind::Mixed { family, is_restricted } => correlated::fit_mixed(self, family, is_restricted, data, &scope)?,
            Kind::Spatial(ref options) => correlated::fit_spatial(self, options, data, &scope)?,
            Kind::Field(ref options) => correlated::fit_field(self, options, data, &scope)?,
        };
        model.notes.splice(0..0, scope.take_notes());
        let optimistic =
            "these terms were chosen by looking at the same data, so their p-values and intervals are optimistic";
        model.notes.extend(self.search.as_ref().map(|_| Note::info("selected", optimistic).persisting()));
        // The statement that these point into is gone once the model is kept.
        let Spec { formula, weights, subset, .. } = &mut model.spec;
        [Some(formula), weights.as_mut(), subset.as_mut()]
            .into_iter()
            .flatten()
            .for_each(|expr| *expr = expr.detached());
        Ok(model)
    }

    /// For rows that have been chosen already, on which a condition such as `x > mean(x)` would choose again.
    pub fn without_subset(&self) -> Spec {
        Spec { subset: None, ..self.clone() }
    }

    /// The arguments beyond the formula that differ from their defaults.
    pub fn options(&self) -> Vec<Arg> {
        let level = (self.level != Spec::DEFAULT_LEVEL).then(|| Expr::number(self.level));
        let excluded = (!self.excluded.is_empty())
            .then(|| Expr::vector(self.excluded.iter().map(|&row| Expr::number(row as f64))));
        let options = [
            ("weights", self.weights.clone()),
            ("subset", self.subset.clone()),
            ("exclude", excluded),
            ("complete", (!self.complete.is_empty()).then(|| Expr::vector(self.complete.clone()))),
            ("level", level),
        ];
        self.kind
            .options()
            .into_iter()
            .chain(options)
            .filter_map(|(name, value)| Some(Arg::named(name, value?.detached())))
            .collect()
    }

    /// The statement that fits it.
    pub fn call(&self) -> Expr {
        Expr::call(self.kind.verb(), std::iter::once(self.formula.clone().into()).chain(self.options()))
    }
}
