//! JSON, CSV and Markdown.

use std::io;

use serde_json::{Value, json};

use super::{AWKWARD, fit};
use crate::error::{ErrorKind, Result};
use crate::progress::Progress;
use crate::render::{Form, csv, json};
use crate::report::{Field, Report, Table};

fn written(write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn json_holds_everything_but_the_figure() {
    let whole =
        |_: &Progress| Ok(vec![Field::numbers("x", [0.1 + 0.2, f64::INFINITY]), Field::logicals("ok", [true; 2])]);
    let report = fit().table(Table::new("long", []).excerpt_of(whole)).figure(|_| unreachable!());
    let line = written(|out| json::write(out, AWKWARD, &report, &Progress::default()));
    assert!(!line.strip_suffix('\n').unwrap().contains(['\n', '\u{1b}', '\u{202e}']));
    assert!(line.contains(r#""n":10,"#) && line.contains("0.30000000000000004"));
    let read: Value = serde_json::from_str(&line).unwrap();
    assert_eq!(read["command"], AWKWARD);
    assert_eq!(read["stats"]["rss"], 15.46);
    assert_eq!(read["tables"]["coefficients"][3]["position"], 4);
    assert_eq!(read["tables"]["long"][1], json!({"x": null, "ok": true}));
    assert_eq!(read["notes"][0], json!({"code": "rows_dropped", "message": "2 rows left out: rainfall is missing"}));
    assert_eq!(read["notes"][1]["remedy"], "update(m1, . ~ . + I(temperature^2))");
}

#[test]
fn a_closed_pipe_is_told_from_other_failures() {
    let (reader, mut writer) = io::pipe().unwrap();
    drop(reader);
    assert_eq!(json::write(&mut writer, "", &fit(), &Progress::default()).unwrap_err().kind, ErrorKind::ClosedPipe);
    assert_eq!(
        csv::write(&mut [0; 4].as_mut_slice(), &fit().tables[0].fields, b',', &Progress::default()).unwrap_err().kind,
        ErrorKind::Failed
    );
}

#[test]
fn csv_keeps_digits_gaps_and_quotes() {
    let texts = [Some("say \"a,b\""), Some("NA"), Some("x"), None].map(|text| text.map(String::from));
    let fields = [Field::optional_texts("name", texts), Field::numbers("x", [-1.0 / 3.0, 1e6, f64::NAN, f64::NAN])];
    let expected = "name,x\n\"say \"\"a,b\"\"\",-0.3333333333333333\n\"NA\",1000000\nx,\nNA,NA\n";
    assert_eq!(written(|out| csv::write(out, &fields, b',', &Progress::default())), expected);
}

#[test]
fn csv_guards_what_a_spreadsheet_would_calculate_and_nothing_else() {
    let cell = |text: &str| {
        written(|out| csv::write(out, &[Field::texts("t", [text])], b',', &Progress::default()))[2..]
            .trim_end()
            .to_owned()
    };
    for formula in ["=1+1", "+1+1", "-2*3", "@SUM(A1)", "-cmd|x!A0", "-N", "+N+P"] {
        assert_eq!(cell(formula), format!("'{formula}"));
    }
    for label in ["-", "+", "+/-", "-1.5e-3", "A - B", "="] {
        assert_eq!(cell(label), label);
    }
}

#[test]
fn markdown_of_a_fit() {
    insta::assert_snapshot!(written(|out| Form::Markdown.write(out, &fit(), &Progress::default())));
}

#[test]
fn markdown_escapes_markup() {
    let report = Report::default()
        .lead(["1. <b>a</b> *b* _c_ d_e".into()])
        .table(Table::new("t", [Field::texts("a|b", ["[x](y)\n"])]));
    let expected =
        [r"1\. \<b>a\</b> \*b\* \_c\_ d_e", "", r"| a\|b        |", "| :---------- |", r"| \[x\](y)\\n |", "", ""];
    assert_eq!(written(|out| Form::Markdown.write(out, &report, &Progress::default())), expected.join("\n"));
}
