//! Tests of every renderer, on reports and plots that are made by hand.

mod formats;
mod plots;
mod text;

use super::{Charset, Line};
use crate::report::{Field, Format, Note, Report, Stat, Table};

const CHARSETS: [Charset; 2] = [Charset::Unicode, Charset::Ascii];
/// Wide characters, an accent, an emoji in parts, an escape sequence and a right-to-left override.
const AWKWARD: &str = "収量 e\u{301}té 👩‍🔬 \u{1b}[31m \u{202e}σ²\n";

fn plain(lines: &[Line]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

/// What holds for all text, whatever its size.
fn assert_printable(lines: &[Line], width: usize, charset: Charset) {
    for line in lines {
        let text = line.to_string();
        assert!(line.width() <= width, "wider than {width}: {text}");
        assert!(!text.contains(super::charset::acts), "{text:?}");
        assert!(charset == Charset::Unicode || text.is_ascii(), "{text}");
    }
}

fn fit() -> Report {
    let coefficients = [
        Field::texts("term", ["(Intercept)", "temperature", "rel.humidity", "rainfall"]),
        Field::numbers("estimate", [-78.2753, 0.830_81, 0.543_84, f64::NAN]),
        Field::numbers("std_error", [23.9118, 0.214_87, 0.193_65, f64::NAN]).label("std.err"),
        Field::p_values("p_value", [0.013_61, 5.3e-9, 0.262, f64::NAN]),
        Field::numbers("conf_low", [-134.8178, 0.3227, -0.0859, f64::NAN]).label("2.5%").optional(),
        Field::numbers("conf_high", [-21.7329, 1.3389, 1.0017, f64::NAN]).label("97.5%").optional(),
        Field::counts("position", 1..5).hidden(),
    ];
    let weights = [Field::texts("model", ["m1", "m2"]), Field::numbers("weight", [0.676, 0.324]).format(Format::Share)];
    Report::new("m1 = lm(disease ~ temperature * rel.humidity)")
        .lead(["disease = -78.28 + 0.8308 × temperature".into()])
        .table(Table::new("coefficients", coefficients))
        .table(Table::new("weights", weights).title("Akaike weights"))
        .stats([Stat::count("n", "n", 10), Stat::new("r_squared", "R²", 0.832_84), Stat::new("sigma", "σ", 1.4861)])
        .stats([Stat::unlabelled("rss", 15.46)])
        .notes([
            Note::info("rows_dropped", "2 rows left out: rainfall is missing"),
            Note::warning("curvature", "the residuals bend, so a straight line misses part of the trend")
                .remedy("update(m1, . ~ . + I(temperature^2))"),
        ])
}
