//! Findings are few and true, and their remedies work. `cargo test findings -- --nocapture` prints the rates.

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand_distr::{Distribution, Gamma, Poisson};
use rayon::prelude::*;
use serde_json::Value;

use crate::support::{Session, normals, vector};

/// Normal columns `a`, `b`, `e`, and uniform ones `u`, `v`.
fn simulated(seed: u64, rows: usize) -> Session {
    let [a, b, e, u, v] = [0, 1, 2, 3, 4].map(|column| vector(&normals(5 * seed + column, rows)));
    Session::after(&[&format!("data.frame(a = {a}, b = {b}, e = {e}, u = pnorm({u}), v = pnorm({v}))")])
}

/// Counts about `exp(1.5 + a / 3)`, with `dispersion` times a Poisson's variance.
fn counts(seed: u64, rows: usize, dispersion: f64) -> String {
    let mut random = StdRng::seed_from_u64(seed + 1_000_000);
    let count = |a: f64| {
        let mean = (1.5 + a / 3.0).exp();
        let rate = if dispersion > 1.0 {
            Gamma::new(mean / (dispersion - 1.0), dispersion - 1.0).unwrap().sample(&mut random)
        } else {
            mean
        };
        Poisson::new(rate.max(1e-9)).unwrap().sample(&mut random)
    };
    vector(&normals(5 * seed, rows).into_iter().map(count).collect::<Vec<_>>())
}

fn problems(session: &mut Session) -> Vec<Value> {
    session.run("check()")["tables"]["checks"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|row| row["verdict"] == "problem")
        .cloned()
        .collect()
}

#[test]
fn sound_models_seldom_show_a_finding() {
    type Response = fn(u64, usize) -> String;
    let kinds: [(&str, Response); 3] = [
        ("lm(y ~ a + b + cut(u, c(0, 0.5, 1)))", |_, _| "10 + a + b / 2 + e".into()),
        ("glm(y ~ a + b, family = binomial)", |_, _| "v < plogis(0.8 * a)".into()),
        ("glm(y ~ a + b, family = poisson)", |seed, rows| counts(seed, rows, 1.0)),
    ];
    for (rows, trials) in [(30, 200), (200, 200), (3_000, 30), (100_000, 3)] {
        for (fit, response) in kinds {
            let shows_finding = |&seed: &u64| {
                let mut session = simulated(seed, rows);
                session.run(&format!("mutate(y = {})", response(seed, rows)));
                session.run(fit);
                !problems(&mut session).is_empty()
            };
            let found = (0..trials).into_par_iter().filter(shows_finding).count();
            println!("{rows} rows, {fit}: {found} of {trials}");
            assert!(10 * found <= trials as usize, "{rows} rows, {fit}: {found} of {trials}");
        }
    }
}

#[test]
fn real_faults_are_found_and_their_remedies_mend_them() {
    const TRIALS: u64 = 100;
    const LM: &str = "lm(y ~ a + b + u)";
    type Columns = fn(u64) -> String;
    let faults: [(&str, &str, Columns); 5] = [
        // The square of b has variance 2, so this is a tenth of the whole, in a predictor with no slope.
        ("linearity", LM, |_| "y = 10 + a + b^2 / 3 + e".into()),
        ("constant_variance", LM, |_| "y = 20 + a + 4 * u + (1 + 2 * u) * e".into()),
        ("outliers", LM, |_| "y = 10 + a + b + e + 6 * (row() == 17)".into()),
        ("collinearity", LM, |_| "b = sqrt(19) * a + b, y = a + b + e".into()),
        ("overdispersion", "glm(y ~ a + b, family = poisson)", |seed| format!("y = {}", counts(seed, 200, 3.0))),
    ];
    for (check, fit, columns) in faults {
        let is_mended = |seed: u64| {
            let mut session = simulated(seed, 200);
            session.run(&format!("mutate({})", columns(seed)));
            session.run(fit);
            let finding = problems(&mut session).into_iter().find(|row| row["check"] == check)?;
            session.run(finding["remedy"].as_str().unwrap());
            Some(problems(&mut session).iter().all(|row| row["check"] != check))
        };
        let found: Vec<bool> = (0..TRIALS).into_par_iter().filter_map(is_mended).collect();
        let mended = found.iter().filter(|&&mended| mended).count();
        println!("{check}: found in {} of {TRIALS}, mended in {mended}", found.len());
        assert!(
            10 * found.len() >= 9 * TRIALS as usize && 100 * mended >= 95 * found.len(),
            "{check}: {} found, {mended} mended",
            found.len()
        );
    }
}
