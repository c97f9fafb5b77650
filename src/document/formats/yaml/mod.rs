//! YAML 1.2, written so that a YAML 1.1 parser reads the same.

mod read;
mod scalar;
mod write;

pub use self::read::read_embedded;
pub use self::scalar::{has_an_old_type, is_old_bool, is_old_integer, plain_kind};
use super::Syntax;

pub const SYNTAX: Syntax = Syntax {
    read: read::read,
    splices: |site, mutation| Ok(write::splices(site, mutation)),
    bare_kind: Some(|word| Some(plain_kind(word))),
};
