//! JSON with comments and trailing commas is JSON once those are blanked, and no span has moved.

use crate::document::Format;

pub(super) fn blanked(text: &str) -> String {
    let (mut plain, mut at) = (String::with_capacity(text.len()), 0);
    // The last character that was neither blank nor part of a comment.
    let mut last = '[';
    while let Some(next) = text[at..].chars().next() {
        let closes = || text[Format::Jsonc.skip_trivia(text, at + 1)..].starts_with([']', '}']);
        let (end, is_json) = match (next, Format::Jsonc.comment_end(text, at)) {
            (_, Some(end)) => (end, false),
            // A comment that is never closed, or a stray slash. The reader refuses both.
            ('/', None) => (text.len(), true),
            ('"', _) => (string_end(text, at), true),
            (',', _) => (at + 1, "[{,:".contains(last) || !closes()),
            _ => (at + next.len_utf8(), true),
        };
        if is_json {
            plain += &text[at..end];
            last = if next.is_ascii_whitespace() { last } else { next };
        } else {
            let blank = |byte| if byte == b'\n' { '\n' } else { ' ' };
            plain.extend(text[at..end].bytes().map(blank));
        }
        at = end;
    }
    plain
}

fn string_end(text: &str, start: usize) -> usize {
    let mut escaped = true;
    let length = text[start..].bytes().position(|byte| {
        let ends = byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        ends
    });
    length.map_or(text.len(), |length| start + length + 1)
}
