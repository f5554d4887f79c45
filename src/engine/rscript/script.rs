//! The script so far, and what R holds by then.

use std::collections::HashSet;
use std::sync::{Arc, Weak};

use super::letters::Letters;
use super::literals;
use crate::data::Dataset;
use crate::engine::args::Args;
use crate::engine::{Item, Object};
use crate::error::Result;
use crate::progress::Progress;
use crate::render::visible;

const OPENING: &str = "\
# An analysis made with yhat, repeated in R. Run it with Rscript, from the folder in which the analysis was made.
# Each statement stands in a comment after `>`. The code that repeats it follows, where there is any.
# Row names are the numbers by which yhat knows the rows.
# The script stops with a message if the data that it reads, or a fit, differs from yhat's.
if (!l10n_info()[[\"UTF-8\"]]) invisible(Sys.setlocale(\"LC_CTYPE\", \"C.UTF-8\"))
";

/// Functions for what yhat does differently, a blank line apart. Each uses only those above it.
const HELPERS: &str = concat!(include_str!("helpers.R"), "\n", include_str!("functions.R"));

/// The package that is attached for each function.
const PACKAGES: [(&str, &str); 18] = [
    ("ns", "splines"),
    ("bs", "splines"),
    ("negative.binomial", "MASS"),
    ("glm.nb", "MASS"),
    ("lm.ridge", "MASS"),
    ("brglmFit", "brglm2"),
    ("lmer", "lmerTest"),
    ("glmer", "lme4"),
    ("glmer.nb", "lme4"),
    ("feols", "fixest"),
    ("feglm", "fixest"),
    ("glmmTMB", "glmmTMB"),
    ("clm", "ordinal"),
    ("clmm", "ordinal"),
    ("survreg", "survival"),
    ("gam", "mgcv"),
    ("gls", "nlme"),
    ("lme", "nlme"),
];

/// A call of a verb, with its result and the name that this is kept under.
pub struct Asked<'a> {
    pub args: &'a Args<'a>,
    pub item: &'a Item,
    pub target: Option<&'a str>,
}

pub type Repeat = fn(&mut Script, &Asked) -> Result<()>;

pub struct Script<'a> {
    pub lines: Vec<String>,
    /// The datasets that R has by now, each with its variable.
    pub frames: Vec<(Arc<Dataset>, String)>,
    /// The models, variograms and variogram models that R has by now, each with its variable.
    pub held: Vec<(Object, String)>,
    /// Names that stand for different things in the course of the analysis.
    pub reassigned: HashSet<String>,
    /// The letters in the files that R reads.
    pub letters: Letters,
    /// Names that a new variable must not have.
    taken: HashSet<String>,
    /// How each question is repeated, also where it stands inside another.
    repeated: &'static [(&'static str, Repeat)],
    pub progress: &'a Progress,
}

impl<'a> Script<'a> {
    pub fn new(
        repeated: &'static [(&'static str, Repeat)],
        reassigned: HashSet<String>,
        taken: impl Iterator<Item = String>,
        progress: &'a Progress,
    ) -> Self {
        let taken = taken.chain(HELPERS.split("\n\n").map(|helper| helper_name(helper).into())).collect();
        Script {
            lines: Vec::new(),
            frames: Vec::new(),
            held: Vec::new(),
            reassigned,
            letters: Letters::default(),
            taken,
            repeated,
            progress,
        }
    }

    pub fn way_to_repeat(&self, args: &Args) -> Option<Repeat> {
        self.repeated.iter().find(|(verb, _)| *verb == args.verb.name).map(|(_, repeat)| *repeat)
    }

    /// Assigns `code`, which makes `object`, to the `target` or else to a variable like `usual`, and gives that variable.
    pub fn keep(&mut self, target: Option<&str>, usual: &str, object: &Object, code: &str) -> String {
        let variable = target.map_or_else(|| self.fresh(usual), literals::name);
        self.wrap(&format!("{variable} <- {code}"));
        self.held.push((object.clone(), variable.clone()));
        variable
    }

    /// The variable in which R has this very object.
    pub fn holding(&self, object: &Object) -> Option<String> {
        let is_it = |held: &Object| match (held, object) {
            (Object::Model(a), Object::Model(b)) => Arc::ptr_eq(a, b),
            (Object::Variogram(a), Object::Variogram(b)) => Arc::ptr_eq(a, b),
            (Object::Vgm(a), Object::Vgm(b)) => Arc::ptr_eq(a, b),
            _ => false,
        };
        self.held.iter().rfind(|(held, _)| is_it(held)).map(|(_, variable)| variable.clone())
    }

    /// Lets go of a dataset if only this script holds it, since no later statement can then refer to it.
    pub fn releases(&mut self, data: &Weak<Dataset>) -> bool {
        let is_it = |(known, _): &(Arc<Dataset>, String)| Arc::as_ptr(known) == data.as_ptr();
        let is_unused = self.frames.iter().filter(|frame| is_it(frame)).count() == data.strong_count();
        self.frames.retain(|frame| !(is_unused && is_it(frame)));
        is_unused
    }

    /// A name has been assigned to, so R no longer has what it held among the `earlier` things.
    pub fn forget(&mut self, name: &str, earlier: usize) {
        let name = literals::name(name);
        let newer = self.held.split_off(earlier);
        self.held.retain(|(_, variable)| *variable != name && !variable.starts_with(&format!("{name}[[")));
        self.held.extend(newer);
    }

    /// A new variable: plain ASCII, and unlike any column, which would hide it inside `with`.
    pub fn fresh(&mut self, wanted: &str) -> String {
        let plain: String = wanted.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        let is_usable = plain.starts_with(|c: char| c.is_ascii_alphabetic()) && literals::name(&plain) == plain;
        let stem = if is_usable { plain } else { format!("data_{plain}") };
        let mut names = (1..).map(|copy| if copy == 1 { stem.clone() } else { format!("{stem}_{copy}") });
        names.find(|name| self.taken.insert(name.clone())).unwrap_or_default()
    }

    /// Only the packages and helpers that are used come first.
    pub fn finish(mut self) -> String {
        // No line break in a name or a text can end a comment, or start a statement.
        let body: String = self.lines.iter().map(|line| visible(line) + "\n").collect();
        let mut code: String =
            self.lines.iter().filter(|line| !line.starts_with('#')).flat_map(|line| [line.as_str(), "\n"]).collect();
        let mut helpers = Vec::new();
        for helper in HELPERS.trim_end().rsplit("\n\n") {
            if words(&code).any(|word| word == helper_name(helper)) {
                code += helper;
                helpers.insert(0, format!("\n{helper}\n"));
            }
        }
        let words: HashSet<&str> = words(&code).collect();
        let mut packages: Vec<String> = PACKAGES
            .iter()
            .filter(|used| words.contains(used.0))
            .map(|used| format!("library({})\n", used.1))
            .collect();
        packages.dedup();
        if words.contains("as_levels") {
            std::mem::take(&mut self.lines).iter().for_each(|line| self.letters.add(line));
            self.comment("The letters beyond ASCII in this analysis, and how each is sorted.");
            self.wrap(&self.letters.table());
            helpers.insert(0, format!("\n{}\n", self.lines.join("\n")));
        }
        [OPENING.into(), packages.concat(), helpers.concat(), body].concat()
    }
}

fn helper_name(helper: &str) -> &str {
    helper.lines().find_map(|line| Some(line.split_once(" <- function")?.0)).unwrap_or_default()
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && !"._".contains(c))
}
