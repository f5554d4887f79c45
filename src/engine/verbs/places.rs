//! The arguments `coords` and `lonlat`.

use crate::analysis::geostat::Located;
use crate::data::Dataset;
use crate::engine::Topic;
use crate::engine::args::Args;
use crate::error;
use crate::error::{Error, Result};
use crate::geo::Geometry;
use crate::model::{Coordinates, Model};

/// The argument `coords`, or else `own`. Whether they are degrees is said by the argument `lonlat`, or else by what a
/// variogram model has `carried` here, or else by `own` if they are the same columns.
pub fn find_coordinates(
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
            let names = scope.respell(written);
            let own = own.to_expr();
            names.names().iter().all(|name| own.names().contains(name))
        };
        Coordinates::new(written, lonlat.or(own.filter(is_own).and_then(|own| own.lonlat)), scope)
    })?;
    args.note(coordinates.lonlat_note());
    Ok(Some(coordinates))
}

pub fn no_coordinates(args: &Args) -> Error {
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
