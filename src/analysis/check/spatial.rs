//! The check of whether neighbours in space have similar residuals.

use super::{Finding, Subject, Test};
use crate::analysis::geostat::{Located, NEIGHBOURS, moran};
use crate::error::Result;
use crate::lang::{Arg, Expr};

const LEAST_MORAN: f64 = 0.05;

pub(super) fn spatial_correlation(subject: &Subject) -> Result<Option<Finding>> {
    let (model, Some(coordinates)) = (subject.model, subject.coordinates) else { return Ok(None) };
    let located = Located::new(model, coordinates, subject.progress)?;
    let test = moran(model, &located, NEIGHBOURS.min(located.sites.len() / 3), subject.progress)?;
    let excess = test.statistic - test.expected;
    let test =
        Test { statistic: test.statistic, p_value: test.p_value, effect: excess, matters: excess >= LEAST_MORAN };
    let fault = format!("neighbours in space have similar residuals (Moran's I {:.2})", test.statistic);
    // The residuals of a spatial fit are decorrelated, so any correlation in them is some that it has missed.
    let consequence = match model.spec.parts.coordinates() {
        Some(_) => " beyond what the fitted covariance explains",
        None => ", so the standard errors mislead",
    };
    let finding = test.finding("no sign of spatial correlation (Moran's I)", fault);
    let coords = Arg::named("coords", coordinates.to_expr());
    let plot = vec![Arg::named("which", Expr::text("variogram")), coords];
    Ok(finding
        .map(|finding| Finding { plot, ..finding }.adding(consequence).remedied_by(|| [subject.spatial(coordinates)])))
}
