//! A change's id.

use crate::config::name::name;

name! {
    /// Such as `20261225-instrumentor-version-k7f2`.
    ChangeId
}

impl ChangeId {
    /// The last part, which commands take too.
    pub fn short(&self) -> &str {
        Self::short_of(self)
    }

    /// The same, of an id that is held as text.
    pub fn short_of(id: &str) -> &str {
        id.rsplit('-').next().unwrap_or(id)
    }

    /// Whether it can stand in a line of output, or of a commit message, as it is.
    pub fn is_printable(&self) -> bool {
        self.chars().all(|c| "\"'\\".contains(c) || c.escape_debug().len() == 1)
    }

    /// The folder of history that has it once it ends, so that finding it takes no search.
    pub fn month(&self) -> String {
        let digits = self.get(..8).filter(|date| date.bytes().all(|byte| byte.is_ascii_digit()));
        digits.map_or("undated".into(), |date| format!("{}-{}", &date[..4], &date[4..6]))
    }
}
