//! Exact derivatives by forward-mode automatic differentiation (Griewank and Walther 2008, Evaluating Derivatives,
//! chapter 13).

use std::ops::{Add, Div, Mul, Neg, Sub};

/// A value with its derivatives along two directions: to second order along `a`, and to first order along `b`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Jet {
    pub value: f64,
    pub a: f64,
    pub aa: f64,
    pub b: f64,
    pub ab: f64,
    pub aab: f64,
}

impl Jet {
    /// A variable that moves at rate `a` along the first direction, and `b` along the second.
    pub fn variable(value: f64, a: f64, b: f64) -> Jet {
        Jet { value, a, b, ..Jet::default() }
    }

    /// The chain rule, given a function's value and its first three derivatives at `self.value`.
    #[inline]
    pub fn chain(self, [value, first, second, third]: [f64; 4]) -> Jet {
        let Jet { a, aa, b, ab, aab, .. } = self;
        Jet {
            value,
            a: first * a,
            aa: first * aa + second * a * a,
            b: first * b,
            ab: first * ab + second * a * b,
            aab: first * aab + second * (2.0 * a * ab + aa * b) + third * a * a * b,
        }
    }

    #[inline]
    pub fn exp(self) -> Jet {
        self.chain([self.value.exp(); 4])
    }

    /// The logarithm. Dividing by the value first keeps the cube of a tiny probability from underflowing.
    #[inline]
    pub fn ln(self) -> Jet {
        (self / self.value).chain([self.value.ln(), 1.0, -1.0, 2.0])
    }

    #[inline]
    pub fn ln_1p(self) -> Jet {
        (self / (1.0 + self.value)).chain([self.value.ln_1p(), 1.0, -1.0, 2.0])
    }

    #[inline]
    pub fn recip(self) -> Jet {
        let inverse = self.value.recip();
        (self * inverse).chain([1.0, -1.0, 2.0, -6.0]) * inverse
    }

    /// `ln(exp(self) + exp(other))`, which does not overflow.
    #[inline]
    pub fn ln_add_exp(self, other: Jet) -> Jet {
        let (larger, smaller) = if self.value > other.value { (self, other) } else { (other, self) };
        larger + (smaller - larger).exp().ln_1p()
    }

    /// The log of the gamma function of a positive number.
    #[inline]
    pub fn ln_gamma(self) -> Jet {
        let x = if self.value > 0.0 { self.value } else { f64::NAN };
        if x >= SERIES_FROM {
            return self.chain(stirling(x));
        }
        // Γ(x) is Γ(x + 8) over x (x + 1) ... (x + 7), a product that is a quartic in t = x (x + 7).
        let t = x * (x + 7.0);
        let rate = 2.0 * x + 7.0;
        let product = t * (t + 6.0) * (t + 10.0) * (t + 12.0);
        let inverse = product.recip();
        let first = (((4.0 * t + 84.0) * t + 504.0) * t + 720.0) * inverse;
        let bend = ((12.0 * t + 168.0) * t + 504.0) * inverse;
        let second = bend - first * first;
        let third = (24.0 * t + 168.0) * inverse - first * (bend + 2.0 * second);
        let far = stirling(x + SERIES_FROM);
        self.chain([
            far[0] - product.ln(),
            far[1] - first * rate,
            far[2] - second * rate * rate - 2.0 * first,
            far[3] - (third * rate * rate + 6.0 * second) * rate,
        ])
    }

    /// What Stirling's formula leaves of the log gamma function: `ln Γ(x) - (x - 1/2) ln x + x - ln(2π)/2`. Densities
    /// written with it keep their digits at any size of shape (Loader 2000, Fast and Accurate Computation of Binomial
    /// Probabilities).
    pub fn stirling_remainder(self) -> Jet {
        if self.value < SERIES_FROM {
            return self.ln_gamma() - (self - 0.5) * self.ln() + self - LN_ROOT_TAU;
        }
        self.chain(stirling_series(self.value.recip()))
    }
}

/// From here Stirling's series is good to 1e-14.
const SERIES_FROM: f64 = 8.0;
const LN_ROOT_TAU: f64 = 0.918_938_533_204_672_8;

/// Stirling's remainder and its first three derivatives, at `1 / inverse`.
#[inline(always)]
fn stirling_series(inverse: f64) -> [f64; 4] {
    /// The coefficients of `1/x`, `1/x^3`, and so on (Abramowitz and Stegun 6.1.40).
    const SERIES: [f64; 6] = [1.0 / 12.0, -1.0 / 360.0, 1.0 / 1260.0, -1.0 / 1680.0, 1.0 / 1188.0, -691.0 / 360360.0];
    let square = inverse * inverse;
    let mut sums = [0.0; 4];
    for (k, term) in SERIES.iter().enumerate().rev() {
        let power = (2 * k + 1) as f64;
        let factors = [1.0, -power, power * (power + 1.0), -power * (power + 1.0) * (power + 2.0)];
        sums = std::array::from_fn(|order| sums[order] * square + term * factors[order]);
    }
    [sums[0] * inverse, sums[1] * square, sums[2] * square * inverse, sums[3] * square * square]
}

/// `ln Γ(x)` and its first three derivatives, for a large `x`.
#[inline(always)]
fn stirling(x: f64) -> [f64; 4] {
    let (log, inverse) = (x.ln(), x.recip());
    let square = inverse * inverse;
    let rest = stirling_series(inverse);
    [
        (x - 0.5) * log - x + LN_ROOT_TAU + rest[0],
        log - 0.5 * inverse + rest[1],
        inverse + 0.5 * square + rest[2],
        rest[3] - square * (1.0 + inverse),
    ]
}

impl From<f64> for Jet {
    fn from(value: f64) -> Jet {
        Jet { value, ..Jet::default() }
    }
}

impl Add for Jet {
    type Output = Jet;
    #[inline]
    fn add(self, other: Jet) -> Jet {
        Jet {
            value: self.value + other.value,
            a: self.a + other.a,
            aa: self.aa + other.aa,
            b: self.b + other.b,
            ab: self.ab + other.ab,
            aab: self.aab + other.aab,
        }
    }
}

impl Mul for Jet {
    type Output = Jet;
    #[inline]
    fn mul(self, y: Jet) -> Jet {
        let x = self;
        Jet {
            value: x.value * y.value,
            a: x.a * y.value + x.value * y.a,
            aa: x.aa * y.value + 2.0 * x.a * y.a + x.value * y.aa,
            b: x.b * y.value + x.value * y.b,
            ab: x.ab * y.value + x.a * y.b + x.b * y.a + x.value * y.ab,
            aab: x.aab * y.value + x.aa * y.b + 2.0 * (x.ab * y.a + x.a * y.ab) + x.b * y.aa + x.value * y.aab,
        }
    }
}

impl Mul<f64> for Jet {
    type Output = Jet;
    #[inline]
    fn mul(self, factor: f64) -> Jet {
        let Jet { value, a, aa, b, ab, aab } = self;
        Jet { value: value * factor, a: a * factor, aa: aa * factor, b: b * factor, ab: ab * factor, aab: aab * factor }
    }
}

impl Add<f64> for Jet {
    type Output = Jet;
    #[inline]
    fn add(self, constant: f64) -> Jet {
        Jet { value: self.value + constant, ..self }
    }
}

impl Neg for Jet {
    type Output = Jet;
    #[inline]
    fn neg(self) -> Jet {
        self * -1.0
    }
}

impl<T: Neg<Output = T>> Sub<T> for Jet
where
    Jet: Add<T, Output = Jet>,
{
    type Output = Jet;
    #[inline]
    fn sub(self, other: T) -> Jet {
        self.add(-other)
    }
}

impl Div for Jet {
    type Output = Jet;
    #[inline]
    fn div(self, other: Jet) -> Jet {
        self.mul(other.recip())
    }
}

impl Div<f64> for Jet {
    type Output = Jet;
    #[inline]
    fn div(self, divisor: f64) -> Jet {
        self.mul(divisor.recip())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values are R's `lgamma`, `digamma`, `trigamma` and `psigamma(deriv = 2)`.
    #[test]
    fn log_gamma_has_the_polygamma_functions_as_derivatives() {
        let cases = [
            (0.5, [0.5723649429247001, -1.9635100260214235, 4.934802200544679, -16.828796644234316]),
            (10.0, [12.801827480081469, 2.251752589066721, 0.10516633568168575, -0.011049834970802067]),
        ];
        for (at, expected) in cases {
            let x = Jet::variable(at, 1.0, 1.0);
            let by_remainder = x.stirling_remainder() + (x - 0.5) * x.ln() - x + std::f64::consts::TAU.ln() / 2.0;
            for got in [x.ln_gamma(), by_remainder] {
                for (got, expected) in [got.value, got.a, got.aa, got.aab].into_iter().zip(expected) {
                    assert!((got / expected - 1.0).abs() < 1e-11, "{got}, not {expected}");
                }
            }
        }
    }
}
