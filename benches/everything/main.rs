//! Times every verb, reader, export and plot from the command line, and every view from the keys, on fresh random data.
//!
//! `cargo bench -- [WORD ...]` runs the jobs whose name or shape is one of the words. `YHAT=path` times another binary.

mod data;
mod jobs;
mod keys;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use data::{Files, SHAPES};

/// Beside a job's usual number of rows.
const SIZES: [f64; 3] = [0.01, 1.0, 10.0];
/// A job that takes this many seconds is not tried at ten times the size.
const PATIENCE: f64 = 6.0;

fn binary() -> PathBuf {
    std::env::var_os("YHAT").map_or(env!("CARGO_BIN_EXE_yhat").into(), PathBuf::from)
}

/// The seconds and the peak MiB of a whole process, or the first line of its error.
fn measure(folder: &Path, arguments: &[String]) -> Result<(f64, f64), String> {
    let began = Instant::now();
    let mut command = Command::new(binary());
    command.current_dir(folder).args(arguments).stdout(Stdio::null()).stderr(Stdio::piped());
    let (id, errors) = command.spawn().map(|child| (child.id(), child.stderr)).map_err(|error| error.to_string())?;
    let mut message = String::new();
    errors.map(|mut errors| errors.read_to_string(&mut message));
    // SAFETY: all zeros are a valid `rusage`, and both it and the status outlive the call that fills them.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
        libc::wait4(id as libc::pid_t, &mut status, 0, &mut usage);
        (status, usage)
    };
    match status {
        0 => Ok((began.elapsed().as_secs_f64(), usage.ru_maxrss as f64 / 1024.0)),
        _ => Err(message.lines().next().unwrap_or("it was killed").into()),
    }
}

fn main() {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let is_shape = |word: &&String| SHAPES.iter().any(|shape| shape.name == *word);
    let (shapes, names): (Vec<&String>, Vec<&String>) = words.iter().partition(is_shape);
    let is_among = |words: &[&String], name: &str| {
        words.is_empty() || words.iter().any(|word| name.split(' ').next() == Some(word))
    };
    let mut files = Files::new();
    println!(
        "{:<22}{:<8}{:>9}{:>9}{:>9}{:>9}{:>8}{:>8}",
        "job", "shape", "rows", "small", "usual", "tenfold", "growth", "MiB"
    );
    for job in jobs::all().iter().filter(|job| is_among(&names, &job.name)) {
        for shape in SHAPES.iter().filter(|shape| job.shapes.contains(&shape.name) && is_among(&shapes, shape.name)) {
            let (usual, mut results) = (job.rows / shape.thinning, Vec::<Result<(f64, f64), String>>::new());
            for size in SIZES {
                if results.last().is_none_or(|last| last.as_ref().is_ok_and(|last| last.0 < PATIENCE)) {
                    let file = files.get(shape, ((usual as f64 * size) as usize).max(shape.least), job.format);
                    results.push(measure(files.folder(), &[&[file], &job.statements[..]].concat()));
                }
            }
            let figure = |index: usize| {
                results.get(index).and_then(|result| result.clone().ok()).unwrap_or((f64::NAN, f64::NAN))
            };
            let ([small, middle, large], error) =
                ([0, 1, 2].map(figure), results.iter().find_map(|result| result.clone().err()));
            println!(
                "{:<22}{:<8}{usual:>9}{:>9.3}{:>9.3}{:>9.3}{:>8.1}{:>8.0}  {}",
                job.name,
                shape.name,
                small.0,
                middle.0,
                large.0,
                large.0 / middle.0,
                large.1.max(middle.1),
                error.unwrap_or_default()
            );
        }
    }
    if is_among(&names, "keys") {
        keys::report(&mut files);
    }
}
