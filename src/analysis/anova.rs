//! Tests of a model's terms: the analysis of variance, or of deviance.

use faer::Mat;
use rayon::prelude::*;

use crate::design::Design;
use crate::error::Result;
use crate::model::glm::Problem;
use crate::model::{Covariance, Glm, Kind, Model};
use crate::num::distributions::fisher;
use crate::num::vector::dot;
use crate::num::{Mapped, Triangle};
use crate::progress::Progress;
use crate::report::{Field, Format, Report, Table};
use crate::{bail, error};

/// What each term is tested after.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Adjusted {
    /// Type 1.
    ForEarlier,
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
    if adjusted == Adjusted::ForAll
        && let Some(aliased) = model.estimates.aliased_note()
    {
        return Err(error!("type 3 tests need every coefficient, but {}", aliased.message).hint("use type = 2"));
    }
    // Firth's estimates do not maximize the likelihood, so they get Wald tests.
    let glm = model.glm().filter(|_| !matches!(model.spec.kind, Kind::Glm { firth: true, .. }));
    let base = glm.map(|glm| glm.problem(model, progress).base()).transpose()?;
    let test = |term: usize| match glm.zip(base.as_ref()) {
        Some((glm, base)) => likelihood_ratio(model, glm, base, term, adjusted, progress),
        None => progress.check().map(|()| wald(model, design, term, adjusted)),
    };
    let tests: Vec<TermTest> = (0..design.columns.len()).into_par_iter().map(test).collect::<Result<_>>()?;
    let (mut labels, mut tests): (Vec<String>, Vec<TermTest>) =
        design.labels().zip(tests).filter(|(_, test)| test.df > 0).unzip();

    let (is_f, scale) = (model.estimates.df.is_finite(), model.estimates.scale);
    let is_least_squares =
        matches!((&model.spec.kind, &model.estimates.covariance), (Kind::Lm { .. }, Covariance::Classical));
    let mut ratios: Vec<f64> = tests.iter().map(|test| test.amount / test.df as f64 / scale).collect();
    if is_least_squares {
        labels.push("Residuals".into());
        tests.push(TermTest { df: model.df_residual(), amount: model.fit.deviance(), denominator_df: f64::NAN });
        ratios.push(f64::NAN);
    }
    let column = |of: fn(&TermTest) -> f64| tests.iter().map(of);
    let mut fields = vec![Field::texts("term", labels), Field::counts("df", tests.iter().map(|test| test.df))];
    if glm.is_some() {
        fields.push(Field::numbers("deviance", column(|test| test.amount)));
    } else {
        let sums = [
            Field::numbers("sum_sq", column(|test| test.amount)).label("sum sq"),
            Field::numbers("mean_sq", column(|test| test.amount / test.df as f64)).label("mean sq").optional(),
        ];
        fields.extend(if is_least_squares { sums } else { sums.map(Field::hidden) });
    }
    let statistic = match (is_f, glm) {
        (true, _) => Field::numbers("statistic", ratios.clone()).label("F"),
        (false, None) => Field::numbers("statistic", column(|test| test.amount)).label("χ²"),
        (false, Some(_)) => Field::numbers("statistic", column(|test| test.amount)).hidden(),
    };
    fields.push(statistic.format(Format::Decimals(2)));
    fields.push(Field::p_values(
        "p_value",
        tests.iter().zip(ratios).map(|(test, f)| fisher(f, test.df as f64, test.denominator_df).upper),
    ));

    let title = match (glm, is_least_squares) {
        (Some(_), _) => "Analysis of deviance",
        (_, true) => "Analysis of variance",
        _ => "Wald tests of the terms",
    };
    let how = match adjusted {
        Adjusted::ForEarlier => "Each term is tested after those above it (type 1).",
        Adjusted::ForOthers => "Each term is tested after all that do not contain it (type 2).",
        Adjusted::ForAll => "Each term is tested after all others, averaged over the levels of other factors (type 3).",
    };
    Ok(Report::new(format!("{title} of {}", model.sample.response.label))
        .lead([how.into()])
        .table(Table::new("anova", fields)))
}

/// The columns that a term is tested after, in types 1 and 2.
fn columns_before(design: &Design, term: usize, adjusted: Adjusted) -> Vec<usize> {
    let terms = &design.formula.terms;
    let is_before = |&other: &usize| {
        if adjusted == Adjusted::ForEarlier { other < term } else { !terms[other].contains(&terms[term]) }
    };
    design.columns_of((0..terms.len()).filter(is_before))
}

fn wald(model: &Model, design: &Design, term: usize, adjusted: Adjusted) -> TermTest {
    let (estimates, own) = (&model.estimates, design.columns[term].clone());
    let (triangle, before) = (&estimates.triangle, columns_before(design, term, adjusted));
    let images: Vec<Vec<f64>> = match adjusted {
        Adjusted::ForAll => design.averaged_effects(term).iter().map(|effect| triangle.whiten(effect)).collect(),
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
    let containing: Vec<usize> = containing
        .filter(|_| adjusted == Adjusted::ForOthers && matches!(estimates.covariance, Covariance::Sandwich(_)))
        .collect();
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
    glm: &Glm,
    base: &Triangle,
    term: usize,
    adjusted: Adjusted,
    progress: &Progress,
) -> Result<TermTest> {
    let (design, problem) = (model.design()?, glm.problem(model, progress));
    let own: Vec<usize> = design.columns[term].clone().collect();
    let fit = |columns: Vec<usize>| -> Result<(usize, f64)> {
        let kept: Vec<usize> = base.select(&columns).kept.iter().map(|&place| columns[place]).collect();
        Ok((
            kept.len(),
            if kept.len() == model.rank() { model.fit.deviance() } else { problem.solve_on(kept, None)?.deviance },
        ))
    };
    let (without, with) = if adjusted == Adjusted::ForAll {
        // Each effect has a weight of 1 on one of the term's own columns, which can so be written in terms of the rest.
        let (effects, others): (_, Vec<usize>) =
            (design.averaged_effects(term), (0..base.width()).filter(|j| !own.contains(j)).collect());
        let entry = |i: usize, j: usize| {
            own.iter().position(|&column| column == j).map_or(f64::from(j == others[i]), |k| -effects[k][others[i]])
        };
        let constrained = Mapped::new(problem.matrix, Mat::from_fn(others.len(), base.width(), entry));
        (
            (others.len(), Problem { matrix: &constrained, ..problem }.solve(None)?.deviance),
            (model.rank(), model.fit.deviance()),
        )
    } else {
        let before = columns_before(design, term, adjusted);
        (fit(before.clone())?, fit([before, own].concat())?)
    };
    if with.0 < without.0 {
        bail!("the columns of {} are too nearly dependent to test", design.formula.label(&design.formula.terms[term]));
    }
    Ok(TermTest { df: with.0 - without.0, amount: (without.1 - with.1).max(0.0), denominator_df: model.estimates.df })
}
