//! What is wrong with a running plugin.

use std::fmt;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

use crate::Error;
use crate::threads::Watch;

#[derive(Clone, Debug)]
pub enum Ailment {
    /// It is no longer called.
    Panicked(Error),
    /// A call has gone on for too long, and still does.
    Stuck,
    /// A service that did not start.
    NotStarted(Error),
    /// It refused the last reload, and keeps its old options.
    OldOptions(Error),
}

#[derive(Clone, Debug)]
pub struct AilingPlugin {
    /// Its kind, name and file, as in `receiver greet (/usr/lib/rsm/greet.so)`.
    pub plugin: String,
    pub ailment: Ailment,
}

impl fmt::Display for AilingPlugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plugin = &self.plugin;
        match &self.ailment {
            Ailment::Panicked(error) => write!(f, "{plugin} {error}; it will not be called again"),
            Ailment::Stuck => write!(f, "{plugin} is stuck in a call"),
            Ailment::NotStarted(error) => write!(f, "{plugin} did not start: {error}"),
            Ailment::OldOptions(error) => write!(f, "{plugin} keeps its old options: {error}"),
        }
    }
}

/// One instance's state of health.
#[derive(Default)]
pub(crate) struct Condition {
    pub(crate) plugin: String,
    pub(crate) panic: OnceLock<Error>,
    pub(crate) refused_options: Mutex<Option<Error>>,
    pub(crate) failed_start: Mutex<Option<Error>>,
    /// Of the threads that call it.
    watches: Mutex<Vec<Weak<Watch>>>,
}

impl Condition {
    pub(crate) fn new(plugin: String) -> Arc<Self> {
        Arc::new(Self {
            plugin,
            ..Self::default()
        })
    }

    pub(crate) fn follow(&self, watch: &Arc<Watch>) {
        let mut watches = self.watches.lock();
        watches.retain(|watch| watch.strong_count() > 0);
        watches.push(Arc::downgrade(watch));
    }

    /// The worst that is wrong.
    pub(crate) fn diagnose(&self) -> Option<AilingPlugin> {
        let is_stuck = |watch: &Weak<Watch>| watch.upgrade().is_some_and(|watch| watch.is_stuck());
        let ailment = match self.panic.get() {
            Some(error) => Ailment::Panicked(error.clone()),
            None if self.watches.lock().iter().any(is_stuck) => Ailment::Stuck,
            None => match self.failed_start.lock().clone() {
                Some(error) => Ailment::NotStarted(error),
                None => Ailment::OldOptions(self.refused_options.lock().clone()?),
            },
        };
        let plugin = self.plugin.clone();
        Some(AilingPlugin { plugin, ailment })
    }
}
