//! What one check found, and the rule that turns a test into a verdict.

use super::remedies::Remedy;
use crate::analysis::partition::Partition;
use crate::lang::{Arg, Expr};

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
        let advice: String = match self.p_value {
            p_value if p_value.is_nan() => return None,
            DOUBT_LEVEL.. => clear.into(),
            _ if self.matters => fault,
            _ => format!("{fault}, but the fault is too slight to matter"),
        };
        let Test { statistic, p_value, effect, .. } = self;
        Some(Finding { p_value, effect, ..Finding::by_rule(statistic, self.verdict(), advice) })
    }
}

pub struct Finding {
    pub statistic: f64,
    pub p_value: f64,
    pub effect: f64,
    pub verdict: Verdict,
    pub advice: String,
    /// Whether the fault is still there, and only provided for.
    pub is_handled: bool,
    /// The remedies to try, the preferred one first.
    pub remedies: Vec<Remedy>,
    /// For a check that tries several columns, each that is at fault, with its verdict. The advice is about the first.
    pub topics: Vec<(String, Verdict)>,
    /// The arguments of the `plot` that reveals the fault.
    pub plot: Vec<Arg>,
    /// Groups of rows that a sample must take whole, if it is still to show the fault.
    pub units: Option<Partition>,
}

impl Finding {
    /// A finding by a rule of thumb, for a check that has no test.
    pub fn by_rule(statistic: f64, verdict: Verdict, advice: impl Into<String>) -> Finding {
        Finding {
            statistic,
            p_value: f64::NAN,
            effect: statistic,
            verdict,
            advice: advice.into(),
            is_handled: false,
            remedies: Vec::new(),
            topics: Vec::new(),
            plot: Vec::new(),
            units: None,
        }
    }

    /// The first of the findings with the worst verdict. It lists the topics of all, its own first.
    pub fn worst(findings: impl IntoIterator<Item = Finding>) -> Option<Finding> {
        let mut findings = Vec::from_iter(findings);
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.verdict));
        let topic = |finding: &Finding| Some((finding.topics.first()?.0.clone(), finding.verdict));
        let topics = findings.iter().filter_map(topic).collect();
        findings.into_iter().next().map(|first| Finding { topics, ..first })
    }

    pub fn about(self, topic: String) -> Finding {
        Finding { topics: vec![(topic, self.verdict)], ..self }
    }

    /// The verdict on what an `earlier` finding of the same check was about. A check may have moved on to another column.
    pub fn verdict_on(&self, earlier: &Finding) -> Verdict {
        match earlier.topics.first().filter(|_| !self.topics.is_empty()) {
            Some((topic, _)) => self.topics.iter().find(|own| own.0 == *topic).map_or(Verdict::Ok, |own| own.1),
            None => self.verdict,
        }
    }

    /// Names the plot that reveals the fault.
    pub fn shown_by(self, which: &str) -> Finding {
        Finding { plot: vec![Arg::named("which", Expr::text(which))], ..self }
    }

    pub fn is_fault(&self) -> bool {
        self.verdict != Verdict::Ok
    }

    /// Clears a fault for which the fit has a `provision`, such as robust standard errors for unequal variances.
    pub fn handled_by(self, provision: Option<&str>) -> Finding {
        match provision.filter(|_| self.is_fault()) {
            Some(provision) => Finding {
                verdict: Verdict::Ok,
                is_handled: true,
                advice: format!("{}; handled by {provision}", self.advice),
                remedies: Vec::new(),
                ..self
            },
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
