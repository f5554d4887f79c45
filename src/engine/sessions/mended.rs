//! Says which results of a session of format 1 may have changed, because yhat 0.1.0 got them wrong.

use std::sync::Arc;

use super::source::Source;
use crate::data::read::stray_cell;
use crate::data::{Column, Values};
use crate::engine::paths::extension;
use crate::engine::{Item, Object};
use crate::lang::{Expr, Node, Statement};
use crate::progress::Progress;
use crate::report::{Fact, Note};

/// 1900-01-01, 1930-01-01 and 1969-01-01, in days since 1970.
const YEAR_1900: f64 = -25_567.0;
const YEAR_1930: f64 = -14_610.0;
const YEAR_1969: f64 = -365.0;

/// A statement of 0.1.0, with the result that it has now.
struct Rerun<'a> {
    expr: &'a Expr,
    item: &'a Item,
    sources: &'a [Arc<Source>],
}

impl Rerun<'_> {
    fn calls(&self, verbs: &[&str]) -> bool {
        self.expr.any(&|part| verbs.iter().any(|verb| part.as_call(verb).is_some()))
    }

    fn has_argument(&self, param: &str) -> bool {
        matches!(&self.expr.node, Node::Call(_, args) if args.iter().any(|arg| arg.name.as_deref() == Some(param)))
    }

    fn facts(&self) -> impl Iterator<Item = Fact> {
        self.item.report.notes.iter().filter_map(|note| note.fact)
    }

    fn found(&self, fact: Fact) -> bool {
        self.facts().any(|own| own == fact)
    }

    /// Whether the statement read a file that has one of these extensions, also under that of a packed file.
    fn reads(&self, extensions: &[&str]) -> bool {
        let names = self.sources.iter().flat_map(|source| [source.path.clone(), source.path.with_extension("")]);
        names.map(|name| extension(&name)).any(|own| extensions.contains(&own.as_str()))
    }

    /// Whether the statement read a file with such a column.
    fn reads_column(&self, test: impl Fn(&Column) -> bool) -> bool {
        let data = match &self.item.object {
            Object::Data(data) => Some(data.clone()),
            other => other.models().first().map(|named| named.model.data().clone()),
        };
        !self.sources.is_empty() && data.is_some_and(|data| data.loaded().any(test))
    }

    fn reads_date(&self, test: impl Fn(f64) -> bool) -> bool {
        self.reads_column(|column| matches!(&column.values, Values::Date(days) if days.iter().any(|&day| test(day))))
    }

    /// Whether the statement read a file, and found such a fact.
    fn read_with(&self, test: impl Fn(Fact) -> bool) -> bool {
        !self.sources.is_empty() && self.facts().any(test)
    }

    fn found_decimal_mark(&self) -> bool {
        self.found(Fact::DecimalComma) || self.found(Fact::OtherDecimalMark)
    }

    fn dot_took_row_names(&self) -> bool {
        let has_row_names = self.item.object.models().iter().any(|named| named.model.data().find("row_name").is_some());
        let names = self.expr.names();
        has_row_names && names.contains(&".") && !names.contains(&"row_name") && !self.calls(&["update"])
    }
}

/// How to tell that a change bears on a result, and the change in a few words.
type Change = (fn(&Rerun) -> bool, &'static str);

const CHANGES_OF_READING: &[Change] = &[
    // 0.1.0 left out a row if its first cell said totals, and no other.
    (
        |rerun| rerun.read_with(|fact| matches!(fact, Fact::ClosingRow(row) if !row.has_means && row.opens_with_label)),
        "a last row that does not hold the totals is now data",
    ),
    (
        |rerun| rerun.read_with(|fact| matches!(fact, Fact::TotalsRow(row) if row.has_means)),
        "a closing row of means is now left out",
    ),
    (
        |rerun| rerun.read_with(|fact| matches!(fact, Fact::TotalsRow(row) if !row.has_means && !row.opens_with_label)),
        "a closing row of totals is now left out, wherever its label stands",
    ),
    (
        |rerun| {
            rerun.reads_column(|column| {
                matches!(&column.values, Values::Text(labels) if stray_cell(labels, &Progress::default()) == Some(0))
            })
        },
        "a first row of words is now data, unless they are units",
    ),
    (
        |rerun| rerun.reads_column(|column| column.name.starts_with('#')),
        "a header that starts with # is no longer a comment",
    ),
    (
        |rerun| rerun.read_with(|fact| matches!(fact, Fact::AmbiguousNumbers { .. })) && rerun.found_decimal_mark(),
        "one column no longer sets the decimal mark of another; decimal = \",\" does",
    ),
    (
        |rerun| {
            rerun.read_with(|fact| fact == Fact::AmbiguousNumbers { is_point_thousands: true })
                && !rerun.found_decimal_mark()
        },
        "between semicolons, 1.545 beside 883 is now 1545; decimal = \".\" keeps the decimal point",
    ),
    (
        |rerun| rerun.found(Fact::TwoDigitYears) && rerun.reads_date(|day| (YEAR_1930..YEAR_1969).contains(&day)),
        "the years 30 to 68 are now 1930 to 1968",
    ),
    (
        |rerun| rerun.reads(&["xlsx", "xlsm", "xlsb", "xls"]) && rerun.reads_date(|day| day < YEAR_1900),
        "dates before 1900 are now read as dates",
    ),
    (|rerun| rerun.read_with(|fact| fact == Fact::Formulas), "placeholder results of formulas are now missing"),
    (|rerun| rerun.reads(&["ods"]) && rerun.found(Fact::MergedCells), "merged cells now fill their rows"),
    (|rerun| rerun.reads(&["rds"]) && rerun.found(Fact::Times), "a period now counts all its units"),
    (
        |rerun| rerun.reads(&["rds"]) && (rerun.found(Fact::MissingMarkers) || rerun.found(Fact::ValueLabels)),
        "labelled text is now a factor, without its missing codes",
    ),
    (
        |rerun| {
            let is_number = |level: &String| level.parse::<f64>().is_ok();
            rerun.reads(&["arrow", "arrows", "feather", "ipc", "parquet", "pq"])
                && rerun.reads_column(
                    |column| matches!(&column.values, Values::Factor(labels) if labels.levels.iter().all(is_number)),
                )
        },
        "categories of numbers are now factors; as.numeric gives the numbers",
    ),
    (|rerun| rerun.found(Fact::MixedKeys), "a number key now matches any text that reads as that number"),
];

const CHANGES_OF_METHOD: &[Change] = &[
    (
        |rerun| rerun.item.object.is_fit() && rerun.found(Fact::UnknownTrials),
        "proportions with no number of trials are now quasibinomial, so the standard errors differ",
    ),
    (
        |rerun| rerun.calls(&["glmer"]) || (rerun.calls(&["spatial"]) && rerun.has_argument("family")),
        "its derivatives are now exact, which can move the standard errors and the log likelihood",
    ),
    (|rerun| rerun.dot_took_row_names(), "`.` no longer stands for row_name"),
    (
        |rerun| {
            rerun.calls(&["growth"])
                && rerun.expr.any(&|part| *part == Expr::text("fit") || part.as_name() == Some("fit"))
        },
        "a fitted maximum now stays between 0 and the top of the response's scale",
    ),
    (|rerun| rerun.found(Fact::AudpcSpan), "an AUDPC over a shorter span than the others is now missing"),
    (
        |rerun| {
            let verbs = ["anova", "check", "coef_table", "compare", "cv", "influence", "means", "moran", "predict"];
            matches!(rerun.item.object, Object::Report | Object::Values(_) | Object::Data(_)) && rerun.calls(&verbs)
        },
        "some of its figures were wrong for some models, as CHANGELOG.md lists",
    ),
];

/// Notes on how a result may differ from that of 0.1.0. One that is neither shown nor kept needs none.
pub fn changes_since_format_1(
    statement: &Statement,
    item: &Item,
    sources: &[Arc<Source>],
    is_shown: bool,
) -> Vec<Note> {
    let is_kept = statement.name.is_some() || matches!(item.object, Object::Data(_));
    let rerun = Rerun { expr: &statement.expr, item, sources };
    let changes = CHANGES_OF_READING
        .iter()
        .chain(CHANGES_OF_METHOD)
        .filter(|(applies, _)| (is_shown || is_kept) && applies(&rerun));
    changes.map(|(_, how)| changed(statement, how)).collect()
}

pub(super) fn changed(statement: &Statement, how: &str) -> Note {
    let verb = || if let Node::Call(name, _) = &statement.expr.bare().node { Some(format!("{name}()")) } else { None };
    let subject = statement.name.clone().or_else(verb).unwrap_or_else(|| statement.to_string());
    Note::warning("session_upgraded", format!("{subject} may differ from yhat 0.1.0, which saved it: {how}"))
}
