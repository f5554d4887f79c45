//! A log likelihood, and the information criteria that follow from it.

use super::Sample;

#[derive(Clone, Copy, Debug)]
pub struct Likelihood {
    pub log: f64,
    /// The number of parameters as R's `logLik` counts them, the scale included. A smooth counts its effective df.
    pub parameters: f64,
    pub n: usize,
    /// False for a penalized fit, whose criteria cannot be ranked.
    pub is_maximum: bool,
    /// Whether the likelihood is restricted (REML), so that it cannot be compared between different fixed effects.
    pub is_restricted: bool,
}

impl Likelihood {
    /// The normal likelihood at its maximum over the variance.
    pub fn normal(rss: f64, coefficients: f64, sample: &Sample) -> Likelihood {
        let n = sample.len() as f64;

        let log = 0.5 * (sample.log_weights() - n * ((std::f64::consts::TAU * rss / n).ln() + 1.0));
        Likelihood { log, parameters: coefficients + 1.0, n: sample.len(), is_maximum: true, is_restricted: false }
    }

    pub fn aic(self) -> f64 {
        2.0 * (self.parameters - self.log)
    }

    pub fn aicc(self) -> f64 {
        let k = self.parameters;
        let n = self.n as f64;
        if n > k + 1.0 { self.aic() + 2.0 * k * (k + 1.0) / (n - k - 1.0) } else { f64::NAN }
    }

    pub fn bic(self) -> f64 {
        (self.n as f64).ln() * self.parameters - 2.0 * self.log
    }
}
