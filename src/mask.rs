//! Keeps secrets out of text, however they are escaped there and also when it arrives in pieces.

use std::ops::Range;

pub const MASK: &str = "********";

/// The most white space that a folded line is looked across.
const LONGEST_FOLD: usize = 256;

/// A set of secrets, as a tree of their bytes.
#[derive(Clone)]
pub struct Mask {
    nodes: Vec<Node>,
    /// The bytes that a secret, or an escape, can start with.
    starts: [bool; 256],
}

#[derive(Clone, Default)]
struct Node {
    next: Vec<(u8, usize)>,
    ends_a_secret: bool,
}

/// What stands at the start of some text.
struct SecretMatch {
    /// The length of the longest secret.
    secret: Option<usize>,
    /// More text could make it a secret, or a longer one.
    open: bool,
}

impl Default for Mask {
    fn default() -> Self {
        Self { nodes: vec![Node::default()], starts: [false; 256] }
    }
}

impl Mask {
    pub fn new<S: AsRef<str>>(secrets: impl IntoIterator<Item = S>) -> Self {
        let mut mask = Self::default();
        mask.extend(secrets);
        mask
    }

    /// Each line of a secret is masked by itself, since output may indent or number lines.
    pub fn extend<S: AsRef<str>>(&mut self, secrets: impl IntoIterator<Item = S>) {
        for secret in secrets {
            let lines = secret.as_ref().lines().map(str::trim);
            lines.filter(|line| !line.is_empty()).for_each(|line| self.add(line.as_bytes()));
        }
    }

    fn add(&mut self, secret: &[u8]) {
        for byte in [secret[0], b'\\', b'%'] {
            self.starts[usize::from(byte)] = true;
        }
        let mut node = 0;
        for byte in secret {
            node = self.step(node, &[*byte]).unwrap_or_else(|| {
                let new = self.nodes.len();
                self.nodes[node].next.push((*byte, new));
                self.nodes.push(Node::default());
                new
            });
        }
        self.nodes[node].ends_a_secret = true;
    }

    pub fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.drain(&mut text.into(), true)).into_owned()
    }

    /// The secrets in `text`, as they are spelled there.
    pub fn spellings<'a>(&self, text: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.scan(text.as_bytes(), true).0.into_iter().filter_map(|span| text.get(span))
    }

    /// Takes the masked content out of `held`. Unless this is the `last` piece, an end that may
    /// yet turn out to be a secret stays behind.
    pub fn drain(&self, held: &mut Vec<u8>, last: bool) -> Vec<u8> {
        if self.nodes.len() == 1 {
            return std::mem::take(held);
        }
        let (secrets, end) = self.scan(held, last);
        let (mut masked, mut at) = (Vec::with_capacity(end), 0);
        for secret in secrets {
            masked.extend_from_slice(&held[at..secret.start]);
            masked.extend_from_slice(MASK.as_bytes());
            at = secret.end;
        }
        masked.extend_from_slice(&held[at..end]);
        held.drain(..end);
        masked
    }

    /// Where the secrets are, and how much of the text is settled.
    fn scan(&self, text: &[u8], last: bool) -> (Vec<Range<usize>>, usize) {
        let (mut secrets, mut at) = (Vec::new(), 0);
        while let Some(plain) = text[at..].iter().position(|byte| self.starts[usize::from(*byte)]) {
            at += plain;
            let found = self.find(&text[at..]);
            if found.open && !last {
                return (secrets, at);
            }
            secrets.extend(found.secret.map(|length| at..at + length));
            at += found.secret.unwrap_or(1);
        }
        (secrets, text.len())
    }

    /// Follows every way to read the text at once: `\\` may be one backslash of a secret, or two.
    fn find(&self, text: &[u8]) -> SecretMatch {
        let mut found = SecretMatch { secret: None, open: false };
        let mut ways = vec![(0, 0)];
        while let Some((at, node)) = ways.pop() {
            if self.nodes[node].ends_a_secret {
                found.secret = Some(at);
            }
            if self.nodes[node].next.is_empty() {
                continue;
            }
            found.open |= readings(&text[at..], &mut |bytes, length| {
                let next = self.step(node, bytes).filter(|next| *next != 0);
                ways.extend(next.map(|next| (at + length, next)));
            });
            ways.sort_unstable_by(|a, b| b.cmp(a));
            ways.dedup();
        }
        found
    }

    fn step(&self, from: usize, bytes: &[u8]) -> Option<usize> {
        bytes.iter().try_fold(from, |node, byte| {
            self.nodes[node].next.iter().find(|(item, _)| item == byte).map(|(_, next)| *next)
        })
    }
}

/// Calls `read` with each thing that the start of `text` may stand for in JSON, YAML, TOML or a
/// URL, and with its length there. Tells whether more text could add another.
fn readings(text: &[u8], read: &mut dyn FnMut(&[u8], usize)) -> bool {
    let Some(first) = text.first() else { return true };
    read(&[*first], 1);
    let is_blank = |byte: &&u8| byte.is_ascii_whitespace();
    let blanks = |from: usize| text[from..].iter().take(LONGEST_FOLD).take_while(is_blank).count();
    let (meaning, length): (Option<Vec<u8>>, usize) = match text {
        [b'+', ..] => (Some(vec![b' ']), 1),
        [b'\'', b'\'', ..] => (Some(vec![b'\'']), 2),
        [b'\'' | b'\\'] => return true,
        [b'%', ..] => (hex(text, 1..3).map(|byte| vec![byte as u8]), 3),
        [b'\\', b'x', ..] => (hex(text, 2..4).and_then(utf8), 4),
        [b'\\', b'U', ..] => (hex(text, 2..10).and_then(utf8), 10),
        [b'\\', b'u', ..] => match (hex(text, 2..6), hex(text, 8..12)) {
            (Some(high @ 0xD800..0xDC00), low) => {
                let low = low.and_then(|low| low.checked_sub(0xDC00));
                (low.and_then(|low| utf8(0x10000 + ((high - 0xD800) << 10) + low)), 12)
            }
            (code, _) => (code.and_then(utf8), 6),
        },
        [b'\\', b'\r' | b'\n', ..] => {
            read(&[], 1 + blanks(1));
            return 1 + blanks(1) == text.len();
        }
        [b'\\', b't', ..] => (Some(vec![b'\t']), 2),
        [b'\\', other, ..] if !other.is_ascii_alphanumeric() => (Some(vec![*other]), 2),
        [b' ' | b'\r' | b'\n', ..] => {
            if text[..blanks(0)].contains(&b'\n') {
                read(b" ", blanks(0));
            }
            return blanks(0) == text.len() && text.len() < LONGEST_FOLD;
        }
        _ => return false,
    };
    if let Some(meaning) = meaning {
        read(&meaning, length);
    }
    text.len() < length && !text.contains(&b'\n')
}

fn hex(text: &[u8], digits: Range<usize>) -> Option<u32> {
    text.get(digits)?
        .iter()
        .try_fold(0, |sum, digit| Some(sum * 16 + char::from(*digit).to_digit(16)?))
}

fn utf8(code: u32) -> Option<Vec<u8>> {
    char::from_u32(code).map(|c| c.to_string().into_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_masked(secrets: &[&str], output: &str, expected: &str) {
        let mask = Mask::new(secrets);
        for size in 1..=output.len() {
            let (mut held, mut masked) = (Vec::new(), Vec::new());
            for piece in output.as_bytes().chunks(size) {
                held.extend(piece);
                masked.extend(mask.drain(&mut held, false));
            }
            masked.extend(mask.drain(&mut held, true));
            assert_eq!(String::from_utf8(masked).unwrap(), expected.replace('#', MASK), "{size}");
        }
    }

    #[test]
    fn a_secret_is_masked_wherever_the_output_is_cut() {
        let output = r#"aabab ababc"d ababc\"d ababc%22d aba"#;
        assert_masked(&["abab", "ababc\"d", ""], output, "a# # # # aba");
    }

    #[test]
    fn a_secret_is_masked_however_it_is_escaped() {
        let output = r"\u0026\/\u00E9\ud83d\ude00 \x26/\xe9\U0001F600 %26%2f%C3%A9😀 &/é";
        assert_masked(&["&/é😀"], output, "# # # &/é");
        assert_masked(&[r"a\\b'c%41"], r"a\\b'c%41 a\\\\b''c%2541 a\b'cA", r"# # a\b'cA");
    }

    #[test]
    fn a_secret_is_masked_across_a_fold_and_by_its_lines() {
        assert_masked(&["one two"], "a: one\n   two\nb: on\\\n  e two\n", "a: #\nb: #\n");
        assert_masked(&["first\n  second\n"], "> first\n> second\n", "> #\n> #\n");
    }

    #[test]
    fn a_whole_line_without_a_secret_is_not_held_back() {
        assert_eq!(Mask::new(["secret"]).drain(&mut b"100%\n".to_vec(), false), b"100%\n");
    }
}
