//! Adjusted means: their adjustments, chosen values, contrasts, precision and table. The numbers are emmeans'.

use serde_json::Value;

use crate::support::{Session, assert_close, cells, has_note, numbers, stat};

fn fitted(data: &str, fit: &str) -> Session {
    let mut session = Session::open(data);
    session.run(&format!("m = {fit}"));
    session
}

fn exported(session: &mut Session, statement: &str, ending: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join(format!("out.{ending}"));
    session.run(&format!("export({statement}, {file:?})"));
    std::fs::read_to_string(file).unwrap()
}

#[test]
fn an_offsets_column_gives_rates_and_ratios_have_their_own_limits() {
    let mut session =
        fitted("ships.csv", "glm(incidents ~ type + year + offset(log(service)), poisson, subset = service > 0)");
    let report = session.run("means(m, type, at = list(year = 70, service = 1000))");
    assert_close(&numbers(&report, "means", "estimate_original")[..2], &[4.3714639607, 2.5005967204], 1e-7);
    assert_close(&numbers(&report, "means", "conf_low_original")[..2], &[3.2295862512, 2.1182153473], 1e-6);
    assert_close(&numbers(&report, "pairs", "ratio_low")[..2], &[1.07457559626, 0.76510615167], 1e-6);
    assert_close(&numbers(&report, "pairs", "conf_high")[..1], &[2.8439995065_f64.ln()], 1e-6);
    assert!(stat(&report, "cv_percent").is_nan() && !has_note(&report, "extrapolation"));
    let doubled = session.run("means(m, service, at = list(service = c(2000, 1000)))");
    assert_close(&numbers(&doubled, "pairs", "rate_ratio"), &[2.0], 1e-12);
    let straight = session.run("means(m, year, at = list(year = c(60, 65, 75)), contrasts = 'poly')");
    assert!(numbers(&straight, "contrasts", "p_value")[1].is_nan() && has_note(&straight, "fixed_contrast"));
}

#[test]
fn a_weighted_fit_of_a_logarithm_says_what_its_figures_are_of() {
    let mut session = fitted("mtcars", "lm(log(mpg) ~ factor(cyl) + wt, weights = hp)");
    let question = "means(m, cyl, at = list(wt = c(2, 4.5)), adjust = 'sidak')";
    let report = session.run(question);
    assert_close(&numbers(&report, "means", "estimate"), &[3.0973266608, 2.9545397334, 2.8115429386], 1e-9);
    assert_close(&numbers(&report, "pairs", "p_value"), &[0.1803611085666, 0.0031923260629, 0.0965737952939], 1e-8);
    assert_close(&numbers(&report, "pairs", "conf_low"), &[-0.045329745765, 0.086972673336, -0.019170890120], 1e-8);
    let figures = ["sed", "lsd", "cv_percent"].map(|name| stat(&report, name));
    assert_close(&figures, &[0.072084867249, 0.147659156889, 49.287091381062], 1e-9);
    let text = exported(&mut session, question, "txt");
    assert!(text.contains("CV% at weight 1") && text.contains("scale log(mpg)"), "{text}");
}

#[test]
fn robust_errors_reach_contrasts_and_comparisons_with_a_control() {
    let mut session = fitted("mtcars", "lm(mpg ~ factor(cyl) + wt, vcov = 'HC3')");
    let report = session.run("means(m, cyl, control = 4, adjust = 'holm', contrasts = 'poly')");
    assert_close(&numbers(&report, "contrasts", "estimate"), &[-6.0708596805, 2.4403051235], 1e-9);
    assert_close(&numbers(&report, "contrasts", "p_value"), &[0.00076335299187, 0.12531130812799], 1e-8);
    assert_close(&numbers(&report, "pairs", "p_value"), &[0.0026355954201, 0.0015267059837], 1e-8);
    assert_close(&numbers(&report, "pairs", "conf_high"), &[-1.2019633512, -2.2630991868], 1e-8);
}

#[test]
fn limits_reach_zero_at_the_level_of_the_p_value() {
    let mut session = fitted("chickwts.csv", "lm(weight ~ feed)");
    for how in ["adjust = 'tukey'", "control = 'linseed'", "adjust = 'bonferroni'"] {
        let p_value = numbers(&session.run(&format!("means(m, feed, {how})")), "pairs", "p_value")[2];
        let report = session.run(&format!("means(m, feed, {how}, level = {})", 1.0 - p_value.min(0.999)));
        let nearest = ["conf_low", "conf_high"].map(|side| numbers(&report, "pairs", side)[2].abs());
        assert!(p_value == 1.0 || nearest[0].min(nearest[1]) < 1e-6, "{how}: {nearest:?}");
    }
}

#[test]
fn at_picks_levels_and_marks_values_outside_the_data() {
    let report =
        fitted("warpbreaks.csv", "lm(breaks ~ wool * tension)").run("means(m, wool, at = list(tension = c('L', 'M')))");
    assert_close(&numbers(&report, "means", "estimate"), &[34.277777778, 28.5], 1e-9);
    let mut session = fitted("mtcars", "lm(mpg ~ factor(cyl) * wt)");
    let report = session.run("means(m, cyl, by = wt, at = list(wt = c(3, 9)))");
    assert_eq!(cells(&report, "means", "group"), ["3", "3", "3", "9", "9", "9"]);
    assert!(has_note(&report, "extrapolation") && !has_note(&report, "interaction"));
    let predicted = session.run("predict(m, data.frame(cyl = c(4, 6, 8), wt = 9))");
    assert_close(&numbers(&report, "means", "estimate")[3..], &numbers(&predicted, "predictions", "fit"), 1e-10);
}

#[test]
fn the_best_is_judged_in_the_responses_own_units() {
    for fit in ["lm(1 / weight ~ feed)", "glm(weight ~ feed, family = Gamma)", "lm(weight ~ feed)"] {
        let report = fitted("chickwts.csv", fit).run("means(m, feed, best = 'low')");
        assert_eq!(cells(&report, "means", "level")[0], "horsebean", "{fit}");
        assert_eq!(cells(&report, "means", "letters")[0], "a", "{fit}");
    }
}

#[test]
fn bad_arguments_name_their_cause() {
    let mut session = fitted("warpbreaks.csv", "lm(breaks ~ wool + tension)");
    session.fails("means(m, tension, contrasts = list(a = c(1, -1)))", &["2 weights", "3 levels", "H, L, M"]);
    session.fails("means(m, tension, contrasts = c(1, -1, 0))", &["by name"]);
    session.fails("means(m, c(wool, tension), contrasts = 'poly')", &["one factor"]);
    session.fails("means(m, tension, at = list(wol = 'A'))", &["wol", "wool"]);
    session.fails("means(m, tension, at = list(wool = 'C'))", &["level of wool", "C"]);
    session.fails("means(m, tension, control = 'L', adjust = 'tukey')", &["Dunnett"]);
    assert!(has_note(&session.run("means(m, tension, contrasts = list(a = c(1, 1, -1)))"), "not_a_contrast"));
    assert!(has_note(&session.run("means(m, tension, contrasts = 'poly')"), "level_order"));
}

#[test]
fn a_contrast_is_blank_only_if_it_needs_an_empty_cell() {
    let mut session = fitted("fault_oats_empty_cell.csv", "lm(yield ~ block + variety * nitrogen)");
    let report = session.run(
        "means(m, variety, adjust = 'bonferroni', contrasts = list(a = c(1, -1, 0), b = c(1, 0, -1), c = c(0, 1, -1)))",
    );
    let estimates = numbers(&report, "contrasts", "estimate");
    assert_eq!(estimates.iter().filter(|estimate| estimate.is_finite()).count(), 1);
    // The one difference that is left is a family of its own, and the only one in the LSD.
    assert_close(&numbers(&report, "pairs", "p_value"), &numbers(&report, "contrasts", "p_value"), 1e-10);
    let left = estimates.iter().position(|estimate| estimate.is_finite()).unwrap();
    assert_close(&[stat(&report, "lsd")], &[numbers(&report, "contrasts", "conf_high")[left] - estimates[left]], 1e-10);
}

#[test]
fn a_separated_level_is_tested_by_likelihood_ratio_in_contrasts_and_tables() {
    let mut session = fitted("fault_zero_control.csv", "glm(moths ~ trt, family = poisson)");
    session.run("two = glm(moths ~ trt, family = poisson, subset = trt == 'control' | trt == 'low')");
    let whole = numbers(&session.run("anova(two)"), "anova", "p_value");
    let report = session.run("means(two, trt, adjust = 'none', contrasts = list(a = c(1, -1)))");
    assert_close(&numbers(&report, "contrasts", "p_value"), &whole, 1e-6);
    assert_close(&numbers(&report, "pairs", "p_value"), &whole, 1e-6);
    let table = session.run("means_table(m, trt)");
    assert_close(&numbers(&table, "tests", "p_value"), &numbers(&session.run("anova(m)"), "anova", "p_value"), 1e-6);
    assert!(numbers(&table, "cells", "estimate_original").contains(&0.0) && has_note(&table, "separation"));
}

#[test]
fn a_table_by_a_factor_tests_each_column() {
    let report = fitted("warpbreaks.csv", "lm(breaks ~ wool * tension)").run("means_table(m, tension, by = wool)");
    assert_eq!(cells(&report, "tests", "group"), ["A", "B"]);
    assert_close(&numbers(&report, "tests", "p_value"), &[0.00018807003334, 0.10386373522], 1e-8);
}

#[test]
fn a_table_shows_no_lsd_under_back_transformed_means() {
    let mut session = fitted("chickwts.csv", "lm(c(log(weight), grams = weight) ~ feed)");
    let report = session.run("means_table(m, feed)");
    assert_eq!(cells(&report, "side_by_side", "level")[6..], ["p", "LSD (5%)", "CV%"]);
    assert_eq!(cells(&report, "side_by_side", "weight")[7..], [Value::Null, Value::Null]);
    assert_close(&numbers(&report, "side_by_side", "grams")[7..], &[45.2459924667332, 20.9905163415764], 1e-9);
    for (ending, cell) in
        [("txt", "219 ab"), ("md", "219 ab"), ("tex", "219\\rlap{~ab}"), ("html", "&nbsp;ab"), ("csv", "218.75")]
    {
        let text = exported(&mut session, "means_table(m, feed)", ending);
        assert!(text.contains(cell), "{text}");
    }
}

#[test]
fn a_table_keeps_a_change_of_units() {
    let report =
        fitted("chickwts.csv", "lm(c(kg = weight / 1000, root = sqrt(weight)) ~ feed)").run("means_table(m, feed)");
    assert_close(&numbers(&report, "side_by_side", "kg")[7..], &[0.0452459924667332, 20.9905163415764], 1e-9);
    assert!(numbers(&report, "side_by_side", "root (as weight)")[0] > 300.0);
}

#[test]
fn letters_of_many_levels_are_shared_by_just_the_pairs_that_do_not_differ() {
    let mut session = Session::open("wheat2");
    session.run("filter(row() %% 7 != 0)");
    session.run("m = lmer(yield ~ variety + latitude + longitude + (1 | Block))");
    let report = session.run("means(m, variety, adjust = 'lsd', level = 0.5)");
    let letters: Vec<String> =
        cells(&session.run("means_table(m, variety, adjust = 'lsd', level = 0.5)"), "cells", "letters")
            .iter()
            .map(|letters| letters.as_str().unwrap().to_owned())
            .collect();
    let split = regex::Regex::new(r"[a-zA-Z]('|\d*)").unwrap();
    let of = |level: usize| split.find_iter(&letters[level]).map(|letter| letter.as_str()).collect::<Vec<_>>();
    let pairs = (0..letters.len()).flat_map(|a| (a + 1..letters.len()).map(move |b| (a, b)));
    for ((a, b), p_value) in pairs.zip(numbers(&report, "pairs", "p_value")) {
        assert_eq!(of(a).iter().any(|letter| of(b).contains(letter)), p_value >= 0.5, "{a} and {b}");
    }
}
