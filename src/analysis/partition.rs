//! Partitions of the rows, and the degrees of freedom that one adds to others (Bailey 2008, Design of Comparative
//! Experiments, chapter 10).

use std::collections::HashMap;
use std::sync::Arc;

/// The rows, split into classes. Classes are numbered as they first appear, so equal partitions compare equal.
#[derive(Clone, PartialEq)]
pub struct Partition {
    classes: usize,
    of_row: Arc<Vec<u32>>,
}

impl Partition {
    /// Rows with the same code share a class.
    pub fn new(codes: impl Iterator<Item = u32>) -> Partition {
        const UNSEEN: u32 = u32::MAX;
        let mut numbers = Vec::new();
        let mut classes = 0;
        let number = |code: u32| {
            numbers.resize(numbers.len().max(code as usize + 1), UNSEEN);
            if numbers[code as usize] == UNSEEN {
                numbers[code as usize] = classes as u32;
                classes += 1;
            }
            numbers[code as usize]
        };
        let of_row = Arc::new(codes.map(number).collect());
        Partition { classes, of_row }
    }

    /// One class for all the rows.
    pub fn whole(rows: usize) -> Partition {
        Partition::new((0..rows).map(|_| 0))
    }

    /// A class for each row.
    pub fn units(rows: usize) -> Partition {
        Partition::new(0..rows as u32)
    }

    pub fn classes(&self) -> usize {
        self.classes
    }

    pub fn rows(&self) -> usize {
        self.of_row.len()
    }

    pub fn class(&self, row: usize) -> usize {
        self.of_row[row] as usize
    }

    pub fn take(&self, rows: &[usize]) -> Partition {
        Partition::new(rows.iter().map(|&row| self.of_row[row]))
    }

    pub fn sizes(&self) -> Vec<usize> {
        let mut sizes = vec![0; self.classes];
        self.of_row.iter().for_each(|&class| sizes[class as usize] += 1);
        sizes
    }

    /// Whether the rows of each class agree in `value`.
    pub fn determines<T: PartialEq>(&self, value: impl Fn(usize) -> T) -> bool {
        let mut firsts = Vec::new();
        (0..self.rows()).all(|row| {
            firsts.extend((self.class(row) == firsts.len()).then(|| value(row)));
            firsts[self.class(row)] == value(row)
        })
    }

    /// Whether each class lies inside one class of `outer`.
    pub fn is_within(&self, outer: &Partition) -> bool {
        self.classes >= outer.classes && self.determines(|row| outer.of_row[row])
    }

    /// The combinations of the two partitions' classes that occur.
    pub fn infimum(&self, other: &Partition) -> Partition {
        let pairs = self.of_row.iter().zip(other.of_row.iter());
        if self.classes * other.classes <= self.rows() {
            return Partition::new(pairs.map(|(own, theirs)| own * other.classes as u32 + theirs));
        }
        let mut codes = HashMap::new();
        Partition::new(pairs.map(|pair| {
            let next = codes.len() as u32;
            *codes.entry(pair).or_insert(next)
        }))
    }

    /// The finest partition that both lie within: classes are joined wherever they share a row.
    fn supremum(&self, other: &Partition) -> Partition {
        fn root(parents: &mut [usize], mut class: usize) -> usize {
            while parents[class] != class {
                parents[class] = parents[parents[class]];
                class = parents[class];
            }
            class
        }
        let mut parents: Vec<usize> = (0..self.classes + other.classes).collect();
        for row in 0..self.rows() {
            let own = root(&mut parents, self.class(row));
            let theirs = root(&mut parents, self.classes + other.class(row));
            parents[own.max(theirs)] = own.min(theirs);
        }
        Partition::new((0..self.rows()).map(|row| root(&mut parents, self.class(row)) as u32))
    }

    /// The degrees of freedom that the classes add to the mean and to those of the `earlier` partitions. Two partitions
    /// share just the contrasts of their supremum, so the count is exact in an orthogonal design, and in one that has
    /// lost a few plots.
    pub fn df_after<'a>(&self, earlier: impl IntoIterator<Item = &'a Partition>) -> usize {
        let mut shared: Vec<Partition> = Vec::new();
        for other in earlier {
            if other.is_within(self) {
                return 0;
            }
            let common = if self.is_within(other) { other.clone() } else { self.supremum(other) };
            if common.classes > 1 && !shared.iter().any(|known| known.is_within(&common)) {
                shared.retain(|known| !common.is_within(known));
                shared.push(common);
            }
        }
        let taken: usize = (0..shared.len()).map(|index| shared[index].df_after(&shared[..index])).sum();
        self.classes.saturating_sub(1 + taken)
    }
}
