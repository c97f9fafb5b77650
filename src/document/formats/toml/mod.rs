//! TOML, where the lines of one table may lie anywhere in the file.

mod read;
mod value;
mod write;

pub use self::read::{bare_kind, read};
pub use self::write::splice;
