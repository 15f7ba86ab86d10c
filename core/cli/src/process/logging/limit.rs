//! The rate limit. Each place in the code has its own allowance, so that a storm of one message
//! never hides another.

use std::collections::BTreeMap;
use std::mem;
use std::time::{Duration, Instant};

/// Lines that one place may log at once.
const BURST: u32 = 100;
/// After a burst, one place logs a line this often.
const INTERVAL: Duration = Duration::from_millis(500);
/// How often the lines left out are owned up to.
const SUMMARY_INTERVAL: Duration = Duration::from_secs(10);

/// The target and line of a log record.
pub(super) type Place = (String, u32);

#[derive(Default)]
pub(super) struct RateLimit {
    places: BTreeMap<Place, Allowance>,
    last_summary: Option<Instant>,
}

struct Allowance {
    /// When the whole burst will be available again.
    restored_at: Instant,
    dropped: u64,
    last_dropped: String,
}

impl RateLimit {
    pub(super) fn admits(&mut self, now: Instant, place: Place, message: &str) -> bool {
        let allowance = self.places.entry(place).or_insert(Allowance {
            restored_at: now,
            dropped: 0,
            last_dropped: String::new(),
        });
        let restored_at = allowance.restored_at.max(now) + INTERVAL;
        let admitted = restored_at <= now + INTERVAL * BURST;
        if admitted {
            allowance.restored_at = restored_at;
        } else {
            allowance.dropped += 1;
            message.clone_into(&mut allowance.last_dropped);
            self.last_summary.get_or_insert(now);
        }
        admitted
    }

    pub(super) fn summary_is_due(&self, now: Instant) -> bool {
        self.last_summary
            .is_some_and(|last| now >= last + SUMMARY_INTERVAL)
    }

    /// One line for each place that had lines left out since the last call.
    pub(super) fn take_summaries(&mut self) -> Vec<String> {
        self.last_summary = None;
        let limited = self.places.values_mut().filter(|place| place.dropped > 0);
        limited
            .map(|place| {
                let (count, last) = (mem::take(&mut place.dropped), &place.last_dropped);
                format!("rate limit: left out {count} similar lines, ending with: {last}")
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admitted(limit: &mut RateLimit, now: Instant, line: u32, tries: u32) -> u32 {
        let mut admit = |n: &u32| limit.admits(now, ("traps".into(), line), &format!("trap {n}"));
        (0..tries).filter(|n| admit(n)).count() as u32
    }

    #[test]
    fn a_storm_is_cut_and_counted_and_hides_no_other_line() {
        let (mut limit, start) = (RateLimit::default(), Instant::now());
        assert_eq!(admitted(&mut limit, start, 1, 1000), BURST);
        assert_eq!(admitted(&mut limit, start, 2, 1), 1);
        assert!(!limit.summary_is_due(start));
        assert!(limit.summary_is_due(start + SUMMARY_INTERVAL));
        assert_eq!(
            limit.take_summaries(),
            ["rate limit: left out 900 similar lines, ending with: trap 999"]
        );
        assert!(limit.take_summaries().is_empty());
    }

    #[test]
    fn the_allowance_returns_with_time_but_never_beyond_the_burst() {
        let (mut limit, start) = (RateLimit::default(), Instant::now());
        admitted(&mut limit, start, 1, 1000);
        assert_eq!(admitted(&mut limit, start + INTERVAL * 7, 1, 1000), 7);
        let much_later = start + Duration::from_secs(3600);
        assert_eq!(admitted(&mut limit, much_later, 1, 1000), BURST);
    }
}
