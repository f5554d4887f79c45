//! A question put to a set of fits: each member is asked, and the answers are stacked.

use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;

use super::args::{Args, Evaluated};
use super::fits::{could_be_model, fit};
use super::object::{Group, Item, Object};
use super::output::Output;
use crate::analysis::Named;
use crate::analysis::groups::{by_message, stacked};
use crate::analysis::overview::long_table;
use crate::error::{Result, listing};
use crate::lang::{Expr, Node, Takes};
use crate::progress::Progress;
use crate::report::{Note, Report, Stat, Table};

/// The verbs that answer for each member of a set.
const QUESTIONS: [&str; 12] = [
    "anova",
    "bootstrap",
    "calibrate",
    "check",
    "confint",
    "cv",
    "estimate",
    "margins",
    "means",
    "predict",
    "test",
    "vif",
];

type Handler = fn(&Args) -> Result<Output>;

/// Runs a verb's handler: once, or for each member of the set that it asks about.
pub fn answer(handler: Handler, args: &mut Args) -> Result<Output> {
    let Some(given) = subject(args) else { return handler(args) };
    let (name, item) = fit(args.workspace, given, args.progress)?;
    args.evaluated.fit = Some((name.clone(), item.clone()));
    let Object::Group(set) = &item.object else { return handler(args) };
    given.into_iter().for_each(|given| args.pass_on_warnings(given, &item));
    let members = item.object.models_of(&name);
    args.rests_on(&members);
    ask_each(handler, args, set, &members).map(Into::into)
}

/// For a question about a stored set, the same question about each member.
pub fn for_each_member(args: &Args) -> Option<Vec<Expr>> {
    let given = subject(args)?;
    let name = given.map_or(args.workspace.fit().map(|(name, _)| name), Expr::as_name)?;
    let Object::Group(set) = &args.workspace.get(name)?.object else { return None };
    let Node::Call(verb, all) = &args.call.expr.node else { return None };
    let others = all.iter().filter(|arg| !given.is_some_and(|given| std::ptr::eq(given, &arg.value)));
    let question = |member: &Named| {
        let member = Expr::from(Node::Member(Expr::name(name).into(), member.name.clone()));
        Expr::call(verb, std::iter::once(member.into()).chain(others.clone().cloned()))
    };
    Some(set.members.iter().map(question).collect())
}

/// If the call is a question about one fit: the argument that gives the fit, or none for the current one.
fn subject<'a>(args: &Args<'a>) -> Option<Option<&'a Expr>> {
    let gathers_models = args.verb.params().any(|param| param.name == "..." && param.takes == Takes::Model);
    match args.call.rest[..] {
        _ if !QUESTIONS.contains(&args.verb.name) => None,
        _ if !gathers_models => Some(args.get("m")),
        [] => Some(None),
        [only] if only.name.is_none() && could_be_model(args.workspace, &only.value) => Some(Some(&only.value)),
        _ => None,
    }
}

/// A member that cannot answer is left out with a note, unless none can.
fn ask_each(handler: Handler, args: &Args, set: &Group, members: &[Named]) -> Result<Report> {
    let mut datasets = Vec::new();
    for param in args.verb.params().filter(|param| param.takes == Takes::Data) {
        datasets.extend(args.dataset(param.name)?.map(|data| (param.name, data)));
    }
    args.progress.stage("asking each fit", members.len());
    let ask = |member: &Named| {
        let progress = args.progress.quiet();
        let item = Item { object: Object::Model(member.model.clone()), report: Default::default() };
        let own = Args::new(args.verb, args.call.expr, args.workspace.data().cloned(), args.workspace, &progress);
        let answer = own.and_then(|mut own| {
            own.evaluated = Evaluated { fit: Some((member.name.clone(), item)), datasets: datasets.clone() };
            handler(&own).map(|output| own.conclude(output).item.report)
        });
        args.progress.advance(1).map(|()| answer)
    };
    let results = members.par_iter().map(ask).collect::<Result<Vec<_>>>()?;
    if let Some(Err(error)) = results.first().filter(|_| results.iter().all(|result| result.is_err())) {
        return Err(error.clone());
    }
    let labelled = || set.members.iter().map(|member| member.name.as_str()).zip(&results);
    let failures = labelled().filter_map(|(label, result)| {
        Some((label.to_owned(), Note::warning("group_failed", format!("no answer: {}", result.as_ref().err()?))))
    });
    let answers: Vec<(&str, &Report)> =
        labelled().filter_map(|(label, result)| Some((label, &**result.as_ref().ok()?))).collect();
    let mut report = stack(args, &heading(set), &answers)?;
    report.notes.splice(0..0, by_message(failures));
    Ok(report)
}

/// What the members differ by.
fn heading(set: &Group) -> String {
    let Node::Call(_, args) = &set.call.node else { return "model".into() };
    args.iter().find(|arg| arg.name.as_deref() == Some("by")).map_or("model".into(), |by| by.value.to_string())
}

fn stack(args: &Args, heading: &str, answers: &[(&str, &Report)]) -> Result<Report> {
    let titles: IndexSet<&str> = answers.iter().map(|(_, answer)| answer.title.as_str()).collect();
    let title = titles.first().filter(|_| titles.len() == 1).map_or(args.call.expr.to_string(), |only| (*only).into());
    let mut report = Report::new(title).lead(lead(answers));

    let mut tables: IndexMap<&'static str, Vec<(&str, Table)>> = IndexMap::new();
    for &(label, answer) in answers {
        let stats = answer.stats_table().map(|table| labelled_as(table, &answer.stats));
        for table in answer.tables.iter().chain(&stats) {
            tables.entry(table.name).or_default().push((label, in_full(table, args.progress)?));
        }
    }
    for (name, parts) in tables {
        let mut fields = stacked(heading, &parts);
        if let Some(own) = fields.iter().skip(1).position(|field| field.name == "group") {
            match args.get("by") {
                Some(_) => fields[own + 1].name = "by_level".into(),
                None => fields[0].name = "member".into(),
            }
        }
        let (table, excerpt) = long_table(name, fields);
        report = match parts.iter().any(|(_, part)| part.is_shown()) {
            true => report.table(table.title(&parts[0].1.title)).notes(excerpt),
            false => report.table(table.hidden()),
        };
    }
    let notes = answers.iter().flat_map(|(label, answer)| {
        answer.notes.iter().filter(|note| note.code != "excerpt").map(|note| ((*label).to_owned(), note.clone()))
    });
    Ok(report.notes(by_message(notes)))
}

fn in_full(table: &Table, progress: &Progress) -> Result<Table> {
    Ok(Table::new(table.name, table.in_full(progress)?.iter().cloned()).title(&table.title))
}

/// The table of `stats`, as people see those. A label such as F(1, 48) holds for one member only, and loses its brackets.
fn labelled_as(table: Table, stats: &[Stat]) -> Table {
    let fields = table.fields.into_iter().zip(stats).map(|(field, stat)| match &stat.label {
        Some(label) => field.label(label.split('(').next().unwrap_or_default().trim_end()),
        None => field.hidden(),
    });
    Table::new(table.name, fields)
}

/// Each distinct sentence once, after the members that it is about unless it holds for all.
fn lead(answers: &[(&str, &Report)]) -> Vec<String> {
    const MOST_SENTENCES: usize = 20;
    let mut sentences: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for &(label, answer) in answers {
        answer.lead.iter().for_each(|sentence| sentences.entry(sentence).or_default().push(label));
    }
    let said = |(sentence, labels): (&str, Vec<&str>)| match labels.len() == answers.len() {
        true => sentence.to_owned(),
        false => format!("{}: {sentence}", listing(labels, 6)),
    };
    sentences.into_iter().take(MOST_SENTENCES).map(said).collect()
}
