//! Replacements of text, and the measures of lines that place them.

use std::ops::Range;

use super::Format;

const BREAKS: [char; 2] = ['\r', '\n'];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

impl Splice {
    pub fn new(range: Range<usize>, text: impl Into<String>) -> Self {
        Self { range, text: text.into() }
    }

    pub fn insert(at: usize, text: impl Into<String>) -> Self {
        Self::new(at..at, text)
    }

    pub fn delete(range: Range<usize>) -> Self {
        Self::new(range, "")
    }

    /// One splice that does all of `parts` and keeps the text between them.
    pub fn join(text: &str, mut parts: Vec<Self>) -> Self {
        parts.sort_by_key(|part| (part.range.start, part.range.end));
        let mut whole = Self::insert(parts.first().map_or(0, |part| part.range.start), "");
        for part in parts {
            whole.text += text.get(whole.range.end..part.range.start).unwrap_or_default();
            whole.text += &part.text;
            whole.range.end = whole.range.end.max(part.range.end);
        }
        whole
    }

    pub fn apply(&self, text: &str) -> String {
        [&text[..self.range.start], &self.text, &text[self.range.end..]].concat()
    }
}

/// Questions about the lines of a text. Positions are byte offsets.
pub trait Lines {
    fn line_start(&self, at: usize) -> usize;
    /// Before the line break.
    fn line_end(&self, at: usize) -> usize;
    /// After the line break.
    fn next_line(&self, at: usize) -> usize;
    /// Before the line break that precedes this line.
    fn previous_end(&self, at: usize) -> usize;
    fn column(&self, at: usize) -> usize;
    /// The blanks that open the line.
    fn indentation(&self, at: usize) -> &str;
    fn starts_line(&self, at: usize) -> bool;
    /// The line break in use around here.
    fn newline(&self, at: usize) -> &'static str;
    /// Past white space and the `#` comments of YAML and TOML.
    fn skip_trivia(&self, at: usize) -> usize;
    /// Deletes the lines that `ranges`, in order, touch. A missing final newline stays missing.
    fn delete_lines(&self, ranges: impl IntoIterator<Item = Range<usize>>) -> Vec<Splice>;
}

impl Lines for str {
    fn line_start(&self, at: usize) -> usize {
        self[..at].rfind(BREAKS).map_or(0, |found| found + 1)
    }

    fn line_end(&self, at: usize) -> usize {
        self[at..].find(BREAKS).map_or(self.len(), |found| at + found)
    }

    fn next_line(&self, at: usize) -> usize {
        let end = self.line_end(at);
        self.len().min(end + if self[end..].starts_with("\r\n") { 2 } else { 1 })
    }

    fn previous_end(&self, at: usize) -> usize {
        let start = self.line_start(at);
        start.saturating_sub(if self[..start].ends_with("\r\n") { 2 } else { 1 })
    }

    fn column(&self, at: usize) -> usize {
        at - self.line_start(at)
    }

    fn indentation(&self, at: usize) -> &str {
        let line = &self[self.line_start(at)..];
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    fn starts_line(&self, at: usize) -> bool {
        self.indentation(at).len() >= self.column(at)
    }

    fn newline(&self, at: usize) -> &'static str {
        let end = Some(self.line_end(at)).filter(|&end| end < self.len());
        match self.as_bytes()[end.unwrap_or_else(|| self.previous_end(at))..] {
            [b'\r', b'\n', ..] => "\r\n",
            [b'\r', ..] => "\r",
            _ => "\n",
        }
    }

    fn skip_trivia(&self, at: usize) -> usize {
        Format::Yaml.skip_trivia(self, at)
    }

    fn delete_lines(&self, ranges: impl IntoIterator<Item = Range<usize>>) -> Vec<Splice> {
        let mut merged: Vec<Range<usize>> = Vec::new();
        for range in ranges {
            let lines = self.line_start(range.start)..self.next_line(range.end);
            match merged.last_mut() {
                Some(last) if lines.start <= last.end => last.end = last.end.max(lines.end),
                _ => merged.push(lines),
            }
        }
        if let Some(last) = merged.last_mut().filter(|last| !self[..last.end].ends_with(BREAKS)) {
            last.start = self.previous_end(last.start);
        }
        merged.into_iter().map(Splice::delete).collect()
    }
}
