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
