//! The plots that reveal findings, and what the workbench shows of a finding and of its remedy.

use yhat::testing::TestScreen;

use crate::screen::{ran, shows};
use crate::support::{Session, binary, project};

fn data(name: &str) -> String {
    project(&format!("tests/data/{name}.csv")).to_str().unwrap().into()
}

fn fitted(name: &str, fit: &str) -> TestScreen {
    let mut screen = TestScreen::open(&data(name), 80, 24);
    screen.run(fit);
    screen
}

#[test]
fn residuals_are_drawn_against_groups_numbers_and_times() {
    let sleep = "lm(Reaction ~ Days)";
    for (name, fit, args, words) in [
        // From R: subject 309 has the lowest mean residual.
        ("sleepstudy", sleep, "Subject", &["Residuals against Subject", "in order of mean", "309"][..]),
        ("sleepstudy", sleep, "Days, by = Subject", &["by Subject (5 of 18)", "308", "372"]),
        ("sleepstudy", sleep, "Subject:Days", &["60 of 180 groups"]),
        ("sleepstudy", "lmer(Reaction ~ Days + (1 | Subject))", "Days * Reaction", &["against Days * Reaction"]),
        ("quine", "glm(Days ~ Eth, family = poisson)", "Age", &["Pearson residual", "F0", "F3"]),
        ("airquality", "lm(Ozone ~ Wind)", "Solar.R", &["Residuals against Solar.R"]),
        ("model_lakehuron", "lm(level ~ year)", "year", &["1900"]),
        ("birthwt", "glm(low ~ age, family = binomial)", "lwt", &["Binned residuals", "lwt"]),
        ("birthwt", "glm(low ~ age, family = binomial)", "factor(race)", &["mean residual"]),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let statement = format!("plot({fit}, against = {args})");
        let output = binary(folder.path()).args([&data(name), &statement]).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success() && words.iter().all(|word| text.contains(word)), "{statement}\n{text}");
    }
}

#[test]
fn a_plot_against_nothing_is_refused() {
    let mut session = Session::after(&["dataset('cars')", "m = lm(dist ~ speed)"]);
    session.fails("plot(m, by = speed)", &["`by` needs `against`"]);
    session.fails("plot(m, against = sped)", &["sped"]);
    session.fails("plot(m, against = speed * NA)", &["nothing to draw"]);
}

#[test]
fn a_key_leads_from_the_first_finding_to_its_plot_and_esc_to_the_list() {
    for send in [TestScreen::press, TestScreen::type_ahead] {
        let mut screen = fitted("sleepstudy", "Reaction ~ Days");
        shows(
            send(&mut screen, "3 f"),
            &["rows cluster by Subject", "try: update(m1", "Residuals against", "check 1 of"],
        );
        shows(screen.press("Esc"), &["Checks of m1", "└ ", "f its plot"]);
        shows(screen.resize(160, 48).press("z"), &["Checks of m1", "Residuals against"]);
    }
}

#[test]
fn a_remedy_shows_what_changed_and_further_keys_keep_it() {
    let mut screen = fitted("sleepstudy", "Reaction ~ Days");
    // From R: the standard errors of Days by lm, and by lmer with a random slope.
    shows(screen.press("j P 3 r"), &["m1 → m2", "10.47 → 10.47", "1.24 → 1.55"]);
    shows(screen.press("1 g t l"), &["lmer(log(Reaction) ~ Days + (1 + Days | Subject))"]);
    ran(screen.press("u"), "m1 = lm(Reaction ~ Days)");
    assert!(!screen.press("2").text().contains("m1 → m2"));
}

#[test]
fn estimates_on_two_scales_are_not_set_side_by_side() {
    let mut screen = fitted("cars", "dist ~ speed");
    shows(screen.run("update(m1, log(dist) ~ .)").press("2"), &["now on log(dist), and do not compare"]);
    shows(screen.press("j P"), &["m1 on dist: 3.932", "m2 on log(dist): 0.1208"]);
    assert!(!screen.text().contains('→'));
}
