//! R's spellings of fits and of questions, and the bases, contrasts and families that they need.

use crate::support::{Session, assert_close, cells, has_note, numbers, stat};

fn estimates(session: &mut Session, statement: &str) -> Vec<f64> {
    numbers(&session.run(statement), "coefficients", "estimate")
}

#[test]
fn contrasts_give_rs_coefficients_and_change_no_answer() {
    let mut session = Session::open("warpbreaks.csv");
    let in_r = [
        ("contr.sum", "tension1", [28.1481481, -6.48148148, 8.24074074]),
        ("contr.helmert", "tension1", [28.1481481, 7.36111111, -0.87962963]),
        ("contr.poly", "tension.L", [28.1481481, 3.33911536, -10.092805]),
        ("contr.SAS", "tensionH", [26.3888889, -4.72222222, 10.0]),
    ];
    let questions = [
        ("means(m, tension)", "means", "estimate"),
        ("means(m, tension, by = wool)", "pairs", "std_error"),
        ("anova(m, type = 2)", "anova", "statistic"),
        ("anova(m, type = 3)", "anova", "statistic"),
        ("predict(m, data.frame(wool = 'B', tension = c('M', NA, 'H')))", "predictions", "fit"),
    ];
    for (contrast, name, expected) in in_r {
        let fit = session.run(&format!("lm(breaks ~ tension, contrasts = list(tension = {contrast}))"));
        assert_close(&numbers(&fit, "coefficients", "estimate"), &expected, 1e-7);
        assert_eq!(cells(&fit, "coefficients", "term")[1], name);
        for fit in ["lm(breaks ~ wool * tension, subset = row() > 4", "glm(breaks ~ wool * tension, poisson"] {
            let mut answers = |options: &str| {
                session.run(&format!("m = {fit}{options})"));
                questions.map(|(question, table, field)| numbers(&session.run(question), table, field)).concat()
            };
            let coded = answers(&format!(", contrasts = list(tension = {contrast}, wool = '{contrast}')"));
            assert_close(&coded, &answers(""), 1e-6);
        }
    }
    session.run("m = lm(breaks ~ wool + tension, contrasts = list(tension = contr.sum))");
    assert_close(&estimates(&mut session, "update(m, . ~ . - wool)"), &in_r[0].2, 1e-7);
    assert!(has_note(&session.run("update(m, . ~ . - tension)"), "contrasts_unused"));
    session.fails("lm(breaks ~ wool, contrasts = list(wool = contr.Sum))", &["contr.Sum"]);
    session.fails("lm(I(wool == 'A') ~ breaks, contrasts = list(breaks = contr.sum))", &["only a factor"]);
}

#[test]
fn b_splines_keep_their_knots_for_new_rows() {
    let mut session = Session::open("cars");
    session.run("m = lm(dist ~ bs(speed, df = 5))");
    let predicted = session.run("predict(m, data.frame(speed = c(2, 13.5, 27)))");
    assert_close(&numbers(&predicted, "predictions", "fit"), &[7.7214017, 35.4724304, 154.426613], 1e-7);
    let whole = "lm(dist ~ 0 + bs(speed, df = 4, degree = 2, intercept = TRUE, Boundary.knots = c(5, 24)))";
    assert_close(&estimates(&mut session, whole), &[6.74870069, 24.7247703, 50.8245382, 84.2025873], 1e-7);
    session.fails("lm(dist ~ bs(speed, knots = 30))", &["knot"]);
}

#[test]
fn a_given_theta_has_a_dispersion_in_glm_and_none_in_glmer() {
    let mut session = Session::open("warpbreaks.csv");
    let fit = session.run("m = glm(breaks ~ wool, negative.binomial(2))");
    assert_close(&numbers(&fit, "coefficients", "std_error"), &[0.0854805609, 0.121305566], 1e-5);
    assert_close(&[session.value("AIC(m)"), session.value("sigma(m)")], &[443.029843, 0.592291206], 1e-7);
    let mixed = session.run("glmer(breaks ~ wool + (1 | tension), family = negative.binomial(8))");
    assert_close(&[stat(&mixed, "loglik"), stat(&mixed, "theta")], &[-203.621217, 8.0], 1e-4);
    session.run("other = glm(breaks ~ wool + tension, negative.binomial(3))");
    assert!(has_note(&session.run("anova(m, other)"), "not_nested"));
}

#[test]
fn quasi_takes_a_link_and_a_variance_through_a_refit() {
    let mut session = Session::open("warpbreaks.csv");
    session.run("m = glm(breaks ~ wool, quasi(inverse, mu^3))");
    let fit = session.run("update(m, . ~ tension)");
    assert_close(&numbers(&fit, "coefficients", "estimate"), &[0.0461538462, -0.0186729301, -0.00825910931], 1e-6);
    assert_close(&numbers(&fit, "coefficients", "std_error"), &[0.00381177702, 0.00481465289, 0.00514385522], 1e-5);
    session.fails("glm(breaks ~ wool, quasi(variance = 'mu^4'))", &["mu^4"]);
}

#[test]
fn arguments_by_position_are_rs_unless_only_yhat_could_take_them() {
    let mut session = Session::open("mtcars");
    session.run("d = mtcars");
    let same = [
        ("glm(carb ~ wt, poisson, d, gear)", "glm(carb ~ wt, family = poisson, weights = gear)"),
        ("glm(carb ~ wt, poisson, d, gear > 3)", "glm(carb ~ wt, family = poisson, subset = gear > 3)"),
        ("glm(am ~ wt, stats::binomial, dat = d, x = TRUE, start = c(0, 0))", "glm(am ~ wt, family = binomial)"),
        ("lmer(mpg ~ wt + (1 | cyl), d, FALSE)", "lmer(mpg ~ wt + (1 | cyl), 'ML')"),
        ("glmer(carb ~ wt + (1 | gear), d, poisson, nAGQ = 1)", "glmer(carb ~ wt + (1 | gear), poisson, d)"),
        ("lmer(mpg ~ wt + (1 | cyl), offset = qsec)", "lmer(mpg - qsec ~ wt + (1 | cyl))"),
        (
            "nls(mpg ~ a + b / wt, d, c(a = 11, b = 1), alg = 'port', lower = c(10, 0))",
            "nls(mpg ~ a + b / wt, lower = list(a = 10))",
        ),
        ("glm.nb(hp ~ wt, d, link = sqrt, init.theta = 2)", "glm(hp ~ wt, family = negbin(link = 'sqrt'))"),
        ("lm(mpg ~ wt, d, na.action = na.fail)", "lm(mpg ~ wt)"),
    ];
    for (in_r, own) in same {
        assert_close(&estimates(&mut session, in_r), &estimates(&mut session, own), 1e-5);
        assert!(!has_note(&session.run(own), "rewritten"), "{own}");
    }
}

#[test]
fn an_argument_that_would_change_the_answer_is_refused_by_name() {
    let mut session = Session::open("sleepstudy.csv");
    let refused = [
        ("glmer(Reaction > 300 ~ Days + (1 | Subject), family = binomial, nAGQ = 9)", "nAGQ"),
        ("lme(Reaction ~ Days, random = ~ 1 | Subject, control = lmeControl(sigma = 1))", "sigma"),
        ("lme(Reaction ~ Days, random = ~ 1 | Subject, correlation = corARMA(q = 1))", "corARMA"),
        ("lme(Reaction ~ Days, random = list(Subject = pdIdent(~ Days)))", "pdIdent"),
        ("lme(Reaction ~ Days, random = list(Subject = pdDiag(~ factor(Days))))", "pdDiag"),
        ("lme(Reaction ~ Days, random = ~ Days)", "groups"),
        ("aov(Reaction ~ Days + Error(Subject))", "number"),
        ("lm(Reaction ~ Days, na.action = na.pass)", "na.pass"),
        ("AIC(lm(Reaction ~ Days), k = 3)", "k = 3"),
        ("anova(lm(Reaction ~ Days), test = 'Chisq')", "Chisq"),
        ("summary(lm(Reaction ~ Days))$coefficients[2, 4]", "index"),
        ("ranef(lm(Reaction ~ Days))", "random effects"),
    ];
    refused.iter().for_each(|(statement, word)| session.fails(statement, &[word]));
}

#[test]
fn lme_takes_lists_and_the_groups_of_grouped_data() {
    let loglik = |data: &str, fit: &str| stat(&Session::open(data).run(fit), "loglik");
    let got = [
        loglik("sleepstudy.csv", "lme(Reaction ~ Days, random = list(Subject = pdDiag(~ Days)))"),
        loglik("pastes.csv", "lme(strength ~ 1, random = list(batch = ~ 1, cask = ~ 1))"),
        loglik("orthodont.rds", "lme(distance ~ age)"),
        loglik("orthodont.rds", "lme(distance ~ age, random = ~ 1)"),
    ];
    assert_close(&got, &[-871.834647, -123.495373, -221.318343, -223.501258], 1e-6);
}

#[test]
fn a_partially_linear_curve_gains_its_coefficient() {
    let statement = "nls(rate ~ conc / (K + conc), start = c(K = 0.05), algorithm = 'plinear')";
    assert_close(&estimates(&mut Session::open("puromycin.csv"), statement), &[0.0603888771, 190.806356], 1e-5);
}

#[test]
fn only_the_columns_of_a_matrix_answer_to_its_name() {
    let mut session = Session::open("tidy_larvae.rds");
    let apart = [estimates(&mut session, "lm(y.dead ~ dose)"), estimates(&mut session, "lm(y.alive ~ dose)")].concat();
    assert_close(&estimates(&mut session, "lm(y ~ dose)"), &apart, 1e-12);
    Session::open("iris.csv").fails("lm(Petal.Width ~ Sepal)", &["no column `Sepal`"]);
}

#[test]
fn arithmetic_keeps_the_terms_of_estimates_and_intervals() {
    let mut session = Session::open("mtcars");
    let fit = session.run("m = glm(am ~ wt, binomial)");
    session.run("b = coef(m)");
    let ratios = session.run("exp(2 * b - coef(m))");
    assert_eq!(cells(&ratios, "values", "term"), ["(Intercept)", "wt"]);
    assert_close(&numbers(&ratios, "values", "value"), &numbers(&fit, "coefficients", "odds_ratio"), 1e-12);
    assert_eq!(session.value("coef(m)[2]"), session.value("coef(m, 'wt')"));

    let low = numbers(&session.run("confint(m)$conf_low"), "values", "value");
    let rising = session.run("exp(cbind(OR = coef(m), confint(m)))");
    assert_close(&numbers(&rising, "intervals", "conf_low"), &[low[0].exp(), low[1].exp()], 1e-12);
    assert_close(&numbers(&session.run("-confint(m)"), "intervals", "conf_high"), &[-low[0], -low[1]], 1e-12);
}

#[test]
fn emmeans_takes_a_number_with_two_values_for_a_factor() {
    let mut session = Session::open("mtcars");
    session.run("number = lm(mpg ~ factor(cyl) * am + wt)");
    session.run("levels = lm(mpg ~ factor(cyl) * factor(am) + wt)");
    for specs in ["~ cyl", "~ am", "~ cyl | am"] {
        let mut means = |fit: &str| numbers(&session.run(&format!("emmeans({fit}, {specs})")), "means", "estimate");
        assert_close(&means("number"), &means("levels"), 1e-9);
    }
    let unadjusted = session.run("pairs(emmeans(levels, pairwise ~ cyl, adjust = 'holm'), adjust = 'none')");
    assert_eq!(unadjusted["tables"], session.run("means(levels, cyl, adjust = 'none')")["tables"]);
}

#[test]
fn rs_questions_are_yhats() {
    let mut session = Session::open("warpbreaks.csv");
    session.run("m = aov(breaks ~ wool * tension)");
    session.run("less = lm(breaks ~ wool)");
    session.run("e = emmeans(m, ~ tension)");
    let same = [
        ("pairs(emmeans(m, ~ tension | wool, type = 'response'))", "means(m, tension, by = wool)"),
        ("pairs(e)", "means(m, tension)"),
        ("TukeyHSD(m, 'wool:tension', conf.level = 0.9)", "means(m, c(wool, tension), level = 0.9)"),
        ("Anova(m, type = 'III')", "anova(m, type = 3)"),
        ("anova(less, m, test = 'F')", "anova(less, m)"),
        ("summary(aov(breaks ~ wool))", "anova(less)"),
        ("AIC(less, m)", "compare(less, m)"),
    ];
    for (in_r, own) in same {
        assert_eq!(session.run(in_r)["tables"], session.run(own)["tables"], "{in_r}");
    }
    assert_eq!(session.value("summary(m)$adj.r.squared"), session.value("m$adj_r_squared"));
    session.fails("TukeyHSD(m)", &["one term at a time"]);
}
