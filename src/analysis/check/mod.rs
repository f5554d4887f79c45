//! Checks of a model's assumptions. Each gives a verdict, and a fault comes with a remedy that has been tried.

mod collinearity;
mod dependence;
mod finding;
mod ranking;
mod remedies;
mod rows;
mod shape;
mod spread;
mod trials;

use super::Named;
use super::influence::Influence;
use crate::error::{Result, counted};
use crate::model::{Coordinates, Model};
use crate::num::vector::dot;
use crate::progress::Progress;
use crate::report::{Field, Format, Note, Report, Table};
pub use finding::Verdict;
use finding::{Finding, Test};
use ranking::Ranked;

type Check = fn(&Subject) -> Result<Option<Finding>>;

/// The checks, in the order that breaks ties between findings: dependence, then family, linearity and variance.
const CHECKS: [(&str, Check); 10] = [
    ("separation", rows::separation),
    ("spatial_correlation", dependence::spatial_correlation),
    ("autocorrelation", dependence::autocorrelation),
    ("overdispersion", spread::overdispersion),
    ("linearity", shape::linearity),
    ("constant_variance", spread::constant_variance),
    ("normality", spread::normality),
    ("outliers", rows::outliers),
    ("influence", rows::influence),
    ("collinearity", collinearity::collinearity),
];

/// Each finding, with the name of its check.
type Findings = Vec<(&'static str, Finding)>;

/// The result of one check. The report of `check` carries one for each row of its table.
pub struct CheckResult {
    pub name: &'static str,
    pub verdict: Verdict,
    pub advice: String,
    /// A statement that mends the fault.
    pub remedy: Option<String>,
}

struct Subject<'a> {
    model: &'a Model,
    /// A value for each row of the sample, which puts the rows in the order of time.
    order: Option<&'a [f64]>,
    coordinates: Option<&'a Coordinates>,
    progress: &'a Progress,
    pearson: Vec<f64>,
    influence: Influence,
}

impl<'a> Subject<'a> {
    fn new(
        model: &'a Model,
        order: Option<&'a [f64]>,
        coordinates: Option<&'a Coordinates>,
        progress: &'a Progress,
    ) -> Result<Self> {
        let influence = Influence::new(model, progress)?;
        Ok(Subject { model, order, coordinates, progress, pearson: model.pearson_residuals(), influence })
    }

    /// Pearson's chi-square over its degrees of freedom.
    fn dispersion(&self) -> f64 {
        dot(&self.pearson, &self.pearson) / self.model.dispersion_df()
    }

    /// The name of the fit's robust standard errors, if it has them.
    fn robust_standard_errors(&self) -> Option<&'static str> {
        self.model.spec.parts.has_robust_errors().then_some("the robust standard errors")
    }

    /// The residuals of an exact fit are rounding error, and show patterns that mean nothing.
    fn has_testable_residuals(&self) -> bool {
        self.model.df_residual() >= 3 && !self.model.is_exact()
    }

    fn findings(&self) -> Result<Findings> {
        let mut findings = Vec::new();
        for (name, check) in CHECKS {
            if self.has_testable_residuals() || matches!(name, "separation" | "collinearity") {
                findings.extend(check(self)?.map(|finding| (name, finding)));
            }
        }
        Ok(findings)
    }
}

/// `order` has a value for each row of the model's sample.
pub fn check(
    named: &Named,
    order: Option<&[f64]>,
    coordinates: Option<&Coordinates>,
    progress: &Progress,
) -> Result<Report> {
    named.model.require_r_factor("tests of its assumptions")?;
    let subject = Subject::new(&named.model, order, coordinates, progress)?;
    let rows = ranking::ranked(&subject)?;
    let statement = |row: &Ranked| row.remedy.as_ref().map(|remedy| remedy.statement(named));
    let note = |row: &Ranked| Note {
        warns: row.finding.verdict == Verdict::Problem,
        remedy: statement(row).filter(|_| row.cause.is_none()),
        ..Note::info(row.check, row.advice())
    };
    let result = |row: &Ranked| CheckResult {
        name: row.check,
        verdict: row.finding.verdict,
        advice: row.advice(),
        remedy: statement(row),
    };
    let results: Vec<CheckResult> = rows.iter().map(result).collect();
    let findings = || rows.iter().map(|row| &row.finding);
    let fields = [
        Field::texts("check", results.iter().map(|result| result.name)),
        Field::numbers("statistic", findings().map(|finding| finding.statistic)).format(Format::Decimals(3)).optional(),
        Field::p_values("p_value", findings().map(|finding| finding.p_value)),
        Field::texts("verdict", results.iter().map(|result| result.verdict.name())),
        Field::texts("advice", results.iter().map(|result| &result.advice)),
        Field::optional_texts("remedy", results.iter().map(|result| result.remedy.clone())).hidden(),
    ];
    Ok(Report::new(format!("Checks of {}", named.name))
        .lead(summary(&subject, &rows))
        .table(Table::new("checks", fields))
        .with_result(results)
        .notes(rows.iter().filter(|row| row.finding.is_fault()).map(note)))
}

fn summary(subject: &Subject, rows: &[Ranked]) -> Vec<String> {
    let tally = |(verdict, noun)| {
        let count = rows.iter().filter(|row| row.finding.verdict == verdict).count();
        (count > 0).then(|| counted(count, noun))
    };
    let tallies =
        Vec::from_iter([(Verdict::Problem, "problem"), (Verdict::Doubtful, "doubt")].into_iter().filter_map(tally));
    let mut sentences = Vec::from_iter((!tallies.is_empty()).then(|| format!("{}.", tallies.join(" and "))));
    if !subject.has_testable_residuals() {
        sentences.push("The fit leaves too little in its residuals to check.".into());
    } else if sentences.is_empty() {
        sentences.push("The checks found no fault that matters.".into());
    }
    sentences
}
