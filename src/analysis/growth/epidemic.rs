//! Fits one curve to one epidemic, and says what follows from it.

use std::sync::Arc;

use super::asymptote::Asymptote;
use super::shapes::{Shape, fill};
use crate::data::eval::{Scope, Tape};
use crate::data::{Column, Dataset, Numbers, Values};
use crate::error::Result;
use crate::lang::{Expr, Op};
use crate::model::nls::StartAndBounds;
use crate::model::{Estimate, Model, Parts, Spec};
use crate::num::summary::{mean, range, rounded, spaced};
use crate::progress::Progress;
use crate::{bail, error};

/// Past this size of `log(y0)`, `y0` is too close to 0 to be fitted or printed, and time is counted from the first
/// assessment instead.
const LARGEST_LOG_Y0: f64 = 200.0;

pub struct Epidemic<'a> {
    /// The model's specification, with the formula `y ~ t`.
    pub spec: &'a Spec,
    pub data: Arc<Dataset>,
    pub response: Expr,
    pub time: Expr,
    /// The disease and the time, on the rows in use.
    pub y: Numbers,
    pub t: Numbers,
    pub row_numbers: Vec<usize>,
    pub progress: &'a Progress,
}

pub struct Curve {
    pub shape: &'static Shape,
    pub model: Arc<Model>,
    /// `y0`, `rate` or `a`, `b`, `c`, and `max`, each in terms of the model's coefficients.
    terms: Vec<(&'static str, Expr)>,
    /// Where `t` is counted from.
    pub origin: f64,
}

fn number(expr: &Expr) -> Option<f64> {
    Tape::of_one_variable(expr, "").map(|tape| tape.evaluate(&[&[0.0]], 0..1).0[0])
}

impl Epidemic<'_> {
    fn since(&self, origin: f64) -> Expr {
        if origin == 0.0 {
            self.time.clone()
        } else {
            Expr::binary(Op::Subtract, self.time.clone(), Expr::number(origin))
        }
    }

    /// A parameter's name, changed if a column has it.
    fn parameter(&self, name: &str) -> String {
        std::iter::successors(Some(name.to_owned()), |name| Some(format!("{name}_")))
            .find(|name| self.data.names().all(|known| known != name))
            .unwrap_or_default()
    }

    /// Where the maximum is fitted, the curve must rise towards it: without bounds, it can turn over and go negative.
    fn nls(&self, right: Expr, start: &[(&str, f64)], asymptote: Asymptote) -> Result<Model> {
        let mut start_and_bounds = StartAndBounds::default();
        for &(role, value) in start {
            let name = self.parameter(role);
            let mut value = rounded(value, 6);
            if let (Asymptote::AtMost(top), "max" | "rate" | "b" | "c") = (asymptote, role) {
                value = value.abs();
                start_and_bounds.lower.push((name.clone(), 0.0));
                if role == "max" && top.is_finite() {
                    value = value.min(top);
                    start_and_bounds.upper.push((name.clone(), top));
                }
            }
            start_and_bounds.start.push((name, value));
        }
        let formula = Expr::binary(Op::Tilde, self.response.clone(), right);
        let model = Spec { parts: Parts::nonlinear(start_and_bounds), formula, ..self.spec.clone() }
            .fit(&self.data, self.progress)?;
        if model.estimates.limits.iter().any(|&(_, bound)| bound == 0.0) {
            bail!("{} does not rise towards a maximum", self.response);
        }
        Ok(model)
    }

    /// Starting values: the intercept and slope of the line through the transformed values, moved well inside their
    /// range.
    fn starting_line(&self, shape: &Shape, max: f64, x: &[f64]) -> Result<(f64, f64)> {
        let least = 0.01 * range(&self.y).1.clamp(1e-6 * max, max);
        let inside: Vec<f64> = self.y.iter().map(|y| y.clamp(least, 0.99 * max)).collect();
        let tape = Tape::of_one_variable(&fill(shape.line, &[("max", &Expr::number(max))])?, "y")
            .ok_or_else(|| error!("there is no transform"))?;
        let z = tape.evaluate(&[&inside], 0..inside.len()).0;
        let centre = mean(x);
        let slope = x.iter().zip(&z).map(|(x, z)| (x - centre) * z).sum::<f64>()
            / x.iter().map(|x| (x - centre).powi(2)).sum::<f64>();
        Ok((mean(&z) - slope * centre, slope))
    }

    /// The curve fitted by nonlinear least squares, on the scale of y.
    pub fn nonlinear(&self, shape: &'static Shape, limit: Asymptote) -> Result<Curve> {
        let max = limit.known();
        let name = |name: &str| Expr::name(self.parameter(name));
        let asymptote = max.map_or_else(|| name("max"), Expr::number);
        let guess = match limit {
            Asymptote::Known(max) => max,
            Asymptote::AtMost(top) => (1.05 * range(&self.y).1).clamp(f64::MIN_POSITIVE, top),
        };
        let fitted_max = |value: f64| (max.is_none() && shape.has_max()).then_some(("max", value));
        let mut terms: Vec<(&str, Expr)> = shape
            .parameters()
            .iter()
            .map(|&parameter| (parameter, name(parameter)))
            .chain([("max", asymptote.clone())])
            .collect();
        let right = |terms: &[(&'static str, Expr)], t: Expr| {
            fill(shape.curve, &terms.iter().map(|(name, expr)| (*name, expr)).chain([("t", &t)]).collect::<Vec<_>>())
        };
        let (first, last) = range(&self.t);
        let (model, origin) = if shape.is_weibull() {
            let onset = first - 0.1 * (last - first);
            let (intercept, power) =
                self.starting_line(shape, guess, &self.t.iter().map(|t| (t - onset).ln()).collect::<Vec<_>>())?;
            let scale = Some((-intercept / power).exp())
                .filter(|scale| power > 0.0 && scale.is_normal())
                .unwrap_or(last - first);
            let start: Vec<_> =
                [("a", onset), ("b", scale), ("c", power.max(0.5))].into_iter().chain(fitted_max(guess)).collect();
            (self.nls(right(&terms, self.time.clone())?, &start, limit)?, 0.0)
        } else {
            // y0 can be far too close to 0 to search for, so the line's value at the middle time is found first.
            let middle = mean(&self.t);
            let (intercept, rate) =
                self.starting_line(shape, guess, &self.t.iter().map(|t| t - middle).collect::<Vec<_>>())?;
            let line = fill(
                "height + rate * t",
                &[("height", &name("height")), ("rate", &name("rate")), ("t", &self.since(middle))],
            )?;
            let start: Vec<_> = [("height", intercept), ("rate", rate)].into_iter().chain(fitted_max(guess)).collect();
            let found =
                self.nls(fill(shape.inverse, &[("z", &line), ("max", &asymptote)])?, &start, limit)?.estimates.solution;
            let top = found.get(2).copied().unwrap_or(guess);
            let y0 = |origin: f64| {
                number(
                    &fill(
                        shape.inverse,
                        &[("z", &Expr::number(found[0] + found[1] * (origin - middle))), ("max", &Expr::number(top))],
                    )
                    .ok()?,
                )
            };
            let is_usable =
                |y0: f64| y0.abs().ln().abs() < LARGEST_LOG_Y0 && (!shape.has_max() || (1.0 - y0 / top).abs() > 1e-6);
            let origin = [0.0, first, middle.round()]
                .into_iter()
                .find(|&origin| y0(origin).is_some_and(is_usable))
                .unwrap_or(middle);
            let start: Vec<_> = [("y0", y0(origin).unwrap_or(f64::NAN)), ("rate", found[1])]
                .into_iter()
                .chain(fitted_max(top))
                .collect();
            (self.nls(right(&terms, self.since(origin))?, &start, limit)?, origin)
        };
        if max.is_none() && !shape.has_max() {
            terms.pop();
        }
        Ok(Curve { shape, model: Arc::new(model), terms, origin })
    }

    /// The data with each response of exactly 0 or `max` moved in by `epsilon`, as a share of `max`.
    pub fn clamped_data(&self, max: f64, epsilon: f64) -> Result<Arc<Dataset>> {
        if !self.y.iter().any(|&y| y == 0.0 || y == max) {
            return Ok(self.data.clone());
        }
        let y = Scope::new(Some(&self.data), &*self.spec.environment, self.progress).number_column(&self.response)?;
        let moved = y.iter().map(|&y| {
            if y == 0.0 {
                epsilon * max
            } else if y == max {
                max - epsilon * max
            } else {
                y
            }
        });
        let mut data = Dataset::clone(&self.data);
        data.set(Column::new(self.response_name(), Values::numbers(moved)));
        Ok(data.shared())
    }

    fn response_name(&self) -> String {
        self.response.as_name().map_or_else(|| self.response.to_string(), String::from)
    }

    /// The curve fitted by a straight line through the transformed values of `data`. A Weibull then starts at time 0.
    pub fn linearized(&self, shape: &'static Shape, max: f64, data: &Arc<Dataset>) -> Result<Curve> {
        let asymptote = Expr::number(max);
        let y = data.find(&self.response_name()).map_or(self.response.clone(), |column| Expr::name(column.name()));
        if shape.has_max() && range(&self.y).1 > max {
            bail!("{} reaches {}, above the maximum of {max}", self.response, range(&self.y).1);
        }
        let time = match self.time.as_name() {
            _ if shape.is_weibull() => Expr::call("log", [self.time.clone()]),
            Some(_) => self.time.clone(),
            None => Expr::call("I", [self.time.clone()]),
        };
        let formula = Expr::binary(Op::Tilde, fill(shape.line, &[("y", &y), ("max", &asymptote)])?, time);
        let model = Spec { parts: Parts::linear(), formula, ..self.spec.clone() }.fit(data, self.progress)?;
        let [intercept, slope] = [0, 1].map(|column| Expr::name(&model.estimates.names[column]));
        let terms = if shape.is_weibull() {
            vec![
                ("a", Expr::number(0.0)),
                ("b", fill("exp(-h / s)", &[("h", &intercept), ("s", &slope)])?),
                ("c", slope),
                ("max", asymptote),
            ]
        } else {
            vec![
                ("y0", fill(shape.inverse, &[("z", &intercept), ("max", &asymptote)])?),
                ("rate", slope),
                ("max", asymptote),
                ("height", intercept),
            ]
        };
        Ok(Curve { shape, model: Arc::new(model), terms, origin: 0.0 })
    }
}

impl Curve {
    fn term(&self, name: &str) -> Option<&Expr> {
        self.terms.iter().find(|term| term.0 == name).map(|term| &term.1)
    }

    /// A function of the coefficients, with its standard error by the delta method.
    fn estimate(&self, expr: &Expr) -> Option<Estimate> {
        let estimates = &self.model.estimates;
        let tape = Tape::of_variables(expr, &estimates.names.iter().map(String::as_str).collect::<Vec<_>>())?;
        let (value, gradient) = tape.evaluate(&estimates.solution.chunks(1).collect::<Vec<_>>(), 0..1);
        Some(self.model.estimate(value[0], Some(&estimates.r_factor.whiten(&gradient))))
    }

    /// NaN for a parameter that this curve does not have.
    pub fn value(&self, name: &str) -> f64 {
        self.term(name).and_then(|expr| self.estimate(expr)).map_or(f64::NAN, |estimate| estimate.value)
    }

    pub fn std_error(&self, name: &str) -> f64 {
        self.term(name).and_then(|expr| self.estimate(expr)).map_or(f64::NAN, |estimate| estimate.std_error)
    }

    /// When the curve reaches a `share` of its maximum.
    pub fn time_to(&self, share: f64) -> Estimate {
        let time = || {
            let asymptote = self.term("max")?;
            let line = |y: &Expr| fill(self.shape.line, &[("y", y), ("max", asymptote)]).ok();
            let target = line(&Expr::binary(Op::Multiply, Expr::number(share), asymptote.clone()))?;
            let time = if self.shape.is_weibull() {
                fill(
                    "a + b * exp(target / c)",
                    &[("a", self.term("a")?), ("b", self.term("b")?), ("c", self.term("c")?), ("target", &target)],
                )
            } else {
                let intercept = self.term("height").cloned().or_else(|| line(self.term("y0")?))?;
                fill(
                    "origin + (target - height) / rate",
                    &[
                        ("origin", &Expr::number(self.origin)),
                        ("target", &target),
                        ("height", &intercept),
                        ("rate", self.term("rate")?),
                    ],
                )
            };
            self.estimate(&time.ok()?)
        };
        time().unwrap_or(Estimate { value: f64::NAN, std_error: f64::NAN, df: f64::NAN })
    }

    /// A template with the estimates in it, to `digits` significant ones.
    fn with_estimates(&self, template: &str, time: &Expr, digits: usize) -> Result<Expr> {
        let estimate = |name: &&'static str| (*name, Expr::number(rounded(self.value(name), digits)));
        let since = if self.origin == 0.0 {
            time.clone()
        } else {
            Expr::binary(Op::Subtract, time.clone(), Expr::number(self.origin))
        };
        let values: Vec<(&str, Expr)> =
            self.terms.iter().map(|term| &term.0).map(estimate).chain([("t", since)]).collect();
        fill(template, &values.iter().map(|(name, expr)| (*name, expr)).collect::<Vec<_>>())
    }

    /// The curve and its absolute rate, as people read them.
    pub fn equations(&self) -> Result<[String; 2]> {
        let text = |template| {
            self.with_estimates(template, &Expr::name("t"), 4).map(|expr| expr.to_string().replace("- -", "+ "))
        };
        Ok([text(self.shape.curve)?, text(self.shape.absolute_rate)?])
    }

    /// The greatest dy/dt between the first and the last time.
    pub fn peak_rate(&self, (first, last): (f64, f64)) -> f64 {
        let times = spaced(first, last, 1_001);
        let tape = self
            .with_estimates(self.shape.curve, &Expr::name("t"), 17)
            .ok()
            .and_then(|curve| Tape::of_one_variable(&curve, "t"));
        tape.map_or(f64::NAN, |tape| range(&tape.evaluate(&[&times], 0..times.len()).1).1)
    }
}
