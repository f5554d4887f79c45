//! The lasso, its path in the step browser, and the ridge with more columns than rows.

use serde_json::Value;
use yhat::testing::TestScreen;

use crate::support::{Session, assert_close, cells, has_note, normals, numbers, stat, vector};

fn estimates(report: &Value) -> Vec<f64> {
    numbers(report, "coefficients", "estimate")
}

/// Random columns `x0`, `x1`, ..., and a response `y` that depends on the first two.
fn random_columns(rows: usize, count: usize) -> (Session, Vec<Vec<f64>>, Vec<f64>) {
    let columns: Vec<Vec<f64>> = (0..count).map(|j| normals(j as u64 + 1, rows)).collect();
    let noise = normals(0, rows);
    let y: Vec<f64> = (0..rows).map(|row| 2.0 * columns[0][row] - columns[1][row] + noise[row]).collect();
    let named: Vec<String> = columns.iter().enumerate().map(|(j, x)| format!("x{j} = {}", vector(x))).collect();
    let mut session = Session::after(&[&format!("data.frame(y = {})", vector(&y))]);
    named.chunks(100).for_each(|some| _ = session.run(&format!("mutate({})", some.join(", "))));
    (session, columns, y)
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

fn spread(values: &[f64]) -> f64 {
    let centre = mean(values.iter().copied());
    mean(values.iter().map(|value| (value - centre).powi(2))).sqrt()
}

#[test]
fn the_conditions_for_a_minimum_hold_with_few_columns_and_with_many() {
    for (count, alpha, lambda) in [(8, 1.0, 0.1), (8, 0.3, 0.1), (150, 1.0, 0.02), (150, 0.02, 0.3), (150, 0.0, 0.5)] {
        let (mut session, columns, y) = random_columns(20, count);
        let slopes = estimates(&session.run(&format!("m = lasso(y ~ ., alpha = {alpha}, lambda = {lambda})")));
        let residuals = numbers(&session.run("residuals(m)"), "values", "value");
        assert!(mean(residuals.iter().copied()).abs() < 1e-9);
        for (x, slope) in columns.iter().zip(&slopes[1..]) {
            let score = mean(x.iter().zip(&residuals).map(|(x, residual)| x * residual)) / spread(x) / lambda;
            let rest = score - (1.0 - alpha) * slope * spread(x) / spread(&y);
            let excess = if *slope == 0.0 { rest.abs() - alpha } else { (rest - alpha * slope.signum()).abs() };
            assert!(excess < 1e-6, "{count} columns, alpha {alpha}: {excess}");
        }
    }
}

#[test]
fn with_no_penalty_it_is_the_glm() {
    let mut session = Session::open("simulated_groups.csv");
    for (left, family) in [
        ("z", "gaussian"),
        ("cbind(s, 8 - s)", "binomial(link = 'probit')"),
        ("nb", "poisson"),
        ("exp(z / 4)", "Gamma(link = 'log')"),
    ] {
        let model = format!("{left} ~ factor(a) + x + offset(w / 10), family = {family}, weights = w");
        let plain = estimates(&session.run(&format!("glm({model})")));
        assert_close(&estimates(&session.run(&format!("lasso({model}, lambda = 0)"))), &plain, 1e-5);
    }
}

#[test]
fn the_error_on_the_path_is_that_of_cv_with_the_same_folds() {
    let (mut session, ..) = random_columns(30, 40);
    for terms in ["x0 + x1 + x2 + x3", "."] {
        let report = session.run(&format!("m = lasso(y ~ {terms}, seed = 3)"));
        let [lambdas, errors] = ["lambda", "cv_error"].map(|field| numbers(&report, "path", field));
        assert_eq!(numbers(&report, "path", "terms")[0], 0.0);
        assert_eq!(cells(&report, "path", "change")[1], "+ x0");
        assert_eq!(stat(&report, "cv_error"), errors.iter().copied().fold(f64::INFINITY, f64::min));
        assert!(stat(&report, "lambda_1se") >= stat(&report, "lambda"));
        let refitted = session.run(&format!("cv(update(m, lambda = {}), seed = 3)", lambdas[20]));
        assert_close(&[stat(&refitted, "rmse").powi(2)], &errors[20..21], 2e-3);
    }
    let report = session.run("m = lasso(I(y > 0) ~ x0 + x1 + x2, family = binomial)");
    let refitted = session.run(&format!("cv(update(m, lambda = {}))", stat(&report, "lambda")));
    assert_close(&[2.0 * stat(&refitted, "log_loss")], &[stat(&report, "cv_error")], 2e-3);
}

#[test]
fn constant_and_repeated_columns_are_held_at_zero_and_named() {
    let mut session = Session::open("mtcars.csv");
    let plain = estimates(&session.run("lasso(mpg ~ wt + hp, lambda = 0.2)"));
    session.run("mutate(same = 0.1, pounds = 5 - 1000 * wt)");
    let report = session.run("lasso(mpg ~ wt + hp + same + pounds, lambda = 0.2)");
    assert_close(&estimates(&report), &[&plain[..], &[0.0, 0.0]].concat(), 1e-7);
    assert!(has_note(&report, "constant") && has_note(&report, "aliased"));
    session.fails("lasso(mpg ~ same)", &["a predictor that varies"]);
    session.fails("lasso(same ~ wt)", &["the same in every row"]);
}

#[test]
fn separation_needs_a_penalty_and_questions_of_inference_are_refused() {
    let mut session = Session::open("mtcars.csv");
    let report = session.run("m = lasso(I(wt > 3) ~ wt + hp, family = binomial)");
    assert!(estimates(&report).iter().all(|estimate| estimate.is_finite()));
    assert!(cells(&report, "coefficients", "p_value").iter().all(Value::is_null));
    for question in ["confint(m)", "anova(m)", "bootstrap(m)", "check(m)", "predict(m, interval = 'confidence')"] {
        session.fails(question, &["a fit by lasso"]);
    }
    session.fails("update(m, lambda = 0)", &["separation"]);
    session.fails("lasso(carb ~ wt, family = negbin)", &["lasso", "negbin"]);
    session.fails("lasso(mpg ~ wt, alpha = 2)", &["from 0 to 1"]);
}

#[test]
fn a_dot_that_is_not_spelled_out_takes_in_no_later_column() {
    let (mut session, ..) = random_columns(20, 60);
    session.run("m = lasso(y ~ ., lambda = 0.2)");
    session.run("mutate(w = 1 + (x0 > 0))");
    assert_eq!(estimates(&session.run("update(m, weights = w)")).len(), 61);
}

#[test]
fn glmnet_pasted_offers_the_statement() {
    let error =
        Session::open("mtcars.csv").try_run("cv.glmnet(x, d$am, family = 'binomial', alpha = 0.5)").unwrap_err();
    assert!(error.hint.unwrap().starts_with("lasso(am ~ ., family = \"binomial\", alpha = 0.5)"));
}

#[test]
fn a_ridge_of_many_columns_meets_its_normal_equations() {
    let (mut session, columns, _) = random_columns(12, 520);
    let report = session.run("m = ridge(y ~ ., lambda = 40)");
    let residuals = numbers(&session.run("residuals(m)"), "values", "value");
    let slope = |x: &Vec<f64>| x.iter().zip(&residuals).map(|(x, e)| x * e).sum::<f64>() / (40.0 * spread(x).powi(2));
    assert_close(&estimates(&report)[1..], &columns.iter().map(slope).collect::<Vec<_>>(), 1e-7);
    session.run("augment(m)");
    assert_close(&[session.value("sum(leverage)")], &[stat(&report, "effective_df")], 1e-9);
}

#[test]
fn the_browser_walks_along_lambda_and_keeps_a_point() {
    let mut screen = TestScreen::open("mtcars", 160, 48);
    let text = screen.run("lm(mpg ~ wt + hp + qsec)").press("Tab s l").text();
    assert!(text.contains("least error") && text.contains("CV MSE"), "{text}");
    assert!(screen.press("Home").text().contains("+ wt"));
    screen.press("Down Enter");
    assert!(screen.journal().last().unwrap().contains("lasso(mpg ~ wt + hp + qsec, lambda = 4.69"));
}

#[test]
fn the_menu_gives_the_lasso_the_family_of_its_response() {
    let mut screen = TestScreen::open("mtcars", 160, 48);
    screen.run("glm(am ~ wt + hp, family = binomial)").press("m Z Enter");
    assert!(screen.journal().last().unwrap().ends_with("lasso(am ~ wt + hp, family = binomial)"));
}
