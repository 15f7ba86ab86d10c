//! The options: OpenSM's `perfmgr*`, which the host passes on, and this plugin's own.

use std::time::Duration;

use rsm_plugin::{Error, Host, Options, Result};

pub(crate) struct Settings {
    pub(crate) is_on: bool,
    pub(crate) interval: Duration,
    pub(crate) most_outstanding: usize,
    pub(crate) follows_redirection: bool,
    pub(crate) asks_capabilities: bool,
    pub(crate) skips_adapters: bool,
    pub(crate) forgets_nodes: bool,
    pub(crate) logs_errors: bool,
    /// The ticks of waiting in one round that are worth a log line.
    pub(crate) logged_wait: Option<u64>,
    /// The errors that a sound link may have for each bit.
    pub(crate) error_rate: f64,
    /// The ticks of waiting in a second from which a port is congested.
    pub(crate) wait_rate: f64,
    pub(crate) drains: bool,
}

impl Settings {
    pub(crate) fn read(options: &Options) -> Result<Self> {
        let unless_off = |key| Ok::<_, Error>(options.get(key).is_none() || options.flag(key)?);
        let within =
            |key, default, low: f64, high: f64| match options.parse(key)?.unwrap_or(default) {
                value if (low..=high).contains(&value) => Ok(value),
                _ => Err(Error::invalid(format!(
                    "option {key} is from {low:?} to {high:?}"
                ))),
            };
        let seconds = options
            .number::<u16>("perfmgr_sweep_time_s")?
            .unwrap_or(30)
            .max(1);
        let outstanding = options
            .number("perfmgr_max_outstanding_queries")?
            .unwrap_or(500_usize);
        let logged_wait = options
            .number("perfmgr_xmit_wait_threshold")?
            .unwrap_or(65_535);
        Ok(Self {
            is_on: unless_off("perfmgr")?,
            interval: Duration::from_secs_f64(within("interval", seconds.into(), 0.01, 65_535.0)?),
            most_outstanding: outstanding.clamp(1, Host::BUDGET),
            follows_redirection: unless_off("perfmgr_redir")?,
            asks_capabilities: unless_off("perfmgr_query_cpi")?,
            skips_adapters: options.flag("perfmgr_ignore_cas")?,
            forgets_nodes: unless_off("perfmgr_rm_nodes")?,
            logs_errors: unless_off("perfmgr_log_errors")?,
            logged_wait: options
                .flag("perfmgr_xmit_wait_log")?
                .then_some(logged_wait),
            error_rate: within("error_rate", 1e-12, 1e-18, 1e-3)?,
            wait_rate: within("wait_rate", 1e6, 1.0, 1e12)?,
            drains: options.flag("drain")?,
        })
    }
}
