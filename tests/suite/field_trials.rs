//! Adjusting a trial and planning the next. The bundled trial is simulated, with outliers in rows 41 and 210.

use std::collections::HashMap;

use crate::support::{Session, assert_close, cells, has_note, numbers, stat};

const ADJUST: &str = "field(log(yield) ~ entry, coords = ~ row + column, by = field";

#[test]
fn both_methods_find_the_outliers_and_split_every_plot() {
    let mut session = Session::open("trial");
    let adjusted = ["reml", "iterate"].map(|method| {
        let report = session.run(&format!("{ADJUST}, method = \"{method}\")"));
        assert_eq!(numbers(&report, "outliers", "row"), [41.0, 210.0], "{method}");
        assert_eq!([stat(&report, "n"), stat(&report, "n_dropped")], [286.0, 2.0]);
        let [observed, own, location, residual, multiplier] =
            ["observed", "type", "location", "residual", "location_multiplier"]
                .map(|name| numbers(&report, "plots", name));
        let sums: Vec<f64> = (0..own.len()).map(|plot| own[plot] + location[plot] + residual[plot]).collect();
        assert_close(&sums, &observed, 1e-12);
        assert_close(&multiplier, &location.iter().map(|location| location.exp()).collect::<Vec<_>>(), 1e-9);
        assert_close(&[stat(&report, "sse")], &[residual.iter().map(|e| e * e).sum()], 1e-12);
        assert!(stat(&report, "f_after") > 5.0 * stat(&report, "f_before"));
        own
    });
    assert_close(&adjusted[0], &adjusted[1], 0.06);
}

#[test]
fn options_keep_outliers_reverse_the_ranking_and_survive_update() {
    let mut session = Session::open("trial");
    let high = cells(&session.run(&format!("m = {ADJUST}, outliers = FALSE, structures = 2)")), "entries", "entry");
    let low = session.run("update(m, best = \"low\")");
    assert!(!has_note(&low, "outliers"));
    let compared = Session::after(&["dataset(\"trial\")"])
        .run(&format!("compare(lm(yield ~ entry + block), {ADJUST}, outliers = FALSE))"));
    let rmse = numbers(&compared, "comparison", "rmse");
    assert!(has_note(&compared, "refitted_ml") && rmse[1] < rmse[0], "the fit includes each plot's location");
    assert!(cells(&low, "entries", "entry").iter().eq(high.iter().rev()));
    session.run(&format!("{ADJUST}, method = \"iterate\", folds = 10, lambda = 0.5)"));
    session.fails(&format!("{ADJUST}, method = \"iterate\", max_iter = 3)"), &["did not settle"]);
    session.fails(&format!("{ADJUST}, lambda = 0.5)"), &["iterate"]);
}

#[test]
fn plots_in_one_place_and_entries_apart_are_named() {
    let mut session = Session::open("trial");
    session.fails("field(yield ~ entry, coords = ~ row + column)", &["rows 1, 97", "one place", "row = 1"]);
    session.run("mutate(entry = ifelse(field == \"North\", paste0(\"N\", entry), entry))");
    session.fails(&format!("{ADJUST})"), &["no field connects", "NG01", "North"]);
}

#[test]
fn a_layout_shares_the_plots_evenly_beats_chance_and_replays() {
    let mut session = Session::open("trial");
    let model = "model = vgm(\"exponential\", psill = 1, range = 2, nugget = 0.3)";
    let plan = session.run(&format!("layout(entries = 12, rows = 8, columns = 6, {model})"));
    let mut counts = HashMap::new();
    cells(&plan, "layout", "entry").iter().for_each(|entry| *counts.entry(entry.to_string()).or_insert(0) += 1);
    assert!(counts.len() == 12 && counts.values().all(|&count| count == 4));
    // Plain descent, written apart with numpy, reaches 0.35078.
    assert!(stat(&plan, "variance") < 1.01 * 0.35078 && stat(&plan, "variance_random") > 0.38);
    let journalled = session.0.journal().last().unwrap().to_string();
    assert!(journalled.contains("seed = "));
    assert_eq!(session.run(&journalled)["tables"], plan["tables"]);
    session.fails(
        &format!("layout(entries = c(\"a\", \"b\", \"c\"), rows = 1, columns = 2, {model})"),
        &["cannot hold 3"],
    );
}

#[test]
fn without_correlation_a_difference_has_its_textbook_variance() {
    let statement =
        "layout(entries = 5, rows = 4, columns = 5, model = vgm(\"spherical\", psill = 2, range = 0.5, nugget = 1))";
    assert_close(&[stat(&Session::default().run(statement), "variance")], &[2.0 * 3.0 / 4.0], 1e-12);
}

const AR1: &str = "field(yield ~ entry, coords = ~ row + column, model = 'ar1'";

#[test]
fn an_autoregression_finds_the_outliers_and_splits_every_plot() {
    let mut session = Session::open("trial");
    for option in ["model = 'ar1'", "model = 'ar1', random = TRUE", "random = TRUE"] {
        let report = session.run(&format!("m = {ADJUST}, {option})"));
        assert_eq!(numbers(&report, "outliers", "row"), [41.0, 210.0], "{option}");
        // What the entry and the location leave of a plot is what its prediction leaves.
        let [observed, residual] = ["observed", "residual"].map(|name| numbers(&report, "plots", name));
        let fitted: Vec<f64> = observed.iter().zip(residual).map(|(observed, residual)| observed - residual).collect();
        let predicted = session.run("predict(m, drop_na(yield))");
        assert_close(&numbers(&predicted, "predictions", "fit"), &fitted, 1e-6);
    }
}

#[test]
fn a_trial_agrees_with_its_means_and_its_blups() {
    let mut session = Session::open("model_lattice.csv");
    let fixed = session.run(&format!("m = {AR1})"));
    let means = session.run("means(m, entry, best = 'high')");
    assert_close(&numbers(&means, "means", "estimate"), &numbers(&fixed, "entries", "adjusted"), 1e-8);
    assert_close(&numbers(&means, "means", "std_error"), &numbers(&fixed, "entries", "std_error"), 1e-8);
    assert_close(
        &["sed", "cv_percent"].map(|name| stat(&means, name)),
        &["sed", "cv_percent"].map(|name| stat(&fixed, name)),
        1e-8,
    );
    session.fails("heritability(m)", &["no random term", "random = TRUE"]);

    let random = session.run("m = update(m, random = TRUE)");
    let blups = session.run("heritability(m, entry)");
    assert_close(&numbers(&blups, "blups", "mean"), &numbers(&random, "entries", "adjusted"), 1e-8);
    assert_close(&numbers(&blups, "blups", "std_error"), &numbers(&random, "entries", "std_error"), 1e-8);
    assert_close(&[stat(&blups, "heritability")], &[stat(&random, "heritability")], 1e-8);
    session.fails("means(m, entry)", &["random entries", "heritability()"]);
}

#[test]
fn in_a_balanced_trial_the_heritability_is_that_of_an_entry_mean() {
    let mut session = Session::open("wheat2");
    let f = numbers(&session.run("anova(lm(yield ~ variety + factor(Block)))"), "anova", "statistic")[1];
    session.run("m = lmer(yield ~ variety + (1 | Block))");
    assert_close(&[stat(&session.run("heritability(m)"), "heritability")], &[1.0 - 1.0 / f], 1e-4);
    session.fails("heritability(m, variety)", &["no random term", "Block"]);
    // The varieties' F is below 1.
    let none = session.run("heritability(lmer(yield ~ factor(Block) + (1 | variety)))");
    assert!(stat(&none, "heritability") == 0.0 && has_note(&none, "singular"));
}

#[test]
fn checks_are_named_and_measured_on_the_scale_of_the_trait() {
    let mut session = Session::open("trial");
    let report = session.run(&format!("{ADJUST}, model = 'ar1', checks = c('G01', 'G02'))"));
    let [original, percents] = ["adjusted_original", "percent_of_checks"].map(|name| numbers(&report, "entries", name));
    let marks = cells(&report, "entries", "check");
    let product: f64 = original.iter().zip(marks).filter(|(_, mark)| mark == "check").map(|(value, _)| value).product();
    assert_close(&percents, &original.iter().map(|value| 100.0 * value / product.sqrt()).collect::<Vec<_>>(), 1e-9);
    session.fails(&format!("{ADJUST}, checks = 'G1')"), &["checks", "no entry `G1`"]);
}

#[test]
fn an_autoregression_refuses_what_it_cannot_fit() {
    let mut session = Session::open("trial");
    session.fails(&format!("{AR1})"), &["rows 1, 97", "one place"]);
    session.fails(&format!("{AR1}, by = field, method = 'iterate')"), &["ar1", "iterate"]);
    session.fails("field(yield ~ entry, coords = ~ sin(row()) + cos(row()), model = 'ar1')", &["scattered"]);
    session.fails(
        "spatial(yield ~ field + (1 | field), coords = ~ row + column, by = field)",
        &["`field` an effect already"],
    );
}

#[test]
fn a_layout_takes_the_covariance_of_an_autoregression() {
    let mut session = Session::open("model_lattice.csv");
    let fit = session.run(&format!("m = {AR1})"));
    let [nugget, sill, of_rows, of_columns] =
        ["nugget", "sill", "row_variance", "column_variance"].map(|name| numbers(&fit, "fields", name)[0]);
    for (shape, rho, lines) in
        [("rows = 2, columns = 1", "rho_1", of_rows), ("rows = 1, columns = 2", "rho_2", of_columns)]
    {
        let plan = session.run(&format!("layout(entries = 2, {shape}, seed = 1)"));
        assert_close(&[stat(&plan, "variance")], &[2.0 * (nugget + lines + sill * (1.0 - stat(&fit, rho)))], 1e-8);
    }
}

#[test]
fn entries_with_no_variance_are_not_ranked() {
    let mut session = Session::open("model_lattice.csv");
    // Each entry's mean is taken off, which leaves less among them than chance would.
    session.run("mutate(noise = sin(row()^2))");
    session.run("mutate(yield = noise - mean(noise), by = entry)");
    for model in ["exponential", "ar1"] {
        let report =
            session.run(&format!("field(yield ~ entry, coords = ~ row + column, random = TRUE, model = '{model}')"));
        assert!(stat(&report, "heritability") == 0.0 && has_note(&report, "singular"), "{model}");
    }
}

#[test]
fn entries_that_are_numbers_have_means() {
    let mut session = Session::open("model_lattice.csv");
    let fit = |entry: &str| format!("means(field(yield ~ {entry}, coords = ~ row + column), {entry})");
    let named = session.run(&fit("entry"));
    session.run("mutate(code = 100 + parse_number(entry))");
    let numbered = session.run(&fit("code"));
    assert_close(&numbers(&numbered, "means", "estimate"), &numbers(&named, "means", "estimate"), 1e-6);
}
