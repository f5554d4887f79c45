//! Text tables, saved in the ways that people save them.

use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use serde_json::Value;
use yhat::error::Result;
use yhat::lang::quote_text;

use crate::support::{Session, binary, project};

/// The reports of reading `file` with these further `arguments`, and of `statement` after that.
fn run(file: &Path, arguments: &str, statement: &str) -> Result<[Value; 2]> {
    let mut session = Session::default();
    let read = format!("read({}{arguments})", quote_text(file.to_str().unwrap()));
    Ok([session.try_run(&read)?, session.try_run(statement)?])
}

fn read_then(contents: impl AsRef<[u8]>, arguments: &str, statement: &str) -> Result<[Value; 2]> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("d.csv");
    std::fs::write(&file, contents).unwrap();
    run(&file, arguments, statement)
}

fn notes(report: &Value, field: &str) -> Vec<String> {
    report["notes"].as_array().into_iter().flatten().map(|note| note[field].as_str().unwrap().into()).collect()
}

/// Asserts that `contents` give `table`, written `name:cell|cell name:cell|cell`, and notes with just these `codes`.
#[track_caller]
fn reads_with(contents: &str, arguments: &str, table: &str, codes: &[&str]) {
    let reports = read_then(contents, arguments, "head(10)").unwrap();
    let column = |column: &Value| {
        let name = column["name"].as_str().unwrap();
        let cell = |row: &Value| row[name].as_f64().map_or_else(|| row[name].to_string(), |number| number.to_string());
        format!(
            "{name}:{}",
            Vec::from_iter(reports[1]["tables"]["rows"].as_array().unwrap().iter().map(cell)).join("|")
        )
    };
    let found = Vec::from_iter(reports[0]["tables"]["columns"].as_array().unwrap().iter().map(column)).join(" ");
    assert_eq!(found, table);
    assert_eq!(notes(&reports[0], "code"), codes);
}

#[track_caller]
fn reads(contents: &str, table: &str, codes: &[&str]) {
    reads_with(contents, "", table, codes);
}

#[track_caller]
fn fails(outcome: Result<[Value; 2]>, words: &[&str]) {
    let message = outcome.unwrap_err().to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}

const XY: &str = "x:1|3 y:2|4";

#[test]
fn one_trial_gives_one_fit_however_it_was_saved() {
    const SIGMA_IN_R: f64 = 0.36681023936207;
    let files = "clean.csv semicolons.csv tabs.csv aligned.txt bom.csv crlf.csv utf16.txt titles.csv gaps.csv \
        padded.csv markers.csv write_csv.csv write_table.txt thousands.csv late_fractions.csv none.csv trial.csv.gz";
    let encoded = ("windows_1252.csv", ", encoding = 'windows-1252'");
    for (file, arguments) in files.split(' ').map(|file| (file, "")).chain([encoded]) {
        let fit = &run(&project("tests/data/input").join(file), arguments, "lm(yield ~ .)").unwrap()[1]["stats"];
        assert_eq!(fit["n"], 40, "{file}");
        assert!((fit["sigma"].as_f64().unwrap() - SIGMA_IN_R).abs() < 1e-12, "{file}");
    }
}

#[test]
fn faults_name_the_file_and_the_place() {
    let sample = |file: &str| run(&project("tests/data/input").join(file), "", "lm(yield ~ seeds)");
    fails(sample("ragged.csv"), &["ragged.csv", "row 27", "line 28"]);
    fails(sample("stray.csv"), &["seeds", "23", "spilt"]);
    fails(sample("windows_1252.csv"), &["windows_1252.csv", "line 2", "encoding ="]);
    fails(sample("claen.csv"), &["no such file", "clean.csv`"]);
    let read = |contents: &[u8], arguments| read_then(contents, arguments, "head(1)");
    fails(read(b"\n \n", ""), &["d.csv", "empty"]);
    fails(read(b"x,y\n", ""), &["no rows"]);
    fails(read(b"x\0,\0y\0\n\0", ""), &["not a text file", "utf-16le"]);
    fails(read(&std::fs::read(project("tests/data/input/trial.csv.gz")).unwrap()[..200], ""), &["d.csv", "cut short"]);
    fails(read(b"x\n1\n", ", skip = 5"), &["skip = 5"]);
    fails(read(b"x\n1\n", ", sep = 'ab'"), &["`sep`"]);
    fails(read(b"x\n1\n", ", encoding = 'klingon'"), &["klingon"]);
}

#[test]
fn a_pipe_is_read_like_a_file() {
    for path in ["-", "/dev/stdin"] {
        let mut command = binary(&project("tests/data/input"));
        command.args(["--format", "json", path, "sum(y)"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(b"x;y\n1;2,5\n3;4\n").unwrap();
        let report: Value = serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
        assert_eq!(report["stats"]["value"], 6.5);
    }
}

#[test]
fn separators_and_line_ends_are_recognized() {
    reads("x,y\r1,2\r\n3,4", XY, &[]);
    reads("sep=;\nx;y\n1;2\n3;4\n", XY, &["separator"]);
    reads("name;n\nSmith, J;5\nJones, K;6\n", r#"name:"Smith, J"|"Jones, K" n:5|6"#, &["separator"]);
    reads("n,tags\n1,a;b\n2,c;d\n", r#"n:1|2 tags:"a;b"|"c;d""#, &[]);
    reads("y\n1,5\n2,5\n", "y:1.5|2.5", &["decimal_mark"]);
    reads("name\nAda King\nMary Shelley\n", r#"name:"Ada King"|"Mary Shelley""#, &[]);
    reads_with("x:y\n1:2\n3:4\n", ", sep = ':'", XY, &[]);
}

#[test]
fn lined_up_cells_may_be_empty_or_hold_spaces() {
    let text = "Rain by city\n\ncity        dry days    n\nNew York         1.5   12\nParis                   3\n";
    reads(text, r#"city:"New York"|"Paris" dry days:1.5|null n:12|3"#, &["separator", "title_rows"]);
    reads("A title of five words\nx y\n1 2\n3 4\n", XY, &["separator", "title_rows"]);
}

#[test]
fn rows_around_the_data_are_left_out_and_said() {
    reads("# made, today\n# by me\nx,y\n1,2\n3,4\n", XY, &["title_rows"]);
    reads("Site,Rothamsted\nYear,2024\n\nx,y\n1,2\n3,4\n", XY, &["title_rows"]);
    reads(
        "x,y\nkg,-\n1,2\n,\n3,4\nTotal,6\n\nSource: me\n",
        XY,
        &["units_row", "totals_row", "footnote", "empty_rows"],
    );
    reads_with("a,b\nx,y\n1,2\n3,4\n", ", skip = 1", XY, &[]);
}

#[test]
fn data_that_look_like_units_or_totals_stay() {
    reads("g,y\nTotal,1\nB,2\nTotal,3\n", r#"g:"Total"|"B"|"Total" y:1|2|3"#, &[]);
    reads("y\n<0.1\n2\n3\n", r#"y:"<0.1"|"2"|"3""#, &["stray_text"]);
    reads("g,y\nA,lost\nB,2\nC,3\n", r#"g:"A"|"B"|"C" y:"lost"|"2"|"3""#, &["stray_text"]);
}

#[test]
fn every_column_gets_a_name_of_its_own() {
    reads("1,2\n3,4\n", "V1:1|3 V2:2|4", &["header"]);
    reads_with("1,2\n3,4\n", ", header = TRUE", "1:3 2:4", &[]);
    reads("# x y\n1 2\n3 4\n", XY, &["separator"]);
    reads("land,2019,2020\nA,5,4\n", r#"land:"A" 2019:5 2020:4"#, &["header"]);
    reads("x,x,,x.1\n1,2,3,4\n", "x:1 x.2:2 V3:3 x.1:4", &["column_names"]);
    reads("\"\",\"x\"\n\"a\",5\n\"b\",6\n", r#"row_name:"a"|"b" x:5|6"#, &["row_names"]);
}

#[test]
fn quote_marks_and_short_rows_lose_no_row() {
    reads("g,y\n\"a,1\n5\" pot,2\n\"b, \"\"c\"\"\",3\n", r#"g:"\"a"|"5\" pot"|"b, \"c\"" y:1|2|3"#, &["stray_quotes"]);
    reads("g,y\n\"a,1\nb\",2\n", r#"g:"a,1\nb" y:2"#, &["stray_quotes"]);
    reads("g,y\n\"a\nb\",1\n", r#"g:"a\nb" y:1"#, &[]);
    reads("x,y\n1,2\n3\n5,6\n", "x:1|3|5 y:2|null|6", &["short_rows"]);
}

#[test]
fn an_ambiguous_number_is_never_read_silently() {
    reads("x,y\n\"1,234\",2\n", "x:1234 y:2", &["ambiguous_numbers"]);
    reads("x,y\n\"1,234\",2.5\n", "x:1234 y:2.5", &["thousands"]);
    reads("x;y\n1.234;2\n", "x:1.234 y:2", &["separator", "ambiguous_numbers"]);
    reads("x;y\n1.234;2,5\n", "x:1234 y:2.5", &["separator", "decimal_mark", "thousands"]);
    reads_with("x,y\n\"1,234\",2\n", ", decimal = ','", "x:1.234 y:2", &[]);
}

#[test]
fn an_ambiguous_date_stays_text() {
    reads("d\n01/02/2024\n", r#"d:"01/02/2024""#, &["ambiguous_dates"]);
    reads_with("d\n01/02/2024\n", ", dates = 'mdy'", r#"d:"2024-01-02""#, &[]);
    reads("d\n01/02/2024\n13/02/2024\n", r#"d:"2024-02-01"|"2024-02-13""#, &["date_order"]);
    reads("d\n3 Jan 2024\n2024-01-01T00:30:00+01:00\n", r#"d:"2024-01-03"|"2023-12-31 23:30:00""#, &["time_zone"]);
}

#[test]
fn types_come_from_the_cells() {
    reads("a,b,c\nTRUE,F,-$3\nfalse,F,$4\n", r#"a:true|false b:"F"|"F" c:-3|4"#, &["units_in_cells"]);
    reads("x,g\n\u{2212}1,N/A\nN/A,None\n", r#"x:-1|null g:"N/A"|"None""#, &["missing_markers"]);
    reads_with("x,g\n-99.0,?\n2,a\n", ", na = c('-99', '?')", r#"x:null|2 g:null|"a""#, &[]);
    reads("id\n9007199254740992\n9007199254740993\n", r#"id:"9007199254740992"|"9007199254740993""#, &["long_numbers"]);
    reads("g\nLate\nlate.\n", r#"g:"Late"|"late.""#, &["similar_levels"]);
    reads("g\ne\u{301}\n\u{e9}\nA+\nA-\n", r#"g:"é"|"é"|"A+"|"A-""#, &[]);
}

const LONG: usize = 60_000;

/// A table of several segments, with `late` in place of its row 59,000.
fn long_table(late: &str) -> String {
    let row = |row| if row == 59_000 { format!("{late}\n") } else { format!("{row},\"two\nlines\",0.5\n") };
    (1..=LONG).fold("i,g,x\n".into(), |text, number| text + &row(number))
}

#[test]
fn a_long_file_keeps_its_rows_in_order() {
    let reports = read_then(long_table("\n59000,\"b") + "Total,,1\n", "", "sum(i == row())").unwrap();
    assert_eq!(reports[0]["stats"]["rows"], LONG);
    assert_eq!(reports[1]["stats"]["value"], LONG);
    assert_eq!(notes(&reports[0], "code"), ["totals_row", "empty_rows", "short_rows", "stray_quotes"]);
    assert!(notes(&reports[0], "message")[2].contains("row 59000"));
}

#[test]
fn a_fault_late_in_a_long_file_is_found() {
    fails(read_then(long_table("59000,b,spilt"), "", "lm(i ~ x)"), &["59000", "spilt"]);
    fails(read_then(long_table("59000,b,0,5"), "", "head(1)"), &["row 59000", "line 118000"]);
    let reports = read_then(long_table("59000,b,\"1,000.5\""), "", "sum(x)").unwrap();
    assert_eq!(reports[1]["stats"]["value"], 31_000.0);
}
