//! Posts a message to a webhook of Slack or its like, of Teams, or of Discord.

use std::sync::LazyLock;
use std::time::Duration;

use regex::{Captures, Regex};
use serde_json::{Value, json};
use url::Url;

use crate::error::{Error, Result};
use crate::http::{Client, Method, Secret};

const TIMEOUT: Duration = Duration::from_secs(3);
/// Before the second and the third try, when the server itself has failed.
const PAUSES: [Duration; 2] = [Duration::from_millis(300), Duration::from_secs(1)];
const LONGEST_TEXT: usize = 3500;
/// Half of Discord's limit, as escaping can double a text.
const LONGEST_ON_DISCORD: usize = 990;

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
        let request = client.request(Method::POST, url.clone()).json(&body(&url, text));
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

/// The path of a webhook's URL tells whose it is.
fn body(url: &Url, text: &str) -> Value {
    let path = url.path().trim_end_matches('/');
    if path.ends_with("/paths/invoke") || path.starts_with("/webhookb2/") {
        // Unlike a TextBlock, a TextRun is not read as Markdown.
        let line = |line| json!({ "type": "RichTextBlock", "inlines": [{ "type": "TextRun", "text": line }] });
        let lines: Value =
            console::truncate_str(text, LONGEST_TEXT, "…").lines().map(line).collect();
        let card = json!({ "type": "AdaptiveCard", "version": "1.2", "body": lines });
        let attachment =
            json!({ "contentType": "application/vnd.microsoft.card.adaptive", "content": card });
        json!({ "type": "message", "attachments": [attachment] })
    } else if path.starts_with("/api/webhooks/") && !path.ends_with("/slack") {
        let text = console::truncate_str(text, LONGEST_ON_DISCORD, "…").replace('[', "\\[");
        json!({ "content": text, "allowed_mentions": { "parse": [] } })
    } else {
        json!({ "text": escape(text) })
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
