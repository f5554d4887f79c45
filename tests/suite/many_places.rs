//! Spatial fits and kriging at the sizes where they take a short cut. Each must agree with the long way.

use serde_json::Value;

use crate::support::{Session, assert_close, has_note, normals, numbers, stat, vector};

/// Scattered sites on a rough surface with a large nugget, a smooth covariate `w`, groups `g` and weights `k`.
fn survey(rows: usize) -> Session {
    let [x, y] = [1, 2].map(|seed| normals(seed, rows).iter().map(|z| (1e3 * z).rem_euclid(100.0)).collect::<Vec<_>>());
    let waves = normals(3, 4 * 200);
    let surface = |row: usize| {
        let wave = |own: &[f64]| ((own[0] * x[row] + own[1] * y[row]) / (15.0 * own[2]) + 10.0 * own[3]).cos();
        waves.chunks(4).map(wave).sum::<f64>() / 10.0
    };
    let z: Vec<f64> = normals(4, rows).iter().enumerate().map(|(row, noise)| surface(row) + noise).collect();
    let columns = format!("x = {}, y = {}, z = {}, i = 1:{rows}", vector(&x), vector(&y), vector(&z));
    Session::after(&[
        &format!("data.frame({columns})"),
        "mutate(w = sin(x / 20) + y / 50, g = i %% 6, k = 1 + i %% 3 / 4, z = z + sin(i %% 6) / 3)",
    ])
}

/// Each estimate is within a tenth of its standard error, which is itself within 3%.
#[track_caller]
fn assert_alike(got: &Value, exact: &Value, table: &str, [field, error]: [&str; 2]) {
    let errors = numbers(exact, table, error);
    assert_close(&numbers(got, table, error), &errors, 0.03);
    for ((got, exact), error) in numbers(got, table, field).iter().zip(numbers(exact, table, field)).zip(errors) {
        assert!((got - exact).abs() < error / 10.0, "{got} against {exact}, with an error of {error}");
    }
}

#[test]
fn an_approximate_fit_answers_as_the_exact_one_does() {
    let mut session = survey(3_050);
    let fit = session.run("a = spatial(z ~ w + (1 | g), coords = ~ x + y, weights = k)");
    let exact = session.run("b = update(a, exact = TRUE)");
    assert!(has_note(&fit, "approximate") && !has_note(&exact, "approximate"));
    assert_alike(&fit, &exact, "coefficients", ["estimate", "std_error"]);
    for name in ["nugget", "psill", "range"] {
        assert_close(&[stat(&fit, name)], &[stat(&exact, name)], 0.03);
    }
    let new = "data.frame(x = c(3, 50, 140), y = c(7, 50, 20), w = 1, g = 2), interval = 'confidence'";
    let [got, exact] = ["a", "b"].map(|fit| session.run(&format!("predict({fit}, {new})")));
    assert_alike(&got, &exact, "predictions", ["fit", "se_fit"]);
    let [got, exact] =
        ["a", "b"].map(|fit| numbers(&session.run(&format!("influence({fit})")), "influence", "leverage"));
    assert_close(&[got.iter().sum()], &[exact.iter().sum()], 0.03);
}

#[test]
fn an_exact_fit_does_not_depend_on_the_neighbours_that_start_its_search() {
    let mut session = survey(600);
    let whole = session.run("spatial(z ~ w, coords = ~ x + y, method = 'ML')");
    assert!(!has_note(&whole, "approximate"));
    let turned = session.run("spatial(z ~ w, coords = ~ I(x + y) + I(x - y), method = 'ML')");
    assert_close(&[stat(&turned, "loglik")], &[stat(&whole, "loglik")], 1e-8);
    assert_close(&[stat(&turned, "range")], &[stat(&whole, "range") * 2.0_f64.sqrt()], 2e-3);
}

#[test]
fn a_fit_that_must_be_exact_is_refused_with_its_size() {
    let mut session = Session::after(&["data.frame(i = 1:400000)", "mutate(x = i %% 700, y = i / 700, z = i %% 3)"]);
    session.fails("spatial(z ~ 1, coords = ~ x + y, exact = TRUE)", &["400000 rows", "leave out exact"]);
    session.fails("spatial(z ~ 1, coords = ~ x + y, family = poisson)", &["400000 rows", "with a family"]);
}

#[test]
fn kriging_many_targets_by_a_spherical_model_agrees_with_kriging_a_few() {
    let mut session = survey(200);
    // The first target is a measured site.
    let [x, y] = ["x[1]", "y[1]"].map(|first| session.value(first));
    let targets = |count: usize| format!("data.frame(x = c({x}, 1:{count} %% 60 * 2), y = c({y}, 1:{count} / 25))");
    let model = "vgm('spherical', psill = 1, range = 20, nugget = 0.2, angle = 30, ratio = 0.5)";
    let mut krige =
        |targets: &str| session.run(&format!("krige(z ~ x, coords = ~ x + y, model = {model}, newdata = {targets})"));
    let many = krige(&targets(2_999));
    let few = krige(&targets(99));
    for field in ["fit", "variance"] {
        assert_close(&numbers(&many, "predictions", field)[..100], &numbers(&few, "predictions", field), 1e-10);
    }
}
