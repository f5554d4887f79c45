//! Bringing in the columns of another dataset, by keys.

use std::fmt;
use std::sync::Arc;

use super::combine::{MOST_ROWS, require_room};
use crate::data::passes::{self, for_each_chunk, tabulate, tabulate_serial};
use crate::data::read::exact_number;
use crate::data::{Column, Dataset, Groups, Labels, Rows, Schema, Values};
use crate::error::{Result, counted, listing};
use crate::progress::Progress;
use crate::report::{Fact, Note};
use crate::{bail, error};

/// A row index past the end of any column, where gathering finds a missing value.
const NO_MATCH: u32 = u32::MAX;

/// A left join on pairs of key columns. A missing key matches nothing.
pub fn join(
    left: &Dataset,
    right: &Dataset,
    keys: &[(&Column, &Column)],
    multiple: bool,
    progress: &Progress,
) -> Result<(Dataset, Vec<Note>)> {
    let matching = Matching::new(left, right, keys, progress)?;
    let total = matching.total(progress)?;
    if !multiple && total > left.rows() {
        matching.refuse_repeats(progress)?;
    }
    if total > MOST_ROWS {
        bail!("the join would have {total} rows, more than the {MOST_ROWS} allowed");
    }
    require_room(total, right.columns.len() + if total == left.rows() { 0 } else { left.columns.len() })?;
    let (own, partners) = matching.pairs(total, progress)?;
    let mut joined = if total == left.rows() {
        left.clone()
    } else {
        Dataset::of_stored(&left.name, total, left.try_take(&own, progress)?.columns)
    };
    let mut notes = Schema::of_stacked(keys.iter().flat_map(|&(a, b)| [a, b])).warnings;
    let is_mixed = |a: &Column, b: &Column| matches!(a.values, Values::Number(_)) && b.values.as_labels().is_some();
    for (key, _) in keys.iter().filter(|(a, b)| is_mixed(a, b) || is_mixed(b, a)) {
        let message = format!("`{}` is text on one side only, and matches the number that it reads as", key.name);
        notes.push(Fact::MixedKeys.info(message));
    }
    for column in right.load(progress)?.into_iter().filter(|column| keys.iter().all(|(_, key)| key.name != column.name))
    {
        let mut name = column.name.clone();
        while joined.names().any(|known| known == name) {
            name += ".y";
        }
        if name != column.name {
            let message = format!("both have a column `{}`; that of {} is now `{name}`", column.name, right.name);
            notes.push(Note::info("renamed", message));
        }
        let values = column.values.gather(total, progress, |row| partners[row] as usize)?;
        joined.columns.push(Column { name, ..column.with_values(values) }.into());
    }
    let unmatched = matching.unmatched(0, "the new columns are missing there", progress)?;
    notes.extend(unmatched.map(|message| Note::warning("unmatched", message)));
    notes.extend(matching.unmatched(1, "left out", progress)?.map(|message| Note::info("unmatched", message)));
    Ok((joined, notes))
}

/// Where the `other` key holds numbers, text that reads as a number is spelled as that number is, so `007` matches 7.
fn respelled(key: &Values, other: &Values, progress: &Progress) -> Result<Values> {
    let (Some(labels), Values::Number(_)) = (key.as_labels(), other) else { return Ok(key.clone()) };
    let levels = tabulate(labels.levels.len(), progress, |code| {
        let level = &labels.levels[code];
        exact_number(level).and_then(|number| Values::from(number).text(0)).or_else(|| Some(level.clone()))
    })?;
    Ok(Values::Text(Labels::from_iter(levels).at(&labels.codes)))
}

/// The rows of both sides, grouped by their keys. The right's row numbers follow the left's.
struct Matching<'a> {
    sides: [&'a Dataset; 2],
    groups: Groups,
    /// For each group, how many of its rows are on the left, and whether they have partners.
    splits: Vec<(u32, bool)>,
}

impl<'a> Matching<'a> {
    fn new(left: &'a Dataset, right: &'a Dataset, keys: &[(&Column, &Column)], progress: &Progress) -> Result<Self> {
        let stack = |(a, b): &(&Column, &Column)| {
            a.require_distinct_codes().map_err(|error| error.within(&left.name))?;
            b.require_distinct_codes().map_err(|error| error.within(&right.name))?;
            if matches!(a.values, Values::Date(_)) != matches!(b.values, Values::Date(_)) {
                let [here, there] = [a, b].map(|key| key.values.type_phrase());
                bail!("the key `{}` is {here} on one side and {there} on the other", a.name);
            }
            let sides = [respelled(&a.values, &b.values, progress)?, respelled(&b.values, &a.values, progress)?];
            Ok(match Values::try_concatenate(&sides, progress)? {
                // The order of the groups does not matter, and a factor's levels need no sorting.
                Values::Text(labels) => Column::new(&a.name, Values::Factor(labels)),
                values => Column::new(&a.name, values),
            })
        };
        let stacked: Vec<Column> = keys.iter().map(stack).collect::<Result<_>>()?;
        let groups = Groups::new(&stacked, left.rows() + right.rows(), progress)?;
        let splits = tabulate(groups.len(), progress, |group| {
            let rows = groups.rows_of(group);
            let on_left = rows.partition_point(|&row| (row as usize) < left.rows());
            (on_left as u32, 0 < on_left && on_left < rows.len() && !groups.has_missing_key(group))
        })?;
        Ok(Matching { sides: [left, right], groups, splits })
    }

    /// The group's rows on the left and on the right.
    fn split(&self, group: usize) -> [&[u32]; 2] {
        self.groups.rows_of(group).split_at(self.splits[group].0 as usize).into()
    }

    /// The rows on the right that match this one on the left.
    fn partners(&self, row: usize) -> impl ExactSizeIterator<Item = u32> {
        let group = self.groups.of_row[row] as usize;
        let partners = if self.splits[group].1 { self.split(group)[1] } else { &[] };
        partners.iter().map(|partner| partner - self.sides[0].rows() as u32)
    }

    /// How many rows the join has.
    fn total(&self, progress: &Progress) -> Result<usize> {
        let size = |group: usize| {
            let [left, right] = self.split(group);
            left.len() * if self.splits[group].1 { right.len() } else { 1 }
        };
        let mut total = 0;
        for_each_chunk(self.groups.len(), progress, |groups| total += groups.map(size).sum::<usize>())?;
        Ok(total)
    }

    fn refuse_repeats(&self, progress: &Progress) -> Result<()> {
        let [left, right] = self.sides;
        let repeats = tabulate(left.rows(), progress, |row| self.partners(row).len() > 1)?;
        let Some(row) = repeats.iter().position(|&is_repeated| is_repeated) else { return Ok(()) };
        let rows = listing(self.partners(row).map(|partner| right.row_number(partner as usize)), 3);
        let key = self.groups.label(self.groups.of_row[row] as usize);
        Err(error!("the key {key} is repeated in {}, in rows {rows}", right.name)
            .hint("multiple = TRUE gives a row for each match"))
    }

    /// For each row of the join, its row on the left and on the right.
    fn pairs(&self, total: usize, progress: &Progress) -> Result<(Rows, Vec<u32>)> {
        if total == self.sides[0].rows() {
            let partner = |row| self.partners(row).next().unwrap_or(NO_MATCH);
            return Ok((Rows::All(total), tabulate(total, progress, partner)?));
        }
        let mut own = passes::with_capacity(total);
        let mut partners = passes::with_capacity(total);
        for row in 0..self.sides[0].rows() {
            progress.check()?;
            partners.extend(self.partners(row));
            partners.extend((partners.len() == own.len()).then_some(NO_MATCH));
            own.resize(partners.len(), row as u32);
        }
        Ok((Rows::Listed(Arc::new(own)), partners))
    }

    /// What to say of the rows of one side that have no partner, if there are any.
    fn unmatched(&self, side: usize, fate: &str, progress: &Progress) -> Result<Option<String>> {
        let mut firsts = Vec::new();
        let mut count = 0;
        tabulate_serial(self.groups.len(), progress, |group| {
            let rows = if self.splits[group].1 { &[] } else { self.split(group)[side] };
            firsts.extend(rows.first().copied());
            count += rows.len();
        })?;
        passes::sort(&mut firsts, progress, u32::cmp)?;
        // Only the keys that are listed are written out.
        let label = |row: u32| self.groups.label(self.groups.of_row[row as usize] as usize);
        let keys = listing(firsts.iter().map(|&row| fmt::from_fn(move |f| f.write_str(&label(row)))), 5);
        let rows = counted(count, "row");
        let name = &self.sides[side].name;
        Ok((count > 0).then(|| format!("no partner for {rows} of {name} ({keys}): {fate}")))
    }
}
