//! The classical tests and `table1`: their words, their refusals and their keys. The reference cases hold their figures.

use yhat::testing::{Charset, Config, TestScreen};

use crate::screen::{ran, shows};
use crate::support::{Session, assert_close, cells, has_note, numbers, stat};

fn after(statements: &[&str]) -> TestScreen {
    TestScreen::new(statements, Config::built_in().unwrap(), Charset::Unicode, (160, 48))
}

#[test]
fn a_report_leads_with_the_direction_and_the_test() {
    for (statement, words) in [
        ("t.test(mpg ~ am)", "mpg is 7.245 lower for am 0 than for 1, and Welch's t test finds evidence"),
        ("t.test(mpg ~ am, alternative = 'greater')", "but Welch's t test finds no clear evidence"),
        ("wilcox.test(wt ~ am)", "wt tends to be higher for am 0 than for 1"),
        ("kruskal.test(mpg ~ cyl)", "mpg ranks highest for cyl 4 and lowest for 8"),
        ("chisq.test(am, vs)", "The share of vs 1 is 53.8% for am 1 against 36.8% for 0"),
    ] {
        shows(&mut after(&["dataset('mtcars')", statement]), &[words]);
    }
}

#[test]
fn what_cannot_be_tested_is_refused_by_its_cause() {
    let mut session = Session::open("mtcars");
    session.fails("t.test(mpg ~ cyl)", &["two groups", "cyl", "3"]);
    session.fails("t.test(mpg ~ am + vs)", &["one grouping"]);
    session.fails("t.test(mpg ~ am, paired = TRUE)", &["cannot be paired", "19 rows"]);
    session.fails("t.test(mpg ~ am, id = cyl)", &["several rows"]);
    session.fails("t.test(c(2, 2, 2), c(3, 3))", &["constant"]);
    session.fails("t.test(mpg + 0.1, mpg, paired = TRUE)", &["constant"]);
    session.fails("t.test(log(am))", &["infinite", "row 4"]);
    session.fails("wilcox.test(mpg, mpg, paired = TRUE)", &["tied"]);
    session.fails("kruskal.test(I(0 * mpg) ~ cyl)", &["tied"]);
    session.fails("chisq.test(c(0.2, 0.8))", &["whole number"]);
    session.fails("chisq.test(am, mpg > 0)", &["two levels"]);
    session.fails("chisq.test(table(cyl), p = c(0.5, 0.5))", &["4, 6", "8"]);
    session.fails("fisher.test(cyl, gear, alternative = 'less')", &["2 by 2"]);
    session.fails("fisher.test(matrix(1e7 * c(1, 2, 3, 3, 2, 1), 2))", &["too large"]);
}

#[test]
fn unused_levels_make_no_groups() {
    let mut session = Session::after(&["dataset('mtcars')", "mutate(cyl = factor(cyl))", "filter(cyl != '6')"]);
    let ranks = session.run("kruskal.test(mpg ~ cyl)");
    assert_eq!(cells(&ranks, "groups", "letters"), ["b", "a"]);
    // With two groups, the three rank tests are one.
    let p_value = stat(&session.run("wilcox.test(mpg ~ cyl, correct = FALSE)"), "p_value");
    assert_close(&[stat(&ranks, "p_value"), numbers(&ranks, "pairs", "p_value")[0]], &[p_value; 2], 1e-8);
    assert_eq!(stat(&session.run("chisq.test(cyl, am)"), "df"), 1.0);
}

#[test]
fn the_first_table_reads_as_in_a_paper() {
    let mut session = Session::after(&[
        "data.frame(x = c(1, 2, 6, NA, 10, 20), k = c('u', 'v', NA, 'u', 'u', 'u'), g = c('a', 'a', 'a', 'b', 'b', 'b'))",
    ]);
    for statement in ["table1(by = g)", "table1(x, k, by = g)", "table1(~ x + k | g)"] {
        let report = session.run(statement);
        assert_eq!(
            cells(&report, "summary", "a (n = 3)"),
            ["3.0 (2.6)", "2.0 [1.5, 4.0]", "0", "1 (50.0%)", "1 (50.0%)", "1"]
        );
        assert!(!has_note(&report, "columns_skipped"));
    }
}

#[test]
fn a_narrow_screen_cuts_no_figure_of_the_first_table() {
    let statements = ["dataset('mtcars')", "table1(hp, by = cyl)"];
    let mut screen = TestScreen::new(&statements, Config::built_in().unwrap(), Charset::Unicode, (80, 40));
    shows(&mut screen, &["91.0 [65.5, 96.0]", "110.0 [110.0, 123.0]", "192.5 [176.2, 241.2]"]);
}

#[test]
fn a_key_offers_the_tests_that_suit_a_column() {
    for (keys, statement) in [
        ("G / mpg Enter y G / am Enter T t", "t.test(mpg ~ am)"),
        ("G / mpg Enter y G / cyl Enter T r", "kruskal.test(mpg ~ cyl)"),
        ("G / vs Enter y G / am Enter T f", "fisher.test(am, vs)"),
        ("G / am Enter T 1", "table1(by = am)"),
    ] {
        ran(after(&["dataset('mtcars')"]).press(keys), statement);
    }
}
