//! A running manager's HTTP server. Its runtime stays on one thread, and only `rsm` links it.
#![forbid(unsafe_code)]

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use flate2::Compression;
use flate2::write::GzEncoder;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rsm_daemon::{Control, api, metrics};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

/// Clients that are served at once. One more is turned away.
const MOST_CLIENTS: usize = 32;
/// The most that a request's line and headers may hold, and how long they may take.
const MOST_HEADER_BYTES: usize = 16 << 10;
const HEADER_PATIENCE: Duration = Duration::from_secs(5);
/// How long a client may take in all.
const PATIENCE: Duration = Duration::from_secs(20);

/// Serves `/metrics` until the process ends.
pub fn serve(listener: std::net::TcpListener, control: Control) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    listener.set_nonblocking(true)?;
    let listener = runtime.block_on(async { TcpListener::from_std(listener) })?;
    let routes = Router::new()
        .route("/metrics", get(metrics))
        .fallback((StatusCode::NOT_FOUND, "The metrics are at /metrics\n"))
        .with_state(control);
    let thread = std::thread::Builder::new().name("http".into());
    thread
        .spawn(move || runtime.block_on(accept(listener, routes)))
        .map(drop)
}

/// `axum::serve` sets no limit on clients, or on the time that they take.
async fn accept(listener: TcpListener, routes: Router) {
    let seats = Arc::new(Semaphore::new(MOST_CLIENTS));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(HEADER_PATIENCE)
        .max_buf_size(MOST_HEADER_BYTES)
        .half_close(true)
        .keep_alive(false);
    loop {
        match (
            listener.accept().await,
            Arc::clone(&seats).try_acquire_owned(),
        ) {
            (Ok((client, _)), Ok(seat)) => {
                let service = TowerToHyperService::new(routes.clone());
                let connection = http.serve_connection(TokioIo::new(client), service);
                tokio::spawn(async move {
                    let _ = tokio::time::timeout(PATIENCE, connection).await;
                    drop(seat);
                });
            }
            (Ok(_), Err(_)) => {
                log::warn!("turned an HTTP client away, as {MOST_CLIENTS} are connected")
            }
            (Err(error), _) => {
                log::warn!("cannot accept an HTTP client: {error}");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

async fn metrics(State(control): State<Control>, headers: HeaderMap) -> Response {
    let accepted = headers.get(header::ACCEPT_ENCODING);
    let accepted = accepted
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default();
    let compress = accepted.split(',').any(|coding| coding.trim() == "gzip");
    let page = tokio::task::spawn_blocking(move || {
        let own = metrics::page(control.status()?).into_bytes();
        let pieces = [own].into_iter().chain(control.service_metrics()?);
        Ok::<_, api::Error>(join(&Vec::from_iter(pieces), compress))
    });
    let kind = [(header::CONTENT_TYPE, metrics::CONTENT_TYPE)];
    match page.await {
        Ok(Ok(Ok(page))) if compress => {
            (kind, [(header::CONTENT_ENCODING, "gzip")], page).into_response()
        }
        Ok(Ok(Ok(page))) => (kind, page).into_response(),
        Ok(Err(error)) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")).into_response(),
        _ => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

fn join(pieces: &[Vec<u8>], compress: bool) -> io::Result<Vec<u8>> {
    if !compress {
        return Ok(pieces.concat());
    }
    let mut page = GzEncoder::new(Vec::new(), Compression::fast());
    pieces.iter().try_for_each(|piece| page.write_all(piece))?;
    page.finish()
}
