mod finding;
mod host;
mod metrics;

use std::ffi::CStr;

pub use finding::{Finding, Severity};
pub use host::Host;
pub use metrics::{Labels, Metrics};

use crate::{Error, ErrorKind, Event, Options, Result};

/// Works beside the manager, on a thread of its own: it may block, and then delays only itself.
#[allow(unused_variables)]
pub trait Service: Send + Sized + 'static {
    /// The kinds of problem that it can raise, divided by spaces.
    const PROBLEM_KINDS: &CStr = c"";

    /// Makes the service, or says what is wrong with its options. `rsm check` calls it too, so it
    /// should change nothing.
    fn new(options: &Options) -> Result<Self>;

    /// The first call. If it or `new` fails, both are tried again at the next reload.
    fn start(&mut self, host: &Host) -> Result<()> {
        Ok(())
    }

    /// A timer of [`Host::set_timer`] has run out.
    fn on_timer(&mut self, host: &Host, timer: u64) -> Result<()> {
        Ok(())
    }

    /// A [`Host::request`] has ended. A reply has at least 256 bytes.
    fn on_reply(&mut self, host: &Host, token: u64, reply: Option<&[u8]>) -> Result<()> {
        Ok(())
    }

    /// Something has happened.
    fn on_event(&mut self, host: &Host, event: &Event) -> Result<()> {
        Ok(())
    }

    /// Answers `rsm ctl NAME ...`. [`ErrorKind::Invalid`] means wrong usage.
    fn on_command(&mut self, host: &Host, command: &Command) -> Result<String> {
        Err(Error::new(ErrorKind::Unsupported, "it has no commands"))
    }

    /// Writes its metrics.
    fn on_scrape(&mut self, host: &Host, metrics: &mut Metrics) -> Result<()> {
        Ok(())
    }

    /// Takes the options after a reload. If it fails, it must keep the old ones.
    fn reconfigure(&mut self, host: &Host, options: &Options) -> Result<()> {
        Ok(())
    }
}

/// What follows `rsm ctl NAME`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Command {
    /// The words.
    pub words: Vec<String>,
    /// Whether the answer must be one JSON value.
    pub json: bool,
}

impl Command {
    /// A command of these words.
    pub fn new(words: impl IntoIterator<Item: Into<String>>, json: bool) -> Self {
        let words = words.into_iter().map(Into::into).collect();
        Self { words, json }
    }
}
