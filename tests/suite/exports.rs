//! Taking results away: tables for papers, graphics, the whole document and the script for R.

use std::fs;

use calamine::{Data, Reader, Xlsx};
use resvg::tiny_skia::Pixmap;
use resvg::usvg::roxmltree::Document;
use tempfile::TempDir;
use yhat::{Field, Progress};

use crate::support::{Session, assert_close, binary, cells, has_note, normals, numbers, vector};

/// A session with a folder to write to.
struct Desk {
    session: Session,
    folder: TempDir,
}

impl Desk {
    fn after(statements: &[&str]) -> Desk {
        Desk { session: Session::after(statements), folder: tempfile::tempdir().unwrap() }
    }

    fn with_two_models() -> Desk {
        Desk::after(&["dataset(\"mtcars\")", "a = lm(mpg ~ wt)", "b = lm(mpg ~ wt + hp)"])
    }

    /// Runs a statement in which `FILE` stands for a file of that name, and gives the file's bytes.
    #[track_caller]
    fn bytes(&mut self, statement: &str, name: &str) -> Vec<u8> {
        let path = self.folder.path().join(name);
        self.session.run(&statement.replace("FILE", &format!("{path:?}")));
        fs::read(path).unwrap()
    }

    #[track_caller]
    fn text(&mut self, statement: &str, name: &str) -> String {
        String::from_utf8(self.bytes(statement, name)).unwrap()
    }

    #[track_caller]
    fn fails(&mut self, statement: &str, name: &str, words: &[&str]) {
        self.session.fails(&statement.replace("FILE", &format!("{:?}", self.folder.path().join(name))), words);
    }
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in\n{text}"));
}

/// The numbers are those of R's `summary(lm(mpg ~ wt + hp, mtcars))`.
#[test]
fn coef_table_is_tidy_for_programs_and_side_by_side_for_people() {
    let mut desk = Desk::with_two_models();
    let report = desk.session.run("coef_table(a, Both = b)");
    assert_eq!(cells(&report, "estimates", "model"), ["a", "a", "Both", "Both", "Both"]);
    assert_close(&numbers(&report, "estimates", "std_error")[2..], &[1.59878754, 0.63273349, 0.00902971], 1e-6);
    let squeezed =
        desk.text("export(FILE)", "t.txt").split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    let rows = ["wt -5.344*** -3.878***\n (0.559) (0.633)\nhp -0.0318**\n (0.0090)\nn 32 32\nR² 0.753 0.827"];
    assert_holds(&squeezed, &[rows[0], "** p < 0.01", "Data: mtcars; n = 32."]);
    assert!(has_note(&desk.session.run("coef_table(a, lm(log(mpg) ~ wt))"), "response_scales"));
}

#[test]
fn a_table_has_its_data_formula_and_n_above_and_its_excluded_rows_below() {
    let mut desk = Desk::after(&["dataset(\"cars\")", "filter(speed > 4)", "m = exclude(lm(dist ~ speed), c(23, 49))"]);
    for name in ["t.md", "t.html", "t.txt", "t.tex"] {
        let text = desk.text("export(anova(m), FILE)", name);
        assert_holds(&text, &["Data: cars where speed ", "formula: dist ", "n = 46.", "m: excluded: rows 23, 49"]);
    }
    let latex = desk.text("export(m, FILE, caption = \"ΔAIC ± χ² at 5%\")", "m.tex");
    assert_holds(
        &latex,
        &[r"\caption{$\Delta$AIC $\pm$ $\chi ^{2}$ at 5\%}", r"R$^{2}$ =", r"${<}0.0001$", r"\toprule"],
    );
    assert!(latex.is_ascii());
}

#[test]
fn columns_and_digits_shape_a_table_and_csv_otherwise_keeps_every_digit() {
    let mut desk = Desk::with_two_models();
    let chosen = "export(compare(), FILE, columns = c(model, n, AICc = aicc), digits = 1)";
    assert_eq!(desk.text(chosen, "a.csv"), "model,n,AICc\na,32,166.9\nb,32,158.1\n");
    assert_holds(&desk.text(chosen, "a.md"), &["| model |   n |  AICc |", "| a     |  32 | 166.9 |"]);
    assert_holds(&desk.text("export(a, FILE)", "b.tsv"), &["wt\t-5.3444715727226"]);
    let json: serde_json::Value = serde_json::from_str(&desk.text("export(a, FILE)", "b.json")).unwrap();
    assert_eq!(json, desk.session.run("a"));
    assert_holds(&desk.text("export(coef_table(), FILE, table = fits)", "c.md"), &["| r_squared |"]);
    desk.fails("export(compare(), FILE, columns = c(aicx))", "d.csv", &["no column `aicx`", "did you mean"]);
    desk.fails("export(compare(), FILE, columns = c(n, n = aic))", "d.csv", &["two columns"]);
    desk.fails("export(a, FILE, digits = 99)", "d.csv", &["from 0 to 15"]);
    desk.fails("export(a, FILE)", "d.docx", &[".tex"]);
    desk.fails("export(anova(a), FILE)", "d.png", &["no plot"]);
    desk.fails("export(hist(mpg), FILE)", "d.tex", &["is a plot"]);
}

#[test]
fn awkward_names_stay_text_in_every_format() {
    let mut desk = Desk::after(&["d = data.frame(`=1+1` = 1:2, `<b>` = c(0.5, 2), `a_b%` = c(\"[x\\\\\", \"=2\"))"]);
    let expected = [
        ("t.csv", "'=1+1,<b>,a_b%\n1,0.5,[x\\\n2,2,'=2"),
        ("t.md", r"| =1+1 | \<b> | a_b%"),
        ("t.html", "&lt;b&gt;</th>"),
        ("t.tex", r"=1+1 & $<$b$>$ & a\_b\%"),
    ];
    expected.iter().for_each(|(name, text)| assert_holds(&desk.text("export(d, FILE)", name), &[text]));
    let mut book = Xlsx::new(std::io::Cursor::new(desk.bytes("export(d, FILE)", "t.xlsx"))).unwrap();
    let sheet = book.worksheet_range("rows").unwrap();
    assert_eq!([&sheet[(0, 0)], &sheet[(1, 1)]], [&Data::String("=1+1".into()), &Data::Float(0.5)]);
    let svg = desk.text("export(scatter(`<b>` ~ `=1+1`, title = \"a & <b>\"), FILE)", "t.svg");
    assert!(Document::parse(&svg).unwrap().descendants().any(|node| node.text() == Some("a & <b>")));
}

#[test]
fn a_sheet_holds_marked_estimates_as_whole_numbers() {
    let bytes = Desk::with_two_models().bytes("export(coef_table(), FILE, digits = 1)", "t.xlsx");
    let sheet = Xlsx::new(std::io::Cursor::new(bytes)).unwrap().worksheet_range_at(0).unwrap().unwrap();
    let Data::Float(slope) = sheet[(3, 1)] else { panic!("{sheet:?}") };
    assert_close(&[slope], &[-5.344471572722679], 1e-12);
}

#[test]
fn every_kind_of_plot_is_sound_svg_and_a_png_has_ink() {
    let mut desk = Desk::with_two_models();
    let plots = [
        "plot(b, which = 1:6)",
        "plot(b, which = \"coefficients\")",
        "pairs(mpg, wt, hp)",
        "scatter(mpg ~ wt, by = cyl, facet = am, smooth = \"lm\")",
        "scatter(I(0 * mpg) ~ I(wt * 1e307))",
        "boxplot(mpg, by = cyl)",
        "hist(mpg, xlim = c(20, 21))",
        "bar(carb)",
    ];
    for (index, plot) in plots.iter().enumerate() {
        let svg = desk.text(&format!("export({plot}, FILE)"), &format!("{index}.svg"));
        assert!(Document::parse(&svg).is_ok() && !svg.contains("NaN") && !svg.contains("inf"), "{plot}");
    }
    assert_holds(&desk.text("export(boxcox(a, xlab = \"the power\"), FILE)", "b.svg"), &[">the power<"]);
    let picture = Pixmap::decode_png(&desk.bytes("export(hist(mpg), FILE)", "h.png")).unwrap();
    let share = |test: fn(u8, u8) -> bool| {
        picture.pixels().iter().filter(|pixel| test(pixel.red(), pixel.blue())).count() as f64
            / picture.pixels().len() as f64
    };
    assert!(share(|red, blue| blue.saturating_sub(red) > 40) > 0.2, "the bars are blue");
    assert!(share(|red, blue| red.max(blue) < 60) > 0.001, "the letters are black");
}

#[test]
fn a_crowd_of_points_makes_a_small_file_that_names_its_outlier() {
    let x = normals(1, 50_000);
    let mut y = normals(2, 50_000);
    y[40_000] = 15.0;
    let mut desk = Desk::after(&[&format!("data.frame(x = {}, y = {})", vector(&x), vector(&y))]);
    let svg = desk.text("export(plot(lm(y ~ x), which = 1), FILE)", "r.svg");
    assert!(svg.len() < 150_000 && svg.contains(">40001</text>"), "{} bytes", svg.len());
}

#[test]
fn a_document_holds_every_statement_with_its_report_and_plots() {
    let mut desk =
        Desk::after(&["dataset(\"cars\")", "filter(speed < 20)", "lm(dist ~ speed)", "hist(dist)", "remove(m1)"]);
    let html = desk.text("report(FILE, title = \"A < B\")", "w.html");
    assert_holds(
        &html,
        &["<h1>A &lt; B</h1>", "<pre>filter(speed &lt; 20)</pre>", "<pre>m1 = lm(dist ~ speed)</pre>", "(Intercept)"],
    );
    assert!(html.matches("<svg xmlns").count() == 2 && !html.contains("href") && !html.contains("src="));
    assert_holds(
        &desk.text("report(FILE)", "w.md"),
        &["# w\n", "```r\nhist(dist)\n```", "```text\n", "| (Intercept) |"],
    );
    desk.fails("report(FILE)", "w.md", &["exists"]);
}

#[test]
fn every_format_is_printed_as_one_document() {
    let folder = tempfile::tempdir().unwrap();
    let printed = |format: &str| {
        let output =
            binary(folder.path()).args(["meuse", "zinc ~ om", "anova()", "--format", format]).output().unwrap();
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    };
    let [csv, notes] = printed("csv");
    assert!(csv.starts_with("term,estimate,") && csv.contains("\n\nterm,df,") && notes.contains("2 rows left out"));
    assert!(printed("markdown")[0].starts_with("## m1 = lm(zinc ~ om)"));
    for (format, opening, closing) in [("latex", "\\documentclass", "\\yhatend\n"), ("html", "<body>", "</html>\n")] {
        let [text, _] = printed(format);
        assert!(text.matches(opening).count() == 1 && text.ends_with(closing) && text.contains("Residuals"), "{text}");
    }
}

#[test]
fn what_was_assumed_about_a_file_is_said_when_the_first_statement_fails() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("d.csv"), "x;y\n1;2\n3;4\n").unwrap();
    let output = binary(folder.path()).args(["d.csv", "y ~ z"]).output().unwrap();
    assert_holds(&String::from_utf8(output.stderr).unwrap(), &["semicolons", "no column `z`"]);
}

/// Each of these lines was run in R, which gave yhat's numbers.
#[test]
fn the_r_script_keeps_each_model_with_its_data_and_rows() {
    let mut desk = Desk::after(&[
        "dataset(\"cars\")",
        "lm(DIST ~ speed)",
        "filter(speed > mean(speed))",
        "mutate(`in` = dist - min(dist), by = speed)",
        "exclude(m1, 49)",
        "step(lm(`in` ~ 1), scope = ~ speed, criterion = \"bic\")",
        "anova(m1)",
    ]);
    let lines = [
        "\nm1 <- lm(dist ~ speed, data = cars)\ncheck_fit(m1, \"log-likelihood\", logLik, -206.57843",
        "\ncars_2 <- subset(cars, speed > mean(skip_missing(speed)))",
        "\ncars_3$`in` <- within_groups(cars_3, .groups, quote(dist - min(skip_missing(dist))))",
        "\nm2 <- lm(dist ~ speed, data = cars, subset = !(as.numeric(rownames(cars)) %in% 49))",
        "\nm3 <- step(.start, scope = ~ speed, k = log(nobs(.start)))",
        "\nas_levels <- function",
    ];
    let script = desk.text("export_r(FILE)", "w.R");
    assert_holds(&script, &lines);
    assert!(script.ends_with("# > anova(m1)\nprint(anova(m1))\n") && !script.contains("join_rows"));
}

/// The script with each statement on one line.
fn r_script(statements: &[&str]) -> String {
    Desk::after(statements).text("export_r(FILE)", "w.R").replace("\n   ", "")
}

/// These lines too were run in R.
#[test]
fn the_r_script_tests_predicts_and_compares_means() {
    let script = r_script(&[
        "dataset(\"mtcars\")",
        "m = lm(mpg ~ factor(cyl) * am)",
        "anova(m, type = 3)",
        "means(m, cyl)",
        "m = glm(carb ~ I(wt - max(wt)), family = poisson)",
        "predict(m, data.frame(WT = 3), interval = \"confidence\")",
        "anova(glm(carb ~ 1, family = poisson), m)",
        "predict(ridge(mpg ~ wt + hp))",
        "check(m)",
    ]);
    let lines = [
        ".summed <- with_sum_contrasts(m)\nprint(car::Anova(.summed, type = 3))",
        "emmeans::emmeans(m, \"cyl\", level = 0.95, cov.keep = character())",
        "\nmodel <- glm(carb ~ I(wt - 5.424), data = mtcars, family = poisson())",
        "$wt <- 3\n",
        "link_limits(predict(model, data_2, se.fit = TRUE), 0.95, Inf, make.link(\"log\")$linkinv)",
        "print(lmtest::lrtest(model_2, m))",
        "# Not repeated: R's lm.ridge does not predict",
        "# Not repeated: this script has no code for check",
    ];
    assert_holds(&script, &lines);
}

#[test]
fn the_r_script_kriges_and_has_gstat_fit_the_variogram_again() {
    let script = r_script(&[
        "dataset(\"meuse\")",
        "v = variogram(log(zinc) ~ om, coords = ~ x + y, cutoff = 1000)",
        "krige_cv(log(zinc) ~ 1, coords = ~ x + y, model = fit_variogram(v, \"Sph\"), nmax = 20)",
    ]);
    let lines = [
        "meuse_complete <- meuse[complete.cases(meuse[\"om\"]), , drop = FALSE]",
        "\nv <- gstat::variogram(log(zinc) ~ om, ~ x + y, .sites, cutoff = 1000)",
        "\n.refit <- gstat::fit.variogram(v, shape)",
        "gstat::krige.cv(log(zinc) ~ 1, ~ x + y, .sites, model = shape, nmax = 20)",
    ];
    assert_holds(&script, &lines);
}

#[test]
fn a_long_table_has_every_row_in_order_and_in_line() {
    const ROWS: usize = 150_000;
    let mut desk = Desk::after(&[&format!("d = data.frame(i = 1:{ROWS}, x = (1:{ROWS} - 900) / 8)")]);
    let csv = desk.text("export(d, FILE)", "d.csv");
    assert!(csv.lines().skip(1).eq((1..=ROWS).map(|i| format!("{i},{}", (i as f64 - 900.0) / 8.0))));
    for (name, last) in [("d.md", "| 150000 | 18637.500 |"), ("d.txt", "150000  18637.500")] {
        let text = desk.text("export(d, FILE)", name);
        assert!(text.contains(last) && text.lines().filter(|line| line.len() == last.len()).count() > ROWS, "{name}");
    }
    let report = desk.session.run("predict(lm(x ~ i))");
    assert!(numbers(&report, "predictions", "row").into_iter().eq((1..=ROWS).map(|i| i as f64)));
    assert!(!has_note(&report, "excerpt"));
}

#[test]
fn a_cancelled_writer_stops_before_its_last_row() {
    let fields = [Field::counts("i", 0..10_000_000)];
    let progress = Progress::default();
    let mut written = Vec::new();
    progress.cancel();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let stopped = pool.install(|| yhat::testing::write_csv(&mut written, &fields, b',', &progress));
    assert!(stopped.is_err() && written.len() < 2_000_000);
}

#[test]
fn the_r_script_reads_a_file_as_it_was_read_and_keeps_text_as_text() {
    let mut desk = Desk::after(&[]);
    fs::write(desk.folder.path().join("d.csv"), "A trial\n\nx;y\n1,5;2\n3;\n4;7\n5;7\n").unwrap();
    desk.bytes("read(FILE)", "d.csv");
    desk.session.fails("mutate(b = mean(x, na.rm = quit()))", &["TRUE or FALSE"]);
    desk.session.run(r#"mutate(`a\nquit()` = "\"); quit(\"\n", b = mean(x, na.rm = TRUE))"#);
    desk.session.run("ridge(y ~ x, weights = x)");
    let script = desk.text("export_r(FILE)", "w.R");
    let words = script.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_holds(
        &words,
        &[
            r#"sep = ";", skip = 3"#,
            r#"dec = ",""#,
            r#"check_data(d, rows = 4, types = c("number", "number"), missing = c(0, 1), checksums = c("#,
            "# Not repeated: R's lm.ridge",
        ],
    );
    assert_holds(
        &script,
        &[r#"d_2$`a\nquit()` <- with(d_2, "\"); quit(\"\n")"#, "<- with(d_2, mean(skip_missing(x, na.rm = TRUE)))"],
    );
}

#[test]
fn the_r_script_fits_the_mixed_model_that_a_search_chose() {
    let script = r_script(&["dataset(\"mtcars\")", "m = lmer(mpg ~ wt + drat + (1 | cyl))", "s = step(m)", "drop1(m)"]);
    assert_holds(&script, &["s <- lmer(mpg ~ wt + (1 | cyl)", "# Not repeated: yhat compares fits"]);
    assert!(!script.contains("<- step("), "{script}");
}

/// R would multiply integers past their range, spell the level 100000 as 1e+05, and drop the square of `t`.
#[test]
fn the_r_script_keeps_r_from_fitting_another_model() {
    let script = r_script(&[
        "data.frame(i = 1:6, dose = c(0, 100000), y = c(3, 1, 4, 1, 5, 9))",
        "mutate(t = i + 100000)",
        "lm(y ~ factor(dose))",
        "lm(y ~ t + I(t^2))",
    ]);
    assert_holds(&script, &["i = as.numeric(1:6)", "factor(as.integer(dose))", ", tol = "]);
}

#[test]
fn the_r_script_holds_the_values_of_a_file_that_r_would_split_or_spell_otherwise() {
    for (cell, is_read) in [("\"5\"\" pot\"", true), ("é", true), ("5\" pot", false), ("e\u{301}", false)] {
        let mut desk = Desk::after(&[]);
        fs::write(desk.folder.path().join("d.csv"), format!("x,g\n\u{2212}1,{cell}\n2,b\n3,b\n")).unwrap();
        desk.bytes("read(FILE)", "d.csv");
        assert_eq!(desk.text("export_r(FILE)", "w.R").contains("read_cells("), is_read, "{cell}");
    }
}

/// The script for a file with these contents and the statements that follow its reading, with single spaces throughout.
fn r_script_of_file(contents: &str, statements: &[&str]) -> String {
    let mut desk = Desk::after(&[]);
    fs::write(desk.folder.path().join("d.csv"), contents).unwrap();
    desk.bytes("read(FILE)", "d.csv");
    statements.iter().for_each(|statement| drop(desk.session.run(statement)));
    desk.text("export_r(FILE)", "w.R").split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The numbers that follow `opening` in a script, up to the next bracket or word.
fn numbers_after(script: &str, opening: &str) -> Vec<f64> {
    script.split_once(opening).unwrap().1.split([',', ')']).map_while(|item| item.trim().parse().ok()).collect()
}

#[test]
fn the_r_script_is_told_how_to_sort_the_letters_of_files_and_of_statements() {
    let script = r_script_of_file("y,g\n1,špatný\n2,v\n4,v\n", &["mutate(h = \"Ж\")", "lm(y ~ g)"]);
    let table =
        [r#".letters <- list(letter = c("ý", "š", "Ж"),"#, r#"lower = c("ý", "š", "ж"), bare = c("y", "s", "ж"))"#];
    assert_holds(&script, &table);
}

#[test]
fn the_r_script_checks_which_row_holds_which_value() {
    let checksums = |rows: &str| numbers_after(&r_script_of_file(&format!("y,g\n{rows}"), &[]), "checksums = c(");
    let weight = |position: f64| 2.0 + position.sin();
    let before = checksums("1,ab\n,ba\n3,ba\n4,ab\n");
    assert_close(&before[..1], &[weight(1.0) + 3.0 * weight(3.0) + 4.0 * weight(4.0)], 1e-12);
    let after = checksums("3,ba\n,ab\n1,ab\n4,ba\n");
    assert!((0..2).all(|column| (before[column] - after[column]).abs() > 0.01), "{before:?} {after:?}");
}

/// The sum is R's `sum(coef(glm(am ~ wt, binomial, mtcars)))`.
#[test]
fn the_r_script_checks_the_sum_of_coefficients_that_are_all_finite() {
    let script = r_script(&[
        "dataset(\"mtcars\")",
        "m = glm(am ~ wt, family = binomial)",
        "aliased = lm(mpg ~ wt + I(2 * wt))",
        "separated = glm(am ~ factor(gear), family = binomial)",
    ]);
    assert_close(&numbers_after(&script, "check_coefficients(m,"), &[8.0164], 1e-4);
    assert_eq!(script.matches("check_coefficients(").count(), 1, "{script}");
}

#[test]
fn writing_two_spellings_as_one_number_warns() {
    let mut desk = Desk::after(&[]);
    fs::write(desk.folder.path().join("d.csv"), "line,y\n1.1,3\n1.10,4\n1.2,5\n").unwrap();
    desk.bytes("d = read(FILE)", "d.csv");
    let mut run = |statement: &str, name: &str| {
        desk.session.run(&statement.replace("FILE", &format!("{:?}", desk.folder.path().join(name))))
    };
    for (statement, name) in [("write(FILE)", "a.csv"), ("write(FILE)", "a.parquet"), ("export(d, FILE)", "b.csv")] {
        assert_holds(&run(statement, name).to_string(), &["merged_codes", "`line`", "1.10", "text = c(line)"]);
    }
    run("filter(y == 5)", "");
    assert!(!has_note(&run("write(FILE)", "c.csv"), "merged_codes"));
}
