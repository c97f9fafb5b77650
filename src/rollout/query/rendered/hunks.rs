//! The lines that differ between two renders. Each run of them says where it is instead of showing
//! its neighbours, which differ from cell to cell and would keep equal edits from being folded.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use similar::{Algorithm, DiffTag, capture_diff_slices};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hunk {
    /// Of the Kubernetes object that it is in, or empty.
    pub kind: String,
    pub name: String,
    /// The keys that it lies under, such as `spec.containers[web]`.
    pub place: String,
    /// Each starts with `-` or `+`.
    pub lines: Vec<String>,
}

pub fn between(old: &str, new: &str, masked: &dyn Fn(&str) -> String) -> Vec<Hunk> {
    if old == new {
        return Vec::new();
    }
    let (old, new) = (Outline::of(old), Outline::of(new));
    let edits = capture_diff_slices(Algorithm::Patience, &old.lines, &new.lines);
    let each = edits.iter().filter(|edit| edit.tag() != DiffTag::Equal).map(|edit| {
        let (gone, come) = (edit.old_range(), edit.new_range());
        let (side, range) =
            if come.is_empty() { (&old, gone.clone()) } else { (&new, come.clone()) };
        let signed = |sign: char, lines: &[&str]| {
            Vec::from_iter(lines.iter().map(|line| format!("{sign}{}", masked(line))))
        };
        let lines = [signed('-', &old.lines[gone]), signed('+', &new.lines[come])].concat();
        Hunk { lines, ..side.locate(range, masked) }
    });
    each.collect()
}

/// Lines, read as YAML only as far as their indentation goes, so that any other text does no harm.
struct Outline<'a> {
    lines: Vec<&'a str>,
    /// For each line, the last of the `parents` that it lies under.
    above: Vec<Option<usize>>,
    parents: Vec<Parent>,
    /// For each document: its first line, and the lines of its kind and name.
    documents: Vec<(usize, Option<usize>, Option<usize>)>,
}

/// A key, or an item of a list. The line `- env:` is both.
struct Parent {
    line: usize,
    is_item: bool,
    above: Option<usize>,
}

impl<'a> Outline<'a> {
    fn of(text: &'a str) -> Self {
        let lines: Vec<_> = text.lines().collect();
        let (mut above, mut parents) = (Vec::new(), Vec::<Parent>::new());
        let mut documents = vec![(0, None, None)];
        let mut open = Vec::<(usize, usize)>::new();
        for (at, line) in lines.iter().enumerate() {
            let content = line.trim_start();
            let (indent, is_item) = (line.len() - content.len(), content.starts_with("- "));
            // A list may be indented no further than its key, so a dash counts as half a step.
            let depth = indent * 2 + usize::from(is_item);
            let is_blank = content.is_empty() || content.starts_with('#');
            while !is_blank && open.pop_if(|(item, _)| *item >= depth).is_some() {}
            let parent = open.last().map(|(_, parent)| *parent);
            above.push(parent);
            let item = is_item.then_some((depth, true));
            let key =
                (!is_blank).then_some((if is_item { (indent + 2) * 2 } else { depth }, false));
            for (depth, is_item) in item.into_iter().chain(key) {
                parents.push(Parent { line: at, is_item, above: open.last().map(|other| other.1) });
                open.push((depth, parents.len() - 1));
            }
            match documents.last_mut() {
                _ if line.starts_with("---") => documents.push((at, None, None)),
                Some((_, kind, _)) if line.starts_with("kind:") => *kind = Some(at),
                Some((.., name))
                    if content.starts_with("name:")
                        && parent.is_some_and(|other| {
                            lines[parents[other].line].starts_with("metadata:")
                        }) =>
                {
                    *name = Some(at);
                }
                _ => {}
            }
        }
        Self { lines, above, parents, documents }
    }

    /// Where these lines are. A run that crosses documents is in no one object.
    fn locate(&self, range: Range<usize>, masked: &dyn Fn(&str) -> String) -> Hunk {
        static KEY: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
            Regex::new(r#"^\s*(?:- )?"?([\w./-]+)"?:(?:\s+["']?(.*?)["']?)?\s*$"#)
        });
        let entry = |at: usize| {
            let line = masked(self.lines[at]);
            let parts = KEY.as_ref().ok()?.captures(&line)?;
            let text = |group| parts.get(group).map_or("", |other| other.as_str()).to_owned();
            Some((text(1), text(2)))
        };
        let document = |line: usize| self.documents.partition_point(|item| item.0 <= line) - 1;
        let (_, kind, name) = self.documents[document(range.start)];
        let is_in_one = document(range.start) == document(range.end - 1);
        let value = |at: Option<usize>| {
            at.filter(|_| is_in_one).and_then(entry).map(|(.., value)| value).unwrap_or_default()
        };
        let above = std::iter::successors(self.above[range.start], |at| self.parents[*at].above);
        let mut keys: Vec<_> = (above.map(|at| &self.parents[at]))
            .map(|parent| match (parent.is_item, entry(parent.line)) {
                (true, Some((key, name))) if key == "name" => format!("[{name}]"),
                (true, _) => "[]".to_owned(),
                (false, found) => found.map(|(key, _)| format!(".{key}")).unwrap_or_default(),
            })
            .collect();
        keys.reverse();
        let place = keys.concat().trim_start_matches('.').to_owned();
        Hunk { kind: value(kind), name: value(name), place, lines: Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hunk_names_its_object_and_the_keys_above_it() {
        let old = "kind: Service\n---\nkind: Pod\nmetadata:\n  name: web\nspec:\n  containers:\n  \
                   - env:\n    - name: LEVEL\n\n      value: info\n    image: a\n";
        let new = old.replace("info", "debug") + "  volumes: []\n";
        let found = between(old, &new, &str::to_owned);
        let places: Vec<_> =
            found.iter().map(|hunk| [&*hunk.kind, &hunk.name, &hunk.place]).collect();
        assert_eq!(
            places,
            [["Pod", "web", "spec.containers[].env[LEVEL]"], ["Pod", "web", "spec"]]
        );
        assert_eq!(found[0].lines, ["-      value: info", "+      value: debug"]);
    }
}
