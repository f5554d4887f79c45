//! Logarithmic axes: their ticks, what they leave out, and what they refuse.

use crate::support::{Session, assert_close, binary, has_note, numbers, stat};

fn printed(statement: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let data = "data.frame(x = c(0, 1, 2, 5, 10, 20, 50, 100), y = c(1, 2, 3, 10, 30, 100, 300, 1000))";
    let output = binary(folder.path()).args(["cars", data, statement]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
        + &std::fs::read_to_string(folder.path().join("a.svg")).unwrap_or_default()
}

#[test]
fn ticks_fall_on_1_2_and_5_and_a_lost_point_is_counted() {
    let text = printed("scatter(y ~ x, log = 'x')");
    assert!(text.lines().any(|line| line.split_whitespace().eq(["1", "2", "5", "10", "20", "50", "100"])), "{text}");
    assert!(text.contains("1 point not placed: x is 0 or less"), "{text}");
    let svg = printed("export(scatter(y ~ x, log = 'xy'), 'a.svg')");
    assert!([">2<", ">50<", ">1000<", "1 point not placed"].iter().all(|part| svg.contains(part)), "{svg}");
}

#[test]
fn every_kind_of_mark_is_drawn() {
    let of_data = ["hist(y", "density(y", "scatter(y ~ x, smooth = 'lm'", "pairs(x, y, y + 1", "inspect(x, y"];
    for plot in of_data.into_iter().chain(["curves(lm(y ~ x)", "plot(lm(y ~ x), 'cooks'"]) {
        printed(&format!("{plot}, log = 'xy')"));
        assert!(!printed(&format!("export({plot}, log = 'xy'), 'a.svg')")).contains("NaN"), "{plot}");
    }
}

#[test]
fn an_axis_with_no_logarithm_is_refused_by_name() {
    let mut session = Session::open("mtcars.csv");
    session.run("m = lm(mpg ~ wt)");
    session.fails("plot(m, which = 'residuals', log = 'y')", &["the y axis", "both sides of 0"]);
    session.fails("boxplot(mpg ~ cyl, log = 'xy')", &["the y axis", "categories"]);
    session.fails("scatter(mpg ~ I(-wt), log = 'x')", &["the x axis", "no positive value"]);
    session.fails("scatter(mpg ~ wt, log = 'x', xlim = c(0, 5))", &["cannot start at 0"]);
    session.fails("scatter(mpg ~ wt, log = 'z')", &["`log` must be"]);
    assert!(has_note(&session.run("plot(m, which = c('residuals', 'fit'), log = 'y')"), "linear_axis"));
    assert!(!has_note(&session.run("boxplot(mpg ~ cyl, log = 'y')"), "not_placed"));
}

#[test]
fn bins_densities_and_smooths_on_a_log_axis_are_those_of_the_logarithms() {
    let mut session = Session::open("mtcars.csv");
    for (on_axis, of_logs, table, in_units, alike) in [
        ("hist(hp, log = 'x')", "hist(log10(hp))", "bins", "upper", "n"),
        ("density(hp, by = am, log = 'x')", "density(log10(hp), by = am)", "density", "x", "density"),
        (
            "scatter(mpg ~ hp, smooth = 'lm', log = 'x')",
            "scatter(mpg ~ log10(hp), smooth = 'lm')",
            "smooth",
            "x",
            "fit",
        ),
        (
            "scatter(mpg ~ hp, smooth = 'lm', log = 'y')",
            "scatter(log10(mpg) ~ hp, smooth = 'lm')",
            "smooth",
            "lower",
            "x",
        ),
    ] {
        let [got, expected] = [on_axis, of_logs].map(|statement| session.run(statement));
        let logs = Vec::from_iter(numbers(&got, table, in_units).into_iter().map(f64::log10));
        assert_close(&logs, &numbers(&expected, table, in_units), 1e-9);
        assert_close(&numbers(&got, table, alike), &numbers(&expected, table, alike), 1e-9);
    }
    assert!(printed("hist(x, log = 'x')").contains("1 value not placed: x is 0 or less"));
    assert!(printed("qq(y, log = 'y')").contains("Normal Q-Q of log10(y)"));
}

#[test]
fn pairs_and_inspect_correlate_what_they_draw() {
    let mut session = Session::open("mtcars.csv");
    let r = stat(&session.run("inspect(log(hp), log(mpg))"), "r");
    assert_close(&[stat(&session.run("inspect(hp, mpg, log = 'xy')"), "r")], &[r], 1e-9);
    session.fails("inspect(factor(cyl), log = 'x')", &["cannot be logarithmic"]);
    let pairs = session.run("pairs(hp, mpg, am, log = 'xy')");
    assert!(has_note(&pairs, "linear_axis"));
    assert!(printed("pairs(y, y^3, log = 'xy')").contains("r = 1.00"));
}
