//! The compact letter display: two means share a letter exactly when they do not differ.

use crate::num::summary::order;

/// The letters of each mean, starting with `a` at the lowest. A missing mean gets none.
pub fn letters(means: &[f64], differing: impl Iterator<Item = (usize, usize)>) -> Vec<String> {
    let mut alike = vec![vec![true; means.len()]; means.len()];
    differing.for_each(|(a, b)| (alike[a][b], alike[b][a]) = (false, false));
    let ranked: Vec<usize> = order(means).into_iter().filter(|&level| !means[level].is_nan()).collect();

    // Each pair that is alike and shares no letter yet starts one, which every mean joins that can.
    let mut covered = vec![vec![false; means.len()]; means.len()];
    let mut sets = Vec::new();
    for (rank, &a) in ranked.iter().enumerate() {
        for &b in ranked[rank + 1..].iter().chain([&a]) {
            if !alike[a][b] || covered[a][b] {
                continue;
            }
            let mut set = vec![a, b];
            for &other in ranked[rank..].iter().chain(ranked[..rank].iter().rev()) {
                if set.iter().all(|&member| alike[other][member]) {
                    set.push(other);
                }
            }
            set.iter().for_each(|&i| set.iter().for_each(|&j| covered[i][j] = true));
            sets.push(set);
        }
    }
    let alphabet: Vec<char> = ('a'..='z').chain('A'..='Z').collect();
    let letter = |index: usize| format!("{}{}", alphabet[index % alphabet.len()], "'".repeat(index / alphabet.len()));
    let of_level = |level: usize| {
        sets.iter().enumerate().filter(|(_, set)| set.contains(&level)).map(|(index, _)| letter(index)).collect()
    };
    (0..means.len()).map(of_level).collect()
}
