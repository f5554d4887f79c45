//! Choosing rows by their place, their rank or chance, within groups; and the first of rows that are equal.

use rand::rngs::StdRng;
use rand::seq::index;
use rand::{RngExt, SeedableRng};

use super::room::require_room;
use crate::data::classes::Classes;
use crate::data::passes::{self, tabulate};
use crate::data::ranks::{Ranks, key};
use crate::data::{Dataset, Groups, Rows, Values};
use crate::error::Result;
use crate::progress::Progress;
use crate::{bail, error};

/// How many rows of each group to take. A negative size says how many to leave.
#[derive(Clone, Copy)]
pub enum Size {
    Count(f64),
    Share(f64),
}

impl Size {
    /// The number asked of a group of `rows`, which may be more than it has.
    fn of(self, rows: usize) -> usize {
        let asked = match self {
            Size::Count(count) => count,
            Size::Share(share) => share * rows as f64,
        };
        (if asked < 0.0 { (rows as f64 + asked).ceil() } else { asked.floor() }) as usize
    }
}

pub enum Slice {
    Head(Size),
    Tail(Size),
    /// Positions from 0, in the order wanted. Those past the end are ignored.
    At(Vec<usize>),
    /// All but these positions, which are sorted.
    Without(Vec<usize>),
    /// A slice of its own for each group.
    Each(Vec<Slice>),
    /// The rows with the least or the greatest values, in that order. Missing values come last.
    Extreme {
        values: Values,
        size: Size,
        greatest: bool,
        with_ties: bool,
        skips_missing: bool,
    },
    Sample {
        size: Size,
        replace: bool,
        seed: u64,
    },
}

impl Slice {
    /// R's positions, which count from 1: those to keep, or with a minus sign those to leave out. Zero is ignored.
    pub fn of_positions(positions: &[f64]) -> Result<Slice> {
        if let Some(odd) = positions.iter().find(|position| !position.is_nan() && position.fract() != 0.0) {
            bail!("a position is a whole number, and {odd} is not");
        }
        let signed = |sign: f64| {
            let own = positions.iter().filter(move |&&position| sign * position > 0.0);
            Vec::from_iter(own.map(|position| position.abs() as usize - 1))
        };
        match (signed(1.0), signed(-1.0)) {
            (kept, unwanted) if unwanted.is_empty() => Ok(Slice::At(kept)),
            (kept, mut unwanted) if kept.is_empty() => {
                unwanted.sort_unstable();
                Ok(Slice::Without(unwanted))
            }
            _ => bail!("positions to keep and positions to leave out cannot be mixed"),
        }
    }

    /// The chosen rows, group after group in order of appearance.
    pub fn rows(&self, data: &Dataset, groups: Option<&Groups>, progress: &Progress) -> Result<Rows> {
        let everything: Vec<u32> = if groups.is_some() { Vec::new() } else { (0..data.rows() as u32).collect() };
        let mut members: Vec<&[u32]> = match groups {
            Some(groups) => tabulate(groups.len(), progress, |group| groups.rows_of(group))?,
            None => vec![&everything],
        };
        passes::sort(&mut members, progress, |a, b| a.first().cmp(&b.first()))?;
        let own = |rows: &[u32]| match (self, groups) {
            (Slice::Each(each), Some(groups)) => &each[groups.of_row[rows[0] as usize] as usize],
            _ => self,
        };
        let repeatable = |rows: &&[u32]| match own(rows) {
            Slice::At(positions) => positions.iter().filter(|&&position| position < rows.len()).count(),
            Slice::Sample { size, replace: true, .. } => size.of(rows.len()),
            _ => 0,
        };
        require_room(
            passes::until_cancelled(members.iter(), progress).map(repeatable).fold(0, usize::saturating_add),
            data.columns.len(),
        )?;
        let keys = match self {
            Slice::Extreme { values, greatest, .. } => sort_keys(values, *greatest, progress)?,
            _ => Vec::new(),
        };
        let mut random = StdRng::seed_from_u64(if let Slice::Sample { seed, .. } = self { *seed } else { 0 });
        let mut chosen = Vec::new();
        for rows in members {
            progress.check()?;
            let count = |size: &Size| size.of(rows.len()).min(rows.len());
            match own(rows) {
                Slice::Each(_) => bail!("a slice for each group needs groups"),
                Slice::Head(size) => chosen.extend_from_slice(&rows[..count(size)]),
                Slice::Tail(size) => chosen.extend_from_slice(&rows[rows.len() - count(size)..]),
                Slice::At(positions) => chosen.extend(positions.iter().filter_map(|&position| rows.get(position))),
                Slice::Without(positions) => {
                    let kept =
                        rows.iter().enumerate().filter(|(position, _)| positions.binary_search(position).is_err());
                    chosen.extend(kept.map(|(_, row)| row));
                }
                Slice::Extreme { size, with_ties, skips_missing, .. } => {
                    let least = least(rows, &keys, count(size), *with_ties, progress)?.into_iter();
                    chosen.extend(least.filter(|&(key, _)| !(*skips_missing && key == MISSING)).map(|(_, row)| row));
                }
                Slice::Sample { size, replace: true, .. } => {
                    let draws = passes::until_cancelled(0..size.of(rows.len()), progress);
                    chosen.extend(draws.map(|_| rows[random.random_range(0..rows.len())]));
                }
                Slice::Sample { size, .. } => {
                    chosen.extend(index::sample(&mut random, rows.len(), count(size)).iter().map(|place| rows[place]));
                }
            }
        }
        progress.check().map(|()| Rows::Listed(chosen.into()))
    }
}

/// The sort key of a missing value, which comes last in either direction.
const MISSING: u64 = u64::MAX;

fn sort_keys(values: &Values, descending: bool, progress: &Progress) -> Result<Vec<u64>> {
    let sign = if descending { -1.0 } else { 1.0 };
    if let Some(numbers) = values.as_numbers() {
        return Ok(passes::map(numbers, |number| key(sign * number)));
    }
    let ranks = Ranks::new(values, progress)?.of_row;
    tabulate(
        ranks.len(),
        progress,
        |row| if values.is_missing(row) { MISSING } else { key(sign * f64::from(ranks[row])) },
    )
}

/// The `count` rows with the least keys, in order, each with its key.
fn least(rows: &[u32], keys: &[u64], count: usize, with_ties: bool, progress: &Progress) -> Result<Vec<(u64, u32)>> {
    let Some(last) = count.checked_sub(1) else { return Ok(Vec::new()) };
    let mut keyed: Vec<(u64, u32)> = rows.iter().map(|&row| (keys[row as usize], row)).collect();
    let cut = *keyed.select_nth_unstable(last).1;
    keyed.retain(|own| *own <= cut || (with_ties && own.0 == cut.0));
    passes::sort(&mut keyed, progress, Ord::cmp)?;
    Ok(keyed)
}

/// The first row of each combination of values that these columns have.
pub fn distinct_rows(data: &Dataset, keys: &[usize], progress: &Progress) -> Result<Rows> {
    let columns = keys.iter().map(|&key| data.columns[key].load(progress)).collect::<Result<Vec<_>>>()?;
    Ok(Classes::new(columns.iter().map(|column| &column.values), data.rows(), progress)?.firsts)
}

/// The chosen `rows`, which `step` names among the filters. If one is taken twice, all are numbered afresh.
pub fn keep(data: &Dataset, rows: &Rows, step: &str, progress: &Progress) -> Result<Dataset> {
    if rows.is_empty() {
        return Err(error!("no rows are left by {step}"));
    }
    let mut kept = data.try_take(rows, progress)?;
    let mut is_taken = vec![false; data.rows()];
    if rows.iter().any(|row| std::mem::replace(&mut is_taken[row], true)) {
        kept = Dataset { filters: kept.filters, ..Dataset::of_stored(&data.name, rows.len(), kept.columns) };
    }
    kept.filters.extend(is_taken.contains(&false).then(|| step.into()));
    Ok(kept)
}
