//! Sessions, journals and configuration that the first release wrote.

use super::*;

fn of_the_first_release(name: &str) -> String {
    project("tests/data/sessions/0.1.0").join(name).to_str().unwrap().into()
}

#[test]
fn a_session_of_the_first_release_keeps_its_estimates() {
    let folder = Folder::with(&[]);
    let file = of_the_first_release("survey.yhat");
    let asked =
        [file.as_str(), "summary(plain)", "v", "summary(smooth)", "summary(share)", "plots", "save('new.yhat')"];
    let reports = folder.run("", &asked).unwrap();
    let estimates = |report| numbers(report, "coefficients", "estimate");
    // R: lm, gstat's variogram and nlme's gls, both with the degrees as a plane, and glm with quasibinomial.
    assert_close(&estimates(&reports[0]), &[2.3976458589652, 0.0247469033589], 1e-9);
    assert_eq!(numbers(&reports[1], "variogram", "np"), [25.0, 46.0, 67.0, 79.0, 67.0]);
    assert_close(&estimates(&reports[2]), &[2.8760234052, 0.0196157578], 1e-5);
    assert_close(&[stat(&reports[2], "range")], &[(-1.226548_f64).exp()], 1e-4);
    assert_close(&estimates(&reports[3]), &[-1.6000343902165, 0.0226844169512], 1e-6);
    assert_close(&numbers(&reports[3], "coefficients", "std_error"), &[0.21913866735467, 0.00346754790095], 1e-4);
    assert!(reports[0]["notes"].to_string().contains("share may differ from yhat 0.1.0"));
    assert_eq!(stat(&reports[4], "value"), 30.0);
    assert!(!has_note(&reports[0], "data_changed"));
    assert!(!folder.path("copy.csv").exists());

    assert!(folder.read("new.yhat").contains("spatial(yield ~ rain, coords = ~ lon + lat, lonlat = FALSE)"));
    assert!(!has_note(&folder.run("", &["new.yhat", "plots"]).unwrap()[0], "session_upgraded"));
}

#[test]
fn statements_of_the_first_release_that_are_now_errors_are_migrated_or_set_aside() {
    let folder = Folder::with(&[]);
    let file = of_the_first_release("errors.yhat");
    let asked = ["summary(twins)", "summary(both)", "slopes$loglik", "summary(lines)", "summary(last)", "rows"];
    let reports = folder.run("", &[&[file.as_str()], &asked[..], &["save('new.yhat')"]].concat()).unwrap();
    let estimates = |report: usize| numbers(&reports[report], "coefficients", "estimate");
    // R: lmer and lm without the redundant terms, and lm with the codes read as numbers.
    assert_close(&estimates(0), &[9.808375321299, 0.447948848824], 1e-5);
    assert_close(&estimates(1)[..3], &[10.7710977023151, 0.4501245907339, -0.7844428427935], 1e-9);
    assert_close(&[stat(&reports[2], "value")], &[-33.1581150782], 1e-4);
    assert_close(&estimates(3), &[12.0725, -0.3825, 1.5825, -0.2225, 0.78], 1e-9);
    assert_close(&estimates(4), &[10.066667586756, 0.402700568744], 1e-9);
    assert_eq!(stat(&reports[5], "value"), 24.0);

    let notes = reports[0]["notes"].to_string();
    let reasons =
        ["(1 | rep) is left out", "stay merged", "number of trials", "ill-conditioned", "looks like proportions"];
    assert!(reasons.iter().all(|words| notes.contains(words)), "{notes}");
    assert!(notes.contains("confint(), which yhat 0.1.0 ran, is set aside: it rests on"), "{notes}");
    let saved = folder.read("new.yhat");
    let set_aside = saved.lines().filter_map(|line| line.strip_prefix("# not run: ")?.split([' ', '(']).next());
    assert_eq!(set_aside.collect::<Vec<_>>(), ["mixed", "confint", "firth", "slope", "smooth", "curves"]);
    assert!(saved.contains("slopes = lmer(yield ~ x + (x | block))") && saved.contains("both = lm("), "{saved}");
    assert!(has_note(&folder.run("", &["new.yhat", "summary(lines)"]).unwrap()[0], "not_run"));

    let mut screen = folder.reopen(&file);
    assert_eq!(screen.workspace().not_run().len(), 6);
    assert_eq!(screen.journal().last().unwrap(), "last = lm(yield ~ x)");
    shows(screen.press("Enter"), &["number of trials", "Mend it"]);
}

#[test]
fn no_statement_takes_an_older_result_for_one_that_is_set_aside() {
    let statements = [
        "m = lm(yield ~ x)",
        "m = glm(share ~ x, family = binomial, firth = TRUE)",
        "named = coef(m, 'x')",
        "current = update(. ~ 1)",
        "filter(fitted(m) > 0.5)",
        "few = n()",
        "use(plots)",
        "other = lm(yield ~ factor(line), data = plots)",
        "all = n()",
    ];
    let data = of_the_first_release("plots.csv");
    let folder =
        Folder::with(&[("old.yhat", &format!("# yhat session 1\nread({data:?})\n{}\n", statements.join("\n")))]);
    let reports = folder.run("", &["old.yhat", "all", "summary(other)", "save('new.yhat')"]).unwrap();
    assert_eq!(stat(&reports[0], "value"), 24.0);
    assert_eq!(folder.read("new.yhat").matches("# not run: ").count(), 5);
}

#[test]
fn each_mended_result_of_format_1_is_named_on_opening() {
    let epidemic = "data.frame(t = 1:6, y = c(0.02, 0.08, 0.25, 0.5, 0.66, 0.7))";
    let sites: &str = &format!("read({:?})", of_the_first_release("survey.csv"));
    let km = "f = fit_variogram(variogram(yield ~ 1, coords = ~ lon + lat, lonlat = TRUE), 'exponential')";
    for (statements, words) in [
        (vec![epidemic, "g = growth(y ~ t, max = 'fit')"], "fitted maximum"),
        (vec!["data.frame(row_name = c('a', 'b', 'c'), x = 1:3, y = c(2, 5, 5))", "m = lm(y ~ .)"], "row_name"),
        (vec![sites, km, "k = krige_cv(yield ~ 1, coords = ~ lon + lat, model = f)"], "no longer applied to degrees"),
    ] {
        let folder = Folder::with(&[("old.yhat", &format!("# yhat session 1\n{}\n", statements.join("\n")))]);
        let notes = folder.run("", &["old.yhat", "1"]).unwrap()[0]["notes"].to_string();
        assert!(notes.contains("session_upgraded") && notes.contains(words), "{notes}");
        shows(&mut folder.reopen("old.yhat"), &["may differ from yhat 0.1.0"]);
    }
}

#[test]
fn a_file_that_format_1_read_otherwise_is_named_on_opening() {
    for (file, words) in [
        ("last_row_named_sum.csv", Some("is now data")),
        ("means_row.csv", Some("row of means")),
        ("first_row_of_words.csv", Some("first row of words")),
        ("hash_header.csv", Some("starts with #")),
        ("two_digit_years.csv", Some("1930 to 1968")),
        ("old_dates.xlsx", Some("before 1900")),
        ("placeholder_results.xlsx", Some("placeholder")),
        ("period.rds", Some("a period")),
        ("labelled_text.rds", Some("labelled text")),
        ("integer_categories.feather", Some("categories of numbers")),
        ("plots.csv", None),
        ("units_row.csv", None),
        ("totals_row.csv", None),
    ] {
        let session = format!("# yhat session 1\nread({:?})\n", project("tests/data/files").join(file));
        let reports = Folder::with(&[("old.yhat", &session)]).run("", &["old.yhat", "1"]).unwrap();
        let notes = reports[0]["notes"].as_array().unwrap().iter().filter(|note| note["code"] == "session_upgraded");
        let said: Vec<&str> = notes.map(|note| note["message"].as_str().unwrap()).collect();
        assert!(words.map_or(said.is_empty(), |words| said.concat().contains(words)), "{file}: {said:?}");
    }
}

#[test]
fn a_closing_row_is_named_on_opening_only_if_format_1_read_it_otherwise() {
    for (closing, has_changed) in [("N,Total,6", true), ("N,Mean,3", true), ("N,Total,9", false), ("Mean,,9", false)] {
        let table = format!("site,trt,y\nN,A,2\nN,B,4\n{closing}\n");
        let folder = Folder::with(&[("d.csv", &table), ("old.yhat", "# yhat session 1\nread(\"d.csv\")\n")]);
        let reports = folder.run("", &["old.yhat", "1"]).unwrap();
        assert_eq!(has_note(&reports[0], "session_upgraded"), has_changed, "{closing}");
    }
}

#[test]
fn a_statement_that_format_1_did_not_run_still_finds_its_data() {
    let old = "# yhat session 1\n# not run: read(\"trial.csv\")\ndataset(\"cars\")\n";
    let folder = Folder::with(&[("trial.csv", TRIAL), ("state/old.yhat", old)]);
    folder.run("", &["state/old.yhat", "save('state/new.yhat')"]).unwrap();
    shows(folder.reopen("state/new.yhat").press("Enter"), &["trial.csv", "3 rows"]);
}

#[test]
fn a_journal_and_a_configuration_of_the_first_release_open() {
    let folder = Folder::with(&[]);
    folder.open("cars").run("a = 1");
    let own = folder.journals()[0].parent().unwrap().to_owned();
    for name in ["journal.yhat", "journal.yhat-data/04a48d33/stdin"] {
        fs::create_dir_all(own.join(name).parent().unwrap()).unwrap();
        fs::copy(of_the_first_release(name), own.join(name)).unwrap();
    }
    let config = of_the_first_release("config.toml");
    let reports = folder.run("", &["--config", &config, "--resume", "summary(m2)"]).unwrap();
    // R: lm(yield ~ I(rain / 10), subset = rain > 30).
    assert_close(&numbers(&reports[0], "coefficients", "estimate"), &[2.576874392991, 0.222783479349], 1e-9);
    assert!(!has_note(&reports[0], "session_upgraded") && !has_note(&reports[0], "data_changed"));

    let config = Config::load(Some(Path::new(&config)), None).unwrap();
    assert!(!config.mouse);
    let mut screen = TestScreen::new(&["dataset('cars')"], config, Charset::Unicode, (120, 36));
    assert_eq!(screen.press("x j R Enter").journal()[1], "m1 = lm(dist ~ speed)");
}
