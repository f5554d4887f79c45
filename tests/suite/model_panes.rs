//! Choosing a kind of model, questioning it and diagnosing it, by keys.

use proptest::prelude::*;
use proptest::sample::select;
use yhat::testing::{Charset, Config, TestScreen};

use crate::screen::{ran, shows};
use crate::support::seeded;

const TRIAL: &str = r#"data.frame(k = c(1, 3, 4, 7, 6, 9), n = 10, dose = 1:6, sick = c("no", "yes"))"#;

fn small(data: &str) -> TestScreen {
    TestScreen::open(data, 80, 24)
}

fn fitted(data: &str, fit: &str) -> TestScreen {
    let mut screen = small(data);
    screen.run(fit);
    screen
}

#[test]
fn a_response_with_two_outcomes_is_binomial_whether_or_not_the_keys_wait() {
    for send in [TestScreen::press, TestScreen::type_ahead] {
        ran(send(&mut small("prevalence"), "y j x Enter"), "m1 = glm(prevalence ~ month1, family = binomial)");
    }
    shows(small("prevalence").press("y j x"), &["draft binomial", "Binned residuals"]);
    ran(fitted("mtcars", "mpg ~ wt").press("/ am Enter y Enter"), "m2 = glm(am ~ wt, family = binomial)");
    ran(fitted("mtcars", "am ~ wt").press("x Enter"), "m2 = lm(am ~ wt + mpg)");
}

#[test]
fn the_menu_spells_the_kind_and_its_options() {
    for (keys, call) in [
        ("G y", "glm(sick ~ dose, family = binomial)"),
        ("G y m f", "glm(sick ~ dose, family = binomial, firth = TRUE)"),
        ("G y m f m f m L 2", r#"glm(sick ~ dose, family = binomial(link = "probit"))"#),
        ("G y m f g y", "lm(k ~ dose)"),
        ("m t 1", "glm(cbind(k, n - k) ~ dose, family = binomial)"),
        ("m t 1 m p m o 1", "glm(k ~ dose + offset(log(n)), family = poisson)"),
        ("m w = 1/dose Enter m e 1", r#"lm(k ~ dose, vcov = "HC3", weights = 1/dose)"#),
        ("m e 1 m c 3", "lm(k ~ dose, cluster = sick)"),
        ("m e 1 m r m d 0.5 Enter", "ridge(k ~ dose, lambda = 0.5)"),
        ("m r m a G b", "lm(k ~ dose, by = sick)"),
    ] {
        let mut screen = TestScreen::new(&[TRIAL], Config::built_in().unwrap(), Charset::Unicode, (80, 24));
        ran(screen.press("y j j x").press(keys).press("Enter"), &format!("m1 = {call}"));
    }
}

#[test]
fn a_fit_by_group_is_shown_and_opens_its_members() {
    let mut screen = TestScreen::open("mtcars", 160, 48);
    shows(screen.press("y j b / wt Enter x Enter"), &["lm(mpg ~ wt, by = cyl)", "39.57", "Fitted curves", "3 fits"]);
    shows(screen.press("x x Enter"), &["kept already"]);
    ran(screen.press("2 j j Enter"), "m2 = m1$`6`");
    shows(&mut screen, &["28.4", r#"where cyl == "6""#, "Residuals against fitted"]);
    ran(screen.press("4 G Enter"), "use(m1)");
    ran(screen.press("G k Enter"), "use(m2)");
}

#[test]
fn a_key_turns_the_type_of_anova_and_the_factor_of_means() {
    let mut screen = fitted("mtcars", "mpg ~ factor(cyl) + factor(am)");
    shows(screen.press("2 ]"), &["824."]);
    shows(screen.press("v"), &["ANOVA 2", "456.4"]);
    shows(screen.press("]"), &["factor(cyl)", "26.08"]);
    shows(screen.press("v"), &["factor(am)", "19.39"]);
    shows(screen.press("v [ j ]"), &["19.39"]);
    shows(fitted("cars", "dist ~ speed").press("2 ] ]"), &["has no factor"]);
}

#[test]
fn the_form_predicts_as_values_are_typed() {
    let mut screen = fitted("cars", "dist ~ speed");
    shows(screen.press("2 p"), &["15.4", "42.98"]);
    shows(screen.press("21"), &["dist  65 ", "58.6 to 71.41", "33.42 to 96.58"]);
    shows(screen.press("0"), &["extrapolation"]);
    shows(screen.press("Backspace Left"), &["61.07"]);
    shows(screen.press("x"), &["speed needs a value"]);
    assert_eq!(screen.press("Enter").journal().len(), 2);
    shows(fitted("cars", "log(dist) ~ log(speed)").type_ahead("2 p 20"), &["4.071", "58.6"]);
    shows(fitted("wheat2", "yield ~ variety").press("2 p bucks"), &["BUCKSKIN", "25.56"]);
}

#[test]
fn a_value_for_the_response_reads_the_fit_backwards() {
    let mut screen = fitted("cars", "dist ~ speed");
    // From R: the roots of predict.lm's fit and of its prediction limits.
    shows(screen.press("2 p Down 40"), &["solved for", "speed  14.64", "6.4"]);
    shows(screen.press("Delete"), &["42.98"]);
}

#[test]
fn the_form_writes_both_pairs_of_limits() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("at21.csv");
    fitted("cars", "dist ~ speed").press("2 p 21 Enter w").paste(path.to_str().unwrap()).press("Enter");
    let written = std::fs::read_to_string(path).unwrap();
    assert!(
        ["lower_prediction", "58.59", "71.40", "33.42", "96.58"].iter().all(|it| written.contains(it)),
        "{written}"
    );
}

#[test]
fn means_go_within_the_levels_of_an_interacting_factor() {
    let mut screen = fitted("mtcars", "mpg ~ factor(cyl) * factor(am)");
    shows(screen.press("2 ] ]"), &["may mislead", "v within levels"]);
    // The mean of the automatic cars of four cylinders.
    shows(screen.press("v"), &["22.9", "v next factor"]);
    shows(screen.resize(160, 48).press("v"), &["Means with their intervals"]);
}

#[test]
fn a_small_screen_tells_what_a_draft_means_and_offers_its_remedy() {
    shows(small("prevalence").press("y j x"), &["The model is of P(", "4 Comparison"]);
    let blocks = "data.frame(y = c(3, 5, 4, 8, 2, 6), block = c(1, 1, 2, 2, 3, 3))";
    let open = || TestScreen::new(&[blocks], Config::built_in().unwrap(), Charset::Unicode, (80, 24));
    shows(open().press("y j t 0"), &["block is fitted as a quantity", "r remedy"]);
    ran(open().type_ahead("y j t 0 r"), "m2 = lm(y ~ factor(block))");
    shows(open().press("j"), &["0 ▆▆▆ "]);
    assert!(!open().press("y j x m F").text().contains("add coords"));
    shows(open().press("y j t f 3 v l"), &["All rows have the same leverage"]);
}

#[test]
fn a_remedy_keeps_the_draft_and_joins_it_in_the_comparison() {
    for keys in ["3 r", "3 [ r"] {
        let mut screen = small("pressure");
        let journal = screen.type_ahead(&format!("x j y {keys}")).journal();
        assert_eq!(journal[1], "m1 = lm(pressure ~ temperature)");
        assert!(journal[2].starts_with("m2 = update(m1, "), "{journal:?}");
    }
    shows(small("pressure").press("x j y 3"), &["Residuals against fitted", "try: update(m1, "]);
    let journal = small("pressure").press("x j y Enter y y 3 r").journal();
    assert!(journal[2].starts_with("m2 = update(m1, "), "{journal:?}");
}

#[test]
fn the_plots_suit_the_family_and_all_are_in_reach() {
    let mut screen = small("prevalence");
    assert!(!screen.press("y j x 3").text().contains("Scale"));
    shows(&mut screen, &["Calibration", "ROC"]);
    shows(screen.press("n"), &["Nothing here stands for one row"]);
    shows(fitted("cars", "dist ~ speed").press("3 v p"), &["‹Partial›", "Effect of speed"]);
}

#[test]
fn the_cursor_finds_a_row_and_excludes_it() {
    let mut screen = small("cars");
    shows(screen.press("x j y 3 n"), &["point 1 of 50", "row 49  dist 120", "speed 24"]);
    shows(screen.press("n ]"), &["row 23", "Normal Q-Q"]);
    shows(screen.press("N X"), &["speed 3.932 → 3.64"]);
    assert_eq!(screen.journal()[1..], ["m1 = lm(dist ~ speed)", "m2 = exclude(m1, 49)"]);
    shows(screen.press("2"), &["in m1", "3.64    3.93"]);
    shows(screen.press("3 u Enter"), &["▸ 49"]);
    assert_eq!(screen.journal().len(), 2);
}

fn keys() -> impl Strategy<Value = Vec<&'static str>> {
    let keys = "y x x b j j k G Enter Enter 1 2 2 3 3 4 ] ] [ u r r n n N X d D".split(' ');
    let phrases = ["m r", "m a", "m p", "2 p 3 Down Left Enter", "2 v", "3 v c", "3 [ j r", "3 n X", "1 / am Enter"];
    prop::collection::vec(select(keys.chain(phrases).collect::<Vec<_>>()), 0..30)
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn keys_typed_ahead_act_as_if_each_had_waited(keys in keys(), size in (1..170_u16, 1..50_u16)) {
        let [mut waited, mut hurried] = [(); 2].map(|()| {
            TestScreen::new(&[r#"dataset("mtcars")"#], Config::built_in().unwrap(), Charset::Ascii, size)
        });
        let keys = format!("y j x {}", keys.join(" "));
        for key in keys.split(' ') {
            let text = waited.press(key).text();
            prop_assert!(text.is_ascii() && !text.contains("a fault in yhat"), "{}", text);
        }
        prop_assert_eq!(waited.journal(), hurried.type_ahead(&keys).journal());
    }
}
