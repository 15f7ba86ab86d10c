//! How long an order waits for the fabric.

use rsm_daemon::api::{MOST_WAIT_SECONDS, WAIT_SECONDS};

#[derive(clap::Args)]
pub(crate) struct Wait {
    /// Exit 1 if the order has not taken effect after this long
    #[arg(long, value_name = "SECONDS", default_value_t = WAIT_SECONDS)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_WAIT_SECONDS)))]
    timeout: u32,
    /// Return as soon as the manager has taken the order
    #[arg(long, conflicts_with = "timeout")]
    no_wait: bool,
}

impl Wait {
    pub(crate) fn seconds(self) -> u32 {
        if self.no_wait { 0 } else { self.timeout }
    }
}
