//! The observed share of each class of an ordinal response, against the fitted one. The thresholds fit the shares of
//! all rows together whatever the model, so the rows are split by their linear predictor.

use super::Subject;
use crate::error::Result;
use crate::num::summary::{order, sum};
use crate::num::vector::add_scaled;
use crate::report::plot::{Mark, Plot, Points, Role, Ticks};

pub fn shares(subject: &Subject) -> Result<Vec<Plot>> {
    let model = subject.model;
    let refusal = || model.spec.parts.refusal("has no ordered classes to give shares of", "use which = \"observed\"");
    let thresholds = model.thresholds().ok_or_else(refusal)?;
    let labels = &thresholds.ratings.labels;
    let predictor = model.predictor();
    let weight_of = |rows: &[usize]| rows.iter().map(|&row| model.sample.weight(row)).sum::<f64>();
    let ranked = order(predictor);
    let total = weight_of(&ranked);
    // The observed and the fitted weight of each class, in each third. Rows that are fitted alike stay together.
    let mut thirds = vec![[vec![0.0; labels.len()], vec![0.0; labels.len()]]; 3];
    let mut below = 0.0;
    for tied in ranked.chunk_by(|&a, &b| predictor[a] == predictor[b]) {
        let weight = weight_of(tied);
        let [observed, fitted] = &mut thirds[((3.0 * (below + weight / 2.0) / total) as usize).min(2)];
        for &row in tied {
            let weight = model.sample.weight(row);
            observed[thresholds.ratings.classes[row] as usize] += weight;
            add_scaled(fitted, weight, &thresholds.probabilities(thresholds.in_row(row, predictor[row])));
        }
        below += weight;
    }
    subject.progress.check()?;
    let mut plot = Plot::new("Shares: observed points, fitted lines", &model.sample.response.label, "share");
    plot.x.ticks = Ticks::Named(labels.clone());
    let x: Vec<f64> = (0..labels.len()).map(|class| class as f64).collect();
    let named = thirds.iter().zip(["fitted low", "middle", "high"]).filter(|([observed, _], _)| sum(observed) > 0.0);
    for (index, (weights, name)) in named.enumerate() {
        let [observed, y] = weights.each_ref().map(|own| own.iter().map(|w| w / sum(&weights[0])).collect::<Vec<_>>());
        let points = Points { x: x.clone().into(), y: observed.into(), ..Points::default() };
        plot = plot.layer(Role::Series(index), Mark::Line { x: x.clone(), y }).legend(name);
        plot = plot.layer(Role::Series(index), Mark::Points(points));
    }
    Ok(vec![plot])
}
