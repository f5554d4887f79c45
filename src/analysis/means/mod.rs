//! Adjusted means of a factor's levels and their comparisons (Searle, Speed and Milliken 1980, American Statistician 34,
//! 216-221), as R's emmeans gives them.

mod cells;
mod grid;
pub(super) mod letters;
mod pairs;
mod planned;
mod precision;
mod report;
mod scale;
mod sums;
pub mod table;

pub use pairs::Adjustment;
pub use planned::Planned;

use crate::bail;
use crate::data::Column;
use crate::error::{Error, Result, listing};
use crate::lang::Expr;
use crate::model::{Estimate, LatentMean, Link, Model, Prediction, wald_intervals};
use crate::num::summary::order;
use crate::progress::Progress;
use crate::report::Note;
use cells::{Axis, Cells};
use grid::Grid;
use letters::{Letters, letters};
use pairs::{Comparer, Pair};
use planned::Contrast;
use sums::Sums;

/// Two thousand means have two million pairwise differences.
const MOST_MEANS: usize = 2_000;

/// Which end of the response's own scale comes first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Best {
    High,
    Low,
}

pub struct Request<'a> {
    pub factors: Vec<&'a Expr>,
    pub by: Vec<&'a Expr>,
    pub control: Option<String>,
    pub adjustment: Adjustment,
    /// Columns of the model, with the values at which they are held.
    pub at: Vec<Column>,
    pub contrasts: Option<Planned>,
    pub best: Option<Best>,
    /// Left out, the model's.
    pub level: Option<f64>,
}

/// The means within one cell of `by`.
struct Group<'a> {
    cell: usize,
    /// The cells of the compared factors that occur within it.
    levels: Vec<usize>,
    sums: Sums<'a>,
    means: Vec<Estimate>,
    /// Each mean in the response's own terms, for ratings and the Weibull.
    latent: Vec<LatentMean>,
    /// The comparisons, each of which names two of `levels` by position.
    pairs: Vec<Pair>,
    contrasts: Vec<Contrast>,
}

/// The result of `means`.
pub struct Means<'a> {
    model: &'a Model,
    request: &'a Request<'a>,
    levels: Cells<'a>,
    by: Cells<'a>,
    groups: Vec<Group<'a>>,
    level: f64,
    /// Sentences on what was done with the other variables.
    conditions: Vec<String>,
    notes: Vec<Note>,
}

pub fn means<'a>(model: &'a Model, request: &'a Request<'a>, progress: &Progress) -> Result<Means<'a>> {
    model.require_standard_errors()?;
    let is_entry = |factor: &&Expr| {
        factor.names().first()
            == model.spec.formula.as_formula().map(|(_, right)| right.names()).unwrap_or_default().first()
    };
    if model.spec.parts.trial().is_some_and(|options| options.has_random_entries)
        && request.factors.iter().any(is_entry)
    {
        let instead = "its table `entries` and heritability() rank the BLUPs; update(random = FALSE) compares means";
        return Err(model.spec.parts.refusal("with random entries has no means to compare", instead));
    }
    let named = request.factors.iter().chain(&request.by).flat_map(|factor| factor.names());
    named.chain(request.at.iter().map(|given| &*given.name)).try_for_each(|name| model.require_not_absorbed(name))?;
    let design = model.design()?;
    let at: Vec<Axis> = request.at.iter().map(|given| Axis::chosen(model, design, given)).collect::<Result<_>>()?;
    let levels = Cells::named(design, &request.factors, &at)?;
    let by = Cells::named(design, &request.by, &at)?;
    if levels.axes.iter().any(|axis| by.has(axis)) || levels.labels.len() * by.labels.len() > 10 * MOST_MEANS {
        bail!("`by` must be other factors, of few levels, than those compared");
    }
    let find = |control: &String| {
        let unknown = || Error::unknown("level", control, levels.labels.iter().map(String::as_str));
        levels.labels.iter().position(|label| label == control).ok_or_else(unknown)
    };
    let control = request.control.as_ref().map(find).transpose()?;
    request.contrasts.iter().try_for_each(|planned| planned.require_suits(&levels))?;
    let level = request.level.unwrap_or(model.spec.level);

    let mut grid = Grid::new(model, [&levels, &by], at, progress)?;
    let mut comparer = Comparer::new(model, request.adjustment, level);
    let mut groups = Vec::new();
    for cell in 0..by.labels.len() {
        let mut present = Vec::new();
        let mut forms = Vec::new();
        for own in 0..levels.labels.len() {
            if let Some(form) = grid.mean(&[levels.held(own), by.held(cell)].concat(), progress)? {
                present.push(own);
                forms.push(form);
            }
        }
        if present.is_empty() {
            continue;
        }
        let sums = Sums::new(model, forms);
        let means: Vec<Estimate> =
            (0..present.len()).map(|mean| sums.estimate(&[(mean, 1.0)], progress)).collect::<Result<_>>()?;
        let mut latent = Vec::new();
        for (mean, &own) in present.iter().enumerate().filter(|_| model.has_own_mean()) {
            let (weights, eta) = sums.finite(mean);
            let of_scale = grid.scale_row(&[levels.held(own), by.held(cell)].concat(), progress)?;
            latent.extend(model.latent_mean((&weights, eta), &of_scale, means[mean], level, progress)?);
        }
        let pairs = match control.map(|control| present.iter().position(|&level| level == control)) {
            Some(None) => Vec::new(),
            control => comparer.compare(&sums, &means, control.flatten(), progress)?,
        };
        let contrasts = match &request.contrasts {
            Some(planned) => planned.test(&sums, &levels, &present, level, progress)?,
            None => Vec::new(),
        };
        groups.push(Group { cell, levels: present, sums, means, latent, pairs, contrasts });
    }
    if groups.is_empty() {
        bail!("the levels in `at` never occur together");
    }

    let lacks_control = |group: &&Group| control.is_some_and(|control| !group.levels.contains(&control));
    let without_control = listing(groups.iter().filter(lacks_control).map(|group| &by.labels[group.cell]), 6);
    let no_control = (!without_control.is_empty()).then(|| {
        let message = format!("the control does not occur in {without_control}, so nothing is compared there");
        Note::warning("no_control", message)
    });
    let of_contrasts = request.contrasts.iter().flat_map(|planned| planned.notes(&levels));
    let notes = grid
        .warnings(&levels)
        .into_iter()
        .chain(of_a_part(model))
        .chain(no_control)
        .chain(of_contrasts)
        .chain(model.caveats())
        .collect();
    let conditions = grid.conditions();
    Ok(Means { model, request, levels, by, groups, level, conditions, notes })
}

impl Means<'_> {
    /// The name of each planned contrast, with its weight for each level.
    pub fn contrast_weights(&self) -> Vec<(String, Vec<f64>)> {
        let all: Vec<usize> = (0..self.levels.labels.len()).collect();
        let contrasts = self.request.contrasts.iter().flat_map(|planned| planned.weights(&self.levels, &all));
        contrasts.filter_map(|(name, weights)| Some((name, weights?))).collect()
    }

    /// The offset at which the means are, if that is the same for all.
    pub fn offset(&self) -> Option<f64> {
        let mut each = self.groups.iter().flat_map(|group| group.sums.constants());
        each.next().copied().filter(|first| each.all(|offset| offset == first))
    }

    /// A group's means as numbers that are least for the one to come first.
    fn ranking(&self, group: &Group) -> Vec<f64> {
        let transform = self.model.sample.response.transforms().first();
        let is_reversed = self.model.link().is_decreasing() != transform.is_some_and(|own| own.direction < 0.0);
        let is_falling = self.request.best.is_some_and(|best| (best == Best::High) != is_reversed);
        group.means.iter().map(|mean| if is_falling { -mean.value } else { mean.value }).collect()
    }

    /// The positions of a group's means, in the order in which they are listed. Missing means come after the worst.
    fn listed(&self, group: &Group) -> Vec<usize> {
        if self.request.best.is_none() {
            return (0..group.means.len()).collect();
        }
        let mut listed = order(&self.ranking(group));
        listed.sort_by_key(|&mean| group.means[mean].value.is_nan());
        listed
    }

    /// A shared letter says that a test found no difference, so an infinite mean that was not tested gets none.
    fn letters(&self, group: &Group) -> Vec<Letters> {
        let Group { means, pairs, .. } = group;
        let mut values = self.ranking(group);
        for &Pair { levels: (a, b), .. } in pairs.iter().filter(|pair| pair.test.p_value.is_nan()) {
            if !means[a].value.is_nan() && !means[b].value.is_nan() {
                let blank = [a, b].into_iter().filter(|&level| !means[level].std_error.is_finite());
                blank.for_each(|level| values[level] = f64::NAN);
            }
        }
        letters(&values, pairs.iter().filter(|pair| pair.test.p_value < 1.0 - self.level).map(|pair| pair.levels))
    }

    /// What the means are of, if that is not the response in its own units: `logit`, or `sqrt(count)`.
    fn scale(&self) -> Option<String> {
        let response = &self.model.sample.response;
        let link = (self.model.link() != Link::Identity).then(|| self.model.link().name().to_owned());
        link.or_else(|| (!response.transforms().is_empty()).then(|| response.label.clone()))
    }

    /// Some means, each by its position in its group, and the ends of their intervals, in the response's own units.
    fn on_original_scale(&self, positions: &[(&Group, usize)]) -> [Vec<f64>; 3] {
        let means: Vec<Estimate> = positions.iter().map(|(group, mean)| group.means[*mean]).collect();
        let (lower, upper) = wald_intervals(&means, self.level).unzip();
        let (fit, se_fit) = means.iter().map(|mean| (mean.value, mean.std_error)).unzip();
        let mut original = Prediction { fit, se_fit, lower, upper, notes: Vec::new() }.inverse_link(self.model.link());
        for (row, (group, mean)) in positions.iter().enumerate() {
            if let Some(own) = group.latent.get(*mean) {
                [original.fit[row], original.lower[row], original.upper[row]] = own.with_limits;
            }
        }
        self.model.back_transform(&original)
    }
}

/// Means are on the scale of the link, which may hold only a part of the response.
fn of_a_part(model: &Model) -> Option<Note> {
    let part = model.part_on_link()?;
    let message = format!("these are means of {part}; predict() and margins() are of the whole response");
    Some(Note::warning("conditional_means", message))
}
