//! What one check found, and the rule that turns a test into a verdict.

use super::remedies::Remedy;

/// With five tests at 0.05, one sound model in four would show a problem.
pub const PROBLEM_LEVEL: f64 = 0.01;
const DOUBT_LEVEL: f64 = 0.05;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// Nothing was found, which is not to say that nothing is there.
    Ok,
    Doubtful,
    Problem,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Verdict::Ok => "ok",
            Verdict::Doubtful => "doubtful",
            Verdict::Problem => "problem",
        }
    }
}

#[derive(Clone, Copy)]
pub struct Test {
    pub statistic: f64,
    /// Adjusted for the candidates among which the check picked this one.
    pub p_value: f64,
    /// The size of the fault, in units of the check's own that let a remedy's fit be compared with the original.
    pub effect: f64,
    /// Whether a fault of that size would change the model's answers.
    pub matters: bool,
}

impl Test {
    pub fn verdict(self) -> Verdict {
        match self.p_value {
            ..PROBLEM_LEVEL if self.matters => Verdict::Problem,
            ..DOUBT_LEVEL if self.matters => Verdict::Doubtful,
            _ => Verdict::Ok,
        }
    }

    /// `clear` is said if the test finds nothing, and `fault` if it does. A test without a p-value gives no finding.
    pub fn finding(self, clear: &str, fault: String) -> Option<Finding> {
        let advice = match self.p_value {
            p_value if p_value.is_nan() => return None,
            DOUBT_LEVEL.. => clear.into(),
            _ if self.matters => fault,
            _ => format!("{fault}, but the fault is too slight to matter"),
        };
        let Test { statistic, p_value, effect, .. } = self;
        Some(Finding { statistic, p_value, effect, verdict: self.verdict(), advice, remedies: Vec::new() })
    }
}

pub struct Finding {
    pub statistic: f64,
    pub p_value: f64,
    pub effect: f64,
    pub verdict: Verdict,
    pub advice: String,
    /// The remedies to try, the preferred one first.
    pub remedies: Vec<Remedy>,
}

impl Finding {
    /// A finding by a rule of thumb, for a check that has no test.
    pub fn by_rule(statistic: f64, verdict: Verdict, advice: impl Into<String>) -> Finding {
        let advice = advice.into();
        Finding { statistic, p_value: f64::NAN, effect: statistic, verdict, advice, remedies: Vec::new() }
    }

    pub fn is_fault(&self) -> bool {
        self.verdict != Verdict::Ok
    }

    /// Clears a fault for which the fit has a `provision`, such as robust standard errors for unequal variances.
    pub fn handled_by(self, provision: Option<&str>) -> Finding {
        match provision.filter(|_| self.is_fault()) {
            Some(provision) => {
                Finding { verdict: Verdict::Ok, advice: format!("{}; handled by {provision}", self.advice), ..self }
            }
            None => self,
        }
    }

    /// Caps the verdict of a test whose p-value rests on an assumption that may well be false.
    pub fn at_most_doubtful(self) -> Finding {
        Finding { verdict: self.verdict.min(Verdict::Doubtful), ..self }
    }

    /// Adds what a fault does to the model's answers, or what to do about it.
    pub fn adding(mut self, words: &str) -> Finding {
        if self.is_fault() {
            self.advice += words;
        }
        self
    }

    pub fn remedied_by<R: IntoIterator<Item = Option<Remedy>>>(mut self, remedies: impl FnOnce() -> R) -> Finding {
        if self.is_fault() {
            self.remedies.extend(remedies().into_iter().flatten());
        }
        self
    }
}
