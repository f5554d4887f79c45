//! What a note reports, in typed form, for the notes that other code acts on.

use super::Note;

/// Something that was found in a file, or assumed of the data. Code matches on this, never on a note's code or words.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fact {
    AmbiguousDates,
    AmbiguousNumbers {
        /// Whether a point was taken to separate thousands.
        is_point_thousands: bool,
    },
    Apostrophes,
    AudpcSpan,
    /// A row that is labelled as a summary, and is kept as data since its numbers do not prove it one.
    ClosingRow(SummaryRow),
    ColumnNames,
    ColumnsLeftOut,
    /// The data is not what it was when its session was saved.
    DataChanged,
    DecimalComma,
    EmptyRows,
    Encoding,
    Footnote,
    Formulas,
    Header,
    LongNumbers,
    MergedCells,
    MissingMarkers,
    MixedKeys,
    MixedTypes,
    NoEndMarker,
    Sample,
    /// One column's decimal mark is not that of the others, or may be a comma between choices.
    OtherDecimalMark,
    RowNames,
    Separator,
    Sheets,
    ShortRows,
    SimilarLevels,
    StrayQuotes,
    StrayText,
    SubtotalRows,
    Thousands,
    Times,
    TitleRows,
    /// A closing row of totals or means that is left out.
    TotalsRow(SummaryRow),
    TwoDigitYears,
    UnitsInCells,
    UnitsRow,
    UnknownTrials,
    ValueLabels,
}

/// A row below the data that is labelled as their totals or their means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SummaryRow {
    pub has_means: bool,
    /// Whether the label is the row's first cell, with only numbers after it.
    pub opens_with_label: bool,
}

impl Fact {
    pub fn info(self, message: impl Into<String>) -> Note {
        Note { fact: Some(self), ..Note::info(self.code(), message) }
    }

    pub fn warning(self, message: impl Into<String>) -> Note {
        Note { warns: true, ..self.info(message) }
    }

    /// The note's code in JSON.
    fn code(self) -> &'static str {
        match self {
            Fact::AmbiguousDates => "ambiguous_dates",
            Fact::AmbiguousNumbers { .. } => "ambiguous_numbers",
            Fact::Apostrophes => "apostrophes",
            Fact::AudpcSpan => "audpc_span",
            Fact::ClosingRow(_) => "closing_row",
            Fact::ColumnNames => "column_names",
            Fact::ColumnsLeftOut => "columns_left_out",
            Fact::DataChanged => "data_changed",
            Fact::DecimalComma | Fact::OtherDecimalMark => "decimal_mark",
            Fact::EmptyRows => "empty_rows",
            Fact::Encoding => "encoding",
            Fact::Footnote => "footnote",
            Fact::Formulas => "formulas",
            Fact::Header => "header",
            Fact::LongNumbers => "long_numbers",
            Fact::MergedCells => "merged_cells",
            Fact::MissingMarkers => "missing_markers",
            Fact::MixedKeys => "mixed_keys",
            Fact::MixedTypes => "mixed_types",
            Fact::Sample => "sample",
            Fact::NoEndMarker => "no_end_marker",
            Fact::RowNames => "row_names",
            Fact::Separator => "separator",
            Fact::Sheets => "sheets",
            Fact::ShortRows => "short_rows",
            Fact::SimilarLevels => "similar_levels",
            Fact::StrayQuotes => "stray_quotes",
            Fact::StrayText => "stray_text",
            Fact::SubtotalRows => "subtotal_rows",
            Fact::Thousands => "thousands",
            Fact::Times => "times",
            Fact::TitleRows => "title_rows",
            Fact::TotalsRow(_) => "totals_row",
            Fact::TwoDigitYears => "two_digit_years",
            Fact::UnitsInCells => "units_in_cells",
            Fact::UnitsRow => "units_row",
            Fact::UnknownTrials => "unknown_trials",
            Fact::ValueLabels => "value_labels",
        }
    }
}
