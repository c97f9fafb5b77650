//! What the engine has gathered for its next push.

use std::time::{Duration, Instant};

use crate::forge;
use crate::service::Session;
use crate::state::{StateFile, World};

/// Drafts wait this long for more. The longer they do, the likelier it is that main moves first.
const GATHERING: Duration = Duration::from_secs(1);
/// The same where pushes are scarce.
const GATHERING_UNDER_A_LIMIT: Duration = Duration::from_secs(5);

pub struct NextPush {
    pub pushes_a_minute: Option<usize>,
    pub has_its_turn: bool,
    pub first_draft: Option<Instant>,
    /// To be shown once pushed: the world before and after each draft, and what that wrote.
    pub news: Vec<(World, World, Vec<StateFile>)>,
}

impl NextPush {
    pub fn new(session: &Session) -> Self {
        let url = session.main.remote.as_ref().and_then(|remote| session.repo.remote_url(remote));
        let pushes_a_minute =
            forge::pushes_a_minute(session.world().config.forge.as_ref(), url.as_ref());
        Self { pushes_a_minute, has_its_turn: false, first_draft: None, news: Vec::new() }
    }

    pub fn is_overdue(&self) -> bool {
        let longest = self.pushes_a_minute.map_or(GATHERING, |_| GATHERING_UNDER_A_LIMIT);
        self.first_draft.is_some_and(|since| since.elapsed() >= longest)
    }

    /// A turn that was not used is not kept through a sleep.
    pub fn give_up_turn(&mut self) {
        self.has_its_turn = false;
    }
}
