//! What Parquet and Arrow files have in common: any column of any group of rows can be decoded on its own.

use polars::prelude::*;

use super::columns::add;
use crate::data::read::builder::TableBuilder;
use crate::data::read::cells::Raw;
use crate::data::read::guard::damaged;
use crate::data::read::options::Settings;
use crate::data::read::source::Source;
use crate::data::read::table::Table;
use crate::error;
use crate::error::Result;
use crate::progress::Progress;
use crate::report::Note;

/// The metadata of a file. Each method that takes a `source` is given the file that the metadata came from.
pub trait Columnar: Send + Sync {
    fn fields(&self) -> &[ArrowField];

    /// How many rows each group has.
    fn group_sizes(&self) -> Result<Vec<usize>>;

    fn is_factor(&self, field: usize) -> bool;

    /// At least the first `rows` of a field in one group.
    fn decode(&self, source: &Source, field: usize, group: usize, rows: usize, progress: &Progress) -> Result<Decoded>;

    /// Every column. They are decoded a few at a time, so that the table is never held twice.
    fn table(&self, source: &Source, settings: &Settings, progress: &Progress) -> Result<Table>;

    /// Doubts about the file as a whole.
    fn notes(&self) -> Vec<Note> {
        Vec::new()
    }
}

pub struct Decoded {
    pub series: Series,
    /// The levels of a factor; empty if the file gives them no order.
    pub levels: Option<Vec<String>>,
    /// Whether the levels are numbers, whose order the file does not keep.
    pub has_rising_levels: bool,
    /// The type that the column had in Arrow.
    pub declared: ArrowDataType,
}

impl Decoded {
    /// One missing value of the field's type.
    pub fn blank(field: &ArrowField, is_factor: bool) -> Decoded {
        let kind = if is_factor { DataType::String } else { DataType::from_arrow_field(field) };
        Decoded {
            series: Series::full_null(field.name.clone(), 1, &kind),
            levels: is_factor.then(Vec::new),
            has_rising_levels: false,
            declared: field.dtype.clone(),
        }
    }

    pub fn add_to(&self, builder: &mut TableBuilder, settings: &Settings) -> Result<()> {
        let Decoded { series, levels, declared, .. } = self;
        add(builder, series.name(), series, levels.as_deref(), declared, settings).map_err(damaged)
    }

    /// The column that the field is, or one of those that are nested in it.
    pub fn member(&self, position: usize, settings: &Settings) -> Result<Raw> {
        let mut builder = TableBuilder::default();
        self.add_to(&mut builder, settings)?;
        let holds_bytes =
            || error!("`{}` holds bytes that are not text", self.series.name()).hint("select() the others");
        builder.into_column(position).ok_or_else(holds_bytes)
    }
}
