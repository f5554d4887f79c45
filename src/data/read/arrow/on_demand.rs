//! Large Parquet and Arrow files open from their metadata, and each column is read when it is first needed.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use polars::prelude::DataType;
use rayon::prelude::*;

use super::columnar::{Columnar, Decoded};
use super::columns::unreadable;
use super::gather::{Gathering, Part, Place};
use super::{ipc, parquet};
use crate::data::read::builder::TableBuilder;
use crate::data::read::format::Format;
use crate::data::read::guard;
use crate::data::read::options::Settings;
use crate::data::read::source::Source;
use crate::data::read::stacking::{Stack, StackedFile};
use crate::data::read::table::Reading;
use crate::data::reshape::{absent_columns, stacked_type};
use crate::data::{Column, Dataset, Rows, StoredColumn, Type};
use crate::error::{Result, counted};
use crate::num::memory;
use crate::progress::Progress;
use crate::report::Note;
use crate::{bail, error};

/// Fewer cells are read in about 50 ms, and then the report of `read` can count what is missing.
const FEWEST_CELLS: usize = 4_000_000;

/// Reads the metadata of a Parquet or an Arrow file. A library is at work, so the thread must be guarded.
pub fn part(name: &str, format: Format, source: Source<'static>, progress: &Progress) -> Result<Part> {
    let file: Box<dyn Columnar> = match format {
        Format::Parquet => Box::new(parquet::File::open(&source)?),
        _ => Box::new(ipc::File::open(&source, progress)?),
    };
    Ok(Part { name: name.into(), group_sizes: file.group_sizes()?, source: source.closed()?, file })
}

/// One file. Its columns are read at once if it is small, or if its metadata does not settle their names.
pub fn open(
    name: &str,
    format: Format,
    source: Source<'static>,
    settings: &Settings,
    progress: &Progress,
) -> Result<Reading> {
    let own_name = name.to_owned();
    let own_settings = settings.clone();
    guard::run(progress, move |progress| {
        let parts: Arc<[Part]> = Arc::new([part(&own_name, format, source, progress)?]);
        if let Some(Stack { mut data, mut files, .. }) = stack(&parts, &own_settings, progress)? {
            data.name = own_name;
            return Ok(Reading { data, notes: files.remove(0).notes, decimal_mark: '.' });
        }
        let Part { source, file, .. } = &parts[0];
        let table = source.reopened(|source| file.table(source, &own_settings, progress))?;
        table.finish(&own_name, &own_settings, progress)
    })
}

/// The files one under the other, unless they are better read at once. The thread must be guarded.
pub fn stack(parts: &Arc<[Part]>, settings: &Settings, progress: &Progress) -> Result<Option<Stack>> {
    let rows_of = |part: &Part| part.group_sizes.iter().copied().fold(0, usize::saturating_add);
    let rows = parts.iter().map(rows_of).fold(0, usize::saturating_add);
    let width = parts.iter().map(|part| part.file.fields().len()).max().unwrap_or(0);
    if rows.saturating_mul(width) < FEWEST_CELLS {
        return Ok(None);
    }
    if rows >= u32::MAX as usize {
        bail!("there are {rows} rows, and the most is {}", u32::MAX - 1);
    }
    let outline = |part: &Part| match (rows_of(part), parts.len()) {
        (0, _) => Ok(Some(Outline::default())),
        (_, 1) => Outline::new(part, settings, progress),
        _ => Outline::new(part, settings, progress).map_err(|error| error.within(&part.name)),
    };
    let outlines: Vec<Result<_>> = parts.par_iter().map(outline).collect();
    let Some(outlines) = outlines.into_iter().collect::<Result<Option<Vec<Outline>>>>()? else { return Ok(None) };
    let names: IndexSet<&str> = outlines.iter().flat_map(|own| own.columns.keys()).map(String::as_str).collect();
    let group_ends = parts.iter().flat_map(|part| &part.group_sizes).scan(0, |end, size| {
        *end += size;
        Some(*end)
    });
    let group_ends: Arc<[usize]> = group_ends.collect();
    let mut columns = Vec::new();
    for name in &names {
        let column = Arc::new(InFiles::new(name, parts, &outlines, settings, progress)?);
        let kind = column.kind;
        let read = move |rows: &Rows, progress: &Progress| column.read(rows, progress);
        columns.push(StoredColumn::on_demand(name, kind, group_ends.clone(), read));
    }
    let filled = || parts.iter().zip(&outlines).filter(|(_, outline)| !outline.columns.is_empty());
    let lacking = |name: &str| {
        Vec::from_iter(filled().filter(|(_, own)| !own.columns.contains_key(name)).map(|(part, _)| part.name.as_str()))
    };
    let notes = Vec::from_iter(absent_columns(names.iter().map(|name| (*name, lacking(name)))));
    let files =
        parts.iter().zip(&outlines).map(|(part, own)| StackedFile { rows: rows_of(part), notes: own.notes.clone() });
    Ok(Some(Stack { data: Dataset::of_stored("", rows, columns), files: files.collect(), notes }))
}

/// What reading a file would give, but for the values: it is found by reading a row of missing values of the same types.
#[derive(Default)]
struct Outline {
    columns: IndexMap<String, (Place, Column)>,
    notes: Vec<Note>,
}

impl Outline {
    /// None if a column has no name, since its values then decide whether it is kept.
    fn new(part: &Part, settings: &Settings, progress: &Progress) -> Result<Option<Outline>> {
        /// So many values tell text from other bytes.
        const INSPECTED: usize = 1000;
        let Part { source, file, group_sizes, .. } = part;
        let mut builder = TableBuilder::default();
        let mut places = Vec::new();
        for (at, field) in file.fields().iter().enumerate() {
            if let Some(holds) = unreadable(&field.dtype) {
                builder.leave_out(&field.name, holds);
                continue;
            }
            let mut example = Decoded::blank(field, file.is_factor(at));
            if *example.series.dtype() == DataType::Binary {
                let group = group_sizes.iter().position(|&size| size > 0).unwrap_or(0);
                let rows = INSPECTED.min(group_sizes[group]);
                let first = source.reopened(|source| file.decode(source, at, group, rows, progress))?.series;
                let is_bytes = |cell: Option<&[u8]>| cell.is_some_and(|bytes| str::from_utf8(bytes).is_err());
                let row = first.binary().map_err(guard::damaged)?.iter().position(is_bytes);
                example.series = row.map_or(example.series, |row| first.slice(row as i64, 1));
            }
            example.add_to(&mut builder, settings)?;
            places.extend((0..builder.width() - places.len()).map(|member| Place { field: at, member }));
        }
        let Reading { data, mut notes, .. } = builder.table(settings)?.finish("", settings, &progress.quiet())?;
        notes.extend(file.notes());
        let named = |(place, column): (Place, &Column)| (column.name.clone(), (place, column.clone()));
        let is_settled = data.columns.len() == places.len();
        Ok(is_settled.then(|| Outline { columns: places.into_iter().zip(data.loaded()).map(named).collect(), notes }))
    }
}

/// A column whose values are still in the files.
struct InFiles {
    name: String,
    kind: Type,
    parts: Arc<[Part]>,
    places: Vec<Option<Place>>,
    warnings: Vec<Note>,
    settings: Settings,
}

impl InFiles {
    fn new(
        name: &str,
        parts: &Arc<[Part]>,
        outlines: &[Outline],
        settings: &Settings,
        progress: &Progress,
    ) -> Result<InFiles> {
        let found: Vec<Option<&(Place, Column)>> = outlines.iter().map(|own| own.columns.get(name)).collect();
        let mut by_type: IndexMap<&str, Vec<(usize, Place, Type)>> = IndexMap::new();
        for (at, (place, column)) in found.iter().enumerate().filter_map(|(at, own)| Some((at, (*own)?))) {
            by_type.entry(column.values.type_name()).or_default().push((at, *place, column.values.kind()));
        }
        // A writer may give any type to a column without values, so only files with values can disagree.
        let mut places = vec![None; parts.len()];
        let mut witnesses = Vec::new();
        for alike in by_type.values() {
            for &(at, place, kind) in alike {
                if by_type.len() == 1 || has_values(&parts[at], place, settings, progress)? {
                    witnesses.push((at, kind));
                    alike.iter().for_each(|&(at, place, _)| places[at] = Some(place));
                    break;
                }
            }
        }
        witnesses.sort_by_key(|witness| witness.0);
        let kind = stacked_type(name, witnesses.iter().map(|&(at, kind)| (parts[at].name.as_str(), kind)))?;
        let kind = kind.unwrap_or(Type::Number);
        let is_text = kind == Type::Text && settings.text.iter().any(|text| text.to_lowercase() == name.to_lowercase());
        let settings = Settings { text: Vec::from_iter(is_text.then(|| name.into())), ..settings.clone() };
        let warnings = found.iter().flatten().flat_map(|(_, column)| column.schema.warnings.clone()).collect();
        Ok(InFiles { name: name.into(), kind, parts: parts.clone(), places, warnings, settings })
    }

    fn read(self: &Arc<Self>, rows: &Rows, progress: &Progress) -> Result<Column> {
        let what = || format!("the column `{}` of {}", self.name, counted(rows.len(), "row"));
        let numbers = rows.len() as f64 * if self.kind.has_labels() { 0.5 } else { 1.0 };
        memory::require(numbers, what, "read(..., sample = 1e6) takes a random sample of the rows")?;
        // The statement that needs the column has its own stages to show.
        let progress = &progress.quiet();
        let own = self.clone();
        let rows = rows.clone();
        let mut column = guard::run(progress, move |progress| {
            let settings = &Settings { progress: Arc::new(progress.quiet()), ..own.settings.clone() };
            let gathering = Gathering { parts: &own.parts, places: &own.places, rows: &rows, settings, progress };
            let mut builder = TableBuilder::default();
            builder.add(&own.name, gathering.column(own.kind)?);
            let data = builder.table(settings)?.finish(&own.name, settings, progress)?.data;
            data.loaded().next().cloned().ok_or_else(|| error!("`{}` cannot be read", own.name))
        })?;
        progress.check()?;
        self.warnings.iter().for_each(|warning| column.warn(warning));
        Ok(column)
    }
}

fn has_values(part: &Part, place: Place, settings: &Settings, progress: &Progress) -> Result<bool> {
    for (group, &rows) in part.group_sizes.iter().enumerate().filter(|(_, rows)| **rows > 0) {
        let decoded = part.source.reopened(|source| part.file.decode(source, place.field, group, rows, progress));
        let raw =
            decoded.and_then(|own| own.member(place.member, settings)).map_err(|error| error.within(&part.name))?;
        if !(0..raw.len()).all(|row| raw.is_blank(row)) {
            return Ok(true);
        }
    }
    Ok(false)
}
