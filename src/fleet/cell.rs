//! One cell: where its model is, and what the model says about it.

use std::sync::OnceLock;

use super::Fleet;
use super::files::{Bytes, Files, folder_of};
use crate::config::name::name;
use crate::config::{Config, Tier};
use crate::digest::{Fingerprint, digest};
use crate::document::Document;
use crate::error::{Error, Result};

name! {
    /// A cell, as `fleet.name` names it.
    CellName
}

#[derive(Clone, Debug)]
pub struct Cell {
    pub name: CellName,
    /// The position of its ring in the config.
    pub ring: usize,
    /// Where the model is now.
    pub path: String,
    /// Where the model is when the cell is not in quarantine.
    pub home: String,
    pub quarantined: bool,
    pub(super) model: OnceLock<Result<Model>>,
    fingerprint: OnceLock<Fingerprint>,
}

impl Cell {
    pub fn new(name: CellName, ring: usize, path: String) -> Self {
        Self {
            name,
            ring,
            home: path.clone(),
            path,
            quarantined: false,
            model: OnceLock::new(),
            fingerprint: OnceLock::new(),
        }
    }

    /// The same cell, with another model.
    pub fn with_model(&self, model: Model) -> Self {
        Self { model: Ok(model).into(), ..self.unread() }
    }

    /// The same cell, with its model yet to be read.
    pub fn unread(&self) -> Self {
        Self {
            name: self.name.clone(),
            ring: self.ring,
            path: self.path.clone(),
            home: self.home.clone(),
            quarantined: self.quarantined,
            model: OnceLock::new(),
            fingerprint: OnceLock::new(),
        }
    }

    /// The same cell, after any of its files has been written.
    pub fn rewritten(self) -> Self {
        Self { fingerprint: OnceLock::new(), ..self }
    }
}

impl Fleet {
    /// Of the cell's model, and of the rest of its folder if it has one to itself. Moving them
    /// leaves it as it is.
    pub fn fingerprint<'a>(&self, cell: &'a Cell) -> &'a Fingerprint {
        cell.fingerprint.get_or_init(|| {
            let content = |path: &str| Fingerprint::of(self.bytes(cell, path).unwrap_or_default());
            if !self.config.fleet.models.folder_per_cell() {
                return content(&cell.path);
            }
            let folder = folder_of(&cell.home);
            let mut others = self.files.list(folder, None).unwrap_or_default();
            others.retain(|path| *path != cell.path);
            others.sort();
            let others = others
                .iter()
                .map(|path| format!("\0{}\0{}", &path[folder.len()..], content(path).0));
            Fingerprint::of(content(&cell.path).0 + &others.collect::<String>())
        })
    }
}

/// A model that parses. Only its bytes are kept: parsed, a large fleet would not fit in memory.
#[derive(Clone, Debug)]
pub struct Model {
    pub bytes: Bytes,
    pub tier: Tier,
    pub tag: String,
}

impl Model {
    pub fn of(config: &Config, cell: &Cell, document: &Document) -> Result<Self> {
        let fleet = &config.fleet;
        let carried = document.get(&fleet.tier_field).filter(|tier| !tier.is_null());
        let tier = match carried.and_then(|_| document.show(&fleet.tier_field)) {
            Some(tier) => tier.parse().map_err(|cause: String| {
                let field = &fleet.tier_field;
                Error::refused(format!("{}: {cause}", cell.path))
                    .hint(format!("if `{field}` means something else, set `fleet.tier_field`"))
            })?,
            None => {
                let listed = fleet.tiers.iter().find(|(names, _)| names.matches(&cell.name));
                listed.map_or(Tier::DEFAULT, |(_, tier)| *tier)
            }
        };
        Ok(Self { bytes: document.text().as_bytes().into(), tier, tag: tag(config, document) })
    }
}

fn tag(config: &Config, document: &Document) -> String {
    let field = &config.fleet.tag_field;
    let tagged = document.get(field).filter(|tag| !tag.is_null());
    tagged.and_then(|_| document.show(field)).unwrap_or_default()
}

/// Names what is deployed on a cell. An empty tag adds nothing, so that no untagged hash moves.
pub fn deployment_hash(config: &Config, document: &Document) -> String {
    let mut text = String::new();
    for field in &config.fleet.deployment_fields {
        if let Some(value) = document.show(field) {
            text.push_str(&format!("{field}\0{value}\0"));
        }
    }
    let tag = tag(config, document);
    if !tag.is_empty() {
        text.push_str(&format!("\0{tag}\0"));
    }
    digest(&text)[..12].to_owned()
}
