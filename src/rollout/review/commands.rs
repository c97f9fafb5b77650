//! Commands in comments: which are obeyed, and what they do before and after the merge.

use jiff::Timestamp;

use super::{Comment, Hold, People};
use crate::error::{Error, Result};
use crate::request::{Actor, Request, Steer, Via};
use crate::rollout::decide::decide;
use crate::rollout::event::Event;
use crate::rollout::record::record;
use crate::state::{ChangeId, Transaction, World};

pub fn is_command(comment: &Comment) -> bool {
    asks_for_a_preview(comment) || Steer::from_comment(&comment.body).is_some()
}

fn asks_for_a_preview(comment: &Comment) -> bool {
    comment
        .body
        .trim()
        .lines()
        .next()
        .is_some_and(|line| line.trim().trim_matches('`') == "ringctl preview")
}

/// Others can edit a comment while it goes on bearing its author's name.
fn counts(comment: &Comment, people: &People) -> Result<()> {
    if !people.writers.contains(&comment.author.id) {
        Err(Error::refused("a command needs write access"))
    } else if comment.edited {
        Err(Error::refused("an edited comment is not obeyed; write a new one"))
    } else {
        Ok(())
    }
}

pub fn last_wish_for_a_preview(comments: &[Comment], people: &People) -> Option<u64> {
    let wishes = comments
        .iter()
        .filter(|comment| asks_for_a_preview(comment) && counts(comment, people).is_ok());
    wishes.map(|comment| comment.id).max()
}

/// Before the merge there is nowhere to record a pause or a cancel, so they hold the MR back.
pub fn comment_hold(comments: &[Comment], people: &People) -> Option<Hold> {
    let mut hold = None;
    for comment in comments.iter().filter(|comment| counts(comment, people).is_ok()) {
        let by = comment.author.login.clone();
        match Steer::from_comment(&comment.body) {
            Some(Ok(Steer::Cancel)) => return Some(Hold::Cancelled { by }),
            Some(Ok(Steer::Pause)) => hold = Some(Hold::Paused { by }),
            Some(Ok(Steer::Resume)) => hold = None,
            _ => {}
        }
    }
    hold
}

/// Obeys or declines the oldest command that has no answer yet. A refusal is recorded too, so that
/// the comment does not come to life when its writer's access, or the change, is different.
pub fn answer(
    world: &World,
    id: &ChangeId,
    comments: &[Comment],
    people: &People,
    now: Timestamp,
) -> Result<Option<Transaction>> {
    let answered = &world.change(id)?.progress.comments;
    let mut open = comments.iter().filter(|comment| !answered.contains(&comment.id));
    let Some((comment, steer)) =
        open.find_map(|comment| Some((comment, Steer::from_comment(&comment.body)?)))
    else {
        return Ok(None);
    };
    let actor = Actor::named(&comment.author.login);
    let obeyed = counts(comment, people).and(steer).and_then(|steer| {
        let via = Via::Comment(comment.id);
        let message = Steer::message_in(&comment.body);
        decide(world, &Request::Steer { change: id.clone(), steer, via, message }, &actor, now)
    });
    let declined = |error: Error| {
        let why = error.message.chars().take(300).collect();
        record(
            world,
            Event::Declined { change: id.clone(), comment: comment.id, actor: actor.clone(), why },
            now,
        )
    };
    obeyed.or_else(declined).map(Some)
}
