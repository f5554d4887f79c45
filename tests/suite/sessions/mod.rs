//! Saved sessions, the journal and the history. Each test has a state folder of its own.

mod first_release;
mod journal;
mod memory;
mod saved;
mod writes;

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use proptest::prelude::*;
use serde_json::Value;
use tempfile::{TempDir, tempdir};
use yhat::testing::{Charset, Config, Script, ScriptStep, Start, StateFolder, TestScreen, opening_statement};

use crate::screen::{keys, shows};
use crate::support::{Session, assert_close, binary, has_note, numbers, project, seeded, stat};
use crate::terminal::Terminal;

/// The slope of y on x is 1.5.
const TRIAL: &str = "x,y\n1,2\n2,5\n3,5\n";
const SLOPE: &str = r#"coef(m1, "x")"#;

struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Folder {
        let folder = Folder(tempdir().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    /// The reports of the binary, run in the folder `within` with `TRIAL` piped to it; or else its complaint.
    fn run(&self, within: &str, arguments: &[&str]) -> Result<Vec<Value>, String> {
        let mut command = binary(&self.path(within));
        command.args(["--format", "json"]).args(arguments);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let is_piped = arguments.iter().any(|argument| ["-", "/dev/stdin"].contains(argument));
        child.stdin.take().unwrap().write_all(if is_piped { TRIAL } else { "" }.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let reports = serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect();
        if output.status.success() { Ok(reports) } else { Err(String::from_utf8(output.stderr).unwrap()) }
    }

    #[track_caller]
    fn has_slope(&self, within: &str, arguments: &[&str]) {
        let reports = self.run(within, &[arguments, &[SLOPE]].concat()).unwrap();
        assert_close(&[stat(reports.last().unwrap(), "value")], &[1.5], 1e-12);
        assert!(!reports.iter().any(|report| has_note(report, "data_changed")));
    }

    fn state(&self) -> StateFolder {
        StateFolder::new(self.0.path(), &self.0.path().canonicalize().unwrap())
    }

    fn workbench(&self, script: Script) -> TestScreen {
        let start = Start { script, file: None, state: Some(Ok(self.state())) };
        TestScreen::start(start, Config::built_in().unwrap(), Charset::Unicode, (120, 36))
    }

    fn open(&self, data: &str) -> TestScreen {
        self.workbench(Script { steps: vec![ScriptStep::new(opening_statement(data))], ..Script::default() })
    }

    fn reopen(&self, name: &str) -> TestScreen {
        self.workbench(Script::reopening(&self.path(name)).unwrap())
    }

    fn resume(&self) -> TestScreen {
        self.workbench(self.state().resume(1).unwrap())
    }

    fn journals(&self) -> Vec<PathBuf> {
        let folders = fs::read_dir(self.path("yhat/journals")).into_iter().flatten();
        folders.map(|entry| entry.unwrap().path().join("journal.yhat")).collect()
    }

    /// The binary on a terminal, with this as its working folder and its state folder.
    fn terminal(&self, line: &str) -> Terminal {
        Terminal::run(&format!("cd '{}'; export XDG_STATE_HOME=$PWD; {line}", self.0.path().display()))
    }
}
