//! A predictor's effect as one plain sentence. Each figure in it is an average difference in the fitted response
//! between two values of the predictor, so it holds as it is said, however the fit bends between them.

mod words;

use super::held::{Held, like};
use super::interactions::{Levels, interacting, power_of_ten, round_quantiles, to_multiple};
use super::margins::{Effect, MarginsRequest, margins};
use super::typical::{two_values, typical};
use crate::data::{Column, Dataset, Rows, Values};
use crate::design::Coding;
use crate::error::Result;
use crate::model::{Link, Model};
use crate::num::summary::{range, spaced};
use crate::progress::Progress;

pub use words::{Phrase, decimals_for, to_decimals};

/// With more combinations of the interacting predictors than this, the effect is averaged over them.
const MOST_COMBINATIONS: usize = 60;
const QUARTILES: [f64; 2] = [0.25, 0.75];
/// The points along a number at which to look for turns of the fit.
const TURN_POINTS: usize = 101;

/// The effect of one predictor.
pub struct Sentence<'a> {
    model: &'a Model,
    x: &'a Column,
    change: Change,
    /// The predictors that the effect depends on.
    partners: Vec<&'a Column>,
    /// Whether the fit rises and falls along the number in a way that the clauses do not show.
    has_hidden_turns: bool,
    clauses: Vec<Clause>,
}

/// A difference, with the values of the interacting predictors at which it holds.
struct Clause {
    effect: Effect,
    held: Held,
}

/// How the predictor is changed.
#[derive(Clone, Copy, PartialEq)]
enum Change {
    /// By so much, from any value: the fit is a straight line.
    Step(f64),
    /// From one value of a number to a greater one.
    Rise,
    Level,
}

impl<'a> Sentence<'a> {
    pub fn new(model: &'a Model, x: &'a Column, progress: &Progress) -> Result<Sentence<'a>> {
        let partners = interacting(model, &x.name);
        let mut at = Vec::new();
        let mut combinations = 1;
        for partner in &partners {
            let levels = Levels::new(model, partner);
            combinations *= levels.count();
            at.push(levels.column);
            if combinations > MOST_COMBINATIONS {
                at.clear();
                break;
            }
        }
        let seen = x.values.try_take(&model.sample.rows, progress)?;
        let mut has_hidden_turns = false;
        let (change, spans) = match seen.as_numbers().filter(|_| !model.treats_as_factor(x)) {
            None => (Change::Level, vec![None]),
            Some(_) if let Some([a, b]) = two_values(model, x) => (Change::Level, vec![Some([a.min(b), a.max(b)])]),
            Some(numbers) if is_straight(model, x) => {
                let (low, high) = range(numbers);
                let finest = if low == high || numbers.iter().all(|number| number.fract() == 0.0) { 1.0 } else { 0.0 };
                let step = power_of_ten((high - low) / 2.0).max(finest);
                (Change::Step(step), vec![Some([0.0, step])])
            }
            Some(numbers) => {
                let (low, high) = range(numbers);
                let ends = match turns(model, x, (low, high), &at, progress)?[..] {
                    [turn] if partners.is_empty() => {
                        let step = power_of_ten((high - low) / 10.0);
                        let inward = [(low / step).ceil() * step, turn, (high / step).floor() * step];
                        let round = inward.map(|end| to_multiple(end, step));
                        if round[0] < round[1] && round[1] < round[2] { round.into() } else { vec![low, turn, high] }
                    }
                    ref turns => {
                        has_hidden_turns = !turns.is_empty();
                        round_quantiles(numbers, &QUARTILES)
                    }
                };
                (Change::Rise, ends.windows(2).map(|span| Some([span[0], span[1]])).collect())
            }
        };
        let mut clauses = Vec::new();
        for between in spans {
            let predictors = vec![x.name.clone()];
            let request =
                MarginsRequest { predictors, at: at.clone(), on_original_scale: true, between, ..Default::default() };
            let found = margins(model, &request, progress)?;
            let held = found.held;
            clauses.extend(found.effects.into_iter().map(|effect| Clause { held: held[effect.held].clone(), effect }));
        }
        Ok(Sentence { model, x, change, partners, has_hidden_turns, clauses })
    }
}

/// Whether the response changes by the same amount for a step of this number, wherever the step starts.
fn is_straight(model: &Model, x: &Column) -> bool {
    let Ok(design) = model.design() else { return false };
    let mut users = design.variables.iter().filter(|variable| variable.source.find_name(&x.name).is_some());
    matches!(x.values, Values::Number(_))
        && model.link() == Link::Identity
        && model.sample.response.transforms().is_empty()
        && design.offsets.iter().all(|offset| offset.find_name(&x.name).is_none())
        && users.all(|variable| variable.source.as_name().is_some() && matches!(variable.coding, Coding::Number))
}

/// Where the fit stops rising or stops falling along a number, at typical values of the other predictors. Each level
/// in `at` is also tried in turn.
fn turns(model: &Model, x: &Column, (low, high): (f64, f64), at: &[Column], progress: &Progress) -> Result<Vec<f64>> {
    /// Smaller steps than this share of the fit's size are rounding error.
    const FLAT: f64 = 1e-9;
    let along = spaced(low, high, TURN_POINTS);
    let repeated = |column: &Column, row: usize| column.take(&Rows::from_iter(std::iter::repeat_n(row, TURN_POINTS)));
    let typical = model.predictors().into_iter().map(|column| repeated(&typical(model, column), 0));
    let mut grid = Dataset::new("grid", typical.collect());
    grid.set(Column::new(&x.name, like(&x.values, along.clone())));
    let levels = at.iter().flat_map(|column| (0..column.values.len()).map(move |row| Some((column, row))));
    let mut turns = Vec::new();
    for level in std::iter::once(None).chain(levels) {
        let mut grid = grid.clone();
        level.into_iter().for_each(|(column, row)| grid.set(repeated(column, row)));
        let fit = model.fit.linearize(model, &model.scope(&grid, progress))?.predictor;
        let size = fit.iter().fold(0.0, |size, own| own.abs().max(size));
        let rises = fit.windows(2).map(|pair| pair[1] - pair[0]).zip(&along);
        let rises: Vec<(f64, &f64)> = rises.filter(|(rise, _)| rise.abs() > FLAT * size).collect();
        turns.extend(rises.windows(2).filter(|pair| pair[0].0 * pair[1].0 < 0.0).map(|pair| *pair[1].1));
    }
    Ok(turns)
}
