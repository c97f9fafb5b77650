//! An intent: what was asked, never the edits that it leads to.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::stored::is_default;
use super::{Action, ChangeId};
use crate::config::name::Word;
use crate::document::Path;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Intent {
    pub format: IntentFormat,
    #[serde(default)]
    pub author: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub created: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: Priority,
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub after: Option<ChangeId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub start: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub override_freeze: Option<String>,
    /// With a forge, the branch of its MR.
    #[serde(default, skip_serializing_if = "is_default")]
    pub branch: Option<String>,
    #[serde(with = "crate::document::single_key")]
    pub action: Action,
}

impl Intent {
    pub fn new(action: Action) -> Self {
        Self {
            format: IntentFormat::of(&action),
            author: String::new(),
            created: None,
            message: None,
            priority: Priority::default(),
            key: None,
            after: None,
            start: None,
            override_freeze: None,
            branch: None,
            action,
        }
    }

    /// Why it was asked for.
    pub fn reason(&self) -> Option<&String> {
        self.action.reason_to_stop().or(self.message.as_ref())
    }
}

/// An intent that uses nothing new stays at format 1, so that an older engine can carry it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub enum IntentFormat {
    One = 1,
    Two = 2,
}

impl IntentFormat {
    pub fn of(action: &Action) -> Self {
        let is_new = match action {
            Action::Update(update) => update.needs_format_2(),
            Action::Freeze { start: Some(_), .. } | Action::Unfreeze { scheduled: true, .. } => {
                true
            }
            Action::Reconcile { apps, .. }
            | Action::Freeze { apps, .. }
            | Action::Unfreeze { apps, .. } => !apps.is_empty(),
            Action::AddCell { edits, .. } => edits.needs_format_2(),
            Action::Restore { catch_up, .. } => catch_up.keep.iter().any(Path::needs_format_2),
            Action::Pin { .. } | Action::Unpin(_) | Action::Ban { .. } | Action::Unban { .. } => {
                true
            }
            _ => false,
        };
        if is_new { Self::Two } else { Self::One }
    }
}

impl TryFrom<u32> for IntentFormat {
    type Error = String;

    fn try_from(number: u32) -> Result<Self, String> {
        match number {
            1 => Ok(Self::One),
            2 => Ok(Self::Two),
            other => Err(format!("no format {other}")),
        }
    }
}

impl From<IntentFormat> for u32 {
    fn from(format: IntentFormat) -> Self {
        format as Self
    }
}

/// The most urgent sorts first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", try_from = "Word")]
pub enum Priority {
    Critical,
    High,
    #[default]
    Normal,
    Low,
}

impl FromStr for Priority {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "critical" | "1" => Ok(Self::Critical),
            "high" | "2" => Ok(Self::High),
            "normal" | "3" => Ok(Self::Normal),
            "low" | "4" => Ok(Self::Low),
            _ => Err("a priority is critical, high, normal or low, or 1 to 4".into()),
        }
    }
}

impl TryFrom<Word> for Priority {
    type Error = String;

    fn try_from(word: Word) -> Result<Self, String> {
        word.parse()
    }
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["critical", "high", "normal", "low"][*self as usize])
    }
}
