//! The two servers, and their routes.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Router, middleware};
use rsm_daemon::Control;

use crate::backend::Backend;
use crate::connections::Site;
use crate::guard::{self, Guard};
use crate::reply::Refusal;
use crate::{Tls, Token, api, live, metrics, page, ufm};

/// Serves `/metrics` to anyone, until the process ends.
pub fn serve_metrics(listener: TcpListener, control: Control) -> io::Result<()> {
    let routes = Router::new()
        .route("/metrics", get(metrics::page))
        .fallback((StatusCode::NOT_FOUND, "The metrics are at /metrics\n"))
        .with_state(control);
    let site = Site {
        routes,
        tls: None,
        seats: 32,
        keeps_alive: false,
    };
    site.start(listener)
}

/// The API and the page.
pub struct Server {
    listener: TcpListener,
    token: Token,
    tls: Option<Tls>,
    /// What it answers to, beside IP addresses and the certificate's names.
    names: Vec<String>,
    address: String,
}

impl Server {
    /// The first of `names` is the one in the link.
    pub fn new(
        listener: TcpListener,
        token: Token,
        tls: Option<Tls>,
        mut names: Vec<String>,
    ) -> io::Result<Self> {
        let own = rustix::system::uname()
            .nodename()
            .to_string_lossy()
            .into_owned();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let address = format!(
            "{scheme}://{}/",
            authority(listener.local_addr()?, names.first(), &own)
        );
        names.extend(own.split('.').next().map(Into::into));
        names.extend([own, "localhost".into()]);
        Ok(Self {
            listener,
            token,
            tls,
            names,
            address,
        })
    }

    /// The page's address, which is no secret.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// The address with the token.
    pub fn link(&self) -> String {
        let token = form_urlencoded::byte_serialize(self.token.reveal().as_bytes());
        format!("{}?token={}", self.address, String::from_iter(token))
    }

    /// Serves until the process ends.
    pub fn serve(self, control: Control) -> io::Result<()> {
        let guard = Arc::new(Guard::new(self.token, self.names, self.tls.clone()));
        let unknown = || async {
            let text = "there is no such path; /api/v1/openapi.json lists them";
            Refusal::new(StatusCode::NOT_FOUND, "unknown_request", text)
        };
        let wrong_method = || async {
            let text = "this path takes another method; an order is a POST";
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "usage", text)
        };
        let backend = Backend::new(control.clone());
        let routes = Router::new()
            .route("/metrics", get(metrics::page).with_state(control))
            .merge(api::routes(&backend)?)
            .merge(live::routes(&backend.control)?)
            .merge(page::routes())
            .merge(ufm::routes())
            .fallback(unknown)
            .method_not_allowed_fallback(wrong_method)
            .with_state(backend)
            // The guard has its own.
            .layer(DefaultBodyLimit::disable())
            .layer(middleware::from_fn_with_state(guard, guard::check));
        let site = Site {
            routes,
            tls: self.tls,
            seats: 256,
            keeps_alive: true,
        };
        site.start(self.listener)
    }
}

fn authority(bound: SocketAddr, name: Option<&String>, own: &str) -> String {
    let name = name.map(String::as_str);
    match name.or(bound.ip().is_unspecified().then_some(own)) {
        Some(name) => format!("{name}:{}", bound.port()),
        None => bound.to_string(),
    }
}
