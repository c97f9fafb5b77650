//! `--replace` and `--replace-regex`, which write a part of a string.

use super::{EditError, Editor, require_literal, wrong_kind};
use crate::document::data::{Data, is_unprintable};
use crate::document::lookup::{Trail, child};
use crate::document::path::Segment;
use crate::document::splice::{Lines, Splice};
use crate::document::tree::{Style, View};
use crate::document::value_kind::ValueKind;
use crate::document::{Path, Substitution, embedded};
use crate::error::{Error, Result};

impl Editor<'_> {
    pub(super) fn substitute(
        &mut self,
        trail: &Trail,
        substitution: &Substitution,
    ) -> Result<(), EditError> {
        if let Some(done) = renamed(trail, substitution) {
            return self.keep_item(trail, done);
        }
        let view = require_literal(trail)?;
        let (ValueKind::String, Some(content)) = (view.kind(), view.value.as_str()) else {
            return Err(wrong_kind(trail, "--replace needs a string"));
        };
        if !substitution.applies_to(content) {
            return Err(no_match(trail.path, substitution).into());
        }
        let new = substitution.apply(content)?;
        if substitution.old_text().is_none()
            && !substitution.apply(&new).is_ok_and(|item| item == new)
        {
            let path = trail.path;
            return Err(Error::refused(format!(
                "the pattern would change `{path}` again each time that it is applied"
            ))
            .hint("a cell may have the result already, so the pattern must leave that as it is")
            .into());
        }
        let preferred =
            in_source(view, substitution, &new).into_iter().chain(embedded::in_place(view, &new));
        let preferred = preferred.collect();
        self.set(trail, &Data::String(new), preferred)
    }
}

/// The item that `[~text]` found before this substitution was made in that very text.
fn renamed<'a>(trail: &Trail<'a>, substitution: &Substitution) -> Option<View<'a>> {
    let ([Segment::Contains(text)], true) = (trail.rest(), trail.is_absent()) else { return None };
    let item = child(trail.end, &Segment::Contains(substitution.apply(text).ok()?))?;
    let content = item.value.as_str()?;
    (substitution.apply(content).ok()? == content).then_some(item)
}

/// Within quotes or over several lines, replacing in the source keeps escapes and folds.
fn in_source(view: View, substitution: &Substitution, new: &str) -> Option<Splice> {
    let (source, span) = (view.source(), &view.node.span);
    let start =
        if view.node.style == Style::Block { view.text.line_end(span.start) } else { span.start };
    let is_wrapped = source.starts_with(['"', '\'']) || source.contains('\n');
    let needs_escape = |c| is_unprintable(c) && !source.contains(c);
    if !is_wrapped || new.contains(needs_escape) {
        return None;
    }
    Some(Splice::new(start..span.end, substitution.apply(view.text.get(start..span.end)?).ok()?))
}

fn no_match(path: &Path, substitution: &Substitution) -> Error {
    // OLD may be a secret, so it is named only if it is spelt like a version.
    let is_version = |old: &str| {
        old.contains('.')
            && old.trim_start_matches('v').chars().all(|c| c.is_ascii_digit() || c == '.')
    };
    match substitution.old_text() {
        None => Error::refused(format!("nothing in `{path}` matches the pattern")),
        Some(old) if is_version(old) => {
            Error::refused(format!("`{path}` does not contain `{old}`"))
                .hint("a match never splits a run of digits")
        }
        Some(_) => Error::refused(format!("`{path}` does not contain the text to replace")),
    }
}
