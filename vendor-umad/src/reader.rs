//! Waiting for messages on one or two devices, with as few system calls as the traffic allows.

use std::io;
use std::time::{Duration, Instant};

use rsm_plugin::Received;

use crate::device::{Device, milliseconds};

/// A read that finds a message saves a `poll`, and one that finds none is wasted. So it comes first
/// while it mostly succeeds, and ever more rarely while it fails.
#[derive(Default)]
struct Optimism {
    backoff: u8,
    polls_due: u8,
}

impl Optimism {
    fn reads_first(&mut self) -> bool {
        let reads = self.polls_due == 0;
        self.polls_due = self.polls_due.saturating_sub(1);
        reads
    }

    fn learn(&mut self, found: bool) {
        if found {
            self.backoff = 0;
        } else {
            self.polls_due = self.backoff;
            self.backoff = (2 * self.backoff + 1).min(15);
        }
    }
}

#[derive(Default)]
pub(crate) struct Reader {
    optimism: Optimism,
    /// The device to try first. They take turns, so that neither can starve the other.
    turn: usize,
}

impl Reader {
    pub(crate) fn receive(
        &mut self,
        devices: &[Device],
        buffer: &mut [u8],
        wait: Duration,
    ) -> io::Result<Received> {
        if wait.is_zero() {
            return self.read(devices, [true; 2], buffer);
        }
        if self.optimism.reads_first() {
            let received = self.read(devices, [true; 2], buffer)?;
            self.optimism.learn(received != Received::Nothing);
            if received != Received::Nothing {
                return Ok(received);
            }
        }
        // A signal, ibsim's spurious failures and messages of no use all end a `poll` early.
        let start = Instant::now();
        let mut left = wait;
        while !left.is_zero() {
            let received = self.read(devices, poll(devices, left), buffer)?;
            if received != Received::Nothing {
                return Ok(received);
            }
            left = wait.saturating_sub(start.elapsed());
        }
        Ok(Received::Nothing)
    }

    fn read(
        &mut self,
        devices: &[Device],
        ready: [bool; 2],
        buffer: &mut [u8],
    ) -> io::Result<Received> {
        for index in (self.turn..)
            .take(devices.len())
            .map(|index| index % devices.len())
        {
            if !ready[index] {
                continue;
            }
            let received = devices[index].read(buffer)?;
            self.turn = match received {
                Received::Nothing => continue,
                // The caller comes back for this very message.
                Received::TooLarge { .. } => index,
                _ => index + 1,
            };
            return Ok(received);
        }
        Ok(Received::Nothing)
    }
}

/// Which devices have a message, or a fault that a read will name.
fn poll(devices: &[Device], wait: Duration) -> [bool; 2] {
    let mut watched = [0, 1].map(|index| libc::pollfd {
        fd: devices.get(index).map_or(-1, |device| device.descriptor),
        events: libc::POLLIN,
        revents: 0,
    });
    // SAFETY: the count is at most the array's length.
    unsafe {
        libc::poll(
            watched.as_mut_ptr(),
            devices.len().min(2) as _,
            milliseconds(wait),
        )
    };
    watched.map(|entry| entry.revents != 0)
}

#[cfg(test)]
mod tests {
    use super::Optimism;

    /// The system calls for each message, when they come in bursts of `burst`.
    fn calls_per_message(burst: usize) -> f64 {
        let mut optimism = Optimism::default();
        let mut calls = 0;
        for message in 0..6400 {
            let queued = message % burst != 0;
            calls += if optimism.reads_first() {
                optimism.learn(queued);
                if queued { 1 } else { 3 }
            } else {
                2
            };
        }
        f64::from(calls) / 6400.0
    }

    #[test]
    fn dense_traffic_costs_one_call_a_message_and_sparse_traffic_two() {
        assert!(calls_per_message(64) < 1.04);
        assert!(calls_per_message(1) < 2.07);
        assert!((2..64).all(|burst| calls_per_message(burst) < 2.07));
    }
}
