//! Saving a session, and opening it again.

use super::*;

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
    let folder = Folder::with(&[]);
    let file = project("tests/data/sessions/version-1.yhat");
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
