//! JSON, read strictly, or with comments and trailing commas.

mod commented;
mod read;
mod write;

pub use commented::read as read_commented;
pub use read::read;
pub use write::splice;
