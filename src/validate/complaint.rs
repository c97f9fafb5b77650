//! What a validator said against some files, and whether it had said all of it before.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

pub struct Complaint {
    /// Its exit status; `None` if a signal ended it.
    pub code: Option<i32>,
    /// How it ended, in words.
    pub ending: String,
    /// Not yet masked: two different secrets make two different complaints.
    pub said: String,
}

impl Complaint {
    /// It was killed, or a shell could not start its tool.
    pub fn is_crash(&self) -> bool {
        self.code.is_none_or(|code| matches!(code, 126 | 127 | 129..=159))
    }

    /// Whether it says nothing that `earlier` did not, line numbers aside. Both are about the file
    /// at `path`, and come with its text. One that says nothing cannot be told from a worse one.
    pub fn repeats(&self, text: &str, earlier: &Self, earlier_text: &str, path: &str) -> bool {
        let (now, before) = (self.counts(path, text), earlier.counts(path, earlier_text));
        self.code == earlier.code
            && !now.is_empty()
            && now.iter().all(|(line, count)| before.get(line).is_some_and(|item| count <= item))
    }

    /// How often it says each thing.
    fn counts(&self, path: &str, text: &str) -> HashMap<String, usize> {
        let (mut counts, source) = (HashMap::new(), Vec::from_iter(text.lines()));
        for line in
            console::strip_ansi_codes(&self.said).lines().filter(|item| !item.trim().is_empty())
        {
            *counts.entry(without_position(line, path, &source)).or_default() += 1;
        }
        counts
    }
}

/// Any other number stays, since it may be the value at fault.
fn without_position(line: &str, path: &str, source: &[&str]) -> String {
    static POSITION: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
        Regex::new(
            r"(?xi) (\x00) (?: :\d+(?::\d+)? | \(\d+(?:,\s?\d+)?\) )
            | \b(line|ln|column|col) (?: \s | \x22?[:=]\s? ) \d+\b
            | ^\s* \d+ (?: :\d+\s+ | \s*[|│] )",
        )
    });
    // As `grep -n` quotes a line.
    if let Some((number, quoted)) = line.split_once(':')
        && let Some(index) = number.parse::<usize>().ok().and_then(|number| number.checked_sub(1))
        && source.get(index) == Some(&quoted)
    {
        return quoted.to_owned();
    }
    let line = line.replace(path.rsplit('/').next().unwrap_or(path), "\0");
    POSITION.as_ref().map_or(line.clone(), |position| position.replace_all(&line, "$1$2").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repeats(before: &str, after: &str) -> bool {
        let of = |said: &str| Complaint { code: Some(1), ending: String::new(), said: said.into() };
        of(after).repeats("new\nbad", &of(before), "bad", "rings/a.json")
    }

    #[test]
    fn only_positions_may_differ() {
        assert!(repeats("rings/a.json:3:1: bad", "rings/a.json:14:2: bad"));
        assert!(repeats("a.json(3,1): bad", "a.json(4,1): bad"));
        assert!(repeats("bad at line 3, column 1", "bad at line 4, column 2"));
        assert!(repeats("  9:1   error bad\n 9 | x", "  10:1  error bad\n10 | x"));
        assert!(repeats("1:bad", "2:bad"));
        assert!(repeats("bad\nworse", "worse"));

        assert!(!repeats("a.json: 11 is over 10", "a.json: 99 is over 10"));
        assert!(!repeats("replicas:11", "replicas:99"));
        assert!(!repeats("deadline 11", "deadline 99"));
        assert!(!repeats("11: too many", "99: too many"));
        assert!(!repeats("a.json:1: bad", "a.json:1: bad\na.json:2: bad"));
        assert!(!repeats("", "\n"));
    }
}
