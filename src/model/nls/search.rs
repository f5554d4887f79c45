//! Finding starting values. The linear parameters are solved for; the others are drawn over scales that the formula
//! and the data suggest, the best draws are improved, and the best results are disturbed and improved again.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::curve::Curve;
use super::marquardt::{Descent, Problem, ROUNDING};
use crate::data::Numbers;
use crate::data::eval::Scope;
use crate::lang::{Expr, Node, Op};
use crate::num::summary::range;

/// The random draws for each parameter that is not linear.
const DRAWS: usize = 120;
const DESCENTS: usize = 6;
const MOST_EFFORT: usize = 8;
const ROUNDS: usize = 4;
const SHORT_DESCENT: usize = 60;
/// Sums of squares this close are one minimum.
const SAME_MINIMUM: f64 = 1e-6;

/// How a parameter first combines with the data in the formula, which suggests its size.
#[derive(Clone, Copy)]
enum Role {
    /// The parameter is added to the data, or compared with them.
    Location,
    /// The parameter multiplies the data.
    Rate,
    /// The parameter divides the data.
    Scale,
    Exponent,
    /// The data are the parameter's exponent.
    Base,
}

struct Hint {
    role: Role,
    data: Numbers,
    /// Maps the value that combines with the data back to the parameter, as `ln` does for `exp(lrc) * x`.
    unwrap: fn(f64) -> f64,
}

pub struct Search<'a> {
    problem: &'a Problem,
    scope: &'a Scope<'a>,
    linear: Vec<usize>,
    hints: Vec<Vec<Hint>>,
}

pub struct Found {
    pub best: Descent,
    /// How many descents ended at the best, and how many there were.
    pub reached: usize,
    pub tried: usize,
}

/// Adds a hint for each place where `name` combines with data in `expr`. Where it has met none yet, gives the map from
/// `expr` back to the parameter.
fn find_roles(curve: &Curve, name: &str, expr: &Expr, scope: &Scope, hints: &mut Vec<Hint>) -> Option<fn(f64) -> f64> {
    if expr.as_name() == Some(name) {
        return Some(|value| value);
    }
    let children = expr.children();
    let pending: Vec<_> = children.iter().map(|child| find_roles(curve, name, child, scope, hints)).collect();
    let (side, unwrap) = pending.into_iter().enumerate().find_map(|(side, unwrap)| Some((side, unwrap?)))?;
    let other = children.get(1 - side.min(1)).copied();
    let Some(data) =
        other.and_then(|other| curve.data_parts(other, scope).first().and_then(|part| scope.numbers(part).ok()))
    else {
        return Some(match &expr.node {
            Node::Call(function, _) if function == "exp" => |value: f64| value.abs().ln(),
            Node::Call(function, _) if function == "log" => |value: f64| value.clamp(-30.0, 30.0).exp(),
            _ => unwrap,
        });
    };
    let role = match (&expr.node, side) {
        (Node::Binary(Op::Multiply, ..), _) => Role::Rate,
        (Node::Binary(Op::Divide, ..), _) => Role::Scale,
        (Node::Binary(Op::Power, ..), 0) => Role::Base,
        (Node::Binary(Op::Power, ..), _) => Role::Exponent,
        // In `a + b * x`, a is not on the scale of x.
        _ if other.is_some_and(|other| curve.has_parameter(other)) => return None,
        _ => Role::Location,
    };
    let finite: Vec<f64> = data.iter().copied().filter(|value| value.is_finite()).collect();
    hints.push(Hint { role, data: finite.into(), unwrap });
    None
}

impl<'a> Search<'a> {
    /// Sets a search up. `scope` holds the problem's rows.
    pub fn new(curve: &Curve, problem: &'a Problem, scope: &'a Scope<'a>) -> Self {
        let hints_of = |name: &String| {
            let mut hints = Vec::new();
            find_roles(curve, name, &curve.expr, scope, &mut hints);
            hints
        };
        Search {
            problem,
            scope,
            linear: problem.linear_parameters(),
            hints: curve.parameters.iter().map(hints_of).collect(),
        }
    }

    fn draw(&self, parameter: usize, random: &mut StdRng) -> f64 {
        let sign = if random.random_bool(0.3) { -1.0 } else { 1.0 };
        let (pick, share): (f64, f64) = random.random();
        let between = |low: f64, high: f64| low * (high / low).powf(share);
        let y = self.problem.y.choose(random).copied().unwrap_or(1.0);
        let value = match self.hints[parameter].choose(random).filter(|_| random.random_bool(0.8)) {
            Some(Hint { role, data, unwrap }) => {
                let (low, high) = range(data);
                let spread = if pick < 0.7 && high > low { high - low } else { low.abs().max(high.abs()) };
                unwrap(match role {
                    Role::Location if pick < 0.6 => sign * data.choose(random).copied().unwrap_or(0.0),
                    Role::Location => sign * spread * between(0.01, 5.0),
                    Role::Rate if pick > 0.9 => sign * y / spread * between(0.1, 10.0),
                    Role::Rate => sign * between(0.05, 50.0) / spread,
                    Role::Scale => spread * between(0.01, 3.0) * if pick > 0.9 { 10.0 * sign } else { 1.0 },
                    Role::Exponent => sign * between(0.2, 8.0),
                    Role::Base => (-sign * between(0.1, 20.0) / spread).exp(),
                })
            }
            None if pick < 0.5 => sign * between(0.1, 10.0),
            None if pick < 0.6 => sign * y * between(0.5, 2.0),
            None if pick < 0.7 => sign / y * between(0.1, 10.0),
            None => sign * between(1e-5, 1e4),
        };
        match self.problem.bounds[parameter] {
            (low, high) if (low..=high).contains(&value) => value,
            (low, high) if (high - low).is_finite() => low + share * (high - low),
            (low, _) if low.is_finite() => low + value.abs(),
            (_, high) => high - value.abs(),
        }
    }

    /// Descends from the most promising of `count` starts.
    fn descend_from(
        &self,
        count: usize,
        descents: usize,
        seed: u64,
        start: impl Fn(&mut StdRng) -> Vec<f64> + Sync,
    ) -> Vec<Descent> {
        let progress = self.scope.progress;
        let judge = |index: usize| {
            self.problem.project(start(&mut StdRng::seed_from_u64(seed << 32 | index as u64)), &self.linear, progress)
        };
        let mut starts: Vec<(Vec<f64>, f64)> = (0..count).into_par_iter().filter_map(judge).collect();
        starts.sort_by(|a, b| a.1.total_cmp(&b.1));
        // The very best often crowd in one valley, so later ones are taken from further and further down the list.
        let chosen =
            (0..descents).filter_map(|rank| starts.get(rank + rank * rank * (starts.len() / 4) / descents.pow(2)));
        let chosen: Vec<_> = chosen.collect();
        chosen
            .into_par_iter()
            .filter_map(|start| self.problem.descend(start.0.clone(), &self.linear, SHORT_DESCENT, progress))
            .collect()
    }

    /// Runs the search, with fixed seeds so that it repeats. `None` if the curve is undefined at every draw.
    pub fn run(&self) -> Option<Found> {
        let count = self.hints.len();
        let progress = self.scope.progress;
        let searched: Vec<usize> = (0..count).filter(|j| !self.linear.contains(j)).collect();
        let effort = searched.len().clamp(1, MOST_EFFORT);
        let mut ends = self.descend_from(DRAWS * effort, DESCENTS * effort, 0, |random| {
            (0..count).map(|j| self.draw(j, random)).collect()
        });
        let floor = 1e3 * ROUNDING * self.problem.total_squares();
        let reaching = |ends: &[Descent]| {
            ends.iter().take_while(|end| end.end.rss <= ends[0].end.rss * (1.0 + SAME_MINIMUM) + floor).count()
        };
        for round in 1..=ROUNDS as u64 {
            ends.sort_by(|a, b| a.end.rss.total_cmp(&b.end.rss));
            if ends.is_empty() || effort == 1 || 3 * reaching(&ends) >= ends.len() {
                break;
            }
            let disturbed = |random: &mut StdRng| {
                let mut values = ends[random.random_range(0..ends.len().min(3))].end.values.clone();
                searched
                    .sample(random, 1 + usize::from(round.is_multiple_of(2)))
                    .for_each(|&j| values[j] = self.draw(j, random));
                values
            };
            let mut more = self.descend_from(DRAWS * effort / 3, DESCENTS * effort / 2, round, disturbed);
            ends.append(&mut more);
        }
        ends.sort_by(|a, b| a.end.rss.total_cmp(&b.end.rss));
        let reached = reaching(&ends);
        let tried = ends.len();
        // Where signs can flip in pairs without changing the curve, people expect the positive ones.
        let preference =
            |end: &&Descent| (!end.has_converged, searched.iter().filter(|&&j| end.end.values[j] < 0.0).count());
        let best = ends[..reached].iter().min_by_key(preference)?;
        let mut whole =
            self.problem.descend(best.end.values.clone(), &self.linear, super::MOST_ITERATIONS, progress)?;
        whole.trace.splice(..1, best.trace.iter().cloned());
        Some(Found { best: whole, reached, tried })
    }
}
