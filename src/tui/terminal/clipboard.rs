//! Copies text to the clipboard of the machine that the user sits at.

use std::io::{self, Write, stdout};
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};

/// By OSC 52, which travels over SSH. tmux drops that by default, so it is also asked directly.
pub fn copy(text: String) -> io::Result<()> {
    write!(stdout(), "\x1b]52;c;{}\x07", BASE64_STANDARD.encode(&text))?;
    if std::env::var_os("TMUX").is_some() {
        std::thread::Builder::new().spawn(move || through_tmux(&text))?;
    }
    stdout().flush()
}

fn through_tmux(text: &str) -> io::Result<()> {
    let mut command = Command::new("tmux");
    command.args(["load-buffer", "-w", "-"]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut tmux = command.spawn()?;
    let written = tmux.stdin.take().map_or(Ok(()), |mut input| input.write_all(text.as_bytes()));
    tmux.wait().and(written)
}
