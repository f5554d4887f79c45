//! Verbs that krige, test and map values in their places.

use std::sync::Arc;

use super::look::{LOOK, drawn, restyled};
use super::variogram::{every_shape, vgm_of};
use super::{DATA, MODEL, SEED, fit};
use crate::analysis::geostat::{self, Kriging, Located, Method, NEIGHBOURS, Request, Variogram, measured_on};
use crate::data::Dataset;
use crate::engine::args::Args;
use crate::engine::{Example, Param, Takes, Topic, Verb, fits};
use crate::error;
use crate::error::{Error, Result};
use crate::geo::{Geometry, Vgm};
use crate::lang::Expr;
use crate::model::kinds::{COORDS, LONLAT};
use crate::model::{Coordinates, Model, Parts, Spec};
use crate::report::{Note, Report};

pub const SUBJECT: Param = Param::new(
    "formula",
    Takes::Columns,
    "z ~ 1, z ~ a trend, or a model, whose residuals are used; left out, the current one",
);
const KRIGING: &[Param] = &[
    Param::new("formula", Takes::Columns, "z ~ 1 for ordinary kriging, z ~ a trend, or a fit by spatial"),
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
            &[LONLAT],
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
            &[LONLAT],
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
        params: &[&[
            MODEL,
            COORDS,
            Param::new("k", Takes::Value, "how many nearest neighbours; 8 if left out"),
            LONLAT,
        ]],
        example: Example {
            data: "meuse",
            statements: &["m = lm(log(zinc) ~ sqrt(dist))", "moran(m, coords = ~ x + y)"],
        },
        run: |args| {
            let (model, k) = (args.model()?.model, args.count("k", 1)?.unwrap_or(NEIGHBOURS));
            let located = locate(args, &model)?;
            Ok(geostat::moran(&model, &located, k, args.progress)?.report(&located, k).into())
        },
    },
    Verb {
        name: "map",
        about: "Draw a column, or a model's residuals, in their places",
        topic: Topic::Geostatistics,
        params: &[&[SUBJECT, COORDS, DATA], LOOK, &[LONLAT]],
        example: Example { data: "meuse", statements: &["map(log(zinc), coords = ~ x + y)"] },
        run: |args| {
            let model = subject(args)?;
            let located = locate(args, &model)?;
            drawn(args, Report::default().notes(located.notes.clone()), located.map(&model).into())
        },
    },
];

/// The argument `coords`, or else `own`. Whether they are degrees is said by the argument `lonlat`, or else by what a
/// variogram model has `carried` here, or else by `own` if they are the same columns.
fn find_coordinates(
    args: &Args,
    data: &Dataset,
    own: Option<&Coordinates>,
    carried: Option<Geometry>,
) -> Result<Option<Coordinates>> {
    let own_written = own.map(Coordinates::to_expr);
    // A question's coordinates may be worked out in the scope of a model that was fitted without them.
    let given = args.get("coords").map(|given| match args.verb.topic {
        Topic::Fitting => given.clone(),
        _ => args.with_stored_numbers(given, data),
    });
    let Some(written) = given.as_ref().or(own_written.as_ref()) else { return Ok(None) };
    let lonlat = args.flag("lonlat")?.or(carried.map(|geometry| geometry == Geometry::Earth));
    let coordinates = args.on(Some(data), |scope| {
        let is_own = |own: &&Coordinates| {
            let (names, own) = (scope.respell(written), own.to_expr());
            names.names().iter().all(|name| own.names().contains(name))
        };
        Coordinates::new(written, lonlat.or(own.filter(is_own).and_then(|own| own.lonlat)), scope)
    })?;
    args.note(coordinates.lonlat_note());
    Ok(Some(coordinates))
}

fn no_coordinates(args: &Args) -> Error {
    error!("`{}` needs coordinates", args.verb.name).hint("add coords = ~ x + y")
}

/// The argument `coords`, or else the model's own coordinates.
pub fn coordinates(args: &Args, model: &Model) -> Result<Option<Coordinates>> {
    find_coordinates(args, model.data(), model.spec.parts.coordinates(), None)
}

/// The argument `coords`, for a fit.
pub fn required_coordinates(args: &Args) -> Result<Coordinates> {
    find_coordinates(args, &*args.data()?, None, None)?.ok_or_else(|| no_coordinates(args))
}

pub fn locate(args: &Args, model: &Model) -> Result<Located> {
    Located::new(model, &coordinates(args, model)?.ok_or_else(|| no_coordinates(args))?, args.progress)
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
    let (mut spec, data) = (fit::spec(args, Parts::linear())?, args.data()?);
    if written.as_formula().is_none() {
        spec.formula = Expr::binary(crate::lang::Op::Tilde, written.clone(), Expr::number(1.0));
    }
    let axes = |coords| args.on(Some(&data), |scope| Coordinates::new(coords, Some(false), scope));
    spec.complete = args.call.optional("coords", axes)?.map_or(Vec::new(), |coordinates| coordinates.axes);
    let model = spec.fit(&data, args.progress)?;
    args.note(model.notes.clone());
    Ok(Arc::new(model))
}

/// Does `work` with the trend, the places and the variogram model that the arguments give.
pub fn kriging<T>(args: &Args, work: impl FnOnce(&Kriging) -> Result<T>) -> Result<T> {
    let subject = subject(args)?;
    let parts = &subject.spec.parts;
    let trend = match parts.spatial() {
        _ if subject.sample.weights.is_some() => None,
        Some(options) if parts.family.is_linear() && options.by.is_none() => {
            let spec =
                Spec { parts: Parts::linear(), complete: options.coordinates.axes.clone(), ..subject.spec.clone() };
            Some(Arc::new(spec.fit(subject.data(), args.progress)?))
        }
        _ => (*parts == Parts::linear()).then(|| subject.clone()),
    };
    let trend = trend.ok_or_else(|| {
        let why =
            "cannot be the trend, which is a formula, or a fit by lm or spatial with no weights, groups or family";
        parts.refusal(why, "predict() kriges any spatial fit")
    })?;
    let given = match args.get("model") {
        Some(model) => Some(vgm_of(args, model)?),
        None => subject.raw_residuals().map(|raw| Arc::new(raw.model)),
    };
    let carried = given.as_ref().and_then(|model| model.geometry);
    let coordinates = find_coordinates(args, trend.data(), subject.spec.parts.coordinates(), carried)?;
    let located = Located::new(&trend, &coordinates.ok_or_else(|| no_coordinates(args))?, args.progress)?;
    let model = match given {
        Some(model) => measured_on(&model, &located.coordinates)?,
        None => best_model(args, &trend, &located)?,
    };
    work(&Kriging { trend: &trend, located, model: &model, nmax: args.count("nmax", 1)? })
}

/// The spherical, exponential or Gaussian model that fits best; but no Gaussian without a nugget, which kriges wildly.
fn best_model(args: &Args, trend: &Model, located: &Located) -> Result<Vgm> {
    let variogram = Variogram::new(trend, located.clone(), &Request::default(), args.progress)?;
    let shapes = every_shape(&variogram, 1.0);
    let fit = |shapes: &[Vgm]| variogram.fit(shapes, Method::WeightedLeastSquares, false, None, args.progress);
    let (model, report) = match fit(&shapes[..3])? {
        (model, _) if model.risks_ill_conditioning() => fit(&shapes[..2])?,
        best => best,
    };
    args.note([Note::info("variogram_fitted", "no model was given, so one was fitted to the sample variogram")]);
    args.note(report.notes.into_iter().filter(|note| note.warns));
    Ok(model)
}
