//! HCL's attributes, and the blocks that lead to them. Expressions are read, and never written.

mod read;
mod write;

pub use self::read::{is_literal, read};
pub use self::write::{escape_templates, quote, splices};
