//! Loops over slices, with vector instructions chosen at run time and the same result on every processor.

use pulp::Arch;

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    // Separate sums let the compiler use vectors without reordering additions.
    const LANES: usize = 16;
    Arch::new().dispatch(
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
    Arch::new().dispatch(
        #[inline(always)]
        || sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value),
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
        let image = -head.hypot(tail_norm).copysign(*head);
        let (tau, scale) = ((image - *head) / image, 1.0 / (*head - image));
        tail.iter_mut().for_each(|value| *value *= scale);
        *head = image;
        Some(Reflection { tau, tail })
    }

    pub fn apply(&self, head: &mut f64, tail: &mut [f64]) {
        let along = self.tau * (*head + dot(self.tail, tail));
        *head -= along;
        add_scaled(tail, -along, self.tail);
    }
}
