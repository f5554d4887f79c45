//! Distances and directions between sites, in a plane or on the earth.

use super::{Site, bounding_box};

/// The equatorial radius of the WGS 84 ellipsoid, in kilometres.
const RADIUS: f64 = 6378.137;
const FLATTENING: f64 = 1.0 / 298.257_223_563;
const SQUARED_ECCENTRICITY: f64 = FLATTENING * (2.0 - FLATTENING);
/// Below the ellipsoid's least radius of curvature, so that no distance on a sphere of this radius is too long.
const LEAST_RADIUS: f64 = 6330.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Geometry {
    /// Distances are in the units of the coordinates.
    #[default]
    Plane,
    /// Sites are longitudes and latitudes in degrees, and distances are in kilometres.
    Earth,
}

impl Geometry {
    pub fn distance(self, a: Site, b: Site) -> f64 {
        self.squared_distance(a, b).sqrt()
    }

    #[inline(always)]
    pub fn squared_distance(self, a: Site, b: Site) -> f64 {
        match self {
            Geometry::Plane => (a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2),
            Geometry::Earth => distance_on_earth(a, b).powi(2),
        }
    }

    /// A lower bound on the squared distance from `site` to any point of a box.
    #[inline(always)]
    pub fn squared_gap(self, site: Site, [low, high]: [Site; 2]) -> f64 {
        let [east, north] = [0, 1].map(|k| (low[k] - site[k]).max(site[k] - high[k]).max(0.0));
        if self == Geometry::Plane {
            return east * east + north * north;
        }
        let past_west_edge = (site[0] - low[0]).rem_euclid(360.0);
        let east = (past_west_edge - (high[0] - low[0])).min(360.0 - past_west_edge).max(0.0);
        let haversine = |degrees: f64| (degrees / 2.0).to_radians().sin().powi(2);
        let narrowing = site[1].to_radians().cos() * low[1].abs().max(high[1].abs()).to_radians().cos();
        (2.0 * LEAST_RADIUS * (haversine(north) + narrowing * haversine(east)).min(1.0).sqrt().asin()).powi(2)
    }

    /// The length of one unit of each coordinate, in the middle of some sites.
    pub fn unit_lengths(self, sites: &[Site]) -> Site {
        let [low, high] = bounding_box(sites);
        if self == Geometry::Earth { km_per_degree((low[1] + high[1]) / 2.0) } else { [1.0; 2] }
    }

    /// The diagonal of the sites' bounding box. On the earth, the box may straddle the meridian at which longitudes
    /// wrap.
    pub fn diagonal(self, sites: &[Site]) -> f64 {
        let mut corners = bounding_box(sites);
        if self == Geometry::Earth {
            for west in [-180.0, 0.0] {
                let wrapped: Vec<Site> =
                    sites.iter().map(|site| [(site[0] - west).rem_euclid(360.0), site[1]]).collect();
                let [low, high] = bounding_box(&wrapped);
                if high[0] - low[0] < corners[1][0] - corners[0][0] - 1e-9 {
                    corners = [low, high];
                }
            }
            // Past half way round, the corners would come closer again.
            corners[1][0] = corners[1][0].min(corners[0][0] + 180.0);
        }
        self.distance(corners[0], corners[1])
    }
}

pub fn is_on_earth([longitude, latitude]: Site) -> bool {
    (-180.0..=360.0).contains(&longitude) && latitude.abs() <= 90.0
}

/// Kilometres per degree of longitude and of latitude, from the ellipsoid's two radii of curvature.
fn km_per_degree(latitude: f64) -> Site {
    let (sin, cos) = latitude.to_radians().sin_cos();
    let w = 1.0 - SQUARED_ECCENTRICITY * sin * sin;
    [cos, (1.0 - SQUARED_ECCENTRICITY) / w].map(|factor| (factor * RADIUS / w.sqrt()).to_radians())
}

/// The east and north parts of the step between two sites, and its length, in kilometres.
pub fn lag_on_earth(a: Site, b: Site) -> [f64; 3] {
    let units = km_per_degree((a[1] + b[1]) / 2.0);
    let degrees_east = b[0] - a[0];
    let east = (degrees_east - 360.0 * (degrees_east / 360.0).round()) * units[0];
    let north = (b[1] - a[1]) * units[1];
    let distance = distance_on_earth(a, b);
    let scale = distance / (east * east + north * north).sqrt().max(f64::MIN_POSITIVE);
    [east * scale, north * scale, distance]
}

/// The distance along the WGS 84 ellipsoid, in kilometres (Meeus 1998, Astronomical Algorithms, ch. 11).
fn distance_on_earth(a: Site, b: Site) -> f64 {
    let [f, g, l] = [a[1] + b[1], a[1] - b[1], a[0] - b[0]].map(|degrees| (degrees / 2.0).to_radians().sin().powi(2));
    let (s, c) = (g * (1.0 - l) + (1.0 - f) * l, (1.0 - g) * (1.0 - l) + f * l);
    if s == 0.0 {
        return 0.0;
    }
    let half_arc = s.sqrt().atan2(c.sqrt());
    let r = (s * c).sqrt() / half_arc;
    let correction =
        (3.0 * r - 1.0) / (2.0 * c.max(1e-30)) * f * (1.0 - g) - (3.0 * r + 1.0) / (2.0 * s) * (1.0 - f) * g;
    2.0 * half_arc * RADIUS * (1.0 + FLATTENING * correction)
}
