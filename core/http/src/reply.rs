//! Answers and refusals, as HTTP carries them.

use std::io::Write;

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use flate2::Compression;
use flate2::write::GzEncoder;
use rsm_daemon::api::Error;
use serde::Serialize;
use serde_json::{Value, json};

pub(crate) const JSON: &str = "application/json";

/// A body, which is compressed if the client takes that.
#[derive(Clone)]
pub(crate) struct Payload {
    kind: &'static str,
    is_compressed: bool,
    bytes: Bytes,
}

pub(crate) fn takes_gzip(headers: &HeaderMap) -> bool {
    let accepted = text_of(headers, header::ACCEPT_ENCODING).unwrap_or_default();
    accepted.split(',').any(|coding| coding.trim() == "gzip")
}

pub(crate) fn text_of(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    Some(headers.get(name)?.to_str().unwrap_or_default())
}

impl Payload {
    pub(crate) fn new(kind: &'static str, pieces: &[impl AsRef<[u8]>], asked: &HeaderMap) -> Self {
        let (is_compressed, mut bytes) = (takes_gzip(asked), Vec::new());
        let mut sink: Box<dyn Write> = match is_compressed {
            true => Box::new(GzEncoder::new(&mut bytes, Compression::fast())),
            false => Box::new(&mut bytes),
        };
        for piece in pieces {
            sink.write_all(piece.as_ref()).expect("memory takes all");
        }
        drop(sink);
        Self {
            kind,
            is_compressed,
            bytes: bytes.into(),
        }
    }

    pub(crate) fn json(value: &impl Serialize, asked: &HeaderMap) -> Self {
        let text = serde_json::to_vec(value).expect("an answer has no map with odd keys");
        Self::new(JSON, &[&text[..], b"\n"], asked)
    }
}

impl IntoResponse for Payload {
    fn into_response(self) -> Response {
        let coding = self
            .is_compressed
            .then_some([(header::CONTENT_ENCODING, "gzip")]);
        ([(header::CONTENT_TYPE, self.kind)], coding, self.bytes).into_response()
    }
}

/// Its body is what `--json` prints of an error.
pub(crate) struct Refusal {
    pub(crate) status: StatusCode,
    fields: Value,
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, kind: &str, text: impl ToString) -> Self {
        let fields = json!({ "kind": kind, "text": text.to_string() });
        Self { status, fields }
    }

    pub(crate) fn usage(text: impl ToString) -> Self {
        let text = rsm_wire::Printable(&text.to_string()).to_string();
        Self::new(StatusCode::BAD_REQUEST, "usage", text)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Name { .. }
            | Error::Invalid { .. }
            | Error::ServiceUsage { .. }
            | Error::Simulator { .. } => StatusCode::BAD_REQUEST,
            Error::Stopped { .. }
            | Error::NotAnswering { .. }
            | Error::Busy { .. }
            | Error::NotMaster { .. }
            | Error::OtherMaster { .. }
            | Error::NotReady
            | Error::CutOff { .. }
            | Error::NotStored { .. } => StatusCode::SERVICE_UNAVAILABLE,
            Error::NotHeld { .. } | Error::RoleKept { .. } => StatusCode::GATEWAY_TIMEOUT,
            _ => StatusCode::CONFLICT,
        };
        let mut fields = json!(error);
        fields["text"] = error.to_string().into();
        Self { status, fields }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = Payload::json(&json!({ "error": self.fields }), &HeaderMap::new());
        (self.status, body).into_response()
    }
}
