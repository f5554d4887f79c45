//! The apostrophe that keeps a spreadsheet from calculating a text of a CSV file.

/// Whether `text` is written after an apostrophe. Numbers, and labels of signs alone such as `+/-`, need none. A text
/// that already has apostrophes before a formula gets one more, so that reading can always take one off.
pub fn needs_apostrophe(text: &str) -> bool {
    let text = text.trim_start_matches('\'').trim_start();
    let Some(rest) = text.strip_prefix(['=', '+', '-', '@']) else { return false };
    let is_signs = rest.chars().all(|c| " +-/".contains(c));
    !is_signs && !text.parse::<f64>().is_ok_and(f64::is_finite)
}

/// The text that `cell` was written for, if it has such an apostrophe.
pub fn without_apostrophe(cell: &str) -> Option<&str> {
    cell.strip_prefix('\'').filter(|text| needs_apostrophe(text))
}
