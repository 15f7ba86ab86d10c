//! What `umad_open_port` returns: a queue of messages, and an eventfd that is readable while the
//! queue holds any.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};

use parking_lot::Mutex;
use rsm_wire::Address;
use rustix::event::{EventfdFlags, eventfd};

use crate::boundary::Result;

/// As in the kernel, further messages are dropped.
const MAX_QUEUED: usize = 200_000;

pub(crate) struct Message {
    pub(crate) agent: u32,
    pub(crate) timed_out: bool,
    pub(crate) address: Address,
    pub(crate) mad: Vec<u8>,
}

pub(crate) struct Descriptor {
    event: OwnedFd,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    messages: VecDeque<Message>,
    /// The port is gone, which a waiting reader must learn.
    broken: bool,
    readable: bool,
}

impl Descriptor {
    pub(crate) fn new() -> Result<Self> {
        let event = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK);
        Ok(Self {
            event: event.map_err(io::Error::from)?,
            queue: Mutex::default(),
        })
    }

    pub(crate) fn number(&self) -> RawFd {
        self.event.as_raw_fd()
    }

    /// A caller that goes on to [`Self::inspect`] the queue passes `wake` false, which saves two
    /// system calls.
    pub(crate) fn push(&self, message: Message, wake: bool) {
        let mut queue = self.queue.lock();
        if queue.messages.len() < MAX_QUEUED {
            queue.messages.push_back(message);
        }
        if wake {
            self.signal(&mut queue);
        }
    }

    pub(crate) fn set_broken(&self) {
        let mut queue = self.queue.lock();
        queue.broken = true;
        self.signal(&mut queue);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.queue.lock().messages.is_empty()
    }

    pub(crate) fn inspect<T>(&self, body: impl FnOnce(&mut VecDeque<Message>) -> T) -> T {
        let mut queue = self.queue.lock();
        let result = body(&mut queue.messages);
        self.signal(&mut queue);
        result
    }

    fn signal(&self, queue: &mut Queue) {
        let wanted = queue.broken || !queue.messages.is_empty();
        // Neither call can fail on a counter that only goes between 0 and 1.
        let _ = match (queue.readable, wanted) {
            (false, true) => rustix::io::write(&self.event, &1u64.to_ne_bytes()),
            (true, false) => rustix::io::read(&self.event, &mut [0; 8]),
            _ => return,
        };
        queue.readable = wanted;
    }
}
