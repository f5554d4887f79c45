//! What is timed. Verbs and plots come from their registries, so that a new one without a job stops the run.

use yhat::analysis::plots::PLOT_NAMES;
use yhat::engine::verbs;

pub struct Job {
    pub name: String,
    pub statements: Vec<String>,
    pub rows: usize,
    pub shapes: &'static [&'static str],
    pub format: &'static str,
}

const USUAL: usize = 100_000;
const TALL: &[&str] = &["tall"];
const COLUMNS: &[&str] = &["tall", "wide", "gaps"];
const TERMS: &[&str] = &["tall", "wide", "levels", "gaps"];
const GROUPS: &[&str] = &["tall", "groups"];

/// In a statement, each of these stands for its text.
const SHORTHAND: [(&str, &str); 6] = [
    ("LM", "m = lm(y ~ . - b - k - d - t - east - north - z - field - line - column - entry)"),
    ("GLM", "m = glm(b ~ . - y - k - d - t - east - north - z - field - line - column - entry, family = binomial)"),
    ("TRIAL", "field(y ~ entry, coords = ~ line + column, by = field"),
    ("XY", "coords = ~ east + north"),
    ("VGM", "model = vgm(\"spherical\", psill = 1, range = 30, nugget = 0.25)"),
    ("OVER", "overwrite = TRUE"),
];

/// A name, which starts with its verb; statements, parted by `;`; the usual rows; and the shapes that matter.
const JOBS: &[(&str, &str, usize, &[&str])] = &[
    ("read", "head()", USUAL, TERMS),
    ("dataset", "dataset(\"meuse\")", 100, TALL),
    ("data.frame", "data.frame(a = y, b = g)", USUAL, TALL),
    ("use", "d = use(); use(d)", USUAL, TALL),
    ("remove", "d = use(); remove(d)", USUAL, TALL),
    ("filter", "filter(x1 > 0 & h != \"h1\")", USUAL, COLUMNS),
    ("mutate", "mutate(a = log(y) - mean(log(y)), by = g)", USUAL, GROUPS),
    ("select", "select(-y)", USUAL, COLUMNS),
    ("rename", "rename(response = y)", USUAL, TALL),
    ("arrange", "arrange(g, desc(y))", USUAL, TERMS),
    ("drop_na", "drop_na()", USUAL, COLUMNS),
    ("summarize", "summarize(a = median(y), s = sd(y), by = g)", USUAL, GROUPS),
    ("pivot_longer", "pivot_longer(c(x1, x2, x3))", USUAL, TALL),
    ("join", "all = use(); means = summarize(a = mean(y), by = g); use(all); join(means, by = g)", USUAL, GROUPS),
    ("head", "head(20)", USUAL, COLUMNS),
    ("describe", "describe()", USUAL, COLUMNS),
    ("describe by", "describe(y, x1, by = g)", USUAL, GROUPS),
    ("count", "count(g, h)", USUAL, GROUPS),
    ("cor", "cor()", USUAL, COLUMNS),
    ("cor spearman", "cor(method = \"spearman\")", USUAL, COLUMNS),
    ("shapiro", "shapiro(y)", USUAL, TALL),
    ("variance_test", "variance_test(y ~ g)", USUAL, GROUPS),
    ("boxcox", "boxcox(y ~ x1 + x2 + g)", USUAL, &["tall", "levels"]),
    ("mle", "mle(y, \"weibull\"); mle(y, \"gamma\")", USUAL, TALL),
    ("inspect", "inspect(y)", USUAL, TALL),
    ("lm", "LM", USUAL, TERMS),
    ("lm by", "lm(y ~ x1 + x2, by = g)", USUAL, GROUPS),
    ("lm robust", "LM; update(m, vcov = \"HC3\")", USUAL, TERMS),
    ("lm cluster", "lm(y ~ x1 + x2, cluster = g)", USUAL, GROUPS),
    ("glm", "GLM", USUAL, TERMS),
    ("glm negbin", "glm(k ~ x1 + x2 + g, family = negbin)", USUAL, TALL),
    ("glm firth", "glm(b ~ x1 + x2 + g, family = binomial, firth = TRUE)", USUAL, TALL),
    ("ridge", "LM; update(m, fit = \"ridge\")", USUAL, TERMS),
    ("nls", "nls(d ~ SSlogis(t, top, middle, scale))", USUAL, TALL),
    ("growth", "growth(d ~ t)", USUAL, TALL),
    ("growth by", "growth(d ~ t, by = g)", 2_000, GROUPS),
    ("sketch", "sketch(d ~ 1 / (1 + exp((m - t) / s)), start = list(m = 40, s = 5))", USUAL, TALL),
    ("lmer", "lmer(y ~ x1 + (1 + x1 | g) + (1 | entry))", USUAL, GROUPS),
    ("glmer", "glmer(b ~ x1 + x2 + (1 | g), family = binomial)", 20_000, GROUPS),
    ("spatial", "spatial(z ~ x1, XY)", 300, TALL),
    ("spatial poisson", "spatial(k ~ x1, XY, family = poisson)", 100, TALL),
    ("field", "TRIAL)", 1_000, TALL),
    ("field iterate", "TRIAL, method = \"iterate\")", 1_000, TALL),
    ("update", "LM; update(m, . ~ . - x1)", USUAL, TALL),
    ("exclude", "lm(y ~ x1); exclude(c(1, 2))", USUAL, TALL),
    ("summary", "LM; summary(m)", USUAL, TALL),
    ("step", "LM; step(m)", USUAL, TERMS),
    ("step glm", "GLM; step(m)", 20_000, TALL),
    ("subsets", "LM; subsets(m)", USUAL, TALL),
    ("drop1", "LM; drop1(m)", USUAL, TERMS),
    ("add1", "lm(y ~ x1); add1(~ . + x2 + x3 + g)", USUAL, TERMS),
    ("stability", "LM; stability(step(m), resamples = 50)", 20_000, TALL),
    ("anova", "LM; anova(m, type = 3)", USUAL, TERMS),
    ("anova glm", "GLM; anova(m, type = 2)", 20_000, TALL),
    ("predict", "LM; predict(m, interval = \"prediction\")", USUAL, TERMS),
    ("confint", "GLM; confint(m)", 20_000, TALL),
    ("vcov", "LM; vcov(m)", USUAL, TERMS),
    ("test", "LM; test(m, x1 + x2 == 0)", USUAL, TALL),
    ("means", "LM; means(m, g)", USUAL, &["tall", "levels"]),
    ("check", "LM; check(m)", USUAL, TERMS),
    ("vif", "LM; vif(m)", USUAL, TERMS),
    ("influence", "LM; influence(m)", USUAL, TERMS),
    ("augment", "LM; augment(m)", USUAL, TERMS),
    ("roc", "GLM; roc(m)", USUAL, TALL),
    ("cv", "LM; cv(m)", USUAL, TERMS),
    ("hist", "hist(y)", USUAL, TALL),
    ("density", "density(y, by = h)", USUAL, TALL),
    ("boxplot", "boxplot(y, by = h)", USUAL, TALL),
    ("bar", "bar(g)", USUAL, GROUPS),
    ("qq", "qq(y)", USUAL, TALL),
    ("scatter", "scatter(y ~ x1, by = h, smooth = \"lm\")", USUAL, TALL),
    ("pairs", "pairs(y, x1, x2, x3)", USUAL, TALL),
    ("plot", "LM; plot(m)", USUAL, TALL),
    ("curves", "curves(lm(y ~ x1), lm(log(y) ~ poly(x1, 3)))", USUAL, TALL),
    ("variogram", "variogram(z ~ 1, XY)", 10_000, TALL),
    ("vgm", "vgm(\"spherical\", psill = 1, range = 30)", 100, TALL),
    ("fit_variogram", "fit_variogram(variogram(z ~ 1, XY))", 5_000, TALL),
    ("fit_variogram cv", "fit_variogram(variogram(z ~ 1, XY), model = \"exponential\", method = \"cv\")", 300, TALL),
    ("krige", "krige(z ~ 1, XY, VGM)", 400, TALL),
    ("krige local", "krige(z ~ 1, XY, VGM, nmax = 30)", USUAL, TALL),
    ("krige_cv", "krige_cv(z ~ 1, XY, VGM)", 400, TALL),
    ("moran", "moran(lm(z ~ x1), XY)", USUAL, TALL),
    ("map", "map(z, XY)", USUAL, TALL),
    ("layout", "layout(entries = n() / 10, rows = n() / 10, columns = 5, VGM, seed = 1)", 100, TALL),
    ("compare", "LM; lm(log(y) ~ x1); compare(common_rows = TRUE)", USUAL, COLUMNS),
    ("coef_table", "LM; lm(y ~ x1); coef_table()", USUAL, TERMS),
    ("report", "LM; check(m); report(\"out.html\", OVER)", USUAL, TALL),
    ("export_r", "LM; export_r(\"out.R\", OVER)", USUAL, TALL),
    ("save", "LM; save(\"out.yhat\", OVER)", USUAL, TALL),
    ("help", "help(lm)", 100, TALL),
];

fn job(name: String, statements: &str, rows: usize, shapes: &'static [&'static str]) -> Job {
    let spell = |statement: &str| {
        SHORTHAND.iter().rev().fold(statement.to_owned(), |text, (short, long)| text.replace(short, long))
    };
    Job { name, statements: statements.split("; ").map(spell).collect(), rows, shapes, format: "csv" }
}

pub fn all() -> Vec<Job> {
    // A sheet holds a million rows, and people keep far fewer in one.
    let rows_in =
        |format: &str| if matches!(format, "xlsx" | "md" | "tex" | "html" | "txt") { USUAL / 10 } else { USUAL };
    let mut jobs: Vec<Job> =
        JOBS.iter().map(|&(name, statements, rows, shapes)| job(name.into(), statements, rows, shapes)).collect();
    for format in ["csv.gz", "tsv", "parquet", "xlsx"] {
        jobs.push(Job { format, ..job(format!("read {format}"), "head()", rows_in(format), TALL) });
    }
    for format in ["csv", "parquet", "xlsx"] {
        jobs.push(job(format!("write {format}"), &format!("write(\"out.{format}\", OVER)"), rows_in(format), TALL));
    }
    for format in ["csv", "tsv", "json", "md", "tex", "html", "txt", "xlsx", "svg", "png"] {
        let report = if matches!(format, "svg" | "png") { "plot(m)" } else { "predict(m)" };
        jobs.push(job(
            format!("export {format}"),
            &format!("LM; export({report}, \"out.{format}\", OVER)"),
            rows_in(format),
            TALL,
        ));
    }
    for plot in PLOT_NAMES {
        let (fit, rows) = match plot {
            "field" | "ranking" | "adjustment" | "trace" => ("m = TRIAL)", 500),
            "roc" => ("GLM", USUAL),
            "variogram" => ("LM", USUAL / 10),
            _ => ("LM", USUAL),
        };
        jobs.push(job(format!("plot {plot}"), &format!("{fit}; plot(m, which = \"{plot}\", XY)"), rows, TALL));
    }
    for verb in verbs() {
        assert!(jobs.iter().any(|job| job.name.split(' ').next() == Some(verb.name)), "{} has no job", verb.name);
    }
    jobs
}
