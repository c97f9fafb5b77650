//! JSON, read strictly, or with comments and trailing commas.

mod commented;
mod read;
mod write;

pub use self::read::read;
pub use self::write::splice;
use crate::document::tree::Tree;
use crate::error::Result;

pub fn read_commented(file: &str, text: &str) -> Result<Tree> {
    read(file, &commented::blanked(text))
}
