//! The fits that wrap more around IRLS: the negative binomial, and Firth's bias reduction.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::irls::{Problem, Solution};
use crate::error;
use crate::error::Result;
use crate::num::distributions::log_minus_digamma;
use crate::num::least_squares;
use crate::num::optimize::positive_root;
use crate::num::vector::{add_scaled, dot};

const MOST_ROUNDS: usize = 1_000;
/// Past this, theta adds nothing that a double can show to the Poisson's variance at ordinary counts.
const LARGEST_THETA: f64 = 1e7;

/// Alternates the coefficients with the maximum likelihood estimate of theta (Venables and Ripley 2002, Modern Applied
/// Statistics with S, 7.4). Counts that vary no more than a Poisson's leave theta infinite.
pub fn negative_binomial(problem: &Problem, start: Option<Vec<f64>>) -> Result<Solution> {
    const CONVERGED: f64 = 1e-9;
    if problem.family.free_count() == 0 {
        return problem.solve(start);
    }
    let mut counts = BTreeMap::new();
    problem.y.iter().enumerate().for_each(|(row, y)| *counts.entry(y.to_bits()).or_insert(0.0) += problem.weight(row));
    let mut family = problem.family;
    let mut solution = problem.solve(start)?;
    for _ in 0..MOST_ROUNDS {
        let last = family.parameters()[0];
        let means: Vec<f64> =
            problem.predictor(&solution.coefficients)?.into_iter().map(|eta| family.link.mean(eta).mu).collect();
        let total = |f: &(dyn Fn(f64, f64) -> f64 + Sync)| {
            let chunk = |(index, means): (usize, &[f64])| {
                (index * 8_192..).zip(means).map(|(row, &mu)| problem.weight(row) * f(problem.y[row], mu)).sum::<f64>()
            };
            means.par_chunks(8_192).enumerate().map(chunk).collect::<Vec<f64>>().iter().sum::<f64>()
        };
        let score = |theta: f64| {
            let by_count = counts
                .iter()
                .map(|(&y, weight)| weight * (log_minus_digamma(theta) - log_minus_digamma(theta + f64::from_bits(y))));
            let by_row = total(&|y, mu| ((y - mu) / (theta + mu)).ln_1p() - (y - mu) / (theta + mu));
            (by_count.sum::<f64>() + by_row) * theta * (1.0 + theta)
        };
        let excess = total(&|y, mu| (y - mu).powi(2) - y);
        let guess = if last.is_finite() { last } else { total(&|_, mu| mu * mu) / excess };
        let theta = (guess > 0.0).then(|| positive_root(score, guess)).flatten().filter(|&theta| theta < LARGEST_THETA);
        match theta {
            None if last.is_infinite() => return Ok(solution),
            None => return problem.solve(None),
            Some(theta) if (theta / last - 1.0).abs() < CONVERGED * theta.max(1.0) => {
                return Ok(solution);
            }
            Some(theta) => family = family.at(&[theta.ln()]),
        }
        solution = Problem { family, ..*problem }.solve(Some(solution.coefficients))?;
    }
    Err(error!("theta did not converge: it stopped at {:.4}", family.parameters()[0]).hint("try family = quasipoisson"))
}

/// Solves the score equations adjusted for mean bias (Firth 1993, Biometrika 80, 27-38; Kosmidis and Firth 2009,
/// Biometrika 96, 793-804): each working residual gains `h mu'' / (2 w mu')`.
pub fn firth(problem: &Problem) -> Result<Solution> {
    const CONVERGED: f64 = 1e-18;
    /// The longest step, in standard errors. Far from the solution the quadratic model cannot be trusted.
    const LONGEST_STEP: f64 = 2.0;
    let link = problem.family.link;
    let mut current = problem.start()?;
    let mut damping = 1.0;
    let mut last = Vec::new();
    for round in 0..MOST_ROUNDS {
        let (adjusted, _) = least_squares(problem.matrix, problem.progress, |block| {
            let whitened_rows = block.mapped_by(&current.r_factor.whitener);
            let rows = block.rows.clone();
            let mut roots = problem.block_predictor(block, &current.coefficients);
            for (index, (row, response)) in rows.zip(block.response_mut()).enumerate() {
                let eta = roots[index];
                let whitened = whitened_rows.col_as_slice(index);
                let mean = link.mean(eta);
                let (residual, weight) = problem.working(row, mean);
                // The adjustment adds information too; leaving that out makes rows of high leverage oscillate.
                let extra = 1.0 + weight * dot(whitened, whitened) / problem.weight(row).max(1.0);
                *response = (residual + dot(whitened, whitened) * link.curvature(eta, mean).0 / 2.0) / extra;
                roots[index] = (weight * extra).sqrt();
            }
            (Some(roots), 0.0)
        })?;
        let effects = adjusted.effects();
        let mut coefficients = current.coefficients.clone();
        let length = dot(effects, effects);
        if length < CONVERGED || (round > MOST_ROUNDS / 10 && length < CONVERGED * 1e6) {
            return Ok(current);
        }
        damping = if last.len() == effects.len() && dot(&last, effects) < -0.5 * dot(&last, &last) {
            damping / 2.0
        } else {
            damping
        };
        last = effects.to_vec();
        let trust = LONGEST_STEP.max((problem.y.len() as f64).sqrt() / 4.0);
        add_scaled(&mut coefficients, damping * (trust / length.sqrt()).min(1.0), &adjusted.solution());
        match problem.at(coefficients)? {
            next if next.deviance.is_finite() => current = next,
            _ => damping /= 2.0,
        }
    }
    Err(error!("Firth's fit did not converge: it stopped at a deviance of {:.6}", current.deviance)
        .hint("try fewer terms"))
}
