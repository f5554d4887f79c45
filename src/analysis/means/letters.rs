//! The compact letter display: two means share a letter exactly when they do not differ.

use crate::num::summary::order;

const ALPHABET: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// A set of means, a bit for each.
#[derive(Clone)]
struct Bits(Vec<u64>);

impl Bits {
    fn filled(count: usize, word: u64) -> Bits {
        Bits(vec![word; count.div_ceil(64)])
    }

    fn has(&self, index: usize) -> bool {
        (self.0[index / 64] >> (index % 64)) & 1 == 1
    }

    fn remove(&mut self, index: usize) {
        self.0[index / 64] &= !(1 << (index % 64));
    }

    fn combine(&mut self, other: &Bits, with: impl Fn(u64, u64) -> u64) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, &other)| *own = with(*own, other));
    }
}

/// The letters of one mean, as places in the alphabet, in rising order.
#[derive(Clone, Default)]
pub struct Letters(Vec<u32>);

/// The letters of each mean, starting with `a` at the lowest. A missing mean gets none.
pub fn letters(means: &[f64], differing: impl Iterator<Item = (usize, usize)>) -> Vec<Letters> {
    let count = means.len();
    let mut alike = vec![Bits::filled(count, u64::MAX); count];
    for (a, b) in differing {
        alike[a].remove(b);
        alike[b].remove(a);
    }
    let ranked: Vec<usize> = order(means).into_iter().filter(|&level| !means[level].is_nan()).collect();

    // Each pair that is alike and shares no letter yet starts one, which every mean joins that can.
    let mut covered = vec![Bits::filled(count, 0); count];
    let mut letters = vec![Letters::default(); count];
    let mut next = 0;
    for (rank, &a) in ranked.iter().enumerate() {
        for &b in ranked[rank + 1..].iter().chain([&a]) {
            if !alike[a].has(b) || covered[a].has(b) {
                continue;
            }
            // What is alike with every member so far, and in the end the members themselves.
            let mut set = alike[b].clone();
            for &other in ranked[rank..].iter().chain(ranked[..rank].iter().rev()) {
                if set.has(other) {
                    set.combine(&alike[other], |own, other| own & other);
                }
            }
            for &member in ranked.iter().filter(|&&member| set.has(member)) {
                covered[member].combine(&set, |own, other| own | other);
                letters[member].0.push(next);
            }
            next += 1;
        }
    }
    letters
}

/// After `Z` come `a'` to `Z'`, and then `a2`, `a3` and so on.
fn spell(letter: u32, text: &mut String) {
    text.push(ALPHABET[letter as usize % ALPHABET.len()].into());
    match letter as usize / ALPHABET.len() {
        0 => {}
        1 => text.push('\''),
        round => text.push_str(&round.to_string()),
    }
}

impl Letters {
    /// Every letter, unless there are more than `most`: then a run such as `abcdefg` is `a-g`.
    pub fn text(&self, most: usize) -> String {
        let mut text = String::new();
        for run in self.0.chunk_by(|a, b| a + 1 == *b) {
            match run {
                [first, _, _, .., last] if self.0.len() > most => {
                    spell(*first, &mut text);
                    text.push('-');
                    spell(*last, &mut text);
                }
                _ => run.iter().for_each(|&letter| spell(letter, &mut text)),
            }
        }
        text
    }
}
