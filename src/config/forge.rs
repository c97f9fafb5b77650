//! `[forge]` and `[planner]`: where changes are reviewed, and which merge requests get a preview.

use std::fmt;
use std::num::NonZeroUsize;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use url::Url;

use super::duration::Duration;

const DEFAULT_TOKEN_ENV: &str = "RINGCTL_TOKEN";

/// The forge that reviews changes. Left out, commands commit straight to main.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ForgeConfig {
    pub kind: ForgeKind,
    /// The forge's address, such as https://gitlab.example.com. Default: the remote's host.
    #[serde(default, deserialize_with = "address")]
    #[schemars(with = "Option<String>")]
    pub url: Option<Url>,
    /// The project's path, such as infra/tissue. Default: the remote's path.
    #[serde(default, deserialize_with = "project")]
    pub project: Option<String>,
    /// The variable that holds the token. Default: RINGCTL_TOKEN. If it is unset, GITLAB_TOKEN,
    /// GITHUB_TOKEN or GITEA_TOKEN is read, whichever fits `kind`.
    #[serde(default, deserialize_with = "variable")]
    pub token_env: Option<String>,
    /// Users to ask for a review. One who is not the author is picked for each approval needed.
    #[serde(default, deserialize_with = "logins")]
    pub reviewers: Vec<String>,
    /// How many people with write access, other than the author, must approve. Default: 1.
    #[serde(default = "one", deserialize_with = "at_least_one")]
    pub approvals: NonZeroUsize,
    /// How many must approve the revert of a change that is under way, or whose fields nothing has
    /// written since. With 0, anyone with write access may revert alone. Default: `approvals`.
    pub revert_approvals: Option<usize>,
    /// Authors whose deployments need no approval.
    #[serde(default, deserialize_with = "logins")]
    pub auto_approve: Vec<String>,
    /// The accounts that the engine and the preview job use, if those differ. They then share one
    /// comment. Their approvals never count.
    #[serde(default, deserialize_with = "logins")]
    pub bots: Vec<String>,
    /// Accounts that may steer changes though the forge gives them no role, such as the GitHub App
    /// "release[bot]". Their approvals never count.
    #[serde(default, deserialize_with = "logins")]
    pub trusted_bots: Vec<String>,
    /// How long a stop waits for the engine to confirm it. Default: two of the engine's intervals
    /// and 10s, or at least 3m if the stop has started the engine's CI job.
    pub confirm_timeout: Option<Duration>,
}

impl ForgeConfig {
    /// The variables that the token is read from; the first that is set wins. Another forge's
    /// variable is never among them, so that its token is not sent to this one.
    pub fn token_sources(&self) -> [&str; 2] {
        [self.token_env.as_deref().unwrap_or(DEFAULT_TOKEN_ENV), self.kind.token_env()]
    }

    /// Every variable that may hold the token, to be kept from stages, checks and validators.
    pub fn token_envs(&self) -> Vec<String> {
        let [own, usual] = self.token_sources();
        let mut names = [own, usual, DEFAULT_TOKEN_ENV].map(str::to_owned).to_vec();
        names.sort();
        names.dedup();
        names
    }
}

/// The product that the forge runs. Forgejo counts as gitea.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ForgeKind {
    GitLab,
    GitHub,
    Gitea,
}

impl ForgeKind {
    fn token_env(self) -> &'static str {
        match self {
            Self::GitLab => "GITLAB_TOKEN",
            Self::GitHub => "GITHUB_TOKEN",
            Self::Gitea => "GITEA_TOKEN",
        }
    }
}

impl fmt::Display for ForgeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// Which open merge requests get a preview comment, and when.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PlannerConfig {
    pub strategy: Strategy,
    /// A regular expression that the source branch must match. Default: every branch.
    #[serde(deserialize_with = "pattern")]
    #[schemars(with = "Option<String>")]
    #[serde(skip_serializing)]
    pub branch_pattern: Option<Regex>,
    /// The target branch of the merge requests to preview. Default: the main branch.
    pub base: Option<String>,
    /// The time between polls under --watch. Default: 30s.
    #[serde(deserialize_with = "interval", skip_serializing)]
    pub interval: Duration,
    /// How many merge requests are looked at together. Default: 5.
    #[serde(deserialize_with = "at_least_one")]
    pub concurrency: NonZeroUsize,
}

impl Default for PlannerConfig {
    fn default() -> Self {
        Self {
            strategy: Strategy::Auto,
            branch_pattern: None,
            base: None,
            interval: Duration::from_secs(30),
            concurrency: NonZeroUsize::MIN.saturating_add(4),
        }
    }
}

/// When a merge request is previewed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    /// As soon as it is open. This is the default.
    Auto,
    /// Once it is approved.
    Approved,
    /// Once someone with write access comments `ringctl preview`.
    Manual,
}

fn one() -> NonZeroUsize {
    NonZeroUsize::MIN
}

fn at_least_one<'de, D: Deserializer<'de>>(from: D) -> Result<NonZeroUsize, D::Error> {
    let count = usize::try_from(i64::deserialize(from)?).ok().and_then(NonZeroUsize::new);
    count.ok_or_else(|| de::Error::custom("this must be 1 or more"))
}

fn interval<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    Some(Duration::deserialize(from)?)
        .filter(|interval| !interval.std().is_zero())
        .ok_or_else(|| de::Error::custom("the interval must be longer than zero"))
}

fn address<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Url>, D::Error> {
    match Url::parse(&String::deserialize(from)?) {
        Ok(url) if !url.username().is_empty() || url.password().is_some() => {
            Err(de::Error::custom(
                "the forge's address must hold no credentials; the token goes in RINGCTL_TOKEN",
            ))
        }
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Some(url)),
        _ => Err(de::Error::custom("expected an address such as https://gitlab.example.com")),
    }
}

fn project<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let typed = String::deserialize(from)?;
    let path = typed.trim_matches('/').trim_end_matches(".git");
    if path.contains([':', ' ']) || path.split('/').any(|part| matches!(part, "" | "." | "..")) {
        return Err(de::Error::custom("expected a project's path, such as infra/tissue"));
    }
    Ok(Some(path.to_owned()))
}

fn variable<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let name = String::deserialize(from)?;
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Err(de::Error::custom("expected a variable's name, such as RINGCTL_TOKEN"));
    }
    Ok(Some(name))
}

fn logins<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let typed = Vec::<String>::deserialize(from)?;
    Ok(typed.iter().map(|login| login.trim().trim_start_matches('@').to_owned()).collect())
}

fn pattern<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Regex>, D::Error> {
    Regex::new(&String::deserialize(from)?).map(Some).map_err(de::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_value_is_refused_where_it_stands() {
        for line in [
            r#"url = "gitlab.example.com""#,
            r#"url = "https://me:pw@gitlab.example.com""#,
            r#"project = "https://gitlab.example.com/a/b""#,
            r#"token_env = "$TOKEN""#,
            "approvals = 0",
        ] {
            let text = format!("kind = \"gitlab\"\n{line}\n");
            let error = toml_edit::de::from_str::<ForgeConfig>(&text).unwrap_err();
            assert!(line.ends_with(&text[error.span().unwrap()]), "{line}");
        }
        for line in [r#"branch_pattern = "(""#, "interval = 0", "concurrency = -1"] {
            let error = toml_edit::de::from_str::<PlannerConfig>(line).unwrap_err();
            assert!(line.ends_with(&line[error.span().unwrap()]), "{line}");
        }
    }

    #[test]
    fn another_forges_token_is_never_read() {
        let forge: ForgeConfig = toml_edit::de::from_str(r#"kind = "gitea""#).unwrap();
        assert_eq!(forge.token_sources(), ["RINGCTL_TOKEN", "GITEA_TOKEN"]);
    }
}
