//! The cookie for which a browser trades the token.

use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::Token;

const LIFE_SECONDS: u32 = 30 * 24 * 3600;

pub(crate) struct Session {
    secret: Token,
    is_encrypted: bool,
}

/// Browsers share a host's cookies among its ports, and each port may lead to another manager.
fn name(host: &Authority) -> String {
    format!("rsm-{}", host.port_u16().unwrap_or(0))
}

impl Session {
    pub(crate) fn new(token: &Token, is_encrypted: bool) -> Self {
        Self {
            secret: token.for_browsers(),
            is_encrypted,
        }
    }

    /// Sets the cookie, and takes the token out of the address bar.
    pub(crate) fn begin(&self, host: &Authority) -> Response {
        let secure = if self.is_encrypted { "; Secure" } else { "" };
        let cookie = format!(
            "{}={}; Path=/api/v1; Max-Age={LIFE_SECONDS}; HttpOnly; SameSite=Strict{secure}",
            name(host),
            self.secret.reveal()
        );
        let headers = [(header::SET_COOKIE, cookie), (header::LOCATION, "/".into())];
        (StatusCode::SEE_OTHER, headers).into_response()
    }

    pub(crate) fn is_in(&self, headers: &HeaderMap, host: &Authority) -> bool {
        let (lines, start) = (headers.get_all(header::COOKIE).iter(), name(host) + "=");
        let cookies = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
        let mut values = cookies.filter_map(|it| it.trim_ascii().strip_prefix(start.as_bytes()));
        values.any(|value| self.secret.is(value))
    }
}
