//! How often each level, or each pair of levels, occurs.

use crate::analysis::overview::long_table;
use crate::bail;
use crate::data::{Column, Groups};
use crate::error::Result;
use crate::progress::Progress;
use crate::report::{Field, Format, Report, Stat, Table};

const MOST_CELLS: usize = 1_000_000;
/// A cross table with more columns than this is easier to read as a list.
const MOST_ACROSS: usize = 12;

/// The columns behind a table of counts, for a test of it.
pub struct Counted(pub Vec<Column>);

/// A frequency table, in which missing values are a level of their own. With two columns, pairs that never occur are
/// listed with a count of 0.
pub fn count(first: &Column, second: Option<&Column>, progress: &Progress) -> Result<Report> {
    let rows = first.values.len();
    let down = Groups::new(std::slice::from_ref(first), rows, progress)?;
    let across = Groups::new(second.map_or(&[], std::slice::from_ref), rows, progress)?;
    if second.is_some() && down.len() * across.len() > MOST_CELLS {
        bail!("a table of {} by {} levels would have more than {MOST_CELLS} cells", down.len(), across.len());
    }
    let mut counts = vec![0; down.len() * across.len()];
    down.of_row.iter().zip(&across.of_row).for_each(|(&i, &j)| counts[i as usize * across.len() + j as usize] += 1);

    let levels = |name, groups: &Groups, group_of: &dyn Fn(usize) -> usize| {
        let level = |cell| groups.keys[0].values.text(group_of(cell));
        Field::optional_texts(name, (0..counts.len()).map(level)).label(groups.name()).format(Format::Exact)
    };
    let mut fields = vec![levels("level", &down, &|cell| cell / across.len())];
    fields.extend(second.map(|_| levels("level2", &across, &|cell| cell % across.len())));
    fields.push(Field::counts("n", counts.clone()));
    fields.push(
        Field::numbers("proportion", counts.iter().map(|&count| count as f64 / rows as f64)).format(Format::Share),
    );

    let report = Report::new(format!("Counts of {}", first.name))
        .stats([Stat::count("n", "rows", rows)])
        .with_result(Counted([first].into_iter().chain(second).cloned().collect()));
    let Some(second) = second.filter(|_| across.len() <= MOST_ACROSS) else {
        let (table, excerpt) = long_table("counts", fields);
        return Ok(report.table(table).notes(excerpt));
    };
    let mut cross = vec![Field::texts(&first.name, (0..down.len()).map(|i| down.label(i))).of_column()];
    cross.extend(
        (0..across.len()).map(|j| Field::counts(across.label(j), counts.iter().skip(j).step_by(across.len()).copied())),
    );
    cross.push(Field::counts("(all)", (0..down.len()).map(|i| down.rows_of(i).len())));
    let (cross, excerpt) = long_table("cross", cross);
    let title = format!("Counts of {}, down, by {}, across", first.name, second.name);
    Ok(Report { title, ..report }.table(Table::new("counts", fields).hidden()).table(cross).notes(excerpt))
}
