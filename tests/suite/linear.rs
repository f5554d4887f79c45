//! Linear models: what must hold for any data, and where yhat departs from R.

use proptest::prelude::*;

use crate::support::{Session, assert_close, has_note, normals, numbers, seeded, stat, vector};

fn simulated(seed: u64, order: impl Fn(&mut Vec<f64>)) -> Session {
    let column = |offset: u64| {
        let mut values = normals(seed.wrapping_add(offset), 60);
        order(&mut values);
        vector(&values)
    };
    let frame = format!("data.frame(e = {}, x = {}, z = {}, u = {})", column(0), column(1), column(2), column(3));
    Session::after(&[&frame, "mutate(y = x - z + e, g = cut(pnorm(u), 6), w = exp(u / 2))"])
}

proptest! {
    #![proptest_config(seeded(20))]

    #[test]
    fn a_fit_does_not_depend_on_the_order_of_rows(seed: u64, turn in 1..60_usize) {
        let fit = |session: &mut Session| session.run("lm(y ~ poly(x, 2) + z + g, weights = w)");
        let a = fit(&mut simulated(seed, |_| {}));
let b = fit(&mut simulated(seed, |values| values.rotate_left(turn)));
        assert_close(&numbers(&a, "coefficients", "statistic"), &numbers(&b, "coefficients", "statistic"), 1e-8);
    }

    #[test]
    fn a_fit_does_not_depend_on_units(seed: u64, power in -30..30_i32, shift in 0.0..1e6) {
        let mut session = simulated(seed, |_| {});
        let a = session.run("lm(y ~ x + z + I(x + z))");
        session.run(&format!("mutate(x = (x + {shift}) * 10^{power}, z = z * 10^{power}, y = y / 10^{power})"));
        let b = session.run("lm(y ~ x + z + I(x + z))");
        assert_close(&numbers(&a, "coefficients", "statistic")[1..], &numbers(&b, "coefficients", "statistic")[1..], 1e-6);
    }

    #[test]
    fn back_transforming_undoes_the_transform(seed: u64, which in 0..6_usize) {
        let transform = ["log(#)", "1/#", "#^(1/3)", "log(#/(1 - #))", "-log(-log(#))", "asin(sqrt(#))"][which];
        let mut session = simulated(seed, |_| {});
        session.run("mutate(p = plogis(y / 8))");
        session.run(&format!("lm({} ~ x + z)", transform.replace('#', "p")));
        session.run("predict(interval = 'confidence')$predictions");
        let gap = format!("max(abs({} - fit))", transform.replace('#', "fit_original"));
        prop_assert!(session.value(&gap) < 1e-11 && session.value("min(upper_original - lower_original)") > 0.0);
    }
}

/// Large jobs go by cross-products and small ones by QR; repeating every row leaves the estimates as they were.
#[test]
fn large_and_small_fits_agree() {
    let columns = "mutate(x = sin(k), z = 1e6 + cos(3 * k), g = factor(k %% 12), h = factor(k %% 3), j = k %% 7 > 2, w = 1 + k %% 5)";
    for formula in ["y ~ x * g + z + h * j", "y ~ 0 + g:j + poly(x, 2, raw = TRUE)", "y ~ x + z + I(x - z) + g"] {
        let [small, large] = [1, 200].map(|repeats| {
            let frame = format!("data.frame(k = 1:{} %% 168)", 168 * repeats);
            let mut session = Session::after(&[&frame, columns, "mutate(y = x + z + sin(k^2))"]);
            numbers(&session.run(&format!("lm({formula}, weights = w)")), "coefficients", "estimate")
        });
        assert_close(&large, &small, 1e-7);
    }
}

#[test]
fn an_ill_conditioned_polynomial_keeps_its_terms() {
    let mut session = Session::after(&["data.frame(x = -9 + (1:80) / 14)", "mutate(y = sin(x) + cos(40 * x) / 50)"]);
    let raw = session.run("lm(y ~ poly(x, 10, raw = TRUE))");
    let orthogonal = session.run("lm(y ~ poly(x, 10))");
    assert!(!has_note(&raw, "aliased"));
    assert_close(&[stat(&raw, "rss")], &[stat(&orthogonal, "rss")], 1e-6);
}

#[test]
fn prediction_reuses_what_the_formula_learned() {
    let mut session = Session::open("mtcars");
    session.run("k = 100");
    session.run("m = lm(mpg ~ I(wt - mean(wt)) + cut(qsec, 3) + pmax(hp - k, 0) + relevel(factor(cyl), ref = '8'))");
    session.run("k = 0");
    let own = numbers(&session.run("predict(m)"), "predictions", "fit");
    assert_close(&numbers(&session.run("predict(m, filter(row() <= 2))"), "predictions", "fit"), &own[..2], 1e-12);
}

#[test]
fn an_empty_cell_is_not_predicted() {
    let mut session = Session::open("mtcars");
    session.run("lm(mpg ~ factor(cyl) * factor(gear))");
    let report = session.run("predict(data.frame(cyl = 8, gear = 4:5))");
    assert_close(&numbers(&report, "predictions", "fit"), &[f64::NAN, 15.4], 1e-10);
    assert!(has_note(&report, "not_estimable"));
}

#[test]
fn a_negative_root_has_no_original() {
    let mut session = Session::after(&["data.frame(x = 1:4, y = c(1, 4.1, 8.9, 16))", "lm(sqrt(y) ~ x)"]);
    assert!(numbers(&session.run("predict(data.frame(x = -3))"), "predictions", "fit_original")[0].is_nan());
}

#[test]
fn a_root_at_zero_has_no_likelihood_on_the_original_scale() {
    let mut session = Session::after(&["data.frame(x = 1:5, y = c(0, 4, 8, 17, 24))", "lm(sqrt(y) ~ x)", "lm(y ~ x)"]);
    assert!(has_note(&session.run("compare()"), "not_comparable"));
}

#[test]
fn a_test_between_models_checks_their_rows_scale_and_nesting() {
    let mut session = Session::open("mtcars");
    assert!(!has_note(&session.run("anova(mpg ~ cyl, mpg ~ factor(cyl))"), "not_nested"));
    let unrelated = session.run("anova(mpg ~ cyl, mpg ~ wt + hp)");
    assert!(has_note(&unrelated, "not_nested") && numbers(&unrelated, "anova", "p_value")[1].is_nan());
    session.fails("anova(mpg ~ wt, log(mpg) ~ wt + hp)", &["scale"]);
    session.fails("anova(mpg ~ wt, lm(mpg ~ wt + hp, subset = am == 1))", &["different rows"]);
}

#[test]
fn formulas_that_r_misreads_are_refused() {
    let mut session = Session::open("mtcars");
    session.fails("lm(mpg ~ wt^2)", &["I(wt^2)"]);
    session.fails("lm(mpg ~ . - wgt)", &["`wt`"]);
    session.fails("lm(mpg ~ wt, weights = qsec - 15)", &["negative", "row 29"]);
    session.fails("lm(mpg ~ wt, wieghts = hp)", &["`weights`"]);
}

#[test]
fn update_can_use_a_column_made_since() {
    let mut session = Session::open("cars");
    let expected = stat(&session.run("lm(dist ~ speed + I(speed^2))"), "aic");
    session.run("m = lm(dist ~ speed)");
    session.run("mutate(square = speed^2)");
    assert_close(&[stat(&session.run("update(m, . ~ . + square)"), "aic")], &[expected], 1e-12);
}

/// Against car's `linearHypothesis` with sandwich's `vcovCL`.
#[test]
fn clustered_fits_are_compared_by_a_wald_test() {
    let mut session = Session::open("mtcars");
    session.run("a = lm(mpg ~ wt + offset(-hp / 30), weights = qsec)");
    session.run("b = lm(mpg ~ wt + hp + factor(cyl), weights = qsec, cluster = carb)");
    let expected = 1.0 - session.value("pf(37.8981, 3, 5)");
    for statement in ["anova(a, b)", "anova(b, a)"] {
        let tests = session.run(statement);
        assert_close(&numbers(&tests, "anova", "statistic")[1..], &[37.8981], 1e-5);
        assert_close(&numbers(&tests, "anova", "p_value")[1..], &[expected], 1e-4);
    }
}

/// Against `predict.lm`, given the weight of the fitted value.
#[test]
fn a_new_observation_has_its_own_weight_or_no_limits() {
    let mut session = Session::open("mtcars");
    session.run("lm(log(disp) ~ wt, weights = 1 / disp)");
    let limits = session.run("predict(data.frame(wt = 3, disp = 1), interval = 'prediction')");
    assert_close(&numbers(&limits, "predictions", "lower"), &[4.610315266], 1e-8);
    session.run("lm(disp ~ wt, weights = hp)");
    let unknown = session.run("predict(data.frame(wt = 3), interval = 'prediction')");
    assert!(numbers(&unknown, "predictions", "lower")[0].is_nan() && has_note(&unknown, "unknown_weights"));
}

#[test]
fn means_within_a_nest_list_only_the_levels_that_occur() {
    let mut session = Session::open("fault_nested_unequal.csv");
    let means = session.run("means(lm(y ~ site + block + gen), block, by = site)");
    session.run("summarize(y = mean(y), by = c(site, block))");
    assert_close(&numbers(&means, "means", "estimate"), &numbers(&session.run("head(20)"), "rows", "y"), 1e-10);
}

#[test]
fn nesting_covers_offsets_random_terms_and_weights() {
    let mut session = Session::open("mtcars");
    let mut is_tested = |models: &str| numbers(&session.run(&format!("anova({models})")), "anova", "p_value")[1] >= 0.0;
    assert!(is_tested("lm(mpg ~ wt + offset(qsec)), lm(mpg ~ wt + qsec)"));
    assert!(!is_tested("lm(mpg ~ wt + offset(qsec)), lm(mpg ~ wt + hp)"));
    assert!(is_tested("lmer(mpg ~ wt + (1 | cyl)), lmer(mpg ~ wt + hp + (1 | factor(cyl)) + (1 | gear))"));
    assert!(is_tested("lmer(mpg ~ wt + (wt | cyl)), lm(mpg ~ wt)"));
    assert!(!is_tested("lmer(mpg ~ wt + (1 | cyl)), lmer(mpg ~ wt + hp + (1 | gear))"));
    assert!(!is_tested("lmer(mpg ~ wt + (1 | cyl)), lm(mpg ~ wt + hp + qsec)"));
    session.fails("anova(lm(mpg ~ wt), lmer(mpg ~ wt + (1 | cyl), weights = hp))", &["weights"]);
}

/// The p-values are those of `lmtest::coeftest` with `sandwich::vcovHC`.
#[test]
fn single_terms_are_tested_with_the_fits_own_standard_errors() {
    let mut session = Session::open("mtcars");
    let dropped = session.run("drop1(lm(mpg ~ wt + hp, vcov = 'HC3'))");
    assert_close(&numbers(&dropped, "candidates", "p_value")[1..], &[2.233089778e-5, 2.056963627e-3], 1e-6);
    let added = session.run("add1(lm(mpg ~ wt, vcov = 'HC3'), ~ . + hp)");
    assert_close(&numbers(&added, "candidates", "p_value")[1..], &[2.056963627e-3], 1e-6);
}
