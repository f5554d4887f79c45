//! Robust standard errors and cross-validation by groups or on a test set. The reference cases hold R's figures.

use yhat::testing::{Charset, Config, TestScreen};

use crate::screen::ran;
use crate::support::{Session, assert_close, has_note, numbers, stat};

#[test]
fn single_terms_of_a_clustered_glm_have_walds_tests() {
    let mut session = Session::open("ask_sales.csv");
    let fit = session.run("m = glm(returns ~ adverts, family = poisson, cluster = month)");
    let p_value = numbers(&fit, "coefficients", "p_value")[1];
    assert_close(&numbers(&session.run("drop1(m)"), "candidates", "p_value")[1..], &[p_value], 1e-7);
    assert_close(&numbers(&session.run("anova(m)"), "anova", "p_value"), &[p_value], 1e-7);
    assert!(has_note(&fit, "clustered") && !has_note(&fit, "overdispersion"));
    assert!(!has_note(&session.run("update(m, cluster = NULL, vcov = 'HC3')"), "clustered"));
}

#[test]
fn proportions_without_trials_keep_their_robust_errors() {
    let mut session = Session::open("mtcars");
    let [binomial, quasi] = ["binomial", "quasibinomial"].map(|family| {
        let fit = session.run(&format!("glm(I(mpg / 41) ~ wt, family = {family}, vcov = 'HC1')"));
        numbers(&fit, "coefficients", "std_error")
    });
    assert_close(&binomial, &quasi, 1e-9);
}

#[test]
fn standard_errors_that_cannot_be_had_are_refused() {
    let mut session = Session::open("mtcars");
    session.fails("lm(mpg ~ wt, order = hp)", &["order", "HAC"]);
    session.fails("lm(mpg ~ wt, vcov = 'HAC', lag = 40)", &["lag of 40", "32"]);
    session.fails("lm(mpg ~ wt, cluster = c(cyl, gear, carb))", &["one column, or two"]);
    session.fails("glm(am ~ wt, family = binomial, cluster = hp > 0)", &["two clusters"]);
    session.fails("glm(am ~ wt, family = binomial, firth = TRUE, vcov = 'HC1')", &["Firth", "robust"]);
}

#[test]
fn the_model_menu_sets_the_time_and_the_lag() {
    let mut screen = TestScreen::new(&["dataset('cars')"], Config::built_in().unwrap(), Charset::Unicode, (100, 40));
    let keys = "x j y m l m e 5 m @ 1 m # 2 Enter Enter";
    ran(screen.press(keys), "m1 = lm(dist ~ speed, vcov = \"HAC\", order = speed, lag = 2)");
}

#[test]
fn a_test_set_of_the_fitted_rows_gives_the_fits_own_figures() {
    let mut session = Session::open("pima.tr.csv");
    session.run("m = step(glm(type ~ ., family = binomial))");
    let deviance = session.value("m$deviance");
    let auc = stat(&session.run("roc(m)"), "auc");
    // The event is the fit's, whatever the order of the test set's levels.
    session.run("other = mutate(type = relevel(factor(type), 'Yes'))");
    let scores = session.run("cv(m, newdata = other)");
    assert_close(&[stat(&scores, "log_loss"), stat(&scores, "auc")], &[deviance / 400.0, auc], 1e-9);
    session.fails("cv(m, newdata = select(-type))", &["newdata", "type"]);
    session.fails("cv(m, newdata = mutate(type = 'maybe'))", &["maybe", "No"]);
    session.fails("cv(m, newdata = other, folds = 3)", &["folds"]);
}

#[test]
fn groups_of_one_row_are_left_out_one_at_a_time() {
    let mut session =
        Session::after(&["dataset('mtcars')", "m = step(lm(log(mpg) ~ wt + hp + qsec))", "mutate(car = row())"]);
    let [by_group, by_row] =
        ["by = car, ", ""].map(|by| stat(&session.run(&format!("cv(m, {by}folds = 'loo')")), "rmse"));
    assert_close(&[by_group], &[by_row], 1e-10);
    session.fails("cv(lm(mpg ~ factor(cyl)), by = cyl)", &["no row"]);
}

#[test]
fn a_mixed_model_predicts_a_new_group_by_its_fixed_part() {
    // The subjects are balanced, so the fixed part is that of least squares.
    let mut session = Session::open("sleepstudy.csv");
    let [mixed, plain] = ["lmer(Reaction ~ Days + (1 | Subject))", "lm(Reaction ~ Days)"]
        .map(|fit| stat(&session.run(&format!("cv({fit}, by = Subject, folds = 3)")), "rmse"));
    assert_close(&[mixed], &[plain], 1e-8);
}

#[test]
fn each_member_of_a_set_is_scored_on_its_own_group() {
    let mut session = Session::after(&["dataset('mtcars')", "s = lm(mpg ~ wt, by = am)", "cars = use()"]);
    assert_eq!(numbers(&session.run("cv(s, newdata = cars)"), "stats", "n"), [19.0, 13.0]);
}

#[test]
fn a_test_set_is_scored_without_its_unseen_levels() {
    let mut session = Session::open("mtcars");
    session.run("m = lm(mpg ~ wt + factor(carb), subset = carb < 6)");
    let all = session.run("cv(m, newdata = mtcars)");
    assert_eq!(all["stats"], session.run("cv(m, newdata = filter(carb < 6))")["stats"]);
    assert!(stat(&all, "n") == 30.0 && has_note(&all, "unseen_level"));
    session.fails("cv(m, newdata = filter(carb >= 6))", &["has not seen"]);
}
