//! Findings are few and true, and their remedies work. `cargo test findings -- --nocapture` prints the rates.

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand_distr::{Distribution, Gamma, Poisson};
use rayon::prelude::*;
use serde_json::Value;

use crate::support::{Session, assert_close, normals, vector};

/// Normal columns `a`, `b`, `e`, and uniform ones `u`, `v`.
fn simulated(seed: u64, rows: usize) -> Session {
    let [a, b, e, u, v] = [0, 1, 2, 3, 4].map(|column| vector(&normals(5 * seed + column, rows)));
    Session::after(&[&format!("data.frame(a = {a}, b = {b}, e = {e}, u = pnorm({u}), v = pnorm({v}))")])
}

/// Counts about `exp(1.5 + a / 3)`, with `dispersion` times a Poisson's variance.
fn counts(seed: u64, rows: usize, dispersion: f64) -> String {
    let mut random = StdRng::seed_from_u64(seed + 1_000_000);
    let count = |a: f64| {
        let mean = (1.5 + a / 3.0).exp();
        let rate = if dispersion > 1.0 {
            Gamma::new(mean / (dispersion - 1.0), dispersion - 1.0).unwrap().sample(&mut random)
        } else {
            mean
        };
        Poisson::new(rate.max(1e-9)).unwrap().sample(&mut random)
    };
    vector(&normals(5 * seed, rows).into_iter().map(count).collect::<Vec<_>>())
}

fn checks(session: &mut Session) -> Vec<Value> {
    session.run("check()")["tables"]["checks"].as_array().unwrap().clone()
}

fn problems(session: &mut Session) -> Vec<Value> {
    checks(session).into_iter().filter(|row| row["verdict"] == "problem").collect()
}

fn checks_of(data: &str, statements: &[&str]) -> Vec<Value> {
    let mut session = Session::open(&format!("{data}.csv"));
    statements.iter().for_each(|statement| _ = session.run(statement));
    checks(&mut session)
}

fn row<'a>(checks: &'a [Value], name: &str) -> &'a Value {
    checks.iter().find(|row| row["check"] == name).unwrap()
}

fn text<'a>(row: &'a Value, field: &str) -> &'a str {
    row[field].as_str().unwrap_or_default()
}

#[test]
fn sound_models_seldom_show_a_finding() {
    type Response = fn(u64, usize) -> String;
    let kinds: [(&str, Response); 3] = [
        ("lm(y ~ a + b + cut(u, c(0, 0.5, 1)))", |_, _| "10 + a + b / 2 + e".into()),
        ("glm(y ~ a + b, family = binomial)", |_, _| "v < plogis(0.8 * a)".into()),
        ("glm(y ~ a + b, family = poisson)", |seed, rows| counts(seed, rows, 1.0)),
    ];
    for (rows, trials) in [(30, 200), (200, 200), (3_000, 30), (100_000, 3)] {
        for (fit, response) in kinds {
            let shows_finding = |&seed: &u64| {
                let mut session = simulated(seed, rows);
                session.run(&format!("mutate(y = {})", response(seed, rows)));
                session.run(fit);
                !problems(&mut session).is_empty()
            };
            let found = (0..trials).into_par_iter().filter(shows_finding).count();
            println!("{rows} rows, {fit}: {found} of {trials}");
            assert!(10 * found <= trials as usize, "{rows} rows, {fit}: {found} of {trials}");
        }
    }
}

#[test]
fn real_faults_are_found_and_their_remedies_mend_them() {
    const TRIALS: u64 = 100;
    const LM: &str = "lm(y ~ a + b + u)";
    type Columns = fn(u64) -> String;
    let faults: [(&str, &str, Columns); 4] = [
        // The square of b has variance 2, so this is a tenth of the whole, in a predictor with no slope.
        ("linearity", LM, |_| "y = 10 + a + b^2 / 3 + e".into()),
        ("constant_variance", LM, |_| "y = 20 + a + 4 * u + (1 + 2 * u) * e".into()),
        ("outliers", LM, |_| "y = 10 + a + b + e + 12 * (row() == 17)".into()),
        ("overdispersion", "glm(y ~ a + b, family = poisson)", |seed| format!("y = {}", counts(seed, 200, 3.0))),
    ];
    for (check, fit, columns) in faults {
        let is_mended = |seed: u64| {
            let mut session = simulated(seed, 200);
            session.run(&format!("mutate({})", columns(seed)));
            session.run(fit);
            let finding = problems(&mut session).into_iter().find(|row| row["check"] == check)?;
            let Some(remedy) = finding["remedy"].as_str() else { return Some(false) };
            session.run(remedy);
            Some(problems(&mut session).iter().all(|row| row["check"] != check))
        };
        let found: Vec<bool> = (0..TRIALS).into_par_iter().filter_map(is_mended).collect();
        let mended = found.iter().filter(|&&mended| mended).count();
        println!("{check}: found in {} of {TRIALS}, mended in {mended}", found.len());
        assert!(
            10 * found.len() >= 9 * TRIALS as usize && 100 * mended >= 95 * found.len(),
            "{check}: {} found, {mended} mended",
            found.len()
        );
    }
}

#[test]
fn a_p_value_between_the_levels_is_a_doubt() {
    let mut session = Session::open("mtcars");
    session.run("lm(mpg ~ wt)");
    let found = checks(&mut session);
    assert_eq!((text(&found[0], "check"), text(&found[0], "verdict")), ("linearity", "doubtful"));
    // lmtest::resettest.
    assert_close(&[found[0]["p_value"].as_f64().unwrap()], &[0.01263], 1e-3);
    session.run(text(&found[0], "remedy"));
    assert_eq!(row(&checks(&mut session), "linearity")["verdict"], "ok");
}

#[test]
fn verdicts_follow_from_the_p_values_in_every_kind_of_model() {
    for (data, fit) in [
        ("airquality", "lm(Ozone ~ Solar.R + Wind + Temp)"),
        ("airquality", "lm(Ozone ~ Wind, weights = Temp, vcov = 'HC3')"),
        ("treering", "lm(width ~ year)"),
        ("insectsprays", "lm(count ~ spray)"),
        ("quine", "glm(Days ~ Eth + Age, family = poisson)"),
        ("quine", "glm(Days ~ Eth + Age, family = negbin)"),
        ("birthwt", "glm(low ~ age + lwt, family = binomial)"),
        ("chickweight", "lmer(weight ~ Time + (1 | Chick))"),
        ("cbpp", "glmer(cbind(incidence, size - incidence) ~ factor(period) + (1 | herd), family = binomial)"),
        ("puromycin", "nls(rate ~ top * conc / (k + conc))"),
        ("mtcars", "ridge(mpg ~ wt + disp + cyl + hp)"),
        ("meuse", "spatial(zinc ~ dist, coords = ~ x + y)"),
    ] {
        let found = checks_of(data, &[fit]);
        let rank = |row: &Value| ["problem", "doubtful", "ok"].iter().position(|verdict| row["verdict"] == *verdict);
        assert!(found.iter().map(|row| rank(row).unwrap()).is_sorted(), "{fit}");
        for row in &found {
            let is_excused = ["slight", "handled"].iter().any(|word| text(row, "advice").contains(word));
            let is_right = match (text(row, "verdict"), row["p_value"].as_f64()) {
                (_, None) => true,
                ("problem", Some(p)) => p < 0.01,
                ("doubtful", Some(p)) => p < 0.05,
                (_, Some(p)) => (p >= 0.05 || is_excused) && row["remedy"].is_null(),
            };
            assert!(is_right && !text(row, "remedy").contains("exclude"), "{fit}: {row}");
        }
    }
}

#[test]
fn a_curve_that_only_a_square_reveals_shows_the_test_of_that_square() {
    let mut session = simulated(1, 200);
    session.run("mutate(y = 3 * a + b^2 / 2 + e)");
    let squared = session.run("lm(y ~ a + b + I(b^2))");
    let t = squared["tables"]["coefficients"][3]["statistic"].as_f64().unwrap();
    session.run("lm(y ~ a + b)");
    let found = problems(&mut session);
    assert_close(&[row(&found, "linearity")["statistic"].as_f64().unwrap()], &[t * t], 1e-8);
}

#[test]
fn collinearity_names_the_imprecise_estimates_and_has_no_remedy() {
    let found = checks_of("severity", &["lm(disease ~ temperature + rel.humidity + rainfall)"]);
    let finding = row(&found, "collinearity");
    assert!(finding["verdict"] == "problem" && finding["remedy"].is_null());
    assert!(text(finding, "advice").starts_with("temperature and rel.humidity are collinear"), "{finding}");
}

#[test]
fn a_column_is_not_collinear_with_its_powers_or_with_the_factors_beside_it() {
    let mut session = simulated(2, 200);
    session
        .run("mutate(age = 20 + 40 * u, square = age^2, trt = a > 0, x = 20 * trt + b, z = 20 * trt + v, y = x + e)");
    for fit in ["lm(y ~ age + square + b)", "lm(y ~ age + I(age^2) + b)", "lm(y ~ trt + x)", "lm(y ~ trt + x + z)"] {
        session.run(fit);
        assert_eq!(row(&checks(&mut session), "collinearity")["verdict"], "ok", "{fit}");
    }
    // Within the levels of a factor, the inflation is that of the two columns' residuals from it.
    session.run("mutate(w = x + v / 2, x_left = residuals(lm(x ~ trt)))");
    session.run("mutate(w_left = residuals(lm(w ~ trt)))");
    let expected = 1.0 / (1.0 - session.value("sum(x_left * w_left)^2 / sum(x_left^2) / sum(w_left^2)"));
    session.run("lm(y ~ trt + x + w)");
    assert_close(&[row(&problems(&mut session), "collinearity")["statistic"].as_f64().unwrap()], &[expected], 1e-8);
}

#[test]
fn only_a_gross_error_is_left_out_and_it_comes_first() {
    for (typed, fit, remedy) in [
        ("dist * (1 + 9 * (row() == 30))", "m = lm(y ~ speed)", "exclude(m, 30)"),
        ("dist * (1 + 99 * (row() == 30) + 9 * (row() == 40))", "m = lm(y ~ speed)", "exclude(m, c(30, 40))"),
    ] {
        let found = checks_of("cars", &[&format!("mutate(y = {typed})"), fit]);
        assert_eq!((text(&found[0], "check"), text(&found[0], "remedy")), ("outliers", remedy));
    }
    // The far end of a long tail is as distant, but the other rows do not pass without it.
    let mut session = simulated(3, 600);
    session.run("mutate(y = exp(a / 2 + 1.2 * e))");
    session.run("m = lm(y ~ a)");
    let found = problems(&mut session);
    assert!(row(&found, "outliers")["statistic"].as_f64().unwrap() > 8.0);
    assert!(found.iter().all(|row| row["remedy"] == "update(m, log(y) ~ .)"), "{found:?}");
}

#[test]
fn a_trial_with_an_uneven_spread_keeps_its_scale() {
    let found = checks_of("warpbreaks", &["m = lm(breaks ~ wool + tension)"]);
    assert_eq!(found[0]["remedy"], r#"update(m, vcov = "HC3")"#);
    // An outcome with zeros has no log, and its root would be another outcome.
    let mut session = simulated(6, 400);
    session.run("mutate(treated = a > 0, y = (v > 0.3) * (1 + 2 * treated + 3 * u) * abs(e))");
    session.run("m = lm(y ~ treated + u)");
    assert_eq!(row(&problems(&mut session), "constant_variance")["remedy"], r#"update(m, vcov = "HC3")"#);
}

/// The remedies are what Pinheiro and Bates, Venables and Ripley, and Fox and Weisberg go on to fit.
#[test]
fn the_first_finding_is_what_the_textbooks_go_on_to_do() {
    for (data, fit, check, remedy) in [
        ("sleepstudy", "lm(Reaction ~ Days)", "clustering", r#". ~ . + (1 + Days | Subject), fit = "lmer""#),
        ("sleepstudy", "lmer(Reaction ~ Days + (1 | Subject))", "clustering", ". ~ Days + (1 + Days | Subject)"),
        (
            "fault_oats",
            "lm(yield ~ block + variety * nitrogen)",
            "clustering",
            r#". ~ . + (1 | block:variety), fit = "lmer""#,
        ),
        ("fault_oats", "lm(yield ~ variety * nitrogen)", "clustering", r#". ~ . + (1 | block/variety), fit = "lmer""#),
        ("machines", "lmer(score ~ Machine + (1 | Worker))", "clustering", ". ~ . + (1 | Worker:Machine)"),
        ("model_lakehuron", "lm(level ~ year)", "autocorrelation", "correlation = ar1(year)"),
        ("quine", "glm(Days ~ Eth + Sex + Age + Lrn, family = poisson)", "overdispersion", "family = negbin"),
        ("insectsprays", "lm(count ~ spray)", "family", r#"fit = "glm", family = negbin"#),
        ("prestige", "lm(prestige ~ income + education + women)", "linearity", ". ~ log(income) + education + women"),
        ("trees", "lm(Volume ~ Girth + Height)", "linearity", "log(Volume) ~ log(Girth) + log(Height)"),
        ("model_mcycle", "lm(accel ~ times)", "linearity", ". ~ s(times)"),
    ] {
        let found = checks_of(data, &[&format!("m = {fit}")]);
        assert_eq!((text(&found[0], "check"), text(&found[0], "remedy")), (check, &*format!("update(m, {remedy})")));
    }
}

#[test]
fn clustering_is_tested_as_the_groups_would_be_if_they_were_fixed() {
    let mut session = Session::open("fault_oats.csv");
    session.run("m = lm(yield ~ block + variety * nitrogen)");
    let found = checks(&mut session);
    // The whole plots' mean square over the subplots', in Yates' analysis.
    assert_close(&[found[0]["statistic"].as_f64().unwrap()], &[601.3306 / 177.0833], 1e-5);
    assert!(text(&found[0], "advice").contains("the interaction block:variety"), "{found:?}");
}

#[test]
fn a_finding_says_what_its_remedy_does_to_the_answer() {
    // The standard error of Days is 0.8042 with random intercepts, and 1.5458 with slopes too (lme4).
    let found = checks_of("sleepstudy", &["m = lmer(Reaction ~ Days + (1 | Subject))"]);
    assert!(text(&found[0], "advice").ends_with("raise the standard error of Days by 92%"), "{found:?}");
    assert_eq!(found[0]["plot"], "plot(m, against = Days, by = Subject)");
}

#[test]
fn each_site_gets_its_own_variance_and_extra_zeros_their_own_part() {
    let mut session = simulated(7, 300);
    session.run("mutate(site = factor(row() %% 5), y = 30 + a + e * (0.3 + (row() %% 5 == 2) + (row() %% 5 == 4)))");
    session.run("m = lm(y ~ a + site)");
    assert_eq!(problems(&mut session)[0]["remedy"], "update(m, dispersion = ~ site)");
    session.run(&format!("mutate(y = (v > 0.3) * {})", counts(7, 300, 1.0)));
    session.run("m = glm(y ~ a, family = poisson)");
    assert_eq!(problems(&mut session)[0]["remedy"], "update(m, zero = ~ 1)");
}

#[test]
fn a_column_that_is_cut_from_the_response_or_measures_something_is_no_cluster() {
    let mut session = simulated(8, 300);
    session.run("mutate(k = round(20 * u), y = a + k / 5 + e)");
    session.run("mutate(band = cut(y, 6))");
    session.run("lm(y ~ a)");
    assert!(checks(&mut session).iter().all(|row| row["check"] != "clustering"));
}

#[test]
fn remedies_are_tried_on_whole_groups_of_many_rows() {
    let mut session = simulated(9, 30_000);
    session.run("mutate(subject = floor(row() / 4))");
    session.run("mutate(x = first(a), y = first(a) + first(b) + e, by = subject)");
    session.run("m = lm(y ~ x)");
    let found = problems(&mut session);
    assert_eq!(found[0]["remedy"], r#"update(m, . ~ . + (1 | subject), fit = "lmer")"#);
    // With a correlation of a half in groups of four, the design effect is 2.5, whose root is 1.58.
    assert!(text(&found[0], "advice").contains("raise the standard error of x by 5"), "{found:?}");
}

#[test]
fn following_remedies_comes_to_an_end_and_every_plot_draws() {
    const MOST_STEPS: usize = 6;
    for (data, fit) in [
        ("chickweight", "lm(weight ~ Time)"),
        ("airquality", "lm(Ozone ~ Solar.R + Wind + Temp)"),
        ("model_mcycle", "lm(accel ~ times)"),
        ("ratpupweight", "lm(weight ~ Treatment + sex + Lsize)"),
        ("model_lakehuron", "lm(level ~ 1)"),
        ("pressure", "lm(pressure ~ temperature)"),
        ("model_traps", "lm(moths ~ crop + shade)"),
    ] {
        let mut session = Session::open(&format!("{data}.csv"));
        session.run(fit);
        let has_ended = (0..MOST_STEPS).any(|_| {
            let found = problems(&mut session);
            found.iter().filter_map(|row| row["plot"].as_str()).for_each(|plot| _ = session.run(plot));
            found.iter().find_map(|row| row["remedy"].as_str()).map(|remedy| session.run(remedy)).is_none()
        });
        assert!(has_ended, "{fit}");
    }
}

#[test]
fn residuals_that_cannot_be_checked_are_said_to_be_unchecked() {
    for (y, rows, why) in [("2 * a", 20, "the fit is exact"), ("e", 4, "2 degrees of freedom")] {
        let mut session = simulated(10, rows);
        session.run(&format!("mutate(y = {y})"));
        let report = session.run("check(lm(y ~ a))");
        assert!(report["tables"]["checks"].as_array().is_none_or(Vec::is_empty), "{report}");
        assert!(report["notes"].to_string().contains(why), "{report}");
    }
}

#[test]
fn the_finding_whose_remedy_mends_the_most_comes_first() {
    let mut session = simulated(4, 300);
    session.run("mutate(y = exp(3 + a / 2 + e / 2), time = row())");
    session.run("m = lm(y ~ a)");
    let found = problems(&mut session);
    assert!(found.len() > 1 && found[0]["remedy"] == "update(m, log(y) ~ .)", "{found:?}");
    assert!(found[1..].iter().all(|row| text(row, "advice").ends_with("mends this too")), "{found:?}");
    // Dependence would win a tie, but here it is a symptom of the curve.
    session.run("mutate(y = (time / 100)^2 + e / 5)");
    let report = session.run("check(lm(y ~ time), order = time)");
    let found = report["tables"]["checks"].as_array().unwrap();
    assert_eq!(found[0]["check"], "linearity");
    assert_eq!(row(found, "autocorrelation")["remedy"], found[0]["remedy"]);
}

#[test]
fn numbered_blocks_that_miss_a_line_become_a_factor_and_not_a_curve() {
    let mut session = simulated(5, 200);
    session.run("mutate(block = row() %% 4 + 1, y = 3 * (block == 2) + e)");
    session.run("m = lm(y ~ block)");
    let found = problems(&mut session);
    assert!(text(&found[0], "advice").contains("look like labels"), "{found:?}");
    assert_eq!(found[0]["remedy"], "update(m, . ~ factor(block))");
}
