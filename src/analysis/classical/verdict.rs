//! What a test asks, and how its answer is worded.

use crate::error::counted;
use crate::lang::rounded_text;
use crate::model::percent;
use crate::num::distributions::Tails;
use crate::report::{Format, Note, Stat};

/// The level at which a test with no `conf.level` is worded.
pub(super) const USUAL_LEVEL: f64 = 0.95;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Alternative {
    TwoSided,
    Less,
    Greater,
}

#[derive(Clone, Copy)]
pub struct Hypothesis {
    /// The value under the null hypothesis.
    pub null: f64,
    pub alternative: Alternative,
    /// The confidence level.
    pub level: f64,
}

impl Hypothesis {
    /// From the probabilities of a statistic at most, and at least, as large as the observed one.
    pub(super) fn p_value(self, Tails { lower, upper }: Tails) -> f64 {
        match self.alternative {
            Alternative::TwoSided => (2.0 * lower.min(upper)).min(1.0),
            Alternative::Less => lower.min(1.0),
            Alternative::Greater => upper.min(1.0),
        }
    }

    /// The probability beyond each finite end of the confidence interval.
    pub(super) fn tail(self) -> f64 {
        (1.0 - self.level) / if self.alternative == Alternative::TwoSided { 2.0 } else { 1.0 }
    }

    /// The confidence limits. A one-sided interval runs down to `least`, or up to infinity.
    pub(super) fn limits(self, low: f64, high: f64, least: f64) -> [Stat; 2] {
        let low = if self.alternative == Alternative::Less { least } else { low };
        let high = if self.alternative == Alternative::Greater { f64::INFINITY } else { high };
        [Stat::new("conf_low", format!("{} from", percent(self.level)), low), Stat::new("conf_high", "to", high)]
    }

    /// The alternative in words, for a `quantity` such as "the true mean".
    pub(super) fn claim(self, quantity: &str) -> String {
        let relation = match self.alternative {
            Alternative::TwoSided => "not",
            Alternative::Less => "below",
            Alternative::Greater => "above",
        };
        format!("{quantity} is {relation} {}", rounded_text(self.null, 10))
    }
}

/// One sentence: what the data show, and whether the `test` supports the `claim`.
pub(super) fn verdict(observed: &str, test: &str, p_value: f64, level: f64, claim: &str) -> String {
    let finding = if p_value < 1.0 - level { "and" } else { "but" };
    let evidence = if p_value < 1.0 - level { "evidence" } else { "no clear evidence" };
    format!("{observed}, {finding} {test} finds {evidence} at the {} level that {claim}.", percent(1.0 - level))
}

pub(super) fn p_stat(p_value: f64) -> Stat {
    Stat::new("p_value", "p", p_value).format(Format::PValue)
}

/// `what` is a row, a pair or a value.
pub(super) fn dropped(count: usize, what: &str) -> Option<Note> {
    (count > 0).then(|| Note::warning("rows_dropped", format!("{} left out for missing values", counted(count, what))))
}
