//! R's syntax and its ways with data. The numbers are R's, with dplyr.

use std::fs;

use yhat::testing::{TestScreen, offered_statements};

use crate::screen::shows;
use crate::support::{Session, assert_close, cells, has_note, numbers, stat};

fn cars() -> Session {
    Session::after(&["d <- dataset(\"mtcars\")"])
}

fn column(session: &mut Session, data: &str, name: &str) -> Vec<f64> {
    numbers(&session.run(&format!("head({data}, 100)")), "rows", name)
}

fn names(session: &mut Session, data: &str) -> Vec<serde_json::Value> {
    cells(&session.run(&format!("names({data})")), "columns", "name")
}

#[test]
fn a_line_is_journalled_as_statements_that_need_no_rewrite() {
    let cases = [
        ("e <- d |> filter(cyl == 4L) %>% select(mpg, wt);", "filter(cyl == 4, data = d); e = select(mpg, wt)"),
        ("d %>% arrange(mpg) -> e", "e = arrange(mpg, data = d)"),
        ("m <- d %>% stats::lm(mpg ~ ., data = .)", "m = lm(mpg ~ ., data = d)"),
        ("(m <- lm(d$mpg ~ poly(d$wt, 2, raw = T)))", "m = lm(mpg ~ poly(wt, 2, raw = TRUE), data = d)"),
        ("anova(m <- lm(mpg ~ wt))", "m = lm(mpg ~ wt); anova(m)"),
        ("d$z <- d$mpg / 2", "d = mutate(z = mpg/2, data = d)"),
        ("d$hp <- NULL", "d = select(-hp, data = d)"),
        ("names(d)[2] <- \"cylinders\"", "d = rename(cylinders = cyl, data = d)"),
        ("e <- d[order(d$cyl, -d$mpg), 1:2]", "arrange(cyl, -mpg, data = d); e = select(mpg, cyl)"),
        ("e <- subset(d, am == 1, -c(vs, am))", "filter(am == 1, data = d); e = select(-c(vs, am))"),
        ("with(d, table(cyl, am))", "count(cyl, am, data = d)"),
        ("plot(d$wt, d$mpg, pch = 19, main = \"Fuel\")", "scatter(mpg ~ wt, title = \"Fuel\", data = d)"),
        ("plot(mpg ~ factor(cyl), d)", "boxplot(mpg ~ factor(cyl), data = d)"),
        ("summary(d)", "describe(data = d)"),
        ("m <- lm(dist ~ speed, data = cars)", "dataset(\"cars\"); m = lm(dist ~ speed, data = cars)"),
    ];
    for (line, statements) in cases {
        let mut session = cars();
        session.run(line);
        let journal: Vec<String> = session.0.journal()[1..].iter().map(ToString::to_string).collect();
        assert_eq!(journal.join("; "), statements, "{line}");
        let mut again = cars();
        assert!(journal.iter().all(|statement| !has_note(&again.run(statement), "rewritten")), "{line}");
    }
}

#[test]
fn a_pipe_leaves_its_dataset_as_it_was_and_fails_as_a_whole() {
    let mut session = cars();
    session.run("e <- d |> filter(cyl == 4) |> mutate(mpg = mpg * 2)");
    assert_eq!([session.value("nrow(d)"), session.value("nrow(e)")], [32.0, 11.0]);
    assert_close(&[session.value("mean(e$mpg) - mean(d$mpg)")], &[33.23664773], 1e-8);
    let statements = session.0.journal().len();
    session.fails("d |> filter(cyl == 4) |> select(nothing)", &["nothing"]);
    assert_eq!(session.0.journal().len(), statements);
}

#[test]
fn groups_last_through_the_pipe_and_beyond_it() {
    let mut session = cars();
    session.run("best <- d |> group_by(cyl) |> filter(mpg == max(mpg))");
    assert_eq!(column(&mut session, "best", "mpg"), [21.4, 33.9, 19.2]);
    session.run("g <- d |> group_by(cyl, am)");
    session.run("shares <- g |> summarise(n = n()) |> mutate(share = n / sum(n))");
    assert_close(&column(&mut session, "shares", "share")[..2], &[3.0 / 11.0, 8.0 / 11.0], 1e-12);
    assert_eq!(session.value("g |> ungroup() |> summarise(n = n()) |> pull(n)"), 32.0);
    assert_eq!(session.value("d |> summarise(n = n()) |> pull(n)"), 32.0);
    assert_eq!(session.value("g |> head(3) |> summarise(n = n()) |> nrow()"), 2.0);
    session.run("g <- d");
    assert_eq!(session.value("nrow(summarise(g, across(c(mpg, wt), mean)))"), 1.0);
    assert_eq!(session.value("nrow(summarise(g, n = n(), .by = gear))"), 3.0);
}

#[test]
fn numbers_of_rows_are_positions() {
    let mut session = cars();
    session.run("small <- d[d$cyl == 4, ]");
    assert_eq!(column(&mut session, "small[c(3, 1), ]", "mpg"), [22.8, 22.8]);
    let [by_subset, by_index] = ["data = small, subset = -c(1, 6)", "data = small[-c(1, 6), ]"]
        .map(|rows| stat(&session.run(&format!("lm(mpg ~ wt, {rows})")), "loglik"));
    assert_close(&[by_subset], &[by_index], 1e-12);
    assert_eq!(numbers(&session.run("d[4:5, ]"), "rows", "mpg"), [21.4, 18.7]);
    assert_eq!(stat(&session.run("lm(mpg ~ wt, data = head(d, 20))"), "n"), 20.0);
    assert_eq!(session.value("nrow(d[d$mpg < 0, ])"), 0.0);
    session.fails("small[12, ]", &["no position 12 among 11 rows"]);
    session.fails("lm(mpg ~ wt, small, subset = c(2, 2, 3, 4))", &["repeats rows"]);
}

#[test]
fn a_stored_value_beside_a_column_of_its_name_keeps_its_meaning() {
    let mut session = cars();
    session.run("cyl <- 6");
    assert_eq!(session.value("nrow(d[d$cyl == cyl, ])"), 7.0);
    session.run("d$T <- d$wt");
    assert_eq!(session.value("nrow(filter(d, T > 5))"), 3.0);
    session.run("d$hp[d$hp > 200] <- NA");
    assert_eq!(session.value("sum(is.na(d$hp), na.rm = T)"), 7.0);
}

#[test]
fn predictions_become_a_column_only_on_the_scale_that_r_gives() {
    let mut session = cars();
    session.run("m <- lm(log(mpg) ~ wt, d)");
    session.run("d$p <- predict(m)");
    assert_close(&[session.value("mean(d$p) - mean(log(d$mpg)) + 1")], &[1.0], 1e-12);
    session.run("g <- glm(am ~ wt, binomial, d)");
    session.run("d$p <- predict(g, type = \"response\")");
    assert_close(&[session.value("sum(d$p)")], &[13.0], 1e-6);
    session.fails("d$p <- predict(g)", &["not a value"]);
}

#[test]
fn a_dataset_may_have_the_name_of_its_column() {
    let mut session = Session::open("prevalence");
    let rows = stat(&session.run("arrange(prevalence)"), "rows");
    assert_eq!(session.0.journal()[1].to_string(), "arrange(prevalence)");
    assert_eq!(stat(&session.run("prevalence |> filter(prevalence >= 0)"), "rows"), rows);
}

#[test]
fn joins_have_the_names_and_the_order_of_r() {
    let mut session =
        Session::after(&["a <- data.frame(v = 1:3, k = c(2, 1, NA))", "b <- data.frame(k = c(1, 1, NA), v = 4:6)"]);
    assert!(has_note(&session.run("j <- left_join(a, b, by = \"k\")"), "missing_keys"));
    assert_eq!(names(&mut session, "j"), ["v.x", "k", "v.y"]);
    session.run("j <- merge(a[1:2, ], b[1:2, ], by = \"k\", all = TRUE)");
    assert_eq!(names(&mut session, "j"), ["k", "v.x", "v.y"]);
    assert_eq!(column(&mut session, "j", "v.x"), [2.0, 2.0, 1.0]);
}

#[test]
fn read_csv_gives_the_columns_that_r_gives() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trial.csv");
    fs::write(&path, "\"\",Yield (kg),2nd,site\n1,3.5,1,b\n2,4.5,0,a\n3,5.5,1,a\n").unwrap();
    let mut session = Session::after(&[&format!("d <- read.csv({path:?}, stringsAsFactors = T)")]);
    assert_eq!(names(&mut session, "d"), ["X", "Yield..kg.", "X2nd", "site"]);
    assert_eq!(session.value("nlevels(d$site)"), 2.0);
    session.run(&format!("e <- read.csv({path:?}, row.names = 1) |> filter(X2nd == 1)"));
    assert_eq!(names(&mut session, "e"), ["Yield..kg.", "X2nd", "site"]);
    session.fails(&format!("read.csv({path:?}, nrows = 2)"), &["no counterpart of `nrows = 2`"]);
}

#[test]
fn what_would_give_another_result_is_refused() {
    let mut session = cars();
    session.fails("transform(d, wt = wt * 2, load = hp / wt)", &["`wt` as it was"]);
    session.fails("stats::filter(d, 3)", &["stats::filter"]);
    session.fails("options(contrasts = c(\"contr.sum\", \"contr.poly\"))", &["no counterpart"]);
    session.fails("sapply(d, function(x) x)", &["no `function`"]);
    session.fails(&format!("d{}", " %>% c(., .)".repeat(40)), &["repeats too much"]);
    session.fails(&format!("mpg{}", "[1]".repeat(40)), &["nests too deeply"]);
}

#[test]
fn lines_that_set_up_r_say_that_they_do_nothing() {
    let mut session = cars();
    for line in ["library(lme4)", "set.seed(1)", "suppressMessages(library(car))", "rm(list = ls())"] {
        assert!(has_note(&session.run(line), "does_nothing"), "{line}");
    }
    assert_eq!(session.0.journal().len(), 1);
}

#[test]
fn every_statement_that_an_error_offers_runs() {
    let data =
        "data.frame(y = c(3, 5, 4, 8, 7, 9, 12, 10), x = 1:8, z = c(2, 7, 1, 8, 2, 8, 1, 9), g = c(\"a\", \"b\"))";
    let session = Session::after(&[data, "m = lm(y ~ x + z)"]);
    session.clone().fails("aggregate(y ~ g, FUN = mean)", &["summarize(mean = mean(y), by = g)"]);
    cars().fails("tapply(d$hp, d$gear, mean)", &["summarize(mean = mean(hp), by = gear)"]);
    // With no model to put it to, the hint names only the verb.
    cars().fails("stepAIC()", &["step() searches"]);
    cars().fails("nrow(dd)", &["no model, dataset or result `dd`"]);
    for statement in offered_statements() {
        let folder = tempfile::tempdir().unwrap();
        let output = crate::support::binary(folder.path())
            .args(["cars", data, "m = lm(y ~ x + z)", statement])
            .output()
            .unwrap();
        assert!(output.status.success(), "{statement}: {}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn a_suggestion_is_offered_only_if_it_would_run() {
    let mut session = cars();
    session.fails("sumarize(n = n())", &["did you mean `summarize`?"]);
    session.fails("nrows(d)", &["did you mean `nrow`?"]);
    session.fails("lm(mpgg ~ wtt)", &["did you mean"]);
    for line in ["plotly(d$mpg, 3, 4, 5)", "lm(mpg ~ wt, formulas = 2)"] {
        assert_eq!(session.try_run(line).unwrap_err().hint, None, "{line}");
    }
}

#[test]
fn the_workbench_shows_what_ran_and_undoes_a_line_at_once() {
    let mut screen = TestScreen::open("mtcars", 100, 30);
    screen.run("library(dplyr); small <- mtcars %>%\n  filter(cyl == 4) %>%\n  select(mpg, wt)");
    shows(&mut screen, &["ran as filter(cyl == 4, data = mtcars); small = select(mpg, wt)"]);
    assert_eq!(screen.journal().len(), 3);
    assert_eq!(screen.press("u").journal().len(), 1);
    shows(screen.run("write(\"-\")"), &["standard output is the workbench's screen"]);
    assert_eq!(screen.journal().len(), 1);
}
