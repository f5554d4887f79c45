# Rows are numbered from 1, text is trimmed, and empty text is missing.
plain_frame <- function(data) {
  list2DF(lapply(data, function(x) if (is.character(x)) replace(trimws(x), trimws(x) %in% "", NA) else x))
}

# Summaries skip missing values, and are missing where no value is present.
skip_missing <- function(x) if (all(is.na(x))) NA_real_ else x[!is.na(x)]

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
  if (!is.factor(x)) return(suppressWarnings(as.numeric(x)))
  numbers <- suppressWarnings(as.numeric(levels(x)))
  if (all(is.na(numbers))) as.numeric(x) else numbers[x]
}

# Values from a fit, matched to the rows of some data.
by_row <- function(values, data) unname(values[rownames(data)])

# Text becomes a factor whose levels are in alphabetical order whatever the locale, ignoring case and common accents.
as_levels <- function(x) {
  if (is.data.frame(x)) {
    x[] <- lapply(x, function(column) if (is.character(column)) as_levels(column) else column)
    return(x)
  }
  if (!is.character(x)) return(as.factor(x))
  texts <- unique(x[!is.na(x)])
  accented <- intToUtf8(c(224:229, 231:239, 241:246, 249:253, 255))
  bare <- chartr(accented, "aaaaaaceeeeiiiinooooouuuuyy", tolower(texts))
  factor(x, texts[order(bare, tolower(texts), texts, decreasing = c(FALSE, FALSE, TRUE), method = "radix")])
}

# The positions of the rows in each group, in the order of the keys. A missing key makes a group, which comes last.
group_rows <- function(...) {
  codes <- lapply(list(...), function(key) as.integer(addNA(as_levels(key))))
  rows <- do.call(order, codes)
  unname(split(rows, cumsum(!duplicated(do.call(paste, codes)[rows]))))
}

# An expression, worked out within each group, with a value for each row.
within_groups <- function(data, groups, expr) {
  values <- lapply(groups, function(rows) {
    part <- data[rows, , drop = FALSE]
    rep(eval(expr, part, list2env(list(.part = part), parent = globalenv())), length.out = length(rows))
  })
  do.call(c, values)[order(unlist(groups))]
}

# An expression with one value for each group. It can use the summaries that were made `before` it.
for_each_group <- function(data, groups, before, expr) {
  do.call(c, lapply(seq_along(groups), function(group) {
    part <- data[groups[[group]], , drop = FALSE]
    eval(expr, part, list2env(c(list(.part = part), before[group, , drop = FALSE]), parent = globalenv()))[1]
  }))
}

# Every row of `left` stays, in its place. A missing key matches nothing.
join_left <- function(left, right, here, there) {
  key <- function(data) ifelse(complete.cases(data), do.call(paste, c(unname(data), sep = "\r")), NA)
  partners <- split(seq_len(nrow(right)), key(right[there]))
  partners <- lapply(partners[match(key(left[here]), names(partners))], function(rows) if (length(rows)) rows else NA_integer_)
  joined <- cbind(
    left[rep(seq_len(nrow(left)), lengths(partners)), , drop = FALSE],
    right[unlist(partners), setdiff(names(right), there), drop = FALSE]
  )
  rownames(joined) <- if (nrow(joined) == nrow(left)) rownames(left)
  joined
}

# The same fit with sum contrasts, which type 3 tests need.
with_sum_contrasts <- function(fit) {
  usual <- options(contrasts = c("contr.sum", "contr.poly"))
  on.exit(options(usual))
  call <- getCall(fit)
  call$start <- NULL
  eval(call, globalenv())
}

# Limits for the mean, made on the scale of the link and then taken through `inverse`.
link_limits <- function(link, level, df, inverse) {
  reach <- qt((1 + level) / 2, df) * link$se.fit
  ends <- list(inverse(link$fit - reach), inverse(link$fit + reach))
  data.frame(lower = do.call(pmin, ends), upper = do.call(pmax, ends))
}
