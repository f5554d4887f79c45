//! The real binary, through a pseudo-terminal.

use std::io::{Read, Write};
use std::num::NonZero;
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use tempfile::{TempDir, tempdir};
use vt100::{Color, MouseProtocolMode, Parser, Screen};

use crate::screen::aics;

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
        let pty = native_pty_system().openpty(PtySize { rows: 36, cols: 120, ..PtySize::default() }).unwrap();
        let (folder, mut command) = (tempdir().unwrap(), CommandBuilder::new("sh"));
        command.args(["-c", line]);
        command.cwd(folder.path());
        command.env("YHAT", env!("CARGO_BIN_EXE_yhat"));
        command.env("LC_ALL", "C.UTF-8");
        ["XDG_CONFIG_HOME", "XDG_STATE_HOME"].iter().for_each(|name| command.env(name, folder.path()));
        ["TMUX", "STY", "COLORTERM", "NO_COLOR"].iter().for_each(|name| command.env_remove(name));
        let (first_modes, child) = (modes(&*pty.master), pty.slave.spawn_command(command).unwrap());
        let ((sender, output), mut reader) = (mpsc::channel(), pty.master.try_clone_reader().unwrap());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = reader.read(&mut buffer)
                && sender.send(buffer[..count].to_vec()).is_ok()
            {}
        });
        let (keyboard, parser) = (pty.master.take_writer().unwrap(), Parser::new(cells(36), cells(120), 0));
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

fn cells(count: u16) -> NonZero<u16> {
    NonZero::new(count).unwrap()
}

fn modes(master: &dyn MasterPty) -> String {
    let modes = master.get_termios().unwrap();
    format!("{:?}", (modes.input_flags, modes.output_flags, modes.local_flags))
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
fn ctrl_z_gives_the_terminal_back_until_the_process_continues() {
    let mut terminal = Terminal::run("exec $YHAT severity");
    terminal.sees("10 rows").send("\x1a").until(is_restored);
    let pid = terminal.child.process_id().unwrap() as i32;
    // SAFETY: it only waits for a child of this test to stop, and is given nowhere to write.
    assert_eq!(unsafe { libc::waitpid(pid, std::ptr::null_mut(), libc::WUNTRACED) }, pid);
    assert_eq!(modes(&*terminal.master), terminal.first_modes);
    assert!(terminal.signal("CONT").sees("10 rows").send("y").sees("draft").send("q").ends().success());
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
fn true_colour_goes_only_to_a_terminal_that_shows_it() {
    for (variables, is_true) in [("", false), ("COLORTERM=truecolor", true), ("COLORTERM=truecolor STY=1.a", false)] {
        let mut terminal = Terminal::run(&format!("{variables} exec $YHAT --theme dark severity"));
        let ground = terminal.sees("10 rows").parser.screen().cell(0, 0).unwrap().bgcolor();
        assert_eq!(ground, if is_true { Color::Rgb(0x17, 0x1a, 0x21) } else { Color::Idx(234) });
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
