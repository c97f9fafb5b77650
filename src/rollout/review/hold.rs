//! Why a merge request may not merge yet.

use std::fmt;

use super::{CiRun, CiState};

/// Why a merge request may not merge yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hold {
    NotOpen,
    Draft,
    WrongBase {
        base: String,
    },
    ChangesRequested {
        by: Vec<String>,
    },
    Approval {
        missing: usize,
        outdated: Vec<String>,
        ineligible: Vec<String>,
    },
    Paused {
        by: String,
    },
    Cancelled {
        by: String,
    },
    Invalid(String),
    Ci(CiRun),
    CiToStart,
    Checking,
    Conflict,
    Forge(String),
    /// The words of a hold that only the engine has met, such as a validator's refusal.
    TurnedAway(String),
}

impl Hold {
    /// CI and the forge's own checks end by themselves.
    pub fn needs_a_person(&self) -> bool {
        match self {
            Self::Ci(run) => run.state == CiState::Failed,
            other => !matches!(other, Self::CiToStart | Self::Checking | Self::NotOpen),
        }
    }
    /// Whether the MR's own page makes it plain.
    pub fn goes_without_saying(&self) -> bool {
        match self {
            Self::Approval { outdated, ineligible, .. } => {
                outdated.is_empty() && ineligible.is_empty()
            }
            other => matches!(other, Self::NotOpen | Self::Draft | Self::WrongBase { .. }),
        }
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotOpen => write!(f, "is not open"),
            Self::Draft => write!(f, "is a draft"),
            Self::WrongBase { base } => write!(f, "targets {base}"),
            Self::ChangesRequested { by } => {
                write!(f, "has changes requested by {}", by.join(", "))
            }
            Self::Approval { missing, outdated, ineligible } => {
                write!(f, "needs {missing} approval{}", if *missing == 1 { "" } else { "s" })?;
                if !outdated.is_empty() {
                    let names = outdated.join(", ");
                    write!(
                        f,
                        "; {names} approved an earlier commit, and must approve again (on GitLab: revoke first)"
                    )?;
                }
                if !ineligible.is_empty() {
                    let names = ineligible.join(", ");
                    write!(
                        f,
                        "; {names} cannot approve it (its author, someone who pushed to it, a bot, or no write access)"
                    )?;
                }
                Ok(())
            }
            Self::Ci(CiRun { name, state: CiState::Failed }) => write!(f, "has failed CI: {name}"),
            Self::Ci(CiRun { name, state: CiState::Missing }) => {
                write!(f, "waits for required CI that has not started: {name}")
            }
            Self::Ci(CiRun { name, .. }) => write!(f, "waits for CI: {name}"),
            Self::CiToStart => write!(f, "waits for its CI to start"),
            Self::Paused { by } => write!(f, "was paused by {by}; `ringctl resume` lifts that"),
            Self::Cancelled { by } => write!(f, "was cancelled by {by}, and can be closed"),
            Self::Invalid(why) => write!(f, "is invalid: {why}"),
            Self::Checking => write!(f, "is still being checked by the forge"),
            Self::TurnedAway(words) => f.write_str(words),
            Self::Conflict => write!(f, "has a conflict"),
            Self::Forge(rule) => write!(f, "is held by the forge: {rule}"),
        }
    }
}
