//! The functions of expressions, on awkward values, by group and inside formulas. Expected values are R's, but for
//! those that docs/differences.md lists.

use serde_json::Value;

use crate::support::{Session, assert_close, cells, has_note, numbers, stat};

const PLOTS: &str =
    "data.frame(g = c('a', 'b', 'a', 'b', 'a', 'b'), x = c(3, NA, 1, 2, 3, 5), t = c(3, 1, 2, 3, 1, 2))";

fn shown(values: &[Value]) -> String {
    let text = |value: &Value| match value {
        Value::Null => "NA".into(),
        Value::String(text) => text.clone(),
        other => other.as_f64().map_or(other.to_string(), |number| number.to_string()),
    };
    values.iter().map(text).collect::<Vec<String>>().join("|")
}

#[track_caller]
fn assert_values(cases: &[(&str, &str)]) {
    for (expression, expected) in cases {
        let report = Session::default().run(expression);
        let single = report["stats"].get("value").map(|value| vec![value.clone()]);
        assert_eq!(shown(&single.unwrap_or_else(|| cells(&report, "values", "value"))), *expected, "{expression}");
    }
}

#[test]
fn patterns_take_the_spellings_of_r() {
    assert_values(&[
        (r#"gsub("[^[:alpha:]]", "", "Łódź 7-b")"#, "Łódźb"),
        (r#"gsub("[][]", "", "a[1]")"#, "a1"),
        (r#"sub("kg|kgs", "", "5kgs")"#, "5"),
        (r#"sub("(a)(b)", "$\\2\\1", "abc")"#, "$bac"),
        (r#"gsub("(^| )(\\w)", "\\1\\U\\2", "él va", perl = TRUE)"#, "Él Va"),
        (r#"grepl("*.csv", c("a.csv", "b", NA))"#, "true|false|false"),
        (r#"nchar(gsub("[^a]", "", c("banana", "fig")))"#, "3|0"),
        (r#"is.na(substr("abc", 5, 9))"#, "true"),
        (r#"substr(c("札幌市", "abcd"), c(2, 0), 2)"#, "幌|ab"),
        (r#"toupper("straße")"#, "STRAßE"),
        (r#"parse_number(c("$1,200.5", "-.5e1 m", "12,5", "5 each", "none"))"#, "1200.5|-5|NA|5|NA"),
        (r#"parse_number("1.200,5 kg", locale = locale(decimal_mark = ","))"#, "1200.5"),
    ]);
}

#[test]
fn dates_are_read_rounded_and_written() {
    assert_values(&[
        (r#"as.Date(c("1/2/68", "1/2/69", "1/2/2019"), "%d/%m/%y")"#, "2068-02-01|1969-02-01|NA"),
        (r#"as.Date(c("3 March 2020 noon", "3 mar 20"), "%d %b %Y")"#, "2020-03-03|NA"),
        (r#"as.Date(45000, origin = "1899-12-30")"#, "2023-03-15"),
        (r#"as.POSIXct("31/12/2020 24:00", format = "%d/%m/%Y %H:%M")"#, "2021-01-01"),
        (r#"dmy(c("Tue 3rd Sept 2019", "030919", "31.2.2019"))"#, "2019-09-03|2019-09-03|NA"),
        (r#"floor_date(mdy_hm("1/2/2024 2:44 PM"), "15 mins")"#, "2024-01-02 14:30:00"),
        (r#"difftime(ymd_hms("2024-01-02 14:00:00"), "2024-01-01", units = "hours")"#, "38"),
        (r#"format(ymd(20240229), "%a %d %b, day %j")"#, "Thu 29 Feb, day 060"),
        (r#"month(ymd(c(20240229, 20241101)), label = TRUE) < "Mar""#, "true|false"),
        (r#"seq(ymd(20240115), by = "month", length.out = 2)"#, "2024-01-15|2024-02-15"),
    ]);
}

#[test]
fn levels_are_merged_and_put_in_order() {
    assert_values(&[
        (r#"levels(fct_collapse(c("c", "a", "b", "d"), z = c("a", "c")))"#, "z|b|d"),
        (r#"levels(fct_relevel(c("c", "a", "b"), "a", after = Inf))"#, "b|c|a"),
        (r#"fct_lump_n(c("a", "a", "b", "b", "c", NA), 1)"#, "a|a|b|b|Other|NA"),
        (r#"recode(c("a", "b", NA), a = "z", .missing = "none")"#, "z|b|none"),
        (r#"case_match(c(1, 2, 3), c(1, 3) ~ "odd", .default = "even")"#, "odd|even|odd"),
        (r#"case_when(c(-1, 9) <= 0 ~ 0, log(c(-1, 9)) > 1 ~ 1)"#, "0|1"),
        (r#"max(ordered(c("low", "high"), levels = c("low", "high")))"#, "high"),
    ]);
}

#[test]
fn rows_in_order_and_summaries_work_by_group() {
    for (expression, expected) in [
        ("lag(x, default = 0)", "0|0|3|NA|1|2"),
        ("lead(x, order_by = t)", "NA|5|3|NA|1|2"),
        ("cumsum(x)", "3|NA|4|NA|7|NA"),
        ("rank(x)", "2.5|NA|1|1|2.5|2"),
        ("dense_rank(desc(x))", "1|NA|2|2|1|1"),
        ("1:n()", "1|1|2|2|3|3"),
        ("seq(10, 30, 10)", "10|10|20|20|30|30"),
        ("first(x)", "3|2|3|2|3|2"),
        ("n_distinct(x, na.rm = FALSE)", "2|3|2|3|2|3"),
        ("max(x, na.rm = FALSE)", "3|NA|3|NA|3|NA"),
        ("audps(x, t)", "7|NA|7|NA|7|NA"),
    ] {
        let mut session = Session::after(&[PLOTS, &format!("mutate(z = {expression}, by = g)")]);
        assert_eq!(shown(&cells(&session.run("head(6)"), "rows", "z")), expected, "{expression}");
    }
}

#[test]
fn bad_input_is_counted_or_pointed_at() {
    let mut session = Session::after(&[PLOTS]);
    let report = session.run("make_date(2023, 2, t + 27)");
    assert!(report["notes"].to_string().contains("4 values missing: year 2023, month 2, day 30 is not a date (row 1)"));
    assert!(has_note(&session.run("fct_recode(g, new = 'c')"), "unknown_level"));
    for (statement, place) in [
        ("grepl('a(', g)", "'a('"),
        ("sub('(?<=a)b', '', g, perl = TRUE)", "'(?<=a)b'"),
        (r"sub('a', '\\1', g)", r"'\\1'"),
        ("as.Date(g, '%d/%m/%Q')", "'%d/%m/%Q'"),
        ("as.Date(g, '%d/%M/%Y')", "'%d/%M/%Y'"),
        ("if_else(x > 1, 1, 'no')", "'no'"),
        ("ordered(g) > 'z'", "'z'"),
    ] {
        let span = session.try_run(statement).unwrap_err().place.unwrap();
        assert_eq!(&statement[span.start..span.end], place);
    }
    session.fails("summarize(z = quantile(x, seq(0, 1, 0.2)))", &["one quantile"]);
    session.fails("summarize(z = row_number(), by = g)", &["each row"]);
    session.fails("summarize(z = quantile(x, c(0.1, 0.9)), by = g)", &["one quantile"]);
}

#[test]
fn what_a_term_has_learned_holds_for_new_rows() {
    let mut session = Session::open("mtcars");
    for term in [
        "as.integer(reorder(carb, mpg))",
        "fct_lump_n(carb, 2)",
        "I(ordered(gear) > 3)",
        "cut(wt, quantile(wt, c(0, 0.5, 1)), include.lowest = TRUE)",
        "factor(gear, levels = unique(gear))",
    ] {
        session.run(&format!("m = lm(mpg ~ {term})"));
        let fitted = numbers(&session.run("fitted(m)"), "values", "value");
        let fourth = session.run("predict(m, data.frame(carb = 1, gear = 3, wt = 3.215))");
        assert_close(&numbers(&fourth, "predictions", "fit"), &fitted[3..4], 1e-12);
    }
}

#[test]
fn a_term_of_rows_in_order_keeps_its_values_and_has_none_at_new_rows() {
    let mut session = Session::open("mtcars");
    session.run("mutate(before = lag(wt))");
    let [term, column] = ["lag(wt)", "before"].map(|x| stat(&session.run(&format!("cv(lm(mpg ~ {x}), 4)")), "rmse"));
    assert_close(&[term], &[column], 1e-12);
    session.fails("predict(lm(mpg ~ cumsum(wt)), data.frame(wt = 3))", &["other rows", "mutate"]);
}

#[test]
fn positions_and_formats_are_those_of_r() {
    assert_values(&[
        ("c(3, 4, 5)[c(2, 0, NA, 9)]", "4|NA|NA"),
        ("c(3, 4, 5)[-c(1, 9)]", "4|5"),
        ("month.abb[c(1, 12)]", "Jan|Dec"),
        ("c(3, 4, 5)[c(TRUE, NA, FALSE)]", "3|NA"),
        ("diff(c(1, 4, 9, 16), lag = 2)", "8|12"),
        ("which.min(c(NA, 2, 1, 1))", "3"),
        ("length(which(c(FALSE, NA)))", "0"),
        ("paste(c('a', NA), 1:2, sep = '', collapse = '+')", "a1+NA2"),
        ("sprintf('%s-%03d', c('a', NA), c(-7, NA))", "a--07|NA- NA"),
        ("sprintf('%+.2f%% %-4s. %.1e %g', 2.675, 'é', 12345, 1e-5)", "+2.67% é   . 1.2e+04 1e-05"),
    ]);
    Session::default().fails("sprintf('%d', 1.5)", &["whole numbers"]);
    Session::default().fails("sprintf('%s %q', 1)", &["no code at `%q`"]);
    Session::default().fails("c(1, 2)[c(1, -2)]", &["mixes"]);
}

#[test]
fn a_picked_value_is_kept_for_new_rows_and_a_correlation_is_a_number() {
    let mut session = Session::open("cars");
    session.run("m = lm(dist ~ I(speed - speed[1]))");
    let predicted = numbers(&session.run("predict(m, data.frame(speed = 10))"), "predictions", "fit");
    assert_close(&predicted, &[21.744993], 1e-7);
    session.fails("lm(dist ~ c(NA, diff(speed)))", &["depends on the other rows"]);
    session.run("r = cor(speed, dist)");
    let squares = ["r^2", "cor(cars$speed, cars$dist, use = 'complete.obs')^2"].map(|square| session.value(square));
    assert_close(&squares, &[0.6510794; 2], 1e-7);
}
