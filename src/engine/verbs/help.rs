//! `help`, from the registry.

use crate::data::eval::function_names;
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
            None if function_names().chain(RESULT_FUNCTIONS).any(|function| function == name) => Ok(Report::new(name)
                .lead(["A function for expressions and formulas, as in R.".into()])
                .notes([functions()])
                .into()),
            None => Err(Error::unknown("verb", &name, verbs.iter().map(|verb| verb.name))),
        }
    },
}];

fn functions() -> Note {
    Note::info(
        "functions",
        format!("functions: {}", function_names().chain(RESULT_FUNCTIONS).collect::<Vec<_>>().join(" ")),
    )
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
        .notes([functions()])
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
