//! Dose-response curves beyond the reference cases: awkward groups, counts, weights, drc's spelling, and the view.

use serde_json::Value;

use crate::support::{Session, assert_close, cells, has_note, numbers, stat, vector};

const DOSES: [f64; 12] = [0.0, 0.0, 0.1, 0.1, 0.3, 0.3, 1.0, 1.0, 3.0, 3.0, 10.0, 10.0];

fn cell(report: &Value, group: &str, field: &str) -> Value {
    let row = cells(report, "curves", "group").iter().position(|own| own == group).unwrap();
    cells(report, "curves", field).swap_remove(row)
}

#[test]
fn each_awkward_group_is_marked_or_named_and_the_others_fit() {
    type Curve = fn(f64) -> f64;
    let curves: [(&str, Curve); 6] = [
        ("sound", |dose| 100.0 / (1.0 + dose / 0.7)),
        ("beyond", |dose| 100.0 / (1.0 + dose / 20.0)),
        ("step", |dose| if dose < 2.0 { 100.0 } else { 0.0 }),
        ("flat", |_| 100.0),
        ("killed", |dose| if dose == 0.0 { 100.0 } else { 0.0 }),
        ("few", |dose| if dose < 0.2 { 100.0 - 100.0 * dose } else { f64::NAN }),
    ];
    // Replicates lie evenly about each curve, which is then the least-squares one.
    let y = curves.iter().flat_map(|(_, curve)| (0..12).map(|row| curve(DOSES[row]) + [-1.0, 1.0][row % 2]));
    let y = vector(&Vec::from_iter(y)).replace("NaN", "NA");
    let names = curves.map(|(name, _)| format!("'{name}'")).join(", ");
    let data = format!("data.frame(g = rep(c({names}), each = 12), dose = rep({}, 6), y = {y})", vector(&DOSES));
    let mut session = Session::after(&[&data]);
    let report = session.run("dose_response(y ~ dose, by = g, lower = 0, control = 'sound')");
    assert_close(&numbers(&report, "curves", "ed")[..2], &[0.7, 20.0], 1e-6);
    assert_close(&numbers(&report, "ratios", "estimate"), &[20.0 / 0.7], 1e-6);
    assert_eq!(cell(&report, "beyond", "remark"), "> 10");
    for (group, reason) in [
        ("step", "between doses 1 and 3"),
        ("flat", "no clear response"),
        ("killed", "between doses 0 and 0.1"),
        ("few", "too few doses"),
    ] {
        assert!(cell(&report, group, "ed").is_null());
        assert!(cell(&report, group, "failure").as_str().unwrap().contains(reason), "{report}");
    }
    assert!(has_note(&session.run("dose_response(y ~ dose, by = g, control = 'flat')"), "no_ratios"));
    assert!(has_note(&session.run("dose_response(I(y + 500) ~ dose, subset = g == 'sound')"), "small_effect"));
    session.fails("dose_response(y ~ dose, subset = g == 'step' & dose < 5)", &["not levelled off"]);
    session.fails("dose_response(y ~ dose, by = g, control = 'sond')", &["sond"]);
    session.fails("dose_response(y ~ ifelse(row() == 15, -1, dose), by = g)", &["negative", "row 15"]);
    session.fails("dose_response(y ~ log(dose))", &["logarithm"]);
}

#[test]
fn counts_give_the_logistic_regression_on_log_dose_and_allow_for_deaths_at_dose_zero() {
    let mut session = Session::open("model_larvae.csv");
    session.run("filter(strain == 'lab')");
    let curve = session.run("dose_response(cbind(dead, alive) ~ dose)");
    let line = session.run("glm(cbind(dead, alive) ~ log(dose), family = binomial, subset = dose > 0)");
    assert_close(&[stat(&curve, "loglik")], &[stat(&line, "loglik")], 1e-9);
    session.fails("dose_response(cbind(0 * dead, dead + alive) ~ dose)", &["none respond"]);
    session.fails("dose_response(cbind(dead + alive, 0 * dead) ~ dose)", &["all respond"]);

    session.run("mutate(n = dead + alive, dead = ifelse(dose == 0, row_number() + 1, dead))");
    let natural = session.run("dose_response(cbind(dead, n - dead) ~ dose)");
    assert!(has_note(&natural, "natural_response"));
    // R's nlminb on the likelihood.
    assert_close(&numbers(&natural, "coefficients", "estimate"), &[-2.49214785, 0.09260066, 0.59053754], 1e-5);
    assert_close(&[stat(&natural, "loglik")], &[-22.1742921], 1e-8);
}

#[test]
fn drm_gives_the_coefficients_of_drc_or_offers_a_statement() {
    let mut session = Session::open("model_ryegrass.csv");
    session.run("mutate(w = rep(1:3, 8))");
    let report = session.run("drm(rootl ~ conc, weights = w, fct = LL.4())");
    for (field, expected) in [("slope", 2.3278954), ("lower", 0.3414979), ("upper", 7.9448911), ("ed", 3.2337145)] {
        assert_close(&numbers(&report, "curves", field), &[expected], 1e-4);
    }
    let pasted = session.run("drm(rootl ~ conc, fct = W1.3(fixed = c(NA, 8, NA)))");
    let own = session.run("dose_response(rootl ~ conc, model = 'weibull', lower = 0, upper = 8)");
    assert_eq!(pasted["tables"], own["tables"]);
    session.fails("drm(rootl ~ conc, fct = BC.5())", &["BC.5", "dose_response(rootl ~ conc)"]);
}

#[test]
fn the_effective_dose_has_its_share_of_the_effect_whichever_way_the_curve_runs() {
    let mut session = Session::open("model_uptake.csv");
    for (response, model) in [("uptake", "weibull"), ("-uptake", "weibull"), ("-uptake", "loglogistic")] {
        let report = session.run(&format!("m = dose_response(I({response}) ~ dose, model = '{model}', ed = 20)"));
        let doses = vector(&[0.0, numbers(&report, "curves", "ed")[0], 1e200]);
        let fit = numbers(&session.run(&format!("predict(m, data.frame(dose = {doses}))")), "predictions", "fit");
        assert_close(&[(fit[1] - fit[0]) / (fit[2] - fit[0])], &[0.2], 1e-9);
    }
}

#[test]
fn a_response_that_keeps_rising_is_not_called_complete_at_the_lowest_dose() {
    let mut session = Session::open("dnase.csv");
    session.fails("dose_response(log(density) ~ conc, weights = 1 / density)", &["most of the effect lies below"]);
}

#[test]
fn groups_with_no_row_in_common_are_not_offered_common_rows() {
    let mut session = Session::after(&["dataset('isolates')", "assay = dose_response(growth ~ dose, by = isolate)"]);
    let report = session.run("compare(assay$F02, assay$F04)");
    assert!(has_note(&report, "different_rows") && !report.to_string().contains("common_rows"), "{report}");
}
