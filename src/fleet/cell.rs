//! One cell: where its model is, and what the model says about it.

use std::sync::OnceLock;

use super::files::Bytes;
use crate::config::name::name;
use crate::config::{Config, Tier};
use crate::digest::digest;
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
}

impl Cell {
    pub fn new(name: CellName, ring: usize, path: String) -> Self {
        Self { name, ring, home: path.clone(), path, quarantined: false, model: OnceLock::new() }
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
        }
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
