//! What YAML says beyond its data: tags, anchors, aliases, and words whose quotes give them a type.

use std::collections::BTreeMap;

use super::formats::yaml;
use super::tree::View;
use super::typing::is_bare;
use super::value_kind::ValueKind;
use super::{Document, Format};

/// The tags whose whole meaning is in the data.
const PLAIN_TAGS: [&str; 7] = ["!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq"];

/// The anchor and the tag in front of a value.
fn properties(view: View<'_>) -> impl Iterator<Item = &str> {
    let before =
        if view.format == Format::Yaml { &view.text[..view.node.target().lead] } else { "" };
    let words = before.rsplit([' ', '\t', '\n', '[', '{']).take(2);
    words.take_while(|word| word.starts_with(['!', '&']) && !word.ends_with(':'))
}

pub fn tag(view: View<'_>) -> Option<&str> {
    properties(view).find(|word| word.starts_with('!') && !PLAIN_TAGS.contains(word))
}

/// Whether quotes would change the type of its key, as in `80: http`.
pub fn has_a_typed_key(view: View) -> bool {
    let key = &view.text[view.node.key.clone()];
    view.format == Format::Yaml
        && !key.is_empty()
        && (yaml::plain_kind(key) != ValueKind::String || yaml::has_an_old_type(key))
}

/// How often each mark stands at each path. Items of a list share a path, as their indices shift.
pub type Marks = BTreeMap<(String, String), isize>;

pub fn of(document: &Document) -> Marks {
    let mut marks = Marks::new();
    if document.format == Format::Yaml {
        document.views().for_each(|root| gather(root, "", &mut marks));
    }
    marks
}

fn gather(view: View, path: &str, marks: &mut Marks) {
    let mut note = |mark: String| *marks.entry((path.to_owned(), mark)).or_default() += 1;
    if has_a_typed_key(view) {
        note("key".into());
    }
    if view.node.kind == ValueKind::Alias {
        return note(view.source().into());
    }
    let value = if view.kind().is_container() { String::new() } else { view.data().json() };
    let bare = is_bare(view, yaml::has_an_old_type).then_some("bare");
    properties(view).chain(bare).for_each(|mark| note(format!("{mark} {value}")));
    for child in view.children() {
        let path = match child.key {
            Some(key) if path.is_empty() => key.to_owned(),
            Some(key) => format!("{path}.{key}"),
            None => format!("{path}[*]"),
        };
        gather(child, &path, marks);
    }
}

/// A path where the marks changed from `base` to `new`, and did not from `own` to `merged`.
pub fn first_lost(versions: [&Document; 4]) -> Option<String> {
    let all = versions.map(of);
    let is_lost = |key: &&(String, String)| {
        let [base, new, own, merged] =
            all.each_ref().map(|item| item.get(*key).copied().unwrap_or(0));
        base != new && merged != new && merged - own != new - base
    };
    let (path, _) = all[0].keys().chain(all[1].keys()).find(is_lost)?;
    Some(if path.is_empty() { ".".into() } else { path.clone() })
}
