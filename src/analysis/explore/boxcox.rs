//! The power of the response that suits a linear model best (Box and Cox 1964, JRSS B 26, 211-252).

use crate::data::Groups;
use crate::error::Result;
use crate::lang::rounded_text;
use crate::lang::{Expr, Op};
use crate::model::{Likelihood, Model, Spec};
use crate::num::by_row;
use crate::num::distributions::{Tails, chi_square_quantile};
use crate::num::normality::normality;
use crate::num::optimize::{minimum, root};
use crate::num::summary::{greatest, mean, present, spaced};
use crate::num::vector::dot;
use crate::progress::Progress;
use crate::report::plot::{Mark, Plot, Role};
use crate::report::{Field, Format, Note, Report, Stat, Table};
use crate::{bail, error};

const LADDER: [(f64, &str); 5] =
    [(0.0, "log"), (1.0 / 3.0, "cube root"), (0.5, "square root"), (1.0, "none"), (2.0, "square")];
/// The profile is drawn from -2 to 2, and further out only if its maximum or a confidence limit lies there.
const HALF_WIDTHS: [f64; 2] = [2.0, 6.0];
const PROFILE_POINTS: usize = 41;

struct Profile<'a> {
    model: &'a Model,
    /// The centred logs of the response. Scaling it to a geometric mean of 1 makes the Jacobian constant.
    logs: Vec<f64>,
    centre: f64,
    progress: &'a Progress,
}

impl Profile<'_> {
    fn transformed(&self, lambda: f64) -> Vec<f64> {
        let power = |log: f64| if lambda == 0.0 { log } else { (lambda * log).exp_m1() / lambda };
        by_row(self.logs.len(), |row| power(self.logs[row]))
    }

    fn residuals(&self, lambda: f64) -> Result<Vec<f64>> {
        self.progress.check()?;
        let mut z = self.transformed(lambda);
        // Without an intercept, the constant in (y^lambda - 1) / lambda is not absorbed.
        if self.model.design().is_ok_and(|design| !design.formula.intercept) {
            let constant = if lambda == 0.0 { self.centre } else { -(-lambda * self.centre).exp_m1() / lambda };
            z.iter_mut().for_each(|z| *z += constant);
        }
        self.model.project_out(&z, self.progress)
    }
}

/// `groups` are of the rows of the model's data.
pub fn boxcox(model: &Model, groups: Option<&Groups>, progress: &Progress) -> Result<Report> {
    if !model.spec.parts.is_least_squares() {
        return Err(model
            .spec
            .parts
            .refusal("has no Box-Cox profile, which is for a linear model", "give the formula itself"));
    }
    let sample = &model.sample;
    let response = &model.sample.response;
    if let Some((row, y)) = sample.row_numbers().zip(response.values.iter()).find(|(_, y)| **y <= 0.0) {
        let error =
            error!("Box-Cox needs a positive response, but {} is {} in row {row}", response.label, rounded_text(*y, 6));
        return Err(error.hint(format!("shift it, as in {} + 1", response.label)));
    }
    if model.df_residual() < 2 || model.is_exact() {
        bail!("the model leaves no residuals to choose a power by");
    }
    let logs: Vec<f64> = response.values.iter().map(|y| y.ln()).collect();
    let centre = mean(&logs);
    let n = logs.len() as f64;
    let profile = Profile { model, logs: logs.iter().map(|log| log - centre).collect(), centre, progress };
    // The residuals fail only on cancelling, which is checked after the searches.
    let loglik = |lambda: f64| {
        profile.residuals(lambda).map_or(f64::NAN, |e| Likelihood::normal(dot(&e, &e), 0.0, sample).log - n * centre)
    };

    let drop = chi_square_quantile(Tails::from_lower(0.95), 1.0) / 2.0;
    let mut grid = Vec::new();
    let mut logliks = Vec::new();
    let mut best = 0;
    for half_width in HALF_WIDTHS {
        grid = spaced(-half_width, half_width, PROFILE_POINTS);
        logliks = grid.iter().map(|&lambda| loglik(lambda)).collect();
        best = greatest(logliks.iter().copied(), 1).pop().unwrap_or(0);
        if logliks[0].max(logliks[PROFILE_POINTS - 1]) < logliks[best] - drop {
            break;
        }
    }
    let lambda = minimum(|lambda| -loglik(lambda), grid[best.max(1) - 1], grid[(best + 1).min(PROFILE_POINTS - 1)])
        .unwrap_or(grid[best]);
    let cutoff = loglik(lambda) - drop;
    let [low, high] = [grid[0], grid[PROFILE_POINTS - 1]]
        .map(|end| root(|at| loglik(at) - cutoff, lambda.min(end), lambda.max(end), 1e-7));
    progress.check()?;

    let normality_p = |x: &[f64]| normality(x).map_or(f64::NAN, |(_, test)| test.p_value);
    let rung = |&(lambda, _): &(f64, &str)| match groups {
        None => profile.residuals(lambda).map(|residuals| normality_p(&residuals)),
        Some(groups) => {
            let z = sample.align(&profile.transformed(lambda), &sample.data)?;
            Ok(mean(&present(
                &(0..groups.len()).map(|group| normality_p(&groups.present(group, &z))).collect::<Vec<_>>(),
            )))
        }
    };
    let ladder = [
        Field::numbers("lambda", LADDER.map(|rung| rung.0)).label("λ").format(Format::Decimals(2)),
        Field::texts("transform", LADDER.map(|rung| rung.1)),
        Field::p_values("shapiro_p", LADDER.iter().map(rung).collect::<Result<Vec<_>>>()?).label("normality p"),
    ];
    let plot = Plot::new("Profile likelihood, with its 95% interval", "λ", "log likelihood")
        .layer(Role::Guide, Mark::Horizontal(cutoff));
    let plot =
        [low, high].into_iter().flatten().fold(plot, |plot, limit| plot.layer(Role::Guide, Mark::Vertical(limit)));
    let plot = plot.layer(Role::Fit, Mark::Line { x: grid.clone(), y: logliks.clone() });
    let stat =
        |name, label, value: Option<f64>| Stat::new(name, label, value.unwrap_or(f64::NAN)).format(Format::Decimals(3));
    Ok(Report::new(format!("Box-Cox powers of {}", model.spec.formula))
        .stats([stat("lambda", "λ", Some(lambda)), stat("conf_low", "95% from", low), stat("conf_high", "to", high)])
        .table(Table::new("ladder", ladder))
        .table(Table::new("profile", [Field::numbers("lambda", grid), Field::numbers("loglik", logliks)]).hidden())
        .notes(model.notes.clone())
        .notes([advice(model, lambda, low.unwrap_or(f64::MIN)..=high.unwrap_or(f64::MAX))])
        .figure(move |_| Ok(plot.clone().into())))
}

/// No transform if the confidence interval includes 1, else the plain power nearest the maximum.
fn advice(model: &Model, lambda: f64, interval: std::ops::RangeInclusive<f64>) -> Note {
    if interval.contains(&1.0) {
        return Note::info("no_transform", "the confidence interval includes 1: the response needs no transform");
    }
    let plain = [0.0, 0.5, -1.0, -0.5, 2.0, -2.0].into_iter().filter(|power| interval.contains(power));
    let power = plain
        .min_by(|a, b| (a - lambda).abs().total_cmp(&(b - lambda).abs()))
        .unwrap_or((lambda * 100.0).round() / 100.0);
    let Some((Some(y), right)) = model.spec.formula.as_formula() else {
        return Note::info("transform", format!("use the power {power}"));
    };
    let left = match power {
        0.0 => Expr::call("log", [y.clone()]),
        0.5 => Expr::call("sqrt", [y.clone()]),
        -1.0 => Expr::binary(Op::Divide, Expr::number(1.0), y.clone()),
        _ => Expr::binary(Op::Power, y.clone(), Expr::number(power)),
    };
    let spec = Spec { formula: Expr::binary(Op::Tilde, left.clone(), right.clone()), ..model.spec.clone() };
    Note::info("transform", format!("{left} suits this model")).remedy(spec.call().to_string())
}
