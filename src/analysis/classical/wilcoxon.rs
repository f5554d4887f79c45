//! Wilcoxon's tests (1945) of signed ranks and of rank sums, with the estimates of Hodges and Lehmann (1963).

use super::samples::Samples;
use super::verdict::{Hypothesis, p_stat, verdict};
use crate::error::{Result, counted};
use crate::lang::rounded_text;
use crate::num::distributions::{Tails, normal_cdf, normal_quantile};
use crate::num::rank_sums;
use crate::num::summary::{quantile, ranks, sorted, sum};
use crate::progress::Progress;
use crate::report::{Field, Format, Note, Report, Stat, Table};
use crate::{bail, error};

/// From this many values in a sample, the normal approximation is the default.
const NORMAL_FROM: usize = 50;
/// The greatest value of the statistic for which the exact distribution is worked out on request.
const MOST_EXACT: f64 = 40_000.0;

pub struct WilcoxonOptions {
    pub is_exact: Option<bool>,
    pub corrects_continuity: bool,
    pub has_interval: bool,
}

/// The null distribution of either statistic, which is symmetric from 0 to `greatest`.
struct Null {
    greatest: f64,
    sd: f64,
    correction: f64,
    exact: Option<Vec<f64>>,
}

/// `sum (t^3 - t)` over the runs of `t` equal values.
pub(super) fn ties(values: &[f64]) -> f64 {
    sorted(values.to_vec()).chunk_by(|a, b| a == b).map(|run| (run.len() as f64).powi(3) - run.len() as f64).sum()
}

impl Null {
    /// For the signed ranks of `m` values, or the rank sum of `m` against `n`.
    fn new(
        m: usize,
        n: Option<usize>,
        ties: f64,
        is_exact: bool,
        correction: f64,
        progress: &Progress,
    ) -> Result<Null> {
        let size = m as f64;
        let (greatest, variance) = match n.map(|n| n as f64) {
            None => (size * (size + 1.0) / 2.0, size * (size + 1.0) * (2.0 * size + 1.0) / 24.0 - ties / 48.0),
            Some(n) => (size * n, size * n / 12.0 * (size + n + 1.0 - ties / ((size + n) * (size + n - 1.0)))),
        };
        if is_exact && greatest > MOST_EXACT {
            return Err(error!(
                "the exact test is for up to 282 signed ranks, or samples whose sizes multiply to {MOST_EXACT}"
            )
            .hint("leave out `exact`: on so many values the normal approximation is close"));
        }
        let density = || n.map_or_else(|| rank_sums::signed_rank(m, progress), |n| rank_sums::rank_sum(m, n, progress));
        Ok(Null { greatest, sd: variance.sqrt(), correction, exact: is_exact.then(density).transpose()? })
    }

    fn at_most(&self, statistic: f64) -> f64 {
        match &self.exact {
            Some(density) => sum(&density[..=statistic as usize]),
            None => normal_cdf((statistic - self.greatest / 2.0 + self.correction) / self.sd),
        }
    }

    /// The least value whose lower tail reaches `tail`. It is the rank of the lower confidence limit.
    fn quantile(&self, tail: f64) -> f64 {
        let Some(density) = &self.exact else {
            return (self.greatest / 2.0 - self.correction + normal_quantile(tail) * self.sd).floor() + 1.0;
        };
        let mut below = 0.0;
        let is_short = |probability: &&f64| {
            below += **probability;
            below < tail * (1.0 - 1e-12)
        };
        density.iter().take_while(is_short).count() as f64
    }
}

pub fn wilcoxon(
    samples: &Samples,
    hypothesis: Hypothesis,
    options: &WilcoxonOptions,
    progress: &Progress,
) -> Result<Report> {
    let other = samples.other();
    let test = if other.is_some() { "Wilcoxon's rank sum test" } else { "Wilcoxon's signed rank test" };
    samples.require_at_least(1, test)?;
    let x = samples.values();
    let shifted: Vec<f64> = x.iter().map(|x| x - hypothesis.null).filter(|&x| x != 0.0 || other.is_some()).collect();
    let zeros = x.len() - shifted.len();
    let ranked: Vec<f64> = other.map_or_else(|| shifted.iter().map(|x| x.abs()).collect(), |y| [&shifted, y].concat());
    if ranked.is_empty() || (other.is_some() && ranked.iter().all(|&value| value == ranked[0])) {
        bail!("the values of {} are all tied, so {test} has nothing to rank", samples.subject());
    }
    let m = shifted.len();
    let n = other.map(<[f64]>::len);
    let counts = |(value, rank): (&f64, f64)| (*value > 0.0 || other.is_some()).then_some(rank);
    let rank_sum: f64 = shifted.iter().zip(ranks(&ranked)).filter_map(counts).sum();
    let statistic = rank_sum - n.map_or(0.0, |_| m as f64 * (m as f64 + 1.0) / 2.0) + 0.0;
    progress.check()?;
    let tied = ties(&ranked);
    let wants_exact = options.is_exact.unwrap_or(m.max(n.unwrap_or(0)) < NORMAL_FROM);
    let is_exact = wants_exact && tied == 0.0 && zeros == 0;
    let correction = if options.corrects_continuity { 0.5 } else { 0.0 };
    let null = Null::new(m, n, tied, is_exact, correction, progress)?;
    let p_value =
        hypothesis.p_value(Tails { lower: null.at_most(statistic), upper: null.at_most(null.greatest - statistic) });

    let mut estimates = Vec::new();
    let mut notes = samples.notes.clone();
    if options.has_interval {
        // Away from the null value there are no zeros, and only ties within a sample are left.
        let within = Null::new(x.len(), n, ties(&x) + other.map_or(0.0, ties), is_exact, correction, progress)?;
        let pairs = Pairwise::new(&x, other);
        let rank = within.quantile(hypothesis.tail());
        let middle = (within.greatest + 1.0) / 2.0;
        let [low, high, below, above] =
            [rank, within.greatest + 1.0 - rank, middle.floor(), middle.ceil()].map(|rank| pairs.ranked(rank));
        estimates.push(Stat::new(
            "estimate",
            if other.is_some() { "shift" } else { "pseudomedian" },
            below.midpoint(above),
        ));
        estimates.extend(hypothesis.limits(low, high, f64::NEG_INFINITY));
        notes.extend(
            (rank < 1.0).then(|| Note::warning("unbounded", "so few values do not bound the interval at this level")),
        );
    }
    let what = if samples.is_paired { "pair" } else { "value" };
    let null_value = rounded_text(hypothesis.null, 10);
    let at_null = format!("{} at exactly {null_value} left out, having no sign", counted(zeros, what));
    notes.extend((zeros > 0).then(|| Note::info("zeros_dropped", at_null)));

    let lean = statistic - null.greatest / 2.0;
    let tends = match lean {
        0.0 => "tends to be neither higher nor lower",
        ..0.0 => "tends to be lower",
        _ => "tends to be higher",
    };
    let observed = match samples.contrast() {
        Some(_) if hypothesis.null == 0.0 => samples.comparison(tends, "than"),
        Some(contrast) => format!("The difference {contrast} {tends} than {null_value}"),
        None => format!("{} {tends} than {null_value}", samples.first.name),
    };
    let claim = hypothesis
        .claim(&samples.contrast().map_or("the true centre".into(), |contrast| format!("the true shift, {contrast},")));
    let method = match (is_exact, wants_exact, options.corrects_continuity) {
        (true, ..) => "The p-value is exact.".into(),
        (false, has_ties, is_corrected) => format!(
            "{} p-value is from the normal approximation, {} a continuity correction.",
            if has_ties { "With ties or zeros, the" } else { "The" },
            if is_corrected { "with" } else { "without" }
        ),
    };
    let quartile =
        |name: &str, p: f64| Field::numbers(name, samples.each().map(|own| quantile(&mut own.values.clone(), p)));
    let groups = [
        Field::texts("level", samples.each().map(|sample| &sample.name)).label(samples.heading()),
        Field::counts("n", samples.each().map(|sample| sample.values.len())),
        quartile("median", 0.5),
        quartile("q1", 0.25),
        quartile("q3", 0.75),
    ];
    Ok(Report::new(format!("{test} of {}", samples.subject()))
        .lead([verdict(&observed, test, p_value, hypothesis.level, &claim), method])
        .stats(estimates)
        .stats([
            Stat::new("statistic", if other.is_some() { "W" } else { "V" }, statistic).format(Format::Exact),
            p_stat(p_value),
        ])
        .table(Table::new("groups", groups))
        .notes(notes))
}

/// The differences between two samples, or the averages of every two values of one, as the sums `a[i] + b[j]` of two
/// sorted lists. They are never all formed, since they are as many as the square of the rows.
struct Pairwise {
    a: Vec<f64>,
    b: Vec<f64>,
    /// Whether only `j >= i` counts.
    is_triangle: bool,
}

impl Pairwise {
    fn new(x: &[f64], y: Option<&[f64]>) -> Pairwise {
        let scaled = |values: &[f64], factor: f64| sorted(values.iter().map(|value| value * factor).collect());
        match y {
            Some(y) => Pairwise { a: scaled(x, 1.0), b: scaled(y, -1.0), is_triangle: false },
            None => Pairwise { a: scaled(x, 0.5), b: scaled(x, 0.5), is_triangle: true },
        }
    }

    /// How many sums are at most `value`, the greatest of those, and the least of the others.
    fn split_at(&self, value: f64) -> (f64, f64, f64) {
        let mut split = (0.0, f64::NEG_INFINITY, f64::INFINITY);
        let mut end = self.b.len();
        for (i, a) in self.a.iter().enumerate() {
            while end > 0 && a + self.b[end - 1] > value {
                end -= 1;
            }
            split.0 += end.saturating_sub(if self.is_triangle { i } else { 0 }) as f64;
            split.1 = self.b[..end].last().map_or(split.1, |b| split.1.max(a + b));
            split.2 = self.b.get(end).map_or(split.2, |b| split.2.min(a + b));
        }
        split
    }

    /// The sum of this rank, from 1, by bisection. A rank beyond either end gives infinity.
    fn ranked(&self, rank: f64) -> f64 {
        let (count, mut high, _) = self.split_at(f64::INFINITY);
        if rank < 1.0 || rank > count {
            return f64::INFINITY.copysign(rank - 1.0);
        }
        let mut low = self.a[0] + self.b[0];
        while low < high {
            let (count, below, above) = self.split_at(low.midpoint(high).min(high.next_down()));
            if count >= rank { high = below } else { low = above }
        }
        low
    }
}
