//! JSON, read strictly, or with comments and trailing commas.

mod commented;
mod read;
mod write;

pub use self::commented::read as read_commented;
pub use self::read::read;
pub use self::write::splice;
