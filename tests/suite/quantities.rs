//! `margins`, `estimate` and `calibrate` where R has no answer to compare with: by identities, and on bad input.

use crate::support::{Session, assert_close, cells, has_note, numbers};

/// Level `c` is all 0, `a` is 1 in 4 and `b` is 2 in 4.
fn separated() -> Session {
    Session::after(&[
        "data.frame(g = c('a','a','a','a','b','b','b','b','c','c','c','c'), y = c(1,0,0,0,1,1,0,0,0,0,0,0))",
        "m = glm(y ~ g, family = binomial)",
    ])
}

#[test]
fn a_separated_level_has_its_limit_and_the_others_their_errors() {
    let mut session = separated();
    let report = session.run("margins(m)");
    assert_close(&numbers(&report, "margins", "estimate"), &[0.25, -0.25], 1e-7);
    let of_two_shares = (0.25 * 0.75 / 4.0 + 0.25 / 4.0_f64).sqrt();
    assert_close(&numbers(&report, "margins", "std_error"), &[of_two_shares, f64::NAN], 1e-6);
    assert!(has_note(&report, "separation"));

    let report = session.run("estimate(m, b = exp(gb), c = exp(gc))");
    assert_close(&numbers(&report, "estimates", "estimate"), &[3.0, 0.0], 1e-7);
    assert!(numbers(&report, "estimates", "std_error")[1].is_nan() && has_note(&report, "no_standard_error"));
}

#[test]
fn a_slope_under_complete_separation_is_blank() {
    let mut session = Session::after(&["data.frame(x = c(1, 2, 3, 4, 5, 6), y = c(0, 0, 0, 1, 1, 1))"]);
    let report = session.run("margins(glm(y ~ x, family = binomial))");
    assert!(numbers(&report, "margins", "estimate")[0].is_nan());
}

#[test]
fn only_the_effects_that_need_an_empty_cell_are_blank() {
    let mut session = Session::open("warpbreaks.csv");
    session.run("filter(!(wool == 'B' & tension == 'M'))");
    for fit in ["lm(breaks ~ wool * tension)", "glm(breaks ~ wool * tension, family = poisson)"] {
        let report = session.run(&format!("margins({fit}, wool, by = tension)"));
        // The differences of the cells' means, for H, L and M.
        assert_close(&numbers(&report, "margins", "estimate"), &[-52.0 / 9.0, -147.0 / 9.0, f64::NAN], 1e-7);
        assert!(has_note(&report, "not_estimable"));
    }
}

#[test]
fn the_effects_of_an_additive_linear_model_are_its_coefficients() {
    let mut session = Session::open("mtcars");
    for (terms, contrasts) in [
        ("wt + relevel(factor(cyl), ref = '8') + am", vec!["slope", "4 - 8", "6 - 8", "1 - 0"]),
        ("I(hp > 150) + I(wt + 1e6)", vec!["TRUE - FALSE", "slope"]),
    ] {
        let fit = session.run(&format!("m = lm(mpg ~ {terms})"));
        let report = session.run("margins(m)");
        assert_eq!(cells(&report, "margins", "contrast"), contrasts);
        for field in ["estimate", "std_error", "conf_low"] {
            assert_close(&numbers(&report, "margins", field), &numbers(&fit, "coefficients", field)[1..], 1e-4);
        }
    }
}

#[test]
fn a_factors_effect_in_interactions_is_the_change_in_the_mean_prediction() {
    let mut session = Session::open("chickweight.csv");
    session.run("mutate(diet = factor(Diet), early = Time < 7)");
    for coding in ["contr.treatment", "contr.sum"] {
        session.run(&format!("m = lm(weight ~ poly(Time, 2) * diet * early, contrasts = list(diet = '{coding}'))"));
        let mean_at = |level: usize| {
            let report = session.clone().run(&format!("predict(m, mutate(diet = '{level}'))"));
            numbers(&report, "predictions", "fit").iter().sum::<f64>() / 578.0
        };
        let expected = [2, 3, 4].map(|level| mean_at(level) - mean_at(1));
        assert_close(&numbers(&session.run("margins(m, diet)"), "margins", "estimate"), &expected, 1e-8);
    }
}

#[test]
fn a_slope_leaves_out_a_jump_and_says_so() {
    let mut session = Session::open("cars");
    let fit = session.run("m = lm(dist ~ speed + ifelse(speed > 15, 1, 0))");
    let report = session.run("margins(m)");
    assert_close(&numbers(&report, "margins", "estimate"), &numbers(&fit, "coefficients", "estimate")[1..2], 1e-7);
    assert!(has_note(&report, "jumps"));
    assert!(has_note(&session.run("margins(lm(dist ~ sqrt(speed - 4)))"), "undefined"));
}

#[test]
fn averages_over_many_rows_are_those_of_the_rows_that_they_repeat() {
    let mut session = Session::after(&["data.frame(i = 1:9000)", "mutate(x = i %% 9, g = i %% 2, y = i %% 18 %% 5)"]);
    let ask = "margins(glm(y ~ poly(x, 2) * g, family = poisson))";
    let all = numbers(&session.run(ask), "margins", "estimate");
    session.run("filter(i <= 18)");
    assert_close(&all, &numbers(&session.run(ask), "margins", "estimate"), 1e-6);
}

#[test]
fn held_values_are_checked_against_the_data() {
    let mut session = Session::open("mtcars");
    session.run("m = lm(mpg ~ wt * log(hp) + factor(cyl))");
    let report = session.run("margins(m, wt, at = list(hp = c(100, 500)))");
    assert_eq!(cells(&report, "margins", "extrapolation"), [false, true]);
    assert!(has_note(&report, "extrapolation"));
    session.fails("margins(m, wt, at = list(cyl = 5))", &["level of cyl", "5"]);
    session.fails("margins(m, wt, at = list(hp = 0))", &["not finite at hp = 0"]);
    session.fails("margins(m, wt, at = list(qsec = 1))", &["predictor", "qsec"]);
    session.fails("margins(m, wt, at = 3)", &["by name"]);
    session.fails("margins(m, log(hp))", &["not a column"]);
    session.fails("margins(lm(mpg ~ wt + row()))", &["one row alone"]);
}

#[test]
fn a_ratio_warns_of_a_divisor_that_may_be_zero() {
    let mut session = Session::open("mtcars");
    session.run("m = lm(mpg ~ wt + drat)");
    assert!(has_note(&session.run("estimate(m, wt / drat)"), "uncertain_divisor"));
    assert!(!has_note(&session.run("estimate(m, drat / wt)"), "uncertain_divisor"));
    session.fails("estimate(m, r = wt / drt)", &["coefficient", "drt"]);
    session.fails("estimate(m)", &["no function"]);
}

#[test]
fn calibration_finds_each_crossing_and_no_pole() {
    let mut session = Session::after(&["data.frame(x = c(0, 1, 2, 3, 4, 5, 6), e = c(1, -1, -1, 0, 1, 1, -1))"]);
    // The errors are orthogonal to the quadratic, so the fit is 9 - (x - 3)^2.
    session.run("mutate(y = 9 - (x - 3)^2 + e / 10)");
    let report = session.run("calibrate(lm(y ~ poly(x, 2)), y = c(5, 20, -7))");
    assert_close(&numbers(&report, "calibration", "estimate"), &[1.0, 5.0, f64::NAN, -1.0, 7.0], 1e-9);
    assert!(["several_crossings", "not_reached", "extrapolation"].iter().all(|code| has_note(&report, code)));

    let report = Session::open("puromycin.csv").run("calibrate(nls(rate ~ Vm * conc / (K + conc)), y = c(185, 400))");
    assert!(numbers(&report, "calibration", "conf_high")[0].is_nan() && has_note(&report, "unbounded"));
    assert!(numbers(&report, "calibration", "estimate")[1].is_nan());
}

#[test]
fn calibration_names_what_it_cannot_solve() {
    let mut session = Session::open("mtcars");
    session.fails("calibrate(lm(mpg ~ wt + hp), y = 20)", &["several numbers", "wt"]);
    session.fails("calibrate(lm(mpg ~ factor(cyl)), y = 20)", &["no number"]);
    session.fails("calibrate(glm(am ~ wt, family = binomial), y = 50)", &["can be 50"]);
    session.fails("calibrate(lm(log(mpg) ~ wt), y = -1)", &["can be -1"]);
}

#[test]
fn each_member_of_a_set_answers() {
    let mut session = Session::open("mtcars");
    let fits = session.run("s = lm(mpg ~ wt, by = am)");
    let slopes: Vec<f64> = numbers(&fits, "coefficients", "estimate").into_iter().skip(1).step_by(2).collect();
    assert_close(&numbers(&session.run("margins(s)"), "margins", "estimate"), &slopes, 1e-9);
    assert_close(&numbers(&session.run("estimate(s, wt)"), "estimates", "estimate"), &slopes, 1e-9);
    assert_eq!(cells(&session.run("calibrate(s, y = 20)"), "calibration", "group"), ["0", "1"]);
    assert_eq!(cells(&session.run("bootstrap(s, resamples = 5)"), "coefficients", "group"), ["0", "0", "1", "1"]);
}

#[test]
fn the_effects_of_many_levels_are_those_of_a_pass_for_each() {
    let mut session = Session::open("chickweight.csv");
    session.run("mutate(g = paste('c', Chick), none = '')");
    for family in ["binomial", "binomial(link = 'probit')", "binomial(link = 'cloglog')", "poisson"] {
        let left = if family == "poisson" { "weight" } else { "cbind(weight, 400 - weight)" };
        // A factor that is made from two columns is worked out at each level.
        let [quick, slow] = ["g", "paste(g, none)"]
            .map(|term| session.run(&format!("margins(glm({left} ~ Time + {term}, family = {family}), g)")));
        for field in ["estimate", "std_error"] {
            assert_close(&numbers(&quick, "margins", field), &numbers(&slow, "margins", field), 1e-7);
        }
    }
}

#[test]
fn an_odds_ratio_is_given_the_interval_of_its_logarithm() {
    let report = separated().run("estimate(m, ratio = exp(gb))");
    // log(3) ± 1.96 sqrt(1 + 1/3 + 1/2 + 1/2), taken back.
    let notes = report["notes"].to_string();
    assert!(has_note(&report, "never_zero") && notes.contains("0.1503 to 59.89"), "{notes}");
}

#[test]
fn calibration_in_an_empty_cell_is_not_estimable() {
    let mut session = Session::open("mtcars");
    let report = session.run("calibrate(lm(mpg ~ wt + factor(cyl) * factor(vs)), y = 20, at = list(cyl = 8, vs = 1))");
    assert!(has_note(&report, "not_estimable") && !has_note(&report, "not_reached"));
}

#[test]
fn a_summary_in_at_is_of_the_data_of_the_fit_or_of_the_whole_set() {
    let mut session = Session::open("mtcars");
    session.run("m = lm(mpg ~ factor(vs) * wt)");
    session.run("set = update(m, by = am)");
    session.run("filter(wt > 3)");
    for (verb, table) in [("means", "means"), ("means_table", "cells"), ("margins", "margins")] {
        for fit in ["m", "set"] {
            let [got, expected] = ["mean(wt)", "3.21725"].map(|value| {
                numbers(&session.run(&format!("{verb}({fit}, vs, at = list(wt = {value}))")), table, "estimate")
            });
            assert_close(&got, &expected, 1e-10);
        }
    }
}
