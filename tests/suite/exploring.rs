//! Reshaping and exploring, beyond the reference cases.

use proptest::prelude::*;
use serde_json::Value;

use crate::support::{Session, assert_close, cells, has_note, normals, numbers, seeded, stat, vector};

fn plots_and_sites() -> Session {
    Session::after(&[
        "data.frame(site = c('A', 'B', NA, 'A'), y = 1:4)",
        "sites = data.frame(place = c('A', 'C', NA), y = c(10, 20, 30))",
        "visits = data.frame(site = c('A', 'A'), day = 1:2)",
    ])
}

#[test]
fn a_join_keeps_every_row_and_never_matches_missing_keys() {
    let mut session = plots_and_sites();
    let report = session.run("join(sites, by = c(site = place))");
    assert!(has_note(&report, "unmatched") && has_note(&report, "renamed"));
    assert_close(&numbers(&session.run("head()"), "rows", "y.y"), &[10.0, f64::NAN, f64::NAN, 10.0], 0.0);
}

#[test]
fn a_join_multiplies_rows_only_when_asked() {
    let mut session = plots_and_sites();
    session.fails("join(visits)", &["A", "multiple = TRUE"]);
    session.run("join(visits, multiple = TRUE)");
    assert_eq!(numbers(&session.run("head()"), "rows", "y"), [1.0, 1.0, 2.0, 3.0, 4.0, 4.0]);
}

#[test]
fn sorting_keeps_row_numbers_and_puts_missing_values_last() {
    let mut session = plots_and_sites();
    session.run("arrange(desc(site), desc(y))");
    session.run("mutate(was = row())");
    assert_eq!(numbers(&session.run("head()"), "rows", "was"), [2.0, 4.0, 1.0, 3.0]);
}

#[test]
fn a_summary_must_have_one_value_a_group_and_can_use_earlier_ones() {
    let mut session = plots_and_sites();
    session.fails("summarize(z = y - mean(y), by = site)", &["mean(y)"]);
    let report = session.run("summarize(total = sum(y), half = total / 2, by = site)");
    assert_eq!(numbers(&report, "rows", "half"), [2.5, 1.0, 1.5]);
    assert_eq!(cells(&report, "rows", "site")[2], Value::Null);
}

#[test]
fn columns_of_different_types_are_not_stacked() {
    plots_and_sites().fails("pivot_longer(c(site, y))", &["`site` is text", "`y` is a number"]);
}

#[test]
fn a_cross_table_lists_every_pair() {
    let report = Session::open("mtcars").run("count(cyl, gear)");
    assert_eq!(numbers(&report, "counts", "n"), [1.0, 8.0, 2.0, 2.0, 4.0, 1.0, 12.0, 0.0, 2.0]);
    assert_eq!(cells(&report, "counts", "level2")[1], "4");
}

/// From MASS::fitdistr, whose errors come from a numerical Hessian.
#[test]
fn mle_errors_agree_with_r() {
    let mut session = Session::open("cars");
    for (distribution, expected) in [("gamma", [0.44593, 0.011546]), ("weibull", [0.19085, 4.1558])] {
        assert_close(
            &numbers(&session.run(&format!("mle(dist, '{distribution}')")), "coefficients", "std_error"),
            &expected,
            1e-3,
        );
    }
    session.fails("mle(dist - 2, 'gamma')", &["row 1"]);
}

#[test]
fn boxcox_names_a_value_that_is_not_positive() {
    Session::open("cars").fails("boxcox(dist - 4 ~ speed)", &["row 1"]);
}

proptest! {
    #![proptest_config(seeded(10))]

    #[test]
    fn a_pair_with_gaps_is_correlated_as_its_complete_rows_are(seed: u64) {
        let [a, b, gaps] = [0, 1, 2].map(|k| vector(&normals(seed ^ k, 60)));
        let frame = format!("data.frame(a = {a}, b = {b}, u = {gaps})");
        // `far` is far from its own mean in just the rows that `y` has.
        let columns = "mutate(x = ifelse(u > 1, NA, round(a)), y = ifelse(u < 0, NA, a + b), far = b + 1e9 * (u < 0))";
        for (other, method) in [("x", "pearson"), ("far", "pearson"), ("x", "spearman")] {
            let mut session = Session::after(&[&frame, columns]);
let pair = format!("cor({other}, y, method = '{method}')");
            let figures = |report| ["r", "n"].map(|field| numbers(&report, "correlations", field)[0]);
            let with_gaps = figures(session.run(&pair));
            session.run(&format!("drop_na({other}, y)"));
            assert_close(&with_gaps, &figures(session.run(&pair)), 1e-10);
        }
    }

    #[test]
    fn exploring_does_not_depend_on_units(seed: u64, power in -8..8_i32) {
        let frame = format!("data.frame(e = {}, g = 1:3)", vector(&normals(seed, 45)));
        let figures = |scale: i32| {
            let mut session = Session::after(&[&frame, &format!("mutate(y = round(exp(e / 2) + g, 1) * 10^{scale})")]);
            let mut figures = numbers(&session.run("variance_test(y ~ g)"), "tests", "statistic");
            figures.extend(numbers(&session.run("cor(y, e, method = 'spearman')"), "correlations", "r"));
            figures.push(stat(&session.run("boxcox(y ~ factor(g))"), "lambda") + 10.0);
            figures.push(numbers(&session.run("mle(y, 'weibull')"), "coefficients", "estimate")[0]);
            figures
        };
        assert_close(&figures(power), &figures(0), 1e-6);
    }
}
