//! Rows that a fit has not seen: what it learned stays fixed for them, and cross-validation repeats what it chose.

use yhat::testing::TestScreen;

use crate::support::{Session, assert_close, cells, has_note, numbers, stat};

const FULL: &str = "lm(mpg ~ cyl + disp + hp + drat + wt + qsec)";

fn leave_one_out(session: &mut Session, model: &str) -> f64 {
    stat(&session.run(&format!("cv({model}, folds = 'loo')")), "rmse")
}

/// The expected values are from R, with the same choice made on each set of 31 rows.
#[test]
fn cross_validation_repeats_the_choice() {
    let mut session = Session::open("mtcars");
    session.run(&format!("m = step({FULL})"));
    session.run(&format!("s = subsets({FULL})"));
    for (model, rmse) in [
        ("m", 3.15733141991),
        ("update(m, vcov = 'HC3')", 3.15733141991),
        ("update(m, . ~ . + am)", 3.03506393947),
        ("lm(mpg ~ cyl + disp + hp + drat + wt, search = m)", 3.12512415415),
        ("s", 3.209636942),
        ("lm(mpg ~ cyl + hp + wt, search = s)", 2.95052881945),
        ("ridge(mpg ~ cyl + disp + hp + drat + wt + qsec)", 2.83134509052),
    ] {
        assert_close(&[leave_one_out(&mut session, model)], &[rmse], 1e-6);
    }
    assert!(has_note(&session.run("update(m, . ~ . + am)"), "selected"));
    let refitted = leave_one_out(&mut session, "update(m, . ~ wt)");
    assert_close(&[refitted], &[leave_one_out(&mut session, "lm(mpg ~ wt)")], 1e-12);
    session.fails("lm(mpg ~ wt, search = lm(mpg ~ hp))", &["step()"]);
}

#[test]
fn a_kept_step_remembers_its_search() {
    let mut screen = TestScreen::open("mtcars", 80, 24);
    screen.run(&format!("step({FULL})")).press("2 [ g j Enter");
    assert_close(&[leave_one_out(&mut Session(screen.workspace().clone()), "m2")], &[3.12512415415], 1e-6);
}

#[test]
fn a_rare_level_does_not_stop_the_repeated_search() {
    let mut session = Session::open("mtcars");
    session.run("mutate(rare = ifelse(row() == 1, 'yes', 'no'))");
    let report =
        session.run("cv(step(lm(mpg ~ wt + rare + factor(carb), weights = hp, subset = qsec > 15)), folds = 'loo')");
    assert!(stat(&report, "rmse").is_finite());
}

#[test]
fn a_standardized_response_is_validated_as_the_plain_one() {
    let mut session = Session::open("mtcars");
    let [plain, scaled] = ["mpg", "scale(mpg)"].map(|y| stat(&session.run(&format!("cv(lm({y} ~ wt))")), "rmse"));
    assert_close(&[scaled], &[plain], 1e-7);
}

/// A few of a fit's own rows, given as new data, get the predictions that they get among all the rows.
#[test]
fn a_prediction_does_not_depend_on_the_other_new_rows() {
    let mut session = Session::open("mtcars");
    session.run("mutate(size = ifelse(cyl == 4, 'small', ifelse(cyl == 6, 'medium', 'big')))");
    session.run("all = mutate(grade = factor(size, levels = c('small', 'big', 'medium')))");
    session.run("few = mutate(grade = factor(size), data = filter(row() == 5 | row() == 7))");
    session.run("use(all)");
    for fit in [
        "lm(mpg ~ as.numeric(grade))",
        "lm(mpg ~ as.numeric(factor(size)) + I(scale(wt)^2))",
        "lm(mpg ~ log(as.numeric(relevel(size, 'small'))))",
        "lm(mpg ~ as.numeric(factor(gear, labels = c('c', 'a', 'b'))))",
        "lm(mpg ~ as.numeric(cut(wt, 3)) + offset(as.numeric(factor(size, levels = c('small', 'medium', 'big')))))",
        "nls(mpg ~ a * exp(b * as.numeric(grade)) + c * scale(wt))",
        "lmer(mpg ~ hp + (1 | cut(wt, 4)))",
        "spatial(mpg ~ 1, coords = ~ scale(wt) + scale(hp))",
    ] {
        session.run(&format!("m = {fit}"));
        let [all, few] =
            ["all", "few"].map(|rows| numbers(&session.run(&format!("predict(m, {rows})")), "predictions", "fit"));
        assert_close(&few, &[all[4], all[6]], 1e-9);
    }
    let [all, few] = ["all", "few"].map(|rows| {
        let call =
            format!("krige(mpg ~ 1, coords = ~ scale(wt) + scale(hp), model = vgm('exponential', psill = 30, range = 2, nugget = 1), newdata = {rows})");
        numbers(&session.run(&call), "predictions", "fit")
    });
    assert_close(&few, &[all[4], all[6]], 1e-9);
}

#[test]
fn a_level_outside_a_score_is_blank_with_its_reason() {
    let mut session = Session::open("mtcars");
    session.run("mutate(box = ifelse(am == 1, 'manual', 'auto'))");
    let report = session.run("predict(lm(mpg ~ as.numeric(factor(box))), data.frame(box = 'other'))");
    assert!(cells(&report, "predictions", "fit")[0].is_null() && has_note(&report, "made_missing"));
}
