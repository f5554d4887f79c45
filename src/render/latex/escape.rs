//! Any text as LaTeX that prints it, under pdflatex with no packages.

use unicode_normalization::UnicodeNormalization;

use crate::render::charset::GREEK;
use crate::render::visible;

pub fn escape(text: &str) -> String {
    let mut latex = String::with_capacity(text.len());
    for character in visible(text).nfc() {
        match character {
            '#' | '$' | '%' | '&' | '_' | '{' | '}' => latex.extend(['\\', character]),
            // After the `\\` that ends a row, these would be taken for its options.
            '[' | '*' if latex.trim_start().is_empty() => latex.extend(['{', character, '}']),
            // Two in a row would be joined into a dash or a quote mark.
            '-' | '\'' | ',' if latex.ends_with(character) => latex.extend(['{', '}', character]),
            _ if let Some(symbol) = math(character) => {
                // Neighbours share their formula, as the parts of χ² must.
                if latex.ends_with('$') && !latex.ends_with("\\$") && !latex.ends_with("}$") {
                    latex.pop();
                    latex += &format!(" {symbol}$");
                } else {
                    latex += &format!("{}${symbol}$", if latex.ends_with('$') { "{}" } else { "" });
                }
            }
            _ if let Some(command) = command(character) => latex += command,
            _ if character.is_ascii() => latex.push(character),
            _ if let Some(letter) = accented(character) => latex += &letter,
            // XeLaTeX and LuaLaTeX can set any character that their font has; pdflatex shows its number.
            _ => latex += &format!("\\yhatchar{{{character}}}{{{:04X}}}", u32::from(character)),
        }
    }
    latex
}

fn math(character: char) -> Option<String> {
    const CAPITALS: &str = "ΓΔΘΛΞΠΣΥΦΨΩ";
    let greek = |letter: char| GREEK[letter as usize - 'α' as usize];
    let symbol = match character {
        'ο' => "o",
        'α'..='ω' => return Some(format!("\\{}", greek(character))),
        _ if CAPITALS.contains(character) => {
            let name = greek(character.to_lowercase().next()?);
            return Some(format!("\\{}{}", name[..1].to_uppercase(), &name[1..]));
        }
        '₀'..='₉' => return Some(format!("_{{{}}}", character as u32 - '₀' as u32)),
        '⁴'..='⁹' => return Some(format!("^{{{}}}", character as u32 - '⁰' as u32)),
        '⁰' => "^{0}",
        '¹' => "^{1}",
        '²' => "^{2}",
        '³' => "^{3}",
        '⁻' => "^{-}",
        '°' => "^{\\circ}",
        '′' => "^{\\prime}",
        '<' => "<",
        '>' => ">",
        '|' | '│' => "|",
        '\\' => "\\backslash",
        '~' => "\\sim",
        'µ' => "\\mu",
        '∑' => "\\Sigma",
        '√' => "\\surd",
        '×' => "\\times",
        '·' => "\\cdot",
        '•' | '●' => "\\bullet",
        '÷' => "\\div",
        '±' => "\\pm",
        '−' => "-",
        '≤' => "\\leq",
        '≥' => "\\geq",
        '≠' => "\\neq",
        '≈' => "\\approx",
        '∞' => "\\infty",
        '→' => "\\rightarrow",
        '←' => "\\leftarrow",
        '↑' => "\\uparrow",
        '↓' => "\\downarrow",
        _ => return None,
    };
    Some(symbol.into())
}

fn command(character: char) -> Option<&'static str> {
    Some(match character {
        '^' => "\\textasciicircum{}",
        '"' => "\\texttt{\\char34}",
        '`' => "\\texttt{\\char18}",
        '\u{a0}' => "~",
        '–' => "\\textendash{}",
        '—' => "\\textemdash{}",
        '…' => "\\ldots{}",
        '‘' => "{`}",
        '’' => "{'}",
        '“' => "{``}",
        '”' => "{''}",
        'ß' => "\\ss{}",
        'æ' => "\\ae{}",
        'Æ' => "\\AE{}",
        'œ' => "\\oe{}",
        'Œ' => "\\OE{}",
        'ø' => "\\o{}",
        'Ø' => "\\O{}",
        'ł' => "\\l{}",
        'Ł' => "\\L{}",
        'ı' => "\\i{}",
        '£' => "\\pounds{}",
        '€' => "\\texteuro{}",
        '‰' => "\\textperthousand{}",
        '§' => "\\S{}",
        _ => return None,
    })
}

/// A Latin letter under its accents.
fn accented(character: char) -> Option<String> {
    const ACCENTS: [(char, char); 14] = [
        ('\u{300}', '`'),
        ('\u{301}', '\''),
        ('\u{302}', '^'),
        ('\u{303}', '~'),
        ('\u{304}', '='),
        ('\u{306}', 'u'),
        ('\u{307}', '.'),
        ('\u{308}', '"'),
        ('\u{30a}', 'r'),
        ('\u{30b}', 'H'),
        ('\u{30c}', 'v'),
        ('\u{323}', 'd'),
        ('\u{327}', 'c'),
        // The default fonts have no ogonek, and the cedilla is nearest to it.
        ('\u{328}', 'c'),
    ];
    let mut parts = std::iter::once(character).nfd();
    let letter = parts.next().filter(char::is_ascii_alphabetic)?;
    parts.try_fold(letter.to_string(), |inner, mark| {
        ACCENTS.iter().find(|accent| accent.0 == mark).map(|(_, command)| format!("\\{command}{{{inner}}}"))
    })
}
