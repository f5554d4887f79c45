//! Verbs that krige, test and map values in their places.

use std::sync::Arc;

use super::look::{LOOK, drawn, restyled};
use super::variogram::{every_shape, vgm_of};
use super::{DATA, MODEL, SEED, fit};
use crate::analysis::geostat::{self, Kriging, Located, Method, NEIGHBOURS, Request, Variogram};
use crate::data::Dataset;
use crate::engine::args::Args;
use crate::engine::{Example, Param, Takes, Topic, Verb, fits};
use crate::error;
use crate::error::Result;
use crate::lang::Expr;
use crate::model::{Coordinates, Kind, Model};
use crate::report::{Note, Report};

pub const COORDS: Param = Param::new("coords", Takes::Columns, "east and north, as ~ x + y");
pub const SUBJECT: Param = Param::new(
    "formula",
    Takes::Columns,
    "z ~ 1, z ~ a trend, or a model, whose residuals are used; left out, the current one",
);
const KRIGING: &[Param] = &[
    Param::new("formula", Takes::Columns, "z ~ 1 for ordinary kriging, or z ~ a trend"),
    COORDS,
    Param::new("model", Takes::Value, "a vgm, or a fitted one; left out, one is fitted"),
];
const NMAX: Param = Param::new("nmax", Takes::Value, "how many nearest observations to use; left out, all");
pub const MEUSE: &str = "v = variogram(log(zinc) ~ 1, coords = ~ x + y)";

pub const VERBS: &[Verb] = &[
    Verb {
        name: "krige",
        about: "Predict at new places from the observations around them",
        topic: Topic::Geostatistics,
        params: &[
            KRIGING,
            &[Param::new("newdata", Takes::Data, "the places; left out, a grid, drawn as a map"), NMAX, DATA],
            LOOK,
        ],
        example: Example {
            data: "meuse",
            statements: &[MEUSE, "krige(log(zinc) ~ 1, coords = ~ x + y, model = fit_variogram(v))"],
        },
        run: |args| {
            let newdata = args.dataset("newdata")?;
            restyled(args, kriging(args, |kriging| geostat::krige(kriging, newdata.as_deref(), args.progress))?)
        },
    },
    Verb {
        name: "krige_cv",
        about: "Krige each observation from the others, and measure the errors",
        topic: Topic::Geostatistics,
        params: &[
            KRIGING,
            &[NMAX, Param::new("folds", Takes::Value, "how many; left out, one row at a time"), SEED, DATA],
            LOOK,
        ],
        example: Example {
            data: "meuse",
            statements: &[MEUSE, "krige_cv(log(zinc) ~ 1, coords = ~ x + y, model = fit_variogram(v))"],
        },
        run: |args| {
            let (folds, seed) = (args.folds(None)?, args.seed()?);
            restyled(args, kriging(args, |kriging| geostat::krige_cv(kriging, folds, seed, args.progress))?)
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

fn given_coordinates(args: &Args, data: &Dataset) -> Result<Option<Coordinates>> {
    args.call.optional("coords", |coords| args.on(Some(data), |scope| Coordinates::new(coords, scope)))
}

/// The argument `coords`, or else the model's own coordinates.
pub fn coordinates(args: &Args, model: &Model) -> Result<Option<Coordinates>> {
    Ok(given_coordinates(args, model.data())?.or(model.spec.kind.coordinates().cloned()))
}

/// The argument `coords`, or else `own`.
pub fn required_coordinates(args: &Args, data: &Dataset, own: Option<&Coordinates>) -> Result<Coordinates> {
    let none = || error!("`{}` needs coordinates", args.verb.name).hint("add coords = ~ x + y");
    given_coordinates(args, data)?.or(own.cloned()).ok_or_else(none)
}

pub fn locate(args: &Args, model: &Model) -> Result<Located> {
    Located::new(model, &required_coordinates(args, model.data(), model.spec.kind.coordinates())?, args.progress)
}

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
    let (mut spec, data) = (fit::spec(args, Kind::LM)?, args.data()?);
    if written.as_formula().is_none() {
        spec.formula = Expr::binary(crate::lang::Op::Tilde, written.clone(), Expr::number(1.0));
    }
    spec.complete = given_coordinates(args, &data)?.map_or(Vec::new(), |coordinates| coordinates.0);
    let model = spec.fit(&data, args.progress)?;
    args.note(model.notes.clone());
    Ok(Arc::new(model))
}

/// Does `work` with the trend, the places and the variogram model that the arguments give.
pub fn kriging<T>(args: &Args, work: impl FnOnce(&Kriging) -> Result<T>) -> Result<T> {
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
    work(&Kriging { trend: &trend, located, model: &model, nmax: args.count("nmax", 1)? })
}
