//! Lines of text whose parts say what they are; a theme decides how each looks.

/// Which characters the terminal can show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Charset {
    Unicode,
    Ascii,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ink {
    #[default]
    Plain,
    Title,
    /// Column headings, axis labels and the labels of stats.
    Label,
    /// Rules, axes, guides and missing values.
    Faint,
    /// What stands out in a result, such as a small p-value.
    Strong,
    /// Statements, names of models, keys.
    Accent,
    Warning,
    Error,
    Data,
    Fit,
    Band,
    /// An extreme point and its row number.
    Extreme,
    /// One of several groups; themes cycle through their colours.
    Series(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub text: String,
    pub ink: Ink,
}

/// Safe to print: it holds no control characters.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    pub runs: Vec<Run>,
}
