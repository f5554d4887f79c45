//! What the keys of the Comparison pane do. Marks, order and common rows change only what it shows and writes.

use crate::config::Action;
use crate::engine::Workspace;
use crate::lang::{Arg, Expr, Node, parse_expr};
use crate::render::{Ink, Line};
use crate::tui::popups::{Item, Popup};
use crate::tui::views::{Pane, Pick};
use crate::tui::workbench::Workbench;

/// Each column of `compare`: its key in the menu, its name, what it is, and whether the highest is the best.
const COLUMNS: [(char, &str, &str, bool); 22] = [
    ('a', "aic", "AIC", false),
    ('c', "aicc", "AIC corrected for a small sample", false),
    ('b', "bic", "BIC", false),
    ('d', "delta_aic", "AIC above the lowest", false),
    ('e', "weight", "Akaike's weight of evidence", true),
    ('L', "loglik", "log likelihood", true),
    ('r', "r_squared", "R²", true),
    ('R', "adj_r_squared", "adjusted R²", true),
    ('E', "rmse", "root mean squared error", false),
    ('K', "rank", "number of coefficients, k", false),
    ('N', "n", "rows used", true),
    ('D', "df_residual", "residual degrees of freedom", true),
    ('F', "f_statistic", "F of the whole model", true),
    ('p', "f_p_value", "its p-value", false),
    ('S', "shapiro_w", "Shapiro-Wilk W of the residuals", true),
    ('s', "shapiro_p", "its p-value", true),
    ('A', "aic_fitted_scale", "AIC on the model's own scale", false),
    ('m', "model", "name", false),
    ('f', "formula", "formula", false),
    ('t', "kind", "kind of fit", false),
    ('o', "options", "arguments that the models differ in", false),
    ('=', "same_as", "the earlier model that it repeats", false),
];

#[derive(Default)]
pub struct Comparing {
    /// The names of the marked models, in the order of marking.
    pub marked: Vec<String>,
    /// The column that the models are sorted by, and whether downwards.
    order: Option<(&'static str, bool)>,
    on_common_rows: bool,
}

impl Comparing {
    /// Lets go of the models that are gone.
    pub fn refresh(&mut self, workspace: &Workspace) {
        let models = workspace.models();
        self.marked.retain(|name| models.iter().any(|named| named.name == *name));
        self.on_common_rows &= models.len() > 1;
    }

    /// The marked models. With none, a verb takes them all.
    pub fn marked(&self, workspace: &Workspace) -> Vec<Arg> {
        self.marked.iter().map(|name| workspace.naming(name).into()).collect()
    }

    pub fn rows(&self) -> Option<Arg> {
        self.on_common_rows.then(|| Arg::named("common_rows", Node::Logical(true).into()))
    }

    pub fn order(&self) -> Option<Arg> {
        let (column, descends) = self.order.map(|(column, descends)| (Expr::name(column), descends))?;
        Some(Arg::named("sort", if descends { Expr::call("desc", [column]) } else { column }))
    }
}

impl Workbench {
    pub fn act_on_model(&mut self, action: Action) {
        let Some(Pick::Model(name)) = self.pick() else {
            return self.desk.advise("No model is selected; the Fit view of {comparison} Comparison lists them");
        };
        let (model, marked) = (self.desk.workspace().naming(&name), &mut self.desk.comparing.marked);
        match (action, &model.node) {
            (Action::Mark, _) if marked.contains(&name) => marked.retain(|other| *other != name),
            (Action::Mark, _) => marked.push(name),
            (Action::Test, _) => self.test(&name),
            (Action::Use, _) => self.run(Expr::call("use", [model])),
            (_, Node::Member(whole, _)) => {
                self.desk.say(Line::new(format!("{name} can only be removed with all of {whole}"), Ink::Plain));
                self.ask(self.prompt().holding(format!("remove({whole})")));
            }
            _ => self.run(Expr::call("remove", [model])),
        }
    }

    /// The marked models, from the smallest up. One alone is tested against the selected; of just two, none need be marked.
    fn test(&mut self, selected: &str) {
        let (workspace, comparing) = (self.desk.workspace(), &self.desk.comparing);
        let (mut models, marked) = (workspace.models(), &comparing.marked);
        if models.len() > 2 {
            models.retain(|named| marked.contains(&named.name) || (marked.len() == 1 && named.name == selected));
        }
        if models.len() < 2 {
            return self.desk.advise("A test needs two models; {mark} marks them");
        }
        models.sort_by_key(|named| named.model.rank());
        let models = models.iter().map(|named| workspace.naming(&named.name).into());
        self.run(Expr::call("anova", models.chain(comparing.rows())));
    }

    /// The menu of columns. The best model comes first, and choosing a column again turns it round.
    pub fn choose_order(&mut self) {
        let now = self.desk.comparing.order;
        let item = |key, name: &str, about: String, order| {
            let sort = move |workbench: &mut Workbench| workbench.desk.comparing.order = order;
            Item::new(Line::new(name, Ink::Plain), about, sort).key(key)
        };
        let columns = COLUMNS.iter().map(|&(key, name, about, descends)| match now.filter(|now| now.0 == name) {
            Some((_, descends)) => item(key, name, format!("{about}, the other way round"), Some((name, !descends))),
            None => item(key, name, about.into(), Some((name, descends))),
        });
        let items = [item('0', "nothing", "the order of fitting".into(), None)].into_iter().chain(columns);
        let mut popup = Popup::menu("Sort the models by", items.collect());
        popup.cursor.at = 1 + COLUMNS.iter().position(|column| now.is_some_and(|now| now.0 == column.1)).unwrap_or(0);
        self.popup = Some(popup);
    }

    /// Answers the key for remedies, if what it means now is the refit on common rows or the way back from it.
    pub fn switch_rows(&mut self) -> bool {
        let remedy = self.offered_remedy().and_then(|remedy| parse_expr(&remedy).ok());
        let is_offered = remedy.is_some_and(|remedy| remedy.as_call("compare").is_some());
        let applies = self.focus == Pane::Comparison && (is_offered || self.desk.comparing.on_common_rows);
        if applies {
            self.desk.comparing.on_common_rows ^= true;
            self.desk.advise(match self.desk.comparing.on_common_rows {
                true => "Compared on common rows; {remedy} goes back to the kept fits",
                false => "Each model is on its own rows again",
            });
        }
        applies
    }

    /// Fit lists every model, so that any can be marked, but what is written from it holds only the marked ones.
    pub fn of_marked(&self, statement: Expr) -> Expr {
        let Some(options) = statement.as_call("compare") else { return statement };
        Expr::call("compare", [&self.desk.comparing.marked(self.desk.workspace()), options].concat())
    }
}
