//! What crosses the socket: frames of a 32-bit length, a kind, values and then a MAD, if any.
//!
//! A client begins with [`HELLO`]. Every frame of its own but [`POST`] gets one [`ANSWER`], which
//! holds a `Result`. A frame that cannot be read ends the connection.

use std::io;
use std::os::unix::net::UnixStream;

use rustix::buffer::spare_capacity;
use rustix::net::{RecvFlags, SendFlags};

use super::codec::Codec;

/// Any change to the frames needs a new version.
pub(super) const VERSION: u32 = 2;
/// The longest message. It holds any table that the SA sends.
pub(super) const MAX_MESSAGE: usize = 128 << 20;
/// The longest frame without a message.
pub(super) const MAX_CALL: usize = 4096;

/// The version.
pub(super) const HELLO: u8 = 1;
/// The node's name, if any; answered by its ports.
pub(super) const PORTS: u8 = 2;
/// The node's name, one of its ports, and whether the client stands in for the kernel.
pub(super) const OPEN: u8 = 3;
/// A line for the console; answered by text.
pub(super) const COMMAND: u8 = 4;
// These carry the arguments of the `Port` method of their name.
pub(super) const ATTRIBUTES: u8 = 5;
pub(super) const PKEYS: u8 = 6;
pub(super) const BIND: u8 = 7;
pub(super) const UNBIND: u8 = 8;
pub(super) const SET_IS_SM: u8 = 9;
pub(super) const READ_DEVICE: u8 = 10;
pub(super) const WRITE_DEVICE: u8 = 11;
pub(super) const SEND: u8 = 12;
/// A [`SEND`] that is not answered.
pub(super) const POST: u8 = 13;
pub(super) const BIND_BESIDE: u8 = 14;

pub(super) const ANSWER: u8 = 128;
/// Whether it is an expired request, and its address.
pub(super) const DELIVERY: u8 = 129;

const READ_SIZE: usize = 32 << 10;

pub(super) fn put_frame(out: &mut Vec<u8>, kind: u8, values: &impl Codec, mad: &[u8]) {
    let start = out.len();
    (0u32, kind).put(out);
    values.put(out);
    out.extend_from_slice(mad);
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

pub(super) fn malformed() -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidData,
        "the peer does not speak rsm's simulator protocol",
    )
}

/// Writes what the socket takes. A peer that has left must not raise SIGPIPE in a C program.
pub(super) fn write_some(stream: &UnixStream, bytes: &[u8]) -> io::Result<usize> {
    Ok(rustix::io::retry_on_intr(|| {
        rustix::net::send(stream, bytes, SendFlags::NOSIGNAL)
    })?)
}

/// Bytes that have arrived. It grows with them, and never with what a length claims.
#[derive(Default)]
pub(super) struct Frames {
    bytes: Vec<u8>,
    used: usize,
}

impl Frames {
    /// Reads once, without waiting.
    pub(super) fn fill(&mut self, stream: &UnixStream) -> io::Result<()> {
        self.bytes.drain(..std::mem::take(&mut self.used));
        self.bytes.shrink_to(READ_SIZE.max(self.bytes.len()) * 4);
        self.bytes.reserve(READ_SIZE);
        match rustix::net::recv(stream, spare_capacity(&mut self.bytes), RecvFlags::DONTWAIT) {
            Ok((0, _)) => Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(_) | Err(rustix::io::Errno::AGAIN | rustix::io::Errno::INTR) => Ok(()),
            Err(errno) => Err(errno.into()),
        }
    }

    /// The next whole frame's kind and body.
    pub(super) fn next(&mut self) -> io::Result<Option<(u8, &[u8])>> {
        let mut rest = &self.bytes[self.used..];
        let Some((length, kind)) = <(u32, u8)>::take(&mut rest) else {
            return Ok(None);
        };
        let longest = match kind {
            SEND | POST | ANSWER | DELIVERY => MAX_CALL + MAX_MESSAGE,
            _ => MAX_CALL,
        };
        let length = length as usize;
        if !(1..=longest).contains(&length) {
            return Err(malformed());
        }
        let body = rest.get(..length - 1);
        self.used += body.map_or(0, |_| 4 + length);
        Ok(body.map(|body| (kind, body)))
    }
}
