//! Choosing terms, beyond the reference cases.

use proptest::prelude::*;

use crate::support::{Session, assert_close, cells, has_note, normals, numbers, seeded, stat, vector};

fn simulated(seed: u64) -> Session {
    let columns = ["a", "b", "c", "d", "e", "u"]
        .iter()
        .zip(0..)
        .map(|(name, k)| format!("{name} = {}", vector(&normals(seed.wrapping_add(k), 50))));
    let frame = format!("data.frame({}, g = c('p', 'q'))", columns.collect::<Vec<_>>().join(", "));
    Session::after(&[
        &frame,
        "mutate(b = a + b / 2, h = cut(pnorm(u), c(0, 0.3, 0.6, 1)), sum = a + c, y = a + c * d / 2 + e)",
    ])
}

proptest! {
    #![proptest_config(seeded(12))]

    /// The shortcuts through one factorization give what fitting each candidate gives.
    #[test]
    fn every_candidate_has_the_fit_that_update_gives(seed: u64, which in 0..5_usize) {
        let start = ["lm(y ~ a + g * h + c)", "lm(y ~ 0 + g + h + a)", "lm(y ~ a:g + c)", "lm(y ~ a + c + sum, weights = exp(u))", "glm(y > 0 ~ a + h, binomial)"][which];
        let mut session = simulated(seed);
        session.run(&format!("m = {start}"));
        for table in ["drop1(m)", "add1(m, ~ .^2 + a + b + g + sum)"] {
            let report = session.run(table);
            let rows = cells(&report, "candidates", "action").into_iter().zip(cells(&report, "candidates", "term"));
            for ((action, term), deviance) in rows.zip(numbers(&report, "candidates", "deviance")).skip(1) {
                let refit = session.run(&format!("update(m, . ~ . {} {})", action.as_str().unwrap(), term.as_str().unwrap()));
                assert_close(&[deviance], &[stat(&refit, if which == 4 { "deviance" } else { "rss" })], 1e-7);
            }
        }
    }

    #[test]
    fn branch_and_bound_finds_what_trying_everything_finds(seed: u64) {
        let mut session = simulated(seed);
let terms = ["a", "b", "c", "d", "h", "sum", "c:d"];
        let mut best = [f64::INFINITY; 7];
        for choice in (1..128_u32).filter(|choice| choice & 64 == 0 || choice & 12 == 12) {
            let chosen: Vec<&str> = (0..7).filter(|term| choice >> term & 1 == 1).map(|term| terms[term]).collect();
            best[chosen.len() - 1] = best[chosen.len() - 1].min(stat(&session.run(&format!("m = lm(y ~ {})", chosen.join(" + "))), "rss"));
        }
        assert_close(&numbers(&session.run("subsets(m)"), "subsets", "rss"), &best, 1e-9);
    }
}

#[test]
fn a_term_of_no_degrees_of_freedom_goes_first() {
    let report = simulated(1).run("step(lm(y ~ a + c + sum + u))");
    assert_eq!(cells(&report, "path", "term")[1], "sum");
    assert!(has_note(&report, "selected"));
}

#[test]
fn each_step_of_the_path_can_be_fitted_again_on_the_same_rows() {
    let mut session = Session::open("airquality.csv");
    let report = session.run("step(lm(Wind ~ 1), scope = ~ Ozone + Solar.R + Temp)");
    for (statement, rss) in cells(&report, "path", "statement").iter().zip(numbers(&report, "path", "deviance")) {
        assert_close(&[stat(&session.run(statement.as_str().unwrap()), "rss")], &[rss], 1e-10);
    }
}

#[test]
fn stability_is_repeatable_and_tells_signal_from_noise() {
    let mut session = simulated(2);
    session.run("m = step(lm(y ~ a + u + g), criterion = 'bic')");
    let report = session.run("stability(m, resamples = 60, seed = 3)");
    assert_eq!(report["tables"], session.run("stability(m, resamples = 60, seed = 3)")["tables"]);
    let shares = numbers(&report, "inclusion", "share");
    assert!(cells(&report, "inclusion", "term")[0] == "a" && shares[0] > 0.95 && shares[2] < 0.5);
    session.fails("stability(lm(y ~ a))", &["step"]);
}

#[test]
fn a_fit_without_a_likelihood_is_not_stepped() {
    let mut session = Session::open("quine.csv");
    session.run("glm(Days ~ Eth + Sex, family = quasipoisson)");
    session.fails("step()", &["drop1"]);
    let dropped = session.run("drop1()");
    let nested = session.run("anova(update(m1, . ~ Eth), m1)");
    assert_close(&numbers(&dropped, "candidates", "p_value")[2..], &numbers(&nested, "anova", "p_value")[1..], 1e-7);
}

#[test]
fn crossing_a_single_term_leaves_it_as_it_is() {
    let mut session = Session::open("mtcars");
    session.run("m = lm(mpg ~ wt)");
    assert_eq!(cells(&session.run("step(m, ~ .^2)"), "coefficients", "term"), ["(Intercept)", "wt"]);
    assert_eq!(cells(&session.run("update(m, . ~ . + I(.^2))"), "coefficients", "term")[2], "I(wt^2)");
}

/// Enough rows and columns that fits near a glm start from its own information matrix. `rare` separates.
fn wide_glm_data(rows: usize, columns: u64) -> Session {
    let column = |k: u64| format!("x{k} = {}", vector(&normals(100 + k, rows)));
    let mut session =
        Session::after(&[&format!("data.frame({})", Vec::from_iter((0..=columns).map(column)).join(", "))]);
    session.run("mutate(y = pnorm(x0) < plogis(x1 + x2 / 2), x0 = round(exp(1 + x1 / 2 + x0 / 3)), x3 = x3 + 1000)");
    session
}

#[test]
fn the_neighbours_of_a_wide_glm_have_the_deviances_of_their_own_fits() {
    let mut session = wide_glm_data(2_500, 8);
    session.run("mutate(rare = y & row() < 9, t = 1 + row() %% 3)");
    let terms = "x1 + x2 + x3 + x4 + x5 + x6 + x7 + x8";
    for (response, options) in [
        ("y", "family = binomial"),
        ("y", "family = binomial(link = 'probit'), weights = t"),
        ("x0", "family = poisson, offset = log(t)"),
    ] {
        let full = stat(&session.run(&format!("m = glm({response} ~ {terms}, {options})")), "deviance");
        let mut refit = |change: &str| stat(&session.run(&format!("update(m, . ~ . {change})")), "deviance");
        let without = ["- x1", "- x2", "- x3"].map(&mut refit);
        let with = ["+ rare", "+ x1:x2"].map(&mut refit);
        let tested = numbers(&session.run("anova(m, type = 2)"), "anova", "deviance");
        assert_close(&Vec::from_iter(tested[..3].iter().map(|gain| full + gain)), &without, 1e-8);
        assert_close(&numbers(&session.run("drop1(m)"), "candidates", "deviance")[1..4], &without, 1e-8);
        assert_close(&numbers(&session.run("add1(m, ~ . + rare + x1:x2)"), "candidates", "deviance")[1..], &with, 1e-7);
    }
}

#[test]
fn leaving_one_row_out_of_a_glm_agrees_with_fitting_without_it() {
    let mut session = wide_glm_data(1_000, 20);
    session.run("select(-x0)");
    session.run("m = glm(y ~ ., family = binomial)");
    let quick = stat(&session.run("cv(m, folds = 'loo')"), "log_loss");
    assert_close(&[quick], &[stat(&session.run("cv(m, folds = 'loo', by = row())"), "log_loss")], 1e-7);
}
