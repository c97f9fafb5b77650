//! When a Kubernetes object has rolled out, by the annotations that krane defined for CRDs.

use serde::Deserialize;
use serde_json::Value;

use super::Verdict;
use super::conditions::{Conditions, Matches, Test};
use crate::config::duration::Duration;
use crate::error::{Error, Result};

pub const CONDITIONS: &str = "krane.shopify.io/instance-rollout-conditions";
const KIND_TIMEOUT: &str = "krane.shopify.io/instance-timeout";
const INSTANCE_TIMEOUT: &str = "krane.shopify.io/timeout-override";
const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

#[derive(Deserialize)]
struct Annotation {
    #[serde(alias = "success_queries")]
    success_conditions: Vec<Annotated>,
    #[serde(default, alias = "failure_queries")]
    failure_conditions: Option<Vec<Annotated>>,
}

#[derive(Deserialize)]
struct Annotated {
    path: String,
    value: Value,
    custom_error_msg: Option<String>,
    error_msg_path: Option<String>,
}

/// What `true` stands for: pass on the Ready condition, fail on the Failed one.
pub fn usual_conditions() -> Result<Conditions> {
    let test = |kind: &str| {
        let condition = format!(r#"$.status.conditions[?(@.type == "{kind}")]"#);
        let message = format!("{condition}.message");
        Test::new(
            &format!("{condition}.status"),
            "True".into(),
            None,
            Some(&message),
            Matches::First,
        )
    };
    Ok(Conditions { success: vec![test("Ready")?], failure: vec![test("Failed")?] })
}

/// The conditions that a CRD's annotation sets for its instances; none without the annotation.
pub fn annotated_conditions(definition: &Value) -> Result<Conditions> {
    let tests = |list: Vec<Annotated>| {
        let test = |one: Annotated| {
            let message = one.custom_error_msg.filter(|text| !text.trim().is_empty());
            let message_path = one.error_msg_path.as_deref().map(standard_path);
            let path = standard_path(&one.path);
            Test::new(&path, one.value, message, message_path.as_deref(), Matches::First)
        };
        list.into_iter().map(test).collect::<Result<_>>()
    };
    let parse = |text: &str| {
        let annotation: Annotation =
            serde_json::from_str(text).map_err(|error| Error::usage(error.to_string()))?;
        if annotation.success_conditions.is_empty() {
            return Err(Error::usage("it has no success condition"));
        }
        Ok(Conditions {
            success: tests(annotation.success_conditions)?,
            failure: tests(annotation.failure_conditions.unwrap_or_default())?,
        })
    };
    match annotation(definition, CONDITIONS) {
        None => Ok(Conditions::default()),
        Some(text) if text.eq_ignore_ascii_case("true") => usual_conditions(),
        Some(text) => parse(text).map_err(|error| invalid(error, definition, CONDITIONS)),
    }
}

/// A path of krane's as RFC 9535 spells it: `status.db-state` is `$.status['db-state']`.
fn standard_path(path: &str) -> String {
    let in_name = |c: char| c.is_alphanumeric() || "_-:".contains(c);
    let rooted = match path.trim() {
        path if path.starts_with(['$', '@']) => path[1..].to_owned(),
        path if path.starts_with(['.', '[']) => path.to_owned(),
        path => format!(".{path}"),
    };
    let (mut standard, mut rest, mut depth) = (String::from("$"), rooted.as_str(), 0);
    while let Some(next) = rest.chars().next() {
        let after = &rest[next.len_utf8()..];
        let name = &after[..after.find(|c| !in_name(c)).unwrap_or(after.len())];
        let starts_with_digit = name.starts_with(|c: char| c.is_ascii_digit());
        // In a filter, a digit after a dot is part of a number.
        let needs_quotes = if starts_with_digit { depth == 0 } else { name.contains(['-', ':']) };
        // Two dots descend, and stay in front of a bracket.
        let dot = if standard.ends_with('.') { "." } else { "" };
        let (text, length) = match next {
            '"' | '\'' => (None, quoted_length(rest)),
            '.' if needs_quotes => (Some(format!("{dot}['{name}']")), 1 + name.len()),
            '.' if after.starts_with('[') => (Some(dot.to_owned()), 1),
            '.' if after.starts_with('\'') => {
                let quoted = &after[..quoted_length(after)];
                (Some(format!("{dot}[{quoted}]")), 1 + quoted.len())
            }
            _ => (None, next.len_utf8()),
        };
        depth += i32::from(next == '[') - i32::from(next == ']');
        standard += text.as_deref().unwrap_or(&rest[..length]);
        rest = &rest[length..];
    }
    standard
}

/// The length of the string that `text` starts with, quotes included.
fn quoted_length(text: &str) -> usize {
    let mut bytes = text.bytes().enumerate();
    let quote = bytes.next().map(|(_, quote)| quote);
    while let Some((at, byte)) = bytes.next() {
        if Some(byte) == quote {
            return at + 1;
        } else if byte == b'\\' {
            bytes.next();
        }
    }
    text.len()
}

pub fn kind_timeout(definition: &Value) -> Result<Option<Duration>> {
    timeout(definition, KIND_TIMEOUT)
}

pub fn instance_timeout(object: &Value) -> Result<Option<Duration>> {
    timeout(object, INSTANCE_TIMEOUT)
}

/// A condition about an earlier spec neither passes nor fails. With `current_only`, nor does a
/// status that does not say that it is about this one.
pub fn judge(conditions: &Conditions, object: &Value, current_only: bool) -> Verdict {
    if !object["metadata"]["deletionTimestamp"].is_null() {
        return Verdict::Undecided("the object is being deleted".into());
    }
    let generation = number(&object["metadata"]["generation"]);
    let mut stale = Vec::new();
    if let Some(generation) = generation {
        find_stale(&object["status"], "/status", generation, &mut stale);
    }
    match (generation, number(&object["status"]["observedGeneration"])) {
        _ if !current_only => conditions.judge(object, &stale),
        (Some(generation), Some(observed)) if generation != observed => Verdict::Undecided(format!(
            "the status is stale: observedGeneration is {observed}, and generation is {generation}"
        )),
        (Some(_), None) => Verdict::Undecided(
            "there is no status.observedGeneration; if this kind never has one, set observed_generation = false".into(),
        ),
        _ => conditions.judge(object, &stale),
    }
}

/// Some controllers report the generation as a string.
fn number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}

/// Adds the pointers of the conditions of an earlier generation. Gateway API nests its lists.
fn find_stale(value: &Value, pointer: &str, generation: u64, stale: &mut Vec<String>) {
    for (key, field) in value.as_object().into_iter().flatten() {
        let key = key.replace('~', "~0").replace('/', "~1");
        find_stale(field, &format!("{pointer}/{key}"), generation, stale);
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        let is_older = number(&item["observedGeneration"]).is_some_and(|other| other < generation);
        if is_older && pointer.ends_with("/conditions") {
            stale.push(format!("{pointer}/{index}"));
        } else {
            find_stale(item, &format!("{pointer}/{index}"), generation, stale);
        }
    }
}

fn timeout(object: &Value, key: &str) -> Result<Option<Duration>> {
    let parse = |text: &str| {
        let length: Duration =
            text.parse().or_else(|error| format!("P{text}").parse().or(Err(error)))?;
        if length.std().is_zero() || length > LONGEST_TIMEOUT {
            return Err(Error::usage("it must be above zero and at most 24 hours"));
        }
        Ok(length)
    };
    annotation(object, key).map(parse).transpose().map_err(|error| invalid(error, object, key))
}

fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str().map(str::trim)
}

fn invalid(error: Error, object: &Value, key: &str) -> Error {
    let name = object["metadata"]["name"].as_str().unwrap_or_default();
    error.context(format!("the annotation {key} of {name} is invalid"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn kranes_paths_are_respelt_and_standard_ones_are_kept() {
        for (path, standard) in [
            ("$.status.db-state", "$.status['db-state']"),
            ("status.phase", "$.status.phase"),
            ("$..db-state.2fa", "$..['db-state']['2fa']"),
            ("$.a.[0].'b.c'", "$.a[0]['b.c']"),
            ("$.a[?(@.b-c == 'x.y-z' && @.d > 1.5)]", "$.a[?(@['b-c'] == 'x.y-z' && @.d > 1.5)]"),
            (r#"$..[0]["a\".b-c"].*"#, r#"$..[0]["a\".b-c"].*"#),
        ] {
            assert_eq!(super::standard_path(path), standard);
        }
    }
}
