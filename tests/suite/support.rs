//! Running statements, in this process or through the binary.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use proptest::test_runner::{Config, RngSeed};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand_distr::{Distribution, StandardNormal};
use serde_json::Value;
use yhat::testing::opening_statement;
use yhat::{Error, Progress, Workspace};

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The binary, run in `folder`, with no configuration and nothing on standard input.
pub fn binary(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_yhat"));
    command.current_dir(folder).stdin(Stdio::null()).env("LC_ALL", "C.UTF-8");
    command.env("XDG_CONFIG_HOME", folder).env("XDG_STATE_HOME", folder);
    command
}

/// Property tests that try the same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn normals(seed: u64, count: usize) -> Vec<f64> {
    StandardNormal.sample_iter(StdRng::seed_from_u64(seed)).take(count).collect()
}

/// `c(1, 2, 3)`.
pub fn vector(values: &[f64]) -> String {
    format!("c({})", values.iter().map(f64::to_string).collect::<Vec<_>>().join(", "))
}

#[derive(Clone, Default)]
pub struct Session(pub Workspace);

impl Session {
    /// On a bundled dataset, or a file of `tests/data`.
    pub fn open(data: &str) -> Session {
        let path = project("tests/data").join(data);
        Session::after(&[&opening_statement(if data.contains('.') { path.to_str().unwrap() } else { data })])
    }

    pub fn after(statements: &[&str]) -> Session {
        let mut session = Session::default();
        statements.iter().for_each(|statement| drop(session.run(statement)));
        session
    }

    pub fn try_run(&mut self, statement: &str) -> Result<Value, Error> {
        let progress = Progress::default();
        let mut json = Vec::new();
        let outcome = self.0.run(statement, &progress)?;
        yhat::write_json(&mut json, statement, outcome.report(), &progress)?;
        self.0 = outcome.workspace;
        Ok(serde_json::from_slice(&json).unwrap())
    }

    /// The report, as `--format json` gives it.
    #[track_caller]
    pub fn run(&mut self, statement: &str) -> Value {
        self.try_run(statement).unwrap_or_else(|error| panic!("{statement}: {error}"))
    }

    #[track_caller]
    pub fn value(&mut self, expression: &str) -> f64 {
        stat(&self.run(expression), "value")
    }

    #[track_caller]
    pub fn fails(&mut self, statement: &str, words: &[&str]) {
        let Err(error) = self.try_run(statement) else { panic!("{statement} should fail") };
        let message = error.to_string();
        assert!(words.iter().all(|word| message.contains(word)), "{statement}: {message:?} lacks one of {words:?}");
    }
}

/// NaN for null.
#[track_caller]
pub fn stat(report: &Value, name: &str) -> f64 {
    report["stats"].get(name).unwrap_or_else(|| panic!("no stat {name}")).as_f64().unwrap_or(f64::NAN)
}

#[track_caller]
pub fn cells(report: &Value, table: &str, field: &str) -> Vec<Value> {
    let rows = report["tables"][table].as_array().unwrap_or_else(|| panic!("no table {table}"));
    rows.iter().map(|row| row.get(field).unwrap_or_else(|| panic!("no field {field}")).clone()).collect()
}

/// NaN for null.
#[track_caller]
pub fn numbers(report: &Value, table: &str, field: &str) -> Vec<f64> {
    cells(report, table, field).iter().map(|cell| cell.as_f64().unwrap_or(f64::NAN)).collect()
}

pub fn has_note(report: &Value, code: &str) -> bool {
    report["notes"].as_array().unwrap().iter().any(|note| note["code"] == code)
}

/// Within a relative `tolerance`; NaN matches NaN.
#[track_caller]
pub fn assert_close(got: &[f64], expected: &[f64], tolerance: f64) {
    let agree = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance * b.abs() || (a.is_nan() && b.is_nan());
    assert!(got.len() == expected.len() && got.iter().zip(expected).all(agree), "got {got:?}, expected {expected:?}");
}
