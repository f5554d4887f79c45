//! The table of letters by which R sorts text as yhat does. Base R cannot take the accent off a letter.

use std::collections::BTreeSet;

use super::literals::texts;
use crate::data::{bare, lower};

/// The characters beyond ASCII that the texts in R can hold.
#[derive(Default)]
pub struct Letters(BTreeSet<char>);

impl Letters {
    pub fn add(&mut self, text: &str) {
        self.0.extend(text.chars().filter(|letter| !letter.is_ascii()));
    }

    /// R's code for the letters that have a case or an accent, each also without these.
    pub fn table(&self) -> String {
        let forms = self.0.iter().map(|letter| {
            let letter = letter.to_string();
            [bare(&letter).collect(), lower(&letter).collect(), letter]
        });
        let forms: Vec<[String; 3]> = forms.filter(|[bare, _, letter]| bare != letter).collect();
        let [bare, lower, letter] = [0, 1, 2].map(|form| texts(forms.iter().map(|forms| forms[form].as_str())));
        format!(".letters <- list(letter = {letter}, lower = {lower}, bare = {bare})")
    }
}
