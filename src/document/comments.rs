//! Where comments are, which depends on the format.

use super::Format;
use super::splice::Lines;

impl Format {
    fn has_slash_comments(self) -> bool {
        matches!(self, Self::Jsonc | Self::Hcl)
    }

    /// The end of the comment that starts at `at`, if one does.
    pub(super) fn comment_end(self, text: &str, at: usize) -> Option<usize> {
        match text.as_bytes()[at..] {
            [b'#', ..] if self != Self::Jsonc => Some(text.line_end(at)),
            [b'/', b'/', ..] if self.has_slash_comments() => Some(text.line_end(at)),
            [b'/', b'*', ..] if self.has_slash_comments() => {
                text[at + 2..].find("*/").map(|length| at + length + 4)
            }
            _ => None,
        }
    }

    fn skip(self, text: &str, mut at: usize, blanks: &[u8]) -> usize {
        loop {
            at += text.as_bytes()[at..].iter().take_while(|byte| blanks.contains(byte)).count();
            let Some(end) = self.comment_end(text, at) else { return at };
            at = end;
        }
    }

    /// Past white space and comments.
    pub(super) fn skip_trivia(self, text: &str, at: usize) -> usize {
        self.skip(text, at, b" \t\r\n")
    }

    /// The end of the line, if it has no more than comments from `at` on.
    pub(super) fn rest_of_line(self, text: &str, at: usize) -> Option<usize> {
        let end = self.skip(text, at, b" \t");
        matches!(text.as_bytes().get(end), None | Some(b'\r' | b'\n')).then_some(end)
    }

    /// The start of the line, or of the comments right above it, unless those open the file.
    pub(super) fn above_comments(self, text: &str, at: usize) -> usize {
        let mut start = text.line_start(at);
        while start > 0 {
            let above = text.line_start(text.previous_end(start));
            let first = above + text.indentation(above).len();
            if self.comment_end(text, first).is_some() {
                start = above;
            } else if text[first..].starts_with("---") {
                break;
            } else {
                return start;
            }
        }
        text.line_start(at)
    }
}
