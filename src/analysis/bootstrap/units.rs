//! What the bootstrap draws: rows, the groups of a column, or the outermost of a fit's random groups and subjects.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::data::Groups;
use crate::design::RandomTerm;
use crate::error;
use crate::error::Result;
use crate::lang::Expr;
use crate::model::{Model, StandardErrors, group_rows};
use crate::progress::Progress;

pub struct Units {
    /// The clusters of the sample's rows. With none, each row is a unit.
    pub clusters: Option<Groups>,
    /// The keys of the clusters.
    pub keys: Vec<Expr>,
    /// The unit of each row of the sample.
    pub of_row: Vec<u32>,
    pub count: usize,
}

/// The groups that these keys make of the sample's rows.
pub(super) fn groups_of(model: &Model, keys: &[Expr], progress: &Progress) -> Result<Groups> {
    group_rows(keys, &model.sample.rows, &model.scope(model.data(), progress))
}

/// The model's random terms, each with its groups.
pub(super) fn random_terms(model: &Model, progress: &Progress) -> Result<Vec<(RandomTerm, Groups)>> {
    let Some(matrix) = model.fit.matrix() else { return Ok(Vec::new()) };
    let terms = matrix.design.formula.random_terms(&model.scope(model.data(), progress))?;
    terms.into_iter().map(|term| groups_of(model, &term.keys, progress).map(|groups| (term, groups))).collect()
}

/// Whether each of the `inner` groups lies within one unit.
pub(super) fn is_nested(inner: &Groups, unit_of_row: &[u32]) -> bool {
    let firsts = inner.first_rows();
    inner.of_row.iter().zip(unit_of_row).all(|(&group, &unit)| unit_of_row[firsts.get(group as usize)] == unit)
}

impl Units {
    /// The groups of `cluster`, or else the units that the model itself takes as independent.
    pub fn new(model: &Model, cluster: &[Expr], progress: &Progress) -> Result<Units> {
        let parts = &model.spec.parts;
        if parts.covariance.is_some() || parts.correlation.as_ref().is_some_and(|own| own.subject.is_empty()) {
            let why = "has correlated errors, which resampling would pull apart";
            return Err(parts.refusal(why, "confint() and estimate() give intervals that allow for them"));
        }
        let subjects =
            parts.correlation.iter().map(|own| Ok((own.subject.clone(), groups_of(model, &own.subject, progress)?)));
        let subjects: Vec<(Vec<Expr>, Groups)> = subjects.collect::<Result<_>>()?;
        let choose = "say which groups are independent, with cluster =";
        let is_serial = parts.has_robust_errors()
            && !matches!(parts.standard_errors, StandardErrors::Robust(_) | StandardErrors::Clustered(_));
        let keys = match parts.cluster().map(Expr::items).as_deref() {
            _ if !cluster.is_empty() => cluster.to_vec(),
            Some(&[only]) => vec![only.clone()],
            Some(_) => return Err(parts.refusal("is clustered in two ways, and only one can be resampled", choose)),
            None if is_serial => {
                return Err(parts.refusal("allows for autocorrelation, which resampling rows would lose", choose));
            }
            None if parts.has_random_terms || !subjects.is_empty() => {
                let terms = random_terms(model, progress)?;
                let random = terms.iter().map(|(term, groups)| (&term.keys, groups));
                let all: Vec<_> = random.chain(subjects.iter().map(|(keys, groups)| (keys, groups))).collect();
                let holds_all = |outer: &Groups| all.iter().all(|(_, inner)| is_nested(inner, &outer.of_row));
                let outermost = all.iter().find(|(_, groups)| holds_all(groups));
                let crossed = || parts.refusal("has crossed groups, none of which holds the others", choose);
                outermost.ok_or_else(crossed)?.0.clone()
            }
            None => {
                let count = model.sample.len();
                return Ok(Units { clusters: None, keys: Vec::new(), of_row: (0..count as u32).collect(), count });
            }
        };
        let clusters = groups_of(model, &keys, progress)?;
        if let Some(group) = (0..clusters.len()).find(|&group| clusters.has_missing_key(group)) {
            let row = model.data().row_number(model.sample.rows.get(clusters.rows_of(group)[0] as usize));
            return Err(
                error!("the cluster `{}` is missing in row {row}", clusters.name()).hint("drop_na() and fit again")
            );
        }
        if let Some((_, own)) = subjects.iter().find(|(_, own)| !is_nested(own, &clusters.of_row)) {
            let error = error!("resampling `{}` would pull apart the series of one `{}`", clusters.name(), own.name());
            return Err(error.hint("leave out `cluster`, or name groups that hold whole series"));
        }
        if clusters.len() < 2 {
            return Err(error!("`{}` has only one group, so there is nothing to resample", clusters.name()));
        }
        Ok(Units { of_row: clusters.of_row.clone(), count: clusters.len(), clusters: Some(clusters), keys })
    }

    /// The units of one resample. Each has its own stream of random numbers, so no thread's order matters.
    pub(super) fn draw(&self, seed: u64, resample: usize) -> impl Iterator<Item = usize> {
        let mut random = StdRng::seed_from_u64(seed.rotate_left(32) ^ resample as u64);
        let count = self.count as u32;
        (0..count).map(move |_| random.random_range(0..count) as usize)
    }

    /// How many times each row of the sample is among the drawn units.
    pub(super) fn counts(&self, drawn: impl Iterator<Item = usize>) -> Vec<f32> {
        let mut counts = vec![0.0; self.count];
        drawn.for_each(|unit| counts[unit] += 1.0);
        if self.clusters.is_none() { counts } else { self.of_row.iter().map(|&unit| counts[unit as usize]).collect() }
    }

    /// The rows of the drawn units, as positions in the sample, each with the number of the draw that brought it.
    pub(super) fn rows(&self, drawn: impl Iterator<Item = usize>) -> Vec<(usize, usize)> {
        match &self.clusters {
            Some(all) => {
                drawn.enumerate().flat_map(|(draw, unit)| all.members(unit).map(move |row| (row, draw))).collect()
            }
            None => drawn.zip(0..).collect(),
        }
    }
}
