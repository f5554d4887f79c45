//! Designed experiments, by keys alone. The F tests are lmerTest's, of type 3, or `lm`'s, and with all their plots also
//! those of `aov` with the design's `Error()`.

use insta::assert_snapshot;
use serde_json::Value;
use yhat::testing::{Charset, Config, TestScreen};

use crate::screen::{ran, shows};
use crate::support::{Session, assert_close, cells, has_note, numbers, project};

const OATS: &str = "@yield y @block b @variety x @nitrogen x";
const SPLIT_OATS: &str = "lmer(yield ~ block + variety * factor(nitrogen) + (1 | block:variety))";

fn open(data: &str, statements: &[&str]) -> TestScreen {
    let read = format!("read('{}')", project("tests/data").join(format!("{data}.csv")).display());
    TestScreen::new(&[&[&*read], statements].concat(), Config::built_in().unwrap(), Charset::Unicode, (80, 24))
}

/// Keys in which `@name` goes to that column.
fn spelled(data: &str, keys: &str) -> String {
    let text = std::fs::read_to_string(project("tests/data").join(format!("{data}.csv"))).unwrap();
    let position = |name| text.lines().next().unwrap().split(',').position(|own| own.trim_matches('"') == name);
    let spell = |key| {
        str::strip_prefix(key, '@').map_or(key.into(), |name| format!("g{}", " j".repeat(position(name).unwrap())))
    };
    keys.split(' ').map(spell).collect::<Vec<String>>().join(" ")
}

fn after(data: &str, keys: &str) -> TestScreen {
    let mut screen = open(data, &[]);
    screen.press(&spelled(data, keys));
    screen
}

fn asked(screen: &TestScreen, statement: &str) -> Value {
    Session(screen.workspace().clone()).run(statement)
}

/// The keys, and one more Enter, must keep this model whether or not they wait for the screen.
#[track_caller]
fn keeps(data: &str, keys: &str, call: &str) {
    for send in [TestScreen::press, TestScreen::type_ahead] {
        ran(send(&mut open(data, &[]), &spelled(data, &format!("{keys} Enter"))), &format!("m1 = {call}"));
    }
}

/// `keys` end before the Enter that leaves the form. `whole` has each term's F and error df, and `holed` the same without
/// three plots, whether their rows are absent or only their responses.
#[track_caller]
fn design(data: &str, keys: &str, heading: &str, call: &str, whole: &[(f64, f64)], holed: &[(f64, f64)]) {
    let response = &keys.split(' ').next().unwrap()[1..];
    let lost = "row() %in% c(2, 11, 19)";
    let [absent, blank] =
        [format!("filter(!({lost}))"), format!("mutate({response} = ifelse({lost}, NA, {response}))")];
    for (statements, expected) in [(&[][..], whole), (&[&*absent], holed), (&[&*blank], holed)] {
        let mut screen = open(data, statements);
        shows(screen.type_ahead(&spelled(data, keys)), &[heading]);
        let is_mixed = call.starts_with("lmer");
        shows(screen.type_ahead("Enter"), &[if is_mixed { "‹ANOVA 3›" } else { "‹ANOVA›" }]);
        ran(screen.type_ahead("Enter"), &format!("m1 = {call}"));
        let anova = asked(&screen, if is_mixed { "anova(m1, type = 3)" } else { "anova(m1)" });
        let (ratios, error_df): (Vec<f64>, Vec<f64>) = expected.iter().copied().unzip();
        assert_close(&numbers(&anova, "anova", "statistic")[..ratios.len()], &ratios, 2e-4);
        match is_mixed {
            true => assert_close(&numbers(&anova, "anova", "df_denominator"), &error_df, 2e-3),
            false => assert_eq!(numbers(&anova, "anova", "df").last(), error_df.last()),
        }
    }
}

#[test]
fn complete_blocks_and_latin_squares() {
    design(
        "immer",
        "@Y1 y @Loc b @Var x E",
        "Randomized complete blocks",
        "lm(Y1 ~ Loc + Var)",
        &[(21.8923, 20.), (4.23088, 20.)],
        &[(18.2122, 17.), (3.52075, 17.)],
    );
    design(
        "orchardsprays",
        "@decrease y @rowpos b @colpos b @treatment x E",
        "Latin square",
        "lm(decrease ~ factor(rowpos) + factor(colpos) + treatment)",
        &[(1.78838, 42.), (1.05305, 42.), (21.0667, 42.)],
        &[(1.47917, 39.), (0.408611, 39.), (18.1792, 39.)],
    );
}

#[test]
fn incomplete_blocks() {
    design(
        "meat",
        "@score y @Block b @Pair b @Storage x E",
        "Incomplete blocks",
        "lmer(score ~ Block + factor(Storage) + (1 | Pair))",
        &[(3.11582, 9.2243), (18.4721, 15.078)],
        &[(2.44233, 8.3615), (15.0489, 15.136)],
    );
    design(
        "model_alpha",
        "@yield y @block b @rep b @gen x E",
        "restart in each rep",
        "lmer(yield ~ rep + gen + (1 | rep:block))",
        &[(8.79128, 8.1886), (2.72054, 35.667)],
        &[(8.20354, 9.598), (2.97204, 34.114)],
    );
}

#[test]
fn an_interaction_that_is_confounded_with_blocks() {
    let keys = "@yield y @block b @N x @P x @K x E 1";
    design(
        "npk",
        keys,
        "Incomplete blocks",
        "lmer(yield ~ factor(N) * factor(P) * factor(K) + (1 | block))",
        &[
            (12.2587, 12.0),
            (0.54413, 12.0),
            (6.16569, 12.0),
            (1.3783, 12.0),
            (2.14597, 12.0),
            (0.0311949, 12.0),
            (0.483219, 4.0),
        ],
        &[
            (8.61013, 9.3013),
            (1.47407, 9.5322),
            (1.96458, 9.5322),
            (2.61973, 9.5322),
            (0.2097, 9.5322),
            (0.0235341, 9.3013),
            (0.509622, 4.0811),
        ],
    );
    let mut screen = after("npk", keys);
    shows(&mut screen, &["5         4  N:P:K 1"]);
    assert_eq!(cells(&asked(screen.press("Enter Enter"), "anova(m1)"), "anova", "stratum")[5..], ["Residual", "block"]);
}

#[test]
fn split_plots() {
    design(
        "ask_oats",
        &format!("{OATS} E 2"),
        "Split-plot",
        SPLIT_OATS,
        &[(5.28005, 10.0), (1.48534, 10.0), (37.6856, 45.0), (0.302824, 45.0)],
        &[(6.25488, 9.9738), (1.96025, 9.9799), (38.6049, 42.362), (0.214113, 42.292)],
    );
    design(
        "alfalfa",
        "@Yield y @Block b @Variety x @Date x E 1 Enter 2",
        "Split-plot",
        "lmer(Yield ~ factor(Block) + Variety * Date + (1 | Block:Variety))",
        &[(6.09217, 10.0), (0.653356, 10.0), (23.3897, 45.0), (1.25477, 45.0)],
        &[(5.68518, 9.7686), (0.693743, 9.7881), (20.6154, 42.071), (0.975318, 42.038)],
    );
    design(
        "cake",
        "@angle y @replicate b @recipe x @temperature x E 2",
        "Split-plot",
        "lmer(angle ~ factor(replicate) + recipe * factor(temperature) + (1 | replicate:recipe))",
        &[(17.0288, 28.0), (1.57805, 28.0), (20.5199, 210.0), (1.0062, 210.0)],
        &[(14.9289, 27.725), (1.35068, 27.727), (20.5914, 207.07), (1.06747, 207.04)],
    );
}

#[test]
fn whole_plots_with_a_column_need_no_question() {
    design(
        "wheat_trays",
        "@DryMatter y @Tray b @Moisture x @fertilizer x E",
        "Split-plot",
        "lmer(DryMatter ~ factor(Moisture) * factor(fertilizer) + (1 | Tray))",
        &[(26.3412, 8.0), (131.649, 24.0), (5.62193, 24.0)],
        &[(24.9587, 8.2199), (116.758, 21.679), (4.6734, 21.612)],
    );
}

#[test]
fn split_split_plots() {
    design(
        "simulated_split_split",
        "@yield y @rep b @nitrogen x @weeding x @variety x E 2 Enter 2",
        "Split-split-plot",
        "lmer(yield ~ factor(rep) + factor(nitrogen) * weeding * variety + (1 | rep:nitrogen) + (1 | rep:nitrogen:weeding))",
        &[
            (4.64589, 6.0),
            (6.80597, 6.0),
            (0.214159, 9.0),
            (13.2063, 36.0),
            (0.334316, 9.0),
            (0.826783, 36.0),
            (2.17472, 36.0),
            (0.150851, 36.0),
        ],
        &[
            (4.71111, 5.9255),
            (7.12503, 5.9183),
            (0.158458, 9.0073),
            (11.1823, 32.95),
            (0.288879, 9.0073),
            (0.802701, 32.969),
            (2.41839, 32.986),
            (0.188195, 32.953),
        ],
    );
}

#[test]
fn strip_plots() {
    design(
        "assay",
        "@logDens y @Block b @sample x @dilut x E 4",
        "Strip-plot",
        "lmer(logDens ~ factor(Block) + sample * factor(dilut) + (1 | Block:dilut) + (1 | Block:sample))",
        &[(1.5321, 4.7153), (11.2136, 5.0001), (420.81, 4.0), (1.60683, 19.999)],
        &[(4.36825, 4.6012), (17.145, 4.482), (515.431, 21.134), (2.06297, 20.92)],
    );
}

#[test]
fn labels_that_may_restart_or_cross_are_asked_about() {
    let keys = "@Thickness y @Source x @Lot b @Wafer b E";
    shows(
        &mut after("oxide", keys),
        &["The labels of Wafer restart in each Lot", "Each Wafer is the same one in every Lot"],
    );
    design(
        "oxide",
        &format!("{keys} 1"),
        "Lot:Wafer",
        "lmer(Thickness ~ factor(Source) + (1 | Lot) + (1 | Lot:Wafer))",
        &[(1.52612, 6.0)],
        &[(1.4347, 6.005)],
    );
}

#[test]
fn repeated_measures() {
    let keys = "@weight y @Time x @Rat b @Diet x E";
    let call = "lmer(weight ~ factor(Time) * factor(Diet) + (1 | Rat)";
    design(
        "bodyweight",
        &format!("{keys} 3"),
        "Repeated measures",
        &format!("{call})"),
        &[(67.8895, 130.0), (88.0728, 13.0), (6.16794, 130.0)],
        &[(65.7208, 127.0), (88.0423, 13.0), (6.15765, 127.0)],
    );
    // nlme's lme with corCAR1.
    let screen = after("bodyweight", &format!("{keys} 2 Enter Enter"));
    ran(&screen, &format!("m1 = {call}, correlation = ar1(Time | Rat))"));
    assert_close(&numbers(&asked(&screen, "anova(m1)"), "anova", "statistic"), &[14.6647, 89.6709, 4.8971], 5e-3);
}

#[test]
fn series_of_trials() {
    design(
        "barley",
        "@yield y @variety x @year b @site b E 1",
        "in each year and site",
        "lmer(yield ~ variety + (1 | year) + (1 | site) + (1 | year:site) + (1 | year:variety) + (1 | site:variety))",
        &[(3.29724, 15.518)],
        &[(3.02935, 15.915)],
    );
    let keys = "@yield y @site b @rep b @variety x E";
    design(
        "simulated_series",
        &format!("{keys} 1"),
        "Randomized complete blocks, in each site",
        "lmer(yield ~ variety + (1 | site) + (1 | site:rep) + (1 | site:variety))",
        &[(6.35014, 12.0)],
        &[(5.75694, 12.039)],
    );
    design(
        "simulated_series",
        &format!("{keys} 2"),
        "in each site",
        "lmer(yield ~ site * variety + (1 | site:rep))",
        &[(28.1168, 8.0), (72.5719, 32.0), (11.4284, 32.0)],
        &[(30.7341, 8.014), (59.1381, 29.151), (10.9118, 29.126)],
    );
    design(
        "machines",
        "@score y @Worker b @Machine x E 1",
        "in each Worker",
        "lmer(score ~ Machine + (1 | Worker) + (1 | Worker:Machine))",
        &[(20.5761, 10.0)],
        &[(20.4699, 10.027)],
    );
}

#[test]
fn the_usual_marks_lead_to_the_question() {
    for marks in [
        OATS,
        "@yield y @block x @variety * @nitrogen *",
        "@yield y @block x @variety x @nitrogen x",
        &format!("{OATS} m m"),
    ] {
        shows(&mut after("ask_oats", marks), &["opens the experiment form"]);
        keeps("ask_oats", &format!("{marks} Enter 2 Enter"), SPLIT_OATS);
    }
    let unnamed = "lmer(Y ~ B + V * N + (1 | B:V))";
    keeps("tidy_oats", "@Y y @B x @V * @N * Enter 2 Enter", unnamed);
    keeps("tidy_oats", "@Y y @B x @V x @N x Enter 1 Enter 2 Enter", unnamed);
    keeps("tidy_oats", "@Y y @B x @V x @N x Enter 0 Enter", "lm(Y ~ B + V + N)");
    keeps(
        "model_alpha",
        "@yield y @rep b @block b @gen x m m Enter Enter",
        "lmer(yield ~ rep + gen + (1 | rep:block))",
    );

    let mut screen = after("ask_oats", &format!("{OATS} Enter Enter Enter"));
    shows(&mut screen, &["Select an answer first"]);
    assert_snapshot!("form", screen.press("2").text());
    let anova = asked(screen.press("Enter Enter"), "anova(m1)");
    assert_close(&numbers(&anova, "anova", "p_value")[1..2], &[0.272387], 1e-4);
    assert_eq!(cells(&anova, "anova", "stratum"), ["block:variety", "block:variety", "Residual", "Residual"]);
    // The blocks keep their role, so the form can be answered anew.
    ran(screen.press("E 1 Enter Enter"), "m2 = lm(yield ~ block + variety * factor(nitrogen))");
}

#[test]
fn an_answer_can_be_taken_back() {
    let mut screen = after("alfalfa", "@Yield y @Block b @Variety x @Date x E 1 Enter");
    shows(&mut screen, &["No: Date was randomized", "How were Variety and Date applied"]);
    shows(screen.press("u"), &["Is Date the time at which each Block:Variety"]);
}

#[test]
fn the_form_survives_any_size_and_any_marks() {
    let mut screen = after("ask_oats", &format!("{OATS} E 4"));
    for (width, height) in [(1, 1), (3, 9), (12, 3), (20, 30), (40, 12), (200, 5), (80, 24)] {
        screen.resize(width, height);
    }
    shows(&mut screen, &["Strip-plot"]);
    shows(&mut after("ask_oats", "E"), &["First mark the response"]);
    shows(&mut after("ask_oats", "@yield y @variety x E"), &["Completely randomized", "mark it with b"]);
    // The same columns can be a factorial in blocks, with a control that is crossed with nothing.
    let mut screen = open(
        "ask_oats",
        &[
            "mutate(variety = ifelse(nitrogen == 0, 'none', variety))",
            "distinct(block, variety, nitrogen, .keep_all = TRUE)",
        ],
    );
    shows(
        screen.press(&spelled("ask_oats", &format!("{OATS} E 1"))),
        &["45  variety 3  nitrogen 2  variety:nitrogen 4"],
    );
}

#[test]
fn a_term_with_no_df_for_its_error_has_no_test() {
    let mut screen = open("wheat_trays", &["filter(Tray %in% c(1, 4, 7, 10))"]);
    screen.press(&spelled("wheat_trays", "@DryMatter y @Tray b @Moisture x @fertilizer x E"));
    shows(&mut screen, &["No df are left among Tray to test Moisture", "serves as the error"]);
    assert_eq!(
        cells(&asked(screen.press("Enter Enter"), "anova(m1)"), "anova", "term"),
        ["factor(Tray)", "factor(fertilizer)", "Residuals"]
    );

    // Two lots of three wafers, of which the treatment takes all four df.
    let mut session = Session::open("oxide.csv");
    session.run("filter(Lot <= 2)");
    session.run("mutate(coat = ifelse(Wafer == 1, 'none', paste(Lot, Wafer)))");
    let anova = session.run("anova(lmer(Thickness ~ coat + factor(Site) + (1 | Lot/Wafer)))");
    let p_values = numbers(&anova, "anova", "p_value");
    assert!(has_note(&anova, "no_error_df") && p_values[0].is_nan() && p_values[1].is_finite());
}

#[test]
fn keys_reach_nesting_slopes_and_structured_errors() {
    let sleep = "@Reaction y @Days x @Subject b";
    for (keys, call) in [
        ("t 1", "lmer(Reaction ~ Days + (1 + Days | Subject))"),
        ("t 1 t 0", "lmer(Reaction ~ Days + (1 | Subject))"),
        ("m m m W", "lmer(Reaction ~ Days + (1 | Subject), df = \"kenward-roger\")"),
        ("m m m R 1 1", "lmer(Reaction ~ Days + (1 | Subject), correlation = ar1(Days | Subject))"),
        ("m R 1 1 m M", "lm(Reaction ~ Days, correlation = ar1(Days | Subject), method = \"ML\")"),
        ("m R 1 1 m M m R 0", "lm(Reaction ~ Days)"),
    ] {
        keeps("sleepstudy", &format!("{sleep} {keys}"), call);
    }
    keeps(
        "orthodont",
        "@distance y @age x @Subject b m m m R 1 2",
        "lm(distance ~ age, correlation = unstructured(age | Subject))",
    );
    keeps("orthodont", "@distance y @Sex x m V 1", "lm(distance ~ Sex, dispersion = ~ Sex)");
    keeps("oxide", "@Thickness y @Lot b @Wafer b t 1", "lmer(Thickness ~ (1 | Lot) + (1 | Lot:Wafer))");
    keeps(
        "machines",
        "@score y @Machine x @Worker b t 1",
        "lmer(score ~ Machine + (1 | Worker) + (1 | Worker:Machine))",
    );
    assert!(!after("sleepstudy", "@Reaction y m G").text().contains("method:"));
}

#[test]
fn the_views_of_a_mixed_fit() {
    let mut screen = open("ask_oats", &["lmer(yield ~ factor(nitrogen) * variety + (1 | block/variety))"]);
    assert_close(
        &numbers(&asked(&screen, "summary(m1)"), "variances", "share"),
        &[0.2131356, 0.4310085, 0.3558559],
        1e-4,
    );
    // lme4 gives block I 25.42, with a conditional standard deviation of 6.373.
    shows(screen.press("2 [ G"), &["BLUP", "25.42", "12.93", "37.91"]);
    let mut screen = open("sleepstudy", &["lm(Reaction ~ Days, correlation = ar1(Days | Subject))"]);
    assert_snapshot!("autocorrelation", screen.resize(100, 24).press("3 ]").text());
    let anova = Session::open("sleepstudy.csv").run("anova(lmer(Reaction ~ Days + (Days | Subject)))");
    assert_eq!(cells(&anova, "anova", "stratum"), ["Subject"]);
    let pooled = "anova(lmer(yield ~ variety + (1 | block) + (1 | block:factor(nitrogen)) + factor(nitrogen)))";
    assert!(has_note(&Session::open("ask_oats.csv").run(pooled), "pooled") && !has_note(&anova, "pooled"));
}
