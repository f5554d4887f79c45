//! Chosen rows of one column, from the groups of rows of many files, each decoded straight into its place.

use std::sync::{Arc, Mutex, PoisonError};

use polars::prelude::{DataType, IdxCa, PlSmallStr};
use rayon::prelude::*;

use super::columnar::{Columnar, Decoded};
use super::columns::write_doubles;
use crate::data::passes::zeros;
use crate::data::read::cells::{Raw, Texts};
use crate::data::read::guard::damaged;
use crate::data::read::numbers::parse_number;
use crate::data::read::options::Settings;
use crate::data::read::source::ClosedSource;
use crate::data::read::table::as_text;
use crate::data::{Labels, LabelsBuilder, Rows, Type, Values};
use crate::error::Result;
use crate::progress::Progress;

/// A file of which only the metadata has been read.
pub struct Part {
    pub name: String,
    pub source: ClosedSource,
    pub file: Box<dyn Columnar>,
    pub group_sizes: Vec<usize>,
}

/// Where a file keeps a column: in which field, and as which of its members if the field is nested.
#[derive(Clone, Copy)]
pub struct Place {
    pub field: usize,
    pub member: usize,
}

/// A column of files that are stacked. One without a place in a file is missing there.
pub struct Gathering<'a> {
    pub parts: &'a [Part],
    pub places: &'a [Option<Place>],
    /// In rising order, and none twice.
    pub rows: &'a Rows,
    pub settings: &'a Settings,
    pub progress: &'a Progress,
}

/// The rows that are wanted of one group.
struct Piece<'a> {
    part: &'a Part,
    place: Option<Place>,
    group: usize,
    /// The group's first row among those of all the files.
    start: usize,
    count: usize,
    /// None if the rows are the group's first.
    listed: Option<&'a [u32]>,
}

/// What a piece's codes stand for.
struct Coded {
    labels: Labels,
    has_given_order: bool,
    has_rising_levels: bool,
}

impl Gathering<'_> {
    pub fn column(&self, kind: Type) -> Result<Raw> {
        let numbers = match kind {
            Type::Text => return Ok(Raw::Declared(Values::Text(self.labels(false)?), Vec::new())),
            Type::Factor => return Ok(Raw::Declared(Values::Factor(self.labels(true)?), Vec::new())),
            _ => self.numbers()?,
        };
        Ok(match (numbers, kind) {
            (Some(days), Type::Date) => Raw::Declared(Values::Date(Arc::new(days)), Vec::new()),
            (Some(truths), Type::Logical) => Raw::Declared(Values::Logical(Arc::new(truths)), Vec::new()),
            (Some(numbers), _) => Raw::Numbers(numbers),
            (None, _) => {
                let labels = self.labels(false)?;
                let mut digits = Texts::default();
                (0..labels.codes.len()).for_each(|row| digits.push(labels.get(row).unwrap_or_default()));
                Raw::Texts(digits)
            }
        })
    }

    /// None if some are integers that a double cannot hold.
    fn numbers(&self) -> Result<Option<Vec<f64>>> {
        let mut numbers = zeros(self.rows.len());
        let are_exact = self.fill(&mut numbers, f64::NAN, |decoded, place, out| {
            if matches!(decoded.series.dtype(), DataType::Float64 | DataType::Float32 | DataType::Int32) {
                return write_doubles(&decoded.series, out).map(|()| true).map_err(damaged);
            }
            match decoded.member(place.member, self.settings)? {
                Raw::Numbers(own) => out.copy_from_slice(&own),
                Raw::Declared(Values::Number(own) | Values::Logical(own) | Values::Date(own), _) => {
                    out.copy_from_slice(&own)
                }
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        Ok((!are_exact.contains(&Some(false))).then_some(numbers))
    }

    fn labels(&self, is_factor: bool) -> Result<Labels> {
        let mut codes = zeros(self.rows.len());
        let coded = self.fill(&mut codes, Labels::MISSING, |decoded, place, out| {
            let labels = as_text(decoded.member(place.member, self.settings)?, self.settings)?.values.to_labels();
            out.copy_from_slice(&labels.codes);
            Ok(Coded {
                labels: Labels { codes: Arc::default(), ..labels },
                has_given_order: decoded.levels.as_ref().is_some_and(|levels| !levels.is_empty()),
                has_rising_levels: decoded.has_rising_levels,
            })
        })?;
        let mut builder = LabelsBuilder::default();
        let mut recodings = Vec::new();
        for own in &coded {
            self.progress.check()?;
            let levels = own.iter().flat_map(|own| own.labels.levels.iter());
            recodings.push(Vec::from_iter(levels.map(|level| builder.code(level))));
        }
        split(&mut codes, &self.pieces()).into_par_iter().zip(recodings).for_each(|(codes, new)| {
            codes.iter_mut().for_each(|code| *code = new.get(*code as usize).copied().unwrap_or(Labels::MISSING))
        });
        let labels = builder.finish(codes);
        let filled = || coded.iter().flatten().filter(|own| !own.labels.levels.is_empty());
        if !is_factor {
            Ok(labels)
        } else if filled().all(|own| own.has_rising_levels) {
            let mut levels = labels.levels.to_vec();
            let value = |level: &str| parse_number(level).unwrap_or(f64::NAN);
            levels.sort_by(|a, b| value(a).total_cmp(&value(b)));
            Ok(labels.recode(levels.into()).with_order(filled().all(|own| own.labels.is_ordered)))
        } else if filled().all(|own| own.has_given_order) {
            let is_ordered = filled().all(|own| own.labels.is_ordered && own.labels.levels == labels.levels);
            Ok(labels.with_order(is_ordered))
        } else {
            labels.try_sorted(self.progress)
        }
    }

    /// Has `write` fill each piece's share of `all`. A piece of a file that lacks the column is filled with `gap`.
    fn fill<T: Copy + Send + Sync, R: Send>(
        &self,
        all: &mut [T],
        gap: T,
        write: impl Fn(&Decoded, Place, &mut [T]) -> Result<R> + Sync,
    ) -> Result<Vec<Option<R>>> {
        let pieces = self.pieces();
        self.progress.stage("", all.len());
        let fill = |(piece, out): (&Piece, &mut [T])| {
            self.progress.advance(piece.count)?;
            let Some(place) = piece.place else {
                out.fill(gap);
                return Ok(None);
            };
            let written = piece.decode(place, self.progress).and_then(|decoded| write(&decoded, place, out));
            written.map(Some).map_err(|error| error.within(&piece.part.name))
        };
        // A thread that waits for polars' own threads takes up other tasks meanwhile. With only a task for each thread,
        // it cannot so pile up open files and decoded groups.
        let queue = Mutex::new(pieces.iter().zip(split(all, &pieces)).enumerate());
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = |_| Vec::from_iter(std::iter::from_fn(&next).map(|(at, piece)| (at, fill(piece))));
        let mut filled: Vec<_> = (0..rayon::current_num_threads()).into_par_iter().flat_map_iter(work).collect();
        filled.sort_unstable_by_key(|(at, _)| *at);
        filled.into_iter().map(|(_, outcome)| outcome).collect()
    }

    fn pieces(&self) -> Vec<Piece<'_>> {
        let mut pieces = Vec::new();
        let mut start = 0;
        for (part, &place) in self.parts.iter().zip(self.places) {
            for (group, &size) in part.group_sizes.iter().enumerate() {
                let (count, listed) = match self.rows {
                    Rows::All(count) => (count.saturating_sub(start).min(size), None),
                    Rows::Listed(rows) => {
                        let before = |end: usize| rows.partition_point(|&row| (row as usize) < end);
                        let own = &rows[before(start)..before(start + size)];
                        (own.len(), Some(own).filter(|own| own.len() < size))
                    }
                };
                pieces.extend((count > 0).then_some(Piece { part, place, group, start, count, listed }));
                start += size;
            }
        }
        pieces
    }
}

impl Piece<'_> {
    fn decode(&self, place: Place, progress: &Progress) -> Result<Decoded> {
        let Part { source, file, .. } = self.part;
        let reach = self.listed.and_then(<[u32]>::last).map_or(self.count, |&last| last as usize + 1 - self.start);
        let decoded = source.reopened(|source| file.decode(source, place.field, self.group, reach, progress))?;
        if decoded.series.len() < reach {
            return Err(damaged(format!("`{}` has too few rows", decoded.series.name())));
        }
        let series = match self.listed {
            None => decoded.series.slice(0, self.count),
            Some(rows) => {
                let within = rows.iter().map(|row| row - self.start as u32).collect();
                decoded.series.take(&IdxCa::from_vec(PlSmallStr::EMPTY, within)).map_err(damaged)?
            }
        };
        Ok(Decoded { series, ..decoded })
    }
}

fn split<'a, T>(mut all: &'a mut [T], pieces: &[Piece]) -> Vec<&'a mut [T]> {
    pieces.iter().filter_map(|piece| all.split_off_mut(..piece.count)).collect()
}
