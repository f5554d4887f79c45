//! No statement replaces a source, and no write is skipped or repeated.

use super::*;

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
        folder.run("", &["work.yhat", "save('again.yhat', overwrite = TRUE)"]).unwrap();
        for session in ["work.yhat", "again.yhat"] {
            let refusal = folder.run("", &[session, "write('trial.csv', overwrite = TRUE)"]).unwrap_err();
            assert!(refusal.contains("is a source"), "{refusal}");
        }
    }
}

#[test]
fn an_undone_source_is_not_overwritten_after_resuming_or_moving_the_session() {
    let folder = Folder::with(&[("old/a, at b.csv", TRIAL)]);
    let over = |within: &str| format!("write({:?}, overwrite = TRUE)", folder.path(within).join("a, at b.csv"));
    let mut screen = folder.open("cars");
    screen.run(&opening_statement(folder.path("old/a, at b.csv").to_str().unwrap())).press("u");
    shows(folder.resume().run(&over("old")), &["is a source"]);
    screen.run(&format!("save({:?})", folder.path("old/work.yhat")));
    folder.rename("old", "new");
    assert!(folder.run("", &["new/work.yhat", &over("new")]).unwrap_err().contains("is a source"));
    assert_eq!(folder.read("new/a, at b.csv"), TRIAL);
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
