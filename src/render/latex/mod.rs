//! A report as LaTeX tables in the style of booktabs. The file compiles alone, and a paper can also `\input` it.

mod escape;

use std::io::Write;

use super::paper::{self, Column, Entry};
use super::rows::write_rows;
use crate::error::Result;
use crate::progress::Progress;
use crate::report::{Report, Table};
use escape::escape;

/// LaTeX makes `\@nodocument` do nothing once a document has begun.
pub const OPENING: &str = r"% Compile this file alone, or \input it into a paper that loads booktabs
% (and graphicx to shrink wide tables, longtable to break long ones, which take two runs).
\expandafter\ifx\csname @nodocument\endcsname\relax \def\yhatend{}\else
  \documentclass{article}
  \usepackage[margin=2cm]{geometry}
  \usepackage{booktabs,graphicx,longtable}
  \extrafloats{200}
  \def\yhatend{\end{document}}
  \begin{document}
\fi
\providecommand{\resizebox}[3]{#3}
\providecommand{\yhatchar}[2]{\ifdefined\Umathcode#1\else[U+#2]\fi}
";
pub const CLOSING: &str = "\n\\yhatend\n";

/// A table of more rows is broken over pages.
const ROWS_ON_A_PAGE: usize = 40;
/// The characters across a page of ordinary type.
const PLAIN_WIDTH: usize = 65;
/// A table of more characters would be too small to read once shrunk, and continues in another.
const SHRUNK_WIDTH: usize = 170;
/// A broken table cannot be shrunk, only set in small type.
const BROKEN_WIDTH: usize = 100;
/// The space between columns, in characters.
const GAP: usize = 3;

pub fn write(out: &mut dyn Write, report: &Report, progress: &Progress) -> Result<()> {
    let words = report.lead.iter().filter(|sentence| !sentence.is_empty()).cloned();
    let mut words: Vec<String> = words.chain(paper::stats(report)).chain(paper::footnotes(report)).collect();
    for (position, table) in report.shown_tables().enumerate() {
        let columns = Column::all(table, progress)?;
        let mut caption = paper::table_caption(report, position, table);
        let blocks = blocks(&columns, if is_long(table) { BROKEN_WIDTH } else { SHRUNK_WIDTH });
        for (index, block) in blocks.iter().enumerate() {
            let notes = if index + 1 == blocks.len() { std::mem::take(&mut words) } else { Vec::new() };
            write_table(out, table, block, &std::mem::take(&mut caption), &notes, progress)?;
        }
    }
    if report.shown_tables().next().is_none() {
        for line in [paper::caption(report)].iter().chain(&words).filter(|line| !line.is_empty()) {
            writeln!(out, "\n\\noindent {}", escape(line))?;
        }
    }
    if report.figure.is_some() {
        writeln!(out, "\n% A plot is left out here: export() writes it to .png or .svg.")?;
    }
    Ok(())
}

fn is_long(table: &Table) -> bool {
    table.rows() > ROWS_ON_A_PAGE
}

fn span(columns: &[&Column]) -> usize {
    columns.iter().map(|column| column.width + column.overhang + GAP).sum()
}

/// The columns in groups that fit a page. The first names the rows of each.
fn blocks<'a>(columns: &'a [Column<'a>], width: usize) -> Vec<Vec<&'a Column<'a>>> {
    let Some((key, rest)) = columns.split_first() else { return Vec::new() };
    let mut blocks = Vec::new();
    let mut block = vec![key];
    let mut used = span(&[key]);
    let key_width = used;
    for column in rest {
        let needed = span(&[column]);
        if used + needed > width && block.len() > 1 {
            blocks.push(std::mem::replace(&mut block, vec![key]));
            used = key_width;
        }
        block.push(column);
        used += needed;
    }
    blocks.push(block);
    blocks
}

fn write_table(
    out: &mut dyn Write,
    table: &Table,
    columns: &[&Column],
    caption: &str,
    notes: &[String],
    progress: &Progress,
) -> Result<()> {
    let line = |cell: &dyn Fn(&Column) -> String| columns.iter().map(|c| cell(c)).collect::<Vec<_>>().join(" & ");
    let head = format!("\\toprule\n{} \\\\\n\\midrule\n", line(&|column| escape(column.label)));
    let caption = Some(caption).filter(|text| !text.is_empty()).map(|text| format!("\\caption{{{}}}", escape(text)));
    let sides = columns.iter().map(|column| side(column)).collect::<String>();
    let is_wide = span(columns) > PLAIN_WIDTH;
    let notes: String = notes.iter().map(|note| format!("{}\\par\n", escape(note))).collect();
    let notes = if notes.is_empty() { notes } else { format!("\\medskip\n{{\\footnotesize\n{notes}}}\n") };
    let (opening, closing) = if is_long(table) {
        let size = if is_wide { "\\footnotesize\\setlength{\\tabcolsep}{4pt}" } else { "" };
        let first_head = caption.map(|caption| format!("{caption} \\\\\n{head}\\endfirsthead\n")).unwrap_or_default();
        (
            format!("{{{size}\n\\begin{{longtable}}{{{sides}}}\n{first_head}{head}\\endhead"),
            format!("\\end{{longtable}}\\parindent=0pt\n{notes}}}"),
        )
    } else {
        const SHRINK: &str = "\\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}{%\n";
        let (shrink, end) = if is_wide { (SHRINK, "}") } else { ("", "") };
        // A table that continues another does not float: LaTeX holds only a few floats at a time.
        let (start, finish) = match caption {
            Some(caption) => (format!("\\begin{{table}}[!htbp]\n\\centering\n{caption}\n\\medskip"), "\\end{table}"),
            None => ("\\begin{center}".into(), "\\end{center}"),
        };
        (
            format!("{start}\n{shrink}\\begin{{tabular}}{{{sides}}}\n{}", head.trim_end()),
            format!("\\end{{tabular}}{end}\\par\n{notes}{finish}"),
        )
    };
    writeln!(out, "\n{opening}")?;
    write_rows(out, &table.fields, progress, |out, row| {
        if row > 0 && row + table.footer == table.rows() {
            writeln!(out, "\\midrule")?;
        }
        writeln!(out, "{} \\\\", line(&|column| cell(column.entry(row), column.is_numeric)))
    })?;
    Ok(writeln!(out, "\\bottomrule\n{closing}")?)
}

fn side(column: &Column) -> String {
    match (column.is_numeric, column.overhang) {
        (false, _) => "l".into(),
        (true, 0) => "r".into(),
        (true, overhang) => format!("r@{{\\hspace{{{}em}}}}", (1 + overhang / 2).max(2)),
    }
}

fn cell(Entry { text, suffix, padding }: Entry, is_numeric: bool) -> String {
    if !is_numeric {
        return escape(&text);
    }
    let mut cell = match text.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) => format!("${digits}\\times10^{{{power}}}$"),
        None if text.contains(['-', '<', 'I']) => format!("${}$", text.replace('<', "{<}").replace("Inf", "\\infty")),
        None => text,
    };
    match suffix.as_str() {
        "" => {}
        ")" => cell += "\\rlap{)}",
        letters if letters.starts_with(' ') => cell += &format!("\\rlap{{~{}}}", letters.trim_start()),
        marks => cell += &format!("\\rlap{{$^{{{marks}}}$}}"),
    }
    if padding.is_empty() { cell } else { format!("{cell}\\phantom{{{padding}}}") }
}
