//! The log-logistic and Weibull curves of a response against its dose, as in drc's `LL.4` and `W1.4` (Ritz, Baty,
//! Streibig and Gerhard 2015, PLoS ONE 10, e0146021), with the logarithm of the effective dose as a parameter.

use crate::lang::{Expr, Op};
use crate::model::Link;
use crate::model::family::Mean;

pub const SLOPE: usize = 0;
pub const LOWER: usize = 1;
pub const UPPER: usize = 2;
pub const LOG_ED: usize = 3;
pub const PARAMETERS: [&str; 4] = ["slope", "lower", "upper", "log_ed"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    LogLogistic,
    Weibull,
}

impl Shape {
    /// The distribution function that the curve falls by.
    fn link(self) -> Link {
        match self {
            Shape::LogLogistic => Link::Logit,
            Shape::Weibull => Link::Cloglog,
        }
    }
}

/// `lower + (upper - lower) (1 - F(slope (log dose - log_ed) + shift))`, where `lower < upper`, so that a positive slope
/// falls.
#[derive(Clone, Copy, Debug)]
pub struct Curve {
    pub shape: Shape,
    /// Puts the effective dose at its share of the way. It depends on the sign of the slope.
    shift: f64,
    pub values: [f64; 4],
}

impl Curve {
    /// At `log_ed`, the response has gone `share` of the way from dose 0 to its limit.
    pub fn new(shape: Shape, share: f64, values: [f64; 4]) -> Curve {
        let shift = shape.link().predictor(if values[SLOPE] > 0.0 { share } else { 1.0 - share });
        Curve { shape, shift, values }
    }

    /// The same curve, with its effective dose at another share of the way.
    pub fn with_share(self, share: f64) -> Curve {
        let mut new = Curve::new(self.shape, share, self.values);
        new.values[LOG_ED] += (new.shift - self.shift) / self.values[SLOPE];
        new
    }

    pub fn with_values(self, values: [f64; 4]) -> Curve {
        Curve { values, ..self }
    }

    pub fn falls(&self) -> bool {
        self.values[SLOPE] > 0.0
    }

    /// The asymptote at dose 0, and the one that high doses approach.
    pub fn ends(&self) -> [usize; 2] {
        if self.falls() { [UPPER, LOWER] } else { [LOWER, UPPER] }
    }

    /// The share of the way down from `upper` to `lower`, with its derivative by the argument of `F`.
    pub fn fallen(&self, log_dose: f64) -> Mean {
        self.shape.link().mean(self.values[SLOPE] * (log_dose - self.values[LOG_ED]) + self.shift)
    }

    /// The share of the way from the response at dose 0 to its limit.
    pub fn effect(&self, log_dose: f64) -> f64 {
        let fallen = self.fallen(log_dose);
        if self.falls() { fallen.mu } else { fallen.complement }
    }

    /// The response, and its derivatives by the parameters.
    pub fn at(&self, log_dose: f64) -> (Mean, [f64; 4]) {
        let [slope, lower, upper, log_ed] = self.values;
        let fallen = self.fallen(log_dose);
        let height = upper - lower;
        let mean =
            Mean { mu: lower + height * fallen.complement, complement: 1.0 - upper + height * fallen.mu, slope: 1.0 };
        let steepness = height * fallen.slope;
        let by_slope = if steepness == 0.0 { 0.0 } else { steepness * (log_ed - log_dose) };
        (mean, [by_slope, fallen.mu, fallen.complement, steepness * slope])
    }

    /// The curve along `dose`, with its `free` parameters by name and the others as numbers.
    pub fn expr(&self, dose: &Expr, free: &[usize]) -> Expr {
        let [slope, lower, upper, log_ed] = [SLOPE, LOWER, UPPER, LOG_ED]
            .map(|j| if free.contains(&j) { Expr::name(PARAMETERS[j]) } else { Expr::number(self.values[j]) });
        let distance = Expr::binary(Op::Subtract, Expr::call("log", [dose.clone()]), log_ed);
        let mut argument = Expr::binary(Op::Multiply, slope, distance);
        if self.shift != 0.0 {
            let op = if self.shift < 0.0 { Op::Subtract } else { Op::Add };
            argument = Expr::binary(op, argument, Expr::number(self.shift.abs()));
        }
        let height = Expr::binary(Op::Subtract, upper, lower.clone());
        let growth = Expr::call("exp", [argument]);
        let above = match self.shape {
            Shape::LogLogistic => Expr::binary(Op::Divide, height, Expr::binary(Op::Add, Expr::number(1.0), growth)),
            Shape::Weibull => {
                Expr::binary(Op::Multiply, height, Expr::call("exp", [Expr::unary(Op::Subtract, growth)]))
            }
        };
        Expr::binary(Op::Add, lower, above)
    }
}
