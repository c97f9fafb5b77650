//! Lists and numbers, as they read in a sentence.

/// `a`, `a and b`, `a, b, c and 7 more`.
pub fn names<S: AsRef<str>>(all: &[S]) -> String {
    let list = |some: &[S]| some.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    match all {
        [] | [_] => list(all),
        [first @ .., last] if all.len() <= 4 => format!("{} and {}", list(first), last.as_ref()),
        _ => format!("{} and {} more", list(&all[..3]), all.len() - 3),
    }
}

/// `1 cell`, `2 cells`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
