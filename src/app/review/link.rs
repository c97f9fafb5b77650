//! The forge as one process sees it: who it is there, who may write, and where an MR stands.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::app::Session;
use crate::config::forge::ForgeConfig;
use crate::error::Result;
use crate::forge::{self, Forge};
use crate::rollout::review::{
    self, Comment, Content, Exemption, Hold, MergeRequest, People, Tally, User,
};

pub struct Link {
    pub forge: Arc<dyn Forge>,
    pub config: ForgeConfig,
    pub main: String,
    /// `None` for a GitHub App.
    pub me: Option<User>,
    writers: Mutex<BTreeMap<u64, bool>>,
}

/// What people have said about an MR's present head.
pub struct Consent {
    pub tally: Tally,
    pub exemption: Option<Exemption>,
}

impl Link {
    /// `None` when the config names no forge.
    pub fn open(session: &Session) -> Result<Option<Self>> {
        let Some(config) = session.world().config.forge.clone() else { return Ok(None) };
        let url = session.repo.remote_url(session.main.forge_remote()?);
        let forge: Arc<dyn Forge> = forge::connect(&config, url.as_deref())?.into();
        let (me, main) = (forge.me()?, session.main.branch.clone());
        Ok(Some(Self { forge, config, main, me, writers: Mutex::default() }))
    }

    /// For commands that also work without a token, or offline.
    pub fn if_possible(session: &Session) -> Result<Option<Self>> {
        let token = session.world().config.forge.as_ref().and_then(forge::token);
        if token.is_none() || session.offline { Ok(None) } else { Self::open(session) }
    }

    /// Whether this is one of ringctl's accounts. No person can have a login that ends in `[bot]`.
    pub fn is_ours(&self, user: &User) -> bool {
        self.me.as_ref() == Some(user)
            || user.is_among(&self.config.bots)
            || user.login.ends_with("[bot]")
    }

    fn writers(&self) -> MutexGuard<'_, BTreeMap<u64, bool>> {
        self.writers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// From here on, everyone's access is looked up again.
    pub fn forget_people(&self) {
        self.writers().clear();
    }

    /// A look-up that fails is an error, and never a yes.
    pub fn people<'a>(&self, users: impl IntoIterator<Item = &'a User>) -> Result<People> {
        let mut people = People::default();
        for user in users {
            let known = self.writers().get(&user.id).copied();
            let writes = known.map_or_else(|| self.forge.can_write(user), Ok)?;
            self.writers().insert(user.id, writes);
            people.writers.extend(writes.then_some(user.id));
            people.bots.extend(self.is_ours(user).then(|| user.login.clone()));
        }
        Ok(people)
    }

    /// The comments that are meant for ringctl, and who among their authors may write.
    pub fn commands(&self, number: u64) -> Result<(Vec<Comment>, People)> {
        let mut comments = match self.forge.comments(number) {
            Err(_) if self.forge.request(number)?.is_none() => Vec::new(),
            comments => comments?,
        };
        comments.retain(review::is_command);
        let people = self.people(comments.iter().map(|comment| &comment.author))?;
        Ok((comments, people))
    }

    pub fn consent(&self, request: &MergeRequest, content: Content) -> Result<Consent> {
        let reviews = self.forge.reviews(request)?;
        let author = (content == Content::Stop).then_some(&request.author);
        let people = self.people(reviews.list.iter().map(|review| &review.user).chain(author))?;
        let exemption = match review::exemption(request, content, &self.config, &people) {
            Some(Exemption::AutoApproved) if !self.forge.only_author_pushed(request)? => None,
            exemption => exemption,
        };
        Ok(Consent { tally: review::tally(request, &reviews, &people), exemption })
    }

    /// All that keeps an MR from merging, as of now. A stop waits for no machine.
    pub fn hold(&self, request: &MergeRequest, consent: &Consent) -> Result<Option<Hold>> {
        let Consent { tally, exemption } = consent;
        let hold = review::review_hold(request, &self.main, tally, *exemption, &self.config);
        if hold.is_some() || *exemption == Some(Exemption::Stop) {
            return Ok(hold);
        }
        let (comments, people) = self.commands(request.number)?;
        match review::comment_hold(&comments, &people) {
            None => Ok(review::machine_hold(request, &self.forge.ci(request)?)),
            hold => Ok(hold),
        }
    }
}
