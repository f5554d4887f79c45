//! The cases of `tests/reference`, whose values come from R. `tests/README.md` gives their format.

use std::fs;

use serde_json::Value;

use crate::support::{binary, project};

#[test]
fn every_reference_case_holds() {
    let mut faults = Vec::new();
    let mut count = 0;
    for entry in fs::read_dir(project("tests/reference")).unwrap() {
        let cases: Vec<Value> = serde_json::from_slice(&fs::read(entry.unwrap().path()).unwrap()).unwrap();
        count += cases.len();
        faults.extend(
            cases
                .iter()
                .flat_map(|case| case_faults(case).into_iter().map(|fault| format!("{}: {fault}", case["name"]))),
        );
    }
    assert!(count > 0 && faults.is_empty(), "{faults:#?}");
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn case_faults(case: &Value) -> Vec<String> {
    let steps = items(&case["steps"]);
    let arguments =
        [&case["data"]].into_iter().chain(steps.iter().map(|step| &step["run"])).map(|text| text.as_str().unwrap());
    let output = binary(&project("tests/data")).args(["--format", "json"]).args(arguments).output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    let complaint = String::from_utf8(output.stderr).unwrap();
    let reports: Vec<Value> = printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();

    let words = items(&steps[steps.len() - 1]["fails"]);
    let should_fail = usize::from(!words.is_empty());
    let mentions = |word: &Value| complaint.to_lowercase().contains(&word.as_str().unwrap().to_lowercase());
    if reports.len() + should_fail != steps.len()
        || output.status.code() != Some(should_fail as i32)
        || !words.iter().all(mentions)
    {
        return vec![format!("{} after {} reports: {complaint}", output.status, reports.len())];
    }
    steps.iter().zip(&reports).flat_map(|(step, report)| report_faults(step, report)).collect()
}

fn report_faults(step: &Value, report: &Value) -> Vec<String> {
    let mut faults = field_faults(step, &report["stats"], &step["stats"]);
    for (name, table) in step["tables"].as_object().into_iter().flatten() {
        let rows = items(&report["tables"][name]);
        let key = items(&table["key"]);
        if table["length"].as_u64().is_some_and(|length| length != rows.len() as u64) {
            faults.push(format!("{name} has {} rows", rows.len()));
        }
        for (position, expected) in items(&table["rows"]).iter().enumerate() {
            let is_same = |row: &&Value| {
                key.iter().map(|field| field.as_str().unwrap()).all(|f| agrees(step, f, &row[f], &expected[f]))
            };
            match if key.is_empty() { rows.get(position) } else { rows.iter().find(is_same) } {
                Some(row) => faults.extend(field_faults(step, row, expected)),
                None => faults.push(format!("{name} lacks {expected}")),
            }
        }
    }
    let is_noted = |code: &&Value| items(&report["notes"]).iter().any(|note| note["code"] == **code);
    faults.extend(items(&step["notes"]).iter().filter(|code| !is_noted(code)).map(|code| format!("no note {code}")));
    faults.extend(items(&step["no_notes"]).iter().filter(is_noted).map(|code| format!("a note {code}")));
    faults.into_iter().map(|fault| format!("{}: {fault}", step["run"])).collect()
}

fn field_faults(step: &Value, got: &Value, expected: &Value) -> Vec<String> {
    let fields = expected.as_object().into_iter().flatten();
    let wrong = fields.filter(|(name, expected)| !got.get(name).is_some_and(|got| agrees(step, name, got, expected)));
    wrong.map(|(name, expected)| format!("{name} is {}, not {expected}", got[name])).collect()
}

fn agrees(step: &Value, field: &str, got: &Value, expected: &Value) -> bool {
    let relative = step["tolerance"].as_f64().unwrap_or(1e-6);
    let absolute = step["absolute"].as_f64().unwrap_or(1e-10);
    // Terms match whatever their spacing and their order within an interaction.
    let parts = |name: &str| {
        let mut parts: Vec<String> =
            name.split(':').map(|part| part.replace([' ', '`'], "").replace('\'', "\"")).collect();
        parts.sort();
        parts
    };
    match (got.as_f64(), expected) {
        (Some(got), Value::Object(_)) => {
            expected["at_least"].as_f64().is_none_or(|least| least <= got)
                && expected["at_most"].as_f64().is_none_or(|most| got <= most)
        }
        (Some(got), _) if let Some(expected) = expected.as_f64() => match field {
            _ if !field.ends_with("p_value") && field != "shapiro_p" => {
                (got - expected).abs() <= relative * expected.abs() + absolute
            }
            _ if expected < 1e-290 => got < 1e-280,
            _ => (got / expected).ln().abs() <= 10.0 * relative * (-expected.ln()).max(1.0),
        },
        (_, Value::String(expected)) => got.as_str().is_some_and(|got| parts(got) == parts(expected)),
        _ => got == expected,
    }
}
