//! Mixed models of many crossed groups: the search that spares its factors, and the iteration that replaces them.

use serde_json::Value;

use crate::support::{Session, assert_close, has_note, numbers, stat};

/// Crossed groups, from a hash that R can repeat.
fn crossed(rows: u64, [of_a, of_b]: [f64; 2]) -> Session {
    let uniform = |i: u64, key: u64| ((i * i * key + 31 * i) % 1_000_003) as f64 / 1_000_003.0;
    let line = |i: u64| {
        let a = (uniform(i, 70_001) * of_a) as u64;
        let b = (uniform(i, 41_113) * of_b) as u64;
        let x = uniform(i, 90_019);
        let z = uniform(b, 33_331);
        let random = 2.0 * uniform(a, 55_511) + uniform(b, 77_713) + x * uniform(a, 12_347);
        let y = x + z + random + 2.0 * uniform(i, 61_007);
        let c = (7.0 * uniform(i, 20_011).powi(3)) as u64;
        format!("{y},{},{x},{z},a{a},b{b},{c}\n", y + uniform(c + 1, 444_443) / 8.0)
    };
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("crossed.csv");
    std::fs::write(&path, format!("y,w,x,z,a,b,c\n{}", (1..=rows).map(line).collect::<String>())).unwrap();
    Session::after(&[&format!("read({path:?})")])
}

#[test]
fn a_costly_factor_gives_lmertests_figures() {
    let fit = crossed(6_000, [700.0, 560.0]).run("lmer(y ~ x + z + (1 + x | a) + (1 | b))");
    assert!(!has_note(&fit, "approximate"));
    assert_close(&[stat(&fit, "loglik")], &[-6504.289079], 1e-9);
    assert_close(&numbers(&fit, "coefficients", "std_error"), &[0.03893731, 0.03124784, 0.05111852], 1e-4);
    assert_close(&numbers(&fit, "coefficients", "df"), &[1058.233, 634.545, 556.987], 0.05);
    assert_close(&numbers(&fit, "variances", "variance"), &[0.3139666, 0.0820562, 0.0862124, 0.3465724], 1e-3);
}

#[test]
fn a_term_of_few_groups_beside_a_costly_factor_has_lmertests_df() {
    let fit = crossed(6_000, [700.0, 560.0]).run("lmer(w ~ x + c + (1 | a) + (1 | b) + (1 | c))");
    assert_close(&numbers(&fit, "coefficients", "df"), &[10.94232, 5087.086, 4.59283], 5e-3);
}

/// Each estimate of a table lies within a tenth of a standard error of the exact one.
fn assert_agree([quick, exact]: &[Value; 2], table: &str) {
    let [estimates, exact_estimates] = [quick, exact].map(|fit| numbers(fit, table, "estimate"));
    let errors = numbers(exact, table, "std_error");
    assert!((0..errors.len()).all(|i| (estimates[i] - exact_estimates[i]).abs() < 0.1 * errors[i]));
    assert_close(&numbers(quick, table, "std_error"), &errors, 0.02);
}

#[test]
fn iteration_agrees_with_the_exact_fit() {
    let mut session = crossed(24_000, [2_300.0, 2_100.0]);
    for start in ["lmer(y ~ x + z", "glmer(family = binomial, formula = y > 3.7 ~ x + z"] {
        let fits = [("quick", "FALSE"), ("slow", "TRUE")]
            .map(|(name, exact)| session.run(&format!("{name} = {start} + (1 | a) + (1 | b), exact = {exact})")));
        assert_eq!(fits.each_ref().map(|fit| has_note(fit, "approximate")), [true, false]);
        assert_agree(&fits, "coefficients");
        assert_agree(&fits, "effects");
        // No variance of 2,300 groups has a relative standard error under 3%.
        let [quick, exact] = fits.each_ref().map(|fit| numbers(fit, "variances", "variance"));
        assert_close(&quick, &exact, 3e-3);
        assert!((stat(&fits[0], "loglik") - stat(&fits[1], "loglik")).abs() < 0.5);
        let [quick, exact] =
            ["quick", "slow"].map(|name| numbers(&session.run(&format!("influence({name})")), "influence", "leverage"));
        assert_close(&quick, &exact, 0.05);
    }
}
