//! The workbench through a pseudo-terminal: how soon a key is answered, when the view is whole, and how much is written.

use std::io::{Read, Write};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use portable_pty::{CommandBuilder, PtySize, native_pty_system};

use crate::data::{Files, Recipe};
use crate::process::binary;

/// Work in progress redraws more often than this, so a screen that is silent for so long is finished.
const QUIET: Duration = Duration::from_millis(400);
/// No pane has more, so stepping so often passes every view.
const VIEWS: usize = 10;

struct Workbench {
    keyboard: Box<dyn Write + Send>,
    output: Receiver<(Instant, usize)>,
}

/// Milliseconds to the first and to the last byte, and the bytes.
type Answer = [f64; 3];

impl Workbench {
    fn press(&mut self, keys: &str, quiet: Duration) -> Answer {
        let began = Instant::now();
        self.keyboard.write_all(keys.as_bytes()).expect("the workbench listens");
        let writes: Vec<(Instant, usize)> = std::iter::from_fn(|| self.output.recv_timeout(quiet).ok()).collect();
        let after = |write: Option<&(Instant, usize)>| write.map_or(0.0, |write| 1e3 * (write.0 - began).as_secs_f64());
        [after(writes.first()), after(writes.last()), writes.iter().map(|write| write.1 as f64).sum()]
    }

    /// The worst of each figure over some presses.
    fn worst<'a>(&mut self, keys: impl IntoIterator<Item = &'a str>) -> Answer {
        let answers = keys.into_iter().map(|keys| self.press(keys, QUIET));
        answers.fold([0.0; 3], |worst, answer| std::array::from_fn(|k| worst[k].max(answer[k])))
    }

    /// The slowest first byte for keys that are pressed while a statement runs, and then that of Esc.
    fn during(&mut self, statement: &str) -> [Answer; 2] {
        self.press(&format!(":{statement}"), QUIET);
        let mut tap = |key: &str| {
            std::thread::sleep(Duration::from_millis(20));
            self.output.try_iter().count();
            self.press(key, Duration::from_millis(50))[0]
        };
        let moves = ["\r", "j", "k", "j", "k", "j", "k"].map(&mut tap).into_iter().fold(0.0, f64::max);
        [[moves, f64::NAN, f64::NAN], self.press("\x1b", QUIET)]
    }
}

pub fn report(files: &Files) {
    println!("\n{:<28}{:>9}{:>11}{:>11}{:>9}", "keys, the worst of", "rows", "first ms", "whole ms", "bytes");
    for rows in [1_000, 100_000, 1_000_000] {
        let size = PtySize { rows: 48, cols: 160, ..PtySize::default() };
        let pty = native_pty_system().openpty(size).expect("a terminal");
        let mut command = CommandBuilder::new(binary());
        command.arg("--no-journal");
        command.arg(files.get(&Recipe::new("tall", rows), "csv"));
        command.env("LC_ALL", "C.UTF-8");
        let mut child = pty.slave.spawn_command(command).expect("the binary runs");
        let mut reader = pty.master.try_clone_reader().expect("its output");
        let (sender, output) = channel();
        std::thread::spawn(move || {
            let mut buffer = [0; 1 << 16];
            while let Ok(count @ 1..) = reader.read(&mut buffer)
                && sender.send((Instant::now(), count)).is_ok()
            {}
        });
        let mut screen = Workbench { keyboard: pty.master.take_writer().expect("its keyboard"), output };
        let show = |what: &str, [first, whole, bytes]: Answer| {
            println!("{what:<28}{rows:>9}{first:>11.1}{whole:>11.1}{bytes:>9.0}")
        };
        show("opening", screen.worst([""]));
        show("idling", screen.worst([""]));
        screen.worst(["yG"]);
        show("moving a row", screen.worst(["k", "k", "j", "j"]));
        screen.worst(["x", "k"]);
        show("toggling a predictor", screen.worst(["x"; 5]));
        screen.worst(["\r"]);
        for (key, pane) in [("2", "Model"), ("3", "Diagnostics"), ("4", "Comparison"), ("1", "Dataset")] {
            show(&format!("the views of {pane}"), screen.worst([key].into_iter().chain(["]"; VIEWS])));
        }
        let [moves, escape] = screen.during("stability(step(lm(y ~ x1 * x2 * x3 * g)), resamples = 10000)");
        show("moving during a search", moves);
        show("stopping it", escape);
        screen.worst(["q", "q"]);
        child.wait().expect("the workbench ends");
    }
}
