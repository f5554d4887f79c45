//! The order of findings. One cause often trips several checks, so the finding whose remedy mends the most leads, and
//! its symptoms follow it.

use std::cmp::Reverse;

use super::remedies::Remedy;
use super::trials::{RemedyTrial, Trials};
use super::{Finding, Findings, Subject, Verdict};
use crate::error::Result;

pub struct Ranked {
    pub check: &'static str,
    pub finding: Finding,
    pub remedy: Option<Remedy>,
    /// The earlier check whose remedy mends this finding too.
    pub cause: Option<&'static str>,
    /// The other checks whose faults the remedy mends.
    mends: Vec<&'static str>,
    /// The checks, this one included, whose faults the remedy does more than lessen or provide for.
    removes: Vec<&'static str>,
}

impl Ranked {
    pub fn advice(&self) -> String {
        let advice = &self.finding.advice;
        match (self.cause, &self.remedy) {
            (Some(cause), _) => format!("{advice}; the remedy for {} mends this too", cause.replace('_', " ")),
            (None, Some(Remedy { words, consequence: Some(consequence), .. })) => {
                format!("{advice}: {words}, which would {consequence}")
            }
            (None, Some(remedy)) => format!("{advice}: {}", remedy.words),
            (None, None) => advice.clone(),
        }
    }
}

/// Problems come before doubts, and the checks that found nothing come last.
pub fn ranked(subject: &Subject, mut findings: Findings) -> Result<Vec<Ranked>> {
    let mut trials = Trials::new(subject, &findings);
    if let Some(place) = findings.iter().position(|(check, finding)| *check == "outliers" && finding.is_fault())
        && let Some(exclusion) = trials.gross_errors()?
    {
        findings[place].1.remedies = vec![exclusion];
        findings[..=place].rotate_right(1);
    }

    let faults = Vec::from_iter(findings.iter().filter(|row| row.1.is_fault()).map(|row| (row.0, row.1.verdict)));
    let mut waiting = Vec::new();
    for (check, finding) in findings {
        let (mut remedy, trial) = trials.best(check, &finding)?.unzip();
        if let (Some(remedy), Some(RemedyTrial::Fitted(outcome))) = (&mut remedy, &trial) {
            remedy.consequence = remedy.consequence.take().or(outcome.consequence.clone());
            // Only normal errors can be autoregressive, so another family would leave that fault without a remedy.
            let leaves_normal = subject.model.family().is_linear() && !remedy.spec.parts.family.is_linear();
            remedy.is_last_resort |= leaves_normal && outcome.verdict("autocorrelation") == Verdict::Problem;
        }
        let mut mends: Vec<&str> = Vec::new();
        let mut removes: Vec<&str> = Vec::new();
        match &trial {
            Some(RemedyTrial::Fitted(outcome)) => {
                let others = faults.iter().filter(|fault| fault.0 != check && outcome.verdict(fault.0) < fault.1);
                mends.extend(others.map(|fault| fault.0));
                removes.extend(mends.iter().filter(|other| !outcome.only_handles(other)));
                removes.extend((outcome.verdict_on(check, &finding) < finding.verdict).then_some(check));
            }
            Some(RemedyTrial::Untried) => removes.push(check),
            Some(RemedyTrial::Failed) | None => {}
        }
        waiting.push(Ranked { check, finding, remedy, cause: None, mends, removes });
    }

    let mut ranked: Vec<Ranked> = Vec::new();
    while let Some(place) = (0..waiting.len()).min_by_key(|&place| Reverse(priority(&waiting[place], &waiting))) {
        let lead = waiting.remove(place);
        let symptoms = waiting.extract_if(.., |row| lead.mends.contains(&row.check));
        let symptoms: Vec<Ranked> =
            symptoms.map(|row| Ranked { remedy: lead.remedy.clone(), cause: Some(lead.check), ..row }).collect();
        ranked.push(lead);
        ranked.extend(symptoms);
    }
    ranked.sort_by_key(|row| Reverse(row.finding.verdict));
    Ok(ranked)
}

/// A finding's verdict, whether it has a remedy that is no last resort, and how many of the waiting findings of that
/// verdict the remedy removes.
fn priority(row: &Ranked, waiting: &[Ranked]) -> (Verdict, bool, usize) {
    let verdict = row.finding.verdict;
    let is_removed = |other: &&Ranked| other.finding.verdict == verdict && row.removes.contains(&other.check);
    let is_sound = row.remedy.as_ref().is_some_and(|remedy| !remedy.is_last_resort);
    (verdict, is_sound, waiting.iter().filter(is_removed).count())
}
