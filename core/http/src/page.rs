//! The page's own files, which are in the binary.

use axum::Router;
use axum::http::HeaderMap;
use axum::routing::get;

use crate::backend::Backend;
use crate::reply::Payload;

macro_rules! files {
    ($($name:literal,)*) => {
        &[$(($name, include_str!(concat!("../page/", $name))),)*]
    };
}

const FILES: &[(&str, &str)] = files![
    "address.js",
    "api.js",
    "collections.js",
    "dom.js",
    "fabric.js",
    "format.js",
    "header.js",
    "icon.svg",
    "index.html",
    "live.js",
    "main.js",
    "map/cards.js",
    "map/chrome.js",
    "map/colouring.js",
    "map/flat.js",
    "map/geometry.js",
    "map/map.js",
    "map/paint.js",
    "map/scene.js",
    "map/star.js",
    "map/tiers.js",
    "map/viewport.js",
    "map/views.js",
    "panels/details.js",
    "panels/drain.js",
    "panels/findings.js",
    "panels/jobs.js",
    "panels/loading.js",
    "panels/panels.js",
    "panels/route.js",
    "panels/tenants.js",
    "panels/timeline.js",
    "panels/trend.js",
    "search.js",
    "simulator.js",
    "state.js",
    "style.css",
    "words.js",
];

pub(crate) fn routes() -> Router<Backend> {
    FILES.iter().fold(Router::new(), |routes, &(name, text)| {
        let (path, kind) = match name.rsplit('.').next() {
            Some("html") => ("/".into(), "text/html; charset=utf-8"),
            Some("css") => (format!("/page/{name}"), "text/css; charset=utf-8"),
            Some("svg") => (format!("/page/{name}"), "image/svg+xml"),
            _ => (format!("/page/{name}"), "text/javascript; charset=utf-8"),
        };
        let file = move |headers: HeaderMap| async move { Payload::new(kind, &[text], &headers) };
        routes.route(&path, get(file))
    })
}
