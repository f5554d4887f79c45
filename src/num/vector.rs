//! Loops over slices, with vector instructions chosen at run time and the same result on every processor.

use pulp::Arch;

/// Runs a closure marked `#[inline(always)]` as compiled for the widest vectors that this processor has. The bound makes
/// its body the very function that is inlined, which it would not be if it could also be called twice.
#[inline(always)]
pub fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    Arch::new().dispatch(work)
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    // Separate sums let the compiler use vectors without reordering additions.
    const LANES: usize = 16;
    vectorized(
        #[inline(always)]
        || {
            let ((a_lanes, a_rest), (b_lanes, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
            let mut sums = [0.0; LANES];
            for (a, b) in a_lanes.iter().zip(b_lanes) {
                for lane in 0..LANES {
                    sums[lane] += a[lane] * b[lane];
                }
            }
            sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
        },
    )
}

pub fn norm(values: &[f64]) -> f64 {
    dot(values, values).sqrt()
}

/// `sum += factor * values`.
pub fn add_scaled(sum: &mut [f64], factor: f64, values: &[f64]) {
    vectorized(
        #[inline(always)]
        || sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value),
    );
}

/// The exponential of values that are not positive, to a unit or two in the last place; below -100 it is zero.
/// Unlike the standard library's, it runs on vector instructions.
pub fn exp_in_place(values: &mut [f64]) {
    use std::f64::consts::LOG2_E;
    /// The logarithm of 2, in a part with few digits and the rest.
    const LN_2: (f64, f64) = (0.693_145_751_953_125, 1.428_606_820_309_417_3e-6);
    /// Adding this rounds to a whole number, and leaves it in the low bits.
    const ROUNDER: f64 = 6_755_399_441_055_744.0;
    /// The reciprocals of the factorials, in pairs from the 12th and 13th down.
    const SERIES: [[f64; 2]; 7] = {
        let mut series = [[0.0; 2]; 7];
        let mut order = 0;
        let mut factorial = 1.0;
        while order < 14 {
            series[6 - order / 2][order % 2] = 1.0 / factorial;
            order += 1;
            factorial *= order as f64;
        }
        series
    };
    vectorized(
        #[inline(always)]
        || {
            for value in values {
                let x = if *value < -300.0 { -300.0 } else { *value };
                let rounded = x * LOG2_E + ROUNDER;
                let rest = x - (rounded - ROUNDER) * LN_2.0 - (rounded - ROUNDER) * LN_2.1;
                // Two chains, of the even and of the odd powers, are half as long as one.
                let mut even = 0.0;
                let mut odd = 0.0;
                let square = rest * rest;
                for [of_even, of_odd] in SERIES {
                    (even, odd) = (even * square + of_even, odd * square + of_odd);
                }
                let series = even + odd * rest;
                // Zero, since products of tiny numbers would be subnormal, and a hundred times slower.
                *value = if x > -100.0 || x.is_nan() {
                    series * f64::from_bits(rounded.to_bits().wrapping_add(1_023) << 52)
                } else {
                    0.0
                };
            }
        },
    );
}

/// The Householder reflection `I - tau v v'`, `v = (1, tail)`, that turns a vector into a multiple of its first axis.
pub struct Reflection<'a> {
    tau: f64,
    tail: &'a [f64],
}

impl<'a> Reflection<'a> {
    /// Reflects `(head, tail)` itself: `head` becomes the multiple and `tail` holds the reflection.
    /// `None` if the tail is zero already.
    pub fn new(head: &mut f64, tail: &'a mut [f64]) -> Option<Self> {
        let tail_norm = norm(tail);
        if tail_norm == 0.0 {
            return None;
        }
        let beta = -head.hypot(tail_norm).copysign(*head);
        let tau = (beta - *head) / beta;
        let scale = 1.0 / (*head - beta);
        tail.iter_mut().for_each(|value| *value *= scale);
        *head = beta;
        Some(Reflection { tau, tail })
    }

    pub fn apply(&self, head: &mut f64, tail: &mut [f64]) {
        let along = self.tau * (*head + dot(self.tail, tail));
        *head -= along;
        add_scaled(tail, -along, self.tail);
    }
}
