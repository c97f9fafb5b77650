//! The JSON Schema of ringctl.toml, for editors. It knows keys and types; `validate` knows more.

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Value, json};

use super::Config;

/// A table, one of its keys, and that key's `#[serde(alias)]`, which schemars does not see.
const ALIASES: [(&str, &str, &str); 3] = [
    ("Check", "success_conditions", "success_queries"),
    ("Check", "failure_conditions", "failure_queries"),
    ("Kubernetes", "resource", "kind"),
];

/// In draft 7, which the most editors read.
pub fn schema() -> Value {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(without_null));
    let mut schema = settings.into_generator().into_root_schema_for::<Config>().to_value();
    schema["title"] = "ringctl.toml".into();
    for (table, key, alias) in ALIASES {
        let table = &mut schema["definitions"][table];
        table["properties"][alias] = table["properties"][key].clone();
        let required = table.get_mut("required").and_then(Value::as_array_mut);
        if let Some(required) = required.filter(|keys| keys.contains(&key.into())) {
            required.retain(|value| value != key);
            table["oneOf"] = json!([{ "required": [key] }, { "required": [alias] }]);
        }
    }
    schema
}

/// TOML has no null, so an editor must not offer one.
fn without_null(schema: &mut Schema) {
    if schema.get("default") == Some(&Value::Null) {
        schema.remove("default");
    }
    for (keyword, null) in [("type", json!("null")), ("anyOf", json!({ "type": "null" }))] {
        if let Some(choices) = schema.get_mut(keyword).and_then(Value::as_array_mut) {
            choices.retain(|choice| *choice != null);
        }
    }
}
