//! Which cells look like units of measurement, as those in a row under the header do.

/// Units of measurement, in small letters and without a plural s.
const UNITS: &str = "g kg mg ug µg μg ng t mt q dt lb oz bu cwt gram kilogram ton tonne pound \
    m km cm mm um µm μm nm in inch inche ft yd mi mile metre meter ha ac acre \
    l ml dl cl ul µl μl cc gal litre liter mol mmol umol µmol μmol meq cmol ppm ppb ppt pct percent \
    s ms sec second min minute h hr hour d day wk week mo month y yr year dai dap das dpi dd yyyy hh \
    c f k deg degc degree celsius rad pa hpa kpa mpa bar mbar psi atm mmhg j kj mj cal kcal w kw kwh hp v mv hz \
    ds mph kph mpg rpm bpm iu cfu ph usd eur gbp count number unit unitless dimensionless score index ratio \
    proportion fraction plant";

/// Whether `cell` is like `kg/ha`, `mg m-2`, `%`, `(1-9)`, `[spores]`, or dashes that stand for no unit.
pub fn is_unit(cell: &str) -> bool {
    let bracketed = cell.strip_prefix(['(', '[']).and_then(|inner| inner.strip_suffix([')', ']']));
    // `(12)` is an accountant's negative, and `5%` or `3 kg` is an amount.
    let is_scale = |inner: &str| inner.split_once(['-', '–']).is_some_and(|(low, _)| !low.is_empty());
    if let Some(inner) = bracketed {
        return !inner.contains(|c: char| c.is_ascii_digit()) || is_scale(inner) || is_named_unit(inner);
    }
    cell.chars().all(|c| "-–:=".contains(c)) || is_named_unit(cell)
}

fn is_named_unit(cell: &str) -> bool {
    let cell = cell.to_lowercase();
    let is_known = |word: &str| UNITS.split(' ').any(|unit| unit == word || word.strip_suffix('s') == Some(unit));
    let words = || cell.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    let is_amount = cell.starts_with(|c: char| c.is_ascii_digit() || "<>~".contains(c)) && !cell.starts_with("1/");
    // In `n/d`, `n.d.` and `b.d.l.` the letters stand for words.
    let is_initials = cell.contains('.') && words().all(|word| word.len() == 1) || cell.starts_with("n/");
    let has_sign =
        cell.contains(['%', '‰', '°', 'º', '$', '€', '£', '¥']) && !cell.contains(|c: char| c.is_ascii_digit());
    let is_compound = cell.contains(['/', '^', '²', '³', '⁻']) || cell.contains("-1") || cell.contains(" per ");
    let is_measure =
        if is_compound { words().any(is_known) } else { words().next().is_some() && words().all(is_known) };
    has_sign || (is_measure && !is_amount && !is_initials)
}
