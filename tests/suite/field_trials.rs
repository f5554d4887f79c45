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
