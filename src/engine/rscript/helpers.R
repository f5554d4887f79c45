# Text without the spaces and invisible characters at its ends.
trim_cells <- function(x) trimws(x, whitespace = intToUtf8(c(91, 9:13, 26, 32, 133, 160, 8192:8203, 8239, 12288, 65279, 93)))

# Rows are numbered from 1, whole numbers are doubles (whose products do not overflow), and empty text is missing.
plain_frame <- function(data) {
  data <- as.data.frame(data)
  # A matrix `y` becomes the columns `y.1`, `y.2` and so on.
  if (any(vapply(data, NCOL, 0) > 1)) data <- do.call(data.frame, c(data, check.names = FALSE))
  list2DF(lapply(data, function(x) {
    if (is.character(x)) return(replace(trim_cells(as.vector(x)), trim_cells(x) %in% "", NA))
    if (is.factor(x)) return(factor(as.character(x), levels(x)))
    if (is.numeric(x)) as.numeric(x) else x
  }))
}

# The first `width` cells of each row of a delimited file, as text. Empty rows are left out.
read_cells <- function(file, width, ...) {
  cells <- scan(file, rep(list(""), width), ..., quote = "\"", na.strings = character(), fill = TRUE, flush = TRUE, quiet = TRUE)
  cells <- list2DF(lapply(cells, trim_cells))
  cells[Reduce(`|`, lapply(cells, nzchar)), , drop = FALSE]
}

# Numbers as people write them: with a typographic minus, full-width digits, thousands set apart, or a unit.
written_numbers <- function(x, dec) {
  numbers <- suppressWarnings(as.numeric(chartr(paste0(dec, setdiff(c(".", ","), dec)), ".!", x)))
  hard <- is.na(numbers) & !is.na(x)
  x <- chartr(intToUtf8(c(65296:65305, 65294, 65292, 65291, 160, 8201, 8239, 8217)), "0123456789.,+   '", x[hard])
  x <- gsub(intToUtf8(c(91, 8722, 8211, 65293, 93)), "-", x)
  x <- sub(paste0("([0-9]) [[:alpha:]", intToUtf8(176), "][^ ]*$"), "\\1", x)
  x <- gsub(paste0("[ '%$", intToUtf8(c(163, 165, 8240, 8364, 8377)), setdiff(c(".", ","), dec), "]"), "", x)
  replace(numbers, hard, suppressWarnings(as.numeric(chartr(dec, ".", x))))
}

# Cells of text in the types that yhat found. A column stays text if one of its cells is not of that type.
typed_frame <- function(cells, types, dec, na) {
  markers <- c(".", "NA", "N/A", "#N/A", "NULL", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!", "NAN")
  list2DF(Map(function(x, type) {
    x[x %in% na] <- NA
    # An apostrophe before a sign keeps a spreadsheet from calculating the text.
    guarded <- grepl("^'+ *[-=+@].*[^-+/ ]", x) & !is.finite(suppressWarnings(as.numeric(sub("^'+", "", x))))
    if (type == "text") return(replace(x, guarded, substring(x[guarded], 2)))
    x[toupper(x) %in% markers] <- NA
    values <- if (type == "logical") as.logical(x) else written_numbers(x, dec)
    if (any(is.na(values) & !is.na(x))) return(x)
    if (type == "logical") values else replace(values, values %in% written_numbers(na, "."), NA)
  }, cells, types))
}

# The columns under yhat's names.
named_columns <- function(data, names) {
  if (length(data) == length(names)) return(setNames(data, names))
  stop("The file has ", length(data), " columns, and yhat read ", length(names), ". Has it changed?", call. = FALSE)
}

# Each value times a weight for its position. The weights follow no pattern that a balanced design could cancel.
by_position <- function(x) as.numeric(x) * (2 + sin(seq_along(x)))

# Stops unless the data is what yhat read. A checksum is a sum weighted by position, and a text counts as the checksum of
# its characters' codes.
check_data <- function(data, rows, types, missing, checksums) {
  name <- deparse(substitute(data))
  compare <- function(what, here, there, slack = 0) {
    if (isTRUE(here == there) || (is.numeric(here) && isTRUE(abs(here - there) <= slack))) return()
    stop("The data `", name, "` is not what yhat read: ", what, " is ", format(here, digits = 15), " here, and was ",
      format(there, digits = 15), " in yhat. Has the file changed?", call. = FALSE)
  }
  compare("the number of rows", nrow(data), rows)
  for (j in seq_along(data)) {
    x <- data[[j]]
    of <- paste0(" of `", names(data)[j], "`")
    compare(paste0("the number of missing values", of), sum(is.na(x)), missing[j])
    if (all(is.na(x))) next
    type <- if (is.character(x)) "text" else if (is.numeric(x)) "number" else class(x)[1]
    compare(paste0("the type", of), type, types[j])
    if (is.character(x) || is.factor(x)) {
      x <- as.character(x)
      texts <- unique(x[!is.na(x)])
      x <- vapply(enc2utf8(texts), function(text) sum(by_position(utf8ToInt(text))), 0)[match(x, texts)]
    }
    x <- by_position(x)[is.finite(x)]
    compare(paste0("the checksum", of), sum(x), checksums[j], 1e-12 * sum(abs(x)))
  }
}

# Stops unless `measure` of the fit is yhat's. It only warns if R cannot tell, or says that its own search fell short.
check_fit <- function(fit, what, measure, yhat, within) {
  name <- deparse(substitute(fit))
  peaks <- as.numeric(measure(fit))
  here <- peaks[order(abs(peaks - yhat))[1]]
  if (any(peaks > here + within, na.rm = TRUE)) {
    warning("R also found a higher peak than yhat's for `", name, "`, at ", format(max(peaks, na.rm = TRUE)), ".", call. = FALSE)
  }
  if (isTRUE(here == yhat || abs(here - yhat) <= within + 1e-7 * abs(yhat))) return(invisible())
  if (is.na(here)) return(warning("The ", what, " of `", name, "` could not be checked.", call. = FALSE))
  said <- paste0("The fit `", name, "` is not yhat's: its ", what, " is ", format(here, digits = 10), " here, and was ",
    format(yhat, digits = 10), " in yhat.")
  doubts <- if (isS4(fit)) c(fit@optinfo$conv$lme4$messages, unlist(fit@optinfo$warnings)) else fit$th.warn
  fell_short <- here < yhat && (length(doubts) > 0 || identical(if (!isS4(fit)) fit$converged, FALSE))
  if (fell_short) warning(said, " R's search did not converge.", call. = FALSE) else stop(said, call. = FALSE)
}

# Stops unless the coefficients add up to yhat's. Another event or reference level leaves the likelihood as it was.
check_coefficients <- function(fit, yhat, within) {
  here <- sum(coef(fit))
  if (is.na(here) || isFALSE(fit$converged) || abs(here - yhat) <= within) return(invisible())
  stop("The fit `", deparse(substitute(fit)), "` is not yhat's: the sum of its coefficients is ", format(here, digits = 10),
    " here, and was ", format(yhat, digits = 10), " in yhat. Are the levels in another order?", call. = FALSE)
}

# One figure for the coefficients of a fit that has no likelihood.
log_size <- function(fit) log(sum(abs(coef(fit))))

# Laplace's approximation with the observed curvature, as in yhat, for the model that lme4 fitted with the expected one.
# There is one value from glmmTMB's own start and one from lme4's estimates.
# They are missing if glmmTMB is not installed or cannot fit the model.
laplace_loglik <- function(fit) {
  tryCatch({
    data <- eval(getCall(fit)$data, globalenv())
    given <- eval(getCall(fit)$weights, data, globalenv())
    data$.weights <- ifelse(rownames(data) %in% rownames(model.frame(fit)), if (is.null(given)) 1 else given, NA)
    family <- family(fit)
    is_negbin <- startsWith(family$family, "Negative")
    if (is_negbin) family <- glmmTMB::nbinom2(family$link)
    # Only glmer.nb counts its evaluations; in any other fit theta was given.
    held <- if (is_negbin && is.null(attr(fit, "nevals"))) list(betad = log(lme4::getME(fit, "glmer.nb.theta")))
    map <- if (!is.null(held)) list(betad = factor(NA))
    from <- function(start) {
      logLik(glmmTMB::glmmTMB(formula(fit), data, family, weights = .weights, start = c(start, held), map = map))
    }
    starts <- list(NULL, list(beta = unname(lme4::fixef(fit))))
    vapply(starts, function(start) tryCatch(suppressWarnings(c(from(start))), error = function(error) NA_real_), 0)
  }, error = function(error) NA)
}

# Summaries skip missing values, and are missing where no value is present.
skip_missing <- function(x, na.rm = TRUE) if (all(is.na(x))) NA_real_ else x[!(na.rm & is.na(x))]

# The trapezoidal area under the mean of y at each t; missing unless y is known at both ends of the span.
area_under <- function(y, t, span) {
  known <- !is.na(y) & !is.na(t)
  y <- y[known]
  t <- as.numeric(t[known])
  if (!any(known) || !isTRUE(all.equal(range(t), span, tolerance = 1e-12))) return(NA_real_)
  times <- sort(unique(t))
  y <- vapply(times, function(time) mean(y[t == time]), 0)
  sum(diff(times) * (y[-1] + y[-length(y)]) / 2)
}

# A factor of numbers gives those numbers, not its codes.
as_number <- function(x) {
  if (inherits(x, "POSIXct")) return(as.numeric(x) / 86400)
  if (!is.factor(x)) return(suppressWarnings(as.numeric(x)))
  numbers <- suppressWarnings(as.numeric(levels(x)))
  if (all(is.na(numbers))) as.numeric(x) else numbers[x]
}

# Values from a fit, matched to the rows of some data.
by_row <- function(values, data) unname(values[rownames(data)])

# Text becomes a factor whose levels are in alphabetical order whatever the locale, ignoring case and accents.
as_levels <- function(x) {
  if (is.data.frame(x)) {
    x[] <- lapply(x, function(column) if (is.character(column)) as_levels(column) else column)
    return(x)
  }
  if (!is.character(x)) return(as.factor(x))
  texts <- unique(x[!is.na(x)])
  fold <- function(forms) {
    keys <- chartr("A-Z", "a-z", texts)
    for (i in seq_along(forms)) keys <- gsub(.letters$letter[i], forms[i], keys, fixed = TRUE)
    enc2utf8(keys)
  }
  keys <- list(fold(.letters$bare), fold(.letters$lower), enc2utf8(texts))
  factor(x, texts[do.call(order, c(keys, list(decreasing = c(FALSE, FALSE, TRUE), method = "radix")))])
}

# The positions of the rows in each group, in the order of the keys. A missing key makes a group, which comes last.
group_rows <- function(...) {
  codes <- lapply(list(...), function(key) as.integer(addNA(as_levels(key))))
  rows <- do.call(order, codes)
  unname(split(rows, cumsum(!duplicated(do.call(paste, codes)[rows]))))
}

# An expression, worked out within each group, with a value for each row.
within_groups <- function(data, groups, expr) {
  values <- lapply(groups, function(rows) rep(on_rows(data, rows, expr), length.out = length(rows)))
  do.call(c, values)[order(unlist(groups))]
}

# An expression with one value for each group.
for_each_group <- function(data, groups, expr) do.call(c, lapply(groups, function(rows) on_rows(data, rows, expr)[1]))

# An expression on some of the rows, which it knows as `.part`.
on_rows <- function(data, rows, expr) {
  part <- data[rows, , drop = FALSE]
  eval(expr, part, list2env(list(.part = part), parent = globalenv()))
}

# The F test of one fit against a fit for each group, with the groups' dispersions pooled.
f_against_groups <- function(pooled, fits) {
  total <- function(of) sum(sapply(fits, of))
  pearson <- function(fit) if (inherits(fit, "glm")) sum(residuals(fit, "pearson")^2) else deviance(fit)
  df <- df.residual(pooled) - total(df.residual)
  statistic <- (deviance(pooled) - total(deviance)) / df / (total(pearson) / total(df.residual))
  data.frame(df, statistic, p_value = pf(statistic, df, total(df.residual), lower.tail = FALSE))
}

# The likelihood ratio test of one fit against a fit for each group.
ratio_against_groups <- function(pooled, fits) {
  each <- lapply(c(list(pooled), fits), function(fit) logLik(if (inherits(fit, "lmerMod")) lme4::refitML(fit) else fit))
  df <- sum(sapply(each[-1], attr, "df")) - attr(each[[1]], "df")
  statistic <- 2 * (sum(unlist(each[-1])) - c(each[[1]]))
  data.frame(df, statistic, p_value = pchisq(statistic, df, lower.tail = FALSE))
}

# Columns end to end. Factors stay factors only among themselves, and a column that is all missing fits any type.
end_to_end <- function(pieces) {
  typed <- Filter(function(x) !all(is.na(x)), pieces)
  if (!length(typed)) typed <- pieces[1]
  if (any(sapply(typed, is.character)) || length(unique(sapply(typed, is.factor))) > 1) return(unlist(lapply(pieces, as.character)))
  do.call(c, lapply(pieces, function(x) if (all(is.na(x))) typed[[1]][rep(NA_integer_, length(x))] else x))
}

# Data frames one below the other, with their columns matched by name.
stack_rows <- function(parts) {
  names <- unique(unlist(lapply(parts, names)))
  piece <- function(part, name) if (name %in% names(part)) part[[name]] else rep(NA, nrow(part))
  list2DF(setNames(lapply(names, function(name) end_to_end(lapply(parts, piece, name))), names))
}

# The rows of `left` stay in their order. A missing key matches nothing, and text matches the number that it spells.
join_rows <- function(left, right, here, there, how) {
  key <- function(own, other) {
    own <- list2DF(Map(function(x, y) if (is.numeric(y)) as_number(x) else x, own, other))
    ifelse(complete.cases(own), do.call(paste, c(unname(own), sep = "\r")), NA)
  }
  partners <- split(seq_len(nrow(right)), key(right[there], left[here]))
  partners <- unname(partners[match(key(left[here], right[there]), names(partners))])
  matched <- lengths(partners) > 0
  if (how %in% c("semi", "anti")) return(left[matched == (how == "semi"), , drop = FALSE])
  extra <- if (how %in% c("right", "full")) setdiff(seq_len(nrow(right)), unlist(partners))
  if (how %in% c("left", "full")) partners[!matched] <- NA_integer_
  own <- rep(seq_len(nrow(left)), lengths(partners))
  joined <- left[c(own, rep(NA_integer_, length(extra))), , drop = FALSE]
  if (length(extra)) joined[here] <- Map(function(x, y) end_to_end(list(x[own], y[extra])), left[here], right[there])
  joined <- cbind(joined, right[c(unlist(partners), extra), setdiff(names(right), there), drop = FALSE])
  rownames(joined) <- if (!length(extra) && !anyDuplicated(own)) rownames(left)[own]
  joined
}

# A row for each combination of `ids`, and for each of `values` a column for each combination of `names`.
widen <- function(data, ids, names, values, fills, sorted) {
  class_of <- function(columns) {
    key <- do.call(paste, c(list(character(nrow(data))), lapply(unname(data[columns]), function(x) match(x, x))))
    match(key, unique(key))
  }
  down <- class_of(ids)
  across <- if (sorted) do.call(group_rows, unname(data[names])) else split(seq_len(nrow(data)), class_of(names))
  spread <- function(x, fill) lapply(across, function(rows) {
    rows <- rows[match(seq_len(max(down)), down[rows])]
    if (is.factor(x) && !is.na(fill)) levels(x) <- union(levels(x), fill)
    replace(x[rows], is.na(rows), fill)
  })
  list2DF(c(data[!duplicated(down), ids, drop = FALSE], unlist(Map(spread, data[values], fills), recursive = FALSE)))
}

# How many of the rows a slice takes. A negative size says how many to leave.
slice_size <- function(rows, size) max(0, min(length(rows), if (size < 0) ceiling(length(rows) + size) else floor(size)))

# The `size` rows with the lowest keys, in that order. Missing keys come last.
lowest_rows <- function(rows, keys, size, with_ties, na_rm) {
  places <- order(keys)
  ranks <- if (with_ties) match(keys[places], keys[places]) else seq_along(places)
  rows[places[ranks <= size & !(na_rm & is.na(keys[places]))]]
}

# Each gap takes the last value before it, in the order in which its group lists the rows.
carry_values <- function(x, groups) {
  for (rows in groups) {
    known <- !is.na(x[rows])
    x[rows] <- x[c(NA_integer_, rows[known])[cumsum(known) + 1]]
  }
  x
}

# The first, second and later pieces of texts that a pattern splits.
split_texts <- function(x, pattern, count, merge, fill_left) {
  pieces <- lapply(as.character(x), function(text) {
    if (is.na(text)) return(NA_character_)
    found <- gregexpr(pattern, text, perl = TRUE)[[1]]
    cuts <- head(which(found > 0), if (merge) count - 1 else length(found))
    own <- substring(text, c(1, (found + attr(found, "match.length"))[cuts]), c(found[cuts] - 1, nchar(text)))
    c(rep(NA, fill_left * max(0, count - length(own))), own)
  })
  lapply(seq_len(count), function(place) vapply(pieces, `[`, "", place))
}

# The pieces of texts that are cut after so many characters. A negative place counts from the end.
cut_texts <- function(x, places) {
  x <- as.character(x)
  ends <- c(list(0), lapply(places, function(place) if (place < 0) pmax(0, nchar(x) + place) else place), list(nchar(x)))
  lapply(seq_along(ends)[-1], function(piece) substr(x, ends[[piece - 1]] + 1, ends[[piece]]))
}

# The same fit with sum contrasts, which type 3 tests need.
with_sum_contrasts <- function(fit) {
  usual <- options(contrasts = c("contr.sum", "contr.poly"))
  on.exit(options(usual))
  call <- getCall(fit)
  call$start <- NULL
  call$contrasts <- NULL
  eval(call, globalenv())
}

# Limits for the mean, made on the scale of the link and then taken through `inverse`.
link_limits <- function(link, level, df, inverse) {
  reach <- qt((1 + level) / 2, df) * link$se.fit
  ends <- list(inverse(link$fit - reach), inverse(link$fit + reach))
  data.frame(lower = do.call(pmin, ends), upper = do.call(pmax, ends))
}

# The coefficients of a fit, without its random effects. A fit of ratings has no intercept, but keeps its place.
fixed_coefficients <- function(fit) {
  if (!isS4(fit) && !is.null(fit[["Theta"]])) return(c(`(Intercept)` = NA, fit$beta))
  b <- if (isS4(fit) || is.list(coef(fit))) nlme::fixef(fit) else coef(fit)
  if (is.list(b)) b$cond else b
}

# Functions of the coefficients, with standard errors from their numerical gradient.
delta_method <- function(fit, functions, df, level, covariance = vcov(fit)) {
  b <- fixed_coefficients(fit)
  known <- names(b)[!is.na(b)]
  covariance <- as.matrix(if (is.list(covariance)) covariance$cond else covariance)[known, known, drop = FALSE]
  gradient <- do.call(cbind, lapply(known, function(term) {
    step <- 1e-5 * sqrt(covariance[term, term]) * (names(b) == term)
    (functions(b + step) - functions(b - step)) / (2 * sum(step))
  }))
  estimate <- functions(b)
  std_error <- sqrt(rowSums((gradient %*% covariance) * gradient))
  reach <- qt((1 + level) / 2, df) * std_error
  data.frame(estimate, std_error, conf_low = estimate - reach, conf_high = estimate + reach)
}

# Where the fit, and each edge of its band, reaches `target`. `noise` is a new reading's standard deviation.
inverse_prediction <- function(fit, row, target, near, noise, df, level) {
  at <- function(x) {
    if (!inherits(fit, "nls")) return(unlist(predict(fit, row(x), se.fit = TRUE)[1:2]))
    curve <- function(b) c(eval(formula(fit)[[3]], c(row(x), as.list(b)), environment(formula(fit))))
    unlist(delta_method(fit, curve, df, level)[1:2])
  }
  reach <- function(x) qt((1 + level) / 2, df) * sqrt(at(x)[[2]]^2 + noise^2)
  root <- function(gap, x) if (is.na(x)) NA else uniroot(gap, x + c(-1e-4, 1e-4) * max(abs(x), 1e-8), extendInt = "yes", tol = 1e-12)$root
  outside <- function(x) abs(at(x)[[1]] - target) - reach(x)
  c(estimate = root(function(x) at(x)[[1]] - target, near[1]), conf_low = root(outside, near[2]), conf_high = root(outside, near[3]))
}

# Fits again to resamples of the units. A unit that is drawn twice has two sets of the random `groups`.
percentile_bootstrap <- function(fit, rows, resamples, level, unit = seq_len(nrow(rows)), groups = NULL, functions = function(b) NULL) {
  members <- split(seq_len(nrow(rows)), unit)
  own <- fixed_coefficients(fit)
  call <- getCall(fit)
  call$data <- quote(.resample)
  call$subset <- NULL
  statistic <- function(all, drawn) {
    taken <- rows[unlist(members[drawn]), , drop = FALSE]
    for (group in unique(groups)) taken[[group]] <- paste(rep(seq_along(drawn), lengths(members[drawn])), taken[[group]])
    b <- tryCatch(fixed_coefficients(suppressMessages(eval(call, list(.resample = taken), globalenv()))), error = function(e) NULL)
    if (!identical(names(b), names(own))) b <- own * NA
    c(b, functions(b))
  }
  draws <- boot::boot(seq_along(members), statistic, resamples)$t
  limits <- apply(draws, 2, quantile, (1 + c(-1, 1) * level) / 2, na.rm = TRUE)
  data.frame(estimate = c(own, functions(own)), std_error = apply(draws, 2, sd, na.rm = TRUE), conf_low = limits[1, ], conf_high = limits[2, ],
             resamples = colSums(!is.na(draws)))
}

# Newey and West's covariance, without prewhitening or adjustment. Rows of one time are summed first.
newey_west <- function(fit, time = seq_len(nobs(fit)), lag = floor(4 * (length(unique(time)) / 100)^(2 / 9))) {
  time <- as.integer(factor(time))
  if (!anyDuplicated(time)) return(sandwich::NeweyWest(fit, lag = lag, order.by = time, prewhite = FALSE, adjust = FALSE))
  sandwich::vcovPL(fit, cluster = ave(time, time, FUN = seq_along), order.by = time, lag = lag, adjust = FALSE)
}

# The first group's value less the second's in each pair: the rows of one `id`, or else of one place in their groups.
paired_differences <- function(y, g, id = ave(seq_along(g), g, FUN = seq_along)) {
  sides <- tapply(y, list(id, factor(g, levels(droplevels(g[!is.na(y)])))), identity)
  sides[, 1] - sides[, 2]
}

# Dunn's z for each two groups, corrected for ties, with Holm's p-values.
dunn_pairs <- function(y, g) {
  ranks <- rank(y[complete.cases(y, g)])
  g <- droplevels(g[complete.cases(y, g)])
  two <- combn(levels(g), 2)
  centres <- c(tapply(ranks, g, mean))
  sizes <- c(table(g))
  z <- (centres[two[1, ]] - centres[two[2, ]]) / sqrt(var(ranks) * (1 / sizes[two[1, ]] + 1 / sizes[two[2, ]]))
  data.frame(contrast = paste(two[1, ], "-", two[2, ]), z, p = p.adjust(2 * pnorm(-abs(z)), "holm"), row.names = NULL)
}

# A table without the rows and columns that are all zero.
without_empty <- function(counts) counts[rowSums(counts) > 0, colSums(counts) > 0, drop = FALSE]

# Each number's summaries, and each level's count and percentage, within groups.
characteristics <- function(columns, by = rep("all", length(columns[[1]]))) {
  by <- addNA(by, ifany = TRUE)
  lapply(columns, function(x) {
    if (!is.numeric(x)) return(list(n = table(factor(x), by), percent = 100 * proportions(table(factor(x), by), 2)))
    sapply(split(x, by), function(x) {
      c(n = sum(!is.na(x)), mean = mean(x, na.rm = TRUE), sd = sd(x, na.rm = TRUE), quantile(x, 1:3 / 4, na.rm = TRUE))
    })
  })
}

summary_by_kenward_roger <- function(fit) summary(fit, ddf = "Kenward-Roger")

# A curve for the share of successes in cbind(successes, failures), by maximum likelihood, with the methods of a fit.
binomial_curve <- function(formula, data, subset = TRUE, weights = 1, start) {
  on_data <- function(code, rows = data) eval(code, rows, environment(formula))
  curve <- function(values, rows) eval(formula[[3]], c(as.list(values), rows), environment(formula))
  counts <- on_data(formula[[2]])
  prior <- rep_len(on_data(substitute(weights)), nrow(data))
  used <- which(on_data(substitute(subset)) & rowSums(counts) * prior > 0 & !is.na(curve(start, data)))
  rows <- data[used, , drop = FALSE]
  yes <- counts[used, 1]
  trials <- rowSums(counts)[used]
  loss <- function(values) -sum(prior[used] * dbinom(yes, trials, pmin(pmax(curve(values, rows), 0), 1), log = TRUE))
  values <- nlminb(unlist(start), loss)$par
  share <- curve(values, rows)
  slopes <- sapply(seq_along(values), function(j) {
    step <- 1e-6 * (seq_along(values) == j)
    (curve(values + step, rows) - curve(values - step, rows)) / 2e-6
  })
  information <- ifelse(share > 0 & share < 1, prior[used] * trials / (share * (1 - share)), 0)
  covariance <- solve(crossprod(slopes, information * slopes))
  dimnames(covariance) <- list(names(values), names(values))
  structure(class = "binomial_curve", list(coefficients = values, covariance = covariance, fitted.values = share,
    loglik = structure(-loss(values), df = length(values), nobs = length(used), class = "logLik"),
    df.residual = Inf, curve = function(rows) curve(values, rows)))
}
vcov.binomial_curve <- function(object, ...) object$covariance
logLik.binomial_curve <- function(object, ...) object$loglik
predict.binomial_curve <- function(object, newdata, ...) if (missing(newdata)) fitted(object) else object$curve(newdata)
summary.binomial_curve <- function(object, ...) cbind(estimate = coef(object), std_error = sqrt(diag(vcov(object))))

# The logarithm of a dose-response curve's effective dose, with its variance and degrees of freedom.
log_ed_of <- function(fit) c(value = coef(fit)[["log_ed"]], variance = vcov(fit)["log_ed", "log_ed"], df = df.residual(fit))

# A dose-response curve, and its effective dose with a 95% interval from the log scale.
summary_with_ed <- function(fit) {
  own <- as.list(log_ed_of(fit))
  list(fit = summary(fit), ed = exp(own$value + c(estimate = 0, low = -1, high = 1) * qt(0.975, own$df) * sqrt(own$variance)))
}

# Each curve's effective dose over the control's, tested on the log scale with Welch's degrees of freedom.
ed_ratios <- function(fits, control, level) {
  t(vapply(fits[names(fits) != control], function(fit) {
    both <- rbind(log_ed_of(fit), log_ed_of(fits[[control]]))
    shift <- both[[1, "value"]] - both[[2, "value"]]
    error <- sqrt(sum(both[, "variance"]))
    df <- error^4 / sum(both[, "variance"]^2 / both[, "df"])
    c(exp(shift + c(0, -1, 1) * qt((1 + level) / 2, df) * error), 2 * pt(-abs(shift) / error, df))
  }, c(ratio = 0, low = 0, high = 0, p = 0)))
}

# The heritability of a random intercept, and its BLUPs, from the inverse of the mixed model equations.
cullis_heritability <- function(fit, group) {
  parts <- lme4::getME(fit, c("Lambdat", "Zt", "X", "Gp", "cnms", "b", "flist"))
  term <- which(names(parts$cnms) == group & vapply(parts$cnms, `[`, "", 1) == "(Intercept)")
  own <- seq(parts$Gp[term] + 1, parts$Gp[term + 1], by = length(parts$cnms[[term]]))
  columns <- rbind(parts$Lambdat %*% parts$Zt, t(parts$X)) %*% Matrix::Diagonal(x = sqrt(weights(fit)))
  equations <- Matrix::tcrossprod(columns) + Matrix::Diagonal(x = rep(1:0, c(nrow(parts$Zt), ncol(parts$X))))
  loadings <- sigma(fit) * rbind(as.matrix(parts$Lambdat[, own]), matrix(0, ncol(parts$X), length(own)))
  errors <- crossprod(loadings, as.matrix(Matrix::solve(equations, loadings)))
  variance <- sum(loadings[, 1]^2)
  difference <- 2 * (sum(diag(errors)) - sum(errors) / length(own)) / (length(own) - 1)
  blups <- data.frame(level = levels(parts$flist[[group]]), estimate = parts$b[own], std_error = sqrt(diag(errors)))
  blups$mean <- mean(predict(fit, re.form = NA)) + blups$estimate
  list(heritability = 1 - difference / (2 * variance), variance = variance, blups = blups[order(-blups$estimate), ])
}

# A response between two ends. A missing end is open, and so is a lower end of 0 if the values are positive.
as_interval <- function(low, high, positive) {
  open <- is.infinite(low) | (positive & low %in% 0)
  Surv(as.numeric(replace(low, open, NA)), as.numeric(replace(high, is.infinite(high), NA)), type = "interval2")
}

# The probability of every class in each row. R's predict cannot do without a response that is written as a call.
class_probabilities <- function(fit, rows) {
  right <- delete.response(terms(fit))
  frame <- model.frame(right, rows, xlev = fit$xlevels, na.action = na.pass)
  beta <- fit$beta[!is.na(fit$beta)]
  eta <- drop(model.matrix(right, frame, fit$contrasts)[, names(beta), drop = FALSE] %*% as.numeric(beta))
  if (!is.null(model.offset(frame))) eta <- eta + model.offset(frame)
  zeta <- fit$zeta[!is.na(fit$zeta)]
  scale <- 1
  if (length(zeta)) {
    of_scale <- model.frame(fit$S.terms, rows, xlev = fit$S.xlevels, na.action = na.pass)
    scale <- exp(drop(model.matrix(fit$S.terms, of_scale, fit$S.contrasts)[, names(zeta), drop = FALSE] %*% zeta))
  }
  below <- matrix(make.link(fit$link)$linkinv(outer(-eta, fit$alpha, "+") / scale), length(eta))
  structure(cbind(below, 1) - cbind(0, below), dimnames = list(rownames(frame), fit$y.levels))
}
