//! Times every verb, reader, export and plot from the command line, and every view from the keys, on fresh random data.
//!
//! `cargo bench -- [WORD ...]` runs the jobs whose verb or shape is one of the words. The word `r` times R beside them;
//! `keys` and `headline` name the other two tables. `YHAT=path` times another binary.

mod data;
mod formats;
mod headline;
mod jobs;
mod keys;
mod process;

use data::{Files, Recipe, SHAPES};
use jobs::Job;
use process::{Cost, measure};

/// Beside a job's usual number of rows.
const SIZES: [f64; 3] = [0.01, 1.0, 10.0];
/// A job that takes this many seconds is not tried at ten times the size, and is stopped at ten times as many.
const PATIENCE: f64 = 6.0;
/// Past the smallest size, R is stopped once it has taken this many times as long as yhat.
const CLEAR_LEAD: f64 = 3.0;

fn time(name: &str, job: &Job, shape: &str, beside_r: bool, files: &Files) {
    let mut costs = Vec::<Cost>::new();
    let mut leads = String::new();
    let mut error = String::new();
    for size in SIZES {
        if costs.last().is_some_and(|last| last.seconds > PATIENCE) {
            break;
        }
        let file = files.get(&Recipe::new(shape, (job.rows as f64 * size) as usize), &job.format);
        let Ok(own) = measure(&mut process::yhat(&file, &job.yhat), 10.0 * PATIENCE).map_err(|cause| error = cause)
        else {
            break;
        };
        if let Some(code) = job.r.as_ref().filter(|_| beside_r && error.is_empty()) {
            let patience = if costs.is_empty() { PATIENCE } else { CLEAR_LEAD * own.seconds };
            match measure(&mut process::r(&file, code), patience) {
                Ok(r) => {
                    let lead = format!("{}{:.1}", if r.was_stopped { ">" } else { "" }, r.seconds / own.seconds);
                    leads += &format!("{lead:>7}");
                }
                Err(cause) => error = format!("R: {cause}"),
            }
        }
        costs.push(own);
    }
    let [small, usual, large] = [0, 1, 2].map(|size| costs.get(size).map_or(f64::NAN, |cost| cost.seconds));
    let rows = Recipe::new(shape, job.rows).rows;
    let peak = costs.last().map_or(f64::NAN, |cost| cost.mebibytes);
    let growth = large / usual;
    println!(
        "{name:<22}{shape:<8}{rows:>8}{small:>8.3}{usual:>8.3}{large:>8.3}{growth:>7.1}{peak:>7.0}{leads}  {error}"
    );
}

fn main() {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if let [word, from, to] = &words[..]
        && word == formats::CONVERT
    {
        return formats::convert_here(from.as_ref(), to.as_ref()).expect("a conversion");
    }
    let beside_r = words.contains(&"r".into());
    let others = words.iter().map(String::as_str).filter(|word| *word != "r");
    let (shapes, verbs): (Vec<&str>, Vec<&str>) = others.partition(|word| SHAPES.contains(word));
    let is_among = |words: &[&str], name: &str| words.is_empty() || name.split(' ').take(1).any(|n| words.contains(&n));
    let files = Files::new();
    let mut jobs = jobs::all();
    jobs.retain(|name, _| is_among(&verbs, name));
    if !jobs.is_empty() {
        let leads = if beside_r { "  R's time over yhat's" } else { "" };
        println!("job                   shape       rows   small   usual tenfold growth    MiB{leads}");
    }
    for (name, job) in &jobs {
        for shape in job.shapes.iter().filter(|shape| is_among(&shapes, shape)) {
            time(name, job, shape, beside_r, &files);
        }
    }
    if is_among(&verbs, "keys") {
        keys::report(&files);
    }
    if verbs.contains(&"headline") {
        headline::report(&files);
    }
}
