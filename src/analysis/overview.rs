//! What a dataset holds: its columns, and its rows as a table.

use crate::data::{Dataset, Rows, StoredColumn, Values};
use crate::error::{Result, counted};
use crate::progress::Progress;
use crate::report::{Field, Format, Note, Report, Stat, Table};

/// More rows than this are not printed unasked.
pub const MOST_SHOWN: usize = 60;

/// The list of a dataset's columns.
pub fn columns(data: &Dataset) -> Report {
    let filters = (!data.filters.is_empty()).then(|| {
        format!("{} of the {} read, where {}", counted(data.rows(), "row"), data.rows_read, data.filters.join(" and "))
    });
    // Counting would read a column that nothing has needed yet.
    let missing = |column: &StoredColumn| column.loaded().map_or(f64::NAN, |own| own.values.count_missing() as f64);
    let mut fields = vec![
        Field::texts("name", data.names()).label("column"),
        Field::texts("type", data.columns.iter().map(|column| column.kind().name())),
        Field::numbers("missing", data.columns.iter().map(missing)).format(Format::Exact),
    ];
    let labels = Vec::from_iter(data.columns.iter().map(|column| column.loaded()?.schema.label.clone()));
    fields.extend(labels.iter().any(Option::is_some).then(|| Field::optional_texts("label", labels)));
    Report::new(&data.name)
        .lead(filters)
        .table(Table::new("columns", fields))
        .stats([Stat::count("rows", "rows", data.rows()), Stat::count("columns", "columns", data.columns.len())])
}

/// `18 rows, 3 columns`.
pub fn size(data: &Dataset) -> String {
    format!("{}, {}", counted(data.rows(), "row"), counted(data.columns.len(), "column"))
}

/// What a data verb did, in one line that takes in the notes that are no warnings. Programs get the columns too.
pub fn change(line: String, data: &Dataset, notes: Vec<Note>) -> Report {
    let remarks = notes.iter().filter(|note| !note.warns);
    let line = remarks.fold(line, |line, note| format!("{line}; {}", note.message));
    let listed = |data: &Dataset| columns(data).tables.remove(0).hidden();
    let whole = data.clone();
    let table = listed(&data.with_columns(Vec::<StoredColumn>::new())).excerpt_of(move |_| Ok(listed(&whole).fields));
    let stats = [Stat::count("rows", "", data.rows()), Stat::count("columns", "", data.columns.len())];
    Report::new(line).table(table).stats(stats.map(|stat| Stat { label: None, ..stat })).notes(notes)
}

/// A column as a field of a table. Values keep their digits, unless they have so many that they were computed.
pub fn field(name: &str, values: &Values) -> Field {
    const MOST_TYPED_DIGITS: usize = 10;
    let looks_typed =
        |value: &f64| value.fract() == 0.0 || format!("{:e}", value.abs()).find('e') <= Some(MOST_TYPED_DIGITS + 1);
    let is_typed = values.as_numbers().is_none_or(|numbers| numbers.iter().take(1_000).all(looks_typed));
    Field::new(name, values.cells()).of_column().format(if is_typed { Format::Exact } else { Format::Figure })
}

pub fn fields(data: &Dataset, progress: &Progress) -> Result<Vec<Field>> {
    Ok(data.load(progress)?.into_iter().map(|column| field(&column.name, &column.values)).collect())
}

pub fn head(data: &Dataset, count: usize, progress: &Progress) -> Result<Report> {
    let shown = data.excerpt(&Rows::All(count.min(data.rows())), progress)?;
    Ok(Report::new(format!("{}: {} of {}", data.name, shown.rows(), counted(data.rows(), "row")))
        .table(Table::new("rows", fields(&shown, progress)?)))
}

/// A table with a row for each row of data, of which people see the first few.
pub fn long_table(name: &'static str, fields: Vec<Field>) -> (Table, Option<Note>) {
    let whole = Table::new(name, fields);
    if whole.rows() <= MOST_SHOWN {
        return (whole, None);
    }
    let first: Vec<usize> = (0..MOST_SHOWN / 3).collect();
    let message = format!("the first {} of {} rows are shown; export() writes them all", first.len(), whole.rows());
    (whole.showing(&first), Some(Note::info("excerpt", message)))
}

/// The report of a dataset that is a result in itself: people see its rows in place of its columns.
pub fn summary(data: &Dataset, progress: &Progress) -> Result<Report> {
    let mut report = columns(data);
    let (rows, excerpt) = long_table("rows", fields(data, progress)?);
    report.tables = std::iter::once(rows).chain(report.tables.into_iter().map(Table::hidden)).collect();
    Ok(report.notes(excerpt))
}
