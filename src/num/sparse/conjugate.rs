//! Conjugate gradients for several right sides at once, and the logarithm of the matrix that their coefficients give by
//! Lanczos quadrature (Ubaru, Chen and Saad 2017, SIAM J. Matrix Anal. Appl. 38, 1075-1099).

use std::array::from_fn;

use crate::num::vector::vectorized;

pub const LANES: usize = 8;
const MOST_ITERATIONS: usize = 1_000;

/// A row of as many columns as one vector instruction takes.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Lanes(pub [f64; LANES]);

impl Lanes {
    #[inline(always)]
    pub fn add_scaled(&mut self, factor: f64, other: &Lanes) {
        self.add_product(&Lanes([factor; LANES]), other);
    }

    #[inline(always)]
    fn add_product(&mut self, a: &Lanes, b: &Lanes) {
        let mut sums = self.0;
        for (lane, sum) in sums.iter_mut().enumerate() {
            *sum += a.0[lane] * b.0[lane];
        }
        self.0 = sums;
    }

    #[inline(always)]
    pub fn times(&self, factor: f64) -> Lanes {
        let mut product = Lanes::default();
        product.add_scaled(factor, self);
        product
    }
}

/// Adds `factor * to * from'` times the `columns` to the `sums`.
#[inline(always)]
pub fn add_rank_one(sums: &mut [Lanes], factor: f64, [to, from]: [&[f64]; 2], columns: &[Lanes]) {
    let mut along = Lanes::default();
    for (&entry, row) in from.iter().zip(columns) {
        along.add_scaled(entry, row);
    }
    for (&entry, sum) in to.iter().zip(sums) {
        sum.add_scaled(factor * entry, &along);
    }
}

pub struct Solved {
    pub solution: Vec<Lanes>,
    /// For each lane, the length of each step and the squared residual before it.
    steps: [Vec<(f64, f64)>; LANES],
}

/// Solves `A x = b`, preconditioned by a `diagonal`, until each residual has shrunk by the `tolerance`. `times` gives
/// `None` to stop the work. `None` too unless `A` is positive definite and the iteration converges.
pub fn solve(
    times: impl Fn(&[Lanes]) -> Option<Vec<Lanes>>,
    diagonal: &[f64],
    mut residual: Vec<Lanes>,
    tolerance: f64,
) -> Option<Solved> {
    let mut solved = Solved { solution: vec![Lanes::default(); residual.len()], steps: Default::default() };
    let mut direction: Vec<Lanes> = residual.iter().zip(diagonal).map(|(row, entry)| row.times(1.0 / entry)).collect();
    let first = dots(&residual, &direction);
    let mut squares = first;
    for _ in 0..MOST_ITERATIONS {
        let is_open: [bool; LANES] = from_fn(|lane| squares[lane] > tolerance.powi(2) * first[lane]);
        if !is_open.contains(&true) {
            return Some(solved);
        }
        let image = times(&direction)?;
        let curvatures = dots(&direction, &image);
        let lengths = Lanes(from_fn(|lane| if is_open[lane] { squares[lane] / curvatures[lane] } else { 0.0 }));
        for lane in (0..LANES).filter(|&lane| is_open[lane]) {
            solved.steps[lane].push((Some(lengths.0[lane]).filter(|length| *length > 0.0)?, squares[lane]));
        }
        let mut next = image;
        for (row, entry) in diagonal.iter().enumerate() {
            solved.solution[row].add_product(&lengths, &direction[row]);
            residual[row].add_product(&lengths, &next[row].times(-1.0));
            next[row] = residual[row].times(1.0 / entry);
        }
        let before = std::mem::replace(&mut squares, dots(&residual, &next));
        let shares = Lanes(from_fn(|lane| if is_open[lane] { squares[lane] / before[lane] } else { 0.0 }));
        next.iter_mut().zip(&direction).for_each(|(next, last)| next.add_product(&shares, last));
        direction = next;
    }
    None
}

fn dots(a: &[Lanes], b: &[Lanes]) -> [f64; LANES] {
    vectorized(
        #[inline(always)]
        || {
            let mut sums = Lanes::default();
            for (a, b) in a.iter().zip(b) {
                sums.add_product(a, b);
            }
            sums.0
        },
    )
}

impl Solved {
    /// The sum of `b' log(A) b` over the lanes, with `A` and `b` scaled by the diagonal.
    pub fn logarithm(&self) -> f64 {
        self.steps.iter().filter_map(|steps| Some(steps.first()?.1 * first_of_logarithm(steps))).sum()
    }
}

/// The first entry of the logarithm of Lanczos's tridiagonal `T`: the integral of `1 / (1 + t) - (T + t)^-1` over
/// positive `t`, for which the trapezoid rule in `log t` is exact to rounding.
fn first_of_logarithm(steps: &[(f64, f64)]) -> f64 {
    const SPACING: f64 = 0.5;
    let at = |shift: f64| {
        let mut pivot = 1.0 / steps[steps.len() - 1].0 + shift;
        for pair in steps.windows(2).rev() {
            let coupling = pair[1].1 / pair[0].1 / pair[0].0;
            pivot = shift + pivot / (pivot + coupling) / pair[0].0;
        }
        shift / (1.0 + shift) - shift / pivot
    };
    SPACING * (-90..=60).map(|node| at((SPACING * f64::from(node)).exp())).sum::<f64>()
}
