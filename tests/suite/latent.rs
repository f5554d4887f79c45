//! Ratings and censored responses. The figures are from R's ordinal, survival and emmeans.

use serde_json::Value;
use yhat::testing::{Charset, Config, TestScreen};

use crate::support::{Session, assert_close, cells, has_note, numbers, project, stat};

fn scores() -> Session {
    Session::open("model_scores.csv")
}

fn seeds() -> Session {
    Session::open("model_seeds.csv")
}

fn estimates(report: &Value) -> Vec<f64> {
    numbers(report, "coefficients", "estimate")
}

fn screen(file: &str, keys: &str) -> String {
    let read = format!("read('{}')", project(&format!("tests/data/{file}")).display());
    TestScreen::new(&[&read], Config::built_in().unwrap(), Charset::Unicode, (140, 50)).press(keys).text()
}

#[test]
fn latent_means_and_probabilities_are_those_of_clm() {
    let mut session = scores();
    session.run("m = glm(score ~ variety + nitrogen, family = ordinal)");
    let means = session.run("means(m, variety)");
    assert_close(&numbers(&means, "means", "estimate"), &[-0.48805988, 0.27246935, -1.23348366, 1.25858152], 1e-6);
    assert_close(&numbers(&means, "means", "std_error"), &[0.29689877, 0.28347287, 0.28917727, 0.30346398], 1e-6);
    let at_mean = session.run("predict(m, data.frame(variety = 'Alba', nitrogen = mean(nitrogen)))");
    assert_close(&numbers(&means, "probabilities", "probability")[..6], &numbers(&at_mean, "predictions", "fit"), 1e-9);
    let predicted = session.run("predict(m, data.frame(variety = 'Bora', nitrogen = 3))");
    let errors = [0.019450919, 0.022383029, 0.040435419, 0.040790979, 0.045648741, 0.064478895];
    assert_close(&numbers(&predicted, "predictions", "se_fit"), &errors, 1e-6);
    assert_close(&numbers(&session.run("confint(m)"), "intervals", "conf_low")[3..], &[0.44388795], 1e-4);
    for (statement, table) in [("bootstrap(m, resamples = 3)", "coefficients"), ("coef_table(m)", "estimates")] {
        assert_eq!(cells(&session.run(statement), table, "term")[0], "varietyBora");
    }
}

#[test]
fn weights_of_ratings_are_counts() {
    let formula = "score ~ nitrogen + offset(nitrogen^2 / 10)";
    let fit = scores().run(&format!("glm({formula}, family = ordinal('cloglog'), weights = 2 - row() %% 2)"));
    assert_close(&[stat(&fit, "loglik"), stat(&fit, "bic")], &[-407.8186167, 848.521066939], 1e-8);
    assert_close(&estimates(&fit), &[-0.034037814], 1e-6);
}

#[test]
fn two_classes_are_a_logistic_regression() {
    let [ordinal, binomial] =
        ["ordinal", "binomial"].map(|family| scores().run(&format!("glm(I(score > 5) ~ nitrogen, family = {family})")));
    assert_close(&estimates(&ordinal), &estimates(&binomial)[1..], 1e-6);
    let errors = numbers(&binomial, "coefficients", "std_error");
    assert_close(&numbers(&ordinal, "thresholds", "std_error"), &errors[..1], 1e-6);
}

#[test]
fn the_order_and_the_gaps_of_a_scale_are_said() {
    let mut session = scores();
    let by_alphabet = session.run("glm(damage ~ nitrogen, family = ordinal)");
    assert!(by_alphabet["notes"].to_string().contains("dead < heavy < none < slight"));
    session.run("mutate(damage = ordered(damage, levels = c('none', 'trace', 'slight', 'heavy', 'dead')))");
    let chosen = session.run("glm(damage ~ nitrogen, family = ordinal)");
    assert!(!has_note(&chosen, "alphabetical_order") && has_note(&chosen, "unused_rating"));
    assert!(has_note(&session.run("glm(pmin(score, 9) ~ 1, family = ordinal, subset = score != 5)"), "unused_rating"));
    session.fails("glm(score ~ 0 + variety, family = ordinal)", &["thresholds"]);
}

/// A variety that alone has the top rating, and has no other, leaves the fit to the other varieties as it was.
#[test]
fn a_separated_rating_is_infinite_and_the_rest_stands() {
    for (verb, random) in [("glm", ""), ("glmer", " + (1 | b)")] {
        let mut session = scores();
        session.run("mutate(y = ifelse(variety == 'Dana', 11, score), b = round(nitrogen))");
        let fit = |more: &str| format!("m = {verb}(y ~ variety{random}, family = ordinal{more})");
        let rest = session.run(&fit(", subset = variety != 'Dana'"));
        let whole = session.run(&fit(""));
        assert!(has_note(&whole, "separation"));
        for (table, count) in [("coefficients", 2), ("thresholds", 5)] {
            for field in ["estimate", "std_error"] {
                assert_close(&numbers(&whole, table, field)[..count], &numbers(&rest, table, field), 2e-3);
            }
            assert!(cells(&whole, table, "std_error")[count].is_null());
        }
        let means = session.run("means(m, variety)");
        assert!(numbers(&means, "means", "estimate")[..3].iter().all(|mean| mean.is_finite()));
        assert_close(&numbers(&means, "means", "estimate_original")[3..], &[11.0], 1e-6);
        assert!(numbers(&means, "pairs", "p_value")[2] < 1e-6);
    }
}

#[test]
fn weibull_medians_allow_for_the_scale() {
    let mut session = seeds();
    session.run("m = glm(censored(after, by_day) ~ priming + warmth, family = weibull)");
    let means = session.run("means(m, priming)");
    let medians = [7.7173025, 6.6946009, 5.8438747];
    assert_close(&numbers(&means, "means", "estimate_original"), &medians, 1e-6);
    let upper = medians[0] * (1.959964_f64 * 0.53105348 / medians[0]).exp();
    assert_close(&numbers(&means, "means", "conf_high_original")[..1], &[upper], 1e-6);
    let uneven = session.run("m = glm(censored(after, by_day) ~ warmth, family = weibull, dispersion = ~ 0 + priming)");
    assert_close(&numbers(&uneven, "dispersion", "estimate"), &[-0.61307628, -0.60450006, -0.70155168], 1e-6);
    let predicted = session.run("predict(m, data.frame(warmth = 20, priming = 'water'))");
    assert_close(&numbers(&predicted, "predictions", "fit"), &[6.7448914], 1e-6);
}

#[test]
fn exact_values_give_the_fit_without_censoring() {
    let mut session = Session::open("mtcars.csv");
    let plain = session.run("glm(mpg ~ wt, family = loglogistic)");
    assert_close(&[stat(&plain, "loglik")], &[-75.60056331], 1e-8);
    let linear = session.run("lmer(mpg ~ wt + (1 | cyl), method = 'ML')");
    let censored = session.run("lmer(censored(mpg, mpg) ~ wt + (1 | cyl))");
    assert_close(&[stat(&censored, "loglik")], &[stat(&linear, "loglik")], 1e-7);
}

#[test]
fn the_spellings_of_a_censored_response_agree() {
    let mut session = Session::open("model_residues.csv");
    let responses = ["Surv(low, high, type = 'interval2')", "Surv(high, !is.na(low), type = 'left')"];
    for response in responses {
        assert_close(&[stat(&session.run(&format!("lm({response} ~ soil + days)")), "loglik")], &[-138.8196278], 1e-8);
    }
    session.fails("glm(censored(low, high) ~ days, family = poisson)", &["censored", "poisson"]);
    session.fails("ridge(censored(low, high) ~ days)", &["censored", "ridge"]);
    session.fails("glm(Surv(high, 3 * (row() == 7)) ~ days, family = weibull)", &["row 7"]);
    session.fails("glm(Surv(high * (row() != 4), 1) ~ days, family = weibull)", &["positive", "row 4"]);
}

#[test]
fn a_wholly_censored_group_is_infinite_and_the_rest_stands() {
    let mut session = seeds();
    session.run("mutate(after = ifelse(priming == 'salt', 21, after), by_day = ifelse(priming == 'salt', NA, by_day))");
    let fit = |more: &str| format!("m = glm(censored(after, by_day) ~ warmth + priming, family = weibull{more})");
    let rest = session.run(&fit(", subset = priming != 'salt'"));
    let whole = session.run(&fit(""));
    assert!(has_note(&whole, "separation") && cells(&whole, "coefficients", "std_error")[2].is_null());
    assert_close(&[stat(&whole, "scale"), estimates(&whole)[3]], &[stat(&rest, "scale"), estimates(&rest)[2]], 1e-6);
    assert!(numbers(&session.run("means(m, priming)"), "pairs", "p_value")[0] < 1e-6);
}

#[test]
fn a_group_whose_codes_are_all_1_of_2_is_censored() {
    let mut session = Session::open("tidy_lung.csv");
    session.run("mutate(status = ifelse(sex == 2, 1, status))");
    let set = session.run("glm(Surv(time, status) ~ age, family = weibull, by = sex)");
    assert!(set["notes"].to_string().contains("every row is censored"), "{set}");
}

/// One group lies anywhere between its limits, which are many standard deviations apart.
#[test]
fn a_group_between_far_limits_leaves_the_rest_to_fit() {
    let mut session = Session::open("simulated_censored.csv");
    let fit = session.run("glm(censored(lo, hi) ~ g + x, family = lognormal)");
    assert_close(&[stat(&fit, "loglik"), stat(&fit, "scale")], &[4.04011177, 0.06452213], 1e-5);
}

#[test]
fn a_probability_is_not_ranked_against_a_density() {
    let of_ratings = scores().run("compare(lm(score ~ nitrogen), glm(score ~ nitrogen, family = ordinal))");
    assert!(has_note(&of_ratings, "not_comparable"));
    let mut session = Session::open("model_lung.csv");
    session.run("a = glm(Surv(time, died) ~ age, family = weibull)");
    assert!(has_note(&session.run("compare(a, glm(time ~ age, family = weibull))"), "not_comparable"));
    assert!(!has_note(&session.run("compare(a, update(a, family = lognormal))"), "not_comparable"));
}

#[test]
fn the_menu_offers_ratings_and_sets_up_censoring() {
    assert!(screen("model_scores.csv", "j j y m").contains("ordered classes"));
    assert!(!screen("model_lung.csv", "y m").contains("ordered classes"));
    let times = screen("model_lung.csv", "y j j x m ! 1");
    assert!(times.contains("Surv(time, died) ~ age") && times.contains("weibull"), "{times}");
}

#[test]
fn a_censored_mixed_fit_is_reached_by_keys() {
    assert!(!screen("model_lung.csv", "y m").contains("mixed weibull"));
    assert!(screen("model_lung.csv", "y j j x m ! 1 m").contains("mixed weibull"));
    let mixed = screen("model_lung.csv", "y j j x m ! 1 j j b m 7");
    assert!(mixed.contains("glmer(Surv(time, died) ~ age + (1 | ") && mixed.contains("lognormal"), "{mixed}");
}

#[test]
fn the_scale_of_ratings_is_that_of_clm() {
    let mut session = scores();
    let fit = session.run("m = clm(score ~ variety + nitrogen, scale = ~ variety + nitrogen)");
    assert_close(&[stat(&fit, "loglik"), stat(&fit, "aic")], &[-252.029452, 530.058904], 1e-8);
    assert_close(&estimates(&fit), &[0.58597239, -0.48594323, 1.30897659, 0.50706895], 1e-5);
    assert_close(&numbers(&fit, "dispersion", "estimate"), &[-0.06922708, -0.25642592, -0.11784398, -0.11087667], 1e-5);
    assert_close(&numbers(&fit, "dispersion", "std_error")[3..], &[0.08044434], 1e-5);
    assert_close(&numbers(&fit, "thresholds", "std_error")[4..], &[0.74059414], 1e-5);
    let predicted = session.run("predict(m, data.frame(variety = 'Bora', nitrogen = 3))");
    assert_close(&numbers(&predicted, "predictions", "fit")[..3], &[0.04292835, 0.06412412, 0.18701442], 1e-5);
    assert_close(&numbers(&predicted, "predictions", "se_fit")[..3], &[0.02827015, 0.02473193, 0.04506729], 1e-5);
    let means = session.run("means(m, variety)");
    assert_close(&numbers(&means, "probabilities", "probability")[6..9], &[0.09904125, 0.11236166, 0.24194074], 1e-5);
    let held = session.run("means(m, variety, at = list(nitrogen = 3))");
    assert_close(
        &numbers(&held, "probabilities", "probability")[6..12],
        &numbers(&predicted, "predictions", "fit"),
        1e-9,
    );
    assert!(!format!("{fit}{means}").contains("odds_ratio"));
    session.fails("glm(score ~ nitrogen, family = ordinal, dispersion = ~ 0 + variety)", &["dispersion"]);
}

/// Groups that are fixed terms too have a variance of zero.
#[test]
fn the_scale_of_ratings_goes_with_random_terms() {
    let mut session = scores();
    let options = "family = ordinal, dispersion = ~ nitrogen";
    let fixed = session.run(&format!("glm(score ~ variety, {options})"));
    let mixed = session.run(&format!("glmer(score ~ variety + (1 | variety), {options})"));
    assert_close(&[stat(&mixed, "loglik")], &[stat(&fixed, "loglik")], 1e-6);
    for field in ["estimate", "std_error"] {
        assert_close(&numbers(&mixed, "dispersion", field), &numbers(&fixed, "dispersion", field), 2e-3);
    }
}

/// The top class has the cars from 4.07 up, and the next heaviest weighs 3.845.
#[test]
fn a_row_in_the_separating_gap_has_no_probability() {
    let mut session = Session::open("mtcars.csv");
    session.run("m = glm(1 + (wt > 2.9) + (wt > 4) ~ wt, family = ordinal)");
    let predicted = session.run("predict(m, data.frame(wt = c(3.95, 3.5, 5)))");
    let fit = cells(&predicted, "predictions", "fit");
    assert!(fit[1].is_null() && fit[2].is_null(), "{predicted}");
    let known = [0, 3, 4, 5, 6, 7, 8].map(|row| fit[row].as_f64().unwrap());
    assert_eq!(known, [0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]);
    assert!(predicted["notes"].to_string().contains("1 row blank"), "{predicted}");
}

#[test]
fn weibull_means_are_medians_at_each_scale() {
    let mut session = seeds();
    session.run("m = glm(censored(after, by_day) ~ priming + warmth, family = weibull, dispersion = ~ priming)");
    let means = session.run("means(m, priming)");
    let medians = [7.7900018, 6.54850156, 5.90407607];
    assert_close(&numbers(&means, "means", "estimate_original"), &medians, 1e-6);
    let upper = medians[0] * (1.959964_f64 * 0.555861025 / medians[0]).exp();
    assert_close(&numbers(&means, "means", "conf_high_original")[..1], &[upper], 1e-6);
}

#[test]
fn tables_of_several_fits_have_their_thresholds() {
    let mut session = scores();
    let fit = session.run("m = glm(score ~ nitrogen, family = ordinal, subset = variety == 'Alba')");
    let thresholds = numbers(&fit, "thresholds", "estimate");
    let table = session.run("coef_table(m)");
    assert_close(&numbers(&table, "estimates", "estimate")[1..], &thresholds, 1e-12);
    assert_eq!(cells(&table, "side_by_side", "term")[2], "threshold 1|3");
    let set = session.run("glm(score ~ nitrogen, family = ordinal, by = variety)");
    assert_close(&numbers(&set, "thresholds", "estimate")[..thresholds.len()], &thresholds, 1e-6);
}

/// Each of the first two groups has a third of its rows in each of three classes, so its mean is halfway between the two
/// finite thresholds, which are `log(2)` either side of it.
#[test]
fn an_infinite_threshold_leaves_finite_means_on_many_rows() {
    let mut session = scores();
    session.run("many = data.frame(g = factor(rep(1:3, each = 6669)), y = c(rep(1:3, 4446), rep(4, 6669)))");
    session.run("m = glm(y ~ g, family = ordinal, data = many)");
    let means = session.run("means(m, g)");
    let first = cells(&means, "means", "estimate")[0].as_f64().unwrap();
    assert_close(&[first.abs()], &[2.0_f64.ln()], 1e-5);
}

/// The figures are mgcv's, with `ocat` and `cnorm`. It estimates the thresholds by REML. Its scale was held at
/// 1.911, which maximizes the likelihood.
#[test]
fn smooths_of_ratings_and_of_censored_values_are_near_those_of_gam() {
    let mut session = scores();
    session.run("m = glm(score ~ variety + s(nitrogen), family = ordinal)");
    let predicted = session.run("predict(m, data.frame(variety = 'Bora', nitrogen = 3))");
    let expected = [0.052119, 0.069012, 0.182501, 0.227363, 0.220578, 0.248427];
    let fit = numbers(&predicted, "predictions", "fit");
    assert!(fit.iter().zip(expected).all(|(own, theirs)| (own - theirs).abs() < 0.005), "{fit:?}");
    let mut session = Session::open("mtcars.csv");
    session.run("m = lm(Surv(pmin(mpg, 30), mpg <= 30) ~ s(disp))");
    let predicted = session.run("predict(m, data.frame(disp = c(100, 200, 400)))");
    assert_close(&numbers(&predicted, "predictions", "fit"), &[26.725151, 19.010735, 16.60482], 1e-4);
}
