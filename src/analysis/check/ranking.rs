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
    /// The checks whose faults the remedy mends.
    mends: Vec<&'static str>,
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
        }
        let is_mended = |&&(other, verdict): &&(&str, Verdict)| match &trial {
            Some(RemedyTrial::Fitted(_)) if other == check => true,
            Some(RemedyTrial::Fitted(outcome)) => outcome.verdict(other) < verdict,
            Some(RemedyTrial::Untried) => other == check,
            Some(RemedyTrial::Failed) | None => false,
        };
        let mends = faults.iter().filter(is_mended).map(|fault| fault.0).collect();
        waiting.push(Ranked { check, finding, remedy, cause: None, mends });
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

/// A finding's verdict, then how many of the waiting findings of that verdict its remedy mends.
fn priority(row: &Ranked, waiting: &[Ranked]) -> (Verdict, usize) {
    let is_mended = |other: &&Ranked| other.finding.verdict == row.finding.verdict && row.mends.contains(&other.check);
    (row.finding.verdict, waiting.iter().filter(is_mended).count())
}
