//! Nonlinear fits and growth curves, beyond the reference cases.

use proptest::prelude::*;

use crate::support::{Session, assert_close, cells, has_note, normals, numbers, seeded, stat, vector};

proptest! {
    #![proptest_config(seeded(24))]

    /// Whatever the units, a search finds a sum of squares no worse than that of the true curve.
    #[test]
    fn a_start_is_found_in_any_units(seed: u64, which in 0..6_usize, x_power in -4..5_i32, y_power in -6..7_i32) {
        let (formula, truth) = [
            ("SSlogis(x, Asym, xmid, scal)", "3 / (1 + exp((18 - k) / 4))"),
            ("SSfpl(x, A, B, xmid, scal)", "3 - 2 / (1 + exp((25 - k) / 3))"),
            ("SSasymp(x, Asym, R0, lrc)", "2 - 1.5 * exp(-k / 9)"),
            ("SSmicmen(x, Vm, K)", "4 * k / (7 + k)"),
            ("a * exp(-((x - m) / s)^2) + b", "2 * exp(-((k - 23) / 5)^2) + 1"),
            ("a + b * pmin(x, knot)", "1 + pmin(k, 22.5) / 10"),
        ][which];
        let mut session = Session::after(&[&format!("data.frame(k = 1:40, e = {} / 20)", vector(&normals(seed, 40)))]);
        session.run(&format!("mutate(x = k * 10^{x_power}, y = ({truth} + e) * 10^{y_power})"));
        let rss = stat(&session.run(&format!("nls(y ~ {formula})")), "rss");
        let at_truth = session.value(&format!("sum((e * 10^{y_power})^2)"));
        prop_assert!(rss <= at_truth);
    }
}

#[test]
fn the_trace_of_a_searched_fit_runs_from_the_start_that_won() {
    let fit = Session::open("cars").run("nls(dist ~ a * speed^b)");
    let trace = numbers(&fit, "trace", "rss");
    assert!(trace.len() > 1 && trace[0] > stat(&fit, "rss"));
    assert_close(&trace[trace.len() - 1..], &[stat(&fit, "rss")], 1e-12);
}

#[test]
fn a_linear_curve_is_the_linear_model() {
    let mut session = Session::open("cars");
    let linear = session.run("lm(dist ~ speed, weights = speed)");
    let nonlinear = session.run("nls(dist ~ a + b * speed, weights = speed)");
    assert_close(
        &numbers(&nonlinear, "coefficients", "std_error"),
        &numbers(&linear, "coefficients", "std_error"),
        1e-9,
    );
    assert_close(
        &numbers(&session.run("confint(m2)"), "intervals", "conf_low"),
        &numbers(&linear, "coefficients", "conf_low"),
        1e-6,
    );
    assert_close(
        &[stat(&session.run("cv(m2, folds = 'loo')"), "rmse")],
        &[stat(&session.run("cv(m1, folds = 'loo')"), "rmse")],
        1e-8,
    );
    session.run("plot(m2, which = 1:6)");
    session.run("check(m2)");
}

#[test]
fn a_start_that_leads_nowhere_is_replaced_and_said() {
    let mut session = Session::open("puromycin.csv");
    let best = stat(&session.run("nls(rate ~ a * (1 - exp(-b * conc)), start = list(a = 200, b = 10))"), "rss");
    let report = session.run("nls(rate ~ a * (1 - exp(-b * conc)), start = list(a = 1, b = 1e6))");
    assert!(has_note(&report, "start_searched"));
    assert_close(&[stat(&report, "rss")], &[best], 1e-9);
}

#[test]
fn bad_curves_are_named() {
    let mut session = Session::open("puromycin.csv");
    session.fails("nls(rate ~ Vm * conc / (K + cnoc), start = list(Vm = 200, K = 0.1))", &["`cnoc`", "`conc`"]);
    session.fails("nls(rate ~ Vm * cnoc / (K + cnoc))", &["no column", "Vm", "`conc`"]);
    session.fails("nls(rate ~ a * b * conc)", &["a, b cannot be told apart"]);
    session.fails("nls(rate ~ Vm * conc, start = list(Vm = 1), lower = list(Vm = 5))", &["Vm", "outside"]);
    session.fails("nls(rate ~ a * log(conc - b), start = list(a = 1, b = 0.5))", &["undefined", "b = 0.5", "row 1"]);
    session.run("data.frame(x = 1:8, y = c(1, 2.1, 2.9, 4.1, 5, 6.1, 6.9, 8.2))");
    // A straight line is the limit of this curve, which no finite parameters reach.
    session.fails("nls(y ~ a * x / (b^2 + x))", &[]);
}

#[test]
fn a_name_that_differs_from_a_column_in_case_is_a_parameter() {
    let mut session = Session::after(&["data.frame(k = 1:5, y = c(2.1, 3.9, 6.2, 8, 9.9))"]);
    assert_eq!(cells(&session.run("nls(y ~ K * k)"), "coefficients", "term"), ["K"]);
}

#[test]
fn growth_does_not_depend_on_percent_or_on_where_time_starts() {
    let mut session = Session::open("disease_progress");
    let plain = session.run("growth(prop ~ dai)");
    session.run("mutate(percent = 100 * prop, day = dai + 19000)");
    let moved = session.run("growth(percent ~ day)");
    assert!(has_note(&moved, "percent") && has_note(&moved, "time_origin"));
    assert_close(&numbers(&moved, "models", "rate"), &numbers(&plain, "models", "rate"), 1e-6);
    let later: Vec<f64> = numbers(&plain, "models", "t50_high").iter().map(|time| time + 19_000.0).collect();
    assert_close(&numbers(&moved, "models", "t50_high"), &later, 1e-8);
}

/// For the logistic, the time to 50% is a parameter of `SSlogis`, whose own interval it must have.
#[test]
fn the_time_to_half_has_the_interval_of_the_midpoint() {
    let mut session =
        Session::after(&["data.frame(dai = 1:14 * 7)", "mutate(prop = 0.6 * plogis((dai - 40) / 8) + sin(dai) / 100)"]);
    let growth = session.run("growth(prop ~ dai, models = 'logistic', max = 'fit')");
    let direct = session.run("nls(prop ~ SSlogis(dai, K, xmid, s))");
    assert_close(&numbers(&growth, "models", "t50_low"), &numbers(&direct, "coefficients", "conf_low")[1..2], 1e-6);
}

#[test]
fn an_epidemic_that_levels_off_early_is_noticed() {
    let mut session =
        Session::after(&["data.frame(t = 1:14 * 7)", "mutate(y = 0.4 * plogis((t - 40) / 8) + sin(t) / 100)"]);
    let report = session.run("growth(y ~ t)");
    let note = report["notes"].as_array().unwrap().iter().find(|note| note["code"] == "curve_misfit").unwrap();
    let mended = session.run(note["remedy"].as_str().unwrap());
    assert!(!has_note(&mended, "curve_misfit"));
    assert_close(&numbers(&mended, "models", "max")[2..3], &[0.4], 0.02);
    assert!(!has_note(
        &Session::open("disease_progress").run("growth(prop ~ dai, models = 'logistic')"),
        "curve_misfit"
    ));
}

#[test]
fn each_group_has_its_own_curves() {
    let mut session = Session::after(&[
        "data.frame(k = 0:23, plot = c('A', 'B'))",
        "mutate(t = k %/% 2, y = plogis(t * ifelse(plot == 'A', 0.6, 0.9) - 4))",
    ]);
    session.run("g = growth(y ~ t, models = c('logistic', 'gompertz'), by = plot)");
    assert_close(&[session.value("coef(g$B.logistic, 'rate')")], &[0.9], 1e-8);
    session.fails("step(g)", &["g$A.logistic"]);
}

/// The values are those of R's `nls`, from a good start.
#[test]
fn a_curve_in_log_dose_takes_dose_zero() {
    let mut session = Session::after(&[
        "data.frame(k = 1:12, dose = c(0, 30, 100, 300, 1000, 3000))",
        "mutate(y = 5 + 90 / (1 + (dose / 400)^1.5) + 2 * sin(k))",
    ]);
    let fit = session.run("m = nls(y ~ low + (high - low) / (1 + exp(b * (log(dose) - log(ed)))))");
    assert_close(&numbers(&fit, "coefficients", "estimate"), &[4.698365, 96.674594, 1.529145, 371.6327], 1e-5);
    let control = session.run("predict(m, data.frame(dose = 0))");
    assert_close(&numbers(&control, "predictions", "fit"), &[96.674594], 1e-6);
    assert_close(&numbers(&control, "predictions", "se_fit"), &[0.1849351], 1e-4);
    assert!(numbers(&session.run("confint(m)"), "intervals", "conf_low").iter().all(|limit| limit.is_finite()));
    for question in ["plot(m, 'fit')", "check(m)", "cv(m)", "nls(y ~ SSfpl(log(dose), A, B, xmid, scal))"] {
        session.run(question);
    }
    session.fails("nls(y ~ a + b * log(dose))", &["`log(dose)` is infinite", "row 1"]);
    session.fails("nls(y ~ a / (1 + exp(log(dose - 1) - b)))", &["undefined", "row 1"]);
}

#[test]
fn growth_gives_no_area_for_a_shorter_span() {
    let mut session = Session::after(&[
        "data.frame(k = 0:11, plot = c('A', 'B'))",
        "mutate(t = k %/% 2, y = ifelse(k == 11, NA, 0.1 + t / 10 + (t == 2) / 100))",
    ]);
    let both = session.run("growth(y ~ t, models = 'logistic', by = plot)");
    assert!(has_note(&both, "audpc_span"));
    assert_close(&numbers(&both, "epidemics", "audpc"), &[1.76, f64::NAN], 1e-12);
    let shared = session.run("growth(y ~ t, models = 'logistic', by = plot, subset = t < 5)");
    assert_close(&numbers(&shared, "epidemics", "audpc"), &[1.21, 1.21], 1e-12);
    assert!(stat(&session.run("growth(y ~ t, models = 'logistic', subset = plot == 'B')"), "audpc").is_nan());
}

#[test]
fn a_fitted_maximum_stays_on_the_scale_of_the_response() {
    let mut session = Session::after(&["data.frame(t = 1:12)", "mutate(y = 0.01 * exp(t / 4) + sin(t) / 1000)"]);
    for (response, top) in [("y", 1.0), ("I(100 * y)", 100.0)] {
        let report = session.run(&format!("growth({response} ~ t, models = 'monomolecular', max = 'fit')"));
        assert!(has_note(&report, "at_bound") && numbers(&report, "models", "rate")[0] > 0.0);
        assert_eq!(numbers(&report, "models", "max"), [top]);
    }
    session.fails("growth(I(0.5 - y) ~ t, models = 'logistic', max = 'fit')", &[]);
    session.run("mutate(count = 400 * plogis(t - 6))");
    assert_close(
        &numbers(&session.run("growth(count ~ t, models = 'logistic', max = 'fit')"), "models", "max"),
        &[400.0],
        1e-6,
    );
}

#[test]
fn a_mistyped_proportion_is_named() {
    let mut session = Session::open("disease_progress");
    session.run("mutate(prop = ifelse(row() == 4, 1.6, prop))");
    session.fails("growth(prop ~ dai)", &["row 4", "1.6"]);
    session.fails("growth(prop ~ dai, max = 'fit')", &["row 4", "1.6"]);
    assert!(!has_note(&session.run("growth(prop ~ dai, exclude = 4)"), "percent"));
}

#[test]
fn a_curve_through_every_score_is_not_ranked() {
    let mut session = Session::after(&["data.frame(t = c(5, 10, 20), y = c(0.05, 0.3, 0.8))"]);
    let report = session.run("growth(y ~ t)");
    assert!(has_note(&report, "curve_failed") && report["stats"]["best"] != "weibull");
}

const BY_STATE: &str = "m = nls(rate ~ top * conc / (k[state] + conc)";

#[test]
fn a_parameter_for_each_level_takes_any_form_of_start() {
    let mut session = Session::open("puromycin.csv");
    let starts =
        ["", ", start = list(top = 200, k = 0.1)", ", start = list(top = 200, k = c(0.05, 0.1)), lower = list(k = 0)"];
    for start in starts {
        // R's nls.
        let expected = [194.103514393962, 0.0480142331771029, 0.0886533230722632];
        assert_close(
            &numbers(&session.run(&format!("{BY_STATE}{start})")), "coefficients", "estimate"),
            &expected,
            1e-4,
        );
        assert_close(&numbers(&session.run("update(m, level = 0.9)"), "coefficients", "estimate"), &expected, 1e-4);
    }
    let ratio = session.run("estimate(m, k[treated] / k[untreated])");
    assert_close(&numbers(&ratio, "estimates", "estimate"), &[0.0480142331771029 / 0.0886533230722632], 1e-4);
    assert!(
        numbers(&session.run("bootstrap(m, resamples = 8)"), "coefficients", "std_error").iter().all(|&own| own > 0.0)
    );
    session.fails("predict(m, data.frame(conc = 1, state = 'boiled'))", &["no parameter", "boiled"]);
    session.fails(&format!("{BY_STATE}, start = list(top = 200, k = c(1, 2, 3)))"), &["3 values", "2 levels"]);
    session.fails("nls(rate ~ k * conc / (k[state] + conc))", &["the same parameter"]);
}

#[test]
fn levels_that_share_nothing_are_fitted_as_if_apart_and_an_empty_one_has_no_parameter() {
    let mut session = Session::open("dnase.csv");
    let joint = session.run("nls(density ~ SSlogis(log(conc), top[Run], middle[Run], scale[Run]), subset = Run != 3)");
    let apart = session.run("nls(density ~ SSlogis(log(conc), top, middle, scale), by = Run, subset = Run != 3)");
    let rss = numbers(&apart, "fits", "rss")[..10].iter().sum();
    assert_close(&[stat(&joint, "rss")], &[rss], 1e-8);
    assert_eq!(numbers(&joint, "coefficients", "estimate").len(), 30);
}
