//! What the environment of a CI job tells about its merge request.

use serde_json::Value;

/// The merge request that this CI job runs for.
pub fn merge_request_number() -> Option<u64> {
    let variable = |name| std::env::var(name).ok();
    variable("CI_MERGE_REQUEST_IID").and_then(|iid| iid.parse().ok()).or_else(|| {
        variable("GITHUB_REF")?.strip_prefix("refs/pull/")?.split('/').next()?.parse().ok()
    })
}

/// The commit under review in this job, where the checkout is a trial merge instead.
pub fn merge_request_head() -> Option<String> {
    fact("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA", "/pull_request/head/sha")
}

pub fn merge_request_title() -> Option<String> {
    fact("CI_MERGE_REQUEST_TITLE", "/pull_request/title")
}

/// What GitLab has in a variable, and GitHub in the event that started the job.
fn fact(variable: &str, pointer: &str) -> Option<String> {
    std::env::var(variable).ok().filter(|text| !text.is_empty()).or_else(|| {
        let event = std::fs::read(std::env::var_os("GITHUB_EVENT_PATH")?).ok()?;
        serde_json::from_slice::<Value>(&event).ok()?.pointer(pointer)?.as_str().map(str::to_owned)
    })
}
