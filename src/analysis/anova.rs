//! Tests of a model's terms: the analysis of variance, or of deviance.

use rayon::prelude::*;

use super::strata::{ErrorStratum, error_strata};
use super::type3;
use crate::bail;
use crate::design::Design;
use crate::error::Result;
use crate::model::{Model, NearbyFits};
use crate::num::Masked;
use crate::num::distributions::fisher;
use crate::num::vector::dot;
use crate::progress::Progress;
use crate::report::{Field, Format, Note, Report, Table};

/// How each term is adjusted for the others: the type of its sum of squares.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SumOfSquares {
    /// Type 1.
    Sequential = 1,
    /// Type 2.
    Hierarchical,
    /// Type 3.
    Marginal,
}

/// How the terms were tested.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    SumsOfSquares,
    Deviance,
    /// Likelihood ratio tests, for a mixed, spatial or smooth fit with infinite estimates.
    LikelihoodRatio,
    Wald,
}

/// The tests of a model's terms.
pub struct Anova<'a> {
    model: &'a Model,
    adjusted: SumOfSquares,
    method: Method,
    /// The label and the test of each term that has degrees of freedom.
    tests: Vec<(String, TermTest)>,
    /// The error stratum of each test, in a mixed fit.
    strata: Vec<ErrorStratum>,
    /// Whether type 3 hypotheses had to do without some cells.
    has_empty_cells: bool,
}

#[derive(Clone, Copy)]
struct TermTest {
    df: usize,
    /// The sum of squares, or the deviance, that the term accounts for.
    amount: f64,
    denominator_df: f64,
}

pub fn anova<'a>(model: &'a Model, adjusted: SumOfSquares, progress: &Progress) -> Result<Anova<'a>> {
    model.require_standard_errors()?;
    let design = model.design()?;
    let parts = &model.spec.parts;
    // Firth's estimates do not maximize the likelihood, so they get Wald tests. Infinite estimates can have none.
    let method = match () {
        _ if parts.has_robust_errors() => Method::Wald,
        _ if parts.has_smooths && (parts.has_dependent_rows() || adjusted == SumOfSquares::Marginal) => Method::Wald,
        _ if parts.is_least_squares() => Method::SumsOfSquares,
        _ if parts.is_plain() && model.is_generalized() => Method::Deviance,
        _ if model.estimates.separation.is_some() => Method::LikelihoodRatio,
        _ => Method::Wald,
    };
    let hypotheses = (adjusted == SumOfSquares::Marginal).then(|| type3::hypotheses(model, progress)).transpose()?;
    let quiet = progress.quiet();
    let nearby = if method == Method::Deviance { model.nearby_fits(&quiet)? } else { None };
    let test = |term: usize| {
        let hypothesis = hypotheses.as_ref().map(|all| &all[term][..]);
        if matches!(method, Method::Deviance | Method::LikelihoodRatio) {
            return likelihood_ratio(model, term, adjusted, hypothesis, nearby.as_ref(), &quiet);
        }
        if model.estimates.separation.is_some() {
            return Ok(wald_if_finite(model, design, term, adjusted));
        }
        progress.check().map(|()| wald(model, design, term, adjusted, hypothesis))
    };
    let mut tests: Vec<TermTest> = (0..design.parametric_terms()).into_par_iter().map(test).collect::<Result<_>>()?;
    let mut strata = Vec::new();
    if parts.has_random_terms {
        let df: Vec<usize> = tests.iter().map(|test| test.df).collect();
        for (stratum, test) in error_strata(model, &df, progress)?.into_iter().zip(&mut tests) {
            if !stratum.has_df && model.estimates.df.is_finite() {
                *test = TermTest { amount: f64::NAN, denominator_df: 0.0, ..*test };
            }
            strata.extend((test.df > 0).then_some(stratum));
        }
    }
    let tests = design.labels().zip(tests).filter(|(_, test)| test.df > 0).collect();
    let is_contained = (0..design.columns.len()).any(|term| design.containing(term).next().is_some());
    let has_empty_cells = hypotheses.is_some() && is_contained && model.rank() < design.names.len();
    Ok(Anova { model, adjusted, method, tests, strata, has_empty_cells })
}

impl Anova<'_> {
    /// The p-value of the term with this label, if the term has degrees of freedom.
    pub fn p_value(&self, term: &str) -> Option<f64> {
        let (_, test) = self.tests.iter().find(|(label, _)| label == term)?;
        let df = test.df as f64;
        Some(fisher(test.amount / df / self.model.estimates.scale, df, test.denominator_df).upper)
    }

    pub fn report(self) -> Report {
        let title = match self.method {
            Method::SumsOfSquares => "Analysis of variance",
            Method::Deviance => "Analysis of deviance",
            Method::LikelihoodRatio => "Likelihood ratio tests of the terms",
            Method::Wald => "Wald tests of the terms",
        };
        let how = match self.adjusted {
            SumOfSquares::Sequential => "Each term is tested after those above it (type 1).",
            SumOfSquares::Hierarchical => "Each term is tested after all that do not contain it (type 2).",
            SumOfSquares::Marginal => {
                "Each term is tested after all others, averaged over the levels of other factors (type 3)."
            }
        };
        let message = "some coefficients cannot be estimated, as where a cell is empty, so a term within an interaction \
            is tested only over the cells that have data; type = 2 does not depend on them";
        let is_pooled = !self.strata.is_empty()
            && self.model.estimates.df.is_finite()
            && self.model.notes.iter().any(|note| note.code == "singular");
        let pooled = "the fit is singular: a stratum with no variance is pooled with the one within it, df and all";
        let has_terms = !self.tests.is_empty() || !self.model.has_smooths();
        let report = Report::new(format!("{title} of {}", self.model.sample.response.label))
            .lead(has_terms.then(|| how.into()))
            .lead(self.model.has_smooths().then(|| "Every test allows for the smooths, whose own are Wood's.".into()));
        let tables = has_terms.then(|| self.table()).into_iter().chain(self.model.smooth_table());
        tables
            .fold(report, Report::table)
            .notes(self.has_empty_cells.then(|| Note::warning("empty_cells", message)))
            .notes(is_pooled.then(|| Note::info("pooled", pooled)))
            .notes(self.untested())
            .notes(self.model.caveats())
    }

    fn untested(&self) -> impl Iterator<Item = Note> {
        let untested = self.tests.iter().zip(&self.strata).filter(|((_, test), _)| test.denominator_df == 0.0);
        untested.map(|((term, _), ErrorStratum { name, .. })| {
            Note::warning("no_error_df", format!("{term} has no test: no df are left for its error, among {name}"))
        })
    }

    fn table(&self) -> Table {
        let Anova { model, method, .. } = *self;
        let (mut labels, mut tests): (Vec<String>, Vec<TermTest>) = self.tests.iter().cloned().unzip();
        let mut ratios: Vec<f64> =
            tests.iter().map(|test| test.amount / test.df as f64 / model.estimates.scale).collect();
        if method == Method::SumsOfSquares {
            labels.push("Residuals".into());
            tests.push(TermTest { df: model.df_residual(), amount: model.fit.deviance(), denominator_df: f64::NAN });
            ratios.push(f64::NAN);
        }
        let column = |of: fn(&TermTest) -> f64| tests.iter().map(of);
        let mut fields = vec![Field::texts("term", labels), Field::counts("df", tests.iter().map(|test| test.df))];
        let is_f = model.estimates.df.is_finite();
        if is_f && method != Method::SumsOfSquares {
            let denominator = Field::numbers("df_denominator", column(|test| test.denominator_df)).label("den. df");
            let are_whole = tests.iter().all(|test| test.denominator_df.fract() == 0.0);
            fields.push(denominator.format(Format::Decimals(u8::from(!are_whole))));
        }
        let sums = [
            Field::numbers("sum_sq", column(|test| test.amount)).label("sum sq"),
            Field::numbers("mean_sq", column(|test| test.amount / test.df as f64)).label("mean sq").optional(),
        ];
        match method {
            Method::SumsOfSquares => fields.extend(sums),
            Method::Deviance => fields.push(Field::numbers("deviance", column(|test| test.amount))),
            Method::LikelihoodRatio | Method::Wald => fields.extend(sums.map(Field::hidden)),
        }
        let chi_square = Field::numbers("statistic", tests.iter().map(|test| test.amount / model.estimates.scale));
        let statistic = match method {
            _ if is_f => Field::numbers("statistic", ratios.clone()).label("F"),
            Method::Deviance => chi_square.hidden(),
            _ => chi_square.label("χ²"),
        };
        // In a narrow pane, p matters more.
        let statistic = if self.strata.is_empty() { statistic } else { statistic.optional() };
        fields.push(statistic.format(Format::Decimals(2)));
        let p_values = tests.iter().zip(ratios).map(|(test, f)| fisher(f, test.df as f64, test.denominator_df).upper);
        fields.push(Field::p_values("p_value", p_values));
        if !self.strata.is_empty() {
            fields.push(Field::texts("stratum", self.strata.iter().map(|stratum| &stratum.name)).optional());
        }
        Table::new("anova", fields)
    }
}

/// The columns that a term is tested after, in types 1 and 2. They include those of every smooth.
fn columns_before(design: &Design, term: usize, adjusted: SumOfSquares) -> Vec<usize> {
    let terms = &design.formula.terms;
    let is_before = |&other: &usize| {
        other >= design.parametric_terms()
            || if adjusted == SumOfSquares::Sequential { other < term } else { !terms[other].contains(&terms[term]) }
    };
    design.columns_of((0..terms.len()).filter(is_before))
}

/// The Wald test of a term, which for least squares is the F test. Only a type 3 test has a `hypothesis`.
fn wald(
    model: &Model,
    design: &Design,
    term: usize,
    adjusted: SumOfSquares,
    hypothesis: Option<&[Vec<f64>]>,
) -> TermTest {
    let estimates = &model.estimates;
    let own = design.columns[term].clone();
    let r_factor = &estimates.r_factor;
    let before = columns_before(design, term, adjusted);
    let whitened_contrasts: Vec<Vec<f64>> = match adjusted {
        _ if let Some(hypothesis) = hypothesis => hypothesis.iter().map(|effect| r_factor.whiten(effect)).collect(),
        SumOfSquares::Sequential if !model.has_smooths() => {
            let rows = (0..r_factor.rank()).filter(|&row| own.contains(&r_factor.kept[row]));
            rows.map(|row| (0..r_factor.rank()).map(|other| f64::from(other == row)).collect()).collect()
        }
        // Tested after every other column, the term needs no new factorization.
        _ if before.len() + own.len() == r_factor.rank() && r_factor.rank() == r_factor.width() => {
            own.map(|column| r_factor.whitener.col_as_slice(column).to_vec()).collect()
        }
        _ => r_factor.directions(&before, &own.collect::<Vec<_>>()),
    };
    let effects = model.effects();
    let amount = |whitened_contrasts: &[Vec<f64>]| {
        estimates.wald_sum_of_squares(
            whitened_contrasts,
            &whitened_contrasts.iter().map(|contrast| dot(contrast, &effects)).collect::<Vec<_>>(),
        )
    };
    // Under a robust covariance a term is not independent of those that contain it, so their share is taken off, as in
    // car.
    let containing = (0..r_factor.width())
        .filter(|column| before.binary_search(column).is_err() && !design.columns[term].contains(column));
    let containing: Vec<usize> =
        containing.filter(|_| adjusted == SumOfSquares::Hierarchical && model.spec.parts.has_robust_errors()).collect();
    let amount = if containing.is_empty() {
        amount(&whitened_contrasts)
    } else {
        let later = r_factor.directions(&[before, design.columns[term].clone().collect()].concat(), &containing);
        amount(&[&whitened_contrasts[..], &later].concat()) - amount(&later)
    };
    let (denominator_df, scaling) = model.joint_test(&whitened_contrasts);
    TermTest { df: whitened_contrasts.len(), amount: scaling * amount, denominator_df }
}

/// Wald's test under separation. Only a term with finite coefficients, which is tested after all others, has one.
fn wald_if_finite(model: &Model, design: &Design, term: usize, adjusted: SumOfSquares) -> TermTest {
    let estimates = &model.estimates;
    let own: Vec<usize> = design.columns[term].clone().filter(|column| estimates.estimated.contains(column)).collect();
    let is_last = columns_before(design, term, adjusted).len() + design.columns[term].len() == design.names.len();
    let whitened: Option<Vec<Vec<f64>>> =
        own.iter().map(|&column| estimates.whitened_contrast(column).map(<[f64]>::to_vec)).collect();
    let values: Vec<f64> = own.iter().map(|&column| estimates.solution[column]).collect();
    let amount = whitened.filter(|_| is_last).map_or(f64::NAN, |own| estimates.wald_sum_of_squares(&own, &values));
    TermTest { df: own.len(), amount, denominator_df: estimates.df }
}

/// The rise in deviance when a term is dropped, or when a type 3 `hypothesis` is imposed.
fn likelihood_ratio(
    model: &Model,
    term: usize,
    adjusted: SumOfSquares,
    hypothesis: Option<&[Vec<f64>]>,
    nearby: Option<&NearbyFits>,
    progress: &Progress,
) -> Result<TermTest> {
    let design = model.design()?;
    let denominator_df = model.estimates.df;
    if let Some(hypothesis) = hypothesis {
        let amount = model.deviance_increase(hypothesis, &vec![0.0; hypothesis.len()], progress)?;
        return Ok(TermTest { df: hypothesis.len(), amount, denominator_df });
    }
    let fit = |columns: Vec<usize>| -> Result<(usize, f64)> {
        progress.check()?;
        let kept = model.estimates.base().kept_among(&columns);
        if kept.len() == model.rank() {
            return Ok((kept.len(), model.fit.deviance()));
        }
        if let Some((_, deviance)) = nearby.and_then(|nearby| nearby.on_columns(&kept)) {
            return Ok((kept.len(), deviance));
        }
        Ok((kept.len(), model.fit.deviance_with(model, &Masked::new(model.fit.gradient(), kept), None, progress)?))
    };
    let before = columns_before(design, term, adjusted);
    let without = fit(before.clone())?;
    let with = fit(before.into_iter().chain(design.columns[term].clone()).collect())?;
    if with.0 < without.0 {
        bail!("the columns of {} are too nearly dependent to test", design.formula.label(&design.formula.terms[term]));
    }
    Ok(TermTest { df: with.0 - without.0, amount: (without.1 - with.1).max(0.0), denominator_df })
}
