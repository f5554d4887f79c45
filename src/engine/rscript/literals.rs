//! Names, numbers and texts as R spells them.

use crate::lang::{Expr, TokenKind, quote_text, tokens};

/// An expression as yhat prints it, with backticks also around the names that only R objects to.
pub fn print(expr: &Expr) -> String {
    const RESERVED: &str = "if else repeat while function for in next break NULL NaN NA_integer_ NA_real_ NA_character_ \
                            NA_complex_";
    let text = expr.to_string();
    let mut code = String::new();
    let mut done = 0;
    for token in tokens(&text) {
        // Which letters beyond ASCII R takes for a name depends on its locale.
        if let TokenKind::Name(name) = &token.kind
            && (name.starts_with('_') || !name.is_ascii() || RESERVED.split(' ').any(|word| word == name))
        {
            code += &format!("{}`{name}`", &text[done..token.span.start]);
            done = token.span.end;
        }
        // A function that is called with its package, as in `dplyr::ntile(x, 4)`.
        if let TokenKind::QuotedName(name) = &token.kind
            && name.contains("::")
            && text[token.span.end..].starts_with('(')
        {
            code += &format!("{}{name}", &text[done..token.span.start]);
            done = token.span.end;
        }
    }
    code + &text[done..]
}

pub fn name(name: &str) -> String {
    print(&Expr::name(name))
}

pub fn numbers(values: impl IntoIterator<Item = f64>) -> Expr {
    Expr::vector(values.into_iter().map(Expr::number))
}

/// `c("a", "b")`.
pub fn texts<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    match &texts.into_iter().map(quote_text).collect::<Vec<_>>()[..] {
        [only] => only.clone(),
        all => format!("c({})", all.join(", ")),
    }
}
