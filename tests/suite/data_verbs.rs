//! Slicing, stacking, spreading, filling and splitting awkward data. The values are dplyr's and tidyr's.

use serde_json::Value;
use yhat::{ErrorKind, Progress};

use crate::support::{Session, binary, cells, has_note, project, stat};

fn book() -> Session {
    Session::after(&[
        r#"other = data.frame(g = c("a", "z", NA), x = c(7, 8, 9))"#,
        r#"data.frame(i = 1:6, g = c("b", "a", NA, "b", "a", NA), x = c(2, NA, 1.5, 2, 5, NA))"#,
        "d = use()",
    ])
}

/// The columns that `statement` gives, as `a: 1 2; b: x NA`.
#[track_caller]
fn after(session: &Session, statement: &str) -> String {
    let mut session = session.clone();
    let names = cells(&session.run(statement), "columns", "name");
    let rows = session.run("head(100)");
    let text = |cell: &Value| match cell {
        Value::Null => "NA".into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let column = |name: &Value| {
        let values = Vec::from_iter(cells(&rows, "rows", &text(name)).iter().map(text));
        format!("{}: {}", text(name), values.join(" "))
    };
    Vec::from_iter(names.iter().map(column)).join("; ")
}

#[test]
fn slices_go_group_after_group_in_order_of_appearance() {
    for (statement, rows) in [
        ("slice_head(by = g)", "1 2 3"),
        ("slice_tail(n = -4)", "5 6"),
        ("slice_head(prop = 0.6)", "1 2 3"),
        ("slice(2:1, 9, by = g)", "4 1 5 2 6 3"),
        ("slice(-c(1, 3))", "2 4 5 6"),
        ("slice_max(x, by = g)", "1 4 5 3"),
        ("slice_max(x, n = 2, with_ties = FALSE)", "5 1"),
        ("slice_min(x, n = 5)", "3 1 4 5 2 6"),
        ("slice_min(x, n = 5, na_rm = TRUE)", "3 1 4 5"),
        ("slice_max(g)", "1 4"),
        ("distinct(g, x, .keep_all = TRUE)", "1 2 3 5 6"),
        ("distinct(big = x > 1, .keep_all = TRUE)", "1 2"),
    ] {
        assert!(after(&book(), statement).starts_with(&format!("i: {rows};")), "{statement}");
    }
    book().fails("slice(1, -2)", &["cannot be mixed"]);
    book().fails("slice(9)", &["no rows are left"]);
    book().fails("slice_head(n = 1, prop = 0.5)", &["`n`", "`prop`"]);
}

#[test]
fn a_sample_repeats_from_its_seed_and_rows_drawn_twice_are_numbered_afresh() {
    let drawn = |seed| after(&book(), &format!("slice_sample(n = 30, replace = TRUE, seed = {seed})"));
    assert!(drawn(1) == drawn(1) && drawn(1) != drawn(2));
    let mut session = book();
    session.run("slice_sample(n = 30, replace = TRUE)");
    assert_eq!(session.value("sum(row())"), 465.0);
}

#[test]
fn distinct_rows_of_many_keys() {
    let mut session = Session::after(&["data.frame(i = 1:60000)", "mutate(a = i %% 1009 / 7, b = i %% 31 * 1e10)"]);
    assert_eq!(stat(&session.clone().run("distinct()"), "rows"), 60000.0);
    assert_eq!(stat(&session.run("distinct(a, b)"), "rows"), 1009.0 * 31.0);
}

#[test]
fn each_join_keeps_its_rows_and_a_missing_key_matches_nothing() {
    let joined = |how: &str| after(&book(), &format!("join(other, by = g, how = \"{how}\")"));
    assert_eq!(joined("inner"), "i: 2 5; g: a a; x: NA 5; x.y: 7 7");
    assert_eq!(joined("right"), "i: 2 5 NA NA; g: a a z NA; x: NA 5 NA NA; x.y: 7 7 8 9");
    assert!(joined("full").ends_with("g: b a NA b a NA z NA; x: 2 NA 1.5 2 5 NA NA NA; x.y: NA 7 NA NA 7 NA 8 9"));
    assert_eq!(joined("semi"), "i: 2 5; g: a a; x: NA 5");
    assert!(joined("anti").starts_with("i: 1 3 4 6;"));
    let suffixed = r#"join(other, by = g, how = "inner", suffix = c(".x", ".y"))"#;
    assert!(after(&book(), suffixed).ends_with("x.x: NA 5; x.y: 7 7"));
    book().fails(r#"join(other, by = x, how = "inner")"#, &["no rows are left", "other"]);
    book().fails(r#"join(d, by = g, how = "inner")"#, &["repeated"]);
}

#[test]
fn stacking_keeps_levels_and_names_a_clash() {
    let mut session = book();
    session.run(r#"f = data.frame(g = factor("a", levels = c("unused", "a")), x = NA)"#);
    assert_eq!(after(&session, r#"bind_rows(p = f, q = other, .id = "k")"#), "k: p q q q; g: a a z NA; x: NA 7 8 9");
    assert_eq!(cells(&session.run("bind_rows(f, f)"), "columns", "type"), ["factor", "logical"]);
    session.run(r#"words = data.frame(x = "high")"#);
    session.fails("bind_rows(f, other, words)", &["`x` is a number in other and text in words"]);
    session.fails(r#"bind_rows(d, other, .id = "g")"#, &["`g`"]);
}

#[test]
fn spreading_fills_only_the_cells_that_no_row_gives() {
    let mut session = book();
    session.run("mutate(half = ifelse(i <= 3, 1, 2))");
    session.run("slice(-4)");
    assert_eq!(
        after(&session, "pivot_wider(g, x, id_cols = half, values_fill = 0, names_sort = TRUE)"),
        "half: 1 2; a: NA 5; b: 2 0; NA: 1.5 NA"
    );
    assert_eq!(
        after(&session, r#"pivot_wider(half, c(i, x), names_prefix = "h")"#),
        "g: b a NA; i_h1: 1 2 3; i_h2: NA 5 6; x_h1: 2 NA 1.5; x_h2: NA 5 NA"
    );
    session.fails(r#"pivot_wider(g, x, values_fill = "none")"#, &["`values_fill` is text"]);
    book().fails("pivot_wider(g, i)", &["rows 1 and 4", "x = 2, g = b"]);
}

#[test]
fn gaps_are_filled_within_groups() {
    assert!(after(&book(), "fill(x)").ends_with("x: 2 2 1.5 2 5 5"));
    assert!(after(&book(), "fill(x, by = g)").ends_with("x: 2 NA 1.5 2 5 1.5"));
    assert!(after(&book(), r#"fill(x, .direction = "downup", by = g)"#).ends_with("x: 2 5 1.5 2 5 1.5"));
}

#[test]
fn texts_are_split_and_odd_ones_are_told_of() {
    let mut session = Session::after(&[r#"data.frame(code = c("1_dry", "2_wet_x", "3", NA))"#]);
    let split = |options: &str| after(&session, &format!(r#"separate(code, c("a", "b"){options})"#));
    assert_eq!(split(""), "a: 1 2 3 NA; b: dry wet NA NA");
    assert_eq!(split(r#", extra = "merge", fill = "left""#), "a: 1 2 NA NA; b: dry wet_x 3 NA");
    assert_eq!(split(", sep = -1"), "a: 1_dr 2_wet_ NA NA; b: y x 3 NA");
    session.fails(r#"separate(code, c("a", "b"), sep = ".")"#, &["matches everywhere"]);
    session.fails(r#"separate(code, c("a", "b"), sep = "(")"#, &["not a regular expression"]);
    let report = session.run(r#"separate(code, c("a", "b"), convert = TRUE, remove = FALSE)"#);
    assert!(has_note(&report, "extra_pieces") && has_note(&report, "few_pieces"));
    assert_eq!(cells(&report, "columns", "type"), ["text", "number", "text"]);
}

#[test]
fn a_grid_varies_its_first_column_fastest() {
    assert_eq!(after(&book(), r#"expand.grid(a = c("z", "y"), b = 1:2)"#), "a: z y z y; b: 1 1 2 2");
}

#[test]
fn results_that_are_too_large_are_refused_and_work_can_be_cancelled() {
    let mut session = Session::after(&["data.frame(i = 1:200000, j = 1:200000, v = 1)"]);
    session.fails("pivot_wider(j, v)", &["200000 new columns"]);
    session.fails("slice_sample(n = 1e12, replace = TRUE)", &["allowed"]);
    session.fails("expand.grid(a = 1:100000, b = 1:100000)", &["combinations"]);
    let progress = Progress::default();
    progress.cancel();
    for statement in ["distinct()", "slice_head()", "fill(x)", "bind_rows(d, d)", "pivot_wider(i, x)"] {
        assert_eq!(book().0.run(statement, &progress).err().map(|error| error.kind), Some(ErrorKind::Cancelled));
    }
}

#[test]
fn a_data_verb_prints_one_line() {
    let statements = ["mtcars", "filter(cyl < 8)", "mutate(k = hp / 2)", "drop_na()", "distinct(cyl)"];
    let output = binary(&project("tests/data")).args(statements).output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert_eq!(
        Vec::from_iter(printed.lines().filter(|line| !line.is_empty())),
        [
            "Kept 18 of 32 rows",
            "Added k (number)",
            "Kept 18 of 18 rows; no value is missing",
            "Kept 2 of 18 rows, without 16 repeats"
        ]
    );
}

#[test]
fn whatever_takes_a_whole_column_takes_only_its_group() {
    for (expression, expected) in [
        ("i / i[1]", "1 1 1 4 2.5 2"),
        ("c(NA, diff(i))", "NA NA NA 3 3 3"),
        ("mean(c(i, 0, 0))", "1.25 1.75 2.25 1.25 1.75 2.25"),
        ("as.integer(factor(i))", "1 1 1 2 2 2"),
        ("cut(i, 2, labels = FALSE)", "1 1 1 2 2 2"),
        ("i %in% (i + 1)", "false false false false false false"),
        ("factor(g)[1]", "b a NA b a NA"),
    ] {
        let columns = after(&book(), &format!("mutate(z = {expression}, by = g)"));
        assert!(columns.ends_with(&format!("z: {expected}")), "{expression}: {columns}");
    }
    for (summaries, expected) in [
        ("z = i[which.max(x)]", "5 1 3"),
        ("z = sum(i[i > 4])", "5 0 6"),
        ("z = diff(range(i * i))", "21 15 27"),
        ("z = paste(i, collapse = '+')", "2+5 1+4 3+6"),
        ("z = round(cor(-i, i), 9)", "-1 -1 -1"),
        ("i = sum(i), s = max(i), z = i / n() + s", "8.5 6.5 10.5"),
    ] {
        let columns = after(&book(), &format!("summarize({summaries}, by = g)"));
        assert!(columns.ends_with(&format!("z: {expected}")), "{summaries}: {columns}");
    }
    assert!(after(&book(), "slice(n(), by = g)").starts_with("i: 4 5 6;"));
    assert!(after(&book(), "slice(which.min(x), by = g)").starts_with("i: 1 5 3;"));
    book().fails("mutate(z = i[i > 4], by = g)", &["where g is b", "0 values, not 1 or 2"]);
    book().fails("summarize(z = i[i > 0], by = g)", &["where g is a", "2 values, not 1"]);
    book().fails("summarize(z = i[i > 0])", &["6 values, not 1"]);
    assert!(has_note(&book().run("mutate(z = mean(x[1:2]), by = g)"), "missing_skipped"));
}

#[test]
fn an_anti_join_answers_that_all_matched_and_passes_no_rows_on() {
    for line in [r#"join(d, by = i, how = "anti")"#, r#"d |> filter(i > 1) |> anti_join(d, by = "i")"#] {
        let mut session = book();
        assert_eq!(stat(&session.run(line), "rows"), 0.0);
        session.fails("head()", &["no data"]);
        assert_eq!(session.value(r#"nrow(anti_join(d, d, by = "i"))"#), 0.0);
    }
    book().fails(r#"anti_join(d, d, by = "i") |> mutate(z = 1)"#, &["no rows are left"]);
}

#[test]
fn options_of_dplyr_and_tidyr_keep_their_meaning() {
    assert!(after(&book(), r#"d |> fill(x, .direction = "up")"#).ends_with("x: 2 1.5 1.5 2 5 NA"));
    let shares = after(&book(), "d |> head(2) |> mutate(x = 4 * i, across(c(i, x), ~ .x / i))");
    assert_eq!(shares, "i: 1 1; g: b a; x: 4 4");
    assert!(after(&book(), "d |> head(2) |> mutate(z = i, across(where(is.numeric), ~ -.x))").ends_with("z: -1 -2"));
    let wide = Session::after(&["data.frame(id = 1:2, y1990 = c(5, NA), y2000 = c(6, 7))"]);
    let long =
        r#"pivot_longer(matches("[0-9]$"), names_prefix = "y", names_transform = as.integer, values_drop_na = TRUE)"#;
    assert_eq!(after(&wide, long), "id: 1 1 2; name: 1990 2000 2000; value: 5 6 7");
    assert_eq!(after(&wide, r#"select(-starts_with("Y"))"#), "id: 1 2");
}

#[test]
fn a_description_has_every_column() {
    let report = book().run("summary(d)");
    assert_eq!(cells(&report, "describe", "column"), ["i", "x"]);
    assert_eq!(cells(&report, "others", "values"), ["b (2), a (2)"]);
    let dates = Session::after(&["data.frame(day = as.Date(c('2024-03-01', '2023-01-05')))"]).run("describe()");
    assert_eq!(cells(&dates, "others", "values"), ["2023-01-05 to 2024-03-01"]);
}

#[test]
fn parquet_keeps_whether_a_factor_is_ordered() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("book.parquet");
    let mut session = book();
    session.run("mutate(o = ordered(g, c('b', 'a')), f = factor(g))");
    session.run(&format!("write({path:?})"));
    session.run(&format!("read({path:?})"));
    assert_eq!(session.value("sum(i[which(o > 'b')])"), 7.0);
    session.fails("f > 'a'", &["no order"]);
}

#[test]
fn a_run_of_years_is_a_header_beyond_doubt() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("wide.csv");
    std::fs::write(&path, "land,1960,1961,1962,1963,1964\nA,4.8,4.6,4.4,4.2,4\nB,7,7.1,7.3,7,7\n").unwrap();
    assert!(!has_note(&Session::default().run(&format!("read({path:?})")), "header"));
}
