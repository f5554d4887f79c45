//! Times a whole process: yhat, or a peer that reads the same file.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use crate::jobs::{r_code, statements};

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub mebibytes: f64,
    /// It ran out of time, and so costs more than this.
    pub was_stopped: bool,
}

pub fn binary() -> PathBuf {
    std::env::var_os("YHAT").map_or(env!("CARGO_BIN_EXE_yhat").into(), PathBuf::from)
}

pub fn yhat(file: &Path, text: &str) -> Command {
    let mut command = beside(file, binary());
    // A job that names its file opens it in its own way.
    match text.contains("FILE") {
        true => command.arg("severity").args(statements(&text.replace("FILE", &format!("{file:?}")))),
        false => command.arg(file).args(statements(text)),
    };
    command
}

pub fn r(file: &Path, code: &str) -> Command {
    let read = match file.extension().and_then(|extension| extension.to_str()) {
        Some("gz") => "fread(cmd = paste('gzip -dc', file), data.table = FALSE)",
        Some("xlsx") => "readxl::read_excel(file)",
        Some("rds") => "readRDS(file)",
        Some("dta") => "haven::read_dta(file)",
        Some("jsonl") => "jsonlite::stream_in(file(file))",
        Some("parquet") => "arrow::read_parquet(file)",
        Some("arrow") => "arrow::read_feather(file)",
        _ => "fread(file, data.table = FALSE)",
    };
    let start = format!("library(data.table); setDTthreads(0); pdf(NULL); file <- {file:?}; D <- {read}");
    script(file, &["Rscript"], &format!("{start}\n{}\n", r_code(code)))
}

pub fn python(file: &Path, code: &str) -> Command {
    script(file, &["python3"], &format!("import polars\nD = polars.read_csv({file:?})\n{code}\n"))
}

pub fn gretl(file: &Path, code: &str) -> Command {
    script(file, &["gretlcli", "--quiet", "--batch"], &format!("open {file:?}\n{code}\n"))
}

fn script(file: &Path, program: &[&str], text: &str) -> Command {
    let path = file.with_file_name("peer.inp");
    let mut command = beside(file, program[0].into());
    std::fs::write(&path, text).expect("room for a script");
    command.args(&program[1..]).arg(path);
    command
}

/// What a job writes lands in the folder of its data.
fn beside(file: &Path, program: PathBuf) -> Command {
    let mut command = Command::new(program);
    command.current_dir(file.parent().expect("a folder")).stdin(Stdio::null()).stdout(Stdio::null());
    command
}

/// It is stopped after `patience` seconds. An error is the first line that it printed of one.
pub fn measure(command: &mut Command, patience: f64) -> Result<Cost, String> {
    let errors = tempfile::NamedTempFile::new().expect("a temporary file");
    command.stderr(File::create(&errors).expect("a temporary file"));
    let began = Instant::now();
    let (finish, finished) = channel::<()>();
    let id = command.spawn().map(|child| child.id() as libc::pid_t).map_err(|error| error.to_string())?;
    let watch = std::thread::spawn(move || {
        let is_late = finished.recv_timeout(Duration::from_secs_f64(patience)) == Err(RecvTimeoutError::Timeout);
        // SAFETY: it only signals the child.
        is_late && unsafe { libc::kill(id, libc::SIGKILL) } == 0
    });
    // SAFETY: all zeros are a valid `rusage`, and both it and the status outlive the call that fills them.
    let (status, usage) = unsafe {
        let mut status = 0;
        let mut usage = std::mem::zeroed::<libc::rusage>();
        libc::wait4(id, &mut status, 0, &mut usage);
        (status, usage)
    };
    let seconds = began.elapsed().as_secs_f64();
    drop(finish);
    let was_stopped = watch.join().expect("a clock");
    if status == 0 || was_stopped {
        return Ok(Cost { seconds, mebibytes: usage.ru_maxrss as f64 / 1024.0, was_stopped });
    }
    let printed = std::fs::read_to_string(&errors).unwrap_or_default();
    Err(printed.lines().find(|line| line.to_lowercase().contains("error")).unwrap_or("it was killed").into())
}
