//! The model menu: the kinds of model, and the options that apply to the draft's.
//!
//! The kinds come from their registry, and a new option is a line of [`SETTINGS`].

use super::offers::{columns, dispersions, numbers};
use super::{gallery, random};
use crate::data::Type;
use crate::geo::SHAPE_NAMES;
use crate::lang::{Expr, Node, parse_expr};
use crate::model::kinds::{self, GLM, KINDS, MenuEntry, Predictors};
use crate::model::{Family, Link, Support, VCOV_TYPES};
use crate::render::{Ink, Line};
use crate::tui::draft::Roles;
use crate::tui::draft::suggestion::family;
use crate::tui::draft::terms::one_sided;
use crate::tui::fits::GROWTH;
use crate::tui::popups::Expects;
use crate::tui::state::State;
use crate::tui::workbench::{Ask, Item, Popup, Workbench};

/// Each line of the menu, with the verb that it chooses.
fn entries() -> Vec<(Option<&'static str>, MenuEntry)> {
    let own = |key, name, about| MenuEntry { key, name, family: None, about };
    let mut entries = vec![(None, own('a', "automatic", "binomial, counts or linear, to suit the response"))];
    for kind in KINDS {
        entries.extend((kind.menu)().into_iter().map(|entry| (Some(kind.verb), entry)));
        if kind.roles.predictors == Predictors::Curve {
            entries.push((Some(GROWTH), own('D', "growth", "five disease progress curves, ranked")));
        }
    }
    entries
}

struct Setting {
    key: char,
    name: &'static str,
    about: &'static str,
    applies: fn(&Roles) -> bool,
    value: fn(&Roles) -> Option<Expr>,
    /// The values to choose from.
    offers: fn(&State) -> Vec<Expr>,
    /// A menu of its own, in place of the list of values.
    menu: Option<fn(&State) -> Popup>,
    /// Whether another value can be typed.
    is_open: bool,
    /// What having no value is called.
    unset: &'static str,
    set: fn(&mut State, Option<Expr>),
}

/// A setting that is the argument of this name.
macro_rules! argument {
    ($key:literal, $name:literal, $about:literal) => {
        Setting {
            key: $key,
            name: $name,
            about: $about,
            applies: |roles| roles.method.takes($name),
            value: |roles| roles.method.option($name).cloned(),
            offers: |_| Vec::new(),
            menu: None,
            is_open: true,
            unset: "none",
            set: |state, value| state.session.change_roles(|roles| roles.method.set($name, value)),
        }
    };
}

const SETTINGS: &[Setting] = &[
    Setting {
        applies: |roles| roles.method.family().is_some(),
        value: |roles| Some(Expr::text(roles.method.family()?.link.name())),
        offers: |state| {
            let links = state.session.roles().method.family().map_or(&[][..], |family| family.kind.links);
            links.iter().map(|link| Expr::text(link.name())).collect()
        },
        is_open: false,
        unset: "",
        set: set_link,
        ..argument!('L', "link", "the scale on which effects add up")
    },
    Setting {
        applies: |roles| has_terms_for(roles, "zero", Family::with_zeros),
        offers: |state| std::iter::once(one_sided(Expr::number(1.0))).chain(dispersions(state)).collect(),
        ..argument!('z', "zero", "more zeros than the counts explain")
    },
    Setting {
        applies: |roles| roles.method.allows_firth(),
        offers: |_| vec![Node::Logical(true).into()],
        is_open: false,
        unset: "FALSE",
        ..argument!('f', "firth", "less bias, and finite under separation")
    },
    Setting {
        offers: |_| {
            // HC3, the usual choice, comes first.
            let (by_row, over_time) = VCOV_TYPES.split_at(4);
            by_row.iter().rev().chain(over_time).map(|kind| Expr::text(*kind)).collect()
        },
        is_open: false,
        unset: "classical",
        set: |state, value| set_standard_errors(state, "vcov", value),
        ..argument!('e', "vcov", "robust standard errors; HAC for a time series")
    },
    Setting {
        applies: has_hac_errors,
        offers: |state| columns(state, |kind| matches!(kind, Type::Number | Type::Date)),
        unset: "of the rows",
        ..argument!('@', "order", "the time of each row")
    },
    Setting {
        applies: has_hac_errors,
        unset: "by the length",
        ..argument!('#', "lag", "how many times apart rows may be correlated")
    },
    Setting {
        offers: |state| columns(state, |_| true),
        set: |state, value| set_standard_errors(state, "cluster", value),
        ..argument!('c', "cluster", "standard errors for rows in clusters, or c(a, b)")
    },
    Setting { menu: Some(random::of_correlation), ..argument!('R', "correlation", "of errors that are near in time") },
    Setting {
        applies: |roles| has_terms_for(roles, "dispersion", |family| family.with_terms("dispersion")),
        offers: dispersions,
        set: |state, value| {
            let terms = value.map(|own| if own.as_formula().is_some() { own } else { one_sided(own) });
            state.session.change_roles(|roles| roles.set_error_structure("dispersion", terms));
        },
        ..argument!('V', "dispersion", "a residual variance for each level")
    },
    Setting {
        offers: |_| vec![Expr::text("kenward-roger")],
        is_open: false,
        unset: "satterthwaite",
        ..argument!('W', "df", "Kenward-Roger suits small, unbalanced trials")
    },
    Setting {
        applies: |roles| roles.method.is_penalized(),
        unset: "cross-validated",
        ..argument!('d', "lambda", "the penalty")
    },
    Setting { unset: "1", ..argument!('A', "alpha", "below 1, a share of the penalty is ridge's") },
    Setting { unset: "searched", ..argument!('S', "start", "starting values, as list(a = 1, b = 0.1)") },
    Setting {
        applies: |roles| roles.method.fits_one_curve(),
        ..argument!('<', "lower", "lower bounds, as list(b = 0)")
    },
    Setting {
        applies: |roles| roles.method.fits_one_curve(),
        ..argument!('>', "upper", "upper bounds, as list(a = 1)")
    },
    Setting {
        applies: |roles| roles.method.fits_doses(),
        offers: |_| vec![Expr::number(0.0)],
        unset: "automatic",
        ..argument!('<', "lower", "fix the lower asymptote")
    },
    Setting {
        applies: |roles| roles.method.fits_doses(),
        offers: |_| [100.0, 1.0].map(Expr::number).into(),
        unset: "automatic",
        ..argument!('>', "upper", "fix the upper asymptote")
    },
    Setting {
        applies: |roles| roles.method.fits_doses(),
        offers: |_| vec![Expr::text("weibull")],
        is_open: false,
        unset: "loglogistic",
        ..argument!('v', "model", "the shape of the curve")
    },
    Setting {
        offers: |_| [10.0, 90.0, 95.0].map(Expr::number).into(),
        unset: "50",
        ..argument!('%', "ed", "the percentage of the full effect")
    },
    argument!('c', "control", "the group to divide the others' doses by"),
    Setting {
        applies: |roles| roles.method.fits_growth_curves(),
        offers: |_| vec![Expr::text("linear")],
        is_open: false,
        unset: "nls",
        ..argument!('M', "method", "fit the curve itself, or a line to its transform")
    },
    Setting {
        offers: |_| vec![Expr::text("fit")],
        unset: "1 or 100%",
        ..argument!('x', "max", "the level that the epidemic approaches")
    },
    Setting {
        applies: Roles::has_likelihood_choice,
        offers: |_| vec![Expr::text("ML")],
        is_open: false,
        unset: "REML",
        ..argument!('M', "method", "the likelihood to maximize")
    },
    Setting {
        applies: |roles| roles.method.is_trial(),
        offers: |_| vec![Expr::text("iterate")],
        is_open: false,
        unset: "reml",
        ..argument!('M', "method", "one likelihood, or entry means and kriging in turn")
    },
    Setting {
        offers: |_| vec![Expr::text("low")],
        is_open: false,
        unset: "high",
        ..argument!('x', "best", "which end of the trait ranks first")
    },
    Setting {
        offers: |_| vec![Node::Logical(false).into()],
        unset: "4",
        ..argument!('O', "outliers", "standard deviations past which a plot is left out")
    },
    Setting {
        applies: |roles| roles.method.is_trial(),
        value: |roles| Some(Expr::text(if roles.method.is_autoregressive() { "ar1" } else { "exponential" })),
        offers: |_| ["ar1", "exponential"].map(Expr::text).into(),
        is_open: false,
        unset: "",
        ..argument!('v', "model", "correlation along rows and columns, or by distance")
    },
    Setting {
        offers: |_| vec![Node::Logical(true).into()],
        is_open: false,
        unset: "FALSE",
        ..argument!('R', "random", "take the entries as random, and rank their BLUPs")
    },
    argument!('c', "checks", "the entries to set the others against, as c(A, B)"),
    Setting {
        applies: |roles| roles.method.takes("model") && !roles.method.is_trial() && !roles.method.fits_doses(),
        offers: |_| SHAPE_NAMES.into_iter().filter(|&name| name != "exponential").map(Expr::text).collect(),
        is_open: false,
        unset: "exponential",
        ..argument!('v', "model", "the shape of the covariance")
    },
    Setting {
        offers: |_| vec![Node::Logical(true).into()],
        is_open: false,
        unset: "FALSE",
        ..argument!('A', "anisotropy", "let the range differ by direction")
    },
    Setting {
        applies: |roles| roles.method.takes("weights") && !roles.method.is_trial(),
        offers: numbers,
        ..argument!('w', "weights", "the precision of each row")
    },
    Setting {
        applies: |roles| roles.response().is_some() && (roles.method.is_automatic() || roles.is_binomial()),
        value: |roles| roles.trials().or(roles.method.option("weights").filter(|_| roles.is_binomial())).cloned(),
        offers: numbers,
        set: set_trials,
        ..argument!('t', "trials", "how many the response is out of")
    },
    Setting {
        applies: Roles::may_be_censored,
        value: |roles| roles.censoring("Surv").cloned(),
        offers: |state| columns(state, |kind| matches!(kind, Type::Number | Type::Logical)),
        set: |state, value| state.session.change_roles(|roles| roles.set_censoring("Surv", value)),
        ..argument!('!', "event", "1 if the time ended in it, 0 if it was cut short")
    },
    Setting {
        applies: Roles::may_be_censored,
        value: |roles| roles.censoring("censored").cloned(),
        offers: numbers,
        set: |state, value| state.session.change_roles(|roles| roles.set_censoring("censored", value)),
        ..argument!('u', "up to", "the response is only a lower end; NA is open")
    },
    Setting {
        applies: |roles| roles.method.has_free_terms() || roles.method.takes("offset"),
        value: |roles| roles.offset().cloned(),
        offers: |state| {
            let is_log = state.session.roles().method.family().is_some_and(|family| family.link == Link::Log);
            numbers(state).into_iter().map(|name| if is_log { Expr::call("log", [name]) } else { name }).collect()
        },
        set: |state, value| state.session.change_roles(|roles| roles.set_offset(value)),
        ..argument!('o', "offset", "a term whose coefficient is 1, as for exposure")
    },
];

/// Whether the draft's family has the parameter of this argument, or the argument is left over from another family.
fn has_terms_for(roles: &Roles, name: &str, with_terms: fn(Family) -> Option<Family>) -> bool {
    let method = &roles.method;
    method.takes(name)
        && (with_terms(method.family().unwrap_or(Family::GAUSSIAN)).is_some() || method.option(name).is_some())
}

pub fn popup(state: &State) -> Popup {
    let roles = state.session.roles();
    let method = &roles.method;
    let is_current = |family: Option<Family>, verb: Option<&str>| match verb {
        None => method.is_automatic(),
        Some(verb) => {
            !method.is_automatic()
                && verb == method.verb()
                && (method.is_penalized()
                    || method.family().is_none_or(|own| family.is_some_and(|named| named.name() == own.name())))
        }
    };
    let mut entries = entries();
    // The families for proportions, ratings and times are offered where the response is of their kind.
    let is_offered = |family: Family| {
        let is_special = family.exponential().is_none() && family.kind.support != Support::Real;
        !is_special
            || method.outcome.suits(Some(family))
            || method.family().is_some_and(|own| own.name() == family.name())
    };
    entries.retain(|(_, entry)| entry.family.is_none_or(is_offered));
    // Every positive response suits the families for censoring, so their mixed lines wait for a censored one.
    entries.retain(|(verb, entry)| {
        let is_mixed_censored = *verb == Some("glmer") && entry.family.is_some_and(Family::is_for_censoring);
        !is_mixed_censored || method.outcome.is_censored || is_current(entry.family, *verb)
    });
    let kinds = entries.iter().map(|&(verb, MenuEntry { key, name, family, about })| {
        let choose = move |workbench: &mut Workbench| {
            if verb.and_then(kinds::find).is_some_and(|kind| kind.roles.predictors == Predictors::Curve) {
                return gallery::open(workbench);
            }
            workbench.state.session.change_roles(|roles| {
                roles.method.choose(verb.map(|verb| (verb, family)));
                if verb.is_some() && !roles.is_binomial() {
                    roles.set_trials(None);
                }
            });
            workbench.state.ask_for_response();
        };
        Item::new(marked(name, is_current(family, verb), state), about, choose).key(key)
    });
    let settings = SETTINGS.iter().filter(|setting| (setting.applies)(roles)).map(|setting| {
        let value = match (setting.value)(roles) {
            Some(value) => Line::new(plain(&value), Ink::Accent),
            None => Line::new(setting.unset, Ink::Faint),
        };
        let label = Line::blank(2).with(format!("{}: ", setting.name), Ink::Label).then(value);
        Item::new(label, setting.about, |workbench| setting.open(workbench)).key(setting.key)
    });
    let mut popup = Popup::menu("Kind of model, and its options", kinds.chain(settings).collect());
    popup.cursor.at = entries.iter().position(|(verb, entry)| is_current(entry.family, *verb)).unwrap_or(0);
    popup
}

impl Setting {
    fn open(&'static self, workbench: &mut Workbench) {
        let state = &workbench.state;
        if let Some(menu) = self.menu {
            workbench.popup = Some(menu(state));
            return;
        }
        let offers = (self.offers)(state);
        let current = (self.value)(state.session.roles());
        match (&offers[..], self.is_open) {
            ([], _) => return workbench.ask(self.question(current)),
            ([only], false) => return self.choose(workbench, current.is_none().then(|| only.clone())),
            _ => {}
        }
        let item = |value: Option<Expr>| {
            let label = marked(&value.as_ref().map_or(self.unset.into(), plain), value == current, state);
            Item::new(label, "", move |workbench| self.choose(workbench, value.clone()))
        };
        let mut items = Item::numbered(offers.into_iter().map(Some).map(item));
        items.extend((!self.unset.is_empty()).then(|| item(None).key('0')));
        let ask = self.question(current.clone());
        let typed = Line::blank(2).with("an expression…", Ink::Label);
        items.extend(self.is_open.then(|| Item::new(typed, "", move |workbench| workbench.ask(ask.clone())).key('=')));
        workbench.popup = Some(Popup::menu(format!("{}: {}", self.name, self.about), items));
    }

    fn question(&'static self, current: Option<Expr>) -> Ask {
        let about = format!("{}; left empty, {}", self.about, self.unset);
        let ask = Ask::new(self.name, about, Expects::Words, |workbench, ask| {
            match Some(ask.typed().trim()).filter(|typed| !typed.is_empty()).map(parse_expr).transpose() {
                Ok(value) => self.choose(workbench, value.map(|value| value.detached())),
                Err(error) => workbench.ask(ask.failed("", error)),
            }
        });
        ask.holding(current.map(|value| value.to_string()).unwrap_or_default())
    }

    fn choose(&self, workbench: &mut Workbench, value: Option<Expr>) {
        (self.set)(&mut workbench.state, value);
        workbench.state.ask_for_response();
    }
}

fn marked(name: &str, is_current: bool, state: &State) -> Line {
    match is_current {
        true => Line::new(state.charset.pick("● ", "* "), Ink::Accent).with(name, Ink::Strong),
        false => Line::blank(2).with(name, Ink::Plain),
    }
}

/// Text without its quotes.
fn plain(value: &Expr) -> String {
    if let Node::Text(text) = &value.node { text.clone() } else { value.to_string() }
}

fn set_link(state: &mut State, link: Option<Expr>) {
    state.session.change_roles(|Roles { method, .. }| {
        let family = method
            .family()
            .and_then(|old| old.with_link(&link.as_ref().map_or(old.kind.links[0].name().into(), plain)).ok());
        method.choose(Some((method.verb(), family)));
    });
}

/// Robust and clustered standard errors exclude each other.
fn set_standard_errors(state: &mut State, name: &str, value: Option<Expr>) {
    state.session.change_roles(|roles| {
        ["vcov", "cluster"].into_iter().filter(|_| value.is_some()).for_each(|other| roles.method.set(other, None));
        roles.method.set(name, value);
        if !has_hac_errors(roles) {
            ["order", "lag"].into_iter().for_each(|option| roles.method.set(option, None));
        }
    });
}

fn has_hac_errors(roles: &Roles) -> bool {
    roles.method.takes("vcov") && roles.method.option("vcov").and_then(Expr::as_text) == Some("HAC")
}

/// A proportion is weighted by its trials; a count is paired with its failures.
fn set_trials(state: &mut State, trials: Option<Expr>) {
    let column = state.session.roles().response().and_then(Expr::as_name).and_then(|name| state.data()?.position(name));
    let is_proportion = column.and_then(|column| state.summaries().get(column)).is_some_and(|own| own.range.1 <= 1.0);
    state.session.change_roles(|roles| {
        if trials.is_some() && !roles.is_binomial() {
            roles.method.choose(Some((GLM.verb, family("binomial"))));
        }
        if is_proportion { roles.method.set("weights", trials) } else { roles.set_trials(trials) }
    });
}
