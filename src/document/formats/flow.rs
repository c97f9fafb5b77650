//! Adds and removes entries between brackets, where commas separate them.

use crate::document::Format;
use crate::document::splice::{Lines, Splice};
use crate::document::tree::{Node, View};

pub struct Brackets<'a> {
    pub format: Format,
    pub text: &'a str,
    pub node: &'a Node,
    /// In the order of the text.
    pub entries: Vec<&'a Node>,
}

impl<'a> Brackets<'a> {
    pub fn of(view: View<'a>) -> Self {
        Self { format: view.format, text: view.text, node: view.node, entries: view.node.entries() }
    }

    pub fn comma_after(&self, entry: &Node) -> Option<usize> {
        let at = self.format.skip_trivia(self.text, entry.span.end);
        self.text[at..].starts_with(',').then_some(at)
    }

    fn inside(&self) -> std::ops::Range<usize> {
        self.node.span.start + 1..self.node.span.end - 1
    }

    /// Whether there is not even a comment between the brackets.
    pub fn is_blank(&self) -> bool {
        self.text[self.inside()].trim().is_empty()
    }

    /// Puts the first entry below the comments that are all there is between the brackets.
    pub fn insert_below_comments(&self, entry: &str, unit: &str) -> Splice {
        let (text, close) = (self.text, self.inside().end);
        if !text.starts_line(close) {
            return Splice::insert(close, entry);
        }
        let line = [text.indentation(close), unit, entry, text.newline(self.node.span.start)];
        Splice::insert(text.line_start(close), line.concat())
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
                    Splice::insert(self.format.above_comments(text, first.head), line.concat())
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
        let line_end = self.format.rest_of_line(text, after);
        let Some(line_end) = line_end.filter(|&item| self.indentation().is_some() && item > after)
        else {
            return Splice::insert(end, format!(",{gap}{entry}"));
        };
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
        let blank = |range: std::ops::Range<usize>| !text[range].contains(['#', '/']);
        let inside = self.inside();
        if self.entries.len() == 1 && blank(inside.start..entry.head) && blank(end..inside.end) {
            return Splice::delete(inside);
        }
        let mut parts = match (previous, next, self.format.rest_of_line(text, end)) {
            (.., Some(last)) if text.starts_line(entry.head) && blank(entry.span.end..end) => {
                vec![Splice::delete(text.line_start(entry.head)..text.next_line(last))]
            }
            (_, Some(next), None) => vec![Splice::delete(entry.head..next.head)],
            (Some(previous), ..) if blank(previous.span.end..entry.head) => {
                return Splice::delete(previous.span.end..entry.span.end);
            }
            _ => {
                let comma = comma.map(|comma| Splice::delete(comma..comma + 1));
                [Splice::delete(entry.head..entry.span.end)].into_iter().chain(comma).collect()
            }
        };
        if let (None, Some(comma)) = (comma, previous.and_then(|node| self.comma_after(node))) {
            parts.push(Splice::delete(comma..comma + 1));
        }
        Splice::join(text, parts)
    }
}
