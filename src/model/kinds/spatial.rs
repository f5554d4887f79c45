//! `spatial`: errors that are correlated over space, with or without a family.

use super::arguments::{
    CONTRASTS, COORDS, EXACT, FAMILY, FORMULA, KAPPA, LONLAT, METHOD, PARAMETER_TERMS, SAMPLE, SEARCH, exact, family,
    groups, is_exact, kappa, logical, parameter_terms, with_parameter_terms,
};
use super::in_r::CHI_SQUARE_FOR_F;
use super::in_r::{numbers, usual_anova};
use super::{Arguments, Grouping, InR, MenuEntry, ModelKind, Options, RCall, RCode, RPrediction, Roles};
use crate::design::is_random;
use crate::error::Result;
use crate::geo::{Geometry, SHAPE_NAMES, Shape};
use crate::lang::{Arg, Example, Expr, Node, Op, Param, Takes};
use crate::model::{Family, Model, Parts, ResidualCovariance, SpatialOptions};
use crate::{bail, error};

pub static SPATIAL: ModelKind = ModelKind {
    verb: "spatial",
    about: "Fit a regression whose errors are correlated over space, with any random terms such as (1 | block)",
    params: &[
        &[
            FORMULA,
            COORDS,
            Param::new("model", Takes::Choice(&SHAPE_NAMES), "the shape of the covariance; exponential if left out"),
            Param::new("nugget", Takes::Flag, "FALSE allows no error apart from the spatial one"),
            Param::new("anisotropy", Takes::Flag, "let the range differ by direction"),
            Param::new("by", Takes::Columns, "groups that are independent, and share the parameters"),
            METHOD,
            FAMILY,
            KAPPA,
        ],
        SAMPLE,
        &[LONLAT, SEARCH, CONTRASTS],
        PARAMETER_TERMS,
        &[EXACT],
    ],
    example: Example { data: "meuse", statements: &["spatial(log(zinc) ~ sqrt(dist), coords = ~ x + y)"] },
    parse,
    options,
    label: |parts| {
        let shape = parts.spatial().map(|options| options.shape.name());
        format!("spatial {}", parts.named_family().map(Family::name).or(shape).unwrap_or_default())
    },
    with_family: Some("spatial"),
    without_family: "spatial",
    menu: || vec![MenuEntry::new('K', "spatial", "linear, with errors correlated over the coordinates")],
    roles: Roles { groups: Grouping::Independent, needs_coordinates: true, ..Roles::USUAL },
    in_r: Some(InR {
        call,
        summary: "summary",
        names_rows: true,
        anova: |_, fit, kind| {
            Ok(match kind {
                3 => format!("anova({fit}, type = \"marginal\")").into(),
                _ => RCode { code: usual_anova(fit, kind, ""), comment: (kind == 2).then_some(CHI_SQUARE_FOR_F) },
            })
        },
        prediction: RPrediction::None("R's gls predicts the trend alone, where yhat kriges"),
        means: |model| Some(format!("mode = \"asymptotic\", df = {}", model.estimates.df)),
    }),
};

fn parse(args: &dyn Arguments) -> Result<Parts> {
    let usual = SpatialOptions::usual(args.coordinates()?);
    let family = family(args)?.map_or(Family::GAUSSIAN, Family::with_random_effects);
    let method = args.choice("method")?;
    if !family.is_linear() && method == Some("REML") {
        return Err(error!("a {} fit has no restricted likelihood", family.name()).hint("leave out `method`"));
    }
    let options = SpatialOptions {
        shape: Shape::named(args.choice("model")?.unwrap_or(usual.shape.name()), kappa(args)?.unwrap_or(0.5)),
        has_nugget: args.flag("nugget")? != Some(false),
        is_anisotropic: args.flag("anisotropy")? == Some(true),
        by: groups(args),
        ..usual
    };
    let is_restricted = family.is_linear() && method != Some("ML");
    let has_random_terms = has_random_term(args.required("formula")?);
    let covariance = Some(ResidualCovariance::Spatial(options));
    let is_exact = is_exact(args)?;
    Ok(with_parameter_terms(
        args,
        Parts { family, covariance, has_random_terms, is_restricted, is_exact, ..Parts::of(&SPATIAL) },
    ))
}

/// A bar within a call, as in `I(a | b)`, is a logical or.
fn has_random_term(terms: &Expr) -> bool {
    is_random(terms) || (!matches!(terms.node, Node::Call(..)) && terms.children().into_iter().any(has_random_term))
}

fn options(parts: &Parts) -> Options {
    let Some(options) = parts.spatial() else { return Vec::new() };
    [
        ("coords", Some(options.coordinates.to_expr())),
        ("lonlat", options.coordinates.lonlat.map(logical)),
        ("model", (options.shape != Shape::Exponential).then(|| Expr::text(options.shape.name()))),
        ("kappa", if let Shape::Matern(kappa) = options.shape { Some(Expr::number(kappa)) } else { None }),
        ("nugget", (!options.has_nugget).then(|| logical(false))),
        ("anisotropy", options.is_anisotropic.then(|| logical(true))),
        ("by", options.by.clone()),
        ("method", (!parts.is_restricted && parts.family.is_linear()).then(|| Expr::text("ML"))),
        ("family", parts.named_family().map(Family::to_expr)),
    ]
    .into_iter()
    .chain(parameter_terms(parts))
    .chain([exact(parts)])
    .collect()
}

/// R's `gls` starts from yhat's estimates, since it would stop at the nearest local maximum.
fn call(model: &Model) -> Result<RCall> {
    let parts = &model.spec.parts;
    let Some((options, fitted)) = parts.spatial().zip(model.covariance_model()) else {
        bail!("this is not a spatial model")
    };
    if options.coordinates.geometry == Geometry::Earth {
        bail!("R's gls has no distances on the earth");
    }
    if parts.has_random_terms {
        bail!("R's gls has no random terms, and its lme correlates errors only within their groups");
    }
    let is_plain = parts.family.is_linear()
        && !options.is_anisotropic
        && model.spec.weights.is_none()
        && parts.dispersion.is_none();
    let structure = match options.shape {
        Shape::Exponential if is_plain => "corExp",
        Shape::Gaussian if is_plain => "corGaus",
        Shape::Spherical if is_plain => "corSpher",
        _ => bail!("R's gls has no counterpart of this covariance"),
    };
    let share = (fitted.vgm.nugget / fitted.vgm.sill()).clamp(1e-8, 1.0 - 1e-8);
    let start = numbers(std::iter::once(fitted.vgm.structures[0].range).chain(options.has_nugget.then_some(share)));
    let places = options.coordinates.axes.iter().cloned().reduce(|a, b| Expr::binary(Op::Add, a, b));
    let nested = |by: &Expr| by.items().into_iter().cloned().reduce(|a, b| Expr::binary(Op::Divide, a, b));
    let form = places.into_iter().chain(options.by.as_ref().and_then(nested)).reduce(|a, b| Expr::binary(Op::Or, a, b));
    let form = form.map(|form| Arg::named("form", Node::Unary(Op::Tilde, form.into()).into()));
    let nugget = Arg::named("nugget", logical(options.has_nugget));
    let correlation = Expr::call(structure, [Some(start.into()), form, Some(nugget)].into_iter().flatten());
    let method = Arg::named("method", Expr::text(if parts.is_restricted { "REML" } else { "ML" }));
    Ok(("gls", vec![Arg::named("correlation", correlation), method, Arg::named("na.action", Expr::name("na.omit"))]))
}
