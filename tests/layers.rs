//! Imports run one way, and each large library has one user.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

const FLOOR: [&str; 6] = ["report", "lang", "num", "progress", "error", "bail"];

/// Each layer, with what it may import beyond the floor.
const LAYERS: &[(&str, &[&str])] = &[
    ("cli", &["tui", "config", "engine", "render", "analysis", "model", "design", "geo", "data"]),
    ("tui", &["config", "engine", "render", "analysis", "model", "design", "geo", "data"]),
    ("config", &["render"]),
    ("engine", &["render", "analysis", "model", "design", "geo", "data"]),
    ("analysis", &["model", "design", "geo", "data"]),
    ("model", &["design", "geo", "data"]),
    ("design", &["data"]),
];

const LIBRARY_USERS: [(&str, &str); 3] = [("polars", "data"), ("ratatui", "tui"), ("textplots", "render")];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

/// The first name of each path under `crate::`, also inside braces.
fn imports(code: &str) -> Vec<&str> {
    fn first_name(path: &str) -> &str {
        path.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
    }
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list[..list.find('}').unwrap()].split(',').collect(),
        None => vec![rest],
    });
    paths.map(first_name).filter(|name| !name.is_empty()).collect()
}

#[test]
fn imports_run_one_way() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut faults = Vec::new();
    for path in sources(&root) {
        let relative = path.strip_prefix(&root).unwrap().with_extension("");
        let layer = relative.iter().next().unwrap().to_str().unwrap();
        let below = LAYERS.iter().find(|(name, _)| *name == layer).map_or(&[][..], |(_, below)| below);
        let code = fs::read_to_string(&path).unwrap();
        let forbidden =
            imports(&code).into_iter().filter(|name| *name != layer && !below.contains(name) && !FLOOR.contains(name));
        let borrowed =
            LIBRARY_USERS.iter().filter(|(name, user)| layer != *user && code.contains(&format!("{name}::")));
        faults.extend(
            forbidden
                .chain(borrowed.map(|(name, _)| *name))
                .map(|name| format!("{} imports {name}", relative.display())),
        );
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

/// The folders whose files must not import each other in a circle.
const WITHOUT_CIRCLES: &[&str] = &["engine", "data/read", "tui"];

/// The names on the way from the root of the crate.
type ModulePath = Vec<String>;

#[derive(Default)]
struct Module {
    /// Each path that the code mentions, as it is written.
    paths: Vec<ModulePath>,
    /// The path behind each name that a `use` brings in, which other modules may take from here.
    uses: BTreeMap<String, ModulePath>,
    /// Whether the file holds more than `mod` and `use`.
    has_code: bool,
}

/// Words, `::` and single marks, without comments and without the unit tests.
fn tokens(code: &str) -> Vec<String> {
    let code = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let mut tokens: Vec<String> = Vec::new();
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut previous = ' ';
    for c in code.lines().filter(|line| !line.trim_start().starts_with("//")).flat_map(|line| line.chars().chain([' ']))
    {
        if (is_in_word(previous) && is_in_word(c)) || (previous == ':' && c == ':') {
            tokens.last_mut().unwrap().push(c);
        } else if !c.is_whitespace() {
            tokens.push(c.into());
        }
        previous = c;
    }
    tokens
}

/// Takes one path off the front of `tokens`, and gives it with its braces multiplied out, each under its local name.
fn take_paths(tokens: &mut &[String], mut start: ModulePath) -> Vec<(String, ModulePath)> {
    let next = |tokens: &mut &[String]| tokens.split_off_first().cloned().unwrap_or_default();
    let is_next = |tokens: &[String], token: &str| tokens.first().is_some_and(|first| first == token);
    loop {
        let token = next(tokens);
        if token == "{" {
            let mut paths = Vec::new();
            while !is_next(tokens, "}") {
                paths.extend(take_paths(tokens, start.clone()));
                if is_next(tokens, ",") {
                    next(tokens);
                }
            }
            next(tokens);
            return paths;
        }
        if token != "self" {
            start.push(token);
        }
        if is_next(tokens, "as") {
            next(tokens);
            return vec![(next(tokens), start)];
        }
        if !is_next(tokens, "::") {
            return vec![(start.last().cloned().unwrap_or_default(), start)];
        }
        next(tokens);
    }
}

impl Module {
    fn read(code: &str) -> Module {
        let all = tokens(code);
        let has_code = all.iter().any(|token| ["fn", "struct", "enum", "const", "static", "type"].contains(&&**token));
        let mut module = Module { has_code, ..Module::default() };
        let mut tokens = &all[..];
        while let [first, second, ..] = tokens {
            if first == "use" && second != "<" {
                tokens = &tokens[1..];
                let paths = take_paths(&mut tokens, Vec::new());
                module.paths.extend(paths.iter().map(|(_, path)| path.clone()));
                module.uses.extend(paths);
            } else if first == "in" && second == "crate" {
                // `pub(in crate::engine)` imports nothing.
                tokens = &tokens[tokens.iter().position(|token| token == ")").unwrap()..];
            } else if second == "::" {
                module.paths.extend(take_paths(&mut tokens, Vec::new()).into_iter().map(|(_, path)| path));
            } else {
                tokens = &tokens[1..];
            }
        }
        module
    }
}

struct Crate(BTreeMap<ModulePath, Module>);

impl Crate {
    fn read() -> Crate {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let module = |file: PathBuf| {
            let relative = file.strip_prefix(&root).unwrap().with_extension("");
            let names = relative.iter().map(|name| name.to_str().unwrap().to_owned());
            let path = names.filter(|name| name != "mod" && name != "lib").collect();
            (path, Module::read(&fs::read_to_string(&file).unwrap()))
        };
        Crate(sources(&root).into_iter().map(module).collect())
    }

    /// The module that defines what `path` means in the module `within`.
    fn resolve(&self, within: &[String], path: &[String]) -> ModulePath {
        let Some((first, rest)) = path.split_first() else { return within.to_vec() };
        let child = [within, std::slice::from_ref(first)].concat();
        match (first.as_str(), self.0[within].uses.get(first)) {
            ("crate", _) => self.resolve(&[], rest),
            ("super", _) => self.resolve(&within[..within.len() - 1], rest),
            // A function may share its name with a child module, and then nothing follows that name.
            (_, Some(used)) if used[0] != *first && (rest.is_empty() || !self.0.contains_key(&child)) => {
                self.resolve(within, &[used, rest].concat())
            }
            (_, Some(used)) if rest.is_empty() && self.0.contains_key(&child) => self.resolve(&child, &used[1..]),
            _ if self.0.contains_key(&child) => self.resolve(&child, rest),
            _ => within.to_vec(),
        }
    }

    /// What each module in `folder` imports from the others. A parent with no code of its own imports nothing.
    fn imports_within(&self, folder: &str) -> BTreeMap<String, BTreeSet<String>> {
        let is_inside = |path: &ModulePath| Path::new(&path.join("/")).starts_with(folder);
        let importers = self.0.iter().filter(|(path, module)| is_inside(path) && module.has_code);
        let imports = |(own, module): (&ModulePath, &Module)| {
            let targets = module.paths.iter().map(|path| self.resolve(own, path));
            let others = targets.filter(|target| target != own && is_inside(target));
            (own.join("::"), others.map(|target| target.join("::")).collect())
        };
        importers.map(imports).collect()
    }
}

/// Some circle among the imports, as the modules along it.
fn circle(mut imports: BTreeMap<String, BTreeSet<String>>) -> Option<Vec<String>> {
    // Kahn's algorithm: once no module can be taken off the bottom, each that is left imports another that is left.
    while let Some(bottom) = imports.keys().find(|own| imports[*own].iter().all(|other| !imports.contains_key(other))) {
        imports.remove(&bottom.clone());
    }
    let mut way = vec![imports.keys().next()?.clone()];
    loop {
        let next = imports[way.last()?].iter().find(|other| imports.contains_key(*other))?;
        let earlier = way.iter().position(|module| module == next);
        way.push(next.clone());
        if let Some(start) = earlier {
            return Some(way.split_off(start));
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let modules = Crate::read();
    for folder in WITHOUT_CIRCLES {
        let imports = modules.imports_within(folder);
        assert!(imports.values().any(|others| !others.is_empty()), "no imports were found in {folder}");
        if let Some(circle) = circle(imports) {
            panic!("a circle of imports: {}", circle.join(" -> "));
        }
    }
}

#[test]
fn a_circle_is_found_through_reexports_and_braces() {
    let files = [
        ("", "mod top;"),
        ("top", "mod a; mod b; mod c; pub use a::A; use b::{B as Other};"),
        ("top/a", "use super::{c, Other}; pub struct A;"),
        ("top/b", "pub struct B(crate::top::A);"),
        ("top/c", "pub(in crate::top) fn c() {}"),
    ];
    let module =
        |(path, code): (&str, &str)| (path.split_terminator('/').map(String::from).collect(), Module::read(code));
    let found = circle(Crate(files.map(module).into()).imports_within("top"));
    assert_eq!(found.unwrap(), ["top::a", "top::b", "top::a"]);
}
