//! The bootstrap stability of a stepwise selection (Sauerbrei and Schumacher 1992, Statistics in Medicine 11).

use std::collections::BTreeSet;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::searched_data;
use super::space::ModelSpace;
use super::step::StepwiseSearch;
use crate::data::Rows;
use crate::error;
use crate::error::{Result, counted};
use crate::model::{Model, SearchMethod, TermSearch};
use crate::num::summary::order;
use crate::progress::Progress;
use crate::report::{Field, Format, Note, Report, Stat, Table};

pub fn stability(model: &Model, resamples: usize, seed: u64, progress: &Progress) -> Result<Report> {
    let search = model.spec.search.as_ref().map(|path| &path.search);
    let Some(search @ &TermSearch { method: SearchMethod::Stepwise(rule), .. }) = search else {
        return Err(error!("this model did not come from a stepwise search").hint("as in stability(step(m))"));
    };
    let spec = &model.spec;
    let rows = &model.sample.rows;
    if model.has_dependent_rows() {
        let instead = "the candidates of step() show how close each choice was";
        return Err(spec.parts.refusal("has rows that are not independent, so they cannot be resampled", instead));
    }
    let whole = ModelSpace::new(search, model.data(), progress)?;
    let data = searched_data(model);
    let search = &TermSearch { start: search.start.without_subset(), ..search.clone() };
    let select = |rows: &Rows| -> Result<BTreeSet<usize>> {
        let quiet = progress.quiet();
        let space = ModelSpace::new(search, &data.try_take(rows, progress)?.shared(), &quiet)?;
        Ok(StepwiseSearch::new(&space, rule)
            .run(usize::MAX, &quiet, |_| {})?
            .pop()
            .into_iter()
            .flat_map(|round| round.terms)
            .collect())
    };
    let chosen = select(rows)?;
    progress.stage("resampling", resamples);
    let resample = |index: usize| {
        let mut random = StdRng::seed_from_u64(seed.rotate_left(32) ^ index as u64);
        let terms = select(&(0..rows.len()).map(|_| rows.get(random.random_range(0..rows.len()))).collect());
        progress.advance(1).map(|()| terms)
    };
    let results: Vec<Result<BTreeSet<usize>>> = (0..resamples).into_par_iter().map(resample).collect::<Result<_>>()?;
    let selections: Vec<&BTreeSet<usize>> = results.iter().flatten().collect();
    let failure = results.iter().find_map(|result| result.as_ref().err());
    if let (Some(error), []) = (failure, &selections[..]) {
        return Err(error.clone());
    }
    let share = |test: &dyn Fn(&BTreeSet<usize>) -> bool| {
        selections.iter().filter(|terms| test(terms)).count() as f64 / selections.len() as f64
    };
    let shares: Vec<f64> = (0..whole.margins.len()).map(|term| share(&|terms| terms.contains(&term))).collect();
    let ranked = order(&shares.iter().map(|share| -share).collect::<Vec<_>>());
    let fields = [
        Field::texts("term", ranked.iter().map(|&term| whole.label(term))),
        Field::numbers("share", ranked.iter().map(|&term| shares[term])).label("selected in").format(Format::Share),
        Field::logicals("in_model", ranked.iter().map(|term| chosen.contains(term))).label("in the model"),
    ];
    let failed = |error: &crate::error::Error| {
        format!(
            "{} could not be fitted and are left out: {}",
            counted(resamples - selections.len(), "resample"),
            error.cause
        )
    };
    Ok(Report::new("Stability of the selection")
        .lead(["The same search on bootstrap samples of the rows.".into()])
        .table(Table::new("inclusion", fields))
        .stats([
            Stat::new("same_model", "share that chose the same model", share(&|terms| *terms == chosen))
                .format(Format::Decimals(3)),
            Stat::count("resamples", "resamples", selections.len()),
        ])
        .notes(failure.map(|error| Note::warning("resamples_failed", failed(error)))))
}
