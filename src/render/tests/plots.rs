//! Plots: how they look, where things land, and that no size or value breaks them.

use std::sync::Arc;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::{AWKWARD, CHARSETS, assert_printable, plain};
use crate::render::Charset::{Ascii, Unicode};
use crate::render::plot::{Raster, draw, draw_figure};
use crate::report::plot::{Figure, Mark, Plot, Points, Role, Ticks, Tiles};

/// The three points farthest from zero are named.
fn points(x: Vec<f64>, y: Vec<f64>) -> Points {
    let mut extremes: Vec<usize> = (0..y.len()).collect();
    extremes.sort_by(|&a, &b| y[b].abs().total_cmp(&y[a].abs()));
    Points {
        rows: Arc::new((1..=y.len() as u32).collect()),
        x: Arc::new(x),
        y: Arc::new(y),
        extremes,
        named: 3,
        are_counts: false,
    }
}

fn scatter(x: &[f64], y: &[f64]) -> Plot {
    Plot::new("", "x", "y").layer(Role::Data, Mark::Points(Points { named: 0, ..points(x.into(), y.into()) }))
}

fn along(count: usize, f: impl Fn(f64) -> f64) -> Vec<f64> {
    (0..count).map(|step| f(10.0 * step as f64 / (count - 1) as f64)).collect()
}

fn line(f: impl Fn(f64) -> f64) -> Mark {
    Mark::Line { x: along(100, |x| x), y: along(100, f) }
}

/// A bell-shaped scatter that is the same with any version of any library.
fn noise(x: f64) -> f64 {
    [37.7, 91.3, 153.1].iter().map(|turns| (x * x * turns).fract() - 0.5).sum::<f64>() * 2.0
}

fn gallery() -> Vec<Plot> {
    let x = along(40, |x| x);
    let trend = |x: f64| 20.0 + 3.0 * x;
    let limit = |side: f64| along(40, |x| trend(x) + side * (4.0 + (x - 5.0).powi(2) / 6.0));
    let residuals = Plot::new("Residuals", "fitted", "residual")
        .layer(Role::Guide, Mark::Horizontal(0.0))
        .layer(Role::Fit, line(|x| (x - 5.0).powi(2) / 15.0 - 0.5))
        .layer(Role::Data, Mark::Points(points(x.clone(), along(40, noise))));
    let fit = Plot::new("Fit", "dose", "yield")
        .layer(Role::Fit, Mark::Band { x: x.clone(), low: limit(-1.0), high: limit(1.0) })
        .layer(Role::Fit, line(trend))
        .layer(Role::Data, Mark::Points(Points { named: 0, ..points(x, along(40, |x| trend(x) + 6.0 * noise(x))) }));
    let mut stems = Plot::new("Influence", "row", "Cook's distance").layer(
        Role::Data,
        Mark::Stems(points((1..=25).map(f64::from).collect(), along(25, |x| noise(x).powi(2) / 10.0))),
    );
    stems.x.ticks = Ticks::Whole;
    let curves =
        ["early", "middle", "late"].iter().enumerate().fold(Plot::new("Curves", "day", "share"), |plot, (at, name)| {
            plot.layer(Role::Series(at), line(|x| 1.0 / (1.0 + (3.0 + 2.0 * at as f64 - x).exp()))).legend(*name)
        });
    let intervals = Mark::Intervals {
        x: vec![0.0, 1.0, 2.0],
        y: vec![5.0, 9.0, 7.0],
        low: vec![3.0, 8.0, 4.0],
        high: vec![7.0, 10.0, 10.0],
    };
    let mut means = Plot::new("Means", "treatment", "yield").layer(Role::Fit, intervals);
    means.x.ticks = Ticks::Named(["control", "nitrogen", "nitrogen and potash"].map(String::from).into());
    let cloud = points(
        along(50_000, |x| noise(x + 1.0) + noise(x + 20.0)),
        along(50_000, |x| if x == 0.0 { 5.0 } else { noise(x + 40.0) }),
    );
    let cloud = Plot::new("Cloud", "x", "y").layer(Role::Data, Mark::Points(Points { named: 1, ..cloud }));
    vec![residuals, fit, stems, curves, means, cloud]
}

fn symbol_at(raster: &Raster, x: f64, y: f64) -> Option<char> {
    let (column, row) = raster.locate(0, x, y)?;
    raster.lines[row].to_string().chars().nth(column)
}

fn x_labels(low: f64, high: f64) -> Vec<String> {
    let lines = draw(&scatter(&[low, high], &[0.0, 1.0]), 60, 16, Ascii).lines;
    lines[14].to_string().split_whitespace().map(String::from).collect()
}

#[test]
fn looks() {
    let figure = Figure { plots: gallery() };
    insta::assert_snapshot!("small_plots", plain(&draw_figure(&figure, 79, 29, Unicode)));
    insta::assert_snapshot!("unicode_plots", plain(&draw_figure(&figure, 119, 50, Unicode)));
    insta::assert_snapshot!("ascii_plots", plain(&draw_figure(&figure, 119, 50, Ascii)));
}

#[test]
fn ticks_are_round_and_distinct_at_any_magnitude() {
    assert_eq!(x_labels(0.0, 1.0), ["0.0", "0.2", "0.4", "0.6", "0.8", "1.0"]);
    assert_eq!(x_labels(0.0, 5e-12), ["0", "1e-12", "2e-12", "3e-12", "4e-12", "5e-12"]);
    for (low, high) in [(1.7e9, 1.7e9 + 60.0), (4_512_345.1, 4_512_345.9), (-1e300, 1e300), (7.0, 7.0), (0.0, 0.0)] {
        let values: Vec<f64> = x_labels(low, high).iter().map(|label| label.parse().unwrap()).collect();
        assert!(values.len() >= 2 && values.is_sorted_by(|a, b| a < b), "{values:?}");
    }
}

#[test]
fn a_point_lies_on_the_ticks_that_name_it() {
    let raster = draw(&scatter(&[1.7e9, 1.7e9 + 40.0, 1.7e9 + 80.0], &[-3.0, 0.0, 7.0]), 60, 16, Unicode);
    let (column, row) = raster.locate(0, 1.7e9 + 40.0, 0.0).unwrap();
    assert!(raster.lines[row].to_string().trim_start().starts_with("0 ┤"));
    assert_eq!(raster.lines[13].to_string().chars().nth(column), Some('┬'));
    assert_eq!(raster.locate(0, 0.0, 0.0), None);
}

#[test]
fn overlapping_points_look_different() {
    for charset in CHARSETS {
        let raster = draw(&scatter(&[1.0, 2.0, 2.0], &[1.0, 2.0, 2.0]), 38, 9, charset);
        assert_ne!(symbol_at(&raster, 1.0, 1.0), symbol_at(&raster, 2.0, 2.0));
    }
}

#[test]
fn limits_hide_what_lies_beyond_them() {
    let mut plot = scatter(&[1.0, 5.0, 5.01], &[1.0, 2.0, 3.0]);
    plot.x.limits = Some((0.0, 5.0));
    let raster = draw(&plot, 60, 16, Ascii);
    assert_eq!([symbol_at(&raster, 5.0, 2.0), symbol_at(&raster, 5.01, 3.0)], [Some('o'), None]);
}

#[test]
fn every_point_is_shown_at_any_size_and_scale() {
    let mut random = StdRng::seed_from_u64(1);
    for _ in 0..400 {
        let scale = 10_f64.powi(random.random_range(-30..30));
        let centre = scale * [0.0, 1.0, -1e9].choose(&mut random).unwrap();
        let [x, y] = [(); 2].map(|()| (0..20).map(|_| centre + scale * random.random::<f64>()).collect::<Vec<_>>());
        let plot = Plot::new("title", "x", "y").layer(Role::Data, Mark::Points(points(x.clone(), y.clone())));
        let raster = draw(&plot, random.random_range(1..160), random.random_range(1..45), Ascii);
        for (&x, &y) in x.iter().zip(&y) {
            assert!(matches!(symbol_at(&raster, x, y), Some('o' | '@' | '*')), "{}", plain(&raster.lines));
        }
    }
}

#[test]
fn any_plot_survives_any_size() {
    const VALUES: [f64; 12] =
        [0.0, 1.0, -1.0, 0.3, 7.0, 1.7e9, 1e-12, 5e-324, f64::MAX, f64::MIN, f64::INFINITY, f64::NAN];
    let mut random = StdRng::seed_from_u64(2);
    for round in 0..1500 {
        let choices: Vec<f64> = VALUES.sample(&mut random, 3).copied().collect();
        let mut plot = Plot::new(AWKWARD, AWKWARD, AWKWARD);
        for index in 0..random.random_range(0..5) {
            let count = random.random_range(0..6);
            let [x, y, low, high] =
                [(); 4].map(|()| (0..count).map(|_| *choices.choose(&mut random).unwrap()).collect());
            let mark = match random.random_range(0..12) {
                0 => Mark::Points(points(x, y)),
                1 => Mark::Stems(points(x, y)),
                2 => Mark::Line { x, y },
                3 => Mark::Band { x, low, high },
                4 => Mark::Intervals { x, y, low, high },
                5 => Mark::Horizontal(choices[0]),
                6 => Mark::Bars { breaks: x, heights: y },
                7 => Mark::HorizontalBars(x),
                8 => Mark::Boxes([x, y, low, high].concat().as_chunks().0.to_vec()),
                9 => Mark::Vertical(choices[0]),
                _ => Mark::Tiles(Tiles {
                    size: random.random_bool(0.5).then(|| [choices[1].abs(), choices[2].abs()]),
                    is_signed: round % 3 == 0,
                    labels: vec![AWKWARD.into(); count * (round % 4 / 3)],
                    x: x.into(),
                    y: y.into(),
                    values: low.into(),
                    ..Tiles::default()
                }),
            };
            let role = *[Role::Data, Role::Fit, Role::Guide, Role::Series(index)].choose(&mut random).unwrap();
            plot = plot.layer(role, mark).legend(AWKWARD);
        }
        for axis in [&mut plot.x, &mut plot.y] {
            let names = Ticks::Named(vec![AWKWARD.into(); random.random_range(0..30)]);
            axis.ticks =
                [Ticks::Round, Ticks::Round, Ticks::Dates, Ticks::Whole, names].choose(&mut random).unwrap().clone();
            axis.limits = random.random_bool(0.2).then(|| (choices[0], choices[1]));
        }
        let most = [12, 100][round % 2];
        let width = random.random_range(0..most);
        let height = random.random_range(0..most / 3 + 5);
        let charset = *CHARSETS.choose(&mut random).unwrap();
        (plot.in_matrix, plot.is_map) = (round % 5 == 0, plot.tiles().is_some());
        let count = (round % 3 + 1_usize).pow(if plot.in_matrix { 2 } else { 1 });
        let lines = draw_figure(&Figure { plots: vec![plot; count] }, width, height, charset);
        assert_eq!(lines.len(), height);
        assert_printable(&lines, width, charset);
    }
}
