//! Which address serves what, and to whom.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use axum::extract::{Path, RawQuery, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};

use super::access::Admission;
use super::pages::{Pages, Route};
use super::webhook;
use crate::config::SERVE_TOKEN_ENV;
use crate::http::Secret;
use crate::report::pages::query::PageQuery;
use crate::report::pages::{ICON, SCRIPT, STYLE};
use crate::service::engine;

const BODY_WITHIN: Duration = Duration::from_secs(10);
const HEADERS: [(&str, &str); 4] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

pub struct Routes {
    pub access: Admission,
    /// Without one, there is no webhook.
    pub webhook_secret: Option<Secret>,
    pub reader: JoinHandle<()>,
    pub pages: Pages,
}

type Shared = State<Arc<Routes>>;

impl Routes {
    pub fn router(self) -> axum::Router {
        let routes = Arc::new(self);
        let file = |kind: &'static str, text: &'static str| {
            get(move || async move { ([(header::CONTENT_TYPE, kind)], text) })
        };
        axum::Router::new()
            .route("/", fixed(|| Route::Front))
            .route("/changes", fixed(|| Route::Changes))
            .route("/changes/{id}", named(Route::Change))
            .route("/changes/{id}/log", named(Route::Log))
            .route("/cells", fixed(|| Route::Cells))
            .route("/cells/{*name}", named(Route::Cell))
            .route("/api/status", fixed(|| Route::Status))
            .route("/metrics", fixed(|| Route::Metrics))
            .route("/health", get(health))
            .route("/webhook", post(take_webhook))
            .route("/style.css", file("text/css; charset=utf-8", STYLE))
            .route("/live.js", file("text/javascript; charset=utf-8", SCRIPT))
            .route("/icon.svg", file("image/svg+xml", ICON))
            .fallback(|routes: Shared| answer(routes, Route::Missing, None))
            .layer(middleware::from_fn_with_state(routes.clone(), guard))
            .with_state(routes)
    }
}

fn fixed(page: fn() -> Route) -> MethodRouter<Arc<Routes>> {
    get(move |routes: Shared, RawQuery(query)| answer(routes, page(), query))
}

fn named(page: fn(String) -> Route) -> MethodRouter<Arc<Routes>> {
    get(move |routes: Shared, Path(name): Path<String>, RawQuery(query)| {
        answer(routes, page(name), query)
    })
}

async fn answer(State(routes): Shared, page: Route, query: Option<String>) -> Response {
    let query = PageQuery::parse(&query.unwrap_or_default());
    let answered = tokio::task::spawn_blocking(move || routes.pages.answer(&page, &query)).await;
    answered.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

/// Every request comes through here, also one for an address that does not exist.
async fn guard(State(routes): Shared, request: Request, next: Next) -> Response {
    let (path, headers) = (request.uri().path(), request.headers());
    let is_webhook =
        path == "/webhook" && request.method() == "POST" && routes.webhook_secret.is_some();
    let mut response = if is_webhook {
        next.run(request).await
    } else if !routes.access.admits_host(headers) {
        (StatusCode::FORBIDDEN, "on loopback, the Host must be localhost or a loopback address\n")
            .into_response()
    } else if path != "/health" && !routes.access.admits_reader(headers) {
        let challenge = [(header::WWW_AUTHENTICATE, "Basic realm=\"ringctl\", charset=\"UTF-8\"")];
        let text =
            format!("give the server's {SERVE_TOKEN_ENV}, as a bearer token or as the password\n");
        (StatusCode::UNAUTHORIZED, challenge, text).into_response()
    } else {
        next.run(request).await
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn health(State(routes): Shared) -> (StatusCode, &'static str) {
    match routes.reader.is_finished() {
        true => (StatusCode::SERVICE_UNAVAILABLE, "main is no longer read\n"),
        false => (StatusCode::OK, "ok\n"),
    }
}

async fn take_webhook(State(routes): Shared, request: Request) -> Response {
    let Some(secret) = &routes.webhook_secret else {
        let text = "only `ringctl run --watch --listen` takes webhooks, and only with RINGCTL_WEBHOOK_SECRET\n";
        return (StatusCode::NOT_FOUND, text).into_response();
    };
    let (head, body) = request.into_parts();
    match tokio::time::timeout(BODY_WITHIN, webhook::verify(secret, &head.headers, body)).await {
        Ok(Ok(())) => {
            engine::wake();
            StatusCode::ACCEPTED.into_response()
        }
        Ok(Err(refusal)) => refusal.into_response(),
        Err(_) => StatusCode::REQUEST_TIMEOUT.into_response(),
    }
}
