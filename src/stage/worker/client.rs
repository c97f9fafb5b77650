//! The engine's side: finds a free worker, follows its stream, and never sends an order again
//! while the last one may still be running.

use std::io::{BufRead, BufReader, Read};
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use percent_encoding::percent_decode_str;
use reqwest::blocking::RequestBuilder;

use super::access::{self, SAME_TOKEN};
use super::recall::{await_end, outlasts, wind_down};
use super::{End, Frame, ROUTE, Recall, STREAM, StageOrder};
use crate::config::stage::{Stage, Worker};
use crate::error::{Error, ErrorKind, Result};
use crate::http::Client;
use crate::process::{Cancel, TICK};
use crate::stage::log::Log;
use crate::stage::{JobOutcome, JobSite, Launch, Subject};

/// How long workers may be out of reach. Workers that are only busy get the whole timeout.
const PATIENCE: Duration = Duration::from_secs(120);
const LONGEST_FRAME: u64 = 8 << 20;
const NO_INSTANCE: &str = "no available instance";

/// How one request ended.
enum Exchange {
    Ended(End),
    Busy,
    /// No worker got the order.
    Unreachable(String),
    /// A worker may have got the order, and may still be stopping the stage.
    Broken(String),
    Rejected(Error),
    Cancelled,
}

enum Event {
    Output(Vec<u8>),
    Heartbeat,
    Over(Exchange),
}

pub fn run(
    stage: &Stage,
    worker: &Worker,
    subject: &Subject,
    site: &JobSite,
    launch: &Launch,
    log: &mut Log,
) -> Result<JobOutcome> {
    let recall = Recall { attempt_key: subject.attempt_key.clone() };
    let mut pauses = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(50))
        .with_max_delay(Duration::from_secs(2))
        .with_jitter()
        .without_max_times()
        .build();
    let deadline = Instant::now() + stage.timeout.std();
    let left = || deadline.saturating_duration_since(Instant::now());
    let timed_out = format!("timed out after {}", stage.timeout);
    let mut patience = Patience::default();
    let mut noted = String::new();
    while !site.cancel.is_cancelled() {
        let (timeout, grace) = (left(), stage.grace.std());
        let order =
            StageOrder { stage: stage.name.clone(), subject: subject.clone(), timeout, grace };
        let (client, request) = match access::post(worker, ROUTE) {
            Err(error) if error.kind == ErrorKind::External => {
                return Ok(JobOutcome::Postponed(error));
            }
            made => made?,
        };
        let limit = deadline + wind_down(stage);
        let (exchange, heartbeats) = follow(client, request.json(&order), limit, &site.cancel, log);

        let pause = pauses.next().unwrap_or_default().min(left());
        let is_busy = matches!(exchange, Exchange::Busy);
        let is_lost = matches!(exchange, Exchange::Broken(_) | Exchange::Cancelled);
        let why = match exchange {
            Exchange::Ended(End::Passed) => return Ok(JobOutcome::Passed),
            Exchange::Ended(End::Failed(message)) => return Ok(JobOutcome::failed(message)),
            Exchange::Ended(End::TimedOut) => return Ok(JobOutcome::failed(timed_out)),
            Exchange::Ended(End::CannotFetch(why)) => {
                return Ok(JobOutcome::Postponed(Error::external(why)));
            }
            Exchange::Rejected(error) => return Err(error),
            Exchange::Cancelled => "interrupted".to_owned(),
            Exchange::Busy => "every worker is busy".to_owned(),
            Exchange::Ended(End::GaveUp(why))
            | Exchange::Unreachable(why)
            | Exchange::Broken(why) => why,
        };
        if why != noted {
            log.note(&why);
            noted.clone_from(&why);
        }
        // The first heartbeat comes at once, also from a worker that gives up at once.
        let out_of_patience = patience.is_over(is_busy || heartbeats > 1, Instant::now());
        if is_lost && !await_end(worker, &recall, outlasts(stage, worker, left()), launch.engine) {
            return Ok(JobOutcome::Interrupted);
        }
        if !site.cancel.sleep(pause) {
            break;
        } else if left().is_zero() {
            return Ok(JobOutcome::failed(format!("{timed_out}: {why}")));
        } else if out_of_patience {
            return Ok(JobOutcome::failed(why));
        }
    }
    (launch.on_withdrawn)();
    Ok(JobOutcome::Interrupted)
}

/// Since when no worker has been at work or busy.
#[derive(Default)]
struct Patience(Option<Instant>);

impl Patience {
    fn is_over(&mut self, a_worker_was_there: bool, now: Instant) -> bool {
        self.0.take_if(|_| a_worker_was_there);
        now.duration_since(*self.0.get_or_insert(now)) > PATIENCE
    }
}

/// Also counts the heartbeats. Silence is no reason to hang up before `limit`: a worker that is cut
/// off goes on working.
fn follow(
    client: Client,
    request: RequestBuilder,
    limit: Instant,
    cancel: &Cancel,
    log: &mut Log,
) -> (Exchange, usize) {
    let (sender, events) = mpsc::sync_channel(16);
    // Once nobody listens, the next heartbeat ends this thread, and that hangs up.
    thread::spawn(move || sender.send(Event::Over(exchange(&client, request, &sender))).is_ok());
    let mut heartbeats = 0;
    let exchange = loop {
        match events.recv_timeout(TICK) {
            Ok(Event::Over(exchange)) => break exchange,
            _ if cancel.is_cancelled() => break Exchange::Cancelled,
            Ok(Event::Output(bytes)) => log.write(&bytes),
            Ok(Event::Heartbeat) => heartbeats += 1,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                break Exchange::Broken("lost the worker".into());
            }
        }
        if Instant::now() > limit {
            break Exchange::Broken("the worker did not report an end".into());
        }
    };
    (exchange, heartbeats)
}

/// Cloud Run says so when a request has reached no container, as in a cold start that took too long.
fn has_found_no_instance(response: impl Read) -> bool {
    std::io::read_to_string(response.take(4096)).is_ok_and(|said| said.contains(NO_INSTANCE))
}

fn exchange(client: &Client, request: RequestBuilder, events: &SyncSender<Event>) -> Exchange {
    let mut response = match request.send() {
        Ok(response) => response,
        Err(error) if error.is_builder() => return Exchange::Rejected(client.failure(error)),
        Err(error) if error.is_connect() => {
            return Exchange::Unreachable(client.failure(error).message);
        }
        Err(error) => return Exchange::Broken(client.failure(error).message),
    };
    let answered = format!("the worker's address answered {}", response.status());
    let rejected = |hint| Exchange::Rejected(Error::usage(&answered).hint(hint));
    match response.status().as_u16() {
        200 if response.headers().get("content-type").is_some_and(|kind| kind == STREAM) => {}
        429 => return Exchange::Busy,
        500.. if has_found_no_instance(&mut response) => {
            return Exchange::Unreachable(format!("{answered}: {NO_INSTANCE}"));
        }
        // Most proxies say this both when they found no worker and when they lost one.
        408 | 500.. => return Exchange::Broken(answered),
        401 => return rejected(SAME_TOKEN),
        403 => return rejected("a front end has refused it; on Cloud Run, set `id_token_command`"),
        _ => return rejected("`url` must lead to `ringctl worker`, of the engine's version"),
    }
    let mut stream = BufReader::new(response);
    loop {
        let mut line = Vec::new();
        // A read that fails leaves a line that does not parse.
        let _ = stream.by_ref().take(LONGEST_FRAME).read_until(b'\n', &mut line);
        let event = match serde_json::from_slice(&line) {
            Ok(Frame::End(end)) => return Exchange::Ended(end),
            Ok(Frame::Heartbeat) => Event::Heartbeat,
            Ok(Frame::Output(text)) => Event::Output(percent_decode_str(&text).collect()),
            Err(_) => return Exchange::Broken("the connection to the worker broke".into()),
        };
        if events.send(event).is_err() {
            return Exchange::Cancelled;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_restarts_of_a_long_stage_do_not_use_up_the_patience_and_a_long_absence_does() {
        let (mut patience, start) = (Patience::default(), Instant::now());
        let mut at = |minute: u64, worked| {
            patience.is_over(worked, start + Duration::from_secs(minute * 60))
        };
        assert_eq!([at(10, true), at(11, false), at(20, true), at(21, false)], [false; 4]);
        assert!(at(23, false));
    }
}
