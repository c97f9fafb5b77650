//! A fingerprint of all the files that a target owns or reads, and reading its model.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::sync::Arc;

use super::Fleet;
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
        let shared = self.shared_prints.get_or_init(|| {
            let mut prints = SharedPrints::new();
            for path in self.shared_files().unwrap_or_default().into_iter().collect::<BTreeSet<_>>()
            {
                let Ok(Owner::Shared(readers)) = self.owner(&path) else { continue };
                let content = Fingerprint::of(self.files.require(&path).unwrap_or_default()).0;
                for ring in readers.rings {
                    let key = (ring, readers.app.clone());
                    let earlier =
                        prints.remove(&key).map(|fingerprint| fingerprint.0).unwrap_or_default();
                    prints.insert(
                        key,
                        Fingerprint::of(format!("{earlier}\0{}\0{content}", readers.name)),
                    );
                }
            }
            Arc::new(prints)
        });
        let read = [None, Some(target.app().clone())].map(|app| shared.get(&(target.ring, app)));
        let own = self.own_fingerprint(target).clone();
        read.into_iter().flatten().fold(own, |all, read| Fingerprint::of(all.0 + &read.0))
    }

    /// Of the target's model and its other files. Moving them leaves it as it is.
    fn own_fingerprint<'a>(&self, target: &'a Target) -> &'a Fingerprint {
        target.fingerprint.get_or_init(|| {
            let content =
                |path: &str| Fingerprint::of(self.bytes(target, path).unwrap_or_default());
            let model = content(target.path().unwrap_or_default());
            let others = self.other_files(target).unwrap_or_default();
            if others.is_empty() {
                return model;
            }
            let others =
                others.iter().map(|file| format!("\0{}\0{}", file.name, content(&file.path).0));
            Fingerprint::of(model.0 + &others.collect::<String>())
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
        Ok(Model { bytes: document.text().as_bytes().into(), tier, tag })
    }
}
