//! `[app.NAME]`: what differs for one app, and the `apps` key that other sections have.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Config;
use super::check::{Check, When};
use super::name::name;
use super::pattern::Glob;
use super::preview::RenderArgument;
use super::ring::RingName;
use crate::document::Path;

name! {
    /// Something that is deployed on cells and rolls out by itself, as `{app}` names it.
    AppName
}

/// The app of the models and files whose pattern has no `{app}`.
impl Default for AppName {
    fn default() -> Self {
        static DEFAULT: LazyLock<AppName> = LazyLock::new(|| "default".into());
        DEFAULT.clone()
    }
}

impl AppName {
    pub fn is_default(&self) -> bool {
        &**self == "default"
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct App {
    /// Overrides `fleet.deployment_fields`.
    pub deployment_fields: Option<Vec<Path>>,
    /// Overrides `forge.reviewers`.
    pub reviewers: Option<Vec<String>>,
    /// Globs over the cells that run it. Default: the cells that have its model.
    pub cells: Option<Vec<Glob>>,
    /// Overrides `preview.render`. An empty list renders nothing for this app.
    pub render: Option<Vec<RenderArgument>>,
}

/// Globs over the apps that a section is for. Default: all.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Apps(Option<Vec<Glob>>);

impl Apps {
    pub fn has(&self, app: &AppName) -> bool {
        self.0.as_ref().is_none_or(|globs| globs.iter().any(|glob| glob.matches(app)))
    }

    pub fn globs(&self) -> &[Glob] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl Config {
    /// The key of the first `[app.…]` that fits the app and sets it.
    fn for_app<T>(&self, app: &AppName, key: fn(&App) -> &Option<Vec<T>>) -> Option<&[T]> {
        let fitting = self.apps.iter().filter(|(names, _)| names.matches(app));
        fitting.filter_map(|(_, own)| key(own).as_deref()).next()
    }

    pub fn deployment_fields(&self, app: &AppName) -> &[Path] {
        self.for_app(app, |own| &own.deployment_fields).unwrap_or(&self.fleet.deployment_fields)
    }

    pub fn reviewers(&self, app: &AppName) -> Option<&[String]> {
        self.for_app(app, |own| &own.reviewers)
    }

    /// Empty if the app is not rendered.
    pub fn render(&self, app: &AppName) -> &[RenderArgument] {
        self.for_app(app, |own| &own.render).unwrap_or(&self.preview.render)
    }

    /// Every `render` command that the config has.
    pub fn renders(&self) -> impl Iterator<Item = &Vec<RenderArgument>> {
        let own = self.apps.iter().filter_map(|(_, app)| app.render.as_ref());
        own.chain([&self.preview.render]).filter(|command| !command.is_empty())
    }

    /// Whether the cell runs the app, if `cells` says.
    pub fn runs(&self, app: &AppName, cell: &str) -> Option<bool> {
        let globs = self.for_app(app, |own| &own.cells)?;
        Some(globs.iter().any(|glob| glob.matches(cell)))
    }

    pub fn stages_of(&self, app: &AppName) -> impl Iterator<Item = &super::stage::Stage> {
        self.stages.iter().filter(move |stage| stage.apps.has(app))
    }

    pub fn checks_of(
        &self,
        app: &AppName,
        ring: usize,
        when: When,
    ) -> impl Iterator<Item = &Check> {
        let is_here =
            move |rings: &Vec<RingName>| rings.iter().any(|own| self.ring(own) == Ok(ring));
        let checks =
            self.checks.iter().filter(move |check| check.when == when && check.apps.has(app));
        checks.filter(move |check| check.rings.as_ref().is_none_or(is_here))
    }
}
