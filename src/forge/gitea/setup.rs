//! What `doctor` looks for on Gitea: the token's scopes, and the rights of the engine's account.

use serde_json::{Value, json};

use super::{Branch, Gitea, MAKE_A_TOKEN};
use crate::error::Result;
use crate::forge::{Flaw, Installation};
use crate::http::{Method, StatusCode};

/// A token cannot list its own scopes. But Gitea checks the scope of a write before it looks for
/// the pull request, and none has the number 0, so these calls tell and can change nothing.
const PROBES: [(&str, &str); 2] =
    [("write:repository", "pulls/0/reviews"), ("write:issue", "issues/0/comments")];

impl Gitea {
    pub(super) fn flaws(&self, installation: &Installation) -> Result<Vec<Flaw>> {
        let (mut flaws, main) = (Vec::new(), installation.main);
        for (scope, path) in PROBES {
            let reply = self.repo.at(path).send(Method::POST, &json!({}))?;
            if reply.status == StatusCode::FORBIDDEN && reply.message().contains(scope) {
                flaws.push(Flaw::problem(
                    "token",
                    format!("it lacks the scope `{scope}`"),
                    MAKE_A_TOKEN,
                ));
            }
        }
        let repository: Value = self.repo.get()?;
        if repository["permissions"]["admin"] != true {
            flaws.push(Flaw::problem(
                "token",
                "its account is no administrator of the repository, so an engine could count no approval",
                "make the engine's account one, under Settings, Collaborators; a person's need not be",
            ));
        }
        let branch: Branch = self.repo.at("branches").at(main).get()?;
        if branch.user_can_push && !branch.user_can_merge {
            flaws.push(Flaw::problem(
                "protection",
                format!("this token cannot merge to {main}, as the engine must"),
                "add the engine's account to the allowlist for merging, under Settings, Branches",
            ));
        }
        Ok(flaws)
    }
}
