//! JSON Schema validation. Schemas come from the repository, and are never fetched.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use jsonschema::{Retrieve, Uri, Validator};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;

use super::files::{Files, Overlay, beside, folder_of};
use super::secrets;
use crate::config::Config;
use crate::document::Document;
use crate::error::{Error, ErrorKind, Result};
use crate::mask::Mask;

const ROOT: &str = "file:///";

/// One way in which a file breaks its schema.
#[derive(Clone, Debug)]
pub struct Violation {
    /// Equal for the same fault before and after an unrelated edit.
    identity: String,
    pub message: String,
}

/// What a file's schemas say about it.
#[derive(Default)]
pub struct SchemaFindings {
    pub violations: Vec<Violation>,
    /// Why its own `$schema` could not be used, and which keys it has twice.
    pub warnings: Vec<String>,
}

impl SchemaFindings {
    pub fn has(&self, violation: &Violation) -> bool {
        self.violations.iter().any(|other| other.identity == violation.identity)
    }
}

/// The repository's schemas, each compiled when first needed.
pub struct Schemas {
    config: Arc<Config>,
    files: Overlay,
    compiled: Mutex<HashMap<String, Result<Arc<Validator>>>>,
}

impl Schemas {
    pub fn new(config: Arc<Config>, files: Overlay) -> Self {
        Self { config, files, compiled: Mutex::default() }
    }

    /// Checks a file against its own `$schema`, and a model against `validate.schema` too.
    pub fn check(&self, path: &str, document: &Document, is_model: bool) -> Result<SchemaFindings> {
        let mut findings =
            SchemaFindings { warnings: document.warnings(), ..SchemaFindings::default() };
        let common = self.config.validate.schema.as_ref().filter(|_| is_model).map(|s| &s.0);
        for root in document.roots().iter().filter(|root| !root.is_null()) {
            let own = root.get("$schema").and_then(Value::as_str).and_then(|url| {
                let local = || (!url.contains("://")).then(|| beside(path, url));
                let file = file_for(&self.urls(), url).or_else(local);
                if file.is_none() && common.is_none() {
                    findings.warnings.push(format!(
                        "the schema {url} is not checked: map it to a folder with `schema_urls`"
                    ));
                }
                file.filter(|file| Some(file) != common)
            });
            for schema in common.into_iter().chain(&own) {
                let validator = self.validator(schema)?;
                if !validator.is_valid(root) {
                    let mask = Mask::new(secrets::of(&self.config, document));
                    let errors = validator.iter_errors(root);
                    findings.violations.extend(errors.map(|error| violation(&error, &mask)));
                }
            }
        }
        Ok(findings)
    }

    fn urls(&self) -> Vec<(String, String)> {
        self.config.validate.schema_urls.clone().into_iter().collect()
    }

    pub fn validator(&self, path: &str) -> Result<Arc<Validator>> {
        let mut compiled = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = compiled.get(path) {
            return known.clone();
        }
        let validator = self.compile(path).map(Arc::new).map_err(|error| {
            let hint = "mend the schema, or `schema` and `schema_urls` under [validate]";
            error.context("cannot use the schema").hint(hint).with_kind(ErrorKind::Usage)
        });
        compiled.entry(path.to_owned()).or_insert(validator).clone()
    }

    fn compile(&self, path: &str) -> Result<Validator> {
        let schema = read(&self.files, path)?;
        let mut urls = self.urls();
        urls.push((ROOT.into(), String::new()));
        // A URL beside the schema's own means the file beside this one.
        if let Some((base, _)) = id_of(&schema).and_then(|id| id.rsplit_once('/')) {
            urls.push((format!("{base}/"), folder_of(path).to_owned()));
        }
        jsonschema::options()
            .with_base_uri(uri_of(path))
            .with_retriever(InRepository { files: self.files.clone(), urls })
            .should_validate_formats(true)
            .build(&schema)
            .map_err(|cause| Error::usage(format!("{path}: {cause}")))
    }
}

fn violation(error: &jsonschema::ValidationError<'_>, mask: &Mask) -> Violation {
    let place = error.instance_path().to_string();
    let shown = place.trim_start_matches('/').replace('/', ".").replace("~1", "/");
    // A whole object in the text would make an old fault look new after any edit inside it.
    let whole = error.instance().is_object() || error.instance().is_array();
    let text = if whole { error.masked_with("it").to_string() } else { error.to_string() };
    let message = if shown.is_empty() { text.clone() } else { format!("`{shown}`: {text}") };
    Violation {
        identity: format!("{place} {} {text}", error.schema_path()),
        message: mask.text(&message),
    }
}

fn read(files: &Overlay, path: &str) -> Result<Value> {
    let mut schema = files.document(path)?.roots().first().cloned().unwrap_or_default();
    let mut ids = Vec::new();
    each_map(&mut schema, &mut |map| ids.extend(id_of(map).map(str::to_owned)));
    // A relative `$ref` would resolve against `$id`, which may have too few folders for its `..`,
    // or be a URN. So one that leads to a file is replaced by that file's own address.
    each_map(&mut schema, &mut |map| {
        let Some(Value::String(reference)) = map.get_mut("$ref") else { return };
        let (name, fragment) = reference.split_at(reference.find('#').unwrap_or(reference.len()));
        let relative = !name.is_empty() && !name.starts_with('/') && !name.contains(':');
        let embedded = ids.iter().skip(1).any(|id| id == name || id.ends_with(&format!("/{name}")));
        let file = beside(path, &percent_decode_str(name).decode_utf8_lossy());
        if relative && !embedded && file != path && matches!(files.read(&file), Ok(Some(_))) {
            *reference = format!("{}{fragment}", uri_of(&file));
        }
    });
    Ok(schema)
}

/// Draft 4 has no `$` in the name.
fn id_of(schema: &Value) -> Option<&str> {
    schema["$id"].as_str().or(schema["id"].as_str())
}

/// Parents first.
fn each_map(value: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    if value.is_object() {
        visit(value);
    }
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|field| each_map(field, visit)),
        Value::Array(items) => items.iter_mut().for_each(|item| each_map(item, visit)),
        _ => {}
    }
}

fn uri_of(path: &str) -> String {
    let parts = path.split('/').map(|part| utf8_percent_encode(part, NON_ALPHANUMERIC).to_string());
    format!("{ROOT}{}", parts.collect::<Vec<_>>().join("/"))
}

/// The file that a URL stands for. The longest prefix wins.
fn file_for(urls: &[(String, String)], url: &str) -> Option<String> {
    let url = url.split('#').next().unwrap_or(url);
    let known = urls.iter().rev().filter(|(prefix, _)| url.starts_with(prefix));
    let (prefix, folder) = known.max_by_key(|(prefix, _)| prefix.len())?;
    let rest = percent_decode_str(&url[prefix.len()..]).decode_utf8_lossy();
    Some(beside("", &format!("{folder}/{rest}")))
}

struct InRepository {
    files: Overlay,
    urls: Vec<(String, String)>,
}

impl Retrieve for InRepository {
    fn retrieve(
        &self,
        uri: &Uri<String>,
    ) -> Result<Value, Box<dyn std::error::Error + Send + Sync>> {
        let path = file_for(&self.urls, uri.as_str()).ok_or("no entry of `schema_urls` has it")?;
        Ok(read(&self.files, &path)?)
    }
}
