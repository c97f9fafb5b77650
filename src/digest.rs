//! Short, stable names for longer texts.

use sha2::{Digest, Sha256};

/// SHA-256, in hex.
pub fn digest(text: &str) -> String {
    Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}
