//! Whether a webhook comes from someone who has the secret. What it says is never read.

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use ring::hmac;
use tokio_stream::StreamExt;

use crate::http::Secret;

const LARGEST_BODY: usize = 8 << 20;

/// GitLab sends the secret itself. GitHub and Gitea sign the body with it.
pub async fn verify(secret: &Secret, headers: &HeaderMap, body: Body) -> Result<(), StatusCode> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let github = header("x-hub-signature-256").and_then(|value| value.strip_prefix("sha256="));
    let signature = github.or_else(|| header("x-gitea-signature"));
    let has_the_secret = header("x-gitlab-token").is_some_and(|given| secret.is(given));
    if !has_the_secret && signature.is_none() {
        return Err(StatusCode::UNAUTHORIZED);
    }
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.expose().as_bytes());
    let (mut signing, mut length) = (hmac::Context::with_key(&key), 0);
    let mut chunks = body.into_data_stream();
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|_| StatusCode::BAD_REQUEST)?;
        length += chunk.len();
        if length > LARGEST_BODY {
            return Err(StatusCode::PAYLOAD_TOO_LARGE);
        }
        signing.update(&chunk);
    }
    let expected =
        String::from_iter(signing.sign().as_ref().iter().map(|byte| format!("{byte:02x}")));
    let is_signed = signature.is_some_and(|given| Secret::new(&expected).is(given));
    if has_the_secret || is_signed { Ok(()) } else { Err(StatusCode::UNAUTHORIZED) }
}
