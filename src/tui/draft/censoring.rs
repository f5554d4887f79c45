//! A censored response in the draft: the marked column, wrapped with a second one in `Surv` or `censored`.

use super::Roles;
use crate::lang::Expr;
use crate::model::censoring::is_censored;

impl Roles {
    pub fn may_be_censored(&self) -> bool {
        let method = &self.method;
        let suits = method.family().is_none_or(|family| family.is_linear() || family.is_for_censoring());
        let is_plain = method.has_free_terms() && !method.is_penalized() && !method.is_trial();
        self.response().is_some_and(|own| is_censored(own) || (is_plain && (suits || method.is_automatic())))
    }

    /// The second column, if the response is wrapped in this function.
    pub fn censoring(&self, function: &str) -> Option<&Expr> {
        Some(&self.response()?.as_call(function)?.get(1)?.value)
    }

    /// Wraps the response in this function with a second column, or with none unwraps it.
    pub fn set_censoring(&mut self, function: &str, second: Option<Expr>) {
        let Some(response) = self.response() else { return };
        let first = response.children().first().copied().filter(|_| is_censored(response)).unwrap_or(response).clone();
        match second {
            Some(second) => {
                self.terms.retain(|term| term.expr != second);
                self.response = Some(Expr::call(function, [first, second]));
            }
            None if response.as_call(function).is_some() => self.response = Some(first),
            None => {}
        }
    }
}
