//! Write access that comes from a team. Gitea's look-up of a user's permission leaves it out,
//! unless the team administers the repository.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Gitea;
use crate::error::Result;
use crate::forge::pulls::{self, PullUser};
use crate::http::StatusCode;
use crate::rollout::review::{Access, User};

#[derive(Deserialize)]
struct Team {
    id: u64,
    name: String,
    permission: String,
    units_map: Option<BTreeMap<String, String>>,
}

impl Team {
    fn writes(&self) -> bool {
        let code = self.units_map.as_ref().and_then(|units| units.get("repo.code"));
        code.is_some_and(|access| matches!(access.as_str(), "write" | "admin" | "owner"))
    }
}

fn includes(accounts: Vec<PullUser>, user: &User) -> bool {
    accounts.into_iter().any(|account| pulls::user(Some(account)).id == user.id)
}

impl Gitea {
    /// The assignees are the collaborators who may write, and the members of the teams.
    pub(super) fn is_assignable(&self, user: &User) -> Result<bool> {
        Ok(includes(self.repo.at("assignees").list()?, user))
    }

    /// For a user who has no write access of their own.
    pub(super) fn access_by_team(&self, user: &User) -> Result<Access> {
        let teams = self.teams()?;
        if !teams.iter().any(Team::writes) || !self.is_assignable(user)? {
            return Ok(Access::NoWrite);
        }
        if teams.iter().all(Team::writes) {
            return Ok(Access::Write);
        }
        let mut access = Access::NoWrite;
        for team in teams.iter().filter(|team| team.writes()) {
            match self.members(team)?.map(|members| includes(members, user)) {
                Some(true) => return Ok(Access::Write),
                Some(false) => {}
                None => access = Access::Unknown,
            }
        }
        Ok(access)
    }

    /// The teams that can make [`Gitea::access_by_team`] answer [`Access::Unknown`].
    pub(super) fn hidden_teams(&self) -> Result<Vec<String>> {
        let teams = self.teams()?;
        let mut hidden = Vec::new();
        if !teams.iter().all(Team::writes) {
            for team in teams.into_iter().filter(Team::writes) {
                if self.members(&team)?.is_none() {
                    hidden.push(team.name);
                }
            }
        }
        Ok(hidden)
    }

    /// The repository's teams, but for those that administer it. A person's repository answers 405.
    fn teams(&self) -> Result<Vec<Team>> {
        let teams: Option<Option<Vec<Team>>> =
            self.repo.at("teams").unless(&[StatusCode::METHOD_NOT_ALLOWED])?;
        let teams = teams.flatten().into_iter().flatten();
        Ok(teams.filter(|team| !matches!(team.permission.as_str(), "admin" | "owner")).collect())
    }

    /// Gitea shows them only to the team itself, and to the organisation's owners.
    fn members(&self, team: &Team) -> Result<Option<Vec<PullUser>>> {
        self.root.at(format!("teams/{}/members", team.id)).peek_list(None)
    }
}
