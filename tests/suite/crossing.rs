//! Every kind of model and every family, crossed with every verb that takes a model. Both lists come from the registry,
//! so a new one joins unasked. Each pair satisfies an identity, or is refused by name.

use serde_json::Value;
use yhat::testing::{Takes, Topic, Verb, verbs};

use crate::support::{Session, assert_close, cells, has_note, numbers, stat};

/// Responses of `simulated_groups.csv`. A family gets the first that suits it.
const RESPONSES: [&str; 4] = ["cbind(s, 8 - s)", "exp(z / 4)", "nb", "plogis(z / 4)"];

/// What a verb needs beside the model.
const ARGUMENTS: [(&str, &str); 15] = [
    ("bootstrap", "resamples = 3"),
    ("calibrate", "y = 0.4"),
    ("estimate", "twice = 2 * x"),
    ("add1", "~ . + u"),
    ("curves", "x = x"),
    ("cv", "folds = 2"),
    ("exclude", "3"),
    ("means", "t"),
    ("means_table", "t"),
    ("test", "x == 0"),
    ("update", "level = 0.9"),
    ("variogram", "coords = ~ e + no"),
    ("moran", "coords = ~ e + no"),
    ("krige_cv", "coords = ~ e + no"),
    ("predict", "interval = 'prediction'"),
];

/// Options that change how a kind is fitted. Each is crossed with every kind that takes its argument.
const VARIANTS: [(&str, &str); 3] =
    [("correlation", "ar1(row() | a)"), ("dispersion", "~ t"), ("df", "'kenward-roger'")];

/// Terms for the parameters of a family, and special forms of a family, each with a response that suits it.
const PARAMETER_TERMS: [(&str, &str, &str); 9] = [
    ("ifelse(row() %% 4 == 0, 0, nb)", "poisson", ", zero = ~ x"),
    ("ifelse(row() %% 4 == 0, 0, nb + 3)", "negbin", ", zero = ~ 1, dispersion = ~ x"),
    ("cbind(s * (row() %% 4 > 0), 20)", "binomial", ", zero = ~ t"),
    ("exp(z / 4)", "Gamma(link = 'log')", ", dispersion = ~ t"),
    ("plogis(z / 4)", "beta", ", dispersion = ~ t"),
    ("(s / 8)", "beta", ""),
    ("censored(floor(z), ceiling(z))", "gaussian", ""),
    ("Surv(pmin(exp(z / 4), 4), z < 4 * log(4))", "weibull", ""),
    ("censored(ifelse(z < 0, NA, exp(z / 4)), pmax(exp(z / 4), 1))", "lognormal", ", dispersion = ~ t"),
];

fn takes(verb: &Verb, name: &str) -> bool {
    verb.params().any(|param| param.name == name)
}

/// A state of the data or of the formula in which answers tend to go wrong.
#[derive(Clone, Copy)]
struct Condition {
    change: &'static str,
    /// The response of a fit with no family.
    response: &'static str,
    terms: &'static str,
    arguments: &'static str,
    /// What `calibrate` holds, beside `t`.
    held: &'static str,
    /// The families to try. `None` is a fit that names none.
    families: &'static [Option<&'static str>],
}

impl Condition {
    const PLAIN: Condition = Condition {
        change: "filter(TRUE)",
        response: "z",
        terms: "",
        arguments: "",
        held: "",
        families: &[None, Some("binomial"), Some("poisson"), Some("ordinal")],
    };
}

/// A smooth of the one number, in its place.
const SMOOTH: Condition = Condition { terms: " - x + s(x, k = 5) + w", ..Condition::PLAIN };

const ABSORBED: Condition = Condition { terms: " | a + u", ..Condition::PLAIN };

/// Weights, an offset, a transformed response, separation and an empty cell.
const CONDITIONS: [Condition; 5] = [
    Condition { arguments: ", weights = w", ..Condition::PLAIN },
    Condition { terms: " + offset(w / 10)", held: ", w = 2", ..Condition::PLAIN },
    Condition { response: "log(z + 20)", families: &[None], ..Condition::PLAIN },
    Condition {
        change: "mutate(s = s * (t != 'C'), nb = nb * (t != 'C'))",
        families: &[Some("binomial"), Some("poisson")],
        ..Condition::PLAIN
    },
    Condition { change: "filter(t != 'C' | u != 'r')", terms: " + t * u", held: ", u = 'r'", ..Condition::PLAIN },
];

/// A session in which `m` is one kind of fit.
struct Fitted {
    verb: &'static Verb,
    statement: String,
    has_random_terms: bool,
    session: Session,
}

impl Fitted {
    fn new(verb: &'static Verb, family: Option<&str>, option: &str) -> Option<Fitted> {
        Fitted::under(&Condition::PLAIN, verb, family, option)
    }

    fn under(condition: &Condition, verb: &'static Verb, family: Option<&str>, option: &str) -> Option<Fitted> {
        let responses = match family {
            Some("ordinal") => &["s"],
            Some(_) => &RESPONSES[..],
            None => &[condition.response],
        };
        Fitted::of(condition, verb, responses, family, option)
    }

    fn of(
        condition: &Condition,
        verb: &'static Verb,
        responses: &[&str],
        family: Option<&str>,
        option: &str,
    ) -> Option<Fitted> {
        let Condition { change, terms, arguments, .. } = *condition;
        let mut data = Session::open("simulated_groups.csv");
        data.run("filter(row() <= 70)");
        data.run(change);
        let right = if takes(verb, "start") { "level + slope * x" } else { "t + x" };
        let coords = if takes(verb, "coords") { ", coords = ~ e + no" } else { "" };
        let family = family.map_or(String::new(), |family| format!(", family = {family}"));
        let attempts = responses.iter().flat_map(|left| ["", " + (1 | a)"].map(|random| (left, random)));
        attempts.into_iter().find_map(|(left, random)| {
            let statement =
                format!("{}({left} ~ {right}{terms}{random}{coords}{family}{option}{arguments})", verb.name);
            let mut session = data.clone();
            let report = session.try_run(&format!("m = {statement}")).ok()?;
            let suits = !has_note(&report, "fractional_counts") && !has_note(&report, "two_responses");
            suits.then_some(Fitted { verb, statement, has_random_terms: !random.is_empty(), session })
        })
    }

    fn run(&mut self, statement: &str) -> Value {
        self.session.try_run(statement).unwrap_or_else(|error| panic!("{}: {statement}: {error}", self.statement))
    }

    /// `None` if the question is refused by the name of the kind.
    fn answer(&mut self, statement: &str) -> Option<Value> {
        let refused = |error: &yhat::Error| assert!(error.cause.contains("a fit by "), "{}: {error}", self.statement);
        self.session.try_run(statement).inspect_err(refused).ok()
    }

    fn coefficients(&mut self, statement: &str) -> Vec<f64> {
        numbers(&self.run(statement), "coefficients", "estimate")
    }
}

/// The predicted mean of each row. For ratings it comes from the probability of each.
fn predicted(report: &Value) -> Vec<f64> {
    let fit = numbers(report, "predictions", "fit");
    if report["tables"]["predictions"][0].get("level").is_none() {
        return fit;
    }
    let ratings: Vec<f64> =
        cells(report, "predictions", "level").iter().map(|level| level.as_str().unwrap().parse().unwrap()).collect();
    let pairs: Vec<(f64, f64)> = ratings.into_iter().zip(fit).collect();
    pairs.chunk_by(|a, b| a.0 < b.0).map(|row| row.iter().map(|(rating, p)| rating * p).sum()).collect()
}

fn kinds() -> impl Iterator<Item = &'static Verb> {
    // Growth and dose-response curves take no terms. The latter are crossed on data of their own.
    let has_own_curve = |verb: &Verb| takes(verb, "models") || takes(verb, "ed");
    verbs().filter(move |verb| verb.topic == Topic::Fitting && takes(verb, "weights") && !has_own_curve(verb))
}

/// Each kind, with each family that it takes. Of the slower kinds that take one, every fourth family stands for all.
fn fits() -> Vec<Fitted> {
    let mut fits = Vec::new();
    for verb in kinds() {
        let families = match verb.params().find(|param| param.name == "family").map(|param| param.takes) {
            Some(Takes::Choice(families)) => families,
            _ => &[],
        };
        let before = fits.len();
        fits.extend(Fitted::new(verb, None, ""));
        for (name, value) in
            VARIANTS.iter().filter(|(name, _)| takes(verb, name) && (families.is_empty() || takes(verb, "coords")))
        {
            fits.push(Fitted::new(verb, None, &format!(", {name} = {value}")).expect(name));
        }
        for family in families.iter().step_by(if takes(verb, "coords") { 4 } else { 1 }) {
            let fit = Fitted::new(verb, Some(family), "");
            assert!(fit.is_some() || family.starts_with("quasi"), "{} cannot fit {family}", verb.name);
            fits.extend(fit);
        }
        // A spatial fit refuses extra zeros, and on half of these rows its ordered beta has no mode.
        let is_taken =
            |option: &str| takes(verb, "zero") && (!takes(verb, "coords") || option.starts_with(", dispersion"));
        for (response, family, option) in PARAMETER_TERMS.iter().filter(|terms| is_taken(terms.2)) {
            fits.push(Fitted::of(&Condition::PLAIN, verb, &[response], Some(family), option).expect(family));
        }
        assert!(fits.len() > before, "{} fits nothing", verb.name);
    }
    fits
}

/// Fits with a smooth, by each solver that takes one.
fn smooth_fits() -> Vec<Fitted> {
    let verb = |name: &str| kinds().find(|verb| verb.name == name).unwrap();
    let mut fits = Vec::new();
    for name in ["lm", "lmer"] {
        for option in ["", ", weights = w", ", correlation = ar1(row() | a)", ", dispersion = ~ t"] {
            fits.push(Fitted::under(&SMOOTH, verb(name), None, option).expect(option));
        }
    }
    for family in ["binomial", "quasipoisson", "negbin", "Gamma(link = 'log')", "student", "ordinal", "weibull"] {
        fits.push(Fitted::under(&SMOOTH, verb("glm"), Some(family), "").expect(family));
    }
    for (response, family, option) in [PARAMETER_TERMS[0], PARAMETER_TERMS[4]] {
        fits.push(Fitted::of(&SMOOTH, verb("glm"), &[response], Some(family), option).expect(family));
    }
    fits.push(Fitted::under(&SMOOTH, verb("glmer"), Some("binomial"), "").unwrap());
    fits
}

#[test]
fn fits_with_smooths_answer_every_verb_and_meet_the_identities() {
    for mut fit in smooth_fits() {
        println!("{}", fit.statement);
        answers_every_verb(&fit, |further| {
            further.replace("x == 0", "w == 0").replace("2 * x", "2 * w").replace("0.4", "0.4, x = w")
        });
        let own = predicted(&fit.run("predict(m, filter(TRUE))"));
        assert_close(&numbers(&fit.run("fitted(m)"), "values", "value"), &own, 1e-6);
        marginal_effects_are_changes_in_the_mean_prediction(&mut fit);
        a_planned_difference_and_the_table_agree_with_the_means(&mut fit);
        the_bootstrap_is_about_the_fits_own_estimates(&mut fit);
    }
}

#[test]
fn fits_with_absorbed_factors_answer_every_verb_and_meet_the_identities() {
    let fits = [("lm", None, ""), ("lm", None, ", weights = w"), ("glm", Some("poisson"), "")];
    for (name, family, option) in fits {
        let verb = kinds().find(|verb| verb.name == name).unwrap();
        let mut fit = Fitted::under(&ABSORBED, verb, family, option).expect(name);
        answers_every_verb(&fit, str::to_owned);
        let own = predicted(&fit.run("predict(m, filter(TRUE))"));
        assert_close(&numbers(&fit.run("fitted(m)"), "values", "value"), &own, 1e-6);
        marginal_effects_are_changes_in_the_mean_prediction(&mut fit);
        a_planned_difference_and_the_table_agree_with_the_means(&mut fit);
        the_bootstrap_is_about_the_fits_own_estimates(&mut fit);
    }
}

#[test]
fn every_verb_answers_every_kind_or_names_both_and_what_to_use() {
    for fit in fits() {
        answers_every_verb(&fit, |further| match takes(fit.verb, "start") {
            true => further.replace("x == 0", "slope == 0").replace("2 * x", "2 * slope"),
            false => further.into(),
        });
    }
}

/// `adapt` suits a verb's further arguments to the fit.
fn answers_every_verb(fit: &Fitted, adapt: impl Fn(&str) -> String) {
    let asks_a_model = |verb: &&Verb| {
        let is_listed = ARGUMENTS.iter().any(|(name, _)| *name == verb.name);
        // `stability` is a question about a search, whatever the kind.
        verb.name != "stability" && (is_listed || verb.params().next().is_some_and(|param| param.takes == Takes::Model))
    };
    for verb in verbs().filter(asks_a_model) {
        let further = ARGUMENTS.iter().find(|(name, _)| *name == verb.name);
        let further = further.map_or(String::new(), |(_, own)| format!(", {}", adapt(own)));
        if let Err(error) = fit.session.clone().try_run(&format!("{}(m{further})", verb.name)) {
            let names_both = error.cause.starts_with(&format!("{}: a fit by ", verb.name));
            assert!(names_both && error.hint.is_some(), "{} of {}: {error}", verb.name, fit.statement);
        }
    }
}

#[test]
fn every_verb_answers_a_dose_response_curve_or_names_both_and_what_to_use() {
    for (data, response) in [("model_uptake.csv", "I(uptake / 100)"), ("model_larvae.csv", "cbind(dead, alive)")] {
        let mut session = Session::open(data);
        session.run("mutate(x = dose, t = row() %% 2, u = row() %% 3, e = row() %% 6, no = row() %/% 6)");
        session.run(&format!("m = dose_response({response} ~ x)"));
        let fitted = numbers(&session.run("fitted(m)"), "values", "value");
        assert_close(&numbers(&session.run("predict(m, filter(TRUE))"), "predictions", "fit"), &fitted, 1e-12);
        let takes_a_model = |verb: &&Verb| verb.params().next().is_some_and(|param| param.takes == Takes::Model);
        for verb in verbs().filter(takes_a_model).filter(|verb| verb.name != "stability") {
            let further = ARGUMENTS
                .iter()
                .find(|(name, _)| *name == verb.name)
                .map_or(String::new(), |(_, own)| format!(", {own}"));
            let further = further.replace("x == 0", "slope == 0").replace("2 * x", "2 * slope");
            if let Err(error) = session.clone().try_run(&format!("{}(m{further})", verb.name)) {
                let names_both = error.cause.starts_with(&format!("{}: a fit by dose_response", verb.name));
                assert!(names_both && error.hint.is_some(), "{} of {response}: {error}", verb.name);
            }
        }
    }
}

#[test]
fn predictions_at_the_data_are_the_fitted_values() {
    for mut fit in fits() {
        // With a family, the nugget is a random effect of each row, which is fitted but not predicted.
        if takes(fit.verb, "nugget") && fit.statement.contains("family") {
            fit.run("m = update(m, nugget = FALSE)");
        }
        let own = predicted(&fit.run("predict(m)"));
        assert_close(&predicted(&fit.run("predict(m, filter(TRUE))")), &own, 1e-6);
        // The fitted values of a linear spatial fit are its trend, which is the prediction for rows with no place.
        let is_trend =
            takes(fit.verb, "coords") && (!fit.statement.contains("family") || fit.statement.contains("gaussian"));
        let predicted = if is_trend { predicted(&fit.run("predict(m, select(t, x))")) } else { own };
        assert_close(&numbers(&fit.run("fitted(m)"), "values", "value"), &predicted, 1e-6);
    }
}

#[test]
fn a_contrast_is_a_coefficient_under_another_reference_level() {
    for mut fit in fits() {
        let Ok(means) = fit.session.try_run("means(m, t)") else { continue };
        let refit = fit.run(&fit.statement.replace("~ t", "~ relevel(t, ref = 'C')"));
        let first = usize::from(cells(&refit, "coefficients", "term")[0] == "(Intercept)");
        for field in ["estimate", "std_error"] {
            // The pairs are A - B, A - C and B - C.
            assert_close(
                &numbers(&means, "pairs", field)[1..],
                &numbers(&refit, "coefficients", field)[first..first + 2],
                2e-3,
            );
        }
    }
}

#[test]
fn weights_of_two_give_the_coefficients_of_doubled_rows() {
    let has_independent_rows = |fit: &Fitted| {
        !fit.has_random_terms
            && !takes(fit.verb, "coords")
            && (takes(fit.verb, "family") || !VARIANTS.iter().any(|(name, _)| fit.statement.contains(name)))
    };
    for mut fit in fits().into_iter().filter(has_independent_rows) {
        // A penalty is scaled by the number of rows, so it is left out.
        let penalty = if takes(fit.verb, "lambda") { ", lambda = 0" } else { "" };
        let weighted = fit.coefficients(&format!("update(m, weights = 1 + (row() <= 20){penalty})"));
        fit.run("mutate(place = row(), once = 1, again = ifelse(row() <= 20, 1, NA))");
        fit.run("pivot_longer(c(once, again), names_to = 'copy', values_to = 'is_kept')");
        fit.run("drop_na(is_kept)");
        let doubled = format!("{}{penalty})", fit.statement[..fit.statement.len() - 1].replace("row()", "place"));
        assert_close(&fit.coefficients(&doubled), &weighted, 1e-5);
    }
}

/// The mean prediction with no random part, once `change` is made to the data.
fn mean_prediction(fit: &mut Fitted, change: &str) -> f64 {
    let mut session = fit.session.clone();
    session.run(&format!("mutate({change})"));
    let absorbed = if fit.statement.contains(ABSORBED.terms) { ", a" } else { "" };
    let predicted = predicted(&session.run(&format!("predict(m, select(t, x, w, u{absorbed}))")));
    predicted.iter().sum::<f64>() / predicted.len() as f64
}

fn marginal_effects_are_changes_in_the_mean_prediction(fit: &mut Fitted) {
    let slope = (mean_prediction(fit, "x = x + 1e-4") - mean_prediction(fit, "x = x - 1e-4")) / 2e-4;
    assert_close(&numbers(&fit.run("margins(m, x)"), "margins", "estimate"), &[slope], 1e-5);
    if !takes(fit.verb, "start") {
        let [a, b, c] = ["A", "B", "C"].map(|level| mean_prediction(fit, &format!("t = '{level}'")));
        assert_close(&numbers(&fit.run("margins(m, t)"), "margins", "estimate"), &[b - a, c - a], 1e-6);
    }
}

fn the_estimate_of_one_coefficient_is_its_row_of_the_summary(fit: &mut Fitted) {
    let name = if takes(fit.verb, "start") { "slope" } else { "x" };
    let summary = fit.run("summary(m)");
    let row = cells(&summary, "coefficients", "term").iter().position(|term| term == name).unwrap();
    let own = fit.run(&format!("estimate(m, {name})"));
    for field in ["estimate", "std_error", "p_value"] {
        assert_close(&numbers(&own, "estimates", field), &numbers(&summary, "coefficients", field)[row..=row], 1e-7);
    }
}

fn calibration_undoes_prediction(fit: &mut Fitted, held: &str) {
    let predicted = fit.run(&format!("predict(m, data.frame(t = 'B', x = 0.25{held}))"));
    let row = &predicted["tables"]["predictions"][0];
    let y = row.get("fit_original").unwrap_or(&row["fit"]);
    let at = if takes(fit.verb, "start") { String::new() } else { format!(", at = list(t = 'B'{held})") };
    let statement = format!("calibrate(m, y = {y}{at})");
    // The predictor of these fits is of only a part of the response, or of a latent variable.
    if ["zero =", "ordinal", "weibull"].iter().any(|part| fit.statement.contains(part))
        || has_note(&fit.run("summary(m)"), "ordered_beta")
    {
        return fit.session.fails(&statement, &["has a predictor only for"]);
    }
    let found = fit.run(&statement);
    assert_close(&numbers(&found, "calibration", "estimate"), &[0.25], 1e-6);
}

fn a_planned_difference_and_the_table_agree_with_the_means(fit: &mut Fitted) {
    let Some(means) = fit.answer("means(m, t, adjust = 'lsd', contrasts = list(a = c(1, -1, 0)))") else { return };
    for field in ["estimate", "p_value", "conf_low"] {
        assert_close(&numbers(&means, "contrasts", field), &numbers(&means, "pairs", field)[..1], 1e-6);
    }
    let table = fit.run("means_table(m, t)");
    assert_close(&numbers(&table, "cells", "estimate"), &numbers(&means, "means", "estimate"), 1e-12);
}

fn the_bootstrap_is_about_the_fits_own_estimates(fit: &mut Fitted) {
    let Some(resampled) = fit.answer("bootstrap(m, resamples = 4)") else { return };
    assert_close(&numbers(&resampled, "coefficients", "estimate"), &fit.coefficients("summary(m)"), 1e-12);
    assert!(numbers(&resampled, "coefficients", "std_error").iter().any(|&error| error > 0.0));
}

fn a_test_set_is_scored_by_its_predictions(fit: &mut Fitted) {
    let report = fit.run("predict(m, filter(TRUE))");
    let is_transformed = fit.statement.contains("log(z");
    let predicted = if is_transformed { numbers(&report, "predictions", "fit_original") } else { predicted(&report) };
    let column = ["cbind(s", "(nb ~", "(s ~"].iter().position(|left| fit.statement.contains(left));
    let observed =
        fit.run(&format!("select(mutate(y = {}), y)", column.map_or("z", |index| ["s / 8", "nb", "s"][index])));
    let errors = numbers(&observed, "rows", "y").into_iter().zip(&predicted).map(|(y, fit)| (y - fit).abs());
    let expected = errors.sum::<f64>() / predicted.len() as f64;
    assert_close(&[stat(&fit.run("cv(m, newdata = whole)"), "mae")], &[expected], 1e-8);
}

fn ask_for_quantities(fit: &mut Fitted, condition: &Condition) {
    println!("{}", fit.statement);
    marginal_effects_are_changes_in_the_mean_prediction(fit);
    the_estimate_of_one_coefficient_is_its_row_of_the_summary(fit);
    calibration_undoes_prediction(fit, condition.held);
    a_planned_difference_and_the_table_agree_with_the_means(fit);
}

#[test]
fn the_quantities_of_every_kind_and_family_meet_their_identities() {
    fits().iter_mut().for_each(|fit| ask_for_quantities(fit, &Condition::PLAIN));
}

#[test]
fn the_quantities_meet_their_identities_in_awkward_conditions() {
    for condition in &CONDITIONS {
        let mut count = 0;
        // A curve has no terms to add to.
        for verb in kinds().filter(|verb| condition.terms.is_empty() || !takes(verb, "start")) {
            let variants = VARIANTS.iter().filter(|(name, _)| takes(verb, name) && !takes(verb, "family"));
            let options =
                Vec::from_iter(variants.map(|(name, value)| format!(", {name} = {value}")).chain([String::new()]));
            for &family in condition.families.iter().filter(|family| family.is_none() || takes(verb, "family")) {
                for mut fit in options.iter().filter_map(|option| Fitted::under(condition, verb, family, option)) {
                    count += 1;
                    ask_for_quantities(&mut fit, condition);
                    the_bootstrap_is_about_the_fits_own_estimates(&mut fit);
                    assert!(stat(&fit.run("cv(m, by = a, folds = 3)"), "rmse") > 0.0);
                    fit.run("whole = filter(TRUE)");
                    a_test_set_is_scored_by_its_predictions(&mut fit);
                }
            }
        }
        assert!(count >= 6, "only {count} fits");
    }
}
