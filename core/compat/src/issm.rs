//! The issm device: a port has IsSM while somebody holds it open.
//!
//! The program gets the reading end of a pipe. Our end reports an error once every copy of that is
//! closed, so `close`, `dup` and `fork` need no stand-ins.

use std::io::{self, PipeWriter};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use rsm_plugin::{ErrorKind, Port};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::boundary::{Errno, Result, spawn};

const RETRY_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(crate) struct IsSm {
    held: Mutex<Option<Arc<PipeWriter>>>,
}

fn is_closed(pipe: &PipeWriter, wait: Option<&Timespec>) -> bool {
    poll(&mut [PollFd::new(pipe, PollFlags::empty())], wait) == Ok(1)
}

impl IsSm {
    pub(crate) fn open(&'static self, port: &'static dyn Port, may_block: bool) -> Result<OwnedFd> {
        loop {
            match self.try_open(port) {
                Err(Errno(libc::EAGAIN)) if may_block => thread::sleep(RETRY_INTERVAL),
                outcome => return outcome,
            }
        }
    }

    fn try_open(&'static self, port: &'static dyn Port) -> Result<OwnedFd> {
        self.notice_close(port);
        let mut held = self.held.lock();
        if held.is_some() {
            return Err(Errno(libc::EAGAIN));
        }
        let (theirs, ours) = io::pipe()?;
        let ours = Arc::new(ours);
        let watched = Arc::clone(&ours);
        spawn("rsm-umad-issm", move || {
            while !is_closed(&watched, None) {}
            self.notice_close(port);
        })?;
        port.set_is_sm(true).map_err(|error| match error.kind() {
            ErrorKind::Busy => Errno(libc::EAGAIN),
            _ => error.into(),
        })?;
        *held = Some(ours);
        Ok(theirs.into())
    }

    /// Clears IsSM if the program has closed the device. Whoever is about to depend on that calls
    /// this, since the watching thread may be late.
    pub(crate) fn notice_close(&self, port: &dyn Port) {
        let mut held = self.held.lock();
        if held
            .take_if(|pipe| is_closed(pipe, Some(&Timespec::default())))
            .is_some()
        {
            // It fails only when the port is gone, and IsSM with it.
            let _ = port.set_is_sm(false);
        }
    }

    /// Clears IsSM although the device is open. It waits little for the lock, since a signal handler may call `exit`.
    pub(crate) fn give_up(&self, port: &dyn Port) {
        if self
            .held
            .try_lock_for(RETRY_INTERVAL)
            .and_then(|mut held| held.take())
            .is_some()
        {
            let _ = port.set_is_sm(false);
        }
    }
}
