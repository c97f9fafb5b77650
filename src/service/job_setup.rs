//! What an engine or a worker gives each stage and check: a checkout, and what to keep secret.

use std::sync::Arc;

use super::Session;
use super::secrecy::Secrets;
use crate::error::Result;
use crate::fleet::secrets;
use crate::git::Oid;
use crate::git::checkout::{Checkout, Checkouts};
use crate::process::Cancel;
use crate::rollout::edit::file_edit::FileEdit;
use crate::stage::JobSite;

/// A worker can be between the stages of more cells than its own config lets run at once.
const FEWEST_KEPT: usize = 32;

pub struct JobSetup {
    checkouts: Arc<Checkouts>,
    secrets: Secrets,
    /// A secret variable that the config need not name.
    token_env: Option<String>,
    /// The last commit of main, and its files.
    last: Option<(Oid, Oid)>,
}

impl JobSetup {
    pub fn new(owner: &str, token_env: Option<String>) -> Self {
        let mut secrets = Secrets::default();
        token_env.iter().flat_map(std::env::var).for_each(|token| secrets.add(&token));
        Self { checkouts: Checkouts::new(owner), secrets, token_env, last: None }
    }

    /// A site on the session's main. `key` is the attempt key of a job that is part of a step.
    pub fn site(
        &mut self,
        session: &Session,
        key: Option<&str>,
        cancel: Cancel,
    ) -> Result<JobSite> {
        self.site_on(session, None, key, cancel)
    }

    /// Main's files as they would be after these edits. Their secrets are masked from now on.
    pub fn tree_after(&mut self, session: &Session, files: &[FileEdit]) -> Result<Oid> {
        let config = &session.world().config;
        for file in files {
            let found =
                secrets::in_file(config, &file.path, file.after.as_deref().unwrap_or_default());
            found.iter().for_each(|secret| self.secrets.add(secret));
        }
        let files = files.iter().map(|file| (file.path.clone(), file.change())).collect();
        Checkout::tree_after(&session.repo, session.tip(), &files, config.state_dir())
    }

    /// With `files`, the checkout has those in place of main's.
    pub fn site_on(
        &mut self,
        session: &Session,
        files: Option<Oid>,
        key: Option<&str>,
        cancel: Cancel,
    ) -> Result<JobSite> {
        let config = &session.world().config;
        let tree = match self.last {
            Some((commit, tree)) if commit == session.tip() => tree,
            _ => Checkout::tree_of(&session.repo, session.tip(), config.state_dir())?,
        };
        self.last = Some((session.tip(), tree));
        let at_once: usize = (0..config.rings.len()).map(|ring| config.parallel(ring)).sum();
        Ok(JobSite {
            mask: self.secrets.mask(session, tree)?,
            checkout: self.checkouts.lend(&session.repo, files.unwrap_or(tree), key),
            most_kept: FEWEST_KEPT + at_once,
            hidden_env: config.secret_envs().into_iter().chain(self.token_env.clone()).collect(),
            cancel,
        })
    }
}
