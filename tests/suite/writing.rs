//! What writing does to the file that it replaces, and what a failure or a signal leaves behind.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::tempdir;

use crate::support::{Session, binary, has_note};

pub const LONG_WRITE: &str = r#"write("o.xlsx", data = data.frame(x = sqrt(1:1e6), y = log(1:1e6), z = 1:1e6))"#;

fn overwrite(path: &Path) {
    Session::after(&["data.frame(x = 1:2)", &format!("write({path:?}, overwrite = TRUE)")]);
    assert_eq!(fs::read_to_string(path).unwrap(), "x\n1\n2\n");
}

pub fn temporary_files(folder: &Path) -> usize {
    let names = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name());
    names.filter(|name| name.to_string_lossy().starts_with(".yhat")).count()
}

fn is_root(own_folder: &Path) -> bool {
    fs::metadata(own_folder).unwrap().uid() == 0
}

#[test]
fn an_overwritten_file_keeps_its_mode_group_and_links() {
    let folder = tempdir().unwrap();
    let [file, link, twin, dangling] = ["a.csv", "b.csv", "c.csv", "d.csv"].map(|name| folder.path().join(name));
    fs::write(&file, "old").unwrap();
    if is_root(folder.path()) {
        chown(&file, Some(4001), Some(4002)).unwrap();
    }
    fs::set_permissions(&file, Permissions::from_mode(0o666)).unwrap();
    let access = || fs::metadata(&file).map(|facts| (facts.mode(), facts.uid(), facts.gid())).unwrap();
    let before = access();
    symlink("a.csv", &link).unwrap();
    overwrite(&link);
    assert!(link.is_symlink() && access() == before);

    fs::hard_link(&file, &twin).unwrap();
    for old in ["", "a longer text than the new one"] {
        fs::write(&file, old).unwrap();
        overwrite(&twin);
        assert_eq!(fs::read(&file).unwrap(), fs::read(&twin).unwrap());
    }

    symlink("new.csv", &dangling).unwrap();
    overwrite(&dangling);
    assert!(dangling.is_symlink() && temporary_files(folder.path()) == 0);
}

#[test]
fn a_file_that_the_user_may_not_write_is_not_replaced() {
    let folder = tempdir().unwrap();
    let file = folder.path().join("a.csv");
    fs::write(&file, "old").unwrap();
    // The group may write it, but not its owner, nor a stranger.
    fs::set_permissions(&file, Permissions::from_mode(0o464)).unwrap();
    fs::set_permissions(folder.path(), Permissions::from_mode(0o777)).unwrap();
    let mut command = binary(folder.path());
    if is_root(folder.path()) {
        command.uid(4001).gid(4001);
    }
    // A stranger may be kept from the folder that holds the binary.
    let Ok(output) = command.args(["cars", "write(\"a.csv\", overwrite = TRUE)"]).output() else { return };
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write a.csv: Permission denied"));
    assert_eq!(fs::read_to_string(file).unwrap(), "old");
}

#[test]
fn a_signal_leaves_no_temporary_file() {
    for (name, number) in [("INT", libc::SIGINT), ("TERM", libc::SIGTERM), ("HUP", libc::SIGHUP)] {
        let folder = tempdir().unwrap();
        let mut command = binary(folder.path());
        // SAFETY: `signal` may be called between fork and exec. Whatever runs the tests may ignore the signal.
        unsafe {
            command.pre_exec(move || {
                libc::signal(number, libc::SIG_DFL);
                Ok(())
            })
        };
        let mut child = command.args(["cars", LONG_WRITE]).stdout(Stdio::null()).spawn().unwrap();
        while temporary_files(folder.path()) == 0 {
            assert!(child.try_wait().unwrap().is_none());
        }
        Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]).status().unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(number));
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }
}

#[test]
fn a_failed_write_names_the_file_and_the_cause_in_every_format() {
    let rows = "data.frame(x = sqrt(1:5000))";
    let writes = ["csv", "tsv", "xlsx", "parquet"].map(|format| ("write(", format));
    let exports = ["xlsx", "json", "html", "md", "tex", "txt"].map(|format| ("export(use(), ", format));
    for (verb, format) in writes.into_iter().chain(exports).chain([("export(hist(x), ", "png")]) {
        let folder = tempdir().unwrap();
        let name = format!("o.{format}");
        fs::write(folder.path().join(&name), "old").unwrap();
        let line = format!("ulimit -f 8; exec \"$0\" cars '{rows}' '{verb}\"{name}\", overwrite = TRUE)'");
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &line, env!("CARGO_BIN_EXE_yhat")])
            .current_dir(&folder)
            .env("XDG_CONFIG_HOME", folder.path());
        let output = shell.output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{name}: {message}");
        assert!(message.starts_with(&format!("error: cannot write {name}: File too large")), "{message}");
        assert_eq!(fs::read_to_string(folder.path().join(name)).unwrap(), "old");
        assert_eq!(temporary_files(folder.path()), 0);
    }
}

#[test]
fn text_that_a_spreadsheet_would_calculate_gets_an_apostrophe_and_reads_back_without() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("d.csv");
    let texts = r#"c("+A1", "-A1", "@A1", "=A1", "-N", "'=A1", "+/-", "-2.5", "'tis")"#;
    let mut session = Session::after(&[&format!("data.frame(`-x` = -(1:9), label = {texts})")]);
    let saved = session.run("head(10)")["tables"].clone();
    let report = session.run(&format!("write({path:?})"));
    assert!(has_note(&report, "apostrophes") && !has_note(&report, "reads_back_changed"));
    let expected = "'-x,label\n-1,'+A1\n-2,'-A1\n-3,'@A1\n-4,'=A1\n-5,'-N\n-6,''=A1\n-7,+/-\n-8,-2.5\n-9,'tis\n";
    assert_eq!(fs::read_to_string(&path).unwrap(), expected);
    assert_eq!(Session::after(&[&format!("read({path:?})")]).run("head(10)")["tables"], saved);
}
