//! What a statement yields: stats, tables, notes and plots, as data. Renderers give it a form.

mod deferred;
mod fact;
mod labels;
mod note;
pub mod plot;
pub mod search;
pub mod spreadsheet;
mod table;

use std::any::Any;
use std::sync::Arc;

pub use deferred::Deferred;
pub use fact::{Fact, SummaryRow};
pub use labels::SourceColumn;
pub use note::Note;
pub use table::{Cell, Cells, Field, Format, Heading, Priority, Style, Table};

use crate::error::Result;
use crate::progress::Progress;
use plot::Figure;

#[derive(Clone, Debug, Default)]
pub struct Report {
    pub title: String,
    /// Plain sentences under the title, such as the fitted equation and the reference levels.
    pub lead: Vec<String>,
    pub stats: Vec<Stat>,
    pub tables: Vec<Table>,
    pub notes: Vec<Note>,
    pub figure: Option<Deferred<Figure>>,
    pub basis: Basis,
    /// The typed result behind the report, for a caller that acts on it. No renderer shows it.
    pub result: Option<Arc<dyn Any + Send + Sync>>,
}

/// What a result rests on. A reader who has only its table needs this; one at the terminal knows it.
#[derive(Clone, Debug, Default)]
pub struct Basis {
    /// The data, the formula and n, as a sentence.
    pub summary: String,
    /// Rows that its models left out, and warnings about the columns that they use.
    pub omissions: Vec<Note>,
    /// The columns of the data, whose labels people read in the place of their names.
    pub columns: Vec<SourceColumn>,
    /// The titles and the like that the user typed, which no label changes.
    pub typed: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Stat {
    /// The name in JSON and after `$`.
    pub name: &'static str,
    /// What people read. A stat without a label is for programs only.
    pub label: Option<String>,
    pub value: Cell,
    pub format: Format,
}

impl Stat {
    pub fn new(name: &'static str, label: impl Into<String>, value: impl Into<Cell>) -> Stat {
        Stat { label: Some(label.into()), ..Stat::unlabelled(name, value) }
    }

    pub fn unlabelled(name: &'static str, value: impl Into<Cell>) -> Stat {
        Stat { name, label: None, value: value.into(), format: Format::Figure }
    }

    pub fn count(name: &'static str, label: impl Into<String>, count: usize) -> Stat {
        Stat::new(name, label, count as f64).format(Format::Exact)
    }

    pub fn format(self, format: Format) -> Stat {
        Stat { format, ..self }
    }
}

impl Report {
    pub fn new(title: impl Into<String>) -> Report {
        Report { title: title.into(), ..Report::default() }
    }

    pub fn lead(mut self, sentences: impl IntoIterator<Item = String>) -> Report {
        self.lead.extend(sentences);
        self
    }

    pub fn stats(mut self, stats: impl IntoIterator<Item = Stat>) -> Report {
        self.stats.extend(stats);
        self
    }

    pub fn table(mut self, table: Table) -> Report {
        self.tables.push(table);
        self
    }

    pub fn notes(mut self, notes: impl IntoIterator<Item = Note>) -> Report {
        self.notes.extend(notes);
        self
    }

    pub fn with_result(self, result: impl Any + Send + Sync) -> Report {
        Report { result: Some(Arc::new(result)), ..self }
    }

    /// The typed result behind the report, if it is a `T`.
    pub fn result<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.result.clone()?.downcast().ok()
    }

    /// Adds a figure that is only worked out if a renderer draws it.
    pub fn figure(self, draw: impl Fn(&Progress) -> Result<Figure> + Send + Sync + 'static) -> Report {
        Report { figure: Some(Deferred::new(draw)), ..self }
    }

    /// A copy of the report with every row of the tables that people see.
    pub fn in_full(&self, progress: &Progress) -> Result<Report> {
        let mut report = self.clone();
        for table in report.tables.iter_mut().filter(|table| table.is_shown()) {
            if let Some(whole) = table.whole.take() {
                table.fields = whole.get(progress)?.clone();
                report.notes.retain(|note| note.code != "excerpt");
            }
        }
        Ok(report)
    }

    pub fn shown_tables(&self) -> impl Iterator<Item = &Table> {
        self.tables.iter().filter(|table| table.is_shown())
    }

    /// The stats as a table of one row.
    pub fn stats_table(&self) -> Option<Table> {
        let field = |stat: &Stat| match &stat.value {
            Cell::Text(text) => Field::texts(stat.name, [text]),
            Cell::Logical(truth) => Field::logicals(stat.name, [*truth]),
            number => Field::numbers(stat.name, [number.number()]).format(stat.format),
        };
        (!self.stats.is_empty()).then(|| Table::new("stats", self.stats.iter().map(field)))
    }

    pub fn stat_named(&self, name: &str) -> Option<&Stat> {
        self.stats.iter().find(|stat| stat.name == name)
    }

    pub fn table_named(&self, name: &str) -> Option<&Table> {
        self.tables.iter().find(|table| table.name == name)
    }
}
