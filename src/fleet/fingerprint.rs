//! A fingerprint of all the files that a target owns or reads, and reading its model.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::sync::Arc;

use super::Fleet;
use super::files::Files;
use super::owners::Owner;
use super::target::{Model, Target, carried};
use crate::config::{AppName, Tier};
use crate::digest::Fingerprint;
use crate::document::Document;
use crate::error::{Error, Result};

/// `None` is every app.
pub(super) type SharedPrints = BTreeMap<(usize, Option<AppName>), Fingerprint>;

impl Fleet {
    /// Of all that the target owns or reads.
    pub fn fingerprint(&self, target: &Target) -> Fingerprint {
        self.with_shared_files(target, self.own_fingerprint(target))
    }

    /// Adds the shared files that the target reads to a fingerprint of its `own`.
    pub fn with_shared_files(&self, target: &Target, own: Fingerprint) -> Fingerprint {
        let shared = self.shared_prints.get_or_init(|| {
            let mut prints = SharedPrints::new();
            for path in self.shared_files().unwrap_or_default().into_iter().collect::<BTreeSet<_>>()
            {
                let Ok(Owner::Shared(readers)) = self.owner(&path) else { continue };
                let content = self.file_fingerprint(&path);
                for ring in readers.rings {
                    let key = (ring, readers.app.clone());
                    let earlier = prints.get(&key).map(ToString::to_string).unwrap_or_default();
                    prints.insert(
                        key,
                        Fingerprint::of(format!("{earlier}\0{}\0{content}", readers.name)),
                    );
                }
            }
            Arc::new(prints)
        });
        if shared.is_empty() {
            return own;
        }
        let read = [None, Some(target.app().clone())].map(|app| shared.get(&(target.ring, app)));
        read.into_iter().flatten().fold(own, |all, read| Fingerprint::of(format!("{all}{read}")))
    }

    /// A file that is absent, or cannot be read, counts as an empty one.
    fn file_fingerprint(&self, path: &str) -> Fingerprint {
        self.files.fingerprint(path).ok().flatten().unwrap_or_else(|| Fingerprint::of_file(b""))
    }

    /// Of the target's model and its other files. Moving them leaves it as it is.
    fn own_fingerprint(&self, target: &Target) -> Fingerprint {
        *target.fingerprint.get_or_init(|| {
            let model = self.file_fingerprint(target.path().unwrap_or_default());
            let others = self.other_files(target).unwrap_or_default();
            if others.is_empty() {
                return model;
            }
            let others = others
                .iter()
                .map(|file| format!("\0{}\0{}", file.name, self.file_fingerprint(&file.path)));
            Fingerprint::of(model.to_string() + &others.collect::<String>())
        })
    }

    /// As [`Document::settings`] has them. `parse` runs only on the first asking, and a model that
    /// cannot be read has none.
    pub fn settings<'a, D: Deref<Target = Document>>(
        &self,
        target: &'a Target,
        parse: impl FnOnce() -> Result<D>,
    ) -> &'a [u64] {
        target.settings.get_or_init(|| {
            let own =
                parse().map(|item| item.settings(&crate::fleet::secrets::of(&self.config, &item)));
            own.unwrap_or_default().into()
        })
    }

    /// Tier and tag come from the app's model, else from the cell's own, else from `fleet.tiers`.
    pub fn read_model(&self, target: &Target, document: &Document) -> Result<Model> {
        let fleet = &self.config.fleet;
        let own = || self.own_target(target).map(|other| self.model(other)).transpose();
        let tier = match carried(document, &fleet.tier_field) {
            Some(tier) => tier.parse().map_err(|cause: String| {
                let field = &fleet.tier_field;
                Error::refused(format!("{}: {cause}", target.path().unwrap_or_default()))
                    .hint(format!("if `{field}` means something else, set `fleet.tier_field`"))
            })?,
            None => own()?.map(|model| model.tier).unwrap_or_else(|| {
                let listed = fleet.tiers.iter().find(|(names, _)| names.matches(&target.name.cell));
                listed.map_or(Tier::DEFAULT, |(_, tier)| *tier)
            }),
        };
        let tag = match carried(document, &fleet.tag_field) {
            Some(tag) => tag,
            None => own()?.map(|model| model.tag.clone()).unwrap_or_default(),
        };
        Ok(Model { bytes: document.bytes(), tier, tag })
    }
}
