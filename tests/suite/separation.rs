//! Infinite estimates, through every question. The figures are from R's glm and glmmTMB, run until they reach the limit.

use crate::support::{Session, assert_close, cells, has_note, numbers, stat};

const PLAIN: &str = "m = glm(cbind(dead, n - dead) ~ trt, family = binomial)";
const MIXED: &str = "m = glmer(cbind(dead, n - dead) ~ trt + (1 | block), family = binomial)";

fn fitted(fit: &str) -> Session {
    let mut session = Session::open("fault_zero_control.csv");
    session.run(fit);
    session
}

#[test]
fn an_infinite_difference_is_tested_by_likelihood_ratio() {
    for (fit, ratio) in [(PLAIN, 42.9494339), (MIXED, 46.02593396)] {
        let mut session = fitted(fit);
        let means = session.run("means(m, trt)");
        assert_eq!(cells(&means, "pairs", "contrast")[1], "control - low");
        assert_close(&numbers(&means, "pairs", "statistic")[1..2], &[-f64::sqrt(ratio)], 1e-5);
        assert_eq!(cells(&means, "means", "letters")[0], "a");
        assert!(cells(&means, "means", "letters")[1..].iter().all(|own| !own.as_str().unwrap().contains('a')));
        assert_close(&[stat(&session.run("test(m, trtlow == 0)"), "statistic")], &[ratio], 1e-5);
        let dunnett = numbers(&session.run("means(m, trt, control = 'control')"), "pairs", "p_value");
        assert!(dunnett.iter().all(|&p| p < 1e-8), "{dunnett:?}");
    }
    assert_close(&numbers(&fitted(PLAIN).run("means(m, trt)"), "pairs", "p_value")[1..2], &[3.369916568e-10], 1e-3);
}

#[test]
fn a_finite_difference_of_infinite_coefficients_has_a_wald_test() {
    let mut session = fitted(PLAIN);
    let statistic = stat(&session.run("test(m, trthigh == trtlow)"), "statistic");
    assert_close(&[statistic], &[(1.84088993255466_f64 / 0.353454357924205).powi(2)], 1e-6);
    session.fails("test(m, trthigh / trtlow == 1)", &["no finite estimate", "linear"]);
}

#[test]
fn the_three_types_of_test_agree_on_one_factor() {
    for fit in [PLAIN, MIXED] {
        let mut session = fitted(fit);
        let statistics =
            [1, 2, 3].map(|kind| numbers(&session.run(&format!("anova(m, type = {kind})")), "anova", "statistic")[0]);
        assert_close(&statistics, &[statistics[0]; 3], 1e-6);
    }
}

#[test]
fn predictions_at_the_data_are_the_fitted_values() {
    for fit in [PLAIN, MIXED, "m = glmer(moths ~ trt + offset(log(n)) + (1 | block), family = negbin)"] {
        let mut session = fitted(fit);
        let fitted = numbers(&session.run("fitted(m)"), "values", "value");
        assert_eq!(fitted[..4], [0.0; 4]);
        for statement in ["predict(m)", "predict(m, fault_zero_control)"] {
            assert_close(&numbers(&session.run(statement), "predictions", "fit"), &fitted, 1e-6);
        }
    }
}

#[test]
fn two_levels_of_zeros_do_not_differ() {
    let data = "data.frame(g = c('a', 'a', 'b', 'b', 'c', 'c'), y = c(0, 0, 0, 0, 9, 12))";
    let means = Session::after(&[data]).run("means(glm(y ~ g, family = poisson), g)");
    assert_eq!(numbers(&means, "means", "estimate_original")[..2], [0.0; 2]);
    assert_eq!(cells(&means, "means", "letters"), ["a", "a", "b"]);
    assert!(has_note(&means, "separation"));
}

#[test]
fn random_terms_cannot_be_fitted_where_every_row_is_separated() {
    let mut session = Session::open("mtcars");
    session.fails("glmer(wt > 3 ~ wt + (1 | cyl), family = binomial)", &["every row perfectly"]);
}

#[test]
fn what_is_blank_stays_blank_under_every_link() {
    for link in ["logit", "probit", "cloglog", "cauchit"] {
        let mut session = fitted(&PLAIN.replace("binomial", &format!("binomial(link = '{link}')")));
        let predicted = session.run("predict(m, data.frame(trt = c('control', NA)), interval = 'confidence')");
        let fit = numbers(&predicted, "predictions", "fit");
        assert!(fit[0] == 0.0 && fit[1].is_nan(), "{link}: {fit:?}");
    }
}

/// The figures are R's, on the rows that are not separated.
#[test]
fn separated_rows_say_nothing_of_the_dispersion() {
    let mut session = Session::open("fault_two_limits.csv");
    let quasi = session.run("glm(cbind(dead, n - dead) ~ trt, family = quasibinomial)");
    assert_close(
        &[stat(&quasi, "dispersion"), numbers(&quasi, "coefficients", "p_value")[1]],
        &[2.343283063, 0.1455195059],
        1e-4,
    );
    let checks = session.run("check(glm(cbind(dead, n - dead) ~ trt, family = binomial))");
    let row = cells(&checks, "checks", "check").iter().position(|check| *check == "overdispersion").unwrap();
    assert_close(&[numbers(&checks, "checks", "statistic")[row]], &[2.343283063], 1e-4);
}

#[test]
fn a_difference_of_undetermined_means_has_no_test() {
    let mut session = Session::open("fault_two_limits.csv");
    let means = session.run("means(glm(cbind(dead, n - dead) ~ trt * site, family = binomial), site)");
    assert!(numbers(&means, "pairs", "p_value")[0].is_nan());
}
