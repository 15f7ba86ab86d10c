//! What every request passes before a route sees it.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http_body_util::{BodyExt, LengthLimitError, Limited};

use crate::connections::Peer;
use crate::rate::Rate;
use crate::reply::{Refusal, text_of};
use crate::session::Session;
use crate::{Tls, Token};

/// A plan of the largest subnet fits.
const MOST_BODY_BYTES: usize = 16 << 20;
const BODY_PATIENCE: Duration = Duration::from_secs(30);

const ON_EVERY_ANSWER: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// Who has shown the token. Each request under `/api` and `/ufmRest` carries one.
#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) address: SocketAddr,
    /// A browser, which holds the cookie and must not learn the token.
    pub(crate) has_only_the_cookie: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Area {
    /// The page's own files, which are the same on every manager.
    Page,
    Api,
    Ufm,
}

pub(crate) struct Guard {
    token: Token,
    session: Session,
    names: Vec<String>,
    tls: Option<Tls>,
    /// Apart, so that strangers cannot use up what callers at their address are allowed.
    callers: Rate,
    strangers: Rate,
}

pub(crate) async fn check(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    let area = Area::of(request.uri().path());
    let mut response = guard.pass(area, request, next).await.into_response();
    let challenge = match area {
        Area::Ufm => r#"Basic realm="rsm""#,
        _ => "Bearer",
    };
    let of_status = match response.status() {
        StatusCode::UNAUTHORIZED => Some(("www-authenticate", challenge)),
        StatusCode::TOO_MANY_REQUESTS => Some(("retry-after", "1")),
        _ => None,
    };
    for (name, value) in ON_EVERY_ANSWER.into_iter().chain(of_status) {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

impl Area {
    fn of(path: &str) -> Self {
        match path {
            _ if path == "/" || path.starts_with("/page/") => Self::Page,
            _ if path.starts_with("/ufmRest") => Self::Ufm,
            _ => Self::Api,
        }
    }
}

impl Guard {
    pub(crate) fn new(token: Token, names: Vec<String>, tls: Option<Tls>) -> Self {
        Self {
            session: Session::new(&token, tls.is_some()),
            token,
            names,
            tls,
            callers: Rate::new(1000, 10_000),
            strangers: Rate::new(100, 1000),
        }
    }

    async fn pass(&self, area: Area, request: Request, next: Next) -> Result<Response, Refusal> {
        let (mut head, body) = request.into_parts();
        let peer: Peer = head.extensions.remove().expect("each connection adds it");
        let host = self.host(&head.headers, area)?;
        check_origin(&head.headers, &host, area)?;

        let has_token = match area {
            Area::Page => token_in_link(&head).is_some_and(|shown| self.token.is(&shown)),
            _ => credentials(&head.headers, area)
                .iter()
                .any(|shown| self.token.is(shown)),
        };
        let is_known = has_token || area == Area::Api && self.session.is_in(&head.headers, &host);
        let rate = if is_known {
            &self.callers
        } else {
            &self.strangers
        };
        if !rate.admits(peer.address.ip(), Instant::now()) {
            let text = format!(
                "this address may ask {} times a second; wait a moment",
                rate.per_second
            );
            return Err(Refusal::new(
                StatusCode::TOO_MANY_REQUESTS,
                "too_often",
                text,
            ));
        }
        let text = match area {
            Area::Page if has_token => return Ok(self.session.begin(&host)),
            Area::Page => return Ok(next.run(Request::from_parts(head, Body::empty())).await),
            Area::Api => {
                "give the token as `Authorization: Bearer TOKEN`, or open the link that `rsm ctl url` prints"
            }
            Area::Ufm => "give the token as the password",
        };
        if !is_known {
            return Err(Refusal::new(StatusCode::UNAUTHORIZED, "unauthorized", text));
        }
        peer.recognise();
        head.extensions.insert(Caller {
            address: peer.address,
            has_only_the_cookie: !has_token,
        });
        Ok(next
            .run(Request::from_parts(head, whole(body).await?))
            .await)
    }

    /// A foreign name is how another site's script would reach us, by pointing that name here.
    /// UFM's clients use any name, and send no cookie.
    fn host(&self, headers: &HeaderMap, area: Area) -> Result<Authority, Refusal> {
        let host = text_of(headers, header::HOST).and_then(|host| host.parse::<Authority>().ok());
        let host = host.ok_or_else(|| Refusal::usage("the request has no valid Host header"))?;
        let name = host.host().trim_end_matches('.');
        let is_ours = name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || self.names.iter().any(|own| own.eq_ignore_ascii_case(name))
            || self.tls.as_ref().is_some_and(|tls| tls.is_for(name));
        if is_ours || area == Area::Ufm {
            return Ok(host);
        }
        let text = format!(
            "this manager does not answer to {name}; start it with `--http-name {name}` if it should"
        );
        Err(Refusal::new(StatusCode::FORBIDDEN, "foreign_host", text))
    }
}

/// Another site may link to the page, and no more. Another port of this host is another site.
fn check_origin(headers: &HeaderMap, host: &Authority, area: Area) -> Result<(), Refusal> {
    let is_own = |origin: &str| {
        let authority = origin.split_once("://").map(|parts| parts.1);
        authority.is_some_and(|authority| host == authority)
    };
    let site = text_of(headers, "sec-fetch-site").filter(|_| area != Area::Page);
    if text_of(headers, header::ORIGIN).is_none_or(is_own)
        && matches!(site, None | Some("same-origin" | "none"))
    {
        return Ok(());
    }
    let text = "another site's page may not call this manager";
    Err(Refusal::new(StatusCode::FORBIDDEN, "foreign_origin", text))
}

fn token_in_link(head: &Parts) -> Option<Vec<u8>> {
    let mut fields = form_urlencoded::parse(head.uri.query()?.as_bytes());
    let (_, token) = fields.find(|(name, _)| name == "token")?;
    Some(token.into_owned().into())
}

/// What may be the token. Some of UFM's clients put it bare after `Basic`.
fn credentials(headers: &HeaderMap, area: Area) -> Vec<Vec<u8>> {
    let line = text_of(headers, header::AUTHORIZATION).unwrap_or_default();
    let (scheme, value) = line.split_once(' ').unwrap_or_default();
    let bare = value.trim().as_bytes().to_vec();
    match &*scheme.to_ascii_lowercase() {
        "bearer" => vec![bare],
        "basic" if area == Area::Ufm => {
            let pair = BASE64_STANDARD.decode(&bare).unwrap_or_default();
            let password = pair.splitn(2, |&byte| byte == b':').nth(1);
            vec![password.unwrap_or_default().to_vec(), bare]
        }
        _ => Vec::new(),
    }
}

async fn whole(body: Body) -> Result<Body, Refusal> {
    let too_large = || {
        let text = format!("a request may hold {} MiB", MOST_BODY_BYTES >> 20);
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", text)
    };
    if body.size_hint().lower() > MOST_BODY_BYTES as u64 {
        return Err(too_large());
    }
    let reading = Limited::new(body, MOST_BODY_BYTES).collect();
    match tokio::time::timeout(BODY_PATIENCE, reading).await {
        Ok(Ok(all)) => Ok(all.to_bytes().into()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(Refusal::usage(error)),
        Err(_) => {
            let text = format!("a request must arrive within {} s", BODY_PATIENCE.as_secs());
            Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "too_slow", text))
        }
    }
}
