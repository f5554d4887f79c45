//! Combinations of a design's columns, from what is done with each variable: held at a value, averaged or contrasted.

use super::variable::Coded;
use super::{Design, Term, Variable};
use crate::data::Rows;
use crate::data::eval::Scope;
use crate::error::Result;
use crate::num::summary::mean;
use crate::num::vector::dot;

#[derive(Clone)]
pub struct Setting {
    /// A weight for each of the variable's columns, a factor's reference level included.
    weights: Vec<f64>,
    /// Whether the setting is a difference, in which terms without the variable cancel.
    is_difference: bool,
}

impl Setting {
    /// One level of a factor, or one column of a number.
    fn only(variable: &Variable, index: usize) -> Setting {
        Setting {
            weights: (0..variable.width()).map(|other| f64::from(other == index)).collect(),
            is_difference: variable.levels().is_none(),
        }
    }

    /// The mean of each of the variable's columns over the rows of the scope's dataset.
    pub fn mean(variable: &Variable, scope: &Scope) -> Result<Setting> {
        let weights = match variable.code(scope)? {
            Coded::Numbers(columns) => columns.iter().map(|column| mean(column)).collect(),
            Coded::Smooth(places, columns) => places.means(&columns, &Rows::All(scope.rows())),
            Coded::Levels(codes) => {
                let count = |level: u32| codes.iter().filter(|&&code| code == level).count() as f64;
                (0..variable.width() as u32).map(|level| count(level) / codes.len() as f64).collect()
            }
        };
        Ok(Setting { weights, is_difference: false })
    }

    /// Equal weights on some levels of a factor.
    pub(super) fn over(variable: &Variable, levels: &[u32]) -> Setting {
        let mut weights = vec![0.0; variable.width()];
        levels.iter().for_each(|&level| weights[level as usize] = 1.0 / levels.len() as f64);
        Setting { weights, is_difference: false }
    }

    /// Equal weights on all levels of a factor; a number at zero.
    fn average(variable: &Variable) -> Setting {
        let share = variable.levels().map_or(0.0, |levels| 1.0 / levels.len() as f64);
        Setting { weights: vec![share; variable.width()], is_difference: false }
    }
}

impl Design {
    /// The weight of each coefficient, with a setting for each variable.
    pub fn combination(&self, settings: &[Setting]) -> Vec<f64> {
        let needed = Term((0..settings.len()).filter(|&variable| settings[variable].is_difference).collect());
        let mut weights = Vec::from_iter(self.formula.intercept.then(|| f64::from(needed.0.is_empty())));
        for (term, parts) in self.formula.terms.iter().zip(&self.parts) {
            let mut own = vec![f64::from(term.contains(&needed))];
            for part in parts {
                let of_levels = &settings[part.variable].weights;
                let factors: Vec<f64> = match part.scores(&self.variables) {
                    Some(columns) => columns.iter().map(|scores| dot(scores, of_levels)).collect(),
                    None => of_levels[part.skipped..].to_vec(),
                };
                own = factors.iter().flat_map(|factor| own.iter().map(move |weight| weight * factor)).collect();
            }
            weights.append(&mut own);
        }
        weights
    }

    /// The other terms that have the same numbers as this one, and all of its factors.
    pub fn containing(&self, term: usize) -> impl Iterator<Item = usize> {
        let terms = &self.formula.terms;
        let is_shared =
            move |variable: &usize| self.variables[*variable].levels().is_some() || terms[term].0.contains(variable);
        (0..terms.len()).filter(move |&other| {
            other != term && terms[other].contains(&terms[term]) && terms[other].0.iter().all(is_shared)
        })
    }

    /// The hypothesis of a type 3 test: the term's effects, averaged over the levels of the other factors. These are
    /// its coefficients under sum contrasts, up to a change of basis.
    pub fn averaged_effects(&self, term: usize) -> Vec<Vec<f64>> {
        let mut settings: Vec<Setting> = self.variables.iter().map(Setting::average).collect();
        let effect = |mut column: usize| {
            for part in &self.parts[term] {
                let mut setting = Setting::only(&self.variables[part.variable], column % part.width + part.skipped);
                if part.skipped == 1 {
                    (setting.weights[0], setting.is_difference) = (-1.0, true);
                }
                settings[part.variable] = setting;
                column /= part.width;
            }
            self.combination(&settings)
        };
        (0..self.columns[term].len()).map(effect).collect()
    }
}
