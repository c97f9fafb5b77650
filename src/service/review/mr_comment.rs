//! Keeps one comment on an MR up to date.

use super::ForgeClient;
use crate::config::Config;
use crate::error::Result;
use crate::forge::markdown::without_quick_actions;
use crate::report::comment::{Body, marker};

/// Rewrites the summary and the details, and leaves the status as it is.
pub fn show_preview(
    client: &ForgeClient,
    config: &Config,
    number: u64,
    preview: &Body,
) -> Result<bool> {
    update(client, config, number, |old| Body { status: old.status, ..preview.clone() })
}

/// Rewrites the status. With no `heading` to go above it, it starts no comment of its own.
pub fn show_status(
    client: &ForgeClient,
    config: &Config,
    number: u64,
    heading: Option<&str>,
    status: &str,
) -> Result<bool> {
    update(client, config, number, |old| match heading {
        _ if !old.summary.is_empty() => Body { status: status.into(), ..old },
        Some(heading) => Body { summary: heading.into(), status: status.into(), ..old },
        None => old,
    })
}

/// The same for a merged MR, which loses what was said for its review.
pub fn show_progress(
    client: &ForgeClient,
    config: &Config,
    number: u64,
    heading: &str,
    status: &str,
) -> Result<bool> {
    update(client, config, number, |old| {
        let summary = if old.summary.is_empty() { heading.into() } else { old.summary };
        Body { summary, status: status.into(), details: old.details }.merged()
    })
}

/// Tells whether it wrote. Anyone can paste the marker, so the author must be ringctl too.
fn update(
    client: &ForgeClient,
    config: &Config,
    number: u64,
    revise: impl Fn(Body) -> Body,
) -> Result<bool> {
    let marker = marker(config);
    let mut ours = client.forge.comments(number)?;
    ours.retain(|comment| comment.body.starts_with(&marker) && client.is_ours(&comment.author));
    let old = ours.last().map(|comment| Body::parse(&comment.body)).unwrap_or_default();
    let text = revise(old.clone()).text(&marker);
    if without_quick_actions(&text) == old.text(&marker) {
        return Ok(false);
    }
    // A token that was replaced is another user, and may not edit what the old one wrote.
    for comment in ours.iter().rev() {
        if client.forge.edit_comment(number, comment.id, &text)? {
            return Ok(true);
        }
    }
    client.forge.comment(number, &text).map(|_| true)
}
