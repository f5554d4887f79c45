//! One column of any type, as summary statistics and whichever plot suits it, and then against a second column.

use super::categories::shares;
use super::{Measure, Picture, Scatter, Smooth, bar, boxplot, hist, row_numbers};
use crate::analysis::explore::describe;
use crate::data::{Column, Dataset, Groups, Labels, Rows, Values};
use crate::error;
use crate::error::Result;
use crate::num::summary::{complete_pairs, correlation, present, range};
use crate::progress::Progress;
use crate::report::plot::{Figure, Ticks};
use crate::report::{Format, Note, Report, Stat};

/// Beyond so many levels, a factor's groups are too small and too many to compare by eye.
const MOST_COMPARED: usize = 100;
/// The statistics of `describe` up to the skewness.
const STATISTICS_SHOWN: usize = 8;

/// `are_log` tells which of `x` and `against` is to have a log axis.
pub fn inspect(
    data: &Dataset,
    x: &Column,
    against: Option<&Column>,
    are_log: [bool; 2],
    progress: &Progress,
) -> Result<Picture> {
    let own = measure(x, are_log[0])?;
    let other = against.map(|y| measure(y, are_log[1])).transpose()?.flatten();
    if are_log[1] && against.is_none() {
        return Err(
            error!("the y axis is that of `against`, which is not given").hint("log = \"x\" is the column's own")
        );
    }
    let (counted, mut figure) = own.as_ref().map_or_else(|| bar(x), |own| hist(own, None, None))?;
    let missing = x.values.count_missing();
    let n = own.as_ref().map_or(data.rows() - missing, |own| own.values.iter().filter(|value| !value.is_nan()).count());
    let infinite = data.rows() - missing - n;
    let mut report = Report::new(format!("{} is {}", x.name, x.values.type_phrase()))
        .stats([Stat::count("n", "n", n), Stat::count("missing", "missing", missing)])
        .stats((infinite > 0).then(|| Stat::count("infinite", "infinite", infinite)))
        .stats(statistics(x, own.as_ref()))
        .notes(counted.notes.into_iter().filter(|note| note.code != "missing_skipped"));
    progress.check()?;
    let Some(y) = against else { return Ok((report, figure)) };

    let crowded = [x, y].into_iter().find(|column| levels(column).is_some_and(|count| count > MOST_COMPARED));
    if let Some(column) = crowded {
        let message = format!("{} has too many levels to draw {} against {}", column.name, y.name, x.name);
        return Ok((report.notes([Note::info("many_levels", message)]), figure));
    }
    let groups = |key: &Column| Groups::new(std::slice::from_ref(key), data.rows(), progress);
    let rows = row_numbers(data);
    report.notes.extend(other.as_ref().and_then(Measure::unplaced));
    let boxes = |of: &Measure, key: &Column| -> Result<Figure> {
        let (_, mut figure) = boxplot(of, Some(&groups(key)?), &rows)?;
        figure.plots.iter_mut().for_each(|plot| plot.x.is_log = of.is_log);
        Ok(figure)
    };
    let relation = match (own, other) {
        (Some(x), Some(y)) => {
            let (across, up) = complete_pairs(&x.places(), &y.places());
            let label = if x.is_log || y.is_log { "r on these axes" } else { "r" };
            report.stats.push(Stat::new("r", label, correlation(&across, &up)).format(Format::Decimals(2)));
            let scatter =
                Scatter { x: &x, y: &y, rows: rows.clone(), by: None, facet: None, smooth: Some(Smooth::Local) };
            scatter.draw(progress).map(|picture| picture.1)
        }
        (Some(x), None) => boxes(&x, y),
        (None, Some(y)) => boxes(&y, x),
        (None, None) => Ok(shares(x, y).into()),
    };
    progress.check()?;
    match relation {
        Ok(relation) => figure.plots.extend(relation.plots),
        Err(error) => report.notes.push(Note::info("not_drawn", error.cause)),
    }
    Ok((report, figure))
}

/// `None` for a column whose values are better counted than measured.
fn measure(column: &Column, is_log: bool) -> Result<Option<Measure>> {
    let measure = if let Values::Logical(_) = column.values { None } else { Measure::of(column) };
    let measure = measure.map(|own| own.log_if(is_log));
    if is_log && !measure.as_ref().is_some_and(|own| own.is_log) {
        return Err(error!("`{}` has no positive number, so its axis cannot be logarithmic", column.name));
    }
    Ok(measure)
}

fn levels(column: &Column) -> Option<usize> {
    let counts = |labels: &Labels| labels.counts(&Rows::All(labels.codes.len()));
    Some(counts(column.values.as_labels()?).into_iter().filter(|&count| count > 0).count())
}

fn statistics(column: &Column, measure: Option<&Measure>) -> Vec<Stat> {
    let Some(measure) = measure else {
        return Vec::from_iter(levels(column).map(|count| Stat::count("levels", "levels", count)));
    };
    if let Ticks::Dates = measure.ticks {
        let ends = Values::Date(<[f64; 2]>::from(range(&measure.values)).to_vec().into());
        return vec![Stat::new("min", "from", ends.cell(0)), Stat::new("max", "to", ends.cell(1))];
    }
    let named = describe::STATISTICS.into_iter().zip(describe::statistics(&mut present(&measure.values)));
    named
        .take(STATISTICS_SHOWN)
        .map(|(name, value)| Stat::new(name, name, value).format(describe::format_of(name)))
        .collect()
}
