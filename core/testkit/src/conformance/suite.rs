//! What the suites share.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use rsm_config::Config;
use rsm_engine::{Kind, Options, PluginInfo, Registry, TransportPlugin};

use crate::Lab;

/// A rule, as the name of the function that tries it.
pub(super) type Check = (&'static str, fn(&Subject) -> Result<()>);

macro_rules! checks {
    ($($check:ident),* $(,)?) => { &[$((stringify!($check), $check)),*] };
}
pub(super) use checks;

/// The error that says why a check does not apply.
#[derive(Debug)]
pub(super) struct Skip(pub(super) String);

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Skip {}

pub(super) fn skip<T>(why: impl ToString) -> Result<T> {
    Err(Skip(why.to_string()).into())
}

/// The plugin under test.
pub(super) struct Subject {
    /// It holds no other.
    pub(super) registry: Registry,
    pub(super) info: Arc<PluginInfo>,
    /// What a manager with no config file would give it.
    pub(super) options: Options,
    /// A transport's checks share one instance, since each leaves the fabric to the next.
    pub(super) transport: OnceLock<rsm_engine::Result<TransportPlugin>>,
}

impl Subject {
    pub(super) fn new(registry: &Registry, info: Arc<PluginInfo>) -> Self {
        let mut registry = registry.clone();
        registry.keep_only(&info.name);
        let options = match info.kind {
            Kind::Transport => Options::new(),
            Kind::Service => rsm_daemon::service_options(&Config::default()),
            _ => rsm_daemon::plugin_options(&Config::default()),
        };
        Self {
            registry,
            info,
            options,
            transport: OnceLock::new(),
        }
    }

    pub(super) fn lab(&self) -> Result<Lab> {
        let lab = Lab::with_registry(FABRIC, self.registry.clone(), "")?;
        lab.check()?;
        Ok(lab)
    }
}

pub(super) const FABRIC: &str = "ft2:4";

/// A master's snapshot, which no plugin has had a part in.
pub(super) fn snapshot() -> Result<Arc<rsm_subnet::Subnet>> {
    Ok(Lab::start(FABRIC, &[], "")?.subnet.current())
}

/// Breaks and mends the fabric, slowly enough for timers of half a minute.
pub(super) fn bad_day(lab: &mut Lab) -> Result<()> {
    for order in ["pull h7", "off spine0", "silence h3", "mend"] {
        lab.order(order)?;
        lab.run(Duration::from_secs(35));
    }
    Ok(lab.check()?)
}
