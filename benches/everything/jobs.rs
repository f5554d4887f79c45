//! The jobs of `jobs.toml`. Verbs and plots are checked against their registries, so that none can be left out.

use std::collections::BTreeMap;

use serde::Deserialize;
use yhat::testing::{PLOT_NAMES, verbs};

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Job {
    pub yhat: String,
    pub r: Option<String>,
    pub rows: usize,
    pub shapes: Vec<String>,
    pub format: String,
}

impl Default for Job {
    fn default() -> Job {
        Job { yhat: String::new(), r: None, rows: 100_000, shapes: vec!["tall".into()], format: "csv".into() }
    }
}

/// Each word with its text in yhat and in R. A text may use the words after it.
const SHORTHAND: [(&str, &str, &str); 12] = [
    ("EXPORT", "LM; export(predict(m), \"out", "LM; E <- data.frame(predict(m, se.fit = TRUE)[1:2])"),
    ("GLM", "m = glm(b ~ . - y TERMS, family = binomial)", "S <- TERMS(b); m <- glm(b ~ ., binomial, S)"),
    ("LM", "m = lm(y ~ . - b TERMS)", "S <- TERMS(y); m <- lm(y ~ ., S)"),
    (
        "TERMS",
        "- k - d - t - east - north - z - field - line - column - entry",
        "(function(y) na.omit(D[c(deparse(substitute(y)), grep('^([gh]$|x)', names(D), value = TRUE))]))",
    ),
    ("NUMBERS", "", "Filter(is.numeric, D)"),
    ("TRIAL", "field(y ~ entry, coords = ~ line + column, by = field", ""),
    ("GROWTH", "", "(function(S) for (f in CURVES) try(minpack.lm::nlsLM(f, S, list(a = 0.05, r = 0.03))))"),
    (
        "CURVES",
        "",
        "c(d ~ a * exp(r * t), d ~ 1 - (1 - a) * exp(-r * t), d ~ plogis(qlogis(a) + r * t), d ~ a^exp(-r * t))",
    ),
    ("XY", "coords = ~ east + north", "~ east + north, D"),
    ("GRID", "", "expand.grid(east = 0:90 / 0.9, north = 0:90 / 0.9)"),
    ("VGM", "model = vgm(\"spherical\", psill = 1, range = 30, nugget = 0.25)", "gstat::vgm(1, 'Sph', 30, 0.25)"),
    ("OVER", "overwrite = TRUE", ""),
];

pub fn statements(text: &str) -> Vec<String> {
    let text = SHORTHAND.iter().fold(text.to_owned(), |text, (word, yhat, _)| text.replace(word, yhat));
    with_candidates(&text).split("; ").map(String::from).collect()
}

pub fn r_code(text: &str) -> String {
    with_candidates(&SHORTHAND.iter().fold(text.to_owned(), |text, (word, _, r)| text.replace(word, r)))
}

/// Spells out the predictors of a wide table.
fn with_candidates(text: &str) -> String {
    text.replace("CANDIDATES", &Vec::from_iter((1..=200).map(|index| format!("x{index}"))).join(" + "))
}

pub fn all() -> BTreeMap<String, Job> {
    let mut jobs: BTreeMap<String, Job> = toml::from_str(include_str!("jobs.toml")).expect("valid jobs");
    for plot in PLOT_NAMES {
        let (fit, rows) = match plot {
            "field" | "ranking" | "adjustment" | "trace" => ("m = TRIAL)", 500),
            "roc" => ("GLM", 100_000),
            "variogram" => ("LM", 10_000),
            _ => ("LM", 100_000),
        };
        let yhat = format!("{fit}; plot(m, which = \"{plot}\", XY)");
        jobs.insert(format!("plot {plot}"), Job { yhat, rows, ..Job::default() });
    }
    for verb in verbs() {
        assert!(jobs.keys().any(|name| name.split(' ').next() == Some(verb.name)), "{} has no job", verb.name);
    }
    jobs
}
