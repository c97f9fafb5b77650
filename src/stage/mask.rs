//! Keeps secrets out of text, also when that text arrives in pieces.

use percent_encoding::utf8_percent_encode;

use crate::rollout::health::fill::NOT_UNRESERVED;

const MASK: &[u8] = b"***";

pub struct Mask {
    /// Each secret as it is, as JSON spells it and as a URL does; the longest first.
    spellings: Vec<Vec<u8>>,
    first_bytes: [bool; 256],
}

impl Mask {
    pub fn new(secrets: &[String]) -> Self {
        let mut spellings = Vec::new();
        for secret in secrets.iter().map(|secret| secret.trim()).filter(|text| !text.is_empty()) {
            let json = serde_json::Value::from(secret).to_string();
            let url = utf8_percent_encode(secret, NOT_UNRESERVED).to_string();
            spellings.extend([secret, &json[1..json.len() - 1], &url].map(Vec::from));
        }
        spellings.sort_by_key(|spelling| std::cmp::Reverse(spelling.len()));
        spellings.dedup();
        let mut first_bytes = [false; 256];
        spellings.iter().for_each(|spelling| first_bytes[usize::from(spelling[0])] = true);
        Self { spellings, first_bytes }
    }

    pub fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.drain(&mut text.into(), true)).into_owned()
    }

    /// Takes the masked content out of `held`. Unless this is the `last` piece, an end that may
    /// yet turn out to be a secret stays behind.
    pub fn drain(&self, held: &mut Vec<u8>, last: bool) -> Vec<u8> {
        if self.spellings.is_empty() {
            return std::mem::take(held);
        }
        let mut masked = Vec::with_capacity(held.len());
        let mut rest = &held[..];
        loop {
            let plain = rest.iter().position(|byte| self.first_bytes[usize::from(*byte)]);
            let (plain, suspect) = rest.split_at(plain.unwrap_or(rest.len()));
            masked.extend_from_slice(plain);
            rest = suspect;
            let begins = |secret: &Vec<u8>| secret.len() > rest.len() && secret.starts_with(rest);
            if rest.is_empty() || (!last && self.spellings.iter().any(begins)) {
                break;
            }
            let secret = self.spellings.iter().find(|secret| rest.starts_with(secret));
            masked.extend_from_slice(if secret.is_some() { MASK } else { &rest[..1] });
            rest = &rest[secret.map_or(1, Vec::len)..];
        }
        *held = rest.to_vec();
        masked
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_wherever_the_output_is_cut() {
        let mask = Mask::new(&["abab".into(), "ababc\"d".into(), String::new()]);
        let output = br#"aabab ababc"d ababc\"d ababc%22d aba"#;
        for size in 1..output.len() {
            let (mut held, mut masked) = (Vec::new(), Vec::new());
            for piece in output.chunks(size) {
                held.extend(piece);
                masked.extend(mask.drain(&mut held, false));
            }
            masked.extend(mask.drain(&mut held, true));
            assert_eq!(String::from_utf8(masked).unwrap(), "a*** *** *** *** aba");
        }
    }
}
