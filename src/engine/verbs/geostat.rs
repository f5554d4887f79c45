//! Verbs that krige, test and map values in their places.

use std::sync::Arc;

use super::look::{LOOK, drawn, restyled};
use super::places::{find_coordinates, locate, no_coordinates};
use super::variogram::{MEUSE, SUBJECT, every_shape, subject, vgm_of};
use super::{DATA, MODEL, SEED};
use crate::analysis::geostat::{self, Kriging, Located, Method, NEIGHBOURS, Request, Variogram, measured_on};
use crate::engine::args::Args;
use crate::engine::{Example, Param, Takes, Topic, Verb};
use crate::error::Result;
use crate::geo::Vgm;
use crate::model::kinds::{COORDS, LONLAT};
use crate::model::{Model, Parts, Spec};
use crate::report::{Note, Report};

const KRIGING: &[Param] = &[
    Param::new("formula", Takes::Columns, "z ~ 1 for ordinary kriging, z ~ a trend, or a fit by spatial"),
    COORDS,
    Param::new("model", Takes::Value, "a vgm, or a fitted one; left out, one is fitted"),
];
const NMAX: Param = Param::new("nmax", Takes::Value, "how many nearest observations to use; left out, all");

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
            let folds = args.folds(None)?;
            let seed = args.seed()?;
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
            let model = args.model()?.model;
            let k = args.count("k", 1)?.unwrap_or(NEIGHBOURS);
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

/// Does `work` with the trend, the places and the variogram model that the arguments give.
pub fn kriging<T>(args: &Args, work: impl FnOnce(&Kriging) -> Result<T>) -> Result<T> {
    let subject = subject(args)?;
    let parts = &subject.spec.parts;
    let trend = match parts.spatial() {
        _ if subject.sample.weights.is_some() || parts.has_random_terms => None,
        Some(options) if parts.family.is_linear() && options.by.is_none() => {
            let spec =
                Spec { parts: Parts::linear(), complete: options.coordinates.axes.clone(), ..subject.spec.clone() };
            Some(Arc::new(spec.fit(subject.data(), args.progress)?))
        }
        _ => (*parts == Parts::linear()).then(|| subject.clone()),
    };
    let trend = trend.ok_or_else(|| {
        let why =
            "cannot be the trend, which is a formula, or a fit by lm or spatial with no weights, groups, random terms or family";
        parts.refusal(why, "predict() kriges any spatial fit")
    })?;
    let given = match args.get("model") {
        Some(model) => Some(vgm_of(args, model)?),
        None => subject.raw_residuals().and_then(|raw| raw.model).map(Arc::new),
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
