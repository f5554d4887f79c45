//! Longitude and latitude, through every verb that takes coordinates.

use crate::support::{Session, assert_close, has_note, numbers, stat};

const MODEL: &str = "model = vgm('exponential', psill = 1, range = 300, nugget = 0.1)";

/// Sixty stations in the far north, on both sides of the 180th meridian.
fn stations() -> Session {
    Session::after(&[
        "data.frame(k = 1:60)",
        "mutate(lon = round(170 + 20 * ((k * 0.618034) %% 1), 3), lat = round(55 + 15 * ((k * 0.754878) %% 1), 3))",
        "mutate(z = round(sin(lon / 3) + cos(lat / 2) + sin(k * k) / 3, 3), lon = ifelse(lon > 180, lon - 360, lon))",
        "mutate(u = lon, v = lat)",
    ])
}

/// The values are gstat's, and the neighbours those of sp::spDists.
#[test]
fn neighbours_are_nearest_on_the_earth() {
    let mut session = stations();
    let krige = format!(
        "krige(z ~ 1, coords = ~ lat + lon, {MODEL}, newdata = data.frame(lon = c(179.9, -175), lat = c(60, 68))"
    );
    let all = session.run(&format!("{krige})"));
    assert!(has_note(&all, "lonlat"));
    assert_close(&numbers(&all, "predictions", "fit"), &[-0.137898584307, -1.14493805425], 1e-8);
    let near = session.run(&format!("{krige}, nmax = 6)"));
    assert_close(&numbers(&near, "predictions", "variance"), &[0.614437813037, 0.549085745877], 1e-8);
    for coords in ["~ lon + lat", "~ u + v, lonlat = TRUE"] {
        let moran = session.run(&format!("moran(lm(z ~ 1), k = 4, coords = {coords})"));
        assert_close(&[stat(&moran, "statistic")], &[0.769555706925], 1e-9);
    }
}

#[test]
fn a_fit_keeps_its_geometry_for_every_question() {
    let mut session = stations();
    let named = session.run("spatial(z ~ 1, coords = ~ lon + lat)");
    session.run("m = spatial(z ~ 1, coords = ~ u + v, lonlat = TRUE)");
    assert_close(&[stat(&session.run("update(m, level = 0.9)"), "range")], &[stat(&named, "range")], 1e-9);
    for question in
        ["summary(m)", "variogram(m, coords = ~ u + v)", "moran(m)", "check(m)", "map(m)", "plot(m, 'variogram')"]
    {
        assert!(has_note(&session.run(question), "lonlat"), "{question}");
    }
    let place = "newdata = data.frame(u = 179.9, v = 60)";
    let predicted = numbers(&session.run(&format!("predict(m, {place})")), "predictions", "fit");
    for krige in ["m", "z ~ 1, coords = ~ u + v, model = m"] {
        assert_close(
            &numbers(&session.run(&format!("krige({krige}, {place})")), "predictions", "fit"),
            &predicted,
            1e-8,
        );
    }
    session.fails("predict(m, newdata = data.frame(u = 60, v = 179.9))", &["row 1", "out of range"]);
}

#[test]
fn a_range_is_never_applied_to_other_units() {
    let mut session = stations();
    session.run("km = fit_variogram(variogram(z ~ 1, coords = ~ lon + lat), 'exponential')");
    session.run(
        "degrees = fit_variogram(variogram(z ~ 1, coords = ~ lon + lat, lonlat = FALSE, cutoff = 8), 'exponential')",
    );
    assert!(!has_note(&session.run("krige_cv(z ~ 1, coords = ~ lon + lat, model = degrees)"), "lonlat"));
    session.fails("krige_cv(z ~ 1, coords = ~ u + v, model = km, lonlat = FALSE)", &["km"]);
    session.fails("krige_cv(z ~ 1, coords = ~ u + v, model = degrees, lonlat = TRUE)", &["km"]);
    session.fails("krige_cv(z ~ 1, coords = ~ I(1000 * u) + I(1000 * v), model = km)", &["out of range"]);
    session
        .fails("fit_variogram(variogram(z ~ 1, coords = ~ u + v, cutoff = 8), model = km, method = 'fixed')", &["km"]);
    session.fails("km + degrees", &["km"]);
    session.fails("layout(4, rows = 4, columns = 4, model = km)", &["km", "spacing"]);
}

#[test]
fn names_are_believed_unless_the_values_say_otherwise() {
    let mut session = stations();
    session.run("mutate(decimalLongitude = lon, GPS_LAT = lat, slat = lat)");
    assert!(has_note(&session.run("map(z, coords = ~ GPS_LAT + decimalLongitude)"), "lonlat"));
    assert!(!has_note(&session.run("map(z, coords = ~ lon + slat)"), "lonlat"));
    session.run("mutate(lat = ifelse(k == 7, 600, lat))");
    assert!(has_note(&session.run("map(z, coords = ~ lon + lat)"), "not_lonlat"));

    let mut trial = Session::open("wheat2");
    for filter in ["longitude < 9 | longitude > 15", "sin(row()^2) > 0.7"] {
        trial.run(&format!("filter({filter})"));
        assert_eq!(trial.run("map(yield, coords = ~ latitude + longitude)")["notes"], serde_json::json!([]));
    }
}

/// A degree is 55.8 km east and 111.412 km north at latitude 60.
#[test]
fn a_trial_in_degrees_is_the_trial_in_metres() {
    let mut session = Session::open("wheat2");
    session.run("mutate(lon = 10 + longitude / 55800, lat = 60 + latitude / 111412)");
    let flat = session.run("field(yield ~ variety, coords = ~ longitude + latitude)");
    let round = session.run("field(yield ~ variety, coords = ~ lat + lon, lonlat = TRUE)");
    assert_close(&[stat(&round, "f_after")], &[stat(&flat, "f_after")], 1e-3);
    let plans =
        ["m1", "m2"].map(|m| stat(&session.run(&format!("layout(4, 4, 4, model = {m}, seed = 1)")), "variance_random"));
    assert_close(&plans[1..], &plans[..1], 1e-2);
}

#[test]
fn a_range_that_was_fitted_in_a_plane_is_not_taken_for_kilometres() {
    let mut session = stations();
    session.run("plane = fit_variogram(variogram(z ~ 1, coords = ~ u + v, cutoff = 8), 'exponential')");
    session.fails("krige_cv(z ~ 1, coords = ~ lon + lat, model = plane)", &["plane", "lonlat"]);
}
