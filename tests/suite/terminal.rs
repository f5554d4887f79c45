//! The real binary, through a pseudo-terminal.

use std::io::{Read, Write};
use std::num::NonZero;
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, MasterPty, PtyPair, PtySize, native_pty_system};
use tempfile::{TempDir, tempdir};
use vt100::{Color, MouseProtocolMode, Parser, Screen};

use crate::screen::aics;
use crate::writing::{LONG_WRITE, temporary_files};

/// A program that is silent for this long has hung.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Terminal {
    folder: TempDir,
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    output: Receiver<Vec<u8>>,
    bytes: Vec<u8>,
    parser: Parser,
    first_modes: String,
}

impl Terminal {
    /// Runs a line of shell, in which `$YHAT` is the binary.
    pub fn run(line: &str) -> Terminal {
        let pty = pty();
        let folder = tempdir().unwrap();
        let first_modes = modes(&*pty.master);
        let child = pty.slave.spawn_command(shell(line, &folder)).unwrap();
        let (sender, output) = mpsc::channel();
        let mut reader = pty.master.try_clone_reader().unwrap();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = reader.read(&mut buffer)
                && sender.send(buffer[..count].to_vec()).is_ok()
            {}
        });
        let keyboard = pty.master.take_writer().unwrap();
        let parser = Parser::new(cells(36), cells(120), 0);
        Terminal { folder, master: pty.master, keyboard, child, output, bytes: Vec::new(), parser, first_modes }
    }

    pub fn send(&mut self, keys: &str) -> &mut Terminal {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn signal(&mut self, name: &str) -> &mut Terminal {
        let kill = format!("kill -{name} {}", self.child.process_id().unwrap());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        self
    }

    fn resize(&mut self, cols: u16, rows: u16) -> &mut Terminal {
        self.parser.screen_mut().set_size(cells(rows), cells(cols));
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        self
    }

    fn has_written(&self, text: &str) -> bool {
        String::from_utf8_lossy(&self.bytes).contains(text)
    }

    /// Waits for the end of a program that may have had no time to tidy up.
    pub fn dies(&mut self) {
        while self.listen() {}
        self.child.wait().unwrap();
    }

    /// Returns false once there will be no more output.
    fn listen(&mut self) -> bool {
        let Ok(bytes) = self.output.recv_timeout(PATIENCE) else { return false };
        self.parser.process(&bytes);
        self.bytes.extend(bytes);
        true
    }

    #[track_caller]
    fn until(&mut self, test: impl Fn(&Screen) -> bool) -> &mut Terminal {
        while !test(self.parser.screen()) {
            assert!(self.listen(), "the screen stayed at\n{}", self.parser.screen().contents());
        }
        self
    }

    #[track_caller]
    pub fn sees(&mut self, text: &str) -> &mut Terminal {
        self.until(|screen| screen.contents().contains(text))
    }

    /// Waits for the end, and returns the exit status of a program that gave the terminal back as it was.
    #[track_caller]
    pub fn ends(&mut self) -> portable_pty::ExitStatus {
        while self.listen() {}
        assert!(is_restored(self.parser.screen()));
        assert_eq!(modes(&*self.master), self.first_modes);
        self.child.wait().unwrap()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            self.child.kill().ok();
        }
    }
}

fn pty() -> PtyPair {
    native_pty_system().openpty(PtySize { rows: 36, cols: 120, ..PtySize::default() }).unwrap()
}

fn shell(line: &str, folder: &TempDir) -> CommandBuilder {
    let mut command = CommandBuilder::new("sh");
    command.args(["-c", line]);
    command.cwd(folder.path());
    command.env("YHAT", env!("CARGO_BIN_EXE_yhat"));
    command.env("LC_ALL", "C.UTF-8");
    ["XDG_CONFIG_HOME", "XDG_STATE_HOME"].iter().for_each(|name| command.env(name, folder.path()));
    ["TMUX", "STY", "COLORTERM", "NO_COLOR"].iter().for_each(|name| command.env_remove(name));
    command.env("TERM", "xterm-256color");
    command
}

fn cells(count: u16) -> NonZero<u16> {
    NonZero::new(count).unwrap()
}

/// All that `stty -a` shows, but for the size.
fn modes(master: &dyn MasterPty) -> String {
    let modes = master.get_termios().unwrap();
    format!(
        "{:?}",
        (modes.input_flags, modes.output_flags, modes.control_flags, modes.local_flags, modes.control_chars)
    )
}

fn is_restored(screen: &Screen) -> bool {
    let is_changed = screen.alternate_screen() || screen.bracketed_paste() || screen.hide_cursor();
    !is_changed && screen.mouse_protocol_mode() == MouseProtocolMode::None
}

#[test]
fn keys_sent_before_it_has_started_fit_compare_and_save() {
    let mut terminal = Terminal::run("exec $YHAT severity");
    assert!(terminal.send("yjxjx\rjx\r4wcmp.csv\rq").ends().success());
    assert_eq!(aics(&terminal.folder.path().join("cmp.csv")), ["40.74", "42.21"]);
    terminal.sees("m2 = lm(disease ~ temperature + rel.humidity + rainfall)");
}

#[test]
fn piped_data_still_takes_keys_pastes_and_a_resize() {
    let mut terminal = Terminal::run(r"printf 'a,b\n1,2\n2,4\n4,7\n' | $YHAT -");
    terminal.sees("3 rows").send("\x1b[200~q = lm(a ~ b)\x1b[201~\r").sees("Residuals against fitted");
    terminal.resize(70, 20).until(|screen| screen.cell(17, 69).unwrap().contents() == "┛");
    assert!(terminal.send("Yq").ends().success());
    assert!(terminal.has_written("\x1b]52;c;"));
}

#[test]
fn signals_give_the_terminal_back() {
    for signal in ["TERM", "HUP", "INT", "QUIT", "ABRT"] {
        assert!(
            Terminal::run("ulimit -c 0; exec $YHAT severity").sees("10 rows").signal(signal).ends().signal().is_some()
        );
    }
}

#[test]
fn ctrl_z_gives_the_terminal_back_until_the_job_continues() {
    for job in ["$YHAT severity", "sh -c '$YHAT severity; true'"] {
        let mut terminal = Terminal::run(&format!("set -m; {job}; echo at the shell; read line; fg"));
        terminal.sees("10 rows").send("\x1a").sees("at the shell").until(is_restored);
        assert_eq!(modes(&*terminal.master), terminal.first_modes);
        assert!(terminal.send("\n").sees("10 rows").send("y").sees("draft lm").send("q").ends().success());
    }
}

#[test]
fn ctrl_z_with_no_shell_to_go_to_stops_nothing() {
    let mut terminal = Terminal::run("exec $YHAT severity");
    assert!(terminal.sees("10 rows").send("\x1ay").sees("draft lm").send("q").ends().success());
}

#[test]
fn a_hang_up_ends_it_and_keeps_the_work_even_without_its_signal() {
    // Only the leader of a session is sent SIGHUP, and this one passes over it and stays.
    let PtyPair { master, slave } = pty();
    let folder = tempdir().unwrap();
    let line = "trap : HUP; $YHAT -i severity 'disease ~ rainfall'; $YHAT --resume 'summary(m1)' > resumed";
    let mut child = slave.spawn_command(shell(line, &folder)).unwrap();
    let mut reader = master.try_clone_reader().unwrap();
    drop(slave);
    let mut seen = Vec::new();
    while !String::from_utf8_lossy(&seen).contains("estimate") {
        assert_eq!((&mut reader).take(1).read_to_end(&mut seen).unwrap(), 1);
    }
    drop((reader, master));
    let (sender, ended) = mpsc::channel();
    std::thread::spawn(move || sender.send(child.wait().unwrap()));
    assert!(ended.recv_timeout(PATIENCE).expect("it outlived its terminal").success());
    assert!(std::fs::read_to_string(folder.path().join("resumed")).unwrap().contains("rainfall"));
}

const FITTED: &str = "exec $YHAT -i mtcars 'mpg ~ wt'";

#[test]
fn each_popup_and_a_half_typed_statement_come_back_from_one_cell() {
    for (keys, words) in [
        ("?", "mark the response"),
        ("m", "Kind of model"),
        ("s", "both ways"),
        ("t", "Transform mpg"),
        ("d", "Open datasets"),
        ("o", "Open a file"),
        ("3v", "Cook's by leverage"),
        ("4S", "Sort the models"),
        (":help(lm)\r", "argument"),
        (":lm(mpg ~ q", ": lm(mpg ~ q"),
    ] {
        let mut terminal = Terminal::run(FITTED);
        terminal.sees("Residuals against fitted").send(keys).sees(words);
        // Whether or not a frame is drawn in between, the terminal has lost all but one cell.
        terminal.resize(1, 1).resize(120, 36).sees(words).sees("32 rows");
        assert!(terminal.resize(1, 1).listen());
        terminal.resize(120, 36).sees(words).sees("32 rows");
        assert!(terminal.send("\x03q").ends().success(), "{keys}");
    }
}

#[test]
fn lines_pasted_into_any_view_wait_at_the_prompt() {
    let mut terminal = Terminal::run(FITTED);
    terminal.sees("32 rows");
    for (pane, views) in [("1", 4), ("2", 4), ("3", 7), ("4", 3)] {
        for view in 0..views {
            let mark = format!("view{pane}{view}");
            terminal.send(&format!("{pane}\x1b[200~u\rq\r{mark}\r\x1b[201~")).sees(&mark).send("\x03]");
        }
    }
    assert!(terminal.send("q").ends().success());
    terminal.sees("m1 = lm(mpg ~ wt)");
}

#[test]
fn q_does_not_wait_for_long_work_and_esc_stops_it() {
    let slow = ":stability(step(lm(mpg ~ (wt + hp + qsec + drat + disp)^2)), resamples = 10000)\r";
    let mut terminal = Terminal::run(FITTED);
    terminal.send(slow).sees("Esc stops").send("\x03").sees("Stopped");
    assert!(terminal.send(slow).sees("Esc stops").send("q").ends().success());
}

#[test]
fn a_terminal_that_does_not_know_its_size_gets_the_usual_one() {
    let mut terminal = Terminal::run("stty rows 0 cols 0; exec $YHAT severity");
    assert!(terminal.sees("temperature").send("q").ends().success());
}

#[test]
fn a_file_that_cannot_be_opened_is_said_on_the_ordinary_screen() {
    let mut terminal = Terminal::run("exec $YHAT absent.csv");
    assert_eq!(terminal.ends().exit_code(), 1);
    terminal.sees("error: absent.csv");
}

#[test]
fn no_color_leaves_only_emphasis() {
    let mut terminal = Terminal::run("NO_COLOR=1 exec $YHAT severity");
    let screen = terminal.send("yjx").sees("Residuals against fitted").parser.screen();
    let cells: Vec<_> = (0..36).flat_map(|row| (0..120).filter_map(move |column| screen.cell(row, column))).collect();
    assert!(cells.iter().all(|cell| (cell.fgcolor(), cell.bgcolor()) == (Color::Default, Color::Default)));
    assert!(cells.iter().any(|cell| cell.inverse()));
}

#[test]
fn a_terminal_of_16_colours_gets_only_their_own_codes() {
    for theme in yhat::testing::Theme::names() {
        let map = "'map(zinc, coords = ~ x + y)'";
        let mut terminal = Terminal::run(&format!(
            "export TERM=xterm; $YHAT --theme {theme} meuse {map}; $YHAT --theme {theme} meuse"
        ));
        let key = terminal.sees("155 rows").sees("y response").parser.screen().cell(35, 1).unwrap().fgcolor();
        assert_eq!(key == Color::Default, theme == "mono");
        assert!(!terminal.has_written("8;5;") && !terminal.has_written("8;2;"), "{theme}");
    }
}

#[test]
fn true_colour_goes_only_to_a_terminal_that_shows_it() {
    let full = Color::Rgb(0x17, 0x1a, 0x21);
    for (variables, colour) in [
        ("", Color::Idx(234)),
        ("NO_COLOR=1", Color::Idx(234)),
        ("TERM=screen", Color::Idx(0)),
        ("COLORTERM=truecolor", full),
        ("COLORTERM=truecolor STY=1.a", Color::Idx(234)),
    ] {
        let mut terminal = Terminal::run(&format!("{variables} exec $YHAT --theme dark severity"));
        let ground = terminal.sees("10 rows").parser.screen().cell(0, 0).unwrap().bgcolor();
        assert_eq!(ground, colour, "{variables}");
    }
}

#[test]
fn the_c_locale_gets_ascii_and_escapes_in_the_data_are_never_sent() {
    for locale in ["C", "C.UTF-8"] {
        let data = r"収量,g\n1,a\033]0;T\007\n2,b\n4,b\n";
        let mut terminal = Terminal::run(&format!("printf '{data}' | LC_ALL={locale} $YHAT -"));
        assert!(terminal.send("]").sees(r"a\x1b]0;T\x07").send("q").ends().success());
        assert!(!terminal.has_written("\x1b]0;T"));
        assert_eq!(terminal.bytes.is_ascii(), locale == "C");
    }
}

#[test]
fn a_slow_pipe_is_read_to_its_end() {
    let mut terminal = Terminal::run(r"(printf 'a,b\n1,2\n2,'; sleep 0.3; printf '4\n4,7\n') | $YHAT -");
    assert!(terminal.sees("3 rows").send("q").ends().success());
}

#[test]
fn the_workbench_is_refused_when_output_is_not_a_terminal() {
    let mut terminal = Terminal::run("exec $YHAT severity > out");
    assert_eq!(terminal.ends().exit_code(), 2);
    terminal.sees("needs a terminal");
}

#[test]
fn no_format_sends_escapes_in_the_data_to_a_terminal() {
    let data = r"y,g\033]0;T\007\n1,a\033]0;T\007\n2,b\302\2332J\n4,b\n";
    let line =
        format!("for f in text csv json markdown latex html; do printf '{data}' | $YHAT - 'head()' --format $f; done");
    let mut terminal = Terminal::run(&line);
    assert!(terminal.ends().success() && terminal.has_written(r#"1,"a\x1b]0;T\x07""#));
    assert!(!terminal.has_written("\x1b]") && !terminal.has_written("\u{9b}"));
}

#[test]
fn a_write_past_the_limit_on_files_is_an_error_in_the_workbench() {
    let mut terminal = Terminal::run("ulimit -f 100; exec $YHAT cars");
    terminal.send(":write(\"o.csv\", data = data.frame(x = 1:50000))\r").sees("File too large");
    assert!(terminal.send("\x03q").ends().success());
}

#[test]
fn an_interrupted_write_leaves_no_temporary_file() {
    for signal in [None, Some("TERM"), Some("HUP")] {
        let mut terminal = Terminal::run("exec $YHAT cars");
        terminal.send(&format!(":{LONG_WRITE}\r")).sees("writing the workbook");
        match signal {
            Some(signal) => terminal.signal(signal),
            None => terminal.send("\x03").sees("Stopped").send("q"),
        }
        .ends();
        assert!(temporary_files(terminal.folder.path()) == 0 && !terminal.folder.path().join("o.xlsx").exists());
    }
}

#[test]
fn in_gnu_screen_the_mouse_stays_off_and_a_copy_is_wrapped() {
    let mut terminal = Terminal::run("STY=1.a exec $YHAT -i mtcars 'mpg ~ wt'");
    assert!(terminal.sees("Residuals against fitted").send("Y").sees("Copied").send("q").ends().success());
    assert!(!terminal.has_written("\x1b[?1000h") && terminal.has_written("\x1bP\x1b]52;c;"));
}

#[test]
fn a_copy_reaches_a_tmux_that_has_no_w_flag_or_is_said_to_have_failed() {
    let copy_with = |tmux: &str| {
        let mut terminal = Terminal::run(&format!(
            "printf '#!/bin/sh\\n{tmux}\\n' > tmux; chmod +x tmux; export PATH=$PWD:$PATH TMUX=stub; {FITTED}"
        ));
        terminal.sees("Residuals against fitted").send("2Y");
        terminal
    };
    let mut old = copy_with("test $2 = - && cat > buffer");
    assert!(old.sees("Copied").has_written("\x1bPtmux;\x1b\x1b]52;c;"));
    assert!(std::fs::read_to_string(old.folder.path().join("buffer")).unwrap().contains("(Intercept)"));
    assert!(!copy_with("exit 1").sees("tmux did not take").has_written("Copied"));
}
