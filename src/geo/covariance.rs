//! Variogram models, with gstat's parameters (Pebesma 2004, Computers & Geosciences 30, 683-691).

use super::geometry::lag_on_earth;
use super::{Geometry, Site};
use crate::lang::{Arg, Expr, Node, Op};
use crate::num::vector::{exp_in_place, vectorized};

pub const SHAPE_NAMES: [&str; 4] = ["spherical", "exponential", "gaussian", "matern"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Spherical,
    Exponential,
    Gaussian,
    /// The Matern model, with its smoothness kappa.
    Matern(f64),
}

impl Shape {
    /// Past this the Matern is the Gaussian to the eye, and its Bessel function overflows.
    pub const LARGEST_KAPPA: f64 = 20.0;

    /// `name` is one of [`SHAPE_NAMES`].
    pub fn named(name: &str, kappa: f64) -> Shape {
        let shapes = [Shape::Spherical, Shape::Exponential, Shape::Gaussian];
        shapes.into_iter().find(|shape| shape.name() == name).unwrap_or(Shape::Matern(kappa))
    }

    pub fn name(self) -> &'static str {
        SHAPE_NAMES[match self {
            Shape::Spherical => 0,
            Shape::Exponential => 1,
            Shape::Gaussian => 2,
            Shape::Matern(_) => 3,
        }]
    }

    /// Turns distances, in ranges, into correlations.
    pub fn correlate(self, lags: &mut [f64]) {
        let mut decay = |exponent: fn(f64) -> f64| {
            lags.iter_mut().for_each(|h| *h = exponent(*h));
            exp_in_place(lags);
        };
        match self {
            Shape::Exponential | Shape::Matern(0.5) => decay(|h| -h),
            Shape::Gaussian => decay(|h| -h * h),
            Shape::Spherical => lags.iter_mut().for_each(|h| *h = 1.0 - h.min(1.0) * (1.5 - 0.5 * h.min(1.0).powi(2))),
            Shape::Matern(1.5) => lags.iter_mut().for_each(|h| *h = (1.0 + *h) * (-*h).exp()),
            Shape::Matern(2.5) => lags.iter_mut().for_each(|h| *h = (1.0 + *h + *h * *h / 3.0) * (-*h).exp()),
            Shape::Matern(kappa) => super::matern::correlate(kappa, lags),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Structure {
    pub shape: Shape,
    pub psill: f64,
    /// The range along the major axis.
    pub range: f64,
    /// The direction of the major axis, in degrees clockwise from north.
    pub angle: f64,
    /// The minor range over the major.
    pub ratio: f64,
}

impl Structure {
    pub fn isotropic(shape: Shape, psill: f64, range: f64) -> Structure {
        Structure { shape, psill, range, angle: 0.0, ratio: 1.0 }
    }

    /// The equivalent anisotropy ellipse whose ratio is at most 1 and whose angle is from 0 to 180.
    pub fn normalized(self) -> Structure {
        let rotated =
            Structure { range: self.range * self.ratio, angle: self.angle + 90.0, ratio: 1.0 / self.ratio, ..self };
        let along_major = if self.ratio > 1.0 { rotated } else { self };
        Structure { angle: along_major.angle.rem_euclid(180.0), ..along_major }
    }

    /// The correlation of `from` with each of `sites`.
    fn correlations(&self, geometry: Geometry, from: Site, sites: &[Site], out: &mut [f64]) {
        let (sin, cos) = self.angle.to_radians().sin_cos();
        let along = [sin, cos].map(|c| c / self.range);
        let across = [cos, -sin].map(|c| c / (self.range * self.ratio));
        let in_ranges = move |east: f64, north: f64| {
            ((east * along[0] + north * along[1]).powi(2) + (east * across[0] + north * across[1]).powi(2)).sqrt()
        };
        let pairs = out.iter_mut().zip(sites);
        match geometry {
            Geometry::Plane => vectorized(
                #[inline(always)]
                || {
                    // The loop runs on vectors only with copies, which no store to `out` could change.
                    let (in_ranges, from) = (in_ranges, from);
                    for (out, site) in pairs {
                        *out = in_ranges(site[0] - from[0], site[1] - from[1]);
                    }
                },
            ),
            Geometry::Earth if self.ratio == 1.0 => {
                pairs.for_each(|(out, &site)| *out = geometry.distance(from, site) / self.range)
            }
            Geometry::Earth => pairs.for_each(|(out, &site)| {
                let [east, north, _] = lag_on_earth(from, site);
                *out = in_ranges(east, north);
            }),
        }
        self.shape.correlate(out);
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Vgm {
    pub nugget: f64,
    pub structures: Vec<Structure>,
    /// What the ranges are measured in, if that has been settled: on the earth, kilometres. Otherwise they are taken
    /// to be in the units of whatever coordinates the model is used with.
    pub geometry: Option<Geometry>,
    /// Whether the ranges were estimated from distances. With no `geometry`, those were distances in a plane.
    pub is_estimated: bool,
}

impl Vgm {
    pub fn new(nugget: f64, structures: Vec<Structure>) -> Vgm {
        Vgm { nugget, structures, geometry: None, is_estimated: false }
    }

    pub fn estimated_on(self, geometry: Option<Geometry>) -> Vgm {
        Vgm { geometry, is_estimated: true, ..self }
    }

    pub fn on(self, geometry: Option<Geometry>) -> Vgm {
        Vgm { geometry, ..self }
    }

    /// The nested model that is the sum of two. `None` if only one of the two has its ranges in kilometres.
    pub fn nested(&self, other: &Vgm) -> Option<Vgm> {
        let sum = Vgm::new(self.nugget + other.nugget, [&self.structures[..], &other.structures].concat());
        self.geometry.zip(other.geometry).is_none_or(|(a, b)| a == b).then(|| sum.on(self.geometry.or(other.geometry)))
    }

    pub fn sill(&self) -> f64 {
        self.nugget + self.structures.iter().map(|structure| structure.psill).sum::<f64>()
    }

    /// The distance past which the covariance is zero, if there is one.
    pub fn support(&self) -> Option<f64> {
        let reach = |own: &Structure| (own.shape == Shape::Spherical).then(|| own.range * own.ratio.max(1.0));
        self.structures.iter().try_fold(0.0, |most, own| Some(reach(own)?.max(most)))
    }

    pub fn scaled(&self, factor: f64) -> Vgm {
        let structures =
            self.structures.iter().map(|structure| Structure { psill: factor * structure.psill, ..*structure });
        Vgm { nugget: factor * self.nugget, structures: structures.collect(), ..*self }
    }

    /// The covariance of `from` with each of `sites`, as of different measurements: without the nugget.
    pub fn covariances(&self, from: Site, sites: &[Site], out: &mut [f64]) {
        let Some((first, others)) = self.structures.split_first() else { return out.fill(0.0) };
        let geometry = self.geometry.unwrap_or_default();
        first.correlations(geometry, from, sites, out);
        out.iter_mut().for_each(|value| *value *= first.psill);
        for structure in others {
            let mut own = vec![0.0; sites.len()];
            structure.correlations(geometry, from, sites, &mut own);
            crate::num::vector::add_scaled(out, structure.psill, &own);
        }
    }

    /// The semivariance at each distance, in a direction; with none, along each structure's geometric mean range.
    pub fn semivariances(&self, distances: &[f64], direction: Option<f64>) -> Vec<f64> {
        let averaged = |structure: &Structure| Structure {
            range: structure.range * structure.ratio.sqrt(),
            ratio: 1.0,
            ..*structure
        };
        let structures = self.structures.iter().map(|own| if direction.is_some() { *own } else { averaged(own) });
        let model = Vgm::new(self.nugget, structures.collect());
        let (sin, cos) = direction.unwrap_or(0.0).to_radians().sin_cos();
        let mut values = vec![0.0; distances.len()];
        model.covariances([0.0; 2], &distances.iter().map(|h| [h * sin, h * cos]).collect::<Vec<_>>(), &mut values);
        values.into_iter().map(|covariance| self.sill() - covariance).collect()
    }

    /// The model as it is typed, to so many significant digits.
    pub fn to_expr(&self, digits: usize) -> Expr {
        let call = |(index, structure): (usize, &Structure)| {
            let kappa = if let Shape::Matern(kappa) = structure.shape { Some(kappa) } else { None };
            let ellipse = |value: f64| (structure.ratio != 1.0).then_some(value);
            let values = [
                ("psill", Some(structure.psill)),
                ("range", Some(structure.range)),
                ("nugget", (index == 0).then_some(self.nugget)),
                ("kappa", kappa),
                ("angle", ellipse(structure.angle)),
                ("ratio", ellipse(structure.ratio)),
            ];
            let given = values.into_iter().filter_map(|(name, value)| {
                Some(Arg::named(name, Expr::number(crate::num::summary::rounded(value?, digits))))
            });
            let lonlat =
                self.geometry.map(|geometry| Arg::named("lonlat", Node::Logical(geometry == Geometry::Earth).into()));
            Expr::call("vgm", std::iter::once(Expr::text(structure.shape.name()).into()).chain(given).chain(lonlat))
        };
        self.structures
            .iter()
            .enumerate()
            .map(call)
            .reduce(|a, b| Expr::binary(Op::Add, a, b))
            .unwrap_or(Expr::number(self.nugget))
    }
}
