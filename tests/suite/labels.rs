//! Labels name columns for people, and change nothing for programs.

use std::fs;

use yhat::Progress;
use yhat::testing::quote_text;

use crate::support::{Session, binary, cells, project};

const LABELS: &str = r#"label(y = "Yield <b> & 5%", n = "Nitrogen", gen = "Genotype")"#;

fn trial() -> Session {
    Session::after(&[
        r#"data.frame(y = c(3, 4, 6, 3.5, 5, 5.5, 4, 4.2), n = 1:8, gen = c("A", "B"), count = c(1, 2, 2, 4), nitrate = c(2, 7, 1, 8))"#,
    ])
}

fn printed(session: &Session, statement: &str) -> String {
    let progress = Progress::default();
    let mut text = Vec::new();
    yhat::write_text(&mut text, session.0.run(statement, &progress).unwrap().report(), &progress).unwrap();
    String::from_utf8(text).unwrap()
}

#[test]
fn people_read_labels_and_programs_read_names() {
    let mut session = trial();
    session.run("m = lm(log(y) ~ gen * n + nitrate)");
    let questions = [
        ("anova(m)", &["of log(Yield <b> & 5%)", "Genotype × Nitrogen", "\nnitrate "][..]),
        ("summary(m)", &["Genotype: B × Nitrogen", "fitted log(Yield"]),
        ("coef_table(m)", &["\nNitrogen ", "\nn "]),
        ("means(m, gen)", &["\nGenotype "]),
        ("describe(y, by = gen)", &["\nYield <b>", "Genotype  n "]),
        ("scatter(y ~ n)", &["5% against Nitrogen"]),
    ];
    let json = |session: &Session| questions.map(|(statement, _)| session.clone().run(statement));
    let before = json(&session);
    session.run(LABELS);
    assert_eq!(json(&session), before);
    for (statement, wanted) in questions {
        let text = printed(&session, statement);
        assert!(wanted.iter().all(|words| text.contains(words)), "{text}");
    }
}

#[test]
fn a_label_leaves_alone_the_words_that_are_not_its_column() {
    let mut session = trial();
    session.run(r#"label(count = "Lesions", n = "Nitrogen")"#);
    assert!(!printed(&session, "hist(y)").contains("Lesions"));
    let histogram = printed(&session, "hist(count)");
    assert!(histogram.contains("Histogram of Lesions") && histogram.contains("\ncount"), "{histogram}");
    assert!(printed(&session, r#"scatter(y ~ n, title = "Effect of n")"#).contains("Effect of n\n"));
    // The fit is of the column as it was.
    session.run("m = lm(y ~ n)");
    session.run("mutate(n = n * 1000)");
    session.run(r#"label(n = "Grams")"#);
    assert!(printed(&session, "anova(m)").contains("\nNitrogen "));
}

#[test]
fn a_label_follows_its_column_until_the_unit_may_change() {
    let mut session = trial();
    session.run(LABELS);
    session.run("d = rename(yield = y)");
    for statement in [
        "bind_rows(d, d)",
        "distinct()",
        "join(summarize(k = n(), by = gen, data = d), by = gen)",
        "slice_max(n, n = 6)",
        "fill(yield)",
        "mutate(n = factor(n), yield = round(yield))",
        "pivot_longer(c(count, nitrate))",
        "summarize(yield = mean(yield), by = c(n, gen))",
    ] {
        let labels = cells(&session.run(statement), "columns", "label");
        assert_eq!(labels.iter().filter(|label| label.is_string()).count(), 3, "{statement}");
    }
    assert!(printed(&session, "mutate(yield = yield * 1000)").contains("no longer labelled"));
    assert!(cells(&session.run(r#"label(n = "")"#), "columns", "label")[0].is_null());
    session.fails(r#"label(yeild = "Yield")"#, &["yeild", "yield"]);
}

#[test]
fn a_label_is_text_in_every_file_and_survives_a_session() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| quote_text(folder.path().join(name).to_str().unwrap());
    let mut session = trial();
    session.run(LABELS);
    session.run("m = lm(n ~ y)");
    for (name, wanted) in [
        ("m.html", "Yield &lt;b&gt; &amp; 5%"),
        ("m.svg", "Yield &lt;b&gt; &amp; 5%"),
        ("m.tex", r"\& 5\%"),
        ("m.md", r"Yield \<b>"),
        ("m.csv", "\ny,"),
    ] {
        session.run(&format!("export(m, {})", path(name)));
        assert!(fs::read_to_string(folder.path().join(name)).unwrap().contains(wanted), "{name}");
    }
    session.run(&format!("export(m, {})", path("m.xlsx")));
    let mut sheet = Session::after(&[&format!("read({})", path("m.xlsx"))]);
    assert_eq!(cells(&sheet.run("head()"), "rows", "term")[1], "Yield <b> & 5%");

    session.run(&format!("save({})", path("work.yhat")));
    let output = binary(folder.path()).args(["work.yhat", "anova(m)"]).output().unwrap();
    assert!(String::from_utf8(output.stdout).unwrap().contains("Analysis of variance of Nitrogen"));
}

#[test]
fn the_variable_labels_of_stata_and_r_are_read() {
    for file in ["formats/labels.dta", "formats/labels.rds"] {
        let labels = cells(&Session::open(file).run("use()"), "columns", "label");
        assert_eq!(labels, [serde_json::json!("Yield <b>&_% (t/ha)"), "Group".into(), ().into()]);
    }
}

#[test]
fn a_label_is_never_cut_and_gives_way_to_the_name_where_there_is_no_room() {
    let label = "Type of the engine's transmission, by hand";
    let statements = ["mtcars", "mutate(am = factor(am))", &format!("label(am = \"{label}\")"), "lm(mpg ~ am)"];
    for (width, row) in [("100", format!("\n{label}: 1 ")), ("50", "\nam1 ".into())] {
        let output = binary(&project("tests/data")).args(["--width", width]).args(statements).output().unwrap();
        assert!(String::from_utf8(output.stdout).unwrap().contains(&row), "{width}");
    }
}

#[test]
fn effects_and_readings_are_headed_by_labels() {
    let mut session = trial();
    session.run(LABELS);
    assert!(printed(&session, "margins(lm(y ~ n))").contains("effects on Yield"));
    let readings = printed(&session, "calibrate(lm(y ~ n), y = 4.4)");
    assert!(readings.contains("of Nitrogen at which the fit reaches a given Yield"), "{readings}");
}
