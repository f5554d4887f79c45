//! The Comparison pane, by its keys.

use std::fs;

use insta::assert_snapshot;
use tempfile::tempdir;
use yhat::testing::TestScreen;

use crate::screen::{aics, shows};
use crate::support::project;

/// R gives them AICs of 166.03, 156.65 and 158.64.
fn three_models(width: u16, height: u16) -> TestScreen {
    let mut screen = TestScreen::open("mtcars", width, height);
    screen.run("mpg ~ wt").run("mpg ~ wt + hp").run("mpg ~ wt + hp + disp").press("4");
    screen
}

fn listed(screen: &mut TestScreen) -> String {
    let table = screen.press("Y").clipboard().unwrap().lines().skip(1).take(3);
    table.map(|line| line.split_whitespace().next().unwrap()).collect::<Vec<_>>().join(" ")
}

fn written<T>(screen: &mut TestScreen, name: &str, read: impl Fn(&std::path::Path) -> T) -> T {
    let path = tempdir().map(|folder| (folder.path().join(name), folder)).unwrap();
    screen.press("w").paste(path.0.to_str().unwrap()).press("Enter");
    read(&path.0)
}

#[test]
fn the_screens() {
    assert_snapshot!("sorted", three_models(80, 24).press("Space S a").text());
    assert_snapshot!("coefficients", three_models(80, 24).press("]").text());
}

#[test]
fn sorting_changes_only_the_view() {
    let mut screen = three_models(80, 24);
    for (keys, order) in [("S a", "m2 m3 m1"), ("S Enter", "m1 m3 m2"), ("S r", "m3 m2 m1"), ("S 0", "m1 m2 m3")] {
        assert_eq!(listed(screen.press(keys)), order);
    }
    assert_eq!(screen.journal().len(), 4);
    assert_eq!(screen.press("S a g Enter").journal()[4], "use(m2)");
    assert_eq!(written(&mut screen, "sorted.csv", aics), ["156.65", "158.64", "166.03"]);
}

#[test]
fn the_cursor_stays_with_its_model_through_a_sort() {
    for send in [TestScreen::press, TestScreen::type_ahead] {
        assert_eq!(send(&mut three_models(80, 24), "g S a Enter").journal()[4], "use(m1)");
        assert_eq!(send(&mut three_models(80, 24), "g S a k S 0 D").journal()[4], "remove(m3)");
    }
}

#[test]
fn every_column_sorts_and_is_shown_beside_the_bars() {
    let mut screen = three_models(120, 36);
    let columns = written(&mut screen, "all.csv", |path| fs::read_to_string(path).unwrap());
    for column in 1..=columns.lines().next().unwrap().split(',').count() {
        let text = screen.press(&format!("S g {}Enter", "j ".repeat(column))).text();
        assert!(text.contains(['↑', '↓']) && (text.contains("0.725 █") || text.contains("formula ↑")), "{text}");
    }
}

#[test]
fn only_the_marked_models_are_written() {
    let mut screen = three_models(120, 36);
    assert_eq!(written(screen.press("Space g Space"), "marked.csv", aics), ["158.64", "166.03"]);
    let table = written(screen.press("]"), "marked.md", |path| fs::read_to_string(path).unwrap());
    assert!(table.contains("m3") && !table.contains("m2"), "{table}");
}

#[test]
fn one_key_ranks_tests_and_writes_on_common_rows() {
    let mut screen = TestScreen::open(project("tests/data/airquality.csv").to_str().unwrap(), 120, 36);
    shows(screen.run("Ozone ~ Wind").run("Ozone ~ Wind + Solar.R").press("4"), &["different rows", "r remedy"]);
    assert!(!screen.text().contains("weight"));
    shows(screen.press("r"), &["111 rows", "weight", "█"]);
    assert_eq!(written(&mut screen, "common.csv", aics), ["1045.88", "1033.82"]);
    shows(screen.press("a"), &["anova(m1, m2, common_rows = TRUE)", "14.58"]);
    shows(screen.press("q ] z"), &["111 rows"]);
    shows(screen.press("r"), &["different rows"]);
}

#[test]
fn the_reason_why_models_are_not_ranked_is_in_sight() {
    for (statement, reason) in [
        ("hp ~ wt", "describe different values"),
        ("glm(carb ~ wt, family = poisson)", "gives a probability"),
        ("lm(dist ~ speed, data = dataset('cars'))", "fitted on different data"),
    ] {
        let text = three_models(120, 28).run(statement).text();
        assert!(text.contains(reason) && !text.contains("remedy"), "{text}");
    }
}

#[test]
fn a_member_of_a_growth_fit_is_made_current() {
    let mut screen = TestScreen::open(project("tests/data/disease_progress.csv").to_str().unwrap(), 120, 36);
    screen.run("g = growth(prop ~ dai)").press("4 / $logistic Enter Enter");
    assert_eq!(screen.journal()[2], "use(g$logistic)");
    shows(&mut screen, &["g$logistic = ", "pseudo R²", "█"]);
    assert_eq!(screen.workspace().models().len(), 5);
    shows(screen.press("Space j Space ]"), &["g$logistic: nls", "g$gompertz: nls"]);
    shows(screen.run("confint()"), &["rate"]);
    shows(screen.press("q [ D Enter"), &["Removed g"]);
    assert!(screen.workspace().model().is_none());
    assert_eq!(screen.press("u").workspace().model().unwrap().name, "g$logistic");
}
