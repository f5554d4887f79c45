//! Plots with a line for each category: boxes and bars. They lie on their sides, which leaves room for the names.

use std::sync::Arc;

use super::{Measure, NAMED, Picture, Subgroup, counts_report, group_field, subgroups};
use crate::bail;
use crate::data::{Column, Groups, Labels, Rows};
use crate::error::{Result, counted};
use crate::num::shape::box_statistics;
use crate::num::summary::{greatest, present};
use crate::report::plot::{Mark, Plot, Points, Role, Ticks};
use crate::report::{Cells, Field, Note, Report, Stat, Table};

const MOST_BOXES: usize = 200;
/// More boxes than this are drawn close together, with room for the name of one outlier each.
const MOST_SPACED_BOXES: usize = 8;
const MOST_BARS: usize = 40;
/// Text with more levels than this is a list of names, whose alphabetical order is not worth the wait.
const MOST_SORTED: usize = 100_000;
const STATISTICS: [&str; 5] = ["lower_whisker", "lower_hinge", "median", "upper_hinge", "upper_whisker"];

/// The axis runs upwards, so the first category, which is read first, gets the last place.
fn downwards<T>(items: impl DoubleEndedIterator<Item = T>) -> Vec<T> {
    items.rev().collect()
}

struct BoxStatistics {
    n: usize,
    statistics: [f64; 5],
    /// The row and the value of each point beyond the whiskers.
    outliers: Vec<(u32, f64)>,
}

impl BoxStatistics {
    fn new(values: &[f64], rows: &[u32]) -> BoxStatistics {
        let mut present = present(values);
        let statistics = box_statistics(&mut present);
        let beyond = rows.iter().copied().zip(values.iter().copied());
        let outliers = beyond.filter(|&(_, value)| value < statistics[0] || value > statistics[4]).collect();
        BoxStatistics { n: present.len(), statistics, outliers }
    }

    fn points(&self, place: usize, named: usize) -> Points {
        let (rows, x): (Vec<u32>, Vec<f64>) = self.outliers.iter().copied().unzip();
        let extremes = greatest(x.iter().map(|x| (self.statistics[1] - x).max(x - self.statistics[3])), named);
        let y = Arc::new(vec![place as f64; x.len()]);
        Points { x: Arc::new(x), y, rows: Arc::new(rows), named: extremes.len(), extremes, are_counts: false }
    }
}

fn box_plot(name: &str, boxes: &[BoxStatistics], labels: Vec<String>) -> Plot {
    let statistics = downwards(boxes.iter().map(|boxed| boxed.statistics));
    let mut plot = Plot::new(format!("Box plot of {name}"), name, "").layer(Role::Data, Mark::Boxes(statistics));
    plot.y.ticks = Ticks::Named(downwards(labels.into_iter()));
    let named = if boxes.len() > MOST_SPACED_BOXES { 1 } else { NAMED };
    let outliers = boxes.iter().rev().enumerate().filter(|(_, boxed)| !boxed.outliers.is_empty());
    outliers.fold(plot, |plot, (place, boxed)| plot.layer(Role::Data, Mark::Points(boxed.points(place, named))))
}

/// One box, whose outliers are named by their `rows`. Missing values are passed over.
pub fn boxplot_of(name: &str, values: &[f64], rows: &[u32]) -> Plot {
    box_plot(name, &[BoxStatistics::new(values, rows)], vec![String::new()])
}

/// A box for each group, as [`boxplot_of`] draws one.
pub fn boxplot_by(name: &str, values: &[f64], rows: &[u32], groups: &Groups) -> Plot {
    let statistics = |group| {
        let (values, rows): (Vec<_>, Vec<_>) = groups.members(group).map(|row| (values[row], rows[row])).unzip();
        BoxStatistics::new(&values, &rows)
    };
    let boxes = Vec::from_iter((0..groups.len()).map(statistics));
    box_plot(name, &boxes, (0..groups.len()).map(|group| groups.label(group)).collect())
}

pub fn boxplot(y: &Measure, by: Option<&Groups>, rows: &Arc<Vec<u32>>) -> Result<Picture> {
    let report = counts_report(&[y])?;
    let parts = subgroups(by, rows.len(), MOST_BOXES, "filter() the rows, or cut() a number into fewer groups")?;
    let boxes: Vec<_> =
        parts.iter().map(|part| BoxStatistics::new(&part.rows.pick(&y.values), &part.rows.pick(rows))).collect();
    let label = |part: &Subgroup| part.name.clone().unwrap_or_default();
    let mut plot = box_plot(&y.name, &boxes, parts.iter().map(label).collect());
    plot.title.extend(by.map(|by| format!(" by {}", by.name())));
    plot.x.ticks = y.ticks.clone();

    let mut fields =
        vec![group_field(parts.iter().map(|part| (part, 1))), Field::counts("n", boxes.iter().map(|boxed| boxed.n))];
    let figure = |index: usize| Field::numbers(STATISTICS[index], boxes.iter().map(|boxed| boxed.statistics[index]));
    fields.extend((0..STATISTICS.len()).map(figure));
    let beyond = || boxes.iter().flat_map(|boxed| &boxed.outliers);
    let outliers = [
        group_field(parts.iter().zip(boxes.iter().map(|boxed| boxed.outliers.len()))),
        Field::counts("row", beyond().map(|outlier| outlier.0 as usize)),
        Field::numbers("value", beyond().map(|outlier| outlier.1)),
    ];
    let report = report.table(Table::new("boxes", fields).hidden()).table(Table::new("outliers", outliers).hidden());
    Ok((report, plot.into()))
}

/// A bar for each level that occurs. Of very many levels, the commonest are drawn, and a note says so.
fn horizontal_bars(
    plot: Plot,
    labels: &Labels,
    counts: &[usize],
    length: impl Fn(usize) -> f64,
) -> (Plot, Option<Note>) {
    let mut shown: Vec<usize> = (0..counts.len()).filter(|&level| counts[level] > 0).collect();
    let note = (shown.len() > MOST_BARS).then(|| {
        let note = Note::info("excerpt", format!("the {MOST_BARS} commonest of {} levels are drawn", shown.len()));
        shown = greatest(counts.iter().map(|&count| count as f64), MOST_BARS);
        note
    });
    let mut plot = plot.layer(Role::Data, Mark::HorizontalBars(downwards(shown.iter().map(|&level| length(level)))));
    plot.y.ticks = Ticks::Named(downwards(shown.iter().map(|&level| labels.levels[level].clone())));
    (plot, note)
}

pub fn bar(column: &Column) -> Result<Picture> {
    column.require_distinct_codes()?;
    let name = &column.name;
    let rows = column.values.len();
    let unsorted = column.values.as_labels().filter(|labels| labels.levels.len() > MOST_SORTED);
    let labels = unsorted.cloned().unwrap_or_else(|| column.values.to_factor());
    let counts = labels.counts(&Rows::All(rows));
    let n: usize = counts.iter().sum();
    if n == 0 {
        bail!("there is nothing to draw: no row has a value of `{name}`");
    }
    let plot = Plot::new(format!("Counts of {name}"), "count", "");
    let (mut plot, excerpt) = horizontal_bars(plot, &labels, &counts, |level| counts[level] as f64);
    plot.x.ticks = Ticks::Whole;
    let levels = Cells::Texts(Arc::new((0..counts.len() as u32).collect()), labels.levels);
    let fields = [Field::new("level", levels), Field::counts("n", counts)];
    let skipped = (n < rows).then(|| format!("{} skipped", counted(rows - n, "missing value")));
    let report = Report::default()
        .stats([Stat::unlabelled("n", n as f64), Stat::unlabelled("n_dropped", (rows - n) as f64)])
        .notes(skipped.map(|message| Note::info("missing_skipped", message)).into_iter().chain(excerpt));
    Ok((report.table(Table::new("counts", fields).hidden()), plot.into()))
}

/// For each level of `x`, the share of its rows that have the last level of `y`.
pub(super) fn shares(x: &Column, y: &Column) -> Plot {
    let rows = x.values.len();
    let levels = x.values.to_factor();
    let outcomes = y.values.to_factor().used_in(&Rows::All(rows));
    let event = outcomes.levels.last().map_or("", String::as_str);
    let known = levels.counts(&Rows::keeping(rows, |row| outcomes.get(row).is_some()));
    let events = levels.counts(&Rows::keeping(rows, |row| outcomes.get(row) == Some(event)));
    let plot = Plot::new(format!("{} by {}", y.name, x.name), format!("share with {} = {event}", y.name), "");
    horizontal_bars(plot, &levels, &known, |level| events[level] as f64 / known[level] as f64).0
}
