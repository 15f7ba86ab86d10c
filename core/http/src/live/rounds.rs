//! Fetches each round of the counters, on a thread of its own so that the map never waits for them.

use std::io;
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::{Duration, Instant};

use rsm_daemon::Control;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::trend::Rates;

const TICK: Duration = Duration::from_millis(500);
/// The least time between rounds that are hurried.
const HURRIED: Duration = Duration::from_secs(1);

/// Of `counters status`.
#[derive(Deserialize)]
struct Status {
    rounds: u64,
    round_seconds: f64,
}

/// While `hurries` holds, rounds take up to a twentieth of the time, whatever their interval is.
pub(super) fn follow(
    control: Control,
    hurries: impl Fn() -> bool + Send + 'static,
) -> io::Result<Receiver<Rates>> {
    let (sender, receiver) = sync_channel(1);
    let (mut seen, mut seen_at) = (0, Instant::now());
    let work = move || loop {
        std::thread::sleep(TICK);
        let Some(Status {
            rounds,
            round_seconds,
        }) = ask(&control, "status")
        else {
            continue;
        };
        if rounds != seen {
            (seen, seen_at) = (rounds, Instant::now());
            if ask(&control, "rates").is_some_and(|rates| sender.send(rates).is_err()) {
                return;
            }
        } else if rounds > 0
            && hurries()
            && seen_at.elapsed() > HURRIED.max(Duration::from_secs_f64(20.0 * round_seconds))
        {
            ask::<IgnoredAny>(&control, "read");
            seen_at = Instant::now();
        }
    };
    std::thread::Builder::new()
        .name("http-counters".into())
        .spawn(work)?;
    Ok(receiver)
}

fn ask<T: DeserializeOwned>(control: &Control, word: &str) -> Option<T> {
    serde_json::from_str(&control.ask_service("counters", &[word], true).ok()?).ok()
}
