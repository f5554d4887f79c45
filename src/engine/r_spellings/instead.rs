//! What to write in the place of R's functions that yhat has no rewrite for.

use std::collections::HashMap;

use crate::data::{StoredColumn, Type};
use crate::engine::Workspace;
use crate::lang::{Arg, Expr, Node, parse_expr};

/// R's names, a space apart; a statement that does their job; and what it does.
/// `y`, `x` and `z` stand for number columns, `g` for groups, and `m` for a model.
const INSTEAD: &[(&str, &str, &str)] = &[
    ("ggplot qplot xyplot geom_point geom_smooth aes", "scatter(y ~ x, smooth = \"lm\")", "draws points and lines"),
    ("geom_boxplot bwplot stripchart", "boxplot(y ~ g)", "draws a box for each group"),
    ("geom_histogram histogram", "hist(y, by = g)", "draws histograms"),
    ("barplot geom_bar pie", "bar(g)", "draws how often each level occurs"),
    ("abline lines curve points visreg allEffects effect", "curves(m)", "draws a fit over its data"),
    (
        "legend title mtext text axis",
        "scatter(y ~ x, by = g, title = \"Title\")",
        "draws its own legend, and takes a title",
    ),
    ("qqline qqPlot", "qq(y)", "draws the line and an envelope"),
    ("interaction.plot", "scatter(y ~ x, by = g)", "draws each group"),
    ("ggsave png pdf jpeg svg tiff", "export(plot(m), \"plot.png\")", "writes a plot"),
    ("ggpairs corrplot scatterplotMatrix", "pairs(y, x, z)", "draws every two columns"),
    ("aggregate tapply by ddply summarySE summaryBy", "summarize(mean = mean(y), by = g)", "summarizes each group"),
    ("sapply lapply vapply apply colMeans colSums skim", "describe()", "summarizes each column"),
    (
        "summarise_all summarise_at summarize_all summarize_at",
        "summarize(mean = mean(y), sd = sd(y), by = g)",
        "names each summary",
    ),
    ("rowMeans rowSums rowwise mapply", "mutate(total = x + z)", "works row by row"),
    ("ave", "mutate(typical = mean(y), by = g)", "gives each row its group's value"),
    ("split lmList group_split nest do", "lm(y ~ x, by = g)", "fits each group"),
    ("melt gather stack reshape", "pivot_longer(c(x, z))", "stacks columns"),
    ("dcast cast spread unstack", "pivot_wider(names_from = g, values_from = y)", "spreads a column"),
    ("within transform cbind bind_cols mutate_at mutate_if mutate_all", "mutate(half = x / 2)", "adds a column"),
    ("subset", "filter(x > mean(x))", "keeps rows"),
    ("order", "arrange(g, desc(y))", "sorts the rows"),
    ("top_n", "slice_max(y, n = 1)", "keeps the row of the largest value"),
    ("sample sample_n sample_frac", "slice_sample(n = 5, seed = 1)", "draws rows"),
    ("duplicated", "distinct(g)", "keeps one row of each"),
    ("complete.cases na.omit na.exclude", "drop_na()", "keeps the complete rows"),
    ("relocate", "select(g, y, x)", "orders the columns"),
    ("setNames rename_with clean_names make.names", "rename(response = y)", "renames a column"),
    ("revalue mapvalues", "mutate(code = recode(g, old = \"new\"))", "recodes a level"),
    ("add_count add_tally", "mutate(n = n(), by = g)", "gives each row the size of its group"),
    ("nth", "summarize(second = y[2], by = g)", "takes a value by its position"),
    (
        "word str_split strsplit",
        "mutate(word = sub(\" .*\", \"\", g))",
        "keeps the first word; separate() keeps them all",
    ),
    ("interaction unite", "mutate(cell = paste(g, x))", "joins labels"),
    ("xtabs ftable prop.table proportions addmargins tabyl", "count(g)", "counts the levels"),
    ("nrow ncol dim str names colnames class", "use()", "lists the columns of the current dataset"),
    ("rownames row.names", "mutate(row = row())", "numbers the rows"),
    ("cor.test rcorr cov", "cor(y, x)", "gives the correlation with its test"),
    ("bartlett.test leveneTest fligner.test var.test", "variance_test(y ~ g)", "compares the variances"),
    ("stepAIC", "step(m)", "searches by AIC"),
    ("regsubsets dredge", "subsets(m)", "finds the best model of each size"),
    ("extractAIC AICc aictab", "compare()", "lists these for every model"),
    ("LSD.test HSD.test glht cld pairwise.t.test", "means(lm(y ~ g), g)", "compares the means, with letters"),
    ("rstandard rstudent hatvalues cooks.distance dffits dfbetas outlierTest", "influence(m)", "has these"),
    ("bptest ncvTest dwtest durbinWatsonTest check_model simulateResiduals", "check(m)", "tests the assumptions"),
    ("linearHypothesis", "test(m, x == 1)", "tests coefficients"),
    ("lrtest waldtest", "anova(lm(y ~ 1), m)", "tests one model against another"),
    ("coeftest vcovHC", "lm(y ~ x, vcov = \"HC3\")", "gives robust errors"),
    ("tidy glance", "summary(m)", "has the coefficients and the figures of the fit"),
    ("stargazer modelsummary tab_model kable xtable", "export(coef_table(m), \"models.html\")", "writes a table"),
    ("gamm gamm4", "lm(y ~ s(x))", "fits a smooth; lmer() and glmer() add random terms to it"),
    ("felm", "lm(y ~ x | g, cluster = g)", "absorbs the groups, with clustered errors"),
    (
        "glmnet cv.glmnet",
        "lasso(y ~ .)",
        "fits glmnet's model to the other columns, and chooses lambda if it is left out",
    ),
    ("lm.ridge", "ridge(y ~ x + z)", "fits a ridge regression"),
    ("write.table write.csv2 saveRDS fwrite write.xlsx", "write(\"data.csv\")", "saves the dataset"),
    ("save.image", "save(\"work.yhat\")", "saves the session"),
    ("cat message", "paste(\"mean\", mean(y))", "joins text and numbers"),
];

/// Jobs that are not a statement's.
const OUTSIDE: &[(&str, &str)] = &[
    ("setwd getwd here", "paths start from the folder that yhat was started in"),
    ("coxph", "there is no Cox model; glm(Surv(time, event) ~ x, family = weibull) has proportional hazards too"),
    ("Surv censored", "it is the response of a fit, as in glm(Surv(time, event) ~ x, family = weibull)"),
    ("ED EDcomp", "dose_response() reports the ED; its ed = 90 gives another, and control = the ratios to one group's"),
    ("source", "yhat --script FILE runs a script"),
    ("load file.choose read.xlsx", "read() opens a file by its path"),
    ("[[", "`$` takes a column of a dataset or a part of a result, and x[2] a value"),
];

/// The hint for one of R's functions, which offers no statement and so holds for any data.
pub fn instead_of(function: &str) -> Option<String> {
    let named = |(statement, does): (&str, &str)| {
        let verb = statement.split('(').next().unwrap_or_default();
        format!("{verb}() {does}")
    };
    statement_for(function)
        .map(named)
        .or_else(|| OUTSIDE.iter().find(|(names, _)| has(names, function)).map(|(_, hint)| (*hint).into()))
}

/// The hint for a call of one of R's functions, with its statement put in terms of the current data and model.
/// Also that statement, which is yet to be tried.
pub fn fitted_hint(call: &Expr, workspace: &Workspace) -> Option<(String, String)> {
    let Node::Call(function, _) = &call.node else { return None };
    let (statement, does) = statement_for(function)?;
    let data = workspace.data()?;
    // The columns that the call names come first, and a formula's response is the first of those.
    let named: Vec<&StoredColumn> = words(call).into_iter().filter_map(|word| data.find(word)).collect();
    let columns = || named.iter().copied().chain(&data.columns);
    let is_number = |column: &&StoredColumn| column.kind() == Type::Number;
    let template = parse_expr(statement).ok()?;
    let mut taken: Vec<&str> = Vec::new();
    let mut stand_ins = HashMap::from([("m", workspace.fit().map(|(name, _)| workspace.naming(name)))]);
    for letter in ["y", "x", "z", "g"].into_iter().filter(|letter| template.find_name(letter).is_some()) {
        let free = || columns().filter(|column| !taken.contains(&column.name()));
        let column = match letter {
            "g" => {
                let mut own = named.iter().copied().filter(|column| !taken.contains(&column.name()));
                own.clone()
                    .find(|column| !is_number(column))
                    .or(own.next())
                    .or(free().find(|column| !is_number(column)))
            }
            _ => free().find(is_number),
        };
        taken.push(column?.name());
        stand_ins.insert(letter, Some(Expr::name(column?.name())));
    }
    if template.find_name("m").is_some() && stand_ins["m"].is_none() {
        return None;
    }
    let mut statement = template.replace(&|part| stand_ins.get(part.as_name()?)?.clone());
    if let (Node::Call(_, options), Some(given)) = (&mut statement.node, glmnet_arguments(call)) {
        let is_shared = |arg: &&Arg| matches!(arg.name.as_deref(), Some("family" | "alpha" | "lambda"));
        options.extend(given.iter().filter(is_shared).cloned());
    }
    let statement = statement.to_string();
    Some((format!("{statement} {does}"), statement))
}

/// The names in an expression, also those after `$`.
fn words(expr: &Expr) -> Vec<&str> {
    match &expr.node {
        Node::Name(word) | Node::Member(_, word) => vec![word],
        // ggplot2 names x before y, and a formula after.
        Node::Call(name, args) if let ("aes", [x, y, ..]) = (name.as_str(), &args[..]) => {
            [y, x].into_iter().flat_map(|axis| words(&axis.value)).collect()
        }
        _ if let Some([_, y, ..]) = glmnet_arguments(expr) => words(&y.value),
        _ => expr.children().into_iter().flat_map(words).collect(),
    }
}

/// The arguments of a call of glmnet, whose second is the response.
fn glmnet_arguments(call: &Expr) -> Option<&[Arg]> {
    call.as_call("glmnet").or(call.as_call("cv.glmnet"))
}

fn statement_for(function: &str) -> Option<(&'static str, &'static str)> {
    INSTEAD.iter().find(|(names, ..)| has(names, function)).map(|&(_, statement, does)| (statement, does))
}

fn has(names: &str, function: &str) -> bool {
    names.split(' ').any(|name| name == function)
}

/// The statements that the hints offer.
#[doc(hidden)]
pub fn offered_statements() -> impl Iterator<Item = &'static str> {
    INSTEAD.iter().map(|(_, statement, _)| *statement)
}
