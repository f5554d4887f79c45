//! Generalized linear models, fits by group, and inference, beyond the reference cases.

use proptest::prelude::*;

use crate::support::{Session, assert_close, binary, cells, has_note, normals, numbers, seeded, stat, vector};

fn message(report: &serde_json::Value, code: &str) -> String {
    report["notes"].as_array().unwrap().iter().find(|note| note["code"] == code).unwrap()["message"].to_string()
}

#[test]
fn separation_names_each_limit_and_predicts_it() {
    let mut session = Session::after(&["data.frame(x = c(-2, -1, 1, 2), y = c(0, 0, 1, 1))"]);
    let note = message(&session.run("glm(y ~ x, family = binomial)"), "separation");
    assert!(note.contains("(Intercept) is undetermined") && note.contains("x is Inf"), "{note}");
    // Any cut between -1 and 1 fits perfectly, so nothing is known there.
    assert_close(
        &numbers(&session.run("predict(data.frame(x = c(-1.5, 0, 5)))"), "predictions", "fit"),
        &[0.0, f64::NAN, 1.0],
        0.0,
    );
}

#[test]
fn an_infinite_estimate_has_a_one_sided_interval() {
    let mut session =
        Session::after(&["data.frame(g = c('a', 'b'), y = c(5, 0), n = 10)", "glm(cbind(y, n - y) ~ 0 + g, binomial)"]);
    // The limit p has 20 log(1 / (1 - p)) = 3.841459.
    let upper = numbers(&session.run("confint()"), "intervals", "conf_high")[1];
    assert_close(&[upper], &[((3.841_458_820_694_f64 / 20.0).exp() - 1.0).ln()], 1e-6);
}

/// The expected values are those of emmeans.
#[test]
fn means_average_over_a_number_of_two_values() {
    let means = Session::open("mtcars").run("means(lm(mpg ~ factor(cyl) + am * wt + I(am * vs)), cyl)");
    assert_close(&numbers(&means, "means", "estimate"), &[21.28907392, 18.83591173, 16.69545943], 1e-8);
    assert_close(&numbers(&means, "means", "std_error"), &[1.278666923, 1.154503916, 1.025508599], 1e-8);
}

#[test]
fn means_average_over_the_classes_of_a_number() {
    let mut session = Session::open("mtcars");
    session.run("mutate(class = cut(wt, 3))");
    let [within, before] = ["cut(wt, 3)", "class"]
        .map(|term| numbers(&session.run(&format!("means(lm(mpg ~ factor(am) + {term}), am)")), "means", "estimate"));
    assert_close(&within, &before, 1e-12);
}

proptest! {
    #![proptest_config(seeded(60))]

    /// With one predictor, the data are separated exactly when the two outcomes do not overlap.
    #[test]
    fn separation_is_decided_exactly(seed: u64, rows in 4..14_usize, link in 0..4_usize, power in -9..9_i32) {
        let x = normals(seed, rows).iter().map(|x| (3.0 * x).round()).collect::<Vec<_>>();
let noise = normals(!seed, rows);
        let y: Vec<f64> = x.iter().zip(noise).map(|(x, noise)| f64::from(x + 1.5 * noise > 0.0)).collect();
        let ends = |outcome: f64| x.iter().zip(&y).filter(|(_, y)| **y == outcome).fold((f64::MAX, f64::MIN), |(low, high), (&x, _)| (low.min(x), high.max(x)));
        let (no, yes) = (ends(0.0), ends(1.0));
        prop_assume!(no.0.min(yes.0) < no.1.max(yes.1));
        let mut session = Session::after(&[&format!("data.frame(x = ({} + 100) * 10^{power}, y = {})", vector(&x), vector(&y))]);
        let report = session.run(&format!("glm(y ~ x, family = binomial({}))", ["logit", "probit", "cloglog", "cauchit"][link]));
        prop_assert_eq!(has_note(&report, "separation"), no.1 <= yes.0 || yes.1 <= no.0);
        prop_assert!(numbers(&session.run("glm(y ~ x, binomial, firth = TRUE)"), "coefficients", "std_error").iter().all(|se| se.is_finite()));
    }
}

#[test]
fn counts_without_extra_spread_leave_theta_infinite() {
    let mut session = Session::after(&["data.frame(x = 1:12, y = c(3, 4, 3, 4, 5, 4, 5, 6, 5, 6, 7, 6))"]);
    let negbin = session.run("glm(y ~ x, family = negbin)");
    let poisson = session.run("glm(y ~ x, family = poisson)");
    assert!(has_note(&negbin, "at_bound"));
    assert_close(&[stat(&negbin, "loglik")], &[stat(&poisson, "loglik")], 1e-12);
}

#[test]
fn bad_responses_name_the_row() {
    let mut session = Session::open("mtcars");
    session.fails("glm(gear ~ wt, family = binomial)", &["row 1", "cbind"]);
    session.fails("glm(cbind(carb, gear - carb) ~ wt, family = binomial)", &["gear - carb", "row 7"]);
    session.fails("glm(vs ~ wt, family = Gamma)", &["positive", "row 1"]);
    session.fails("glm(factor(cyl) ~ wt, family = binomial)", &["two levels"]);
    session.fails("glm(am ~ wt, family = binomail)", &["`binomial`"]);
    assert!(has_note(&session.run("glm(mpg / 40 ~ wt, family = binomial)"), "unknown_trials"));
}

#[test]
fn one_degenerate_group_does_not_stop_the_others() {
    let mut session = Session::open("mtcars");
    let report = session.run("g = lm(mpg ~ wt + factor(vs), by = cyl)");
    assert!(message(&report, "group_failed").contains("8"));
    assert_eq!(cells(&report, "fits", "group"), ["4", "6", "8"]);
    assert!(cells(&report, "fits", "failure")[2].is_string());
    session.fails("step(g)", &["g$`4`", "g$`6`"]);
    assert_eq!(session.value("g$`6`$n"), 7.0);
    assert_eq!(cells(&session.run("update(g, . ~ wt)"), "fits", "group").len(), 3);
}

#[test]
fn excluded_rows_go_by_their_number_in_the_source() {
    let mut session = Session::open("cars");
    let expected = stat(&session.run("lm(dist ~ speed, subset = speed > 10 & !row() %in% c(23, 49))"), "rss");
    for statement in ["filter(speed > 10)", "arrange(dist)", "lm(dist ~ speed)", "exclude(49)"] {
        session.run(statement);
    }
    assert_close(&[stat(&session.run("exclude(23)"), "rss")], &[expected], 1e-12);
    session.fails("exclude(1)", &["row 1"]);
}

#[test]
fn a_combination_outside_the_cloud_is_marked() {
    let mut session = Session::open("severity");
    session.run("lm(disease ~ temperature + rel.humidity)");
    let report = session.run("predict(data.frame(temperature = c(75, 85), rel.humidity = c(42, 55)))");
    assert_eq!(cells(&report, "predictions", "extrapolation"), [false, true]);
}

#[test]
fn numbered_blocks_are_noticed_and_measurements_are_not() {
    assert!(has_note(&Session::open("wheat2").run("lm(yield ~ Block)"), "numeric_codes"));
    assert!(!has_note(&Session::open("mtcars").run("lm(mpg ~ carb + gear + cyl)"), "numeric_codes"));
}

#[test]
fn fits_that_differ_only_in_their_errors_count_once() {
    let mut session = Session::open("cars");
    let report = session.run("compare(lm(dist ~ speed), lm(dist ~ speed, vcov = 'HC3'), ridge(dist ~ speed))");
    assert_close(&numbers(&report, "comparison", "weight"), &[1.0, f64::NAN, f64::NAN], 1e-12);
}

#[test]
fn letters_start_at_the_lowest_mean() {
    let mut session = Session::open("chickwts.csv");
    // casein, horsebean, linseed, meatmeal, soybean, sunflower; as multcomp's cld gives them.
    assert_eq!(
        cells(&session.run("means(lm(weight ~ feed), feed)"), "means", "letters"),
        ["c", "a", "ab", "bc", "b", "c"]
    );
}

#[test]
fn every_plot_is_drawn_for_every_kind_of_fit() {
    let mut session = Session::open("mtcars");
    for fit in [
        "lm(mpg ~ wt + factor(am))",
        "glm(carb ~ hp, poisson)",
        "glm(mpg ~ hp, Gamma)",
        "ridge(mpg ~ wt + hp)",
        "glm(vs ~ wt, binomial)",
    ] {
        session.run(fit);
        session.run("plot(which = c(1:6, 'histogram', 'density', 'boxplot', 'index', 'observed', 'fit', 'coefficients', 'partial'))");
        assert!(stat(&session.run("cv(folds = 4)"), "rmse") > 0.0);
    }
}

#[test]
fn overdispersion_is_said_wherever_a_p_value_is() {
    let mut session = Session::open("quine.csv");
    for statement in ["m = glm(Days ~ Age, family = poisson)", "anova(m)", "means(m, Age)", "confint(m)", "drop1(m)"] {
        assert!(message(&session.run(statement), "overdispersion").contains("negbin"), "{statement}");
    }
    assert!(!has_note(&session.run("glm(Days ~ Age, family = negbin)"), "overdispersion"));
    assert!(!has_note(&Session::open("mtcars").run("glm(carb ~ hp, family = poisson)"), "overdispersion"));
}

/// The limits are R's `exp(confint.default(m))`.
#[test]
fn the_limits_beside_an_odds_ratio_are_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let output = binary(folder.path()).args(["--width", "120", "mtcars", "glm(am ~ wt, family = binomial)"]).output();
    let text = String::from_utf8(output.unwrap().stdout).unwrap();
    let row = text.lines().find(|line| line.starts_with("wt")).unwrap();
    let shown: Vec<f64> = row.split_whitespace().filter_map(|word| word.parse().ok()).collect();
    assert_close(&shown[shown.len() - 2..], &[0.00107086, 0.2986011], 0.07);
}

#[test]
fn a_cell_with_data_is_predicted_beside_an_empty_one() {
    let mut session = Session::open("mtcars");
    session.run("glm(carb ~ factor(cyl) * factor(gear), family = poisson)");
    let predicted = session.run("predict(data.frame(cyl = c(6, 8), gear = c(5, 4)))");
    assert_close(&numbers(&predicted, "predictions", "fit"), &[6.0, f64::NAN], 1e-7);
}

#[test]
fn a_student_fit_says_that_weights_are_copies_of_rows() {
    let mut session = Session::open("model_heavy.csv");
    let plain = session.run("glm(y ~ x, family = student)");
    let weighted = session.run("glm(y ~ x, family = student, weights = 4 + 0 * x)");
    let halved: Vec<f64> = numbers(&plain, "coefficients", "std_error").iter().map(|error| error / 2.0).collect();
    assert_close(&numbers(&weighted, "coefficients", "std_error"), &halved, 1e-5);
    assert!(has_note(&weighted, "frequency_weights") && !has_note(&plain, "frequency_weights"));
}
