//! The journal and the history, and resuming from them.

use super::*;

#[test]
fn two_workbenches_have_a_private_journal_each_and_the_latest_is_resumed() {
    let folder = Folder::with(&[]);
    let mut first = folder.open("cars");
    let mut second = folder.open("severity");
    first.press("y Enter");
    second.press("y Enter");
    assert_eq!((folder.journals().len(), folder.resume().journal()), (2, second.journal()));
    first.press("j x Enter");
    // Only looking at a file is not work.
    folder.open("mtcars").press("j y");
    assert_eq!(folder.resume().journal(), first.journal());
    assert!(StateFolder::new(folder.0.path(), Path::new("/elsewhere")).resume(1).is_err());

    let journal = &folder.journals()[0];
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(journal.ancestors().take(4).map(mode).collect::<Vec<_>>(), [0o600, 0o700, 0o700, 0o700]);
    assert_eq!(mode(&folder.path("yhat/history")), 0o600);
}

#[test]
fn a_journal_that_is_cut_off_resumes_up_to_that_line() {
    let folder = Folder::with(&[]);
    let statements = folder.open("cars").run("größe = 125").run("b = größe + 10").journal();
    let file = &folder.journals()[0];
    let whole = fs::read(&folder.journals()[0]).unwrap();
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
