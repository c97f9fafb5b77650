//! `[[check]]`: a health test, where it gets its data, and what that data must say.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::app::AppFilter;
use super::compare::Compare;
use super::condition::{Condition, Expected};
use super::duration::Duration;
use super::ring::RingName;
use super::table;
use super::template::{Template, TemplatePart};
use crate::error::{Error, Result};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, JsonSchema)]
#[schemars(with = "CheckTable")]
pub struct Check {
    pub name: String,
    pub apps: AppFilter,
    pub when: CheckTime,
    pub rings: Option<Vec<RingName>>,
    pub delay: Duration,
    pub interval: Duration,
    pub pass_after: NonZeroU32,
    pub fail_after: NonZeroU32,
    /// Left out, a custom resource's definition may set it.
    pub timeout: Option<Duration>,
    pub source: CheckSource,
    pub success_conditions: Vec<Condition>,
    pub failure_conditions: Vec<Condition>,
    pub login: Option<Login>,
    pub ca_file: Option<PathBuf>,
    pub headers: BTreeMap<String, Template>,
}

/// The environment variables that hold what a check logs in with.
#[derive(Clone, Debug)]
pub enum Login {
    Bearer { token: String },
    Basic { username: String, password: String },
}

/// When a check is asked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CheckTime {
    /// A gate: the step does not start until it passes.
    Before,
    /// After the cell's stages, and through waits and soak.
    #[default]
    After,
}

#[derive(Clone, Debug)]
pub enum CheckSource {
    Command(Vec<Template>),
    Url(Template),
    Prometheus(Prometheus),
    Kubernetes(Kubernetes),
}

/// An instant query. Its values must be within bounds, or move as those of untouched cells do.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prometheus {
    /// The server's address, without /api/v1.
    pub url: Template,
    /// PromQL.
    pub query: Template,
    /// The lowest healthy value.
    pub min: Option<f64>,
    /// The highest healthy value.
    pub max: Option<f64>,
    /// How many series the answer must have. Default: one or more.
    pub series: Option<NonZeroUsize>,
    pub compare: Option<Compare>,
}

/// One object, read with kubectl.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Kubernetes {
    /// Its type, as kubectl takes it, such as tenants.example.com.
    #[serde(alias = "kind")]
    pub resource: Template,
    /// Its name. Default: the cell's.
    pub name: Option<Template>,
    /// Default: the context's namespace.
    pub namespace: Option<Template>,
    /// Default: the current context.
    pub context: Option<Template>,
    /// Default: kubectl's own.
    pub kubeconfig: Option<Template>,
    /// True adds the rules of a kind that ringctl knows, or else: pass on Ready, and fail on Failed.
    #[serde(default)]
    pub conditions: bool,
    /// False is for kinds that have no status.observedGeneration. Default: true.
    pub observed_generation: Option<bool>,
}

/// A health test. It has one of `command`, `url`, `prometheus` and `kubernetes`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Check")]
struct CheckTable {
    /// Shown in progress and failures.
    name: String,
    #[serde(default)]
    apps: AppFilter,
    #[serde(default)]
    when: CheckTime,
    /// The rings that it is for. Default: all.
    rings: Option<Vec<RingName>>,
    /// How long to wait after the cell's stages, before the first look. Default: 0.
    delay: Option<Duration>,
    /// The time between two looks. Default: 10s.
    interval: Option<Duration>,
    /// How many good looks in a row pass the cell. Default: 1.
    pass_after: Option<NonZeroU32>,
    /// How many bad looks in a row fail the cell. Default: 1.
    fail_after: Option<NonZeroU32>,
    /// How long a cell may take to become healthy. Default: 5m.
    timeout: Option<Duration>,
    /// A program and its arguments. It must exit 0; conditions read its stdout as JSON.
    command: Option<Vec<Template>>,
    /// An address to GET. It must answer 2xx; conditions read the body as JSON.
    url: Option<Template>,
    prometheus: Option<Prometheus>,
    kubernetes: Option<Kubernetes>,
    /// All of these must hold for the cell to pass.
    #[serde(default, alias = "success_queries")]
    success_conditions: Vec<Condition>,
    /// Any of these makes a look bad.
    #[serde(default, alias = "failure_queries")]
    failure_conditions: Vec<Condition>,
    /// The environment variable that holds a bearer token, for `url` and `prometheus`.
    token_env: Option<String>,
    /// The environment variable that holds the user's name for basic authentication.
    username_env: Option<String>,
    /// The environment variable that holds that user's password.
    password_env: Option<String>,
    /// The server's CA certificates, as PEM: a path in the repository, or an absolute one.
    ca_file: Option<PathBuf>,
    /// Request headers, for `url` and `prometheus`.
    #[serde(default)]
    headers: BTreeMap<String, Template>,
}

impl Check {
    /// The environment variables whose values must reach no output.
    pub fn secret_envs(&self) -> Vec<String> {
        match &self.login {
            Some(Login::Bearer { token: name } | Login::Basic { password: name, .. }) => {
                vec![name.clone()]
            }
            None => Vec::new(),
        }
    }

    /// Its query and its margins, if it compares.
    pub fn comparison(&self) -> Option<(&Prometheus, Compare)> {
        let CheckSource::Prometheus(source) = &self.source else { return None };
        Some((source, source.compare?))
    }

    /// False if a cell that still runs what it ran before a change would surely pass too. A command
    /// is told the model and the commit, and may do anything with them.
    pub fn may_tell_new_from_old(&self) -> bool {
        let mut conditions = self.success_conditions.iter().chain(&self.failure_conditions);
        let by_a_condition = conditions.any(|condition| {
            condition.path.follows_changes()
                || matches!(&condition.value, Expected::Text(value) if value.follows_changes())
        });
        by_a_condition
            || match &self.source {
                CheckSource::Command(_) => true,
                CheckSource::Url(url) => url.follows_changes(),
                CheckSource::Prometheus(source) => source.query.follows_changes(),
                CheckSource::Kubernetes(source) => {
                    let has_its_rules = source.conditions || self.success_conditions.is_empty();
                    (has_its_rules && source.has_a_revision())
                        || source.name.as_ref().is_some_and(Template::follows_changes)
                }
            }
    }

    pub fn is_gate(&self) -> bool {
        self.when == CheckTime::Before
    }

    /// What a failure calls it.
    pub fn label(&self) -> String {
        format!("check {}", self.name)
    }

    pub fn has_conditions(&self) -> bool {
        !self.success_conditions.is_empty() || !self.failure_conditions.is_empty()
    }

    fn from_table(table: CheckTable) -> Result<Self> {
        let source = match (table.command, table.url, table.prometheus, table.kubernetes) {
            (Some(command), None, None, None) => CheckSource::Command(command),
            (None, Some(url), None, None) => CheckSource::Url(url),
            (None, None, Some(prometheus), None) => CheckSource::Prometheus(prometheus),
            (None, None, None, Some(kubernetes)) => CheckSource::Kubernetes(kubernetes),
            _ => {
                return Err(Error::usage(format!(
                    "check `{}` needs exactly one of `command`, `url`, `prometheus` and `kubernetes`",
                    table.name
                )));
            }
        };
        let login = match (table.token_env, table.username_env, table.password_env) {
            (None, None, None) => None,
            (Some(token), None, None) => Some(Login::Bearer { token }),
            (None, Some(username), Some(password)) => Some(Login::Basic { username, password }),
            _ => {
                return Err(Error::usage(format!(
                    "check `{}` needs either `token_env`, or both `username_env` and `password_env`",
                    table.name
                )));
            }
        };
        let check = Self {
            name: table.name,
            apps: table.apps,
            when: table.when,
            rings: table.rings,
            interval: table.interval.unwrap_or(Duration::from_secs(10)),
            delay: table.delay.unwrap_or(Duration::from_secs(0)),
            pass_after: table.pass_after.unwrap_or(NonZeroU32::MIN),
            fail_after: table.fail_after.unwrap_or(NonZeroU32::MIN),
            timeout: table.timeout,
            source,
            success_conditions: table.success_conditions,
            failure_conditions: table.failure_conditions,
            login,
            ca_file: table.ca_file,
            headers: table.headers,
        };
        match check.problem() {
            Some(problem) => Err(Error::usage(format!("check `{}` {problem}", check.name))),
            None => Ok(check),
        }
    }

    fn problem(&self) -> Option<&'static str> {
        let is_token = |name: &String| {
            !name.is_empty()
                && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
        };
        let sends_headers =
            self.login.is_some() || self.ca_file.is_some() || !self.headers.is_empty();
        Some(match &self.source {
            _ if self.name.trim().is_empty() => "needs a name",
            _ if self.interval.std().is_zero() => "needs an interval above zero",
            _ if !self.headers.keys().all(is_token) => "has a header with an invalid name",
            CheckSource::Command(argv)
                if argv.first().is_none_or(|first| first.parts().is_empty()) =>
            {
                "has an empty command"
            }
            CheckSource::Command(_) | CheckSource::Kubernetes(_) if sends_headers => {
                "sends no request, so `token_env`, `password_env`, `ca_file` and `headers` do not apply"
            }
            CheckSource::Url(url) | CheckSource::Prometheus(Prometheus { url, .. })
                if !is_http(url) =>
            {
                "needs a URL that starts with http:// or https://"
            }
            CheckSource::Prometheus(_) if self.has_conditions() => {
                "is judged by `min`, `max` and `compare`, not by conditions"
            }
            CheckSource::Prometheus(Prometheus { min: None, max: None, compare: None, .. }) => {
                "needs a bound: `min`, `max` or both; or else `compare`"
            }
            CheckSource::Prometheus(Prometheus { min, max, .. })
                if !(f64::NEG_INFINITY..=max.unwrap_or(f64::INFINITY))
                    .contains(&min.unwrap_or(f64::NEG_INFINITY)) =>
            {
                "has bounds that no value is within"
            }
            CheckSource::Prometheus(Prometheus { compare: Some(_), .. }) if self.is_gate() => {
                "is a gate, and before a step there is nothing to `compare`"
            }
            CheckSource::Prometheus(Prometheus { compare: Some(compare), series, .. }) => {
                match series {
                    Some(series) if series.get() > 1 => {
                        "can `compare` only one series for each cell"
                    }
                    _ => compare.problem()?,
                }
            }
            _ => return None,
        })
    }
}

impl Kubernetes {
    /// Whether `resource` is a name of Argo CD's Application or of Flux's Kustomization.
    fn has_a_revision(&self) -> bool {
        let resource = self.resource.to_string().to_lowercase();
        let name = resource.split('.').next().unwrap_or_default();
        ["app", "apps", "application", "applications", "ks", "kustomization", "kustomizations"]
            .contains(&name)
    }
}

/// A URL that starts with a variable is checked once that is filled in.
fn is_http(url: &Template) -> bool {
    matches!(url.parts().first(), Some(TemplatePart::Variable(_)))
        || ["1", "name"].into_iter().any(|filler| {
            url::Url::parse(&url.sample(filler))
                .is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
        })
}

impl<'de> Deserialize<'de> for Check {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        table::checked(deserializer, Self::from_table)
    }
}
