//! Checks of a model's assumptions. Findings are few and true: a test must be significant at [`ALPHA`], and what it
//! found must be large enough to matter. Each comes with a remedy that has been tried.

mod remedies;
mod rows;
mod shape;
mod spread;

use super::Named;
use super::influence::Influence;
use crate::error::Result;
use crate::model::{Coordinates, Model};
use crate::num::vector::dot;
use crate::progress::Progress;
use crate::report::{Field, Format, Note, Report, Table};
use remedies::{Remedy, Trials};

/// With five tests at 0.05, one sound model in four would show a finding.
const ALPHA: f64 = 0.01;

type Check = fn(&Subject) -> Result<Option<Finding>>;

/// Causes come before the symptoms that they bring.
const CHECKS: [(&str, Check); 10] = [
    ("separation", rows::separation),
    ("linearity", shape::linearity),
    ("overdispersion", spread::overdispersion),
    ("spatial_correlation", rows::spatial_correlation),
    ("constant_variance", spread::constant_variance),
    ("normality", spread::normality),
    ("outliers", rows::outliers),
    ("influence", rows::influence),
    ("collinearity", shape::collinearity),
    ("autocorrelation", rows::autocorrelation),
];

struct Subject<'a> {
    model: &'a Model,
    /// A value for each row of the sample, which puts the rows in the order of time.
    order: Option<&'a [f64]>,
    coordinates: Option<&'a Coordinates>,
    progress: &'a Progress,
    pearson: Vec<f64>,
    influence: Influence,
    /// The rows that are gross outliers, worst first, as indices into the sample.
    outliers: Vec<usize>,
}

struct Finding {
    statistic: f64,
    p_value: f64,
    is_problem: bool,
    advice: String,
    /// To be tried, best first.
    remedies: Vec<Remedy>,
}

impl Finding {
    fn ok(statistic: f64, p_value: f64, advice: impl Into<String>) -> Finding {
        Finding { statistic, p_value, is_problem: false, advice: advice.into(), remedies: Vec::new() }
    }

    fn problem(self, advice: String, remedies: impl IntoIterator<Item = Option<Remedy>>) -> Finding {
        Finding { is_problem: true, advice, remedies: remedies.into_iter().flatten().collect(), ..self }
    }

    /// For a test that is not significant, or whose finding is too small to matter.
    fn passing(statistic: f64, p_value: f64, fine: &str) -> Finding {
        Finding::ok(statistic, p_value, if p_value < ALPHA { "detectable, but too slight to matter" } else { fine })
    }
}

impl<'a> Subject<'a> {
    fn new(
        model: &'a Model,
        order: Option<&'a [f64]>,
        coordinates: Option<&'a Coordinates>,
        progress: &'a Progress,
    ) -> Result<Self> {
        let (pearson, influence) = (model.pearson_residuals(), Influence::new(model, progress)?);
        let mut subject = Subject { model, order, coordinates, progress, pearson, influence, outliers: Vec::new() };
        subject.outliers = rows::gross_outliers(&subject);
        Ok(subject)
    }

    fn has_continuous_response(&self) -> bool {
        self.model.family().is_none_or(|family| !family.is_discrete())
    }

    /// Pearson's chi-square over its degrees of freedom.
    fn dispersion(&self) -> f64 {
        dot(&self.pearson, &self.pearson) / self.model.df_residual() as f64
    }

    fn findings(&self) -> Result<Vec<(&'static str, Finding)>> {
        // The residuals of an exact fit are rounding error, and show patterns that mean nothing.
        let is_testable = self.model.df_residual() >= 3 && !self.model.is_exact();
        let applies = |name: &str| is_testable || matches!(name, "separation" | "collinearity");
        let run = |&(name, check): &(&'static str, Check)| {
            Ok(applies(name).then(|| check(self)).transpose()?.flatten().map(|finding| (name, finding)))
        };
        CHECKS.iter().map(run).filter_map(Result::transpose).collect()
    }
}

/// `order` has a value for each row of the model's sample.
pub fn check(
    named: &Named,
    order: Option<&[f64]>,
    coordinates: Option<&Coordinates>,
    progress: &Progress,
) -> Result<Report> {
    let subject = Subject::new(&named.model, order, coordinates, progress)?;
    let mut findings = subject.findings()?;
    let (mut trials, mut notes, mut statements) = (Trials::new(&subject), Vec::new(), Vec::new());
    // The remedies given so far, each with the problems that it leaves.
    let mut given: Vec<(&str, String, Vec<&str>)> = Vec::new();
    for (name, finding) in &mut findings {
        if let Some((cause, statement, _)) = given.iter().find(|(.., left)| finding.is_problem && !left.contains(name))
        {
            finding.advice += &format!("; the remedy for {} mends this too", cause.replace('_', " "));
            statements.push(Some(statement.clone()));
            continue;
        }
        let mut statement = None;
        if let Some((remedy, left)) = trials.best(name, &finding.remedies)? {
            statement = Some(remedy.statement(named));
            given.extend(left.map(|left| (*name, remedy.statement(named), left)));
            finding.advice += &format!(": {}", remedy.words);
        }
        notes.extend(
            finding
                .is_problem
                .then(|| Note { remedy: statement.clone(), ..Note::warning(name, finding.advice.clone()) }),
        );
        statements.push(statement);
    }

    let each = || findings.iter().map(|(_, finding)| finding);
    let fields = [
        Field::texts("check", findings.iter().map(|(name, _)| *name)),
        Field::numbers("statistic", each().map(|finding| finding.statistic)).format(Format::Decimals(3)).optional(),
        Field::p_values("p_value", each().map(|finding| finding.p_value)),
        Field::texts("verdict", each().map(|finding| if finding.is_problem { "problem" } else { "ok" })),
        Field::texts("advice", each().map(|finding| &finding.advice)),
        Field::optional_texts("remedy", statements).hidden(),
    ];
    let summary = match (notes.len(), named.model.df_residual() < 3 || named.model.is_exact()) {
        (0, true) => "The fit leaves too little in its residuals to check.".into(),
        (0, false) => "Nothing speaks against this model.".into(),
        (count, _) => format!("{}.", crate::error::counted(count, "finding")),
    };
    Ok(Report::new(format!("Checks of {}", named.name))
        .lead([summary])
        .table(Table::new("checks", fields))
        .notes(notes))
}
