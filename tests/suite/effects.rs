//! Effect plots, effects as sentences, and one effect followed across models. The figures are R's.

use insta::assert_snapshot;
use serde_json::Value;
use yhat::testing::{Charset, Config, TestScreen};

use crate::screen::shows;
use crate::support::{Session, assert_close, cells, has_note, numbers};

fn groups(report: &Value) -> Vec<Value> {
    let mut groups = cells(report, "curves", "group");
    groups.dedup();
    groups
}

#[test]
fn an_interaction_has_a_line_for_each_level_over_partial_residuals() {
    let mut session = Session::open("mtcars");
    let report = session.run("curves(lm(mpg ~ wt * factor(am) + hp))");
    assert_eq!(groups(&report), ["am = 0", "am = 1"]);
    let first = ["fit", "lower", "upper"].map(|field| numbers(&report, "curves", field)[0]);
    assert_close(&first, &[20.79328226, 18.40371915, 23.18284538], 1e-8);
    assert_close(&numbers(&report, "points", "y")[..2], &[20.41129575, 19.46300345], 1e-8);
    assert_eq!(groups(&session.run("curves(lm(mpg ~ wt * hp))")), ["hp = 80", "hp = 120", "hp = 220"]);
    assert_eq!(groups(&session.run("curves(lm(mpg ~ wt + factor(cyl)), by = cyl)")).len(), 3);
    session.fails("curves(lm(mpg ~ wt), by = wt)", &["both"]);
    session.fails("curves(lm(mpg ~ wt), by = nothing)", &["nothing"]);
}

#[test]
fn points_are_the_data_until_something_is_held() {
    let mut session = Session::open("mtcars");
    assert_close(&numbers(&session.run("curves(lm(log(mpg) ~ wt))"), "points", "y")[..2], &[21.0, 21.0], 1e-12);
    let counts = session.run("curves(glm(carb ~ wt + offset(log(hp)), family = poisson))");
    assert_close(&numbers(&counts, "points", "y")[..1], &[5.334090909], 1e-8);
    let shares = numbers(&session.run("curves(glm(vs ~ mpg + am, family = binomial))"), "points", "y");
    assert!(shares.len() < 8 && shares.iter().all(|share| (0.0..=1.0).contains(share)));
}

/// The Effects view of a model of `mtcars`, as one line.
fn effect(statements: &[&str], keys: &str) -> String {
    let mut screen = TestScreen::open("mtcars", 80, 24);
    for statement in statements {
        screen.run(statement);
    }
    let text = screen.press(&format!("2 ] ] ] {keys} Y")).clipboard().unwrap();
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn each_effect_is_one_true_sentence() {
    let cases = [
        ("mpg ~ wt + hp", "", "Each 1 more wt lowers mpg by 3.9 on average (95% CI 2.6 to 5.2), with hp held fixed."),
        ("mpg ~ wt + hp", "j", "Each 100 more hp lowers mpg by 3.2 on average (95% CI 1.3 to 5.0)"),
        ("mpg ~ cyl + wt + hp", "G", "Each 100 more hp may lower or raise mpg (-1.8 on average, 95% CI -4.2 to +0.6)"),
        (
            "mpg ~ factor(cyl)",
            "",
            "from 4 to 6 lowers mpg by 6.9 on average (95% CI 3.7 to 10.1), and from 4 to 8 lowers it by 11.6",
        ),
        (
            "mpg ~ wt * factor(am)",
            "",
            "depends on am: each 1 more wt lowers mpg by 3.8 on average (95% CI 2.2 to 5.4) where am is 0, and lowers it by 9.1 (95% CI 6.6 to 11.6) where am is 1.",
        ),
        ("log(mpg) ~ wt", "", "Increasing wt from 2.6 to 3.6 lowers median mpg by 5.4 on average (95% CI 4.3 to 6.5)."),
        (
            "mpg ~ hp + I(hp^2)",
            "",
            "from 60 to 250 lowers mpg by 15.7 on average (95% CI 12.3 to 19.1), and from 250 to 330 may",
        ),
        (
            "glm(vs ~ mpg + am, family = binomial)",
            "",
            "from 15 to 23 raises the probability that vs is 1 by 72 percentage points on average (95% CI 46 to 98)",
        ),
    ];
    for (fit, keys, sentence) in cases {
        let text = effect(&[fit], keys);
        assert!(text.contains(sentence), "{fit}: {text}");
    }
    let labelled = effect(&["mpg ~ hp + wt", r#"label(mpg = "Economy (mi/gal)", hp = "Power (PS)")"#], "");
    assert!(labelled.contains("Each 100 PS more Power lowers Economy by 3.2 mi/gal"), "{labelled}");
}

#[test]
fn a_focus_is_blank_where_it_is_lacking_and_says_where_scales_differ() {
    let mut session = Session::open("mtcars");
    let report = session.run("compare(lm(mpg ~ hp), lm(mpg ~ hp + wt), focus = wt)");
    assert_close(&numbers(&report, "comparison", "conf_low"), &[f64::NAN, -5.17191604068], 1e-9);
    assert!(!has_note(&report, "focus_scales"));
    for (other, scale) in [("log(mpg) ~ wt", "log(mpg)"), ("mpg ~ wt * hp", "mpg, where hp = 0")] {
        let report = session.run(&format!("compare(lm(mpg ~ wt), lm({other}), focus = wt)"));
        assert_eq!(cells(&report, "comparison", "scale"), ["mpg", scale]);
        assert!(has_note(&report, "focus_scales"));
    }
    session.run("m = lm(mpg ~ factor(cyl))");
    session.fails("compare(m, focus = cyl)", &["2 coefficients", "factor(cyl)8"]);
    session.fails("compare(m, focus = weight)", &["weight"]);
    let level = session.run(r#"compare(m, focus = "factor(cyl)8")"#);
    assert_close(&numbers(&level, "comparison", "estimate"), &[-11.563636364], 1e-9);
}

const PIN_AND_ADD: &str = "y j j j j j x P Enter k k x";

#[test]
fn the_pin_follows_the_draft_and_every_model() {
    let mut screen = TestScreen::open("mtcars", 80, 24);
    shows(screen.press(PIN_AND_ADD), &["pinned wt  now -3.88 (-5.17 to -2.58)  before -5.34  change +1.46  with hp"]);
    assert_snapshot!("pinned", screen.press("4").text());
    shows(screen.press("1 x"), &["before -3.88  change -1.46  without hp"]);
    shows(screen.press("g t l"), &["not comparable with before"]);
    assert!(!screen.press("4 P j").text().contains("Pinned"));
    let mut ahead = TestScreen::new(&["dataset(\"mtcars\")"], Config::built_in().unwrap(), Charset::Ascii, (80, 24));
    shows(ahead.type_ahead(&format!("{PIN_AND_ADD} Enter 4 g Enter")), &["-5.17 to -2.58", "use(m1)"]);
    assert!(ahead.text().is_ascii());
}

#[test]
fn the_pin_goes_through_the_levels_of_a_factor() {
    let mut screen = TestScreen::open("mtcars", 80, 24);
    shows(screen.run("mpg ~ factor(cyl)").press("1 j P"), &["pinned factor(cyl)6  now -6.92"]);
    shows(screen.press("P"), &["pinned factor(cyl)8  now -11.56"]);
    shows(screen.press("P"), &["Unpinned"]);
    shows(screen.press("2 G P 4"), &["Effect of factor(cyl)8 on mpg, against 4"]);
}

#[test]
fn the_pin_sets_the_members_of_a_set_side_by_side() {
    let mut screen = TestScreen::open("mtcars", 80, 24);
    shows(screen.run("lm(mpg ~ wt, by = am)").press("1 j j j j j P 4"), &["Effect of wt on mpg", "-3.79", "-9.08"]);
}

#[test]
fn the_pin_names_a_link_and_offers_common_rows() {
    let mut screen = TestScreen::open("mtcars", 80, 24);
    screen.run("glm(vs ~ wt, family = binomial)").run("glm(vs ~ wt + disp, family = binomial, subset = hp > 60)");
    shows(screen.press("1 j j j j j P 4"), &["log odds of vs = 1", "logit scale", "different rows", "-1.91"]);
    assert!(!screen.press("r").text().contains("different rows"));
}

#[test]
fn the_views_survive_any_size() {
    let mut screen = TestScreen::open("mtcars", 80, 24);
    screen.run("mpg ~ wt * factor(am) + hp").run("mpg ~ wt").press("2 ] ] ] P");
    for (width, height) in [(1, 1), (3, 14), (9, 3), (14, 5), (30, 14), (44, 9), (200, 60)] {
        for pane in ["2 j", "4 j"] {
            assert!(!screen.resize(width, height).press(pane).text().contains("fault"));
        }
    }
}
