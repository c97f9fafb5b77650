//! Posts a message to a Slack-compatible webhook.

use std::sync::LazyLock;
use std::time::Duration;

use regex::{Captures, Regex};
use serde_json::json;
use url::Url;

use crate::error::{Error, Result};
use crate::http::{Client, Method, Secret};

const TIMEOUT: Duration = Duration::from_secs(3);
/// Before the second and the third try, when the server itself has failed.
const PAUSES: [Duration; 2] = [Duration::from_millis(300), Duration::from_secs(1)];
const LONGEST_TEXT: usize = 3500;

/// A usage error means that the webhook will never take it. `url_env` names the variable with its URL.
pub fn post(url_env: &str, text: &str) -> Result<()> {
    // The engine may have a variable that this machine lacks.
    let secret = Secret::from_env(url_env)
        .ok_or_else(|| Error::external(format!("{url_env} is not set")))?;
    let url = Url::parse(secret.expose())
        .map_err(|error| Error::usage(format!("{url_env} holds no URL: {error}")))?;
    let client = Client::new(&url)?.timeout(TIMEOUT).retries(1);
    let mut pauses = PAUSES.into_iter();
    loop {
        let request =
            client.request(Method::POST, url.clone()).json(&json!({ "text": escape(text) }));
        let status = client.send(request)?.status;
        // The body is left out of the error: a server may repeat the path, which is the secret.
        let answered = format!("{url_env} answered {status}");
        match (status.as_u16(), pauses.next()) {
            (200..300, _) => return Ok(()),
            (500.., Some(pause)) => std::thread::sleep(pause),
            (408 | 429 | 500.., _) => return Err(Error::external(answered)),
            _ => return Err(Error::usage(answered)),
        }
    }
}

/// Slack reads `<…>` as a link or a mention, and other services read a bare `@name` as one. A space
/// of no width ends that. An address or an image's digest stays as it is, so that it can be copied.
fn escape(text: &str) -> String {
    static MENTION: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?i)(?:^|[^a-z0-9])@+|@(?:all|channel|everyone|here)").ok());
    let text = console::truncate_str(text, LONGEST_TEXT, "…");
    let harmless = |mention: &Captures| mention[0].replace('@', "@\u{200b}");
    let text = MENTION.as_ref().map_or_else(
        || text.replace('@', "@\u{200b}").into(),
        |mention| mention.replace_all(&text, harmless),
    );
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
