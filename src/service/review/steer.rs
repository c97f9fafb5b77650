//! Steering from the command line: a comment on the change's own MR, and for a stop, the wait
//! until the engine has obeyed.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{ForgeClient, lookup};
use crate::error::{Error, Result};
use crate::forge::markdown::fence;
use crate::report::terminal;
use crate::request::{Actor, Request, Steer};
use crate::rollout::decide::decide;
use crate::service::Session;
use crate::service::submitted::Submitted;
use crate::state::{ChangeId, EndState, World};

/// How long a CI job may take to get a runner and reach the engine's first poll.
const STARTING_A_JOB: Duration = Duration::from_secs(180);

/// With `confirm`, a pause or a cancel returns only once it is in effect.
pub fn steer(
    session: &mut Session,
    client: &ForgeClient,
    id: &ChangeId,
    steer: &Steer,
    message: Option<&str>,
    actor: &Actor,
    confirm: bool,
) -> Result<Submitted> {
    let world = lookup::with_open(session, Some(id))?;
    let change = world.change(id)?;
    let Some(review) = &change.progress.review else {
        return Err(Error::refused(format!("{} has no MR to comment on", id.short()))
            .hint(format!(
                "if you may push to main: ringctl {} {} --break-glass REASON",
                steer.verb(),
                id.short()
            ))
            .hint("anyone can stop new steps with `ringctl freeze`"));
    };
    decide(&world, &Request::steer(id, steer), actor, Timestamp::now())?;
    let submitted = Submitted { id: id.clone(), url: Some(review.url.clone()), changed: true };
    if change.is_unmerged() && *steer == Steer::Cancel {
        client.forge.close(review.number)?;
        return Ok(submitted);
    }
    let comment = post(client, review.number, steer, message)?;
    if change.is_unmerged() {
        return Ok(submitted);
    }
    let woken = wake(client);
    if confirm && steer.stops() {
        wait(session, client, woken, &review.url, |world| {
            let now = world.change(id)?;
            if !now.progress.comments.contains(&comment) && now.progress.ended.is_none() {
                return Ok(false);
            }
            let short = id.short();
            match (now.end_state(), steer) {
                (Some(EndState::Cancelled), _) => Ok(true),
                (None, Steer::Pause) if now.progress.paused.is_some() => Ok(true),
                (Some(state), _) => {
                    Err(Error::refused(format!("{short} has ended meanwhile: it is {state}")))
                }
                (None, _) => {
                    let last = now.progress.events.last().and_then(|event| event.reason.clone());
                    Err(Error::refused(format!(
                        "the engine has not obeyed: {}",
                        last.unwrap_or_default()
                    ))
                    .hint(format!("ringctl show {short}")))
                }
            }
        })?;
    }
    Ok(submitted)
}

/// Returns the comment's id. One whose answer was lost is found, and not posted twice.
fn post(client: &ForgeClient, number: u64, steer: &Steer, message: Option<&str>) -> Result<u64> {
    let command = steer.comment();
    // As code, a reason mentions nobody.
    let mut body = if matches!(steer, Steer::Promote(asked) if asked.override_freeze.is_some()) {
        format!("`{}`", command.replace('`', ""))
    } else {
        command
    };
    body.extend(message.map(|message| format!("\n{}", fence("text", message).trim_end())));
    let last = client.forge.comments(number)?.last().map(|comment| comment.id);
    client.forge.comment(number, &body).map(|comment| comment.id).or_else(|error| {
        let comments = client.forge.comments(number).unwrap_or_default();
        let landed =
            comments.iter().find(|comment| Some(comment.id) > last && comment.body.trim() == body);
        landed.map(|comment| comment.id).ok_or(error)
    })
}

/// An engine that cannot be woken comes by itself.
fn wake(client: &ForgeClient) -> bool {
    client.forge.wake_engine(&client.main).unwrap_or(false)
}

/// Returns once the quarantine or the freeze is in effect.
pub fn confirm_stop(
    session: &mut Session,
    client: &ForgeClient,
    id: &ChangeId,
    url: &str,
) -> Result<()> {
    wait(session, client, wake(client), url, |world| {
        let Some(change) = world.find(id)? else { return Ok(false) };
        match change.end_state() {
            Some(EndState::Cancelled) => {
                let why = change.progress.events.last().and_then(|event| event.reason.clone());
                Err(Error::refused(why.unwrap_or_else(|| format!("{} was cancelled", id.short()))))
            }
            state => Ok(state.is_some()),
        }
    })
}

fn wait(
    session: &mut Session,
    client: &ForgeClient,
    woken: bool,
    url: &str,
    done: impl Fn(&World) -> Result<bool>,
) -> Result<()> {
    let two_polls = 2 * session.world().config.engine.interval.std() + Duration::from_secs(10);
    let usual = if woken { two_polls.max(STARTING_A_JOB) } else { two_polls };
    let limit = client.config.confirm_timeout.map_or(usual, |limit| limit.std());
    let start = Instant::now();
    terminal::note(&format!(
        "asked on {url}; waiting for the engine{}",
        if woken { ", whose job was started" } else { "" }
    ));
    loop {
        session.refresh_or_warn();
        if done(session.world())? {
            return Ok(());
        }
        let Some(left) = limit.checked_sub(start.elapsed()) else {
            return Err(Error::refused(format!("not in effect yet: no engine has answered {url}"))
                .hint("the request stands, and the next engine obeys it before it starts anything")
                .hint("`ringctl doctor` says when an engine last ran")
                .hint("if you may push to main, add --break-glass REASON"));
        };
        std::thread::sleep(
            (start.elapsed() / 4)
                .clamp(Duration::from_millis(100), Duration::from_secs(3))
                .min(left),
        );
    }
}
