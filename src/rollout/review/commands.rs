//! Commands in comments: what one asks for, and whether that counts.

use super::{Comment, Hold, People};
use crate::error::{Error, Result};
use crate::request::Steer;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum CommentCommand {
    Steer(Steer),
    Revert(crate::request::RevertScope),
    /// A pause, a cancel or a revert that does not parse, as in `ringctl cancel this`. It counts as a pause,
    /// which loses no veto and can be undone.
    UnclearStop,
    Preview,
}

impl CommentCommand {
    fn stops(&self) -> bool {
        match self {
            Self::Steer(steer) => steer.stops(),
            Self::UnclearStop => true,
            Self::Revert(_) | Self::Preview => false,
        }
    }
}

pub(super) fn first_line(comment: &Comment) -> &str {
    comment.body.trim().lines().next().unwrap_or_default().trim().trim_matches('`')
}

/// The word after `ringctl`, which may be empty. `None` when the comment is not meant for ringctl.
pub(super) fn verb(comment: &Comment) -> Option<String> {
    let mut words = first_line(comment).split_whitespace();
    let addressed = words.next()?.trim_end_matches([':', ',', '`']).eq_ignore_ascii_case("ringctl");
    let verb = words.next().unwrap_or_default().trim_matches(|c: char| !c.is_alphanumeric());
    addressed.then(|| verb.to_lowercase().chars().take(30).collect())
}

fn parse(comment: &Comment) -> Option<Result<CommentCommand>> {
    Some(match (Steer::from_comment(&comment.body), verb(comment)?.as_str()) {
        (Some(Ok(steer)), _) => Ok(CommentCommand::Steer(steer)),
        (_, "pause" | "cancel") => Ok(CommentCommand::UnclearStop),
        (_, "revert") => Ok(crate::request::RevertScope::from_line(first_line(comment))
            .map_or(CommentCommand::UnclearStop, CommentCommand::Revert)),
        (Some(Err(error)), _) => Err(error),
        (None, "preview") => Ok(CommentCommand::Preview),
        (None, _) => Err(Error::usage("there is no command of that spelling").hint(
            "write `ringctl` and then promote, pause, resume, retry, cancel, revert or preview; \
             the rest is for the command line",
        )),
    })
}

pub fn is_command(comment: &Comment) -> bool {
    verb(comment).is_some()
}

/// Whether the comment would be declined for having been edited.
pub fn must_be_unedited(comment: &Comment) -> bool {
    parse(comment).is_some_and(|command| command.is_ok_and(|command| !command.stops()))
}

/// What the comment asks for, or why it does not count. Others can edit a comment while it goes on
/// bearing its author's name, so an edited one can only stop a change.
pub(super) fn command(comment: &Comment, people: &People) -> Option<Result<CommentCommand>> {
    let author = &comment.author;
    Some(match parse(comment)? {
        _ if !people.may_stop(author) => Err(Error::refused("a command needs write access")),
        Ok(command) if command.stops() => Ok(command),
        Ok(_) if !people.writers.contains(&author.id) => Err(Error::refused(format!(
            "the forge does not tell whether {} has write access",
            author.login
        ))
        .hint("run `ringctl doctor` with the engine's token")),
        Ok(_) if comment.edited => {
            Err(Error::refused("an edited comment is not obeyed; write a new one"))
        }
        parsed => parsed,
    })
}

pub fn last_wish_for_a_preview(comments: &[Comment], people: &People) -> Option<u64> {
    let wishes = |comment: &&Comment| command(comment, people) == Some(Ok(CommentCommand::Preview));
    comments.iter().rfind(wishes).map(|comment| comment.id)
}

/// Before the merge there is nowhere to record a pause or a cancel, so they hold the MR back.
pub fn comment_hold(comments: &[Comment], people: &People) -> Option<Hold> {
    let mut hold = None;
    for comment in comments {
        let by = comment.author.login.clone();
        match command(comment, people).and_then(Result::ok) {
            Some(CommentCommand::Steer(Steer::Cancel)) => return Some(Hold::Cancelled { by }),
            Some(CommentCommand::Steer(Steer::Pause) | CommentCommand::UnclearStop) => {
                hold = Some(Hold::Paused { by })
            }
            Some(CommentCommand::Steer(Steer::Resume)) => hold = None,
            _ => {}
        }
    }
    hold
}
