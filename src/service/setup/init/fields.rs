//! Guesses what the models' fields mean: which one is deployed, and which one names the ring.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::Value;

use crate::config::Tier;
use crate::document::{Document, Path};

/// The default of `deployment_fields`, and so no guess.
pub const USUAL_DEPLOYMENT_FIELD: &str = "prerelease_version";
/// Fields that usually hold what a cell runs. The first that a model has is taken for its own.
const DEPLOYED: [&str; 15] = [
    USUAL_DEPLOYMENT_FIELD,
    "image.tag",
    "image_tag",
    "imageTag",
    "global.image.tag",
    "images",
    "spec.values.image.tag",
    "spec.chart.spec.version",
    "spec.source.targetRevision",
    "inputs.image_tag",
    "app_version",
    "appVersion",
    "version",
    "image",
    "tag",
];
const RING: [&str; 10] = [
    "ring",
    "wave",
    "stage",
    "env",
    "environment",
    "labels.ring",
    "labels.env",
    "labels.environment",
    "metadata.labels.env",
    "metadata.labels.environment",
];

type Known = LazyLock<Vec<(&'static str, Path)>>;

fn paths(texts: &[&'static str]) -> Vec<(&'static str, Path)> {
    texts.iter().filter_map(|text| Some((*text, text.parse().ok()?))).collect()
}

/// What one model has of the fields that ringctl gives a meaning to.
#[derive(Default)]
pub struct FieldGuesses {
    pub deployed: Option<&'static str>,
    /// It has a `tier` that is no number from 0 to 100.
    pub has_another_tier: bool,
    /// The fields that may name its ring, with their values.
    pub rings: BTreeMap<&'static str, String>,
    /// The URL of the schema that it names.
    pub schema: Option<String>,
}

impl FieldGuesses {
    pub fn of(document: &Document) -> Self {
        static DEPLOYED_PATHS: Known = LazyLock::new(|| paths(&DEPLOYED));
        static RING_PATHS: Known = LazyLock::new(|| paths(&RING));
        // Looking a path up costs more than seeing that its first key is missing.
        let get = |(text, path): &(&str, Path)| {
            let first = text.split('.').next()?;
            document.roots().iter().find_map(|root| root.get(first))?;
            document.get(path).filter(|value| !value.is_null())
        };
        let deployed =
            DEPLOYED_PATHS.iter().find(|item| get(item).is_some_and(|value| !value.is_object()));
        let rings = RING_PATHS.iter().filter_map(|item| match get(item)?.as_ref() {
            Value::String(_) | Value::Number(_) => Some((item.0, document.show(&item.1)?)),
            _ => None,
        });
        let tier = ("tier", Path::key("tier"));
        let tier = get(&tier).and_then(|_| document.show(&tier.1));
        Self {
            deployed: deployed.map(|(text, _)| *text),
            has_another_tier: tier.is_some_and(|item| item.parse::<Tier>().is_err()),
            rings: rings.collect(),
            schema: document.roots()[0]["$schema"].as_str().map(str::to_owned),
        }
    }
}

/// The fields that at least a fifth of the models take for their own.
pub fn deployment_fields<'a>(
    all: impl ExactSizeIterator<Item = &'a FieldGuesses>,
) -> Vec<&'static str> {
    let (models, mut counts) = (all.len(), BTreeMap::<&str, usize>::new());
    all.filter_map(|guesses| guesses.deployed)
        .for_each(|field| *counts.entry(field).or_default() += 1);
    let is_common = |field: &&str| counts.get(field).is_some_and(|count| count * 5 >= models);
    DEPLOYED.into_iter().filter(is_common).collect()
}

/// The fields that may name a ring, the likeliest first.
pub fn ring_fields() -> impl Iterator<Item = &'static str> {
    RING.into_iter()
}
