//! Times and users' text, as they read in a line of output.

use console::measure_text_width;
use jiff::Timestamp;

use crate::config::duration::Duration;

/// Without the control characters that could move the cursor or forge a line.
pub fn clean(text: &str) -> String {
    console::strip_ansi_codes(text).replace(char::is_control, " ")
}

/// Breaks a long line between words, and indents what follows. A line that ends in a command is
/// left to the terminal, so that it can be copied.
pub fn wrap(line: &str, width: usize) -> String {
    if line.len() <= width || measure_text_width(line) <= width || ends_in_a_command(line) {
        return line.to_owned();
    }
    let words = line.trim_start_matches(' ');
    let indent = &line[..line.len() - words.len()];
    let (mut text, mut used) = (indent.to_owned(), indent.len());
    for (position, word) in words.split(' ').enumerate() {
        let length = measure_text_width(word);
        if position > 0 && used + 1 + length > width {
            text.push_str(&format!("\n{indent}    "));
            used = indent.len() + 4;
        } else if position > 0 {
            text.push(' ');
            used += 1;
        }
        text.push_str(word);
        used += length;
    }
    text
}

fn ends_in_a_command(line: &str) -> bool {
    let plain = console::strip_ansi_codes(line);
    [": ringctl ", "→ ringctl ", ": git "].iter().any(|start| plain.contains(start))
}

/// Such as `2027-01-04 09:00 UTC`: the one zone that everyone in an incident shares.
pub fn instant(at: Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%M UTC").to_string()
}

/// `now`, or `in 3m`.
pub fn from_now(at: Timestamp, now: Timestamp) -> String {
    let length = Duration::between(now, at);
    if length.std().is_zero() { "now".into() } else { format!("in {}", whole_seconds(length)) }
}

/// How long ago, such as `2d 3h`.
pub fn age(since: Timestamp, now: Timestamp) -> String {
    whole_seconds(Duration::between(since, now)).to_string()
}

fn whole_seconds(length: Duration) -> Duration {
    Duration::from_secs(length.std().as_secs() + u64::from(length.std().subsec_nanos() > 0))
}
