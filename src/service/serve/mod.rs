//! Serves the pages and the metrics. It reads main in a session and on threads of its own, so no
//! request can hold up an engine in the same process.

mod access;
mod background;
mod connections;
mod latest;
mod pages;
mod reader;
mod routes;
mod webhook;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use self::access::Admission;
use self::latest::Latest;
use self::pages::Pages;
use self::routes::Routes;
use super::Options;
use crate::config::WEBHOOK_SECRET_ENV;
use crate::error::{Error, Result};
use crate::http::Secret;
use crate::report::terminal;

/// Whether the process also is the engine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Viewer,
    Engine,
}

/// Returns once it listens, and serves for as long as the process lives.
pub fn start(address: &str, options: &Options, role: Role) -> Result<()> {
    let failed = |cause: std::io::Error| {
        Error::usage(format!("cannot listen on {address}: {cause}"))
            .hint("choose an address with --listen HOST:PORT")
    };
    let addresses: Vec<SocketAddr> =
        std::net::ToSocketAddrs::to_socket_addrs(address).map_err(failed)?.collect();
    let access = Admission::new(&addresses)?;
    let listener = TcpListener::bind(&*addresses).map_err(failed)?;
    let bound = listener.local_addr().map_err(failed)?;
    let latest = Arc::new(Latest::default());
    let routes = Routes {
        access,
        webhook_secret: if role == Role::Engine {
            Secret::from_env(WEBHOOK_SECRET_ENV)
        } else {
            None
        },
        reader: reader::start(Options { only_reads: true, ..options.clone() }, latest.clone())?,
        pages: Pages::new(latest)?,
    };
    connections::serve(listener, routes.router()).map_err(failed)?;
    terminal::note(&format!("listening on http://{bound}"));
    Ok(())
}
