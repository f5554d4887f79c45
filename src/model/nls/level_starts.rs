//! Starting values for a curve that has a parameter for each level: those of one curve for all rows, and then those of
//! each level on its own rows.

use rayon::prelude::*;

use super::MOST_ITERATIONS;
use super::marquardt::{Descent, Problem};
use super::search::Search;
use super::setup::Setup;
use crate::data::Rows;
use crate::data::eval::Scope;
use crate::error::Result;

/// A search for each level is affordable up to this many. Beyond, only a level whose descent fails gets one.
const MOST_SEARCHES: usize = 12;

/// The starts to try, the likeliest first. There are none if the curve is undefined wherever the search looked.
pub fn starts(setup: &Setup, scope: &Scope) -> Result<Vec<Vec<f64>>> {
    let progress = scope.progress;
    let ranges = setup.curve.ranges();
    let common = setup.curve.common();
    let widest = |range: &std::ops::Range<usize>| {
        setup.problem.bounds[range.clone()]
            .iter()
            .fold((f64::INFINITY, f64::NEG_INFINITY), |all, own| (all.0.min(own.0), all.1.max(own.1)))
    };
    let bounds: Vec<(f64, f64)> = ranges.iter().map(widest).collect();
    // The best descent of the common curve on some rows: from `start`, and from a search unless that is `enough`.
    let fit = |rows: &Rows,
               bounds: Vec<(f64, f64)>,
               start: Option<&[f64]>,
               enough: &(dyn Fn(&Problem, &Descent) -> bool + Sync)|
     -> Result<_> {
        let (problem, columns) = setup.on_rows(&common, bounds, rows, scope)?;
        let near = start.and_then(|start| {
            problem.descend(start.to_vec(), &problem.linear_parameters(), MOST_ITERATIONS / 10, progress)
        });
        let search = || Search::new(&common, &problem, &Scope::new(Some(&columns), scope.environment, progress)).run();
        let found =
            near.as_ref().is_none_or(|near| !enough(&problem, near)).then(search).flatten().map(|found| found.best);
        // Of two equal minima, the first keeps the signs that the other levels have.
        let is_better = |new: &Descent, old: &Descent| new.end.rss < old.end.rss * (1.0 - 1e-6);
        Ok(near
            .into_iter()
            .chain(found)
            .reduce(|old, new| if is_better(&new, &old) { new } else { old })
            .map(|best| best.end.values))
    };
    let Some(pooled) = fit(&setup.spread_rows(super::TRIAL_ROWS), bounds.clone(), None, &|_, _| false)? else {
        return Ok(Vec::new());
    };
    let mut starts = vec![
        ranges.iter().zip(&pooled).flat_map(|(range, &value)| range.clone().map(move |_| value)).collect::<Vec<f64>>(),
    ];

    if let Some(levels) = setup.curve.variables.iter().find_map(|variable| variable.levels.as_ref()) {
        let is_own = |j: usize| setup.curve.variables[j].levels.as_ref().is_some_and(|own| own.key == levels.key);
        let held: Vec<_> =
            (0..ranges.len()).map(|j| if is_own(j) { bounds[j] } else { (pooled[j], pooled[j]) }).collect();
        let mut members = vec![Vec::new(); levels.used.len()];
        let codes = levels.codes(&Scope::new(Some(&setup.columns), scope.environment, progress))?;
        codes.iter().enumerate().for_each(|(row, &level)| members[level as usize].push(row));
        let enough =
            |problem: &Problem, descent: &Descent| members.len() > MOST_SEARCHES && super::is_sound(problem, descent);
        let of_level = |rows: &Vec<usize>| {
            let some: Rows = rows.iter().copied().step_by(rows.len().div_ceil(super::TRIAL_ROWS).max(1)).collect();
            fit(&some, held.clone(), Some(&pooled), &enough)
        };
        let mut apart = starts[0].clone();
        for (level, values) in members.par_iter().map(of_level).collect::<Result<Vec<_>>>()?.into_iter().enumerate() {
            let own = values.into_iter().flatten().enumerate().filter(|(j, _)| is_own(*j));
            own.for_each(|(j, value)| apart[ranges[j].start + level] = value);
        }
        starts.insert(0, apart);
    }
    for start in &mut starts {
        start
            .iter_mut()
            .zip(&setup.problem.bounds)
            .for_each(|(value, (low, high))| *value = value.max(*low).min(*high));
    }
    Ok(starts)
}
