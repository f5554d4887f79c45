//! The classical tests and `table1` in R.

use super::fits::with_levels;
use super::literals::{name, numbers, print};
use super::{Asked, Script};
use crate::data::Dataset;
use crate::data::eval::Scope;
use crate::engine::args::Args;
use crate::engine::verbs::{Compared, characteristics};
use crate::error::Result;
use crate::lang::{Expr, Takes, quote_text};

/// The rows that a test is given, as R has them.
struct Rows<'a> {
    scope: Scope<'a>,
    frame: String,
    /// The frame within the subset, with its text in yhat's order of levels.
    chosen: Option<String>,
}

impl<'a> Rows<'a> {
    fn new(script: &mut Script, args: &'a Args, data: Option<&'a std::sync::Arc<Dataset>>) -> Result<Self> {
        let scope = Scope::new(data.map(|data| &**data), args.workspace, args.progress);
        let Some(data) = data else { return Ok(Rows { scope, frame: String::new(), chosen: None }) };
        let frame = script.frame(data)?;
        let all = print(&with_levels(data, &frame));
        let subset = args.call.optional("subset", |subset| script.code(subset, &scope, &frame))?;
        let chosen = Some(subset.map_or(all.clone(), |subset| format!("subset({all}, {subset})")));
        Ok(Rows { scope, frame, chosen })
    }

    fn code(&self, script: &Script, expr: &Expr) -> Result<String> {
        script.code(expr, &self.scope, &self.frame)
    }

    /// One factor of all the combinations of the `keys`.
    fn factor<'k>(&self, script: &Script, keys: impl IntoIterator<Item = &'k Expr>) -> Result<String> {
        let column = |key: &Expr| self.code(script, &key.as_text().map_or(key.clone(), Expr::name));
        Ok(match &keys.into_iter().map(column).collect::<Result<Vec<_>>>()?[..] {
            [only] => format!("factor({only})"),
            several => format!("interaction({}, sep = \":\", lex.order = TRUE, drop = TRUE)", several.join(", ")),
        })
    }

    fn print(&self, script: &mut Script, code: String) {
        script.print(&self.chosen.as_ref().map_or(code.clone(), |rows| format!("with({rows}, {code})")));
    }

    /// Prints the test of `subject`, with the options that R knows by the same names.
    fn test(&self, script: &mut Script, args: &Args, subject: String) -> Result<()> {
        let mut arguments = vec![subject];
        let options = args.verb.params().filter(|param| !matches!(param.takes, Takes::Columns | Takes::Data));
        for param in options.map(|param| param.name).filter(|param| !["paired", "seed"].contains(param)) {
            let value = match args.get(param) {
                Some(given) if param == "alternative" => quote_text(args.choose(param, given)?),
                Some(given) => self.code(script, given)?,
                None => continue,
            };
            arguments.push(format!("{param} = {value}"));
        }
        self.print(script, format!("{}({})", args.verb.name, arguments.join(", ")));
        Ok(())
    }
}

/// `t.test` or `wilcox.test`.
pub fn two_samples(script: &mut Script, &Asked { args, .. }: &Asked) -> Result<()> {
    let compared = Compared::new(args, "y")?;
    let rows = Rows::new(script, args, compared.source.as_ref())?;
    let is_paired = args.flag("paired")? == Some(true) || args.get("id").is_some();
    let (x, keys) = compared.formula()?.unwrap_or((compared.x.clone(), Vec::new()));
    let subject = match (x.as_call("Pair"), compared.y) {
        _ if !keys.is_empty() && is_paired => {
            let id = args.call.optional("id", |id| rows.factor(script, id.items()))?;
            let columns = [rows.code(script, &x)?, rows.factor(script, &keys)?].into_iter().chain(id);
            format!("paired_differences({})", columns.collect::<Vec<_>>().join(", "))
        }
        _ if !keys.is_empty() => format!("({}) ~ {}", rows.code(script, &x)?, rows.factor(script, &keys)?),
        (Some([x, y]), _) => {
            format!("{}, {}, paired = TRUE", rows.code(script, &x.value)?, rows.code(script, &y.value)?)
        }
        (_, Some(y)) => {
            format!("{}, {}, paired = {}", rows.code(script, &x)?, rows.code(script, y)?, Expr::logical(is_paired))
        }
        (_, None) => rows.code(script, &x)?,
    };
    rows.test(script, args, subject)
}

pub fn kruskal(script: &mut Script, &Asked { args, .. }: &Asked) -> Result<()> {
    let compared = Compared::new(args, "g")?;
    let rows = Rows::new(script, args, compared.source.as_ref())?;
    let (x, keys) = compared.formula()?.unwrap_or((compared.x.clone(), Vec::from_iter(compared.y.cloned())));
    let subject = format!("{}, {}", rows.code(script, &x)?, rows.factor(script, &keys)?);
    rows.test(script, args, subject.clone())?;
    rows.print(script, format!("dunn_pairs({subject})"));
    Ok(())
}

/// `chisq.test` or `fisher.test`. A table that is not made from columns in the statement itself is written out.
pub fn counts(script: &mut Script, &Asked { args, .. }: &Asked) -> Result<()> {
    let compared = Compared::new(args, "y")?;
    let rows = Rows::new(script, args, compared.source.as_ref())?;
    let table = compared.contingency()?;
    let mut subject = match compared.classification() {
        Some((keys, frequency)) => {
            let keys = keys.into_iter().map(|key| rows.factor(script, [key])).collect::<Result<Vec<_>>>()?;
            let frequency = frequency.map(|counts| rows.code(script, counts)).transpose()?;
            format!("xtabs({}~ {})", frequency.map_or(String::new(), |counts| format!("({counts}) ")), keys.join(" + "))
        }
        None => {
            let counts = print(&numbers(table.counts.iter().map(|&count| count as f64)));
            format!("matrix({counts}, ncol = {}, byrow = TRUE)", table.width())
        }
    };
    if table.across.is_some() {
        subject = format!("without_empty({subject})");
    }
    if args.verb.name == "fisher.test" && table.counts.len() > 4 {
        subject += ", workspace = 2e8";
    }
    if args.flag("simulate.p.value")? == Some(true) {
        script.comment("R draws other random tables, so its p-value differs a little.");
    }
    rows.test(script, args, subject)
}

pub fn table1(script: &mut Script, &Asked { args, .. }: &Asked) -> Result<()> {
    let data = args.data()?;
    let rows = Rows::new(script, args, Some(&data))?;
    let (variables, keys) = characteristics(args, &data)?;
    let named = |(heading, expr): &(String, Expr)| Ok(format!("{} = {}", name(heading), rows.code(script, expr)?));
    let variables = variables.iter().map(named).collect::<Result<Vec<_>>>()?.join(", ");
    let by = if keys.is_empty() { String::new() } else { format!(", {}", rows.factor(script, keys)?) };
    rows.print(script, format!("characteristics(list({variables}){by})"));
    Ok(())
}
