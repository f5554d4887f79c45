//! The keymap and the themes: the built-in `config.toml`, and the user's on top of it.

mod action;
mod depth;
mod key;
mod keymap;
mod theme;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;

pub use action::{Action, Context, Wait};
pub use depth::Depth;
pub use key::Key;
pub use keymap::Keymap;
pub use theme::{Element, Theme};

use crate::error::{Error, Result, Span};

const BUILT_IN: &str = include_str!("../../config.toml");

#[derive(Clone, Default)]
pub struct Config {
    pub theme: Theme,
    pub keymap: Keymap,
    pub mouse: bool,
}

/// A table whose names and values remember where they were written.
type Entries<T = Spanned<String>> = BTreeMap<Spanned<String>, T>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    theme: Option<Spanned<String>>,
    mouse: Option<bool>,
    style: Entries,
    keys: Entries<Entries>,
}

impl Config {
    /// `path` and `theme` are those of the command line.
    pub fn load(path: Option<&Path>, theme: Option<&str>) -> Result<Config> {
        // By the convention of no-color.org, a flag overrides NO_COLOR.
        let colourless = theme.is_none() && std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        // crossterm heeds NO_COLOR itself, flag or no flag, and wipes out emphasis wherever it would set a colour.
        crossterm::style::force_color_output(true);
        let theme = theme.or(colourless.then_some("mono"));
        let mut config = Config::default();
        config.theme.depth = Depth::of_terminal();
        config.apply(BUILT_IN, theme)?;
        if let Some(path) = path.map(PathBuf::from).or_else(users_file) {
            let text = std::fs::read_to_string(&path).map_err(|error| Error::from(error).within(path.display()))?;
            config.apply(&text, theme).map_err(|error| blame(error, &path, &text))?;
        }
        if colourless {
            config.theme.drop_colours();
        }
        Ok(config)
    }

    pub fn built_in() -> Result<Config> {
        let mut config = Config::default();
        config.apply(BUILT_IN, None)?;
        Ok(config)
    }

    /// Changes what `text` names. `theme` takes the place of the theme that it picks.
    fn apply(&mut self, text: &str, theme: Option<&str>) -> Result<()> {
        let file: File = parse(text)?;
        let named = |name: &str| Theme::named(name, self.theme.depth);
        let own = file.theme.map(|name| read(&name, named)).transpose()?;
        if let Some(theme) = theme.map(named).transpose()?.or(own) {
            self.theme = theme;
        }
        self.mouse = file.mouse.unwrap_or(self.mouse);
        self.theme.apply(&file.style)?;
        self.keymap.apply(&file.keys)
    }
}

fn users_file() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.config_dir().join("yhat/config.toml")).filter(|path| path.exists())
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let place = error.span().map(|span| Span { start: span.start, end: span.end });
        Error { place, ..Error::new(error.message()) }
    })
}

/// Reads a name or a value, and places any error at it.
fn read<T>(entry: &Spanned<String>, read: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    read(entry.get_ref()).map_err(|error| error.at(Span { start: entry.span().start, end: entry.span().end }))
}

/// The thing called `name` among the `known` ones.
fn look_up<'a, T>(what: &str, name: &str, known: impl IntoIterator<Item = (&'a str, T)> + Clone) -> Result<T> {
    let found = known.clone().into_iter().find(|(known, _)| *known == name).map(|(_, thing)| thing);
    found.ok_or_else(|| Error::unknown(what, name, known.into_iter().map(|(name, _)| name)))
}

fn blame(error: Error, path: &Path, text: &str) -> Error {
    let line = |place: Span| 1 + text.bytes().take(place.start).filter(|&byte| byte == b'\n').count();
    let line = error.place.map(|place| format!(", line {}", line(place))).unwrap_or_default();
    Error { place: None, ..error }.within(format_args!("{}{line}", path.display()))
}
