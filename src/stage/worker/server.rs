//! The worker's side: takes orders over HTTP, streams their output, and winds down when told.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use tokio::time::{interval, sleep};
use tokio_stream::StreamExt;
use tokio_stream::wrappers::UnboundedReceiverStream;

use super::{End, Frame, RECALL_ROUTE, ROUTE, Recall, Recalled, STREAM, StageOrder};
use crate::error::{Error, Result};
use crate::http::Secret;
use crate::process::{Cancel, TICK};

const HEARTBEAT: Duration = Duration::from_secs(1);
const LARGEST_ORDER: usize = 64 << 10;
const ENCODED: &AsciiSet = &CONTROLS.add(b'%');

/// Carries out an order until it is cancelled, and hands on a bounded amount of output.
pub type StageRunner = dyn Fn(&StageOrder, &Cancel, &dyn Fn(&[u8])) -> End + Send + Sync;

pub struct Server {
    pub token: Secret,
    /// How many orders run at once.
    pub capacity: usize,
    /// Once cancelled, running stages are stopped, and then the server is.
    pub shutdown: Cancel,
    pub work: Box<StageRunner>,
}

struct Shared {
    server: Server,
    stages: Mutex<RunningStages>,
}

#[derive(Default)]
struct RunningStages {
    /// By cell.
    running: HashMap<String, Running>,
    /// By attempt key: those that were stopped with no engine listening, and when they would have
    /// timed out. Until then, no engine sends one again before it has been told of the stop. So
    /// each is told only once: by the second time, it may be running on another worker.
    untold: HashMap<String, Instant>,
}

struct Running {
    attempt_key: String,
    cancel: Cancel,
    recalled: bool,
}

impl Shared {
    fn stages(&self) -> MutexGuard<'_, RunningStages> {
        self.stages.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Server {
    pub fn serve(self, listener: TcpListener) -> Result<()> {
        let shared = Arc::new(Shared { server: self, stages: Mutex::default() });
        let routes = axum::Router::new()
            .route("/health", get(health))
            .route("/healthz", get(health))
            .route(ROUTE, post(take_order))
            .route(RECALL_ROUTE, post(recall))
            .with_state(Arc::clone(&shared));
        let serve = async {
            listener.set_nonblocking(true)?;
            let listener = tokio::net::TcpListener::from_std(listener)?
                .tap_io(|connection| drop(connection.set_nodelay(true)));
            let serving = axum::serve(listener, routes);
            // An engine that has stopped reading must not keep the worker alive.
            let overdue = async {
                drained(Arc::clone(&shared)).await;
                sleep(HEARTBEAT * 2).await;
            };
            tokio::select! {
                served = serving.with_graceful_shutdown(drained(Arc::clone(&shared))) => served,
                () = overdue => Ok(()),
            }
        };
        (tokio::runtime::Builder::new_current_thread().enable_all().build())
            .and_then(|runtime| runtime.block_on(serve))
            .map_err(|error| Error::external(format!("cannot serve: {error}")))
    }
}

async fn drained(shared: Arc<Shared>) {
    while !(shared.server.shutdown.is_cancelled() && shared.stages().running.is_empty()) {
        sleep(TICK * 4).await;
    }
}

async fn health(State(shared): State<Arc<Shared>>) -> (StatusCode, &'static str) {
    match shared.server.shutdown.is_cancelled() {
        true => (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n"),
        false => (StatusCode::OK, "ok\n"),
    }
}

async fn read<T: DeserializeOwned>(shared: &Shared, request: Request) -> Result<T, Box<Response>> {
    if !is_authorized(request.headers(), &shared.server.token) {
        let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
        return Err((StatusCode::UNAUTHORIZED, challenge).into_response().into());
    }
    let body = to_bytes(request.into_body(), LARGEST_ORDER).await;
    serde_json::from_slice(&body.map_err(|_| StatusCode::PAYLOAD_TOO_LARGE.into_response())?)
        .map_err(|error| (StatusCode::BAD_REQUEST, format!("{error}\n")).into_response().into())
}

/// Answers at once, so that a slow stage cannot make the one answer that counts come too late.
async fn recall(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let Recall { attempt_key } = match read(&shared, request).await {
        Ok(recall) => recall,
        Err(refusal) => return *refusal,
    };
    let mut stages = shared.stages();
    if let Some(running) =
        stages.running.values_mut().find(|running| running.attempt_key == attempt_key)
    {
        running.recalled = true;
        running.cancel.cancel();
        return StatusCode::ACCEPTED.into_response();
    }
    match stages.untold.remove(&attempt_key) {
        Some(until) if Instant::now() < until => {
            axum::Json(Recalled { stopped: attempt_key }).into_response()
        }
        _ => StatusCode::NOT_FOUND.into_response(),
    }
}

async fn take_order(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let order: StageOrder = match read(&shared, request).await {
        Ok(order) => order,
        Err(refusal) => return *refusal,
    };
    let Some(slot) = Slot::take(&shared, &order) else {
        return (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, "1")]).into_response();
    };
    let (frames, stream) = mpsc::unbounded_channel();
    tokio::spawn(attend(order, slot, frames));
    let lines = UnboundedReceiverStream::new(stream)
        .map(|frame| Ok::<_, Infallible>(format!("{}\n", serde_json::json!(frame))));
    let headers = [("content-type", STREAM), ("x-accel-buffering", "no")];
    (headers, Body::from_stream(lines)).into_response()
}

/// Runs the order, and cancels it when the engine hangs up or recalls it, or the worker shuts down.
async fn attend(order: StageOrder, slot: Slot, frames: mpsc::UnboundedSender<Frame>) {
    let shared = Arc::clone(&slot.shared);
    let cancel = slot.cancel.clone();
    let output = frames.clone();
    let mut work = tokio::task::spawn_blocking(move || {
        (shared.server.work)(&order, &cancel, &|bytes| {
            let _ = output.send(Frame::Output(percent_encode(bytes, ENCODED).to_string()));
        })
    });
    let mut heartbeat = interval(HEARTBEAT);
    let mut watch = interval(TICK);
    let end = loop {
        tokio::select! {
            end = &mut work => break end.unwrap_or_else(|error| End::Failed(error.to_string())),
            _ = heartbeat.tick() => drop(frames.send(Frame::Heartbeat)),
            _ = watch.tick() => if frames.is_closed() || slot.shared.server.shutdown.is_cancelled() {
                slot.cancel.cancel();
            },
        }
    };
    // Freed first, so that the engine's next order does not find this worker busy.
    if slot.free(&frames) {
        let _ = frames.send(Frame::End(end));
    }
}

fn is_authorized(headers: &HeaderMap, token: &Secret) -> bool {
    let given = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    given
        .and_then(|value| value.split_once(' '))
        .is_some_and(|(scheme, given)| scheme.eq_ignore_ascii_case("bearer") && token.is(given))
}

/// One of the worker's places, held for one cell.
struct Slot {
    shared: Arc<Shared>,
    cell: String,
    cancel: Cancel,
    times_out: Instant,
}

impl Slot {
    fn take(shared: &Arc<Shared>, order: &StageOrder) -> Option<Self> {
        let (mut stages, now) = (shared.stages(), Instant::now());
        let (cell, attempt_key) = (order.subject.cell.clone(), order.subject.attempt_key.clone());
        if stages.running.len() >= shared.server.capacity
            || shared.server.shutdown.is_cancelled()
            || stages.running.contains_key(&cell)
        {
            return None;
        }
        stages.untold.retain(|key, until| *key != attempt_key && now < *until);
        let cancel = Cancel::default();
        let running = Running { attempt_key, cancel: cancel.clone(), recalled: false };
        stages.running.insert(cell.clone(), running);
        let times_out = now.checked_add(order.timeout).unwrap_or(now);
        Some(Self { shared: Arc::clone(shared), cell, cancel, times_out })
    }

    /// Tells whether the end is still for the stream to report, and not for a recall.
    fn free(self, frames: &mpsc::UnboundedSender<Frame>) -> bool {
        let mut stages = self.shared.stages();
        let Some(own) = stages.running.remove(&self.cell) else { return true };
        let is_lost = own.recalled || frames.is_closed();
        if is_lost {
            stages.untold.insert(own.attempt_key, self.times_out);
        }
        !is_lost
    }
}
