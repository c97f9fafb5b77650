//! Symlinks and submodules that stand where models would be.

use std::collections::BTreeMap;

use super::Fleet;
use super::files::{Files, Link, is_under};
use super::layout;
use super::survey::outermost;
use crate::config::Config;
use crate::config::pattern::{Match, Pattern};
use crate::error::{Error, Result};

/// The ring of a model at `path`, by its path alone.
fn ring_at(config: &Config, path: &str) -> Option<usize> {
    layout::ring_at(config, path, || Err(Error::refused("it is behind a link")))
}

fn hides_models(path: &str, kind: &str) -> Error {
    Error::refused(format!("{path} is a {kind}, so no model in it is in the fleet"))
        .hint("put the folder itself there, or leave it out with `fleet.exclude`")
}

/// The error for a link at `path`, if `fleet.models` would look for a model inside it.
pub fn in_place_of_a_folder(config: &Config, path: &str, kind: &str) -> Option<Error> {
    let hides = |pattern: &Pattern| {
        let rest: Vec<_> = pattern.text().split('/').skip(path.split('/').count()).collect();
        let inside = rest.join("/").replace("**/", "").replace(".*", ".yaml").replace('*', "x");
        let model = |ring: &str| {
            let values = Match { ring: Some(ring), cell: Some("x"), app: Some("x") };
            format!("{path}/{}", values.fill(&inside))
        };
        !rest.is_empty()
            && config.rings.iter().any(|ring| ring_at(config, &model(&ring.name)).is_some())
    };
    config.fleet.models.iter().any(hides).then(|| hides_models(path, kind))
}

impl Fleet {
    /// The symlinks and submodules in the folders that hold models.
    pub fn links(&self) -> Result<BTreeMap<String, Link>> {
        let mut links = BTreeMap::new();
        for folder in outermost(self.config.fleet.models.iter()) {
            links.extend(self.files.links(folder, Some(self.config.state_dir()))?);
        }
        Ok(links)
    }

    /// Reports the links that hide models, and notes the files that a link gives to another ring.
    pub(super) fn find_links(&mut self) -> Result<()> {
        let config = self.config.clone();
        for (path, link) in self.links()? {
            let Some(target) = link.target(&path) else {
                let kind = if matches!(link, Link::Submodule) { "submodule" } else { "symlink" };
                self.strays.extend(in_place_of_a_folder(&config, &path, kind));
                continue;
            };
            let inside = self.files.list(&target, None)?;
            let mut hides = false;
            for file in inside.iter().chain([&target]) {
                let seen_as = format!("{path}{}", &file[target.len()..]);
                let Some(ring) = ring_at(&config, &seen_as) else { continue };
                hides |= is_under(file, &target);
                if self.targets().any(|cell| cell.path() == Some(file) && cell.ring != ring) {
                    self.linked.insert(target.clone(), path.clone());
                }
            }
            self.strays.extend(hides.then(|| hides_models(&path, "symlink")));
        }
        Ok(())
    }

    /// Refuses a file whose edit would reach another ring at the same moment.
    pub(super) fn require_unlinked(&self, path: &str) -> Result<()> {
        match self.linked.iter().find(|(target, _)| path == *target || is_under(path, target)) {
            None => Ok(()),
            Some((target, link)) => Err(Error::refused(format!(
                "{link} is a symlink to {target}, so an edit would reach two rings at once"
            ))
            .hint("put a copy in the link's place, or leave the link out with `fleet.exclude`")),
        }
    }
}
