//! `ringctl worker`

use std::net::TcpListener;
use std::num::NonZeroUsize;

use super::{Global, listen};
use crate::config::stage::WORKER_TOKEN_ENV;
use crate::error::{Error, Result};
use crate::http::Secret;
use crate::process::Cancel;
use crate::report::terminal;
use crate::service::Options;
use crate::service::worker::WorkerService;
use crate::stage::worker::server::Server;

#[derive(clap::Args)]
pub struct Args {
    /// HOST:PORT, a host, or a port [default: 127.0.0.1, on $PORT or 8080]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// How many stages run at once; a request beyond that gets 429
    #[arg(long, value_name = "N", default_value = "1")]
    concurrency: NonZeroUsize,
    /// The environment variable that holds the bearer token
    #[arg(long, value_name = "NAME", default_value = WORKER_TOKEN_ENV)]
    token_env: String,
}

pub fn run(global: &Global, args: Args) -> Result<()> {
    let token = Secret::from_env(&args.token_env).ok_or_else(|| {
        Error::usage(format!("{} is not set, and a worker needs a token", args.token_env)).hint(
            "give the engine and its workers the same one, such as `openssl rand -hex 32` prints",
        )
    })?;
    let session = global.open(&Options { only_reads: true, ..global.options() })?;
    let worker = WorkerService::new(session, args.token_env);
    let address = listen::address(args.listen.as_deref());
    let failed = |cause| {
        Error::usage(format!("cannot listen on {address}: {cause}"))
            .hint("choose an address with --listen HOST:PORT")
    };
    let listener = TcpListener::bind(&address).map_err(failed)?;
    let shutdown = Cancel::on_signal()?;
    terminal::note(&format!("listening on http://{}", listener.local_addr().map_err(failed)?));
    let work = Box::new(move |order: &_, cancel: &_, output: &dyn Fn(&[u8])| {
        worker.work(order, cancel, output)
    });
    Server { token, capacity: args.concurrency.get(), shutdown, work }.serve(listener)
}
