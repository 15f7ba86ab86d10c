//! What plugins are told of the manager's options.

use std::time::Duration;

use rsm_config::Config;
use rsm_engine::{Options, Retry};
use rsm_sa::Sa;

/// What every plugin is told of the manager's options.
pub fn plugin_options(config: &Config) -> Options {
    Options::new()
        .with("transaction_timeout", config.transaction_timeout)
        .with("disable_multicast", config.disable_multicast)
        .with("qos", config.qos)
        .with("sa_capability_mask", Sa::CAPABILITY_MASK)
        .with("sa_capability_mask2", Sa::CAPABILITY_MASK_2)
}

/// How requests that are not the manager's own are repeated.
pub(crate) fn retry_of(config: &Config) -> Retry {
    let timeout = Duration::from_millis(config.transaction_timeout.into());
    Retry::new(timeout, config.transaction_retries)
}

/// What services are told of the manager's options.
pub fn service_options(config: &Config) -> Options {
    plugin_options(config)
        .with("perfmgr", config.perfmgr)
        .with("perfmgr_sweep_time_s", config.perfmgr_sweep_time_s)
        .with(
            "perfmgr_max_outstanding_queries",
            config.perfmgr_max_outstanding_queries,
        )
        .with("perfmgr_redir", config.perfmgr_redir)
        .with("perfmgr_query_cpi", config.perfmgr_query_cpi)
        .with("perfmgr_ignore_cas", config.perfmgr_ignore_cas)
        .with("perfmgr_rm_nodes", config.perfmgr_rm_nodes)
        .with("perfmgr_log_errors", config.perfmgr_log_errors)
        .with("perfmgr_xmit_wait_log", config.perfmgr_xmit_wait_log)
        .with(
            "perfmgr_xmit_wait_threshold",
            config.perfmgr_xmit_wait_threshold,
        )
}
