//! Whether the `workflow: rules` of a GitLab pipeline shut out a kind of pipeline that ringctl needs.

use serde_json::Value;

use crate::error::Error;

#[derive(Clone, Copy, PartialEq)]
pub enum Trigger {
    MergeRequest,
    Schedule,
    Api,
}

impl Trigger {
    fn source(self) -> &'static str {
        match self {
            Self::MergeRequest => "merge_request_event",
            Self::Schedule => "schedule",
            Self::Api => "api",
        }
    }
}

/// One error for each of ringctl's two jobs that the file's rules keep from running.
pub fn shut_out(file: &Value, main: &str) -> Vec<Error> {
    let jobs = [(Trigger::MergeRequest, "the preview"), (Trigger::Schedule, "the engine")];
    let refused =
        jobs.into_iter().filter(|(trigger, _)| refuses(&file["workflow"], *trigger, main));
    let error = |(trigger, job): (Trigger, &str)| {
        Error::refused(format!("the `workflow: rules` of .gitlab-ci.yml shut out {job}")).hint(
            format!("add `- if: $CI_PIPELINE_SOURCE == \"{}\"` at their top", trigger.source()),
        )
    };
    refused.map(error).collect()
}

/// True only when that is certain. The first rule that matches decides, and with none there is no pipeline.
pub fn refuses(workflow: &Value, trigger: Trigger, branch: &str) -> bool {
    let Some(rules) = workflow["rules"].as_array() else { return false };
    for rule in rules {
        let matches = match rule["if"].as_str() {
            Some(condition) => Pipeline { trigger, branch }.meets(condition),
            None => rule.is_object().then_some(true),
        };
        let depends_on_files = rule.get("changes").or(rule.get("exists")).is_some();
        match (matches, rule["when"] == "never") {
            (Some(true), true) if !depends_on_files => return true,
            (Some(true) | None, false) => return false,
            _ => {}
        }
    }
    true
}

struct Pipeline<'a> {
    trigger: Trigger,
    branch: &'a str,
}

impl Pipeline<'_> {
    /// `None` where it depends on more than is known.
    fn meets(&self, condition: &str) -> Option<bool> {
        if condition.contains('(') && (condition.contains("&&") || condition.contains("||")) {
            return None;
        }
        let all = |part: &str| settle(part.split("&&").map(|test| self.passes(test)), false);
        settle(condition.split("||").map(all), true)
    }

    fn passes(&self, test: &str) -> Option<bool> {
        let split =
            |operator| test.split_once(operator).map(|(left, right)| (left, operator, right));
        let Some((left, operator, right)) = ["==", "!=", "=~", "!~"].into_iter().find_map(split)
        else {
            return Some(!self.value(test)?.is_empty());
        };
        let is_alike = match right.trim().strip_prefix('/').and_then(|rest| rest.strip_suffix('/'))
        {
            Some(pattern) => regex::Regex::new(pattern).ok()?.is_match(self.value(left)?),
            None => self.value(left)? == self.value(right)?,
        };
        Some(is_alike != operator.starts_with('!'))
    }

    /// Empty for a variable that is not set.
    fn value<'a>(&'a self, word: &'a str) -> Option<&'a str> {
        let is_an_mr = self.trigger == Trigger::MergeRequest;
        match word.trim() {
            "$CI_PIPELINE_SOURCE" => Some(self.trigger.source()),
            "$CI_DEFAULT_BRANCH" => Some(self.branch),
            "$CI_COMMIT_BRANCH" => Some(if is_an_mr { "" } else { self.branch }),
            "$CI_COMMIT_REF_NAME" => Some(if is_an_mr { "ringctl/update" } else { self.branch }),
            "$CI_MERGE_REQUEST_ID" | "$CI_MERGE_REQUEST_IID" => {
                Some(if is_an_mr { "1" } else { "" })
            }
            "$CI_COMMIT_TAG" | "null" => Some(""),
            variable if variable.starts_with("$CI_MERGE_REQUEST_") && !is_an_mr => Some(""),
            text => text.strip_prefix(['"', '\''])?.strip_suffix(['"', '\'']),
        }
    }
}

/// One part that is `decisive` decides. Otherwise one that is not known leaves the whole unknown.
fn settle(parts: impl Iterator<Item = Option<bool>>, decisive: bool) -> Option<bool> {
    let parts: Vec<_> = parts.collect();
    if parts.contains(&Some(decisive)) {
        Some(decisive)
    } else {
        (!parts.contains(&None)).then_some(!decisive)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_shut_a_pipeline_out_only_when_that_is_certain() {
        for (rules, expected) in [
            ("[{if: $CI_COMMIT_BRANCH}]", [true, false]),
            ("[{if: $CI_PIPELINE_SOURCE == 'push' || $CI_COMMIT_TAG}]", [true, true]),
            (
                "[{if: $CI_PIPELINE_SOURCE == 'schedule', when: never}, {when: always}]",
                [false, true],
            ),
            (
                "[{if: $CI_MERGE_REQUEST_IID}, {if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH}]",
                [false, false],
            ),
            ("[{if: $CI_PIPELINE_SOURCE =~ /^(push|merge_request_event)$/}]", [false, true]),
            (
                "[{if: $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS, when: never}, {if: $CI_COMMIT_BRANCH}]",
                [true, false],
            ),
            ("[{if: $OWN == 'yes'}]", [false, false]),
            ("[{if: $OWN && $CI_COMMIT_TAG}]", [true, true]),
            ("[[.shared, rules]]", [false, false]),
        ] {
            let workflow =
                serde_json::json!({ "rules": serde_yaml::from_str::<Value>(rules).unwrap() });
            let refused =
                [Trigger::MergeRequest, Trigger::Schedule].map(|it| refuses(&workflow, it, "main"));
            assert_eq!(refused, expected, "{rules}");
        }
    }
}
