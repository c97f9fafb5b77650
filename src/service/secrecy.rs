//! Gathers all that a program which ringctl runs must neither be given nor show.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::Session;
use crate::check::credentials;
use crate::config::Config;
use crate::document;
use crate::document::Document;
use crate::error::Result;
use crate::fleet::secrets;
use crate::git::Oid;
use crate::mask::Mask;
use crate::parallel::in_parallel;
use crate::state::World;

/// How far back earlier values are looked for: in so many commits that edit the fleet's files.
const COMMITS: &str = "--max-count=100";
/// Of those, so many for each file.
const EDITS: usize = 10;

/// The values of the variables that `config` names as secret, and the form in which checks send them.
pub fn tokens(config: &Config) -> Vec<String> {
    let logins = config.checks.iter().filter_map(|check| credentials(check.login.as_ref()?).ok());
    let values = config.secret_envs().into_iter().filter_map(|name| std::env::var(name).ok());
    values.chain(logins.map(|login| login.expose().to_owned())).collect()
}

/// The secrets of a whole fleet. A stage can read every model, and a cell can still have a value
/// that has left its model, so none is ever forgotten.
#[derive(Default)]
pub struct Secrets {
    mask: Arc<Mask>,
    /// The files of main when they were last read.
    tree: Option<Oid>,
    /// The earlier versions of files that have been read, and the fields that were looked for.
    versions: HashSet<Oid>,
    fields: Vec<document::Path>,
}

impl Secrets {
    pub fn add(&mut self, secret: &str) {
        Arc::make_mut(&mut self.mask).extend([secret]);
    }

    /// `tree` is the session's files, as a checkout holds them.
    pub fn mask(&mut self, session: &Session, tree: Oid) -> Result<Arc<Mask>> {
        let config = &session.world().config;
        if self.tree != Some(tree) {
            let mut found = tokens(config);
            if !config.fleet.secret_fields.is_empty() {
                found.extend(current(session.world()));
                found.extend(self.earlier(session)?);
            }
            Arc::make_mut(&mut self.mask).extend(found);
            self.tree = Some(tree);
        }
        Ok(self.mask.clone())
    }

    /// The values on both sides of main's latest edits, whoever made them.
    fn earlier(&mut self, session: &Session) -> Result<Vec<String>> {
        let (repo, config) = (&session.repo, &session.world().config);
        if self.fields != config.fleet.secret_fields {
            self.fields.clone_from(&config.fleet.secret_fields);
            self.versions.clear();
        }
        let log = (repo.git().args(["log", COMMITS, "--format=", "--no-show-signature"]))
            .args(["--first-parent", "-m", "--raw", "-z", "--no-abbrev", "--no-renames"])
            .args(["--diff-filter=MD", &session.tip().to_string(), "--"])
            .args([format!(":(top,exclude,literal){}", config.state_dir())])
            .run()?;
        // Each entry is ":MODE MODE OLD NEW STATUS", and then a path.
        let words: Vec<_> = log.split('\0').collect();
        let entries = words.windows(2).filter(|entry| entry[0].trim_start().starts_with(":100"));
        let mut edits = HashMap::<&str, usize>::new();
        let recent = entries.filter(|entry| {
            let count = edits.entry(entry[1]).or_default();
            *count += 1;
            *count <= EDITS && config.format_of(entry[1]).is_some()
        });
        let versions = recent.flat_map(|entry| {
            let ids = entry[0].split(' ').skip(2).take(2).filter_map(|id| id.parse().ok());
            ids.map(|id| (entry[1], id))
        });
        let unread: Vec<(&str, Oid)> =
            versions.filter(|(_, id)| self.versions.insert(*id)).collect();
        repo.fetch_missing(unread.iter().map(|(_, id)| *id))
            .inspect_err(|_| self.versions.clear())?;
        let found = in_parallel(&unread, |(path, id)| {
            let bytes = repo.libgit2().find_blob(*id).map(|blob| blob.content().to_vec());
            secrets::in_file(config, path, &bytes.unwrap_or_default())
        });
        Ok(found.concat())
    }
}

/// Those in the files that cells own or read, and those that open changes have replaced, which a shallow clone has too.
pub fn current(world: &World) -> Vec<String> {
    let mut found = secrets::in_fleet(&world.config, &world.fleet);
    let visits = world.changes.values().flat_map(|change| change.progress.visits.iter());
    for wrote in visits.flat_map(|(_, visit)| &visit.writes) {
        found.extend(secrets::in_write(&world.config, &wrote.write));
    }
    found
}

/// The `secret_fields` of the fleets that `file` and the current folder lie in. The rest of their
/// configs is not read, since `edit` may be what mends it.
pub fn fields_around(file: &Path, named: Option<&Path>) -> Result<Vec<document::Path>> {
    let starts: Vec<_> =
        [file, Path::new(".")].iter().flat_map(|path| path.canonicalize()).collect();
    let folders = starts.iter().flat_map(|start| start.ancestors());
    let names: Vec<_> = named.into_iter().chain([Path::new("ringctl.toml")]).collect();
    let mut fields = Vec::new();
    for config in folders.flat_map(|folder| names.iter().map(move |name| folder.join(name))) {
        let Ok(bytes) = std::fs::read(&config) else { continue };
        let parsed = Document::parse("ringctl.toml", &bytes).map_err(|error| {
            error.hint(format!("{} must be readable, to tell what is secret", config.display()))
        })?;
        let listed = &parsed.roots()[0]["fleet"]["secret_fields"];
        for field in secrets::within(listed) {
            fields.push(field.parse()?);
        }
    }
    Ok(fields)
}
