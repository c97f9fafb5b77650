//! An edit that is given as a file's contents: what a commit made of it, or a copy.

use serde::{Deserialize, Serialize};

use super::{Applied, Contents, Extent, File, Format, Place, Write, is_default, moved_on};
use crate::digest::Fingerprint;
use crate::error::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Rewrite {
    asked: Stored,
    /// Kept, since finding them takes parsing both versions.
    places: Vec<Place>,
    values: Vec<Option<String>>,
}

/// `None` is absent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Stored {
    /// It is a copy, which does not ask what the file held.
    #[serde(skip_serializing_if = "is_default")]
    overwrite: bool,
    #[serde(skip_serializing_if = "is_default")]
    format: Option<Format>,
    #[serde(skip_serializing_if = "is_default")]
    before: Option<Contents>,
    #[serde(skip_serializing_if = "is_default")]
    after: Option<Contents>,
}

impl Stored {
    /// Comments or lines. Each change has its own, so that none counts as writing over another's.
    fn text_place(&self, extent: Extent) -> Place {
        let both = self.before.iter().chain(&self.after).map(Contents::digest).collect::<String>();
        Place { item: Some(Fingerprint::of(both).0), extent, ..Place::file() }
    }
}

impl From<Stored> for Rewrite {
    fn from(asked: Stored) -> Self {
        let [before, after] = [&asked.before, &asked.after]
            .map(|own| move || File::new("", asked.format, own.clone()));
        let (places, values) = if asked.overwrite || asked.before.is_none() || asked.after.is_none()
        {
            (vec![Place::file()], vec![None])
        } else {
            match by_fields(&before(), &after()) {
                None => (vec![asked.text_place(Extent::Lines)], vec![None]),
                Some((writes, _)) if writes.is_empty() => {
                    (vec![asked.text_place(Extent::Layout)], vec![None])
                }
                Some((writes, _)) => {
                    writes.into_iter().map(|it| (it.place, it.after.map(|own| own.show()))).unzip()
                }
            }
        };
        Self { asked, places, values }
    }
}

impl From<Rewrite> for Stored {
    fn from(rewrite: Rewrite) -> Self {
        rewrite.asked
    }
}

/// The writes from `old` to `new`, and `new` with those undone, which has the data of `old`.
/// `None` when fields cannot tell the difference, as in a script or in a file that SOPS has signed.
fn by_fields(old: &File, new: &File) -> Option<(Vec<Write>, File)> {
    let writes = old.document.as_ref().ok()?.diff_by_item(new.document.as_ref().ok()?);
    let undone = new.undo(&writes).ok()?;
    undone.has_the_data_of(old).then_some((writes, undone))
}

impl Rewrite {
    pub fn between(
        format: Option<Format>,
        before: Option<Contents>,
        after: Option<Contents>,
    ) -> Self {
        Stored { overwrite: false, format, before, after }.into()
    }

    /// With `None`, it removes the file.
    pub fn copy(after: Option<Contents>) -> Self {
        Stored { overwrite: true, after, ..Stored::default() }.into()
    }

    /// The commit, for a file that conflicts with it. The file keeps what the commit does not touch.
    pub fn forced_onto(&self, old: &File) -> Self {
        let Stored { before, after, .. } = &self.asked;
        let [base, wanted] = [before, after].map(|own| old.with_contents(own.clone()));
        let by_lines = || {
            let merged = old.merge_over([before.as_ref(), after.as_ref()])?;
            (merged.document.is_ok() || wanted.document.is_err()).then_some(merged)
        };
        match moved_on::force_over([&base, &wanted], old).or_else(by_lines) {
            Some(new) => Self::between(old.format, old.contents.clone(), new.contents),
            None => Self::copy(after.clone()),
        }
    }

    pub fn is_copy(&self) -> bool {
        self.asked.overwrite
    }

    /// Whether a commit has added the file.
    pub fn adds(&self) -> bool {
        !self.is_copy() && self.asked.before.is_none()
    }

    pub fn removes(&self) -> bool {
        self.asked.after.is_none()
    }

    /// Whether it leaves every comment, and the file's mode, as they are.
    pub fn changes_only_fields(&self) -> bool {
        let Stored { overwrite, format, before, after } = &self.asked;
        let [old, new] = [before, after].map(|own| File::new("", *format, own.clone()));
        !overwrite
            && by_fields(&old, &new).is_some_and(|(_, undone)| undone.contents == old.contents)
    }

    pub fn places(&self) -> &[Place] {
        &self.places
    }

    /// The value that it leaves at each of its places, if any.
    pub fn values(&self) -> &[Option<String>] {
        &self.values
    }

    pub(super) fn onto(&self, old: &File, may_replace: &dyn Fn(&Place) -> bool) -> Result<Applied> {
        let Stored { overwrite, before, after, .. } = &self.asked;
        let whole = |place: Place, new: File| {
            let write = Write::of_contents(place, [&old.contents, &new.contents]);
            Ok(Applied::new(new, vec![write]))
        };
        let (Some(base), Some(wanted), false) = (before, after, overwrite) else {
            return match before {
                _ if *overwrite
                    || [before, after].contains(&&old.contents)
                    || (after.is_none() && may_replace(&Place::file())) =>
                {
                    whole(Place::file(), old.with_contents(after.clone()))
                }
                None => Err(conflict("another file of that name has been added")),
                Some(_) => Err(conflict("the file that it removes has been changed")),
            };
        };
        let own = old.contents.as_ref().ok_or_else(|| conflict("the file has been removed"))?;
        let merged = own.merge(base, wanted).map(|merged| old.with_contents(Some(merged)));
        let lines = self.asked.text_place(Extent::Lines);
        if self.places == [lines.clone()] {
            return whole(
                lines,
                merged.ok_or_else(|| conflict("the same lines have been changed"))?,
            );
        }
        let [base, wanted] = [before, after].map(|own| old.with_contents(own.clone()));
        let new = match merged {
            Some(exact) if old.contents == base.contents => exact,
            merged => moved_on::carry_over([&base, &wanted], old, merged, may_replace)?,
        };
        let Some((mut writes, undone)) = by_fields(old, &new) else { return whole(lines, new) };
        // What it finds done is recorded too, so that no older change writes over it.
        let (document, mut done) = (new.require_document()?, Vec::new());
        if old.contents != base.contents {
            done = base.require_document()?.diff_by_item(wanted.require_document()?);
            done.retain(|it| {
                !writes.iter().any(|own| document.relate(&own.place, &it.place).overlaps())
            });
        }
        writes.extend(done.into_iter().map(Write::found_done));
        // It comes first, and so is undone last: once the fields are back, only comments differ.
        if undone.contents != old.contents || writes.is_empty() {
            let layout = self.asked.text_place(Extent::Layout);
            writes.insert(0, Write::of_contents(layout, [&old.contents, &undone.contents]));
        }
        Ok(Applied::new(new, writes))
    }
}

pub(super) fn conflict(what: &str) -> Error {
    Error::refused(format!("{what} since the commit was made"))
        .hint("rebase the commit on main, and ask again")
}
