//! The distribution of a table of counts given its margins, on which Fisher's exact test rests.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use statrs::function::factorial::ln_factorial;

use crate::error::Result;
use crate::progress::Progress;

/// Two probabilities whose logs are this close are equal but for rounding.
pub const SAME_PROBABILITY: f64 = 1e-7;

/// The number of marked items among `drawn` of them, when the marked have `odds` times the odds of being drawn: Fisher's
/// noncentral hypergeometric distribution.
#[derive(Clone, Copy)]
pub struct Hypergeometric {
    pub marked: usize,
    pub others: usize,
    pub drawn: usize,
    pub odds: f64,
}

impl Hypergeometric {
    /// The least and the greatest possible value.
    pub fn support(self) -> (usize, usize) {
        (self.drawn.saturating_sub(self.others), self.drawn.min(self.marked))
    }

    /// Each value with its probability, in order, but for those under `negligible` times as likely as the mode.
    pub fn density(self, negligible: f64) -> Vec<(usize, f64)> {
        let Hypergeometric { marked, others, drawn, odds } = self;
        let (least, greatest) = self.support();
        // The probability of `x + 1` over that of `x`, which falls as `x` rises.
        let ratio = |x: usize| {
            odds * (marked - x) as f64 * (drawn - x) as f64 / ((x + 1) as f64 * (others + x + 1 - drawn) as f64)
        };
        let (mut mode, mut above) = (least, greatest);
        while mode < above {
            let middle = mode.midpoint(above);
            if ratio(middle) > 1.0 { mode = middle + 1 } else { above = middle }
        }
        let step = |weight: &mut f64, (x, factor): (usize, f64)| {
            *weight *= factor;
            (*weight > negligible).then_some((x, *weight))
        };
        let mut density: Vec<_> = (least..mode).rev().map(|x| (x, ratio(x).recip())).scan(1.0, step).collect();
        density.reverse();
        density.push((mode, 1.0));
        density.extend((mode..greatest).map(|x| (x + 1, ratio(x))).scan(1.0, step));
        let total: f64 = density.iter().map(|(_, weight)| weight).sum();
        density.into_iter().map(|(x, weight)| (x, weight / total)).collect()
    }

    fn sample(self, random: &mut StdRng) -> usize {
        let density = self.density(f64::EPSILON);
        let mut left: f64 = random.random();
        let reached = density.iter().find(|(_, probability)| {
            left -= probability;
            left < 0.0
        });
        reached.unwrap_or(&density[density.len() - 1]).0
    }
}

/// The share of random tables with these margins whose `statistic` is at least that of the `observed` cells, counting
/// those among them (Patefield 1981; Hope 1968). Cells go row by row.
pub fn simulated_p_value(
    observed: &[usize],
    [rows, columns]: [&[usize]; 2],
    statistic: impl Fn(&[usize]) -> f64,
    (draws, seed): (usize, u64),
    progress: &Progress,
) -> Result<f64> {
    let mut random = StdRng::seed_from_u64(seed);
    let threshold = statistic(observed) - SAME_PROBABILITY;
    let mut as_extreme = 1;
    progress.stage("drawing tables", draws);
    for _ in 0..draws {
        let mut left = columns.to_vec();
        let mut cells = Vec::with_capacity(observed.len());
        for &row in rows {
            let mut drawn = row;
            let mut others: usize = left.iter().sum();
            for marked in &mut left {
                others -= *marked;
                let count = Hypergeometric { marked: *marked, others, drawn, odds: 1.0 }.sample(&mut random);
                *marked -= count;
                drawn -= count;
                cells.push(count);
            }
        }
        as_extreme += usize::from(statistic(&cells) >= threshold);
        progress.advance(1)?;
    }
    Ok(as_extreme as f64 / (draws as f64 + 1.0))
}

/// The probability of the tables with these margins that are no more likely than the `observed` cells, by the network
/// algorithm (Mehta and Patel 1983). `None` if that takes more than `most_steps`, each a cell of a partial table.
///
/// A table's probability falls with its **cost**, the sum of `ln x!` over its cells. Tables are built a column at a
/// time. Partial tables that leave the same row totals are merged, and are settled as soon as bounds on the remaining
/// cost show that all of their completions count, or that none does.
pub fn exact_p_value(
    observed: &[usize],
    [rows, columns]: [&[usize]; 2],
    most_steps: usize,
    progress: &Progress,
) -> Result<Option<f64>> {
    /// Holding a partial table for the next column counts as so many steps, which bounds the memory too.
    const STEPS_TO_HOLD: usize = 20;
    let total: usize = rows.iter().sum();
    if total > most_steps / STEPS_TO_HOLD {
        return Ok(None);
    }
    let costs = Costs((0..=total as u64).map(ln_factorial).collect());
    let threshold = costs.of(observed) - SAME_PROBABILITY;
    let descending = |totals: &[usize]| {
        let mut totals = totals.to_vec();
        totals.sort_unstable_by(|a, b| b.cmp(a));
        totals
    };
    let [rows, columns] = if rows.len() <= columns.len() { [rows, columns] } else { [columns, rows] }.map(descending);
    let mut p_value = 0.0;
    let mut steps = 0;
    // By the row totals that are left: the cost so far of each partial table, and its probability.
    let mut partial = BTreeMap::from([(rows, vec![(0.0, 1.0)])]);
    // The greatest column is the one that the others determine, which spares the most choices.
    for filled in (1..columns.len()).rev() {
        let ways: f64 = partial.keys().map(|left| fewest_ways(left, columns[filled]) * left.len() as f64).sum();
        if steps as f64 + ways * filled as f64 > most_steps as f64 {
            return Ok(None);
        }
        let later = &columns[..filled];
        let later_total: usize = later.iter().sum();
        let mut next: BTreeMap<Vec<usize>, Vec<(f64, f64)>> = BTreeMap::new();
        for (left, tables) in partial {
            let tables = merged(tables);
            let mut mass_from = vec![0.0; tables.len() + 1];
            (0..tables.len()).rev().for_each(|at| mass_from[at] = mass_from[at + 1] + tables[at].1);
            let constant = costs.of(&left) + costs.of(&[columns[filled], later_total])
                - costs.of(&[columns[filled] + later_total]);
            let mut column = vec![0; left.len()];
            let mut rest = left.clone();
            fill_from_end(&mut column, &left, columns[filled]);
            loop {
                rest.iter_mut().zip(left.iter().zip(&column)).for_each(|(rest, (left, x))| *rest = left - x);
                let cost = costs.of(&column);
                let of_rest = costs.of(&rest);
                let probability = (constant - cost - of_rest).exp();
                let (least, greatest) = if filled == 1 {
                    (of_rest, of_rest)
                } else {
                    rest.sort_unstable_by(|a, b| b.cmp(a));
                    (costs.least(&rest, later), costs.greatest(&rest, later).min(costs.greatest(later, &rest)))
                };
                let possible = tables.partition_point(|table| table.0 + cost + greatest < threshold);
                let certain = tables.partition_point(|table| table.0 + cost + least < threshold);
                p_value += probability * mass_from[certain];
                if possible < certain {
                    let open = tables[possible..certain].iter().map(|table| (table.0 + cost, table.1 * probability));
                    next.entry(rest.clone()).or_default().extend(open);
                    steps += STEPS_TO_HOLD / 4 * (certain - possible) + STEPS_TO_HOLD;
                }
                steps += left.len() * filled;
                if steps > most_steps {
                    return Ok(None);
                }
                if !advance(&mut column, &left) {
                    break;
                }
            }
            progress.check()?;
        }
        partial = next;
    }
    Ok(Some(f64::min(p_value, 1.0)))
}

/// In the order of their costs, with equal ones made one.
fn merged(mut tables: Vec<(f64, f64)>) -> Vec<(f64, f64)> {
    tables.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    tables.dedup_by(|later, kept| {
        let is_same = later.0 - kept.0 < SAME_PROBABILITY / 100.0;
        kept.1 += if is_same { later.1 } else { 0.0 };
        is_same
    });
    tables
}

/// The first way, in dictionary order, to share `total` among cells of at most `limits`.
fn fill_from_end(cells: &mut [usize], limits: &[usize], mut total: usize) {
    for (cell, &limit) in cells.iter_mut().zip(limits).rev() {
        *cell = limit.min(total);
        total -= *cell;
    }
}

/// A lower bound on the number of ways to share `total` among cells of at most `limits`: those in which each pair of
/// cells has its proportional part.
fn fewest_ways(limits: &[usize], mut total: usize) -> f64 {
    let mut room: usize = limits.iter().sum();
    let of_pair = |pair: &[usize]| {
        let size: usize = pair.iter().sum();
        let part = total * size / room.max(1);
        total -= part;
        room -= size;
        (part.min(pair[0]) - part.saturating_sub(size - pair[0]) + 1) as f64
    };
    limits.chunks(2).map(of_pair).product()
}

/// Moves on to the next way to share the same total, if there is one.
fn advance(cells: &mut [usize], limits: &[usize]) -> bool {
    let mut after = 0;
    for at in (0..cells.len()).rev() {
        if after > 0 && cells[at] < limits[at] {
            cells[at] += 1;
            fill_from_end(&mut cells[at + 1..], &limits[at + 1..], after - 1);
            return true;
        }
        after += cells[at];
    }
    false
}

/// `ln x!` for each count up to the table's total.
struct Costs(Vec<f64>);

impl Costs {
    fn of(&self, cells: &[usize]) -> f64 {
        cells.iter().map(|&count| self.0[count]).sum()
    }

    /// A lower bound for tables with these margins. With expected counts `e`, the sum of `x ln e` is the same for all of
    /// them, and `ln x! - x ln e` is least at the whole part of `e`.
    fn least(&self, rows: &[usize], columns: &[usize]) -> f64 {
        let total = columns.iter().sum::<usize>() as f64;
        let of_cell = |expected: f64| self.0[expected as usize] + expected.fract() * expected.ln();
        let of_row = |&row: &usize| columns.iter().map(|&column| of_cell((row * column) as f64 / total)).sum::<f64>();
        rows.iter().filter(|&&row| row > 0).map(of_row).sum()
    }

    /// An upper bound: each column by itself fills the `rows`, which are in descending order, as unevenly as it can.
    fn greatest(&self, rows: &[usize], columns: &[usize]) -> f64 {
        let fill = |left: &mut usize, &row: &usize| {
            let count = row.min(*left);
            *left -= count;
            Some(self.0[count])
        };
        columns.iter().map(|&column| rows.iter().scan(column, fill).sum::<f64>()).sum()
    }
}
