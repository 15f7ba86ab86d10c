//! Waits on a port that any thread can end, whatever the transport.
//!
//! A transport that has `wake` waits on the caller's thread. For any other, a wait of over a
//! millisecond moves to a thread of the port's own, and the caller waits for that thread's word.

use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, TryRecvError, bounded, never, select_biased};
use parking_lot::Mutex;
use rsm_plugin::Received;
use rsm_wire::MAD_SIZE;

use crate::{Error, ErrorKind, Port, Result};

/// How long a transport with no `wake` waits on the caller's thread. So dense traffic pays for no
/// second thread.
const GRACE: Duration = Duration::from_millis(1);
/// How long it waits on the other thread, which delays closing the port.
const SLICE: Duration = Duration::from_millis(25);
/// No transport is asked for more, so that its sums of time cannot overflow.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

/// Ends the wait on a [`Lookout`]. It outlasts the port, and does not keep it open.
#[derive(Clone)]
pub struct Waker {
    ring: Sender<()>,
    rung: Receiver<()>,
    /// The port in whose `receive` the caller's thread waits.
    waiting_in: Arc<Mutex<Option<Arc<dyn Port>>>>,
}

impl Default for Waker {
    fn default() -> Self {
        let ((ring, rung), waiting_in) = (bounded(1), Arc::default());
        Self {
            ring,
            rung,
            waiting_in,
        }
    }
}

impl Waker {
    /// Ends the wait that is under way, or else the next.
    pub fn wake(&self) {
        if self.ring.try_send(()).is_ok()
            && let Some(port) = &*self.waiting_in.lock()
        {
            // A port that has failed ends its own wait.
            let _ = port.wake();
        }
    }

    /// A wait with no port.
    pub fn sleep(&self, time: Duration) {
        let _ = self.rung.recv_timeout(time);
    }
}

/// What a watch found, and the packet if it is one. A longer message stays in the port.
type Sighting = (Result<Received>, [u8; MAD_SIZE]);
/// Takes whether the port is quiet: it is being watched, and nothing has come.
type Report = Box<dyn Fn(bool) + Send + Sync>;

/// A port whose `wake` always works.
pub struct Lookout {
    port: Arc<dyn Port>,
    can_wake: bool,
    waker: Waker,
    report: Arc<OnceLock<Report>>,
    /// Held by the thread that receives.
    watcher: Mutex<Option<Watcher>>,
}

struct Watcher {
    /// Each is the end of a watch, if it has one.
    orders: Sender<Option<Instant>>,
    sightings: Receiver<Sighting>,
    /// Whether it owes a sighting. Until then nobody else may receive.
    is_watching: bool,
    thread: JoinHandle<()>,
}

impl Lookout {
    pub fn new(port: Arc<dyn Port>, waker: Waker) -> Arc<Self> {
        Arc::new(Self {
            can_wake: port.wake().is_ok(),
            port,
            waker,
            report: Arc::default(),
            watcher: Mutex::default(),
        })
    }

    /// From now on, a receive that finds nothing leaves the port watched. `report` gets true as
    /// such a watch begins, and false once there is something to receive. Only the first call counts.
    pub fn keep_watch(&self, report: impl Fn(bool) + Send + Sync + 'static) {
        let _ = self.report.set(Box::new(report));
    }

    fn receive_here(&self, buffer: &mut [u8], wait: Duration) -> Result<Received> {
        if wait.is_zero() {
            return self.port.receive(buffer, wait);
        }
        *self.waker.waiting_in.lock() = self.can_wake.then(|| Arc::clone(&self.port));
        let wait = match (self.waker.rung.is_empty(), self.can_wake) {
            (false, _) => Duration::ZERO,
            (true, false) => wait.min(GRACE),
            (true, true) => wait,
        };
        let received = self.port.receive(buffer, wait);
        *self.waker.waiting_in.lock() = None;
        received
    }

    fn begin_watch(&self, watcher: &mut Option<Watcher>, end: Option<Instant>) -> Result<()> {
        let watcher = match watcher {
            Some(watcher) => watcher,
            None => watcher.insert(self.start_watcher()?),
        };
        if let Some(report) = self.report.get() {
            report(true);
        }
        watcher.is_watching = true;
        watcher.orders.send(end).map_err(|_| watcher_lost())
    }

    fn start_watcher(&self) -> Result<Watcher> {
        let ((orders, queue), (sighted, sightings)) = (bounded(1), bounded(1));
        let (port, report) = (Arc::clone(&self.port), Arc::clone(&self.report));
        let slice = if self.can_wake { LONGEST_WAIT } else { SLICE };
        let thread = thread::Builder::new()
            .name("lookout".into())
            .spawn(move || {
                for end in &queue {
                    let is_closed = || queue.try_recv() == Err(TryRecvError::Disconnected);
                    let sighting = watch(&*port, end, slice, is_closed);
                    // First, or it could undo the report of the next watch.
                    if let Some(report) = report.get() {
                        report(false);
                    }
                    let _ = sighted.send(sighting);
                }
            })?;
        Ok(Watcher {
            orders,
            sightings,
            is_watching: false,
            thread,
        })
    }
}

fn watch(
    port: &dyn Port,
    end: Option<Instant>,
    slice: Duration,
    is_closed: impl Fn() -> bool,
) -> Sighting {
    let mut packet = [0; MAD_SIZE];
    loop {
        let left = end.map_or(slice, |end| end.saturating_duration_since(Instant::now()));
        let received = port.receive(&mut packet, left.min(slice));
        if received != Ok(Received::Nothing) || left.is_zero() || is_closed() {
            return (received, packet);
        }
    }
}

fn watcher_lost() -> Error {
    Error::new(
        ErrorKind::Closed,
        "the thread that watches the port has ended",
    )
}

impl Port for Lookout {
    rsm_plugin::delegate!(port: attributes, pkeys, bind, bind_beside, unbind, set_is_sm);
    rsm_plugin::delegate!(port: send, read_device, write_device);

    fn wake(&self) -> Result<()> {
        self.waker.wake();
        Ok(())
    }

    fn receive(&self, buffer: &mut [u8], wait: Duration) -> Result<Received> {
        let mut left = wait.min(LONGEST_WAIT);
        let Some(mut watcher) = self.watcher.try_lock_for(left) else {
            return Ok(Received::Nothing);
        };
        let (end, mut is_own_watch) = (Instant::now() + left, false);
        loop {
            if let Some(watcher) = watcher.as_mut().filter(|watcher| watcher.is_watching) {
                // This call's own watch ends in time, and after a last look at the port.
                let timeout = if is_own_watch {
                    never()
                } else {
                    crossbeam_channel::at(end)
                };
                let (received, packet) = select_biased! {
                    recv(watcher.sightings) -> sighting => sighting.map_err(|_| watcher_lost())?,
                    recv(self.waker.rung) -> _ => return Ok(Received::Nothing),
                    recv(timeout) -> _ => return Ok(Received::Nothing),
                };
                watcher.is_watching = false;
                if let found @ (Received::Mad { len, .. } | Received::Expired { len, .. }) =
                    received?
                {
                    buffer[..len].copy_from_slice(&packet[..len]);
                    return Ok(found);
                }
                left = end.saturating_duration_since(Instant::now());
            }
            match self.receive_here(buffer, left)? {
                Received::Nothing => left = end.saturating_duration_since(Instant::now()),
                found => return Ok(found),
            }
            if self.waker.rung.try_recv().is_ok() || left.is_zero() {
                if self.report.get().is_some() {
                    self.begin_watch(&mut watcher, None)?;
                }
                return Ok(Received::Nothing);
            }
            is_own_watch = !self.can_wake;
            if is_own_watch {
                self.begin_watch(&mut watcher, Some(end))?;
            }
        }
    }
}

impl Drop for Lookout {
    fn drop(&mut self) {
        if let Some(Watcher { orders, thread, .. }) = self.watcher.get_mut().take() {
            drop(orders);
            let _ = self.port.wake();
            let _ = thread.join();
        }
    }
}
