//! The process's one logger, whose sink can be changed.

use std::sync::Once;

use env_logger::{Builder, Env};
use log::{LevelFilter, Log, Metadata, Record};
use parking_lot::RwLock;

type Sink = Box<dyn Fn(&Record<'_>) + Send + Sync>;

struct Logger(RwLock<Option<Sink>>);

static LOGGER: Logger = Logger(RwLock::new(None));

impl Log for Logger {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &Record<'_>) {
        if let Some(sink) = &*self.0.read_recursive() {
            sink(record);
        }
    }

    fn flush(&self) {}
}

/// Starts the log on standard error. The library has a `log` and a panic hook of its own, so this
/// touches nothing of the caller's.
pub(crate) fn install() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let stderr = Builder::from_env(Env::default().default_filter_or("warn")).build();
        switch_to(stderr.filter(), Box::new(move |record| stderr.log(record)));
        let _ = log::set_logger(&LOGGER);
        std::panic::set_hook(Box::new(|panic| log::error!("{panic}")));
    });
}

pub(crate) fn switch_to(level: LevelFilter, sink: Sink) {
    *LOGGER.0.write() = Some(sink);
    log::set_max_level(level);
}
