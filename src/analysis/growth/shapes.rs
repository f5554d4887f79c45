//! The five curves of an epidemic (Madden, Hughes and van den Bosch 2007, The Study of Plant Disease Epidemics, ch. 4),
//! as templates in `t`, `y` and the asymptote `max`.

use crate::error::Result;
use crate::lang::{Expr, Node, Op, parse_expr};

pub struct Shape {
    pub name: &'static str,
    pub curve: &'static str,
    /// The transform of `y` that is a straight line in `t`; for the Weibull, in `log(t - a)`.
    pub line: &'static str,
    /// The inverse of `line`, as a function of `z`.
    pub inverse: &'static str,
    /// dy/dt, in terms of `y`.
    pub absolute_rate: &'static str,
}

pub const SHAPE_NAMES: [&str; 5] = ["exponential", "monomolecular", "logistic", "gompertz", "weibull"];

pub const SHAPES: [Shape; 5] = [
    Shape {
        name: SHAPE_NAMES[0],
        curve: "y0 * exp(rate * t)",
        line: "log(y)",
        inverse: "exp(z)",
        absolute_rate: "rate * y",
    },
    Shape {
        name: SHAPE_NAMES[1],
        curve: "max - (max - y0) * exp(-rate * t)",
        line: "-log(1 - y/max)",
        inverse: "max - max * exp(-z)",
        absolute_rate: "rate * (max - y)",
    },
    Shape {
        name: SHAPE_NAMES[2],
        curve: "max * plogis(qlogis(y0/max) + rate * t)",
        line: "qlogis(y/max)",
        inverse: "max * plogis(z)",
        absolute_rate: "rate * y * (1 - y/max)",
    },
    Shape {
        name: SHAPE_NAMES[3],
        curve: "max * exp(log(y0/max) * exp(-rate * t))",
        line: "-log(-log(y/max))",
        inverse: "max * exp(-exp(-z))",
        absolute_rate: "-rate * y * log(y/max)",
    },
    Shape {
        name: SHAPE_NAMES[4],
        curve: "max - max * exp(-(pmax(t - a, 0)/b)^c)",
        line: "log(-log(1 - y/max))",
        inverse: "max - max * exp(-exp(z))",
        absolute_rate: "c/b * (pmax(t - a, 0)/b)^(c - 1) * (max - y)",
    },
];

impl Shape {
    pub fn is_weibull(&self) -> bool {
        self.name == "weibull"
    }

    pub fn has_max(&self) -> bool {
        self.curve.contains("max")
    }

    pub fn parameters(&self) -> &'static [&'static str] {
        if self.is_weibull() { &["a", "b", "c"] } else { &["y0", "rate"] }
    }
}

/// A template with expressions in the place of its names, and without the factors of 1 that a `max` of 1 leaves.
pub fn fill(template: &str, values: &[(&str, &Expr)]) -> Result<Expr> {
    fn tidy(expr: &Expr) -> Expr {
        expr.replace(&|part| match &part.node {
            Node::Binary(Op::Multiply, one, rest) | Node::Binary(Op::Divide, rest, one)
                if one.node == Node::Number(1.0) =>
            {
                Some(tidy(rest))
            }
            _ => None,
        })
    }
    let value =
        |part: &Expr| values.iter().find(|(name, _)| part.as_name() == Some(name)).map(|(_, value)| (*value).clone());
    Ok(tidy(&parse_expr(template)?.detached().replace(&value)))
}
