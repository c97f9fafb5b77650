//! HTTP, once: timeouts, bounded retries, rate limits, paging, and tokens that stay where they belong.

mod reply;
mod secret;
#[cfg(test)]
mod tests;
mod transport;

use std::collections::HashMap;
use std::io::Read;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use reqwest::blocking::{Request, RequestBuilder};
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
pub use reqwest::{Method, StatusCode};
use url::{Origin, Url};

use self::reply::UNSTATED_PAUSE;
pub use self::reply::{Refusal, Reply, Throttled};
pub use self::secret::Secret;
pub use self::transport::Distrust;
use self::transport::{root_cause, transport};
use crate::error::{Error, Result};
use crate::process::was_signalled;

const LARGEST_BODY: u64 = 32 << 20;
/// A server that asks for a longer pause gets it, but the call fails instead of sleeping.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const MOST_REDIRECTS: usize = 5;
const MOST_PAGES: usize = 500;
const MOST_CACHED: usize = 2000;

/// Talks to one origin, and follows no redirect or link that leaves it. Making one is cheap:
/// all share their connections. Errors name the origin only, as the rest of a URL can be secret.
pub struct Client {
    transport: reqwest::blocking::Client,
    origin: Origin,
    headers: HeaderMap,
    token: Option<Secret>,
    /// The word before the token.
    scheme: &'static str,
    timeout: Option<Duration>,
    retries: usize,
    /// The pause after a 429 that names none.
    unstated_pause: Option<Duration>,
    throttled_until: Mutex<Option<Instant>>,
    cache: Mutex<HashMap<Url, Reply>>,
}

impl Client {
    /// A client for the origin of `url`, with a timeout of 30 seconds and 3 retries.
    pub fn new(url: &Url) -> Result<Self> {
        Self::trusting(url, None)
    }

    /// The same, with the certificates of this PEM in place of the system's.
    pub fn trusting(url: &Url, authorities: Option<Vec<u8>>) -> Result<Self> {
        Ok(Self {
            transport: transport(url, authorities)?,
            scheme: "Bearer",
            origin: url.origin(),
            headers: HeaderMap::new(),
            token: None,
            timeout: Some(Duration::from_secs(30)),
            retries: 3,
            unstated_pause: None,
            throttled_until: Mutex::default(),
            cache: Mutex::default(),
        })
    }

    pub fn bearer(mut self, token: Option<Secret>) -> Self {
        self.token = token;
        self
    }

    /// `credentials` are from [`Secret::basic`].
    pub fn basic(self, credentials: Secret) -> Self {
        Self { token: Some(credentials), scheme: "Basic", ..self }
    }

    /// Adds a header to every request. `name` is in lower case.
    pub fn header(mut self, name: &'static str, value: &'static str) -> Self {
        self.headers.insert(HeaderName::from_static(name), HeaderValue::from_static(value));
        self
    }

    /// The limit for each try, reply included; `None` for a stream whose caller keeps the time.
    pub fn timeout(mut self, timeout: impl Into<Option<Duration>>) -> Self {
        self.timeout = timeout.into();
        self
    }

    /// For a server that wants a minute of rest whenever it throttles and does not say how long.
    pub fn resting_a_minute(self) -> Self {
        Self { unstated_pause: Some(UNSTATED_PAUSE), ..self }
    }

    pub fn retries(mut self, retries: usize) -> Self {
        self.retries = retries;
        self
    }

    /// Starts a request, to be finished by [`Client::send`]. To stream the reply, call the
    /// builder's own `send` instead, and pass its error through [`Client::failure`].
    pub fn request(&self, method: Method, url: Url) -> RequestBuilder {
        let at_home = url.origin() == self.origin;
        let mut request = self.transport.request(method, url).headers(self.headers.clone());
        if let Some(timeout) = self.timeout {
            request = request.timeout(timeout);
        }
        match &self.token {
            Some(token) if at_home => {
                request.header(header::AUTHORIZATION, format!("{} {}", self.scheme, token.expose()))
            }
            _ => request,
        }
    }

    /// Sends a request, and returns the last reply whatever its status. A POST is sent again only
    /// if the server cannot have acted on it: it was throttled, or there was no connection.
    pub fn send(&self, request: RequestBuilder) -> Result<Reply> {
        let request = request.build().map_err(|error| self.failure(error))?;
        self.retry(&request)
    }

    /// A GET that asks "only if changed" from the second time on, which spends no quota on GitHub.
    pub fn get(&self, url: Url) -> Result<Reply> {
        let known = locked(&self.cache).get(&url).cloned();
        let mut request = self.request(Method::GET, url.clone());
        if let Some(tag) = known.as_ref().and_then(|known| known.header("etag")) {
            request = request.header(header::IF_NONE_MATCH, tag);
        }
        let reply = self.send(request)?;
        if reply.status == StatusCode::NOT_MODIFIED
            && let Some(known) = known
        {
            return Ok(known);
        }
        // A full last page can keep its tag while a next page appears, so it is read afresh.
        if reply.status == StatusCode::OK && reply.header("etag").is_some() && !reply.is_full(&url)
        {
            let mut cache = locked(&self.cache);
            if cache.len() >= MOST_CACHED {
                cache.clear();
            }
            cache.insert(url, reply.clone());
        }
        Ok(reply)
    }

    /// Every item of a list. A short page is not the last one: the list ends where the server
    /// names no next page and counts no more items. `items` also judges each reply's status.
    pub fn pages<T>(&self, first: Url, items: impl Fn(&Reply) -> Result<Vec<T>>) -> Result<Vec<T>> {
        let mut all = Vec::new();
        let mut url = first.clone();
        for page in 1..=MOST_PAGES {
            let reply = self.get(url)?;
            let found = items(&reply)?;
            let was_empty = found.is_empty();
            all.extend(found);
            let counted = reply.header("x-total-count").and_then(|total| total.parse().ok());
            url = first.clone();
            match reply.next_link() {
                // Only the query is taken: behind a proxy, a server links to a name of its own.
                Some(next) => url.set_query(next.query()),
                None if !was_empty && counted.is_some_and(|total: usize| all.len() < total) => {
                    let others = first.query_pairs().filter(|(key, _)| key != "page");
                    let number = (page + 1).to_string();
                    url.query_pairs_mut().clear().extend_pairs(others).append_pair("page", &number);
                }
                None => return Ok(all),
            }
        }
        Err(Error::external(format!("{} sent more than {MOST_PAGES} pages", self.name())))
    }

    /// A transport error in words, without the URL.
    pub fn failure(&self, error: reqwest::Error) -> Error {
        let name = self.name();
        let error = error.without_url();
        if let Some(distrust) = Distrust::behind(&error) {
            let advice = distrust.advice();
            return Error::external(format!("cannot reach {name}: {distrust}"))
                .caused_by(distrust)
                .hint(advice);
        }
        Error::external(if error.is_timeout() {
            format!("{name} did not answer in time")
        } else if error.is_builder() {
            format!("cannot build a request for {name}: {}", root_cause(&error))
        } else {
            format!("cannot reach {name}: {}", root_cause(&error))
        })
    }

    fn name(&self) -> String {
        self.origin.ascii_serialization()
    }

    fn retry(&self, request: &Request) -> Result<Reply> {
        let repeatable = request.method() != Method::POST;
        if let Some(left) = locked(&self.throttled_until).and_then(time_until) {
            return Err(self.throttled(left));
        }
        let mut pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(200))
            .with_jitter()
            .with_max_times(self.retries)
            .build();
        loop {
            let outcome = self.follow(request);
            let asked = outcome.as_ref().ok().and_then(|reply| {
                reply.pause_asked().or(self.unstated_pause.filter(|_| reply.is_throttled()))
            });
            let again = match &outcome {
                Ok(reply) => reply.is_throttled() || repeatable && reply.is_passing_fault(),
                Err(Fault::Transport(error)) => repeatable || error.is_connect(),
                Err(Fault::Final(_)) => false,
            };
            if again && let Some(long) = asked.filter(|asked| *asked > LONGEST_PAUSE) {
                *locked(&self.throttled_until) = Instant::now().checked_add(long);
                return Err(self.throttled(long));
            }
            match pauses.next().filter(|_| again && !was_signalled()) {
                Some(pause) => std::thread::sleep(pause.max(asked.unwrap_or_default())),
                None => {
                    return outcome.map_err(|fault| match fault {
                        Fault::Transport(error) => self.failure(error),
                        Fault::Final(error) => error,
                    });
                }
            }
        }
    }

    fn throttled(&self, left: Duration) -> Error {
        let seconds = left.as_secs().saturating_add(1);
        Error::external(format!("{} is rate limiting; it asks for {seconds}s of rest", self.name()))
            .caused_by(Throttled { pause: Some(left) })
    }

    /// One try. A redirect that would turn a write into a read is returned, not followed.
    fn follow(&self, request: &Request) -> Result<Reply, Fault> {
        let fatal = |what: &str| Fault::Final(Error::external(format!("{} {what}", self.name())));
        let mut url = request.url().clone();
        for redirects in 0..=MOST_REDIRECTS {
            let mut copy = request.try_clone().ok_or_else(|| fatal("cannot be sent a stream"))?;
            *copy.url_mut() = url.clone();
            let response = self.transport.execute(copy).map_err(Fault::Transport)?;
            let status = response.status();
            let headers = response.headers().clone();
            let mut body = Vec::new();
            if let Err(error) = response.take(LARGEST_BODY + 1).read_to_end(&mut body) {
                return Err(match error.downcast::<reqwest::Error>() {
                    Ok(error) => Fault::Transport(error),
                    Err(error) => fatal(&format!("broke off its answer: {}", root_cause(&error))),
                });
            }
            if body.len() as u64 > LARGEST_BODY {
                return Err(fatal(&format!("answered with more than {} MiB", LARGEST_BODY >> 20)));
            }
            let mut reply = Reply::new(self.name(), status, headers, body, self.token.clone());
            reply.redirected = redirects > 0;
            let keeps_method =
                request.method() == Method::GET || matches!(status.as_u16(), 307 | 308);
            match reply.header("location").and_then(|next| url.join(next).ok()) {
                Some(next)
                    if status.is_redirection() && keeps_method && next.origin() == self.origin =>
                {
                    url = next;
                }
                _ => return Ok(reply),
            }
        }
        Err(fatal("redirects in a circle"))
    }
}

enum Fault {
    Transport(reqwest::Error),
    Final(Error),
}

fn time_until(instant: Instant) -> Option<Duration> {
    instant.checked_duration_since(Instant::now())
}

fn locked<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
