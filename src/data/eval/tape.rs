//! An expression as a tape of instructions (a Wengert list), for its values and exact derivatives at many points.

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
    /// Each instruction reads earlier ones; the last is the result.
    instructions: Vec<Instruction>,
    variables: usize,
}

enum Instruction {
    Variable(usize),
    /// A part without variables: one value, or one for each row.
    Constant(Numbers),
    Math(&'static Math, usize),
    Operator(Op, usize, usize),
    /// A condition, and the instructions for yes and no.
    Select(usize, usize, usize),
}

impl Tape {
    pub fn compile(expr: &Expr, variables: &[&str], scope: &Scope) -> Result<Tape> {
        let mut tape = Tape { instructions: Vec::new(), variables: variables.len() };
        tape.add(expr, variables, scope)?;
        Ok(tape)
    }

    /// A function that needs no data. `None` if `expr` is not one.
    pub fn of_one_variable(expr: &Expr, variable: &str) -> Option<Tape> {
        Tape::of_variables(expr, &[variable])
    }

    pub fn of_variables(expr: &Expr, variables: &[&str]) -> Option<Tape> {
        Tape::compile(expr, variables, &Scope::new(None, &EmptyEnvironment, &Progress::default())).ok()
    }

    /// Whether the derivative can jump, as it does for `pmin` and `abs`.
    pub fn has_corners(&self) -> bool {
        self.instructions.iter().any(|instruction| {
            matches!(instruction, Instruction::Select(..) | Instruction::Math(Math { name: "abs", .. }, _))
        })
    }

    /// Whether the expression is a linear function of these variables together.
    pub fn is_linear_in(&self, variables: &[usize]) -> bool {
        // The degree in those variables: 0 is constant, 1 linear, and 2 anything else.
        let mut degrees: Vec<u8> = Vec::new();
        for instruction in &self.instructions {
            degrees.push(
                match *instruction {
                    Instruction::Constant(_) => 0,
                    Instruction::Variable(variable) => variables.contains(&variable).into(),
                    Instruction::Math(_, x) => 2 * degrees[x],
                    Instruction::Operator(Op::Add | Op::Subtract, a, b) => degrees[a].max(degrees[b]),
                    Instruction::Operator(Op::Multiply, a, b) => degrees[a] + degrees[b],
                    Instruction::Operator(Op::Divide, a, b) => degrees[a] + 2 * degrees[b],
                    Instruction::Operator(_, a, b) => 2 * degrees[a].max(degrees[b]),
                    Instruction::Select(test, yes, no) => (2 * degrees[test]).max(degrees[yes]).max(degrees[no]),
                }
                .min(2),
            );
        }
        degrees.last() < Some(&2)
    }

    fn push(&mut self, instruction: Instruction) -> usize {
        self.instructions.push(instruction);
        self.instructions.len() - 1
    }

    fn add(&mut self, expr: &Expr, variables: &[&str], scope: &Scope) -> Result<usize> {
        let variable = |part: &Expr| variables.iter().position(|&name| part.as_name() == Some(name));
        if !expr.any(&|part| variable(part).is_some()) {
            let constant = scope.numbers(expr)?;
            let constant = if constant.len() == 1 { constant } else { scope.number_column(expr)? };
            return Ok(self.push(Instruction::Constant(constant)));
        }
        let not_smooth = || error!("`{expr}` cannot be differentiated").at(expr.span);
        let mut add = |part: &Expr| self.add(part, variables, scope);
        let instruction = match &expr.node {
            Node::Name(_) => Instruction::Variable(variable(expr).ok_or_else(not_smooth)?),
            Node::Brackets(inner) | Node::Unary(Op::Add, inner) => return add(inner),
            Node::Unary(Op::Subtract, inner) => {
                Instruction::Operator(Op::Subtract, add(&Expr::number(0.0))?, add(inner)?)
            }
            Node::Binary(op, left, right) if !matches!(op, Op::Tilde | Op::Colon | Op::In) => {
                Instruction::Operator(*op, add(left)?, add(right)?)
            }
            Node::Call(name, _) => match (name.as_str(), &expr.children()[..]) {
                ("I", [x]) => return add(x),
                ("ifelse", [test, yes, no]) => Instruction::Select(add(test)?, add(yes)?, add(no)?),
                ("log", [x, base]) => {
                    let log = |x: &Expr| Expr::call("log", [x.clone()]);
                    Instruction::Operator(Op::Divide, add(&log(x))?, add(&log(base))?)
                }
                ("pmin" | "pmax", [a, b]) => {
                    let a = add(a)?;
                    let b = add(b)?;
                    let op = if name == "pmin" { Op::AtMost } else { Op::AtLeast };
                    Instruction::Select(self.push(Instruction::Operator(op, a, b)), a, b)
                }
                (_, [x]) => {
                    Instruction::Math(MATH.iter().find(|math| math.name == name).ok_or_else(not_smooth)?, add(x)?)
                }
                _ => return Err(not_smooth()),
            },
            _ => return Err(not_smooth()),
        };
        Ok(self.push(instruction))
    }

    /// The values on `rows`, and then the derivatives by each variable, one column after the other.
    /// A variable has one value, or one for each of `rows`.
    pub fn evaluate(&self, variables: &[&[f64]], rows: Range<usize>) -> (Vec<f64>, Vec<f64>) {
        vectorized(
            #[inline(always)]
            || self.forward_sweep(variables, rows),
        )
    }

    #[inline(always)]
    fn forward_sweep(&self, variables: &[&[f64]], rows: Range<usize>) -> (Vec<f64>, Vec<f64>) {
        let length = rows.len();
        let mut values = vec![0.0; self.instructions.len() * length];
        for (index, instruction) in self.instructions.iter().enumerate() {
            let (earlier, rest) = values.split_at_mut(index * length);
            let out = &mut rest[..length];
            let of = |instruction: usize| &earlier[instruction * length..][..length];
            match *instruction {
                Instruction::Variable(variable) if variables[variable].len() == 1 => out.fill(variables[variable][0]),
                Instruction::Variable(variable) => out.copy_from_slice(variables[variable]),
                Instruction::Constant(ref constant) if constant.len() == 1 => out.fill(constant[0]),
                Instruction::Constant(ref constant) => out.copy_from_slice(&constant[rows.clone()]),
                Instruction::Math(math, x) => map_runs(out, of(x), math.value),
                Instruction::Operator(op, a, b) => {
                    specialized!(op => out.iter_mut().zip(of(a)).zip(of(b)).for_each(|((out, &a), &b)| *out = apply(op, a, b)))
                }
                Instruction::Select(test, yes, no) => (0..length).for_each(|i| {
                    out[i] =
                        if of(test)[i].is_nan() { f64::NAN } else { of(if of(test)[i] == 0.0 { no } else { yes })[i] }
                }),
            }
        }
        let derivatives = self.reverse_sweep(&values, length);
        (values.split_off(values.len() - length), derivatives)
    }

    #[inline(always)]
    fn reverse_sweep(&self, values: &[f64], length: usize) -> Vec<f64> {
        let of = |instruction: usize| &values[instruction * length..][..length];
        let mut derivatives = vec![0.0; self.variables * length];
        // The adjoint of an instruction is the derivative of the result with respect to its value.
        let mut adjoints = vec![0.0; values.len()];
        adjoints[values.len() - length..].fill(1.0);
        for (index, instruction) in self.instructions.iter().enumerate().rev() {
            let (earlier, rest) = adjoints.split_at_mut(index * length);
            let adjoint = &rest[..length];
            let own = of(index);
            let is_active = |instruction: usize| !matches!(self.instructions[instruction], Instruction::Constant(_));
            macro_rules! pass {
                ($to:expr, $derivative:expr) => {
                    if is_active($to) {
                        chain(&mut earlier[$to * length..][..length], adjoint, $derivative)
                    }
                };
            }
            match *instruction {
                Instruction::Constant(_) => {}
                Instruction::Variable(variable) => {
                    add_scaled(&mut derivatives[variable * length..][..length], 1.0, adjoint)
                }
                Instruction::Math(math, x) => {
                    pass!(x, of(x).iter().zip(own).map(|(&x, &value)| (math.derivative)(x, value)))
                }
                Instruction::Operator(op, a, b) => specialized!(op => {
                    let operands = || of(a).iter().zip(of(b));
                    pass!(a, operands().map(|(&a, &b)| left_partial(op, a, b)));
                    pass!(b, operands().zip(own).map(|((&a, &b), &value)| right_partial(op, a, b, value)));
                }),
                Instruction::Select(test, yes, no) => {
                    pass!(yes, of(test).iter().map(|&truth| f64::from(truth != 0.0)));
                    pass!(no, of(test).iter().map(|&truth| f64::from(truth == 0.0)));
                }
            }
        }
        derivatives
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

/// The chain rule. Zero wins over infinity and NaN, so a branch that is not taken adds nothing even if it is undefined.
#[inline(always)]
fn chain(sums: &mut [f64], adjoints: &[f64], derivatives: impl Iterator<Item = f64>) {
    for ((sum, &adjoint), derivative) in sums.iter_mut().zip(adjoints).zip(derivatives) {
        *sum += if adjoint == 0.0 || derivative == 0.0 { 0.0 } else { adjoint * derivative };
    }
}

struct EmptyEnvironment;

impl Environment for EmptyEnvironment {
    fn stored(&self, _: &str) -> Option<Values> {
        None
    }

    fn result(&self, expr: &Expr, _: &Scope) -> Result<Values> {
        Err(error!("`{expr}` is not known here"))
    }
}

#[inline(always)]
fn left_partial(op: Op, a: f64, b: f64) -> f64 {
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
fn right_partial(op: Op, a: f64, b: f64, value: f64) -> f64 {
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
