//! GitLab's push rules, held against what ringctl pushes. They apply to every ref, the lease too.

use regex::RegexBuilder;
use serde_json::Value;

use crate::forge::{Flaw, Installation};
use crate::request::Actor;

/// One of each kind of commit that the engine makes.
const MESSAGES: [&str; 3] = [
    "k7f2 version → 1.2.3: ring 0\n\nRingctl-Change: 20270101T000000Z-k7f2\n",
    "k7f2 version → 1.2.3: a passed\n\n[skip ci]\n\nRingctl-Change: 20270101T000000Z-k7f2\n",
    "released\n\n0123456789abcdef\n\nRingctl-Change: none\n",
];
const BRANCH: &str = "ringctl/update-0123abcd";

/// `account` is the token's own.
pub fn flaws(rules: &Value, account: Option<&Actor>, installation: &Installation) -> Vec<Flaw> {
    let pattern = |key: &str| {
        let text = rules[key].as_str().filter(|text| !text.is_empty())?;
        RegexBuilder::new(text).multi_line(true).build().ok()
    };
    let mut flaws = Vec::new();
    let mut refuse = |what: &str, fix: &str| {
        flaws.push(Flaw::problem("rules", format!("a push rule {what}"), fix));
    };
    if pattern("commit_message_regex")
        .is_some_and(|wanted| !MESSAGES.iter().all(|text| wanted.is_match(text)))
    {
        refuse(
            "asks for commit messages of another form than ringctl's",
            "add `|Ringctl-Change:` to its pattern",
        );
    }
    if pattern("commit_message_negative_regex")
        .is_some_and(|banned| MESSAGES.iter().any(|text| banned.is_match(text)))
    {
        refuse(
            "rejects ringctl's commit messages",
            "narrow its pattern; the engine writes `[skip ci]` and `Ringctl-Change:`",
        );
    }
    if pattern("branch_name_regex").is_some_and(|wanted| !wanted.is_match(BRANCH)) {
        refuse("rejects the branches of ringctl's MRs", "add `|^ringctl/` to its pattern");
    }
    if rules["reject_non_dco_commits"] == true {
        refuse(
            "asks for a Signed-off-by line, which ringctl does not write",
            "turn it off for this project",
        );
    }
    if rules["reject_unsigned_commits"] == true && !installation.signs_commits {
        refuse("asks for signed commits", "set `commit.gpgSign` and a key wherever ringctl runs");
    }
    let Some(committer) = installation.committer.as_ref().or(account) else { return flaws };
    let email = committer.email.as_deref().unwrap_or_default();
    if pattern("author_email_regex").is_some_and(|wanted| !wanted.is_match(email)) {
        refuse(&format!("rejects commits by {email}"), "add that address to its pattern");
    }
    let must_match = |key: &str| rules[key] == true;
    let differs = account.filter(|own| {
        ((must_match("commit_committer_check") || must_match("member_check"))
            && own.email != committer.email)
            || (must_match("commit_committer_name_check") && own.name != committer.name)
    });
    if let Some(Actor { name, email: own }) = differs {
        let own = own.as_deref().unwrap_or_default();
        refuse(
            &format!(
                "wants commits by the account that pushes, {name} <{own}>, and git commits here as {} <{email}>",
                committer.name
            ),
            "set `user.name` and `user.email` to those; where they are unset, the engine uses its account's",
        );
    }
    flaws
}
