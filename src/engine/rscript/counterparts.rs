//! What R has in the place of each function whose name or meaning differs there.

/// Functions, a space apart, and the R code for them. In that code `FUN` is the function's own name, `.data` is the
/// rows in use, and a parameter is its argument. A named argument is left out if its parameter is. Of several entries
/// for a function, the first whose other parameters are all given is used.
const TEMPLATES: &[(&str, &str)] = &[
    ("mean sd var median min max range IQR", "FUN(skip_missing(x, na.rm = na.rm))"),
    ("sum", "sum_present(x, na.rm = na.rm)"),
    ("length", "as.numeric(length(x))"),
    ("which.max which.min", "as.numeric(FUN(x)[1])"),
    ("diff", "diff(as.numeric(x), lag = lag)"),
    ("quantile", "quantile(x, probs = probs, na.rm = TRUE, names = FALSE)"),
    ("weighted.mean", "mean_by_weight(x, w, na.rm = na.rm)"),
    ("any all", "among_known(FUN, x, na.rm = na.rm)"),
    ("first", "end_value(x, 1, order_by = order_by, na_rm = na_rm)"),
    ("last", "end_value(x, -1, order_by = order_by, na_rm = na_rm)"),
    ("n", "as.numeric(sum(!is.na(x)))"),
    ("n", "as.numeric(nrow(.data))"),
    ("row", "as.numeric(rownames(.data))"),
    ("row_number", "rank_values(x, ties.method = \"first\")"),
    ("row_number", "as.numeric(seq_len(nrow(.data)))"),
    ("rank", "rank_values(x, na.last = na.last, ties.method = ties.method)"),
    ("min_rank", "rank_values(x, ties.method = \"min\")"),
    ("dense_rank", "as.numeric(droplevels(as_levels(x)))"),
    ("desc", "-xtfrm(sortable(x))"),
    ("lag", "shift_values(x, -1, n = n, default = default, order_by = order_by)"),
    ("lead", "shift_values(x, 1, n = n, default = default, order_by = order_by)"),
    ("cumsum", "cumsum(as.numeric(x))"),
    ("as.numeric", "as_number(x)"),
    ("as.integer", "trunc(suppressWarnings(as.numeric(x)))"),
    ("as.Date", "to_date(x, format = format, origin = origin)"),
    ("as.POSIXct", "to_time(x, format = format, origin = origin)"),
    ("difftime", "time_between(time1, time2, units = units)"),
    ("if_else", "first_true(condition, true, !condition, false, TRUE, missing)"),
    ("if_else", "first_true(condition, true, !condition, false)"),
    ("replace_na", "fill_missing(data, replace)"),
    ("na_if", "replace(x, which(x == y), NA)"),
    ("sort", "x[order(sortable(x), decreasing = decreasing, na.last = NA)]"),
    ("levels", "levels(as_levels(x))"),
    ("droplevels", "droplevels(as_levels(x))"),
];

/// The packages from which functions come unchanged.
const PACKAGES: [(&str, &str); 5] = [
    ("dplyr", "recode ntile"),
    ("forcats", "fct_relevel fct_rev fct_infreq fct_inorder fct_recode fct_collapse fct_other fct_lump_n fct_lump_min"),
    (
        "lubridate",
        "ymd dmy mdy ymd_hms dmy_hms mdy_hms ymd_hm dmy_hm mdy_hm make_date make_datetime year quarter month day yday \
         wday week isoweek isoyear hour minute second floor_date",
    ),
    ("readr", "parse_number locale"),
    ("stringr", "str_detect str_extract str_replace str_replace_all str_remove str_remove_all str_squish str_to_title"),
];

fn lists(names: &str, function: &str) -> bool {
    names.split(' ').any(|name| name == function)
}

pub fn templates(function: &str) -> impl Iterator<Item = String> {
    TEMPLATES.iter().filter(move |entry| lists(entry.0, function)).map(move |entry| entry.1.replace("FUN", function))
}

/// The function's name in R, with its package unless that is R's own.
pub fn full_name(function: &str) -> String {
    let package = PACKAGES.iter().find(|package| lists(package.1, function));
    package.map_or(function.into(), |package| format!("{}::{function}", package.0))
}
