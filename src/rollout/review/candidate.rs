//! What an open MR would bring to the queue: one intent, or else ordinary edits.

use jiff::Timestamp;

use super::found::MrFindings;
use super::{Content, ordinary};
use crate::config::pattern::inside_repository;
use crate::document::Rewrite;
use crate::error::{Error, Result};
use crate::fleet::files::{folder_of, is_under};
use crate::fleet::secrets;
use crate::rollout::decide::{admit, classify, naming};
use crate::rollout::edit::file_edit::FileEdit;
use crate::rollout::expand::expand;
use crate::rollout::record::merge;
use crate::state::stored::decode;
use crate::state::{
    Action, ByTarget, Change, ChangeId, Intent, Kind, Merge, MrRecord, ReviewState, StateFile,
    Transaction, Update, World,
};
use crate::words::names;

/// What merging a branch would do to main.
#[derive(Clone)]
pub enum MergeResult {
    Clean {
        /// Only JSON, YAML and TOML files come with their real bytes.
        files: Vec<FileEdit>,
        /// Those that become symlinks or submodules.
        links: Vec<String>,
    },
    Conflict(Vec<String>),
    /// It shares no history with main.
    Unrelated,
}

/// An MR as the forge, or a CI job's environment, describes it.
#[derive(Clone, Debug)]
pub struct RequestFacts {
    pub number: u64,
    pub url: String,
    pub head: String,
    pub title: String,
    pub author: String,
    pub opened: Timestamp,
}

pub enum MrContents {
    Offer(Box<Candidate>),
    /// Its change is on main already, by another way than the forge's merge.
    Landed,
    /// It would change nothing, or holds the intent of another environment.
    Nothing,
}

#[derive(Clone)]
pub struct Candidate {
    pub change: Change,
    pub review: MrRecord,
    pub content: Content,
    pub found: MrFindings,
}

impl Candidate {
    pub fn is_ordinary(&self) -> bool {
        matches!(self.change.action(), Action::Merge(_))
    }

    /// `world` with this in its queue.
    pub fn added_to(&self, world: &World) -> World {
        world.with_offer(self.change.clone(), self.review.clone())
    }
}

/// An MR that cannot be read is still a candidate, so that its errors can be shown on it.
pub fn read(
    world: &World,
    facts: &RequestFacts,
    merging: MergeResult,
    now: Timestamp,
) -> Result<MrContents> {
    let refused = |error: Error| {
        let merge =
            Merge { title: facts.title.clone(), kind: Kind::Config, cells: ByTarget::default() };
        Ok(ordinary_offer(
            facts,
            merge,
            MrFindings { errors: vec![error], ..MrFindings::default() },
        ))
    };
    let (files, links) = match merging {
        MergeResult::Clean { files, links } => (files, links),
        MergeResult::Conflict(paths) => {
            let error = Error::refused(format!("it conflicts with main in {}", names(&paths)));
            return refused(error.hint("merge main into it, or rebase it"));
        }
        MergeResult::Unrelated => return refused(Error::refused("it shares no history with main")),
    };
    if let Some(odd) =
        files.iter().find(|file| inside_repository(&file.path).as_ref() != Ok(&file.path))
    {
        return refused(Error::refused(format!("`{}` is no path within the repository", odd.path)));
    }
    let stored: Vec<_> =
        files.iter().filter(|file| is_under(&file.path, world.config.state_dir())).collect();
    match (&files[..], &stored[..]) {
        ([], _) => Ok(MrContents::Nothing),
        ([only], []) if is_foreign_intent(only) => Ok(MrContents::Nothing),
        (_, []) => {
            let (merge, found) = ordinary::assess(world, &facts.title, &files, &links, now);
            Ok(ordinary_offer(facts, merge, found))
        }
        ([only], _) if links.is_empty() && intent_id(world, only).is_some() => {
            intent_offer(world, facts, only, now).or_else(refused)
        }
        _ => {
            let paths: Vec<_> = stored.iter().map(|file| &file.path).collect();
            let error =
                Error::refused(format!("it edits {}, which only ringctl writes", names(&paths)));
            refused(
                error.hint(
                    "an MR holds one new intent and nothing else, or leaves that folder alone",
                ),
            )
        }
    }
}

/// The kind that an update claims for itself earns it nothing.
pub fn content(world: &World, intent: &Intent) -> Content {
    let action = &intent.action;
    match action.update().map(|update| classify::classify(world, intent, update)) {
        // Only typed fields are spared a review: a file's contents can hold anything in a comment.
        Some(Ok(Kind::Deployment)) if action.update().is_some_and(writes_only_fields) => {
            Content::Deployment
        }
        _ if action.is_stop() => Content::Stop,
        _ if world.config.forge.as_ref().is_some_and(|forge| forge.revert_approvals.is_some())
            && super::simple_revert::is_simple(world, intent) =>
        {
            Content::SimpleRevert
        }
        _ => Content::Other,
    }
}

fn writes_only_fields(update: &Update) -> bool {
    update.parts.iter().all(|part| part.edits.rewrite().is_none_or(Rewrite::changes_only_fields))
}

/// The id of the intent that this file adds, if that is what it does.
pub fn intent_id(world: &World, file: &FileEdit) -> Option<ChangeId> {
    let id = ChangeId::from(file.path.rsplit('/').next()?.strip_suffix(".yaml")?);
    let plain = !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    (plain
        && file.before.is_none()
        && StateFile::Intent(id.clone()).path(&world.config) == file.path)
        .then_some(id)
}

fn is_foreign_intent(file: &FileEdit) -> bool {
    let is_intent = |bytes: &[u8]| decode::<Intent>(&file.path, bytes).is_ok();
    folder_of(&file.path).ends_with("/changes")
        && file.before.is_none()
        && file.after.as_deref().is_some_and(is_intent)
}

fn intent_offer(
    world: &World,
    facts: &RequestFacts,
    file: &FileEdit,
    now: Timestamp,
) -> Result<MrContents> {
    let id = intent_id(world, file).unwrap_or_else(|| "".into());
    if let Some(known) = world.find(&id)? {
        return match &known.progress.review {
            Some(review) if review.number == facts.number => Ok(MrContents::Landed),
            _ => Err(Error::refused(format!("main has had a change {id} already"))
                .hint("close this MR, and ask again")),
        };
    }
    let intent: Intent = decode(&file.path, file.after.as_deref().unwrap_or_default())
        .map_err(|error| secrets::without_source(&world.config, error))?;
    let content = content(world, &intent);
    let mut found = MrFindings::default();
    match &intent.action {
        Action::Merge(_) => {
            return Err(Error::refused("only the engine writes an intent to merge"));
        }
        Action::Update(update) => drop(classify::classify(world, &intent, update)?),
        _ => {}
    }
    if !facts.author.is_empty() && !intent.author.eq_ignore_ascii_case(&facts.author) {
        found.notices.push(format!(
            "{} opened it, and its intent names {} as the author",
            facts.author, intent.author
        ));
    }
    let change = aged(Change::new(id, intent), facts);
    change.reach(&world.config)?;
    expand(&change, world)?;
    if !matches!(change.action(), Action::Update(_) | Action::MoveCell { .. }) {
        let mut trial = Transaction::new(world, &change.id, now);
        trial.add_change(change.clone());
        found.errors.extend(admit::admit(&mut trial, &change.id).err());
    }
    Ok(MrContents::Offer(Box::new(Candidate {
        change,
        review: facts.review(ReviewState::Offered),
        content,
        found,
    })))
}

fn ordinary_offer(facts: &RequestFacts, merge: Merge, found: MrFindings) -> MrContents {
    let intent = Intent {
        author: facts.author.clone(),
        created: Some(facts.opened),
        ..Intent::new(Action::Merge(merge))
    };
    let change = aged(Change::new(naming::ordinary_id(facts.number, facts.opened), intent), facts);
    MrContents::Offer(Box::new(Candidate {
        change,
        review: facts.review(ReviewState::Offered),
        content: Content::Other,
        found,
    }))
}

fn aged(mut change: Change, facts: &RequestFacts) -> Change {
    change.progress.age = Some(merge::age(facts.opened, facts.number));
    change
}

impl RequestFacts {
    pub fn review(&self, state: ReviewState) -> MrRecord {
        MrRecord { number: self.number, url: self.url.clone(), head: self.head.clone(), state }
    }
}
