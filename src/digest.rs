//! Short, stable names for longer texts.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Differs whenever what it was taken of differs.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Fingerprint(pub String);

impl Fingerprint {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(hex(bytes.as_ref())[..16].to_owned())
    }
}

/// SHA-256, in hex.
pub fn digest(text: &str) -> String {
    hex(text.as_bytes())
}

fn hex(bytes: &[u8]) -> String {
    let digits = Sha256::digest(bytes).into_iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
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
