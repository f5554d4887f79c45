//! The parameters of a field's covariance model, as the optimizer sees them.

use crate::geo::{CovarianceModel, Geometry, Shape, Site, Structure, Vgm, bounding_box};
use crate::model::Coordinates;
use crate::model::correlated::places::SpatialBlock;
use crate::model::correlated::spatial_parameters::VARIANCE_BOUNDS;
use crate::num::summary::{median, sorted};

/// The meaning of a point, which holds logarithms: the nugget; for each structure, its sill (but for the first, whose
/// sill is 1) and its range along each axis; and the variances of the row and column effects, along each axis that has
/// them.
pub struct Parameters {
    /// The usual step from a plot to the next, along each axis.
    pub spacing: Site,
    pub extent: Site,
    /// The length of a unit of each coordinate, in the units of the ranges.
    unit_lengths: Site,
    geometry: Option<Geometry>,
    structures: usize,
    pub effect_axes: Vec<usize>,
}

impl Parameters {
    pub fn new(
        blocks: &[SpatialBlock],
        coordinates: &Coordinates,
        structures: usize,
        has_row_column_effects: bool,
    ) -> Parameters {
        let steps = |axis: usize| -> Vec<f64> {
            let steps = blocks.iter().flat_map(|block| {
                let places = sorted(block.sites.iter().map(|site| site[axis]).collect());
                places.windows(2).map(|pair| pair[1] - pair[0]).filter(|&step| step > 0.0).collect::<Vec<_>>()
            });
            steps.collect()
        };
        let plots = blocks.iter().map(|block| block.rows.len()).sum::<usize>();
        let mut steps = [0, 1].map(steps);
        let sides = |axis: usize| {
            blocks.iter().map(move |block| bounding_box(&block.sites)).map(move |[low, high]| high[axis] - low[axis])
        };
        let extent = [0, 1].map(|axis| Some(sides(axis).fold(0.0, f64::max)).filter(|&side| side > 0.0).unwrap_or(1.0));
        // Row or column effects need lines of several plots, and more than one line.
        let is_lined = [0, 1].map(|axis| !steps[axis].is_empty() && 2 * (steps[axis].len() + blocks.len()) <= plots);
        let scattered = |axis: usize| extent[axis] / (plots as f64 / blocks.len() as f64).sqrt();
        let spacing = [0, 1].map(|axis| {
            if is_lined[axis] || steps[1 - axis].is_empty() { median(&mut steps[axis]) } else { scattered(axis) }
        });
        Parameters {
            spacing,
            extent,
            unit_lengths: coordinates.geometry.unit_lengths(&blocks[0].sites),
            geometry: coordinates.settled_geometry(),
            structures,
            effect_axes: (0..2).filter(|&axis| has_row_column_effects && is_lined[axis]).collect(),
        }
    }

    fn coordinates<T: Copy>(&self, variance: T, ranges: impl Fn(usize, usize) -> T) -> Vec<T> {
        let ellipse = |index: usize| [variance, ranges(index, 0), ranges(index, 1)];
        (0..self.structures).flat_map(ellipse).chain(self.effect_axes.iter().map(|_| variance)).collect()
    }

    /// The starting point. A second structure starts at right angles to the first.
    pub fn start(&self) -> Vec<f64> {
        let plots = |index: usize, axis: usize| if self.structures == 1 { 3.0 } else { [6.0, 1.5][(index + axis) % 2] };
        self.coordinates(-1.0, |index, axis| (plots(index, axis) * self.spacing[axis] * self.unit_lengths[axis]).ln())
    }

    /// The bounds of a point. Shorter ranges would be a second nugget, and longer ones a slope.
    pub fn bounds(&self) -> Vec<(f64, f64)> {
        self.coordinates(VARIANCE_BOUNDS, |_, axis| {
            [self.spacing[axis] / 3.0, 10.0 * self.extent[axis]]
                .map(|range| (range * self.unit_lengths[axis]).ln())
                .into()
        })
    }

    pub fn covariance_model(&self, point: &[f64]) -> CovarianceModel {
        let (ellipses, lines) = point.split_at(3 * self.structures);
        let structure = |(index, own): (usize, &[f64])| {
            let psill = if index == 0 { 1.0 } else { own[0].exp() };
            Structure {
                shape: Shape::Exponential,
                psill,
                range: own[2].exp(),
                angle: 0.0,
                ratio: (own[1] - own[2]).exp(),
            }
            .normalized()
        };
        let mut model = CovarianceModel::from(Vgm {
            nugget: point[0].exp(),
            structures: ellipses.chunks(3).enumerate().map(structure).collect(),
            geometry: self.geometry,
            is_estimated: true,
        });
        self.effect_axes
            .iter()
            .zip(lines)
            .for_each(|(&axis, variance)| model.row_column_variances[axis] = variance.exp());
        model
    }
}
