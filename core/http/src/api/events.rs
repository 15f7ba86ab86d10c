//! `/api/v1/events`, a stream of server-sent events.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::response::sse::{self, Sse};
use axum::routing::{MethodRouter, get};
use futures_util::{StreamExt, stream};
use rsm_daemon::api::Event;
use rsm_daemon::{Control, Subscription};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::backend::Backend;
use crate::reply::{Refusal, text_of};

/// A comment is sent after so long a silence, so that proxies keep the stream open.
const HEARTBEAT: Duration = Duration::from_secs(15);

pub(super) fn route(control: &Control) -> io::Result<MethodRouter<Backend>> {
    // One thread waits for all readers, each of which is only a place among the events.
    let ((ring, bell), mut all) = (watch::channel(()), control.events(None));
    std::thread::Builder::new()
        .name("http-events".into())
        .spawn(move || {
            while let Ok(event) = all.next(HEARTBEAT) {
                ring.send_if_modified(|()| event.is_some());
            }
        })?;
    Ok(get(
        move |State(backend): State<Backend>, uri: Uri, headers: HeaderMap| async move {
            let events = backend.control.events(last_seen(&uri, &headers)?);
            let greeting = stream::iter([Ok(frame(&events.greeting()))]);
            Ok::<_, Refusal>(Sse::new(
                greeting.chain(stream::unfold((events, bell), next)),
            ))
        },
    ))
}

/// A browser that reconnects sends the header, with the query that it began with.
fn last_seen(uri: &Uri, headers: &HeaderMap) -> Result<Option<u64>, Refusal> {
    let mut fields = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    if fields.clone().any(|(name, _)| name != "after") {
        return Err(Refusal::usage("the only field of `events` is `after`"));
    }
    let in_query = fields.next().map(|field| field.1);
    let text = text_of(headers, "last-event-id").or(in_query.as_deref());
    let number = text.map(str::parse).transpose();
    number.map_err(|_| Refusal::usage("`after` and Last-Event-ID take an event's sequence number"))
}

type Reader = (Subscription, watch::Receiver<()>);

async fn next((mut events, mut bell): Reader) -> Option<(Result<sse::Event, Infallible>, Reader)> {
    let frame = loop {
        if let Some(event) = events.next(Duration::ZERO).ok()? {
            break frame(&event);
        }
        if timeout(HEARTBEAT, bell.changed()).await.is_err() {
            break sse::Event::default().comment("");
        }
    };
    Some((Ok(frame), (events, bell)))
}

fn frame(event: &Event) -> sse::Event {
    let data = serde_json::to_string(event).expect("an event has no map with odd keys");
    sse::Event::default()
        .id(event.sequence.to_string())
        .data(data)
}
