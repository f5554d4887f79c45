//! Checks of a model's assumptions. Each gives a verdict, and a fault comes with a remedy that has been tried.

mod clustering;
mod collinearity;
mod columns;
mod consequence;
mod curve_remedies;
mod family;
mod finding;
mod ranking;
mod remedies;
mod rows;
mod serial;
mod shape;
mod spatial;
mod spread;
mod trials;

use super::Named;
use super::influence::Influence;
use crate::error::{Result, counted};
use crate::lang::Expr;
use crate::model::{Coordinates, Model};
use crate::num::summary::sum;
use crate::progress::Progress;
use crate::report::{Field, Format, Note, Report, Table};
use columns::Columns;
pub use columns::Time;
pub use finding::Verdict;
use finding::{Finding, Test};
use ranking::Ranked;

type Check = fn(&Subject) -> Result<Option<Finding>>;

/// The checks, in the order that breaks ties between findings: dependence, then family, linearity and variance.
const CHECKS: [(&str, Check); 13] = [
    ("separation", rows::separation),
    ("spatial_correlation", spatial::spatial_correlation),
    ("clustering", clustering::clustering),
    ("autocorrelation", serial::autocorrelation),
    ("family", family::family),
    ("overdispersion", family::overdispersion),
    ("zeros", family::zeros),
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
    /// A statement that draws the plot in which the fault would show.
    pub plot: Option<String>,
    /// The check whose remedy mends this finding too.
    pub cause: Option<&'static str>,
}

struct Subject<'a> {
    model: &'a Model,
    /// The time that the user named.
    order: Option<Time>,
    coordinates: Option<&'a Coordinates>,
    progress: &'a Progress,
    pearson: Vec<f64>,
    influence: Influence,
    columns: Columns,
}

impl<'a> Subject<'a> {
    fn new(
        model: &'a Model,
        order: Option<Time>,
        coordinates: Option<&'a Coordinates>,
        progress: &'a Progress,
    ) -> Result<Self> {
        let influence = Influence::new(model, progress)?;
        let pearson = model.pearson_residuals();
        let columns = Columns::new(model, &pearson, progress)?;
        Ok(Subject { model, order, coordinates, progress, pearson, influence, columns })
    }

    /// The degrees of freedom of the residuals, less those that the random effects take.
    fn residual_df(&self) -> f64 {
        let df = self.model.dispersion_df();
        let left = self.pearson.len() as f64 - sum(&self.influence.leverage);
        if self.model.spec.parts.has_random_terms { df.min(left.max(1.0)) } else { df }
    }

    /// The name of the fit's robust standard errors, if it has them.
    fn robust_standard_errors(&self) -> Option<&'static str> {
        self.model.spec.parts.has_robust_errors().then_some("the robust standard errors")
    }

    /// Why the residuals cannot be tested, if they cannot. Those of an exact fit are rounding error, and show patterns
    /// that mean nothing.
    fn obstacle(&self) -> Option<String> {
        match self.model.df_residual() {
            df @ ..3 => Some(format!("the fit leaves them {} of freedom, and a test needs 3", counted(df, "degree"))),
            _ => self.model.is_exact().then(|| "the fit is exact".into()),
        }
    }

    fn has_testable_residuals(&self) -> bool {
        self.obstacle().is_none()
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

pub fn check(
    named: &Named,
    order: Option<Time>,
    coordinates: Option<&Coordinates>,
    progress: &Progress,
) -> Result<Report> {
    named.model.require_r_factor("tests of its assumptions")?;
    let subject = Subject::new(&named.model, order, coordinates, progress)?;
    let rows = ranking::ranked(&subject, subject.findings()?)?;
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
        cause: row.cause,
        plot: (!row.finding.plot.is_empty()).then(|| {
            Expr::call("plot", [remedies::first_argument(named)].into_iter().chain(row.finding.plot.clone()))
                .to_string()
        }),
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
        Field::optional_texts("plot", results.iter().map(|result| result.plot.clone())).hidden(),
    ];
    Ok(Report::new(format!("Checks of {}", named.name))
        .lead(summary(&subject, &rows))
        .table(Table::new("checks", fields))
        .with_result(results)
        .notes(rows.iter().filter(|row| row.finding.is_fault()).map(note))
        .notes(
            subject.obstacle().map(|why| Note::info("not_checked", format!("the residuals are not checked: {why}"))),
        ))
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
