//! Lines, numbers, tables and errors for a terminal.

use super::{AWKWARD, CHARSETS, assert_printable, fit, plain};
use crate::error::{Error, Span};
use crate::render::Charset::{Ascii, Unicode};
use crate::render::{Ink, Line, number, sparkline, text, visible};
use crate::report::{Field, Format, Note, Stat, Table};

fn column(values: &[f64], format: Format) -> Vec<String> {
    let table = Table::new("t", [Field::numbers("x", values.iter().copied()).format(format)]);
    text::table(&table, 80, Unicode).rows.iter().map(Line::to_string).collect()
}

#[test]
fn controls_are_shown() {
    assert_eq!(visible("a\tb\u{1b}[2J\u{9b}\u{202e}"), r"a\tb\x1b[2J\x9b\u202e");
}

#[test]
fn ascii_spells_out_what_it_can() {
    assert_eq!(Ascii.spell("R² σ ΔAIC √x Zürich Straße 収"), "R^2 sigma dAIC sqrtx Zurich Strasse ?");
}

#[test]
fn clipping_and_wrapping_count_cells() {
    let line = |text| Line::new(text, Ink::Plain);
    assert_eq!(line("収量収量").clip(6, Unicode).to_string(), "収量…");
    assert_eq!(line("e\u{301}👩‍🔬xyz").clip(4, Unicode).to_string(), "e\u{301}👩‍🔬…");
    assert_eq!(plain(&line("one two three abcdefghij").wrap(7)), "one two\nthree a\nbcdefgh\nij\n");
}

#[test]
fn single_numbers() {
    let cases = [
        (40.7412, Format::Figure, "40.74"),
        (2.0, Format::Figure, "2"),
        (9.999_96, Format::Figure, "10"),
        (123_456.7, Format::Figure, "123457"),
        (-1.234_56e-7, Format::Figure, "-1.235e-07"),
        (6.022e23, Format::Figure, "6.022e+23"),
        (f64::NEG_INFINITY, Format::Figure, "-Inf"),
        (f64::NAN, Format::Figure, "NA"),
        (1e6, Format::Exact, "1000000"),
        (9_007_199_254_740_991.0, Format::Exact, "9007199254740991"),
        (4_512_345.678, Format::Exact, "4512345.678"),
        (0.1 + 0.2, Format::Exact, "0.3"),
        (1.0 / 3.0, Format::Exact, "0.3333333"),
        (-0.001, Format::Decimals(2), "0.00"),
        (0.013_61, Format::PValue, "0.0136"),
        (0.0, Format::PValue, "<0.0001"),
    ];
    for (value, format, expected) in cases {
        assert_eq!(number(value, format), expected);
    }
}

#[test]
fn a_column_lines_up_its_points() {
    assert_eq!(column(&[-78.2753, 0.830_81, f64::NAN], Format::Figure), ["-78.275", "  0.831", ""]);
    assert_eq!(column(&[1234.56, 2.5e-9, 0.5], Format::Figure), ["1234.6", "   2.5e-09", "   0.5"]);
    assert_eq!(column(&[21.0, 2.85, f64::NAN], Format::Exact), ["21.00", " 2.85", "   NA"]);
}

#[test]
fn a_sparkline_shows_a_lone_value() {
    assert_eq!(sparkline(&[1000, 500, 0, 1], Unicode), "▆▃ ▁");
}

#[test]
fn a_fit_at_three_widths() {
    let shown =
        [(78, Unicode), (50, Ascii), (28, Unicode)].map(|(width, charset)| plain(&text::body(&fit(), width, charset)));
    insta::assert_snapshot!(shown.join("\n\n"));
}

#[test]
fn digits_are_never_clipped() {
    let table = Table::new("t", [Field::texts("name", ["a rather long name"]), Field::counts("n", [123_456_789])]);
    for width in 0..40 {
        let row = text::table(&table, width, Unicode).rows[0].to_string();
        assert!(row.ends_with("123456789") || !row.contains('1'), "{row}");
    }
}

#[test]
fn an_error_points_at_its_place() {
    let error = Error::new("there is no column `hieght`").hint("did you mean `height`?");
    let shown = |statement: &str, width| {
        let start = statement.find("hieght").unwrap();
        plain(&text::error(&error.clone().at(Span { start, end: start + 6 }), statement, width, Unicode))
    };
    let long = format!("lm(y ~ {}hieght + z)", "other + ".repeat(9));
    insta::assert_snapshot!(
        [shown("lm(収量 ~ hieght)", 60), shown("lm(y ~\n\thieght,\n d)", 60), shown(&long, 40)].join("\n")
    );
}

#[test]
fn any_width_is_kept_to() {
    let fields = [Field::texts(AWKWARD, [AWKWARD]), Field::numbers(AWKWARD, [-1e300]), Field::logicals("ok", [true])];
    let report = fit()
        .lead([format!("    {AWKWARD}")])
        .table(Table::new("awkward", fields).title(AWKWARD))
        .table(Table::new("empty", []))
        .stats([Stat::new("best", AWKWARD, AWKWARD)])
        .notes([Note::warning("note", AWKWARD).remedy(AWKWARD)]);
    let statement = AWKWARD.repeat(3);
    for (width, charset) in (0..100).flat_map(|width| CHARSETS.map(|charset| (width, charset))) {
        assert_printable(&text::report(&report, width, charset, &Default::default()).unwrap(), width, charset);
        for table in report.tables.iter().map(|table| text::table(table, width, charset)) {
            assert_printable(&[table.header, table.rows].concat(), width, charset);
        }
        for start in 0..statement.len() + 2 {
            let error = Error::new(AWKWARD).at(Span { start, end: start + 9 });
            assert_printable(&text::error(&error, &statement, width, charset), width, charset);
        }
    }
}
