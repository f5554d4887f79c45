//! The keymap and the themes.

use std::path::Path;

use crate::error::Result;
use crate::render::Line;

#[derive(Clone)]
pub struct Config {
    pub theme: Theme,
}

#[derive(Clone)]
pub struct Theme;

impl Config {
    pub fn load(_path: Option<&Path>, _theme: Option<&str>) -> Result<Config> {
        Ok(Config { theme: Theme })
    }
}

impl Theme {
    pub fn ansi(&self, line: &Line) -> String {
        line.to_string()
    }
}
