//! Edits a `|` block or a heredoc line by line.

use std::ops::Range;

use super::Format;
use super::splice::{Lines, Splice};
use super::tree::{Style, View};

/// The parts of two sequences that lie between their common start and their common end.
pub fn differing<T: PartialEq>(old: &[T], new: &[T]) -> (Range<usize>, Range<usize>) {
    let start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let ends = old[start..].iter().rev().zip(new[start..].iter().rev());
    let end = ends.take_while(|(a, b)| a == b).count();
    (start..old.len() - end, start..new.len() - end)
}

/// In a `|` block or a heredoc, each line of the content is a line of the source.
pub fn by_lines(view: View, new: &str, escape: impl Fn(&str) -> String) -> Option<Splice> {
    let (text, start) = (view.text, view.node.span.start);
    if view.node.style != Style::Block || view.source().starts_with('>') {
        return None;
    }
    let (olds, news): (Vec<_>, Vec<_>) =
        (view.value.as_str()?.lines().collect(), new.lines().collect());
    // The header's end comes first.
    let next_end = |end: &usize| Some(text.line_end(text.next_line(*end)));
    let ends: Vec<_> =
        std::iter::successors(Some(text.line_end(start)), next_end).take(olds.len() + 1).collect();
    let filled = olds.iter().position(|line| !line.trim().is_empty())?;
    let indent = text.indentation(ends[filled + 1]);
    let indent = indent.strip_suffix(olds[filled].indentation(0))?;

    let (gone, added) = differing(&olds, &news);
    let line = |line: &&str| match (*line, view.format) {
        ("", _) => String::new(),
        (_, Format::Hcl) if line.trim().is_empty() => (*line).to_owned(),
        _ => [indent, &escape(line)].concat(),
    };
    let lines = news[added].iter().map(|item| [text.newline(start), &line(item)].concat());
    Some(Splice::new(ends[gone.start]..ends[gone.end], lines.collect::<String>()))
}
