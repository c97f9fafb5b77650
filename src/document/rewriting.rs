//! Works out which fields a commit or a copy writes, and applies it to a file.

use super::moved_on::conflict;
use super::rewrite::{Rewrite, StoredRewrite};
use super::{Applied, Extent, File, Place, Write, moved_on};
use crate::error::Result;

impl From<StoredRewrite> for Rewrite {
    fn from(asked: StoredRewrite) -> Self {
        let [before, after] = [&asked.before, &asked.after]
            .map(|contents| move || File::new("", asked.format, contents.clone()));
        let (places, values) = if asked.overwrite || asked.before.is_none() || asked.after.is_none()
        {
            (vec![Place::file()], vec![None])
        } else {
            match by_fields(&before(), &after()) {
                None => (vec![asked.text_place(Extent::Lines)], vec![None]),
                Some((writes, _)) if writes.is_empty() => {
                    (vec![asked.text_place(Extent::Layout)], vec![None])
                }
                Some((writes, _)) => writes
                    .into_iter()
                    .map(|write| (write.place, write.after.map(|source| source.show())))
                    .unzip(),
            }
        };
        Self { asked, places, values }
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
    /// Whether it leaves every comment, and the file's mode, as they are.
    pub fn changes_only_fields(&self) -> bool {
        let StoredRewrite { overwrite, format, before, after } = &self.asked;
        let [old, new] = [before, after].map(|contents| File::new("", *format, contents.clone()));
        !overwrite
            && by_fields(&old, &new).is_some_and(|(_, undone)| undone.contents == old.contents)
    }

    /// The commit, for a file that conflicts with it. The file keeps what the commit does not touch.
    pub fn forced_onto(&self, old: &File) -> Self {
        let StoredRewrite { before, after, .. } = &self.asked;
        let [base, wanted] = [before, after].map(|contents| old.with_contents(contents.clone()));
        let by_lines = || {
            let merged = old.merge_over([before.as_ref(), after.as_ref()])?;
            (merged.document.is_ok() || wanted.document.is_err()).then_some(merged)
        };
        match moved_on::force_over([&base, &wanted], old).or_else(by_lines) {
            Some(new) => Self::between(old.format, old.contents.clone(), new.contents),
            None => Self::copy(after.clone()),
        }
    }

    pub(super) fn onto(&self, old: &File, may_replace: &dyn Fn(&Place) -> bool) -> Result<Applied> {
        let StoredRewrite { overwrite, before, after, .. } = &self.asked;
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
        let [base, wanted] = [before, after].map(|contents| old.with_contents(contents.clone()));
        let new = match merged {
            Some(exact) if old.contents == base.contents => exact,
            merged => moved_on::carry_over([&base, &wanted], old, merged, may_replace)?,
        };
        let Some((mut writes, undone)) = by_fields(old, &new) else { return whole(lines, new) };
        // What it finds done is recorded too, so that no older change writes over it.
        let (document, mut done) = (new.require_document()?, Vec::new());
        if old.contents != base.contents {
            done = base.require_document()?.diff_by_item(wanted.require_document()?);
            done.retain(|write| {
                !writes.iter().any(|other| document.relate(&other.place, &write.place).overlaps())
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
