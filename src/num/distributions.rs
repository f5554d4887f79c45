//! Tails and quantiles. Each tail is computed directly, so that tiny p-values keep their digits, and each quantile is
//! solved from its tail, since statrs' own t and F quantiles are wrong on large samples. Invalid arguments give NaN.

use std::f64::consts::{PI, SQRT_2};

use statrs::function::beta::checked_beta_reg;
use statrs::function::erf::erfc_inv;
use statrs::function::gamma::{checked_gamma_lr, checked_gamma_ur};

use super::optimize::positive_root;

/// Past these shapes, approximations good to six digits or more take over from statrs. Its series for the gamma takes
/// as many terms as the root of the shape. Its continued fraction for the beta stops silently after 140 terms, too few
/// if both shapes are large, and its constant loses a digit for each that either has.
const LARGE_GAMMA: f64 = 1e6;
const LARGE_BETA: f64 = 2e4;
const HUGE_BETA: f64 = 1e8;

/// The probabilities below and above a value.
#[derive(Clone, Copy, Debug)]
pub struct Tails {
    pub lower: f64,
    pub upper: f64,
}

impl Tails {
    const UNDEFINED: Tails = Tails { lower: f64::NAN, upper: f64::NAN };

    pub fn from_lower(lower: f64) -> Tails {
        Tails { lower, upper: 1.0 - lower }
    }

    pub fn from_upper(upper: f64) -> Tails {
        Tails::from_lower(upper).flipped()
    }

    pub fn flipped(self) -> Tails {
        Tails { lower: self.upper, upper: self.lower }
    }
}

pub fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

pub fn logit(p: f64) -> f64 {
    (p / (1.0 - p)).ln()
}

pub fn normal_density(z: f64) -> f64 {
    (-0.5 * z * z).exp() / (2.0 * PI).sqrt()
}

/// The standard normal distribution function, by libm: statrs' `erfc` keeps only ten digits, too few for a likelihood
/// that is differenced.
pub fn normal_cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z / SQRT_2)
}

pub fn normal_quantile(p: f64) -> f64 {
    if (0.0..=1.0).contains(&p) { -SQRT_2 * erfc_inv(2.0 * p) + 0.0 } else { f64::NAN }
}

pub fn chi_square(x: f64, df: f64) -> Tails {
    match x {
        _ if x.is_nan() || !(df > 0.0 && df.is_finite()) => Tails::UNDEFINED,
        ..=0.0 => Tails::from_lower(0.0),
        f64::INFINITY => Tails::from_upper(0.0),
        _ if df / 2.0 > LARGE_GAMMA => {
            let excess = (x - df) / df;
            saddlepoint(df / 2.0 * x_minus_ln_1p(excess), excess * (df / 2.0).sqrt(), (2.0 / df).sqrt())
        }
        _ if x < df => checked_gamma_lr(df / 2.0, x / 2.0).map_or(Tails::UNDEFINED, Tails::from_lower),
        _ => checked_gamma_ur(df / 2.0, x / 2.0).map_or(Tails::UNDEFINED, Tails::from_upper),
    }
}

/// The beta distribution at `x`, which is given by its odds `x / (1 - x)` so that both ends keep their digits.
pub fn beta(odds: f64, a: f64, b: f64) -> Tails {
    match odds {
        _ if odds.is_nan() || !(a > 0.0 && b > 0.0 && (a + b).is_finite()) => Tails::UNDEFINED,
        ..=0.0 => Tails::from_lower(0.0),
        f64::INFINITY => Tails::from_upper(0.0),
        _ if a.min(b) > LARGE_BETA => {
            // By how much `x` exceeds its mean, as a share of that mean and of its complement.
            let gap = (odds * b - a) / (1.0 + odds);
            let sd = (a * (b / (a + b))).sqrt();
            saddlepoint(a * x_minus_ln_1p(gap / a) + b * x_minus_ln_1p(-gap / b), gap / sd, (b - a) / (a + b) / sd)
        }
        _ if a > HUGE_BETA => beta(odds.recip(), b, a).flipped(),
        // Bol'shev's limit (1963, Theory Probab. Appl. 8).
        _ if b > HUGE_BETA => chi_square((2.0 * b + a - 1.0) * odds.ln_1p(), 2.0 * a),
        // Each side gets its own argument, where the continued fraction converges, and never one minus the other's.
        _ if odds < (a + 1.0) / (b + 1.0) => {
            checked_beta_reg(a, b, odds / (1.0 + odds)).map_or(Tails::UNDEFINED, Tails::from_lower)
        }
        _ => checked_beta_reg(b, a, 1.0 / (1.0 + odds)).map_or(Tails::UNDEFINED, Tails::from_upper),
    }
}

/// `d - log(1 + d)`, which keeps its digits near zero.
fn x_minus_ln_1p(d: f64) -> f64 {
    if d.abs() > 0.01 { d - d.ln_1p() } else { (2..10).rev().fold(0.0, |sum, k| 1.0 / f64::from(k) - d * sum) * d * d }
}

/// The saddlepoint approximation of Lugannani and Rice (1980, Adv. Appl. Prob. 12, 475-490), from the log likelihood
/// ratio, the standardized score, and half the skewness.
fn saddlepoint(log_ratio: f64, score: f64, half_skew: f64) -> Tails {
    let signed_root = (2.0 * log_ratio).sqrt().copysign(score);
    let shift = normal_density(signed_root)
        * if score.abs() < 1e-4 { half_skew / 3.0 } else { 1.0 / signed_root - 1.0 / score };
    Tails { lower: (normal_cdf(signed_root) + shift).max(0.0), upper: (normal_cdf(-signed_root) - shift).max(0.0) }
}

/// The F distribution. Infinite `df2` gives chi-square over `df1`.
pub fn fisher(f: f64, df1: f64, df2: f64) -> Tails {
    if df2 == f64::INFINITY { chi_square(f * df1, df1) } else { beta(df1 * f / df2, df1 / 2.0, df2 / 2.0) }
}

/// The two-sided p-value of a t statistic; infinite `df` makes it z.
pub fn two_sided(t: f64, df: f64) -> f64 {
    if df == f64::INFINITY { 2.0 * normal_cdf(-t.abs()) } else { fisher(t * t, 1.0, df).upper }
}

pub fn student(t: f64, df: f64) -> Tails {
    let tails = Tails::from_upper(two_sided(t, df) / 2.0);
    if t < 0.0 { tails.flipped() } else { tails }
}

/// The positive value at which a distribution has the `wanted` tails.
pub fn quantile(wanted: Tails, guess: f64, tails: impl Fn(f64) -> Tails) -> f64 {
    let smaller = |tails: Tails| if wanted.lower < wanted.upper { tails.lower } else { tails.upper };
    let gap = |x: f64| (smaller(tails(x)).clamp(f64::MIN_POSITIVE, 1.0) / smaller(wanted)).ln();
    match smaller(wanted) {
        p if p.is_nan() || p < 0.0 || tails(guess).lower.is_nan() => f64::NAN,
        0.0 if wanted.lower == 0.0 => 0.0,
        0.0 => f64::INFINITY,
        _ => positive_root(gap, guess).unwrap_or(f64::NAN),
    }
}

pub fn chi_square_quantile(wanted: Tails, df: f64) -> f64 {
    quantile(wanted, df, |x| chi_square(x, df))
}

pub fn fisher_quantile(wanted: Tails, df1: f64, df2: f64) -> f64 {
    quantile(wanted, 1.0, |f| fisher(f, df1, df2))
}

pub fn student_quantile(wanted: Tails, df: f64) -> f64 {
    let outside = Tails::from_upper(2.0 * wanted.lower.min(wanted.upper));
    let size = quantile(outside, 2.0, |t| Tails::from_upper(two_sided(t, df)));
    if wanted.lower < wanted.upper { -size } else { size }
}

/// The critical value of t for a two-sided confidence interval of this `level`.
pub fn critical_t(level: f64, df: f64) -> f64 {
    student_quantile(Tails::from_upper((1.0 - level) / 2.0), df)
}

/// Where the asymptotic series below reach full precision.
const SERIES_FROM: f64 = 15.0;

/// `log(x) - digamma(x)`, without the cancellation of taking one from the other (Abramowitz and Stegun 6.3.18).
pub fn log_minus_digamma(x: f64) -> f64 {
    if x < SERIES_FROM {
        return log_minus_digamma(x + 1.0) + 1.0 / x - (1.0 / x).ln_1p();
    }
    let u = 1.0 / (x * x);
    0.5 / x + u * (1.0 / 12.0 - u * (1.0 / 120.0 - u * (1.0 / 252.0 - u * (1.0 / 240.0 - u / 132.0))))
}

/// The trigamma function of a positive `x` (Abramowitz and Stegun 6.4.12).
pub fn trigamma(x: f64) -> f64 {
    if x < SERIES_FROM {
        return trigamma(x + 1.0) + 1.0 / (x * x);
    }
    let u = 1.0 / (x * x);
    (1.0 + 0.5 / x + u * (1.0 / 6.0 - u * (1.0 / 30.0 - u * (1.0 / 42.0 - u * (1.0 / 30.0 - u * 5.0 / 66.0))))) / x
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values are R's.
    #[test]
    fn tails_hold_where_statrs_gives_out() {
        let cases = [
            (fisher(1.001, 2e6, 3e6).lower, 0.7806296229631002),
            (chi_square(1e18 + 1e9, 1e18).lower, 0.7602499385403638),
            (student(-2.0, 1e15).lower, 0.0227501319481794),
        ];
        cases.iter().for_each(|(got, expected)| assert!((got / expected - 1.0).abs() < 1e-8, "{got}, not {expected}"));
        assert!((normal_cdf(-1.5) / 0.0668072012688581 - 1.0).abs() < 1e-14);
    }
}
