//! Short, stable names for longer texts.

use sha2::{Digest, Sha256};

/// SHA-256, in hex.
pub fn digest(text: &str) -> String {
    Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// `name`, or if it has more than `most` bytes, its start and a digest of the whole. A file's name
/// can have 255.
pub fn shortened(name: &str, most: usize) -> String {
    if name.len() <= most {
        return name.to_owned();
    }
    format!(
        "{}-{}",
        &name[..name.floor_char_boundary(most.saturating_sub(17))],
        &digest(name)[..16]
    )
}
