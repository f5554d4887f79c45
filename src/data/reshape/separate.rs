//! Splitting a column of text into several.

use std::sync::Arc;

use regex::Regex;

use super::require_distinct_names;
use super::room::require_room;
use crate::data::read::exact_number;
use crate::data::{Column, Dataset, Labels, LabelsBuilder, Rows, Schema, Values, passes};
use crate::error::{Result, counted};
use crate::progress::Progress;
use crate::report::Note;

pub enum Separator {
    Pattern(Regex),
    /// After so many characters; a negative number counts from the end.
    Places(Vec<isize>),
}

pub struct Separation {
    /// The column for each piece. A piece without one is left out.
    pub into: Vec<Option<String>>,
    pub separator: Separator,
    pub removes_source: bool,
    /// Whether columns that hold only numbers, or only TRUE and FALSE, get those types.
    pub converts: bool,
    /// Whether the last piece takes the rest of the text.
    pub merges_extra: bool,
    /// Whether it is the first columns that are missing where a text has too few pieces.
    pub fills_left: bool,
    pub warns_of_extra: bool,
    pub warns_of_few: bool,
}

impl Separation {
    fn split<'a>(&self, text: &'a str, pieces: &mut Vec<&'a str>) {
        match &self.separator {
            Separator::Pattern(pattern) if self.merges_extra => pieces.extend(pattern.splitn(text, self.into.len())),
            Separator::Pattern(pattern) => pieces.extend(pattern.split(text)),
            Separator::Places(places) => {
                let length = text.chars().count();
                let mut start = 0;
                for &place in places {
                    let place = if place < 0 { length.saturating_add_signed(place) } else { place as usize };
                    let end = text.char_indices().nth(place).map_or(text.len(), |(byte, _)| byte);
                    pieces.push(text.get(start..end).unwrap_or_default());
                    start = end;
                }
                pieces.push(&text[start..]);
            }
        }
    }
}

/// Puts the pieces of the column at `position` in its place. Each distinct text is split once.
pub fn separate(
    data: &Dataset,
    position: usize,
    how: &Separation,
    progress: &Progress,
) -> Result<(Dataset, Vec<Note>)> {
    let source = data.columns[position].load(progress)?;
    source.require_distinct_codes()?;
    let wanted = how.into.len();
    require_room(data.rows(), wanted)?;
    let texts = source.values.try_to_labels(progress)?.used_in(&Rows::All(data.rows()));
    let mut by_level: Vec<(LabelsBuilder, Vec<u32>)> = how.into.iter().map(|_| Default::default()).collect();
    let mut pieces = Vec::new();
    let counts = passes::tabulate_serial(texts.levels.len(), progress, |level| {
        pieces.clear();
        how.split(&texts.levels[level], &mut pieces);
        let skipped = if how.fills_left { wanted.saturating_sub(pieces.len()) } else { 0 };
        for (place, (builder, codes)) in by_level.iter_mut().enumerate() {
            let piece =
                place.checked_sub(skipped).and_then(|place| pieces.get(place)).filter(|piece| !piece.is_empty());
            codes.push(piece.map_or(Labels::MISSING, |piece| builder.code(piece)));
        }
        pieces.len()
    })?;

    let mut new = Vec::new();
    for (name, (builder, codes)) in how.into.iter().zip(by_level) {
        progress.check()?;
        let Some(name) = name else { continue };
        let labels = builder.finish(codes).at(&texts.codes);
        let values = how.converts.then(|| converted(&labels)).flatten().unwrap_or(Values::Text(labels));
        let schema = Schema { warnings: source.schema.warnings.clone(), ..Schema::default() };
        new.push(Column { schema: Arc::new(schema), ..Column::new(name, values) }.into());
    }
    let mut columns = data.columns.clone();
    columns.splice(position + usize::from(!how.removes_source)..position + 1, new);
    require_distinct_names(columns.iter().map(|column| column.name()))?;

    let warning = |code, is_odd: &dyn Fn(usize) -> bool, than: &str, fate: &str| {
        counts.iter().find(|&&count| is_odd(count))?;
        let mut rows =
            (0..data.rows()).filter(|&row| counts.get(texts.codes[row] as usize).is_some_and(|&n| is_odd(n)));
        let first = rows.next()?;
        let example = format!("first in row {} (\"{}\")", data.row_number(first), texts.get(first)?);
        let rows = counted(1 + rows.count(), "row");
        Some(Note::warning(code, format!("{than} than {} in {rows}, {example}: {fate}", counted(wanted, "piece"))))
    };
    let notes = [
        warning(
            "extra_pieces",
            &|n| how.warns_of_extra && n > wanted,
            "more",
            "the rest is lost; extra = \"merge\" keeps it",
        ),
        warning("few_pieces", &|n| how.warns_of_few && n < wanted, "fewer", "the last columns are missing there"),
    ];
    Ok((data.with_columns(columns), notes.into_iter().flatten().collect()))
}

/// The texts as numbers or logicals, if all of them are such.
fn converted(labels: &Labels) -> Option<Values> {
    let all = |read: fn(&str) -> Option<f64>| {
        let each = labels.levels.iter().map(|text| if text == "NA" { Some(f64::NAN) } else { read(text) });
        each.collect::<Option<Vec<f64>>>().map(|by_level| labels.spread(&by_level))
    };
    let truth = |text: &str| match text {
        "TRUE" | "true" | "T" => Some(1.0),
        "FALSE" | "false" | "F" => Some(0.0),
        _ => None,
    };
    let number = |text: &str| text.trim().parse::<f64>().ok().and_then(|_| exact_number(text));
    all(number).map(Values::Number).or_else(|| all(truth).map(Values::Logical))
}
