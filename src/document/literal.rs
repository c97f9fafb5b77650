//! Turns what stands at a place into the edits that would put the same in another file.

use super::data::{Data, is_json_number};
use super::formats::yaml;
use super::lookup::{expand, expression, stable_path, walk};
use super::tree::View;
use super::typing::is_bare;
use super::value_kind::ValueKind;
use super::{Document, Edit, Format, Path, Place, marks};
use crate::error::{Error, Result};

impl Document {
    /// One edit, or with `[*]` one for each element, which goes by its name if it has one.
    /// Their values are for [`Typing::Copied`](super::Typing::Copied).
    pub fn as_edits(&self, place: &Place) -> Result<Vec<Edit>> {
        let root = match self.homes(place)[..] {
            [home] => self.root(home),
            [_, _, ..] if self.get_at(place).is_some() => {
                return Err(Error::refused(format!("`{}` fits several documents", place.path))
                    .hint("pick one with --doc N, counted from 0, or --doc kind=Deployment"));
            }
            _ => return Err(Error::refused(format!("no field `{place}`"))),
        };
        self.require_unsigned()?;
        let each = expand(root, &place.path).into_iter().map(|typed| {
            let trail = walk(root, &typed);
            let view = trail.found().ok_or_else(|| trail.missing())?;
            if view.has_expression() {
                return Err(expression(&typed, "holds"));
            }
            let path = match place.path.is_plural() {
                true => stable_path(&trail.views, &[], root, false),
                false => typed.clone(),
            };
            if holds_what_is_beyond_json(view) {
                return Err(would_change_its_type(&path));
            }
            let value = if is_beyond_json(view) { view.data().show() } else { view.data().json() };
            let tag = marks::tag(view).map_or(String::new(), |tag| format!("{tag} "));
            Ok(Edit::Set { path, value: tag + &value })
        });
        each.collect()
    }
}

/// What a copied value is in a file of `format`, in place of `old`. It is read there as at its source.
pub(super) fn copied(value: &str, old: Option<View>, format: Format, path: &Path) -> Result<Data> {
    let (tag, text) = match value.split_once(' ') {
        Some((tag, text)) if tag.starts_with('!') => (Some(tag), text),
        _ => (None, value),
    };
    let own = old.and_then(marks::tag);
    if own != tag {
        let [own, tag] = [own, tag]
            .map(|item| item.map_or("no tag".into(), |other| format!("the tag `{other}`")));
        return Err(Error::refused(format!("`{path}` has {tag} at the source and {own} here"))
            .hint("--copy changes no tag; use --copy-file or --from-commit"));
    }
    if let Ok(data) = Data::from_json(text) {
        // Equal data would be left as it is spelt.
        let differs =
            old.is_some_and(|old| old.data().same(&data) && holds_what_is_beyond_json(old));
        return if differs { Err(would_change_its_type(path)) } else { Ok(data) };
    }
    match format.syntax().bare_kind.and_then(|bare_kind| bare_kind(text)) {
        Some(ValueKind::Number) => Ok(Data::Number(text.into())),
        // A date is the one kind of text that is written without quotes.
        Some(ValueKind::Date | ValueKind::String) => Ok(Data::Date(text.into())),
        _ => Err(Error::refused(format!(
            "{} cannot spell `{path}` as its source does",
            format.name()
        ))
        .hint("set it with PATH VALUE instead")),
    }
}

fn would_change_its_type(path: &Path) -> Error {
    Error::refused(format!(
        "`{path}` holds a tag, or a key or value such as a bare `yes` or a date, that would change its type"
    ))
    .hint("copy its fields one by one, or the whole file with --copy-file")
}

/// Whether its spelling says more than JSON can: Helm reads a bare `yes` as true, and 0644 as octal.
fn is_beyond_json(view: View) -> bool {
    match view.data() {
        Data::Date(_) => true,
        Data::Number(text) => !is_json_number(&text),
        _ => is_bare(view, yaml::has_an_old_type),
    }
}

fn holds_what_is_beyond_json(view: View) -> bool {
    view.children().any(|child| {
        marks::tag(child).is_some()
            || marks::has_a_typed_key(child)
            || match child.kind().is_container() {
                true => holds_what_is_beyond_json(child),
                false => is_beyond_json(child) && !child.value.is_number(),
            }
    })
}
