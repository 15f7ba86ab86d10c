//! The log of the world on this thread, stamped with virtual time.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::panic::{self, UnwindSafe};
use std::sync::{LazyLock, Once};
use std::time::Duration;

use log::{Level, LevelFilter, Log, Metadata, Record};
use rsm_wire::Smp;

const LINES_KEPT: usize = 400;

/// With a level in `RUST_LOG`, lines are printed as they come. `trace` shows every MAD.
static LIVE_LEVEL: LazyLock<Option<LevelFilter>> =
    LazyLock::new(|| std::env::var("RUST_LOG").ok()?.parse().ok());

#[derive(Default)]
struct Book {
    now: Duration,
    speaker: Option<usize>,
    lines: VecDeque<(Level, String)>,
}

thread_local!(static BOOK: RefCell<Book> = RefCell::default());

// Within `quietly`: the message of the last panic.
thread_local!(static FAILURE: RefCell<Option<String>> = RefCell::default());

struct Logger;

impl Log for Logger {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn log(&self, record: &Record) {
        BOOK.with_borrow_mut(|book| {
            let speaker = book
                .speaker
                .map_or("--".into(), |index| format!("m{index}"));
            let line = format!(
                "{:11.6} {speaker} {}",
                book.now.as_secs_f64(),
                record.args()
            );
            if LIVE_LEVEL.is_some() {
                eprintln!("{line}");
            }
            if book.lines.len() == LINES_KEPT {
                book.lines.pop_front();
            }
            book.lines.push_back((record.level(), line));
        });
    }

    fn flush(&self) {}
}

pub(crate) fn open() {
    if log::set_logger(&Logger).is_ok() {
        log::set_max_level(LIVE_LEVEL.unwrap_or(LevelFilter::Info));
    }
    BOOK.set(Book::default());
}

pub(crate) fn stamp(now: Duration, speaker: Option<usize>) {
    BOOK.with_borrow_mut(|book| (book.now, book.speaker) = (now, speaker));
}

pub(crate) fn trace(verb: &str, mad: &[u8]) {
    if !log::log_enabled!(log::Level::Trace) {
        return;
    }
    let smp = Smp::read_padded(mad);
    let name = smp.attribute().name(smp.class()).unwrap_or("?");
    let path = smp.as_bytes()[129..]
        .get(..smp.hop_count().into())
        .unwrap_or_default();
    let data = smp.data().map(|byte| format!("{byte:02x}")).concat();
    let (id, method, modifier) = (smp.transaction_id() as u32, smp.method(), smp.modifier());
    log::trace!(
        "{verb} {id:08x} {method}({name}, {modifier:#x}) {path:?} {} {}",
        smp.status(),
        data.trim_end_matches("00")
    );
}

pub(crate) fn print() {
    if LIVE_LEVEL.is_none() && FAILURE.with_borrow(Option::is_none) {
        logged("").iter().for_each(|line| eprintln!("{line}"));
    }
}

/// Runs a world without printing its failure or its log, and returns the failure as one line.
pub fn quietly<T>(run: impl FnOnce() -> T + UnwindSafe) -> Result<T, String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if FAILURE.with_borrow(Option::is_none) {
                return usual(info);
            }
            let words = info.payload_as_str().unwrap_or("").split_whitespace();
            let place = info.location().map(ToString::to_string);
            let (text, place) = (Vec::from_iter(words).join(" "), place.unwrap_or_default());
            FAILURE.set(Some(format!("{text:.240} ({place})")));
        }));
    });
    FAILURE.set(Some(String::new()));
    let outcome = panic::catch_unwind(run);
    let failure = FAILURE.take().unwrap_or_default();
    outcome.map_err(|_| failure)
}

fn lines(least: Level, text: &str) -> Vec<String> {
    BOOK.with_borrow(|book| {
        let lines = book.lines.iter();
        lines
            .filter(|(level, line)| *level <= least && line.contains(text))
            .map(|(_, line)| line.clone())
            .collect()
    })
}

/// The recent lines that hold `text`.
pub fn logged(text: &str) -> Vec<String> {
    lines(Level::Trace, text)
}

/// Those of them that are warnings or errors.
pub fn warnings(text: &str) -> Vec<String> {
    lines(Level::Warn, text)
}
