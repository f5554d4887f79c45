//! Questions put to a set of fits.

use serde_json::Value;

use crate::support::{Session, assert_close, cells, numbers};

fn by_gearbox(formula: &str) -> Session {
    let mut session = Session::open("mtcars");
    session.run(&format!("set = lm({formula}, by = am)"));
    session
}

#[test]
fn each_member_answers_under_its_group() {
    let mut session = by_gearbox("mpg ~ wt");
    // R: anova, confint and predict of lm on each part of split(mtcars, am).
    let anova = session.run("anova(set)");
    assert_eq!(cells(&anova, "anova", "group"), ["0", "0", "1", "1"]);
    assert_close(&numbers(&anova, "anova", "statistic"), &[24.3922242712, f64::NAN, 52.2642364772, f64::NAN], 1e-9);
    assert_eq!(session.run("anova()")["tables"], anova["tables"]);
    assert_eq!(session.run("anova(lm(mpg ~ wt, by = am))")["tables"], anova["tables"]);
    let predicted = session.run("predict(set, data.frame(wt = 3))");
    assert_close(&numbers(&predicted, "predictions", "fit"), &[20.0583327972, 19.0416738257], 1e-9);
}

#[test]
fn the_answer_of_a_set_is_the_answers_of_its_members() {
    let mut session = by_gearbox("mpg ~ wt + factor(vs)");
    let questions = [
        "anova(M, type = 2)",
        "means(M, vs)",
        "predict(M)",
        "check(M)",
        "confint(M)",
        "vif(M)",
        "test(M, wt == 0)",
        "cv(M)",
    ];
    for question in questions {
        let stacked = session.run(&question.replace('M', "set"));
        for group in ["0", "1"] {
            let own = session.run(&question.replace('M', &format!("set$`{group}`")));
            let stats = own["stats"].as_object().filter(|stats| !stats.is_empty());
            let stats = stats.map(|stats| ("stats", Value::from(vec![Value::from(stats.clone())])));
            let tables = own["tables"].as_object().unwrap().iter().map(|(name, rows)| (name.as_str(), rows.clone()));
            for (name, rows) in tables.chain(stats) {
                let of_group = stacked["tables"][name].as_array().unwrap().iter().filter(|row| row["group"] == group);
                assert_eq!(of_group.clone().count(), rows.as_array().unwrap().len(), "{question}: {name}");
                for (row, expected) in of_group.zip(rows.as_array().unwrap()) {
                    for (field, value) in expected.as_object().unwrap() {
                        assert_eq!(&row[field], value, "{question}: {name}${field}");
                    }
                }
            }
        }
    }
}

#[test]
fn a_questions_own_groups_become_by_level() {
    let means = by_gearbox("mpg ~ factor(vs) + factor(wt > median(wt))").run("means(set, wt, by = vs)");
    assert_eq!(cells(&means, "means", "group"), ["0", "0", "0", "0", "1", "1", "1", "1"]);
    assert_eq!(cells(&means, "means", "by_level"), ["0", "0", "1", "1", "0", "0", "1", "1"]);
}

#[test]
fn a_member_that_cannot_answer_is_a_note_unless_none_can() {
    // No automatic car has five gears.
    let mut session = by_gearbox("mpg ~ factor(gear)");
    let report = session.run("test(set, `factor(gear)5` == 0)");
    assert_eq!(cells(&report, "stats", "group"), ["1"]);
    assert_eq!(report["notes"][0]["code"], "group_failed");
    assert!(report["notes"][0]["message"].as_str().unwrap().starts_with("0: no answer: "));
    session.fails("test(set, nothing == 0)", &["nothing"]);
    session.fails("influence(set)", &["holds several models"]);
}

#[test]
fn the_curves_of_growth_are_a_set() {
    let mut session = Session::open("disease_progress");
    session.run("g = growth(prop ~ dai, models = c('logistic', 'gompertz'))");
    let mut groups = cells(&session.run("predict(g, data.frame(dai = 20))"), "predictions", "group");
    groups.sort_by_key(ToString::to_string);
    assert_eq!(groups, ["gompertz", "logistic"]);
}

#[test]
fn the_script_for_r_asks_each_member() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("work.R");
    let mut session = by_gearbox("mpg ~ wt");
    session.run("anova(set)");
    session.run(&format!("export_r({file:?})"));
    let script = std::fs::read_to_string(file).unwrap();
    assert!(script.contains(r#"anova(set[["0"]])"#) && script.contains(r#"anova(set[["1"]])"#), "{script}");
}
