//! Editing the data by keys: mending columns, levels, names, labels, new columns and duplicates.

use yhat::testing::TestScreen;

use crate::screen::{ran, shows};
use crate::support::Session;

const MESSY: &str = "\
plot;trt;yield;sown;cut;height
1;Control;4,5 t;03/04/2024;2024-08-01;61
2;control;5,25;05/04/2024;13/08/2024;64
3;Low;n.d.;06/04/2024;2024-08-03;70
4;High;7,5 (lodged);07/04/2024;14/08/2024;75
5;Control;4;08/04/2024;not cut;60
6;LOW;6,5;09/04/2024;2024-08-05;
7;High;n.d.;10/04/2024;2024-08-06;78
7;High;n.d.;10/04/2024;2024-08-06;78
8;Low;6;11/04/2024;2024-08-07;69
8;Low;6,1;11/04/2024;2024-08-07;68
";

fn messy() -> TestScreen {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("messy.csv");
    std::fs::write(&path, MESSY).unwrap();
    TestScreen::open(path.to_str().unwrap(), 80, 24)
}

/// A dataset whose one column, `x`, holds these texts.
fn of_cells(cells: &[&str]) -> TestScreen {
    let mut screen = TestScreen::open("cars", 80, 24);
    screen.run(&format!("data.frame(x = c(\"{}\"))", cells.join("\", \"")));
    screen
}

fn value(screen: &TestScreen, expression: &str) -> f64 {
    Session(screen.workspace().clone()).value(expression)
}

#[test]
fn mending_shows_the_cells_that_would_be_lost_before_it_runs() {
    let mut screen = messy();
    insta::assert_snapshot!("mending", screen.press("j j e m").text().split(" › read(").next().unwrap());
    assert_eq!(screen.journal().len(), 1);
    assert_eq!(value(screen.press("Enter"), "sum(yield)"), 4.5 + 5.25 + 7.5 + 4.0 + 6.5 + 6.0 + 6.1);
    assert_eq!(value(screen.press("u"), "sum(yield == \"n.d.\")"), 3.0);
    shows(of_cells(&["<0.5", "3-4", "2 kg", "1e3"]).press("e m"), &["reads all 4, cuts 2 short"]);
}

#[test]
fn a_comma_or_a_point_is_never_dropped_from_a_decimal() {
    let sum = |cells: &[&str]| value(of_cells(cells).press("e m Enter"), "sum(x)");
    assert_eq!(sum(&["1,5 kg", "2.25 kg", "3"]), 6.75);
    assert_eq!(sum(&["1.200,5 kg", "2.000 kg", "3"]), 3203.5);
    assert_eq!(sum(&["$1,200.5", "$2,000", "3"]), 3203.5);
    let mut screen = of_cells(&["1,250 g", "2,500 g"]);
    shows(screen.press("e m Enter"), &["more than one way", "1250", "1.25"]);
    assert_eq!(value(screen.press("j j Enter"), "sum(x)"), 3.75);
}

#[test]
fn day_and_month_are_not_guessed() {
    let mut screen = of_cells(&["03/04/2024", "05/04/2024"]);
    shows(screen.press("e m Enter"), &["day first", "2024-04-03", "month first", "2024-03-04", "Select one first"]);
    ran(screen.press("j j Enter"), "mutate(x = as.Date(x, format = \"%m/%d/%Y\"))");
    ran(of_cells(&["03/04/2024", "04/25/2024"]).press("e m Enter"), "mutate(x = as.Date(x, format = \"%m/%d/%Y\"))");
    shows(of_cells(&["03/04/2024", "04/25/2024", "04/26/2024", "25/04/2024"]).press("e m"), &["more than one way"]);
}

#[test]
fn mended_dates_are_no_longer_said_to_be_text() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("short.csv");
    std::fs::write(&path, "day,y\n01/02/03,1\n02/03/04,2\n05/06/07,4\n").unwrap();
    let mut screen = TestScreen::open(path.to_str().unwrap(), 160, 48);
    shows(&mut screen, &["read as text", "e edit"]);
    assert!(!screen.press("e m j Enter x j y").text().contains("read as text"));
    let mut session = crate::support::Session::after(&[&format!("read({path:?})")]);
    let export = format!("export_r({:?}, overwrite = TRUE)", folder.path().join("work.R"));
    assert!(crate::support::has_note(&session.run(&export), "ambiguous_dates"));
    session.run("mutate(day = dmy(day))");
    assert!(!crate::support::has_note(&session.run(&export), "ambiguous_dates"));
}

#[test]
fn dates_in_several_formats_or_as_numbers_are_read() {
    // 2024-04-03 is day 19816.
    let days = |screen: &mut TestScreen| value(screen.press("e m Enter"), "sum(as.numeric(x) - 19816)");
    assert_eq!(days(&mut of_cells(&["2024-04-04", "13/04/2024", "5 Apr 2024", "14/04/24"])), 24.0);
    assert_eq!(days(of_cells(&["20240404", "20240413"]).press("t N")), 11.0);
    assert_eq!(days(of_cells(&["45385", "45387"]).press("t N")), 2.0);
    let mut screen = of_cells(&["2024-04-04", "2024-04-05", "13/04/2024", "never"]);
    shows(screen.press("e m Enter z"), &["coalesce made 1 value missing: \"never\""]);
    assert!(!screen.text().contains("as.Date made"));
    shows(of_cells(&["oats", "rye"]).press("e m"), &["look like numbers or dates", "\"oats\", \"rye\""]);
}

#[test]
fn levels_are_merged_renamed_and_moved_in_one_statement() {
    let mut screen = messy();
    shows(screen.press("j e l"), &["like Control", "2 levels differ from others only by case or spaces"]);
    screen.press("a G K r Ctrl-u Some Enter");
    insta::assert_snapshot!("levels", screen.text().split(" › read(").next().unwrap());
    screen.press("Enter");
    assert_eq!(screen.journal().len(), 2);
    // Control is 1 in 3 rows, Some is 2 in 4, and High is 3 in 3.
    assert_eq!(value(&screen, "sum(as.numeric(trt))"), 20.0);
    screen.press("e l j Space j Space m Ctrl-u Treated Enter R u Enter");
    ran(&screen, "mutate(trt = fct_collapse(trt, Treated = c(\"Some\", \"High\")))");
    ran(screen.press("e l j R Enter"), "mutate(trt = relevel(trt, ref = \"Treated\"))");
    shows(screen.press("e l Enter"), &["Nothing was changed"]);
    assert_eq!(screen.press("e l J Esc").journal().len(), 4);
}

#[test]
fn numbers_and_ordered_factors_have_levels_too() {
    let mut screen = TestScreen::open("mtcars", 80, 24);
    screen.press("/ cyl Enter e l Space j m Ctrl-u few Enter Enter");
    assert_eq!(value(&screen, "sum(cyl == \"few\")"), 18.0);
    screen.run("mutate(cyl = ordered(cyl))").press("e l j R Enter");
    assert_eq!(value(&screen, "sum(cyl < \"few\")"), 14.0);
}

#[test]
fn the_draft_follows_a_column_that_is_renamed_or_whose_levels_change() {
    let mut screen = TestScreen::open("mtcars", 80, 24);
    screen.press("/ mpg Enter y / cyl Enter t f / wt Enter t l e r Ctrl-u weight Enter");
    ran(&screen, "rename(weight = wt)");
    shows(&mut screen, &["draft lm(mpg ~ factor(cyl) + log(weight))"]);
    shows(screen.press("u j"), &["draft lm(mpg ~ factor(cyl) + log(wt))"]);
    shows(screen.press("U / mpg Enter e r Ctrl-u hp Enter"), &["more than one column would be called hp"]);
    shows(screen.press("Ctrl-u miles Enter"), &["draft lm(miles ~ factor(cyl) + log(weight))"]);

    let mut screen = messy();
    shows(screen.press("G y g j t 1 e l a Enter"), &["draft lm(height ~ trt)", "trtHigh"]);
}

#[test]
fn a_label_is_shown_with_its_column() {
    let mut screen = TestScreen::open("cars", 80, 24);
    ran(screen.press("e L").paste("Speed (mph)").press("Enter"), "label(speed = \"Speed (mph)\")");
    shows(&mut screen, &["speed  Speed (mph)"]);
    shows(screen.press("z j"), &["values    label", "4 to 25   Speed (mph)"]);
}

#[test]
fn a_new_column_is_previewed_as_it_is_typed() {
    let mut screen = messy();
    shows(screen.press("e n metres Enter heigt"), &["there is no column `heigt`", "^^^^^"]);
    shows(screen.press("Backspace Tab / 100"), &["number", "1 missing of 10 rows", "0.61"]);
    assert_eq!(screen.journal().len(), 1);
    ran(screen.press("Enter"), "mutate(metres = height/100)");
    shows(screen.press("e"), &["Edit metres"]);
    shows(screen.press("n z Enter nothing Enter"), &["New column", "there is no column `nothing`"]);
    assert!(!screen.press("Esc").text().contains("New column"));
}

#[test]
fn a_preview_writes_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.csv");
    messy().press("e n z Enter").paste(&format!("1) |> write({path:?}"));
    assert!(!path.exists());
}

#[test]
fn duplicates_are_counted_before_they_go() {
    let mut screen = messy();
    shows(screen.press("e d"), &["drops 1 row, keeps 9", "drops 2 rows, keeps 8"]);
    assert_eq!(value(screen.press("Enter"), "n()"), 9.0);
    shows(screen.press("e d"), &["No row repeats"]);
    assert_eq!(value(screen.press("j Enter"), "sum(height)"), 61.0 + 64.0 + 70.0 + 75.0 + 60.0 + 78.0 + 69.0);
}

#[test]
fn keys_typed_ahead_edit_as_if_each_had_waited() {
    let keys = "j e l J a Enter j e m Enter y e n z Enter yield*2 Enter e r 2 Enter e d Enter x Enter";
    let journal = messy().press(keys).journal();
    assert_eq!(journal.len(), 7);
    assert_eq!(messy().type_ahead(keys).journal()[1..], journal[1..]);
}

#[test]
fn every_editor_survives_any_size() {
    for keys in ["j j e m", "j e l", "e d", "e n z Enter height"] {
        let mut screen = messy();
        screen.press(keys);
        for (width, height) in [(1, 1), (13, 4), (30, 9), (160, 48)] {
            assert!(!screen.resize(width, height).press("Down").text().contains("a fault"));
        }
    }
}
