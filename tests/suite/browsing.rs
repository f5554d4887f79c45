//! The step browser, and nonlinear curves in the workbench.

use yhat::testing::TestScreen;

use crate::screen::shows;

fn last(screen: &TestScreen) -> String {
    screen.journal().pop().unwrap()
}

#[test]
fn a_step_is_previewed_and_journalled_only_when_kept() {
    let mut screen = TestScreen::open("mtcars", 80, 24);
    screen.press("y s Enter");
    assert_eq!(last(&screen), "m1 = step(lm(mpg ~ cyl + disp + hp + drat + wt + qsec + vs + am + gear + carb))");
    // R drops cyl, vs, carb, gear, drat, disp and hp, and ends at an AIC of 61.31.
    shows(&mut screen, &["61.31"]);
    shows(screen.press("k"), &["draft lm(mpg ~ hp + wt + qsec + am"]);
    insta::assert_snapshot!("steps", screen.text());
    assert_eq!(screen.journal().len(), 2);
    assert_eq!(last(screen.press("Enter")), "m2 = lm(mpg ~ hp + wt + qsec + am, search = m1)");
    assert_eq!(last(screen.press("G Enter")), "use(m1)");
    shows(screen.press("Enter"), &["kept already"]);
    assert!(!screen.press("u u u").text().contains("Steps"));
}

#[test]
fn a_rejected_candidate_is_kept_or_branched_from() {
    let keys = "y / wt Enter x / hp Enter x / qsec Enter x s c f g l / qsec Enter";
    let mut waiting = TestScreen::open("mtcars", 80, 24);
    let mut hasty = TestScreen::open("mtcars", 80, 24);
    waiting.press(keys).press("Enter b");
    hasty.type_ahead(&format!("{keys} Enter b"));
    let options = r#"scope = ~wt + hp + qsec, direction = "forward", criterion = "bic")"#.replace('~', "~ ");
    let expected = [
        format!("m1 = step(lm(mpg ~ 1), {options}"),
        "m2 = lm(mpg ~ qsec)".into(),
        format!("m3 = step(lm(mpg ~ qsec), {options}"),
    ];
    assert_eq!(waiting.journal()[1..], expected);
    assert_eq!(hasty.journal(), waiting.journal());
}

#[test]
fn every_model_of_a_search_keeps_to_its_rows() {
    let mut screen = TestScreen::open("mtcars", 80, 24);
    screen
        .run("mutate(gappy = ifelse(hp > 200, NA, wt))")
        .run("lm(mpg ~ gappy + qsec)")
        .press("2 s b g l / gappy Enter");
    shows(&mut screen, &["n 25"]);
    assert_eq!(last(screen.press("Enter")), "m3 = lm(mpg ~ qsec, complete = gappy)");
    shows(screen.run("filter(cyl == 4)").press("/ qsec Enter"), &["n 25"]);
    assert_eq!(last(screen.press("Enter")), "m4 = update(m2, mpg ~ gappy, complete = qsec)");
}

#[test]
fn a_long_path_keeps_its_figures_on_a_small_screen() {
    let mut screen = TestScreen::open("mtcars", 80, 24);
    screen.run("step(lm(I(1000 * mpg) ~ (wt + hp + qsec + drat + disp + am)^2), k = 50)").press("2 [");
    // R drops all 21 terms.
    shows(&mut screen, &["step 21 of 21"]);
    shows(screen.press("g"), &["more, in Summary"]);
    assert!(screen.text().lines().any(|line| line.contains("step  move") && line.contains("AIC")));
}

#[test]
fn subsets_are_browsed_by_size() {
    let mut screen = TestScreen::open("mtcars", 80, 24);
    shows(screen.press("y s a"), &["wt + qsec + am"]);
    shows(screen.press("]"), &["(Intercept)"]);
    assert_eq!(last(screen.press("[ k Enter")), "m2 = lm(mpg ~ cyl + wt, search = m1)");
}

#[test]
fn a_search_keeps_the_random_terms_of_a_mixed_model() {
    let mut screen = TestScreen::open("mtcars", 100, 30);
    screen.press(": lmer(mpg~wt+drat+(1|cyl)) Enter 2 s i b Enter");
    assert!(last(&screen).contains("step(update(m1, . ~ .^2))"), "{}", last(&screen));
    // The degrees of freedom are Satterthwaite's, as only a mixed model has them.
    shows(&mut screen, &["- wt:drat", "std.err    df"]);
}

#[test]
fn a_search_is_refused_in_words() {
    let mut screen = TestScreen::open("cars", 80, 24);
    shows(screen.press("s"), &["needs a response"]);
    shows(screen.press("y j x m r s"), &["no search among terms"]);
    shows(screen.press("m P s Enter"), &["no likelihood"]);
}

#[test]
fn the_gallery_drafts_a_curve_and_its_trace_is_a_view() {
    let mut screen = TestScreen::open("disease_progress", 80, 24);
    insta::assert_snapshot!("gallery", screen.press("x j y m N").text());
    shows(screen.press("l"), &["‹Fit›"]);
    assert_eq!(last(screen.press("Enter")), "m1 = nls(prop ~ SSlogis(dai, Asym, xmid, scal))");
    shows(screen.press("2 ["), &["iteration"]);
    screen.run("mutate(a = 1)").press("m N e Enter");
    assert_eq!(last(&screen), "m2 = nls(prop ~ a_ * exp(rate * dai))");
    assert_eq!(last(screen.press("m l Enter")), "m3 = lm(prop ~ dai)");
}

#[test]
fn a_growth_fit_shows_its_curves_and_opens_one() {
    let mut screen = TestScreen::open("disease_progress", 80, 24);
    screen.press("x j y m D m x 1 Enter");
    assert_eq!(last(&screen), r#"m1 = growth(prop ~ dai, max = "fit")"#);
    shows(screen.press("3 ]"), &["m1$gompertz, R²"]);
    shows(screen.press("2 / logistic Enter"), &["dy/dt"]);
    assert_eq!(last(screen.press("Enter")), "m1$logistic");
}

#[test]
fn a_failed_curve_is_tuned_and_tried_again() {
    let statement = "nls(pressure ~ a * exp(b * temperature), start = list(a = 1, b = 5))";
    let keys = "j = 0.02 Enter h L";
    let mut waiting = TestScreen::open("pressure", 80, 24);
    let mut hasty = TestScreen::open("pressure", 80, 24);
    shows(waiting.run(statement), &["undefined or too large"]);
    insta::assert_snapshot!("start", waiting.press(keys).text());
    assert_eq!(waiting.journal().len(), 1);
    let kept = "m1 = nls(pressure ~ a * exp(b * temperature), start = list(a = 1, b = 0.016834))";
    assert_eq!(last(waiting.press("Enter")), kept);
    assert_eq!(last(hasty.press(":").paste(statement).type_ahead(&format!("Enter {keys} Enter"))), kept);
}

#[test]
fn a_tuned_curve_keeps_the_name_that_it_was_typed_with() {
    let mut screen = TestScreen::open("pressure", 80, 24);
    screen.run("rise = nls(pressure ~ a * exp(b * temperature), start = list(a = 1, b = 5))");
    assert!(last(screen.press("Enter j = 0.02 Enter Enter")).starts_with("rise = nls("));
    assert!(last(screen.press("m l Enter")).starts_with("m1 = lm("));
}

#[test]
fn keys_typed_ahead_wait_for_searches_and_curves() {
    for keys in [
        "y s w k k l j Enter h k b Enter ] d u [ g Enter",
        "y j x j x s a j s b 1 j x Enter 2 [ k Enter",
        "y / wt Enter x m N m Enter 2 [ ] 1 m D Enter 2 k Enter",
        "x j y m N Q Enter l j H Enter m l Enter",
    ] {
        let data = if keys.starts_with('y') { "mtcars" } else { "pressure" };
        let [mut waiting, mut hasty] = [(); 2].map(|()| TestScreen::open(data, 120, 36));
        assert_eq!(hasty.type_ahead(keys).journal(), waiting.press(keys).journal(), "{keys}");
        assert!(waiting.journal().len() > 1, "{keys}");
    }
}

#[test]
fn steps_and_start_survive_any_size() {
    let mut screens = [TestScreen::open("mtcars", 80, 24), TestScreen::open("pressure", 80, 24)];
    screens[0].press("y s Enter k l");
    shows(screens[1].press("x j y m N a 2"), &["Starting curve"]);
    for screen in &mut screens {
        for (width, height) in [(1, 1), (5, 3), (13, 5), (30, 18), (60, 6), (61, 18), (110, 28), (250, 70)] {
            assert!(!screen.resize(width, height).press("j G k").text().contains("fault"));
        }
    }
}
