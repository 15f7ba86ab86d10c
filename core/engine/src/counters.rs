//! What the engine has done and dropped, readable from any thread.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rsm_plugin::{Error, ErrorKind};
use rsm_wire::Address;

macro_rules! labelled {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident = $label:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($(#[$about])* $variant,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// A name for metrics and JSON.
            pub const fn label(self) -> &'static str {
                match self { $(Self::$variant => $label,)* }
            }
        }
    };
}

labelled! {
    /// Something that the engine counts.
    Count {
        /// Messages of any kind that arrived.
        Received = "received",
        /// Transactions begun.
        Requests = "requests",
        /// Requests sent again.
        Retries = "retries",
        /// Transactions that used up their tries.
        Timeouts = "timeouts",
        /// Requests that a receiver took to the end.
        Served = "served",
        /// Requests that went to a worker.
        Queued = "queued",
        /// Failures, panics, bad replies and stalls of receivers and listeners.
        PluginErrors = "plugin_errors",
    }
}

labelled! {
    /// Why a message or an event was not acted on.
    DropReason {
        /// Too short, or of an unknown base version.
        Malformed = "malformed",
        /// Over the size limit.
        TooLarge = "too_large",
        /// A reply for which no transaction waits.
        LateReply = "late_reply",
        /// A request that nobody claims. It got an error status, if its method takes an answer.
        Unclaimed = "unclaimed",
        /// Its class's gate refused it.
        Refused = "refused",
        /// The same request is still queued.
        Duplicate = "duplicate",
        /// Its requester has its share of the queue already.
        OverShare = "over_share",
        /// The queue has no room for anybody.
        QueueFull = "queue_full",
        /// It waited so long that its requester has given up.
        Stale = "stale",
        /// Its receiver failed or gave a bad reply. It got an error status instead.
        ReceiverFailed = "receiver_failed",
        /// Every wrapper was in use.
        PoolEmpty = "pool_empty",
        /// The transport would not send it.
        SendFailed = "send_failed",
        /// An event for a listener that has fallen behind.
        SlowListener = "slow_listener",
    }
}

/// The upper bounds of the latency buckets, in microseconds.
const BOUNDS: [u64; 8] = [10, 50, 250, 1_000, 10_000, 100_000, 1_000_000, u64::MAX];

/// The time from reading a request to sending a receiver's reply, on a real port.
#[derive(Clone, Debug, PartialEq)]
pub struct Latencies {
    /// Each bucket's upper bound in seconds, and its own count. The last bound is `f64::MAX`.
    pub buckets: Vec<(f64, u64)>,
    pub sum: Duration,
}

#[derive(Debug, Default)]
pub struct Counters {
    counts: [AtomicU64; Count::ALL.len()],
    drops: [AtomicU64; DropReason::ALL.len()],
    latencies: [AtomicU64; BOUNDS.len()],
    latency_ns: AtomicU64,
}

impl Counters {
    pub fn get(&self, count: Count) -> u64 {
        self.counts[count as usize].load(Relaxed)
    }

    pub fn dropped(&self, reason: DropReason) -> u64 {
        self.drops[reason as usize].load(Relaxed)
    }

    pub fn latencies(&self) -> Latencies {
        let seconds = |bound| {
            if bound == u64::MAX {
                f64::MAX
            } else {
                bound as f64 / 1e6
            }
        };
        let buckets = BOUNDS.into_iter().zip(&self.latencies);
        Latencies {
            buckets: buckets
                .map(|(bound, count)| (seconds(bound), count.load(Relaxed)))
                .collect(),
            sum: Duration::from_nanos(self.latency_ns.load(Relaxed)),
        }
    }

    /// Adds one, and returns the total.
    #[inline]
    pub fn add(&self, count: Count) -> u64 {
        self.counts[count as usize].fetch_add(1, Relaxed) + 1
    }

    /// Adds one, and returns the total.
    pub(crate) fn add_drop(&self, reason: DropReason) -> u64 {
        self.drops[reason as usize].fetch_add(1, Relaxed) + 1
    }

    pub(crate) fn add_send_failure(&self, to: &Address, error: &Error) {
        let nth = self.add_drop(DropReason::SendFailed);
        // Busy: the same transaction is still on its way, as when a client repeats a request.
        if error.kind() != ErrorKind::Busy && worth_logging(nth) {
            log::warn!(
                "cannot send to LID {}: {error} ({nth} sends have failed)",
                to.lid
            );
        }
    }

    pub(crate) fn add_latency(&self, latency: Duration) {
        let nanos = latency.as_nanos() as u64;
        let bucket = BOUNDS.partition_point(|&bound| bound < nanos.div_ceil(1000));
        self.latencies[bucket].fetch_add(1, Relaxed);
        self.latency_ns.fetch_add(nanos, Relaxed);
    }
}

/// Whether the `nth` fault of one kind gets a log line: the first few do, then ever fewer.
pub(crate) fn worth_logging(nth: u64) -> bool {
    nth <= 4 || nth.is_power_of_two()
}
