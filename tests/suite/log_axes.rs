//! Logarithmic axes: their ticks, what they leave out, and what they refuse.

use crate::support::{Session, binary, has_note};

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
    for plot in ["hist(y", "density(y", "scatter(y ~ x, smooth = 'lm'", "curves(lm(y ~ x)", "plot(lm(y ~ x), 'cooks'"] {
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
