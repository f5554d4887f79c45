//! Too much of something: a clear refusal, and no harm done.

use std::process::Command;

use yhat::testing::TestScreen;

/// Runs a line of shell in a gigabyte of address space.
#[cfg(target_os = "linux")]
#[track_caller]
fn refused_under_a_cap(line: &str, words: &str) {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("ulimit -v 1000000; {line}")]);
    let output = shell
        .env("YHAT", env!("CARGO_BIN_EXE_yhat"))
        .env("RAYON_NUM_THREADS", "1")
        .env("XDG_CONFIG_HOME", env!("CARGO_TARGET_TMPDIR"))
        .output()
        .unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && message.contains(words), "{line}: {message}");
}

#[cfg(target_os = "linux")]
#[test]
fn what_would_not_fit_in_memory_is_refused() {
    for statements in [
        "'sum(1:1e8)'",
        "'paste(1:1e7)'",
        "'x = 1:4e6' 'c(x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x)'",
        "'d = data.frame(k = 1, a = 1:10000)' 'join(d, by = k, multiple = TRUE, data = d)'",
    ] {
        refused_under_a_cap(&format!("$YHAT cars {statements}"), "of memory");
    }
    refused_under_a_cap("yes 1,2 | $YHAT - 'head()'", "at most");
    refused_under_a_cap("yes 1,2 | head -c 300000000 | gzip -1 | $YHAT - 'head()'", "at most");
}

#[cfg(target_os = "linux")]
#[test]
fn many_threads_fit_under_a_cap() {
    let rows = "'lm(sin(x) ~ x, data = data.frame(x = 1:200000))'";
    refused_under_a_cap(&format!("MALLOC_ARENA_MAX=512 $YHAT --threads 64 cars {rows} 'sum(1:1e8)'"), "more than half");
}

/// A quarter of a gigabyte beyond the binary, whose size depends on how it was built.
#[cfg(target_os = "linux")]
#[test]
fn under_a_tight_cap_a_small_job_runs_and_a_large_one_is_an_error() {
    let yhat = env!("CARGO_BIN_EXE_yhat");
    let cap = 250_000 + std::fs::metadata(yhat).unwrap().len() / 1024;
    let run = |arguments: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("ulimit -v {cap}; exec \"$0\" --threads 64 mtcars {arguments}"), yhat]);
        let output = shell.env("XDG_CONFIG_HOME", env!("CARGO_TARGET_TMPDIR")).output().unwrap();
        (output.status.code(), String::from_utf8_lossy(&output.stderr).into_owned())
    };
    assert_eq!(run("'mpg ~ wt' 'check()' 'cv()'"), (Some(0), String::new()));
    // Each vector is too small to be refused before the work.
    let many_vectors: String = (0..100).map(|index| format!("'x{index} = 1:1e6' ")).collect();
    for (arguments, words) in [
        ("'sum(1:1e8)'".into(), "of memory"),
        (many_vectors, "of memory"),
        (format!("'1{}'", "+1".repeat(9000)), "operators"),
    ] {
        let (status, message) = run(&arguments);
        assert!(status == Some(1) && message.contains(words), "{message}");
    }
}

#[test]
fn each_popup_and_a_half_typed_statement_come_back_from_the_smallest_screen() {
    for keys in
        ["?", "m", "s", "t", "f wt>", "d", "w", "/ w", ": lm(mpg~w", ": help() Enter", "2 e", "2 p", "3 v", "4 S"]
    {
        let mut screen = TestScreen::open("mtcars", 100, 30);
        let before = screen.press("y j x Enter").press(keys).text();
        for (width, height) in [(40, 10), (9, 3), (1, 1), (1, 30), (100, 1), (100, 30)] {
            screen.resize(width, height);
        }
        assert_eq!(screen.text(), before, "{keys}");
    }
}

#[test]
fn lines_pasted_into_any_view_or_popup_run_nothing() {
    let views = ["1", "2", "3", "4"]
        .into_iter()
        .flat_map(|pane| (0..5).map(move |view| format!("{pane}{}", " ]".repeat(view))));
    for keys in views.chain(["?", "m", "s", "t", "f", "d", "w", "/", ":", "2 e", "2 p", "3 v"].map(String::from)) {
        let mut screen = TestScreen::open("mtcars", 100, 30);
        let journal = screen.press("y j x Enter").press(&keys).journal();
        screen.paste("u\rlm(mpg ~ wt)\r\nq\n\x1b\x03q");
        assert!(!screen.has_quit() && screen.journal() == journal, "{keys}");
    }
}
