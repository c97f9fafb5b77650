//! The forge as one process sees it: who it is there, who may write, and where an MR stands.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;

use crate::config::forge::ForgeConfig;
use crate::error::Result;
use crate::forge;
use crate::forge::Forge;
use crate::rollout::review;
use crate::rollout::review::{
    Access, Approvals, Comment, Content, Exemption, Hold, MergeRequest, People, Pushes,
    ReviewChoice, User,
};
use crate::service::Session;
use crate::state::World;

pub struct ForgeClient {
    pub forge: Arc<dyn Forge>,
    pub config: ForgeConfig,
    pub main: String,
    /// `None` for a GitHub App.
    pub me: Option<User>,
    access: Mutex<BTreeMap<u64, Access>>,
    only_shows: bool,
}

/// What people have said about an MR's present head.
pub struct Consent {
    pub approvals: Approvals,
    pub exemption: Option<Exemption>,
    pub pushes: Pushes,
}

impl ForgeClient {
    /// `None` when the config names no forge.
    pub fn open(session: &Session) -> Result<Option<Self>> {
        let Some(config) = session.world().config.forge.clone() else { return Ok(None) };
        let url = session.repo.remote_url(session.main.forge_remote()?);
        let forge: Arc<dyn Forge> = forge::connect(&config, url.as_ref())?.into();
        let (me, main) = (forge.me()?, session.main.branch.clone());
        Ok(Some(Self { forge, config, main, me, access: Mutex::default(), only_shows: false }))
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

    fn access(&self) -> MutexGuard<'_, BTreeMap<u64, Access>> {
        self.access.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For a command that only shows where MRs stand. Gitea tells a person nobody's access but their
    /// own, so this goes by what is likely.
    pub fn only_to_show(self) -> Self {
        Self { only_shows: true, ..self }
    }

    /// From here on, everyone's access is looked up again.
    pub fn forget_people(&self) {
        self.access().clear();
    }

    /// A look-up that fails is an error, and never a yes.
    pub fn people<'a>(&self, users: impl IntoIterator<Item = &'a User>) -> Result<People> {
        let mut people = People::default();
        for user in users {
            let is_trusted = user.is_among(&self.config.trusted_bots);
            let known =
                is_trusted.then_some(Access::Write).or(self.access().get(&user.id).copied());
            let access = match known.map_or_else(|| self.forge.access(user), Ok) {
                Err(_) if self.only_shows => self.forge.likely_access(user)?,
                access => access?,
            };
            self.access().insert(user.id, access);
            people.writers.extend((access == Access::Write).then_some(user.id));
            people.possible_writers.extend((access == Access::Unknown).then_some(user.id));
            people.bots.extend((is_trusted || self.is_ours(user)).then(|| user.login.clone()));
        }
        Ok(people)
    }

    /// The comments that are meant for ringctl, wherever on the MR they were written, oldest first.
    pub fn command_comments(&self, number: u64) -> Result<Vec<Comment>> {
        let mut comments = match self.forge.comments(number) {
            Err(_) if self.forge.request(number)?.is_none() => return Ok(Vec::new()),
            comments => comments?,
        };
        let mut in_reviews = self.forge.review_comments(number)?;
        in_reviews.retain(review::is_command);
        comments.retain(review::is_command);
        if !in_reviews.is_empty() {
            comments.extend(in_reviews);
            comments.sort_by_key(|comment| (comment.at, comment.id));
        }
        Ok(comments)
    }

    /// The commands but for those that are `answered`, and who among their authors may write.
    pub fn commands(
        &self,
        number: u64,
        answered: &BTreeSet<u64>,
    ) -> Result<(Vec<Comment>, People)> {
        let mut comments = self.command_comments(number)?;
        comments.retain(|comment| !answered.contains(&comment.id));
        let people = self.people(comments.iter().map(|comment| &comment.author))?;
        for comment in &mut comments {
            let matters =
                people.writers.contains(&comment.author.id) && review::must_be_unedited(comment);
            if comment.edited && matters {
                // If the forge cannot tell, the comment is declined, and holds up no stop after it.
                comment.edited = self.forge.is_edited(comment).unwrap_or(true);
            }
        }
        Ok((comments, people))
    }

    /// `asker` is the author that its intent names.
    pub fn consent(
        &self,
        request: &MergeRequest,
        content: Content,
        asker: &str,
    ) -> Result<Consent> {
        let reviews = self.forge.reviews(request.number)?;
        let author =
            matches!(content, Content::Stop | Content::SimpleRevert).then_some(&request.author);
        let people = self.people(reviews.iter().map(|review| &review.user).chain(author))?;
        let people = People { asker: asker.to_owned(), ..people };
        let may_merge = reviews.iter().any(|review| review.verdict == ReviewChoice::Approve)
            || content == Content::SimpleRevert
            || content == Content::Deployment && request.author.is_among(&self.config.auto_approve);
        // Read after the approvals, so that a push in between can only make them look older.
        let pushes = if may_merge { self.forge.pushes(request)? } else { Pushes::default() };
        Ok(Consent {
            approvals: review::count_approvals(request, &reviews, &pushes, &people),
            exemption: review::exemption(request, content, &pushes, &self.config, &people),
            pushes,
        })
    }

    /// All that keeps an MR from merging, as of now. A stop waits for no machine.
    pub fn hold(
        &self,
        world: &World,
        request: &MergeRequest,
        consent: &Consent,
    ) -> Result<Option<Hold>> {
        let Consent { approvals, exemption, pushes } = consent;
        let hold = review::review_hold(request, &self.main, approvals, *exemption, &self.config);
        if hold.is_some() || *exemption == Some(Exemption::Stop) {
            return Ok(hold);
        }
        let (comments, people) = self.commands(request.number, &BTreeSet::new())?;
        if let Some(hold) = review::comment_hold(&comments, &people) {
            return Ok(Some(hold));
        }
        if let Some(hold) = review::rules_hold(approvals, self.forge.branch_rules(request)?) {
            return Ok(Some(hold));
        }
        let (ci, now) = (self.forge.ci(request)?, Timestamp::now());
        if ci.is_empty()
            && review::ci_may_yet_start(request, pushes, now)
            && self.forge.has_ci(&world.fleet.files)?
        {
            return Ok(Some(Hold::CiToStart));
        }
        Ok(review::machine_hold(request, &ci).or_else(|| review::push_hold(request, pushes, now)))
    }
}
