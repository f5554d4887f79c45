//! Matches the arguments of a call with its parameters, for functions and verbs alike.

use crate::error;
use crate::error::{Error, Result};
use crate::lang::{Arg, Expr, Node};

/// The parameter that gathers any number of arguments. Later parameters can only be given by name.
pub const REST: &str = "...";

pub struct Call<'a> {
    pub expr: &'a Expr,
    pub name: &'a str,
    given: Vec<(&'a str, &'a Expr)>,
    pub rest: Vec<&'a Arg>,
}

/// Names match exactly; the other arguments fill the parameters left, in order, where `fits` allows.
pub fn match_arguments<'a>(expr: &'a Expr, params: &[&'a str], fits: impl Fn(&str, &Expr) -> bool) -> Result<Call<'a>> {
    let Node::Call(name, args) = &expr.node else { return Err(error!("`{expr}` is not a call").at(expr.span)) };
    let mut call = Call { expr, name, given: Vec::new(), rest: Vec::new() };
    let is_named = |param: &str| args.iter().any(|arg| arg.name.as_deref() == Some(param));
    let mut free = params.iter().copied().filter(|param| !is_named(param)).peekable();
    for arg in args {
        let param = match arg.name.as_deref() {
            Some(key) if call.get(key).is_some() => return Err(error!("`{key}` is given twice").at(arg.value.span)),
            Some(key) if params.contains(&key) => key,
            Some(_) if params.contains(&REST) => REST,
            Some(key) => return Err(call.unknown_argument(key, params).at(arg.value.span)),
            None => {
                while free.next_if(|&param| param != REST && !fits(param, &arg.value)).is_some() {}
                let surplus = || error!("`{name}` has no place for `{}`", arg.value).at(arg.value.span);
                free.next_if(|&param| param != REST).or_else(|| free.peek().copied()).ok_or_else(surplus)?
            }
        };
        if param == REST {
            call.rest.push(arg);
        } else {
            call.given.push((param, &arg.value));
        }
    }
    Ok(call)
}

impl<'a> Call<'a> {
    pub fn new(expr: &'a Expr, params: &[&'a str]) -> Result<Self> {
        match_arguments(expr, params, |_, _| true)
    }

    pub fn get(&self, param: &str) -> Option<&'a Expr> {
        self.given.iter().find(|(name, _)| *name == param).map(|(_, expr)| *expr)
    }

    pub fn required(&self, param: &str) -> Result<&'a Expr> {
        self.get(param).ok_or_else(|| error!("`{}` needs its argument `{param}`", self.name).at(self.expr.span))
    }

    pub fn optional<T>(&self, param: &str, read: impl FnOnce(&'a Expr) -> Result<T>) -> Result<Option<T>> {
        self.get(param).map(read).transpose()
    }

    /// The gathered arguments, none of which may have a name.
    pub fn unnamed(&self, params: &[&str]) -> Result<Vec<&'a Expr>> {
        let value = |arg: &&'a Arg| match &arg.name {
            Some(key) => Err(self.unknown_argument(key, params).at(arg.value.span)),
            None => Ok(&arg.value),
        };
        self.rest.iter().map(value).collect()
    }

    fn unknown_argument(&self, key: &str, params: &[&str]) -> Error {
        Error::unknown("argument", key, params.iter().copied().filter(|&param| param != REST)).within(self.name)
    }
}
