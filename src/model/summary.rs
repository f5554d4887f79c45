//! The report of a fit.

use super::Model;
use crate::error::listing;
use crate::lang::rounded_text;
use crate::num::summary::five_numbers;
use crate::report::{Field, Format, Report, Stat, Table};

/// A longer equation is easier to read as the table.
const MOST_EQUATION_TERMS: usize = 6;

impl Model {
    pub fn summary(&self) -> Report {
        let likelihood = self.fit.likelihood();
        let criterion = |of: fn(super::Likelihood) -> f64| likelihood.map_or(f64::NAN, of);
        let shared = [
            Stat::unlabelled("n_dropped", self.sample.dropped as f64).format(Format::Exact),
            Stat::unlabelled("df_residual", self.df_residual() as f64).format(Format::Exact),
            Stat::unlabelled("loglik", criterion(|likelihood| likelihood.log)),
            Stat::new("aic", "AIC", criterion(super::Likelihood::aic)).format(Format::Decimals(2)),
            Stat::unlabelled("aicc", criterion(super::Likelihood::aicc)),
            Stat::new("bic", "BIC", criterion(super::Likelihood::bic)).format(Format::Decimals(2)),
        ];
        Report::new(self.spec.call().to_string())
            .lead(self.equation().into_iter().chain(self.references()))
            .table(Table::new("coefficients", self.estimates.fields(&self.spec)))
            .table(self.residual_summary())
            .stats([Stat::count("n", "n", self.sample.len())].into_iter().chain(self.fit.stats(self)).chain(shared))
            .notes(self.notes.clone())
    }

    fn equation(&self) -> Option<String> {
        let design = self.design().ok().filter(|_| (1..=MOST_EQUATION_TERMS).contains(&self.rank()))?;
        let mut equation = format!("{} =", self.sample.response.label);
        for (index, &column) in self.estimates.triangle.kept.iter().enumerate() {
            let estimate = self.estimates.solution[column];
            let sign = [["", "-"], ["+ ", "- "]][index.min(1)][usize::from(estimate < 0.0)];
            let size = rounded_text(estimate.abs(), 4);
            let is_intercept = column == 0 && design.formula.intercept;
            equation += &format!(
                " {sign}{size}{}",
                if is_intercept { String::new() } else { format!(" {}", design.names[column]) }
            );
        }
        Some(design.formula.offsets.iter().fold(equation, |equation, offset| format!("{equation} + {offset}")))
    }

    fn references(&self) -> Option<String> {
        let references: Vec<String> =
            self.design().ok()?.references().map(|(name, level)| format!("{name} = {level}")).collect();
        let heading = if references.len() == 1 { "Reference level" } else { "Reference levels" };
        (!references.is_empty()).then(|| format!("{heading}: {}", listing(references, 12)))
    }

    fn residual_summary(&self) -> Table {
        let numbers = ["min", "q1", "median", "q3", "max"].into_iter().zip(five_numbers(&mut self.pearson_residuals()));
        let title = if self.sample.weights.is_some() { "Weighted residuals" } else { "Residuals" };
        Table::new("residuals", numbers.map(|(name, value)| Field::numbers(name, [value]))).title(title)
    }
}
