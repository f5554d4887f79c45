//! The levels of the absorbed factors in each row of a fit.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use crate::data::eval::Scope;
use crate::data::{Column, Labels, Ranks, Rows, reshape};
use crate::design::factor_keys;
use crate::error;
use crate::error::Result;
use crate::lang::Expr;
use crate::progress::Progress;

/// For each factor, its level in each row.
pub type Codes = Vec<Arc<Vec<u32>>>;

#[derive(Clone)]
pub struct Factor {
    pub written: Expr,
    /// What is evaluated on new rows, with any statistics of the data made constants.
    pub sources: Vec<Expr>,
    /// The key columns, with a row for each level.
    keys: Vec<Column>,
    pub codes: Arc<Vec<u32>>,
    /// For each level, 0 if it has rows in the fit. The effect of a level that has left is infinite, or unknown (NaN).
    pub limits: Vec<f64>,
    /// Where the levels lie in a vector over those of all factors, in which the largest factor comes first.
    pub place: Range<usize>,
}

impl Factor {
    fn new(written: &Expr, sources: Vec<Expr>, keys: &[Column], rows: &Rows, progress: &Progress) -> Result<Factor> {
        let keys: Vec<Column> = keys.iter().map(|key| key.try_take(rows, progress)).collect::<Result<_>>()?;
        keys.iter().try_for_each(Column::require_distinct_codes)?;
        let mut ranks = Ranks::new(&keys[0].values, progress)?;
        for key in &keys[1..] {
            ranks = ranks.then(&Ranks::new(&key.values, progress)?, progress)?;
        }
        let mut by_rank = vec![Labels::MISSING; ranks.count];
        (0..).zip(&ranks.of_row).for_each(|(row, &rank)| by_rank[rank as usize] = row);
        // Replaces a row of each rank by the number of its level. An unused rank makes no level.
        let mut examples = Vec::new();
        for entry in by_rank.iter_mut().filter(|row| **row != Labels::MISSING) {
            examples.push(*entry);
            *entry = examples.len() as u32 - 1;
        }
        ranks.of_row.iter_mut().for_each(|rank| *rank = by_rank[*rank as usize]);
        let examples = Rows::Listed(examples.into());
        Ok(Factor {
            written: written.detached(),
            sources,
            keys: keys.iter().map(|key| key.try_take(&examples, progress)).collect::<Result<_>>()?,
            codes: ranks.of_row.into(),
            limits: vec![0.0; examples.len()],
            place: 0..examples.len(),
        })
    }

    /// The levels that have rows in the fit.
    pub fn levels(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.limits.len()).filter(|&level| self.limits[level] == 0.0)
    }

    pub fn name(&self) -> String {
        self.written.as_name().map_or_else(|| self.written.to_string(), String::from)
    }

    pub fn label(&self, level: usize) -> String {
        let texts = self.keys.iter().filter_map(|key| key.values.text(level));
        texts.reduce(|left, right| format!("{left}:{right}")).unwrap_or_default()
    }

    /// Whether each level lies within one of some groups of the rows.
    pub fn is_nested_in(&self, group_of: &[u32]) -> bool {
        let mut groups = vec![0; self.limits.len()];
        self.codes.iter().zip(group_of).for_each(|(&level, &group)| groups[level as usize] = group);
        self.codes.iter().zip(group_of).all(|(&level, &group)| groups[level as usize] == group)
    }

    /// The level in each row of other data, or [`Labels::MISSING`].
    pub fn code(&self, scope: &Scope) -> Result<Arc<Vec<u32>>> {
        let (mut known, mut given) = (Vec::new(), Vec::new());
        for (key, source) in self.keys.iter().zip(&self.sources) {
            let own = key.values.try_to_labels(scope.progress)?;
            let labels = scope.column(source)?.try_to_labels(scope.progress)?;
            given.push((labels.recode(own.levels.clone()), labels));
            known.push(own);
        }
        let of_level = |level: usize| known.iter().map(|key| key.codes[level]).collect::<Vec<u32>>();
        let levels: HashMap<Vec<u32>, u32> = (0..self.limits.len()).map(of_level).zip(0..).collect();
        let mut cell = vec![0; given.len()];
        let level_in = |row: usize| {
            cell.iter_mut().zip(&given).for_each(|(code, (recoded, _))| *code = recoded.codes[row]);
            if let Some(&level) = levels.get(&cell) {
                return scope.progress.check().map(|()| level);
            }
            match given.iter().map(|(_, labels)| labels.get(row)).collect::<Option<Vec<_>>>() {
                None => Ok(Labels::MISSING),
                Some(texts) => {
                    let error = error!("the model has not seen the level \"{}\" of `{}`", texts.join(":"), self.name());
                    Err(error.hint("an absorbed factor has effects only for its own levels; lmer() predicts new ones"))
                }
            }
        };
        Ok(Arc::new((0..scope.rows()).map(level_in).collect::<Result<_>>()?))
    }

    /// The number of sets of levels that no row links, in this factor and another together (by union and find).
    fn components_with(&self, other: &Factor) -> usize {
        let shift = self.limits.len() as u32;
        let mut parents = Vec::from_iter(0..shift + other.limits.len() as u32);
        let root = |parents: &mut [u32], mut node: u32| {
            while parents[node as usize] != node {
                parents[node as usize] = parents[parents[node as usize] as usize];
                node = parents[node as usize];
            }
            node
        };
        let mut count = self.levels().count() + other.levels().count();
        for (&a, &b) in self.codes.iter().zip(other.codes.iter()) {
            let (a, b) = (root(&mut parents, a), root(&mut parents, shift + b));
            parents[a.min(b) as usize] = a.max(b);
            count -= usize::from(a != b);
            if count == 1 {
                break;
            }
        }
        count
    }
}

/// The absorbed factors, in the order of the formula.
pub struct Factors {
    pub all: Vec<Factor>,
    largest: usize,
    /// The rows in the order of the largest factor's levels, if there are several factors.
    order: Vec<u32>,
    /// Where each of those levels ends in `order`.
    ends: Vec<u32>,
    /// For each other factor, its levels in that order, numbered on from one factor to the next.
    pub sorted_others: Vec<Vec<u32>>,
}

impl Factor {
    pub fn learn(written: &[Expr], rows: &Rows, scope: &Scope) -> Result<Vec<Factor>> {
        let evaluate = |factor: &Expr| -> Result<(Vec<Expr>, Vec<Column>)> {
            let key = |key: &Expr| Ok((scope.freeze(key)?.detached(), reshape::named_values(key, scope)?));
            factor_keys(factor).into_iter().map(key).collect()
        };
        let evaluated: Vec<_> = written.iter().map(evaluate).collect::<Result<_>>()?;
        let progress = scope.progress;
        let each = written.par_iter().zip(evaluated);
        each.map(|(written, (sources, keys))| Factor::new(written, sources, &keys, rows, progress)).collect()
    }

    /// Keeps some rows. A level that loses all of its own, and has no limit yet, becomes unknown.
    pub fn keep(&mut self, kept: &Rows) {
        self.codes = kept.pick(&self.codes);
        let mut is_used = vec![false; self.limits.len()];
        self.codes.iter().for_each(|&level| is_used[level as usize] = true);
        let emptied = self.limits.iter_mut().zip(is_used).filter(|(limit, is_used)| **limit == 0.0 && !is_used);
        emptied.for_each(|(limit, _)| *limit = f64::NAN);
    }
}

impl Factors {
    pub fn new(mut all: Vec<Factor>, progress: &Progress) -> Result<Factors> {
        let largest = (0..all.len()).rev().max_by_key(|&index| all[index].limits.len()).unwrap_or(0);
        let mut end = 0;
        for index in std::iter::once(largest).chain((0..all.len()).filter(|&index| index != largest)) {
            all[index].place = end..end + all[index].limits.len();
            end = all[index].place.end;
        }
        let ranks = || Ranks { of_row: all[largest].codes.to_vec(), count: all[largest].limits.len() };
        let (order, ends) = if all.len() > 1 { ranks().sorted(progress)? } else { Default::default() };
        let factors = Factors { all, largest, order, ends, sorted_others: Vec::new() };
        let numbered = |factor: &Factor| {
            let start = (factor.place.start - factors.largest().place.end) as u32;
            factors.sorted(&factor.codes).into_iter().map(|level| start + level).collect()
        };
        let sorted_others = factors.others().map(numbered).collect();
        Ok(Factors { sorted_others, ..factors })
    }

    pub fn largest(&self) -> &Factor {
        &self.all[self.largest]
    }

    pub fn others(&self) -> impl Iterator<Item = &Factor> + Clone {
        self.all.iter().enumerate().filter(|(index, _)| *index != self.largest).map(|(_, factor)| factor)
    }

    /// The length of a vector over all levels.
    pub fn size(&self) -> usize {
        self.all.iter().map(|factor| factor.place.len()).sum()
    }

    pub fn codes(&self) -> Codes {
        self.all.iter().map(|factor| factor.codes.clone()).collect()
    }

    /// A value for each row, in the order of the largest factor's levels. A loop that does nothing else can wait for many
    /// scattered rows at once.
    pub fn sorted<T: Copy + Send + Sync>(&self, values: &[T]) -> Vec<T> {
        const SERIAL_ROWS: usize = 16_384;
        self.order.par_iter().with_min_len(SERIAL_ROWS).map(|&row| values[row as usize]).collect()
    }

    /// Where a level of the largest factor lies among sorted values.
    pub fn span_of(&self, level: usize) -> Range<usize> {
        let end = |level: usize| self.ends.get(level).map_or(0, |&end| end as usize);
        level.checked_sub(1).map_or(0, end)..end(level)
    }

    /// `out += sign D effects` on the rows from `first` on, where `D` has the indicators of the levels in `codes`.
    pub fn add_effects(&self, codes: &Codes, first: usize, sign: f64, effects: &[f64], out: &mut [f64]) {
        for (factor, codes) in self.all.iter().zip(codes) {
            let effects = &effects[factor.place.clone()];
            for (out, &level) in out.iter_mut().zip(&codes[first..]) {
                *out += sign * effects.get(level as usize).copied().unwrap_or(f64::NAN);
            }
        }
    }

    /// The rank of the indicators as pairs of factors show it, which is exact for two factors and never too small
    /// (Abowd, Creecy and Kramarz 2002, Computing person and firm effects using linked longitudinal data).
    pub fn pairwise_rank(&self) -> usize {
        let mut factors: Vec<&Factor> = self.all.iter().collect();
        factors.sort_by_key(|factor| std::cmp::Reverse(factor.limits.len()));
        let added = |(index, factor): (usize, &&Factor)| {
            let redundant = factors[..index].iter().map(|earlier| earlier.components_with(factor)).max();
            factor.levels().count() - redundant.unwrap_or(0)
        };
        factors.iter().enumerate().map(added).sum()
    }
}
