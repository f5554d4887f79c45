//! Workbooks, Parquet, Arrow, JSON Lines and the files of R and Stata, whole and damaged; and `write`.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use proptest::prelude::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;
use yhat::Progress;
use yhat::testing::{ReadOptions, Reading, number_text, quote_text, read_bytes, read_file, sheet_names};

use crate::support::{Session, binary, cells, has_note, project, seeded, stat};

fn sample(name: &str) -> Vec<u8> {
    fs::read(project("tests/data/formats").join(name)).unwrap()
}

fn quoted(path: &Path) -> String {
    quote_text(path.to_str().unwrap())
}

/// A file that has been read, and the report of that.
struct Opened(Session, Value);

impl Opened {
    fn sample(name: &str, arguments: &str) -> Opened {
        Opened::path(&project("tests/data/formats").join(name), arguments)
    }

    fn path(path: &Path, arguments: &str) -> Opened {
        let mut session = Session::default();
        let report = session.run(&format!("read({}{arguments})", quoted(path)));
        Opened(session, report)
    }

    /// Asserts a column's type and cells, written `number: 1|NA|3`.
    #[track_caller]
    fn has(&mut self, name: &str, expected: &str) -> &mut Opened {
        let at = cells(&self.1, "columns", "name").iter().position(|known| known == name).expect(name);
        let written = |cell: &Value| match cell {
            Value::Null => "NA".into(),
            Value::String(text) if text != "NA" => text.clone(),
            other => other.as_f64().map_or_else(|| other.to_string(), |number| number.to_string()),
        };
        let values: Vec<String> = cells(&self.0.run("head(10)"), "rows", name).iter().map(written).collect();
        assert_eq!(format!("{}: {}", written(&cells(&self.1, "columns", "type")[at]), values.join("|")), expected);
        self
    }

    #[track_caller]
    fn has_levels(&mut self, name: &str, expected: &[&str]) -> &mut Opened {
        let levels = cells(&self.0.run(&format!("count({name})")), "counts", "level");
        assert_eq!(Vec::from_iter(levels.iter().filter_map(Value::as_str)), expected);
        self
    }

    #[track_caller]
    fn says(&mut self, codes: &[&str]) -> &mut Opened {
        codes.iter().for_each(|code| assert!(has_note(&self.1, code), "no {code} in {}", self.1["notes"]));
        self
    }
}

fn parse(name: &str, bytes: &[u8]) -> yhat::Result<Reading> {
    read_bytes(name, bytes, &ReadOptions::default(), &Progress::default())
}

#[track_caller]
fn refused(name: &str, bytes: &[u8], words: &str) {
    let message = parse(name, bytes).err().expect(name).to_string();
    assert!(message.starts_with(name) && message.contains(words), "{message}");
}

#[test]
fn declared_types_are_kept() {
    for name in ["kinds.parquet", "kinds.arrow", "plain.arrow", "kinds.arrows", "kinds.rds", "plain.rds"] {
        Opened::sample(name, "")
            .has("y", "number: 1.5|NA|0.1|4")
            .has_levels("dose", &["low", "mid", "high"])
            .has("ok", "logical: true|NA|false|true")
            .has("day", "date: 2024-01-31|NA|1955-06-01|2024-03-01")
            .has("at", "date: 2024-01-31 13:30:00|NA|2024-07-01|2024-01-01")
            .has("name", "text: Bergère|Bergère|\"NA\"|NA")
            .has("id", "text: 9007199254740993|-9007199254740995|NA|1")
            .says(&["columns_left_out", "time_zone", "long_numbers", "times"]);
    }
}

#[test]
fn parquet_and_arrow_of_every_kind() {
    for format in ["parquet", "arrow"] {
        Opened::sample(&format!("kinds.{format}"), "")
            .has("took", "number: 60|120|NA|0.5")
            .has("price", "number: 1.1|NA|-0.07|3")
            .has("plot.row", "number: 1|NA|3|4")
            .has_levels("site", &["west", "east"]);
        Opened::sample(&format!("odd.{format}"), "")
            .has("u", "text: 18446744073709551615|1")
            .has("t32", "number: 1|2")
            .has("bt", "text: a|b")
            .has("last", "number: 1|2")
            .says(&["columns_left_out"]);
        Opened::sample(&format!("pl.{format}"), "").has_levels("e", &["c", "b", "a"]).has_levels("c", &["a", "b", "c"]);
        refused("d", &sample(&format!("dup.{format}")), "same name");
    }
}

#[test]
fn r_objects() {
    Opened::sample("kinds.rds", "")
        .has("row_name", "text: a|b|c|d")
        .has("block", "text: 1|2|2|10")
        .has("m.b", "number: 5|6|7|8")
        .has("y.1", "number: 1|2|3|4")
        .has_levels("sex", &["male", "female"])
        .has("age", "number: 30|99|41|52")
        .has("q", "factor: no|yes|NA|no")
        .says(&["value_labels", "numbers_as_text", "column_names", "missing_markers"]);
    Opened::sample("tibble.rds", "")
        .has_levels("g", &["b", "a"])
        .has("r", "text: 0.5|1e+05|2")
        .has("f", "factor: 5|6|5")
        .has("inner.q", "text: a|b|c");
    Opened::sample("table.rds", "").has("d", "date: 2024-01-01|2024-01-02|2024-01-03");
    Opened::sample("matrix.rds", "").has("b", "number: 3.5|4.5");
    for name in ["xz.rds", "bzip2.rds"] {
        Opened::sample(name, "").has_levels("dose", &["low", "mid", "high"]);
    }
    refused("d.rds", &sample("list.rds"), "a list of north, south");
}

#[test]
fn r_vectors_in_their_short_forms() {
    Opened::sample("three.rds", "").has("b", "number: 3|2|1").has("a", "number: 5|6|7");
    // A compiled function and an environment are among its attributes.
    Opened::sample("odd.rds", "")
        .has("big", "number: 3000000000|3000000001|3000000002|3000000003")
        .has("i", "number: 1|NA|-2147483647|4")
        .has("l", "text: café|€ 5|x|y")
        .has("s", "number: 1|2.5|3|4")
        .has("ch", "text: 1e+05|2|NA|0.1")
        .has("ci", "text: 100000|2|NA|4");
    Opened::sample("unmarked.rds", ", encoding = \"latin1\"").has("u", "text: café|a");
}

#[test]
fn r_periods_calendar_times_and_labelled_text() {
    Opened::sample("times.rds", "")
        .has("span", "number: 2802600|30|NA")
        .has("clock", "date: 2020-07-01 12:30:00|1850-01-31|NA")
        .has("offset", "date: 2020-07-01 10:30:00|2020-01-01 11:30:00|NA")
        .has("code", "factor: Early|Late|c")
        .has_levels("code", &["Late", "Early", "c"]);
}

#[test]
fn categories_of_integers_in_parquet_are_factors() {
    Opened::sample("categories.parquet", "")
        .has("rate", "factor: 160|0|NA|40")
        .has_levels("rate", &["0", "40", "160"])
        .has("n", "number: 160|0|NA|40");
}

/// In row 256, haven's reference read by the specification would point to the first row.
#[test]
fn long_texts_that_haven_saved_as_stata_15() {
    let Opened(mut session, _) = Opened::sample("long15.dta", "");
    assert_eq!(session.value("sum(note == paste0('n', id))"), 299.0);
    assert_eq!(cells(&session.run("head(1)"), "rows", "note"), ["y".repeat(3000)]);
}

#[test]
fn text_applies_to_every_format() {
    Opened::sample("kinds.xlsx", ", text = typed").has("typed", "text: 1.234|2,5|3|4");
    Opened::sample("kinds.parquet", ", text = y").has("y", "text: 1.5|NA|0.1|4");
}

#[test]
fn times_of_spark_reach_past_2262() {
    Opened::sample("spark.parquet", "").has("far", "date: 9999-12-31|1500-01-01");
}

/// Their dates count from 1904.
#[test]
fn every_kind_of_workbook() {
    for format in ["xlsm", "xlsb", "xls", "ods"] {
        Opened::sample(&format!("plots.{format}"), "")
            .has("block", "text: north|north|south")
            .has("y", "number: 1.5|NA|3")
            .has("day", "date: 2024-01-31|2024-02-01 06:00:00|1955-06-01")
            .has("at", "number: 52200|129600|NA")
            .has("share", "number: 0.25|0.5|1");
    }
}

#[test]
fn stata_dates_set_left_and_letters_of_old_files() {
    Opened::sample("left.dta", "").has("dd", "date: 2024-01-31|2024-02-01|2024-02-02|2024-02-03");
    Opened::sample("unicode13.dta", "").says(&["encoding"]);
    Opened::sample("unicode13.dta", ", encoding = \"utf-8\"").has("lab", "factor: été|no|NA|été");
    let mut bytes = sample("left.dta");
    let accent = bytes.windows(3).position(|letters| letters == "gè".as_bytes()).unwrap() + 1;
    bytes[accent] = 0xe8;
    refused("d.dta", &bytes, "encoding =");
}

#[test]
fn stata_labels_dates_and_missing_values() {
    for name in ["kinds.dta", "old.dta"] {
        Opened::sample(name, "")
            .has("dose", "factor: low|high|mid|NA")
            .has_levels("dose", &["low", "mid", "high"])
            .has("day", "date: 2024-01-31|NA|1955-06-01|2024-03-01")
            .has("at", "date: 2024-01-31 14:30:00|NA|2024-07-01 02:00:00|2024-01-01 01:00:00")
            .has("twice", "factor: other (1)|other (2)|some|4")
            .says(&["missing_markers", "value_labels"]);
    }
    Opened::sample("kinds.dta", ", na = \"99\"")
        .has("age", "number: 30|NA|41|52")
        .has("name", "text: Bergère|Bergère|\"NA\"|NA");
}

#[test]
fn a_sheet_as_people_keep_it() {
    Opened::sample("kinds.xlsx", "")
        .has("block", "text: north|north|south|south")
        .has("y", "number: 1.234|NA|3|4")
        .has("typed", "number: 1.234|2.5|3|4")
        .has("day", "date: 2024-01-31|2024-02-01 06:00:00|2024-02-02|2024-02-03")
        .has("at", "number: 52200|1|NA|28800")
        .has("ok", "logical: true|false|NA|true")
        .has("code", "text: 007|010|011|012")
        .has("mixed", "text: 1|lost|3|4")
        .says(&["title_rows", "units_row", "totals_row", "empty_rows", "merged_cells", "formulas", "stray_text"]);
    Opened::sample("kinds.xlsx", ", skip = 5, header = FALSE, na = \"lost\"").has("V8", "number: 1|NA|3|4");
    Opened::sample("far.xlsx", "").has("y", "number: 0|1|4|9|16|NA");
}

#[test]
fn workbook_dates_before_1900_may_be_a_day_off() {
    let reading = parse("old.xlsx", &fs::read(project("tests/data/files/old_dates.xlsx")).unwrap()).unwrap();
    let warnings = reading.notes.iter().filter(|note| note.code == "early_dates" && note.warns);
    let said: Vec<&str> = warnings.map(|note| note.message.as_str()).collect();
    assert_eq!(said.len(), 2);
    assert!(said[0].starts_with("`sown`: 12 dates before 1900 may be a day off"), "{said:?}");
    assert!(said[1].starts_with("`surveyed`: 6 dates") && said[1].contains("1874-06-18 in the sheet's row 2"));
}

#[test]
fn other_sheets_are_offered() {
    let path = project("tests/data/formats/kinds.xlsx");
    assert_eq!(sheet_names(&path).unwrap(), ["Cover", "Plots", "Rain 2024"]);
    assert!(sheet_names(&project("tests/data/formats/kinds.rds")).unwrap().is_empty());
    let first = read_file(&path, &ReadOptions::default(), &Progress::default()).unwrap();
    assert_eq!(first.data.name, "kinds.xlsx [Plots]");
    let mut session = Session::default();
    assert_eq!(cells(&session.run(first.notes[0].remedy.as_ref().unwrap()), "columns", "name"), ["month", "rain"]);
    session.fails(&format!("read({}, sheet = \"Plot\")", quoted(&path)), &["kinds.xlsx", "Plots"]);
    session.fails(&format!("read({}, sheet = 4)", quoted(&path)), &["3 sheets"]);
    session.fails(&format!("read({}, sheet = 1)", quoted(&path)), &["Cover", "no rows"]);
    session.fails(&format!("read({}, sep = \";\")", quoted(&path)), &["sep", "workbook"]);
}

#[test]
fn a_sheet_of_remarks_gives_way_to_a_table() {
    let mut book = rust_xlsxwriter::Workbook::new();
    book.add_worksheet().write_column(0, 0, ["Read me", "Sown in May", "Yields in t/ha"]).unwrap();
    assert_eq!(parse("d.xlsx", &book.save_to_buffer().unwrap()).unwrap().data.rows(), 2);
    book.add_worksheet().write(0, 0, "y").unwrap().write_column(1, 0, [1, 2, 3]).unwrap();
    assert_eq!(parse("d.xlsx", &book.save_to_buffer().unwrap()).unwrap().data.name, "d.xlsx [Sheet2]");
}

#[test]
fn json_rows_may_differ() {
    Opened::sample("kinds.jsonl", "")
        .has("y", "number: 0.30000000000000004|NA|2.5")
        .has("day", "date: 2024-01-31|NA|2024-02-01")
        .has("plot.row", "number: 1|NA|3")
        .has("id", "text: 9007199254740993|2|3")
        .has("name", "text: NA|Bergère|NA")
        .says(&["columns_left_out", "absent_keys", "saved_as_text", "stray_text"]);
    assert_eq!(parse("d.json", b"[\n {\"x\": 1},\n {\"x\": 2}\n]").unwrap().data.rows(), 2);
    assert_eq!(parse("d.jsonl", b"// made today\n{\"x\": 1}\n").unwrap().notes[0].code, "comments");
    refused("d.jsonl", b"{\"x\": 1}\n{\"x\": 2}\n{\"x\": ", "cut short");
    refused("d.jsonl", b"{\"x\": 1}\n{\"x\": two}\n", "line 2");
    refused("d.jsonl", b"{\"x\": 1, \"x\": 2}\n", "twice");
    refused("d.json", b"{\"x\": {\"0\": 1, \"1\": 2}}", "an object for each row");
}

const WHOLE: [&str; 6] = ["kinds.parquet", "plain.arrow", "kinds.arrows", "plain.rds", "kinds.dta", "kinds.xlsx"];

#[test]
fn the_contents_tell_the_format() {
    for name in WHOLE {
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packed.write_all(&sample(name)).unwrap();
        let reading = parse("d.csv.gz", &packed.finish().unwrap()).unwrap();
        assert_eq!((reading.data.rows(), reading.notes[0].code), (4, "format"), "{name}");
        assert_eq!(parse(name, b"x,y\n1,2\n").unwrap().notes[0].code, "format");
        refused(name, b"Not found\nTry later\n", "this is not");
        refused(name, b"<!DOCTYPE html><html>", "web page");
        refused(name, b"", "empty");
    }
    assert_eq!(parse("d.csv", b"PAR1,y\n1,2\n").unwrap().data.rows(), 1);
}

#[test]
fn a_file_cut_short_is_never_taken_for_whole() {
    for name in WHOLE.into_iter().chain(["kinds.rds"]) {
        let bytes = sample(name);
        (1..bytes.len()).rev().step_by(97).for_each(|length| match parse(name, &bytes[..length]) {
            Ok(reading) => assert!(reading.notes.iter().any(|note| note.code == "no_end_marker"), "{name}"),
            Err(error) => assert!(error.cause.starts_with(name)),
        });
    }
}

/// Most formats have no checksum, so a changed byte may just be another value. A workbook has one.
#[test]
fn damage_is_survived() {
    let mut random = StdRng::seed_from_u64(1);
    for name in
        WHOLE.into_iter().chain(["kinds.arrow", "old.dta", "kinds.jsonl", "plots.xlsb", "plots.xls", "long15.dta"])
    {
        let shown = |reading: Reading| format!("{:?}", reading.data.columns);
        let whole = shown(parse(name, &sample(name)).unwrap());
        for _ in 0..150 {
            let mut bytes = sample(name);
            let at = random.random_range(0..bytes.len());
            bytes[at] = [0, 0x7f, 0xff, !bytes[at]][random.random_range(0..4)];
            match parse(name, &bytes) {
                Ok(reading) => assert!(name != "kinds.xlsx" || shown(reading) == whole, "byte {at}"),
                Err(error) => assert!(error.cause.starts_with(name)),
            }
        }
    }
}

#[test]
fn a_wrong_length_gives_one_error_and_takes_no_memory() {
    let mut stata = sample("kinds.dta");
    let labels = stata.windows(5).position(|tag| tag == b"<lbl>").unwrap() + 5;
    stata[labels..labels + 4].copy_from_slice(&i32::MAX.to_le_bytes());
    let mut parquet = sample("kinds.parquet");
    parquet[4..1500].fill(0);
    // The footer's list of columns follows its version, and now claims two thousand million.
    let mut footer = sample("kinds.parquet");
    let start = footer.len() - 8 - u32::from_le_bytes(*footer[footer.len() - 8..].first_chunk().unwrap()) as usize;
    footer[start + 3..start + 9].copy_from_slice(b"\xfc\xff\xff\xff\xff\x07");
    // A packed buffer starts with its true length.
    let mut arrow = sample("kinds.arrow");
    let frame = arrow.windows(4).position(|mark| mark == b"\x04\x22\x4d\x18").unwrap();
    arrow[frame - 2] = 0x7f;
    let claims = [stata, footer, arrow].map(|bytes| (bytes, "claims more data"));
    for (bytes, words) in claims.into_iter().chain([(parquet, "damaged")]) {
        let mut command = binary(&project("tests"));
        let mut child = command.args(["-", "head()"]).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(&bytes).unwrap();
        let output = child.wait_with_output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1));
        assert!(message.starts_with("error: stdin") && message.contains(words), "{message}");
    }
}

#[test]
fn write_replaces_nothing_unasked_and_says_what_is_lost() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let write = |name: &str, more: &str| format!("write({}{more})", quoted(&path(name)));
    let mut session = Session::after(&[r#"data.frame(x = c(1, 2), f = c("=1+1", "b"))"#]);
    assert!(!has_note(&session.run(&write("d.xlsx", "")), "reads_back_changed"));
    Opened::path(&path("d.xlsx"), "").has("f", "text: =1+1|b");
    assert!(session.run(&write("d.csv", ""))["notes"].to_string().contains("apostrophe"));
    session.fails(&write("d.csv", ""), &["exists", "overwrite"]);
    session.fails(&write("d.sav", ""), &[".parquet"]);

    let old = fs::read(path("d.xlsx")).unwrap();
    session.run("long = data.frame(x = 1:1048576)");
    session.fails(&write("d.xlsx", ", data = long, overwrite = TRUE"), &["1048576 rows", "1048575"]);
    assert_eq!(fs::read(path("d.xlsx")).unwrap(), old);

    let Opened(mut session, _) = Opened::sample("kinds.rds", "");
    assert!(session.run(&write("d.tsv", ""))["notes"].to_string().contains("alphabetical"));
    for name in ["k.parquet", "k.xlsx"] {
        assert_eq!(stat(&session.run(&write(name, "")), "rows"), 4.0);
        Opened::path(&path(name), "")
            .has("day", "date: 2024-01-31|NA|1955-06-01|2024-03-01")
            .has("at", "date: 2024-01-31 13:30:00|NA|2024-07-01|2024-01-01");
    }
    Opened::path(&path("k.parquet"), "").has_levels("dose", &["low", "mid", "high"]);
}

fn rows() -> impl Strategy<Value = Vec<[String; 3]>> {
    let or_missing = |cell: BoxedStrategy<String>| prop_oneof![4 => cell, 1 => Just("NA".to_string())];
    let number = prop_oneof![prop::num::f64::NORMAL, -1e3..1e3, (-9..9).prop_map(f64::from), Just(f64::INFINITY)];
    let text = prop_oneof![
        6 => "[a-zé字]([a-z ,;\"'\t\n<&_]{0,6}[a-z\"])?",
        1 => "NA|007|1,5|=1\\+1|-A1\\*2|TRUE|Total|2024-01-31|#N/A|_x000D_",
    ];
    let row = [
        or_missing(number.prop_map(number_text).boxed()),
        or_missing(text.prop_map(|text| quote_text(&text)).boxed()),
        or_missing("TRUE|FALSE".boxed()),
    ];
    prop::collection::vec(row, 1..8)
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn what_is_written_reads_back_or_is_said_not_to(rows in rows()) {
        let column = |at: usize| Vec::from_iter(rows.iter().map(|row| row[at].as_str())).join(", ");
        let built = format!("data.frame(x = c({}), label = c({}), ok = c({}))", column(0), column(1), column(2));
        let mut session = Session::after(&[&built]);
let folder = tempfile::tempdir().unwrap();
        let saved = session.run("head(10)")["tables"].clone();
        for name in ["d.csv", "d.tsv", "d.xlsx", "d.parquet"] {
            let path = folder.path().join(name);
            let is_said = has_note(&session.run(&format!("write({})", quoted(&path))), "reads_back_changed");
            let mut again = Session::default();
            let read = again.try_run(&format!("read({})", quoted(&path))).and_then(|_| again.try_run("head(10)"));
            let is_same = read.is_ok_and(|read| read["tables"] == saved);
            prop_assert!(is_same || is_said, "{name}: {built}");
            let is_plain = |row: &[String; 3]| row[0] != "NA" && row[1].trim_matches('"').chars().all(char::is_lowercase);
            prop_assert!(!is_said || !rows.iter().all(is_plain), "{name}: {built}");
        }
    }
}

#[test]
fn parquet_declares_the_types_that_r_reads_as_text_and_plain_factors() {
    use polars::prelude::{ArrowDataType, ArrowField, ArrowSchema, ParquetReader, SerReader};
    let written = |column: &str| {
        let file = tempfile::Builder::new().suffix(".parquet").tempfile().unwrap();
        let write = format!("write({:?}, overwrite = TRUE)", file.path());
        Session::after(&[&format!("data.frame(a = {column})"), &write]);
        ParquetReader::new(std::fs::File::open(&file).unwrap())
    };
    // polars reads all text as views, so only the stored schema tells.
    let plain = ArrowSchema::from_iter([ArrowField::new("a".into(), ArrowDataType::LargeUtf8, true)]);
    let stored = written("c('x', 'y')").get_metadata().unwrap().key_value_metadata.clone();
    assert_eq!(stored, Some(vec![polars_parquet::write::schema_to_metadata_key(&plain)]));
    let schema = written("factor(c('x', 'y'))").schema().unwrap();
    assert!(matches!(schema.get("a").unwrap().dtype, ArrowDataType::Dictionary(_, _, false)));
}
