//! Plots of the data: their numbers, which are R's, and what they say of data that has no picture.

use crate::support::{Session, assert_close, binary, cells, has_note, numbers, stat};

/// What is printed, 80 columns wide, on a bundled dataset.
fn printed(data: &str, statements: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let output = binary(folder.path()).args(["--width", "80", data]).args(statements).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn bins_are_round_and_hold_their_right_ends() {
    let mut session = Session::open("mtcars");
    let report = session.run("hist(disp)");
    assert_eq!(numbers(&report, "bins", "lower"), [50.0, 100.0, 150.0, 200.0, 250.0, 300.0, 350.0, 400.0, 450.0]);
    assert_eq!(numbers(&report, "bins", "n"), [5.0, 7.0, 4.0, 1.0, 4.0, 4.0, 4.0, 1.0, 2.0]);
    assert_eq!(numbers(&session.run("hist(drat)"), "bins", "n"), [4.0, 9.0, 12.0, 6.0, 1.0]);
    let tenths = [2, 0, 2, 5, 2, 2, 0, 0, 1, 3, 2, 3, 3, 2, 1, 2, 0, 1, 0, 0, 0, 0, 1].map(f64::from);
    assert_eq!(numbers(&session.run("hist(drat, binwidth = 0.1)"), "bins", "n"), tenths);
}

#[test]
fn a_density_is_the_sum_of_its_kernels() {
    let mut session = Session::open("mtcars");
    let report = session.run("density(mpg)");
    let some = |field| [0, 199, 399].map(|at| numbers(&report, "density", field)[at]);
    assert_close(&some("x"), &[2.96996268657, 17.90862188568, 32.92234972398], 1e-10);
    assert_close(&some("density"), &[0.000113003759628, 0.067898775175252, 0.016073366017240], 1e-4);
    let bandwidths = numbers(&session.run("density(mpg, by = cyl)"), "bandwidths", "bandwidth");
    assert_close(&bandwidths, &[2.512603252407, 0.886457601344, 0.732966004719], 1e-10);
}

#[test]
fn boxes_have_tukeys_hinges_and_outliers_keep_their_rows() {
    let report = Session::after(&["dataset('mtcars')", "arrange(wt)"]).run("boxplot(mpg ~ cyl)");
    assert_close(&numbers(&report, "boxes", "lower_hinge"), &[22.8, 18.65, 14.3], 1e-12);
    assert_close(&numbers(&report, "boxes", "upper_hinge"), &[30.4, 21.0, 16.4], 1e-12);
    assert_eq!(numbers(&report, "boxes", "lower_whisker"), [21.4, 17.8, 13.3]);
    assert_eq!(numbers(&report, "outliers", "row"), [15.0, 16.0]);
    assert_eq!(cells(&report, "outliers", "group"), ["8", "8"]);
}

#[test]
fn quantiles_lines_and_correlations_are_rs() {
    let mut session = Session::open("cars");
    assert_close(&numbers(&session.run("qq(dist)"), "quantiles", "quantile")[..1], &[-2.32634787404], 1e-10);
    let report = session.run("scatter(dist ~ speed, smooth = 'lm')");
    let first = ["fit", "lower", "upper"].map(|field| numbers(&report, "smooth", field)[0]);
    assert_close(&first, &[-1.84945985401, -12.3295433285, 8.63062362052], 1e-9);
    let r = numbers(&Session::open("mtcars").run("pairs(mpg, wt, hp)"), "correlations", "r");
    assert_close(&r, &[-0.867659376517, -0.776168371827, 0.658747887345], 1e-10);
}

#[test]
fn every_plot_says_what_it_skipped() {
    let mut session = Session::after(&["data.frame(x = c(1, 2, NA, 4, 8), y = c(2, 1, 3, 5, 4))"]);
    for statement in ["hist(x)", "density(x)", "boxplot(x)", "bar(x)", "qq(x)", "scatter(y ~ x)"] {
        let report = session.run(statement);
        assert!(has_note(&report, "missing_skipped") && stat(&report, "n_dropped") == 1.0, "{statement}");
    }
    assert!(has_note(&session.run("pairs()"), "missing_skipped"));
}

#[test]
fn data_without_a_picture_gets_an_answer() {
    let mut session = Session::after(&["data.frame(id = 1:3000)", "mutate(same = 7, none = id * NA, g = paste(id))"]);
    session.fails("hist(id, binwidth = 1e-9)", &["binwidth", "2000 bins"]);
    session.fails("hist(g)", &["not a number"]);
    session.fails("boxplot(id ~ g)", &["3000 groups"]);
    session.fails("scatter(id ~ none + same)", &["y ~ x"]);
    for verb in ["hist", "density", "boxplot", "bar", "qq"] {
        session.fails(&format!("{verb}(none)"), &["nothing to draw", "none"]);
    }
    session.fails("density(same)", &["does not vary"]);
    assert!(has_note(&session.run("hist(same)"), "constant"));
    assert!(has_note(&session.run("bar(g)"), "excerpt"));
    assert!(has_note(&session.run("scatter(id ~ same, smooth = 'lm')"), "no_smooth"));
}

#[test]
fn any_two_columns_can_be_inspected() {
    let report = Session::open("mtcars").run("inspect(wt, against = mpg)");
    assert_close(&[stat(&report, "median"), stat(&report, "r")], &[3.325, -0.867659376517], 1e-10);
    let types = "mutate(gears = factor(gear), manual = am == 1)";
    assert!(printed("mtcars", &[types, "inspect(gears, mpg)"]).contains("Box plot of mpg by gears"));
    assert!(printed("mtcars", &[types, "inspect(mpg, manual)"]).contains("Box plot of mpg by manual"));
    // Eight of the twelve cars with four gears are manual.
    assert!(printed("mtcars", &[types, "inspect(gears, manual)"]).contains(" 0.67"));
}

#[test]
fn dates_get_calendar_ticks() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("visits.csv");
    std::fs::write(&path, "day,y\n2024-01-10,1\n2024-03-02,4\n2024-04-20,3\n2024-06-25,7\n").unwrap();
    for statement in ["scatter(y ~ day)", "curves(lm(y ~ day))"] {
        assert!(printed(path.to_str().unwrap(), &[statement]).contains("Mar 2024"), "{statement}");
    }
}

#[test]
fn looks() {
    let statements = ["hist(mpg)", "boxplot(mpg ~ cyl)", "bar(gear)", "pairs(mpg, wt, hp)"];
    insta::assert_snapshot!(printed("mtcars", &statements));
}
