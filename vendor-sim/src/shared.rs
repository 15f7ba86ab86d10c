//! A simulator on the real clock, which threads share.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use rsm_plugin::{Binding, Port, PortAttributes, Received, Result};
use rsm_topology::End;
use rsm_wire::{Address, AttributeId, Class, PKey};

use crate::{ClientId, Simulator};

/// A handle to a simulator whose time follows the clock. It has no thread of its own: whoever
/// calls it, or waits on one of its ports, moves it on.
#[derive(Clone)]
pub struct SharedSimulator(Arc<Shared>);

struct Shared {
    simulator: Mutex<Simulator>,
    changed: Condvar,
    start: Instant,
}

/// A transport is reached only through the plugin ABI, which has no place for commands.
static NEWEST: Mutex<Weak<Shared>> = Mutex::new(Weak::new());

impl SharedSimulator {
    /// The one that this process made last, while it is in use.
    pub(crate) fn newest() -> Option<Self> {
        NEWEST.lock().upgrade().map(Self)
    }

    pub fn new(simulator: Simulator) -> Self {
        let shared = Arc::new(Shared {
            simulator: Mutex::new(simulator),
            changed: Condvar::new(),
            start: Instant::now(),
        });
        *NEWEST.lock() = Arc::downgrade(&shared);
        Self(shared)
    }

    /// Runs `call` on the simulator as it is now, and wakes those who wait on its ports.
    pub fn with<T>(&self, call: impl FnOnce(&mut Simulator) -> T) -> T {
        let mut simulator = self.0.simulator.lock();
        simulator.advance(self.0.start.elapsed());
        let result = call(&mut simulator);
        self.0.changed.notify_all();
        result
    }

    /// Opens a port as [`Simulator::attach`] does.
    pub fn open(&self, end: End) -> SimPort {
        self.port(end, self.with(|simulator| simulator.attach(end)))
    }

    /// Opens a port as [`Simulator::attach_bare`] does.
    pub(crate) fn open_bare(&self, end: End) -> SimPort {
        self.port(end, self.with(|simulator| simulator.attach_bare(end)))
    }

    fn port(&self, end: End, client: ClientId) -> SimPort {
        SimPort {
            shared: self.clone(),
            end,
            client,
            adapter: None,
        }
    }
}

/// An open port of a [`SharedSimulator`].
pub struct SimPort {
    shared: SharedSimulator,
    end: End,
    client: ClientId,
    /// The adapter's index and name, where a transport lists several.
    pub(crate) adapter: Option<(u32, String)>,
}

impl Port for SimPort {
    fn attributes(&self) -> Result<PortAttributes> {
        let mut attributes = self.shared.with(|sim| sim.attributes(self.end));
        if let Some(adapter) = self.adapter.clone() {
            (attributes.adapter_index, attributes.adapter) = adapter;
        }
        Ok(attributes)
    }

    fn pkeys(&self) -> Result<Vec<PKey>> {
        Ok(self.shared.with(|sim| sim.pkeys(self.end)))
    }

    fn bind(&self, binding: &Binding) -> Result<()> {
        self.shared.with(|sim| sim.bind(self.client, binding))
    }

    fn bind_beside(&self, binding: &Binding) -> Result<()> {
        self.shared
            .with(|sim| sim.bind_beside(self.client, binding))
    }

    fn wake(&self) -> Result<()> {
        let shared = &self.shared.0;
        shared
            .simulator
            .lock()
            .kernel
            .client_mut(self.client)?
            .is_woken = true;
        shared.changed.notify_all();
        Ok(())
    }

    fn unbind(&self, class: Class, version: u8) -> Result<()> {
        (self.shared).with(|sim| sim.unbind(self.client, class, version))
    }

    fn set_is_sm(&self, on: bool) -> Result<()> {
        self.shared.with(|sim| sim.set_is_sm(self.client, on))
    }

    fn send(&self, to: &Address, mad: &[u8], reply_within: Duration) -> Result<()> {
        (self.shared).with(|sim| sim.send(self.client, to, mad, reply_within))
    }

    fn receive(&self, buffer: &mut [u8], wait: Duration) -> Result<Received> {
        let shared = &self.shared.0;
        let mut simulator = shared.simulator.lock();
        let mut now = shared.start.elapsed();
        let deadline = now.saturating_add(wait);
        loop {
            // Other waiters need no waking: each sleeps no longer than the next event.
            simulator.advance(now);
            if let Some(len) = simulator.peek(self.client).map(|next| next.bytes.len())
                && len > buffer.len()
            {
                return Ok(Received::TooLarge { len });
            }
            if let Some(delivery) = simulator.take(self.client) {
                let (address, len) = (delivery.address, delivery.bytes.len());
                buffer[..len].copy_from_slice(&delivery.bytes);
                return Ok(match delivery.expired {
                    true => Received::Expired { to: address, len },
                    false => Received::Mad { from: address, len },
                });
            }
            if now >= deadline
                || std::mem::take(&mut simulator.kernel.client_mut(self.client)?.is_woken)
            {
                return Ok(Received::Nothing);
            }
            let wake = simulator.poll_timeout().unwrap_or(deadline).min(deadline);
            (shared.changed).wait_for(&mut simulator, wake.saturating_sub(now));
            now = shared.start.elapsed();
        }
    }

    fn read_device(&self, attribute: AttributeId, modifier: u32) -> Result<[u8; 64]> {
        (self.shared).with(|sim| sim.read_device(self.end, attribute, modifier))
    }

    fn write_device(&self, attribute: AttributeId, modifier: u32, data: &[u8; 64]) -> Result<()> {
        (self.shared).with(|sim| sim.write_device(self.end, attribute, modifier, data))
    }
}

impl Drop for SimPort {
    fn drop(&mut self) {
        self.shared.with(|sim| sim.detach(self.client));
    }
}
