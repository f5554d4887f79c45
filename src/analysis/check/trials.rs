//! Trying remedies: each is fitted and checked before it is offered.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::sync::Arc;

use super::columns::Time;
use super::consequence::consequence;
use super::remedies::Remedy;
use super::{Finding, Findings, Subject, Verdict, rows};
use crate::analysis::partition::Partition;
use crate::data::Rows;
use crate::error::Result;
use crate::model::Model;

/// Remedies are tried on no more rows than this, which is enough to see anything that matters.
const TRIAL_ROWS: usize = 20_000;
const SPATIAL_TRIAL_ROWS: usize = 400;
/// A sample takes whole groups only if it has room for this many.
const LEAST_UNITS: usize = 30;
/// One gross error can hide a smaller one, so the fit without it is searched again, this many times in all.
const GROSS_ROUNDS: usize = 3;

#[derive(Clone)]
pub enum RemedyTrial {
    Fitted(Arc<Outcome>),
    Failed,
    /// The fit would keep the checks waiting.
    Untried,
}

/// What the checks find once a remedy is applied.
pub struct Outcome {
    findings: Findings,
    /// The numbers of the rows that lie as far from the fit as gross errors do.
    distant_rows: Vec<usize>,
    /// Verdicts of the original fit that the trial cannot test again.
    standing: Vec<(&'static str, Verdict)>,
    /// What becomes of the coefficients, to follow "which would".
    pub consequence: Option<String>,
}

impl Outcome {
    fn finding(&self, check: &str) -> Option<&Finding> {
        self.findings.iter().find(|(name, _)| *name == check).map(|(_, finding)| finding)
    }

    /// A check that no longer applies, as normality does not to a Gamma fit, has no fault to find.
    pub fn verdict(&self, check: &str) -> Verdict {
        let standing = self.standing.iter().find(|(name, _)| *name == check).map(|(_, verdict)| *verdict);
        standing.or(self.finding(check).map(|finding| finding.verdict)).unwrap_or(Verdict::Ok)
    }

    pub fn only_handles(&self, check: &str) -> bool {
        self.finding(check).is_some_and(|finding| finding.is_handled)
    }

    /// The verdict on what the check's `earlier` finding was about.
    pub fn verdict_on(&self, check: &str, earlier: &Finding) -> Verdict {
        let later = self.finding(check).filter(|later| later.is_fault());
        later.map_or_else(|| self.verdict(check), |later| later.verdict_on(earlier))
    }
}

fn problems(findings: &Findings) -> usize {
    findings.iter().filter(|(_, finding)| finding.verdict == Verdict::Problem).count()
}

pub struct Trials<'a> {
    subject: &'a Subject<'a>,
    /// How many problems the original fit has.
    problems: usize,
    /// The original fit's verdict on spatial correlation, which a trial on a sample of the rows cannot test.
    on_neighbours: Vec<(&'static str, Verdict)>,
    /// The groups that a sample takes whole.
    units: Option<Partition>,
    /// The original model on a sample of its rows, if it has too many to try remedies on.
    sampled: Option<Model>,
    tried: HashMap<String, RemedyTrial>,
}

impl<'a> Trials<'a> {
    pub fn new(subject: &'a Subject<'a>, findings: &Findings) -> Self {
        let on_neighbours = findings.iter().filter(|row| row.0 == "spatial_correlation");
        let on_neighbours = on_neighbours.map(|(check, finding)| (*check, finding.verdict)).collect();
        let at_fault = findings.iter().filter(|row| row.1.is_fault()).filter_map(|row| row.1.units.as_ref());
        let random = subject.columns.groupings.iter().filter(|own| own.is_random()).map(|own| &own.groups);
        let units = at_fault.chain(random).find(|units| units.classes() * TRIAL_ROWS >= LEAST_UNITS * units.rows());
        let problems = problems(findings);
        Trials { subject, problems, on_neighbours, units: units.cloned(), sampled: None, tried: HashMap::new() }
    }

    /// Leaves out the rows that lie far from the fit without them, provided that the other rows then pass. If those do
    /// not, the distant rows are the tail of a distribution, and belong to the data.
    pub fn gross_errors(&mut self) -> Result<Option<Remedy>> {
        let mut found = rows::distant_rows(self.subject);
        let mut excluded = Vec::new();
        for _ in 0..GROSS_ROUNDS {
            if found.is_empty() {
                break;
            }
            excluded.append(&mut found);
            let remedy = self.subject.without(&excluded);
            let RemedyTrial::Fitted(outcome) = self.run(&remedy)? else { break };
            if ["outliers", "normality", "overdispersion"].iter().all(|check| outcome.verdict(check) < Verdict::Problem)
            {
                return Ok(Some(remedy));
            }
            found.clone_from(&outcome.distant_rows);
        }
        Ok(None)
    }

    /// Of the remedies that mend the finding, the one that leaves the fewest problems. If none mends it, the one that
    /// lessens the fault the most, and at least by half, so that following remedies comes to an end. A last resort comes
    /// after both.
    pub fn best(&mut self, check: &str, finding: &Finding) -> Result<Option<(Remedy, RemedyTrial)>> {
        let mut helping = Vec::new();
        for remedy in &finding.remedies {
            let outcome = match self.run(remedy)? {
                RemedyTrial::Fitted(outcome) => outcome,
                RemedyTrial::Untried if finding.verdict == Verdict::Problem => {
                    let general = finding.remedies.iter().find(|remedy| remedy.is_general);
                    return Ok(Some((general.unwrap_or(remedy).clone(), RemedyTrial::Untried)));
                }
                RemedyTrial::Untried | RemedyTrial::Failed => continue,
            };
            let left = problems(&outcome.findings);
            let effect = outcome.finding(check).map_or(0.0, |after| after.effect);
            // A mere doubt is not worth a new problem.
            if finding.verdict == Verdict::Doubtful && left > self.problems {
                continue;
            }
            let verdict = outcome.verdict_on(check, finding);
            let mends = verdict < finding.verdict;
            if mends || (finding.verdict == Verdict::Problem && effect < finding.effect / 2.0) {
                let rank = (remedy.is_last_resort, !mends, left, verdict, if mends { 0.0 } else { effect });
                helping.push((rank, remedy, outcome));
                if rank == (false, false, 0, Verdict::Ok, 0.0) {
                    break;
                }
            }
        }
        let best = helping.into_iter().min_by(|a, b| a.0.partial_cmp(&b.0).unwrap_or(Ordering::Equal));
        Ok(best.map(|(_, remedy, outcome)| (remedy.clone(), RemedyTrial::Fitted(outcome))))
    }

    fn run(&mut self, remedy: &Remedy) -> Result<RemedyTrial> {
        let Subject { model, progress, .. } = self.subject;
        // Taking every so many rows would break up the neighbourhoods.
        if remedy.spec.parts.coordinates().is_some() && model.sample.len() > SPATIAL_TRIAL_ROWS {
            return Ok(RemedyTrial::Untried);
        }
        let key = remedy.spec.call().to_string();
        if !self.tried.contains_key(&key) {
            let outcome = self.outcome(remedy).ok().flatten();
            progress.check()?;
            self.tried.insert(
                key.clone(),
                outcome.map_or(RemedyTrial::Failed, |outcome| RemedyTrial::Fitted(outcome.into())),
            );
        }
        Ok(self.tried[&key].clone())
    }

    /// Fits and checks a remedy. `None` if it loses rows that it did not name, or if it uses up the residual degrees of
    /// freedom, for then nothing shows that it mends anything.
    fn outcome(&mut self, remedy: &Remedy) -> Result<Option<Outcome>> {
        let original = self.subject;
        let progress = original.progress;
        let is_sampled = original.model.sample.len() > TRIAL_ROWS;
        if is_sampled && self.sampled.is_none() {
            self.sampled = Some(original.model.refit_on(&sample_of_rows(original, self.units.as_ref()), progress)?);
        }
        let before = self.sampled.as_ref().unwrap_or(original.model);
        let spec = if is_sampled { remedy.spec.without_subset() } else { remedy.spec.clone() };
        let model = spec.fit(before.data(), progress)?;
        let loses_rows = model.sample.len() < before.sample.len() && spec.excluded == before.spec.excluded;
        if loses_rows || (original.has_testable_residuals() && model.df_residual() < 3) {
            return Ok(None);
        }
        let on_own_rows = |order: &Time| -> Result<Time> {
            let values = original.model.sample.align(&order.values, model.data())?;
            Ok(Time { column: order.column.clone(), values: model.sample.rows.pick(&Arc::new(values)) })
        };
        let order = original.order.as_ref().map(on_own_rows).transpose()?;
        let subject = Subject::new(&model, order, original.coordinates, progress)?;
        let consequence = consequence(before, &model, !is_sampled);
        Ok(Some(Outcome {
            findings: subject.findings()?,
            distant_rows: rows::distant_rows(&subject),
            standing: if is_sampled { self.on_neighbours.clone() } else { Vec::new() },
            consequence: consequence.map(|words| if is_sampled { words + " in a sample of the rows" } else { words }),
        }))
    }
}

/// The positions in the data of a systematic sample of the `units`, or of single rows, with the outlying and the
/// influential ones.
fn sample_of_rows(subject: &Subject, units: Option<&Partition>) -> Rows {
    let sample = &subject.model.sample;
    let stride = sample.len().div_ceil(TRIAL_ROWS);
    let outliers = rows::outlying(subject);
    let is_kept = |index: usize| {
        units.map_or(index, |units| units.class(index)).is_multiple_of(stride)
            || outliers.contains(&index)
            || subject.influence.cooks_d[index] > 0.5
    };
    sample.rows.take(&Rows::keeping(sample.len(), is_kept))
}
