//! `[preview]`: how to show what a change would deploy.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use super::template::Template;

/// What a render can name besides the model's fields. It runs before there is a step or a commit.
const FACTS: [&str; 5] = ["cell", "app", "ring", "dir", "file"];

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct PreviewConfig {
    /// A command that prints what one cell would deploy, such as `kustomize build {{ dir }}`.
    pub render: Vec<RenderArgument>,
}

/// Text in which {{ cell }}, {{ app }}, {{ ring }}, {{ dir }}, {{ file }} and {{ model.PATH }} are filled in.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(with = "String")]
pub struct RenderArgument(pub Template);

impl<'de> Deserialize<'de> for RenderArgument {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let template = Template::knowing(&FACTS, &String::deserialize(from)?);
        template.map(Self).map_err(|error| de::Error::custom(error.into_serde()))
    }
}
