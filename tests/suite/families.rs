//! The beta, the beta-binomial, extra zeros and a family's dispersion. The figures are from glmmTMB 1.1.5.

use serde_json::Value;
use yhat::testing::{Charset, Config, TestScreen};

use crate::support::{Session, assert_close, has_note, numbers, project, stat};

fn leaves() -> Session {
    Session::open("model_leaves.csv")
}

fn traps() -> Session {
    Session::open("model_traps.csv")
}

#[track_caller]
fn assert_table(report: &Value, table: &str, estimates: &[f64], std_errors: &[f64]) {
    assert_close(&numbers(report, table, "estimate"), estimates, 2e-3);
    assert_close(&numbers(report, table, "std_error"), std_errors, 2e-3);
}

#[test]
fn a_dispersion_is_on_the_scale_of_glmmtmb() {
    let gamma = leaves().run("glmer(lesion ~ wetness + (1 | block), family = Gamma('log'), dispersion = ~ spray)");
    assert_close(&[stat(&gamma, "loglik")], &[37.881355], 1e-6);
    assert_table(&gamma, "dispersion", &[1.553866, 0.022469, 0.600762], &[0.258325, 0.438527, 0.312871]);
    // This version of glmmTMB models the log of the variance, which is twice that of sigma.
    let normal = leaves().run("glm(lesion ~ wetness, family = gaussian('log'), dispersion = ~ spray)");
    assert_close(&[stat(&normal, "loglik")], &[34.691613], 1e-6);
    assert_table(&normal, "dispersion", &[-1.876757, 0.554083, 0.096630], &[0.141213, 0.216751, 0.194980]);
    let clumped = leaves().run(
        "glmer(cbind(sick, plants - sick) ~ wetness + (1 | block), family = betabinomial, dispersion = ~ wetness)",
    );
    assert_table(&clumped, "dispersion", &[1.014549, 0.076006], &[0.287893, 0.050373]);
}

#[test]
fn a_constant_dispersion_is_the_usual_fit() {
    for family in ["beta", "student", "Gamma('log')", "inverse.gaussian('log')"] {
        let mut session = leaves();
        let usual = session.run(&format!("glmer(lesion ~ wetness + (1 | block), family = {family})"));
        let own = session.run(&format!("glmer(lesion ~ wetness + (1 | block), family = {family}, dispersion = ~ 1)"));
        assert_close(&[stat(&own, "aic")], &[stat(&usual, "aic")], 1e-6);
    }
}

#[test]
fn extra_zeros_compose_with_a_dispersion_and_with_trials() {
    let both = traps().run("glm(aphids ~ shade, family = negbin, zero = ~ 1, dispersion = ~ shade)");
    assert_close(&[stat(&both, "loglik")], &[-894.02817], 1e-7);
    assert_table(&both, "zero", &[-0.857145], &[0.188035]);
    assert_table(&both, "dispersion", &[0.152191, -0.474962], &[0.220560, 0.373270]);
    let mut session = leaves();
    session.run("mutate(k = sick * (row() %% 5 != 0))");
    let trials = session.run("glm(cbind(k, plants - k) ~ wetness, family = binomial, zero = ~ 1)");
    assert_close(&[stat(&trials, "loglik")], &[-616.13099], 1e-7);
    assert_table(&trials, "zero", &[-1.213237], &[0.198305]);
}

#[test]
fn predictions_and_margins_are_of_the_whole_response() {
    let mut session = traps();
    session.run("m = glm(aphids ~ crop + shade, family = negbin, zero = ~ shade)");
    let predicted = session.run("predict(m, data.frame(crop = 'maize', shade = c(-0.5, 0.6)))");
    assert_close(&numbers(&predicted, "predictions", "fit"), &[13.9388, 16.2657], 1e-4);
    assert_close(&numbers(&predicted, "predictions", "se_fit"), &[1.518518, 2.225822], 1e-3);
    assert_table(&session.run("margins(m, shade)"), "margins", &[1.252291], &[1.131067]);
    assert!(has_note(&session.run("means(m, crop)"), "conditional_means"));

    let mut session = leaves();
    session.run("m = glm(cover ~ wetness, family = beta)");
    let predicted = session.run("predict(m, data.frame(wetness = 9))");
    assert_close(&numbers(&predicted, "predictions", "fit"), &[0.603535], 1e-4);
    assert_close(&numbers(&predicted, "predictions", "se_fit"), &[0.0367848], 1e-3);
}

#[test]
fn a_column_only_of_the_zero_part_has_an_effect() {
    let mut session = traps();
    session.run("m = glm(aphids ~ crop, family = negbin, zero = ~ shade)");
    let mean_at = |change: f64| {
        let predicted = session.clone().run(&format!("predict(m, mutate(shade = shade + {change}))"));
        numbers(&predicted, "predictions", "fit").iter().sum::<f64>() / 300.0
    };
    let slope = (mean_at(1e-4) - mean_at(-1e-4)) / 2e-4;
    assert_close(&numbers(&session.run("margins(m, shade)"), "margins", "estimate"), &[slope], 1e-6);
}

#[test]
fn each_of_many_levels_has_its_effect_on_the_whole_response() {
    let mut session = traps();
    session.run("mutate(plot = paste0('p', 100 + row() %% 60))");
    session.run("m = glm(I((nights + row() %% 7) * (row() %% 11 > 0)) ~ plot, family = poisson, zero = ~ 1)");
    let means = numbers(&session.run("predict(m, data.frame(plot = c('p100', 'p101')))"), "predictions", "fit");
    assert_close(&numbers(&session.run("margins(m, plot)"), "margins", "estimate")[..1], &[means[1] - means[0]], 1e-8);
}

#[test]
fn a_zero_part_at_infinity_is_marked() {
    for (verb, random) in [("glm", ""), ("glmer", " + (1 | farm)")] {
        let mut session = traps();
        let plain = session.run(&format!("{verb}(I(moths + 1) ~ shade{random}, family = poisson)"));
        let none = session.run(&format!("{verb}(I(moths + 1) ~ shade{random}, family = poisson, zero = ~ 1)"));
        assert!(has_note(&none, "at_bound") && !numbers(&none, "zero", "estimate")[0].is_finite());
        assert_close(&[stat(&none, "loglik")], &[stat(&plain, "loglik")], 1e-7);
        assert_close(&numbers(&none, "coefficients", "std_error"), &numbers(&plain, "coefficients", "std_error"), 1e-3);

        let one = session
            .run(&format!("{verb}(I(moths + (crop == 'wheat')) ~ shade{random}, family = poisson, zero = ~ crop)"));
        let is_finite: Vec<bool> = numbers(&one, "zero", "std_error").iter().map(|own| own.is_finite()).collect();
        assert!(has_note(&one, "at_bound") && is_finite == [true, true, false], "{verb}");
    }
}

#[test]
fn a_level_of_zeros_leaves_the_fit_of_the_other_rows() {
    let mut session = traps();
    let all = session.run("glm(I(moths * (crop != 'wheat')) ~ crop, family = poisson, zero = ~ 1)");
    let rest = session.run("glm(moths ~ crop, family = poisson, zero = ~ 1, subset = crop != 'wheat')");
    assert!(has_note(&all, "separation"));
    assert_table(&all, "zero", &numbers(&rest, "zero", "estimate"), &numbers(&rest, "zero", "std_error"));
}

#[test]
fn what_a_family_cannot_have_is_refused_by_name() {
    let mut session = leaves();
    session.fails("glm(sick ~ spray, family = poisson, dispersion = ~ spray)", &["`dispersion =`", "poisson"]);
    session.fails("glm(sick ~ spray, family = quasipoisson, zero = ~ 1)", &["`zero =`", "quasipoisson"]);
    session.fails("glmer(lesion ~ spray + (1 | block), family = beta, zero = ~ 1)", &["`zero =`", "beta"]);
    session.fails("glm(sick ~ spray, family = poisson, zero = ~ 1, vcov = 'HC0')", &["`zero =`", "robust"]);
    session.fails("glm(I(100 * lesion) ~ spray, family = beta)", &["row 1", "divide by 100"]);
    session.fails("glm(lesion ~ spray, family = betabinomial)", &["several trials"]);
    session.fails("glm(I(sick > 9) ~ spray, family = binomial, zero = ~ 1)", &["several trials"]);
    session.run("a = glm(cover ~ spray, family = beta)");
    session.run("b = lm(cover ~ spray)");
    assert!(has_note(&session.run("compare(a, b)"), "not_comparable"));
}

#[test]
fn glmmtmb_runs_as_the_same_model_or_not_at_all() {
    let mut session = traps();
    let pasted = session.run("glmmTMB(aphids ~ shade, family = nbinom2, ziformula = ~ 1, dispformula = ~ shade)");
    assert_close(&[stat(&pasted, "loglik")], &[-894.02817], 1e-7);
    session.fails("glmmTMB(aphids ~ shade, family = nbinom1)", &["nbinom1"]);
    session.fails("glmmTMB(aphids ~ diag(shade | farm), family = poisson)", &["covariance structures"]);
    session.fails("glmmTMB(aphids ~ (1 | farm), family = poisson, REML = TRUE)", &["REML"]);
}

#[test]
fn the_menu_offers_what_suits_the_response() {
    let read = format!("read('{}')", project("tests/data/model_leaves.csv").display());
    let menu = |keys: &str| {
        TestScreen::new(&[&read], Config::built_in().unwrap(), Charset::Unicode, (120, 50)).press(keys).text()
    };
    let of_shares = menu("j j j y m");
    assert!(of_shares.contains("measured shares") && !of_shares.contains("more zeros"), "{of_shares}");
    let of_counts = menu("G y m p m");
    assert!(of_counts.contains("more zeros") && !of_counts.contains("measured shares"), "{of_counts}");
}
