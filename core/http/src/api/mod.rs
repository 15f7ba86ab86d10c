//! `/api/v1`: a path for each of the daemon's requests.

mod calls;
mod events;
mod openapi;

use std::io;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::routing::{MethodFilter, get, on};
use axum::{Extension, Router};
use rsm_daemon::Control;
use rsm_daemon::api::{Request, Response};
use rsm_topology::FabricJson;
use serde_json::{Value, json};

use crate::backend::Backend;
use crate::guard::Caller;
use crate::reply::{Payload, Refusal};
use calls::Call;

const ROOT: &str = "/api/v1";

pub(crate) fn routes(backend: &Backend) -> io::Result<Router<Backend>> {
    let describe =
        |headers: HeaderMap| async move { Payload::json(&openapi::document(), &headers) };
    let mut routes = Router::new()
        .route(&format!("{ROOT}/openapi.json"), get(describe))
        .route(&format!("{ROOT}/events"), events::route(&backend.control)?);
    for call in calls::all() {
        let methods = match call.only_reads {
            true => MethodFilter::GET.or(MethodFilter::POST),
            false => MethodFilter::POST,
        };
        routes = routes.route(
            &call.path(),
            on(methods, answer).layer(Extension(Arc::new(call))),
        );
    }
    Ok(routes)
}

async fn answer(
    State(backend): State<Backend>,
    Extension(call): Extension<Arc<Call>>,
    Extension(caller): Extension<Caller>,
    (method, uri, headers): (Method, Uri, HeaderMap),
    body: Bytes,
) -> Result<Payload, Refusal> {
    let only_reads = call.only_reads;
    // Off the server's one thread, since a request or an answer may be large.
    let work = move |control: &Control| {
        let body = if method == Method::POST {
            &body[..]
        } else {
            &[]
        };
        Ok(call
            .request(uri.query().unwrap_or_default(), body)
            .and_then(|request| {
                if matches!(request, Request::Url) && caller.has_only_the_cookie {
                    let text =
                        "the link holds the token, so only a caller with the token may read it";
                    return Err(Refusal::new(StatusCode::FORBIDDEN, "unauthorized", text));
                }
                if !only_reads {
                    log::debug!("{} orders {} by HTTP", caller.address, call.name);
                }
                let source = format!("{} through the HTTP API", caller.address.ip());
                Ok(payload(control.answer_from(&source, request)?, &headers))
            }))
    };
    match only_reads {
        true => backend.read(work).await?,
        false => backend.order(work).await?,
    }
}

/// What `--json` prints: an object as it is, and anything else under its name.
fn payload(response: Response, asked: &HeaderMap) -> Payload {
    let value = match response {
        Response::Topology(fabric) => return Payload::json(&FabricJson::from(&fabric), asked),
        Response::Service(text) => serde_json::from_str(&text).unwrap_or(Value::String(text)),
        other => {
            let mut named = json!(other);
            let inner = named.as_object_mut().and_then(|it| it.values_mut().next());
            inner
                .filter(|inner| inner.is_object())
                .map(Value::take)
                .unwrap_or(named)
        }
    };
    Payload::json(&value, asked)
}
