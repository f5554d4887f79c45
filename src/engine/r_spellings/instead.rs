//! What to write in the place of R's functions that yhat has no rewrite for.

/// R's names, a space apart; a statement that does their job; and what it does.
/// A test runs each statement, on data with the numbers `y`, `x` and `z`, the text `g`, and the model `m`.
const INSTEAD: &[(&str, &str, &str)] = &[
    (
        "ggplot qplot xyplot geom_point geom_smooth aes",
        "scatter(y ~ x, by = g, smooth = \"lm\")",
        "draws points and lines",
    ),
    ("geom_boxplot bwplot stripchart", "boxplot(y ~ g)", "draws a box for each group"),
    ("geom_histogram histogram", "hist(y, by = g)", "draws histograms"),
    ("barplot geom_bar pie", "bar(g)", "draws how often each level occurs"),
    ("abline lines curve points visreg allEffects effect", "curves(m)", "draws a fit over its data"),
    ("legend title mtext text axis", "scatter(y ~ x, by = g, title = \"Yield\")", "draws its own legend and titles"),
    ("qqline qqPlot", "qq(y)", "draws the line and an envelope"),
    ("interaction.plot", "scatter(y ~ x, by = g)", "draws each group"),
    ("ggsave png pdf jpeg svg tiff", "export(plot(m), \"plot.png\")", "writes a plot"),
    ("ggpairs corrplot scatterplotMatrix", "pairs(y, x, z)", "draws every two columns"),
    ("aggregate tapply by ddply summarySE summaryBy", "summarize(mean = mean(y), by = g)", "summarizes each group"),
    ("sapply lapply vapply apply colMeans colSums skim", "describe()", "summarizes each column"),
    (
        "summarise_all summarise_at summarize_all summarize_at",
        "summarize(y = mean(y), x = mean(x), by = g)",
        "names each summary",
    ),
    ("rowMeans rowSums rowwise mapply", "mutate(total = x + z)", "works row by row"),
    ("ave", "mutate(typical = mean(y), by = g)", "gives each row its group's value"),
    ("split lmList group_split nest do", "lm(y ~ x, by = g)", "fits each group"),
    ("melt gather stack reshape", "pivot_longer(c(x, z))", "stacks columns"),
    ("dcast cast spread unstack", "pivot_wider(names_from = g, values_from = y)", "spreads a column"),
    ("within transform cbind bind_cols mutate_at mutate_if mutate_all", "mutate(half = x / 2)", "adds a column"),
    ("subset which", "filter(x > 2)", "keeps rows"),
    ("sort order rev", "arrange(g, desc(y))", "sorts the rows"),
    ("which.max which.min top_n", "slice_max(y, n = 1)", "keeps the row of the largest value"),
    ("sample sample_n sample_frac", "slice_sample(n = 5, seed = 1)", "draws rows"),
    ("duplicated unique", "distinct(g)", "keeps one row of each"),
    ("complete.cases na.omit na.exclude", "drop_na()", "keeps the complete rows"),
    ("relocate", "select(g, y:z)", "orders the columns"),
    ("setNames rename_with clean_names make.names", "rename(yield = y)", "renames a column"),
    ("recode fct_recode revalue mapvalues", "mutate(g = ifelse(g == \"a\", \"control\", g))", "recodes a level"),
    ("replace_na", "mutate(y = ifelse(is.na(y), 0, y))", "fills the gaps"),
    ("fct_relevel", "mutate(g = relevel(factor(g), \"b\"))", "sets the first level"),
    ("interaction unite", "mutate(cell = paste(g, x))", "joins labels"),
    ("xtabs ftable prop.table proportions addmargins tabyl", "count(g)", "counts the levels"),
    ("nrow ncol length dim str names colnames class", "use()", "lists the columns of the current dataset"),
    ("rownames row.names", "mutate(row = row())", "numbers the rows"),
    ("cor.test rcorr cov", "cor(y, x)", "gives the correlation with its test"),
    ("t.test", "lm(y ~ g)", "gives the test with equal variances"),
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
    ("gam bam", "lm(y ~ ns(x, 2))", "fits a spline of a given size; there are no penalized smooths"),
    ("feols felm", "lm(y ~ x + g, cluster = g)", "fits a term for each group, with clustered errors"),
    ("lm.ridge", "ridge(y ~ x + z)", "fits a ridge regression"),
    ("write.table write.csv2 saveRDS fwrite write.xlsx", "write(\"data.csv\")", "saves the dataset"),
    ("save.image", "save(\"work.yhat\")", "saves the session"),
    ("cat sprintf message", "paste(\"mean\", mean(y))", "joins text and numbers"),
];

/// Jobs that are not a statement's.
const OUTSIDE: &[(&str, &str)] = &[
    ("setwd getwd here", "paths start from the folder that yhat was started in"),
    ("gls", "spatial() fits errors that are correlated over space, and lmer() those that share a group"),
    ("glmmTMB", "glmer() fits a mixed model with a family, but none with zero inflation"),
    ("polr clm clmm", "there is no model of an ordered response; glm(family = binomial) fits one split of it"),
    ("survreg coxph", "there is no model of censored times"),
    ("source", "yhat --script FILE runs a script"),
    ("load file.choose read.xlsx", "read() opens a file by its path"),
    ("[ [[", "an index picks the rows and columns of a dataset, and `$` a part of a result"),
];

pub fn instead_of(function: &str) -> Option<String> {
    let has_it = |names: &str| names.split(' ').any(|name| name == function);
    let statement =
        INSTEAD.iter().find(|(names, ..)| has_it(names)).map(|(_, statement, does)| format!("{statement} {does}"));
    statement.or_else(|| OUTSIDE.iter().find(|(names, _)| has_it(names)).map(|(_, hint)| (*hint).into()))
}

/// The statements that the hints offer.
#[doc(hidden)]
pub fn offered_statements() -> impl Iterator<Item = &'static str> {
    INSTEAD.iter().map(|(_, statement, _)| *statement)
}
