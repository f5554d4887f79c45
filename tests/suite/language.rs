//! Parsing, printing and evaluating.

use proptest::prelude::*;
use yhat::testing::{parse_expr, parse_statement};

use crate::support::{Session, assert_close, cells, has_note, numbers, seeded};

fn expression() -> impl Strategy<Value = String> {
    let leaves =
        ["x", "a.b", "`a b`", "`TRUE`", "é", "1", "2.5e-7", "100000", "'it\\'s'", "\"a\\\\b\"", "NA", "TRUE", "."];
    let operators = ["+", "-", "*", "/", "^", ":", "%%", "%/%", "%in%", "==", "<", ">=", "&", "|", "~"];
    prop::sample::select(leaves.to_vec()).prop_map(String::from).prop_recursive(5, 30, 3, move |inner| {
        prop_oneof![
            (inner.clone(), prop::sample::select(operators.to_vec()), inner.clone())
                .prop_map(|(a, op, b)| format!("{a} {op} {b}")),
            (prop::sample::select(vec!["-", "+", "!", "~"]), inner.clone()).prop_map(|(op, a)| format!("{op}{a}")),
            inner.clone().prop_map(|a| format!("({a})$part")),
            (inner.clone(), inner).prop_map(|(a, b)| format!("f({a}, key = {b})")),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(1_000))]

    #[test]
    fn a_printed_expression_parses_back_to_itself(text in expression()) {
        let expr = parse_expr(&text).unwrap();
        prop_assert_eq!(parse_expr(&expr.to_string()).unwrap(), expr);
    }

    #[test]
    fn any_text_is_parsed_or_refused_with_a_place_inside_it(text in "[-a1.e(),=<$'\"`\\\\ %#é~\n]{0,16}") {
        if let Err(error) = parse_statement(&text) {
            prop_assert!(error.place.is_none_or(|place| text.get(place.start..place.end).is_some()));
        }
    }
}

#[test]
fn distributions_agree_with_r_far_into_their_tails() {
    let cases = [
        ("qt(0.975, 1e7)", 1.9599642217672),
        ("qt(1e-20, 3)", -4795275.72046890),
        ("pt(-30, 5)", 3.85932431025112e-07),
        ("qchisq(0.95, 3)", 7.81472790325118),
        ("pchisq(500, 2, lower.tail = FALSE)", 2.66919021554128e-109),
        ("qf(0.95, 2, 7)", 4.73741412777588),
        ("pnorm(-1.96)", 0.0249978951482204),
    ];
    let mut session = Session::default();
    cases.iter().for_each(|(expression, expected)| assert_close(&[session.value(expression)], &[*expected], 1e-8));
}

#[test]
fn an_undefined_value_stops_a_statement_unless_its_branch_is_not_taken() {
    let mut session = Session::after(&["data.frame(x = c(1, -1, NA, 0))"]);
    session.fails("mutate(y = log(x))", &["log(x)", "2 rows", "row 2"]);
    session.fails("filter(sqrt(x) > 0)", &["row 2"]);
    session.fails("mutate(y = factor(sqrt(x)))", &["row 2"]);
    session.run("mutate(y = ifelse(x > 0, log(x), 7))");
    assert_close(&numbers(&session.run("head()"), "rows", "y"), &[0.0, 7.0, f64::NAN, 7.0], 0.0);
}

#[test]
fn filters_say_what_they_lost_and_what_left_no_rows() {
    let mut session = Session::open("airquality.csv");
    assert!(has_note(&session.run("filter(ozone > 50)"), "rows_dropped"));
    session.fails("filter(Month == 3)", &["Ozone > 50", "Month == 3"]);
    session.fails("filter(Month = 7)", &["=="]);
    session.fails("filter(Month == c(7, 8))", &["%in%"]);
}

#[test]
fn a_factor_of_numbers_converts_to_those_numbers() {
    assert_eq!(Session::open("mtcars").value("max(as.numeric(factor(cyl)))"), 8.0);
}

#[test]
fn results_are_used_again_and_matched_by_row() {
    let mut session = Session::open("cars");
    session.run("m = lm(dist ~ speed)");
    session.run("filter(row() >= 49)");
    session.run("mutate(r = residuals(m))");
    assert_close(&numbers(&session.run("head()"), "rows", "r"), &[43.2012846715329, 4.26887591240875], 1e-10);
    session.run("m$coefficients");
    assert_eq!(cells(&session.run("head()"), "rows", "term"), ["(Intercept)", "speed"]);
    session.fails("mutate(r = residuals(m))", &["other data"]);
    session.fails("m$sigmas", &["`sigma`"]);
}

#[test]
fn input_past_the_limits_is_refused() {
    let mut session = Session::open("mtcars");
    session.fails(&"(".repeat(30_000), &["nests"]);
    session.fails("1:1e12", &["at most"]);
    session.fails("lm(mpg ~ poly(wt, 1000000))", &["100"]);
    let doubling: String = (0..40).map(|step| format!(", s{} = s{step} + s{step}", step + 1)).collect();
    session.fails(&format!("summarize(s0 = n(){doubling})"), &["earlier summaries"]);
    session.run("data.frame(y = 1:20000, id = paste('p', 1:20000))");
    session.fails("lm(y ~ id)", &["`id`", "columns"]);
}

#[test]
fn a_refit_keeps_the_stored_values_of_its_fit_unless_it_names_them_again() {
    let mut session = Session::after(&["dataset(\"cars\")", "k = 2", "m = lm(dist ~ I(speed^k))", "k = 3"]);
    let mut estimates = |statement: &str| numbers(&session.run(statement), "coefficients", "estimate");
    assert_eq!(estimates("exclude(m, 1)"), estimates("lm(dist ~ I(speed^2), exclude = 1)"));
    assert_eq!(estimates("update(m, . ~ I(speed^k))"), estimates("lm(dist ~ I(speed^3))"));
}

#[test]
fn a_selected_model_is_still_one_when_rows_are_excluded() {
    let mut session = Session::after(&["dataset(\"mtcars\")", "m = step(lm(mpg ~ wt + hp + drat))", "exclude(m, 1)"]);
    assert!(has_note(&session.run("exclude(2)"), "selected"));
    assert!(!has_note(&session.run("update(m, . ~ qsec)"), "selected"));
}

#[test]
fn a_question_shows_the_warnings_of_a_fit_that_is_made_inside_it() {
    let mut session = Session::open("cars");
    let fit = "glm(I(speed > 15) ~ speed, family = binomial)";
    for verb in ["anova", "predict", "summary"] {
        let report = session.run(&format!("{verb}({fit})"));
        assert_eq!(report["notes"].as_array().unwrap().iter().filter(|note| note["code"] == "separation").count(), 1);
    }
}

#[test]
fn habits_from_r_work_or_say_what_to_write() {
    let mut session = Session::open("mtcars");
    let mut errors = |statement: &str| numbers(&session.run(statement), "coefficients", "std_error");
    assert_eq!(errors("lm(mpg ~ wt, offset = hp / 9)"), errors("lm(mpg ~ wt + offset(hp / 9))"));
    assert_eq!(errors("lm(mpg ~ wt, cluster = ~ cyl)"), errors("lm(mpg ~ wt, cluster = cyl)"));
    assert_eq!(cells(&session.run("m1$coefficients"), "rows", "term"), ["(Intercept)", "wt"]);
    session.run("use(mtcars)");
    assert_eq!(session.value("mpg[3]"), 22.8);
    session.fails("confint(m1)[2, 1]", &["not a dataset", "`$`"]);
    session.fails("mtcar[2, ]", &["no model, dataset or result"]);
}
