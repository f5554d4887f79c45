//! An expression as a list of steps, for its values and exact derivatives at many points.

use std::ops::Range;

use super::math::{MATH, Math};
use super::operators::{apply, specialized};
use super::{Environment, Scope};
use crate::data::{Numbers, Values};
use crate::error;
use crate::error::Result;
use crate::lang::{Expr, Node, Op};
use crate::num::vector::add_scaled;
use crate::num::vector::vectorized;
use crate::progress::Progress;

/// Derivatives come from one backward sweep (reverse-mode differentiation), however many variables there are.
pub struct Tape {
    /// Each step reads earlier ones; the last is the result.
    steps: Vec<Step>,
    variables: usize,
}

enum Step {
    Variable(usize),
    /// A part without variables: one value, or one for each row.
    Known(Numbers),
    Math(&'static Math, usize),
    Operator(Op, usize, usize),
    /// A condition, and the steps for yes and no.
    Choice(usize, usize, usize),
}

impl Tape {
    pub fn compile(expr: &Expr, variables: &[&str], scope: &Scope) -> Result<Tape> {
        let mut tape = Tape { steps: Vec::new(), variables: variables.len() };
        tape.add(expr, variables, scope)?;
        Ok(tape)
    }

    /// A function that needs no data. `None` if `expr` is not one.
    pub fn of_one_variable(expr: &Expr, variable: &str) -> Option<Tape> {
        Tape::of_variables(expr, &[variable])
    }

    pub fn of_variables(expr: &Expr, variables: &[&str]) -> Option<Tape> {
        Tape::compile(expr, variables, &Scope::new(None, &Nothing, &Progress::default())).ok()
    }

    /// Whether its slope can jump, as that of `pmin` does.
    pub fn has_corners(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Choice(..) | Step::Math(Math { name: "abs", .. }, _)))
    }

    /// Whether it is a linear function of these variables together.
    pub fn is_linear_in(&self, variables: &[usize]) -> bool {
        // 0 is constant in them, 1 linear, and 2 anything else.
        let mut degrees: Vec<u8> = Vec::new();
        for step in &self.steps {
            degrees.push(
                match *step {
                    Step::Known(_) => 0,
                    Step::Variable(variable) => variables.contains(&variable).into(),
                    Step::Math(_, x) => 2 * degrees[x],
                    Step::Operator(Op::Add | Op::Subtract, a, b) => degrees[a].max(degrees[b]),
                    Step::Operator(Op::Multiply, a, b) => degrees[a] + degrees[b],
                    Step::Operator(Op::Divide, a, b) => degrees[a] + 2 * degrees[b],
                    Step::Operator(_, a, b) => 2 * degrees[a].max(degrees[b]),
                    Step::Choice(test, yes, no) => (2 * degrees[test]).max(degrees[yes]).max(degrees[no]),
                }
                .min(2),
            );
        }
        degrees.last() < Some(&2)
    }

    fn push(&mut self, step: Step) -> usize {
        self.steps.push(step);
        self.steps.len() - 1
    }

    fn add(&mut self, expr: &Expr, variables: &[&str], scope: &Scope) -> Result<usize> {
        let variable = |part: &Expr| variables.iter().position(|&name| part.as_name() == Some(name));
        if !expr.any(&|part| variable(part).is_some()) {
            let known = scope.numbers(expr)?;
            let known = if known.len() == 1 { known } else { scope.number_column(expr)? };
            return Ok(self.push(Step::Known(known)));
        }
        let not_smooth = || error!("`{expr}` cannot be differentiated").at(expr.span);
        let mut add = |part: &Expr| self.add(part, variables, scope);
        let step = match &expr.node {
            Node::Name(_) => Step::Variable(variable(expr).ok_or_else(not_smooth)?),
            Node::Brackets(inner) | Node::Unary(Op::Add, inner) => return add(inner),
            Node::Unary(Op::Subtract, inner) => Step::Operator(Op::Subtract, add(&Expr::number(0.0))?, add(inner)?),
            Node::Binary(op, left, right) if !matches!(op, Op::Tilde | Op::Colon | Op::In) => {
                Step::Operator(*op, add(left)?, add(right)?)
            }
            Node::Call(name, _) => match (name.as_str(), &expr.children()[..]) {
                ("I", [x]) => return add(x),
                ("ifelse", [test, yes, no]) => Step::Choice(add(test)?, add(yes)?, add(no)?),
                ("log", [x, base]) => {
                    let log = |x: &Expr| Expr::call("log", [x.clone()]);
                    Step::Operator(Op::Divide, add(&log(x))?, add(&log(base))?)
                }
                ("pmin" | "pmax", [a, b]) => {
                    let (a, b, op) = (add(a)?, add(b)?, if name == "pmin" { Op::AtMost } else { Op::AtLeast });
                    Step::Choice(self.push(Step::Operator(op, a, b)), a, b)
                }
                (_, [x]) => Step::Math(MATH.iter().find(|math| math.name == name).ok_or_else(not_smooth)?, add(x)?),
                _ => return Err(not_smooth()),
            },
            _ => return Err(not_smooth()),
        };
        Ok(self.push(step))
    }

    /// The values on `rows`, and then the derivatives by each variable, one column after the other.
    /// A variable has one value, or one for each of `rows`.
    pub fn evaluate(&self, variables: &[&[f64]], rows: Range<usize>) -> (Vec<f64>, Vec<f64>) {
        vectorized(
            #[inline(always)]
            || self.sweep(variables, rows),
        )
    }

    #[inline(always)]
    fn sweep(&self, variables: &[&[f64]], rows: Range<usize>) -> (Vec<f64>, Vec<f64>) {
        let length = rows.len();
        let mut values = vec![0.0; self.steps.len() * length];
        for (index, step) in self.steps.iter().enumerate() {
            let (earlier, rest) = values.split_at_mut(index * length);
            let (out, of) = (&mut rest[..length], |step: usize| &earlier[step * length..][..length]);
            match *step {
                Step::Variable(variable) if variables[variable].len() == 1 => out.fill(variables[variable][0]),
                Step::Variable(variable) => out.copy_from_slice(variables[variable]),
                Step::Known(ref known) if known.len() == 1 => out.fill(known[0]),
                Step::Known(ref known) => out.copy_from_slice(&known[rows.clone()]),
                Step::Math(math, x) => map_runs(out, of(x), math.value),
                Step::Operator(op, a, b) => {
                    specialized!(op => out.iter_mut().zip(of(a)).zip(of(b)).for_each(|((out, &a), &b)| *out = apply(op, a, b)))
                }
                Step::Choice(test, yes, no) => (0..length).for_each(|i| {
                    out[i] =
                        if of(test)[i].is_nan() { f64::NAN } else { of(if of(test)[i] == 0.0 { no } else { yes })[i] }
                }),
            }
        }
        let slopes = self.sweep_back(&values, length);
        (values.split_off(values.len() - length), slopes)
    }

    #[inline(always)]
    fn sweep_back(&self, values: &[f64], length: usize) -> Vec<f64> {
        let of = |step: usize| &values[step * length..][..length];
        let mut slopes = vec![0.0; self.variables * length];
        // How much the result moves with each step.
        let mut effects = vec![0.0; values.len()];
        effects[values.len() - length..].fill(1.0);
        for (index, step) in self.steps.iter().enumerate().rev() {
            let (earlier, rest) = effects.split_at_mut(index * length);
            let (effect, own) = (&rest[..length], of(index));
            let moves = |step: usize| !matches!(self.steps[step], Step::Known(_));
            macro_rules! pass {
                ($to:expr, $slope:expr) => {
                    if moves($to) {
                        chain(&mut earlier[$to * length..][..length], effect, $slope)
                    }
                };
            }
            match *step {
                Step::Known(_) => {}
                Step::Variable(variable) => add_scaled(&mut slopes[variable * length..][..length], 1.0, effect),
                Step::Math(math, x) => pass!(x, of(x).iter().zip(own).map(|(&x, &value)| (math.slope)(x, value))),
                Step::Operator(op, a, b) => specialized!(op => {
                    let operands = || of(a).iter().zip(of(b));
                    pass!(a, operands().map(|(&a, &b)| left_slope(op, a, b)));
                    pass!(b, operands().zip(own).map(|((&a, &b), &value)| right_slope(op, a, b, value)));
                }),
                Step::Choice(test, yes, no) => {
                    pass!(yes, of(test).iter().map(|&truth| f64::from(truth != 0.0)));
                    pass!(no, of(test).iter().map(|&truth| f64::from(truth == 0.0)));
                }
            }
        }
        slopes
    }
}

/// Works `f` out once for a run of equal values, such as a parameter gives.
fn map_runs(out: &mut [f64], values: &[f64], f: fn(f64) -> f64) {
    let mut last = (f64::NAN, f64::NAN);
    for (out, &value) in out.iter_mut().zip(values) {
        if value != last.0 {
            last = (value, f(value));
        }
        *out = last.1;
    }
}

/// The chain rule. Zero wins over infinity and NaN: a branch that is not taken has no effect even where it is undefined.
#[inline(always)]
fn chain(sums: &mut [f64], effects: &[f64], slopes: impl Iterator<Item = f64>) {
    for ((sum, &effect), slope) in sums.iter_mut().zip(effects).zip(slopes) {
        *sum += if effect == 0.0 || slope == 0.0 { 0.0 } else { effect * slope };
    }
}

struct Nothing;

impl Environment for Nothing {
    fn stored(&self, _: &str) -> Option<Values> {
        None
    }

    fn result(&self, expr: &Expr, _: &Scope) -> Result<Values> {
        Err(error!("`{expr}` is not known here"))
    }
}

#[inline(always)]
fn left_slope(op: Op, a: f64, b: f64) -> f64 {
    match op {
        Op::Add | Op::Subtract | Op::Modulo => 1.0,
        Op::Multiply => b,
        Op::Divide => 1.0 / b,
        Op::Power if b == 2.0 => 2.0 * a,
        Op::Power => b * a.powf(b - 1.0),
        _ => 0.0,
    }
}

#[inline(always)]
fn right_slope(op: Op, a: f64, b: f64, value: f64) -> f64 {
    match op {
        Op::Add => 1.0,
        Op::Subtract => -1.0,
        Op::Multiply => a,
        Op::Divide => -value / b,
        Op::Power if value == 0.0 => 0.0,
        Op::Power => value * a.ln(),
        Op::Modulo => -(a / b).floor(),
        _ => 0.0,
    }
}
