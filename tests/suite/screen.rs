//! The workbench, by its keys, on a screen in memory.

use std::fs;
use std::path::Path;

use crossterm::event::{MouseButton, MouseEventKind};
use insta::assert_snapshot;
use proptest::prelude::*;
use proptest::sample::select;
use tempfile::tempdir;
use yhat::testing::{Charset, Config, TestScreen};

use crate::support::seeded;

const TWO_MODELS: &str = "y j x j x Enter j x Enter";
const CLICK: MouseEventKind = MouseEventKind::Down(MouseButton::Left);

fn severity() -> TestScreen {
    TestScreen::open("severity", 120, 36)
}

fn after(statements: &[&str]) -> TestScreen {
    TestScreen::new(statements, Config::built_in().unwrap(), Charset::Unicode, (120, 36))
}

fn configured(text: &str) -> Result<Config, String> {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("config.toml"), text).unwrap();
    Config::load(Some(&folder.path().join("config.toml")), None).map_err(|error| error.to_string())
}

#[track_caller]
pub fn shows(screen: &mut TestScreen, words: &[&str]) {
    let text = screen.text();
    assert!(words.iter().all(|word| text.contains(word)), "one of {words:?} is not in\n{text}");
}

#[track_caller]
pub fn ran(screen: &TestScreen, statement: &str) {
    assert_eq!(screen.journal().last().unwrap(), statement);
}

/// The AICs in a comparison that was written as CSV, to two decimals.
pub fn aics(path: &Path) -> Vec<String> {
    let text = fs::read_to_string(path).unwrap();
    let column = text.lines().next().unwrap().split(',').position(|name| name == "aic").unwrap();
    let aic = |line: &str| format!("{:.2}", line.split(',').nth(column).unwrap().parse::<f64>().unwrap());
    text.lines().skip(1).map(aic).collect()
}

#[test]
fn the_screens() {
    assert_snapshot!("start", severity().text());
    assert_snapshot!("two_models", severity().press(TWO_MODELS).press("4").text());
    assert_snapshot!("small_draft", TestScreen::open("severity", 80, 24).press("y j x j x").text());
    assert_snapshot!("help", TestScreen::open("severity", 80, 24).press("?").text());
    assert_snapshot!("rows", TestScreen::open("wheat2", 80, 12).press("] G l y").text());
}

#[test]
fn two_models_are_compared_and_saved_whether_or_not_the_keys_wait() {
    for send in [TestScreen::press, TestScreen::type_ahead] {
        let folder = tempdir().unwrap();
        let mut screen = severity();
        let path = folder.path().join("cmp.csv");
        assert!(send(&mut screen, &format!("{TWO_MODELS} 4 w {} Enter q", path.display())).has_quit());
        assert_eq!(aics(&path), ["40.74", "42.21"]);
    }
}

#[test]
fn a_draft_is_journalled_only_when_kept_and_never_twice() {
    let mut screen = severity();
    shows(screen.press("y j x"), &["draft", "m1 = lm(disease ~ temperature)", "Residuals against fitted"]);
    assert_eq!(screen.journal(), [r#"dataset("severity")"#]);
    shows(screen.press("Enter Enter x x Enter"), &["kept already"]);
    assert_eq!(screen.journal()[1..], ["m1 = lm(disease ~ temperature)"]);
}

#[test]
fn roles_and_transforms_spell_the_formula() {
    for (keys, formula) in [
        ("y j * j *", "disease ~ temperature * rel.humidity"),
        ("y j x j x j *", "disease ~ (temperature + rel.humidity) * rainfall"),
        ("y j x j * *", "disease ~ temperature + rel.humidity"),
        ("x j y", "temperature ~ disease"),
        ("t l y j t 2", "log(disease) ~ poly(temperature, 2)"),
        ("y G t l", "disease ~ log(rainfall + 1)"),
        ("y G t f t 0", "disease ~ rainfall"),
        ("y j * j * 2 G d", "disease ~ temperature + rel.humidity"),
    ] {
        ran(severity().press(keys).press("Enter"), &format!("m1 = lm({formula})"));
    }
}

#[test]
fn roles_follow_a_typed_model_and_keep_its_options() {
    let mut screen = severity();
    screen.run("lm(log(disease) ~ temperature - 1, weights = rel.humidity)").press("G x Enter");
    ran(&screen, "m2 = lm(log(disease) ~ temperature + 0 + rainfall, weights = rel.humidity)");
}

#[test]
fn a_factor_with_a_level_for_each_row_waits_for_enter() {
    let mut screen = after(&[r#"data.frame(y = c(1, 4, 2, 8), id = c("a", "b", "c", "d"))"#]);
    shows(screen.press("y j x"), &["id has 4 levels in 4 rows", "Enter  fits it"]);
    ran(screen.press("Enter"), "m1 = lm(y ~ id)");
}

#[test]
fn a_draft_that_would_take_seconds_waits() {
    let mut screen = after(&["data.frame(y = sin(1:20000), g = 1:20000 %% 5000)"]);
    shows(screen.press("y j t f"), &["about 5000 coefficients on 20000 rows"]);
}

#[test]
fn keys_edit_and_drop_terms_and_undo_takes_them_back() {
    let mut screen = severity();
    ran(screen.press("y j x j x Enter 2 j d"), "m2 = update(m1, . ~ . - temperature)");
    ran(screen.press("e +rainfall Enter"), "m3 = update(m2, disease ~ rel.humidity + rainfall)");
    shows(screen.press("u u"), &["Undid m2", "m1 = lm(disease ~ temperature + rel.humidity)"]);
    assert_eq!(screen.journal().len(), 2);
    ran(screen.press("U"), "m2 = update(m1, . ~ . - temperature)");
}

#[test]
fn a_model_on_other_rows_is_marked_and_refitted_on_one_key() {
    let mut screen = severity();
    shows(screen.press("y j x Enter f temperature>70 Enter"), &["of 10 rows where temperature > 70", "other rows"]);
    ran(screen.press("2 r"), "m2 = lm(disease ~ temperature)");
    shows(screen.press("4 r"), &["Compared on common rows"]);
}

#[test]
fn every_view_of_such_a_model_has_the_mark_and_the_key() {
    for view in ["2 ] ]", "2 ] ] ]", "3", "4", "4 ]"] {
        let stale = format!("y j x Enter f temperature>70 Enter {view}");
        shows(TestScreen::open("severity", 80, 24).press(&stale), &["m1 is of other rows  r refits"]);
        let mut screen = TestScreen::open("severity", 80, 24);
        ran(screen.type_ahead(&format!("{stale} r")), "m2 = lm(disease ~ temperature)");
        assert!(!screen.text().contains("is of other rows"));
    }
}

#[test]
fn the_comparison_picks_marks_tests_and_removes() {
    let mut screen = severity();
    shows(screen.press("y j x Enter j x Enter j x Enter 4 k Space k Space a"), &["anova(m1, m2)", "7.89"]);
    ran(screen.press("q Enter"), "use(m1)");
    ran(screen.press("G D"), "remove(m3)");
    shows(screen.press("] ]"), &["m2, at rel.humidity = 41.9"]);
}

#[test]
fn an_error_points_at_its_place_and_leaves_the_text_and_the_work() {
    let mut screen = severity();
    shows(screen.run("lm(disease ~ rainfal)"), &[": lm(disease ~ rainfal)\n                ^^^^^^^\n", "`rainfall`?"]);
    assert_eq!(screen.journal().len(), 1);
    ran(screen.press("l Enter"), "m1 = lm(disease ~ rainfall)");
}

#[test]
fn the_prompt_completes_and_recalls() {
    let mut screen = severity();
    shows(screen.press(": lm(dise Tab ~r"), &["rel.humidity  rainfall", "lm(formula, data"]);
    ran(screen.press("Tab Tab ) Enter"), "m1 = lm(disease ~ rainfall)");
    ran(screen.press(": predi Tab Tab ,int Tab \"p Tab ) Enter"), r#"predict(m1, interval = "prediction")"#);
    shows(screen.press("q : Up Up"), &[": lm(disease~rainfall)"]);

    let folder = tempdir().unwrap();
    fs::write(folder.path().join("trial.csv"), "a,b\n1,2\n").unwrap();
    shows(screen.press(&format!("Ctrl-u read(\"{}/tr Tab ) Enter", folder.path().display())), &["trial.csv  1 row"]);
}

#[test]
fn a_paste_is_text_and_never_keys() {
    let mut screen = severity();
    assert!(!screen.paste("q = lm(disease ~ 1)\rlm(disease ~\r rainfall)\r").has_quit());
    assert_eq!(screen.journal().len(), 1);
    assert_eq!(screen.press("Enter").journal()[1..], ["q = lm(disease ~ 1)", "m1 = lm(disease ~ rainfall)"]);
}

#[test]
fn a_file_is_replaced_only_when_the_user_says_so() {
    let folder = tempdir().unwrap();
    let mut screen = severity();
    let path = folder.path().join("fit.csv");
    fs::write(&path, "precious").unwrap();
    shows(screen.press(&format!("y j x 2 w {} Enter", path.display())), &["Replace it?"]);
    screen.press("Enter");
    assert_eq!(fs::read_to_string(&path).unwrap(), "precious");
    screen.press("Enter y");
    assert!(fs::read_to_string(&path).unwrap().starts_with("term,estimate"));
    assert!(screen.journal()[1].starts_with("export(summary(lm(disease ~ temperature)), "));
}

#[test]
fn the_dataset_pane_writes_the_rows_in_use() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("fast.csv");
    TestScreen::open("cars", 80, 24).type_ahead(&format!("f speed==25 Enter w {} Enter", path.display()));
    assert_eq!(fs::read_to_string(&path).unwrap(), "speed,dist\n25,85\n");
}

#[test]
fn the_picker_opens_a_bundled_dataset() {
    ran(after(&[]).press("mtc Enter"), r#"dataset("mtcars")"#);
    ran(after(&[]).type_ahead("cars Enter"), r#"dataset("cars")"#);
    ran(after(&[]).press("cars Down Enter"), r#"dataset("mtcars")"#);
    ran(after(&[]).press("cars").point(CLICK, "mtcars").press("y Enter"), "m1 = lm(mpg ~ 1)");
    shows(after(&[]).press("q Esc"), &["No data yet", "q quit"]);
}

#[test]
fn the_picker_follows_a_typed_path_and_comes_back_if_it_fails() {
    let folder = tempdir().unwrap();
    let mut screen = severity();
    fs::create_dir(folder.path().join("plots")).unwrap();
    for name in ["plots/Trial.csv", "plots/odd.name"] {
        fs::write(folder.path().join(name), "a,b\n1,2\n").unwrap();
    }
    let start = format!("o {}/plo Enter", folder.path().display());
    shows(screen.press(&start).press("ria Enter"), &["Trial.csv  1 row"]);
    shows(screen.press(&start).press("odd.namex Enter"), &["error: ", "not found"]);
    shows(screen.press("Backspace Enter"), &["odd.name  1 row"]);
}

#[test]
fn words_are_deleted_as_in_a_shell() {
    shows(severity().press(": 1+sqrt(4) Alt-b Alt-b Alt-d exp( Ctrl-e 0 Ctrl-h +"), &[": 1+exp(4)+"]);
}

#[test]
fn search_finds_columns_and_cells() {
    let mut screen = TestScreen::open("wheat2", 80, 24);
    shows(screen.press("/ ITUDE Enter n y"), &["lm(longitude ~ 1)"]);
    shows(screen.press("] / buckskin Enter n"), &["▸ 76      2  BUCKSKIN"]);
    shows(screen.press("/ nowhere Enter"), &["No cell holds that"]);
}

#[test]
fn a_view_is_copied_whole() {
    let mut screen = TestScreen::open("wheat2", 80, 24);
    let copied = screen.run("yield ~ variety").press("2 Y").clipboard().unwrap();
    assert_eq!(copied.lines().filter(|line| line.starts_with("variety")).count(), 55);
}

#[test]
fn the_mouse_selects_and_scrolls() {
    let mut screen = severity();
    screen.point(MouseEventKind::ScrollDown, "disease").press("y").point(CLICK, "rainfall").press("x");
    shows(screen.point(CLICK, "Q-Q"), &["lm(temperature ~ rainfall)", "Normal Q-Q"]);
}

#[test]
fn a_line_that_is_cut_short_loses_no_digits() {
    let mut screen = TestScreen::open("wheat2", 110, 28);
    shows(screen.run("yield ~ latitude + longitude + Block"), &["σ 5.788   F(3, 220) …"]);
}

#[test]
fn a_wide_screen_shows_several_plots() {
    shows(
        TestScreen::open("cars", 160, 48).press("x j y"),
        &["Residuals against fitted", "Normal Q-Q", "Cook's distance"],
    );
}

#[test]
fn esc_stops_a_fit_and_leaves_the_draft() {
    let mut screen = after(&["data.frame(y = sin(1:20000), g = 1:20000 %% 5000)"]);
    shows(screen.press("y j t f").type_ahead("Enter Esc"), &["Stopped", "Enter  fits it"]);
    assert_eq!(screen.journal().len(), 1);
}

#[test]
fn awkward_names_and_cells_stay_text() {
    let mut screen =
        after(&["data.frame(`yield (t/ha)` = c(1, 3, 2, 5), `温度` = c(1, 2, 3, 5), note = \"\u{1b}[2J\")"]);
    ran(screen.press("y j x Enter"), "m1 = lm(`yield (t/ha)` ~ 温度)");
    shows(screen.press("] z"), &["\\x1b[2J"]);
}

#[test]
fn ascii_is_pure() {
    let mut screen = TestScreen::new(&[r#"dataset("mtcars")"#], Config::built_in().unwrap(), Charset::Ascii, (120, 30));
    for keys in [TWO_MODELS, "]", "t", "Esc 2 ] 3 ] 4 Space", "]", "?", "Esc o", "Esc : lm( Tab", "Enter"] {
        assert!(screen.press(keys).text().is_ascii(), "{}", screen.text());
    }
}

#[test]
fn a_users_keys_override_only_what_they_name() {
    let config = configured("[keys.dataset]\nresponse = 'R'\n[keys.anywhere]\nkeep = 'x'").unwrap();
    let mut screen = TestScreen::new(&[r#"dataset("cars")"#], config, Charset::Unicode, (120, 30));
    shows(&mut screen, &["R response", "Space predictor", "R  marks the response"]);
    ran(screen.press("Space j R x"), "m1 = lm(dist ~ speed)");
}

#[test]
fn a_bad_configuration_names_the_cause_and_the_line() {
    for (text, words) in [
        ("\ntheme = 'drak'", "line 2: there is no theme `drak`; did you mean `dark`?"),
        ("[keys.dataset]\n\nrespnse = 'R'", "line 3: there is no action `respnse`; did you mean `response`?"),
        ("[keys.lists]\ndown = 'Dwn'", "line 2: there is no key `Dwn`; did you mean `Down`?"),
        ("[keys.model]\ndrop = 'x'\nedit = 'x'", "line 3: x is given to both `drop` and `edit`"),
        ("[style]\nfit = 'bold gren'", "line 2: there is no colour `gren`"),
        ("mouse = true\nthem = 'dark'", "line 2: unknown field `them`"),
        ("\n\n[keys", "line 3: "),
    ] {
        let error = configured(text).err().unwrap();
        assert!(error.contains(&format!("config.toml, {words}")), "{error}");
    }
}

#[test]
fn every_theme_loads() {
    for theme in fs::read_dir(crate::support::project("themes")).unwrap() {
        let name = theme.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned();
        assert_eq!(configured(&format!("theme = '{name}'")).err(), None);
    }
}

/// Keys that can write no file, and whose effect does not hang on the folder.
pub fn keys() -> impl Strategy<Value = Vec<&'static str>> {
    let keys = "y x x * j j j k G g h l PgDn Enter Enter 1 1 2 3 4 ] [ z d D Space a u U Y r n".split(' ');
    let phrases =
        ["t Enter", "4 S a", "t 2 Ctrl-u", "? j ?", "f wt>2 Enter", "e Enter", "/ t Enter", ": help() Enter G q"];
    prop::collection::vec(select(keys.chain(phrases).collect::<Vec<_>>()), 0..40)
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn keys_typed_ahead_act_as_if_each_had_waited(keys in keys()) {
        let [mut waited, mut hurried] = [(); 2].map(|()| TestScreen::open("mtcars", 120, 36));
        prop_assert_eq!(waited.press(&keys.join(" ")).journal(), hurried.type_ahead(&keys.join(" ")).journal());
    }

    #[test]
    fn any_size_is_survived(keys in keys(), sizes in prop::collection::vec((0..130_u16, 0..40_u16, 0..4_u16), 40)) {
        let mut screen = TestScreen::open("mtcars", 1, 1);
        for (key, (width, height, shrink)) in ["y j x Enter"].into_iter().chain(keys).zip(sizes) {
            for key in key.split(' ') {
                let lines = screen.resize(1 + (width >> shrink), 1 + (height >> shrink)).press(key).text().lines().count();
                prop_assert_eq!(lines, 1 + usize::from(height >> shrink));
            }
        }
    }
}
