//! Roots and minima of functions of one number, by argmin's Brent methods.

use std::cell::RefCell;

use argmin::core::{CostFunction, Executor, State};
use argmin::solver::brent::{BrentOpt, BrentRoot};

const MOST_ITERATIONS: u64 = 200;

struct Objective<F>(RefCell<F>);

impl<F: FnMut(f64) -> f64> CostFunction for Objective<F> {
    type Param = f64;
    type Output = f64;

    fn cost(&self, x: &f64) -> Result<f64, argmin::core::Error> {
        Ok(self.0.borrow_mut()(*x))
    }
}

/// Where `f` is zero between `low` and `high`; `None` if it has one sign at both.
pub fn root(f: impl FnMut(f64) -> f64, low: f64, high: f64, tolerance: f64) -> Option<f64> {
    let search = Executor::new(Objective(RefCell::new(f)), BrentRoot::new(low, high, tolerance));
    search.configure(|state| state.max_iters(MOST_ITERATIONS)).run().ok()?.state().get_param().copied()
}

/// Where a monotone `f` of a positive number is zero, searching outwards from `guess` over every order of magnitude.
pub fn positive_root(mut f: impl FnMut(f64) -> f64, guess: f64) -> Option<f64> {
    const TOLERANCE: f64 = 1e-15;
    let mut on_log_scale = |u: f64| f(guess * u.exp());
    let mut reaches = (0..5).map(|step| 0.15 * 8_f64.powi(step));
    let reach = reaches.find(|&reach| on_log_scale(-reach) * on_log_scale(reach) <= 0.0)?;
    root(on_log_scale, -reach, reach, TOLERANCE).map(|u| guess * u.exp())
}

/// Where `f` is least between `low` and `high`, if it has one dip there.
pub fn minimum(f: impl FnMut(f64) -> f64, low: f64, high: f64) -> Option<f64> {
    let solver = BrentOpt::new(low, high).set_tolerance(f64::EPSILON.sqrt(), 1e-10 * (high - low));
    let search = Executor::new(Objective(RefCell::new(f)), solver).configure(|state| state.max_iters(MOST_ITERATIONS));
    search.run().ok()?.state().get_best_param().copied()
}
