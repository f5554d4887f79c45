//! A dose-response curve, by least squares or by a binomial likelihood, and whether its effective dose can be quoted.

mod curve;
mod search;

use std::sync::Arc;

pub use curve::Shape;

use super::frame::Frame;
use super::glm::{Observed, Parameters};
use super::{Estimate, Estimates, Fit, Generalized, Likelihood, Linearized, Link, Model, Spec};
use crate::data::eval::Scope;
use crate::data::{Dataset, Numbers};
use crate::design::ModelMatrix;
use crate::error;
use crate::error::{Result, counted};
use crate::lang::{Expr, Op, rounded_text};
use crate::num::distributions::{chi_square, fisher};
use crate::num::summary::range;
use crate::num::{Block, Layout, RowBlocks, by_row, regress};
use crate::progress::Progress;
use crate::report::{Format, Note, Stat};
use curve::{Curve, LOG_ED, LOWER, PARAMETERS, SLOPE, UPPER};
use search::{Descent, Problem};

/// A curve that beats a constant by no more than chance does this often is flat.
const FLAT_ABOVE: f64 = 0.05;
/// An estimated asymptote is a guess if no dose takes the curve within this share of its height of it.
const NEAR_PLATEAU: f64 = 0.2;
const OVERDISPERSED_BELOW: f64 = 0.01;

#[derive(Clone, Debug, PartialEq)]
pub struct DoseOptions {
    pub shape: Shape,
    /// The lower and the upper asymptote, where they are fixed.
    pub asymptotes: [Option<f64>; 2],
    /// The percentage of the way from dose 0 to the limit at which the effective dose lies.
    pub percent: f64,
    /// The group that the others of a set are measured against.
    pub control: Option<String>,
}

/// What a fit found out about the response to its doses.
pub struct DoseResponse {
    curve: Curve,
    free: Vec<usize>,
    /// The right side of the formula, with any statistics of the data made constants.
    pub dose: Expr,
    /// The least positive dose, and the greatest.
    pub tried: (f64, f64),
    /// Whether the curve fits no better than a constant, so that it has no effective dose.
    pub is_flat: bool,
    /// Whether an asymptote is estimated that no dose comes near.
    pub lacks_plateau: bool,
}

impl DoseResponse {
    /// The slope, and the lower and the upper asymptote.
    pub fn figures(&self) -> [f64; 3] {
        [SLOPE, LOWER, UPPER].map(|j| self.curve.values[j])
    }

    /// The logarithm of the effective dose, which a flat curve lacks.
    pub fn log_ed(&self, model: &Model) -> Estimate {
        let value = if self.is_flat { f64::NAN } else { self.curve.values[LOG_ED] };
        model.estimate(value, model.estimates.whitened_contrast(self.free.len() - 1).filter(|_| !self.is_flat))
    }

    /// Whether a positive response levels off, by estimate, before it has fallen by half.
    pub fn never_halves(&self) -> bool {
        let [_, lower, upper, _] = self.curve.values;
        !self.is_flat && self.curve.falls() && self.free.contains(&LOWER) && lower > upper / 2.0
    }

    /// Whether the effective dose lies outside the doses that were tried.
    pub fn is_beyond(&self) -> bool {
        !self.is_flat && !(self.tried.0..=self.tried.1).contains(&self.curve.values[LOG_ED].exp())
    }
}

/// The predictor, which for a proportion is its logit, and its derivatives by the free parameters.
struct Gradient {
    curve: Curve,
    free: Vec<usize>,
    log_doses: Numbers,
    is_logit: bool,
    layout: Layout,
}

impl Gradient {
    fn at(&self, row: usize) -> (f64, [f64; 4]) {
        let (mean, derivatives) = self.curve.at(self.log_doses[row]);
        if !self.is_logit {
            return (mean.mu, derivatives);
        }
        let on_logit = |derivative: f64| Some(derivative / (mean.mu * mean.complement)).filter(|own| own.is_finite());
        (mean.mu.ln() - mean.complement.ln(), derivatives.map(|own| on_logit(own).unwrap_or(0.0)))
    }

    fn predictor(&self) -> Vec<f64> {
        by_row(self.rows(), |row| self.at(row).0)
    }
}

impl RowBlocks for Gradient {
    fn rows(&self) -> usize {
        self.log_doses.len()
    }

    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn fill(&self, block: &mut Block) {
        for (index, row) in block.rows.clone().enumerate() {
            let (_, derivatives) = self.at(row);
            self.free.iter().enumerate().for_each(|(column, &j)| block.dense_mut(column)[index] = derivatives[j]);
        }
    }
}

struct DoseFit {
    response: DoseResponse,
    gradient: Gradient,
    generalized: Option<Generalized>,
    deviance: f64,
    likelihood: Option<Likelihood>,
}

/// The rows in use and their doses, none of which is negative.
fn rows_and_doses(spec: &Spec, scope: &Scope) -> Result<(Frame, Expr, Numbers)> {
    let formula = scope.respell(&spec.formula);
    let is_one_column = |dose: &Expr| {
        dose.names()
            .into_iter()
            .filter(|name| scope.environment.stored(name).is_none() || scope.column_named(name).is_some())
            .count()
            == 1
    };
    let Some((Some(left), dose)) = formula.as_formula().filter(|(_, dose)| is_one_column(dose)) else {
        return Err(error!("write the formula as response ~ dose").hint("by = fits each group").at(spec.formula.span));
    };
    if dose.any(&|part| ["log", "log2", "log10", "log1p"].iter().any(|log| part.as_call(log).is_some())) {
        return Err(error!("`{dose}` is a logarithm, and the curve takes that itself")
            .hint("give the dose as it is")
            .at(dose.span));
    }
    let all = scope.number_column(dose)?;
    let is_term = dose.as_name().is_some() || dose.as_call("I").is_some();
    let term = if is_term { dose.clone() } else { Expr::call("I", [dose.clone()]) };
    let mut frame = Frame::new(&Spec { formula: Expr::binary(Op::Tilde, left.clone(), term), ..spec.clone() }, scope)?;
    if let Some(row) = frame.selection.rows.iter().find(|&row| all[row] < 0.0) {
        let error = error!("a dose cannot be negative, but `{dose}` is {} in row {}", all[row], scope.row_number(row));
        return Err(error.hint("for logarithms of doses, write 10^x or exp(x)").at(dose.span));
    }
    frame.spec.formula = formula.clone();
    let doses = frame.selection.rows.pick(&all);
    Ok((frame, dose.clone(), doses))
}

/// Fails for a fault of the whole dataset, which no single group should be blamed for.
pub fn require_doses(spec: &Spec, data: &Dataset, progress: &Progress) -> Result<()> {
    rows_and_doses(spec, &Scope::new(Some(data), &*spec.environment, progress)).map(drop)
}

pub fn fit(spec: &Spec, data: &Arc<Dataset>, scope: &Scope) -> Result<Model> {
    let options = spec.parts.dose.as_ref().ok_or_else(|| error!("the fit has no dose-response curve"))?;
    let family = spec.parts.family;
    let progress = scope.progress;
    let (frame, dose, doses) = rows_and_doses(spec, scope)?;
    let observed = Observed::new(&frame, family, data, scope)?;
    let sample = &observed.sample;
    let y = &sample.response.values;
    let log_doses: Numbers = Arc::new(doses.iter().map(|dose| dose.ln()).collect());
    let by_dose = search::by_dose(&log_doses, y, |row| sample.weight(row));
    let problem = Problem { shape: options.shape, family, doses: by_dose, asymptotes: options.asymptotes };
    require_information(&problem, y)?;
    let Some(best) = problem.search(progress)? else {
        let error = error!("no curve between the fixed asymptotes can give this response");
        return Err(
            error.hint("leave `lower` or `upper` out, so that it is estimated; or leave dose 0 out with subset =")
        );
    };
    let count = best.free.len();
    if problem.doses.len() < count || (!family.is_binomial() && y.len() <= count) {
        return Err(too_few(&problem, y.len(), count));
    }

    let curve = best.curve.with_share(options.percent / 100.0);
    let is_logit = family.is_binomial();
    let gradient = Gradient { curve, free: best.free.clone(), log_doses, is_logit, layout: Layout::dense(count) };
    let predictor = gradient.predictor();
    let mean = |row: usize| family.link.mean(predictor[row]);
    let total = |term: &dyn Fn(usize) -> f64| (0..y.len()).map(|row| sample.weight(row) * term(row)).sum::<f64>();
    let deviance = total(&|row| family.deviance(y[row], mean(row))).max(0.0);
    let informative = || (0..y.len()).filter(|&row| predictor[row].is_finite());
    let df = informative().count().saturating_sub(count) as f64;
    let pearson: f64 = informative()
        .map(|row| sample.weight(row) * family.residual(y[row], mean(row)).powi(2) / family.variance(mean(row)))
        .sum();
    let has_several_trials = is_logit && (0..y.len()).any(|row| observed.trials(row) > 1.0);
    let is_overdispersed = has_several_trials && df > 0.0 && chi_square(pearson, df).upper < OVERDISPERSED_BELOW;

    let overall = Link::Identity.mean(search::pooled(&problem.doses).mean);
    let gain = (problem.deviance(|_| overall) - best.deviance).max(0.0);
    let further = (count - 1) as f64;
    let p_value = match is_logit && !is_overdispersed {
        true => chi_square(gain, further).upper,
        false => fisher((gain / further / (pearson / df)).min(1e100), further, df).upper,
    };
    let is_flat = p_value > FLAT_ABOVE;
    let working_weights: Vec<f64> = (0..y.len()).map(|row| sample.weight(row) * mean(row).slope).collect();
    let r_factor = regress(&gradient, None, Some(&working_weights), progress)?;
    if !best.has_converged || r_factor.rank() < count {
        return Err(no_estimate(&problem, &best, is_flat));
    }

    let names = best.free.iter().map(|&j| PARAMETERS[j].into()).collect();
    let solution = best.free.iter().map(|&j| curve.values[j]).collect();
    let (scale, t_df) = if is_logit { (1.0, f64::INFINITY) } else { (deviance / df, df) };
    let mut estimates = Estimates::new(names, solution, r_factor, scale, t_df);
    estimates.is_exact = !is_logit && deviance <= 1e-22 * total(&|row| y[row] * y[row]);
    let likelihood = match is_logit {
        false => Some(Likelihood::normal(deviance, count as f64, sample)),
        true => observed
            .has_likelihood(family)
            .then(|| observed.log_likelihood(family, &predictor, deviance, progress))
            .transpose()?
            .map(|log| Likelihood {
                log,
                parameters: count as f64,
                n: y.len(),
                is_maximum: true,
                is_restricted: false,
            }),
    };
    let (first, last) = problem.range();
    let [near, far] = curve.ends();
    let gaps = [(near, curve.effect(problem.doses[0].log)), (far, 1.0 - curve.effect(last))];
    let tried = range(&Vec::from_iter(doses.iter().copied().filter(|dose| dose.ln() >= first)));
    let lacks_plateau = !is_flat && gaps.iter().any(|(side, gap)| best.free.contains(side) && *gap > NEAR_PLATEAU);
    let response =
        DoseResponse { curve, free: best.free, dose: scope.freeze(&dose)?.detached(), tried, is_flat, lacks_plateau };

    let mut notes = doubts(&response, options);
    let notable = [
        (
            is_logit && count > 2,
            Note::info(
                "natural_response",
                "some respond at dose 0, so that share is estimated, and the effect is counted from it",
            ),
        ),
        (
            is_overdispersed,
            Note::warning(
                "overdispersion",
                "the counts vary about the curve more than binomial ones do, so the intervals are too narrow",
            )
            .persisting(),
        ),
        (
            estimates.is_exact,
            Note::warning("exact_fit", "the fit is exact, so its standard errors and tests only reflect rounding"),
        ),
    ];
    notes.extend(notable.into_iter().filter_map(|(applies, note)| applies.then_some(note)));
    let fitted: Vec<f64> = (0..y.len()).map(|row| mean(row).mu).collect();
    let generalized =
        is_logit.then(|| observed.generalized((Parameters::constant(family), None), None, predictor, working_weights));
    let fit = Box::new(DoseFit { response, gradient, generalized, deviance, likelihood });
    Ok(Model { spec: frame.spec, sample: observed.sample, estimates, fitted: fitted.into(), fit, notes })
}

/// Fails where no curve could be told from the rows, whatever their values are.
fn require_information(problem: &Problem, y: &[f64]) -> Result<()> {
    let count = 2 + problem.fixed(true).iter().filter(|own| own.is_none() && !problem.family.is_binomial()).count();
    if problem.positive().len() < 2 || problem.doses.len() < count {
        return Err(too_few(problem, y.len(), count));
    }
    match range(y) {
        (low, high) if low < high => Ok(()),
        (0.0, _) if problem.family.is_binomial() => Err(error!("none respond at any dose")),
        (1.0, _) if problem.family.is_binomial() => Err(error!("all respond at every dose")),
        (only, _) => Err(error!("the response is {only} at every dose")),
    }
}

fn too_few(problem: &Problem, rows: usize, count: usize) -> error::Error {
    let error = match problem.positive().len() {
        positive @ ..2 => error!("too few doses: {positive} above 0"),
        _ if problem.doses.len() < count => error!("too few doses: {} for {count} parameters", problem.doses.len()),
        _ => error!("too few rows: {} for {count} parameters and a variance", counted(rows, "row")),
    };
    error.hint("each of lower = and upper = saves a parameter")
}

/// Why the best curve is only a limit that no finite parameters reach.
fn no_estimate(problem: &Problem, best: &Descent, is_flat: bool) -> error::Error {
    const NEGLIGIBLE: f64 = 0.001;
    let text = |log: f64| rounded_text(log.exp(), 4);
    let (first, last) = problem.range();
    let effect = |dose: &&search::Dose| best.curve.effect(dose.log);
    let before = problem.doses.iter().rfind(|dose| effect(dose) < NEGLIGIBLE);
    let after = problem.doses.iter().find(|dose| effect(dose) > 1.0 - NEGLIGIBLE);
    let is_step =
        problem.doses.iter().filter(|dose| (NEGLIGIBLE..=1.0 - NEGLIGIBLE).contains(&effect(dose))).count() < 2;
    // One dose does not show that an estimated asymptote has been reached.
    let [near, far] = best.curve.ends().map(|side| best.free.contains(&side));
    let before = before.filter(|dose| !near || dose.log != first || problem.control().is_some());
    let after = after.filter(|dose| !far || dose.log != last);
    // With no dose before the effect, the curve is only the far tail of one, along which the response still moves.
    let after = after.filter(|dose| dose.log != first || problem.control().is_some());
    let (error, hint) = match (before, after) {
        _ if is_flat => {
            (error!("no clear response to doses up to {}", text(last)), "try higher doses, or more replicates")
        }
        (Some(before), Some(after)) if is_step => (
            error!("the response jumps between doses {} and {}", text(before.log), text(after.log)),
            "the ED lies between them; try doses there",
        ),
        (Some(_), None) if is_step && !far => {
            (error!("only the highest dose, {}, has an effect", text(last)), "try higher doses")
        }
        (None, Some(after)) if is_step => {
            (error!("the effect is complete by dose {}", text(after.log)), "try lower doses")
        }
        _ if best.curve.effect(first) > 0.5 => (
            error!("most of the effect lies below dose {}", text(first)),
            "try lower doses, or fix lower = and upper =",
        ),
        _ => (
            error!("the response has not levelled off by dose {}", text(last)),
            "fix its limit with lower = or upper =",
        ),
    };
    error.hint(hint)
}

/// Warnings against quoting the effective dose as it stands.
fn doubts(response: &DoseResponse, options: &DoseOptions) -> Vec<Note> {
    let ed = format!("ED{}", options.percent);
    let all = [
        (
            response.is_flat,
            "flat",
            format!("the curve fits no better than a constant (p > {FLAT_ABOVE}), so it has no {ed}"),
        ),
        (
            response.is_beyond(),
            "beyond",
            format!(
                "the {ed} lies outside the doses tried, so quote the nearest dose as a bound, and not the estimate"
            ),
        ),
        (
            response.never_halves(),
            "small_effect",
            format!(
                "the response levels off before it has halved, and the {ed} is of that small fall; lower = 0 measures the fall to nothing"
            ),
        ),
        (
            response.lacks_plateau,
            "no_plateau",
            format!(
                "the doses do not reach a plateau, so the {ed} rests on a guess of it; lower = or upper = fixes it"
            ),
        ),
    ];
    all.into_iter().filter(|own| own.0).map(|(_, code, message)| Note::warning(code, message).persisting()).collect()
}

impl Fit for DoseFit {
    fn stats(&self, model: &Model) -> Vec<Stat> {
        if self.generalized.is_some() {
            return vec![Stat::new("deviance", "deviance", self.deviance)];
        }
        let share = 1.0 - self.deviance / model.sample.squares_about_mean(&model.sample.response.values);
        vec![
            Stat::new("pseudo_r_squared", "pseudo R²", share).format(Format::Decimals(4)),
            Stat::new("sigma", "σ", model.estimates.scale.sqrt()),
            Stat::new("rss", "RSS", self.deviance),
        ]
    }

    fn likelihood(&self) -> Option<Likelihood> {
        self.likelihood
    }

    fn deviance(&self) -> f64 {
        self.deviance
    }

    fn gradient(&self) -> &dyn RowBlocks {
        &self.gradient
    }

    fn matrix(&self) -> Option<&ModelMatrix> {
        None
    }

    fn generalized(&self) -> Option<&Generalized> {
        self.generalized.as_ref()
    }

    fn dose_response(&self) -> Option<&DoseResponse> {
        Some(&self.response)
    }

    fn linearize(&self, _: &Model, scope: &Scope) -> Result<Linearized> {
        let log_doses = Arc::new(scope.number_column(&self.response.dose)?.iter().map(|dose| dose.ln()).collect());
        let own = &self.gradient;
        let gradient = Gradient { log_doses, free: own.free.clone(), layout: own.layout.clone(), ..*own };
        Ok(Linearized { predictor: gradient.predictor(), gradient: Box::new(gradient) })
    }

    fn explicit_formula(&self, formula: &Expr) -> Expr {
        let Some((Some(left), dose)) = formula.as_formula() else { return formula.clone() };
        Expr::binary(Op::Tilde, left.clone(), self.response.curve.expr(dose, &self.response.free))
    }
}
