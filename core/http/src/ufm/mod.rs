//! The partition calls of UFM's REST API, as its open clients use them.

mod orders;
mod replies;

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::routing::any;
use axum::{Extension, Router};
use rsm_daemon::Control;
use rsm_daemon::api::Request;
use serde_json::{Value, json};

use crate::backend::Backend;
use crate::guard::Caller;
use crate::reply::{JSON, Payload, Refusal};
use orders::Body;
use replies::Flags;

/// UFM tells ways of signing in apart by them.
const PREFIXES: [&str; 3] = ["/ufmRest", "/ufmRestV2", "/ufmRestV3"];

pub(crate) fn routes() -> Router<Backend> {
    let route =
        |routes: Router<_>, prefix| routes.route(&format!("{prefix}/{{*path}}"), any(answer));
    PREFIXES.into_iter().fold(Router::new(), route)
}

/// Every success is 200, since most clients take nothing else.
async fn answer(
    State(backend): State<Backend>,
    Extension(caller): Extension<Caller>,
    Path(path): Path<String>,
    (method, uri, headers): (Method, Uri, HeaderMap),
    body: Bytes,
) -> Result<Payload, Refusal> {
    let only_reads = method == Method::GET;
    let work = move |control: &Control| {
        // Clients differ on the slash at the end.
        let path = Vec::from_iter(path.split('/').filter(|part| !part.is_empty()));
        let value = match only_reads {
            true => read(control, &path, Flags::of(uri.query().unwrap_or_default())),
            false => order(control, &method, &path, &body).and_then(|request| {
                let source = format!("{} through UFM's API", caller.address.ip());
                control.answer_from(&source, request)?;
                Ok(json!({}))
            }),
        };
        // With no newline, since one client compares the body with `{}`.
        Ok(value.map(|value| Payload::new(JSON, &[value.to_string()], &headers)))
    };
    match only_reads {
        true => backend.read(work).await?,
        false => backend.order(work).await?,
    }
}

fn read(control: &Control, path: &[&str], flags: Flags) -> Result<Value, Refusal> {
    Ok(match path {
        ["app", "ufm_version"] => replies::version(),
        ["app", "smconf"] => replies::options(&control.policy()?.config),
        ["resources", "ports"] => control.host_ports()?.iter().map(replies::port).collect(),
        ["resources", "pkeys"] => replies::list(&control.partitions(None)?, flags),
        ["resources", "pkeys", key] => {
            let found = control.partitions(Some(orders::key(key)?.0))?;
            found
                .first()
                .map_or(json!({}), |it| replies::partition(it, flags))
        }
        _ => return Err(unknown()),
    })
}

fn order(
    control: &Control,
    method: &Method,
    path: &[&str],
    body: &[u8],
) -> Result<Request, Refusal> {
    match (method.as_str(), path) {
        ("POST", ["resources", "pkeys"]) => Body::parse(body)?.adding(false),
        ("PUT", ["resources", "pkeys"]) => Body::parse(body)?.adding(true),
        ("POST", ["resources", "pkeys", "add"]) => Body::parse(body)?.making(),
        ("PUT", ["resources", "pkeys", "qos_conf"]) => {
            let body = Body::parse(body)?;
            // Or it would bring back a partition whose end a client is waiting for.
            if control.partitions(Some(body.key()?.0))?.is_empty() {
                let text = format!("there is no partition {}", body.key()?);
                return Err(Refusal::new(StatusCode::NOT_FOUND, "name", text));
            }
            body.tuning()
        }
        ("POST", ["actions", "remove_guids_from_pkey"]) => Body::parse(body)?.removing(),
        ("DELETE", ["resources", "pkeys", key, "guids", guids]) => {
            orders::removing(key, guids.split(','))
        }
        ("DELETE", ["resources", "pkeys", key]) => orders::deleting(key),
        _ => Err(unknown()),
    }
}

fn unknown() -> Refusal {
    let text =
        "of UFM's API, rsm has only the calls for partitions, host ports, the version and smconf";
    Refusal::new(StatusCode::NOT_FOUND, "unknown_request", text)
}
