//! Spells keys and values in TOML.

use crate::document::data::{Data, is_unprintable, quote};
use crate::error::{Error, Result};

pub fn key(name: &str) -> String {
    let bare = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
    if !name.is_empty() && name.bytes().all(bare) { name.to_owned() } else { quote(name) }
}

/// `data` as one value, its strings quoted as the source text `like` is.
pub fn inline(data: &Data, like: &str) -> Result<String> {
    let like_inner = like.get(..1).unwrap_or_default();
    Ok(match data {
        Data::Null => {
            return Err(Error::refused("TOML has no null")
                .hint("remove the field with --unset, or pass --string for the word"));
        }
        Data::String(text) => string(text, like),
        Data::List(items) => {
            let items: Vec<_> =
                items.iter().map(|other| inline(other, like_inner)).collect::<Result<_>>()?;
            format!("[{}]", items.join(", "))
        }
        Data::Map(fields) if !fields.is_empty() => {
            let fields = fields.iter().map(|(name, value)| statement(name, value, like_inner));
            format!("{{ {} }}", fields.collect::<Result<Vec<_>>>()?.join(", "))
        }
        _ => data.show(),
    })
}

pub fn statement(name: &str, value: &Data, like: &str) -> Result<String> {
    Ok(format!("{} = {}", key(name), inline(value, like)?))
}

fn string(text: &str, like: &str) -> String {
    let fence = ["'''", "\"\"\"", "'"].into_iter().find(|fence| like.starts_with(fence));
    let Some(fence) = fence else { return quote(text) };
    let multiline = fence.len() == 3;
    // A line break inside CRLF text would be read back as CRLF, so it is escaped there.
    let breaks = multiline && !like.contains('\r');
    let needs_escapes = text.contains(|c| is_unprintable(c) && !(breaks && c == '\n'))
        || text.contains(fence)
        || text.ends_with(&fence[..1])
        || (fence.starts_with('"') && text.contains('\\'));
    if needs_escapes {
        return quote(text);
    }
    let opening = multiline && (like[3..].starts_with('\n') || text.starts_with('\n'));
    [fence, if opening { "\n" } else { "" }, text, fence].concat()
}
