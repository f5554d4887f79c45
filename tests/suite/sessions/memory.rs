//! What a workspace keeps, and what it frees.

use super::*;

#[test]
fn what_no_name_reaches_is_freed() {
    let mut session = Session::after(&["dataset('cars')", "mutate(z = speed)", "k = 2", "dist = lm(dist ~ I(k * z))"]);
    let model = Arc::downgrade(&session.0.model().unwrap().model);
    session.run("mutate(z = z + 1)");
    let column = Arc::downgrade(session.0.data().unwrap().find_loaded("z").unwrap().values.as_numbers().unwrap());
    for _ in 0..8 {
        session.run("mutate(z = z + 1)");
        session.run("dist = lm(dist ~ I(k * z))");
    }
    assert!(model.upgrade().is_none() && column.upgrade().is_none());
}

#[test]
fn a_fit_keeps_what_it_names_and_takes_what_a_later_question_names() {
    let mut session = Session::after(&["dataset('mtcars')", "k = 2", "first = lm(mpg ~ wt)"]);
    session.run("m = lm(mpg ~ I(k * wt), weights = 1 / fitted()^2)");
    let before = session.value("cv(m)$rmse");
    session.run("remove(k, first)");
    assert_eq!(session.value("cv(m)$rmse"), before);

    session.run("plain = lm(mpg ~ wt)");
    session.run("p = 2");
    // R: extractAIC(lm(mpg ~ wt + I(hp^2), mtcars)) is below that of mpg ~ wt.
    assert_eq!(numbers(&session.run("step(plain, scope = ~ . + I(hp^p))"), "coefficients", "estimate").len(), 3);
    let mut gamma =
        |coords| numbers(&session.run(&format!("variogram(plain, coords = ~ {coords})")), "variogram", "gamma");
    assert_eq!(gamma("I(hp / p) + disp"), gamma("I(hp / 2) + disp"));
}

#[test]
fn undo_is_bounded_by_memory_and_not_by_a_count() {
    let undone = |rows: usize| {
        let mut screen = TestScreen::open("cars", 80, 24);
        screen.run(&format!("data.frame(x = 1:{rows})"));
        (0..14).for_each(|number| _ = screen.run(&format!("mutate(z = x + {number})")));
        16 - screen.type_ahead(&"u ".repeat(16)).journal().len()
    };
    assert_eq!([undone(50), undone(500_000)], [16, 10]);
}

const ROUNDS: [&str; 8] = [
    "filter(speed > 4)",
    "m = lm(dist ~ speed)",
    "write('once.csv')",
    "mutate(r = residuals(m))",
    "m = lm(dist ~ poly(speed, 2))",
    "anova(m)",
    "mutate(dist = 2 * dist)",
    "m = lm(dist ~ speed)",
];

#[test]
fn a_document_and_a_script_for_r_cover_what_was_freed_and_write_nothing_again() {
    let folder = Folder::with(&[]);
    let rounds = ROUNDS.map(|statement| statement.replace("'once.csv'", &format!("{:?}", folder.path("once.csv"))));
    // Holding each workspace, as undo does, keeps every result.
    let outputs = [true, false].map(|keeps_all| {
        let mut session = Session::open("cars");
        let mut kept = Vec::new();
        for statement in &rounds {
            session.run(statement);
            kept.extend(keeps_all.then(|| session.clone()));
        }
        fs::remove_file(folder.path("once.csv")).unwrap();
        [("report", "work.md"), ("export_r", "work.R")].map(|(verb, name)| {
            session.run(&format!("{verb}({:?}, overwrite = TRUE)", folder.path(name)));
            folder.read(name)
        })
    });
    assert_eq!(outputs[0], outputs[1]);
    assert!(outputs[1].iter().all(|text| text.contains("poly(speed, 2)")) && !folder.path("once.csv").exists());
}

#[test]
fn a_freed_result_is_not_made_again_from_a_file_that_has_changed() {
    let folder = Folder::with(&[("trial.csv", TRIAL)]);
    let read = opening_statement(folder.path("trial.csv").to_str().unwrap());
    let mut session = Session::after(&[&read, "sum(y) + 0.25"]);
    folder.write("trial.csv", "x,y\n1,700\n");
    [read.as_str(), "sum(y) + 0.5", "n()"].iter().for_each(|statement| _ = session.run(statement));
    assert!(has_note(&session.run(&format!("report({:?})", folder.path("work.md"))), "not_repeated"));
    let document = folder.read("work.md");
    assert!(document.contains("has changed since") && document.contains("700.5") && !document.contains("700.25"));
}
