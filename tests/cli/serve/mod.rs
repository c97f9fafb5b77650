//! The pages, the metrics, the webhook and the engine's pulse. tests/pages has what needs a browser.

mod guards;
mod pages;
mod pulse;
mod webhook;

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::kit::{Fleet, Running, eventually};

pub struct Server {
    _process: Running,
    address: String,
}

impl Server {
    /// `line` is `serve` or `run --watch`.
    pub fn start(fleet: &Fleet, line: &str) -> Self {
        let process = fleet.spawn(&format!("{line} --listen 127.0.0.1:0"));
        let address = || {
            let said = process.stderr();
            Some(said.split_once("listening on http://")?.1.split_once('\n')?.0.to_owned())
        };
        eventually("it listens", || address().is_some());
        Self { address: address().unwrap(), _process: process }
    }

    fn connect(&self) -> TcpStream {
        TcpStream::connect(&self.address).unwrap()
    }

    /// The status and the whole reply. `headers` end in a line break each.
    pub fn send(&self, line: &str, headers: &str, body: &[u8]) -> (u16, String) {
        let host = if headers.contains("Host:") { "" } else { "Host: localhost\r\n" };
        let head =
            format!("{line} HTTP/1.1\r\n{host}{headers}Content-Length: {}\r\n\r\n", body.len());
        let (mut stream, mut reply) = (self.connect(), Vec::new());
        // A server that refuses may hang up before it has read all.
        stream.write_all(&[head.as_bytes(), body].concat()).ok();
        stream.read_to_end(&mut reply).ok();
        let reply = String::from_utf8(reply).unwrap();
        (reply.get(9..12).map_or(0, |code| code.parse().unwrap()), reply)
    }

    fn code(&self, path: &str, headers: &str) -> u16 {
        self.send(&format!("GET {path}"), headers, b"").0
    }

    /// The body, once nothing on it is still being worked out.
    pub fn get(&self, path: &str) -> String {
        let mut reply = String::new();
        eventually("the page is whole", || {
            reply = self.send(&format!("GET {path}"), "", b"").1;
            !reply.contains("worked out") && !reply.contains("working out")
        });
        reply.split_once("\r\n\r\n").unwrap().1.to_owned()
    }

    /// The page's words, without its tags.
    pub fn text(&self, path: &str) -> String {
        let bare =
            regex::Regex::new("<[^>]*>").unwrap().replace_all(&self.get(path), " ").into_owned();
        Vec::from_iter(bare.split_whitespace()).join(" ")
    }

    #[track_caller]
    pub fn shows(&self, path: &str, words: &str) {
        let text = self.text(path);
        assert!(text.contains(words), "{path} lacks `{words}`:\n{text}");
    }

    #[track_caller]
    pub fn comes_to_show(&self, path: &str, words: &str) {
        eventually(words, || self.text(path).contains(words));
    }
}
