//! Reads JSON, YAML, TOML and HCL, and edits them without touching a byte that was not asked for.
//!
//! A library parses each format into data and a tree of byte spans. An edit is a splice of the
//! text, and counts only if the result parses to the old data plus exactly that edit.

mod apply;
mod comments;
mod contents;
mod data;
mod diff;
mod edits;
mod embedded;
mod fields;
mod file;
mod flow;
mod format;
mod hcl;
mod json;
mod limits;
mod literal;
mod lookup;
mod marks;
mod moved_on;
mod mutation;
mod parsed;
mod patch;
mod path;
mod place;
mod rewrite;
mod settings;
mod splice;
mod stored;
mod substitution;
#[cfg(test)]
mod tests;
mod toml;
mod tree;
mod typing;
mod undo;
mod write;
mod yaml;

pub use apply::Edited;
pub use contents::Contents;
pub use edits::{Edit, Edits};
pub use file::{Applied, File};
pub use format::Format;
pub use limits::MAX_BYTES;
pub use parsed::Document;
pub use patch::Patch;
pub use path::{DocSelector, Path};
pub use place::{Extent, Place, Relation};
pub use rewrite::Rewrite;
pub use stored::{from_yaml, is_default, single_key, to_yaml};
pub use substitution::{Substitution, occurrences};
pub use typing::Typing;
pub use write::{Source, Write};
