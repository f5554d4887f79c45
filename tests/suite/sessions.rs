//! Saved sessions, the journal and the history. Each test has a state folder of its own.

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
    let later = folder.run("", &["work.yhat", "n()", "mutate(z = 2 * x)", "y ~ z", "write('copy.csv')"]).unwrap();
    assert!(later[2..].iter().all(|report| has_note(report, "data_changed")));
    shows(&mut folder.reopen("work.yhat"), &["trial.csv has changed since this session was saved"]);
    fs::remove_file(folder.path("trial.csv")).unwrap();
    assert!(folder.run("", &["work.yhat", SLOPE]).unwrap_err().contains("work.yhat, line 3: trial.csv"));
}

#[test]
fn the_fingerprint_is_of_the_data_as_it_was_read() {
    for rows in [1, 400_000] {
        let data = format!("x,y\n{}", "1000,2000\n2,5\n".repeat(rows));
        let folder = Folder::with(&[("trial.csv", &data)]);
        let mut session = Session::after(&[&opening_statement(folder.path("trial.csv").to_str().unwrap())]);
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
        "read('trial.csv')\ny ~ x\nexport(m1, 'a.csv')\nr = write('b.csv')\n(write('c.csv'))\nsave('work.yhat')";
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
    let folder = Folder::with(&[("new.yhat", "# yhat session 3\ndataset('cars')\n")]);
    for arguments in [&["new.yhat", "n()"][..], &["--script", "new.yhat"]] {
        assert!(
            folder.run("", arguments).unwrap_err().contains("format version 3, and this yhat reads up to version 2")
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
    assert!(StateFolder::new(folder.0.path(), Path::new("/elsewhere")).resume(1).is_err());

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
        let steps = folder.state().resume(1).map_or(Vec::new(), |script| script.steps);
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

#[test]
fn a_write_runs_only_as_a_whole_statement() {
    let folder = Folder::with(&[]);
    let write = format!("write({:?}, overwrite = TRUE)", folder.path("inner.csv"));
    let mut session = Session::after(&["dataset('cars')", "m = lm(dist ~ speed)"]);
    for statement in [
        "n = #$rows",
        "lm(dist ~ speed, weights = speed + #$rows)",
        "update(m, . ~ . + I(#$rows * speed))",
        "mutate(z = ifelse(TRUE, 1, #$rows))",
        "export(#, 'outer.csv')",
        "step(m, scope = ~ . + offset(#$rows))",
    ] {
        session.fails(&statement.replace('#', &write), &["`write` writes a file", "statement of its own"]);
    }
    assert!(!folder.path("inner.csv").exists());
    session.run(&format!("done = {write}"));
    assert_eq!(session.value("done$rows"), 50.0);
}

#[test]
fn a_source_is_not_overwritten_after_undo_or_a_move() {
    let folder = Folder::with(&[("trial.csv", TRIAL)]);
    let over = |name| format!("write({:?}, overwrite = TRUE)", folder.path(name));
    let mut screen = folder.open("cars");
    screen.run(&opening_statement(folder.path("trial.csv").to_str().unwrap())).press("u");
    shows(screen.run(&over("trial.csv")), &["is a source"]);
    folder.rename("trial.csv", "moved.csv");
    shows(screen.press("Esc").run(&over("moved.csv")), &["is a source"]);
    assert_eq!(folder.read("moved.csv"), TRIAL);
}

#[test]
fn a_file_on_standard_input_is_a_source() {
    let folder = Folder::with(&[("trial.csv", TRIAL)]);
    for input in ["-", "/dev/stdin"] {
        let mut command = binary(folder.0.path());
        command.args([
            input,
            "filter(x > 1)",
            "save('work.yhat', overwrite = TRUE)",
            "write('trial.csv', overwrite = TRUE)",
        ]);
        let output = command.stdin(fs::File::open(folder.path("trial.csv")).unwrap()).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains("is a source"));
        assert_eq!(folder.read("trial.csv"), TRIAL);
        assert_eq!(stat(&folder.run("", &["work.yhat", "n()"]).unwrap()[0], "value"), 2.0);
    }
}

#[test]
fn a_closed_pipe_skips_no_write() {
    let folder = Folder::with(&[]);
    let into_closed_pipe = |statements: &[&str]| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        binary(folder.0.path()).arg("cars").args(statements).stdout(writer).output().unwrap().status.success()
    };
    assert!(into_closed_pipe(&["head()", "filter(speed > 24)", "write('fast.csv')", "never_reached"]));
    assert_eq!(folder.read("fast.csv"), "speed,dist\n25,85\n");
    assert!(!into_closed_pipe(&["head()", "write('fast.csv')"]));
}

#[test]
fn what_a_stopped_replay_left_is_offered_until_it_is_run_or_discarded() {
    let folder = Folder::with(&[("work.yhat", "dataset('cars')\nfilter(speed > k)\nm1 = lm(dist ~ speed)\n")]);
    // A new fit leaves the name m1 to the one that is waiting.
    assert_eq!(folder.reopen("work.yhat").press("Esc").run("k = 4").run("dist ~ 1").journal()[2], "m2 = lm(dist ~ 1)");
    assert!(has_note(&folder.run("", &["--resume", "n()"]).unwrap()[0], "not_run"));
    let mut screen = folder.resume();
    shows(&mut screen, &["2 statements not run", "from filter(speed > k)"]);
    screen.press("Esc").run("j = 1");
    shows(&mut folder.resume(), &["2 statements not run"]);
    shows(screen.press("U Enter"), &["48 of 50 rows", "m1 = lm(dist ~ speed)"]);
    assert_eq!(folder.resume().journal(), screen.journal());
    assert!(folder.resume().workspace().not_run().is_empty());

    folder.reopen("work.yhat").press("Esc U j j Enter");
    assert!(folder.resume().workspace().not_run().is_empty());
}

#[test]
fn resuming_mentions_the_other_work_in_the_folder() {
    let folder = Folder::with(&[("trial.csv", TRIAL)]);
    folder.open(folder.path("trial.csv").to_str().unwrap()).run("y ~ x");
    // Going on from a journal makes no second piece of work.
    folder.resume().run("a = 1");
    assert!(!has_note(&folder.run("", &["--resume", "a"]).unwrap()[0], "other_work"));
    let mut second = folder.open("cars");
    second.run("b = 2");
    shows(&mut folder.resume(), &["other work", "--resume=2", "3 statements"]);
    assert!(has_note(&folder.run("", &["--resume", "b"]).unwrap()[0], "other_work"));
    folder.has_slope("", &["--resume=2"]);
    assert!(folder.run("", &["--resume=3", "a"]).unwrap_err().contains("--journals"));
    let listed = String::from_utf8(binary(folder.0.path()).arg("--journals").output().unwrap().stdout).unwrap();
    assert!(listed.starts_with(" 1  open in a workbench: 2 statements, up to b = 2\n    from dataset(\"cars\")\n 2  "));
}

#[test]
fn saving_over_the_work_of_another_workbench_says_so_and_keeps_it() {
    let folder = Folder::with(&[("work.yhat", "dataset('cars')\n")]);
    let save = format!("save({:?})", folder.path("work.yhat"));
    let mut first = folder.reopen("work.yhat");
    let mut second = folder.reopen("work.yhat");
    first.resize(240, 36).run("mine = 1").run(&save);
    shows(&mut first, &["work.yhat exists. Replace it?"]);
    first.press("y");
    shows(folder.open("mtcars").resize(240, 36).run(&save), &["with 2 statements of other work"]);
    shows(second.resize(240, 36).run("theirs = 2").run(&save), &["changed by another workbench"]);
    shows(second.press("y"), &["is kept as work."]);
    let files = fs::read_dir(folder.path("")).unwrap().filter_map(|file| fs::read_to_string(file.unwrap().path()).ok());
    let mut last_lines: Vec<String> = files.map(|text| text.lines().last().unwrap().into()).collect();
    last_lines.sort();
    assert_eq!(last_lines, ["mine = 1", "theirs = 2"]);
}

#[test]
fn having_no_folder_for_the_journal_is_said() {
    let script = Script { steps: vec![ScriptStep::new("dataset('cars')")], ..Script::default() };
    let start = Start { script, file: None, state: Some(Err(yhat::Error::new("there is no home folder"))) };
    let mut screen = TestScreen::start(start, Config::built_in().unwrap(), Charset::Unicode, (120, 36));
    shows(&mut screen, &["No journal is kept: there is no home folder", "W saves your work"]);
}

#[test]
fn saving_a_script_keeps_its_comments() {
    let script = "# Braking\n\ndataset('cars') # 1920s\n# not run: by hand\nhelp(lm) # see\nlm(dist ~ # feet\n  # mph\n  speed)\n\
                  export(m1, '#1.csv') # for Ana\n\n# The end\n";
    let saved = "# yhat session 2\n# Braking\n\ndataset(\"cars\") # 1920s\n## not run: by hand\n# see\n# feet\n# mph\n\
                 m1 = lm(dist ~ speed)\n# not repeated: export(m1, \"#1.csv\") # for Ana\n\n# The end\n";
    let folder = Folder::with(&[("hand.yhat", script)]);
    folder.run("", &["hand.yhat", "save('once.yhat')"]).unwrap();
    folder.run("", &["once.yhat", "save('twice.yhat')"]).unwrap();
    assert_eq!([folder.read("once.yhat"), folder.read("twice.yhat")], [saved; 2]);
}

#[test]
fn what_no_name_reaches_is_freed() {
    let mut session = Session::after(&["dataset('cars')", "mutate(z = speed)", "k = 2", "dist = lm(dist ~ I(k * z))"]);
    let model = Arc::downgrade(&session.0.model().unwrap().model);
    session.run("mutate(z = z + 1)");
    let column = Arc::downgrade(session.0.data().unwrap().column("z").unwrap().values.as_numbers().unwrap());
    for _ in 0..8 {
        session.run("mutate(z = z + 1)");
        session.run("dist = lm(dist ~ I(k * z))");
    }
    assert!(model.upgrade().is_none() && column.upgrade().is_none());
}

#[test]
fn a_fit_keeps_what_it_names_and_takes_what_a_later_question_names() {
    let mut session = Session::after(&["dataset('mtcars')", "k = 2", "first = lm(mpg ~ wt)"]);
    session.run("m = lm(mpg ~ I(k * wt), weights = 1 / fitted()^2)");
    let before = session.value("cv(m)$rmse");
    session.run("remove(k, first)");
    assert_eq!(session.value("cv(m)$rmse"), before);

    session.run("plain = lm(mpg ~ wt)");
    session.run("p = 2");
    // R: extractAIC(lm(mpg ~ wt + I(hp^2), mtcars)) is below that of mpg ~ wt.
    assert_eq!(numbers(&session.run("step(plain, scope = ~ . + I(hp^p))"), "coefficients", "estimate").len(), 3);
    let mut gamma =
        |coords| numbers(&session.run(&format!("variogram(plain, coords = ~ {coords})")), "variogram", "gamma");
    assert_eq!(gamma("I(hp / p) + disp"), gamma("I(hp / 2) + disp"));
}

#[test]
fn undo_is_bounded_by_memory_and_not_by_a_count() {
    let undone = |rows: usize| {
        let mut screen = TestScreen::open("cars", 80, 24);
        screen.run(&format!("data.frame(x = 1:{rows})"));
        (0..14).for_each(|number| _ = screen.run(&format!("mutate(z = x + {number})")));
        16 - screen.type_ahead(&"u ".repeat(16)).journal().len()
    };
    assert_eq!([undone(50), undone(500_000)], [16, 10]);
}

const ROUNDS: [&str; 8] = [
    "filter(speed > 4)",
    "m = lm(dist ~ speed)",
    "write('once.csv')",
    "mutate(r = residuals(m))",
    "m = lm(dist ~ poly(speed, 2))",
    "anova(m)",
    "mutate(dist = 2 * dist)",
    "m = lm(dist ~ speed)",
];

#[test]
fn a_document_and_a_script_for_r_cover_what_was_freed_and_write_nothing_again() {
    let folder = Folder::with(&[]);
    let rounds = ROUNDS.map(|statement| statement.replace("'once.csv'", &format!("{:?}", folder.path("once.csv"))));
    // Holding each workspace, as undo does, keeps every result.
    let outputs = [true, false].map(|keeps_all| {
        let mut session = Session::open("cars");
        let mut kept = Vec::new();
        for statement in &rounds {
            session.run(statement);
            kept.extend(keeps_all.then(|| session.clone()));
        }
        fs::remove_file(folder.path("once.csv")).unwrap();
        [("report", "work.md"), ("export_r", "work.R")].map(|(verb, name)| {
            session.run(&format!("{verb}({:?}, overwrite = TRUE)", folder.path(name)));
            folder.read(name)
        })
    });
    assert_eq!(outputs[0], outputs[1]);
    assert!(outputs[1].iter().all(|text| text.contains("poly(speed, 2)")) && !folder.path("once.csv").exists());
}

#[test]
fn a_freed_result_is_not_made_again_from_a_file_that_has_changed() {
    let folder = Folder::with(&[("trial.csv", TRIAL)]);
    let read = opening_statement(folder.path("trial.csv").to_str().unwrap());
    let mut session = Session::after(&[&read, "sum(y) + 0.25"]);
    folder.write("trial.csv", "x,y\n1,700\n");
    [read.as_str(), "sum(y) + 0.5", "n()"].iter().for_each(|statement| _ = session.run(statement));
    assert!(has_note(&session.run(&format!("report({:?})", folder.path("work.md"))), "not_repeated"));
    let document = folder.read("work.md");
    assert!(document.contains("has changed since") && document.contains("700.5") && !document.contains("700.25"));
}

fn of_the_first_release(name: &str) -> String {
    project("tests/data/sessions/0.1.0").join(name).to_str().unwrap().into()
}

#[test]
fn a_session_of_the_first_release_keeps_its_estimates() {
    let folder = Folder::with(&[]);
    let file = of_the_first_release("survey.yhat");
    let asked =
        [file.as_str(), "summary(plain)", "v", "summary(smooth)", "summary(share)", "plots", "save('new.yhat')"];
    let reports = folder.run("", &asked).unwrap();
    let estimates = |report| numbers(report, "coefficients", "estimate");
    // R: lm, gstat's variogram and nlme's gls, both with the degrees as a plane, and glm with quasibinomial.
    assert_close(&estimates(&reports[0]), &[2.3976458589652, 0.0247469033589], 1e-9);
    assert_eq!(numbers(&reports[1], "variogram", "np"), [25.0, 46.0, 67.0, 79.0, 67.0]);
    assert_close(&estimates(&reports[2]), &[2.8760234052, 0.0196157578], 1e-5);
    assert_close(&[stat(&reports[2], "range")], &[(-1.226548_f64).exp()], 1e-4);
    assert_close(&estimates(&reports[3]), &[-1.6000343902165, 0.0226844169512], 1e-6);
    assert_close(&numbers(&reports[3], "coefficients", "std_error"), &[0.21913866735467, 0.00346754790095], 1e-4);
    assert!(reports[0]["notes"].to_string().contains("share may differ from yhat 0.1.0"));
    assert_eq!(stat(&reports[4], "value"), 30.0);
    assert!(!has_note(&reports[0], "data_changed"));
    assert!(!folder.path("copy.csv").exists());

    assert!(folder.read("new.yhat").contains("spatial(yield ~ rain, coords = ~ lon + lat, lonlat = FALSE)"));
    assert!(!has_note(&folder.run("", &["new.yhat", "plots"]).unwrap()[0], "session_upgraded"));
}

#[test]
fn statements_of_the_first_release_that_are_now_errors_are_migrated_or_set_aside() {
    let folder = Folder::with(&[]);
    let file = of_the_first_release("errors.yhat");
    let asked = ["summary(twins)", "summary(both)", "slopes$loglik", "summary(lines)", "summary(last)", "rows"];
    let reports = folder.run("", &[&[file.as_str()], &asked[..], &["save('new.yhat')"]].concat()).unwrap();
    let estimates = |report: usize| numbers(&reports[report], "coefficients", "estimate");
    // R: lmer and lm without the redundant terms, and lm with the codes read as numbers.
    assert_close(&estimates(0), &[9.808375321299, 0.447948848824], 1e-5);
    assert_close(&estimates(1)[..3], &[10.7710977023151, 0.4501245907339, -0.7844428427935], 1e-9);
    assert_close(&[stat(&reports[2], "value")], &[-33.1581150782], 1e-4);
    assert_close(&estimates(3), &[12.0725, -0.3825, 1.5825, -0.2225, 0.78], 1e-9);
    assert_close(&estimates(4), &[10.066667586756, 0.402700568744], 1e-9);
    assert_eq!(stat(&reports[5], "value"), 24.0);

    let notes = reports[0]["notes"].to_string();
    let reasons =
        ["(1 | rep) is left out", "stay merged", "number of trials", "ill-conditioned", "looks like proportions"];
    assert!(reasons.iter().all(|words| notes.contains(words)), "{notes}");
    assert!(notes.contains("confint(), which yhat 0.1.0 ran, is set aside: it rests on"), "{notes}");
    let saved = folder.read("new.yhat");
    let set_aside = saved.lines().filter_map(|line| line.strip_prefix("# not run: ")?.split([' ', '(']).next());
    assert_eq!(set_aside.collect::<Vec<_>>(), ["mixed", "confint", "firth", "slope", "smooth", "curves"]);
    assert!(saved.contains("slopes = lmer(yield ~ x + (x | block))") && saved.contains("both = lm("), "{saved}");
    assert!(has_note(&folder.run("", &["new.yhat", "summary(lines)"]).unwrap()[0], "not_run"));

    let mut screen = folder.reopen(&file);
    assert_eq!(screen.workspace().not_run().len(), 6);
    assert_eq!(screen.journal().last().unwrap(), "last = lm(yield ~ x)");
    shows(screen.press("Enter"), &["number of trials", "Mend it"]);
}

#[test]
fn no_statement_takes_an_older_result_for_one_that_is_set_aside() {
    let statements = [
        "m = lm(yield ~ x)",
        "m = glm(share ~ x, family = binomial, firth = TRUE)",
        "named = coef(m, 'x')",
        "current = update(. ~ 1)",
        "filter(fitted(m) > 0.5)",
        "few = n()",
        "use(plots)",
        "other = lm(yield ~ factor(line), data = plots)",
        "all = n()",
    ];
    let data = of_the_first_release("plots.csv");
    let folder =
        Folder::with(&[("old.yhat", &format!("# yhat session 1\nread({data:?})\n{}\n", statements.join("\n")))]);
    let reports = folder.run("", &["old.yhat", "all", "summary(other)", "save('new.yhat')"]).unwrap();
    assert_eq!(stat(&reports[0], "value"), 24.0);
    assert_eq!(folder.read("new.yhat").matches("# not run: ").count(), 5);
}

#[test]
fn each_mended_result_of_format_1_is_named_on_opening() {
    let epidemic = "data.frame(t = 1:6, y = c(0.02, 0.08, 0.25, 0.5, 0.66, 0.7))";
    let sites: &str = &format!("read({:?})", of_the_first_release("survey.csv"));
    let km = "f = fit_variogram(variogram(yield ~ 1, coords = ~ lon + lat, lonlat = TRUE), 'exponential')";
    for (statements, words) in [
        (vec![epidemic, "g = growth(y ~ t, max = 'fit')"], "fitted maximum"),
        (vec!["data.frame(row_name = c('a', 'b', 'c'), x = 1:3, y = c(2, 5, 5))", "m = lm(y ~ .)"], "row_name"),
        (vec![sites, km, "k = krige_cv(yield ~ 1, coords = ~ lon + lat, model = f)"], "no longer applied to degrees"),
    ] {
        let folder = Folder::with(&[("old.yhat", &format!("# yhat session 1\n{}\n", statements.join("\n")))]);
        let notes = folder.run("", &["old.yhat", "1"]).unwrap()[0]["notes"].to_string();
        assert!(notes.contains("session_upgraded") && notes.contains(words), "{notes}");
        shows(&mut folder.reopen("old.yhat"), &["may differ from yhat 0.1.0"]);
    }
}

#[test]
fn a_file_that_format_1_read_otherwise_is_named_on_opening() {
    for (file, words) in [
        ("last_row_named_sum.csv", Some("is now data")),
        ("means_row.csv", Some("row of means")),
        ("first_row_of_words.csv", Some("first row of words")),
        ("hash_header.csv", Some("starts with #")),
        ("two_digit_years.csv", Some("1930 to 1968")),
        ("old_dates.xlsx", Some("before 1900")),
        ("placeholder_results.xlsx", Some("placeholder")),
        ("period.rds", Some("a period")),
        ("labelled_text.rds", Some("labelled text")),
        ("integer_categories.feather", Some("categories of numbers")),
        ("plots.csv", None),
        ("units_row.csv", None),
        ("totals_row.csv", None),
    ] {
        let session = format!("# yhat session 1\nread({:?})\n", project("tests/data/files").join(file));
        let reports = Folder::with(&[("old.yhat", &session)]).run("", &["old.yhat", "1"]).unwrap();
        let notes = reports[0]["notes"].as_array().unwrap().iter().filter(|note| note["code"] == "session_upgraded");
        let said: Vec<&str> = notes.map(|note| note["message"].as_str().unwrap()).collect();
        assert!(words.map_or(said.is_empty(), |words| said.concat().contains(words)), "{file}: {said:?}");
    }
}

#[test]
fn a_statement_that_format_1_did_not_run_still_finds_its_data() {
    let old = "# yhat session 1\n# not run: read(\"trial.csv\")\ndataset(\"cars\")\n";
    let folder = Folder::with(&[("trial.csv", TRIAL), ("state/old.yhat", old)]);
    folder.run("", &["state/old.yhat", "save('state/new.yhat')"]).unwrap();
    shows(folder.reopen("state/new.yhat").press("Enter"), &["trial.csv", "3 rows"]);
}

#[test]
fn a_journal_and_a_configuration_of_the_first_release_open() {
    let folder = Folder::with(&[]);
    folder.open("cars").run("a = 1");
    let own = folder.journals()[0].parent().unwrap().to_owned();
    for name in ["journal.yhat", "journal.yhat-data/04a48d33/stdin"] {
        fs::create_dir_all(own.join(name).parent().unwrap()).unwrap();
        fs::copy(of_the_first_release(name), own.join(name)).unwrap();
    }
    let config = of_the_first_release("config.toml");
    let reports = folder.run("", &["--config", &config, "--resume", "summary(m2)"]).unwrap();
    // R: lm(yield ~ I(rain / 10), subset = rain > 30).
    assert_close(&numbers(&reports[0], "coefficients", "estimate"), &[2.576874392991, 0.222783479349], 1e-9);
    assert!(!has_note(&reports[0], "session_upgraded") && !has_note(&reports[0], "data_changed"));

    let config = Config::load(Some(Path::new(&config)), None).unwrap();
    assert!(!config.mouse);
    let mut screen = TestScreen::new(&["dataset('cars')"], config, Charset::Unicode, (120, 36));
    assert_eq!(screen.press("x j R Enter").journal()[1], "m1 = lm(dist ~ speed)");
}

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn any_keys_replay_from_their_journal_to_the_same_models(keys in keys()) {
        let folder = Folder::with(&[]);
        let mut screen = folder.open("mtcars");
        screen.press("y j x Enter").type_ahead(&keys.join(" "));
        let resumed = folder.state().resume(1).map(|script| folder.workbench(script));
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
