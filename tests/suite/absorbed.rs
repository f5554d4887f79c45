//! Absorbed factors, against the fit with dummies.

use serde_json::Value;

use crate::support::{Session, assert_close, has_note, numbers, stat};

fn firms() -> Session {
    let mut session = Session::open("ask_firms.csv");
    session.run("filter(firm != 'F07' & firm != 'F19' & row() %% 11 != 0)");
    session
}

/// The values of a field in the last rows of a table, where a fit with dummies has the other terms.
fn last(report: &Value, table: &str, field: &str, count: usize) -> Vec<f64> {
    let all = numbers(report, table, field);
    all[all.len() - count..].to_vec()
}

const FITS: [&str; 6] = [
    "lm(output ~ TERMS)",
    "lm(log(output) ~ TERMS, weights = staff, offset = labour / 50)",
    "glm(patents ~ TERMS, family = poisson, offset = log(staff))",
    "glm(patents ~ TERMS, family = negbin)",
    "glm(cbind(patents, staff) ~ TERMS, family = quasibinomial(link = 'probit'))",
    "glm(output ~ TERMS, family = Gamma(link = 'log'))",
];

/// A session with an absorbed fit `a`, and the same fit with dummies `d`.
fn both(fit: &str, factors: &str, dummies: &str) -> Session {
    let mut session = firms();
    session.run(&format!("a = {}", fit.replace("TERMS", &format!("capital + plan | {factors}"))));
    session.run(&format!("d = {}", fit.replace("TERMS", &format!("{dummies} + capital + plan"))));
    session
}

fn agree(session: &mut Session, question: &str, table: &str, field: &str) {
    let own = numbers(&session.run(&question.replace('M', "a")), table, field);
    assert_close(&own, &last(&session.run(&question.replace('M', "d")), table, field, own.len()), 2e-5);
}

#[test]
fn each_answer_is_that_of_the_fit_with_dummies() {
    for fit in FITS {
        println!("{fit}");
        let mut session = both(fit, "year + firm", "firm + factor(year)");
        for (question, table, field) in [
            ("summary(M)", "coefficients", "estimate"),
            ("summary(M)", "coefficients", "p_value"),
            ("anova(M, type = 2)", "anova", "df"),
            ("predict(M, filter(staff > 50))", "predictions", "fit"),
            ("predict(M, filter(staff > 50), interval = 'confidence')", "predictions", "upper"),
            ("influence(M)", "influence", "cooks_d"),
            ("margins(M, capital)", "margins", "estimate"),
            ("means(M, plan)", "pairs", "p_value"),
        ] {
            agree(&mut session, question, table, field);
        }
        let [own, dummies] = ["summary(a)", "summary(d)"].map(|fit| session.run(fit));
        assert_eq!(stat(&own, "df_residual"), stat(&dummies, "df_residual"));
    }
}

#[test]
fn tests_and_searches_are_those_of_the_fit_with_dummies() {
    for fit in [FITS[0], FITS[2]] {
        let mut session = both(fit, "firm + year", "firm + factor(year)");
        let p_of_plan = |session: &mut Session, question: &str| {
            let report = session.run(question);
            let rows = report["tables"].as_object().unwrap().values().flat_map(|table| table.as_array().unwrap());
            let is_it = |row: &&Value| row["term"] == "plan" || row["model"] == "a";
            rows.filter(is_it).find_map(|row| row["p_value"].as_f64()).unwrap()
        };
        let expected = p_of_plan(&mut session, "anova(d, type = 2)");
        for question in ["anova(a)", "anova(a, type = 3)", "drop1(a)", "anova(update(a, . ~ . - plan), a)"] {
            assert_close(&[p_of_plan(&mut session, question)], &[expected], 1e-6);
        }
        let of_year = last(&session.run("anova(update(d, . ~ . - factor(year)), d)"), "anova", "p_value", 1);
        assert_close(&last(&session.run("anova(update(a, . ~ . - year), a)"), "anova", "p_value", 1), &of_year, 1e-6);
        assert!(has_note(&session.run("anova(update(a, . ~ . | auditor), a)"), "not_nested"));
        assert_close(
            &[stat(&session.run("cv(a, folds = 5)"), "rmse")],
            &[stat(&session.run("cv(d, folds = 5)"), "rmse")],
            1e-4,
        );
        assert!(session.run("step(a)").to_string().contains("| firm + year"));
    }
}

#[test]
fn three_factors_and_combinations_count_their_redundant_levels() {
    for (factors, dummies) in [
        ("firm + year + auditor + industry", "firm + factor(year) + auditor"),
        ("firm + industry:year", "firm + industry:factor(year)"),
    ] {
        let mut session = both(FITS[0], factors, dummies);
        let [own, expected] = ["summary(a)", "summary(d)"].map(|fit| session.run(fit));
        for name in ["df_residual", "loglik", "adj_r_squared"] {
            assert_close(&[stat(&own, name)], &[stat(&expected, name)], 1e-9);
        }
    }
}

#[test]
fn a_long_chain_of_plants_converges() {
    // Each worker links only two neighbouring plants, the worst case for alternating projections.
    let mut session = Session::after(&["data.frame(i = 1:1400)"]);
    session.run("mutate(worker = (i - 1) %/% 4, plant = (i %/% 4 + i %% 2) %% 320, x = sin(i^2) + i / 100)");
    session.run("mutate(y = 2 * x + cos(3 * i^2) + plant / 10, fixed = worker / 7 - sqrt(plant))");
    let own = session.run("lm(y ~ x + fixed | worker + plant)");
    let dummies = session.run("lm(y ~ factor(plant) + x | worker)");
    assert!(has_note(&own, "aliased"));
    assert_eq!(stat(&own, "df_residual"), stat(&dummies, "df_residual"));
    let expected = last(&dummies, "coefficients", "estimate", 1);
    assert_close(&[own["tables"]["coefficients"][0]["estimate"].as_f64().unwrap()], &expected, 1e-8);
}

#[test]
fn levels_that_no_row_links_have_no_prediction() {
    let mut session = Session::open("ask_workers.csv");
    session.run("m = lm(wage ~ tenure | worker + plant)");
    let report = session.run("predict(m, data.frame(worker = 'W01', plant = c('P1', 'P7'), tenure = 3))");
    let rows = &report["tables"]["predictions"];
    assert!(rows[0]["fit"].is_number() && rows[1]["fit"].is_null() && has_note(&report, "not_estimable"));
}

#[test]
fn rows_that_a_term_predicts_perfectly_leave() {
    let mut session = firms();
    session.run("mutate(idle = as.numeric(patents == 0 & staff < 15))");
    let report = session.run("glm(patents ~ capital + idle | firm, family = poisson)");
    let rest = session.run("glm(patents ~ capital | firm, family = poisson, subset = idle == 0)");
    assert!(has_note(&report, "separation") && report["tables"]["coefficients"][1]["estimate"].is_null());
    assert_close(&[stat(&report, "loglik")], &[stat(&rest, "loglik")], 1e-9);
}

#[test]
fn too_many_levels_are_absorbed_unasked() {
    let mut session = Session::after(&["data.frame(i = 1:17000)", "mutate(g = factor(i %/% 2), x = sin(i^2))"]);
    let report = session.run("lm(I(3 * x + i %/% 2) ~ x + g)");
    assert!(has_note(&report, "absorbed"));
    assert_close(&numbers(&report, "coefficients", "estimate"), &[3.0], 1e-8);
}

#[test]
fn other_parts_are_refused_by_name() {
    let mut session = firms();
    for (fit, part) in [
        ("lmer(output ~ labour + (1 | auditor) | firm)", "random terms"),
        ("lm(output ~ s(labour) | firm)", "a smooth"),
        ("glm(output ~ labour | firm, family = student)", "student"),
        ("lasso(output ~ labour | firm)", "lasso"),
    ] {
        session.fails(fit, &["absorbed factors", part]);
    }
    session.fails("means(lm(output ~ plan | firm), firm)", &["absorbed `firm`"]);
}

#[test]
fn fixest_is_pasted() {
    let mut session = firms();
    for (pasted, own) in [
        ("feols(output ~ labour | firm^plan, weights = ~ staff)", "lm(output ~ labour | firm:plan, weights = staff)"),
        (
            "feols(output ~ labour | firm + year, vcov = 'twoway')",
            "lm(output ~ labour | firm + year, cluster = c(firm, year))",
        ),
        (
            "fepois(patents ~ labour | firm, cluster = 'industry')",
            "glm(patents ~ labour | firm, poisson, cluster = industry)",
        ),
        ("feglm(exports ~ labour | year, family = 'logit')", "glm(exports ~ labour | year, binomial)"),
    ] {
        let [got, expected] = [pasted, own].map(|fit| numbers(&session.run(fit), "coefficients", "std_error"));
        assert_close(&got, &expected, 1e-12);
    }
    assert_eq!(numbers(&session.run("fixef(feols(output ~ labour | year))"), "absorbed", "estimate").len(), 8);
    session.fails("feols(output ~ labour | firm | capital ~ staff)", &["instruments"]);
}
