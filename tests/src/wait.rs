//! Waiting on conditions, so that no test depends on the machine's speed.

use std::thread;
use std::time::{Duration, Instant};

/// How long anything may take before a test gives up on it.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until `probe` yields a value; `None` once [`PATIENCE`] is used up.
pub(crate) fn poll<T>(patience: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        if let Some(value) = probe() {
            return Some(value);
        }
        let waited = start.elapsed();
        if waited > patience {
            return None;
        }
        // Quick conditions are seen quickly, and slow ones cost little processor time.
        thread::sleep((waited / 20).clamp(Duration::from_millis(1), Duration::from_millis(200)));
    }
}

/// Waits until `probe` yields a value.
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    match poll(PATIENCE, probe) {
        Some(value) => value,
        None => panic!("gave up waiting for {what}"),
    }
}

/// Waits until `condition` holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// The time on `CLOCK_MONOTONIC`, which other processes share.
pub fn monotonic_time() -> Duration {
    // SAFETY: all zeroes are a valid `timespec`, and `clock_gettime` only writes to it.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time);
        time
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
