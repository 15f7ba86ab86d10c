//! Runs plugins beside a real manager on the simulator, in a plain `cargo test`.
//!
//! A [`Lab`] runs on virtual time, so a minute takes milliseconds. [`assert_conforms`] runs the
//! suite behind `rsm plugins check`. The SDK's [`rsm_plugin::testing`] needs neither.
//!
//! ```
//! use std::time::Duration;
//!
//! let mut lab = rsm_testkit::Lab::start("ft2:4", &[], "")?;
//! lab.order("pull h7")?;
//! lab.run(Duration::from_secs(1));
//! assert_eq!(lab.with_subnet(|subnet| subnet.node_count()), 13);
//! lab.check()?;
//! # Ok::<(), rsm_plugin::Error>(())
//! ```
#![forbid(unsafe_code)]
#![warn(missing_docs)]

pub mod conformance;
mod lab;

use conformance::{Ports, Verdict};
pub use lab::Lab;
use rsm_engine::{PluginInfo, Registry};
use rsm_plugin::{Plugin, Result};

/// Runs the conformance suite of a plugin's kind. `options` are as for `--plugin-option`.
///
/// # Panics
/// If a check fails, with every failure.
#[track_caller]
pub fn assert_conforms(plugin: &'static Plugin, options: &[&str]) {
    let start = || {
        let mut registry = Registry::new(rsm_daemon::BUILT_IN)?;
        let name = add(&mut registry, plugin)?;
        options
            .iter()
            .try_for_each(|option| registry.set_option(option))?;
        conformance::check(&registry, &name, Ports::InUse)
    };
    let checks = start().unwrap_or_else(|error| panic!("{error}"));
    let failures =
        Vec::from_iter(checks.filter(|check| matches!(check.verdict, Verdict::Failed(_))));
    assert!(failures.is_empty(), "{failures:#?}");
}

/// Adds a plugin as if it had been loaded, and returns its name.
fn add(registry: &mut Registry, plugin: &'static Plugin) -> Result<String> {
    let info = PluginInfo::linked(plugin, Some("the test".as_ref()))?;
    let name = info.name.clone();
    registry.add(info).map(|()| name)
}
