//! How large a file may be. Each limit is far above real use, and bounds memory or the stack.

use super::data::Data;
use crate::error::{Error, Result};

/// The largest file, and the most text that YAML anchors may copy.
pub const MAX_BYTES: usize = 16 << 20;
pub const MAX_DEPTH: usize = 128;
/// The most values that YAML anchors may copy.
pub const MAX_COPIES: usize = 250_000;

/// The most elements that the `[*]` of one edit may stand for. The file is read again for each.
pub const MAX_ELEMENTS: usize = 1_000;

/// The most keys and values in a file. Parsed, each takes some hundred times the two bytes that it needs.
pub const MAX_VALUES: usize = 1_000_000;
/// A list or a map takes the memory of this many values.
const CONTAINER: usize = 3;
/// The most text, old and new, that the edits of one file may record for a revert.
pub const MAX_RECORDED: usize = 4 * MAX_BYTES;

/// Counts a file's values while it is read.
#[derive(Default)]
pub struct Values(usize);

impl Values {
    pub fn add(&mut self, is_container: bool) -> Result<()> {
        self.0 += if is_container { CONTAINER } else { 1 };
        if self.0 <= MAX_VALUES {
            return Ok(());
        }
        Err(Error::refused(format!(
            "more than the limit of {MAX_VALUES} values and keys, where a list or a map counts as {CONTAINER}"
        )))
    }
}

/// Refuses data that is sure to be too large once each of its lines is indented, before it is written.
pub fn require_room(data: &Data, margin: usize, step: usize) -> Result<()> {
    fn size(data: &Data, margin: usize, step: usize) -> usize {
        let child = |data| margin.saturating_add(size(data, margin.saturating_add(step), step));
        match data {
            Data::List(items) => items.iter().map(child).fold(0, usize::saturating_add),
            Data::Map(fields) => fields
                .iter()
                .map(|(key, data)| child(data).saturating_add(key.len()))
                .fold(0, usize::saturating_add),
            Data::String(text) => {
                text.matches('\n').count().saturating_mul(margin).saturating_add(text.len())
            }
            _ => 1,
        }
    }
    // The data may yet go on one line, so only a size far past the limit is sure.
    if size(data, margin, step) > 4 * MAX_BYTES { Err(too_large()) } else { Ok(()) }
}

pub fn too_much_recorded() -> Error {
    Error::refused(format!(
        "the edits write and replace more than the limit of {} MiB",
        MAX_RECORDED >> 20
    ))
}

pub fn too_many_elements() -> Error {
    Error::refused(format!("`[*]` stands for more than the limit of {MAX_ELEMENTS} elements"))
}

pub fn too_large() -> Error {
    Error::refused(format!("larger than the limit of {} MiB", MAX_BYTES >> 20))
}

pub fn too_deep() -> Error {
    Error::refused(format!("nested deeper than the limit of {MAX_DEPTH} levels"))
}

pub fn too_many_copies() -> Error {
    let size = MAX_BYTES >> 20;
    Error::refused(format!("aliases expand past the limit of {MAX_COPIES} values or {size} MiB"))
}

pub(super) fn duplicate_key(key: &str) -> Error {
    Error::refused(format!("duplicate key `{key}`")).hint("keep one of the two")
}
