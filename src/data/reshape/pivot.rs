//! Turning columns into rows, and rows into columns.

use std::sync::Arc;

use super::require_distinct_names;
use super::room::{MOST_ROWS, require_room};
use crate::data::classes::Classes;
use crate::data::passes::{blocks, tabulate};
use crate::data::ranks::Ranks;
use crate::data::{Column, Dataset, Labels, Rows, Schema, Values, passes};
use crate::error::{Error, Result, counted, listing};
use crate::progress::Progress;
use crate::{bail, error};

/// More new columns than this come from taking measurements for names.
const MOST_COLUMNS: usize = 100_000;
/// The source of a cell for which there is no row.
const ABSENT: u32 = u32::MAX;

/// Stacks the `chosen` columns: each row becomes one for each of them.
pub fn pivot_longer(
    data: &Dataset,
    chosen: &[usize],
    names_to: &str,
    values_to: &str,
    progress: &Progress,
) -> Result<Dataset> {
    let stacked = chosen.iter().map(|&position| data.columns[position].load(progress)).collect::<Result<Vec<_>>>()?;
    let rows = data.rows();
    let count = stacked.len();
    if count == 0 || rows * count > MOST_ROWS {
        bail!(
            "{} of {rows} rows cannot be stacked: the result must have from 1 to {MOST_ROWS} rows",
            counted(count, "column")
        );
    }
    require_room(rows * count, data.columns.len().saturating_sub(count) + 2)?;
    let kind = |column: &Column| column.values.as_labels().map_or(column.values.type_name(), |_| "text");
    let mut typed = stacked.iter().filter(|column| !column.values.is_all_missing());
    if let Some(first) = typed.next()
        && let Some(other) = typed.find(|other| kind(other) != kind(first))
    {
        let [a, b] = [first, other].map(|column| format!("`{}` is {}", column.name, column.values.type_phrase()));
        return Err(error!("{a} and {b}, so they cannot share a column").hint("convert one, as with as.numeric()"));
    }
    let length = rows * count;
    let width = count as u32;
    let repeated = Rows::Listed(Arc::new(tabulate(length, progress, |index| index as u32 / width)?));
    let kept = data.columns.iter().enumerate().filter(|(position, _)| !chosen.contains(position));
    let mut columns = data
        .with_columns(kept.map(|(_, column)| column.clone()).collect::<Vec<_>>())
        .try_take(&repeated, progress)?
        .columns;
    let names = stacked.iter().map(|column| column.name.clone()).collect();
    let names = Labels::new(tabulate(length, progress, |index| index as u32 % width)?, names);
    let values = Values::try_concatenate(&Vec::from_iter(stacked.iter().map(|c| c.values.clone())), progress)?;
    let values = values.gather(length, progress, |index| names.codes[index] as usize * rows + repeated.get(index))?;
    let label = stacked[0]
        .schema
        .label
        .clone()
        .filter(|_| stacked.iter().all(|own| own.schema.label == stacked[0].schema.label));
    let schema = Arc::new(Schema { label, ..Schema::of_stacked(stacked) });
    columns.extend(
        [Column::new(names_to, Values::Text(names)), Column { schema, ..Column::new(values_to, values) }]
            .map(Into::into),
    );
    let long = Dataset::of_stored(format!("{} long", data.name), length, columns);
    require_distinct_names(long.names())?;
    Ok(long)
}

/// The part that each column plays in a wide table, by position, and how the new columns are named.
pub struct Widening {
    pub ids: Vec<usize>,
    pub names_from: Vec<usize>,
    pub values_from: Vec<usize>,
    /// For each of `values_from`, the single value of the cells that no row gives.
    pub fills: Vec<Option<Values>>,
    pub prefix: String,
    pub separator: String,
    /// Whether the new columns are in the order of their levels, or else of their appearance.
    pub sorts_names: bool,
}

/// A row for each combination of the ids, in order of appearance, and a column for each of the names.
pub fn pivot_wider(data: &Dataset, how: &Widening, progress: &Progress) -> Result<Dataset> {
    let at = |positions: &[usize]| {
        positions.iter().map(|&position| data.columns[position].load(progress)).collect::<Result<Vec<_>>>()
    };
    let ids = at(&how.ids)?;
    let namers = at(&how.names_from)?;
    ids.iter().chain(&namers).try_for_each(|column| column.require_distinct_codes())?;
    let down = Classes::new(ids.iter().map(|column| &column.values), data.rows(), progress)?;
    let mut each = namers.iter().map(|column| Ranks::new(&column.values, progress));
    let first = each.next().ok_or_else(|| error!("`names_from` names no column"))??;
    let ranks = each.try_fold(first, |outer, inner| outer.then(&inner?, progress))?;
    let across = Classes::of_ranks(&ranks, progress)?;
    let rows = down.firsts.len();
    let width = across.firsts.len();
    if width * how.values_from.len() > MOST_COLUMNS {
        let error = error!("there would be {} new columns, more than {MOST_COLUMNS}", width * how.values_from.len());
        return Err(error.hint("`names_from` should hold a few names, and `values_from` the measurements"));
    }
    require_room(rows, ids.len() + width * how.values_from.len() + width / 2)?;

    let mut sources = vec![ABSENT; rows * width];
    for chunk in blocks(data.rows(), passes::CHUNK_LENGTH) {
        progress.check()?;
        for row in chunk {
            let source = &mut sources[across.of_row[row] as usize * rows + down.of_row[row] as usize];
            if *source != ABSENT {
                return Err(two_values(data, [*source as usize, row], ids.iter().chain(&namers).copied()));
            }
            *source = row as u32;
        }
    }

    let mut order = Vec::from_iter(0..width);
    if how.sorts_names {
        order.sort_by_key(|&class| ranks.of_row[across.firsts.get(class)]);
    }
    let mut columns = ids.iter().map(|column| column.try_take(&down.firsts, progress)).collect::<Result<Vec<_>>>()?;
    for (source, fill) in at(&how.values_from)?.into_iter().zip(&how.fills) {
        let values = fill.as_ref().map_or(Ok(source.values.clone()), |fill| with_fill(source, fill, progress))?;
        let stem = if how.values_from.len() > 1 { format!("{}{}", source.name, how.separator) } else { String::new() };
        for &class in &order {
            let texts = Vec::from_iter(namers.iter().map(|column| text_or_na(column, across.firsts.get(class))));
            let name = format!("{}{}", how.prefix, texts.join(&how.separator));
            let own = &sources[class * rows..][..rows];
            // The fill, if there is one, stands just past the data.
            let cells = values.gather(rows, progress, |row| (own[row] as usize).min(data.rows()))?;
            let label = source.schema.label.as_ref().map(|label| format!("{label}, {name}"));
            let schema = Arc::new(Schema { label, ..Schema::of_stacked([source]) });
            columns.push(Column { schema, ..Column::new(format!("{stem}{name}"), cells) });
        }
    }
    let wide = Dataset::new(format!("{} wide", data.name), columns);
    require_distinct_names(wide.names()).map_err(|error| error.hint("`names_prefix` sets the new names apart"))?;
    Ok(wide)
}

fn text_or_na(column: &Column, row: usize) -> String {
    column.values.text(row).unwrap_or_else(|| "NA".into())
}

fn two_values<'a>(data: &Dataset, rows: [usize; 2], keys: impl Iterator<Item = &'a Column>) -> Error {
    let cell = listing(keys.map(|key| format!("{} = {}", key.name, text_or_na(key, rows[0]))), usize::MAX);
    let [first, second] = rows.map(|row| data.row_number(row));
    error!("rows {first} and {second} both give a value for the cell with {cell}")
        .hint("keep a column that tells them apart, or summarize() them first")
}

/// The column's values with `fill` after them, which must be of their type.
fn with_fill(column: &Column, fill: &Values, progress: &Progress) -> Result<Values> {
    let fill = match (&column.values, fill) {
        (own, _) if fill.is_all_missing() => return Ok(own.clone()),
        (Values::Number(_), Values::Number(_) | Values::Logical(_))
        | (Values::Logical(_), Values::Logical(_) | Values::Number(_))
        | (Values::Text(_), Values::Text(_)) => fill.clone(),
        (Values::Factor(_), Values::Text(labels)) => Values::Factor(labels.clone()),
        (Values::Date(_), Values::Date(_) | Values::Text(_)) => fill.clone().text_as_dates()?,
        (own, _) => bail!("`values_fill` is {}, but `{}` is {}", fill.type_phrase(), column.name, own.type_phrase()),
    };
    Values::try_concatenate(&[column.values.clone(), fill], progress)
}
