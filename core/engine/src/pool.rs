//! MAD wrappers, and the pool that lends them.

use rsm_wire::{Address, MAD_SIZE};
use slab::Slab;

/// A message and its address. Up to one packet it allocates nothing.
#[derive(Clone, Debug)]
pub struct Wrapper {
    pub address: Address,
    len: usize,
    /// The message while it fits, and zeroes after it.
    packet: [u8; MAD_SIZE],
    long: Vec<u8>,
}

impl Wrapper {
    /// A wrapper with no message yet.
    #[inline]
    pub const fn new(address: Address) -> Self {
        Self {
            address,
            len: 0,
            packet: [0; MAD_SIZE],
            long: Vec::new(),
        }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.padded()[..self.len]
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.packet.get_mut(..self.len).unwrap_or(&mut self.long)
    }

    /// The message, with zeroes after it up to one packet.
    #[inline]
    pub(crate) fn padded(&self) -> &[u8] {
        if self.len > MAD_SIZE {
            &self.long
        } else {
            &self.packet
        }
    }

    /// Makes the message `len` bytes long, keeping its start and adding zeroes.
    #[inline]
    pub fn resize(&mut self, len: usize) -> &mut [u8] {
        if len > MAD_SIZE {
            if self.len <= MAD_SIZE {
                self.long.reserve_exact(len);
                self.long.extend_from_slice(&self.packet);
            }
            self.long.resize(len, 0);
        } else if len < self.len {
            if let Some(start) = std::mem::take(&mut self.long).first_chunk() {
                self.packet = *start;
            }
            self.packet[len..].fill(0);
        }
        self.len = len;
        self.bytes_mut()
    }

    /// Replaces the message.
    #[inline]
    pub fn set(&mut self, message: impl AsRef<[u8]>) {
        let message = message.as_ref();
        self.resize(message.len()).copy_from_slice(message);
    }

    /// Adds to the end of the message.
    pub fn extend(&mut self, bytes: &[u8]) {
        let end = self.len;
        self.resize(end + bytes.len())[end..].copy_from_slice(bytes);
    }
}

const SLOT_BITS: u32 = 14;

/// A slot and its generation. It is also the low 32 bits of a request's transaction ID, so a late
/// reply cannot hit a slot that has been used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Handle(pub u32);

impl Handle {
    #[inline]
    pub(crate) fn slot(self) -> usize {
        self.0 as usize % Pool::CAPACITY
    }
}

/// Wrappers on loan. A wrapper stays at one address until it is given back.
pub struct Pool {
    wrappers: Slab<Wrapper>,
    /// By slot: the handle of its present or next loan.
    handles: Vec<Handle>,
    first_generation: u32,
}

impl Pool {
    /// The most wrappers on loan at once. Only those that were ever used take memory.
    pub const CAPACITY: usize = 1 << SLOT_BITS;

    /// `seed` sets the first generation, so that a restarted owner does not repeat its handles.
    pub fn new(seed: u32) -> Self {
        Self {
            wrappers: Slab::with_capacity(Self::CAPACITY),
            handles: Vec::new(),
            first_generation: seed.wrapping_mul(0x9E37_79B9) | 1,
        }
    }

    /// Lends an empty wrapper, unless all are out.
    #[inline]
    pub fn take(&mut self, address: Address) -> Option<(Handle, &mut Wrapper)> {
        if self.wrappers.len() == Self::CAPACITY {
            return None;
        }
        let entry = self.wrappers.vacant_entry();
        let slot = entry.key();
        if slot == self.handles.len() {
            self.handles
                .push(Handle(self.first_generation << SLOT_BITS | slot as u32));
        }
        Some((self.handles[slot], entry.insert(Wrapper::new(address))))
    }

    /// Ends a loan, and says whether there was one.
    #[inline]
    pub fn give_back(&mut self, handle: Handle) -> bool {
        let lent = self.get(handle).is_some();
        if lent {
            self.wrappers.remove(handle.slot());
            self.handles[handle.slot()] = Handle(handle.0.wrapping_add(1 << SLOT_BITS));
        }
        lent
    }

    #[inline]
    pub fn get(&self, handle: Handle) -> Option<&Wrapper> {
        self.wrappers
            .get(handle.slot())
            .filter(|_| self.handles[handle.slot()] == handle)
    }

    #[inline]
    pub fn get_mut(&mut self, handle: Handle) -> Option<&mut Wrapper> {
        self.wrappers
            .get_mut(handle.slot())
            .filter(|_| self.handles[handle.slot()] == handle)
    }

    /// How many wrappers are on loan.
    pub fn in_use(&self) -> usize {
        self.wrappers.len()
    }
}
