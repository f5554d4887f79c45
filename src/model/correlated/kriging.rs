//! The spatial part of a fit's predictions at new rows.

use std::collections::HashMap;

use faer::Mat;
use rayon::prelude::*;

use super::Blup;
use super::places::Places;
use super::spatial_errors::SpatialCovariance;
use crate::data::Rows;
use crate::data::eval::Scope;
use crate::error::{Result, counted};
use crate::geo::Site;
use crate::lang::Expr;
use crate::report::Note;

const TARGETS_A_BLOCK: usize = 192;

/// Simple kriging of some columns at sites in one block: `c' S^-1` times the columns, and the kriging variance
/// `C(0) - c' S^-1 c`.
pub type Kriging<'a> = Box<dyn Fn(usize, &[Site]) -> (Mat<f64>, Vec<f64>) + Sync + 'a>;

/// Kriges the columns at the scope's rows. `if_unplaced` completes "the prediction", for a row with no place.
pub(super) fn krige(
    covariance: &dyn SpatialCovariance,
    columns: &dyn Fn() -> Result<Mat<f64>>,
    if_unplaced: &str,
    scope: &Scope,
) -> Result<Blup> {
    let Places { coordinates, by, blocks } = covariance.places();
    let rows = scope.rows();
    let unplaced_note = |count: usize| {
        let message = format!(
            "{}: no place near the fitted rows is given, so the prediction {if_unplaced}",
            counted(count, "row")
        );
        (count > 0).then(|| Note::info("trend_only", message))
    };
    let mut unobserved_variances = vec![covariance.model_of(0).variance(blocks[0].sites[0]); rows];
    if !coordinates.axes.iter().chain(by).flat_map(Expr::names).all(|name| scope.column_named(name).is_some()) {
        return Ok(Blup { values: None, variances: Vec::new(), unobserved_variances, note: unplaced_note(rows) });
    }
    let by = (!by.is_empty()).then(|| Expr::call("c", by.clone()));
    let new = Places::new(coordinates, by.as_ref(), &Rows::All(rows), scope)?;
    let columns = columns()?;
    let kriging = covariance.kriging(&columns);
    let known: HashMap<&String, usize> = blocks.iter().map(|block| &block.label).zip(0..).collect();
    let mut values = Mat::zeros(rows, columns.ncols());
    let mut variances = vec![0.0; rows];
    let mut unplaced = rows;
    let progress = scope.progress;
    progress.stage("kriging", rows);
    for (block, &index) in new.blocks.iter().filter_map(|block| Some((block, known.get(&block.label)?))) {
        let placed = block.rows.iter().zip(&block.sites).filter(|(_, site)| !(site[0] + site[1]).is_nan());
        let (own, sites): (Vec<usize>, Vec<Site>) = placed.unzip();
        let at = |sites: &[Site]| progress.advance(sites.len()).map(|()| kriging(index, sites));
        let parts = sites.par_chunks(TARGETS_A_BLOCK).map(at).collect::<Result<Vec<_>>>()?;
        for (&row, (kriged, &variance)) in own.iter().zip(parts.iter().flat_map(|part| part.0.row_iter().zip(&part.1)))
        {
            values.row_mut(row).copy_from(kriged);
            (variances[row], unobserved_variances[row], unplaced) = (variance, 0.0, unplaced - 1);
        }
    }
    Ok(Blup { values: Some(values), variances, unobserved_variances, note: unplaced_note(unplaced) })
}
