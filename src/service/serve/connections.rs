//! Accepts connections, and cuts off those that are slow or too large.

use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

/// Far below the usual limit on open files, which the engine shares.
const MOST_CONNECTIONS: usize = 128;
const MOST_RENDERING: usize = 4;
const LARGEST_HEAD: usize = 32 << 10;
const HEAD_WITHIN: Duration = Duration::from_secs(5);
/// A connection carries one request, so this also ends a slow body and a reader who never reads.
const ALL_WITHIN: Duration = Duration::from_secs(30);

/// Serves on a thread of its own.
pub fn serve(listener: std::net::TcpListener, router: axum::Router) -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(MOST_RENDERING)
        .build()?;
    listener.set_nonblocking(true)?;
    let listener = runtime.block_on(async { TcpListener::from_std(listener) })?;
    std::thread::spawn(move || runtime.block_on(accept(listener, router)));
    Ok(())
}

async fn accept(listener: TcpListener, router: axum::Router) {
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_WITHIN)
            .max_buf_size(LARGEST_HEAD)
            .keep_alive(false)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router.clone()));
        tokio::spawn(async move {
            timeout(ALL_WITHIN, connection).await.ok();
            drop(place);
        });
    }
}
