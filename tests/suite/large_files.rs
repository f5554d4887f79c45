//! Folders whose columns are read on demand, samples of files, and JSON Lines that are parsed in segments.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use polars::prelude::{Column, DataFrame, IpcWriter, ParquetCompression, ParquetWriter, SerWriter};
use serde_json::{Value, json};
use yhat::testing::{TestScreen, quote_text};

use crate::support::{Session, binary, cells, has_note, numbers, stat};

/// Four parts of this many rows and four columns are large enough to be read on demand.
const PART_ROWS: usize = 250_000;

fn read(path: &Path, more: &str) -> String {
    format!("read({}{more})", quote_text(path.to_str().unwrap()))
}

/// The rows from `first` on, where `n` is the row's number, `y` is `2 n + 1`, and `g` takes turns among three texts.
fn part(first: usize, last_column: Column) -> DataFrame {
    let rows = || first..first + PART_ROWS;
    let columns = vec![
        Column::new("n".into(), Vec::from_iter(rows().map(|n| n as i64))),
        Column::new("y".into(), Vec::from_iter(rows().map(|n| 2.0 * n as f64 + 1.0))),
        Column::new("g".into(), Vec::from_iter(rows().map(|n| ["c", "a", "b"][n % 3]))),
        last_column,
    ];
    DataFrame::new(PART_ROWS, columns).unwrap()
}

fn halves() -> Column {
    Column::new("z".into(), vec![0.5; PART_ROWS])
}

fn write(path: &Path, mut part: DataFrame) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let file = File::create(path).unwrap();
    if path.extension().unwrap() == "arrow" {
        return IpcWriter::new(file).finish(&mut part).unwrap();
    }
    let writer = ParquetWriter::new(file).with_compression(ParquetCompression::Uncompressed);
    writer.with_row_group_size(Some(60_000)).finish(&mut part).unwrap();
}

/// A million rows under the folders `year=2020` to `year=2023`, with what Spark leaves beside them.
fn write_parts(folder: &Path, extension: &str) {
    for at in 0..4 {
        write(&folder.join(format!("year={}/part.{extension}", 2020 + at)), part(1 + at * PART_ROWS, halves()));
    }
    write(&folder.join(format!("year=2020/rest.{extension}")), part(1, halves()).head(Some(0)));
    fs::write(folder.join("_SUCCESS"), "").unwrap();
    fs::write(folder.join("year=2020/.part.crc"), "crc").unwrap();
}

#[test]
fn a_folder_opens_from_its_metadata_and_reads_the_columns_that_are_needed() {
    for extension in ["parquet", "arrow"] {
        let folder = tempfile::tempdir().unwrap();
        write_parts(folder.path(), extension);
        let mut session = Session::default();
        let report = session.run(&read(folder.path(), ""));
        assert!(stat(&report, "rows") == 1e6 && has_note(&report, "empty_files"));
        assert_eq!(cells(&session.run("head(3)"), "rows", "g"), ["a", "b", "c"]);
        assert_eq!(session.value("sum(y)"), 1e6 * (1e6 + 2.0));
        assert_eq!(session.value("max(y[year == 2021])"), 1e6 + 1.0);
        assert_eq!(session.value("sum(g == \"a\")"), 333_334.0);
        assert_eq!(Value::from(cells(&session.run("use()"), "columns", "missing")), json!([null, 0, 0, null, 0]));

        // Even a file of the same size is another.
        write(&folder.path().join(format!("year=2022/part.{extension}")), part(1, halves()));
        session.fails("sum(n)", &["year=2022", "has changed"]);
    }
}

#[test]
fn files_that_disagree_in_type_are_named_unless_one_has_no_values() {
    let folder = tempfile::tempdir().unwrap();
    write_parts(folder.path(), "parquet");
    let odd = folder.path().join("year=2022/part.parquet");
    write(&odd, part(1, Column::new("z".into(), vec!["low"; PART_ROWS])));
    let mut session = Session::default();
    session.fails(&read(folder.path(), ""), &["`z`", "year=2020", "year=2022"]);
    session.run(&read(folder.path(), ", text = z"));
    assert_eq!(session.value("sum(z == \"0.5\")"), 750_000.0);

    write(&odd, part(1, Column::new("z".into(), vec![None::<&str>; PART_ROWS])));
    session.run(&read(folder.path(), ""));
    assert_eq!(session.value("sum(is.na(z))"), 250_000.0);
    write(&odd, part(1, Column::new("other".into(), vec![i64::MAX; PART_ROWS])));
    assert!(has_note(&session.run(&read(folder.path(), "")), "absent_columns"));
    assert_eq!(session.value("sum(other == \"9223372036854775807\")"), 250_000.0);
}

#[test]
fn a_session_knows_a_large_folder_by_its_metadata() {
    let folder = tempfile::tempdir().unwrap();
    write_parts(&folder.path().join("parts"), "parquet");
    let run = |arguments: &[&str]| {
        let output = binary(folder.path()).args(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    run(&["parts", "save(\"work.yhat\")"]);
    assert!(fs::read_to_string(folder.path().join("work.yhat")).unwrap().contains("bytes, metadata"));
    let path = folder.path().join("parts/year=2021/part.parquet");
    fs::write(&path, fs::read(&path).unwrap()).unwrap();
    assert!(!run(&["work.yhat", "head(1)"]).contains("changed"));
    write(&path, part(7, halves()));
    assert!(run(&["work.yhat", "head(1)"]).contains("changed"));
}

#[test]
fn the_workbench_shows_a_large_folder_without_keeping_its_columns() {
    let folder = tempfile::tempdir().unwrap();
    let path = |at: usize| folder.path().join(format!("part{at:02}.parquet"));
    write(&path(0), part(1, halves()));
    (1..33).for_each(|at| fs::hard_link(path(0), path(at)).unwrap());
    let mut screen = TestScreen::open(folder.path().to_str().unwrap(), 160, 48);
    assert!(screen.text().contains("1 to 250000") && !screen.text().contains("levels"), "{}", screen.text());
    assert!(screen.press("]").text().contains("0.5"), "{}", screen.text());
    let unread = screen.workspace().data().unwrap().columns.iter().filter(|column| column.loaded().is_none());
    assert_eq!(unread.count(), 4);
}

fn sampled_rows(statement: &str) -> Vec<f64> {
    numbers(&Session::after(&[statement]).run("head(50)"), "rows", "n")
}

#[test]
fn a_sample_has_the_same_rows_in_every_format() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let csv = |rows: std::ops::Range<usize>| {
        "Trial of 2024\n\nn,note\n".to_owned() + &String::from_iter(rows.map(|n| format!("{n},\"two\nlines\"\n")))
    };
    fs::write(path("d.csv"), csv(1..1001)).unwrap();
    let mut packed = GzEncoder::new(File::create(path("d.csv.gz")).unwrap(), Compression::fast());
    packed.write_all(csv(1..1001).as_bytes()).unwrap();
    packed.finish().unwrap();
    fs::write(path("d.jsonl"), String::from_iter((1..1001).map(|n| format!("{{\"n\": {n}}}\n\n")))).unwrap();
    fs::write(path("half1.csv"), csv(1..400)).unwrap();
    fs::write(path("half2.csv"), csv(400..1001)).unwrap();
    let write = |name: &str| read(&path(name), "").replacen("read", "write", 1);
    Session::after(&["data.frame(n = 1:1000)", &write("d.parquet"), &write("d.xlsx")]);

    let rows = sampled_rows(&read(&path("d.csv"), ", sample = 20"));
    assert!(rows.len() == 20 && rows.is_sorted_by(|a, b| a < b) && rows[19] > 500.0);
    for name in ["d.csv.gz", "d.jsonl", "half*.csv", "d.parquet", "d.xlsx"] {
        assert_eq!(sampled_rows(&read(&path(name), ", sample = 20, seed = 1")), rows, "{name}");
    }
    assert_ne!(sampled_rows(&read(&path("d.csv"), ", sample = 20, seed = 2")), rows);

    let mut session = Session::after(&[&read(&path("half*.csv"), ", sample = 20, id = \"file\"")]);
    assert_eq!(session.value("sum(grepl(\"half1\", file) == (n < 400))"), 20.0);
    let report = session.run(&read(&path("d.csv"), ", sample = 5000"));
    assert!(stat(&report, "rows") == 1000.0 && !has_note(&report, "sample"));
    session.fails(&read(&path("d.csv"), ", seed = 2"), &["sample ="]);
    session.fails(&read(&path("d.csv"), ", sample = 0"), &["sample"]);
}

#[test]
fn a_sample_keeps_its_row_numbers_and_every_report_says_that_it_is_one() {
    let folder = tempfile::tempdir().unwrap();
    write_parts(folder.path(), "parquet");
    let mut session = Session::after(&[&read(folder.path(), ", sample = 40")]);
    assert_eq!(session.value("sum(y == 2 * n + 1 & year == 2020 + (n - 1) %/% 250000)"), 40.0);
    let first = session.value("min(n)");
    assert_eq!(stat(&session.run(&format!("lm(sqrt(y) ~ n, exclude = {first})")), "n"), 39.0);
    for statement in
        ["m = lm(sqrt(y) ~ n)", "anova(m)", "describe()", "count(g)", "head()", "nrow(use())", "use()", "cor()"]
    {
        assert!(has_note(&session.run(statement), "sample"), "{statement}");
    }
    let script = folder.path().join("_script.R");
    session.run(&format!("export_r({})", quote_text(script.to_str().unwrap())));
    assert!(fs::read_to_string(script).unwrap().contains("another sample"));
}

#[test]
fn a_long_fit_has_the_quartiles_of_its_residuals() {
    for rows in [60_000.0, 60_001.0] {
        let report = Session::after(&[&format!("data.frame(y = {rows}:1)")]).run("lm(y ~ 1)");
        let found = ["min", "q1", "median", "q3", "max"].map(|name| numbers(&report, "residuals", name)[0]);
        let expected = [-0.5, -0.25, 0.0, 0.25, 0.5].map(|share| share * (rows - 1.0));
        assert!(found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-6), "{found:?}");
    }
}

#[test]
fn long_json_lines_read_as_short_ones_do() {
    const ROWS: usize = 30_000;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("d.jsonl");
    let line = |n: usize| match n {
        ROWS => format!("{{\"late\": true, \"n\": {n}, \"code\": \"x\"}}\n"),
        _ => format!("{{\"n\": {n}, \"code\": 7, \"plot\": {{\"row\": 1.5, \"name\": \"a\\u0062\"}}}}\n"),
    };
    let text = String::from_iter((1..=ROWS).map(line));
    for whole in [text.clone(), format!("[\n{}]", text.replace("}\n", "},\n"))] {
        fs::write(&path, whole).unwrap();
        let mut session = Session::default();
        let report = session.run(&read(&path, ""));
        assert_eq!(cells(&report, "columns", "type"), ["number", "text", "number", "text", "logical"]);
        assert_eq!(numbers(&report, "columns", "missing"), [0.0, 0.0, 1.0, 1.0, 29_999.0]);
        assert_eq!(session.value("sum(n == row())"), 30_000.0);
        assert_eq!(session.value("sum(plot.name == \"ab\")"), 29_999.0);
    }
    fs::write(&path, text.replace("\"n\": 25000,", "\"n\" 25000,")).unwrap();
    Session::default().fails(&read(&path, ""), &["line 25000", "a colon"]);
}
