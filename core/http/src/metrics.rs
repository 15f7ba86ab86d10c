//! `/metrics`, for Prometheus.

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use rsm_daemon::{Control, api, metrics};

use crate::reply::Payload;

pub(crate) async fn page(State(control): State<Control>, headers: HeaderMap) -> Response {
    let page = tokio::task::spawn_blocking(move || {
        let own = metrics::page(control.status()?).into_bytes();
        let pieces = Vec::from_iter([own].into_iter().chain(control.service_metrics()?));
        Ok::<_, api::Error>(Payload::new(metrics::CONTENT_TYPE, &pieces, &headers))
    });
    match page.await {
        Ok(Ok(page)) => page.into_response(),
        Ok(Err(error)) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
