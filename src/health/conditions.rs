//! Success and failure conditions: all must hold to pass, any one fails, and failure wins.

use serde_json::Value;
use serde_json_path::JsonPath;

use super::Verdict;
use super::fill::Scope;
use crate::config::check::Check;
use crate::config::condition::{Condition, Expected, json_path};
use crate::config::template::TemplatePart;
use crate::error::Result;

/// The conditions for one cell, with its values filled in.
#[derive(Clone, Debug, Default)]
pub struct Conditions {
    pub success: Vec<Test>,
    pub failure: Vec<Test>,
}

#[derive(Clone, Debug)]
pub struct Test {
    source: String,
    path: JsonPath,
    value: Value,
    /// How the model spells `value`. Labels and headers can report a number only as text.
    spelling: Option<String>,
    message: Option<String>,
    message_path: Option<JsonPath>,
    matches: Matches,
}

/// Which matches of a path must have the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matches {
    /// There must be at least one.
    All,
    Any,
    /// As krane reads an annotation: the first, or null if there is none.
    First,
}

/// One match of a path.
#[derive(PartialEq)]
enum PathMatch<'a> {
    Current(&'a Value),
    Stale,
}

impl Conditions {
    pub fn of(check: &Check, scope: &Scope) -> Result<Self> {
        let fill = |conditions: &[Condition], matches| {
            let each = conditions.iter().map(|condition| Test::fill(condition, matches, scope));
            each.collect::<Result<_>>()
        };
        Ok(Self {
            success: fill(&check.success_conditions, Matches::All)?,
            failure: fill(&check.failure_conditions, Matches::Any)?,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.success.is_empty() && self.failure.is_empty()
    }

    pub fn extend(&mut self, more: Self) {
        self.success.extend(more.success);
        self.failure.extend(more.failure);
    }

    /// `stale` are the JSON pointers of the parts of `seen` that describe an earlier state. What
    /// is found in those neither passes nor fails.
    pub fn judge(&self, seen: &Value, stale: &[String]) -> Verdict {
        let failures = self.failure.iter().filter(|test| test.holds(&test.find(seen, stale)));
        let failures: Vec<_> = failures.map(|test| test.failure(seen)).collect();
        let mut unmet: Vec<_> = self
            .success
            .iter()
            .filter_map(|test| test.shortfall(&test.find(seen, stale)))
            .collect();
        if self.success.is_empty() {
            let doubtful = self
                .failure
                .iter()
                .filter(|test| test.find(seen, stale).contains(&PathMatch::Stale));
            unmet.extend(doubtful.map(Test::staleness));
        }
        match (&failures[..], &unmet[..]) {
            ([], []) => Verdict::Healthy,
            ([], _) => Verdict::Undecided(unmet.join("; ")),
            _ => Verdict::Failed(failures.join("; ")),
        }
    }

    /// Judges the answer of a command or URL. `trouble` is its bad exit or status, if it had one:
    /// such an answer can fail a cell, but not pass it.
    pub fn judge_answer(&self, body: &str, trouble: Option<String>) -> Verdict {
        let verdict = match serde_json::from_str(body) {
            _ if self.is_empty() => Verdict::Healthy,
            Ok(seen) => self.judge(&seen, &[]),
            Err(_) if body.trim().is_empty() => Verdict::Undecided("the answer is empty".into()),
            Err(error) => Verdict::Undecided(format!("the answer is not JSON: {error}")),
        };
        match (verdict, trouble) {
            (Verdict::Failed(why), _) => Verdict::Failed(why),
            (_, Some(trouble)) => Verdict::Undecided(trouble),
            (verdict, None) => verdict,
        }
    }
}

impl Test {
    pub fn new(
        path: &str,
        value: Value,
        message: Option<String>,
        message_path: Option<&str>,
        matches: Matches,
    ) -> Result<Self> {
        Ok(Self {
            source: path.to_owned(),
            path: json_path(path)?,
            value,
            spelling: None,
            message,
            message_path: message_path.map(json_path).transpose()?,
            matches,
        })
    }

    fn fill(condition: &Condition, matches: Matches, scope: &Scope) -> Result<Self> {
        let (value, spelling) = match &condition.value {
            Expected::Other(value) => (value.clone(), None),
            Expected::Text(template) => match template.parts() {
                [TemplatePart::Variable(variable)] => {
                    scope.lookup(variable).map(|(value, text)| (value.into_owned(), Some(text)))?
                }
                _ => (scope.text(template)?.into(), None),
            },
        };
        let message =
            condition.custom_error_msg.as_ref().map(|text| scope.text(text)).transpose()?;
        let message_path = condition.error_msg_path.as_ref().map(|path| scope.query(path));
        let path = scope.query(&condition.path)?;
        let message_path = message_path.transpose()?;
        let test = Self::new(&path, value, message, message_path.as_deref(), matches)?;
        Ok(Self { spelling, ..test })
    }

    /// The matches that count.
    fn find<'a>(&self, seen: &'a Value, stale: &[String]) -> Vec<PathMatch<'a>> {
        let each = self.path.query_located(seen).into_iter().map(|found| {
            let pointer = found.location().to_json_pointer();
            let is_within = |part: &String| {
                pointer
                    .strip_prefix(part)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            };
            if stale.iter().any(is_within) {
                PathMatch::Stale
            } else {
                PathMatch::Current(found.node())
            }
        });
        each.take(if self.matches == Matches::First { 1 } else { usize::MAX }).collect()
    }

    fn has_the_value(&self, found: &PathMatch) -> bool {
        match (found, &self.spelling) {
            (PathMatch::Stale, _) => false,
            (PathMatch::Current(Value::String(found)), Some(spelling)) => found == spelling,
            (PathMatch::Current(found), _) => equal(found, &self.value),
        }
    }

    fn holds(&self, found: &[PathMatch]) -> bool {
        match self.matches {
            _ if found.is_empty() => self.matches == Matches::First && self.value.is_null(),
            Matches::All => found.iter().all(|one| self.has_the_value(one)),
            Matches::Any | Matches::First => found.iter().any(|one| self.has_the_value(one)),
        }
    }

    fn failure(&self, seen: &Value) -> String {
        let reported = || match self.message_path.as_ref()?.query(seen).first()? {
            Value::Null => None,
            Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
            other => Some(other.to_string()),
        };
        (self.message.clone().or_else(reported))
            .unwrap_or_else(|| format!("{} is {}", self.source, self.value))
    }

    /// Why it does not hold, unless it does.
    fn shortfall(&self, found: &[PathMatch]) -> Option<String> {
        let Self { source, value, .. } = self;
        (!self.holds(found)).then(|| match found.iter().find(|one| !self.has_the_value(one)) {
            Some(PathMatch::Current(found)) => {
                format!("{source} should be {value}, and is {found}")
            }
            Some(PathMatch::Stale) => self.staleness(),
            None => format!("{source} should be {value}, and matches nothing"),
        })
    }

    fn staleness(&self) -> String {
        format!("{} is stale: its condition is about an earlier generation", self.source)
    }
}

/// Equality in which 1 and 1.0 are one number, and large integers keep every digit.
fn equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| equal(a, b)))
        }
        _ => a == b,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::Document;

    fn passes(value: &str, answer: &str) -> bool {
        let table = format!(
            "name = 'a'\ncommand = ['a']\nsuccess_conditions = [{{ path = '$', value = {value} }}]"
        );
        let check: Check = toml_edit::de::from_str(&table).unwrap();
        let model = Document::parse("a.json", br#"{"number": 1.30, "text": "1.30"}"#).unwrap();
        let conditions = Conditions::of(&check, &Scope { facts: Value::Null, model: &model });
        conditions.unwrap().judge_answer(answer, None) == Verdict::Healthy
    }

    #[test]
    fn values_are_compared_with_their_type() {
        assert!(passes("1", "1.0"));
        assert!(!passes("1", r#""1""#));
        assert!(!passes("'true'", "true"));
        assert!(!passes("9007199254740993", "9007199254740992"));
    }

    #[test]
    fn a_models_number_matches_as_a_number_or_as_it_is_spelled() {
        assert!(passes("'{{ model.number }}'", "1.3"));
        assert!(passes("'{{ model.number }}'", r#""1.30""#));
        assert!(!passes("'{{ model.number }}'", r#""1.3""#));
        assert!(passes("'v{{ model.number }}'", r#""v1.30""#));
        assert!(!passes("'{{ model.text }}'", "1.3"));
    }
}
