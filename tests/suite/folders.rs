//! Reading many files as one dataset, R's workspaces, and Parquet columns on demand.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;
use yhat::testing::{quote_text, verbs};

use crate::support::{Session, binary, cells, has_note, numbers, project, stat};

fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

fn quoted(folder: &Path, name: &str) -> String {
    quote_text(folder.join(name).to_str().unwrap())
}

fn column(session: &mut Session, name: &str) -> Value {
    cells(&session.run("head(50)"), "rows", name).into()
}

#[test]
fn a_pattern_stacks_files_by_column_name_in_order_of_name() {
    let files = [("K2.csv", "b,a,c\n3,4,x\n"), ("K1.csv", "a,b\n1,2\n"), ("K3.csv", "a,b\n"), ("L.csv", "a\n9\n")];
    let folder = folder_with(&files);
    let mut session = Session::default();
    let report = session.run(&format!("read({}, id = \"file\")", quoted(folder.path(), "K*.csv")));
    assert!(has_note(&report, "empty_files"));
    assert_eq!(report["notes"][0]["message"].as_str().map(|text| text.contains('/')), Some(false));
    assert_eq!(column(&mut session, "a"), json!([1, 4]));
    assert_eq!(column(&mut session, "c"), json!([null, "x"]));
    assert_eq!(column(&mut session, "file")[1], folder.path().join("K2.csv").to_str().unwrap());
    session.fails(&format!("read({})", quoted(folder.path(), "M*.csv")), &["M*.csv", "no file matches"]);
    session.fails(&format!("read({})", quoted(folder.path(), "K[1.csv")), &["wrong at `[1.csv`"]);
    session.fails(&format!("write({}, overwrite = TRUE)", quoted(folder.path(), "K2.csv")), &["source"]);
}

#[test]
fn folders_of_keys_become_columns_and_other_files_are_passed_over() {
    let folder = folder_with(&[
        ("t[1]/year=2021/site=Upper%20Field/part-0.csv", "y\n1\n2\n"),
        ("t[1]/year=2022/site=__HIVE_DEFAULT_PARTITION__/part-0.csv", "y\n3\n"),
        ("t[1]/_SUCCESS", ""),
        ("t[1]/_temporary/part-0.csv", "y\n9\n"),
        ("t[1]/.hidden.csv", "y\n9\n"),
        ("t[1]/README.md", "About the trial\n"),
    ]);
    let mut session = Session::default();
    assert!(has_note(&session.run(&format!("read({})", quoted(folder.path(), "t[1]"))), "files_left_out"));
    assert_eq!(column(&mut session, "y"), json!([1, 2, 3]));
    assert_eq!(column(&mut session, "year"), json!([2021, 2021, 2022]));
    assert_eq!(column(&mut session, "site"), json!(["Upper Field", "Upper Field", null]));
}

#[test]
fn files_that_do_not_belong_together_are_named() {
    let folder = folder_with(&[("a.csv", "y\n1\n"), ("b.csv", "y\nlost\n"), ("c.json", "[{\"y\": 1}]")]);
    let mut session = Session::default();
    session.fails(&format!("read({})", quoted(folder.path(), "*.csv")), &["`y`", "a.csv", "b.csv"]);
    session.fails(&format!("read({})", quoted(folder.path(), "")), &["two formats", "a.csv", "c.json"]);
    assert_eq!(stat(&session.run(&format!("read({}, text = y)", quoted(folder.path(), "*.csv"))), "rows"), 2.0);
}

#[test]
fn a_session_of_many_files_moves_with_them_and_notices_a_new_one() {
    let folder = folder_with(&[("old/2021/a.csv", "y\n1\n"), ("old/2022/a.csv", "y\n2\n")]);
    let saving = binary(&folder.path().join("old")).args(["20*/*.csv", "save(\"work.yhat\")"]).output().unwrap();
    assert!(saving.status.success(), "{}", String::from_utf8_lossy(&saving.stderr));
    fs::rename(folder.path().join("old"), folder.path().join("new")).unwrap();
    let reopened = || {
        let output = binary(folder.path()).args(["new/work.yhat", "sum(y)"]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    assert!(!reopened().contains("changed"));
    fs::write(folder.path().join("new/2022/b.csv"), "y\n4\n").unwrap();
    assert!(reopened().contains("changed"));
}

#[test]
fn a_workspace_gives_its_only_table_or_the_one_that_is_named() {
    let path = |name: &str| quoted(&project("tests/data/formats"), name);
    let mut session = Session::default();
    session.run(&format!("read({})", path("one_table.RData")));
    assert_eq!(column(&mut session, "yield"), json!([1.5, null, 3]));
    session.run(&format!("read({}, object = \"prices\")", path("two_tables.rda")));
    assert_eq!(column(&mut session, "price"), json!([10, 20]));
    session.fails(&format!("read({})", path("two_tables.rda")), &["trial", "prices", "object ="]);
    session.fails(&format!("read({}, object = \"price\")", path("two_tables.rda")), &["prices"]);
    session.fails(&format!("read({}, object = \"f\")", path("two_tables.rda")), &["not a table"]);
    session.fails(&format!("read({})", path("no_table.rda")), &["no table"]);
}

/// Writes a bundled dataset, repeated until its Parquet file is large enough to be read on demand. Gives the
/// statements that open the file and keep the dataset's own rows.
fn large_copy(folder: &Path, data: &str) -> [String; 2] {
    let mut session = Session::default();
    let report = session.run(&format!("own = dataset(\"{data}\")"));
    let rows = stat(&report, "rows");
    while stat(&session.run("own = bind_rows(own, own)"), "rows") * stat(&report, "columns") < 4e6 {}
    let path = quoted(folder, &format!("{data}.parquet"));
    session.run(&format!("write({path}, data = own)"));
    [format!("read({path})"), format!("{data} = filter(row() <= {rows})")]
}

#[test]
fn a_fit_reads_only_its_own_columns_of_a_large_parquet_file() {
    let folder = tempfile::tempdir().unwrap();
    let [read, filter] = large_copy(folder.path(), "mtcars");
    let mut session = Session::after(&[&read, &filter, "rename(weight = wt)", "select(mpg, cyl, weight, hp)"]);
    // R: coef(lm(mpg ~ wt, mtcars))
    assert!((numbers(&session.run("lm(mpg ~ weight)"), "coefficients", "estimate")[1] + 5.344471573).abs() < 1e-8);
    assert_eq!(Value::from(cells(&session.run("use()"), "columns", "missing")), json!([0, null, 0, null]));

    let path = folder.path().join("mtcars.parquet");
    fs::write(&path, [fs::read(&path).unwrap(), vec![0]].concat()).unwrap();
    session.run("lm(mpg ~ log(weight))");
    session.fails("lm(mpg ~ hp)", &["mtcars.parquet", "has changed"]);
}

#[test]
fn every_example_gives_the_same_whether_or_not_its_columns_have_been_read() {
    let folder = tempfile::tempdir().unwrap();
    let mut openings = HashMap::new();
    let writes = |statement: &&str| statement.split('"').skip(1).step_by(2).any(|text| text.contains('.'));
    for example in verbs().map(|verb| &verb.example).filter(|example| !example.statements.iter().any(writes)) {
        let ([read, filter], loaded) = openings.entry(example.data).or_insert_with(|| {
            let [read, filter] = large_copy(folder.path(), example.data);
            let loaded = Session::after(&[&read, &filter, "describe()"]);
            ([read, filter], loaded)
        });
        let mut unread = Session::after(&[read, filter]);
        let mut loaded = loaded.clone();
        for statement in example.statements {
            let [first, second] = [&mut unread, &mut loaded].map(|session| {
                let mut report = session.run(statement);
                report["tables"]["columns"].take();
                report
            });
            assert_eq!(first, second, "{statement}");
        }
    }
}
