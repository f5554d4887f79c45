//! A table of counts, as the tests of independence and of fit take it.

use super::verdict::dropped;
use crate::analysis::overview::long_table;
use crate::bail;
use crate::data::{Column, Groups};
use crate::error::{Result, listing};
use crate::lang::rounded_text;
use crate::num::summary::greatest;
use crate::progress::Progress;
use crate::report::{Field, Format, Note, Report, Table};

const MOST_CELLS: usize = 1_000_000;
/// Counts above this are not those of independent items.
const MOST_COUNT: f64 = 1e10;
/// A cross table with more columns than this is easier to read as a list.
const MOST_ACROSS: usize = 8;

#[derive(Clone)]
pub struct Margin {
    pub name: String,
    pub levels: Vec<String>,
}

/// Counts by one classification, as a single column, or by two.
#[derive(Clone)]
pub struct Contingency {
    pub down: Margin,
    pub across: Option<Margin>,
    /// Row by row.
    pub counts: Vec<usize>,
    pub(super) notes: Vec<Note>,
}

impl Margin {
    pub fn numbered(name: &str, count: usize) -> Margin {
        Margin { name: name.into(), levels: (1..=count).map(|level| level.to_string()).collect() }
    }

    pub(super) fn level(&self, index: usize) -> String {
        format!("{} {}", self.name, self.levels[index])
    }
}

fn whole(count: f64) -> Result<usize> {
    if !((0.0..=MOST_COUNT).contains(&count) && count.fract() == 0.0) {
        let count = if count.is_nan() { "a missing value".into() } else { rounded_text(count, 6) };
        bail!(
            "a count is a whole number from 0 to 10 billion, not {count}: the test needs counts, not shares or means"
        );
    }
    Ok(count as usize)
}

impl Contingency {
    pub fn of_counts(down: Margin, across: Option<Margin>, counts: &[f64]) -> Result<Contingency> {
        let counts = counts.iter().map(|&count| whole(count)).collect::<Result<_>>()?;
        Ok(Contingency { down, across, counts, notes: Vec::new() })
    }

    /// Tabulates one column or two, where each row stands for one item or for its `frequency`. Rows with a missing value
    /// are left out.
    pub fn of_columns(columns: &[Column], frequency: Option<&[f64]>, progress: &Progress) -> Result<Contingency> {
        let rows = columns[0].values.len();
        if let Some(other) = columns.iter().find(|column| column.values.len() != rows) {
            bail!("{} has {rows} values and {} has {}", columns[0].name, other.name, other.values.len());
        }
        let groups = columns.chunks(1).map(|column| Groups::new(column, rows, progress)).collect::<Result<Vec<_>>>()?;
        // The group of the missing values is the last.
        let known = |groups: &Groups| (0..groups.len()).filter(|&group| !groups.has_missing_key(group)).count();
        let sizes: Vec<usize> = groups.iter().map(known).collect();
        if sizes.iter().product::<usize>() > MOST_CELLS {
            bail!("a table of {} levels would have more than {MOST_CELLS} cells", listing(&sizes, 2));
        }
        let mut counts = vec![0; sizes.iter().product()];
        let mut missing = 0;
        for row in 0..rows {
            let cell = groups.iter().zip(&sizes).try_fold(0, |cell, (groups, &size)| {
                Some(groups.of_row[row] as usize).filter(|&level| level < size).map(|level| cell * size + level)
            });
            match (cell, frequency.map_or(1.0, |frequency| frequency[row])) {
                (Some(cell), count) if !count.is_nan() => counts[cell] += whole(count)?,
                _ => missing += 1,
            }
        }
        let margin = |at: usize| Margin {
            name: groups[at].name(),
            levels: (0..sizes[at]).map(|level| groups[at].label(level)).collect(),
        };
        let across = (groups.len() > 1).then(|| margin(1));
        Ok(Contingency { down: margin(0), across, counts, notes: Vec::from_iter(dropped(missing, "row")) })
    }

    pub fn width(&self) -> usize {
        self.across.as_ref().map_or(1, |across| across.levels.len())
    }

    /// The table of two classifications, without the rows and columns that are all zero.
    pub(super) fn crossed(&self) -> Result<Crossed> {
        let Some(across) = &self.across else { bail!("this test needs two columns, or a table of two") };
        let width = self.width();
        let mut totals = [vec![0; self.down.levels.len()], vec![0; width]];
        for (cell, count) in self.counts.iter().enumerate() {
            totals[0][cell / width] += count;
            totals[1][cell % width] += count;
        }
        let counts = self
            .counts
            .iter()
            .enumerate()
            .filter(|(cell, _)| totals[0][cell / width] > 0 && totals[1][cell % width] > 0);
        let counts = counts.map(|(_, &count)| count).collect();
        let mut empty = Vec::new();
        let mut used = |margin: &Margin, totals: &[usize]| {
            let (kept, gone): (Vec<usize>, Vec<usize>) = (0..totals.len()).partition(|&level| totals[level] > 0);
            empty.extend(gone.into_iter().map(|level| margin.level(level)));
            if kept.len() < 2 {
                bail!(
                    "a test of independence needs two levels of {} with counts, and it has {}",
                    margin.name,
                    kept.len()
                );
            }
            Ok(Margin {
                name: margin.name.clone(),
                levels: kept.iter().map(|&level| margin.levels[level].clone()).collect(),
            })
        };
        let down = used(&self.down, &totals[0])?;
        let across = used(across, &totals[1])?;
        let empty = (!empty.is_empty())
            .then(|| Note::info("empty_levels", format!("left out, having no counts: {}", listing(empty, 6))));
        let [rows, columns] = totals.map(|totals| totals.into_iter().filter(|&total| total > 0).collect::<Vec<_>>());
        let total = rows.iter().sum();
        Ok(Crossed {
            down,
            across,
            counts,
            rows,
            columns,
            total,
            notes: self.notes.iter().cloned().chain(empty).collect(),
        })
    }
}

/// A table of at least two rows and two columns, none of them empty.
pub(super) struct Crossed {
    down: Margin,
    across: Margin,
    pub counts: Vec<usize>,
    rows: Vec<usize>,
    columns: Vec<usize>,
    pub total: usize,
    notes: Vec<Note>,
}

impl Crossed {
    pub fn margins(&self) -> [&[usize]; 2] {
        [&self.rows, &self.columns]
    }

    pub fn is_two_by_two(&self) -> bool {
        self.counts.len() == 4
    }

    fn place(&self, cell: usize) -> (usize, usize) {
        (cell / self.columns.len(), cell % self.columns.len())
    }

    pub fn expected(&self, cell: usize) -> f64 {
        let (i, j) = self.place(cell);
        self.rows[i] as f64 * self.columns[j] as f64 / self.total as f64
    }

    /// Haberman's (1973) adjusted residual, which has variance 1.
    fn residual(&self, cell: usize) -> f64 {
        let (i, j) = self.place(cell);
        let outside = |margin: usize| 1.0 - margin as f64 / self.total as f64;
        let variance = self.expected(cell) * outside(self.rows[i]) * outside(self.columns[j]);
        (self.counts[cell] as f64 - self.expected(cell)) / variance.sqrt()
    }

    pub fn claim(&self) -> String {
        format!("{} and {} are associated", self.down.name, self.across.name)
    }

    /// Which way the association runs: in a larger table, at the cell that most exceeds its expected count.
    pub fn direction(&self) -> String {
        let residuals = (0..self.counts.len()).map(|cell| self.residual(cell));
        let cell = if self.is_two_by_two() { 3 } else { greatest(residuals, 1)[0] };
        let (i, j) = self.place(cell);
        let share = |count: usize, total: usize| rounded_text(100.0 * count as f64 / total as f64, 3);
        format!(
            "The share of {} is {}% for {} against {}% for {}",
            self.across.level(j),
            share(self.counts[cell], self.rows[i]),
            self.down.level(i),
            share(self.columns[j] - self.counts[cell], self.total - self.rows[i]),
            if self.rows.len() == 2 { &self.down.levels[1 - i] } else { "the rest" },
        )
    }

    /// The report of a `test`, with the counts and their shares of each row.
    pub fn report(&self, test: &str) -> Report {
        let cells = || 0..self.counts.len();
        let long = vec![
            Field::texts("level", cells().map(|cell| &self.down.levels[self.place(cell).0])).label(&self.down.name),
            Field::texts("level2", cells().map(|cell| &self.across.levels[self.place(cell).1]))
                .label(&self.across.name),
            Field::counts("n", self.counts.clone()),
            Field::numbers("expected", cells().map(|cell| self.expected(cell))).format(Format::Decimals(1)),
            Field::numbers("residual", cells().map(|cell| self.residual(cell))).format(Format::Decimals(2)),
        ];
        let report =
            Report::new(format!("{test} of {} by {}", self.down.name, self.across.name)).notes(self.notes.clone());
        if self.columns.len() > MOST_ACROSS {
            let (table, excerpt) = long_table("counts", long);
            return report.table(table).notes(excerpt);
        }
        let column = |j: usize| {
            let counts = self.counts.iter().skip(j).step_by(self.columns.len()).zip(&self.rows);
            let text =
                |(&count, &total): (&usize, &usize)| format!("{count} ({:.1}%)", 100.0 * count as f64 / total as f64);
            Field::texts(self.across.level(j), counts.map(text)).of_figures()
        };
        let mut cross = vec![Field::texts(&self.down.name, &self.down.levels)];
        cross.extend((0..self.columns.len()).map(column).chain([Field::counts("(all)", self.rows.clone())]));
        let (cross, excerpt) = long_table("cross", cross);
        report.table(Table::new("counts", long).hidden()).table(cross).notes(excerpt)
    }
}
