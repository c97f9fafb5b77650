//! What a person asked to have edited, and how an intent stores it.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};

use super::data::Data;
use super::{DocSelector, Document, Patch, Path, Place, Rewrite, Substitution, Typing, is_default};
use crate::error::Result;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edits {
    #[serde(default)]
    pub list: Vec<Edit>,
    /// Make what is missing, parents too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub create: bool,
    /// Leave a file alone if it lacks a path.
    #[serde(default, skip_serializing_if = "is_default")]
    pub if_present: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub typing: Typing,
    #[serde(default, skip_serializing_if = "is_default")]
    pub doc: Option<DocSelector>,
}

/// Values are text as typed, since only the file that they go into gives them a type.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "StoredEdit", into = "StoredEdit")]
pub enum Edit {
    Set {
        path: Path,
        value: String,
    },
    Unset {
        path: Path,
    },
    Append {
        path: Path,
        value: String,
    },
    Remove {
        path: Path,
        value: String,
    },
    Replace {
        path: Path,
        old: String,
        new: String,
    },
    ReplaceRegex {
        path: Path,
        pattern: String,
        new: String,
    },
    Patch(Patch),
    /// It is the only edit of its list.
    File(Arc<Rewrite>),
}

impl Edits {
    pub fn of_file(rewrite: Rewrite) -> Self {
        Self { list: vec![Edit::File(Arc::new(rewrite))], create: true, ..Self::default() }
    }

    /// Its edit, if that is given as a file's contents.
    pub fn rewrite(&self) -> Option<&Rewrite> {
        if let [Edit::File(rewrite)] = &self.list[..] { Some(rewrite) } else { None }
    }
    /// Whether they were looked up by `--copy` or `--copy-file`.
    pub fn is_copy(&self) -> bool {
        self.typing == Typing::Copied || self.rewrite().is_some_and(Rewrite::is_copy)
    }

    /// Whether a ringctl that reads only intents of format 1 could not read these.
    pub fn needs_format_2(&self) -> bool {
        self.typing == Typing::Copied
            || self.list.iter().any(|edit| {
                matches!(edit, Edit::Remove { .. } | Edit::ReplaceRegex { .. } | Edit::File(_))
                    || edit.paths().into_iter().any(Path::needs_format_2)
            })
    }

    /// The places that these edits write, as they were typed.
    pub fn places(&self) -> Vec<Place> {
        self.list.iter().flat_map(|edit| self.places_of(edit)).collect()
    }

    pub fn places_of(&self, edit: &Edit) -> Vec<Place> {
        let places = match edit {
            Edit::Set { path, .. }
            | Edit::Unset { path }
            | Edit::Replace { path, .. }
            | Edit::ReplaceRegex { path, .. } => {
                vec![Place::at(path.clone())]
            }
            Edit::Append { path, value } | Edit::Remove { path, value } => {
                let item = self.typing.fresh(value).as_ref().map_or(value.clone(), Data::show);
                vec![Place { item: Some(item), ..Place::at(path.clone()) }]
            }
            Edit::Patch(patch) => patch.places(),
            Edit::File(rewrite) => return rewrite.places().to_vec(),
        };
        places.into_iter().map(|place| Place { doc: self.doc.clone(), ..place }).collect()
    }
}

impl Edit {
    /// Whether what it leaves at its path is the same whatever stood there.
    pub fn overwrites(&self) -> bool {
        matches!(self, Self::Set { .. } | Self::Unset { .. })
            || matches!(self, Self::File(rewrite) if rewrite.is_copy())
    }

    /// Whether it writes a part of a string, and leaves the rest to other changes.
    pub fn is_substitution(&self) -> bool {
        matches!(self, Self::Replace { .. } | Self::ReplaceRegex { .. })
    }

    /// What it does to a string, if it is a substitution. An error says what is wrong with its words.
    pub fn substitution(&self) -> Result<Option<Substitution<'_>>> {
        match self {
            Self::Replace { old, new, .. } => Substitution::text(old, new).map(Some),
            Self::ReplaceRegex { pattern, new, .. } => {
                Substitution::pattern(pattern, new).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Whether it can be made only on the value that its author had in mind.
    pub fn needs_old_value(&self) -> bool {
        self.is_substitution()
            || (matches!(self, Self::Patch(_) | Self::File(_)) && !self.overwrites())
    }

    /// Whether it takes something out of a path that `document` no longer has.
    pub fn has_nothing_to_remove(&self, document: &Document) -> bool {
        matches!(self, Self::Unset { path } | Self::Remove { path, .. } if document.get(path).is_none())
    }

    /// The words that ask for this on the command line, unquoted.
    pub fn args(&self) -> Vec<String> {
        match self {
            Self::Set { path, value } => vec![path.to_string(), value.clone()],
            Self::Unset { path } => vec!["--unset".into(), path.to_string()],
            Self::Append { path, value } => {
                vec!["--append".into(), path.to_string(), value.clone()]
            }
            Self::Replace { path, old, new } => {
                vec!["--replace".into(), path.to_string(), old.clone(), new.clone()]
            }
            Self::Remove { path, value } => {
                vec!["--remove".into(), path.to_string(), value.clone()]
            }
            Self::ReplaceRegex { path, pattern, new } => {
                vec!["--replace-regex".into(), path.to_string(), pattern.clone(), new.clone()]
            }
            Self::Patch(_) => vec!["--patch".into(), "FILE".into()],
            Self::File(rewrite) if rewrite.is_copy() => vec!["--copy-file".into(), "NAME".into()],
            Self::File(_) => vec!["--from-commit".into(), "REV".into()],
        }
    }

    pub(super) fn paths(&self) -> Vec<&Path> {
        match self {
            Self::Set { path, .. }
            | Self::Unset { path }
            | Self::Append { path, .. }
            | Self::Remove { path, .. }
            | Self::Replace { path, .. }
            | Self::ReplaceRegex { path, .. } => vec![path],
            Self::Patch(patch) => patch.paths(),
            Self::File(_) => Vec::new(),
        }
    }
}

/// An edit as `{set: PATH, value: VALUE}` and the like. A tagged enum would not do: serde buffers
/// its fields, which turns a bare 1.30 into 1.3.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct StoredEdit {
    #[serde(skip_serializing_if = "Option::is_none")]
    set: Option<Path>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unset: Option<Path>,
    #[serde(skip_serializing_if = "Option::is_none")]
    append: Option<Path>,
    #[serde(skip_serializing_if = "Option::is_none")]
    remove: Option<Path>,
    #[serde(skip_serializing_if = "Option::is_none")]
    replace: Option<Path>,
    #[serde(skip_serializing_if = "Option::is_none")]
    replace_regex: Option<Path>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<Patch>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<Arc<Rewrite>>,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "as_typed")]
    value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "as_typed")]
    old: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "as_typed")]
    new: Option<String>,
}

/// Reads a bare `null` as that word, not as a missing value.
fn as_typed<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    String::deserialize(deserializer).map(Some)
}

impl From<Edit> for StoredEdit {
    fn from(edit: Edit) -> Self {
        let none = Self::default();
        match edit {
            Edit::Set { path, value } => Self { set: Some(path), value: Some(value), ..none },
            Edit::Unset { path } => Self { unset: Some(path), ..none },
            Edit::Append { path, value } => Self { append: Some(path), value: Some(value), ..none },
            Edit::Replace { path, old, new } => {
                Self { replace: Some(path), old: Some(old), new: Some(new), ..none }
            }
            Edit::Remove { path, value } => Self { remove: Some(path), value: Some(value), ..none },
            Edit::ReplaceRegex { path, pattern, new } => {
                Self { replace_regex: Some(path), old: Some(pattern), new: Some(new), ..none }
            }
            Edit::Patch(patch) => Self { patch: Some(patch), ..none },
            Edit::File(rewrite) => Self { file: Some(rewrite), ..none },
        }
    }
}

impl TryFrom<StoredEdit> for Edit {
    type Error = &'static str;

    fn try_from(stored: StoredEdit) -> Result<Self, Self::Error> {
        let StoredEdit {
            set,
            unset,
            append,
            remove,
            replace,
            replace_regex,
            patch,
            file,
            value,
            old,
            new,
        } = stored;
        let paths = [&set, &unset, &append, &remove, &replace, &replace_regex];
        let kinds = paths.into_iter().flatten().count() + patch.iter().len() + file.iter().len();
        let edit = match (value, old, new) {
            _ if kinds != 1 => None,
            (None, None, None) => unset
                .map(|path| Self::Unset { path })
                .or(patch.map(Self::Patch))
                .or(file.map(Self::File)),
            (Some(value), None, None) => match (set, append, remove) {
                (Some(path), ..) => Some(Self::Set { path, value }),
                (_, Some(path), _) => Some(Self::Append { path, value }),
                (.., path) => path.map(|path| Self::Remove { path, value }),
            },
            (None, Some(old), Some(new)) => match replace {
                Some(path) => Some(Self::Replace { path, old, new }),
                None => replace_regex.map(|path| Self::ReplaceRegex { path, pattern: old, new }),
            },
            _ => None,
        };
        edit.ok_or(
            "an edit is `set`, `append` or `remove` with `value`, `replace` or `replace_regex` with \
             `old` and `new`, `unset`, `patch` or `file`",
        )
    }
}
