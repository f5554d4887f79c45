//! Sorting, grouping, joining and saving tables that are long enough for threads, and cancelling that.

use std::collections::BTreeMap;
use std::fs;

use yhat::testing::quote_text;
use yhat::{ErrorKind, Progress};

use crate::support::{Session, assert_close, cells, has_note, numbers, stat};

const ROWS: usize = 60_000;

/// `g` is text with gaps, `x` has fractions, ties and gaps, and `far` holds whole numbers that lie far apart.
fn long() -> Session {
    Session::after(&[
        &format!("d = data.frame(i = 1:{ROWS})"),
        r#"d = mutate(g = ifelse(i %% 11 == 0, NA, paste0("g", i %% 7)), far = (i * 7919) %% 1009 * 1e10)"#,
        "d = mutate(x = ifelse(i %% 13 == 0, NA, ((i * 37) %% 1001 - 500) / 8))",
    ])
}

fn g(i: usize) -> Option<usize> {
    (!i.is_multiple_of(11)).then_some(i % 7)
}

fn eighths(i: usize) -> Option<i64> {
    (!i.is_multiple_of(13)).then_some((i * 37 % 1001) as i64 - 500)
}

fn column(session: &Session, name: &str) -> Vec<f64> {
    let mut session = session.clone();
    session.run(&format!("select({name})"));
    numbers(&session.run("head(1000000)"), "rows", name)
}

#[test]
fn sorting_is_stable_with_missing_values_last() {
    let mut session = long();
    session.run("arrange(desc(g), desc(i %% 3), x)");
    let mut expected = Vec::from_iter(1..=ROWS);
    expected.sort_by_key(|&i| (g(i).map_or(7, |g| 6 - g), 2 - i % 3, eighths(i).unwrap_or(i64::MAX)));
    assert_eq!(column(&session, "i"), Vec::from_iter(expected.iter().map(|&i| i as f64)));
}

#[test]
fn groups_of_few_and_of_many_pairs() {
    let mut sums: BTreeMap<_, f64> = BTreeMap::new();
    for i in 1..=ROWS {
        *sums.entry((g(i).unwrap_or(7), i * 7919 % 1009, eighths(i).unwrap_or(i64::MAX))).or_default() += i as f64;
    }
    let mut session = long();
    session.run("summarize(total = sum(i), by = c(g, far, x))");
    assert_close(&column(&session, "total"), &Vec::from_iter(sums.into_values()), 0.0);
}

#[test]
fn levels_are_alphabetical_and_merge_numbers_that_are_written_alike() {
    let mut session = Session::default();
    let mut levels = |values: &str| {
        session.run(&format!("data.frame(v = c({values}))"));
        Vec::from_iter(cells(&session.run("count(v)"), "counts", "level").iter().map(|l| l.to_string())).join(" ")
    };
    assert_eq!(levels("0.1 + 0.2, 1e5 + 2e-11, NA, 0.3, 1e5, -0, 0"), r#""0" "0.3" "100000" null"#);
    let long = "a long name of a treatment";
    assert_eq!(
        levels(&format!(r#""f", "É", "{long} B", "é", "E", "{long} a", "e""#)),
        format!(r#""{long} a" "{long} B" "e" "E" "é" "É" "f""#)
    );
}

#[test]
fn a_join_finds_each_partner_and_names_the_first_rows_without_one() {
    let mut session = long();
    session.run("d = mutate(id = paste0(\"p\", i))");
    session.run(&format!("other = data.frame(k = {ROWS}:11, id = paste0(\"p\", {ROWS}:11))"));
    let report = session.run("join(other, by = id, data = d)");
    assert!(report["notes"].to_string().contains("10 rows of d (p1, p2, p3, p4, p5 and 5 more)"), "{report}");
    assert_eq!(session.value("sum(k == i)"), (ROWS - 10) as f64);

    session.run(r#"twice = data.frame(g = c("g1", NA, "g1"), w = 1:3)"#);
    session.fails("join(twice, by = g, data = d)", &["g1", "rows 1, 3"]);
    let doubled = (1..=ROWS).filter(|&i| g(i) == Some(1)).count();
    assert_eq!(stat(&session.run("join(twice, by = g, multiple = TRUE, data = d)"), "rows"), (ROWS + doubled) as f64);
    assert_eq!(session.value("sum(w)"), 4.0 * doubled as f64);
}

#[test]
fn a_pivot_keeps_each_value_with_its_row() {
    let mut session = long();
    session.run("mutate(a = i, b = -i, c = 2 * i)");
    session.run("pivot_longer(c(a, b, c))");
    let expected = r#"ifelse(name == "a", i, ifelse(name == "b", -i, 2 * i))"#;
    assert_eq!(session.value(&format!("sum(value == {expected} & i == ceiling(row() / 3))")), 3.0 * ROWS as f64);
}

#[test]
fn a_file_of_many_blocks_reads_back_and_one_odd_identifier_is_noticed() {
    let mut session = long();
    let folder = tempfile::tempdir().unwrap();
    let path = quote_text(folder.path().join("d.csv").to_str().unwrap());
    session.run("mutate(id = paste0(\"p\", i))");
    assert!(!has_note(&session.run(&format!("write({path})")), "reads_back_changed"));
    let again = Session::after(&[&format!("read({path})")]);
    ["i", "x"].iter().for_each(|name| assert_close(&column(&again, name), &column(&session, name), 0.0));
    session.run("mutate(id = ifelse(i == 30000, \"NA\", id))");
    assert!(has_note(&session.run(&format!("write({path}, overwrite = TRUE)")), "reads_back_changed"));
}

#[test]
fn cancelled_work_gives_no_result_and_leaves_files_alone() {
    let session = long();
    let folder = tempfile::tempdir().unwrap();
    let progress = Progress::default();
    progress.cancel();
    let mut statements = Vec::from(["drop_na()", "pivot_longer(c(x, far))", "join(d, by = i)"].map(String::from));
    let paths = ["d.csv", "d.parquet", "d.xlsx"].map(|name| folder.path().join(name));
    for path in &paths {
        fs::write(path, "old").unwrap();
        statements.push(format!("write({}, overwrite = TRUE)", quote_text(path.to_str().unwrap())));
    }
    for statement in statements {
        assert_eq!(session.0.run(&statement, &progress).err().map(|error| error.kind), Some(ErrorKind::Cancelled));
    }
    assert!(paths.iter().all(|path| fs::read(path).unwrap() == b"old"));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), paths.len());
}
