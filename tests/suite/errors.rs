//! Errors that are correlated in time or have a dispersion, and Kenward-Roger. `reference/errors.json` has R's values.

use crate::support::{Session, assert_close, has_note, numbers, stat};

fn visits() -> Session {
    Session::open("model_visits.csv")
}

#[test]
fn a_variance_and_a_mean_for_each_group_give_welchs_test() {
    let mut session = visits();
    session.run("filter(g != 'c')");
    let welch = session.run("t.test(y ~ g)");
    let fit = session.run("m = lm(y ~ g, dispersion = ~ g)");
    let means = session.run("means(m, g)");
    assert_close(&numbers(&means, "pairs", "df"), &[stat(&welch, "df")], 2e-3);
    assert_close(&numbers(&means, "pairs", "p_value"), &[stat(&welch, "p_value")], 5e-3);
    let deviations = numbers(&session.run("summarize(s = sd(y), by = g)"), "rows", "s");
    assert_close(&numbers(&fit, "deviations", "std_dev"), &deviations, 1e-5);
}

#[test]
fn a_prediction_interval_has_the_new_rows_own_variance() {
    let mut session = visits();
    let fit = session.run("m = lm(y ~ 1, dispersion = ~ g)");
    let predicted = session.run("predict(m, data.frame(g = c('a', 'b', 'c')), interval = 'prediction')");
    let [centre, upper, error] = ["fit", "upper", "se_fit"].map(|field| numbers(&predicted, "predictions", field));
    let deviations = numbers(&fit, "deviations", "std_dev");
    let multiples = Vec::from_iter((0..3).map(|i| (upper[i] - centre[i]) / deviations[i].hypot(error[i])));
    assert_close(&multiples, &[multiples[0]; 3], 1e-9);
    session.fails("predict(m, data.frame(x = 1), interval = 'prediction')", &["`g`"]);
}

#[test]
fn the_fit_depends_on_neither_the_rows_order_nor_the_unit_of_time() {
    let mut session = visits();
    let fit = |time: &str| format!("lmer(y ~ x + (1 | site), correlation = ar1({time} | id), dispersion = ~ g)");
    let first = session.run(&fit("t"));
    session.run("arrange(y)");
    for (time, units) in [("t", 1.0), ("7 * t", 7.0), ("t / 8", 0.125), ("factor(t)", 1.0)] {
        let again = session.run(&fit(time));
        assert_close(&[stat(&again, "loglik")], &[stat(&first, "loglik")], 1e-8);
        assert_close(&[stat(&again, "phi").powf(units)], &[stat(&first, "phi")], 1e-4);
    }
}

#[test]
fn kenward_roger_is_exact_in_a_balanced_split_plot() {
    let mut session = Session::open("fault_oats.csv");
    let formula = "yield ~ variety * nitrogen + (1 | block / variety)";
    let usual = session.run(&format!("anova(lmer({formula}))"));
    let adjusted = session.run(&format!("anova(lmer({formula}, df = 'kenward-roger'))"));
    assert_close(&numbers(&adjusted, "anova", "df_denominator"), &[10.0, 45.0, 45.0], 1e-6);
    assert_close(&numbers(&adjusted, "anova", "statistic"), &numbers(&usual, "anova", "statistic"), 1e-6);
}

#[test]
fn kenward_roger_gives_an_unstructured_covariance_the_df_of_its_subjects() {
    let mut session = visits();
    session.run("filter(t <= 2)");
    session.run("filter(n() == 3, by = id)");
    let subjects = session.value("n_distinct(id)");
    let fit = session.run("lmer(y ~ factor(t) + (1 | g), correlation = unstructured(t | id), df = 'kenward-roger')");
    // A change from the first visit is a paired difference, which the groups' effects leave alone.
    assert_close(&numbers(&fit, "coefficients", "df")[1..], &[subjects - 1.0; 2], 1e-3);
}

#[test]
fn only_nested_errors_are_tested_against_each_other() {
    let mut session = visits();
    session.run("serial = lm(y ~ x, correlation = ar1(t | id))");
    session.run("uneven = lm(y ~ x, dispersion = ~ g)");
    session.run("free = lm(y ~ x, correlation = unstructured(t | id))");
    assert!(has_note(&session.run("anova(serial, uneven)"), "not_nested"));
    assert_close(&numbers(&session.run("anova(serial, free)"), "anova", "df")[1..], &[19.0], 0.0);
}

#[test]
fn errors_that_cannot_be_estimated_are_refused_with_their_cause() {
    let mut session = visits();
    session.fails("lm(y ~ x, correlation = ar1(t | site))", &["rows", "both have `t`", "`site`"]);
    session.fails("lm(y ~ x, correlation = ar1(half | id:t))", &["`half` is text"]);
    session.fails("lm(y ~ x, correlation = ar1(t | id:t))", &["two rows"]);
    session.fails("lm(y ~ x, correlation = arma(t))", &["ar1(time | id)"]);
    session.fails("lm(y ~ x, correlation = unstructured(u | id))", &["20 at most", "ar1(u | id)"]);
    session.fails("lmer(y ~ x + (1 | id), correlation = unstructured(t | id))", &["`id`", "already"]);
    session.fails("lm(y ~ x, correlation = unstructured(t | id), dispersion = ~ t)", &["`t`", "already"]);
    session.fails("lm(y ~ x, dispersion = ~ 0 + x)", &["intercept"]);
    session.fails("lm(y ~ I(row() == 5), dispersion = ~ I(row() == 5))", &["fit exactly: 5"]);
    session.fails("lm(y ~ x, dispersion = ~ g, vcov = 'HC3')", &["`dispersion =`", "robust"]);
    session.fails("lmer(y ~ x + (1 | id), method = 'ML', df = 'kenward-roger')", &["REML"]);
}

#[test]
fn nlmes_classes_are_rewritten_to_the_same_model() {
    let mut session = visits();
    let pairs = [
        ("gls(y ~ x)", "lm(y ~ x, method = 'REML')"),
        ("gls(y ~ x, weights = varIdent(form = ~ 1 | t))", "lm(y ~ x, dispersion = ~ factor(t))"),
        (
            "gls(y ~ x, weights = varComb(varFixed(~ w), varPower(form = ~ w), varExp(form = ~ x | g)))",
            "lm(y ~ x, dispersion = ~ log(w) + x:g)",
        ),
        (
            "gls(y ~ x, correlation = corSymm(form = ~ v | id), weights = varIdent(form = ~ 1 | t))",
            "lm(y ~ x, correlation = unstructured(t | id))",
        ),
        (
            "lme(y ~ x, random = ~ 1 | site / id, correlation = corCAR1(0.5, form = ~ u))",
            "lmer(y ~ x + (1 | site / id), correlation = ar1(u | id))",
        ),
    ];
    for (pasted, own) in pairs {
        assert_close(&[stat(&session.run(pasted), "loglik")], &[stat(&session.run(own), "loglik")], 1e-7);
    }
    session.fails("gls(y ~ x, correlation = corSymm(form = ~ v | id))", &["corSymm", "unstructured"]);
    session.fails("gls(y ~ x, correlation = corAR1(0.5, form = ~ t | id, fixed = TRUE))", &["fixed"]);
    session.fails("gls(y ~ x, weights = varPower(form = ~ fitted(.)))", &["varPower"]);
}

#[test]
fn tests_that_count_every_row_say_where_the_subjects_are_fewer() {
    let mut session = Session::open("chickweight.csv");
    session.run("filter(Chick %in% c(1, 2, 3, 21, 22, 23))");
    let fit = session.run("m = lm(log(weight) ~ Time + factor(Diet), correlation = ar1(Time | Chick))");
    assert!(has_note(&fit, "optimistic_df") && has_note(&session.run("anova(m)"), "optimistic_df"));
    let limits = &numbers(&fit, "coefficients", "conf_low")[1..];
    assert_close(&numbers(&session.run("margins(m)"), "margins", "conf_low"), limits, 1e-8);
}

#[test]
fn calibration_holds_what_the_variance_depends_on() {
    let mut session = visits();
    for errors in ["dispersion = ~ g", "correlation = unstructured(t | id)"] {
        session.run(&format!("m = lm(I(y + 20 * x) ~ x, {errors})"));
        let found = session.run("calibrate(m, y = 10)");
        let [estimate, low] = ["estimate", "conf_low"].map(|field| numbers(&found, "calibration", field)[0]);
        assert!(low < estimate, "{errors}");
    }
}

#[test]
fn null_takes_an_argument_away() {
    let mut session = visits();
    session.run("m = lm(y ~ x, correlation = ar1(t | id), weights = w)");
    let plain = session.run("update(m, correlation = NULL, weights = NULL)");
    assert_eq!(plain["stats"], session.run("lm(y ~ x)")["stats"]);
}

#[test]
fn a_dispersion_scales_spatial_errors() {
    let mut session = Session::open("model_blocks.csv");
    session.run("mutate(half = x > 13)");
    // nlme: gls with corExp(nugget = TRUE), varIdent and varExp.
    let fit = session.run("spatial(yield ~ trt, coords = ~ x + y, dispersion = ~ half + y)");
    assert_close(&[stat(&fit, "loglik")], &[-234.6431543], 1e-7);
    // A dense restricted likelihood in R, its Hessian, and kriging under it.
    let fit = session.run("m = spatial(yield ~ trt + (1 | block), coords = ~ x + y, dispersion = ~ half)");
    assert_close(&[stat(&fit, "loglik")], &[-232.5094633], 1e-7);
    assert_close(&numbers(&fit, "dispersion", "estimate"), &[0.86032263, 0.03299874], 1e-2);
    assert_close(&numbers(&fit, "dispersion", "std_error"), &[0.498897, 0.162419], 2e-2);
    let kriged = session.run("predict(m, data.frame(trt = 'A', half = TRUE, x = 23.5, y = 2.5))");
    assert_close(&numbers(&kriged, "predictions", "fit"), &[17.451912], 1e-4);
}

/// The values are glmmTMB's, with `exp(pos + 0 | one)`.
#[test]
fn spatial_effects_under_a_link_combine_with_random_terms_and_a_dispersion() {
    let mut session = Session::open("model_patches.csv");
    let counts = "coords = ~ x + y, family = poisson, nugget = FALSE";
    let fit = session.run(&format!("spatial(n ~ trt + (1 | block), {counts})"));
    assert_close(&[stat(&fit, "loglik")], &[-397.273866964], 1e-7);
    assert_close(&numbers(&fit, "coefficients", "std_error")[1..], &[0.102973133], 1e-3);
    assert_close(&numbers(&fit, "variances", "variance"), &[0.165423827], 1e-3);
    assert_close(&numbers(&session.run("predict()"), "predictions", "fit")[..1], &[2.550281633], 1e-4);
    let fit = session.run("spatial(g ~ trt, coords = ~ x + y, family = Gamma(link = 'log'), dispersion = ~ trt)");
    assert_close(&[stat(&fit, "loglik")], &[-402.560568390], 1e-7);
    session.fails(&format!("spatial(z ~ trt, {counts}, zero = ~ 1)"), &["spatial", "`zero =`"]);
}
