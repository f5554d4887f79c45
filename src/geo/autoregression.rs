//! Separable first-order autoregression along rows and columns (Cullis and Gleeson 1991, Biometrics 47, 1449-1460).

use std::f64::consts::PI;

use super::Site;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Autoregression {
    pub sill: f64,
    /// The correlation of sites one step apart, along each coordinate.
    pub rho: [f64; 2],
    pub step: Site,
}

impl Autoregression {
    /// A negative `rho` has only whole powers, which a damped cosine joins.
    pub fn correlation(&self, axis: usize, distance: f64) -> f64 {
        let steps = distance.abs() / self.step[axis];
        let rho = self.rho[axis];
        rho.abs().powf(steps) * if rho < 0.0 { (PI * steps).cos() } else { 1.0 }
    }

    pub fn covariance(&self, a: Site, b: Site) -> f64 {
        self.sill * self.correlation(0, a[0] - b[0]) * self.correlation(1, a[1] - b[1])
    }
}
