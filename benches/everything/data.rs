//! Random data of several shapes, with a column for every kind of job.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rand_distr::{Poisson, StandardNormal};
use tempfile::TempDir;

pub struct Shape {
    pub name: &'static str,
    /// It has this many times fewer rows than a job's usual number, and never fewer than `least`.
    pub thinning: usize,
    pub least: usize,
    predictors: usize,
    /// Of the column `g`, for a number of rows.
    levels: fn(usize) -> usize,
    /// The share of the predictors' cells that is missing.
    missing: f64,
}

const TALL: Shape = Shape { name: "tall", thinning: 1, least: 100, predictors: 8, levels: |_| 8, missing: 0.0 };

pub const SHAPES: [Shape; 5] = [
    TALL,
    Shape { name: "wide", thinning: 20, least: 400, predictors: 200, ..TALL },
    Shape { name: "levels", levels: |rows| (rows / 20).min(300), ..TALL },
    Shape { name: "groups", levels: |rows| rows / 50, ..TALL },
    Shape { name: "gaps", missing: 0.05, ..TALL },
];

/// The plots of a field, along each side.
const FIELD: (usize, usize) = (25, 20);

pub struct Files(TempDir);

impl Files {
    pub fn new() -> Files {
        Files(tempfile::tempdir().expect("a temporary folder"))
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    /// The name of a file of this shape, which is made on first use.
    pub fn get(&mut self, shape: &Shape, rows: usize, format: &str) -> String {
        let name = format!("{}{rows}.{format}", shape.name);
        let path = self.folder().join(&name);
        if !path.exists() {
            let out = || BufWriter::new(File::create(&path).expect("a new file"));
            match format {
                "csv" => write(&mut out(), shape, rows).expect("room for the data"),
                "csv.gz" => write(&mut flate2::write::GzEncoder::new(out(), flate2::Compression::fast()), shape, rows)
                    .expect("room for the data"),
                _ => {
                    let arguments = [self.get(shape, rows, "csv"), format!("write(\"{name}\")")];
                    Command::new(crate::binary())
                        .current_dir(self.folder())
                        .args(arguments)
                        .output()
                        .expect("the binary runs");
                }
            }
        }
        name
    }
}

fn write(out: &mut impl Write, shape: &Shape, rows: usize) -> std::io::Result<()> {
    let mut random = StdRng::seed_from_u64(RandomState::new().hash_one(rows));
    let names: Vec<String> = (1..=shape.predictors).map(|index| format!("x{index}")).collect();
    writeln!(out, "y,b,k,d,t,east,north,z,g,h,field,line,column,entry,{}", names.join(","))?;
    for row in 0..rows {
        let noise: Vec<f64> = (0..shape.predictors + 3).map(|_| random.sample(StandardNormal)).collect();
        let (x, noise) = noise.split_at(shape.predictors);
        let (level, signal) = (row % (shape.levels)(rows), 0.5 * x[0] - 0.3 * x[1] + 0.1 * x[2]);
        let [t, east, north, chance] = [100.0, 100.0, 100.0, 1.0].map(|most| most * random.random::<f64>());
        let (line, column) = (row / FIELD.1 % FIELD.0, row % FIELD.1);
        let y = 20.0 + signal + (level as f64).sin() + (line as f64 / 4.0).sin() + noise[0];
        let count: f64 = random.sample(Poisson::new((1.0 + signal).exp()).expect("a positive mean"));
        let diseased = (1.0 / (1.0 + ((50.0 - t) / 10.0).exp()) + 0.02 * noise[1]).clamp(0.001, 0.999);
        let z = (east / 9.0).sin() + (north / 7.0).cos() + 0.5 * noise[2];
        let (event, entry) =
            (u8::from(chance < 1.0 / (1.0 + (-signal).exp())), random.random_range(0..(rows / 4).min(200)));
        write!(
            out,
            "{y:.4},{event},{count},{diseased:.4},{t:.3},{east:.5},{north:.5},{z:.4},g{level},h{}",
            random.random_range(0..4)
        )?;
        write!(out, ",f{},{line},{column},e{entry}", row / (FIELD.0 * FIELD.1))?;
        for value in x {
            if random.random::<f64>() < shape.missing { write!(out, ",")? } else { write!(out, ",{value:.4}")? }
        }
        writeln!(out)?;
    }
    out.flush()
}
