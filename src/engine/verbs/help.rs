//! `help`, from the registry.

use crate::data::eval::{Function, TOPICS, function_names};
use crate::data::read::BUNDLED;
use crate::engine::declaration::{Declaration, Declarations};
use crate::engine::{Example, Param, RESULT_FUNCTIONS, Takes, Topic, Verb};
use crate::error::Error;
use crate::report::{Field, Note, Report, Table};

pub const VERBS: &[Verb] = &[Verb {
    name: "help",
    about: "Show a verb's arguments and an example, or list the verbs",
    topic: Topic::Help,
    params: &[&[Param::new("verb", Takes::Name, "left out, all of them")]],
    example: Example { data: "severity", statements: &["help(predict)"] },
    run: |args| {
        let verbs = args.workspace.verbs;
        let Some(name) = args.text("verb")? else { return Ok(overview(verbs).into()) };
        match verbs.find(&name) {
            Some(verb) => Ok(page(verb).into()),
            None if let Some(function) = Function::named(&name) => {
                let is_its_topic = |topic: &&Functions| topic.1.iter().any(|other| other.name == name);
                let report = Report::new(function.signature()).lead([format!("{}.", function.about)]);
                Ok(report.notes(TOPICS.iter().filter(is_its_topic).map(functions)).into())
            }
            None if RESULT_FUNCTIONS.contains(&name.as_str()) => {
                Ok(Report::new(name).lead(["A function for expressions and formulas, as in R.".into()]).into())
            }
            None => Err(Error::unknown("verb", &name, verbs.iter().map(|verb| verb.name).chain(function_names()))),
        }
    },
}];

/// A topic and its functions.
type Functions = (&'static str, &'static [Function]);

fn functions((topic, functions): &Functions) -> Note {
    let names: Vec<&str> = functions.iter().map(|function| function.name).collect();
    Note::info("functions", format!("functions for {topic}: {}", names.join(" ")))
}

fn overview(verbs: Declarations) -> Report {
    let listed = [
        Field::texts("verb", verbs.iter().map(|verb| verb.name)),
        Field::texts("does", verbs.iter().map(|verb| verb.about)),
    ];
    let bundled = [
        Field::texts("dataset", BUNDLED.iter().map(|data| data.name)),
        Field::texts("holds", BUNDLED.iter().map(|data| data.about)),
    ];
    Report::new("Verbs")
        .lead(["help(verb) shows its arguments and an example.".into()])
        .table(Table::new("verbs", listed))
        .table(Table::new("datasets", bundled).title("Bundled datasets"))
        .notes(TOPICS.iter().map(functions))
        .notes([Note::info("functions", format!("functions for models: {}", RESULT_FUNCTIONS.join(" ")))])
}

fn page(verb: &Declaration) -> Report {
    let arguments = [
        Field::texts("argument", verb.params().map(|param| param.name)),
        Field::texts("meaning", verb.params().map(Param::meaning)),
    ];
    let example = Field::texts("statement", verb.example.statements.iter().copied())
        .label(format!("example, on {}", verb.example.data));
    Report::new(verb.signature())
        .lead([format!("{}.", verb.about)])
        .table(Table::new("arguments", arguments))
        .table(Table::new("example", [example]))
}
