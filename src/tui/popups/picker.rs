//! The menu that opens data: the files, sessions and folders nearby, then the bundled datasets.

use std::path::Path;

use super::complete::entries;
use super::{Ask, Expects, Item, Popup};
use crate::data::read::BUNDLED;
use crate::engine::is_session_name;
use crate::lang::Expr;
use crate::render::{Ink, Line};
use crate::tui::workbench::Workbench;

/// Files of other names can be opened by typing their path.
const EXTENSIONS: [&str; 14] =
    ["csv", "tsv", "tab", "txt", "dat", "gz", "xlsx", "parquet", "arrow", "feather", "jsonl", "ndjson", "rds", "dta"];

/// `folder` is empty, or ends in a slash.
pub fn popup(folder: &str) -> Popup {
    let is_data =
        |name: &str| name.rsplit_once('.').is_some_and(|(_, end)| EXTENSIONS.contains(&end.to_lowercase().as_str()));
    let (folders, files): (Vec<String>, Vec<String>) =
        entries(folder).into_iter().filter(|name| !name.starts_with('.')).partition(|name| name.ends_with('/'));
    let files = files.iter().filter(|name| is_data(name) || is_session_name(name)).map(|name| {
        let path = format!("{folder}{name}");
        let size = Path::new(&path).metadata().map(|file| size(file.len())).unwrap_or_default();
        let label = Line::new(name, Ink::Strong);
        match is_session_name(name) {
            true => Item::new(label, "a saved session", move |workbench| workbench.open_session(&path)),
            false => Item::new(label, size, move |workbench| open(workbench, read(&path))),
        }
    });
    let bundled = BUNDLED.iter().filter(|_| folder.is_empty()).map(|bundled| {
        let open = |workbench: &mut Workbench| open(workbench, Expr::call("dataset", [Expr::text(bundled.name)]));
        Item::new(Line::new(bundled.name, Ink::Plain), bundled.about, open)
    });
    let below = folders.iter().map(|name| (name.as_str(), format!("{folder}{name}")));
    let folders = below.chain([("../", above(folder))]).map(|(name, path)| {
        Item::new(Line::new(name, Ink::Label), "", move |workbench| workbench.popup = Some(popup(&path)))
    });
    let start = folder.to_owned();
    let typed =
        Item::new(Line::new("type a path…", Ink::Label), "", move |workbench| workbench.ask(path().holding(&start)));
    let items = files.chain(bundled).chain(folders).chain([typed]).collect();
    Popup::menu(format!("Open {}", if folder.is_empty() { "a file or an example" } else { folder }), items)
}

fn open(workbench: &mut Workbench, statement: Expr) {
    workbench.keep_dataset();
    workbench.run(statement);
}

fn path() -> Ask {
    Ask::new("open", "the path of a data file or a saved session", Expects::Path, |workbench, ask| {
        if is_session_name(ask.typed()) {
            return workbench.open_session(ask.typed());
        }
        workbench.keep_dataset();
        workbench.answer(read(ask.typed()), ask)
    })
}

fn read(path: &str) -> Expr {
    Expr::call("read", [Expr::text(path)])
}

fn above(folder: &str) -> String {
    let path = folder.trim_end_matches('/');
    match path.rsplit('/').next() {
        Some("" | "..") | None => format!("{folder}../"),
        Some(last) => path[..path.len() - last.len()].into(),
    }
}

fn size(bytes: u64) -> String {
    let units = [("GB", 1e9), ("MB", 1e6), ("kB", 1e3)];
    let unit = units.into_iter().find(|(_, size)| bytes as f64 >= *size);
    unit.map_or(format!("{bytes} bytes"), |(name, size)| format!("{:.1} {name}", bytes as f64 / size))
}
