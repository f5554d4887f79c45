//! The Dataset pane: its plots, its sorted grid, and the menus that retype columns and move between datasets.

use rust_xlsxwriter::Workbook;
use yhat::testing::TestScreen;

use crate::screen::shows;

/// The numbers in the margin of the grid, from the top.
fn row_numbers(screen: &mut TestScreen) -> Vec<usize> {
    screen
        .text()
        .lines()
        .filter(|line| line.starts_with('┃'))
        .filter_map(|line| line.split_whitespace().find_map(|word| word.parse().ok()))
        .collect()
}

#[test]
fn the_profile_follows_the_cursor_and_the_response() {
    let mut screen = TestScreen::open("wheat2", 80, 24);
    shows(screen.press("] ] j"), &["Counts of variety"]);
    shows(screen.press("j"), &["Histogram of yield"]);
    insta::assert_snapshot!("profile", screen.press("y j").text());
    shows(screen.press("/ variety Enter"), &["Box plot of yield by variety"]);
    assert_eq!(screen.journal().len(), 1);
}

#[test]
fn pairs_are_of_the_marked_columns_or_else_follow_the_cursor() {
    let mut screen = TestScreen::open("mtcars", 80, 24);
    shows(screen.press("[ G"), &["carb"]);
    insta::assert_snapshot!("pairs", screen.press("/ mpg Enter y / wt Enter x / hp Enter x").text());
}

#[test]
fn sorting_changes_only_the_view() {
    let mut screen = TestScreen::open("cars", 80, 24);
    assert_eq!(row_numbers(screen.press("j S"))[..4], [1, 3, 2, 6]);
    assert_eq!(row_numbers(screen.press("S"))[..4], [49, 48, 47, 50]);
    assert_eq!(row_numbers(screen.run("filter(speed < 24)"))[..2], [35, 23]);
    assert_eq!(row_numbers(screen.press("S"))[..3], [1, 2, 3]);
    assert_eq!(screen.journal().len(), 2);
}

#[test]
fn a_search_goes_by_the_sorted_order() {
    let mut screen = TestScreen::open("cars", 80, 24);
    assert_eq!(row_numbers(screen.type_ahead("j S S / 2 Enter")).last(), Some(&1));
}

#[test]
fn a_column_is_retyped_and_given_a_reference_level_by_statements() {
    let mut screen = TestScreen::open("mtcars", 80, 24);
    screen.press("/ cyl Enter t F t R 3 t N");
    let changes = ["factor(cyl)", "relevel(cyl, ref = \"8\")", "as.numeric(cyl)"];
    assert_eq!(screen.journal()[1..], changes.map(|change| format!("mutate(cyl = {change})")));
}

#[test]
fn turning_to_another_dataset_keeps_the_changes_to_this_one() {
    let mut screen = TestScreen::open("cars", 80, 24);
    screen.run("dataset('pressure')").run("filter(temperature > 100)");
    shows(screen.press("d Enter"), &["cars  50 rows"]);
    shows(screen.press("d 3"), &["13 of 19 rows"]);
    assert_eq!(screen.journal()[3..], ["pressure_2 = use()", "use(cars)", "use(pressure_2)"]);
}

#[test]
fn a_workbook_of_several_sheets_asks_which() {
    let folder = tempfile::tempdir().unwrap();
    let mut book = Workbook::new();
    for (name, column) in [("Sites", "altitude"), ("Plots", "harvest")] {
        book.add_worksheet()
            .set_name(name)
            .unwrap()
            .write(0, 0, column)
            .unwrap()
            .write_column(1, 0, [1, 2, 4])
            .unwrap();
    }
    let path = folder.path().join("trial.xlsx");
    book.save(&path).unwrap();
    let mut screen = TestScreen::open(path.to_str().unwrap(), 80, 24);
    shows(&mut screen, &["Which sheet?"]);
    shows(screen.press("j Enter"), &["harvest"]);
    assert!(screen.journal()[1].ends_with("sheet = \"Plots\")") && !screen.text().contains("Which sheet?"));
}

#[test]
fn every_view_survives_any_size_and_any_column() {
    let mut screen = TestScreen::open("meuse", 80, 24);
    screen.run("mutate(none = x * NA, same = 1, far = 1 / (dist > 0), wet = ffreq == 1)").press("G y S");
    for (width, height) in [(1, 1), (13, 4), (30, 9), (80, 24), (160, 48)] {
        screen.resize(width, height);
        for keys in ["] G k k k k k", "] k", "] ]"] {
            assert!(keys.split(' ').all(|key| !screen.press(key).text().contains("a fault")));
        }
    }
}
