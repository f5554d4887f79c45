//! What the draft decides for itself, and how long a choice overrules it.

use yhat::testing::{Charset, Config, TestScreen};

use crate::screen::{ran, shows};

const PLOTS: &str = "data.frame(yield = c(31, 35, 42, 38, 44, 47, 36, 41, 52, 45, 49, 55), block = c(1, 2, 3, 4), \
    dose = c(1, 2, 3), treatment = c(0, 0, 50, 50, 100, 100), plot_size = c(1, 1, 2, 2, 3, 3), \
    status = c(1, 2, 2, 1, 2, 1), sick = c(0, 1, 1, 0, 0, 1, 0, 0, 1, 1, 1, 0), state = c('diseased', 'healthy'), \
    few = c(0, 1, 2, 1, 0, 3, 1, 2, 0, 1, 4, 1), aphids = c(3, 40, 12, 0, 7, 90, 22, 5, 1, 16, 33, 9), \
    rating = c(0, 1, 2, 1, 0, 3, 1, 2, 0, 1, 5, 1))";

fn after(statements: &[&str]) -> TestScreen {
    TestScreen::new(statements, Config::built_in().unwrap(), Charset::Unicode, (80, 24))
}

/// Keys in which `@name` goes to that column.
fn spelled(keys: &str) -> String {
    let spell = |key: &str| key.strip_prefix('@').map_or(key.into(), |name| format!("G / {name} Enter"));
    keys.split(' ').map(spell).collect::<Vec<String>>().join(" ") + " Enter"
}

/// The keys must give the same statement whether or not they wait for the screen.
fn keeps(statements: &[&str], keys: &str, call: &str) {
    for send in [TestScreen::press, TestScreen::type_ahead] {
        ran(send(&mut after(statements), &spelled(keys)), &format!("m{} = {call}", statements.len()));
    }
}

fn read(data: &str) -> String {
    format!("read('{}/tests/data/{data}.csv')", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn numbered_labels_are_factors_and_quantities_are_not() {
    for (keys, call) in [
        ("y @block x", "lm(yield ~ factor(block))"),
        ("@block x @yield y @dose *", "lm(yield ~ factor(block) * dose)"),
        ("y @dose x @treatment x @plot_size x @sick x", "lm(yield ~ dose + treatment + plot_size + sick)"),
        ("y @block x t 0 @dose x", "lm(yield ~ block + dose)"),
        ("y @block x y", "lm(block ~ 1)"),
    ] {
        keeps(&[PLOTS], keys, call);
    }
    keeps(&[PLOTS, "yield ~ block"], "@dose x", "lm(yield ~ block + dose)");
    keeps(&[&read("sleepstudy")], "@Reaction y @Days x @Subject x", "lm(Reaction ~ Days + factor(Subject))");
    keeps(&[&read("birthwt")], "@bwt y @race x @ftv x @age x", "lm(bwt ~ factor(race) + ftv + age)");
    keeps(&[&read("mtcars")], "@hp y @cyl x @carb x", "lm(hp ~ cyl + carb)");
}

#[test]
fn a_group_is_absorbed_from_its_menu() {
    keeps(&[PLOTS], "y @dose x @block b t a", "lm(yield ~ dose | block)");
    keeps(&[PLOTS, "lm(yield ~ dose | block)"], "@plot_size x", "lm(yield ~ dose + plot_size | block)");
    keeps(&[PLOTS, "lm(yield ~ dose | block)"], "@block t 0", "lmer(yield ~ dose + (1 | block))");
}

#[test]
fn a_search_among_all_columns_takes_labels_as_factors() {
    let journal = after(&[PLOTS, "select(yield, block, dose)"]).press("y s b").journal();
    assert!(journal.last().unwrap().contains("yield ~ factor(block) + dose"), "{journal:?}");
}

#[test]
fn the_response_suggests_its_family() {
    for (keys, call) in [
        ("@status y", "glm(I(status == 2) ~ dose, family = binomial)"),
        ("@state y", r#"glm(I(state == "diseased") ~ dose, family = binomial)"#),
        ("@status y m l", "lm(status ~ dose)"),
        ("@few y", "glm(few ~ dose, family = poisson)"),
        ("@aphids y", "glm(aphids ~ dose, family = negbin)"),
        ("@aphids y t l", "lm(log(aphids + 1) ~ dose)"),
        ("@rating y", "lm(rating ~ dose)"),
        ("@yield y", "lm(yield ~ dose)"),
    ] {
        keeps(&[PLOTS], &format!("@dose x {keys}"), call);
    }
    let assay = "data.frame(dead = c(0, 1, 4, 7, 11, 15, 18, 20), n = 20, dose = 1:8)";
    keeps(&[assay], "y @dose x", "glm(cbind(dead, n - dead) ~ dose, family = binomial)");
    keeps(&[assay], "y @dose x m p", "glm(dead ~ dose, family = poisson)");
    let larvae = "data.frame(dead = c(0, 1, 4, 7, 11, 15, 18, 20), alive = c(20, 18, 16, 12, 9, 5, 1, 0))";
    keeps(&[larvae], "y", "glm(cbind(dead, alive) ~ 1, family = binomial)");
    // The event does not hang on which label comes first in the file.
    keeps(&["data.frame(sex = c('m', 'f', 'm'))"], "y", r#"glm(I(sex == "m") ~ 1, family = binomial)"#);
    shows(after(&[PLOTS]).press("G / aphids Enter y"), &["draft negbin"]);
}

#[test]
fn a_choice_stands_for_as_long_as_it_suits_the_response() {
    const POISSON: &str = "glm(few ~ dose, family = poisson)";
    for (fit, keys, call) in [
        (POISSON, "@sick y", "glm(sick ~ dose, family = binomial)"),
        (POISSON, "@aphids y", "glm(aphids ~ dose, family = poisson)"),
        (POISSON, "@sick y @aphids y", "glm(aphids ~ dose, family = poisson)"),
        (POISSON, "@few t s", "lm(sqrt(few) ~ dose)"),
        ("glm(few ~ dose + offset(log(yield)), family = poisson)", "@sick y", "glm(sick ~ dose, family = binomial)"),
        ("glm(sick ~ 1, family = poisson)", "@dose x", "glm(sick ~ dose, family = poisson)"),
        ("glm(state ~ 1, family = binomial)", "@dose x", "glm(state ~ dose, family = binomial)"),
        ("lm(few ~ 1)", "@dose x", "lm(few ~ dose)"),
        ("lm(yield ~ dose)", "@few y", "glm(few ~ dose, family = poisson)"),
        ("lm(yield ~ dose)", "m l @few y", "lm(few ~ dose)"),
        ("lmer(yield ~ dose + (1 | block))", "@sick y", "glmer(sick ~ dose + (1 | block), family = binomial)"),
    ] {
        keeps(&[PLOTS, fit], keys, call);
    }
}

#[test]
fn an_assay_is_ranked_under_its_curves_and_a_key_changes_the_axes() {
    let keys = "@growth y @dose x @isolate b m 5 m < 1";
    keeps(&["dataset('isolates')"], keys, "dose_response(growth ~ dose, lower = 0, by = isolate)");
    let mut screen = after(&["dataset('isolates')", "dose_response(growth ~ dose, by = isolate, lower = 0)"]);
    let text = screen.press("2 z").text();
    assert!(["ED50", "F03", "●", "> 10"].iter().all(|part| text.contains(part)), "{text}");
    assert!(screen.press("3").text().contains("//"));
    assert!(!screen.press("L L").text().contains("//"));
}

#[test]
fn every_ratio_to_a_doubtful_control_is_in_brackets() {
    let mut screen = after(&["dataset('isolates')", "dose_response(growth ~ dose, by = isolate, control = 'F06')"]);
    shows(screen.press("2 z"), &["(0.01247)"]);
}

#[test]
fn a_warning_does_not_push_the_smooths_out_of_a_small_summary() {
    let mut screen = after(&["dataset('mtcars')", "lm(ifelse(carb > 4, NA, mpg) ~ s(wt))"]);
    shows(screen.press("2"), &["left out", "edf"]);
}
