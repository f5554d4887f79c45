//! The predictor whose effect is wanted: how it is varied, and the part of the model's predictor that then changes.

use std::sync::Arc;

use super::shifts::Shifts;
use crate::analysis::held::{like, value_text};
use crate::data::{Column, Dataset, Rows, Values};
use crate::design::{Coding, Design};
use crate::error::Result;
use crate::lang::{Expr, Node, Op};
use crate::model::{Linearized, Model};
use crate::num::summary::{range, variance};
use crate::num::vector::add_scaled;
use crate::progress::Progress;

/// The step of a central difference, as a share of the number's scale. Its truncation error is about the square of this,
/// and its rounding error the precision of a double over this.
const STEP: f64 = 1e-5;
/// The column that holds the number after a step. No column of a dataset has an empty name.
const MOVED: &str = "";
/// Functions that are flat between jumps.
const STEP_FUNCTIONS: [&str; 16] = [
    "floor",
    "ceiling",
    "round",
    "trunc",
    "sign",
    "as.integer",
    "cut",
    "between",
    "year",
    "month",
    "day",
    "yday",
    "wday",
    "isoweek",
    "hour",
    "floor_date",
];
/// A function of a number that takes no more values than this stands for classes.
const MOST_CLASSES: usize = 12;

pub(super) struct Focus<'a> {
    model: &'a Model,
    pub column: &'a Column,
    /// What the table calls the predictor.
    pub term: String,
    pub variation: Variation,
    /// The terms that use the column. `None` for a curve, all of which may change.
    part: Option<Arc<Design>>,
    /// Whether the predictor also jumps along the number, which a slope does not show.
    pub has_jumps: bool,
    /// For each setting, the part's value and its gradient, where those are the same in every row.
    pub uniform: Option<Vec<(f64, Vec<f64>)>>,
    pub factored: Option<Factored>,
    pub shifts: Option<Shifts>,
}

/// A factor's terms as its codes times columns that do not depend on it. Under the identity link, one average of those
/// columns then serves all the levels.
pub(super) struct Factored {
    part: Arc<Design>,
    variable: usize,
    pub others: Arc<Design>,
}

impl Factored {
    /// The mean row of the factor's terms at a level, from the mean row of `others`.
    pub fn at_level(&self, level: usize, others: &[f64]) -> Vec<f64> {
        self.part.with_level(self.variable, level, others)
    }
}

pub(super) enum Variation {
    /// The predictor is linear in the number, so its slope is its rise from 0 to 1.
    Linear,
    /// A central difference. Where no value is negative, the step also stays small beside the value itself, or beside
    /// `least_positive` at zero, as a logarithm needs.
    Curved { step: f64, least_positive: Option<f64> },
    /// Each level's label, and a value of the column that gives it. The first is the reference.
    Levels(Vec<String>, Values),
}

/// The part of the predictor at one level, or its slope, on some rows.
pub(super) enum Part<'a> {
    Uniform(f64, &'a [f64]),
    AtLevel(Linearized),
    Slope { above: Linearized, below: Linearized, widths: Vec<f64> },
}

impl<'a> Focus<'a> {
    pub fn new(
        model: &'a Model,
        column: &'a Column,
        between: Option<[f64; 2]>,
        progress: &Progress,
    ) -> Result<Focus<'a>> {
        let name = column.name.as_str();
        let seen = column.values.try_take(&model.sample.rows, progress)?;
        let part = model.design().ok().map(|design| design.part_using(name, Expr::clone));
        let mut focus = Focus {
            model,
            column,
            term: name.into(),
            variation: Variation::Linear,
            part,
            has_jumps: false,
            uniform: None,
            factored: None,
            shifts: None,
        };
        let is_quantity = |numbers: &&Arc<Vec<f64>>| {
            let is_indicator = numbers.iter().all(|&x| x == 0.0 || x == 1.0) && range(numbers) == (0.0, 1.0);
            !model.treats_as_factor(column) && !is_indicator
        };
        match seen.as_numbers().filter(is_quantity) {
            _ if let Some(ends) = between => {
                let labels = ends.map(|end| value_text(&like(&seen, vec![end])));
                focus.variation = Variation::Levels(labels.into(), like(&seen, ends.into()));
            }
            Some(numbers) => focus.vary_number(numbers, progress)?,
            None => focus.variation = focus.levels(&seen, &seen, progress)?,
        }
        let is_alone = focus.sources().all(|source| source.names().iter().all(|&used| used == name || used == MOVED));
        if focus.part.is_some() && is_alone && !matches!(focus.variation, Variation::Curved { .. }) {
            let row = Dataset::new("row", vec![Column::new(name, seen.take(&Rows::All(1)))]);
            let at_setting = |setting: usize| {
                let part = focus.evaluate(setting, &row, progress)?;
                let mut gradient = vec![0.0; model.estimates.names.len()];
                part.add_gradient(&[1.0], &mut gradient, progress)?;
                Ok((part.value(0), gradient))
            };
            focus.uniform = Some((0..focus.settings()).map(at_setting).collect::<Result<_>>()?);
        }
        focus.factored = focus.factored().filter(|_| focus.uniform.is_none());
        let uniform = focus.uniform.as_ref().filter(|_| model.has_only_finite_predictions() && !model.has_own_mean());
        focus.shifts = uniform.and_then(|levels| Shifts::new(levels, model.link()));
        Ok(focus)
    }

    fn factored(&self) -> Option<Factored> {
        let name = self.column.name.as_str();
        let part = self.part.clone().filter(|part| part.offsets.is_empty())?;
        let Variation::Levels(labels, _) = &self.variation else { return None };
        let mut users = part.variables.iter().enumerate().filter(|(_, own)| own.source.find_name(name).is_some());
        let (variable, own) = users.next().filter(|_| users.next().is_none())?;
        let is_the_factor = own.source.names() == [name] && own.levels().is_some_and(|levels| **levels == *labels);
        is_the_factor.then(|| Factored { others: part.without_factor(variable), variable, part: part.clone() })
    }

    /// What the part evaluates.
    pub fn sources(&self) -> impl Iterator<Item = &Expr> {
        self.part.iter().flat_map(|part| part.variables.iter().map(|variable| &variable.source).chain(&part.offsets))
    }

    /// The levels that `classes` has on the sample, each with a value of the column, which is `seen` there.
    fn levels(&self, classes: &Values, seen: &Values, progress: &Progress) -> Result<Variation> {
        let labels = classes.try_to_factor(progress)?.used_in(&Rows::All(classes.len()));
        let firsts = labels.first_rows();
        let mut order: Vec<usize> = (0..firsts.len()).collect();
        let mut names = labels.levels.to_vec();
        // The formula may order the levels anew, as `relevel` does, or rename them.
        let mut variables = self.part.iter().flat_map(|part| &part.variables);
        let name = self.column.name.as_str();
        if let Some(variable) =
            variables.find(|variable| variable.levels().is_some() && variable.source.names() == [name])
            && let Some(own) = variable.levels().filter(|own| own.len() == names.len())
        {
            let examples = Dataset::new("levels", vec![Column::new(name, seen.take(&firsts))]);
            let coded = self.model.scope(&examples, progress).labels(&variable.source)?.recode(own.clone());
            order.sort_by_key(|&level| coded.codes[level]);
            names = order.iter().map(|&level| coded.get(level).unwrap_or(&names[level]).to_owned()).collect();
        }
        Ok(Variation::Levels(names, seen.take(&order.iter().map(|&level| firsts.get(level)).collect())))
    }

    fn vary_number(&mut self, numbers: &Arc<Vec<f64>>, progress: &Progress) -> Result<()> {
        let name = self.column.name.as_str();
        let Some(part) = self.part.clone() else {
            self.variation = Variation::curved(numbers);
            return Ok(());
        };
        let moving = part.part_using(name, |source| moved(source, name));
        let users: Vec<_> =
            part.variables.iter().filter(|variable| variable.source.find_name(name).is_some()).collect();
        let is_bare = |source: &Expr| source.as_name() == Some(name);
        let is_linear = part.offsets.is_empty()
            && matches!(users[..], [only] if is_bare(&only.source) && matches!(only.coding, Coding::Number));
        self.part = Some(moving);
        let has_jumps = self.sources().any(|source| source.find_name(name).is_some());
        self.has_jumps = has_jumps;
        if !is_linear {
            self.variation = Variation::curved(numbers);
        }
        // A number that only sorts the rows into classes, as in `cut(x, 3)`, has their differences and no slope.
        if let ([only], false) = (&users[..], self.has_slope())
            && only.source.names().iter().all(|&used| used == name)
        {
            let seen = like(&self.column.values, numbers.to_vec());
            let rows = Dataset::new("sample", vec![Column::new(name, seen.clone())]);
            let levels = self.levels(&self.model.scope(&rows, progress).column(&only.source)?, &seen, progress)?;
            if only.levels().is_some() || matches!(&levels, Variation::Levels(all, _) if all.len() <= MOST_CLASSES) {
                self.variation = levels;
                self.term.clone_from(&only.label);
                self.part = Some(part.clone());
                self.has_jumps = false;
            }
        }
        Ok(())
    }

    /// False for a number along which the predictor is flat between jumps.
    pub fn has_slope(&self) -> bool {
        let moves_zeros = self.model.spec.parts.zero.iter().any(|terms| terms.find_name(&self.column.name).is_some());
        self.part.is_none() || moves_zeros || self.sources().any(|source| source.find_name(MOVED).is_some())
    }

    /// How many averages the effects need: one for each level, or the slope's.
    pub fn settings(&self) -> usize {
        if let Variation::Levels(labels, _) = &self.variation { labels.len() } else { 1 }
    }

    /// Zeroes the entries of the coefficients whose terms use the column.
    pub fn clear_own(&self, gradient: &mut [f64]) {
        match &self.part {
            Some(part) => part.columns.iter().for_each(|columns| gradient[columns.clone()].fill(0.0)),
            None => gradient.fill(0.0),
        }
    }

    /// The part of the predictor that uses the column, on `rows` as they are.
    pub fn linearize(&self, rows: &Dataset, progress: &Progress) -> Result<Linearized> {
        let scope = self.model.scope(rows, progress);
        match &self.part {
            Some(part) => Linearized::of_design(part, &self.model.estimates.solution, &scope),
            None => self.model.fit.linearize(self.model, &scope),
        }
    }

    /// `rows` with the column at one of its levels.
    pub fn at_level(&self, level: usize, rows: &Dataset) -> Dataset {
        let mut rows = rows.clone();
        if let Variation::Levels(_, values) = &self.variation {
            rows.set(Column::new(&self.column.name, values.take(&std::iter::repeat_n(level, rows.rows()).collect())));
        }
        rows
    }

    /// The rows at a level, or a step to each side along the number, with the factors that turn a sum over them into the
    /// average at that level, or the average slope.
    pub fn differences(
        &self,
        setting: usize,
        rows: &Dataset,
        shares: &[f64],
        progress: &Progress,
    ) -> Result<Vec<(Dataset, Vec<f64>)>> {
        if let Variation::Levels(..) = self.variation {
            return Ok(vec![(self.at_level(setting, rows), shares.to_vec())]);
        }
        let (low, high) = self.column.values.as_numbers().map_or((0.0, 1.0), |numbers| range(numbers));
        let x = self.model.scope(rows, progress).number_column(&Expr::name(&self.column.name))?;
        // The step stays small beside a positive value, as a logarithm needs.
        let step = |x: f64| {
            STEP * if high == low {
                1.0
            } else if low > 0.0 {
                (high - low).min(10.0 * x.abs().max(low))
            } else {
                high - low
            }
        };
        let side = |sign: f64| {
            let mut moved = rows.clone();
            moved.set(Column::new(
                &self.column.name,
                like(&self.column.values, x.iter().map(|&x| x + sign * step(x)).collect()),
            ));
            (moved, x.iter().zip(shares).map(|(&x, share)| sign * share / (2.0 * step(x))).collect())
        };
        Ok(vec![side(1.0), side(-1.0)])
    }

    pub fn evaluate(&self, setting: usize, rows: &Dataset, progress: &Progress) -> Result<Part<'_>> {
        if let Some(uniform) = &self.uniform {
            return Ok(Part::Uniform(uniform[setting].0, &uniform[setting].1));
        }
        let (below, above): (Vec<f64>, Vec<f64>) = match self.variation {
            Variation::Levels(..) => return self.linearize(&self.at_level(setting, rows), progress).map(Part::AtLevel),
            Variation::Linear => (vec![0.0; rows.rows()], vec![1.0; rows.rows()]),
            Variation::Curved { step, least_positive } => {
                let step_at = |x: f64| least_positive.map_or(step, |least| step.min(10.0 * STEP * x.abs().max(least)));
                let x = self.model.scope(rows, progress).number_column(&Expr::name(&self.column.name))?;
                x.iter().map(|&x| (x - step_at(x), x + step_at(x))).unzip()
            }
        };
        let widths = above.iter().zip(&below).map(|(above, below)| above - below).collect();
        let at = |x: Vec<f64>| {
            let mut rows = rows.clone();
            let name = if self.part.is_some() { MOVED } else { &self.column.name };
            rows.set(Column::new(name, like(&self.column.values, x)));
            self.linearize(&rows, progress)
        };
        Ok(Part::Slope { above: at(above)?, below: at(below)?, widths })
    }
}

impl Variation {
    fn curved(numbers: &[f64]) -> Variation {
        let spread = Some(variance(numbers).sqrt()).filter(|&spread| spread > 0.0).unwrap_or(1.0);
        let least = numbers.iter().filter(|&&x| x != 0.0).fold(f64::INFINITY, |least, &x| least.min(x));
        Variation::Curved { step: STEP * spread, least_positive: (least > 0.0).then_some(least) }
    }
}

/// `source` with the moved number in the place of the column `name`, except where a step could cross a jump.
fn moved(source: &Expr, name: &str) -> Expr {
    source.replace(&|part| match &part.node {
        Node::Name(own) if own == name => Some(Expr::name(MOVED)),
        Node::Call(function, _) if STEP_FUNCTIONS.contains(&function.as_str()) => Some(part.clone()),
        Node::Binary(op, ..) if !matches!(op, Op::Add | Op::Subtract | Op::Multiply | Op::Divide | Op::Power) => {
            Some(part.clone())
        }
        _ => None,
    })
}

impl Part<'_> {
    pub fn value(&self, row: usize) -> f64 {
        match self {
            Part::Uniform(value, _) => *value,
            Part::AtLevel(part) => part.predictor[row],
            Part::Slope { above, below, widths } => (above.predictor[row] - below.predictor[row]) / widths[row],
        }
    }

    /// Adds each row's derivatives by the coefficients, times its factor, to `sum`.
    pub fn add_gradient(&self, factors: &[f64], sum: &mut [f64], progress: &Progress) -> Result<()> {
        let total = |part: &Linearized, factors: &[f64]| {
            let zeros = || vec![0.0; part.gradient.layout().width];
            let parts =
                part.gradient.fold(1, progress, zeros, |sum, block| block.add_rows(&factors[block.rows.clone()], sum));
            parts.map(|mut parts| parts.swap_remove(0))
        };
        match self {
            Part::Uniform(_, gradient) => add_scaled(sum, crate::num::summary::sum(factors), gradient),
            Part::AtLevel(part) => add_scaled(sum, 1.0, &total(part, factors)?),
            Part::Slope { above, below, widths } => {
                let factors: Vec<f64> = factors.iter().zip(widths).map(|(factor, width)| factor / width).collect();
                let mut rise = total(above, &factors)?;
                add_scaled(&mut rise, -1.0, &total(below, &factors)?);
                add_scaled(sum, 1.0, &rise);
            }
        }
        Ok(())
    }
}
