//! Summary statistics of number columns, as R's `psych::describe` defines them, and the values of the others.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::Variable;
use crate::analysis::overview::long_table;
use crate::data::{Dataset, Groups, Rows, Type};
use crate::error::{Result, listing};
use crate::num::summary::{five_numbers, mean, median, present};
use crate::progress::Progress;
use crate::report::{Field, Format, Report, Table};

/// Makes the median absolute deviation estimate the standard deviation of a normal distribution.
const MAD_SCALE: f64 = 1.4826;

/// The statistics, of which the last are the first to give way on a narrow screen.
pub(super) const STATISTICS: [&str; 13] =
    ["mean", "sd", "min", "q1", "median", "q3", "max", "skew", "kurtosis", "se", "mad", "trimmed", "range"];
const ESSENTIAL: usize = 7;

pub fn describe(variables: &[Variable], groups: Option<&Groups>, progress: &Progress) -> Result<Report> {
    let count = groups.map_or(1, Groups::len);
    progress.stage("describing", variables.len() * count);
    let describe_cell = |cell: usize| {
        let values = &variables[cell / count].1;
        let group = cell % count;
        let (size, mut x) = groups
            .map_or_else(|| (values.len(), present(values)), |g| (g.rows_of(group).len(), g.present(group, values)));
        progress.advance(1).map(|()| (x.len(), size - x.len(), statistics(&mut x)))
    };
    let cells = 0..variables.len() * count;
    let rows: Vec<_> = cells.clone().into_par_iter().map(describe_cell).collect::<Result<_>>()?;

    let group =
        Field::optional_texts("group", cells.clone().map(|cell| groups.map(|groups| groups.label(cell % count))));
    let missing = Field::counts("missing", rows.iter().map(|row| row.1));
    let mut fields = vec![
        Field::texts("column", cells.map(|cell| &variables[cell / count].0)),
        groups.map_or(group.clone().hidden(), |groups| group.label(groups.name())),
        Field::counts("n", rows.iter().map(|row| row.0)),
        if rows.iter().any(|row| row.1 > 0) { missing } else { missing.hidden() },
    ];
    fields.extend(STATISTICS.iter().enumerate().map(|(index, &name)| {
        let field = Field::numbers(name, rows.iter().map(|row| row.2[index])).format(format_of(name));
        if index < ESSENTIAL { field } else { field.optional() }
    }));
    let (table, excerpt) = long_table("describe", fields);
    Ok(Report::new("Description").table(table).notes(excerpt))
}

/// A row for each column that is not of numbers, with its commonest values or its span. None if there is none.
pub fn other_columns(data: &Dataset, progress: &Progress) -> Result<Option<Table>> {
    const MOST_LISTED: usize = 4;
    let others = data.columns.iter().filter(|column| column.kind() != Type::Number);
    let columns = others.map(|column| column.load(progress)).collect::<Result<Vec<_>>>()?;
    let mut rows = Vec::new();
    for column in &columns {
        let labels = column.values.try_to_labels(progress)?;
        let counts = labels.counts(&Rows::All(data.rows()));
        let mut used = Vec::from_iter((0..labels.levels.len()).filter(|&level| counts[level] > 0));
        let values = match (column.values.kind(), &used[..]) {
            (Type::Date, &[first, .., last]) => format!("{} to {}", labels.levels[first], labels.levels[last]),
            _ => {
                used.sort_by_key(|&level| Reverse(counts[level]));
                listing(used.iter().map(|&level| format!("{} ({})", labels.levels[level], counts[level])), MOST_LISTED)
            }
        };
        rows.push((column.values.count_missing(), used.len(), values));
    }
    let fields = vec![
        Field::texts("column", columns.iter().map(|column| &column.name)),
        Field::texts("type", columns.iter().map(|column| column.values.type_name())),
        Field::counts("n", rows.iter().map(|row| data.rows() - row.0)),
        Field::counts("missing", rows.iter().map(|row| row.0)),
        Field::counts("distinct", rows.iter().map(|row| row.1)),
        Field::texts("values", rows.iter().map(|row| &row.2)),
    ];
    Ok((!rows.is_empty()).then(|| Table::new("others", fields)))
}

pub(super) fn format_of(statistic: &str) -> Format {
    if matches!(statistic, "skew" | "kurtosis") { Format::Decimals(2) } else { Format::Figure }
}

/// The value of each of [`STATISTICS`].
pub(super) fn statistics(x: &mut [f64]) -> [f64; STATISTICS.len()] {
    if x.is_empty() {
        return [f64::NAN; STATISTICS.len()];
    }
    let n = x.len() as f64;
    let centre = mean(x);
    let [m2, m3, m4] =
        x.iter().map(|x| x - centre).fold([0.0; 3], |[a, b, c], d| [a + d * d, b + d * d * d, c + (d * d).powi(2)]);
    let sd = (m2 / (n - 1.0)).sqrt();
    let skew = m3 / n / sd.powi(3);
    let kurtosis = m4 / n / sd.powi(4) - 3.0;
    let [min, q1, middle, q3, max] = five_numbers(x);
    // The trimmed mean leaves out a tenth at each end.
    let cut = x.len() / 10;
    let length = x.len();
    x.select_nth_unstable_by(cut, f64::total_cmp);
    x[cut..].select_nth_unstable_by(length - 2 * cut - 1, f64::total_cmp);
    let trimmed = mean(&x[cut..length - cut]);
    x.iter_mut().for_each(|x| *x = (*x - middle).abs());
    [centre, sd, min, q1, middle, q3, max, skew, kurtosis, sd / n.sqrt(), MAD_SCALE * median(x), trimmed, max - min]
}
