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

    /// What Stirling's formula leaves of the log gamma function: `ln Γ(x) - (x - 1/2) ln x + x - ln(2π)/2`. Densities
    /// written with it keep their digits at any size of shape (Loader 2000, Fast and Accurate Computation of Binomial
    /// Probabilities).
    pub fn stirling_remainder(self) -> Jet {
        /// The coefficients of `1/x`, `1/x^3`, and so on (Abramowitz and Stegun 6.1.40).
        const SERIES: [f64; 6] =
            [1.0 / 12.0, -1.0 / 360.0, 1.0 / 1260.0, -1.0 / 1680.0, 1.0 / 1188.0, -691.0 / 360360.0];
        /// From here the series is good to 1e-14.
        const SERIES_FROM: f64 = 8.0;
        if self.value > 0.0 && self.value < SERIES_FROM {
            let steps = (SERIES_FROM - self.value).ceil();
            let far = self + steps;
            let product = (1..steps as usize).fold(self, |product, step| product * (self + step as f64));
            return far.stirling_remainder() + (far - 0.5) * far.ln() - (self - 0.5) * self.ln() - product.ln() - steps;
        }
        let inverse = self.recip();
        let square = inverse * inverse;
        SERIES.iter().rev().fold(Jet::default(), |sum, &term| sum * square + term) * inverse
    }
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
            let got = x.stirling_remainder() + (x - 0.5) * x.ln() - x + std::f64::consts::TAU.ln() / 2.0;
            for (got, expected) in [got.value, got.a, got.aa, got.aab].into_iter().zip(expected) {
                assert!((got / expected - 1.0).abs() < 1e-11, "{got}, not {expected}");
            }
        }
    }
}
