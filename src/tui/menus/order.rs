//! The menu that sorts the models in Comparison.

use crate::render::{Ink, Line};
use crate::tui::workbench::{Item, Popup, Workbench};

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

impl Workbench {
    /// The menu of columns. The best model comes first, and choosing a column again turns it round.
    pub fn choose_order(&mut self) {
        let now = self.state.comparing.order;
        let item = |key, name: &str, about: String, order| {
            let sort = move |workbench: &mut Workbench| workbench.state.comparing.order = order;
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
}
