//! The report of a fit.

use super::censoring::census;
use super::{Link, Model, Support, wald_intervals};
use crate::error::listing;
use crate::lang::rounded_text;
use crate::num::summary::five_numbers;
use crate::report::{Field, Format, Report, Stat, Table};

/// A longer equation is easier to read as the table.
const MOST_EQUATION_TERMS: usize = 6;

impl Model {
    /// The statistics that every fit reports, with those of its kind.
    pub fn stats(&self) -> Vec<Stat> {
        let likelihood = self.fit.likelihood();
        let criterion = |of: fn(super::Likelihood) -> f64| likelihood.map_or(f64::NAN, of);
        let shared = [
            Stat::unlabelled("n_dropped", self.sample.dropped as f64).format(Format::Exact),
            Stat::unlabelled("df_residual", self.effective_df_residual()).format(Format::Exact),
            Stat::unlabelled("loglik", criterion(|likelihood| likelihood.log)),
            Stat::new("aic", "AIC", criterion(super::Likelihood::aic)).format(Format::Decimals(2)),
            Stat::unlabelled("aicc", criterion(super::Likelihood::aicc)),
            Stat::new("bic", "BIC", criterion(super::Likelihood::bic)).format(Format::Decimals(2)),
        ];
        let edf = Stat::new("effective_df", "effective df", self.effective_df()).format(Format::Decimals(2));
        let shared = shared.map(|stat| if likelihood.is_some() { stat } else { Stat { label: None, ..stat } });
        // A trial counts its outliers among its rows.
        let own = self.fit.stats(self);
        let count = own.iter().all(|stat| stat.name != "n").then(|| Stat::count("n", "n", self.sample.len()));
        count.into_iter().chain(own).chain(self.has_smooths().then_some(edf)).chain(shared).collect()
    }

    pub fn summary(&self) -> Report {
        let event = self.fit.generalized().and_then(|generalized| generalized.event.as_ref());
        let report = Report::new(self.spec.call().to_string())
            .lead(
                event
                    .map(|event| format!("The model is of {event}."))
                    .into_iter()
                    .chain(self.part_on_link().map(|part| format!("The coefficients are for {part}.")))
                    .chain(self.latent_response())
                    .chain(self.equation())
                    .chain(self.references()),
            )
            .table(self.coefficient_table())
            .table(self.residual_summary())
            .stats(self.stats())
            .notes(self.notes.iter().cloned().chain(self.numeric_codes()));
        let mut report = self.fit.add_to_report(self, report).notes(self.knot_notes());
        report.tables.splice(1..1, self.smooth_table());
        report
    }

    pub fn coefficient_table(&self) -> Table {
        let mut coefficients = self.coefficients();
        coefficients.truncate(self.parametric_names().len());
        let mut fields = self.estimate_fields(self.parametric_names().to_vec(), &coefficients, self.spec.level);
        if let Some((name, label)) = self.ratio_name() {
            let (low, high): (Vec<f64>, Vec<f64>) =
                wald_intervals(&coefficients, self.spec.level).map(|(low, high)| (low.exp(), high.exp())).unzip();
            // People read the interval beside a ratio as its own, so the interval of its logarithm is for programs
            // only.
            let on_link = fields.split_off(fields.len() - 2);
            let side = |suffix: &str, values: Vec<f64>, beside: &Field| {
                Field::numbers(format!("{name}_{suffix}"), values).label(&beside.label).optional()
            };
            let interval = [side("low", low, &on_link[0]), side("high", high, &on_link[1])];
            fields.push(
                Field::numbers(name, coefficients.iter().map(|estimate| estimate.value.exp())).label(label).optional(),
            );
            let interval = interval.map(|own| if self.require_standard_errors().is_ok() { own } else { own.hidden() });
            fields.extend(on_link.into_iter().map(Field::hidden).chain(interval));
        }
        let table = Table::new("coefficients", self.reported(fields));
        if self.reported_columns().is_empty() { table.hidden() } else { table }
    }

    /// The order of the classes, or how the rows are censored.
    fn latent_response(&self) -> Option<String> {
        let response = &self.sample.response;
        let order = response.ratings.as_ref().map(|ratings| {
            let classes = match &ratings.labels[..] {
                [first, second, .., last] if ratings.labels.len() > 12 => format!("{first} < {second} < ... < {last}"),
                all => all.join(" < "),
            };
            format!("Classes: {classes}. A positive coefficient favours the higher.")
        });
        order.or(response.intervals.as_ref().map(|own| census(own, self.link() == Link::Log)))
    }

    /// What the exponential of a difference on the scale of the link is: its name for programs and for people.
    pub fn ratio_name(&self) -> Option<(&'static str, &'static str)> {
        match (self.link(), self.family().kind.support) {
            // The odds ratio of ratings differs with the scale of each row.
            (Link::Logit, _) if self.terms_of_latent_scale().is_some() => None,
            (Link::Logit, _) => Some(("odds_ratio", "odds ratio")),
            (Link::Log, Support::Proportions) => Some(("rate_ratio", "risk ratio")),
            (Link::Log, Support::Counts) => Some(("rate_ratio", "rate ratio")),
            (Link::Log, _) => Some(("rate_ratio", "ratio")),
            _ => None,
        }
    }

    fn equation(&self) -> Option<String> {
        if self.spec.parts.has_absorbed {
            return None;
        }
        let is_written = |&column: &usize| !self.spec.parts.is_lasso() || self.estimates.solution[column] != 0.0;
        let columns: Vec<usize> = self.estimates.estimated.iter().copied().filter(is_written).collect();
        let design = self.design().ok().filter(|_| {
            (1..=MOST_EQUATION_TERMS).contains(&columns.len())
                && !self.has_smooths()
                && !(self.family().is_ordinal() && self.terms_of_latent_scale().is_some())
                && self.estimates.limits.is_empty()
        })?;

        // The Weibull's predictor is the log of its characteristic time, which is neither its mean nor its median.
        let mean = match self.family() {
            family if family.is_binomial() => "p",
            family if family.is_for_censoring() && family.has_own_mean() => "63rd percentile",
            family if family.is_for_censoring() => "median",
            _ => &self.sample.response.label,
        };
        let first = self.first_reported();
        let mut equation = match self.link() {
            link if first > 0 => format!("{} P({mean} <= j) = threshold", link.name()),
            Link::Identity => format!("{mean} ="),
            Link::Inverse => format!("1/{mean} ="),
            Link::InverseSquare => format!("1/{mean}^2 ="),
            link => format!("{}({mean}) =", link.name()),
        };
        for (index, &column) in columns.iter().enumerate().skip(first) {
            let estimate = self.estimates.solution[column] * if first > 0 { -1.0 } else { 1.0 };
            let sign = [["", "-"], ["+ ", "- "]][index.min(1)][usize::from(estimate < 0.0)];
            let size = rounded_text(estimate.abs(), 4);
            let is_intercept = column == 0 && design.formula.intercept;
            equation += &format!(
                " {sign}{size}{}",
                if is_intercept { String::new() } else { format!(" {}", design.names[column]) }
            );
        }
        Some(
            design
                .formula
                .offsets
                .iter()
                .fold(equation, |equation, offset| format!("{equation} {} {offset}", ["+", "-"][first])),
        )
    }

    /// Says what the coefficients of the factors are measured from.
    fn references(&self) -> Vec<String> {
        let factors = || self.design().ok().into_iter().flat_map(|design| design.contrasted());
        let references: Vec<String> =
            factors().filter_map(|factor| Some(format!("{} = {}", factor.label, factor.reference()?))).collect();
        let heading = if references.len() == 1 { "Reference level" } else { "Reference levels" };
        let others = factors().filter(|factor| factor.reference().is_none()).map(|factor| {
            let levels = listing(factor.levels().into_iter().flat_map(|levels| levels.iter()), 12);
            format!("{} has {} over {levels}", factor.label, factor.contrast.name())
        });
        let references = (!references.is_empty()).then(|| format!("{heading}: {}", listing(references, 12)));
        references.into_iter().chain(others).collect()
    }

    fn residual_summary(&self) -> Table {
        let is_latent = self.family().latent().is_some();
        let is_raw = self.is_generalized() && !self.has_deviance_residuals() && !is_latent;
        let mut residuals = if is_raw { self.residuals() } else { self.deviance_residuals() };
        let numbers = ["min", "q1", "median", "q3", "max"].into_iter().zip(five_numbers(&mut residuals));
        let title = if self.has_deviance_residuals() {
            "Deviance residuals"
        } else if is_latent {
            "Quantile residuals"
        } else if self.decorrelated().is_some() {
            if self.spec.parts.has_structured_errors() { "Whitened residuals" } else { "Decorrelated residuals" }
        } else if self.sample.weights.is_some() && !is_raw {
            "Weighted residuals"
        } else {
            "Residuals"
        };
        Table::new("residuals", numbers.map(|(name, value)| Field::numbers(name, [value]))).title(title)
    }
}
