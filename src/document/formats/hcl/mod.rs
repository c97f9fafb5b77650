//! HCL's attributes, and the blocks that lead to them. Expressions are read, and never written.

mod read;
mod write;

pub use self::read::is_literal;
pub use self::write::{escape_templates, quote};
use super::Syntax;

pub const SYNTAX: Syntax = Syntax { read: read::read, splices: write::splices, bare_kind: None };
