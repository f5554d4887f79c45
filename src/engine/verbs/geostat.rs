//! Verbs of geostatistics.

use std::sync::Arc;

use super::diagnose::SEED;
use super::plot::{LOOK, drawn};
use super::{DATA, MODEL, fit};
use crate::analysis::geostat::{self, Kriging, Located, Method, NEIGHBOURS, Request, Variogram, vgm_report};
use crate::engine::args::Args;
use crate::engine::results::stored_or_made;
use crate::engine::verb::Output;
use crate::engine::{Example, Object, Param, Takes, Topic, Verb, fits};
use crate::error;
use crate::error::Result;
use crate::geo::{SHAPE_NAMES, Shape, Structure, Vgm};
use crate::lang::{Expr, Node};
use crate::model::{Coordinates, Kind, Model};
use crate::num::summary::spaced;
use crate::report::plot::{Mark, Plot, Role};
use crate::report::{Note, Report};

pub const COORDS: Param = Param::new("coords", Takes::Columns, "east and north, as ~ x + y");
const SUBJECT: Param = Param::new(
    "formula",
    Takes::Columns,
    "z ~ 1, z ~ a trend, or a model, whose residuals are used; left out, the current one",
);
pub const KAPPA: Param = Param::new("kappa", Takes::Value, "the smoothness of the Matern");
const FACET: Param = Param::new("facet", Takes::Flag, "a plot for each direction");
const KRIGING: &[Param] = &[
    Param::new("formula", Takes::Columns, "z ~ 1 for ordinary kriging, or z ~ a trend"),
    COORDS,
    Param::new("model", Takes::Value, "a vgm, or a fitted one; left out, one is fitted"),
];
const NMAX: Param = Param::new("nmax", Takes::Value, "how many nearest observations to use; left out, all");
const MEUSE: &str = "v = variogram(log(zinc) ~ 1, coords = ~ x + y)";

pub const VERBS: &[Verb] = &[
    Verb {
        name: "variogram",
        about: "The sample variogram of a column, or of a model's residuals",
        topic: Topic::Geostatistics,
        params: &[
            &[
                SUBJECT,
                COORDS,
                Param::new("cutoff", Takes::Value, "the greatest distance; left out, a third of the diagonal"),
                Param::new("width", Takes::Value, "of the bins; left out, a fifteenth of the cutoff"),
                Param::new("directions", Takes::Value, "in degrees clockwise from north: c(0, 90)"),
                Param::new(
                    "tolerance",
                    Takes::Value,
                    "degrees to each side of a direction; left out, so that they share the circle",
                ),
                Param::new("robust", Takes::Flag, "Cressie's estimator, which outliers move less"),
                Param::new("by", Takes::Columns, "groups within which pairs are taken"),
                Param::new(
                    "lonlat",
                    Takes::Flag,
                    "the coordinates are longitude and latitude; distances are then in km",
                ),
                Param::new("map", Takes::Flag, "also draw the semivariance by the east and north parts of the lag"),
                FACET,
                DATA,
            ],
            LOOK,
        ],
        example: Example {
            data: "meuse",
            statements: &["variogram(log(zinc) ~ 1, coords = ~ x + y, directions = c(45, 135))"],
        },
        run: variogram,
    },
    Verb {
        name: "vgm",
        about: "A variogram model; vgm(...) + vgm(...) nests",
        topic: Topic::Geostatistics,
        params: &[&[
            Param::new("model", Takes::Choice(&SHAPE_NAMES), "its shape"),
            Param::new("psill", Takes::Value, "the partial sill"),
            Param::new("range", Takes::Value, "along the major axis"),
            Param::new("nugget", Takes::Value, "0 if left out"),
            KAPPA,
            Param::new("angle", Takes::Value, "of the major axis, in degrees clockwise from north"),
            Param::new("ratio", Takes::Value, "the minor range over the major"),
        ]],
        example: Example {
            data: "meuse",
            statements: &["vgm(\"spherical\", psill = 0.59, range = 900, nugget = 0.05)"],
        },
        run: vgm,
    },
    Verb {
        name: "fit_variogram",
        about: "Fit a model to a sample variogram; it needs no starting values",
        topic: Topic::Geostatistics,
        params: &[
            &[
                Param::new("v", Takes::Name, "a variogram"),
                Param::new(
                    "model",
                    Takes::Choice(&["auto", "spherical", "exponential", "gaussian", "matern"]),
                    "a shape, or a vgm whose structures are fitted",
                ),
                KAPPA,
                Param::new(
                    "method",
                    Takes::Choice(&["wls", "cv", "fixed"]),
                    "weighted least squares, least cross-validation error, or the vgm as it is",
                ),
                Param::new("anisotropy", Takes::Flag, "fit an ellipse; left out, if there are several directions"),
                FACET,
            ],
            LOOK,
        ],
        example: Example { data: "meuse", statements: &[MEUSE, "fit_variogram(v, model = \"spherical\")"] },
        run: fit_variogram,
    },
    Verb {
        name: "krige",
        about: "Predict at new places from the observations around them",
        topic: Topic::Geostatistics,
        params: &[
            KRIGING,
            &[Param::new("newdata", Takes::Data, "the places; left out, a grid, drawn as a map"), NMAX, DATA],
        ],
        example: Example {
            data: "meuse",
            statements: &[MEUSE, "krige(log(zinc) ~ 1, coords = ~ x + y, model = fit_variogram(v))"],
        },
        run: |args| {
            let newdata = args.dataset("newdata")?;
            kriging(args, |kriging| geostat::krige(kriging, newdata.as_deref(), args.progress))
        },
    },
    Verb {
        name: "krige_cv",
        about: "Krige each observation from the others, and measure the errors",
        topic: Topic::Geostatistics,
        params: &[
            KRIGING,
            &[NMAX, Param::new("folds", Takes::Value, "how many; left out, one row at a time"), SEED, DATA],
        ],
        example: Example {
            data: "meuse",
            statements: &[MEUSE, "krige_cv(log(zinc) ~ 1, coords = ~ x + y, model = fit_variogram(v))"],
        },
        run: |args| {
            let (folds, seed) = (
                if args.text("folds")?.as_deref() == Some("loo") { None } else { args.count("folds", 2)? },
                args.seed()?,
            );
            kriging(args, |kriging| geostat::krige_cv(kriging, folds, seed, args.progress))
        },
    },
    Verb {
        name: "moran",
        about: "Test whether a model's residuals are like those of their neighbours",
        topic: Topic::Geostatistics,
        params: &[&[MODEL, COORDS, Param::new("k", Takes::Value, "how many nearest neighbours; 8 if left out")]],
        example: Example {
            data: "meuse",
            statements: &["m = lm(log(zinc) ~ sqrt(dist))", "moran(m, coords = ~ x + y)"],
        },
        run: |args| {
            let (model, k) = (args.model()?.model, args.count("k", 1)?.unwrap_or(NEIGHBOURS));
            let located = locate(args, &model)?;
            Ok(geostat::moran(&model, &located, k, None, args.progress)?.report(&located, k).into())
        },
    },
    Verb {
        name: "map",
        about: "Draw a column, or a model's residuals, in their places",
        topic: Topic::Geostatistics,
        params: &[&[SUBJECT, COORDS, DATA], LOOK],
        example: Example { data: "meuse", statements: &["map(log(zinc), coords = ~ x + y)"] },
        run: |args| {
            let model = subject(args)?;
            let located = locate(args, &model)?;
            drawn(args, Report::default().notes(located.notes.clone()), located.map(&model).into())
        },
    },
];

/// The argument `coords`, or else the model's own coordinates.
pub fn coordinates(args: &Args, model: &Model) -> Result<Option<Coordinates>> {
    let given =
        args.call.optional("coords", |coords| args.on(Some(model.data()), |scope| Coordinates::new(coords, scope)))?;
    Ok(given.or(model.spec.kind.coordinates().cloned()))
}

fn locate(args: &Args, model: &Model) -> Result<Located> {
    let coordinates = coordinates(args, model)?
        .ok_or_else(|| error!("`{}` needs coordinates", args.verb.name).hint("add coords = ~ x + y"))?;
    Located::new(model, &coordinates, args.progress)
}

/// The model given, or the linear model of the formula or column given, on the rows that have coordinates.
fn subject(args: &Args) -> Result<Arc<Model>> {
    let given = args.get("formula");
    let is_data = |expr: &&Expr| {
        expr.as_formula().is_some()
            || !fits::could_be_model(args.workspace, expr)
            || expr.as_name().is_some_and(|name| args.workspace.get(name).is_none())
    };
    let Some(written) = given.filter(is_data) else {
        return Ok(fits::model(args.workspace, given, args.progress)?.model);
    };
    let (mut spec, data) = (fit::spec(args, Kind::LM)?, args.data()?);
    if written.as_formula().is_none() {
        spec.formula = Expr::binary(crate::lang::Op::Tilde, written.clone(), Expr::number(1.0));
    }
    spec.complete = args
        .call
        .optional("coords", |coords| args.on(Some(&data), |scope| Coordinates::new(coords, scope)))?
        .map_or(Vec::new(), |coords| coords.0);
    let model = spec.fit(&data, args.progress)?;
    args.note(model.notes.iter().filter(|_| !args.verb.name.starts_with("krige")).cloned());
    Ok(Arc::new(model))
}

fn positive(args: &Args, param: &str) -> Result<Option<f64>> {
    args.number_that(param, "positive", |value| value > 0.0 && value.is_finite())
}

pub fn kappa(args: &Args) -> Result<Option<f64>> {
    args.number_that("kappa", &format!("from 0.05 to {}", Shape::LARGEST_KAPPA), |kappa| {
        (0.05..=Shape::LARGEST_KAPPA).contains(&kappa)
    })
}

fn variogram(args: &Args) -> Result<Output> {
    let model = subject(args)?;
    let directions = args.read("directions", |scope, expr| match scope.numbers(expr)?.to_vec() {
        angles
            if angles.len() <= 36
                && angles.iter().enumerate().all(|(i, angle)| angle.is_finite() && !angles[..i].contains(angle)) =>
        {
            Ok(angles)
        }
        _ => Err(error!("`directions` must be at most 36 distinct angles").at(expr.span)),
    })?;
    let request = Request {
        cutoff: positive(args, "cutoff")?,
        width: positive(args, "width")?,
        directions: directions.unwrap_or_default(),
        tolerance: args
            .number_that("tolerance", "from 0 to 90 degrees", |tolerance| (0.0..=90.0).contains(&tolerance))?,
        is_robust: args.flag("robust")? == Some(true),
        is_on_earth: args.flag("lonlat")? == Some(true),
        groups: args
            .groups(model.data())?
            .map_or_else(|| model.independent_groups(args.progress), |groups| Ok(Some(groups)))?,
    };
    let mut variogram = Variogram::new(&model, locate(args, &model)?, &request, args.progress)?;
    variogram.model = Some(model);
    let (mut report, mut figure) = (variogram.report(), variogram.figure(None, args.flag("facet")? == Some(true)));
    if args.flag("map")? == Some(true) {
        let (table, plot) = variogram.lag_map(args.progress)?;
        report = report.table(table);
        figure.plots.push(plot);
    }
    let mut output = drawn(args, report, figure)?;
    output.item.object = Object::Variogram(Arc::new(variogram));
    Ok(output)
}

fn vgm(args: &Args) -> Result<Output> {
    let sill = |param: &str| args.number_that(param, "zero or more", |sill| sill >= 0.0 && sill.is_finite());
    ["psill", "range"].iter().try_for_each(|param| args.expr(param).map(drop))?;
    let structure = Structure {
        shape: Shape::named(args.choose("model", args.expr("model")?)?, kappa(args)?.unwrap_or(0.5)),
        psill: sill("psill")?.unwrap_or(0.0),
        range: positive(args, "range")?.unwrap_or(1.0),
        angle: args.number_that("angle", "finite", f64::is_finite)?.unwrap_or(0.0),
        ratio: args.number_that("ratio", "above 0 and at most 1", |ratio| 0.0 < ratio && ratio <= 1.0)?.unwrap_or(1.0),
    };
    let model = Vgm { nugget: sill("nugget")?.unwrap_or(0.0), structures: vec![structure] };
    if model.sill() == 0.0 {
        return Err(error!("`psill` and `nugget` cannot both be zero"));
    }
    Ok(model.into())
}

impl From<Vgm> for Output {
    fn from(model: Vgm) -> Output {
        let reach = model
            .structures
            .iter()
            .map(|structure| structure.range * if structure.shape == Shape::Spherical { 1.3 } else { 4.0 })
            .fold(0.0, f64::max);
        let x = spaced(reach / 1e4, reach, 120);
        let mut plot = Plot::new("", "distance", "semivariance")
            .layer(Role::Fit, Mark::Line { y: model.semivariances(&x, None), x });
        plot.y.limits = Some((0.0, 1.05 * model.sill()));
        let report = vgm_report(&model).figure(move |_| Ok(plot.clone().into()));
        Output::new(Object::Vgm(Arc::new(model)), report)
    }
}

/// A variogram model, or the one that a spatial fit has estimated.
pub fn vgm_of(args: &Args, expr: &Expr) -> Result<Arc<Vgm>> {
    match stored_or_made(args.workspace, expr, args.progress)?.object {
        Object::Vgm(model) => Ok(model),
        Object::Model(model) if let Some(estimated) = model.correlated().and_then(|fit| fit.pattern()) => {
            Ok(Arc::new(estimated.vgm))
        }
        _ => Err(error!("`{expr}` is not a variogram model")
            .hint("make one with vgm() or fit_variogram()")
            .at(expr.span)),
    }
}

fn every_shape(variogram: &Variogram, kappa: f64) -> Vec<Vgm> {
    SHAPE_NAMES.iter().map(|name| variogram.pattern(Shape::named(name, kappa))).collect()
}

fn fit_variogram(args: &Args) -> Result<Output> {
    const MOST_STRUCTURES: usize = 4;
    let given = args.expr("v")?;
    let Object::Variogram(variogram) = stored_or_made(args.workspace, given, args.progress)?.object else {
        return Err(error!("`{given}` is not a variogram").hint("make one with variogram()").at(given.span));
    };
    let method = match args.choice("method")? {
        Some("cv") => Method::CrossValidation,
        Some("fixed") => Method::Fixed,
        _ => Method::WeightedLeastSquares,
    };
    let is_word = |expr: &&Expr| {
        matches!(expr.node, Node::Text(_)) || expr.as_name().is_some_and(|name| args.workspace.get(name).is_none())
    };
    let (kappa, pattern) = (kappa(args)?, args.get("model").filter(|model| !is_word(model)));
    let patterns = match pattern.map(|pattern| vgm_of(args, pattern)).transpose()? {
        Some(pattern) if pattern.structures.len() > MOST_STRUCTURES => {
            return Err(error!("at most {MOST_STRUCTURES} structures can be fitted"));
        }
        Some(pattern) => vec![Vgm::clone(&pattern)],
        None if method == Method::Fixed => return Err(error!("method = \"fixed\" needs model = vgm(...)")),
        None => match args.choice("model")? {
            None | Some("auto") => every_shape(&variogram, kappa.unwrap_or(1.0)),
            Some(name) => vec![variogram.pattern(Shape::named(name, kappa.unwrap_or(1.0)))],
        },
    };
    let (model, report) = variogram.fit(
        &patterns,
        method,
        kappa.is_none() && pattern.is_none(),
        args.flag("anisotropy")?,
        args.progress,
    )?;
    let mut output = drawn(args, report, variogram.figure(Some(&model), args.flag("facet")? == Some(true)))?;
    output.item.object = Object::Vgm(Arc::new(model));
    Ok(output)
}

fn kriging(args: &Args, work: impl FnOnce(&Kriging) -> Result<Report>) -> Result<Output> {
    let trend = subject(args)?;
    if trend.spec.kind != Kind::LM || trend.sample.weights.is_some() {
        return Err(
            error!("the trend of kriging is a formula, or a plain linear model").hint("predict() kriges a spatial fit")
        );
    }
    let located = locate(args, &trend)?;
    let model = match args.get("model") {
        Some(model) => vgm_of(args, model)?,
        None => {
            let variogram = Variogram::new(&trend, located.clone(), &Request::default(), args.progress)?;
            args.note([Note::info(
                "variogram_fitted",
                "no model was given, so the best of the spherical, exponential and Gaussian was fitted",
            )]);
            Arc::new(
                variogram
                    .fit(&every_shape(&variogram, 1.0)[..3], Method::WeightedLeastSquares, false, None, args.progress)?
                    .0,
            )
        }
    };
    Ok(work(&Kriging { trend: &trend, located, model: &model, nmax: args.count("nmax", 1)? })?.into())
}
