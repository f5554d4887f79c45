//! Mixed and spatial models beyond the reference cases. The figures are from lme4, lmerTest, emmeans, nlme and gstat.

use proptest::prelude::*;

use crate::support::{Session, assert_close, binary, has_note, numbers, project, seeded, stat};

fn simulated() -> Session {
    Session::open("simulated_groups.csv")
}

#[test]
fn a_weighted_fit_of_crossed_groups_answers_as_lmer_does() {
    let mut session = simulated();
    let fit = session.run("m = lmer(y ~ x + t + u + (1 + x | a) + (1 | b), weights = w)");
    assert_close(&[stat(&fit, "loglik")], &[-226.45284], 1e-7);
    assert_close(&numbers(&fit, "coefficients", "df")[..3], &[11.88177, 10.98085, 129.10658], 1e-3);
    assert_close(
        &numbers(&session.run("anova(m, type = 2)"), "anova", "p_value"),
        &[0.0067493, 2.011e-10, 0.7855486],
        2e-3,
    );
    assert_close(&numbers(&session.run("means(m, u)"), "pairs", "p_value"), &[0.8175, 0.8194, 1.0], 1e-3);
    let leverage = numbers(&session.run("influence(m)"), "influence", "leverage");
    assert_close(&leverage[..3], &[0.25825452, 0.22433144, 0.04588082], 1e-4);

    let predicted = session.run(r#"predict(m, data.frame(x = 2, t = "B", u = "q", a = c(1, 99), b = "c"))"#);
    assert_close(&numbers(&predicted, "predictions", "fit"), &[3.8999488, 4.6881443], 1e-5);
    assert!(has_note(&predicted, "average_group"));
    assert_eq!(numbers(&predicted, "predictions", "a"), [1.0, 99.0]);
}

#[test]
fn the_leverage_plot_of_a_mixed_fit_has_no_contours_that_its_distances_contradict() {
    let drawn = |fit: &str| {
        let folder = tempfile::tempdir().unwrap();
        let plot = format!("plot({fit}, which = \"leverage\")");
        let output = binary(folder.path()).arg(project("tests/data/simulated_groups.csv")).arg(plot).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    let mixed = drawn("lmer(y ~ x + t + (1 + x | a))");
    assert!(mixed.contains("against leverage") && !mixed.contains("Cook's distance 0.5"));
    assert!(drawn("lm(y ~ I(exp(3 * x)))").contains("Cook's distance 0.5"));
}

#[test]
fn a_double_bar_drops_the_correlation_and_update_keeps_random_terms() {
    let mut session = simulated();
    session.run("m = lmer(y ~ x + t + (1 + x || a))");
    assert_close(&[stat(&session.run("update(m, . ~ . - t)"), "loglik")], &[-279.14113], 1e-7);
}

/// lme4 uses the expected curvature, and gives -246.094 and -438.562.
#[test]
fn other_links_and_families_agree_with_glmmtmb() {
    let mut session = simulated();
    let probit = session.run(r#"glmer(cbind(s, 8 - s) ~ x + t + (1 | a), family = binomial(link = "probit"))"#);
    assert_close(&[stat(&probit, "loglik")], &[-246.056819], 1e-7);
    assert_close(&numbers(&probit, "coefficients", "std_error")[..2], &[0.20581609, 0.01407848], 1e-4);
    let counts = session.run("glmer(nb ~ x + (1 | a), family = negbin)");
    assert_close(&[stat(&counts, "loglik"), stat(&counts, "theta")], &[-438.53466, 1.763895], 1e-4);
}

/// The figures are from integrating each group's likelihood on a grid, in R. lme4 gives an AIC of 532.5.
#[test]
fn a_gamma_fit_agrees_with_the_integrated_likelihood() {
    let fit = simulated().run(r#"glmer(exp(y / 5) ~ x + (1 | a), family = Gamma(link = "log"))"#);
    assert_close(&[stat(&fit, "aic")], &[547.0346], 1e-4);
    assert_close(&[numbers(&fit, "variances", "std_dev")[0], stat(&fit, "dispersion")], &[0.465266, 0.1277304], 1e-3);
}

#[test]
fn a_spatial_fit_tests_as_gls_and_predicts_as_krige() {
    let mut session = simulated();
    assert_close(&[stat(&session.run("s = spatial(z ~ x + t, coords = ~ e + no)"), "bic")], &[425.75714], 1e-7);
    assert_close(&numbers(&session.run("anova(s)"), "anova", "statistic"), &[98.314689, 0.068854], 1e-3);
    assert_close(&[stat(&session.run("shapiro(s)"), "statistic")], &[0.99221553], 1e-5);
    let predicted = session.run(r#"predict(s, data.frame(e = 5.55, no = 7.33, x = 3, t = "B"))"#);
    assert_eq!(numbers(&predicted, "predictions", "no"), [7.33]);
    let variance = numbers(&predicted, "predictions", "se_fit")[0].powi(2) + session.value("s$nugget");
    assert_close(&[numbers(&predicted, "predictions", "fit")[0], variance], &[1.1041817, 0.56342804], 1e-4);
}

#[test]
fn correlated_residuals_have_a_remedy_that_clears_the_finding() {
    let mut session = simulated();
    let checked = session.run("check(lm(z ~ x), coords = ~ e + no)");
    assert!(has_note(&checked, "spatial_correlation"));
    session.run(r#"update(lm(z ~ x), fit = "spatial", coords = ~ e + no)"#);
    assert_eq!(session.run("check()")["notes"].as_array().unwrap().len(), 0);
}

#[test]
fn groupings_that_say_nothing_are_named() {
    let mut session = simulated();
    session.run("mutate(one = 1, id = row(), level = a^2)");
    session.fails("lmer(y ~ x + (1 | one))", &["`one`", "one level"]);
    session.fails("lmer(y ~ x + (1 | id))", &["`id`", "one row for each level"]);
    session.fails("lmer(level ~ 1 + (1 | a))", &["exactly"]);
    session.fails("lmer(y ~ x)", &["no random term"]);
    session.fails("lmer(y ~ x + (1 | a) + (x | level))", &["(1 | a)", "(x | level)", "same groups"]);
    session.fails("lmer(y ~ factor(a) + (1 | a))", &["`a`", "fixed or random"]);
    session.fails("glmer(s / 8 ~ x + (1 | a), family = binomial)", &["number of trials", "weights"]);
    session.fails("lm(y ~ x + (1 | a))", &["random term"]);
    session.fails("glmer(k ~ x + (1 | a), family = quasipoisson)", &["no likelihood"]);
    session.fails("spatial(z ~ x, coords = ~ one + I(2 * one))", &["constant"]);
    session.fails("spatial(z ~ x, coords = ~ a + w, nugget = FALSE)", &["share a location"]);
}

/// Against lmerTest.
#[test]
fn type_3_tests_of_main_effects_survive_an_empty_cell() {
    let mut session = Session::open("fault_oats_empty_cell.csv");
    let tests = session.run("anova(lmer(yield ~ moisture + variety * nitrogen + (1 | block)), type = 3)");
    assert_close(&numbers(&tests, "anova", "statistic"), &[1.55824, 2.38982, 21.68113, 0.23958], 1e-4);
    assert_close(&numbers(&tests, "anova", "df_denominator"), &[50.567616, 49.104691, 49.053986, 49.030322], 1e-3);
    assert!(has_note(&tests, "empty_cells"));
}

#[test]
fn the_means_of_a_trial_are_its_adjusted_values() {
    let mut session = Session::open("wheat2");
    let trial = session.run("m = field(yield ~ variety, coords = ~ latitude + longitude)");
    let means = session.run("means(m, variety)");
    for (own, field) in [("estimate", "adjusted"), ("std_error", "std_error")] {
        let mut both = [numbers(&means, "means", own), numbers(&trial, "entries", field)];
        both.iter_mut().for_each(|values| values.sort_by(f64::total_cmp));
        assert_close(&both[0], &both[1], 1e-8);
    }
}

#[test]
fn the_influence_of_a_place_does_not_depend_on_the_order_of_rows() {
    let mut session = simulated();
    let [forward, mut backward] = ["row()", "-row()"].map(|order| {
        session.run(&format!("arrange({order})"));
        numbers(&session.run("influence(spatial(z ~ x, coords = ~ e + no))"), "influence", "cooks_d")
    });
    backward.reverse();
    assert_close(&forward, &backward, 1e-3);
}

/// Against `drop1(test = "Chisq")` of lme4.
#[test]
fn terms_of_a_mixed_model_are_selected_by_maximum_likelihood() {
    let mut session = simulated();
    session.run("m = lmer(y ~ x + w + (1 | a) + (1 | b))");
    let dropped = session.run("drop1(m)");
    assert_close(&numbers(&dropped, "candidates", "aic"), &[671.644080, 763.199220, 669.651857], 1e-7);
    assert_close(&numbers(&dropped, "candidates", "p_value")[2..], &[0.929727296], 1e-4);
    assert!(has_note(&dropped, "refitted_ml"));
    let counts = session.run("drop1(glmer(k ~ x + w + (1 | a), family = poisson))");
    assert_close(&numbers(&counts, "candidates", "aic"), &[550.685161, 604.513396, 548.720251], 1e-5);

    let chosen = session.run("s = step(m)");
    assert_close(&[stat(&chosen, "loglik")], &[stat(&session.run("lmer(y ~ x + (1 | a) + (1 | b))"), "loglik")], 1e-10);
    session.fails("stability(s)", &["not independent"]);
    session.fails("add1(m, ~ . + (1 | u))", &["1 | u", "random"]);
    // As MASS has it, theta is not counted.
    let negbin = session.run("drop1(glm(k ~ x + w, family = negbin))");
    assert_close(&numbers(&negbin, "candidates", "aic")[..1], &[623.625127], 1e-7);
}

proptest! {
    #![proptest_config(seeded(6))]

    #[test]
    fn a_fit_does_not_depend_on_units_or_the_order_of_rows(power in -6..7_i32, shift in 0.0..1e4_f64) {
        for fit in ["lmer(y ~ x + (1 + x | a) + (1 | b))", "spatial(z ~ x, coords = ~ e + no)"] {
            let mut session = simulated();
            let before = numbers(&session.run(fit), "coefficients", "statistic")[1];
            let unit = 10_f64.powi(power);
            session.run(&format!("mutate(x = (x + {shift}) * {unit}, y = y / {unit}, z = z / {unit}, e = e * {unit}, no = no * {unit})"));
            session.run(&format!("arrange(sin({shift} * row()))"));
            assert_close(&[numbers(&session.run(fit), "coefficients", "statistic")[1]], &[before], 1e-4);
        }
    }
}
