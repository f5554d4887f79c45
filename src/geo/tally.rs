//! Adds the pairs of one site with a leaf of others into their bins.

use pulp::{Arch, Simd, WithSimd};

pub const LEAF: usize = 128;
/// Neighbouring pairs often share a bin; adding them into separate copies of it lets the additions overlap.
const COPIES: usize = 4;
const FEW_BINS: f64 = 5.0;
/// No vector holds more numbers.
const LANES: usize = 8;

/// The count of pairs, and the sums of their distances and of their differences; the fourth fills out a vector.
pub type Sums = [f64; 4];

pub struct BinSums {
    /// Each pair's bin, as a whole number; one past the last is no bin.
    pub bins: [f64; LEAF],
    pub distances: [f64; LEAF],
    pub differences: [f64; LEAF],
    sums: Vec<Sums>,
}

impl BinSums {
    pub fn new(bins: usize) -> BinSums {
        let sums = vec![[0.0; 4]; (bins + 1) * COPIES];
        BinSums { bins: [0.0; LEAF], distances: [0.0; LEAF], differences: [0.0; LEAF], sums }
    }

    /// Adds the first `count` pairs that the arrays hold.
    pub fn add(&mut self, count: usize) {
        if Arch::new().dispatch(Masked(self, count)) {
            return;
        }
        for (pair, ((&bin, distance), difference)) in
            self.bins[..count].iter().zip(&self.distances).zip(&self.differences).enumerate()
        {
            let sum = &mut self.sums[bin as u32 as usize * COPIES + pair % COPIES];
            *sum = [sum[0] + 1.0, sum[1] + distance, sum[2] + difference, sum[3] + 0.0];
        }
    }

    pub fn add_to(&self, total: &mut [Sums]) {
        for (total, copies) in total.iter_mut().zip(self.sums.chunks(COPIES)) {
            copies.iter().for_each(|copy| *total = std::array::from_fn(|k| total[k] + copy[k]));
        }
    }
}

/// A leaf is small, so most often its pairs fall in a few bins, and a masked sum for each beats scattering them. The
/// compiler does not find these vector instructions by itself.
struct Masked<'a>(&'a mut BinSums, usize);

impl WithSimd for Masked<'_> {
    /// Whether the bins were few.
    type Output = bool;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> bool {
        let Masked(BinSums { bins, distances, differences, sums }, count) = self;
        let padded = count.next_multiple_of(LANES);
        let first = simd.splat_f64s(bins[0]);
        bins[count..padded].fill(f64::NAN);
        let [bins, distances, differences] =
            [&*bins, distances, differences].map(|all| S::as_simd_f64s(&all[..padded]).0);
        let (mut low, mut high) = (first, first);
        for &bin in bins {
            low = simd.select_f64s(simd.less_than_f64s(bin, low), bin, low);
            high = simd.select_f64s(simd.greater_than_f64s(bin, high), bin, high);
        }
        let low = simd.reduce_min_f64s(low);
        let high = simd.reduce_max_f64s(high);
        if high - low >= FEW_BINS {
            return false;
        }
        let zero = simd.splat_f64s(0.0);
        let one = simd.splat_f64s(1.0);
        for wanted in low as usize..(high as usize + 1).min(sums.len() / COPIES - 1) {
            let key = simd.splat_f64s(wanted as f64);
            let mut lanes = [zero; 3];
            for ((&bin, &distance), &difference) in bins.iter().zip(distances).zip(differences) {
                let share = simd.select_f64s(simd.equal_f64s(bin, key), one, zero);
                lanes[0] = simd.add_f64s(lanes[0], share);
                lanes[1] = simd.mul_add_e_f64s(share, distance, lanes[1]);
                lanes[2] = simd.mul_add_e_f64s(share, difference, lanes[2]);
            }
            for (sum, lanes) in sums[wanted * COPIES].iter_mut().zip(lanes) {
                *sum += simd.reduce_sum_f64s(lanes);
            }
        }
        true
    }
}
