//! How often each address may ask.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Beyond these, all addresses share one allowance.
const MOST_ADDRESSES: usize = 4096;

pub(crate) struct Rate {
    pub(crate) per_second: u32,
    burst: u32,
    /// When each address will have its whole burst again.
    rested_at: Mutex<HashMap<Option<IpAddr>, Instant>>,
}

impl Rate {
    pub(crate) fn new(per_second: u32, burst: u32) -> Self {
        Self {
            per_second,
            burst,
            rested_at: Mutex::default(),
        }
    }

    pub(crate) fn admits(&self, address: IpAddr, now: Instant) -> bool {
        let mut all = self.rested_at.lock();
        if all.len() >= MOST_ADDRESSES {
            all.retain(|_, rested_at| *rested_at > now);
        }
        let has_room = all.len() < MOST_ADDRESSES || all.contains_key(&Some(address));
        let rested_at = all.entry(has_room.then_some(address)).or_insert(now);
        let cost = Duration::from_secs(1) / self.per_second;
        let after = now.max(*rested_at) + cost;
        let admits = after - now <= cost * self.burst;
        if admits {
            *rested_at = after;
        }
        admits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_spent_and_earned_again_by_each_address_alone() {
        let (rate, start) = (Rate::new(10, 30), Instant::now());
        let admitted = |host: u8, seconds| {
            let now = start + Duration::from_secs(seconds);
            (0..100)
                .filter(|_| rate.admits([10, 0, 0, host].into(), now))
                .count()
        };
        assert_eq!(
            [
                admitted(1, 0),
                admitted(2, 0),
                admitted(1, 1),
                admitted(1, 60)
            ],
            [30, 30, 10, 30]
        );
    }
}
