//! The table of predictions.

use super::overview::{field, long_table};
use crate::data::Dataset;
use crate::error::Result;
use crate::model::{Interval, Model};
use crate::progress::Progress;
use crate::report::{Field, Report};

pub fn predict(
    model: &Model,
    data: Option<&Dataset>,
    interval: Option<Interval>,
    level: f64,
    progress: &Progress,
) -> Result<Report> {
    let prediction = model.predict(data, interval.unwrap_or(Interval::Confidence), level, progress)?;
    let response = &model.sample.response;
    let mut results = vec![
        Field::numbers("fit", prediction.fit.clone()),
        Field::numbers("se_fit", prediction.se_fit.clone()).label("std.err").optional(),
    ];
    let mut lead = Vec::new();
    if let Some(interval) = interval {
        results.extend([
            Field::numbers("lower", prediction.lower.clone()),
            Field::numbers("upper", prediction.upper.clone()),
        ]);
        let subject = if interval == Interval::Confidence { "the mean" } else { "one new observation" };
        lead.push(format!("The limits are {}% ones, for {subject}.", (level * 1e5).round() / 1e3));
    }
    if let Some(transform) = response.transforms().first() {
        let names = [("fit_original", transform.name.as_str()), ("lower_original", "from"), ("upper_original", "to")];
        let original =
            names.into_iter().zip(model.back_transform(&prediction)).take(if interval.is_some() { 3 } else { 1 });
        results.extend(original.map(|((name, label), values)| Field::numbers(name, values).label(label)));
        lead.push(format!("Taken back to the scale of {}, the fit is a median, not a mean.", transform.name));
    }
    let inputs: Vec<Field> = match data {
        None => vec![Field::counts("row", model.sample.row_numbers())],
        Some(data) => {
            let columns = model.predictors().into_iter().filter_map(|column| data.find(&column.name));
            let is_free = |name: &str| results.iter().all(|result| result.name != name);
            columns
                .filter(|column| is_free(&column.name))
                .map(|column| field(&column.name, &column.values).optional())
                .collect()
        }
    };
    let (table, excerpt) = long_table("predictions", inputs.into_iter().chain(results).collect());
    Ok(Report::new(format!("Predictions of {}", response.label))
        .lead(lead)
        .table(table)
        .notes(prediction.notes)
        .notes(excerpt))
}
