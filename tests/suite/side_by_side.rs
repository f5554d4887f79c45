//! Tables of several models, on the screen and as they are saved.

use std::fs;

use serde_json::{Value, json};
use tempfile::tempdir;
use yhat::testing::TestScreen;

use crate::screen::shows;
use crate::support::{Session, assert_close, cells, has_note, numbers, stat};

fn saved(session: &mut Session, report: &str, extension: &str) -> String {
    let folder = tempdir().unwrap();
    let path = folder.path().join(format!("table.{extension}"));
    session.run(&format!("export({report}, '{}')", path.display()));
    fs::read_to_string(path).unwrap()
}

fn row_labels(report: &Value) -> Vec<String> {
    let labels = cells(report, "side_by_side", "term").into_iter().map(|label| label.as_str().unwrap().to_owned());
    labels.filter(|label| !label.is_empty()).take_while(|label| label != "n").collect()
}

#[test]
fn a_repeat_is_known_however_it_is_written() {
    for (first, second) in [
        ("lm(mpg ~ factor(gear))", "lm(mpg ~ 0 + factor(gear))"),
        ("lm(mpg ~ poly(wt, 2))", "lm(mpg ~ wt + I(wt^2), cluster = cyl)"),
        ("lm(mpg ~ wt)", "lm(mpg ~ wt, data = arrange(hp))"),
        ("glm(vs ~ wt, binomial)", "glm(vs == 0 ~ wt, binomial)"),
        ("glm(cbind(carb, 8 - carb) ~ wt, binomial)", "glm(cbind(8 - carb, carb) ~ wt, binomial)"),
        ("lmer(mpg ~ wt * hp + (1 | cyl))", "lmer(mpg ~ (1 | cyl) + hp * wt)"),
    ] {
        let report = Session::open("mtcars").run(&format!("compare(a = {first}, b = {second})"));
        assert_eq!(cells(&report, "comparison", "same_as"), [json!(null), json!("a")], "{second}");
        assert_close(&numbers(&report, "comparison", "weight"), &[1.0, f64::NAN], 1e-12);
    }
}

#[test]
fn models_that_differ_only_in_weights_or_link_are_no_repeats() {
    let mut session = Session::open("mtcars");
    for pair in ["lm(mpg ~ wt), lm(mpg ~ wt, weights = hp)", "glm(vs ~ wt, binomial), glm(vs ~ wt, binomial('probit'))"]
    {
        let report = session.run(&format!("compare({pair})"));
        assert_eq!(cells(&report, "comparison", "same_as"), [json!(null), json!(null)]);
    }
}

#[test]
fn r_squared_is_about_the_mean_in_both_tables() {
    let mut session = Session::open("mtcars");
    let plain = session.run("a = lm(mpg ~ factor(gear) + wt, weights = hp)");
    session.run("b = lm(mpg ~ 0 + factor(gear) + wt, weights = hp)");
    session.run("c = lm(mpg ~ factor(gear) + wt + offset(wt), weights = hp)");
    for (statement, table) in [("compare()", "comparison"), ("coef_table()", "fits")] {
        for name in ["r_squared", "adj_r_squared"] {
            assert_close(&numbers(&session.run(statement), table, name), &[stat(&plain, name); 3], 1e-10);
        }
    }
}

#[test]
fn a_row_of_estimates_is_one_quantity() {
    let mut session = Session::open("mtcars");
    let crossed = session.run("coef_table(lm(mpg ~ wt * hp), lm(mpg ~ hp * wt))");
    assert_eq!(row_labels(&crossed), ["(Intercept)", "wt", "hp", "wt:hp"]);
    assert_eq!(cells(&crossed, "estimates", "term")[7], "wt:hp");

    session.run("mutate(g = factor(gear), g4 = wt)");
    assert_eq!(row_labels(&session.run("coef_table(lm(mpg ~ g), lm(mpg ~ g4))")), ["(Intercept)", "g[4]", "g5", "g4"]);
    session.run("a = lm(mpg ~ g)");
    session.run("mutate(g = relevel(g, '4'))");
    let releveled = session.run("coef_table(a, lm(mpg ~ g))");
    assert_eq!(row_labels(&releveled), ["(Intercept)", "g4", "g5 (vs 3)", "g3", "g5 (vs 4)"]);
    assert!(has_note(
        &session.run("coef_table(glm(vs ~ wt, binomial), glm(vs == 0 ~ wt, binomial))"),
        "opposite_event"
    ));
}

#[test]
fn a_level_in_brackets_can_be_read_and_tested() {
    let mut session = Session::open("mtcars");
    session.run("mutate(g = factor(gear), g4 = wt)");
    let plain = session.run("plain = lm(mpg ~ g + wt)");
    session.run("m = lm(mpg ~ g + g4)");
    assert_close(&[session.value("coef(m, 'g[4]')")], &numbers(&plain, "coefficients", "estimate")[1..2], 1e-12);
    let p_values =
        ["`g[4]` == 0", "g5 == 0", "g4 == 0"].map(|null| stat(&session.run(&format!("test(m, {null})")), "p_value"));
    assert_close(&p_values, &numbers(&plain, "coefficients", "p_value")[1..], 1e-8);
}

#[test]
fn every_format_says_what_the_models_differ_in() {
    let mut session = Session::open("mtcars");
    session.run("a = lm(mpg ~ wt, subset = cyl > 4)");
    session.run("b = lm(mpg ~ wt, weights = hp, cluster = gear)");
    for report in ["compare()", "coef_table()"] {
        for extension in ["csv", "tsv", "json", "md", "html", "tex", "txt"] {
            let text = saved(&mut session, report, extension);
            for word in ["subset", "weights", "cluster"] {
                assert!(text.contains(word), "{report} as {extension} lacks {word}:\n{text}");
            }
        }
    }
    let shared = session.run("compare(b, update(b, cluster = NA))");
    assert_eq!(cells(&shared, "comparison", "options"), [json!("cluster = gear"), json!(null)]);
}

#[test]
fn the_pane_shows_options_and_repeats() {
    let mut screen = TestScreen::open("mtcars", 120, 36);
    screen.run("mpg ~ wt").run("lm(mpg ~ wt, weights = hp)").run("lm(mpg ~ wt, vcov = 'HC3')").press("4");
    shows(&mut screen, &["weights = hp", "same as", "0.599 █"]);
    shows(screen.press("z"), &["options", "lm HC3", "same as", "0.599 █"]);
}

#[test]
fn a_spatial_fit_counts_its_surface() {
    let mut session = Session::open("meuse");
    session.run("a = spatial(log(zinc) ~ sqrt(dist), coords = ~ x + y)");
    session.run("b = update(a, nugget = FALSE)");
    let report = session.run("compare()");
    // The trend of nlme's gls, plus its residuals smoothed by the fitted covariance.
    assert_close(&numbers(&report, "comparison", "rmse"), &[87.9815, f64::NAN], 1e-3);
    assert_eq!(cells(&report, "comparison", "options"), [json!(null), json!("nugget = FALSE")]);
}

#[test]
fn a_saved_path_has_the_caption_of_its_search() {
    let mut session = Session::open("mtcars");
    session.run("m = step(lm(mpg ~ .))");
    let text = saved(&mut session, "m$path", "txt");
    assert!(
        text.contains("Data: mtcars; n = 32.") && text.contains("extractAIC") && !text.contains("m$path"),
        "{text}"
    );
}

#[test]
fn both_tables_put_the_criteria_on_one_scale() {
    let mut session = Session::open("mtcars");
    let logged = session.run("coef_table(lm(mpg ~ wt), lm(log(mpg) ~ wt))");
    let own = stat(&session.run("lm(log(mpg) ~ wt)"), "aic");
    assert_close(&numbers(&logged, "fits", "aic")[1..], &[own + 2.0 * session.value("sum(log(mpg))")], 1e-10);
    let mixed = session.run("coef_table(lm(mpg ~ wt), lmer(mpg ~ wt + (1 | cyl)))");
    let by_ml = stat(&session.run("lmer(mpg ~ wt + (1 | cyl), method = 'ML')"), "aic");
    assert_close(&numbers(&mixed, "fits", "aic")[1..], &[by_ml], 1e-8);
}
