//! What a lasso reports: its statistics, the table of its path, and the plots of that.

use super::path::Validation;
use super::{Lasso, Step};
use crate::error::counted;
use crate::lang::number_text;
use crate::model::{Model, Penalty};
use crate::num::summary::greatest;
use crate::report::plot::{Figure, Mark, Plot, Points, Role};
use crate::report::search::{FoundModel, PenaltyPath, SearchResult};
use crate::report::{Field, Format, Note, Report, Stat, Table};

const MOST_CURVES: usize = 8;
/// With more coefficients than this, people see only those that are not zero.
const MOST_WITH_ZEROS: usize = 30;
const MOST_CHANGES: usize = 6;
const LEAST: &str = "least error";
const SIMPLEST: &str = "within 1 SE";

impl Step {
    fn slope(&self, column: usize) -> f64 {
        self.active.binary_search_by_key(&column, |own| own.0).map_or(0.0, |place| self.active[place].1)
    }
}

impl Lasso {
    pub(super) fn statistics(&self, model: &Model) -> Vec<Stat> {
        let step = &self.path[self.chosen];
        let mut stats = vec![Stat::new("lambda", "λ", step.lambda), Stat::count("terms", "terms", step.active.len())];
        if let Some(Validation { errors, std_errors, least, simplest, .. }) = &self.validation {
            stats.extend([
                Stat::new("cv_error", self.error_label(), errors[*least]),
                Stat::unlabelled("cv_std_error", std_errors[*least]),
                Stat::unlabelled("lambda_1se", self.path[*simplest].lambda),
            ]);
        }
        let explained = 1.0 - self.deviance / self.null_deviance;
        let df = Stat::new("effective_df", "effective df", self.effective_df).format(Format::Decimals(2));
        stats.push(if self.ridge > 0.0 { df } else { Stat { label: None, ..df } });
        stats.extend(match self.generalized {
            None => [
                Stat::new("r_squared", "R²", explained).format(Format::Decimals(4)),
                Stat::new("sigma", "σ", model.estimates.scale.sqrt()),
                Stat::unlabelled("rss", self.deviance),
            ],
            Some(_) => [
                Stat::new("deviance", "deviance", self.deviance),
                Stat::new("null_deviance", "null", self.null_deviance),
                Stat::unlabelled("explained", explained),
            ],
        });
        stats
    }

    pub(super) fn notes(&self) -> Vec<Note> {
        let shrunk = "the same data chose these terms and shrank them, so there are no standard errors or p-values; \
                      cv() judges the fit";
        let is_at_end = self.validation.is_some() && self.chosen > 0 && self.chosen + 1 == self.path.len();
        let at_end = "the error is least at the smallest λ that was tried, so the penalty does little for these data";
        let is_empty = self.path[self.chosen].active.is_empty();
        let empty = match self.validation {
            Some(_) => "no term is kept: no fit on the path predicts better than the one without terms",
            None => "no term is kept at this λ; left out, it is chosen by cross-validation",
        };
        let notes = [
            is_empty.then(|| Note::warning("no_terms", empty)),
            is_at_end.then(|| Note::info("end_of_path", at_end)),
            Some(Note::info("shrunk", shrunk)),
        ];
        notes.into_iter().flatten().collect()
    }

    fn error_label(&self) -> &'static str {
        if self.generalized.is_some() { "CV deviance" } else { "CV MSE" }
    }

    /// For each step, the columns that enter and leave.
    fn changes(&self) -> Vec<String> {
        let names = &self.matrix.design.names;
        let none = Step { lambda: f64::INFINITY, active: Vec::new(), explained: 0.0 };
        let only_in = |own: &Step, other: &Step, sign: char| -> Vec<String> {
            let columns = own.active.iter().map(|&(column, _)| column).filter(|&column| other.slope(column) == 0.0);
            columns.map(|column| format!("{sign} {}", names[column])).collect()
        };
        let change = |(before, step): (&Step, &Step)| {
            let mut moves = [only_in(step, before, '+'), only_in(before, step, '-')].concat();
            if moves.len() > MOST_CHANGES {
                let rest = moves.split_off(MOST_CHANGES - 1).len();
                moves.push(format!("and {rest} more"));
            }
            moves.join(" ")
        };
        std::iter::once(&none).chain(&self.path).zip(&self.path).map(change).collect()
    }

    fn path_table(&self, changes: &[String]) -> Table {
        let steps = || self.path.iter();
        let validated = |values: fn(&Validation) -> &Vec<f64>| {
            self.validation.as_ref().map_or(vec![f64::NAN; self.path.len()], |own| values(own).clone())
        };
        let choice = |step: usize| Some(choice(self.validation.as_ref()?, step)?.to_string());
        let explained = if self.generalized.is_some() { "explained" } else { "R²" };
        let fields = [
            Field::optional_texts("choice", (0..self.path.len()).map(choice)),
            Field::numbers("lambda", steps().map(|step| step.lambda)).label("λ"),
            Field::counts("terms", steps().map(|step| step.active.len())),
            Field::numbers("cv_error", validated(|own| &own.errors)).label(self.error_label()),
            Field::numbers("cv_std_error", validated(|own| &own.std_errors)).label("±"),
            Field::numbers("explained", steps().map(|step| step.explained))
                .label(explained)
                .format(Format::Decimals(4))
                .optional(),
            Field::optional_texts("change", changes.iter().map(|own| Some(own.clone()).filter(|own| !own.is_empty())))
                .optional(),
        ];
        let table = Table::new("path", fields);
        let Some(&Validation { least, simplest, folds, .. }) = self.validation.as_ref() else { return table.hidden() };
        let rows = if simplest == least { vec![least] } else { vec![simplest, least] };
        let title = format!("From a path of {} values of λ, by {folds}-fold cross-validation", self.path.len());
        let mut table = table.title(title).showing(&rows);
        table.fields.retain(|field| field.name != "change");
        table
    }

    fn plots(&self) -> Vec<Plot> {
        let x: Vec<f64> = self.path.iter().map(|step| step.lambda).collect();
        let along_lambda = |mut plot: Plot| {
            plot.x.is_log = true;
            plot.x.places_zero = x.contains(&0.0);
            let steps = self.validation.as_ref().map_or(vec![self.chosen], |own| vec![own.least, own.simplest]);
            steps.into_iter().fold(plot, |plot, step| plot.layer(Role::Guide, Mark::Vertical(x[step])))
        };
        // The terms of the reported fit come first, and any room that is left goes to those that enter later.
        let mut drawn: Vec<usize> = Vec::new();
        for Step { active, .. } in &self.path[self.chosen..] {
            let largest = greatest(active.iter().map(|own| own.1.abs()), MOST_CURVES).into_iter().map(|i| active[i].0);
            let new: Vec<usize> = largest.filter(|column| !drawn.contains(column)).collect();
            drawn.extend(new.into_iter().take(MOST_CURVES - drawn.len()));
        }
        let mut paths = Plot::new("Lasso path", "λ", "standardized estimate").layer(Role::Guide, Mark::Horizontal(0.0));
        for (series, &column) in drawn.iter().enumerate() {
            let y = self.path.iter().map(|step| step.slope(column)).collect();
            paths = paths.layer(Role::Series(series), Mark::Line { x: x.clone(), y });
            paths = paths.legend(&self.matrix.design.names[column]);
        }
        let errors = self.validation.as_ref().map(|own| {
            let edge = |side: f64| own.errors.iter().zip(&own.std_errors).map(|(y, se)| y + side * se).collect();
            let mut plot = Plot::new("Cross-validated error", "λ", self.error_label())
                .layer(Role::Fit, Mark::Band { x: x.clone(), low: edge(-1.0), high: edge(1.0) })
                .layer(Role::Fit, Mark::Line { x: x.clone(), y: own.errors.clone() });
            for (series, step) in [own.least, own.simplest].into_iter().enumerate() {
                let at = Points { x: vec![x[step]].into(), y: vec![own.errors[step]].into(), ..Default::default() };
                let name = [LEAST, SIMPLEST][series];
                plot = plot.layer(Role::Series(series), Mark::Points(at));
                plot = plot.legend(format!("{name}: λ = {}", number_text(self.path[step].lambda)));
            }
            plot
        });
        [paths].into_iter().chain(errors).map(along_lambda).collect()
    }

    /// The path for the step browser, with the statement that fits each point of it.
    fn search_result(&self, model: &Model, validation: &Validation, changes: Vec<String>) -> SearchResult {
        let mut spec = model.spec.clone();
        let found = |(step, &criterion): (&Step, &f64)| {
            if let Some(Penalty::Lasso { lambda, .. }) = &mut spec.parts.penalty {
                *lambda = Some(step.lambda);
            }
            FoundModel { call: spec.call(), terms: Vec::new(), change: None, criterion }
        };
        let models = self.path.iter().zip(&validation.errors).map(found).collect();
        let penalties = PenaltyPath {
            lambdas: self.path.iter().map(|step| step.lambda).collect(),
            sizes: self.path.iter().map(|step| step.active.len()).collect(),
            choices: (0..self.path.len()).map(|step| choice(validation, step)).collect(),
            changes,
            criterion: self.error_label(),
        };
        SearchResult { models, candidates: None, penalties: Some(penalties) }
    }

    pub(super) fn complete(&self, model: &Model, mut report: Report) -> Report {
        let solution = &model.estimates.solution;
        let first = usize::from(self.matrix.design.formula.intercept);
        if solution.len() > MOST_WITH_ZEROS {
            let kept: Vec<usize> = (0..solution.len()).filter(|&j| j < first || solution[j] != 0.0).collect();
            let zeros = counted(solution.len() - kept.len(), "other term");
            if kept.len() < solution.len() {
                let table = report.tables.remove(0).title(format!("Not shown: {zeros} at 0"));
                report.tables.insert(0, table.showing(&kept));
            }
        }
        let changes = self.changes();
        report.tables.insert(1, self.path_table(&changes));
        if let Some(validation) = &self.validation {
            report = report.with_result(self.search_result(model, validation, changes));
        }
        let figure = Figure { plots: self.plots() };
        report.figure(move |_| Ok(figure.clone()))
    }
}

/// What a step is called, if it is one of the two usual choices.
fn choice(validation: &Validation, step: usize) -> Option<&'static str> {
    (step == validation.least).then_some(LEAST).or((step == validation.simplest).then_some(SIMPLEST))
}
