//! The webhook wakes an engine that would otherwise not look at main for a day.

use ring::hmac;

use super::Server;
use crate::kit::{Fleet, eventually};

const BODY: &[u8] = b"{\"ref\": \"refs/heads/main\"}";

fn signature(secret: &str) -> String {
    let signed = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), BODY);
    signed.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn each_forge(secret: &str) -> [String; 3] {
    [
        format!("X-Gitlab-Token: {secret}\r\n"),
        format!("X-Hub-Signature-256: sha256={}\r\n", signature(secret)),
        format!("X-Gitea-Signature: {}\r\n", signature(secret)),
    ]
}

fn sleepy() -> Fleet {
    let mut fleet = Fleet::with_config(&[1], "", "[engine]\ninterval = \"1d\"\n").with_remote();
    fleet.env.push(("RINGCTL_WEBHOOK_SECRET".into(), "sesame".into()));
    fleet.env.push(("RINGCTL_SERVE_TOKEN".into(), "another".into()));
    fleet
}

#[test]
fn each_forge_s_webhook_wakes_the_engine() {
    let fleet = sleepy();
    let (server, author) = (Server::start(&fleet, "run --watch"), fleet.clone_as("author", ""));
    for (replicas, header) in (3..).zip(each_forge("sesame")) {
        let id = author.author(&format!("update --ring 0 replicas {replicas}"));
        let through_a_proxy = format!("Host: ringctl.example.invalid\r\n{header}");
        assert_eq!(server.send("POST /webhook", &through_a_proxy, BODY).0, 202);
        eventually("it is done", || author.state(&id) == "done");
    }
}

#[test]
fn a_webhook_without_the_secret_is_not_believed() {
    let fleet = sleepy();
    let server = Server::start(&fleet, "run --watch");
    for header in each_forge("guess")
        .into_iter()
        .chain([String::new(), "Authorization: Bearer another\r\n".into()])
    {
        assert_eq!(server.send("POST /webhook", &header, BODY).0, 401, "{header}");
    }
    assert_eq!(server.send("POST /webhook", &each_forge("sesame")[1], b"{}").0, 401);
    let as_a_reader = format!("{}Authorization: Bearer another\r\n", each_forge("sesame")[0]);
    assert_eq!(Server::start(&fleet, "serve").send("POST /webhook", &as_a_reader, BODY).0, 404);
}
