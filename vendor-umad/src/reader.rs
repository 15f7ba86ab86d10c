//! Waiting for messages on one or two devices, with as few system calls as the traffic allows.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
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
        bell: Option<&OwnedFd>,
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
            let [has_rung, ready @ ..] = poll(bell, devices, left);
            let received = self.read(devices, ready, buffer)?;
            if received != Received::Nothing {
                return Ok(received);
            }
            if let Some(bell) = bell.filter(|_| has_rung) {
                rustix::io::read(bell, &mut [0; 8])?;
                break;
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

/// Whether the bell has rung, and which devices have a message or a fault that a read will name.
fn poll(bell: Option<&OwnedFd>, devices: &[Device], wait: Duration) -> [bool; 3] {
    let device = |index: usize| devices.get(index).map(|device| device.descriptor);
    let mut watched = [bell.map(AsRawFd::as_raw_fd), device(0), device(1)].map(|fd| libc::pollfd {
        fd: fd.unwrap_or(-1),
        events: libc::POLLIN,
        revents: 0,
    });
    let in_use = &mut watched[usize::from(bell.is_none())..=devices.len()];
    // SAFETY: the count is the slice's length.
    unsafe { libc::poll(in_use.as_mut_ptr(), in_use.len() as _, milliseconds(wait)) };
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
