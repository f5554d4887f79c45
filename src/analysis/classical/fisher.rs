//! Fisher's (1935) exact test, with the conditional estimate of the odds ratio and its limits (Cornfield 1956).

use statrs::function::factorial::ln_factorial;

use super::contingency::{Contingency, Crossed};
use super::verdict::{Alternative, Hypothesis, p_stat, verdict};
use crate::error::Result;
use crate::num::distributions::Tails;
use crate::num::fixed_margins::{Hypergeometric, SAME_PROBABILITY, exact_p_value, simulated_p_value};
use crate::num::optimize::root;
use crate::progress::Progress;
use crate::report::{Report, Stat};
use crate::{bail, error};

const TEST: &str = "Fisher's exact test";
/// The most steps for a table larger than 2 by 2: about a second's worth.
pub(super) const MOST_STEPS: usize = 100_000_000;

/// The first cell of a 2 by 2 table, given the margins.
struct FirstCell {
    observed: usize,
    central: Hypergeometric,
}

impl FirstCell {
    fn new(table: &Crossed) -> FirstCell {
        let [rows, columns] = table.margins();
        let central = Hypergeometric { marked: columns[0], others: columns[1], drawn: rows[0], odds: 1.0 };
        FirstCell { observed: table.counts[0], central }
    }

    fn density(&self, odds: f64) -> Vec<(usize, f64)> {
        Hypergeometric { odds, ..self.central }.density(f64::MIN_POSITIVE)
    }

    /// The expected value of a function of the cell.
    fn mean(&self, odds: f64, of: impl Fn(usize) -> f64) -> f64 {
        self.density(odds).into_iter().map(|(x, probability)| of(x) * probability).sum()
    }

    fn tails(&self, odds: f64) -> Tails {
        Tails {
            lower: self.mean(odds, |x| f64::from(x <= self.observed)),
            upper: self.mean(odds, |x| f64::from(x >= self.observed)),
        }
    }

    /// The probability of the values that are no more likely than the observed one.
    fn two_sided(&self, odds: f64) -> f64 {
        let density = self.density(odds);
        let own = density.iter().find(|(x, _)| *x == self.observed).map_or(0.0, |(_, probability)| *probability);
        let as_rare = density.iter().map(|(_, p)| *p).filter(|&p| p <= own * (1.0 + SAME_PROBABILITY));
        as_rare.fold(0.0, |sum, p| sum + p).min(1.0)
    }

    /// The odds ratio and its confidence limits.
    fn odds_ratio(&self, hypothesis: Hypothesis) -> Vec<Stat> {
        /// No table of possible counts has a log odds ratio, or a limit for one, beyond this.
        const WIDEST: f64 = 100.0;
        let solve =
            |gap: &dyn Fn(f64) -> f64| root(|log| gap(log.exp()), -WIDEST, WIDEST, 1e-11).map_or(f64::NAN, f64::exp);
        let (least, greatest) = self.central.support();
        let floor = (self.observed == least).then_some(0.0);
        let ceiling = (self.observed == greatest).then_some(f64::INFINITY);
        let estimate =
            floor.or(ceiling).unwrap_or_else(|| solve(&|odds| self.mean(odds, |x| x as f64 - self.observed as f64)));
        let low = floor.unwrap_or_else(|| solve(&|odds| self.tails(odds).upper - hypothesis.tail()));
        let high = ceiling.unwrap_or_else(|| solve(&|odds| self.tails(odds).lower - hypothesis.tail()));
        [Stat::new("estimate", "odds ratio", estimate)].into_iter().chain(hypothesis.limits(low, high, 0.0)).collect()
    }
}

/// `None` for a table that would take more than `most_steps`.
pub(super) fn two_sided_p_value(table: &Crossed, most_steps: usize, progress: &Progress) -> Result<Option<f64>> {
    if table.is_two_by_two() {
        return Ok(Some(FirstCell::new(table).two_sided(1.0)));
    }
    exact_p_value(&table.counts, table.margins(), most_steps, progress)
}

/// `simulation` gives the number of random tables and their seed, for a table larger than 2 by 2.
pub fn fisher_test(
    table: &Contingency,
    hypothesis: Hypothesis,
    simulation: Option<(usize, u64)>,
    progress: &Progress,
) -> Result<Report> {
    let table = table.crossed()?;
    let is_usual = hypothesis.alternative == Alternative::TwoSided && hypothesis.null == 1.0;
    let claim = if is_usual { table.claim() } else { hypothesis.claim("the true odds ratio") };
    let report =
        |p_value: f64| table.report(TEST).lead([verdict(&table.direction(), TEST, p_value, hypothesis.level, &claim)]);
    if table.is_two_by_two() {
        let cell = FirstCell::new(&table);
        let p_value = match hypothesis.alternative {
            Alternative::TwoSided => cell.two_sided(hypothesis.null),
            _ => hypothesis.p_value(cell.tails(hypothesis.null)),
        };
        return Ok(report(p_value).stats(cell.odds_ratio(hypothesis)).stats([p_stat(p_value)]));
    }
    let [rows, columns] = table.margins().map(<[usize]>::len);
    if !is_usual {
        bail!("`alternative` and `or` are about the odds ratio of a 2 by 2 table, and this one is {rows} by {columns}");
    }
    let p_value = match simulation {
        Some(simulation) => {
            let rarity = |counts: &[usize]| counts.iter().map(|&count| ln_factorial(count as u64)).sum();
            simulated_p_value(&table.counts, table.margins(), rarity, simulation, progress)?
        }
        None => two_sided_p_value(&table, MOST_STEPS, progress)?.ok_or_else(|| {
            error!("a table of {rows} by {columns} with {} counts is too large for the exact test, whose limit is {} million steps", table.total, MOST_STEPS / 1_000_000)
                .hint("add simulate.p.value = TRUE, or use chisq.test()")
        })?,
    };
    let simulated =
        simulation.map(|(draws, _)| format!("The p-value is from {draws} random tables with the same margins."));
    Ok(report(p_value).lead(simulated).stats([p_stat(p_value)]))
}
