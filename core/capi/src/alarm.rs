//! The descriptor for a caller's own event loop: a timer, which has run out while there is work.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rsm_engine::{Lookout, Result};
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
    timerfd_settime,
};

/// It costs no system call until somebody asks for the descriptor.
#[derive(Clone, Default)]
pub(crate) struct Alarm(Arc<Mutex<Option<Timer>>>);

struct Timer {
    descriptor: OwnedFd,
    /// Whether the port is known to hold nothing.
    is_quiet: bool,
    due: Option<Instant>,
}

impl Alarm {
    pub(crate) fn descriptor(&self, port: &Lookout) -> Result<RawFd> {
        let mut slot = self.0.lock();
        if let Some(timer) = &*slot {
            return Ok(timer.descriptor.as_raw_fd());
        }
        let descriptor = timerfd_create(
            TimerfdClockId::Monotonic,
            TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK,
        );
        let timer = slot.insert(Timer {
            descriptor: descriptor.map_err(io::Error::from)?,
            is_quiet: false,
            // Nobody has said yet what waits.
            due: Some(Instant::now()),
        });
        timer.arm();
        let alarm = self.clone();
        port.keep_watch(move |is_quiet| alarm.change(|timer| timer.is_quiet = is_quiet));
        Ok(timer.descriptor.as_raw_fd())
    }

    /// Takes how soon there is work, should nothing arrive.
    pub(crate) fn set(&self, within: impl FnOnce() -> Option<Duration>) {
        self.change(|timer| {
            timer.due = within().and_then(|within| Instant::now().checked_add(within))
        });
    }

    fn change(&self, change: impl FnOnce(&mut Timer)) {
        if let Some(timer) = &mut *self.0.lock() {
            change(timer);
            timer.arm();
        }
    }
}

impl Timer {
    fn arm(&self) {
        let left = match self.is_quiet {
            true => self
                .due
                .map(|due| due.saturating_duration_since(Instant::now())),
            false => Some(Duration::ZERO),
        };
        // Zero disarms it.
        let left = left.map_or(Duration::ZERO, |left| left.max(Duration::from_nanos(1)));
        let setting = Itimerspec {
            it_interval: Timespec::default(),
            it_value: left.try_into().unwrap_or_default(),
        };
        // It fails only for a bad descriptor or time.
        let _ = timerfd_settime(&self.descriptor, TimerfdTimerFlags::empty(), &setting);
    }
}
