//! A question put to a set of fits: each member is asked, and the answers are stacked.

use indexmap::{IndexMap, IndexSet};

use super::args::{Args, Evaluated};
use super::declaration::{Declaration, Topic};
use super::fits::{could_be_model, fit};
use super::object::{Group, Item, Object, member_name};
use super::output::Output;
use crate::analysis::Named;
use crate::analysis::groups::{Members, by_message, by_sentence, stacked_with_failures, table_of_set};
use crate::analysis::overview::MOST_SHOWN;
use crate::data::{Dataset, Rows, reshape};
use crate::error::{Result, listing};
use crate::lang::{Arg, Expr, Node, Takes};
use crate::progress::Progress;
use crate::report::{Note, Report, Stat, Table};

/// The questions that take a set as a whole. Every other question about a model is put to each member.
const ABOUT_WHOLE_SETS: [&str; 2] = ["means_table", "summary"];

type Handler = fn(&Args) -> Result<Output>;

/// Runs a verb's handler: once, or for each member of the set that it asks about.
pub fn answer(handler: Handler, args: &mut Args) -> Result<Output> {
    let Some(given) = subject(args) else { return handler(args) };
    let (name, item) = fit(args.workspace, given, args.progress)?;
    args.evaluated.fit = Some((name.clone(), item.clone()));
    let Object::Group(set) = &item.object else { return handler(args) };
    given.into_iter().for_each(|given| args.pass_on_warnings(given, &item));
    args.rests_on(&item.object.models_of(&name));
    ask_each(handler, args, &name, set).map(Into::into)
}

/// What `ask` gives for each member, in parallel. The members that have no fit are among the failures.
pub fn ask_members<T: Send>(
    set: &Group,
    progress: &Progress,
    ask: impl Fn(&Named, &Progress) -> Result<T> + Sync,
) -> Result<Members<T>> {
    progress.stage("asking each fit", set.members.len());
    let members: Vec<(String, &Named)> = set.members.iter().map(|member| (member.name.clone(), member)).collect();
    let mut gathered = Members::gather(&members, "no answer", progress, |member, progress| ask(member, progress))?;
    gathered.failures.extend(set.failures.iter().cloned());
    Ok(gathered)
}

fn is_question(verb: &Declaration) -> bool {
    let asks_a_model = verb.params().next().is_some_and(|first| first.takes == Takes::Model);
    verb.topic == Topic::Asking && asks_a_model && !ABOUT_WHOLE_SETS.contains(&verb.name)
}

/// For a question about a stored set, the same question about each member.
pub fn for_each_member(args: &Args) -> Option<Vec<Expr>> {
    let given = subject(args)?;
    let name = given.map_or(args.workspace.fit().map(|(name, _)| name), Expr::as_name)?;
    let Object::Group(set) = &args.workspace.get(name)?.object else { return None };
    let Node::Call(verb, all) = &args.call.expr.node else { return None };
    let others = all.iter().filter(|arg| !given.is_some_and(|given| std::ptr::eq(given, &arg.value)));
    // A value such as `mean(x)` is that of the whole set.
    let settled = |arg: &Arg| {
        let is_at = arg.name.as_deref() == Some("at");
        let frozen = is_at.then(|| args.on(Some(&set.data), |scope| scope.freeze(&arg.value)).ok()).flatten();
        frozen.map_or_else(|| arg.clone(), |value| Arg::named("at", value))
    };
    let question = |member: &Named| {
        let member = Expr::from(Node::Member(Expr::name(name).into(), member.name.clone()));
        Expr::call(verb, std::iter::once(member.into()).chain(others.clone().map(&settled)))
    };
    Some(set.members.iter().map(question).collect())
}

/// If the call is a question about one fit: the argument that gives the fit, or none for the current one.
fn subject<'a>(args: &Args<'a>) -> Option<Option<&'a Expr>> {
    let gathers_models = args.verb.params().any(|param| param.name == "..." && param.takes == Takes::Model);
    match args.call.rest[..] {
        _ if !is_question(args.verb) => None,
        _ if !gathers_models => Some(args.get("m")),
        [] => Some(None),
        [only] if only.name.is_none() && could_be_model(args.workspace, &only.value) => Some(Some(&only.value)),
        _ => None,
    }
}

fn ask_each(handler: Handler, args: &Args, name: &str, set: &Group) -> Result<Report> {
    let mut datasets = Vec::new();
    for param in args.verb.params().filter(|param| param.takes == Takes::Data) {
        datasets.extend(args.dataset(param.name)?.map(|data| (param.name, data)));
    }
    let answers = ask_members(set, args.progress, |member, progress| {
        let item = Item { object: Object::Model(member.model.clone()), report: Default::default() };
        let mut own = Args::new(args.verb, args.call.expr, args.workspace.data().cloned(), args.workspace, progress)?;
        let mut datasets = datasets.clone();
        for (_, data) in datasets.iter_mut().filter(|_| args.verb.name == "cv") {
            *data = own_rows(set, member, data, progress)?.shared();
        }
        own.evaluated = Evaluated {
            fit: Some((member_name(name, &member.name), item)),
            datasets,
            data_of_set: Some(set.data.clone()),
        };
        let output = handler(&own)?;
        Ok(std::sync::Arc::unwrap_or_clone(own.conclude(output).item.report))
    })?;
    stack(args, &set.heading, &answers)
}

/// The rows of a test set that are in the member's group. The other groups are no test of its fit.
fn own_rows(set: &Group, member: &Named, data: &Dataset, progress: &Progress) -> Result<Dataset> {
    let options = if let Node::Call(_, options) = &set.call.node { &options[..] } else { &[] };
    let Some(by) = options.iter().find(|option| option.name.as_deref() == Some("by")) else { return Ok(data.clone()) };
    let whole = member.model.scope(&set.data, progress);
    let by = Expr::vector(by.value.items().into_iter().map(|key| whole.freeze(key)).collect::<Result<Vec<_>>>()?);
    let groups_in = |data: &Dataset| reshape::groups(&by, &member.model.scope(data, progress));
    let own = groups_in(member.model.data())?;
    let labels: Vec<String> = (0..own.len()).map(|group| own.label(group)).collect();
    let given = groups_in(data).map_err(|error| error.within("newdata"))?;
    let is_own: Vec<bool> = (0..given.len()).map(|group| labels.contains(&given.label(group))).collect();
    data.try_take(&Rows::keeping(data.rows(), |row| is_own[given.of_row[row] as usize]), progress)
}

/// The members' reports as one, whose first table has a row for each failure.
pub fn stack(args: &Args, heading: &str, members: &Members<Report>) -> Result<Report> {
    let each = || members.answers.iter().map(|(label, answer)| (label.as_str(), answer));
    let title =
        title(each().map(|(_, answer)| answer.title.as_str()).collect()).unwrap_or_else(|| args.call.expr.to_string());
    let lead = by_sentence(&each().map(|(label, answer)| (label, &answer.lead[..])).collect::<Vec<_>>());
    let mut report = Report::new(title).lead(lead).notes(members.notes());

    let mut tables: IndexMap<&'static str, Vec<(&str, Table)>> = IndexMap::new();
    for (label, answer) in each() {
        let stats = answer.stats_table().map(|table| labelled_as(table, &answer.stats));
        for table in answer.tables.iter().chain(&stats) {
            tables.entry(table.name).or_default().push((label, in_full(table, args.progress)?));
        }
    }
    let mut rows_of_first = None;
    for (name, parts) in tables {
        let is_shown = parts.iter().any(|(_, part)| part.is_shown());
        let failures = if is_shown && rows_of_first.is_none() { &members.failures[..] } else { &[] };
        let mut fields = stacked_with_failures(heading, &parts, failures);
        if let Some(own) = fields.iter().skip(1).position(|field| field.name == "group") {
            match args.get("by") {
                Some(_) => fields[own + 1].name = "by_level".into(),
                None => fields[0].name = "member".into(),
            }
        }
        let rows = fields[0].cells.len();
        let (table, excerpt) = table_of_set(name, fields, parts.len());
        // A long table of details, such as every pair of every trait, would bury the answer.
        let is_detail = is_shown && rows > rows_of_first.get_or_insert(rows).to_owned().max(MOST_SHOWN / 3);
        let left_out = format!("the table {name} has {rows} rows, and is not printed; add ${name} to see it");
        report = match (is_shown, is_detail) {
            (true, false) => report.table(table.title(&parts[0].1.title)).notes(excerpt),
            _ => report
                .table(hidden(table, args.progress)?)
                .notes(is_detail.then(|| Note::info("table_left_out", left_out))),
        };
    }
    let notes = each().flat_map(|(label, answer)| {
        answer.notes.iter().filter(|note| note.code != "excerpt").map(move |note| (label.to_owned(), note.clone()))
    });
    let (shared, own): (Vec<_>, Vec<_>) = notes.partition(|(_, note)| is_said_by_all(members, note));
    let shared = shared
        .into_iter()
        .filter(|(label, _)| *label == members.answers[0].0)
        .map(|(_, note)| Note { remedy: None, ..note });
    Ok(report.notes(shared).notes(by_message(own.into_iter())))
}

fn is_said_by_all(members: &Members<Report>, note: &Note) -> bool {
    members.answers.len() > 1
        && members.answers.iter().all(|(_, answer)| answer.notes.iter().any(|own| own.message == note.message))
}

/// The one title of all members, or `Means of a, b` from `Means of a` and `Means of b`.
fn title(titles: IndexSet<&str>) -> Option<String> {
    let first = titles.first()?;
    if titles.len() == 1 {
        return Some((*first).into());
    }
    let mut openings = first.rmatch_indices(' ').map(|(place, word)| &first[..place + word.len()]);
    let is_shared = |opening: &&str| titles.iter().all(|title| title.starts_with(*opening));
    let opening = openings
        .find(|opening| is_shared(opening) && [" of ", " on ", " given "].iter().any(|word| opening.ends_with(word)))?;
    Some(format!("{opening}{}", listing(titles.iter().map(|title| &title[opening.len()..]), 4)))
}

fn hidden(table: Table, progress: &Progress) -> Result<Table> {
    Ok(in_full(&table, progress)?.hidden())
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
