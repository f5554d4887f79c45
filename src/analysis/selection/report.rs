//! The reports of `drop1`, `add1` and `step`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::space::{ModelSpace, Move};
use super::step::{Candidate, Round, StepwiseSearch, criterion_label};
use crate::analysis::nested::{df_field, wald};
use crate::data::Dataset;
use crate::error::{Result, listing};
use crate::model::{Criterion, Model, Stepwise, TermSearch};
use crate::progress::Progress;
use crate::report::plot::{Mark, Plot, Points, Role, Ticks};
use crate::report::search::{CandidateMove, FoundModel, SearchResult, TermChange};
use crate::report::{Field, Format, Note, Report, Table};

/// How often a running search publishes its path so far.
const PUBLISH_EVERY: Duration = Duration::from_millis(60);

struct Trace<'a> {
    space: &'a ModelSpace,
    criterion: Criterion,
    rounds: &'a [Round],
}

impl Trace<'_> {
    /// A linear model's criterion lacks a constant that its report's AIC has.
    fn label(&self) -> String {
        criterion_label(self.criterion) + if self.space.set.is_linear() { "*" } else { "" }
    }

    fn footnote(&self) -> Option<Note> {
        let message = format!(
            "{} is R's extractAIC, which leaves out a constant: only its differences mean anything",
            self.label()
        );
        let by_ml =
            "the models are compared by maximum likelihood, since REML compares only fits of the same fixed effects";
        let refitted = self.space.is_restricted().then(|| Note::info("refitted_ml", by_ml));
        self.space.set.is_linear().then(|| Note::info("criterion", message)).or(refitted)
    }

    fn figures(&self, deviances: impl Iterator<Item = f64>, criteria: impl Iterator<Item = f64>) -> [Field; 2] {
        [
            Field::numbers("deviance", deviances).label(if self.space.set.is_linear() { "RSS" } else { "deviance" }),
            Field::numbers("aic", criteria).label(self.label()).format(Format::Decimals(2)),
        ]
    }

    fn changes(&self, changes: impl Iterator<Item = Option<Move>> + Clone, otherwise: &'static str) -> [Field; 2] {
        [
            Field::texts("action", changes.clone().map(|change| change.map_or(otherwise, Move::sign))).label(""),
            Field::optional_texts("term", changes.map(|change| change.map(|change| self.space.label(change.term())))),
        ]
    }

    /// The fields of the table of candidates. The first row of each round is the model with no change.
    fn candidates(&self) -> Vec<Field> {
        let rounds = || (1..).zip(self.rounds);
        let rows = || {
            rounds().flat_map(|(step, round)| {
                std::iter::once(None)
                    .chain(round.candidates.iter().map(Some))
                    .map(move |candidate| (step, round, candidate))
            })
        };
        let figure = |of: fn(&Candidate) -> f64, own: fn(&Round) -> f64| {
            rows().map(move |(_, round, candidate)| candidate.map_or(own(round), of))
        };
        let mut fields = vec![Field::counts("step", rows().map(|row| row.0))];
        fields.extend(self.changes(rows().map(|row| row.2.map(|candidate| candidate.change)), "none"));
        fields.push(df_field("df", figure(|candidate| candidate.df, |_| f64::NAN)));
        fields.extend(
            self.figures(
                figure(|c| c.deviance, |round| round.deviance),
                figure(|c| c.criterion, |round| round.criterion),
            ),
        );
        fields.push(Field::p_values("p_value", figure(|candidate| candidate.p_value, |_| f64::NAN)));
        fields
    }

    fn result(&self) -> SearchResult {
        let term_change = |change: Move| match change {
            Move::Add(term) => TermChange::Add(self.space.term(term)),
            Move::Drop(term) => TermChange::Drop(self.space.term(term)),
        };
        let mut models = Vec::new();
        let mut candidates = Vec::new();
        for (step, round) in self.rounds.iter().enumerate() {
            let model = self.space.found_model(&round.terms, round.criterion);
            models.push(FoundModel { change: round.change.map(term_change), ..model });
            candidates.push(CandidateMove { step, change: None, criterion: round.criterion });
            candidates.extend(round.candidates.iter().map(|candidate| CandidateMove {
                step,
                change: Some(term_change(candidate.change)),
                criterion: candidate.criterion,
            }));
        }
        SearchResult { models, candidates: Some(candidates), penalties: None }
    }

    fn path(&self, models: &[FoundModel]) -> Table {
        let rounds = || self.rounds.iter();
        let mut fields = vec![Field::counts("step", 0..self.rounds.len())];
        fields.extend(self.changes(rounds().map(|round| round.change), "start"));
        fields.extend(self.figures(rounds().map(|round| round.deviance), rounds().map(|round| round.criterion)));
        fields.push(Field::texts("statement", models.iter().map(|model| model.call.to_string())).hidden());
        Table::new("path", fields).title("Path")
    }

    fn failures(&self) -> Option<Note> {
        let failed: Vec<&Candidate> = self
            .rounds
            .iter()
            .flat_map(|round| &round.candidates)
            .filter(|candidate| candidate.failure.is_some())
            .collect();
        let moves = listing(
            failed
                .iter()
                .map(|candidate| format!("{} {}", candidate.change.sign(), self.space.label(candidate.change.term()))),
            5,
        );
        Some(Note::warning(
            "candidate_failed",
            format!("passed over: {moves}, since {}", failed.first()?.failure.as_ref()?),
        ))
    }

    fn add_to(&self, report: Report) -> Report {
        let (x, y): (Vec<f64>, Vec<f64>) =
            self.rounds.iter().enumerate().map(|(step, round)| (step as f64, round.criterion)).unzip();
        let points = Mark::Points(Points { x: x.clone().into(), y: y.clone().into(), ..Points::default() });
        let mut plot = Plot::new("Path of the search", "step", self.label())
            .layer(Role::Fit, Mark::Line { x, y })
            .layer(Role::Data, points);
        plot.x.ticks = Ticks::Whole;
        let result = self.result();
        let report =
            report.table(self.path(&result.models)).table(Table::new("candidates", self.candidates()).hidden());
        report
            .with_result(result)
            .notes(self.failures())
            .notes(self.footnote())
            .figure(move |_| Ok(plot.clone().into()))
    }
}

/// `drop1` and `add1`: the first round of a search.
pub fn single_terms(
    model: &Model,
    search: &TermSearch,
    rule: Stepwise,
    data: &Arc<Dataset>,
    progress: &Progress,
) -> Result<Report> {
    let space = ModelSpace::new(search, data, progress)?;
    let mut stepwise = StepwiseSearch::new(&space, rule);
    stepwise.try_moves(None, &stepwise.first_fit(progress)?, progress)?;
    let is_robust = model.spec.parts.has_robust_errors();
    if is_robust {
        let fit = |terms: &[usize]| space.spec(terms).fit(data, progress);
        let present = fit(&space.start)?;
        for candidate in stepwise.rounds[0].candidates.iter_mut().filter(|candidate| candidate.failure.is_none()) {
            candidate.p_value = wald(&present, &fit(&candidate.change.apply(&space.start))?, progress)?.p_value;
        }
    }
    let trace = Trace { space: &space, criterion: rule.criterion, rounds: &stepwise.rounds };
    let lost = model.sample.len().saturating_sub(space.set.n);
    let message = format!(
        "every model here uses the {} rows that are complete for all the terms, {lost} fewer than the fit",
        space.set.n
    );
    Ok(Report::new(format!("{} one term of {}", if rule.adds { "Adding" } else { "Dropping" }, model.spec.formula))
        .lead(is_robust.then(|| "The p-values are Wald's, with the robust standard errors of the larger fit.".into()))
        .table(Table::new("candidates", trace.candidates().split_off(1)))
        .notes((lost > 0).then(|| Note::warning("rows_dropped", message)))
        .notes(model.caveats())
        .notes(trace.failures())
        .notes(trace.footnote()))
}

/// The final model and its report. While the search runs, `progress` carries the report of the path so far.
pub fn step(search: &TermSearch, rule: Stepwise, data: &Arc<Dataset>, progress: &Progress) -> Result<(Model, Report)> {
    let space = ModelSpace::new(search, data, progress)?;
    let mut next_showing = Instant::now() + PUBLISH_EVERY;
    let rounds = StepwiseSearch::new(&space, rule).run(usize::MAX, progress, |rounds| {
        let began = Instant::now();
        if began > next_showing {
            progress
                .publish(Trace { space: &space, criterion: rule.criterion, rounds }.add_to(Report::new("Searching")));
            next_showing = Instant::now() + PUBLISH_EVERY.max(10 * began.elapsed());
        }
    })?;
    let models = rounds.iter().map(|round| round.terms.clone()).collect();
    let model = space.fit_selected(search, models, rounds.len() - 1, progress)?;
    let report = Trace { space: &space, criterion: rule.criterion, rounds: &rounds }.add_to(model.summary());
    Ok((model, report))
}
