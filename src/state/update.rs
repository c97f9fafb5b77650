//! An update: which edits, for which cells, and how far they go by themselves.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::stored::is_default;
use super::{Kind, Part, Parts};
use crate::config::{AppName, RingName, Tier};
use crate::document::{Edits, Path};
use crate::fleet::{CellName, FileRef};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "StoredUpdate", into = "StoredUpdate")]
pub struct Update {
    /// Left out, the default app. Several make one release.
    pub apps: Vec<AppName>,
    /// Where it starts.
    pub ring: RingName,
    /// The last ring that it enters by itself, or `all`.
    pub through: Option<RingName>,
    /// It ends at its reach.
    pub only: bool,
    pub max_tier: Option<Tier>,
    pub cells: Vec<CellName>,
    pub tag: Option<String>,
    pub having: BTreeMap<Path, String>,
    pub from: Option<String>,
    /// The readers of a shared file that it goes on with, despite quarantine and filters.
    pub include: Vec<CellName>,
    /// Found when it is authored. Every edit is held to it again before it is committed.
    pub kind: Option<Kind>,
    pub parts: Parts,
}

impl Update {
    pub fn new(ring: RingName, parts: impl IntoIterator<Item = Part>) -> Self {
        Self {
            ring,
            apps: Vec::new(),
            include: Vec::new(),
            through: None,
            only: false,
            max_tier: None,
            cells: Vec::new(),
            tag: None,
            having: BTreeMap::new(),
            from: None,
            kind: None,
            parts: parts.into_iter().collect(),
        }
    }

    pub fn is_for(&self, app: &AppName) -> bool {
        if self.apps.is_empty() { app.is_default() } else { self.apps.contains(app) }
    }

    pub fn max_tier(&self) -> Tier {
        self.max_tier.unwrap_or(Tier::MAX)
    }

    /// Whether a cell's model decides if the cell gets it.
    pub fn depends_on_model(&self) -> bool {
        self.from.is_some()
            || !self.having.is_empty()
            || self.parts.iter().any(|part| part.edits.if_present)
    }

    /// Whether a ringctl that reads only intents of format 1 could not read it.
    pub(super) fn needs_format_2(&self) -> bool {
        !(self.apps.is_empty() && self.include.is_empty())
            || self.parts.plain().is_none_or(|part| part.edits.needs_format_2())
            || self.having.keys().any(Path::needs_format_2)
    }
}

/// One part that is for all is stored as `file` and `edits`. The order of the fields must stay,
/// since an MR's branch is named by their hash.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename = "Update")]
struct StoredUpdate {
    #[serde(default, skip_serializing_if = "is_default")]
    apps: Vec<AppName>,
    ring: RingName,
    #[serde(default, skip_serializing_if = "is_default")]
    through: Option<RingName>,
    #[serde(default, skip_serializing_if = "is_default")]
    only: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    max_tier: Option<Tier>,
    #[serde(default, skip_serializing_if = "is_default")]
    cells: Vec<CellName>,
    #[serde(default, skip_serializing_if = "is_default")]
    tag: Option<String>,
    #[serde(default, rename = "where", skip_serializing_if = "is_default")]
    having: BTreeMap<Path, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    from: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    file: FileRef,
    #[serde(default, skip_serializing_if = "is_default")]
    include: Vec<CellName>,
    #[serde(default, skip_serializing_if = "is_default")]
    kind: Option<Kind>,
    #[serde(default, skip_serializing_if = "is_default")]
    edits: Option<Edits>,
    #[serde(default, skip_serializing_if = "is_default")]
    parts: Vec<Arc<Part>>,
}

impl From<Update> for StoredUpdate {
    fn from(update: Update) -> Self {
        let Update {
            apps,
            ring,
            through,
            only,
            max_tier,
            cells,
            tag,
            having,
            from,
            include,
            kind,
            parts,
        } = update;
        let (file, edits, parts) = match parts.plain() {
            Some(part) => (part.file.clone(), Some(part.edits.clone()), Vec::new()),
            None => (FileRef::Model, None, parts.to_vec()),
        };
        Self {
            apps,
            ring,
            through,
            only,
            max_tier,
            cells,
            tag,
            having,
            from,
            file,
            include,
            kind,
            edits,
            parts,
        }
    }
}

impl TryFrom<StoredUpdate> for Update {
    type Error = &'static str;

    fn try_from(stored: StoredUpdate) -> Result<Self, Self::Error> {
        let StoredUpdate {
            apps,
            ring,
            through,
            only,
            max_tier,
            cells,
            tag,
            having,
            from,
            file,
            include,
            kind,
            edits,
            parts,
        } = stored;
        let parts = match (edits, parts.is_empty()) {
            (Some(edits), true) => Parts::from_iter([Part::new(file, edits)]),
            (None, false) if file.is_model() => Parts::from_iter(parts),
            _ => return Err("an update has `edits`, perhaps with a `file`, or else `parts`"),
        };
        Ok(Self {
            apps,
            ring,
            through,
            only,
            max_tier,
            cells,
            tag,
            having,
            from,
            include,
            kind,
            parts,
        })
    }
}
