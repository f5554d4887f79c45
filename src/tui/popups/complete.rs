//! What may come next in a half-typed statement or path.

use std::path::{Path, PathBuf};

use crate::data::eval::function_names;
use crate::data::read::BUNDLED;
use crate::engine::{Object, Param, RESULT_FUNCTIONS, Takes, Verb, Workspace, find_verb, verbs};
use crate::lang::{Token, TokenKind, quote_name, quote_text, tokens};
use crate::render::{Ink, Line};

/// A folder is listed between two keys, so a huge one is listed in part.
const MOST_ENTRIES: usize = 5_000;

#[derive(Clone, Default)]
pub struct Completion {
    /// Where the word begins that a choice replaces.
    pub start: usize,
    pub choices: Vec<String>,
    /// The signature of the verb that the cursor is in.
    pub signature: Option<Line>,
}

/// A name as it is matched, and as it is put in.
type Offer = (String, String);

/// A bracket that is still open.
#[derive(Default)]
struct Open {
    verb: Option<&'static Verb>,
    /// How many arguments without a name have gone before.
    position: usize,
    /// The name of the argument being typed.
    named: Option<String>,
}

/// `lead` is the statement up to the cursor.
pub fn statement(lead: &str, workspace: &Workspace) -> Completion {
    let mut before = tokens(lead);
    let is_word = |token: &mut Token| {
        matches!(token.kind, TokenKind::Name(_) | TokenKind::Unclosed(..)) && token.span.end == lead.len()
    };
    let (start, word, is_text) = match before.pop_if(is_word) {
        Some(Token { kind: TokenKind::Unclosed(mark, word), span }) => (span.start, word, mark != '`'),
        Some(Token { span, .. }) => (span.start, lead[span.start..].into(), false),
        None => (lead.len(), String::new(), false),
    };
    let open = open_brackets(&before);
    let call = open.iter().rev().find_map(|open| Some((open.verb?, param(open))));
    let verb = call.map(|call| call.0);
    let param = call.and_then(|call| call.1);
    let takes_path = |verb: &Verb| verb.params().any(|param| param.takes == Takes::Path);
    let mut offers = match (&before[..], param.map(|param| param.takes)) {
        ([.., Token { kind: TokenKind::Name(whole), .. }, Token { kind: TokenKind::Dollar, .. }], _) => {
            parts(whole, workspace)
        }
        (_, Some(Takes::Path)) => quoted_paths(&word),
        (_, Some(Takes::Report | Takes::Data)) if is_text && verb.is_some_and(takes_path) => quoted_paths(&word),
        (_, takes) => values(takes, verb, workspace),
    };
    let starts_argument = matches!(before.last().map(|token| &token.kind), Some(TokenKind::Open | TokenKind::Comma));
    let names = open.last().and_then(|open| open.verb).filter(|_| starts_argument).into_iter().flat_map(Verb::params);
    offers.extend(
        names.filter(|param| param.name != "...").map(|param| (param.name.into(), format!("{} = ", param.name))),
    );

    let word = word.to_lowercase();
    let suits = |(name, text): &Offer| name.to_lowercase().starts_with(&word) && (!is_text || text.starts_with('"'));
    let choices = offers.into_iter().filter(suits).map(|(_, text)| text).collect();
    Completion { start, choices, signature: verb.map(|verb| signature(verb, param)) }
}

fn open_brackets(tokens: &[Token]) -> Vec<Open> {
    let mut open = Vec::<Open>::new();
    let mut name = None::<&str>;
    for token in tokens {
        match (&token.kind, open.last_mut()) {
            (TokenKind::Open, _) => open.push(Open { verb: name.and_then(find_verb), ..Open::default() }),
            (TokenKind::Close, _) => drop(open.pop()),
            (TokenKind::Comma, Some(open)) => open.position += usize::from(open.named.take().is_none()),
            (TokenKind::Equals, Some(open)) => open.named = name.map(String::from),
            _ => {}
        }
        name = if let TokenKind::Name(name) = &token.kind { Some(name) } else { None };
    }
    open
}

fn param(open: &Open) -> Option<&'static Param> {
    let verb = open.verb?;
    let rest = verb.params().position(|param| param.name == "...");
    match &open.named {
        Some(name) => verb.params().find(|param| param.name == name).or_else(|| verb.params().nth(rest?)),
        None => verb.params().nth(rest.map_or(open.position, |rest| rest.min(open.position))),
    }
}

fn values(takes: Option<Takes>, verb: Option<&Verb>, workspace: &Workspace) -> Vec<Offer> {
    let name = |name: &str| (name.to_owned(), quote_name(name));
    let text = |text: &str| (text.to_owned(), quote_text(text));
    let call = |name: &str| (name.to_owned(), format!("{name}("));
    let stored = |keep: fn(&Object) -> bool| {
        workspace.items().filter(move |(_, item)| keep(&item.object)).map(|item| name(item.0))
    };
    let verb_calls = || verbs().map(|verb| call(verb.name));
    let columns = workspace.data().into_iter().flat_map(|data| data.names()).map(name);
    let expression = columns.chain(function_names().chain(RESULT_FUNCTIONS).map(call));
    match (takes, verb.map(|verb| verb.name)) {
        (Some(Takes::Model), _) => stored(|object| matches!(object, Object::Model(_))).collect(),
        (Some(Takes::Data), _) => {
            stored(|object| matches!(object, Object::Data(_))).chain([call("data.frame")]).collect()
        }
        (Some(Takes::Report), _) => stored(|_| true).chain(verb_calls()).collect(),
        (Some(Takes::Flag), _) => ["TRUE", "FALSE"].map(|word| (word.into(), word.into())).into(),
        (Some(Takes::Choice(choices)), _) => choices
            .iter()
            .map(|&choice| if choice.parse::<f64>().is_ok() { (choice.into(), choice.into()) } else { text(choice) })
            .collect(),
        (Some(Takes::Name), Some("dataset")) => BUNDLED.iter().map(|bundled| text(bundled.name)).collect(),
        (Some(Takes::Name), Some("help")) => verbs().map(|verb| name(verb.name)).collect(),
        (Some(Takes::Name), _) => stored(|_| true).collect(),
        (_, Some(_)) => expression.chain(stored(|_| true)).collect(),
        (_, None) => verb_calls().chain(stored(|_| true)).chain(expression).collect(),
    }
}

/// What may follow `whole$`.
fn parts(whole: &str, workspace: &Workspace) -> Vec<Offer> {
    let Some(item) = workspace.get(whole) else { return Vec::new() };
    let columns = if let Object::Data(data) = &item.object { data.names().collect() } else { Vec::new() };
    let parts = item.report.stats.iter().map(|stat| stat.name).chain(item.report.tables.iter().map(|table| table.name));
    columns.into_iter().chain(parts).map(|name| (name.into(), quote_name(name))).collect()
}

/// A folder's quotes stay open, for the path goes on.
fn quoted_paths(start: &str) -> Vec<Offer> {
    let quoted = |path: String| {
        let mut text = quote_text(&path);
        text.truncate(text.len() - usize::from(path.ends_with('/')));
        (path, text)
    };
    paths(start).into_iter().map(quoted).collect()
}

/// The paths that begin with `start`. Hidden files are offered only after a dot.
pub fn paths(start: &str) -> Vec<String> {
    let (folder, stem) = split_path(start);
    let suits = |name: &String| name.starts_with(stem) && !(stem.is_empty() && name.starts_with('.'));
    entries(folder).into_iter().filter(suits).map(|name| format!("{folder}{name}")).collect()
}

/// The folder, which is empty or ends in a slash, and what follows it.
pub fn split_path(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

/// The path with the home folder in place of `~`.
pub fn located(path: &str) -> PathBuf {
    path.strip_prefix("~/").zip(std::env::home_dir()).map_or(path.into(), |(rest, home)| home.join(rest))
}

/// The names in a folder, in order, with a slash after those that are folders.
pub fn entries(folder: &str) -> Vec<String> {
    let name = |entry: std::fs::DirEntry| {
        let is_folder =
            entry.file_type().is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()));
        Some(entry.file_name().into_string().ok()? + if is_folder { "/" } else { "" })
    };
    let mut names: Vec<String> = Path::new(".")
        .join(located(folder))
        .read_dir()
        .into_iter()
        .flatten()
        .take(MOST_ENTRIES)
        .flatten()
        .filter_map(name)
        .collect();
    names.sort_by_cached_key(|name| name.to_lowercase());
    names
}

/// `lm(formula, data, ...)`, with the argument being typed picked out and explained.
fn signature(verb: &Verb, current: Option<&Param>) -> Line {
    let mut line = Line::new(verb.name, Ink::Label).with("(", Ink::Faint);
    for (index, param) in verb.params().enumerate() {
        line.push(if index == 0 { "" } else { ", " }, Ink::Faint);
        line.push(
            param.name,
            if current.is_some_and(|current| current.name == param.name) { Ink::Accent } else { Ink::Faint },
        );
    }
    line.with(")  ", Ink::Faint).with(current.map_or(verb.about, |param| param.about), Ink::Plain)
}
