//! Flags, streams and exit statuses of the binary.

use std::fs;
use std::io::Write;
use std::process::{Output, Stdio};

use crate::support::binary;

fn run(arguments: &[&str]) -> Output {
    binary(tempfile::tempdir().unwrap().path()).args(arguments).output().unwrap()
}

fn text(bytes: &[u8]) -> &str {
    std::str::from_utf8(bytes).unwrap()
}

#[test]
fn a_bare_formula_prints_the_fit_with_a_residual_plot() {
    let output = run(&["severity", "disease ~ temperature + rel.humidity"]);
    for part in ["m1 = lm(disease ~ temperature + rel.humidity)", "AIC 40.74", "Residuals against fitted"] {
        assert!(text(&output.stdout).contains(part), "{part}");
    }
}

#[test]
fn a_failure_stops_later_statements_and_points_at_its_place() {
    let output = run(&["--format", "json", "cars", "head(1)", "lm(dist ~ sped)", "head(1)"]);
    assert_eq!((output.status.code(), text(&output.stdout).lines().count()), (Some(1), 1));
    let lines: Vec<&str> = text(&output.stderr).lines().collect();
    assert_eq!(lines[1].find("sped"), lines[2].find("^^^^"));
    assert!(lines[3].contains("`speed`"));
}

#[test]
fn misuse_exits_with_2() {
    for arguments in [&["--format", "pdf", "cars", "head()"][..], &["--no-such-flag"], &["cars"]] {
        assert_eq!(run(arguments).status.code(), Some(2), "{arguments:?}");
    }
}

#[test]
fn completions_and_the_man_page_know_the_flags() {
    let asked: [(&[&str], &str); 4] = [
        (&["--completions", "bash"], "complete -F _yhat"),
        (&["--completions", "zsh"], "'*:statements"),
        (&["--completions", "fish"], "complete -c yhat"),
        (&["--man"], ".TH yhat 1"),
    ];
    for (arguments, mark) in asked {
        let output = run(arguments);
        assert!(output.status.success(), "{arguments:?}");
        assert!([mark, "resume"].iter().all(|part| text(&output.stdout).contains(part)), "{arguments:?}");
    }
}

#[test]
fn a_missing_file_is_named() {
    let output = run(&["absent.csv", "y ~ x"]);
    assert!(output.status.code() == Some(1) && text(&output.stderr).contains("absent.csv"));
}

#[test]
fn data_comes_from_standard_input() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = binary(folder.path());
    let mut child = command.args(["-", "sum(y)"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"x,y\n1,20\n2,22\n").unwrap();
    assert!(text(&child.wait_with_output().unwrap().stdout).contains("42"));
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = binary(folder.path());
    command.args(["--format", "json", "cars", "data.frame(x = 1:100000)", "head(100000)"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), text(&output.stderr)), (Some(0), ""));
}

#[test]
fn a_script_continues_open_brackets_and_names_the_line_that_fails() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(
        folder.path().join("work.yhat"),
        "\u{feff}# a fit\r\nlm(dist ~ # the response\r\n  speed)\r\n\r\nlm(dist ~ nothing)\r\n",
    )
    .unwrap();
    let output = binary(folder.path()).args(["--script", "work.yhat", "cars"]).output().unwrap();
    assert!(text(&output.stdout).contains("lm(dist ~ speed)"));
    assert!(text(&output.stderr).contains("work.yhat, line 5"));
}

#[test]
fn export_replaces_a_file_only_when_asked_and_never_a_source() {
    let folder = tempfile::tempdir().unwrap();
    let run = |statement: &str| binary(folder.path()).args(["d.csv", "y ~ x", statement]).output().unwrap();
    let content = |name: &str| fs::read_to_string(folder.path().join(name)).unwrap();
    fs::write(folder.path().join("d.csv"), "x,y\n1,2\n2,5\n3,5\n").unwrap();
    fs::write(folder.path().join("old.csv"), "precious").unwrap();

    assert!(text(&run("export(m1, \"old.csv\")").stderr).contains("overwrite"));
    assert_eq!(content("old.csv"), "precious");
    assert!(!run("export(m1, \"d.csv\", overwrite = TRUE)").status.success());
    assert!(content("d.csv").starts_with("x,y"));
    assert!(run("export(m1, \"old.csv\", overwrite = TRUE)").status.success());
    assert!(content("old.csv").starts_with("term,estimate"));
}

#[test]
fn a_pipeline_gets_only_the_answer() {
    let statements = ["filter(cyl <= top)", "summarize(n = n())", "write(\"-\")"];
    let output = run(&[&["--quiet", "--set", "top=6", "--format", "csv", "mtcars"][..], &statements].concat());
    assert_eq!((text(&output.stdout), text(&output.stderr)), ("n\n18\n", ""));
    let output =
        run(&["-q", "--set", "site=North farm", "--set", "code=007", "cars", "data.frame(site, code); write(\"-\")"]);
    assert_eq!(text(&output.stdout), "site,code\nNorth farm,007\n");
    assert_eq!(run(&["--set", "top", "cars", "head()"]).status.code(), Some(2));
}

#[test]
fn a_quiet_run_keeps_its_warnings_and_draws_nothing() {
    let output = run(&["--quiet", "meuse", "filter(om > 5); lm(zinc ~ dist)"]);
    assert!(text(&output.stderr).contains("om > 5 is missing"));
    assert!(text(&output.stdout).starts_with("m1 = lm(") && !text(&output.stdout).contains("Residuals against"));
}

#[test]
fn a_session_does_not_send_its_output_again() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(
        folder.path().join("steps.R"),
        "a <- cars[1:2, ]; sent = write(\"-\") # twice\nwrite(\"-\"); save(\"work.yhat\")\n",
    )
    .unwrap();
    let run = |arguments: &[&str]| binary(folder.path()).args(arguments).output().unwrap();
    assert_eq!(text(&run(&["-q", "--script", "steps.R"]).stdout).matches("speed,dist").count(), 2);
    assert_eq!(text(&run(&["-q", "--format", "csv", "work.yhat", "nrow(a)"]).stdout), "value\n2\n");
}
