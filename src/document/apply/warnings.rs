//! Edits that are right as text, and that the file's reader may take otherwise than was meant.
//! None of the messages quotes a value, which may be a secret.

use crate::document::data::{Data, is_octal};
use crate::document::lookup::Trail;
use crate::document::path::Segment;
use crate::document::tree::{Rival, View};
use crate::document::{Format, Path, Typing};
use crate::error::{Error, Hint, Result};

pub fn lost_to_merge(trail: &Trail) -> Option<String> {
    let depth =
        trail.views.iter().position(|view| view.close().node.rival == Some(Rival::Merge))?;
    let path = trail.path.prefix(depth);
    Some(format!(
        "`{path}` stands above a `<<` that also brings it, and Helm lets that win: move it below the `<<`"
    ))
}

/// For a number that was perhaps a version or a hash: 1.30 is read as 1.3, and 12e3 as 12000.
pub fn respelt(typing: Typing, new: &Data, old: Option<View>, path: &Path) -> Option<String> {
    let Data::Number(text) = new else { return None };
    if typing != Typing::Infer || old.is_some_and(|old| old.data() == *new) {
        return None;
    }
    if old.is_some_and(|old| old.format == Format::Yaml && is_octal(old.spelling())) {
        if is_octal(text) {
            return None;
        }
        return Some(format!(
            "`{path}` was an octal number, and its new value is not: start it with 0 if it should be, or pass --string if it is text"
        ));
    }
    let digits = text.replace('_', "");
    let reads_back = digits.parse::<f64>().is_ok_and(|number| number.to_string() == digits);
    (!reads_back).then(|| format!("the new value of `{path}` is read as a number, and then spelt otherwise: pass --string if it is a version or a hash"))
}

/// For a new key beside one that differs only by case.
pub fn other_case(trail: &Trail) -> Option<String> {
    let Some(Segment::Key(new)) = trail.rest().first() else { return None };
    let mut keys = trail.end.children().filter_map(|child| child.key);
    let twin = keys.find(|key| key.to_lowercase() == new.to_lowercase())?;
    Some(format!("the new key `{new}` differs only by case from `{twin}` beside it"))
}

/// Refuses to build `a.b` as maps where the key `"a.b"` was meant.
pub fn require_no_dotted_key(trail: &Trail) -> Result<()> {
    let path = trail.path;
    if let Some(dotted) = trail.dotted() {
        return Err(Error::refused(format!(
            "`{path}` would build maps beside a key with a dot in it"
        ))
        .hint(Hint::DidYouMean(dotted.to_string())));
    }
    let above = trail.rest().split_last().map_or(&[][..], |(_, above)| above);
    if above.iter().any(|segment| matches!(segment, Segment::Key(key) if key.ends_with('\\'))) {
        return Err(Error::refused("a backslash does not escape a dot in a path")
            .hint(r#"put a key with a dot in double quotes: 'annotations."shop.example/rev"'"#));
    }
    Ok(())
}
