//! Keeps users' text plain text in comments, titles and commit messages.

use std::sync::LazyLock;

use regex::Regex;

/// Invisible, and enough to keep a forge from recognising what it splits.
const JOINER: char = '\u{2060}';

/// Text inside a sentence or a table cell: it formats nothing, links nowhere and mentions nobody.
pub fn plain(text: &str) -> String {
    let mut escaped = String::new();
    for c in inert(text).chars() {
        match c {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '#' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// A code span that `text` cannot end. In a table cell, its pipes still need escaping.
pub fn code(text: &str) -> String {
    let text = one_line(text);
    let ticks = "`".repeat(longest_ticks(&text) + 1);
    let pad = if text.is_empty() || text.contains('`') { " " } else { "" };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// A code block that `text` cannot close.
pub fn fence(language: &str, text: &str) -> String {
    let text = text.replace('\r', "");
    let ticks = "`".repeat(longest_ticks(&text).max(2) + 1);
    format!("{ticks}{language}\n{}\n{ticks}\n", text.trim_end_matches('\n'))
}

/// One line for a title or a commit message, which forges search for mentions, references to
/// issues to close, and requests to skip CI.
pub fn inert(text: &str) -> String {
    static ACTIVE: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let skip = r"\[(?:skip|ci|no|actions)[ _-](?:ci|skip|actions)\]";
        Regex::new(&format!(r"(?i)\B@\w|[#!]\d|://|\bwww\.|{skip}")).ok()
    });
    let mut line = one_line(text);
    if has_any(&line, &["@", "#", "!", "://", "www.", "["]) {
        line = split(ACTIVE.as_ref(), &line);
    }
    without_closing_words(&line)
}

/// A description that closes no issue when it is merged. GitLab looks inside code spans too.
pub fn without_closing_words(text: &str) -> String {
    static CLOSING: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let word = r"(?i:\b(?:clos|fix|resolv|implement)\w*:?\s+(?:issues?\s+)?)";
        Regex::new(&format!(r"{word}\S*(?:#\d|://|[A-Z]-\d)")).ok()
    });
    if has_any(text, &["clo", "fix", "olv", "implement"]) {
        split(CLOSING.as_ref(), text)
    } else {
        text.to_owned()
    }
}

/// Compiling the patterns above costs more than making a commit, and few texts can match them.
fn has_any(text: &str, parts: &[&str]) -> bool {
    let text = text.to_ascii_lowercase();
    parts.iter().any(|part| text.contains(part))
}

/// GitLab runs any line that starts with a slash as a command, with the poster's rights.
pub fn without_quick_actions(text: &str) -> String {
    let defuse = |line: &str| match line.trim_start().starts_with('/') {
        true => line.replacen('/', &format!("{JOINER}/"), 1),
        false => line.to_owned(),
    };
    text.replace('\r', "").split('\n').map(defuse).collect::<Vec<_>>().join("\n")
}

/// Puts a joiner after the first character of each match.
fn split(pattern: Option<&Regex>, text: &str) -> String {
    let mut split = text.to_owned();
    let starts: Vec<_> =
        pattern.iter().flat_map(|p| p.find_iter(text)).map(|m| m.start()).collect();
    for start in starts.into_iter().rev() {
        split.insert(text.ceil_char_boundary(start + 1), JOINER);
    }
    split
}

fn one_line(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), " ")
}

fn longest_ticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(text: String) -> String {
        text.replace(JOINER, "·")
    }

    #[test]
    fn code_cannot_be_ended_from_inside() {
        assert_eq!(code("a``b\n@all"), "``` a``b @all ```");
        assert_eq!(fence("diff", "```\r\n@all\n"), "````diff\n```\n@all\n````\n");
    }

    #[test]
    fn plain_text_formats_and_mentions_nothing() {
        assert_eq!(
            shown(plain("</details> @all\n[x](http://y) #1")),
            r"&lt;/details&gt; @·all \[x\](http:·//y) \#·1"
        );
    }

    #[test]
    fn a_title_closes_no_issue_and_skips_no_pipeline() {
        assert_eq!(
            shown(inert("Fixes OPS-12, closes #3 [skip ci]\nRingctl-Change: x")),
            "F·ixes OPS-12, closes #·3 [·skip ci] Ringctl-Change: x"
        );
        for harmless in ["fix the lag", "images[0].tag → app@sha256:1f", "ops@example.com"] {
            assert_eq!(inert(harmless), harmless);
        }
        assert_eq!(shown(without_closing_words("`closes a/b#3`")), "`c·loses a/b#3`");
    }

    #[test]
    fn no_line_starts_with_a_slash_even_behind_a_carriage_return() {
        assert_eq!(
            shown(without_quick_actions("/merge\n\r/approve\na/b")),
            "·/merge\n·/approve\na/b"
        );
    }
}
