//! What the page follows. One thread reads the manager, however many pages are open.
//!
//! ```text
//! events, rounds -> watcher -> chart, trend -> board -> a frame -> each page's waiting request
//! ```
//!
//! A page asks for the changes after the version that it has, and waits for some. It holds no
//! stream open, since a browser has only six connections for all its tabs.

mod board;
mod chart;
mod rounds;
mod trend;
mod watcher;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use rsm_daemon::Control;

use crate::backend::Backend;
use crate::reply::Payload;
use watcher::{Shared, Watcher, now_ms};

/// After this a page is answered anyway, so that it knows the manager to be there.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// These two belong to the page, and are no part of the API.
pub(crate) fn routes(control: &Control) -> io::Result<Router<Backend>> {
    Ok(Router::new()
        .route("/api/v1/page/changes", get(changes))
        .route("/api/v1/page/trend", get(trend))
        .with_state(Watcher::start(control.clone())?))
}

fn query(uri: &Uri) -> HashMap<String, String> {
    form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
        .into_owned()
        .collect()
}

async fn changes(State(shared): State<Arc<Shared>>, uri: Uri, headers: HeaderMap) -> Response {
    shared.viewed_at.store(now_ms(), Ordering::Relaxed);
    let (query, mut frames) = (query(&uri), shared.frames.subscribe());
    let after = query.get("after").and_then(|text| text.parse().ok());
    if query.contains_key("wait") {
        let news = frames.wait_for(|frame| Some(frame.version) != after);
        let _ = tokio::time::timeout(LONGEST_WAIT, news).await;
    }
    let frame = Arc::clone(&frames.borrow());
    let body = tokio::task::spawn_blocking(move || frame.changes(after, &headers)).await;
    // By our clock, since a browser's may be wrong.
    let times = [
        ("rsm-now", now_ms().to_string()),
        (
            "rsm-heard",
            shared.heard_at.load(Ordering::Relaxed).to_string(),
        ),
    ];
    (
        times,
        body.map_err(|_| axum::http::StatusCode::INTERNAL_SERVER_ERROR),
    )
        .into_response()
}

async fn trend(State(shared): State<Arc<Shared>>, uri: Uri, headers: HeaderMap) -> Payload {
    let cables = query(&uri).remove("cables").unwrap_or_default();
    let cables = Vec::from_iter(
        cables
            .split(',')
            .filter_map(|id| id.parse().ok())
            .take(1024),
    );
    Payload::json(&shared.trend.lock().of(&cables), &headers)
}
