//! What guards a branch: its rulesets, and its classic protection.
//!
//! An account that may bypass a ruleset bypasses all its rules, when it merges too. The engine's
//! account must be one, so ringctl has to keep those rules itself.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::GitHub;
use crate::error::Result;

/// The rules that ringctl keeps itself, and those that say nothing about a merge.
const KEPT: [&str; 6] = [
    "pull_request",
    "required_status_checks",
    "update",
    "creation",
    "deletion",
    "non_fast_forward",
];

/// The rules that turn down a push of the engine's, unless it may bypass them.
const AGAINST_PUSHES: [&str; 6] = [
    "update",
    "pull_request",
    "required_status_checks",
    "merge_queue",
    "required_deployments",
    "workflows",
];

const REVIEW_STATE: &str = "query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewDecision
      reviewRequests(first: 100) { nodes { asCodeOwner } }
      reviewThreads(first: 100) { nodes { isResolved } pageInfo { hasNextPage } }
    }
  }
}";

#[derive(Deserialize)]
struct Rule {
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    parameters: Value,
    ruleset_id: Option<u64>,
}

pub(super) struct Rules {
    branch: Value,
    /// Only an administrator sees it.
    classic: Option<Value>,
    list: Vec<Rule>,
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

impl Rules {
    /// One setting, from each rule and from its place in the classic protection.
    fn setting<'a>(&'a self, parameter: &'a str, classic: &str) -> impl Iterator<Item = &'a Value> {
        let classic = self.classic.as_ref().and_then(|all| all.pointer(classic));
        self.list.iter().map(move |rule| &rule.parameters[parameter]).chain(classic)
    }

    fn is_on(&self, parameter: &str, classic: &str) -> bool {
        self.setting(parameter, classic).any(|value| *value == true)
    }

    pub fn open_to_writers(&self) -> Option<bool> {
        if self.list.iter().any(|rule| rule.kind == "update") {
            Some(false)
        } else if self.branch["protected"] == true {
            self.classic.as_ref().map(|classic| classic["restrictions"].is_null())
        } else {
            Some(true)
        }
    }

    pub fn needs_rebase(&self) -> bool {
        self.is_on("strict_required_status_checks_policy", "/required_status_checks/strict")
    }

    pub fn needs_signatures(&self) -> bool {
        self.list.iter().any(|rule| rule.kind == "required_signatures")
            || self
                .classic
                .as_ref()
                .is_some_and(|all| all["required_signatures"]["enabled"] == true)
    }

    pub fn approvals(&self) -> usize {
        let classic = "/required_pull_request_reviews/required_approving_review_count";
        let counts = self.setting("required_approving_review_count", classic);
        counts.filter_map(|count| count.as_u64()?.try_into().ok()).max().unwrap_or(0)
    }

    pub fn required_checks(&self) -> Vec<String> {
        let classic = items(&self.branch["protection"]["required_status_checks"]["contexts"]);
        let ruled =
            self.list.iter().flat_map(|rule| items(&rule.parameters["required_status_checks"]));
        let names = classic.chain(ruled.map(|check| &check["context"]));
        names.filter_map(Value::as_str).map(str::to_owned).collect()
    }

    pub fn unchecked(&self) -> Vec<String> {
        let kinds = self.list.iter().map(|rule| rule.kind.as_str());
        kinds.filter(|kind| !KEPT.contains(kind)).map(str::to_owned).collect()
    }
}

impl GitHub {
    /// Old servers and some plans have no rulesets to show.
    pub(super) fn rules(&self, name: &str) -> Result<Rules> {
        let branch = self.repo.at("branches").at(name);
        let list = self.repo.at("rules/branches").at(name).peek_list(None)?.unwrap_or_default();
        Ok(Rules { branch: branch.get()?, classic: branch.at("protection").peek()?, list })
    }

    /// False does not show that it can: the classic protection is hidden from most tokens.
    pub(super) fn cannot_push(&self, rules: &Rules) -> Result<bool> {
        self.is_kept_out(rules, &AGAINST_PUSHES, &["never", "pull_requests_only"])
    }

    pub(super) fn cannot_push_or_merge(&self, rules: &Rules) -> Result<bool> {
        self.is_kept_out(rules, &["update"], &["never"])
    }

    /// Whether the token has no write access, or has `too_little` right to bypass a rule of these kinds.
    fn is_kept_out(&self, rules: &Rules, kinds: &[&str], too_little: &[&str]) -> Result<bool> {
        let can_write = self.repo.get::<Value>()?["permissions"]["push"].as_bool();
        // An App's token is shown no permissions.
        if can_write == Some(false) && crate::forge::Forge::me(self)?.is_some() {
            return Ok(true);
        }
        let in_the_way = rules.list.iter().filter(|rule| kinds.contains(&rule.kind.as_str()));
        for id in BTreeSet::from_iter(in_the_way.filter_map(|rule| rule.ruleset_id)) {
            let ruleset: Value = self.repo.at(format!("rulesets/{id}")).peek()?.unwrap_or_default();
            if too_little.iter().any(|right| ruleset["current_user_can_bypass"] == *right) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The first rule about code owners or conversations that a pull request does not meet.
    pub(super) fn unmet(&self, rules: &Rules, number: u64) -> Result<Option<String>> {
        let classic = "/required_pull_request_reviews/require_code_owner_reviews";
        let owners = rules.is_on("require_code_owner_review", classic);
        let classic = "/required_conversation_resolution/enabled";
        let resolved = rules.is_on("required_review_thread_resolution", classic);
        if !owners && !resolved {
            return Ok(None);
        }
        let variables = json!({ "owner": self.owner, "name": self.name, "number": number });
        let data = self.root.graphql(REVIEW_STATE, variables)?;
        let pull = &data["repository"]["pullRequest"];
        let owner_awaited = match pull["reviewDecision"].as_str() {
            Some(decision) => decision != "APPROVED",
            // Under some rules GitHub gives no decision.
            None => {
                items(&pull["reviewRequests"]["nodes"]).any(|asked| asked["asCodeOwner"] == true)
            }
        };
        let threads = &pull["reviewThreads"];
        Ok(if owners && owner_awaited {
            Some("it needs the approval of a code owner".into())
        } else if resolved && items(&threads["nodes"]).any(|thread| thread["isResolved"] != true) {
            Some("a conversation is not resolved".into())
        } else if resolved && threads["pageInfo"]["hasNextPage"] != false {
            Some("it has over 100 conversations, too many to check that all are resolved".into())
        } else {
            None
        })
    }
}
