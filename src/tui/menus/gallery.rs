//! The gallery of common curves, for the marked response along the marked predictor.

use crate::lang::{Expr, parse_expr};
use crate::model::nls::SELF_STARTING;
use crate::render::{Ink, Line, sparkline};
use crate::tui::popups::Expects;
use crate::tui::state::State;
use crate::tui::workbench::{Ask, Item, Popup, Workbench};

/// A key, a name, the heights of its thumbnail, and its formula in `x` or the name of a self-starting model.
const CURVES: &[(char, &str, &str, &str)] = &[
    ('l', "logistic", "11235666", "SSlogis"),
    ('f', "logistic, floor", "22235666", "SSfpl"),
    ('z', "Gompertz", "11345566", "SSgompertz"),
    ('w', "Weibull", "11124666", "SSweibull"),
    ('a', "asymptotic", "13456666", "SSasymp"),
    ('m', "Michaelis-Menten", "13445556", "SSmicmen"),
    ('e', "exponential", "11112346", "a * exp(rate * x)"),
    ('d', "exponential decay", "64321111", "a * exp(-rate * x)"),
    ('p', "power", "11223456", "a * x^b"),
    ('L', "linear-plateau", "12345555", "top - slope * pmax(join - x, 0)"),
    ('Q', "quadratic-plateau", "13455555", "top - bend * pmax(join - x, 0)^2"),
    ('G', "Gaussian peak", "12466421", "top * exp(-((x - xmid) / scal)^2 / 2)"),
];
const NAME_WIDTH: usize = 18;

pub fn open(workbench: &mut Workbench) {
    let state = &workbench.state;
    let roles = workbench.state.session.roles();
    let (Some(response), Some(along)) = (roles.response(), roles.along()) else {
        return workbench
            .state
            .advise("A curve needs a response and a predictor; {response} and {predictor} mark them");
    };
    let column = along.names().first().map_or(along.clone(), |name| Expr::name(*name));
    let item = |&(key, name, heights, formula): &(char, &str, &str, &str)| {
        let (curve, shown) = match SELF_STARTING.iter().find(|model| model.0 == formula) {
            Some((function, params, template)) => {
                (format!("{function}(x, {})", params[1..].join(", ")), template.replace("input", "x"))
            }
            None => (formula.into(), formula.into()),
        };
        let curve = parse_expr(&curve).ok()?.detached().replace(&|part| match part.as_name()? {
            "x" => Some(column.clone()),
            parameter => Some(Expr::name(unused_name(parameter, state))),
        });
        let heights: Vec<usize> = heights.bytes().map(|digit| usize::from(digit - b'0')).collect();
        let label = Line::new(name, Ink::Plain).pad(NAME_WIDTH).with(sparkline(&heights, state.charset), Ink::Fit);
        Some(Item::new(label, shown, move |workbench| choose(workbench, curve.clone())).key(key))
    };
    let ask = question(response, roles.method.curve());
    let typed = Item::new(Line::new("type your own…", Ink::Label), "", move |workbench| workbench.ask(ask.clone()));
    let items = CURVES.iter().filter_map(item).chain([typed.key('=')]).collect();
    workbench.popup = Some(Popup::menu(format!("A curve for {response}, with x = {along}"), items));
}

/// A parameter that had the name of a column or of a stored value would be taken for it.
fn unused_name(name: &str, state: &State) -> String {
    let is_taken = state.data().is_some_and(|data| data.find(name).is_some()) || state.workspace().get(name).is_some();
    if is_taken { unused_name(&format!("{name}_"), state) } else { name.into() }
}

fn question(response: &Expr, current: Option<&Expr>) -> Ask {
    let about = "names that are not columns are parameters, as in a * exp(b * x)";
    let ask = Ask::new("curve", about, Expects::Statement, |workbench, ask| match parse_expr(&ask.text()) {
        Ok(formula) => formula.as_formula().into_iter().for_each(|(_, curve)| choose(workbench, curve.detached())),
        Err(error) => workbench.ask(ask.clone().failed(&ask.text(), error)),
    });
    ask.between(format!("{response} ~ "), "").holding(current.map(Expr::to_string).unwrap_or_default())
}

fn choose(workbench: &mut Workbench, curve: Expr) {
    let Some(data) = workbench.state.data().cloned() else { return };
    workbench.state.session.change_roles(|roles| {
        ["start", "lower", "upper"].into_iter().for_each(|option| roles.method.set(option, None));
        roles.set_curve(curve, &data);
    });
}
