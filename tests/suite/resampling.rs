//! The bootstrap: its shortcuts against whole fits, and what it does with resamples that fail.

use crate::support::{Session, assert_close, binary, has_note, numbers, project, stat};

fn errors(session: &mut Session, fit: &str) -> Vec<f64> {
    numbers(&session.run(&format!("bootstrap({fit}, resamples = 20)")), "coefficients", "std_error")
}

#[test]
fn frequency_weights_give_the_coefficients_of_whole_fits() {
    let mut session = Session::open("chickweight.csv");
    // Only a curve is fitted whole. All the rows take chord steps, and a few of them reweighted least squares.
    for rows in ["TRUE", "row() <= 30"] {
        session.run(&format!("filter({rows})"));
        let whole = errors(&mut session, "nls(weight ~ a + b * Time, weights = 1 / (Time + 5))");
        assert_close(&errors(&mut session, "lm(weight ~ Time, weights = 1 / (Time + 5))"), &whole, 1e-3);
        let whole = errors(&mut session, "nls(weight ~ exp(a + b * Time + Time / 9), start = list(a = 4, b = 0))");
        let fit = "glm(weight ~ Time + offset(Time / 9), family = gaussian(link = 'log'))";
        assert_close(&errors(&mut session, fit), &whole, 1e-3);
    }
}

#[test]
fn a_logit_of_two_groups_is_that_of_each_resamples_shares() {
    let mut session = Session::open("chickweight.csv");
    session.run("mutate(heavy = as.numeric(weight > 100), first = Diet == 1)");
    let mut share = |fit: &str, function: &str| {
        let report = session.run(&format!("bootstrap({fit}, resamples = 20, share = {function})"));
        numbers(&report, "estimates", "std_error")
    };
    let by_least_squares = share("lm(heavy ~ first)", "`(Intercept)`");
    assert_close(&share("glm(heavy ~ first, family = binomial)", "plogis(`(Intercept)`)"), &by_least_squares, 1e-3);
}

#[test]
fn a_basis_is_not_learned_again() {
    let mut session = Session::open("cars");
    let learned = errors(&mut session, "ridge(scale(dist) ~ poly(speed, 1), lambda = 0)");
    session.run("mutate(y = scale(dist), x = scale(speed) / 7)");
    assert_close(&learned, &errors(&mut session, "lm(y ~ x)"), 1e-6);
}

#[test]
fn resamples_without_a_level_or_with_separation_are_counted() {
    let mut session = Session::open("mtcars");
    // One car each has 6 and 8 carburettors.
    let report = session.run("bootstrap(lm(mpg ~ wt + factor(carb)), resamples = 50)");
    let used = numbers(&report, "coefficients", "resamples");
    assert!(used[1] == 50.0 && used[6] < 45.0 && stat(&report, "failed") >= 50.0 - used[6]);
    assert!(has_note(&report, "resamples_failed"));

    // Without its reference level, a factor's other coefficients would be differences from another.
    let report = session.run("bootstrap(lm(mpg ~ wt + relevel(factor(carb), ref = '8')), resamples = 50)");
    assert_eq!(numbers(&report, "coefficients", "resamples")[..3], [used[6], 50.0, used[6]]);

    let report = session.run("bootstrap(glm(am ~ wt + hp, family = binomial), resamples = 50)");
    assert!(stat(&report, "failed") > 0.0 && numbers(&report, "coefficients", "conf_low")[1].is_nan());
}

#[test]
fn an_infinite_estimate_has_no_interval() {
    let statement = "bootstrap(glm(HG ~ NV + EH, family = binomial), resamples = 10, ratio = exp(-NV))";
    let report = Session::open("endometrial.csv").run(statement);
    assert!(numbers(&report, "estimates", "conf_high")[0].is_nan() && has_note(&report, "not_estimable"));
    assert!(numbers(&report, "coefficients", "std_error")[2] > 0.0);
}

#[test]
fn clusters_are_the_fits_own_unless_given() {
    let mut session = Session::open("chickweight.csv");
    let given = errors(&mut session, "lm(weight ~ Time), cluster = Chick");
    assert_eq!(errors(&mut session, "lm(weight ~ Time, cluster = Chick)"), given);
    assert!(has_note(&session.run("bootstrap(lm(weight ~ Time), 20, cluster = Diet)"), "few_clusters"));
    session.fails("bootstrap(lm(weight ~ Time), cluster = Time < 99)", &["only one group"]);
    session.fails("bootstrap(lm(weight ~ Time), resamples = 1)", &["from 2"]);
    session.fails("bootstrap(lm(weight ~ Time, vcov = 'HAC'))", &["autocorrelation", "cluster ="]);
    session.fails("bootstrap(lm(weight ~ Time, cluster = c(Chick, Time)))", &["two ways"]);
    let crossed = "bootstrap(lmer(diameter ~ (1 | plate) + (1 | sample)))";
    Session::open("penicillin.csv").fails(crossed, &["crossed", "cluster ="]);
}

#[test]
fn the_number_of_threads_changes_nothing() {
    let run = |threads: &str| {
        let statement = "bootstrap(glm(weight > 100 ~ Time, family = binomial), resamples = 50)";
        let mut command = binary(&project("tests/data"));
        command.env("RAYON_NUM_THREADS", threads).args(["--format", "json", "chickweight.csv", statement]);
        command.output().unwrap().stdout
    };
    assert!(!run("1").is_empty() && run("1") == run("3"));
}

#[test]
fn a_balanced_mixed_fit_resamples_as_least_squares_on_its_outermost_groups() {
    let mut session = Session::open("pastes.csv");
    let of_batches = errors(&mut session, "lm(strength ~ 1), cluster = batch");
    assert_close(&errors(&mut session, "lmer(strength ~ (1 | batch / cask))"), &of_batches, 1e-5);
}

#[test]
fn a_series_is_resampled_whole() {
    let mut session = Session::open("chickweight.csv");
    // With a mean for each time and no gaps, the estimates are those of least squares, whatever the correlation.
    session.run("filter(Time <= 4 & Chick != 18)");
    let of_chicks = errors(&mut session, "lm(weight ~ factor(Time)), cluster = Chick");
    for correlation in ["ar1(Time | Chick)", "ar1(1 | Chick)", "unstructured(Time | Chick)"] {
        let fit = format!("lm(weight ~ factor(Time), correlation = {correlation})");
        assert_close(&errors(&mut session, &fit), &of_chicks, 1e-6);
    }
    let report = session.run("bootstrap(lmer(weight ~ Time + (1 | Diet), correlation = ar1(Time | Chick)), 10)");
    assert!(stat(&report, "failed") < 3.0 && has_note(&report, "few_clusters"));
    session.fails("bootstrap(lm(weight ~ 1, correlation = ar1(Time | Chick)), cluster = Time)", &["apart", "`Chick`"]);
    session.fails("bootstrap(lm(weight ~ 1, correlation = ar1(row())))", &["correlated errors"]);
}
