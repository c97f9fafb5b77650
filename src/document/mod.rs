//! Reads JSON, YAML, TOML and HCL, and edits them without touching a byte that was not asked for.
//!
//! A library parses each format into data and a tree of byte spans. An edit is a splice of the
//! text, and counts only if the result parses to the old data plus exactly that edit.

mod apply;
pub mod block_lines;
mod comments;
mod contents;
mod data;
mod diff;
mod edits;
mod embedded;
mod fields;
mod file;
mod format;
pub mod formats;
mod limits;
mod literal;
mod lookup;
mod marks;
mod moved_on;
pub mod mutate;
mod mutation;
mod patch;
mod path;
mod place;
mod reading;
mod rewrite;
pub mod rewriting;
mod settings;
mod splice;
mod stored;
mod substitution;
#[cfg(test)]
mod tests;
mod tree;
mod typing;
mod undo;
pub mod value_kind;
mod write;

pub use self::apply::Edited;
pub use self::contents::Contents;
pub use self::edits::{Edit, Edits};
pub use self::file::{Applied, File};
pub use self::format::Format;
pub use self::limits::MAX_BYTES;
pub use self::patch::Patch;
pub use self::path::{DocSelector, Path};
pub use self::place::{Extent, Place, Relation};
pub use self::rewrite::Rewrite;
pub use self::stored::{from_yaml, is_default, single_key, to_yaml};
pub use self::substitution::{Substitution, occurrences};
pub use self::tree::Document;
pub use self::typing::Typing;
pub use self::write::{SourceText, Write};
