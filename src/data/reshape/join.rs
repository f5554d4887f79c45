//! Bringing in the columns of another dataset, by keys.

use std::fmt;
use std::sync::Arc;

use super::room::require_room;
use super::{keep, require_distinct_names};
use crate::data::passes::{self, for_each_chunk, tabulate, tabulate_serial};
use crate::data::read::exact_number;
use crate::data::{Column, Dataset, Groups, Labels, Rows, Schema, Values};
use crate::error::{ErrorKind, Result, counted, listing};
use crate::progress::Progress;
use crate::report::{Fact, Note};
use crate::{bail, error};

/// A row index past the end of any column, where gathering finds a missing value.
const NO_MATCH: u32 = u32::MAX;

/// Which rows a join keeps, besides those that match.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Join {
    Left,
    Inner,
    Right,
    Full,
    /// The rows on the left that match, with no new columns.
    Semi,
    /// The rows on the left that do not match.
    Anti,
}

pub struct Joining {
    pub how: Join,
    /// Whether a row on the left may match several on the right.
    pub multiple: bool,
    /// What a name that both sides have gets, on the left and on the right.
    pub suffixes: [String; 2],
}

pub struct Joined {
    pub data: Dataset,
    /// How many rows on the left have a partner.
    pub matched: usize,
    pub notes: Vec<Note>,
}

/// A join on pairs of key columns. A missing key matches nothing. Rows that only the right has come last.
pub fn join(
    left: &Dataset,
    right: &Dataset,
    keys: &[(&Column, &Column)],
    joining: &Joining,
    progress: &Progress,
) -> Result<Joined> {
    let matching = Matching::new(left, right, keys, progress)?;
    let (matched, pairs) = matching.counts(progress)?;
    let mut notes = Schema::of_stacked(keys.iter().flat_map(|&(a, b)| [a, b])).warnings;
    let is_mixed = |a: &Column, b: &Column| matches!(a.values, Values::Number(_)) && b.values.as_labels().is_some();
    for (key, _) in keys.iter().filter(|(a, b)| is_mixed(a, b) || is_mixed(b, a)) {
        let message = format!("`{}` is text on one side only, and matches the number that it reads as", key.name);
        notes.push(Fact::MixedKeys.info(message));
    }
    let how = joining.how;
    match how {
        Join::Inner | Join::Semi if matched == 0 => {
            bail!("no rows are left: none of {} has a partner in {}", left.name, right.name)
        }
        Join::Anti if matched == left.rows() => {
            let error = error!("no rows are left: each row of {} has a partner in {}", left.name, right.name);
            return Err(error.kind(ErrorKind::AllMatched));
        }
        Join::Semi | Join::Anti => {
            let rows = Rows::keeping(left.rows(), |row| matching.has_partner(row) == (how == Join::Semi));
            let step = format!("{} in {}", if how == Join::Semi { "matched" } else { "unmatched" }, right.name);
            return Ok(Joined { data: keep(left, &rows, &step, progress)?, matched, notes });
        }
        _ if pairs > matched && !joining.multiple => matching.refuse_repeats(progress)?,
        _ => {}
    }

    let keeps = [matches!(how, Join::Left | Join::Full), matches!(how, Join::Right | Join::Full)];
    let extra = Rows::keeping(if keeps[1] { right.rows() } else { 0 }, |row| !matching.has_partner(left.rows() + row));
    let from_left = pairs + if keeps[0] { left.rows() - matched } else { 0 };
    let total = from_left + extra.len();
    require_room(total, right.columns.len() + if total == left.rows() { 0 } else { left.columns.len() })?;
    let (own, mut partners) = matching.pairs(keeps[0], pairs > matched, progress)?;
    partners.extend(extra.iter().map(|row| row as u32));
    let mut data = match extra.is_empty() {
        true if pairs == matched => keep(left, &own, &format!("matched in {}", right.name), progress)?,
        true => Dataset::of_stored(&left.name, total, left.try_take(&own, progress)?.columns),
        false => {
            let lengthened = |column: &Column| match keys.iter().find(|(key, _)| key.name == column.name) {
                Some((_, other)) => {
                    let sides = [column.values.try_take(&own, progress)?, other.values.try_take(&extra, progress)?];
                    Values::try_concatenate(&sides, progress)
                }
                None => {
                    column.values.gather(total, progress, |row| if row < from_left { own.get(row) } else { usize::MAX })
                }
            };
            let columns = left.load(progress)?.into_iter().map(|column| Ok(column.with_values(lengthened(column)?)));
            Dataset::new(&left.name, columns.collect::<Result<_>>()?)
        }
    };
    let mut shared = Vec::new();
    for column in right.load(progress)?.into_iter().filter(|column| keys.iter().all(|(_, key)| key.name != column.name))
    {
        let mut name = column.name.clone();
        if let Some(clash) = left.names().position(|known| known == name) {
            let is_key = keys.iter().any(|(key, _)| key.name == name);
            if !is_key {
                data.columns[clash] = data.columns[clash].renamed(&format!("{name}{}", joining.suffixes[0]));
            }
            name += &joining.suffixes[1];
        }
        while data.names().any(|known| known == name) && !joining.suffixes[1].is_empty() {
            name += &joining.suffixes[1];
        }
        shared.extend((name != column.name).then(|| format!("`{}`", column.name)));
        let values = column.values.gather(total, progress, |row| partners[row] as usize)?;
        data.columns.push(Column { name, ..column.with_values(values) }.into());
    }
    require_distinct_names(data.names())?;
    let message = format!("both have {}, hence the suffix", listing(&shared, 4));
    notes.extend((!shared.is_empty()).then(|| Note::info("renamed", message)));
    let fate = if keeps[0] { "the new columns are missing there" } else { "left out" };
    notes.extend(matching.unmatched(0, fate, progress)?.map(|message| Note::warning("unmatched", message)));
    let fate = if keeps[1] { "added at the end" } else { "left out" };
    notes.extend(matching.unmatched(1, fate, progress)?.map(|message| Note::info("unmatched", message)));
    Ok(Joined { data, matched, notes })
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

    /// Whether a row of either side matches any on the other.
    fn has_partner(&self, row: usize) -> bool {
        self.splits[self.groups.of_row[row] as usize].1
    }

    /// How many rows on the left have a partner, and how many pairs of rows match.
    fn counts(&self, progress: &Progress) -> Result<(usize, usize)> {
        let mut matched = 0;
        let mut pairs = 0;
        for_each_chunk(self.groups.len(), progress, |groups| {
            for [left, right] in groups.filter(|&group| self.splits[group].1).map(|group| self.split(group)) {
                matched += left.len();
                pairs += left.len() * right.len();
            }
        })?;
        Ok((matched, pairs))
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

    /// For each row of the join that comes from the left, its row there and on the right.
    fn pairs(&self, keeps_unmatched: bool, has_repeats: bool, progress: &Progress) -> Result<(Rows, Vec<u32>)> {
        let kept = Rows::keeping(self.sides[0].rows(), |row| keeps_unmatched || self.has_partner(row));
        if !has_repeats {
            let partners = tabulate(kept.len(), progress, |at| self.partners(kept.get(at)).next().unwrap_or(NO_MATCH))?;
            return Ok((kept, partners));
        }
        let mut own = Vec::new();
        let mut partners = Vec::new();
        for row in kept.iter() {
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
