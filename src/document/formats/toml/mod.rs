//! TOML, where the lines of one table may lie anywhere in the file.

mod read;
mod value;
mod write;

use super::Syntax;

pub const SYNTAX: Syntax = Syntax {
    read: read::read,
    splices: |site, mutation| Ok(vec![write::splice(site, mutation)?]),
    bare_kind: Some(read::bare_kind),
};
