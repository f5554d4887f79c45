//! The stepwise search, which takes the path that R's `step` takes.

use super::space::{ModelSpace, Move, PivotedQr};
use crate::analysis::nested::ModelTest;
use crate::error;
use crate::error::Result;
use crate::model::{CandidateFit, Criterion, Family, Stepwise};
use crate::progress::Progress;

/// A smaller fall in the criterion is rounding error.
const LEAST_IMPROVEMENT: f64 = 1e-7;

pub struct Candidate {
    pub change: Move,
    /// The number of coefficients that the move adds or drops.
    columns: usize,
    pub df: f64,
    pub deviance: f64,
    pub criterion: f64,
    pub p_value: f64,
    /// Why the candidate could not be fitted.
    pub failure: Option<String>,
}

/// A model on the path, and the moves that were tried from there.
pub struct Round {
    /// The move that led here.
    pub change: Option<Move>,
    pub terms: Vec<usize>,
    pub deviance: f64,
    pub criterion: f64,
    pub candidates: Vec<Candidate>,
}

pub struct StepwiseSearch<'a> {
    space: &'a ModelSpace,
    rule: Stepwise,
    qr: PivotedQr,
    pub rounds: Vec<Round>,
}

impl<'a> StepwiseSearch<'a> {
    pub fn new(space: &'a ModelSpace, rule: Stepwise) -> Self {
        StepwiseSearch { space, rule, qr: space.qr(), rounds: Vec::new() }
    }

    pub fn first_fit(&self, progress: &Progress) -> Result<CandidateFit> {
        self.space.fit(&self.space.start, None, progress)
    }

    /// Adds the round at the model that `change` leads to, and gives the fit of each of its candidates.
    pub fn try_moves(
        &mut self,
        change: Option<Move>,
        present: &CandidateFit,
        progress: &Progress,
    ) -> Result<Vec<Result<CandidateFit>>> {
        let set = &self.space.set;
        let criterion = self.rule.criterion;
        let terms =
            change.zip(self.rounds.last()).map_or(self.space.start.clone(), |(change, last)| change.apply(&last.terms));
        let moves = self.space.moves(&terms, self.rule.drops, self.rule.adds);
        progress.stage(format!("step {}: trying {} terms", self.rounds.len() + 1, moves.len()), 0);
        let fits = self.space.neighbours(&terms, present, &moves, &mut self.qr, progress)?;
        progress.check()?;
        let candidate = |(&change, fit): (&Move, &Result<CandidateFit>)| match fit {
            Ok(fit) => Candidate {
                change,
                columns: fit.rank.abs_diff(present.rank),
                df: (fit.df - present.df).abs(),
                deviance: fit.deviance,
                criterion: set.criterion(fit, criterion),
                p_value: if fit.rank > present.rank { self.test(present, fit) } else { self.test(fit, present) },
                failure: None,
            },
            Err(error) => Candidate {
                change,
                columns: 0,
                df: f64::NAN,
                deviance: f64::NAN,
                criterion: f64::NAN,
                p_value: f64::NAN,
                failure: Some(error.cause.clone()),
            },
        };
        let candidates = moves.iter().zip(&fits).map(candidate).collect();
        self.rounds.push(Round {
            change,
            terms,
            deviance: present.deviance,
            criterion: set.criterion(present, criterion),
            candidates,
        });
        Ok(fits)
    }

    /// The p-value of the classical test, which does not hold for a fit with robust standard errors.
    fn test(&self, small: &CandidateFit, large: &CandidateFit) -> f64 {
        if self.space.parts().has_robust_errors() {
            return f64::NAN;
        }
        let set = &self.space.set;
        // Smooths shift their degrees of freedom from fit to fit, but a term has at least one.
        let df = if large.rank > small.rank { (large.df - small.df).max(1.0) } else { 0.0 };
        let step = if (set.needs_refits() && large.scale.is_nan()) || set.family().is_some_and(Family::has_known_scale)
        {
            // Fractional counts have a deviance but no likelihood.
            let change =
                Some(small.minus_two_log_likelihood - large.minus_two_log_likelihood).filter(|change| !change.is_nan());
            ModelTest::new(df, change.unwrap_or(small.deviance - large.deviance).max(0.0), 1.0, f64::INFINITY)
        } else {
            ModelTest::new(df, small.deviance - large.deviance, large.scale, set.n as f64 - large.df)
        };
        step.p_value
    }

    /// Steps until no move improves the criterion, or for `most_steps`. `watch` sees the rounds as they come.
    pub fn run(
        mut self,
        most_steps: usize,
        progress: &Progress,
        mut watch: impl FnMut(&[Round]),
    ) -> Result<Vec<Round>> {
        let mut present = self.first_fit(progress)?;
        let mut change = None;
        match present.minus_two_log_likelihood {
            minus_two_log_likelihood if minus_two_log_likelihood.is_nan() => {
                return Err(self
                    .space
                    .parts()
                    .refusal("has no likelihood, and so no AIC to select by", "drop1() gives F tests"));
            }
            _ if present.df >= self.space.set.n as f64
                && self.space.set.family().is_none_or(|family| !family.is_discrete()) =>
            {
                return Err(error!("the model fits its rows exactly, so its AIC is not finite")
                    .hint("start smaller, and go forward"));
            }
            _ => {}
        }
        loop {
            let mut fits = self.try_moves(change, &present, progress)?;
            watch(&self.rounds);
            let Some(chosen) = self.choose(&fits).filter(|_| self.rounds.len() <= most_steps) else {
                return Ok(self.rounds);
            };
            (change, present) =
                (self.rounds.last().map(|round| round.candidates[chosen].change), fits.swap_remove(chosen)?);
        }
    }

    /// A term of no degrees of freedom goes first; else the best move, and of equal ones the first.
    fn choose(&self, fits: &[Result<CandidateFit>]) -> Option<usize> {
        let round = self.rounds.last()?;
        let is_idle = |candidate: &Candidate| {
            matches!(candidate.change, Move::Drop(_)) && candidate.columns == 0 && candidate.failure.is_none()
        };
        let leaves_residuals = |index: usize| {
            !self.space.set.is_linear() || fits[index].as_ref().is_ok_and(|fit| fit.rank < self.space.set.n)
        };
        let mut best = (None, round.criterion);
        for (index, candidate) in round.candidates.iter().enumerate() {
            if candidate.columns > 0 && candidate.criterion < best.1 - LEAST_IMPROVEMENT && leaves_residuals(index) {
                best = (Some(index), candidate.criterion);
            }
        }
        round.candidates.iter().rposition(is_idle).or(best.0)
    }
}

pub fn criterion_label(criterion: Criterion) -> String {
    match criterion {
        Criterion::Aic(2.0) => "AIC".into(),
        Criterion::Aic(penalty) => format!("AIC, k = {}", crate::lang::rounded_text(penalty, 3)),
        Criterion::Aicc => "AICc".into(),
        Criterion::Bic => "BIC".into(),
    }
}
