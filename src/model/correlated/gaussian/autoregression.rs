//! First-order autoregression: errors a time `d` apart correlate as `phi^d`. Given the error before it, an error is
//! independent of all earlier ones.

use crate::num::summary::median;

/// At the bound of the search, neighbours a typical time apart correlate so closely.
const CLOSEST: f64 = 1.0 - 1e-7;

/// The parameter is the inverse hyperbolic tangent of the correlation at a distance of one `unit`.
pub struct Autoregression {
    /// The distinct times since the row before, in units. The first is zero, for a row that opens its series.
    gaps: Vec<f64>,
    /// The greatest common divisor of whole gaps, or else the least gap.
    unit: f64,
    /// The median gap, in units.
    typical: f64,
    /// A negative `phi` has only whole powers, and only odd ones tell its sign.
    may_be_negative: bool,
}

impl Autoregression {
    /// `histories` say which of the `gaps` each row has.
    pub fn new(gaps: Vec<f64>, histories: &[u32], are_whole: bool) -> Autoregression {
        let later = gaps[1..].iter().copied();
        let unit = later.reduce(if are_whole { greatest_common_divisor } else { f64::min }).unwrap_or(1.0);
        let gaps: Vec<f64> = gaps.iter().map(|gap| gap / unit).collect();
        let mut all: Vec<f64> = histories.iter().map(|&own| gaps[own as usize]).filter(|&gap| gap > 0.0).collect();
        Autoregression { typical: median(&mut all), gaps, unit, may_be_negative: are_whole && unit % 2.0 == 1.0 }
    }

    /// The parameter at which rows a typical time apart have this positive correlation.
    fn parameter_for(&self, correlation: f64) -> f64 {
        let shortfall = -(correlation.ln() / self.typical).exp_m1();
        0.5 * ((2.0 - shortfall) / shortfall).ln()
    }

    pub fn search(&self) -> (Vec<Vec<f64>>, Vec<(f64, f64)>) {
        let largest = self.parameter_for(CLOSEST);
        let negative = self.may_be_negative.then(|| -self.parameter_for(0.3));
        let starts = [self.parameter_for(0.3), self.parameter_for(0.85)].into_iter().chain(negative);
        (starts.map(|start| vec![start]).collect(), vec![(if self.may_be_negative { -largest } else { 0.0 }, largest)])
    }

    /// For each gap with the correlation `r`, the row `(-r, 1) / sqrt(1 - r²)` of the whitening matrix.
    pub fn coefficients(&self, parameter: f64) -> Vec<f64> {
        let log = log_tanh(parameter.abs());
        let row = |gap: &f64| {
            let sign = if parameter < 0.0 && gap % 2.0 != 0.0 { -1.0 } else { 1.0 };
            let deviation = (-(2.0 * gap * log).exp_m1()).sqrt();
            [-sign * (gap * log).exp() / deviation, deviation.recip()]
        };
        [1.0].into_iter().chain(self.gaps[1..].iter().flat_map(row)).collect()
    }

    /// The correlation of rows that are this far apart in time.
    pub fn correlation(&self, parameter: f64, distance: f64) -> f64 {
        let is_negative = parameter < 0.0 && distance % 2.0 != 0.0;
        (log_tanh(parameter.abs()) * distance / self.unit).exp() * if is_negative { -1.0 } else { 1.0 }
    }

    /// A typical time between neighbours.
    pub fn usual_gap(&self) -> f64 {
        self.unit * if self.may_be_negative { self.typical.floor() } else { self.typical }
    }
}

/// Keeps its digits where the tangent is close to 1.
fn log_tanh(x: f64) -> f64 {
    -(2.0 / (2.0 * x).exp_m1()).ln_1p()
}

fn greatest_common_divisor(a: f64, b: f64) -> f64 {
    if b == 0.0 { a } else { greatest_common_divisor(b, a % b) }
}
