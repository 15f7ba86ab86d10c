//! One open umad device, and the issm device.

use std::ffi::{CString, c_int};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use rsm_plugin::{Binding, Error, ErrorKind, PortAttributes, Received, Result};
use rsm_wire::{Header, MAD_SIZE};

use crate::envelope::{ENVELOPE_SIZE, Envelope, Parcel};
use crate::library::{Library, NO_DRIVER, checked};

pub(crate) struct Device {
    library: Arc<Library>,
    handle: c_int,
    pub(crate) descriptor: c_int,
    /// False on ibsim, whose `poll` then ignores every other descriptor.
    pub(crate) is_in_kernel: bool,
    /// The port that it belongs to, as it was when opened.
    pub(crate) port: PortAttributes,
}

impl Device {
    pub(crate) fn open(library: &Arc<Library>, port: &PortAttributes) -> Result<Self> {
        let name = CString::new(&*port.adapter).map_err(io::Error::from)?;
        // SAFETY: the name ends in NUL.
        let handle =
            checked(|| unsafe { (library.umad_open_port)(name.as_ptr(), port.number.into()) })
                .map_err(|cause| match cause.raw_os_error() {
                    Some(libc::EOPNOTSUPP) => Error::new(ErrorKind::Unavailable, NO_DRIVER),
                    _ => open_error("its umad device", cause),
                })?;
        let mut device = Self {
            library: Arc::clone(library),
            handle,
            // SAFETY: the handle is open.
            descriptor: unsafe { (library.umad_get_fd)(handle) },
            is_in_kernel: false,
            port: port.clone(),
        };
        // A child that inherited the descriptor would keep our methods.
        // SAFETY: no memory is passed.
        let marked = unsafe { libc::fcntl(device.descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
        device.is_in_kernel = marked == 0;
        // SAFETY: it takes no arguments. Its answer is right only now that a port is open.
        if unsafe { (library.umad_size)() } != ENVELOPE_SIZE {
            let message =
                "the kernel's umad interface has no P_Key index; use Linux 2.6.24 or later";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Ok(device)
    }

    pub(crate) fn register(&self, binding: &Binding) -> io::Result<c_int> {
        self.library.register(self.handle, binding)
    }

    pub(crate) fn unregister(&self, agent: c_int) {
        // SAFETY: no memory is passed. It fails only for a device that is gone, with its agents.
        unsafe { (self.library.umad_unregister)(self.handle, agent) };
    }

    /// Sends `length` bytes: `mad`, and zeroes after it.
    pub(crate) fn send(
        &self,
        agent: c_int,
        envelope: Envelope,
        mad: &[u8],
        length: usize,
        timeout: Duration,
        retries: c_int,
    ) -> io::Result<()> {
        let length_c = c_int::try_from(length).map_err(|_| io::ErrorKind::OutOfMemory)?;
        let write = |parcel| {
            // SAFETY: the parcel holds an envelope and `length` bytes, and is not kept.
            checked(|| unsafe {
                (self.library.umad_send)(
                    self.handle,
                    agent,
                    parcel,
                    length_c,
                    milliseconds(timeout),
                    retries,
                )
            })
        };
        if length <= MAD_SIZE {
            write(Parcel::packet().fill(envelope, mad))?;
        } else {
            write(Parcel::with_room(length).fill(envelope, mad))?;
        }
        Ok(())
    }

    /// Takes the next message, without waiting. A packet costs one system call.
    pub(crate) fn read(&self, buffer: &mut [u8]) -> io::Result<Received> {
        loop {
            let mut read = self.read_through(Parcel::packet(), buffer)?;
            // Each pass has room for what the one before found, and the queue's head stays put.
            while let Some(Received::TooLarge { len }) = read
                && len <= buffer.len()
            {
                read = self.read_through(Parcel::with_room(len), buffer)?;
            }
            if let Some(received) = read {
                return Ok(received);
            }
        }
    }

    /// `None` stands for a message that is of no use to the caller.
    fn read_through(
        &self,
        mut parcel: Parcel<impl AsMut<[Envelope]>>,
        buffer: &mut [u8],
    ) -> io::Result<Option<Received>> {
        let room = parcel.parts().1.len().min(buffer.len());
        let mut length = c_int::try_from(room).unwrap_or(c_int::MAX);
        // SAFETY: the parcel has an envelope and at least `length` bytes after it.
        let result = checked(|| unsafe {
            (self.library.umad_recv)(self.handle, parcel.as_mut_ptr(), &mut length, 0)
        });
        let len = usize::try_from(length).unwrap_or(0);
        if let Err(cause) = result {
            return match cause.raw_os_error() {
                Some(libc::EAGAIN | libc::EINTR | libc::ETIMEDOUT) => Ok(Some(Received::Nothing)),
                Some(libc::ENOSPC) if len > room => Ok(Some(Received::TooLarge { len })),
                _ => Err(cause),
            };
        }
        let (envelope, mad) = parcel.parts();
        let len = len.min(room);
        let Ok(header) = Header::read(&mad[..len]) else {
            return Ok(None);
        };
        buffer[..len].copy_from_slice(&mad[..len]);
        let peer = envelope.address(header.class().is_smp());
        Ok(if envelope.status == 0 {
            Some(Received::Mad { from: peer, len })
        } else if header.method().is_response() {
            log::debug!("LID {} did not take our {}", peer.lid, header.method());
            None
        } else {
            Some(Received::Expired { to: peer, len })
        })
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: the handle is open, and nobody can use it after this.
        unsafe { (self.library.umad_close_port)(self.handle) };
    }
}

/// Holds IsSM. ibsim intercepts only `open` and `close`, so this is no `std::fs::File`.
pub(crate) struct IsSm(c_int);

impl IsSm {
    pub(crate) fn take(path: &str) -> Result<Self> {
        let name = CString::new(path).map_err(io::Error::from)?;
        // Without O_NONBLOCK, the call waits until the present holder lets go.
        // SAFETY: the name ends in NUL.
        let descriptor = unsafe {
            libc::open(
                name.as_ptr(),
                libc::O_RDWR | libc::O_NONBLOCK | libc::O_CLOEXEC,
            )
        };
        if descriptor >= 0 {
            return Ok(Self(descriptor));
        }
        let cause = io::Error::last_os_error();
        Err(if cause.kind() == io::ErrorKind::WouldBlock {
            let message =
                format!("another subnet manager holds {path}; stop it, or choose another port");
            Error::new(ErrorKind::Busy, message)
        } else {
            open_error(path, cause)
        })
    }
}

impl Drop for IsSm {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours alone.
        unsafe { libc::close(self.0) };
    }
}

fn open_error(what: &str, cause: io::Error) -> Error {
    let next_step = match cause.kind() {
        io::ErrorKind::PermissionDenied => "; run as root, or get access to /dev/infiniband",
        io::ErrorKind::NotFound => "; load ib_umad, or pass /dev/infiniband into the container",
        _ => "",
    };
    let message = format!("cannot open {what}: {cause}{next_step}");
    Error::new(Error::from(cause).kind(), message)
}

/// Rounds up, since zero has a meaning of its own.
pub(crate) fn milliseconds(time: Duration) -> c_int {
    time.as_nanos()
        .div_ceil(1_000_000)
        .try_into()
        .unwrap_or(c_int::MAX)
}
