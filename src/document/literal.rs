//! Turns what stands at a place into the edits that would put the same in another file.

use super::data::{Data, is_json_number};
use super::lookup::{expand, expression, stable_path, walk};
use super::tree::View;
use super::typing::is_bare;
use super::{Document, Edit, Place, Typing, yaml};
use crate::error::{Error, Result};

impl Document {
    /// One edit, or with `[*]` one for each element, which goes by its name if it has one.
    pub fn as_edits(&self, place: &Place) -> Result<Vec<(Edit, Typing)>> {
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
            if is_beyond_json(view) {
                return Ok((Edit::Set { path, value: view.data().show() }, Typing::Infer));
            }
            if holds_what_is_beyond_json(view) {
                return Err(Error::refused(format!(
                    "`{path}` holds a value, such as a bare `yes` or a date, that would change its type"
                ))
                .hint("copy its fields one by one, or the whole file with --copy-file"));
            }
            Ok((Edit::Set { path, value: view.data().json() }, Typing::Json))
        });
        each.collect()
    }
}

/// Whether its spelling says more than JSON can: Helm reads a bare `yes` as true, and 0644 as octal.
fn is_beyond_json(view: View) -> bool {
    match view.data() {
        Data::Date(_) => true,
        Data::Number(text) => !is_json_number(&text),
        _ => is_bare(view, yaml::is_old_bool) || is_bare(view, yaml::is_old_integer),
    }
}

fn holds_what_is_beyond_json(view: View) -> bool {
    view.children().any(|child| match child.kind().is_container() {
        true => holds_what_is_beyond_json(child),
        false => is_beyond_json(child) && !child.value.is_number(),
    })
}
