//! A token or a webhook URL: usable, but never printed.

use std::fmt;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::mask::{MASK, Mask};

#[derive(Clone)]
pub struct Secret(Arc<str>);

impl Secret {
    /// White space around it is dropped: a secret pasted into a CI setting often ends in a newline.
    pub fn new(text: &str) -> Self {
        Self(text.trim().into())
    }

    /// The value of the variable `name`, unless it is unset or blank.
    pub fn from_env(name: &str) -> Option<Self> {
        std::env::var(name).ok().map(|text| Self::new(&text)).filter(|secret| !secret.0.is_empty())
    }

    /// What basic authentication sends for these two.
    pub fn basic(username: &Self, password: &Self) -> Self {
        Self::new(&STANDARD.encode(format!("{}:{}", username.0, password.0)))
    }

    /// Digests are compared, so that the time it takes says nothing about the secret.
    pub fn is(&self, given: &str) -> bool {
        crate::digest::digest(given.trim()) == crate::digest::digest(self.expose())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// `text` with this secret masked.
    pub fn redact(&self, text: &str) -> String {
        Mask::new([&self.0]).text(text)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}
