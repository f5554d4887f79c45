//! Variograms, kriging, Moran's I and maps, of a column or of what a model leaves of it.

mod kriging;
mod moran;
mod variogram;

use std::sync::Arc;

pub use kriging::{Kriging, krige, krige_cv};
pub use moran::{NEIGHBOURS, moran};
pub use variogram::{LeaveOneOutRmse, Method, Request, Variogram, distance_label, measured_on, vgm_report};

use crate::data::Rows;
use crate::error::{Result, counted};
use crate::geo::{Cells, Observations, Site};
use crate::model::{Coordinates, Model};
use crate::progress::Progress;
use crate::report::Note;
use crate::report::plot::{Mark, Plot, Role, Tiles};

/// A model's residuals, with their coordinates.
#[derive(Clone)]
pub struct Located {
    pub coordinates: Coordinates,
    /// The rows of the model's sample that have coordinates.
    pub rows: Rows,
    pub sites: Vec<Site>,
    pub residuals: Vec<f64>,
    /// What the residuals are of.
    pub label: String,
    pub notes: Vec<Note>,
}

impl Located {
    pub fn new(model: &Model, coordinates: &Coordinates, progress: &Progress) -> Result<Located> {
        let all = coordinates.sites(&model.sample.rows, &model.scope(model.data(), progress))?;
        let rows = Rows::keeping(all.len(), |row| !(all[row][0] + all[row][1]).is_nan());
        let residuals = model.pearson_residuals();
        let sites: Vec<Site> = rows.iter().map(|row| all[row]).collect();
        let lost = (rows.len() < all.len()).then(|| {
            Note::warning(
                "rows_dropped",
                format!("{} left out: a coordinate is missing", counted(all.len() - rows.len(), "row")),
            )
        });
        let notes = lost.into_iter().chain(coordinates.require_spread(&sites)?).collect();
        let response = &model.sample.response.label;
        let label = if model.decorrelated().is_some() {
            format!("the decorrelated residuals of {response}")
        } else if model.row_columns().is_empty() && model.spec.parts.is_least_squares() {
            response.clone()
        } else {
            format!("the residuals of {response}")
        };
        Ok(Located {
            coordinates: coordinates.clone(),
            sites,
            residuals: rows.iter().map(|row| residuals[row]).collect(),
            rows,
            label,
            notes,
        })
    }

    /// Other values, one for each row of the model's sample, in the same places.
    fn with_values(&self, values: &[f64], label: String) -> Located {
        Located { residuals: self.rows.iter().map(|row| values[row]).collect(), label, ..self.clone() }
    }

    /// The residuals at the `chosen` positions, with the model's columns as their trend.
    fn observations(&self, model: &Model, chosen: &[usize], progress: &Progress) -> Result<Observations> {
        let trend = model.orthonormal_rows(model.fit.gradient(), progress)?;
        Ok(Observations {
            sites: chosen.iter().map(|&i| self.sites[i]).collect(),
            values: chosen.iter().map(|&i| self.residuals[i]).collect(),
            trend: faer::Mat::from_fn(trend.nrows(), chosen.len(), |term, i| trend[(term, self.rows.get(chosen[i]))]),
        })
    }

    pub fn row_numbers(&self, model: &Model) -> Arc<Vec<u32>> {
        Arc::new(self.rows.iter().map(|row| model.data().row_number(model.sample.rows.get(row)) as u32).collect())
    }

    /// The residuals in their places, or the values themselves if the model is only their mean.
    pub fn map(&self, model: &Model) -> Plot {
        let is_plain = self.label == model.sample.response.label;
        let values =
            if is_plain { self.rows.pick(&model.sample.response.values) } else { self.residuals.clone().into() };
        let tiles = Tiles {
            rows: self.row_numbers(model),
            is_signed: !is_plain,
            ..tiles(&self.sites, values, Cells::of_plots(&self.sites))
        };
        map(&format!("Map of {}", self.label), &self.coordinates, tiles)
    }
}

/// Values at sites that fill `cells`, or with none, are scattered.
pub fn tiles(sites: &[Site], values: impl Into<crate::report::plot::Series>, cells: Option<Cells>) -> Tiles {
    let [x, y] = [0, 1].map(|axis| Arc::new(sites.iter().map(|site| site[axis]).collect()));
    let (size, edges) = cells.map(|cells| (cells.size, cells.edges)).unzip();
    Tiles { x, y, values: values.into(), size, edges: edges.unwrap_or_default(), ..Tiles::default() }
}

pub fn map(title: &str, coordinates: &Coordinates, tiles: Tiles) -> Plot {
    let [east, north] = coordinates.names();
    let (south_edge, north_edge) = crate::num::summary::range(&tiles.y);
    let [across, up] = coordinates.geometry.unit_lengths(&[[0.0, south_edge], [0.0, north_edge]]);
    let aspect = Some(across / up).filter(|aspect| aspect.is_normal());
    Plot { is_map: true, aspect, ..Plot::new(title, east, north) }.layer(Role::Data, Mark::Tiles(tiles))
}
