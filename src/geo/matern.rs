//! The Matern correlation of any smoothness. Its Bessel function costs as much as fifty exponentials, so it is
//! interpolated, to 12 decimals or more, on pieces that are worked out when they are first needed.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::f64::consts::{LN_2, PI};
use std::sync::LazyLock;

use statrs::function::gamma::ln_gamma;

/// The lags, in ranges, that are interpolated. Below these the correlation is 1, and above them 0.
const LAG_BOUNDS: (f64, f64) = (1e-12, 200.0);
/// A lag's piece is its exponent and the first four bits after it: sixteen pieces to each doubling.
const FINE_BITS: u32 = 48;
const POINTS: usize = 8;
/// Enough for the structures of one model.
const MOST_TABLES: usize = 4;

/// Chebyshev nodes, from 0 to 1.
static NODES: LazyLock<[f64; POINTS]> =
    LazyLock::new(|| std::array::from_fn(|i| (1.0 - (PI * (i as f64 + 0.5) / POINTS as f64).cos()) / 2.0));

struct Table {
    kappa: f64,
    /// Newton's divided differences.
    pieces: Vec<Option<[f64; POINTS]>>,
}

thread_local! {
    static TABLES: RefCell<VecDeque<Table>> = const { RefCell::new(VecDeque::new()) };
}

/// `2^(1 - kappa) / Gamma(kappa) h^kappa K_kappa(h)`, at the lag `h`.
fn exact(kappa: f64, lag: f64) -> f64 {
    ((1.0 - kappa) * LN_2 - ln_gamma(kappa) + kappa * lag.ln()).exp() * puruspe::besselik(kappa, lag).1
}

fn piece_of(lag: f64) -> u64 {
    lag.to_bits() >> FINE_BITS
}

fn divided_differences(kappa: f64, piece: u64) -> [f64; POINTS] {
    let [low, high] = [piece, piece + 1].map(|piece| f64::from_bits(piece << FINE_BITS));
    let mut values = NODES.map(|node| exact(kappa, low + node * (high - low)));
    for order in 1..POINTS {
        (order..POINTS).rev().for_each(|i| values[i] = (values[i] - values[i - 1]) / (NODES[i] - NODES[i - order]));
    }
    values
}

/// Turns distances, in ranges, into correlations.
pub fn correlate(kappa: f64, lags: &mut [f64]) {
    TABLES.with_borrow_mut(|tables| {
        let first = piece_of(LAG_BOUNDS.0);
        let nodes = *NODES;
        let place = tables.iter().position(|table| table.kappa == kappa).unwrap_or_else(|| {
            tables.truncate(MOST_TABLES - 1);
            tables.push_front(Table { kappa, pieces: vec![None; (piece_of(LAG_BOUNDS.1) + 1 - first) as usize] });
            0
        });
        let pieces = &mut tables[place].pieces;
        for lag in lags {
            if !(LAG_BOUNDS.0..LAG_BOUNDS.1).contains(lag) {
                *lag = f64::from(*lag < LAG_BOUNDS.0);
                continue;
            }
            let piece = piece_of(*lag);
            let terms = pieces[(piece - first) as usize].get_or_insert_with(|| divided_differences(kappa, piece));
            let along = (lag.to_bits() - (piece << FINE_BITS)) as f64 / (1_u64 << FINE_BITS) as f64;
            *lag = terms.iter().zip(nodes).rfold(0.0, |sum, (term, node)| term + (along - node) * sum).min(1.0);
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pieces_follow_the_bessel_function() {
        let lags: Vec<f64> = (0..3_000).map(|step| 1e-11 * 1.0102_f64.powi(step)).collect();
        for kappa in [0.2, 0.8, 1.0, 3.3, 20.0, 1.5] {
            let mut correlations = lags.clone();
            correlate(kappa, &mut correlations);
            let expected = |lag: f64| if kappa == 1.5 { (1.0 + lag) * (-lag).exp() } else { exact(kappa, lag) };
            let worst =
                lags.iter().zip(correlations).map(|(&lag, got)| (got - expected(lag)).abs()).fold(0.0, f64::max);
            assert!(worst < 1e-12, "{worst} at kappa {kappa}");
        }
    }
}
