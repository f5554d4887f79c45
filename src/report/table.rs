//! A table of typed columns.

use std::sync::Arc;

use super::Deferred;
use crate::error::Result;
use crate::progress::Progress;

#[derive(Clone, Debug)]
pub struct Table {
    /// The name in JSON and after `$`.
    pub name: &'static str,
    /// A heading for people; empty where the report's title says enough.
    pub title: String,
    /// What people see: every row, or an excerpt if there is a `whole`.
    pub fields: Vec<Field>,
    /// Every row of a table that grows with the data.
    pub whole: Option<Deferred<Vec<Field>>>,
    /// How many of the last rows sum up those above, and stand under a rule in print.
    pub footer: usize,
}

#[derive(Clone, Debug)]
pub struct Field {
    /// The name in JSON and CSV.
    pub name: String,
    /// The heading that people read.
    pub label: String,
    pub cells: Cells,
    pub format: Format,
    pub priority: Priority,
    /// Whether the texts are made of numbers, as `55.8 (10.3)` is, and so may never be cut short.
    pub holds_figures: bool,
    /// A style for each row, in place of `format`, where a column holds numbers of several kinds.
    pub styles: Option<Arc<Vec<Style>>>,
    pub heading: Heading,
    /// What people read for each of the texts in `cells`, where those name columns that have labels.
    pub shown: Option<Arc<Vec<String>>>,
}

/// What the `label` of a field is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heading {
    Words,
    /// The name of a column of the data.
    Column,
    /// The label of such a column.
    Label,
}

/// How people see one number of a mixed column, as in `0.831**` or `(0.215)`.
#[derive(Clone, Copy, Debug)]
pub struct Style {
    pub format: Format,
    pub before: &'static str,
    pub after: &'static str,
}

#[derive(Clone, Debug)]
pub enum Cells {
    /// NaN is missing.
    Numbers(Arc<Vec<f64>>),
    /// 0, 1 or NaN.
    Logicals(Arc<Vec<f64>>),
    /// Each cell is an index into the texts; one past their end is missing.
    Texts(Arc<Vec<u32>>, Arc<Vec<String>>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Missing,
    Number(f64),
    Logical(bool),
    Text(String),
}

/// How people see a number. Programs get every digit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A result, to about four significant digits.
    Figure,
    /// A count or a value of the data, as it would be typed.
    Exact,
    Decimals(u8),
    PValue,
    /// Between 0 and 1, with a bar where there is room.
    Share,
}

/// Which columns give way on a narrow screen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// Never left out: the table continues below instead.
    Essential,
    /// Text that stands in place of a row's figures, and on a screen runs across their columns.
    Spanning,
    /// Left out, from the right, when there is no room.
    Optional,
    /// For programs only.
    Hidden,
}

impl Table {
    pub fn new(name: &'static str, fields: impl IntoIterator<Item = Field>) -> Table {
        Table { name, title: String::new(), fields: fields.into_iter().collect(), whole: None, footer: 0 }
    }

    pub fn title(self, title: impl Into<String>) -> Table {
        Table { title: title.into(), ..self }
    }

    /// Makes the present fields an excerpt of a table that is only worked out on request.
    pub fn excerpt_of(self, whole: impl Fn(&Progress) -> Result<Vec<Field>> + Send + Sync + 'static) -> Table {
        Table { whole: Some(Deferred::new(whole)), ..self }
    }

    /// Shows people only these rows.
    pub fn showing(self, rows: &[usize]) -> Table {
        let fields = self.fields.iter().map(|field| field.take(rows)).collect();
        let whole = self.fields;
        Table { fields, ..self }.excerpt_of(move |_| Ok(whole.clone()))
    }

    /// Keeps the table for programs only.
    /// A ranking, of which people see only the two ends if it is long. The words say what lies at each end.
    pub fn ends_of_ranking(self, first: &str, last: &str) -> Table {
        const SHOWN: (usize, usize) = (50, 10);
        let count = self.rows();
        if count <= 2 * SHOWN.0 {
            return self;
        }
        self.title(format!("The {first} {} and the {last} {}; export() writes all {count}", SHOWN.0, SHOWN.1))
            .showing(&(0..SHOWN.0).chain(count - SHOWN.1..count).collect::<Vec<_>>())
    }

    pub fn hidden(self) -> Table {
        Table { title: String::new(), fields: self.fields.into_iter().map(Field::hidden).collect(), ..self }
    }

    pub fn is_shown(&self) -> bool {
        self.fields.iter().any(Field::is_shown)
    }

    /// The fields with every row.
    pub fn in_full(&self, progress: &Progress) -> Result<&[Field]> {
        Ok(match &self.whole {
            Some(whole) => whole.get(progress)?,
            None => &self.fields,
        })
    }

    pub fn rows(&self) -> usize {
        self.fields.first().map_or(0, |field| field.cells.len())
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }
}

impl Field {
    pub fn new(name: impl Into<String>, cells: Cells) -> Field {
        let name = name.into();
        Field {
            label: name.clone(),
            name,
            cells,
            format: Format::Figure,
            priority: Priority::Essential,
            holds_figures: false,
            styles: None,
            heading: Heading::Words,
            shown: None,
        }
    }

    pub fn numbers(name: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Field {
        Field::new(name, Cells::Numbers(Arc::new(values.into_iter().collect())))
    }

    pub fn counts(name: impl Into<String>, values: impl IntoIterator<Item = usize>) -> Field {
        Field::numbers(name, values.into_iter().map(|count| count as f64)).format(Format::Exact)
    }

    pub fn logicals(name: impl Into<String>, values: impl IntoIterator<Item = bool>) -> Field {
        Field::new(name, Cells::Logicals(Arc::new(values.into_iter().map(f64::from).collect())))
    }

    pub fn texts(name: impl Into<String>, values: impl IntoIterator<Item = impl Into<String>>) -> Field {
        Field::optional_texts(name, values.into_iter().map(|text| Some(text.into())))
    }

    pub fn optional_texts(name: impl Into<String>, values: impl IntoIterator<Item = Option<String>>) -> Field {
        let mut texts = Vec::new();
        let code = |text: Option<String>| {
            text.map_or(u32::MAX, |text| {
                texts.push(text);
                texts.len() as u32 - 1
            })
        };
        let codes = values.into_iter().map(code).collect();
        Field::new(name, Cells::Texts(Arc::new(codes), Arc::new(texts)))
    }

    pub fn p_values(name: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Field {
        Field::numbers(name, values).label("p").format(Format::PValue)
    }

    /// The name of a hidden field of text that people see after the numbers of the field `name`, as in `4.84 ab`.
    pub fn name_of_letters(name: &str) -> String {
        format!("{name}_letters")
    }

    pub fn label(self, label: impl Into<String>) -> Field {
        Field { label: label.into(), ..self }
    }

    pub fn format(self, format: Format) -> Field {
        Field { format, ..self }
    }

    /// Says that the heading is the name of a column of the data.
    pub fn of_column(self) -> Field {
        Field { heading: Heading::Column, ..self }
    }

    /// The field with the labels of columns in its name and its cells, for a format that shows people those.
    pub fn as_labelled(&self) -> Field {
        let cells = match (&self.cells, &self.shown) {
            (Cells::Texts(codes, _), Some(shown)) => Cells::Texts(codes.clone(), shown.clone()),
            (cells, _) => cells.clone(),
        };
        let name = if self.heading == Heading::Label { &self.label } else { &self.name };
        Field { name: name.clone(), cells, ..self.clone() }
    }

    pub fn of_figures(self) -> Field {
        Field { holds_figures: true, ..self }
    }

    pub fn optional(self) -> Field {
        Field { priority: Priority::Optional, ..self }
    }

    pub fn hidden(self) -> Field {
        Field { priority: Priority::Hidden, ..self }
    }

    pub fn is_shown(&self) -> bool {
        self.priority != Priority::Hidden
    }

    /// A copy of the field with only the given `rows`, in their order.
    pub fn take(&self, rows: &[usize]) -> Field {
        fn pick<T: Copy>(all: &[T], rows: &[usize]) -> Arc<Vec<T>> {
            Arc::new(rows.iter().map(|&row| all[row]).collect())
        }
        let cells = match &self.cells {
            Cells::Numbers(values) => Cells::Numbers(pick(values, rows)),
            Cells::Logicals(values) => Cells::Logicals(pick(values, rows)),
            Cells::Texts(codes, texts) => Cells::Texts(pick(codes, rows), texts.clone()),
        };
        Field { cells, styles: self.styles.as_ref().map(|styles| pick(styles, rows)), ..self.clone() }
    }
}

impl Cells {
    pub fn len(&self) -> usize {
        match self {
            Cells::Numbers(values) | Cells::Logicals(values) => values.len(),
            Cells::Texts(codes, _) => codes.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn is_missing(&self, row: usize) -> bool {
        match self {
            Cells::Numbers(values) | Cells::Logicals(values) => values[row].is_nan(),
            Cells::Texts(codes, texts) => codes[row] as usize >= texts.len(),
        }
    }

    pub fn get(&self, row: usize) -> Cell {
        match self {
            Cells::Numbers(values) => values[row].into(),
            Cells::Logicals(values) if values[row].is_nan() => Cell::Missing,
            Cells::Logicals(values) => Cell::Logical(values[row] != 0.0),
            Cells::Texts(codes, texts) => texts.get(codes[row] as usize).cloned().map_or(Cell::Missing, Cell::Text),
        }
    }
}

impl Cell {
    /// NaN unless the cell holds a number.
    pub fn number(&self) -> f64 {
        if let Cell::Number(value) = self { *value } else { f64::NAN }
    }
}

impl From<f64> for Cell {
    fn from(value: f64) -> Cell {
        if value.is_nan() { Cell::Missing } else { Cell::Number(value) }
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Cell {
        Cell::Text(text.into())
    }
}
