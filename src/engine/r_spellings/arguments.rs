//! Matches the arguments of a call as R does: by name, then by the start of a name, then by position.

use crate::data::eval::REST;
use crate::error;
use crate::error::{Error, Result, listing};
use crate::lang::{Arg, Expr, Node};

pub struct Matched<'a> {
    call: &'a Expr,
    function: &'a str,
    given: Vec<(&'static str, &'a Expr)>,
    /// The arguments that `...` gathers.
    pub rest: Vec<&'a Arg>,
}

impl<'a> Matched<'a> {
    /// Parameters after `...` match only by their whole names.
    pub fn new(call: &'a Expr, params: &[&'static str]) -> Result<Self> {
        let Node::Call(function, args) = &call.node else { return Err(error!("`{call}` is not a call").at(call.span)) };
        let leading = params.split(|param| *param == REST).next().unwrap_or_default();
        let exact = |arg: &Arg| params.iter().copied().find(|param| arg.name.as_deref() == Some(param));
        let mut places: Vec<Option<&'static str>> = args.iter().map(exact).collect();
        let free = |places: &[Option<&str>]| -> Vec<&'static str> {
            leading.iter().copied().filter(|param| !places.contains(&Some(param))).collect()
        };
        let unnamed_params = free(&places);
        for (arg, place) in args.iter().zip(&mut places).filter(|(_, place)| place.is_none()) {
            let Some(start) = &arg.name else { continue };
            match unnamed_params.iter().copied().filter(|param| param.starts_with(start.as_str())).collect::<Vec<_>>()[..]
            {
                [] => {}
                [only] => *place = Some(only),
                ref several => return Err(error!("`{start}` could be {}", listing(several, 6)).at(arg.value.span)),
            }
        }
        let mut by_position = free(&places).into_iter();
        let mut matched = Matched { call, function, given: Vec::new(), rest: Vec::new() };
        for (arg, place) in args.iter().zip(places) {
            let error = match (place.or_else(|| arg.name.is_none().then(|| by_position.next())?), &arg.name) {
                (Some(param), _) if matched.given.iter().any(|(own, _)| *own == param) => {
                    error!("`{param}` is given twice")
                }
                (Some(param), _) => {
                    matched.given.push((param, &arg.value));
                    continue;
                }
                (None, _) if params.contains(&REST) => {
                    matched.rest.push(arg);
                    continue;
                }
                (None, Some(name)) => error!("`{function}` has no argument `{name}`"),
                (None, None) => error!("`{function}` has no place for `{}`", arg.value),
            };
            return Err(error.at(arg.value.span));
        }
        Ok(matched)
    }

    /// An argument that is `NULL` counts as left out.
    pub fn get(&self, param: &str) -> Option<&'a Expr> {
        let given = self.given.iter().find(|(name, _)| *name == param);
        given.map(|(_, value)| *value).filter(|value| value.as_name() != Some("NULL"))
    }

    pub fn required(&self, param: &str) -> Result<&'a Expr> {
        self.get(param).ok_or_else(|| error!("`{}` needs its argument `{param}`", self.function).at(self.call.span))
    }

    /// An argument that is written `TRUE` or `FALSE`.
    pub fn flag(&self, param: &str) -> Result<Option<bool>> {
        let read = |value: &Expr| match (&value.node, value.as_name()) {
            (Node::Logical(flag), _) => Ok(*flag),
            (_, Some(letter @ ("T" | "F"))) => Ok(letter == "T"),
            _ => Err(error!("`{param}` must be written TRUE or FALSE, not {value}").at(value.span)),
        };
        self.get(param).map(read).transpose()
    }

    /// The argument under yhat's `name` for it, if it was given.
    pub fn passed(&self, param: &str, name: &str) -> Option<Arg> {
        self.get(param).map(|value| Arg::named(name, value.clone()))
    }

    /// Refuses any argument but the `known` ones, which the rewrite carries over or which cannot change the result.
    /// `...` among them allows all that is gathered.
    pub fn only(self, known: &[&str]) -> Result<Self> {
        let named =
            self.given.iter().filter(|(name, _)| self.get(name).is_some()).map(|(name, value)| (Some(*name), *value));
        let gathered = self.rest.iter().filter(|_| !known.contains(&REST)).map(|arg| (arg.name.as_deref(), &arg.value));
        let unknown = named.chain(gathered).find(|(name, _)| name.is_none_or(|name| !known.contains(&name)));
        match unknown {
            Some((name, value)) => Err(self.refusal(name, value)),
            None => Ok(self),
        }
    }

    /// The error for an argument whose effect yhat cannot give.
    pub fn refusal(&self, name: Option<&str>, value: &Expr) -> Error {
        let arg = Arg { name: name.map(String::from), value: value.clone() };
        error!("yhat has no counterpart of `{arg}` in `{}`", self.function).at(value.span)
    }
}
