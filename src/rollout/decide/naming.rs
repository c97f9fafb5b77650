//! A change's id and branch, and finding it again by its key.

use jiff::Timestamp;

use crate::digest::digest;
use crate::error::Result;
use crate::state::{Action, ChangeId, Intent, World};

/// The branch of its MR. Asking again for the same thing finds the same one.
pub fn branch(intent: &Intent) -> String {
    format!("ringctl/{}-{}", slug(&intent.action), &request_digest(intent)[..8])
}

/// A digest that is the same for the same request, whoever asks and whenever.
fn request_digest(intent: &Intent) -> String {
    match &intent.key {
        Some(key) => digest(key),
        None => {
            let mut action = intent.action.clone();
            if let Action::Freeze { until, .. } | Action::Pin { until, .. } = &mut action {
                *until = None;
            }
            digest(&serde_json::json!([action, intent.priority, intent.after]).to_string())
        }
    }
}

fn slug(action: &Action) -> String {
    let words = match action {
        Action::Update(update) => {
            update.parts.iter().flat_map(|part| part.fields()).next().map(|field| {
                match field.place.is_value() {
                    true => field.place.path.to_string(),
                    false => field
                        .file
                        .name()
                        .and_then(|name| name.rsplit('/').next())
                        .unwrap_or("model")
                        .to_owned(),
                }
            })
        }
        Action::Revert(revert) => Some(format!("revert {}", revert.of.short())),
        other => Some(format!("{} {}", other.verb(), other.cell().map_or("", |cell| cell))),
    };
    let words = words.unwrap_or_default().to_ascii_lowercase();
    let words: Vec<_> =
        words.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let slug: String = words.join("-").chars().take(40).collect();
    if slug.is_empty() { "edit".into() } else { slug.trim_end_matches('-').to_owned() }
}

/// Four characters that start with a letter, so that they are never taken for an MR number.
fn suffix(seed: &str) -> String {
    const LETTERS: usize = 23;
    const ALPHABET: &[u8] = b"abcdefghjkmnpqrstuvwxyz23456789";
    let hex = digest(seed);
    let number = |n: usize| usize::from_str_radix(&hex[n * 4..n * 4 + 4], 16).unwrap_or_default();
    (0..4)
        .map(|n| char::from(ALPHABET[number(n) % if n == 0 { LETTERS } else { ALPHABET.len() }]))
        .collect()
}

pub fn new_id(world: &World, intent: &Intent, now: Timestamp) -> Result<ChangeId> {
    let slug = slug(&intent.action);
    let mut seed = intent
        .key
        .clone()
        .unwrap_or_else(|| format!("{:?} {} {slug}", intent.created, intent.author));
    loop {
        let id = ChangeId::from(&*format!("{}-{slug}-{}", now.strftime("%Y%m%d"), suffix(&seed)));
        let ambiguous =
            intent.key.is_none() && world.changes.keys().any(|other| other.short() == id.short());
        if !ambiguous && world.find(&id)?.is_none() {
            return Ok(id);
        }
        seed.push('+');
    }
}

/// A key decides the last part of its change's id, so only the names in history are looked at.
pub fn by_key(world: &World, key: &str) -> Result<Option<ChangeId>> {
    let suffixes = [suffix(key), suffix(&format!("{key}+"))];
    let ended = world
        .history_ids()?
        .into_iter()
        .filter(|id| suffixes.iter().any(|item| item == id.short()));
    for id in world.changes.keys().cloned().chain(ended) {
        if world.change(&id)?.intent.key.as_deref() == Some(key) {
            return Ok(Some(id));
        }
    }
    Ok(None)
}

/// An id for an ordinary MR, the same whenever it is looked at.
pub fn ordinary_id(number: u64, opened: Timestamp) -> ChangeId {
    (&*format!("{}-mr-{number}-{}", opened.strftime("%Y%m%d"), suffix(&number.to_string()))).into()
}
