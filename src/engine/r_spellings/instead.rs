//! What to write in the place of functions that R's users type by habit.

/// R's names, a space apart, and what does their job.
const INSTEAD: &[(&str, &str)] = &[
    ("AIC BIC logLik extractAIC", "compare() lists these, and m$aic, m$bic and m$loglik give one"),
    ("Anova", "write anova(m, type = 2)"),
    ("aov", "write anova(lm(y ~ g))"),
    ("emmeans lsmeans TukeyHSD", "write means(m, g)"),
    ("resid", "write residuals(m)"),
    ("rstandard rstudent hatvalues cooks.distance dffits dfbetas", "influence(m) has these"),
    ("linearHypothesis", "write test(m, a == b)"),
    ("stepAIC", "write step(m)"),
    ("glm.nb", "write glm(y ~ x, family = negbin)"),
    ("lm.ridge", "write ridge(y ~ x)"),
    ("lme", "write lmer(y ~ x + (1 | g))"),
    ("gls", "write spatial(z ~ 1, coords = ~ x + y)"),
    ("shapiro.test", "write shapiro(x)"),
    ("cor.test", "write cor(x, y)"),
    ("t.test", "lm(y ~ g) gives the test with equal variances"),
    ("bartlett.test leveneTest fligner.test", "write variance_test(y ~ g)"),
    ("table", "write count(g)"),
    ("nrow length", "write n()"),
    ("str names colnames dim", "use() lists the columns"),
    ("subset", "write filter(x > 0)"),
    ("transform", "write mutate(z = x / 2)"),
    ("aggregate tapply group_by summarise", "write summarize(m = mean(y), by = g)"),
    ("merge left_join", "write join(other, by = key)"),
    ("na.omit", "write drop_na()"),
    ("read.csv read.table read.delim read_csv read_excel readRDS", "read() opens any of these"),
    ("write.csv write_csv", "write(\"file.csv\") saves the dataset"),
    ("rm", "write remove(name)"),
    ("library require install.packages", "there are no packages to load; help() lists what there is"),
    ("set.seed", "each verb that draws takes seed ="),
];

pub fn instead_of(function: &str) -> Option<String> {
    INSTEAD.iter().find(|(names, _)| names.split(' ').any(|name| name == function)).map(|(_, hint)| (*hint).into())
}
