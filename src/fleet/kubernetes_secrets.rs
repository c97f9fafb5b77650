//! Takes the data of Kubernetes Secrets out of rendered text, and still shows which of it changes.

use std::collections::HashMap;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use regex::Regex;
use serde_json::Value;

use super::secrets::within;
use crate::document::{Document, Format, Place};
use crate::mask::{MASK, Mask};

/// A shorter value is masked only in its Secret: elsewhere, `1` or `admin` is something else.
const SHORTEST_ELSEWHERE: usize = 8;

pub struct Hidden {
    pub before: String,
    pub after: String,
    /// The Secrets' values, plain and encoded, for wherever else they turn up.
    pub mask: Mask,
}

pub fn without_secrets(before: &str, after: &str) -> Hidden {
    let mut hider = Hider::default();
    let before = hider.text(before);
    hider.earlier = std::mem::take(&mut hider.values);
    let after = hider.text(after);
    Hidden { before, after, mask: hider.mask }
}

/// Whether the text spells a Secret out, in YAML, in JSON or as Go prints a map.
pub fn has_a_secret(text: &str) -> bool {
    static KIND: LazyLock<Result<Regex, regex::Error>> =
        LazyLock::new(|| Regex::new(r#"\bkind[\\"']*\s*[:=][\s\\"']*Secret(List)?\b"#));
    KIND.as_ref().map_or(true, |kind| kind.is_match(text))
}

/// Whether the place would be a Secret's data, if its file has a Secret.
pub fn is_its_data(place: &Place) -> bool {
    let path = place.path.to_string();
    let is_another =
        place.doc.as_ref().is_some_and(|doc| doc.to_string().contains("kind=ConfigMap"));
    !is_another && matches!(path.split(['.', '[']).next(), Some("data" | "stringData"))
}

#[derive(Default)]
struct Hider {
    /// By object and key.
    values: HashMap<String, Value>,
    earlier: HashMap<String, Value>,
    mask: Mask,
}

impl Hider {
    fn text(&mut self, text: &str) -> String {
        let mut starts = vec![0];
        starts.extend(text.match_indices("\n---").map(|(at, _)| at + 1));
        starts.push(text.len());
        starts.windows(2).map(|range| self.document(&text[range[0]..range[1]])).collect()
    }

    /// A document that has a Secret is written anew from its data, so no comment or alias is left.
    fn document(&mut self, text: &str) -> String {
        if !text.contains("Secret") {
            return text.to_owned();
        }
        let start = if text.starts_with("---") { "---\n" } else { "" };
        let withheld = || format!("{start}# {MASK} (a Secret that cannot be read)\n");
        let parse = |format| Document::parse_as("render", Some(format), text.as_bytes()).ok();
        let document = parse(Format::Yaml).or_else(|| parse(Format::Json));
        let Some(document) = document.filter(|other| other.roots().len() == 1) else {
            return if has_a_secret(text) { withheld() } else { text.to_owned() };
        };
        let mut root = document.roots()[0].clone();
        self.hide(&mut root, "");
        // A comment can hold one too, as can a duplicate key.
        if root == document.roots()[0] && !has_a_secret(text) {
            return text.to_owned();
        }
        serde_yaml::to_string(&root).map_or_else(|_| withheld(), |yaml| format!("{start}{yaml}"))
    }

    fn hide(&mut self, value: &mut Value, object: &str) {
        let object = match &value["metadata"] {
            Value::Null => object.to_owned(),
            item => format!("{}/{}", item["namespace"], item["name"]),
        };
        if value["kind"] == "Secret" {
            self.hide_data(value, &object);
        } else if value["kind"] == "SecretList" {
            let items = value.get_mut("items").and_then(Value::as_array_mut);
            items.into_iter().flatten().for_each(|item| self.hide_data(item, &object));
        }
        match value {
            Value::Object(fields) => fields.values_mut().for_each(|item| self.hide(item, &object)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide(item, &object)),
            Value::String(text) if has_a_secret(text) => self.replace(value, object),
            _ => {}
        }
    }

    fn hide_data(&mut self, secret: &mut Value, object: &str) {
        for field in ["data", "stringData"] {
            match secret.get_mut(field) {
                Some(Value::Object(data)) => {
                    data.iter_mut()
                        .for_each(|(key, value)| self.replace(value, format!("{object}/{key}")));
                }
                Some(Value::Null) | None => {}
                Some(other) => self.replace(other, object.to_owned()),
            }
        }
    }

    fn replace(&mut self, value: &mut Value, name: String) {
        for text in within(value).into_iter().filter(|item| !has_a_secret(item)) {
            let decoded =
                STANDARD.decode(text.trim()).ok().and_then(|item| String::from_utf8(item).ok());
            let spellings = [STANDARD.encode(&text), text].into_iter().chain(decoded);
            for spelling in spellings {
                self.mask.extend(
                    spelling.lines().filter(|line| line.trim().len() >= SHORTEST_ELSEWHERE),
                );
            }
        }
        let is_changed = self.earlier.get(&name).is_some_and(|earlier| earlier != value);
        let shown = if is_changed { format!("{MASK} (changed)") } else { MASK.to_owned() };
        self.values.insert(name, std::mem::replace(value, shown.into()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_hidden_however_it_is_written() {
        for text in [
            "data:\n  a: hunter2\nkind: Secret\n",
            "a: 1\n---\nkind: 'Secret'\nstringData:\n  a: |\n    x\n    hunter2\n",
            r#"{"kind": "List", "items": [{"kind": "Secret", "data": {"a": "hunter2"}}]}"#,
            "kind: SecretList\nitems:\n- data: {a: hunter2}\n",
            "kind: Secret\ndata: hunter2\n",
            "kind: Secret\n# was hunter2\ndata: {a: hunter2, a: b}\n",
            "kind: Secret\ndata: {a: hunter2\n",
            "kind: ConfigMap\ndata:\n  inner: |\n    kind: Secret\n    data: {a: hunter2}\n",
            "{\"kind\": \"Secret\", \"data\": {\"a\": \"hunter2\"}}\n{\"kind\": \"Pod\"}\n",
        ] {
            let Hidden { before, after, .. } = without_secrets(text, text);
            assert!(
                before == after && after.contains(MASK) && !after.contains("hunter2"),
                "{after}"
            );
        }
    }

    #[test]
    fn what_only_refers_to_a_secret_is_left_as_it_is() {
        let text = "kind: ExternalSecret   # from the vault\nspec:\n  store: {kind: SecretStore}\n";
        assert_eq!(without_secrets("", text).after, text);
    }
}
