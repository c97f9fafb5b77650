//! Adds and removes entries between brackets, which all three formats separate with commas.

use super::splice::{Lines, Splice};
use super::tree::Node;

pub struct Brackets<'a> {
    pub text: &'a str,
    pub node: &'a Node,
    /// In the order of the text.
    pub entries: Vec<&'a Node>,
}

impl Brackets<'_> {
    fn comma_after(&self, entry: &Node) -> Option<usize> {
        let at = self.text.skip_trivia(entry.span.end);
        self.text[at..].starts_with(',').then_some(at)
    }

    fn inside(&self) -> std::ops::Range<usize> {
        self.node.span.start + 1..self.node.span.end - 1
    }

    /// The indentation of the entries, if each has its own line.
    pub fn indentation(&self) -> Option<&str> {
        let last = self.entries.last().filter(|last| self.text.starts_line(last.head))?;
        Some(self.text.indentation(last.head))
    }

    /// What follows a comma here. `space` serves where there is no example.
    fn gap(&self, space: &str) -> String {
        match (self.indentation(), &self.entries[..]) {
            (Some(indent), _) => [self.text.newline(self.node.span.start), indent].concat(),
            (None, [.., _, last]) if self.text[..last.head].ends_with(',') => String::new(),
            (None, [_, _, ..]) => " ".to_owned(),
            (None, _) => space.to_owned(),
        }
    }

    /// Puts `entry` after `previous`, or first.
    pub fn insert(&self, previous: Option<&Node>, entry: &str, space: &str) -> Splice {
        let (text, gap) = (self.text, self.gap(space));
        let Some(previous) = previous else {
            return match self.entries.first() {
                Some(first) if text.starts_line(first.head) => {
                    let line = [text.indentation(first.head), entry, ",", text.newline(first.head)];
                    Splice::insert(text.above_comments(first.head), line.concat())
                }
                Some(first) => Splice::insert(first.head, format!("{entry},{gap}")),
                None if text[self.inside()].trim_matches(' ').is_empty() => {
                    Splice::new(self.inside(), entry)
                }
                None => Splice::insert(self.inside().start, entry),
            };
        };
        let end = previous.span.end;
        let comma = self.comma_after(previous);
        let after = comma.map_or(end, |comma| comma + 1);
        let line_end = text.line_end(after);
        if self.indentation().is_none() || !text.ends_line(after) || after == line_end {
            return Splice::insert(end, format!(",{gap}{entry}"));
        }
        // A comment stays beside the entry that it is about.
        match comma {
            Some(_) => Splice::insert(line_end, format!("{gap}{entry},")),
            None => Splice::new(end..line_end, format!(",{}{gap}{entry}", &text[end..line_end])),
        }
    }

    pub fn remove(&self, entry: &Node) -> Splice {
        let text = self.text;
        let previous = self.entries.iter().rfind(|other| other.head < entry.head);
        let next = self.entries.iter().find(|other| other.head > entry.head);
        let comma = self.comma_after(entry);
        let end = comma.map_or(entry.span.end, |comma| comma + 1);
        let blank = |range: std::ops::Range<usize>| !text[range].contains('#');
        let inside = self.inside();
        if self.entries.len() == 1 && blank(inside.start..entry.head) && blank(end..inside.end) {
            return Splice::delete(inside);
        }
        let own_lines = text.starts_line(entry.head) && text.ends_line(end);
        let mut parts = match (previous, next) {
            _ if own_lines && blank(entry.span.end..end) => {
                vec![Splice::delete(text.line_start(entry.head)..text.next_line(end))]
            }
            (_, Some(next)) if !text.ends_line(end) => vec![Splice::delete(entry.head..next.head)],
            (Some(previous), _) if blank(previous.span.end..entry.head) => {
                return Splice::delete(previous.span.end..entry.span.end);
            }
            _ => {
                let comma = comma.map(|comma| Splice::delete(comma..comma + 1));
                [Splice::delete(entry.head..entry.span.end)].into_iter().chain(comma).collect()
            }
        };
        if let (None, Some(comma)) = (comma, previous.and_then(|it| self.comma_after(it))) {
            parts.push(Splice::delete(comma..comma + 1));
        }
        Splice::join(text, parts)
    }
}
