//! Smooths. mgcv's figures are in `tests/reference/smooths.json`; these are hard cases, identities and refusals.

use crate::support::{Session, assert_close, cells, has_note, numbers, stat};

fn seasons() -> Session {
    Session::open("model_seasons.csv")
}

/// In each of these fits REML finds `s(x)` straight, so the fit is that of `x`.
#[test]
fn a_straight_smooth_is_its_line() {
    let mut session = Session::open("simulated_groups.csv");
    session.run("mutate(x = row() %% 7, turn = (row() %/% 7) %% 2, a = row() %/% 28)");
    session.run("filter(row() <= 14 * (n() %/% 14))");
    session.run("mutate(y = x + 2 * turn + a %% 3, count = round(exp(1 + x / 3) * (2 + turn)))");
    for fit in [
        "lm(y ~ X)",
        "lm(y ~ X, dispersion = ~ turn)",
        "glm(count ~ X + turn, family = poisson)",
        "lmer(y ~ X + (1 | a))",
    ] {
        let line = session.run(&format!("m = {}", fit.replace('X', "x")));
        let expected = session.run("predict(m, data.frame(x = c(-3, 2.5, 20), turn = 1))");
        let smooth = session.run(&format!("m = {}", fit.replace('X', "s(x, k = 5)")));
        assert_close(&numbers(&smooth, "smooths", "edf"), &[1.0], 1e-4);
        assert_close(&[stat(&smooth, "df_residual")], &[stat(&line, "df_residual")], 1e-5);
        let predicted = session.run("predict(m, data.frame(x = c(-3, 2.5, 20), turn = 1))");
        for field in ["fit", "se_fit"] {
            assert_close(&numbers(&predicted, "predictions", field), &numbers(&expected, "predictions", field), 1e-3);
        }
    }
}

#[test]
fn a_smooth_goes_on_straight_beyond_the_data_and_ignores_units() {
    let mut session = seasons();
    let plain = session.run("m = lm(green ~ s(day))");
    let far = numbers(&session.run("predict(m, data.frame(day = c(200, 300, 400)))"), "predictions", "fit");
    assert_close(&[far[2] - far[1]], &[far[1] - far[0]], 1e-9);
    let moved = session.run("lm(I(green * 1e6) ~ s(1e9 - day * 1e3))");
    for field in ["edf", "statistic"] {
        assert_close(&numbers(&moved, "smooths", field), &numbers(&plain, "smooths", field), 1e-5);
    }
}

#[test]
fn the_coefficients_of_a_basis_are_in_no_table() {
    let mut session = seasons();
    let report = session.run("m = lm(green ~ s(day, by = crop) + crop)");
    assert_eq!(cells(&report, "coefficients", "term"), ["(Intercept)", "cropoat"]);
    assert_eq!(cells(&session.run("confint(m)"), "intervals", "term").len(), 2);
    assert_eq!(cells(&session.run("bootstrap(m, resamples = 3)"), "coefficients", "term").len(), 2);
    assert_eq!(cells(&session.run("coef_table(m)"), "estimates", "term").len(), 2);
    let tests = session.run("anova(m)");
    assert_eq!(cells(&tests, "smooths", "term"), ["s(day):cropbarley", "s(day):cropoat"]);
    assert_close(&numbers(&tests, "anova", "p_value"), &numbers(&report, "coefficients", "p_value")[1..], 1e-6);
    assert_eq!(cells(&session.run("lm(green ~ s(day), by = crop)"), "smooths", "group"), ["barley", "oat"]);
}

#[test]
fn a_search_and_a_comparison_count_effective_degrees_of_freedom() {
    let mut session = seasons();
    let small = session.run("small = lm(green ~ crop)");
    let large = session.run("large = lm(green ~ crop + s(day))");
    let edf = numbers(&large, "smooths", "edf")[0];
    assert_close(&[stat(&large, "aic")], &[2.0 * (edf + 3.0 - stat(&large, "loglik"))], 1e-9);
    let dropped = numbers(&session.run("drop1(large)"), "candidates", "aic");
    assert_close(&[dropped[0], dropped[2]], &[stat(&large, "aic"), stat(&small, "aic")], 1e-9);
    assert_close(&numbers(&session.run("compare(small, large)"), "comparison", "rank"), &[2.0, 2.0 + edf], 1e-9);
}

#[test]
fn few_values_lower_the_knots_and_bad_smooths_are_named() {
    let mut session = Session::open("mtcars.csv");
    assert!(has_note(&session.run("lm(mpg ~ s(carb))"), "fewer_knots"));
    assert!(has_note(&session.run("lm(mpg ~ s(wt, by = factor(am)))"), "centred_curves"));
    assert!(has_note(&seasons().run("glm(I(abs(day - 60) < 20) ~ s(day), family = binomial)"), "near_separation"));
    for (statement, words) in [
        ("lm(mpg ~ s(am))", ["3 distinct values", "`am` has 2"]),
        ("lm(mpg ~ s(wt, k = 2))", ["`k`", "from 3"]),
        ("lm(mpg ~ s(wt, hp))", ["one number", "hp"]),
        ("lm(mpg ~ s(wt, by = cyl))", ["cyl", "is a number"]),
        ("lm(mpg ~ s(wt) * am)", ["s(wt)", "interaction"]),
        ("lm(mpg ~ s(wt), dispersion = ~ am, vcov = 'HC3')", ["no fit", "robust"]),
        ("ridge(mpg ~ s(wt))", ["smooth", "ridge"]),
        ("lm(mpg ~ wt, dispersion = ~ s(wt))", ["smooth", "dispersion"]),
        ("lmer(mpg ~ s(wt) + (1 | cyl), method = 'ML')", ["smooth", "ML"]),
        ("gam(mpg ~ s(wt), method = 'REML')", ["basis", "\"tp\""]),
        ("gam(mpg ~ s(wt, bs = 'cr'))", ["method", "GCV"]),
        ("gam(mpg ~ te(wt, hp))", ["te(wt, hp)", "several"]),
    ] {
        session.fails(statement, &words);
    }
}

#[test]
fn a_random_smooth_of_mgcv_is_a_random_term() {
    let mut session = seasons();
    session.run("mutate(plot = factor(plot))");
    let pasted = session.run("bam(height ~ s(day, bs = 'cr') + s(plot, bs = 're'))");
    assert_eq!(stat(&pasted, "loglik"), stat(&session.run("lmer(height ~ s(day) + (1 | plot))"), "loglik"));
}

/// Each criterion has a second, worse minimum where the curves are straight. The figures are `mgcv::gam`'s.
#[test]
fn penalties_under_a_family_minimize_the_laplace_criterion() {
    let gamma =
        Session::open("simulated_smooth_gamma.csv").run("glm(y ~ g + s(x, by = g), family = Gamma(link = 'log'))");
    assert_close(&numbers(&gamma, "smooths", "edf"), &[1.0, 3.02044, 1.0], 1e-3);
    let binary = Session::open("simulated_smooth_binary.csv").run("glm(y ~ s(x), family = binomial)");
    assert_close(&numbers(&binary, "smooths", "edf"), &[1.63522], 1e-3);
}

/// The figures are from mgcv's `vcov(m, sandwich = TRUE)`.
#[test]
fn the_sandwich_of_a_smooth_is_mgcvs() {
    let mut session = seasons();
    for (fit, expected) in [
        ("lm(green ~ crop + s(day)", [0.11468919, 0.17023505, 0.25691643, 0.18664065]),
        ("glm(aphids ~ crop + s(day), family = poisson", [0.10412691, 0.10413127, 0.07954833, 0.06418369]),
    ] {
        // Clusters of one row make HC1.
        for errors in ["vcov = 'HC1'", "cluster = row()"] {
            let report = session.run(&format!("m = {fit}, {errors})"));
            assert_close(&numbers(&report, "coefficients", "std_error"), &expected[..2], 1e-4);
            let predicted = session.run("predict(m, data.frame(crop = 'oat', day = c(30, 90)))");
            assert_close(&numbers(&predicted, "predictions", "se_fit"), &expected[2..], 1e-4);
            let own = ["coefficients", "smooths"].map(|table| numbers(&report, table, "p_value").pop().unwrap());
            assert_close(&numbers(&session.run("drop1(m)"), "candidates", "p_value")[1..], &own, 1e-4);
        }
    }
}

#[test]
fn under_separation_a_straight_smooth_has_the_likelihood_ratio_of_its_line() {
    let mut session = Session::open("simulated_groups.csv");
    session.run("mutate(x = row() %% 7, turn = factor((row() %/% 7) %% 3))");
    session.run("mutate(count = (turn != '0') * round(exp(1 + x / 3)))");
    let line = session.run("anova(glm(count ~ turn + x, family = poisson), type = 2)");
    let smooth = session.run("anova(glm(count ~ turn + s(x, k = 5), family = poisson), type = 2)");
    assert_close(&numbers(&smooth, "anova", "statistic"), &numbers(&line, "anova", "statistic")[..1], 1e-5);
}
