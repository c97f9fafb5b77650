//! Stages that run in `ringctl worker`: what the engine and a worker say to each other.
//!
//! The engine posts an [`Order`]. The answer is a stream of [`Frame`]s, one JSON line each, and the
//! stage lives no longer than that stream. An engine that has lost the stream posts a [`Recall`].

mod access;
pub mod client;
pub mod recall;
pub mod server;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Subject;

const ROUTE: &str = "/v1/stage";
const RECALL_ROUTE: &str = "/v1/recall";
const STREAM: &str = "application/x-ndjson";

/// Names a stage. What that stage runs is for the worker's own config to say.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StageOrder {
    pub stage: String,
    pub subject: Subject,
    /// What is left of the engine's timeout. The worker keeps it too, for when the network fails.
    pub timeout: Duration,
    pub grace: Duration,
}

/// Asks the worker that has this attempt to stop it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recall {
    pub attempt_key: String,
}

/// Nothing of that attempt runs any more.
#[derive(Debug, Serialize, Deserialize)]
struct Recalled {
    stopped: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Frame {
    /// Percent-encoded, since output need not be UTF-8.
    Output(String),
    /// Keeps proxies from closing a quiet stream, and shows the worker when the engine has gone.
    Heartbeat,
    /// The last frame. Nothing of the stage runs any more.
    End(End),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    Passed,
    Failed(String),
    TimedOut,
    /// No fault of the cell's, so another worker may try.
    GaveUp(String),
    /// The worker could not fetch main, so the stage did not begin.
    CannotFetch(String),
}
