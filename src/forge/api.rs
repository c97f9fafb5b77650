//! A forge's JSON API: its URLs, its calls, and errors that say which call failed.

use std::cell::Cell;
use std::fmt::Display;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use super::dialect::Dialect;
use super::markdown;
use super::pipelines::Started;
use super::write_budget::{Urgency, WriteBudget};
use crate::config::forge::{ForgeConfig, ForgeKind};
use crate::error::{Error, Result};
use crate::http::{Client, Method, Reply, Secret, StatusCode, Throttled};

/// One resource of the API. Users' text enters a URL only through [`Api::name`] and [`Api::query`].
#[derive(Clone)]
pub struct Api {
    session: Arc<Session>,
    url: Url,
    /// Of a write to it. `None` for a query that is only sent as one.
    urgency: Option<Urgency>,
}

struct Session {
    client: Client,
    root: Url,
    kind: ForgeKind,
    dialect: &'static Dialect,
    token: Secret,
    token_env: String,
    writes: WriteBudget,
}

impl Session {
    fn new(
        root: Url,
        kind: ForgeKind,
        dialect: &'static Dialect,
        token: Secret,
        token_env: String,
    ) -> Result<Arc<Self>> {
        let client = Client::new(&root)?.bearer(Some(token.clone()));
        let client =
            dialect.headers.iter().fold(client, |client, (name, value)| client.header(name, value));
        let client = if dialect.wants_a_minutes_rest { client.resting_a_minute() } else { client };
        let writes = WriteBudget::new(dialect.write_limits);
        Ok(Arc::new(Self { client, root, kind, dialect, token, token_env, writes }))
    }
}

impl Api {
    pub fn new(
        config: &ForgeConfig,
        dialect: &'static Dialect,
        url: Url,
        token: Secret,
    ) -> Result<Self> {
        let sources = config.token_sources();
        let token_env = sources.into_iter().find(|name| Secret::from_env(name).is_some());
        let token_env = token_env.unwrap_or(sources[0]).to_owned();
        let session = Session::new(url.clone(), config.kind, dialect, token, token_env)?;
        Ok(Self { session, url, urgency: Some(Urgency::Now) })
    }

    /// The same resource, for a write that is put off when the forge's limits are near.
    pub fn when_there_is_room(self) -> Self {
        Self { urgency: Some(Urgency::CanWait), ..self }
    }

    /// The same resource, read with no memory of earlier replies.
    pub fn uncached(self) -> Result<Self> {
        let Session { root, kind, dialect, token, token_env, .. } = &*self.session;
        let session = Session::new(root.clone(), *kind, dialect, token.clone(), token_env.clone())?;
        Ok(Self { session, ..self })
    }

    /// The `data` of a GraphQL query, whose address is beside the API's: `/api/v4`, `/api/graphql`.
    pub fn graphql(&self, query: &str, variables: Value) -> Result<Value> {
        let mut api = Self { url: self.session.root.clone(), urgency: None, ..self.clone() };
        if let Ok(mut path) = api.url.path_segments_mut() {
            path.pop().push("graphql");
        }
        let reply = api.write(Method::POST, &json!({ "query": query, "variables": variables }))?;
        let mut body: Value = reply.json()?;
        match (body["errors"].get(0).is_some(), body.get_mut("data")) {
            (false, Some(data)) => Ok(data.take()),
            _ => Err(reply.error().context(format!("{} GraphQL query", self.session.kind))),
        }
    }

    /// Goes down a path such as `pulls/7/merge`.
    pub fn at(&self, path: impl Display) -> Self {
        path.to_string().split('/').fold(self.clone(), |api, segment| api.name(segment))
    }

    /// Goes down one segment, whatever characters it holds.
    pub fn name(&self, segment: &str) -> Self {
        let mut api = self.clone();
        if let Ok(mut path) = api.url.path_segments_mut() {
            path.pop_if_empty().push(segment);
        }
        api
    }

    pub fn query(mut self, key: &str, value: impl Display) -> Self {
        self.url.query_pairs_mut().append_pair(key, &value.to_string());
        self
    }

    pub fn read(&self) -> Result<Reply> {
        self.session.client.get(self.url.clone())
    }

    pub fn get<T: DeserializeOwned>(&self) -> Result<T> {
        self.accept(self.read()?)?.json()
    }

    /// `None` for a 404.
    pub fn find<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        self.unless(&[StatusCode::NOT_FOUND])
    }

    /// `None` if it is not there, or not for this token to see.
    pub fn peek<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        self.unless(&[StatusCode::NOT_FOUND, StatusCode::FORBIDDEN])
    }

    /// `None` for a reply with one of these statuses.
    pub fn unless<T: DeserializeOwned>(&self, absent: &[StatusCode]) -> Result<Option<T>> {
        let reply = self.read()?;
        if absent.contains(&reply.status) && !reply.is_throttled() {
            return Ok(None);
        }
        self.accept(reply)?.json().map(Some)
    }

    /// Every page of a list, which Gitea may give as `null` when it is empty.
    pub fn list<T: DeserializeOwned>(self) -> Result<Vec<T>> {
        self.pages(None, &[], |_| true).map(Option::unwrap_or_default)
    }

    /// Every page of a list that comes wrapped in an object, under `key`.
    pub fn list_under<T: DeserializeOwned>(self, key: &str) -> Result<Vec<T>> {
        self.pages(Some(key), &[], |_| true).map(Option::unwrap_or_default)
    }

    /// The start of a sorted list of Gitea's, which ends at the first page that has nothing wanted.
    pub fn list_while<T: DeserializeOwned>(self, wanted: impl Fn(&T) -> bool) -> Result<Vec<T>> {
        self.pages(None, &[], wanted).map(Option::unwrap_or_default)
    }

    /// A list, bare or under `key`. `None` if it is not there, or not for this token to see.
    pub fn peek_list<T: DeserializeOwned>(self, key: Option<&str>) -> Result<Option<Vec<T>>> {
        self.pages(key, &[StatusCode::NOT_FOUND, StatusCode::FORBIDDEN], |_| true)
    }

    fn pages<T: DeserializeOwned>(
        self,
        key: Option<&str>,
        absent: &[StatusCode],
        wanted: impl Fn(&T) -> bool,
    ) -> Result<Option<Vec<T>>> {
        let first_page = self.session.dialect.first_page.iter();
        let api = first_page.fold(self.clone(), |api, (name, value)| api.query(name, value));
        let is_absent = Cell::new(false);
        let all = api.session.client.pages(api.url.clone(), |reply| {
            if absent.contains(&reply.status) && !reply.is_throttled() {
                is_absent.set(true);
                return Ok(Vec::new());
            }
            let reply = api.accept(reply.clone())?;
            let Some(key) = key else {
                let items = reply.json::<Option<Vec<T>>>()?.into_iter().flatten();
                return Ok(items.take_while(&wanted).collect());
            };
            let items = reply.json::<Value>()?.get_mut(key).map(Value::take).unwrap_or_default();
            serde_json::from_value(items)
                .map_err(|error| Error::external(format!("unexpected `{key}` in a reply: {error}")))
        })?;
        Ok((!is_absent.get()).then_some(all))
    }

    /// Writes, and returns the reply whatever its status.
    pub fn send(&self, method: Method, body: &Value) -> Result<Reply> {
        let Session { client, writes, .. } = &*self.session;
        self.urgency.map_or(Ok(()), |urgency| writes.spend(urgency, std::time::Instant::now()))?;
        client.send(client.request(method, self.url.clone()).json(body))
    }

    pub fn write(&self, method: Method, body: &Value) -> Result<Reply> {
        self.accept(self.send(method, body)?)
    }

    /// Writes, and returns false if the forge turns it down with one of `refusals`.
    pub fn offer(&self, method: Method, body: &Value, refusals: &[u16]) -> Result<bool> {
        let reply = self.send(method, body)?;
        if refusals.contains(&reply.status.as_u16()) && !reply.is_throttled() {
            return Ok(false);
        }
        self.accept(reply).map(|_| true)
    }

    /// What the answer to starting a pipeline means. Only a 4xx or a rate limit shows that none was started.
    pub fn started(&self, answer: Result<Reply>, id_key: &str) -> Result<Started> {
        Ok(match answer {
            Err(error) if error.source_as::<Throttled>().is_some() => return Err(error),
            Err(error) => Started::Unnamed(Some(error)),
            Ok(reply) if reply.status.is_server_error() => Started::Unnamed(Some(reply.error())),
            Ok(reply) => {
                let body = self.accept(reply)?.json::<Value>().unwrap_or_default();
                body.get(id_key)
                    .and_then(Value::as_u64)
                    .map_or(Started::Unnamed(None), Started::Run)
            }
        })
    }

    /// Markdown as it may be sent: without the token, and with no line that could be a command.
    pub fn outgoing(&self, text: &str) -> String {
        markdown::without_quick_actions(&self.session.token.redact(text))
    }

    /// The reply if it is a success.
    pub fn accept(&self, reply: Reply) -> Result<Reply> {
        if reply.status.is_success() {
            return Ok(reply);
        }
        let Session { kind, token_env, .. } = &*self.session;
        let error = reply.error().context(format!("{kind} call {}", self.url.path()));
        Err(match reply.status.as_u16() {
            401 => error.hint(format!("the token in {token_env} is wrong or has expired")),
            403 if !reply.is_throttled() => {
                error.hint(format!("the token in {token_env} lacks a scope or a role for this"))
            }
            404 => error.hint(format!(
                "check `url` and `project` under [forge], and that {token_env} can see the project"
            )),
            _ => error,
        })
    }
}
