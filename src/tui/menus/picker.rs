//! The question that opens data. Its menu has the files, sessions, bundled datasets and folders that suit what is typed.

use crate::data::read::BUNDLED;
use crate::engine::is_session_name;
use crate::lang::Expr;
use crate::render::{Ink, Line};
use crate::tui::popups::Expects;
use crate::tui::popups::complete::{entries, located, split_path};
use crate::tui::state::State;
use crate::tui::workbench::{Ask, Item, Popup, Workbench};

/// Files of other names can be opened by typing their path.
const EXTENSIONS: &[&str] = &[
    "csv", "tsv", "tab", "txt", "dat", "gz", "bz2", "xz", "xlsx", "xlsm", "xls", "ods", "parquet", "arrow", "feather",
    "jsonl", "ndjson", "rds", "dta",
];

pub fn question(state: &State) -> Ask {
    let about = "type a name or a path; {older} and {newer} select, {submit} opens, {cancel} closes";
    let mut ask = Ask::new("open", state.phrase(about, Ink::Plain).to_string(), Expects::Path, |workbench, _| {
        workbench.choose(None)
    });
    ask.menu = Some(menu);
    ask
}

fn menu(typed: &str) -> Popup {
    let (folder, stem) = split_path(typed);
    let is_data =
        |name: &str| name.rsplit_once('.').is_some_and(|(_, end)| EXTENSIONS.contains(&end.to_lowercase().as_str()));
    let wanted = stem.to_lowercase();
    let suits = |name: &str| name.to_lowercase().contains(&wanted) && (!name.starts_with('.') || stem.starts_with('.'));
    let (folders, mut files): (Vec<String>, Vec<String>) =
        entries(folder).into_iter().filter(|name| suits(name)).partition(|name| name.ends_with('/'));
    files.retain(|name| is_data(name) || is_session_name(name) || name == stem);
    let files = files.iter().map(|name| (name.as_str(), file(folder, name)));
    let bundled = BUNDLED.iter().filter(|bundled| folder.is_empty() && suits(bundled.name)).map(|bundled| {
        let open = |workbench: &mut Workbench| {
            workbench.keep_dataset();
            workbench.run(Expr::call("dataset", [Expr::text(bundled.name)]));
        };
        (bundled.name, Item::new(Line::new(bundled.name, Ink::Plain), bundled.about, open))
    });
    let below = folders.iter().map(|name| (name.as_str(), format!("{folder}{name}")));
    let folders = below.chain("..".starts_with(stem).then(|| ("../", above(folder)))).map(|(name, path)| {
        let enter = move |workbench: &mut Workbench| workbench.ask(question(&workbench.state).holding(&path));
        (name, Item::new(Line::new(name, Ink::Label), "", enter))
    });
    let mut items: Vec<(&str, Item)> = files.chain(bundled).chain(folders).collect();
    items.sort_by_key(|(name, _)| (name.trim_end_matches('/') != stem, !name.to_lowercase().starts_with(&wanted)));
    // A huge folder is listed only in part, and trying a name that is not there says why.
    items.extend((items.is_empty()).then(|| (stem, file(folder, stem))));
    let title = format!("Open {}", if folder.is_empty() { "a file or an example" } else { folder });
    Popup::menu(title, items.into_iter().map(|(_, item)| item).collect())
}

fn file(folder: &str, name: &str) -> Item {
    let path = format!("{folder}{name}");
    let is_session = is_session_name(name);
    let remark = match located(&path).metadata() {
        Ok(_) if is_session => "a saved session".into(),
        Ok(file) => size(file.len()),
        Err(_) => "not found".into(),
    };
    Item::new(Line::new(name, Ink::Strong), remark, move |workbench| {
        if is_session {
            return workbench.open_session(&located(&path).to_string_lossy());
        }
        workbench.keep_dataset();
        workbench.answer(Expr::call("read", [Expr::text(&path)]), question(&workbench.state).holding(&path));
    })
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
