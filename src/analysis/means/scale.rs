//! Where each mean lies among the terms of `dispersion =`, on which a mean rating or a Weibull median depends. The log of
//! the scale is held and averaged as the predictor is.

use super::cells::{Axis, Held};
use super::grid::holding;
use crate::analysis::typical::typical_rows;
use crate::data::{Dataset, Values};
use crate::design::{Design, Nesting, Setting, Variable};
use crate::error::Result;
use crate::model::Model;
use crate::progress::Progress;

pub struct ScaleGrid<'a> {
    model: &'a Model,
    design: &'a Design,
    /// The variables whose levels are held or averaged over. The others follow their numbers.
    factors: Vec<usize>,
    nesting: Nesting<'a>,
    typical: Dataset,
    settings: Vec<Setting>,
}

impl<'a> ScaleGrid<'a> {
    pub fn new(model: &'a Model, at: &[Axis], progress: &Progress) -> Result<Option<ScaleGrid<'a>>> {
        let Some(terms) = model.terms_of_latent_scale() else { return Ok(None) };
        let design = &*terms.matrix.design;
        let is_given = |name: &&str| at.iter().any(|axis| axis.variable().is_none() && axis.name == *name);
        let is_factor = |own: &Variable| own.levels().is_some() && !own.source.names().iter().all(is_given);
        let factors: Vec<usize> = (0..design.variables.len()).filter(|&v| is_factor(&design.variables[v])).collect();
        let nesting = design.nesting(&factors, &model.sample.rows, &model.scope(model.data(), progress))?;
        let typical = typical_rows(model);
        let names = design.variables.iter().flat_map(|own| own.source.names()).collect();
        let sample = model.data().only(names).try_take(&model.sample.rows, progress)?;
        // The typical value of a number need not be a level of a factor that is made from it.
        let setting = |own: &Variable| {
            Setting::mean(own, &model.scope(if own.levels().is_some() { &sample } else { &typical }, progress))
        };
        let settings = design.variables.iter().map(setting).collect::<Result<_>>()?;
        Ok(Some(ScaleGrid { model, design, factors, nesting, typical, settings }))
    }

    pub fn width(&self) -> usize {
        self.design.names.len()
    }

    /// The row of the terms' model matrix in a cell, averaged over the factors that it leaves free and over the levels
    /// that are `allowed`. It is NaN if those levels never occur together.
    pub fn row(&self, cell: &[Held<'a>], allowed: &[Held<'a>], progress: &Progress) -> Result<Vec<f64>> {
        let ScaleGrid { model, design, .. } = *self;
        let of_mean = &model.design()?.variables;
        let (mut values, mut levels) = (Vec::new(), Vec::new());
        for (place, &held) in cell.iter().chain(allowed).enumerate() {
            let (variable, level) = match held {
                Held::Value(name, value) => {
                    values.push((name, value));
                    continue;
                }
                Held::Level(variable, level) => (&of_mean[variable], level),
            };
            let (names, label) = (variable.source.names(), variable.levels().map(|labels| &labels[level]));
            for &factor in self.factors.iter().filter(|&&factor| design.variables[factor].source.names() == names) {
                let labels = design.variables[factor].levels().into_iter().flat_map(|labels| labels.iter());
                levels.extend(labels.map(Some).position(|own| own == label).map(|level| (factor, level)));
            }
            // The scale may take as a number what the predictor takes as a factor.
            if let ([name], Some(Ok(value))) = (&names[..], label.map(|label| label.parse::<f64>()))
                && place < cell.len()
                && model.data().find_loaded(name).is_some_and(|own| matches!(own.values, Values::Number(_)))
            {
                values.push((*name, value));
            }
        }
        let typical = holding(model, self.typical.clone(), &values);
        let mut settings = self.settings.clone();
        for (index, variable) in design.variables.iter().enumerate() {
            let is_moved = values.iter().any(|(name, _)| variable.source.names().contains(name));
            if is_moved && !self.factors.contains(&index) {
                settings[index] = Setting::mean(variable, &model.scope(&typical, progress))?;
            }
        }
        Ok(self.nesting.average(&levels, &mut settings)?.unwrap_or(vec![f64::NAN; self.width()]))
    }
}
