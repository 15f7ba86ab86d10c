//! Sending and receiving.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::time::{Duration, Instant};
use std::{io, slice, thread};

use rsm_engine::Retry;
use rsm_wire::MAD_SIZE;

use super::buffer::Envelope;
use crate::boundary::{Errno, INVALID, Result, shielded};
use crate::descriptor::Message;
use crate::host::host;

/// OpenSM logs a failed read and tries again at once, for ever.
const BROKEN_PORT_PAUSE: Duration = Duration::from_millis(100);

// Cancellation unwinds through these, and so through `wait_for` and its callers. None of those
// frames holds anything that needs dropping.
unsafe extern "C-unwind" {
    safe fn pthread_testcancel();
    fn poll(descriptors: *mut libc::pollfd, count: libc::nfds_t, timeout_ms: c_int) -> c_int;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn umad_send(
    descriptor: c_int,
    agent: c_int,
    umad: *mut Envelope,
    length: c_int,
    timeout_ms: c_int,
    retries: c_int,
) -> c_int {
    let sent = shielded(|| {
        let (port, descriptor) = host()?.descriptor(descriptor)?;
        let length = usize::try_from(length).map_err(|_| INVALID)?;
        // SAFETY: a port is open, so a buffer is a whole header and then `length` bytes.
        let envelope = unsafe { umad.as_mut() }.ok_or(INVALID)?;
        // SAFETY: as above.
        let mad = unsafe { slice::from_raw_parts(umad.add(1).cast(), length) };
        // The kernel takes these as unsigned, so -1 is as good as for ever.
        envelope.agent = agent as u32;
        envelope.timeout_ms = timeout_ms as u32;
        envelope.retries = retries as u32;
        let retry = Retry {
            timeout: Duration::from_millis(envelope.timeout_ms.into()),
            retries: envelope.retries,
        };
        port.send(
            &descriptor,
            envelope.agent,
            envelope.address.into(),
            mad,
            retry,
        )
    });
    sent.map_or_else(|errno| errno.report(-libc::EIO), |()| 0)
}

/// Waits until `take` gives a result from the descriptor's queue, and returns what libibumad would.
fn wait_for(
    number: c_int,
    timeout_ms: c_int,
    take: impl Fn(&mut VecDeque<Message>) -> Option<Result<c_int>> + Copy,
) -> c_int {
    let start = Instant::now();
    let timeout = u64::try_from(timeout_ms).map_or(Duration::MAX, Duration::from_millis);
    let left = || timeout.saturating_sub(start.elapsed());
    loop {
        pthread_testcancel();
        let taken = shielded(|| {
            let (port, descriptor) = host()?.descriptor(number)?;
            if descriptor.is_empty() {
                port.receive_for(&descriptor, left());
            }
            let taken = descriptor.inspect(take).transpose()?;
            if taken.is_none() && port.is_broken() {
                thread::sleep(BROKEN_PORT_PAUSE.min(left()));
                return Err(Errno(libc::EIO));
            }
            Ok(taken)
        });
        match taken {
            Ok(Some(result)) => return result,
            Ok(None) if left().is_zero() => return Errno(libc::ETIMEDOUT).negated(),
            Ok(None) => {}
            Err(errno) => return errno.negated(),
        }
        let wait_ms = c_int::try_from(left().as_micros().div_ceil(1000)).unwrap_or(-1);
        let mut watched = libc::pollfd {
            fd: number,
            events: libc::POLLIN,
            revents: 0,
        };
        // SAFETY: it is given one live entry.
        if unsafe { poll(&mut watched, 1, wait_ms) } < 0 {
            return Errno::from(io::Error::last_os_error()).report(-libc::EIO);
        }
    }
}

#[unsafe(no_mangle)]
extern "C-unwind" fn umad_poll(descriptor: c_int, timeout_ms: c_int) -> c_int {
    wait_for(descriptor, timeout_ms, |queue| queue.front().map(|_| Ok(0)))
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn umad_recv(
    descriptor: c_int,
    umad: *mut Envelope,
    length: *mut c_int,
    timeout_ms: c_int,
) -> c_int {
    // SAFETY: `length` is null or points to the room that follows the header.
    let room = unsafe { length.as_ref() }.and_then(|&room| usize::try_from(room).ok());
    let Some(room) = room.filter(|_| !umad.is_null()) else {
        return INVALID.negated();
    };
    let result = wait_for(descriptor, timeout_ms, |queue| {
        let message = queue.front()?;
        let size = message.mad.len();
        if room < size.min(MAD_SIZE) {
            return Some(Err(INVALID));
        }
        let envelope = Envelope {
            agent: message.agent,
            status: if message.timed_out {
                libc::ETIMEDOUT as u32
            } else {
                0
            },
            length: (size_of::<Envelope>() + size) as u32,
            address: message.address.into(),
            ..Envelope::default()
        };
        // SAFETY: a port is open, so the buffer is a whole header and then `room` bytes.
        unsafe {
            umad.write(envelope);
            umad.add(1)
                .cast::<u8>()
                .copy_from(message.mad.as_ptr(), size.min(room));
            length.write(size as c_int);
        }
        if size > room {
            return Some(Err(Errno(libc::ENOSPC)));
        }
        queue.pop_front().map(|message| Ok(message.agent as c_int))
    });
    if timeout_ms == 0 && result == -libc::ETIMEDOUT {
        return Errno(libc::EAGAIN).negated();
    }
    result
}
