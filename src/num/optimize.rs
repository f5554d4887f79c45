//! Roots and minima, by argmin's methods of Brent and of Nelder and Mead.

use std::cell::RefCell;

use argmin::core::{CostFunction, Executor, State};
use argmin::solver::brent::{BrentOpt, BrentRoot};
use argmin::solver::neldermead::NelderMead;

const MOST_ITERATIONS: u64 = 200;

/// A function of one variable, as argmin takes it.
struct Univariate<F>(RefCell<F>);

impl<F: FnMut(f64) -> f64> CostFunction for Univariate<F> {
    type Param = f64;
    type Output = f64;

    fn cost(&self, x: &f64) -> Result<f64, argmin::core::Error> {
        Ok(self.0.borrow_mut()(*x))
    }
}

/// Where `f` is zero between `low` and `high`; `None` if it has one sign at both.
pub fn root(f: impl FnMut(f64) -> f64, low: f64, high: f64, tolerance: f64) -> Option<f64> {
    let search = Executor::new(Univariate(RefCell::new(f)), BrentRoot::new(low, high, tolerance));
    search.configure(|state| state.max_iters(MOST_ITERATIONS)).run().ok()?.state().get_param().copied()
}

/// Where a monotone `f` of a positive number is zero, searching outwards from `guess` over every order of magnitude.
pub fn positive_root(mut f: impl FnMut(f64) -> f64, guess: f64) -> Option<f64> {
    const TOLERANCE: f64 = 1e-15;
    let mut on_log_scale = |u: f64| f(guess * u.exp());
    let mut half_widths = (0..5).map(|step| 0.15 * 8_f64.powi(step));
    let half_width = half_widths.find(|&half_width| on_log_scale(-half_width) * on_log_scale(half_width) <= 0.0)?;
    root(on_log_scale, -half_width, half_width, TOLERANCE).map(|u| guess * u.exp())
}

/// The minimizer of a unimodal `f` between `low` and `high`.
pub fn minimum(f: impl FnMut(f64) -> f64, low: f64, high: f64) -> Option<f64> {
    let solver = BrentOpt::new(low, high).set_tolerance(f64::EPSILON.sqrt(), 1e-10 * (high - low));
    let search = Executor::new(Univariate(RefCell::new(f)), solver).configure(|state| state.max_iters(MOST_ITERATIONS));
    search.run().ok()?.state().get_best_param().copied()
}

/// A function of several variables, as argmin takes it.
struct Multivariate<F>(RefCell<F>);

impl<F: FnMut(&[f64]) -> f64> CostFunction for Multivariate<F> {
    type Param = Vec<f64>;
    type Output = f64;

    /// Where the function is undefined it counts as higher than anywhere else.
    fn cost(&self, point: &Vec<f64>) -> Result<f64, argmin::core::Error> {
        Ok(Some(self.0.borrow_mut()(point))
            .filter(|value| !value.is_nan())
            .unwrap_or(f64::INFINITY)
            .clamp(-1e100, 1e100))
    }
}

/// A local minimizer of `f` near `start`, and `f` there, by Nelder and Mead's simplex. The first simplex has sides of
/// `step`; the search ends when the values at its vertices differ by `tolerance`, and a restart finds no better.
pub fn nelder_mead(mut f: impl FnMut(&[f64]) -> f64, start: &[f64], step: f64, tolerance: f64) -> (Vec<f64>, f64) {
    const MOST_RESTARTS: i32 = 4;
    let mut best = (start.to_vec(), f64::INFINITY);
    for restart in 0..MOST_RESTARTS {
        let vertex = |moved: usize| {
            best.0
                .iter()
                .enumerate()
                .map(|(i, x)| x + if i == moved { step / 2_f64.powi(restart) } else { 0.0 })
                .collect()
        };
        let search =
            NelderMead::new((0..=start.len()).map(vertex).collect()).with_sd_tolerance(tolerance).and_then(|solver| {
                Executor::new(Multivariate(RefCell::new(&mut f)), solver)
                    .configure(|state| state.max_iters(MOST_ITERATIONS * start.len() as u64))
                    .run()
            });
        let Some(found) =
            search.ok().and_then(|done| Some((done.state().get_best_param()?.clone(), done.state().get_best_cost())))
        else {
            break;
        };
        let reduction = best.1 - found.1;
        best = found;
        if reduction <= 10.0 * tolerance {
            break;
        }
    }
    best
}
