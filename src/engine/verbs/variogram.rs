//! Verbs that make variograms, and models of them.

use std::sync::Arc;

use super::look::{LOOK, drawn};
use super::places::locate;
use super::{DATA, fit};
use crate::analysis::geostat::{Method, Request, Variogram};
use crate::engine::args::Args;
use crate::engine::output::Output;
use crate::engine::results::stored_or_made;
use crate::engine::{Example, Object, Param, Takes, Topic, Verb, fits};
use crate::error;
use crate::error::Result;
use crate::geo::{Geometry, SHAPE_NAMES, Shape, Structure, Vgm};
use crate::lang::{Expr, Node};
use crate::model::kinds::{COORDS, KAPPA, LONLAT, kappa};
use crate::model::{Coordinates, Model, Parts};

pub const SUBJECT: Param = Param::new(
    "formula",
    Takes::Columns,
    "z ~ 1, z ~ a trend, or a model, whose residuals are used; left out, the current one",
);
pub const MEUSE: &str = "v = variogram(log(zinc) ~ 1, coords = ~ x + y)";
const FACET: Param = Param::new("facet", Takes::Flag, "a plot for each direction");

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
                LONLAT,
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
            Param::new(
                "lonlat",
                Takes::Flag,
                "the range is in km, and the coordinates that it is used with are degrees",
            ),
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
                    "weighted least squares, least cross-validation error, or as it is: the vgm, or a spatial fit's covariance",
                ),
                Param::new("anisotropy", Takes::Flag, "fit an ellipse; left out, if there are several directions"),
                FACET,
            ],
            LOOK,
            &[Param::new(
                "decorrelated",
                Takes::Flag,
                "also draw the variogram of a spatial fit's decorrelated residuals",
            )],
        ],
        example: Example { data: "meuse", statements: &[MEUSE, "fit_variogram(v, model = \"spherical\")"] },
        run: fit_variogram,
    },
];

/// The model given, or the linear model of the formula or column given, on the rows that have coordinates.
pub fn subject(args: &Args) -> Result<Arc<Model>> {
    let given = args.get("formula");
    let is_data = |expr: &&Expr| {
        expr.as_formula().is_some()
            || !fits::could_be_model(args.workspace, expr)
            || expr.as_name().is_some_and(|name| args.workspace.get(name).is_none())
    };
    let Some(written) = given.filter(is_data) else {
        return Ok(fits::model(args.workspace, given, args.progress)?.model);
    };
    let mut spec = fit::spec(args, Parts::linear())?;
    let data = args.data()?;
    if written.as_formula().is_none() {
        spec.formula = Expr::binary(crate::lang::Op::Tilde, written.clone(), Expr::number(1.0));
    }
    let axes = |coords| args.on(Some(&data), |scope| Coordinates::new(coords, Some(false), scope));
    spec.complete = args.call.optional("coords", axes)?.map_or(Vec::new(), |coordinates| coordinates.axes);
    let model = spec.fit(&data, args.progress)?;
    args.note(model.notes.clone());
    Ok(Arc::new(model))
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
        cutoff: args.positive("cutoff")?,
        width: args.positive("width")?,
        directions: directions.unwrap_or_default(),
        tolerance: args
            .number_that("tolerance", "from 0 to 90 degrees", |tolerance| (0.0..=90.0).contains(&tolerance))?,
        is_robust: args.flag("robust")? == Some(true),
        groups: args
            .groups(model.data())?
            .map_or_else(|| model.independent_groups(args.progress), |groups| Ok(Some(groups)))?,
    };
    let mut variogram = Variogram::new(&model, locate(args, &model)?, &request, args.progress)?;
    variogram.model = Some(model);
    let mut report = variogram.report();
    let mut figure = variogram.figure(args.flag("facet")? == Some(true));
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
    ["psill", "range"].iter().try_for_each(|param| args.expr(param).map(drop))?;
    let structure = Structure {
        shape: Shape::named(args.choose("model", args.expr("model")?)?, kappa(args)?.unwrap_or(0.5)),
        psill: args.not_negative("psill")?.unwrap_or(0.0),
        range: args.positive("range")?.unwrap_or(1.0),
        angle: args.number_that("angle", "finite", f64::is_finite)?.unwrap_or(0.0),
        ratio: args.number_that("ratio", "above 0 and at most 1", |ratio| 0.0 < ratio && ratio <= 1.0)?.unwrap_or(1.0),
    };
    let geometry = args.flag("lonlat")?.map(|lonlat| if lonlat { Geometry::Earth } else { Geometry::Plane });
    let model = Vgm::new(args.not_negative("nugget")?.unwrap_or(0.0), vec![structure]).on(geometry);
    if model.sill() == 0.0 {
        return Err(error!("`psill` and `nugget` cannot both be zero"));
    }
    Ok(model.into())
}

/// A variogram model, or the one that a spatial fit has estimated.
pub fn vgm_of(args: &Args, expr: &Expr) -> Result<Arc<Vgm>> {
    match stored_or_made(args.workspace, expr, args.progress)?.object {
        Object::Vgm(model) => Ok(model),
        Object::Model(model) if let Some(estimated) = model.covariance_model() => match estimated.autoregression {
            Some(_) => {
                let why = "with model = \"ar1\" has no variogram model, since its correlation is not one of distance";
                Err(model.spec.parts.refusal(why, "predict() kriges it; update(model = \"exponential\") has one"))
            }
            None => Ok(Arc::new(estimated.vgm)),
        },
        _ => Err(error!("`{expr}` is not a variogram model")
            .hint("make one with vgm() or fit_variogram()")
            .at(expr.span)),
    }
}

pub fn every_shape(variogram: &Variogram, kappa: f64) -> Vec<Vgm> {
    SHAPE_NAMES.iter().map(|name| variogram.starting_model(Shape::named(name, kappa))).collect()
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
    let kappa = kappa(args)?;
    let pattern = args.get("model").filter(|model| !is_word(model));
    let patterns = match pattern.map(|pattern| vgm_of(args, pattern)).transpose()? {
        Some(pattern) if pattern.structures.len() > MOST_STRUCTURES => {
            return Err(error!("at most {MOST_STRUCTURES} structures can be fitted"));
        }
        Some(pattern) => vec![Vgm::clone(&pattern)],
        None if method == Method::Fixed => {
            let fitted = variogram.fitted.clone().filter(|_| args.get("model").is_none());
            vec![fitted.ok_or_else(|| error!("method = \"fixed\" needs model = vgm(...)"))?]
        }
        None => match args.choice("model")? {
            None | Some("auto") => every_shape(&variogram, kappa.unwrap_or(1.0)),
            Some(name) => vec![variogram.starting_model(Shape::named(name, kappa.unwrap_or(1.0)))],
        },
    };
    let (model, report) = variogram.fit(
        &patterns,
        method,
        kappa.is_none() && pattern.is_none(),
        args.flag("anisotropy")?,
        args.progress,
    )?;
    let mut figure = variogram.figure_with(Some(&model), args.flag("facet")? == Some(true));
    if args.flag("decorrelated")? == Some(true) {
        figure.plots.extend(variogram.decorrelated_plots());
    }
    let mut output = drawn(args, report, figure)?;
    output.item.object = Object::Vgm(Arc::new(model));
    Ok(output)
}
