//! The answer to each command in a comment: before the merge, at the merge, and after it.

use jiff::Timestamp;

use super::commands::{CommentCommand, command, first_line, verb};
use super::{Comment, Hold, People, comment_hold};
use crate::config::forge::Strategy;
use crate::error::{Error, Result};
use crate::request::{Actor, Request, Steer, Via};
use crate::rollout::decide::decide;
use crate::rollout::decide::steer::allowed_before_the_merge;
use crate::rollout::plan::event::Event;
use crate::rollout::record::record;
use crate::state::{ChangeId, EventKind, Transaction, World};

const LONGEST_REASON: usize = 300;
pub const TAKEN_AS_A_PAUSE: &str = "not understood, and taken as a pause";

/// A comment that no engine has read for this long says little about the fleet of today.
const OLDEST_REVERT: jiff::SignedDuration = jiff::SignedDuration::from_hours(24);

/// The comments of an open MR, or those from before its merge.
pub struct Thread<'a> {
    pub comments: &'a [Comment],
    pub people: &'a People,
    /// When a push last changed what the MR holds.
    pub rewritten: Option<Timestamp>,
}

impl Thread<'_> {
    /// A promotion was for what the MR held when it was written, as an approval is.
    fn command(&self, comment: &Comment) -> Option<Result<CommentCommand>> {
        Some(match command(comment, self.people)? {
            Ok(CommentCommand::Steer(Steer::Promote(_))) if Some(comment.at) < self.rewritten => {
                Err(Error::refused("the MR has been amended or pushed to since")
                    .hint("write it again"))
            }
            command => command,
        })
    }
}

/// What the engine is to do about a comment on a merged MR.
pub enum Reaction {
    Commit(Box<Transaction>),
    /// Open this revert's MR, and then commit [`RevertAsked::answer`].
    Revert(Box<RevertAsked>),
}

pub struct RevertAsked {
    of: ChangeId,
    comment: Comment,
    pub actor: Actor,
    pub request: Request,
}

impl RevertAsked {
    /// `opened` has the MR's number. With or without one, the change spreads no further.
    pub fn answer(
        &self,
        world: &World,
        opened: Result<u64>,
        now: Timestamp,
    ) -> Result<Transaction> {
        let (id, change) = (&self.of, world.change(&self.of)?);
        let mut tx = Transaction::new(world, id, now);
        if change.progress.ended.is_none() && change.progress.paused.is_none() {
            let message = Some("for its revert".into());
            let pause = Request::Steer {
                change: id.clone(),
                steer: Steer::Pause,
                via: Via::Command,
                message,
            };
            tx = decide(world, &pause, &self.actor, now)?;
        }
        tx.subject = format!(
            "{} {}: ask for its revert",
            id.short(),
            crate::rollout::summary::of(&world.config, change.action())
        );
        let (kind, reason) = match opened {
            Ok(number) => (EventKind::Revert, format!("asked for in MR {number}")),
            Err(error) => (EventKind::Declined, why(&self.comment, &error)),
        };
        let change = tx.change_mut(id)?;
        change.progress.comments.insert(self.comment.id);
        change.note(now, &self.actor.name, kind, Some(reason));
        Ok(tx)
    }
}

/// A command on an open MR, and what comes of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    pub by: String,
    pub command: String,
    pub effect: Effect,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    Obeyed,
    TakenAsAPause,
    /// With what it will do then, in words.
    AtTheMerge(String),
    AtTheApproval,
    Declined(String),
}

/// Nothing is stored about an open MR, so its answers are worked out from its comments each time.
/// `world` has the MR's change `id` in its queue. `previews` is `None` if it gets none.
pub fn answers_before_the_merge(
    world: &World,
    id: &ChangeId,
    thread: &Thread<'_>,
    previews: Option<Strategy>,
    now: Timestamp,
) -> Vec<Answer> {
    let Thread { comments, people, .. } = *thread;
    let mut world = world.clone();
    let mut answers = Vec::new();
    for (position, comment) in comments.iter().enumerate() {
        let Some(command) = thread.command(comment) else { continue };
        let effect = command.and_then(|command| match command {
            CommentCommand::Steer(Steer::Pause | Steer::Cancel) => Ok(Effect::Obeyed),
            CommentCommand::UnclearStop => Ok(Effect::TakenAsAPause),
            CommentCommand::Revert(_) => Err(nothing_to_revert()),
            CommentCommand::Preview => match previews {
                None => {
                    Err(Error::refused("`branch_pattern` or `base` under [planner] leaves it out"))
                }
                Some(Strategy::Approved) => Ok(Effect::AtTheApproval),
                Some(Strategy::Auto | Strategy::Manual) => Ok(Effect::Obeyed),
            },
            CommentCommand::Steer(steer) => match comment_hold(&comments[..position], people) {
                Some(hold @ Hold::Cancelled { .. }) => Err(Error::refused(format!("it {hold}"))),
                _ if steer == Steer::Resume => Ok(Effect::Obeyed),
                _ => {
                    let known = world.change(id)?.progress.events.len();
                    let actor = Actor::named(&comment.author.login);
                    let message = Steer::message_in(&comment.body);
                    let request =
                        Request::Steer { change: id.clone(), steer, via: Via::Command, message };
                    world = decide(&world, &request, &actor, now)?.into_world();
                    let events = &world.change(id)?.progress.events;
                    let did = events.get(known).and_then(|event| event.reason.clone());
                    Ok(Effect::AtTheMerge(did.unwrap_or_else(|| "it changes nothing".into())))
                }
            },
        });
        answers.push(Answer {
            by: comment.author.login.clone(),
            command: first_line(comment).to_owned(),
            effect: effect.unwrap_or_else(|error| Effect::Declined(in_words(&error))),
        });
    }
    answers
}

/// Records, with the merge, what has come of the `comments` from before it, so that none comes to
/// life afterwards. A promotion and a stop that still stands are left to [`answer`].
pub fn settle_at_the_merge(tx: &mut Transaction, id: &ChangeId, thread: &Thread<'_>) -> Result<()> {
    let Thread { comments, people, .. } = *thread;
    let now = tx.now;
    let change = tx.change_mut(id)?;
    let resumes =
        |comment| command(comment, people) == Some(Ok(CommentCommand::Steer(Steer::Resume)));
    let last_resume = comments.iter().rposition(resumes);
    for (position, comment) in comments.iter().enumerate() {
        let Some(command) = thread.command(comment) else { continue };
        let obeyed = match command {
            Ok(CommentCommand::Preview) => Ok(None),
            Ok(CommentCommand::Revert(_)) => Err(nothing_to_revert()),
            Ok(CommentCommand::Steer(Steer::Resume)) => Ok(Some(EventKind::Resume)),
            Ok(CommentCommand::Steer(Steer::Pause) | CommentCommand::UnclearStop)
                if Some(position) < last_resume =>
            {
                Ok(Some(EventKind::Pause))
            }
            Ok(
                CommentCommand::Steer(Steer::Pause | Steer::Cancel) | CommentCommand::UnclearStop,
            ) => continue,
            // On a paused change, a promotion would run a step.
            Ok(CommentCommand::Steer(_)) if change.progress.paused.is_some() => {
                Err(Error::refused("it was asked for before a merge that lacked approval"))
            }
            Ok(CommentCommand::Steer(steer)) => match allowed_before_the_merge(id, &steer) {
                Ok(()) => continue,
                Err(error) => Err(Error::refused(error.message)),
            },
            Err(error) => Err(error),
        };
        change.progress.comments.insert(comment.id);
        let by = &comment.author.login;
        match obeyed {
            Ok(None) => {}
            Ok(Some(kind)) => {
                change.note(now, by, kind, Some("before the merge".into()));
            }
            Err(error) => {
                change.note(now, by, EventKind::Declined, Some(why(comment, &error)));
            }
        }
    }
    Ok(())
}

/// Obeys or declines the oldest command that has no answer yet. A refusal is recorded too, so that
/// the comment does not come to life when its writer's access, or the change, is different.
pub fn answer(
    world: &World,
    id: &ChangeId,
    comments: &[Comment],
    people: &People,
    now: Timestamp,
) -> Result<Option<Reaction>> {
    let answered = &world.change(id)?.progress.comments;
    let mut open = comments.iter().filter(|comment| !answered.contains(&comment.id));
    let Some((comment, command)) =
        open.find_map(|comment| Some((comment, command(comment, people)?)))
    else {
        return Ok(None);
    };
    let actor = Actor::named(&comment.author.login);
    let obey = |steer, message| {
        let request =
            Request::Steer { change: id.clone(), steer, via: Via::Comment(comment.id), message };
        decide(world, &request, &actor, now)
    };
    let commit = |tx| Some(Reaction::Commit(Box::new(tx)));
    if let Ok(CommentCommand::Revert(scope)) = &command
        && now.duration_since(comment.at) < OLDEST_REVERT
    {
        let intent = Box::new(scope.intent(id, Steer::message_in(&comment.body)));
        let request = Request::Author { intent, break_glass: None };
        return Ok(Some(Reaction::Revert(Box::new(RevertAsked {
            of: id.clone(),
            comment: comment.clone(),
            actor,
            request,
        }))));
    }
    let cancels = command == Ok(CommentCommand::Steer(Steer::Cancel));
    let obeyed = command.and_then(|command| match command {
        CommentCommand::Steer(steer) => obey(steer, Steer::message_in(&comment.body)),
        CommentCommand::UnclearStop => obey(Steer::Pause, Some(TAKEN_AS_A_PAUSE.to_owned())),
        CommentCommand::Preview => Err(Error::refused("it is merged already")),
        CommentCommand::Revert(_) => {
            Err(Error::refused("it was written more than a day ago").hint("write it again"))
        }
    });
    let why = match obeyed {
        Ok(tx) => return Ok(commit(tx)),
        Err(error) => why(comment, &error),
    };
    // A change cannot be cancelled in the middle of a step, and must not go on for that.
    if cancels
        && world.change(id)?.progress.failures.is_empty()
        && let Ok(mut tx) = obey(Steer::Pause, Some("in place of a cancel".into()))
    {
        tx.change_mut(id)?.note(now, &actor.name, EventKind::Declined, Some(why));
        return Ok(commit(tx));
    }
    record(world, Event::Declined { change: id.clone(), comment: comment.id, actor, why }, now)
        .map(commit)
}

fn nothing_to_revert() -> Error {
    Error::refused("before the merge there is nothing to revert")
        .hint("`ringctl cancel` gives it up")
}

/// This is stored on main, so it repeats only the verb: the rest of the line could be a secret.
fn why(comment: &Comment, error: &Error) -> String {
    format!("{}: {}", verb(comment).unwrap_or_default(), in_words(error))
}

fn in_words(error: &Error) -> String {
    let parts: Vec<_> = [error.message.clone()].into_iter().chain(error.hint_texts()).collect();
    parts.join("; ").chars().take(LONGEST_REASON).collect()
}
