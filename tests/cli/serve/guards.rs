//! Who gets an answer, and which requests are cut off.

use std::io::{Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::Server;
use crate::kit::{Fleet, STAGE, eventually};

#[test]
fn beyond_loopback_the_server_does_not_start_without_a_token() {
    let fleet = Fleet::with_rings(&[1]);
    for line in
        ["serve --listen 0.0.0.0:0", "serve --listen [::]:0", "run --watch --listen 0.0.0.0:0"]
    {
        fleet.ringctl(line).exits(2).says("RINGCTL_SERVE_TOKEN is not set");
    }
}

#[test]
fn with_a_token_only_health_answers_without_it() {
    let mut fleet = Fleet::with_rings(&[1]);
    fleet.env.push(("RINGCTL_SERVE_TOKEN".into(), "open:sesame".into()));
    let server = Server::start(&fleet, "serve");
    assert_eq!(server.code("/health", ""), 200);
    let basic =
        format!("Authorization: Basic {}\r\n", BASE64_STANDARD.encode("anyone:open:sesame"));
    for path in ["/", "/cells/cell-01", "/changes", "/metrics", "/api/status", "/style.css"] {
        assert_eq!(server.code(path, ""), 401, "{path}");
        assert_eq!(server.code(path, "Authorization: Bearer open\r\n"), 401, "{path}");
        assert_eq!(server.code(path, "Authorization: Bearer open:sesame\r\n"), 200, "{path}");
        assert_eq!(server.code(path, &basic), 200, "{path}");
    }
    for path in ["/nothing", "/webhook", "/health/", "/health/../metrics"] {
        assert_eq!(server.code(path, ""), 401, "{path}");
    }
}

#[test]
fn on_loopback_a_foreign_host_is_refused() {
    let fleet = Fleet::with_rings(&[1]);
    let server = Server::start(&fleet, "serve");
    let code = |host| server.code("/api/status", &format!("Host: {host}\r\n"));
    assert_eq!(["localhost:8080", "127.0.0.1", "[::1]:9", "[::1]"].map(code), [200; 4]);
    assert_eq!(
        ["example.invalid", "localhost.example.invalid", "127.0.0.1.example.invalid:80", ""]
            .map(code),
        [403; 4]
    );
}

#[test]
fn a_log_is_reached_only_by_change_cell_and_stage() {
    let fleet = Fleet::with_config(&[1, 1], "", STAGE);
    fleet.flag("fail-cell-01", true);
    let id = fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("run").exits(1);
    let server = Server::start(&fleet, "serve");
    let log = format!("/changes/{id}/log");
    assert!(
        server
            .get(&format!("{log}?cell=cell-01&stage=configure&raw=1"))
            .contains("disk is full on cell-01")
    );
    for path in [
        format!("{log}?cell=cell-02&stage=configure"),
        format!("{log}?cell=cell-01&stage=../../../config"),
        format!("{log}?cell=../../../config&stage=configure&raw=1"),
        "/changes/..%2F..%2Fconfig/log?cell=cell-01&stage=configure".into(),
        "/cells/../ringctl.toml".into(),
    ] {
        assert_eq!(server.code(&path, ""), 404, "{path}");
    }
}

#[test]
fn large_and_slow_requests_are_cut_off_and_hold_up_no_rollout() {
    let mut fleet = Fleet::with_rings(&[1]);
    fleet.env.push(("RINGCTL_WEBHOOK_SECRET".into(), "sesame".into()));
    let server = Server::start(&fleet, "run --watch");
    let unfinished = [
        "",
        "GET / HTTP/1.1\r\nHost: loc",
        "POST /webhook HTTP/1.1\r\nHost: localhost\r\nX-Gitea-Signature: 00\r\nContent-Length: 9\r\n\r\n{",
    ];
    let slow = unfinished.map(|start| {
        let mut stream = server.connect();
        stream.write_all(start.as_bytes()).unwrap();
        stream.set_read_timeout(Some(std::time::Duration::from_secs(180))).unwrap();
        stream
    });
    // The refusal is lost if the server hangs up with some of the request unread.
    assert!([431, 0].contains(&server.code("/", &format!("Cookie: {}\r\n", "a".repeat(100_000)))));
    assert_eq!(
        server.send("POST /webhook", "X-Gitlab-Token: sesame\r\n", &vec![b' '; (8 << 20) + 1]).0,
        413
    );
    let id = fleet.author("update --ring 0 replicas 3");
    eventually("it is done", || fleet.state(&id) == "done");
    for mut stream in slow {
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
}
