//! The receiver operating characteristic of a binomial fit.

use crate::bail;
use crate::error::Result;
use crate::model::Model;
use crate::num::summary::order;
use crate::report::plot::{Mark, Plot, Role};
use crate::report::{Field, Format, Note, Report, Stat, Table};

/// A ROC curve. A row is called an event when its fitted probability is at least the threshold.
pub struct Roc {
    threshold: Vec<f64>,
    sensitivity: Vec<f64>,
    specificity: Vec<f64>,
    pub auc: f64,
}

impl Roc {
    pub fn new(model: &Model) -> Result<Roc> {
        if !model.is_binomial() {
            return Err(model
                .spec
                .parts
                .refusal("has no ROC curve, which is for a binomial fit", "cv() judges its predictions"));
        }
        Roc::of(&model.sample.response.values, &model.fitted, |row| model.sample.weight(row))
    }

    /// From each row's share of events, its predicted probability and its number of trials.
    pub fn of(y: &[f64], fitted: &[f64], trials: impl Fn(usize) -> f64) -> Result<Roc> {
        let outcomes = |rows: &[usize]| {
            rows.iter()
                .fold((0.0, 0.0), |(yes, no), &row| (yes + trials(row) * y[row], no + trials(row) * (1.0 - y[row])))
        };
        let ranked = order(fitted);
        let (events, others) = outcomes(&ranked);
        let mut below = (0.0, 0.0);
        if events == 0.0 || others == 0.0 {
            bail!("a ROC curve needs both outcomes");
        }
        let mut roc = Roc { threshold: Vec::new(), sensitivity: Vec::new(), specificity: Vec::new(), auc: 0.0 };
        for tied in ranked.chunk_by(|&a, &b| fitted[b] - fitted[a] <= 1e-13 * fitted[b]) {
            roc.threshold.push(fitted[tied[0]]);
            roc.sensitivity.push(1.0 - below.0 / events);
            roc.specificity.push(below.1 / others);
            let (yes, no) = outcomes(tied);
            roc.auc += yes / events * (below.1 + no / 2.0) / others;
            below = (below.0 + yes, below.1 + no);
        }
        Ok(roc)
    }

    pub fn plot(&self) -> Plot {
        let steps = (0..self.threshold.len()).step_by(self.threshold.len().div_ceil(1_000));
        let (x, y) = steps.map(|i| (1.0 - self.specificity[i], self.sensitivity[i])).chain([(0.0, 0.0)]).unzip();
        Plot::new(format!("ROC curve, AUC {:.3}", self.auc), "1 - specificity", "sensitivity")
            .layer(Role::Guide, Mark::Line { x: vec![0.0, 1.0], y: vec![0.0, 1.0] })
            .layer(Role::Fit, Mark::Line { x, y })
    }

    pub fn report(self) -> Report {
        const SHOWN: usize = 10;
        let plot = self.plot();
        let count = self.threshold.len();
        let fields =
            [("threshold", self.threshold), ("sensitivity", self.sensitivity), ("specificity", self.specificity)];
        let table =
            Table::new("roc", fields.map(|(name, values)| Field::numbers(name, values).format(Format::Decimals(3))));
        Report::new("Receiver operating characteristic")
            .notes((count > SHOWN).then(|| {
                Note::info("excerpt", format!("some of the {count} thresholds are shown; export() writes them all"))
            }))
            .table(table.showing(&(0..count).step_by(count.div_ceil(SHOWN)).collect::<Vec<_>>()))
            .stats([Stat::new("auc", "AUC", self.auc).format(Format::Decimals(4))])
            .figure(move |_| Ok(plot.clone().into()))
    }
}
