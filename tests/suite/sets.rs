//! Questions put to a set of fits.

use serde_json::Value;
use yhat::testing::TestScreen;

use crate::screen::{ran, shows};
use crate::support::{Session, assert_close, binary, cells, has_note, numbers, project};

fn by_gearbox(formula: &str) -> Session {
    let mut session = Session::open("mtcars");
    session.run(&format!("set = lm({formula}, by = am)"));
    session
}

#[test]
fn each_member_answers_under_its_group() {
    let mut session = by_gearbox("mpg ~ wt");
    // R: anova, confint and predict of lm on each part of split(mtcars, am).
    let anova = session.run("anova(set)");
    assert_eq!(cells(&anova, "anova", "group"), ["0", "0", "1", "1"]);
    assert_close(&numbers(&anova, "anova", "statistic"), &[24.3922242712, f64::NAN, 52.2642364772, f64::NAN], 1e-9);
    assert_eq!(session.run("anova()")["tables"], anova["tables"]);
    assert_eq!(session.run("anova(lm(mpg ~ wt, by = am))")["tables"], anova["tables"]);
    let predicted = session.run("predict(set, data.frame(wt = 3))");
    assert_close(&numbers(&predicted, "predictions", "fit"), &[20.0583327972, 19.0416738257], 1e-9);
}

#[test]
fn the_answer_of_a_set_is_the_answers_of_its_members() {
    let mut session = by_gearbox("mpg ~ wt + factor(vs)");
    let questions = [
        "anova(M, type = 2)",
        "means(M, vs)",
        "predict(M)",
        "check(M)",
        "confint(M)",
        "vif(M)",
        "test(M, wt == 0)",
        "cv(M)",
        "influence(M)",
        "drop1(M)",
    ];
    for question in questions {
        let stacked = session.run(&question.replace('M', "set"));
        for group in ["0", "1"] {
            let own = session.run(&question.replace('M', &format!("set$`{group}`")));
            let stats = own["stats"].as_object().filter(|stats| !stats.is_empty());
            let stats = stats.map(|stats| ("stats", Value::from(vec![Value::from(stats.clone())])));
            let tables = own["tables"].as_object().unwrap().iter().map(|(name, rows)| (name.as_str(), rows.clone()));
            for (name, rows) in tables.chain(stats) {
                let of_group = stacked["tables"][name].as_array().unwrap().iter().filter(|row| row["group"] == group);
                assert_eq!(of_group.clone().count(), rows.as_array().unwrap().len(), "{question}: {name}");
                for (row, expected) in of_group.zip(rows.as_array().unwrap()) {
                    for (field, value) in expected.as_object().unwrap() {
                        assert_eq!(&row[field], value, "{question}: {name}${field}");
                    }
                }
            }
        }
    }
}

#[test]
fn a_questions_own_groups_become_by_level() {
    let means = by_gearbox("mpg ~ factor(vs) + factor(wt > median(wt))").run("means(set, wt, by = vs)");
    assert_eq!(cells(&means, "means", "group"), ["0", "0", "0", "0", "1", "1", "1", "1"]);
    assert_eq!(cells(&means, "means", "by_level"), ["0", "0", "1", "1", "0", "0", "1", "1"]);
}

#[test]
fn a_member_that_cannot_answer_is_a_row_unless_none_can() {
    // No automatic car has five gears.
    let mut session = by_gearbox("mpg ~ factor(gear)");
    let report = session.run("test(set, `factor(gear)5` == 0)");
    assert_eq!(cells(&report, "hypotheses", "group"), ["1", "0"]);
    assert!(cells(&report, "hypotheses", "failure")[1].as_str().unwrap().contains("factor(gear)5"));
    assert_eq!(report["notes"][0]["code"], "group_failed");
    assert!(report["notes"][0]["message"].as_str().unwrap().starts_with("0: no answer: "));
    session.fails("test(set, nothing == 0)", &["nothing"]);
    session.fails("step(set)", &["holds several models"]);
}

#[test]
fn the_curves_of_growth_are_a_set() {
    let mut session = Session::open("disease_progress");
    session.run("g = growth(prop ~ dai, models = c('logistic', 'gompertz'))");
    let mut groups = cells(&session.run("predict(g, data.frame(dai = 20))"), "predictions", "group");
    groups.sort_by_key(ToString::to_string);
    assert_eq!(groups, ["gompertz", "logistic"]);
}

#[test]
fn the_script_for_r_asks_each_member() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("work.R");
    let mut session = by_gearbox("mpg ~ wt");
    session.run("anova(set)");
    session.run(&format!("export_r({file:?})"));
    let script = std::fs::read_to_string(file).unwrap();
    assert!(script.contains(r#"anova(set[["0"]])"#) && script.contains(r#"anova(set[["1"]])"#), "{script}");
}

#[test]
fn every_kind_fits_each_response_as_it_would_alone() {
    let mut session = Session::open("simulated_groups.csv");
    session.run("filter(row() <= 60)");
    let fits = [
        "lm(Y ~ t + x, weights = 1 + x^2, vcov = 'HC1')",
        "glm(Y ~ t + offset(x / 10), family = poisson)",
        "ridge(Y ~ t + x)",
        "lmer(Y ~ t + (1 | a))",
        "glmer(Y ~ t + (1 | a), family = poisson)",
        "nls(Y ~ level + slope * x, start = list(level = 1, slope = 0))",
        "spatial(Y ~ x, coords = ~ e + no, by = t)",
    ];
    for fit in fits {
        let set = numbers(&session.run(&fit.replace('Y', "c(s, nb)")), "coefficients", "estimate");
        let alone = ["s", "nb"].map(|own| numbers(&session.run(&fit.replace('Y', own)), "coefficients", "estimate"));
        assert_close(&set, &alone.concat(), 1e-10);
    }
}

#[test]
fn responses_cross_with_groups_and_stay_out_of_the_dot() {
    let mut session = Session::open("mtcars");
    session.run("select(mpg, hp, wt, am)");
    let report = session.run("set = lm(c(mpg, power = log(hp)) ~ ., by = am)");
    assert_eq!(cells(&report, "fits", "group"), ["mpg:0", "mpg:1", "power:0", "power:1"]);
    assert_eq!(cells(&report, "coefficients", "term")[..2], ["(Intercept)", "wt"]);
    assert_eq!(cells(&session.run("update(set, . ~ 1)"), "coefficients", "group").len(), 4);
    assert_eq!(cells(&session.run("coef_table(set)"), "fits", "group")[3], "power:1");
    session.fails("lm(c(mpg, hq) ~ wt)", &["hq"]);
    session.fails("lm(c(mpg, mpg) ~ wt)", &["twice"]);
    assert!(has_note(&session.run("lm(cbind(am, 1 - am) ~ wt)"), "two_responses"));
}

#[test]
fn cbind_keeps_the_rows_that_all_responses_have() {
    let mut session = Session::open("airquality.csv");
    assert_eq!(numbers(&session.run("lm(c(Ozone, Solar.R) ~ Wind)"), "fits", "n"), [116.0, 146.0]);
    assert_eq!(numbers(&session.run("lm(cbind(Ozone, Solar.R) ~ Wind)"), "fits", "n"), [111.0, 111.0]);
}

#[test]
fn a_member_with_no_fit_is_a_row_of_every_answer() {
    let mut session = Session::open("ask_trial.csv");
    assert_eq!(cells(&session.run("set = lm(c(site, yield) ~ gen)"), "fits", "group"), ["yield", "site"]);
    for (question, table) in [("anova(set)", "anova"), ("means(set, gen)", "means"), ("means_table(set, gen)", "tests")]
    {
        let reasons = cells(&session.run(question), table, "failure");
        assert!(
            reasons[0].is_null() && reasons.last().unwrap().as_str().unwrap().starts_with("not fitted"),
            "{question}"
        );
    }
    session.fails("set$site", &["not fitted"]);
}

#[test]
fn growth_takes_several_responses() {
    let mut session = Session::open("disease_progress");
    session.run("g = growth(c(prop, half = prop / 2) ~ dai, models = 'logistic')");
    let alone = session.run("predict(growth(prop / 2 ~ dai, models = 'logistic'), data.frame(dai = 20))");
    let both = session.run("predict(g, data.frame(dai = 20))");
    assert_eq!(cells(&both, "predictions", "group"), ["prop.logistic", "half.logistic"]);
    assert_close(&numbers(&both, "predictions", "fit")[1..], &numbers(&alone, "predictions", "fit"), 1e-10);
}

#[test]
fn a_pooled_fit_is_tested_against_its_groups() {
    let statistic = |session: &mut Session, question: &str| numbers(&session.run(question), "anova", "statistic")[1];
    // R: anova of each fit against the one with interactions; for lmer, the sum of logLik by ML.
    let mut cars = by_gearbox("mpg ~ wt");
    assert_close(&[statistic(&mut cars, "anova(lm(mpg ~ wt + am), set)")], &[13.450179631], 1e-9);
    cars.fails("anova(lm(mpg ~ hp), set)", &["not a special case"]);
    cars.fails("anova(lm(mpg ~ wt, subset = hp < 300), set)", &["31 rows"]);
    cars.fails("anova(lm(mpg ~ wt, vcov = 'HC1'), set)", &["robust"]);
    let quasi = "anova(glm(breaks ~ tension, quasipoisson, by = wool), glm(breaks ~ tension, quasipoisson))";
    assert_close(&[statistic(&mut Session::open("warpbreaks.csv"), quasi)], &[3.9078], 1e-4);
    let mixed = "anova(lmer(distance ~ age + (1 | Subject)), lmer(distance ~ age + (1 | Subject), by = Sex))";
    assert_close(&[statistic(&mut Session::open("orthodont.csv"), mixed)], &[34.576569817], 1e-6);
    let shared = "anova(lmer(yield ~ gen + (1 | block)), lmer(yield ~ gen + (1 | block), by = site))";
    Session::open("ask_trial.csv").fails(shared, &["shared between the groups"]);
}

#[test]
fn keys_mark_several_responses_and_browse_their_fits() {
    let mut screen = TestScreen::open("mtcars", 120, 36);
    screen.run("mutate(cyl = factor(cyl))");
    ran(screen.press("g y / qsec Enter + / drat Enter + / cyl Enter x Enter"), "m1 = lm(c(mpg, qsec, drat) ~ cyl)");
    shows(screen.press("2 ]"), &["Residuals", "qsec"]);
    shows(screen.press("]"), &["LSD (5%)", "drat"]);
    ran(screen.press("1 / qsec Enter + Enter"), "m2 = lm(c(mpg, drat) ~ cyl)");
}

#[test]
fn a_group_with_no_curve_is_a_row() {
    let mut session = Session::open("disease_progress");
    let fit = session.run("g = growth(prop ~ dai, models = 'logistic', by = row() == 1)");
    for (report, table) in [(fit, "models"), (session.run("predict(g, data.frame(dai = 20))"), "predictions")] {
        assert_eq!(cells(&report, table, "group")[1], "TRUE");
        assert!(cells(&report, table, "failure")[1].as_str().unwrap().contains("three rows"));
    }
}

#[test]
fn a_failure_runs_across_its_row_and_leaves_the_others_their_intervals() {
    let mut command = binary(&project("tests/data"));
    command.args(["--width", "80", "--quiet", "ask_trial.csv", "margins(lm(c(site, yield) ~ gen))"]);
    let text = String::from_utf8(command.output().unwrap().stdout).unwrap();
    assert!(text.contains("97.5%") && text.contains("\nsite   not fitted: "), "{text}");
}
