//! Every section of ringctl.toml, as plain data.

pub mod app;
pub mod check;
pub mod compare;
pub mod condition;
pub mod duration;
pub mod fleet;
pub mod forge;
pub mod name;
pub mod notify;
mod parse;
pub mod pattern;
pub mod preview;
pub mod ring;
pub mod schema;
pub mod stage;
mod table;
pub mod template;
pub mod window;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::Deserialize;

use self::app::App;
pub use self::app::AppName;
use self::check::{Check, CheckTime};
use self::duration::Duration;
pub use self::fleet::Tier;
use self::pattern::RepoPath;
use self::preview::RenderArgument;
pub use self::ring::RingName;
use crate::document::{Document, Format, Path};
use crate::error::{Error, Result};

/// The version of ringctl.toml that this program reads.
pub const FORMAT: u32 = 1;

/// ringctl.toml. Paths in it start at the repository's root.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The version of this file's format.
    #[schemars(range(min = 1, max = 1))]
    pub format: u32,
    pub fleet: fleet::FleetConfig,
    /// By an app's name, or a glob over names. For each key, the first that fits and sets it wins.
    #[serde(default, rename = "app", deserialize_with = "fleet::by_glob")]
    #[schemars(with = "BTreeMap<String, app::App>")]
    pub apps: Vec<(pattern::Glob, app::App)>,
    #[serde(default)]
    pub git: GitConfig,
    /// Rings roll out in the order written.
    #[serde(rename = "ring")]
    pub rings: Vec<ring::Ring>,
    #[serde(default)]
    pub validate: ValidateConfig,
    #[serde(default)]
    pub preview: preview::PreviewConfig,
    #[serde(default)]
    pub engine: EngineConfig,
    /// Run in this order for each cell.
    #[serde(default, rename = "stage")]
    pub stages: Vec<stage::Stage>,
    /// Each cell must pass them all.
    #[serde(default, rename = "check")]
    pub checks: Vec<check::Check>,
    #[serde(default, rename = "window")]
    pub windows: Vec<window::Window>,
    /// Left out, there is no review and commands commit straight to main.
    pub forge: Option<forge::ForgeConfig>,
    #[serde(default)]
    pub planner: forge::PlannerConfig,
    #[serde(default)]
    pub notify: Vec<notify::Notify>,
    /// Where this was read from, from the repository's root.
    #[serde(skip)]
    pub file: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GitConfig {
    /// Left out: the remote's HEAD, else main, else master.
    pub branch: Option<String>,
    /// Left out: origin, or the only remote.
    pub remote: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ValidateConfig {
    /// A JSON Schema for every model, written in JSON or YAML.
    pub schema: Option<RepoPath>,
    /// URL prefixes and the folders that hold their schemas, for `$schema` and `$ref`.
    pub schema_urls: BTreeMap<String, String>,
    /// Argument lists. The edited models are appended as file arguments.
    pub commands: Vec<Vec<String>>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct EngineConfig {
    /// How many cells of a ring are reconciled at once.
    pub parallel: NonZeroUsize,
    /// Of the deployments that are ready for a ring, run only the newest.
    pub skip_superseded: bool,
    /// How often main is polled.
    pub interval: Duration,
    /// How long another engine's lease must stand still before this one takes over.
    pub lease: Duration,
}

impl Default for EngineConfig {
    fn default() -> Self {
        Self {
            parallel: NonZeroUsize::MIN.saturating_add(7),
            skip_superseded: false,
            interval: Duration::from_secs(30),
            lease: Duration::from_secs(60),
        }
    }
}

impl Config {
    /// The position of the ring that has, or had, this name: 0 is the innermost.
    pub fn ring(&self, name: &str) -> Result<usize> {
        self.rings.iter().position(|ring| ring.names().any(|other| &**other == name)).ok_or_else(
            || {
                let names: Vec<&str> = self.rings.iter().map(|ring| &*ring.name).collect();
                Error::usage(format!("no ring `{name}`"))
                    .suggest(name, &names)
                    .hint(format!("the rings are {}", names.join(", ")))
            },
        )
    }

    /// Like [`Config::ring`], where `all` means the outermost.
    pub fn ring_or_all(&self, name: &str) -> Result<usize> {
        if name == "all" { Ok(self.rings.len() - 1) } else { self.ring(name) }
    }

    pub fn ring_name(&self, ring: usize) -> &RingName {
        &self.rings[ring].name
    }

    pub fn parallel(&self, ring: usize) -> usize {
        self.rings[ring].parallel.unwrap_or(self.engine.parallel).get()
    }

    pub fn skip_superseded(&self, ring: usize) -> bool {
        self.rings[ring].skip_superseded.unwrap_or(self.engine.skip_superseded)
    }

    /// The format of a file of the fleet: by `fleet.formats`, or else by its name's ending.
    pub fn format_of(&self, path: &str) -> Option<Format> {
        let named = self.fleet.formats.iter().find(|(glob, _)| glob.takes_in(path));
        named.map(|(_, format)| *format).or_else(|| Format::of(path))
    }

    pub fn parse_file(&self, path: &str, bytes: &[u8]) -> Result<Document> {
        Document::parse_as(path, self.format_of(path), bytes)
    }

    /// Whether a cell reads other shared files in another ring.
    pub fn has_shared_files_by_ring(&self) -> bool {
        self.rings.iter().any(|ring| !ring.shared.is_empty())
            || self.fleet.shared.iter().any(|shared| shared.0.has(pattern::Placeholder::Ring))
    }

    pub fn state_dir(&self) -> &str {
        &self.fleet.state_dir.0
    }

    /// The environment variables that no stage, check or validator may see.
    pub fn secret_envs(&self) -> Vec<String> {
        let forge = self.forge.iter().flat_map(forge::ForgeConfig::token_envs);
        let stages = self.stages.iter().flat_map(stage::Stage::secret_envs);
        let hooks = self.notify.iter().map(|notify| notify.url_env.clone());
        let checks = self.checks.iter().flat_map(check::Check::secret_envs);
        let own = [
            "RINGCTL_TOKEN",
            "RINGCTL_PREVIEW_TOKEN",
            stage::WORKER_TOKEN_ENV,
            SERVE_TOKEN_ENV,
            WEBHOOK_SECRET_ENV,
        ]
        .map(str::to_owned);
        forge.chain(stages).chain(checks).chain(hooks).chain(own).collect()
    }
}

pub const SERVE_TOKEN_ENV: &str = "RINGCTL_SERVE_TOKEN";
pub const WEBHOOK_SECRET_ENV: &str = "RINGCTL_WEBHOOK_SECRET";

/// The error for a file that a later release wrote.
pub fn newer_format(file: &str, format: u64, newest: u32) -> Error {
    Error::usage(format!(
        "{file} has format {format}, and this ringctl reads up to format {newest}"
    ))
    .hint("upgrade ringctl")
}

impl Config {
    /// The key of the first `[app.…]` that fits the app and sets it.
    fn for_app<T>(&self, app: &AppName, key: fn(&App) -> &Option<Vec<T>>) -> Option<&[T]> {
        let fitting = self.apps.iter().filter(|(names, _)| names.matches(app));
        fitting.filter_map(|(_, other)| key(other).as_deref()).next()
    }

    pub fn deployment_fields(&self, app: &AppName) -> &[Path] {
        self.for_app(app, |other| &other.deployment_fields).unwrap_or(&self.fleet.deployment_fields)
    }

    pub fn reviewers(&self, app: &AppName) -> Option<&[String]> {
        self.for_app(app, |other| &other.reviewers)
    }

    /// Empty if the app is not rendered.
    pub fn render(&self, app: &AppName) -> &[RenderArgument] {
        self.for_app(app, |other| &other.render).unwrap_or(&self.preview.render)
    }

    /// Every `render` command that the config has.
    pub fn renders(&self) -> impl Iterator<Item = &Vec<RenderArgument>> {
        let own = self.apps.iter().filter_map(|(_, app)| app.render.as_ref());
        own.chain([&self.preview.render]).filter(|command| !command.is_empty())
    }

    /// Whether the cell runs the app, if `cells` says.
    pub fn runs(&self, app: &AppName, cell: &str) -> Option<bool> {
        let globs = self.for_app(app, |other| &other.cells)?;
        Some(globs.iter().any(|glob| glob.matches(cell)))
    }

    pub fn stages_of(&self, app: &AppName) -> impl Iterator<Item = &crate::config::stage::Stage> {
        self.stages.iter().filter(move |stage| stage.apps.has(app))
    }

    pub fn checks_of(
        &self,
        app: &AppName,
        ring: usize,
        when: CheckTime,
    ) -> impl Iterator<Item = &Check> {
        let is_here =
            move |rings: &Vec<RingName>| rings.iter().any(|name| self.ring(name) == Ok(ring));
        let checks =
            self.checks.iter().filter(move |check| check.when == when && check.apps.has(app));
        checks.filter(move |check| check.rings.as_ref().is_none_or(is_here))
    }
}
