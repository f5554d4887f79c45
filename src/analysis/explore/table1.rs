//! The first table of a paper: each variable summarized within each group.

use crate::data::{Column, Groups, Labels, Rows, Values};
use crate::error::{Result, listing};
use crate::num::summary::{five_numbers, mean, present, variance};
use crate::progress::Progress;
use crate::report::{Field, Note, Report, Table};
use crate::{bail, error};

/// A column with more levels than this names its rows, and does not classify them.
const MOST_LEVELS: usize = 100;
const MOST_GROUPS: usize = 50;
const STATISTICS: [&str; 6] = ["mean", "sd", "median", "q1", "q3", "percent"];

/// A number column, or one level of another column, within one group.
struct Summary {
    n: usize,
    missing: usize,
    /// The value of each of [`STATISTICS`].
    statistics: [f64; STATISTICS.len()],
}

/// The summaries of a number column or of a level: for each group, and last for all rows.
struct Line<'a> {
    column: &'a str,
    level: Option<String>,
    summaries: Vec<Summary>,
}

fn of_numbers(values: &[f64]) -> Summary {
    let mut x = present(values);
    let centre = mean(&x);
    let sd = variance(&x).sqrt();
    let [_, q1, median, q3, _] = five_numbers(&mut x);
    Summary { n: x.len(), missing: values.len() - x.len(), statistics: [centre, sd, median, q1, q3, f64::NAN] }
}

/// `parts` holds the rows of each group, and last all rows.
fn lines<'a>(column: &'a Column, parts: &[Rows], progress: &Progress) -> Result<Vec<Line<'a>>> {
    let name = &column.name;
    let labels: Labels = match &column.values {
        Values::Number(numbers) => {
            let summaries = parts.iter().map(|rows| of_numbers(&rows.pick(numbers))).collect();
            return Ok(vec![Line { column: name, level: None, summaries }]);
        }
        Values::Date(_) => bail!("`{name}` holds dates, which have no place in this table"),
        other => other.try_to_factor(progress)?.used_in(&Rows::All(other.len())),
    };
    if !(1..=MOST_LEVELS).contains(&labels.levels.len()) {
        bail!("`{name}` has {} levels, and the table takes from 1 to {MOST_LEVELS}", labels.levels.len());
    }
    let counts: Vec<Vec<usize>> = parts.iter().map(|rows| labels.counts(rows)).collect();
    let line = |(level, text): (usize, &String)| {
        let summary = |(counts, rows): (&Vec<usize>, &Rows)| {
            let known: usize = counts.iter().sum();
            let mut statistics = [f64::NAN; STATISTICS.len()];
            statistics[5] = 100.0 * counts[level] as f64 / known as f64;
            Summary { n: counts[level], missing: rows.len() - known, statistics }
        };
        Line { column: name, level: Some(text.clone()), summaries: counts.iter().zip(parts).map(summary).collect() }
    };
    Ok(labels.levels.iter().enumerate().map(line).collect())
}

/// Unless the `columns` were chosen by name, those that cannot be summarized are passed over with a note.
pub fn table1(
    columns: &[Column],
    are_chosen: bool,
    groups: Option<&Groups>,
    rows: usize,
    progress: &Progress,
) -> Result<Report> {
    let count = groups.map_or(0, Groups::len);
    if let Some(groups) = groups.filter(|_| count > MOST_GROUPS) {
        return Err(error!("`{}` makes {count} groups, and the table has room for {MOST_GROUPS}", groups.name())
            .hint("describe() takes any number"));
    }
    let members = groups.into_iter().flat_map(|groups| (0..count).map(|group| groups.members(group).collect()));
    let parts: Vec<Rows> = members.chain([Rows::All(rows)]).collect();
    let mut variables = Vec::new();
    let mut skipped = Vec::new();
    for column in columns {
        match lines(column, &parts, progress) {
            Ok(lines) => variables.push(lines),
            Err(error) if are_chosen => return Err(error),
            Err(_) => skipped.push(&column.name),
        }
        progress.check()?;
    }
    if variables.is_empty() {
        bail!("there are no columns to summarize");
    }

    let heading = |part: usize| match groups.filter(|_| part < count) {
        Some(groups) => format!("{} (n = {})", groups.label(part), parts[part].len()),
        None => format!("All (n = {rows})"),
    };
    let printed: Vec<Vec<String>> = variables.iter().flat_map(|lines| printed(lines)).collect();
    let headings = ["variable".into(), "summary".into()].into_iter().chain((0..=count).map(heading));
    let shown = headings.enumerate().map(|(at, heading)| {
        let field = Field::texts(heading, printed.iter().map(|row| &row[at]));
        if at < 2 { field } else { field.of_figures() }
    });
    let has_gaps = variables.iter().flatten().any(|line| line.level.is_some() && line.summaries[count].missing > 0);
    let title = groups.map_or("Characteristics".into(), |groups| format!("Characteristics by {}", groups.name()));
    let skipped = (!skipped.is_empty())
        .then(|| format!("left out, as dates or for their number of levels: {}", listing(skipped, 6)));
    Ok(Report::new(title)
        .lead(has_gaps.then(|| "Percentages are of the values that are present.".into()))
        .table(Table::new("summary", shown))
        .table(long(&variables, groups).hidden())
        .notes(skipped.map(|message| Note::info("columns_skipped", message))))
}

/// The rows of one variable as people read them: its name, what the row holds, and a cell for each group.
fn printed(lines: &[Line]) -> Vec<Vec<String>> {
    let row = |line: &Line, label: &str, cell: &dyn Fn(&Summary) -> String| -> Vec<String> {
        [String::new(), label.into()].into_iter().chain(line.summaries.iter().map(cell)).collect()
    };
    let mut rows = Vec::new();
    for line in lines {
        if let Some(level) = &line.level {
            let cell = |own: &Summary| match own.statistics[5] {
                percent if percent.is_nan() => own.n.to_string(),
                percent => format!("{} ({percent:.1}%)", own.n),
            };
            rows.push(row(line, level, &cell));
            continue;
        }
        let decimals = decimals(&line.summaries);
        let figures =
            |own: &Summary| own.statistics.map(|x| if x.is_nan() { "NA".into() } else { format!("{x:.decimals$}") });
        rows.push(row(line, "mean (SD)", &|own| {
            let [mean, sd, ..] = figures(own);
            format!("{mean} ({sd})")
        }));
        rows.push(row(line, "median [Q1, Q3]", &|own| {
            let [_, _, median, q1, q3, _] = figures(own);
            format!("{median} [{q1}, {q3}]")
        }));
    }
    if lines[0].summaries.iter().any(|own| own.missing > 0) {
        rows.push(row(&lines[0], "missing", &|own| own.missing.to_string()));
    }
    rows[0][0] = lines[0].column.into();
    rows
}

/// The decimals that give the standard deviation of all rows three digits, or two if it is under 10.
fn decimals(summaries: &[Summary]) -> usize {
    let sizes = summaries.last().map_or([f64::NAN; 2], |all| [all.statistics[1], all.statistics[0].abs()]);
    match sizes.into_iter().find(|size| size.is_normal()) {
        Some(100.0..) | None => 0,
        Some(size) => (1.0 - size.log10().floor()).clamp(1.0, 20.0) as usize,
    }
}

/// Every digit, for programs: a row for each line within each group.
fn long(variables: &[Vec<Line>], groups: Option<&Groups>) -> Table {
    let count = groups.map_or(1, Groups::len);
    let rows = || {
        variables
            .iter()
            .flatten()
            .flat_map(|line| line.summaries[..count].iter().enumerate().map(move |(group, own)| (line, group, own)))
    };
    let fields = [
        Field::texts("column", rows().map(|row| row.0.column)),
        Field::optional_texts("level", rows().map(|row| row.0.level.clone())),
        Field::optional_texts("group", rows().map(|row| groups.map(|groups| groups.label(row.1)))),
        Field::counts("n", rows().map(|row| row.2.n)),
        Field::counts("missing", rows().map(|row| row.2.missing)),
    ];
    let statistic = |(at, name): (usize, &str)| Field::numbers(name, rows().map(|row| row.2.statistics[at]));
    Table::new("table1", fields.into_iter().chain(STATISTICS.into_iter().enumerate().map(statistic)))
}
