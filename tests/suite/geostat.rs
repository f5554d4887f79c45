//! Variograms and kriging beyond the reference cases.

use proptest::prelude::*;

use crate::support::{Session, assert_close, has_note, normals, numbers, seeded, stat, vector};

const MODEL: &str = "model = vgm(\"spherical\", psill = 0.59, range = 900, nugget = 0.05)";

#[test]
fn distances_on_the_earth_are_those_of_gstat() {
    let mut session =
        Session::after(&["data.frame(x = c(0, 0, 1, 3, 3.5), y = c(0, 0, 0, 1, 2), z = c(1, 2, 4, 3, 7))"]);
    let report = session.run("variogram(z ~ 1, coords = ~ x + y, lonlat = TRUE, cutoff = 500, width = 100)");
    assert_eq!(numbers(&report, "variogram", "np"), [1.0, 3.0, 1.0, 3.0, 2.0]);
    let distances = [0.0, 115.474058176, 248.574112601, 352.987500541, 447.934583732];
    assert_close(&numbers(&report, "variogram", "dist"), &distances, 1e-9);
}

#[test]
fn cross_validation_from_one_factor_equals_kriging_without_the_row() {
    let mut session = Session::open("meuse");
    let all = session.run(&format!("krige_cv(log(zinc) ~ sqrt(dist), coords = ~ x + y, {MODEL})"));
    session.run("site = filter(row() == 7)");
    session.run("use(meuse)");
    session.run("filter(row() != 7)");
    let one = session.run(&format!("krige(log(zinc) ~ sqrt(dist), coords = ~ x + y, {MODEL}, newdata = site)"));
    for name in ["fit", "variance"] {
        assert_close(&numbers(&all, "predictions", name)[6..7], &numbers(&one, "predictions", name), 1e-9);
    }
}

#[test]
fn bad_input_is_named() {
    let mut session = Session::open("meuse");
    session.fails("variogram(zinc ~ 1, coords = ~ x + y, width = 1e-12)", &["bins"]);
    session.fails("variogram(zinc ~ 1, coords = ~ x + y, lonlat = TRUE)", &["latitude"]);
    session.fails("variogram(zinc ~ 1, coords = ~ I(0 * x) + I(0 * y))", &["constant"]);
    session.fails("vgm(\"spherical\", psill = -1, range = 3)", &["psill"]);
}

/// gstat's variogram of the residuals of nlme::gls, and the curve of that fit.
#[test]
fn the_variogram_of_a_spatial_fit_is_of_its_raw_residuals() {
    let mut session = Session::open("meuse");
    session.run("m = spatial(log(zinc) ~ sqrt(dist), coords = ~ x + y)");
    let report = session.run("v = variogram(m)");
    assert_close(&numbers(&report, "variogram", "gamma")[..3], &[0.0882123, 0.1351512, 0.1469834], 1e-3);
    assert_close(&numbers(&report, "variogram", "gamma_fitted")[..3], &[0.0990221, 0.1341529, 0.1605745], 1e-3);
    assert_eq!(numbers(&report, "variogram", "gamma_decorrelated").len(), 15);
    assert_close(&[stat(&session.run("fit_variogram(v, method = 'fixed')"), "range")], &[192.514], 1e-3);
    assert!(!has_note(&session.run("fit_variogram(v)"), "singular"));
}

/// Fields that are independent may lie over each other or far apart.
#[test]
fn neighbours_of_a_fit_with_groups_share_a_group() {
    let mut session = Session::open("meuse");
    let statistics = ["x", "I(x + 1e5 * lime)"].map(|east| {
        let fit = format!("spatial(log(zinc) ~ sqrt(dist), coords = ~ {east} + y, by = lime)");
        stat(&session.run(&format!("moran({fit})")), "statistic")
    });
    assert_close(&statistics[..1], &statistics[1..], 1e-6);
}

/// By R's `eigen`, the sill over the least eigenvalue is 22 at a range of 100, 7e7 at 400 and 2e13 at 700.
#[test]
fn an_ill_conditioned_system_is_noted_or_refused() {
    let mut session = Session::open("meuse");
    for verb in ["krige", "krige_cv"] {
        let krige = |rest: &str| {
            format!("{verb}(log(zinc) ~ 1, coords = ~ x + y, model = vgm('gaussian', psill = 0.6, {rest})")
        };
        assert!(!has_note(&session.run(&krige("range = 100)")), "ill_conditioned"));
        assert!(!has_note(&session.run(&krige("range = 700, nugget = 0.05)")), "ill_conditioned"));
        assert!(has_note(&session.run(&krige("range = 400)")), "ill_conditioned"));
        assert!(has_note(&session.run(&krige("range = 400), nmax = 20")), "ill_conditioned"));
        session.fails(&krige("range = 700)"), &["ill-conditioned", "nugget"]);
    }
}

#[test]
fn a_smooth_surface_puts_kappa_on_its_bound_and_is_kriged_stably_by_default() {
    let mut session =
        Session::after(&["data.frame(k = 0:224)", "mutate(x = k %% 15, y = k %/% 15, z = sin(x / 2) + cos(y / 2))"]);
    let fit = session.run("fit_variogram(variogram(z ~ 1, coords = ~ x + y), 'matern')");
    assert!(stat(&fit, "kappa") == 10.0 && fit["notes"].to_string().contains("kappa sits on its bound"));
    assert!(!has_note(&session.run("krige_cv(z ~ 1, coords = ~ x + y)"), "ill_conditioned"));
}

proptest! {
    #![proptest_config(seeded(8))]

    /// On a grid, many distances fall on the edges of bins.
    #[test]
    fn every_pair_is_counted_once_in_its_bin(seed in 0..1_000_u64, width in prop::sample::select(vec![0.5, 1.0, 3.0, 10.0])) {
        let [x, y, z] = [0, 1, 2].map(|k| normals(3 * seed + k, 400).iter().map(|value| (6.0 * value).round()).collect::<Vec<_>>());
        let mut bins = vec![(0.0, 0.0); (20.0_f64 / width).ceil() as usize];
        for (i, j) in (0..x.len()).flat_map(|i| (0..i).map(move |j| (i, j))) {
            let distance = ((x[i] - x[j]).powi(2) + (y[i] - y[j]).powi(2)).sqrt();
            if distance <= 20.0 {
                let bin = &mut bins[((distance / width).ceil() - 1.0).max(0.0) as usize];
                *bin = (bin.0 + 1.0, bin.1 + (z[i] - z[j]).powi(2) / 2.0);
            }
        }
        let (pairs, gamma): (Vec<f64>, Vec<f64>) = bins.iter().filter(|bin| bin.0 > 0.0).map(|bin| (bin.0, bin.1 / bin.0)).unzip();
        let mut session = Session::after(&[&format!("data.frame(x = {}, y = {}, z = {})", vector(&x), vector(&y), vector(&z))]);
        let report = session.run(&format!("variogram(z ~ 1, coords = ~ x + y, cutoff = 20, width = {width})"));
        assert_eq!(numbers(&report, "variogram", "np"), pairs);
        assert_close(&numbers(&report, "variogram", "gamma"), &gamma, 1e-10);
    }
}

proptest! {
    #![proptest_config(seeded(3))]

    /// On a grid, many neighbours are equally far.
    #[test]
    fn results_on_a_grid_do_not_depend_on_units_or_the_order_of_rows(power in -7..8_i32, turn in 1.0..1e3_f64) {
        let figures = |session: &mut Session| {
            [
                ("moran(lm(yield ~ 1), #)", "statistic"),
                ("krige_cv(yield ~ 1, #, nmax = 6)", "msdr"),
                ("field(yield ~ variety, #, method = 'iterate')", "f_after"),
            ]
            .map(|(statement, name)| stat(&session.run(&statement.replace('#', "coords = ~ latitude + longitude")), name))
        };
        let mut session = Session::open("wheat2");
        let before = figures(&mut session);
        session.run(&format!("mutate(latitude = latitude * 10^{power}, longitude = longitude * 10^{power})"));
        session.run(&format!("arrange(sin({turn} * row()))"));
        assert_close(&figures(&mut session), &before, 1e-4);
    }
}
