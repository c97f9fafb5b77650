//! What a person can ask.

mod command;
mod revert;
mod steer;
pub mod when;

pub use command::{quote, update_command};
pub use revert::RevertScope;
pub use steer::{Promotion, Steer};

use crate::state::{ChangeId, Intent};

#[derive(Clone, Debug)]
pub enum Request {
    /// A new change. `decide` fills in its author, its time and its id.
    Author { intent: Box<Intent>, break_glass: Option<String> },
    Steer {
        change: ChangeId,
        steer: Steer,
        via: Via,
        /// Why, for the log.
        message: Option<String>,
    },
}

impl Request {
    /// Typed as a command, with no reason given.
    pub fn steer(change: &ChangeId, steer: &Steer) -> Self {
        Self::Steer {
            change: change.clone(),
            steer: steer.clone(),
            via: Via::Command,
            message: None,
        }
    }
}

/// How a steering request arrived.
#[derive(Clone, Debug, Default)]
pub enum Via {
    #[default]
    Command,
    /// The comment with this id, which is obeyed only once.
    Comment(u64),
    /// Past the forge, for this reason.
    BreakGlass(String),
}

/// Who asks: a login on the forge, or else git's identity.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Actor {
    pub name: String,
    pub email: Option<String>,
}

impl Actor {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), email: None }
    }

    /// Whether a name in the config, such as one of `promoters`, means this actor.
    pub fn is(&self, listed: &str) -> bool {
        let listed = listed.trim_start_matches('@');
        let email = self.email.as_deref();
        let mailbox = email.and_then(|email| email.split('@').next());
        [Some(self.name.as_str()), email, mailbox]
            .into_iter()
            .flatten()
            .any(|item| item.eq_ignore_ascii_case(listed))
    }
}
