//! Random data of several shapes, with a column for every kind of job.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use flate2::write::GzEncoder;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rand_distr::{Poisson, StandardNormal};
use tempfile::TempDir;

use crate::{formats, process};

pub const SHAPES: [&str; 5] = ["tall", "wide", "levels", "groups", "gaps"];
const COLUMNS: [&str; 14] =
    ["y", "b", "k", "d", "t", "east", "north", "z", "g", "h", "field", "line", "column", "entry"];
/// The plots of a field, along each side.
const FIELD: (usize, usize) = (25, 20);

#[derive(Debug)]
pub struct Recipe {
    pub rows: usize,
    /// Some of [`COLUMNS`]. The predictors `x1`, `x2`, ... follow them.
    pub columns: Vec<String>,
    pub predictors: usize,
    /// Of `g`, and of `entry`.
    pub levels: usize,
    pub entries: usize,
    /// The share of the predictors' cells that is missing.
    pub missing: f64,
}

impl Recipe {
    /// A wide table has fewer rows.
    pub fn new(shape: &str, rows: usize) -> Recipe {
        let rows = rows.max(100);
        let columns = COLUMNS.map(String::from).to_vec();
        let tall = Recipe { rows, columns, predictors: 8, levels: 8, entries: (rows / 4).min(200), missing: 0.0 };
        match shape {
            "wide" => Recipe { rows: (rows / 20).max(400), predictors: 200, ..tall },
            "levels" => Recipe { levels: (rows / 20).min(300), ..tall },
            "groups" => Recipe { levels: rows / 50, ..tall },
            "gaps" => Recipe { missing: 0.05, ..tall },
            _ => tall,
        }
    }

    fn write(&self, mut out: impl Write, seed: u64) -> std::io::Result<()> {
        let mut random = StdRng::seed_from_u64(seed);
        let names = self.columns.iter().cloned().chain((1..=self.predictors).map(|index| format!("x{index}")));
        writeln!(out, "{}", names.collect::<Vec<_>>().join(","))?;
        for row in 0..self.rows {
            let noise: Vec<f64> = (0..self.predictors + 3).map(|_| random.sample(StandardNormal)).collect();
            let (x, noise) = noise.split_at(self.predictors);
            let signal: f64 = x.iter().zip([0.5, -0.3, 0.1]).map(|(x, slope)| x * slope).sum();
            let [t, east, north, chance] = [100.0, 100.0, 100.0, 1.0].map(|most| most * random.random::<f64>());
            let level = row % self.levels.max(1);
            let entry = random.random_range(0..self.entries.max(1));
            let line = row / FIELD.1 % FIELD.0;
            let groups = (level as f64).sin() + 0.5 * (entry as f64).sin() + (line as f64 / 4.0).sin();
            let mut cells: Vec<String> = Vec::new();
            cells.extend(self.columns.iter().map(|name| match name.as_str() {
                "y" => format!("{:.6}", 20.0 + signal + groups + noise[0]),
                "b" => u8::from(chance < 1.0 / (1.0 + (-signal).exp())).to_string(),
                "k" => random.sample(Poisson::new((1.0 + signal).exp()).expect("a positive mean")).to_string(),
                "d" => format!("{:.6}", (1.0 / (1.0 + (5.0 - t / 10.0).exp()) + 0.02 * noise[1]).clamp(0.001, 0.999)),
                "t" => format!("{t:.6}"),
                "east" => format!("{east:.6}"),
                "north" => format!("{north:.6}"),
                "z" => format!("{:.6}", (east / 9.0).sin() + (north / 7.0).cos() + 0.5 * noise[2]),
                "g" => format!("g{level}"),
                "h" => format!("h{}", random.random_range(0..4)),
                "field" => format!("f{}", row / (FIELD.0 * FIELD.1)),
                "line" => line.to_string(),
                "column" => (row % FIELD.1).to_string(),
                _ => format!("e{entry}"),
            }));
            cells
                .extend(x.iter().map(|x| if random.random_bool(self.missing) { "".into() } else { format!("{x:.6}") }));
            writeln!(out, "{}", cells.join(","))?;
        }
        out.flush()
    }
}

pub struct Files {
    folder: TempDir,
    /// New in every run, and so is the data.
    seeds: RandomState,
}

impl Files {
    pub fn new() -> Files {
        Files { folder: tempfile::tempdir().expect("a temporary folder"), seeds: RandomState::new() }
    }

    /// The file is made on first use.
    pub fn get(&self, recipe: &Recipe, format: &str) -> PathBuf {
        let seed = self.seeds.hash_one(format!("{recipe:?}"));
        let path = self.folder.path().join(format!("{seed}.{format}"));
        let out = || BufWriter::new(File::create(&path).expect("a new file"));
        match format {
            _ if path.exists() => {}
            "csv" => recipe.write(out(), seed).expect("room for the data"),
            "csv.gz" => recipe.write(GzEncoder::new(out(), flate2::Compression::fast()), seed).expect("room for it"),
            "tsv" | "xlsx" | "parquet" => {
                process::yhat(&self.get(recipe, "csv"), &format!("write({path:?})")).status().expect("yhat runs");
            }
            _ => formats::convert(&self.get(recipe, "parquet"), &path),
        }
        path
    }
}
