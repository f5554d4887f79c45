//! Copies text to the clipboard of the machine that the user sits at.

use std::io::{self, Write, stdout};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::error;
use crate::error::Result;

/// GNU screen prints the rest of a longer sequence as text.
const LONGEST_IN_SCREEN: usize = 76;
/// tmux answers in milliseconds, and keys wait meanwhile.
const PATIENCE: Duration = Duration::from_secs(2);

/// Copies by OSC 52, which travels over SSH. tmux drops that sequence by default, so tmux is also asked directly.
pub fn copy(text: String) -> Result<()> {
    let sequence = format!("\x1b]52;c;{}\x07", BASE64_STANDARD.encode(&text));
    let mut out = stdout().lock();
    if is_in_gnu_screen() {
        for part in sequence.as_bytes().chunks(LONGEST_IN_SCREEN) {
            out.write_all(&[b"\x1bP", part, b"\x1b\\"].concat())?;
        }
    } else {
        out.write_all(sequence.as_bytes())?;
    }
    out.flush()?;
    if std::env::var_os("TMUX").is_none() {
        return Ok(());
    }
    let (sender, answer) = mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(through_tmux(&text)))?;
    match answer.recv_timeout(PATIENCE) {
        Ok(Some(Reached::Clipboard)) => Ok(()),
        // A tmux that is too old for -w passes on whatever is wrapped for it.
        Ok(Some(Reached::Buffer)) => {
            write!(out, "\x1bPtmux;\x1b{sequence}\x1b\\")?;
            Ok(out.flush()?)
        }
        Ok(None) | Err(_) => Err(error!("tmux did not take the text").hint("write the view to a file instead")),
    }
}

enum Reached {
    Clipboard,
    /// Only tmux's own paste buffer.
    Buffer,
}

/// `-w`, which sends the buffer on to the clipboard, came with tmux 3.2.
fn through_tmux(text: &str) -> Option<Reached> {
    let loads = |flags| load_buffer(flags, text).unwrap_or(false);
    if loads(&["-w"]) { Some(Reached::Clipboard) } else { loads(&[]).then_some(Reached::Buffer) }
}

fn load_buffer(flags: &[&str], text: &str) -> io::Result<bool> {
    let mut command = Command::new("tmux");
    command.arg("load-buffer").args(flags).arg("-").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut tmux = command.spawn()?;
    let written = tmux.stdin.take().map_or(Ok(()), |mut input| input.write_all(text.as_bytes()));
    Ok(tmux.wait()?.success() && written.is_ok())
}

/// Over SSH only `TERM` tells, and a `TERM` of plain `screen` may as well be tmux's, which `TMUX` then shows.
pub(super) fn is_in_gnu_screen() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    is_set("STY") || (!is_set("TMUX") && std::env::var("TERM").is_ok_and(|name| name.starts_with("screen")))
}
