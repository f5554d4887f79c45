//! Text tables, saved in the ways that people save them.

use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use serde_json::Value;
use yhat::Result;
use yhat::testing::quote_text;

use crate::support::{Session, assert_close, binary, has_note, numbers, project, stat};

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
    reads("x,y\n1,2\n3,4\n\nSE: standard error\n", XY, &["footnote"]);
    reads_with("a,b\nx,y\n1,2\n3,4\n", ", skip = 1", XY, &[]);
}

#[test]
fn data_that_look_like_units_or_totals_stay() {
    reads("g,y\nTotal,1\nB,2\nTotal,3\n", r#"g:"Total"|"B"|"Total" y:1|2|3"#, &[]);
    reads("y\n<0.1\n2\n3\n", r#"y:"<0.1"|"2"|"3""#, &["stray_text"]);
    reads("g,y\nA,lost\nB,2\nC,3\n", r#"g:"A"|"B"|"C" y:"lost"|"2"|"3""#, &["stray_text"]);
}

#[test]
fn a_row_under_the_header_is_left_out_only_if_it_holds_units() {
    for units in ["kg/ha,%", "(mm),[spores]", "°C,plants m-2", "days,(1-9)", "mg/L,tillers", "---,---"] {
        reads(&format!("x,y\n{units}\n1,2\n3,4\n"), XY, &["units_row"]);
    }
    for words in ["ND,BDL", "n/d,b.d.l.", "lost,dead", "3 kg,trace", "pending,pending"] {
        let read = &read_then(format!("x,y\n{words}\n1,2\n3,4\n"), "", "n()").unwrap()[0];
        assert_eq!(stat(read, "rows"), 3.0, "{words}");
    }
}

#[test]
fn a_closing_row_is_left_out_only_if_it_holds_totals_or_means() {
    let table = "g,x,y\nA,1,2.25\nB,3,4.5\nC,4,1.12\n";
    let rows = |closing: &str| stat(&read_then(format!("{table}{closing}\n"), "", "n()").unwrap()[0], "rows");
    let summaries =
        ["Total,8,7.87", "Sum,8,7.9", "Mean,2.67,2.6", "Total,8,2.62", "Total,8,7.87\nAverage,3,2.623\nLSD 5%,1.2,ns"];
    summaries.iter().for_each(|closing| assert_eq!(rows(closing), 3.0, "{closing}"));
    let data = ["Sum,8,7.5", "Mean,2.5,2.6", "Mean,8,7.87", "Max,4,4.5", "Sum,2,1\nTotal,10,8.87"];
    data.iter().for_each(|closing| assert_eq!(rows(closing), 4.0, "{closing}"));
    reads("g,y\nA,1\nB,2\nSum,7\n", r#"g:"A"|"B"|"Sum" y:1|2|7"#, &["closing_row"]);
    reads("g;y\nA;1,5\nB;2,25\nMittel;1,9\n", r#"g:"A"|"B" y:1.5|2.25"#, &["separator", "totals_row", "decimal_mark"]);
}

#[test]
fn the_label_of_a_closing_row_may_stand_anywhere() {
    let by_site = "site,trt,y\nN,A,2.5\nN,B,3.5\nN,C,6\n";
    let by_year = "year,trt,y\n2019,A,2.5\n2020,B,3.5\n2020,C,6\n";
    let label_last = "y,z,trt\n2,3,A\n4,5,B\n7,10,C\n";
    let label_first = "trt,y,z\nA,2,3\nB,4,5\nC,7,10\n";
    for (table, closing, rows, codes) in [
        (label_last, "4.33,6,Mean", 3.0, "totals_row"),
        (label_last, ",18,Total", 3.0, "totals_row"),
        (label_last, "4.33,8,Mean", 4.0, "closing_row"),
        (label_last, "4,8,total loss", 4.0, ""),
        (by_site, "N,Mean,4", 3.0, "totals_row"),
        (by_site, "N,Mean,4\nN,SD,1.8", 3.0, "totals_row footnote"),
        (by_site, "N,Total,9", 4.0, "closing_row"),
        (by_site, "S,Mean,4", 4.0, ""),
        (by_year, "2020,Mean,4", 3.0, "totals_row"),
        (by_year, "2020,Total,12", 3.0, "totals_row"),
        (by_year, "2020,Mean,", 4.0, "closing_row"),
        (label_first, "Mean yield,4.33,6", 3.0, "totals_row"),
        (label_first, "Total N,13,", 4.0, "closing_row"),
        (label_first, "Total N,5,6", 4.0, ""),
        (label_first, "\nMean of three plots", 3.0, "footnote"),
        ("y,trt\n1,A\n1,B\n", "1,Average", 3.0, "closing_row"),
        ("y,trt\n", "0,Total", 1.0, "closing_row"),
    ] {
        let [read, _] = read_then(format!("{table}{closing}\n"), "", "n()").unwrap();
        assert_eq!((stat(&read, "rows"), notes(&read, "code").join(" ")), (rows, codes.into()), "{closing}");
    }
}

#[test]
fn a_header_may_start_with_a_hash() {
    reads("#id,tree\nA,oak\nB,oak\n", r##"#id:"A"|"B" tree:"oak"|"oak""##, &[]);
    reads("#id,tree\nA,oak\nB,ash\n", r##"#id:"A"|"B" tree:"oak"|"ash""##, &["header"]);
    reads("#x,y\nkg/ha,m\n1,2\n", "#x:1 y:2", &["units_row"]);
    reads("#x\n1\n2\n", "#x:1|2", &[]);
    reads("#site,north\nx,y\n1,2\n3,4\n", XY, &["title_rows"]);
}

#[test]
fn a_comma_in_one_column_sets_no_other_mark() {
    reads("a;x\n1,2;1.500\n", "a:1.2 x:1.5", &["separator", "decimal_mark", "ambiguous_numbers"]);
    reads("a;x\n1,2;1.545\n3;883\n", "a:1.2|3 x:1545|883", &["separator", "decimal_mark", "ambiguous_numbers"]);
    reads("a\tx\n1,2\t1,500\n", "a:1.2 x:1500", &["separator", "decimal_mark", "ambiguous_numbers"]);
    reads("a;x\n1,2;1,500\n", "a:1.2 x:1.5", &["separator", "decimal_mark"]);
    let answers = "a,x\n\"1,2\",1.500\n3,2.250\n";
    reads(answers, "a:1.2|3 x:1.5|2.25", &["decimal_mark", "ambiguous_numbers"]);
    reads_with(answers, ", text = a", r#"a:"1,2"|"3" x:1.5|2.25"#, &[]);
}

#[test]
fn an_ambiguous_column_is_read_alike_beside_any_other() {
    for (separator, cell, value) in [(';', "1.545", 1545.0), ('\t', "1.545", 1.545), ('\t', "1,250", 1250.0)] {
        // The second count puts the cell beyond the rows from which the layout is judged.
        for (other, rows_above) in [("2", 1), ("2,5", 1), ("2", 300), ("2,5", 300)] {
            let above = format!("{other}{separator}883\n").repeat(rows_above);
            let file = format!("a{separator}x\n{above}{other}{separator}{cell}\n");
            let [read, rest] = read_then(&file, "", &format!("sum(x) - 883 * {rows_above}")).unwrap();
            assert_close(&[stat(&rest, "value")], &[value], 1e-9);
            let is_told = notes(&read, "message").iter().any(|message| {
                message.starts_with(&format!("`x`: \"{cell}\" is read as {value};")) && message.contains("decimal = ")
            });
            // R reads 1.545 in the same way, so only a decimal comma elsewhere puts it in doubt.
            assert_eq!(is_told, value != 1.545 || other == "2,5", "{cell} after {rows_above} rows of {other}");
        }
    }
    let [read, _] = read_then("a\tx\n2,5\t1,250\n", "", "n()").unwrap();
    assert_eq!(notes(&read, "message")[1], "numbers are read with a decimal comma, except in `x`");
    let european = "a;b;c;d\n2,5;1.234,5;1.234;1,250\n";
    reads(european, "a:2.5 b:1234.5 c:1234 d:1.25", &["separator", "decimal_mark", "thousands"]);
}

#[test]
fn subtotals_are_named_if_they_are_sums() {
    let warning = |file: &str| {
        let [read, _] = read_then(file, "", "n()").unwrap();
        notes(&read, "code").iter().position(|code| code == "subtotal_rows").map(|at| read["notes"][at].clone())
    };
    let blocks = "block,plot,y\n1,A,1.25\n1,B,2.5\n1,Total,3.8\n2,A,4\n2,B,NA\n2,C,3\n2,Total,7\n";
    let note = warning(blocks).unwrap();
    assert!(note["message"].as_str().unwrap().starts_with("rows 3, 7 (\"Total\" in `plot`)"), "{note}");
    let [_, filtered] = read_then(blocks, "", note["remedy"].as_str().unwrap()).unwrap();
    assert_eq!(stat(&filtered, "rows"), 5.0);
    let sites = "site,y\nN,1\nN,2\nN Total,3\nS,4\nS,5\nS Total,9\nGrand Total,12\n";
    assert!(warning(sites).unwrap()["message"].as_str().unwrap().starts_with("rows 3, 6, 7 "));
    assert_eq!(warning("g,y\nA,1\nB,2\nTotal,4\nA,4\nB,5\nTotal,8\n"), None);
    assert_eq!(warning("year,form,y\n2020,Nitrate,1\n2020,Total N,5\n2021,Nitrate,2\n2021,Total N,6\n"), None);
}

#[test]
fn two_digit_years_fall_in_1930_to_2029() {
    reads("d\n15-Mar-30\n15-Mar-29\n", r#"d:"1930-03-15"|"2029-03-15""#, &["two_digit_years"]);
    reads_with("d\n01/02/55\n", ", dates = 'dmy'", r#"d:"1955-02-01""#, &["two_digit_years"]);
}

#[test]
fn text_keeps_any_column_as_it_is_spelled() {
    reads_with("Id,d\n007,2024-01-31\nNA,1\n", ", text = c(id, 'd')", r#"Id:"007"|null d:"2024-01-31"|"1""#, &[]);
    reads_with("1.10,2\n1.1,4\n", ", header = FALSE, text = V1", r#"V1:"1.10"|"1.1" V2:2|4"#, &[]);
    fails(read_then("line\n1\n", ", text = lime", "n()"), &["text =", "`lime`", "`line`"]);
}

#[test]
fn codes_that_fall_on_one_number_are_never_used_as_labels() {
    let mut session = Session::open("files/dotted_codes.csv");
    session.run("other = data.frame(line = 1.1, z = 1)");
    for statement in [
        "lm(y ~ factor(line))",
        "lm(y ~ 1, cluster = line)",
        "lm(y ~ 1, by = line)",
        "lmer(y ~ 1 + (1 | line))",
        "boxplot(y ~ line)",
        "bar(line)",
        "mutate(z = mean(y), by = line)",
        "mutate(z = paste('L', line))",
        "mutate(z = as.character(ifelse(y > 0, line, NA)))",
        "filter(line == '1.10')",
        "join(other, by = line)",
    ] {
        session.fails(statement, &["\"1.1\" and \"1.10\"", "text = c(line)", "as.numeric(line)"]);
    }
    for statement in ["lm(y ~ line)", "count(cut(line, 2))", "count(as.numeric(line))", "filter(line > 1)"] {
        session.run(statement);
    }
    for statement in ["mutate(copy = line)", "arrange(y)", "pivot_longer(c(copy, y))", "rename(code = value)"] {
        session.run(statement);
    }
    session.fails("count(code)", &["`code`", "text = c(line)", "as.numeric(code)"]);
    session.run("filter(name == 'y')");
    session.run("count(code)");
}

#[test]
fn spellings_are_compared_however_a_column_is_read() {
    for cells in ["7|+7", "0.5|.5", "1e-04|0.0001", "\"2.5\"| 2.50", "2.5|N/A|2.50", "$5|$5.00", "7.|7"] {
        fails(read_then(format!("g,x\na,{}\n", cells.replace('|', "\na,")), "", "count(x)"), &["text = c(x)"]);
    }
    read_then("x\n0.00\n-0.00\n1.50\n", "", "count(x)").unwrap();
    fails(read_then(long_table("59000,b,0.50"), "", "count(x)"), &["\"0.5\" and \"0.50\""]);
}

#[test]
fn a_number_key_matches_only_text_that_is_that_number() {
    let mut session = Session::after(&["data.frame(k = c(7, 1.5, 9007199254740992))"]);
    session.run("other = data.frame(k = c('007', '1.50', '9007199254740993'), z = 1:3)");
    session.run("join(other)");
    assert_close(&numbers(&session.run("head()"), "rows", "z"), &[1.0, 2.0, f64::NAN], 0.0);
}

#[test]
fn a_warning_follows_its_column_through_every_verb() {
    let opened = Session::open("files/ambiguous_thousands.tsv");
    let warns = |statements: &[&str]| {
        let mut session = opened.clone();
        let report = statements.iter().map(|statement| session.run(statement)).reduce(|_, last| last).unwrap();
        notes(&report, "code").iter().filter(|code| *code == "ambiguous_numbers").count()
    };
    for statements in [
        &["rename(s = spores)", "arrange(day)", "mutate(z = log(s), w = z + 1)", "select(w, day)", "lm(day ~ w)"][..],
        &["summarize(s = sum(spores), by = day)", "lm(s ~ day)"],
        &["pivot_longer(c(spores, lesions))", "lm(value ~ day)"],
        &["d = use()", "data.frame(day = 1:6)", "join(d)", "lm(spores ~ day)"],
        &["lm(lesions ~ day, weights = spores)"],
        &["nls(lesions ~ a * spores^b)"],
        &["ridge(lesions ~ spores + day)"],
        &["cor(spores, lesions)"],
    ] {
        assert_eq!(warns(statements), 1, "{statements:?}");
    }
    assert_eq!(warns(&["mutate(spores = day^2)", "lm(lesions ~ spores)"]), 0);

    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| quote_text(folder.path().join(name).to_str().unwrap());
    for (verb, name) in [("write(", "d.csv"), ("export(anova(m1), ", "a.md"), ("report(", "r.md"), ("export_r(", "s.R")]
    {
        assert_eq!(warns(&["lm(lesions ~ spores)", &format!("{verb}{})", path(name))]), 1, "{verb}");
    }
    assert!(std::fs::read_to_string(folder.path().join("a.md")).unwrap().contains("is read as 1250"));
}

#[test]
fn converting_a_column_answers_the_warning_that_it_is_text() {
    let mut session = Session::open("input/stray.csv");
    session.run("mutate(kind = factor(seeds), seeds = as.numeric(seeds))");
    assert!(!has_note(&session.run("lm(yield ~ seeds)"), "stray_text"));
    assert!(has_note(&session.run("count(kind)"), "stray_text"));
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
    reads("x;y\n1.234;1.002,5\n", "x:1234 y:1002.5", &["separator", "decimal_mark", "thousands"]);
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
    let reports = read_then(long_table("\n59000,\"b") + "Total,,29999.5\n", "", "sum(i == row())").unwrap();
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
