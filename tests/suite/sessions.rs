//! Saved sessions, the journal and the history. Each test has a state folder of its own.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use proptest::prelude::*;
use serde_json::Value;
use tempfile::{TempDir, tempdir};
use yhat::config::Config;
use yhat::engine::{Script, StateFolder, Step, opening_statement};
use yhat::render::Charset;
use yhat::tui::{Start, TestScreen};

use crate::screen::{keys, shows};
use crate::support::{assert_close, binary, has_note, project, seeded, stat};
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
        let start = Start { script, file: None, state: Some(self.state()) };
        TestScreen::start(start, Config::built_in().unwrap(), Charset::Unicode, (120, 36))
    }

    fn open(&self, data: &str) -> TestScreen {
        self.workbench(Script { steps: vec![Step::new(opening_statement(data))], ..Script::default() })
    }

    fn reopen(&self, name: &str) -> TestScreen {
        self.workbench(Script::reopening(&self.path(name)).unwrap())
    }

    fn resume(&self) -> TestScreen {
        self.workbench(self.state().latest_work().unwrap())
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

#[test]
fn a_session_replays_from_any_folder_and_moves_with_its_data() {
    let folder =
        Folder::with(&[("old/data/trial.csv", TRIAL), ("old/out/-", ""), ("far/a/b/data/trial.csv", "x\n1\n")]);
    let fit = r#"lm(y ~ x, data = read(paste0("data/", "trial.csv")))"#;
    folder.run("old", &["cars", fit, r#"save("out/work.yhat")"#]).unwrap();
    assert!(folder.read("old/out/work.yhat").ends_with("m1 = lm(y ~ x, data = read(\"../data/trial.csv\"))\n"));
    folder.rename("old", "new");
    folder.has_slope("far/a/b", &["../../../new/out/work.yhat"]);
    folder.has_slope("far/a/b", &["cars", "--script", "../../../new/out/work.yhat"]);

    // Saved again elsewhere, and then moved without its data.
    let quiet = folder.run("far", &["../new/out/work.yhat", r#"save("a/again.yhat")"#]).unwrap();
    assert_eq!(quiet.len(), 1);
    folder.rename("far/a/again.yhat", "again.yhat");
    folder.has_slope("", &["again.yhat"]);
}

#[test]
fn changed_data_is_said_and_missing_data_is_named() {
    let folder = Folder::with(&[("trial.csv", TRIAL)]);
    folder.run("", &["trial.csv", "y ~ x", r#"save("work.yhat")"#]).unwrap();
    folder.write("trial.csv", TRIAL);
    folder.has_slope("", &["work.yhat"]);
    folder.write("trial.csv", &TRIAL.replace("3,5", "3,6"));
    assert!(has_note(&folder.run("", &["work.yhat", SLOPE]).unwrap()[0], "data_changed"));
    shows(&mut folder.reopen("work.yhat"), &["trial.csv has changed since this session was saved"]);
    fs::remove_file(folder.path("trial.csv")).unwrap();
    assert!(folder.run("", &["work.yhat", SLOPE]).unwrap_err().contains("work.yhat, line 3: trial.csv"));
}

#[test]
fn the_fingerprint_is_of_the_data_as_it_was_read() {
    for rows in [1, 400_000] {
        let data = format!("x,y\n{}", "1000,2000\n2,5\n".repeat(rows));
        let folder = Folder::with(&[("trial.csv", &data)]);
        let mut session =
            crate::support::Session::after(&[&opening_statement(folder.path("trial.csv").to_str().unwrap())]);
        folder.write("trial.csv", TRIAL);
        session.run(&format!("save({:?})", folder.path("work.yhat")));
        assert!(has_note(&folder.run("", &["work.yhat", "n()"]).unwrap()[0], "data_changed"));
    }
}

#[test]
fn piped_data_is_kept_beside_each_copy_of_a_session() {
    for pipe in ["-", "/dev/stdin"] {
        let folder = Folder::with(&[("a/-", ""), ("b/-", "")]);
        folder.run("a", &[pipe, "filter(x > 1)", "use(stdin)", "y ~ x", r#"save("work.yhat")"#]).unwrap();
        folder.run("b", &["../a/work.yhat", r#"save("copy.yhat")"#]).unwrap();
        fs::remove_dir_all(folder.path("a")).unwrap();
        folder.rename("b", "c");
        folder.has_slope("", &["c/copy.yhat"]);
    }
}

#[test]
fn opening_writes_nothing() {
    let script =
        "read('trial.csv')\ny ~ x\nexport(m1, 'a.csv')\nr = write('b.csv')\nwrite('c.csv')$rows\nsave('work.yhat')";
    let folder = Folder::with(&[("trial.csv", TRIAL), ("hand.yhat", script)]);
    let written = || ["a.csv", "b.csv", "c.csv", "work.yhat"].map(|name| folder.path(name).exists());
    folder.has_slope("", &["hand.yhat"]);
    assert_eq!(folder.reopen("hand.yhat").journal().len(), 6);
    assert_eq!(written(), [false; 4]);

    folder.has_slope("", &["cars", "--script", "hand.yhat"]);
    ["a.csv", "b.csv", "c.csv"].iter().for_each(|name| fs::remove_file(folder.path(name)).unwrap());
    folder.has_slope("", &["work.yhat"]);
    folder.has_slope("", &["cars", "--script", "work.yhat"]);
    assert_eq!(written(), [false, false, false, true]);
}

#[test]
fn saving_replaces_nothing_unasked() {
    let folder = Folder::with(&[("work.yhat", "precious")]);
    assert!(folder.run("", &["-", r#"save("work.yhat")"#]).unwrap_err().contains("overwrite = TRUE"));
    assert!(folder.run("", &["cars", r#"save("work.csv")"#]).unwrap_err().contains("ends in .yhat"));
    assert_eq!((folder.read("work.yhat"), fs::read_dir(folder.path("")).unwrap().count()), ("precious".into(), 1));
}

#[test]
fn a_newer_format_is_refused() {
    let folder = Folder::with(&[("new.yhat", "# yhat session 2\ndataset('cars')\n")]);
    for arguments in [&["new.yhat", "n()"][..], &["--script", "new.yhat"]] {
        assert!(
            folder.run("", arguments).unwrap_err().contains("format version 2, and this yhat reads up to version 1")
        );
    }
}

#[test]
fn a_session_of_version_1_opens() {
    let (folder, file) = (Folder::with(&[]), project("tests/data/sessions/version-1.yhat"));
    folder.has_slope("", &[file.to_str().unwrap()]);
    let reports = folder.run("", &[file.to_str().unwrap(), "summary(stopping)", "summary(m2)"]).unwrap();
    // R: AIC(lm(dist ~ speed, cars)) and AIC(lm(dist ~ poly(speed, 2), cars)).
    assert_close(&[stat(&reports[0], "aic"), stat(&reports[1], "aic")], &[419.1569, 418.7721], 1e-6);
}

#[test]
fn a_key_saves_and_the_reopened_session_can_be_undone() {
    let folder = Folder::with(&[]);
    let mut screen = folder.open("severity");
    screen.press("y j x Enter j x Enter 4 D W").paste(folder.path("work").to_str().unwrap());
    shows(screen.press("Enter"), &["Saved the session"]);
    shows(screen.press("Ctrl-s Enter"), &["Replace it?"]);
    let mut again = folder.reopen("work.yhat");
    assert_eq!(again.journal(), screen.journal()[..4]);
    assert_eq!(again.run("disease ~ 1").journal()[4], "m3 = lm(disease ~ 1)");
    shows(again.press("u u u"), &["Undid m2", "m1 = lm(disease ~ temperature)"]);
}

#[test]
fn a_key_opens_a_session_and_asks_before_it_displaces_work() {
    let folder = Folder::with(&[("work.yhat", "dataset('cars')\nlm(dist ~ speed)\n")]);
    let mut screen = folder.open("severity");
    let open = |screen: &mut TestScreen, name| {
        screen.press("o").paste(folder.path(name).to_str().unwrap()).press("Enter").text()
    };
    assert!(open(&mut screen, "none.yhat").contains("error: "));
    assert!(open(screen.press("y j x Enter"), "work.yhat").contains("Save this work first"));
    assert_eq!(screen.type_ahead("y u").journal(), [r#"dataset("cars")"#]);
    assert_eq!(folder.journals().len(), 2);
    let mut fresh = folder.open("severity");
    open(&mut fresh, "work.yhat");
    assert_eq!(fresh.journal()[1], "m1 = lm(dist ~ speed)");
}

const BROKEN: &str = "dataset('cars')\nfilter(sped > 4)\nlm(dist ~ speed)\nexport(m1, 'never.csv')\n";

#[test]
fn a_step_that_fails_is_mended_or_skipped_and_the_rest_follows() {
    let folder = Folder::with(&[("work.yhat", BROKEN)]);
    let mut screen = folder.reopen("work.yhat");
    shows(&mut screen, &["line 2 failed, with 2 more statements", ": filter(sped > 4)", "`speed`?"]);
    shows(screen.press("Backspace Enter"), &["line 2 failed"]);
    shows(screen.press("ed Enter"), &["48 of 50 rows", "m1 = lm(dist ~ speed)"]);
    assert_eq!(folder.resume().journal(), screen.journal());
    assert!(screen.workspace().not_run().is_empty());
    assert_eq!(folder.reopen("work.yhat").press("Ctrl-e Ctrl-u Enter").journal()[1], "m1 = lm(dist ~ speed)");
}

#[test]
fn the_rest_of_a_broken_replay_is_never_lost() {
    let folder = Folder::with(&[("work.yhat", BROKEN)]);
    let mut screen = folder.reopen("work.yhat");
    assert!(folder.journals().is_empty());
    screen.press("Esc u U y Enter");
    folder.resume().run(&format!("save({:?})", folder.path("new.yhat")));
    assert!(folder.read("new.yhat").contains("# not run: filter(sped > 4)\n# not run: lm(dist ~ speed)\n"));
    assert_eq!(folder.read("work.yhat"), BROKEN);
}

#[test]
fn two_workbenches_have_a_private_journal_each_and_the_latest_is_resumed() {
    let folder = Folder::with(&[]);
    let (mut first, mut second) = (folder.open("cars"), folder.open("severity"));
    first.press("y Enter");
    second.press("y Enter");
    assert_eq!((folder.journals().len(), folder.resume().journal()), (2, second.journal()));
    first.press("j x Enter");
    // Only looking at a file is not work.
    folder.open("mtcars").press("j y");
    assert_eq!(folder.resume().journal(), first.journal());
    assert!(StateFolder::new(folder.0.path(), Path::new("/elsewhere")).latest_work().is_err());

    let (journal, mode) = (&folder.journals()[0], |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(journal.ancestors().take(4).map(mode).collect::<Vec<_>>(), [0o600, 0o700, 0o700, 0o700]);
    assert_eq!(mode(&folder.path("yhat/history")), 0o600);
}

#[test]
fn a_journal_that_is_cut_off_resumes_up_to_that_line() {
    let folder = Folder::with(&[]);
    let statements = folder.open("cars").run("größe = 125").run("b = größe + 10").journal();
    let (file, whole) = (&folder.journals()[0], fs::read(&folder.journals()[0]).unwrap());
    for length in 0..=whole.len() {
        fs::write(file, &whole[..length]).unwrap();
        let lines = whole[..length].iter().filter(|&&byte| byte == b'\n').count();
        let steps = folder.state().latest_work().map_or(Vec::new(), |script| script.steps);
        assert_eq!(steps.into_iter().map(|step| step.text).collect::<Vec<_>>(), statements[..lines.saturating_sub(2)]);
    }
}

#[test]
fn a_state_folder_that_cannot_be_written_is_said_once_and_tried_again() {
    let folder = Folder::with(&[("yhat", "a file in the way")]);
    let mut screen = folder.open("cars");
    shows(screen.press("y Enter"), &["The journal cannot be written", "W saves it"]);
    assert!(!screen.press("j x Enter").text().contains("cannot be written"));
    fs::remove_file(folder.path("yhat")).unwrap();
    screen.run("a = 1");
    assert_eq!(folder.resume().journal(), screen.journal());
}

#[test]
fn old_journals_are_pruned_unless_they_are_in_use() {
    let folder = Folder::with(&[]);
    let mut lasting = folder.open("cars");
    lasting.run("oldest = 1");
    (0..14).for_each(|number| _ = folder.open("cars").run(&format!("a = {number}")));
    let texts: Vec<String> = folder.journals().iter().map(|file| fs::read_to_string(file).unwrap()).collect();
    let has = |statement| texts.iter().any(|text| text.ends_with(&format!("{statement}\n")));
    assert_eq!((texts.len(), ["oldest = 1", "a = 3", "a = 4"].map(has)), (11, [true, false, true]));
}

#[test]
fn the_history_lasts_and_stays_short() {
    let folder = Folder::with(&[("yhat/history", &(0..3000).map(|it| format!("{it}\n")).collect::<String>())]);
    folder.open("cars").run("mean(speed)");
    shows(folder.open("cars").press(": Up Up"), &[": mean(speed)"]);
    assert!(folder.read("yhat/history").lines().count() < 1010);
}

#[test]
fn killing_the_process_loses_nothing() {
    for signal in ["KILL", "HUP"] {
        let folder = Folder::with(&[("trial.csv", TRIAL)]);
        let mut terminal = folder.terminal("mkfifo pipe; cat trial.csv > pipe & exec $YHAT - < pipe");
        terminal.send("xjy\r").sees("› m1 = lm(y ~ x)").signal(signal).dies();
        folder.has_slope("", &["--resume"]);
    }
}

#[test]
fn quitting_says_how_to_resume_unless_there_is_no_journal() {
    let folder = Folder::with(&[("trial.csv", TRIAL)]);
    assert!(folder.terminal("exec $YHAT --no-journal trial.csv").send("xjy\rq").ends().success());
    assert!(!folder.path("yhat").exists());
    assert!(folder.run("", &["--resume", "n()"]).unwrap_err().contains("no work to resume"));
    folder.terminal("exec $YHAT trial.csv").send("xjy\r:n()\rq").sees("yhat --resume").ends();
    folder.terminal("exec $YHAT --resume").send("u").sees("Undid n()").send("q").sees("yhat --resume").ends();
    folder.has_slope("", &["--resume"]);
}

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn any_keys_replay_from_their_journal_to_the_same_models(keys in keys()) {
        let folder = Folder::with(&[]);
        let mut screen = folder.open("mtcars");
        screen.press("y j x Enter").type_ahead(&keys.join(" "));
        let resumed = folder.state().latest_work().map(|script| folder.workbench(script));
        let resumed = resumed.unwrap_or_else(|_| folder.workbench(Script::default()));
        let [before, after] = [&screen, &resumed].map(|screen| {
            let workspace = screen.workspace();
            let models = workspace.models().into_iter().map(|named| (named.name, named.model.fitted.to_vec()));
            let current = workspace.model().map(|named| named.name);
            (screen.journal(), models.collect::<Vec<_>>(), current, workspace.next_model_name())
        });
        prop_assert_eq!(before, after);
    }
}
