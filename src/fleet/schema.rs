//! JSON Schema validation. Schemas come from the repository, and are never fetched.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use jsonschema::{Retrieve, Uri, Validator};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;

use super::files::{Overlay, beside, folder_of};
use super::secrets;
use crate::config::Config;
use crate::document::Document;
use crate::error::{Error, Exit, Result};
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
pub struct Findings {
    pub violations: Vec<Violation>,
    /// Why its own `$schema` could not be used.
    pub unchecked: Option<String>,
}

impl Findings {
    pub fn has(&self, violation: &Violation) -> bool {
        self.violations.iter().any(|own| own.identity == violation.identity)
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
    pub fn check(&self, path: &str, document: &Document, is_model: bool) -> Result<Findings> {
        let mut findings = Findings::default();
        let common = self.config.validate.schema.as_ref().filter(|_| is_model).map(|s| &s.0);
        for root in document.roots().iter().filter(|root| !root.is_null()) {
            let own = root.get("$schema").and_then(Value::as_str).and_then(|url| {
                let local = || (!url.contains("://")).then(|| beside(path, url));
                let file = file_for(&self.urls(), url).or_else(local);
                if file.is_none() && common.is_none() {
                    findings.unchecked = Some(format!(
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
            error.context("cannot use the schema").hint(hint).with_exit(Exit::Usage)
        });
        compiled.entry(path.to_owned()).or_insert(validator).clone()
    }

    fn compile(&self, path: &str) -> Result<Validator> {
        let schema = read(&self.files, path)?;
        let mut urls = self.urls();
        urls.push((ROOT.into(), String::new()));
        // A relative `$ref` resolves against `$id`, and means the file beside this one.
        if let Some((base, _)) = schema["$id"].as_str().and_then(|id| id.rsplit_once('/')) {
            urls.push((format!("{base}/"), folder_of(path).to_owned()));
        }
        let parts = path.split('/').map(|part| utf8_percent_encode(part, NON_ALPHANUMERIC));
        let uri = parts.map(|part| part.to_string()).collect::<Vec<_>>().join("/");
        jsonschema::options()
            .with_base_uri(format!("{ROOT}{uri}"))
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
    Ok(files.document(path)?.roots().first().cloned().unwrap_or_default())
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
