//! What a fit reports about its errors: their correlation, and their standard deviations.

use super::likelihood::{Likelihood, Solution};
use super::series::Structure;
use super::unstructured::Unstructured;
use crate::error::Result;
use crate::lang::rounded_text;
use crate::model::correlated::dispersion_report::Uncertainty;
use crate::model::correlated::satterthwaite::Satterthwaite;
use crate::model::{Correlation, Estimates, Spec};
use crate::num::distributions::critical_t;
use crate::report::{Field, Format, Note, Stat, Table};

#[derive(Default)]
pub struct Description {
    pub lead: Vec<String>,
    pub stats: Vec<Stat>,
    pub tables: Vec<Table>,
    pub notes: Vec<Note>,
}

pub fn describe(
    spec: &Spec,
    likelihood: &Likelihood,
    solution: &Solution,
    uncertainty: Uncertainty,
) -> Result<Description> {
    let error_model = likelihood.error_model;
    let sigma = likelihood.gls.scale(&solution.profile).sqrt();
    let (of_correlation, of_dispersion) = error_model.split(&solution.errors.parameters);
    let varies = !of_dispersion.is_empty() || matches!(error_model.series.structure, Structure::Unstructured(_));
    let stats = vec![Stat::new("sigma", if varies { "σ (geometric mean)" } else { "σ" }, sigma)];
    let mut description = Description { stats, ..Description::default() };
    match (&error_model.series.structure, &spec.parts.correlation) {
        (Structure::Autoregression(own), Some(correlation)) => {
            let parameter = of_correlation[0];
            description.stats.push(Stat::new("phi", "φ", own.correlation(parameter, 1.0)));
            let gap = own.usual_gap();
            description.lead.push(format!(
                "Errors {} apart in {}{} have a correlation of {}.",
                rounded_text(gap, 3),
                if correlation.is_by_position() { "position".into() } else { correlation.time.to_string() },
                within(correlation),
                rounded_text(own.correlation(parameter, gap), 3),
            ));
            if own.correlation(parameter, gap).abs() > 0.9999 {
                let message =
                    "the errors' correlation goes to 1, as in a random walk: changes are estimated, but levels are not";
                description.notes.push(Note::warning("at_bound", message).persisting());
            }
        }
        (Structure::Unstructured(own), Some(correlation)) => {
            description.tables.push(visits(own, correlation, of_correlation, sigma));
        }
        _ => {}
    }
    if let Some(dispersion) = &error_model.dispersion {
        let (tables, note) =
            dispersion.describe(spec, likelihood.gls, (of_dispersion, sigma), uncertainty, likelihood.progress)?;
        description.tables.extend(tables);
        description.notes.extend(note);
    }
    Ok(description)
}

/// Tests on `n - p` degrees of freedom count every row, but a difference between subjects rests on the subjects.
pub fn optimistic_df(estimates: &Estimates, satterthwaite: &Satterthwaite) -> Option<Note> {
    /// Intervals that should be wider by less than this share are close enough.
    const SLIGHT: f64 = 0.03;
    let tested = (0..estimates.names.len()).filter(|&column| estimates.names[column] != "(Intercept)");
    let each = tested.filter_map(|column| Some((column, satterthwaite.of(estimates.whitened_contrast(column)?))));
    let (column, df) = each.filter(|(_, df)| *df >= 1.0).min_by(|a, b| a.1.total_cmp(&b.1))?;
    let message = format!(
        "coefficients and terms are tested on {} df, as in gls, but {} rests on about {df:.0}, so its p-value is too \
        small; the comparisons of means() allow for that",
        estimates.df, estimates.names[column]
    );
    (critical_t(0.95, df) > (1.0 + SLIGHT) * critical_t(0.95, estimates.df))
        .then(|| Note::info("optimistic_df", message).persisting())
}

fn within(correlation: &Correlation) -> String {
    correlation.subjects().map_or(String::new(), |subjects| format!(", within {subjects},"))
}

/// Each visit's standard deviation, and its correlations with the earlier ones.
fn visits(own: &Unstructured, correlation: &Correlation, parameters: &[f64], sigma: f64) -> Table {
    let covariance = own.covariance(parameters);
    let count = own.visits.len();
    let deviation = |visit: usize| covariance[(visit, visit)].sqrt();
    let with_earlier = |j: usize| {
        let r = (0..count).map(|i| if i > j { covariance[(i, j)] / (deviation(i) * deviation(j)) } else { f64::NAN });
        Field::numbers(format!("r_{}", j + 1), r).label(&own.visits[j]).format(Format::Decimals(2)).optional()
    };
    let fields = [
        Field::texts("level", &own.visits).label(correlation.time.to_string()),
        Field::numbers("std_dev", (0..count).map(|visit| sigma * deviation(visit))).label("std.dev"),
    ];
    Table::new("covariance", fields.into_iter().chain((0..count - 1).map(with_earlier)))
        .title("Errors, and their correlations")
}
