# Empty text is missing.
blank_missing <- function(x) replace(x, which(x == ""), NA)

# An ordered factor has treatment contrasts, so it is kept as a plain one.
without_order <- function(x) structure(x, class = "factor")

# Values whose order is yhat's.
sortable <- function(x) if (is.character(x)) as_levels(x) else x

# Conditions and values in turn. Each row has the value of its first condition that is true.
first_true <- function(...) {
  parts <- list(...)
  size <- max(lengths(parts))
  values <- parts[c(FALSE, TRUE)]
  typed <- Filter(function(value) !all(is.na(value)), values)
  are_factors <- length(typed) > 0 && all(vapply(typed, is.factor, NA))
  dates <- Filter(function(value) inherits(value, c("Date", "POSIXct")), typed)
  result <- rep(if (length(dates)) dates[[1]][NA_integer_] else NA, size)
  for (case in rev(seq_along(values))) {
    rows <- which(rep(parts[[2 * case - 1]], length.out = size))
    value <- if (is.factor(values[[case]])) as.character(values[[case]]) else values[[case]]
    result[rows] <- rep(value, length.out = size)[rows]
  }
  if (are_factors) factor(result, unique(unlist(lapply(typed, levels)))) else result
}

# In each row, the first of the values that is not missing.
first_present <- function(...) {
  do.call(first_true, unlist(lapply(list(...), function(x) list(!is.na(x), x)), recursive = FALSE))
}

# A factor gains the value as its last level.
fill_missing <- function(x, value) {
  filled <- first_present(x, value)
  if (is.factor(x)) factor(filled, union(levels(x), as.character(value))) else filled
}

# A missing value has no rank unless `na.last` gives it one.
rank_values <- function(x, na.last = "keep", ...) as.numeric(rank(xtfrm(sortable(x)), na.last, ...))

# The value `n` rows before (-1) or after (1).
shift_values <- function(x, direction, n = 1, default = NA, order_by = seq_along(x)) {
  rows <- order(sortable(order_by))
  places <- order(rows) + direction * n
  outside <- places < 1 | places > length(x)
  first_true(outside, default, TRUE, x[rows[replace(places, outside, NA)]])
}

# The first (1) or last (-1) value that is present.
end_value <- function(x, direction, order_by = seq_along(x), na_rm = TRUE) {
  x <- x[order(sortable(order_by))]
  if (na_rm) x <- x[!is.na(x)]
  x[if (direction > 0) 1 else max(1, length(x))]
}

# `any` or `all` of the values that are present.
among_known <- function(summary, x, na.rm = !all(is.na(x))) summary(as.logical(x), na.rm = na.rm)

# Rows without a value or a weight are skipped.
mean_by_weight <- function(x, w, na.rm = TRUE) {
  rows <- data.frame(x, w)
  if (na.rm) rows <- na.omit(rows)
  if (nrow(rows) == 0) NA_real_ else weighted.mean(rows$x, rows$w)
}

# The number of distinct combinations among the rows that are complete.
count_distinct <- function(..., na.rm = TRUE) {
  rows <- unique(data.frame(...))
  as.numeric(if (na.rm) sum(complete.cases(rows)) else nrow(rows))
}

# The trapezoidal area, and half a mean interval more at each end.
area_under_stairs <- function(y, t, span) {
  known <- !is.na(y) & !is.na(t)
  means <- tapply(y[known], as.numeric(t[known]), mean)
  area_under(y, t, span) + mean(means[c(1, max(1, length(means)))]) * diff(span) / (length(means) - 1)
}

# Times have no zone. A year of under four digits is no year.
to_time <- function(x, format = NULL, origin = "1970-01-01") {
  if (inherits(x, c("Date", "POSIXct"))) return(.POSIXct(as.numeric(as.POSIXct(x)), "UTC"))
  if (is.numeric(x) && is.null(format)) return(as.POSIXct(x, tz = "UTC", origin = origin))
  x <- as.character(x)
  if (is.null(format)) {
    x <- chartr("/T", "- ", x)
    format <- c("%Y-%m-%d %H:%M:%OS", "%Y-%m-%d %H:%M", "%Y-%m-%d")
  }
  times <- do.call(first_present, lapply(format, function(format) as.POSIXct(x, tz = "UTC", format = format)))
  .POSIXct(replace(as.numeric(times), which(as.numeric(times) < -30610224000), NA), "UTC")
}

# A number counts days from the origin.
to_date <- function(x, format = NULL, origin = "1970-01-01") {
  if (is.numeric(x) && is.null(format)) as.Date(x, origin = origin) else as.Date(to_time(x, format))
}

# The first date less the second, as a number.
time_between <- function(later, earlier, units = "days") as.numeric(difftime(to_time(later), to_time(earlier), units = units))

# A number that is added to a time counts days, as it does for a date.
add_days <- function(x, days) x + days * if (inherits(x, "POSIXct")) 86400 else 1

# The sum of no values is 0, and that of values which are all missing is missing.
sum_present <- function(x, na.rm = TRUE) if (length(x) == 0) 0 else sum(skip_missing(x, na.rm))

# glmnet on the model matrix of a formula, at one lambda.
by_glmnet <- function(formula, data, subset, weights, contrasts = NULL, family, alpha, lambda) {
  framing <- match.call()
  framing <- framing[c(1, match(c("formula", "data", "subset", "weights"), names(framing), 0))]
  framing[[1]] <- quote(model.frame)
  framing$drop.unused.levels <- TRUE
  frame <- eval(framing, parent.frame())
  x <- model.matrix(terms(frame), frame, contrasts)
  y <- model.response(frame)
  w <- if (is.null(model.weights(frame))) rep(1, nrow(x)) else model.weights(frame)
  if (is.matrix(y)) {
    w <- w * rowSums(y)
    y <- ifelse(w > 0, y[, 1] / rowSums(y), 0)
  }
  y <- as.numeric(y) - is.factor(y)
  has_intercept <- attr(terms(frame), "intercept") == 1
  is_built_in <- paste(family$family, family$link) %in% c("gaussian identity", "binomial logit", "poisson log")
  glmnet::glmnet.control(epsnr = 1e-14, mxitnr = 1000)
  # glmnet wants two columns, and holds a constant one at zero.
  path <- glmnet::glmnet(cbind(x, 0), if (is_built_in && family$link == "logit") cbind(1 - y, y) else y,
    if (is_built_in) family$family else family, w, model.offset(frame), alpha,
    lambda = unique(lambda * 2^(4:0)), intercept = has_intercept, thresh = 1e-20, maxit = 1e8)
  estimates <- setNames(path$beta[seq_len(ncol(x)), ncol(path$beta)], colnames(x))
  if (has_intercept) estimates[1] <- tail(path$a0, 1)
  fit <- structure(class = "by_glmnet", list(coefficients = estimates, family = family, frame = frame,
    levels = .getXlevels(terms(frame), frame), contrasts = attr(x, "contrasts")))
  fit$fitted.values <- predict(fit)
  deviances <- family$dev.resids(y, fit$fitted.values, w)
  fit$deviance <- sum(deviances)
  errors <- y - fit$fitted.values
  fit$residuals <- if (is_built_in && family$link == "identity") errors else sign(errors) * sqrt(pmax(deviances, 0))
  fit
}
predict.by_glmnet <- function(object, newdata, type = "response", ...) {
  right <- delete.response(terms(object$frame))
  frame <- if (missing(newdata)) object$frame else model.frame(right, newdata, na.action = na.pass, xlev = object$levels)
  predictor <- drop(model.matrix(right, frame, object$contrasts) %*% coef(object))
  if (!is.null(model.offset(frame))) predictor <- predictor + model.offset(frame)
  if (type == "link") predictor else object$family$linkinv(predictor)
}
