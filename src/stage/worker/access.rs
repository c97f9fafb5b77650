//! What lets the engine's requests in at a worker, and at the front end before it.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use reqwest::blocking::RequestBuilder;

use crate::config::stage::Worker;
use crate::error::{Error, Result};
use crate::http::{Client, Method, Secret};
use crate::process::{Cancel, capture};

pub const SAME_TOKEN: &str = "give the engine the same token as its workers";
/// Well within the hour for which Google's ID tokens last.
const KEPT_FOR: Duration = Duration::from_secs(300);
const MINTING: Duration = Duration::from_secs(60);

/// A POST with no time limit, and its client. It has a connection of its own, so it cannot go to a
/// worker that has died since the last.
pub fn post(worker: &Worker, route: &str) -> Result<(Client, RequestBuilder)> {
    let token = Secret::from_env(&worker.token_env)
        .ok_or_else(|| Error::usage(format!("{} is not set", worker.token_env)).hint(SAME_TOKEN))?;
    let mut url = worker.url.clone();
    url.set_path(&format!("{}{route}", worker.url.path().trim_end_matches('/')));
    let client = Client::new(&url)?.bearer(Some(token)).timeout(None).retries(0);
    let mut request = client.request(Method::POST, url).header("connection", "close");
    if let Some(argv) = &worker.id_token_command {
        request =
            request.header("x-serverless-authorization", format!("Bearer {}", id_token(argv)?));
    }
    Ok((client, request))
}

fn id_token(argv: &[String]) -> Result<String> {
    static MINTED: Mutex<BTreeMap<Vec<String>, (Instant, String)>> = Mutex::new(BTreeMap::new());
    let mut minted = MINTED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, token)) = minted.get(argv).filter(|(at, _)| at.elapsed() < KEPT_FOR) {
        return Ok(token.clone());
    }
    let mut command = Command::new(argv.first().map_or("", String::as_str));
    command.args(argv.iter().skip(1));
    let output = capture(command, MINTING, &Cancel::default()).map_err(|error| error.message);
    // What it printed is left out of the error, as it may be the token.
    let token =
        output.and_then(|output| match output.stdout.split_whitespace().collect::<Vec<_>>()[..] {
            [token] if output.success => Ok(token.to_owned()),
            _ if output.success => Err("it printed something other than one token".into()),
            _ => Err(format!("it {}", output.ending)),
        });
    let token = token.map_err(|why| {
        Error::external(format!("`id_token_command` gave no token: {why}"))
            .hint("run it where the engine runs, to see what it says")
    })?;
    minted.insert(argv.to_vec(), (Instant::now(), token.clone()));
    Ok(token)
}
