//! Tests of a model's terms: the analysis of variance, or of deviance.

use rayon::prelude::*;

use super::type3;
use crate::bail;
use crate::design::Design;
use crate::error::Result;
use crate::model::Model;
use crate::num::Masked;
use crate::num::distributions::fisher;
use crate::num::vector::dot;
use crate::progress::Progress;
use crate::report::{Field, Format, Note, Report, Table};

/// What each term is tested after.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Adjusted {
    /// Type 1.
    ForEarlier = 1,
    /// Type 2.
    ForOthers,
    /// Type 3.
    ForAll,
}

struct TermTest {
    df: usize,
    /// The sum of squares, or the deviance, that the term accounts for.
    amount: f64,
    denominator_df: f64,
}

pub fn anova(model: &Model, adjusted: Adjusted, progress: &Progress) -> Result<Report> {
    model.require_errors()?;
    let design = model.design()?;
    // Firth's estimates do not maximize the likelihood, so they get Wald tests. Infinite estimates can have none.
    let by_deviance = model.spec.parts.is_plain() && model.is_generalized();
    let by_likelihood = by_deviance || model.estimates.separation.is_some();
    let hypotheses = (adjusted == Adjusted::ForAll).then(|| type3::hypotheses(model, progress)).transpose()?;
    let test = |term: usize| {
        let hypothesis = hypotheses.as_ref().map(|all| &all[term][..]);
        if by_likelihood {
            return likelihood_ratio(model, term, adjusted, hypothesis, &progress.quiet());
        }
        progress.check().map(|()| wald(model, design, term, adjusted, hypothesis))
    };
    let tests: Vec<TermTest> = (0..design.columns.len()).into_par_iter().map(test).collect::<Result<_>>()?;
    let (mut labels, mut tests): (Vec<String>, Vec<TermTest>) =
        design.labels().zip(tests).filter(|(_, test)| test.df > 0).unzip();

    let (is_f, scale) = (model.estimates.df.is_finite(), model.estimates.scale);
    let is_least_squares = model.spec.parts.is_least_squares() && !model.spec.parts.has_robust_errors();
    let mut ratios: Vec<f64> = tests.iter().map(|test| test.amount / test.df as f64 / scale).collect();
    if is_least_squares {
        labels.push("Residuals".into());
        tests.push(TermTest { df: model.df_residual(), amount: model.fit.deviance(), denominator_df: f64::NAN });
        ratios.push(f64::NAN);
    }
    let column = |of: fn(&TermTest) -> f64| tests.iter().map(of);
    let mut fields = vec![Field::texts("term", labels), Field::counts("df", tests.iter().map(|test| test.df))];
    if is_f && !is_least_squares {
        let denominator = Field::numbers("df_denominator", column(|test| test.denominator_df)).label("den. df");
        let are_whole = tests.iter().all(|test| test.denominator_df.fract() == 0.0);
        fields.push(denominator.format(Format::Decimals(u8::from(!are_whole))));
    }
    if by_deviance {
        fields.push(Field::numbers("deviance", column(|test| test.amount)));
    } else {
        let sums = [
            Field::numbers("sum_sq", column(|test| test.amount)).label("sum sq"),
            Field::numbers("mean_sq", column(|test| test.amount / test.df as f64)).label("mean sq").optional(),
        ];
        fields.extend(if is_least_squares { sums } else { sums.map(Field::hidden) });
    }
    let statistic = match (is_f, by_deviance) {
        (true, _) => Field::numbers("statistic", ratios.clone()).label("F"),
        (false, false) => Field::numbers("statistic", column(|test| test.amount)).label("χ²"),
        (false, true) => Field::numbers("statistic", column(|test| test.amount)).hidden(),
    };
    fields.push(statistic.format(Format::Decimals(2)));
    fields.push(Field::p_values(
        "p_value",
        tests.iter().zip(ratios).map(|(test, f)| fisher(f, test.df as f64, test.denominator_df).upper),
    ));

    let title = match () {
        _ if by_deviance => "Analysis of deviance",
        _ if by_likelihood => "Likelihood ratio tests of the terms",
        _ if is_least_squares => "Analysis of variance",
        _ => "Wald tests of the terms",
    };
    let how = match adjusted {
        Adjusted::ForEarlier => "Each term is tested after those above it (type 1).",
        Adjusted::ForOthers => "Each term is tested after all that do not contain it (type 2).",
        Adjusted::ForAll => "Each term is tested after all others, averaged over the levels of other factors (type 3).",
    };
    let message = "some coefficients cannot be estimated, as where a cell is empty, so a term within an interaction is \
        tested only over the cells that have data; type = 2 does not depend on them";
    let is_contained = (0..design.columns.len()).any(|term| design.containing(term).next().is_some());
    let has_gaps = hypotheses.is_some() && is_contained && model.rank() < design.names.len();
    Ok(Report::new(format!("{title} of {}", model.sample.response.label))
        .lead([how.into()])
        .table(Table::new("anova", fields))
        .notes(has_gaps.then(|| Note::warning("empty_cells", message)))
        .notes(model.caveats()))
}

/// The columns that a term is tested after, in types 1 and 2.
fn columns_before(design: &Design, term: usize, adjusted: Adjusted) -> Vec<usize> {
    let terms = &design.formula.terms;
    let is_before = |&other: &usize| {
        if adjusted == Adjusted::ForEarlier { other < term } else { !terms[other].contains(&terms[term]) }
    };
    design.columns_of((0..terms.len()).filter(is_before))
}

/// A type 3 test has its `hypothesis`.
fn wald(model: &Model, design: &Design, term: usize, adjusted: Adjusted, hypothesis: Option<&[Vec<f64>]>) -> TermTest {
    let (estimates, own) = (&model.estimates, design.columns[term].clone());
    let (triangle, before) = (&estimates.triangle, columns_before(design, term, adjusted));
    let images: Vec<Vec<f64>> = match adjusted {
        _ if let Some(hypothesis) = hypothesis => hypothesis.iter().map(|effect| triangle.whiten(effect)).collect(),
        Adjusted::ForEarlier => {
            let rows = (0..triangle.rank()).filter(|&row| own.contains(&triangle.kept[row]));
            rows.map(|row| (0..triangle.rank()).map(|other| f64::from(other == row)).collect()).collect()
        }
        // Tested after every other column, the term needs no new factorization.
        _ if before.len() + own.len() == triangle.rank() && triangle.rank() == triangle.width() => {
            own.map(|column| triangle.whitener.col_as_slice(column).to_vec()).collect()
        }
        _ => triangle.directions(&before, &own.collect::<Vec<_>>()),
    };
    let rotated = model.rotated();
    let amount = |images: &[Vec<f64>]| {
        estimates.wald_sum_of_squares(images, &images.iter().map(|image| dot(image, &rotated)).collect::<Vec<_>>())
    };
    // Under robust errors a term is not independent of those that contain it, so their share is taken off, as in car.
    let containing = (0..triangle.width())
        .filter(|column| before.binary_search(column).is_err() && !design.columns[term].contains(column));
    let containing: Vec<usize> =
        containing.filter(|_| adjusted == Adjusted::ForOthers && model.spec.parts.has_robust_errors()).collect();
    let amount = if containing.is_empty() {
        amount(&images)
    } else {
        let later = triangle.directions(&[before, design.columns[term].clone().collect()].concat(), &containing);
        amount(&[&images[..], &later].concat()) - amount(&later)
    };
    TermTest { df: images.len(), amount, denominator_df: model.joint_df(&images) }
}

fn likelihood_ratio(
    model: &Model,
    term: usize,
    adjusted: Adjusted,
    hypothesis: Option<&[Vec<f64>]>,
    progress: &Progress,
) -> Result<TermTest> {
    let (design, denominator_df) = (model.design()?, model.estimates.df);
    if let Some(hypothesis) = hypothesis {
        let amount = model.deviance_rise(hypothesis, &vec![0.0; hypothesis.len()], progress)?;
        return Ok(TermTest { df: hypothesis.len(), amount, denominator_df });
    }
    let fit = |columns: Vec<usize>| -> Result<(usize, f64)> {
        let kept: Vec<usize> =
            model.estimates.base().select(&columns).kept.iter().map(|&place| columns[place]).collect();
        if kept.len() == model.rank() {
            return Ok((kept.len(), model.fit.deviance()));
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
