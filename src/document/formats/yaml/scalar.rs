//! What a YAML scalar without quotes means, and when a string needs them.

use crate::document::data::{is_unprintable, quote};
use crate::document::value_kind::ValueKind;

/// The type that the YAML 1.2 core schema gives to `text`.
pub fn plain_kind(text: &str) -> ValueKind {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => ValueKind::Null,
        "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => ValueKind::Bool,
        _ if is_number(text) => ValueKind::Number,
        _ => ValueKind::String,
    }
}

fn is_number(text: &str) -> bool {
    let digits = |text: &str, radix| !text.is_empty() && text.chars().all(|c| c.is_digit(radix));
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return false;
    }
    match text.split_at_checked(2) {
        Some(("0x", rest)) => digits(rest, 16),
        Some(("0o", rest)) => digits(rest, 8),
        _ => {
            matches!(unsigned, ".inf" | ".Inf" | ".INF")
                || matches!(text, ".nan" | ".NaN" | ".NAN")
                || unsigned.parse::<f64>().is_ok()
        }
    }
}

/// Whether YAML 1.1 reads `text` as a boolean where 1.2 does not.
pub fn is_old_bool(text: &str) -> bool {
    ["y", "n", "yes", "no", "on", "off"].iter().any(|word| text.eq_ignore_ascii_case(word))
}

fn is_timestamp(text: &str) -> bool {
    let date = text.split(['T', 't', ' ']).next().unwrap_or_default();
    date.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-')
        && matches!(date.split('-').map(str::len).collect::<Vec<_>>()[..], [4, 1..=2, 1..=2])
}

/// Whether some parser in use reads `text` as a number: `1_000`, `0b11`, `-0X1F`, `12:30`.
fn is_old_number(text: &str) -> bool {
    let bare = text.replace('_', "").to_ascii_lowercase();
    let bare = bare.strip_prefix(['+', '-']).unwrap_or(&bare);
    let base_sixty = bare.split_once(':').is_some_and(|(first, rest)| {
        let rest = rest.split_once('.').map_or(rest, |(whole, _)| whole);
        first.parse::<u64>().is_ok()
            && rest.split(':').all(|item| item.parse().is_ok_and(|n: u8| n < 60))
    });
    let binary =
        bare.strip_prefix("0b").is_some_and(|item| item.bytes().all(|b| b"01".contains(&b)));
    !text.starts_with('_') && (is_number(bare) || base_sixty || binary)
}

/// Whether Helm reads `text` as a number where YAML 1.2 does not: `10_000`, `0b11`.
pub fn is_old_integer(text: &str) -> bool {
    let is_numeral = text.trim_start_matches(['+', '-']).starts_with(|c: char| c.is_ascii_digit());
    is_numeral && !is_number(text) && !text.contains(':') && is_old_number(text)
}

/// Whether some parser in use reads `text` as no string, where YAML 1.2 may.
pub fn has_an_old_type(text: &str) -> bool {
    is_old_bool(text) || is_old_number(text) || is_timestamp(text)
}

fn can_be_plain(text: &str, in_flow: bool) -> bool {
    let opens_badly = match text.strip_prefix('-') {
        Some(rest) => rest.is_empty() || rest.starts_with(' ') || rest.starts_with("--"),
        None => text.starts_with(|c| " ?:,[]{}#&*!|>'\"%@`".contains(c)) || text.starts_with("..."),
    };
    let special = ["null", "true", "false", "<<", "="];
    !(opens_badly
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #")
        || text.contains(is_unprintable)
        || (in_flow && text.contains([',', '[', ']', '{', '}', '?', ':']))
        || plain_kind(text) != ValueKind::String
        || special.iter().any(|word| text.eq_ignore_ascii_case(word))
        || has_an_old_type(text))
}

/// `text` on one line, quoted as the source text `like` is.
pub fn string(text: &str, like: &str, in_flow: bool) -> String {
    if like.starts_with('\'') && !text.contains(is_unprintable) {
        format!("'{}'", text.replace('\'', "''"))
    } else if like.starts_with(['"', '\'']) || !can_be_plain(text, in_flow) {
        quote(text)
    } else {
        text.to_owned()
    }
}

/// Whether `text` has the type that YAML 1.1 gives to the source text `old`. Quotes would then
/// change the type for those who read the file with such a parser.
pub fn keeps_old_type(text: &str, old: &str) -> bool {
    let bare_timestamp = |text: &str| {
        is_timestamp(text)
            && text.bytes().all(|byte| byte.is_ascii_digit() || b"-+:.TtZ ".contains(&byte))
    };
    (is_old_bool(old) && is_old_bool(text)) || (bare_timestamp(old) && bare_timestamp(text))
}

/// The header and the lines of `text` as a block scalar, if it can be one.
pub fn block(text: &str, folded: bool) -> Option<(String, Vec<&str>)> {
    let content = text.trim_end_matches('\n');
    let chomping = match text.len() - content.len() {
        0 => "-",
        1 => "",
        _ => return None,
    };
    let fits = !content.is_empty()
        && !content.starts_with([' ', '\t', '\n'])
        && !content.contains(|c| is_unprintable(c) && c != '\n' && c != '\t');
    let style = if folded && !content.contains('\n') { '>' } else { '|' };
    fits.then(|| (format!("{style}{chomping}"), content.split('\n').collect()))
}
