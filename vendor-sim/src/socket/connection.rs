//! A client's end of the socket.
//!
//! Answers and deliveries share the stream. Whichever thread needs one reads for all, so there is
//! no thread in between.

use std::collections::VecDeque;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::{Condvar, Mutex, MutexGuard};
use rsm_plugin::{Error, ErrorKind, Received, Result};
use rsm_wire::Printable;
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};

use super::codec::Codec;
use super::protocol::{self, ANSWER, DELIVERY, Frames, HELLO, MAX_CALL, VERSION, malformed};
use crate::Delivery;

/// A script may start the server and its first client together.
const START_PATIENCE: Duration = Duration::from_secs(2);
const ANSWER_PATIENCE: Duration = Duration::from_secs(60);
/// Deliveries that are read on the way to an answer wait here. Further ones are dropped.
const MAX_QUEUED: usize = 200_000;

pub(super) struct Connection {
    stream: UnixStream,
    path: String,
    outgoing: Mutex<Vec<u8>>,
    /// Held from a call to its answer.
    calling: Mutex<()>,
    inbox: Mutex<Inbox>,
    changed: Condvar,
    /// Ends the wait on the socket.
    bell: OwnedFd,
}

#[derive(Default)]
struct Inbox {
    frames: Frames,
    deliveries: VecDeque<Delivery>,
    answer: Option<Vec<u8>>,
    /// A thread is waiting on the socket.
    is_watched: bool,
    /// The next wait for a delivery ends at once.
    is_woken: bool,
    failure: Option<Error>,
}

impl Inbox {
    fn fill(&mut self, stream: &UnixStream) -> io::Result<()> {
        self.frames.fill(stream)?;
        while let Some((kind, mut body)) = self.frames.next()? {
            match kind {
                ANSWER => self.answer = Some(body.to_vec()),
                DELIVERY if self.deliveries.len() >= MAX_QUEUED => {}
                DELIVERY => {
                    let (expired, address) = Codec::take(&mut body).ok_or_else(malformed)?;
                    self.deliveries.push_back(Delivery {
                        address,
                        bytes: body.to_vec(),
                        expired,
                    });
                }
                _ => return Err(malformed()),
            }
        }
        Ok(())
    }
}

fn connect(path: &Path) -> io::Result<UnixStream> {
    let start = Instant::now();
    loop {
        match UnixStream::connect(path) {
            Err(error) if is_unserved(&error) && start.elapsed() < START_PATIENCE => {
                thread::sleep(Duration::from_millis(20))
            }
            outcome => return outcome,
        }
    }
}

fn is_unserved(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused
    )
}

impl Connection {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let shown = Printable(&path.to_string_lossy()).to_string();
        let stream = connect(path).map_err(|error| match is_unserved(&error) {
            true => Error::new(
                ErrorKind::Unavailable,
                format!(
                    "no simulator serves {shown}; start one with `rsm sim FABRIC --socket {shown}`"
                ),
            ),
            false => Error::from(error).context(format!("cannot reach the simulator at {shown}")),
        })?;
        stream.set_write_timeout(Some(ANSWER_PATIENCE))?;
        let connection = Self {
            stream,
            path: shown,
            outgoing: Mutex::default(),
            calling: Mutex::default(),
            inbox: Mutex::default(),
            changed: Condvar::new(),
            bell: eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)
                .map_err(io::Error::from)?,
        };
        connection.call::<()>(HELLO, &VERSION, &[])?;
        Ok(connection)
    }

    /// Ends the connection, since the stream may have stopped within a frame.
    fn fail(&self, cause: io::Error) -> Error {
        let _ = self.stream.shutdown(std::net::Shutdown::Both);
        let what = match cause.kind() {
            io::ErrorKind::UnexpectedEof
            | io::ErrorKind::BrokenPipe
            | io::ErrorKind::ConnectionReset => "has closed the connection".into(),
            io::ErrorKind::TimedOut | io::ErrorKind::WouldBlock => "has stopped answering".into(),
            _ => format!("is lost: {cause}"),
        };
        Error::new(
            ErrorKind::Closed,
            format!("the simulator at {} {what}", self.path),
        )
    }

    /// Returns once the server has let go of all that the connection held.
    pub(super) fn close(&self) {
        let _ = self.stream.shutdown(std::net::Shutdown::Write);
        let _ = self.wait_for(START_PATIENCE, |_| None::<()>);
    }

    pub(super) fn post(&self, kind: u8, values: &impl Codec, mad: &[u8]) -> Result<()> {
        let mut frame = self.outgoing.lock();
        frame.clear();
        frame.shrink_to(MAX_CALL);
        protocol::put_frame(&mut frame, kind, values, mad);
        if frame.len() - mad.len() > MAX_CALL {
            return Err(Error::invalid(format!(
                "a name or command has at most {} bytes",
                MAX_CALL - 96
            )));
        }
        let mut rest = &frame[..];
        while !rest.is_empty() {
            let written = protocol::write_some(&self.stream, rest);
            rest = &rest[written.map_err(|cause| self.fail(cause))?..];
        }
        Ok(())
    }

    pub(super) fn call<T: Codec>(&self, kind: u8, values: &impl Codec, mad: &[u8]) -> Result<T> {
        let _only_call = self.calling.lock();
        self.post(kind, values, mad)?;
        let answer = self.wait_for(ANSWER_PATIENCE, |inbox| inbox.answer.take())?;
        let answer = answer.ok_or_else(|| self.fail(io::ErrorKind::TimedOut.into()))?;
        Result::take(&mut &answer[..]).ok_or_else(|| self.fail(malformed()))?
    }

    pub(super) fn receive(&self, buffer: &mut [u8], wait: Duration) -> Result<Received> {
        let received = self.wait_for(wait, |inbox| {
            let Some(len) = inbox.deliveries.front().map(|next| next.bytes.len()) else {
                let is_woken = !wait.is_zero() && std::mem::take(&mut inbox.is_woken);
                return is_woken.then_some(Received::Nothing);
            };
            let Some(room) = buffer.get_mut(..len) else {
                return Some(Received::TooLarge { len });
            };
            let Delivery {
                address,
                bytes,
                expired,
            } = inbox.deliveries.pop_front()?;
            room.copy_from_slice(&bytes);
            Some(match expired {
                true => Received::Expired { to: address, len },
                false => Received::Mad { from: address, len },
            })
        })?;
        Ok(received.unwrap_or(Received::Nothing))
    }

    pub(super) fn wake(&self) -> Result<()> {
        let mut inbox = self.inbox.lock();
        inbox.is_woken = true;
        self.changed.notify_all();
        if inbox.is_watched {
            rustix::io::write(&self.bell, &1u64.to_ne_bytes()).map_err(io::Error::from)?;
        }
        Ok(())
    }

    /// Looks at the socket at least once, unless another thread is doing so.
    fn wait_for<T>(
        &self,
        patience: Duration,
        mut take: impl FnMut(&mut Inbox) -> Option<T>,
    ) -> Result<Option<T>> {
        let mut inbox = self.inbox.lock();
        let mut start = None;
        loop {
            if let Some(found) = take(&mut inbox) {
                return Ok(Some(found));
            }
            if let Some(failure) = &inbox.failure {
                return Err(failure.clone());
            }
            let waited = start.map_or(Duration::ZERO, |start: Instant| start.elapsed());
            if start.is_some() && waited >= patience {
                return Ok(None);
            }
            start.get_or_insert_with(Instant::now);
            let left = (patience - waited).min(ANSWER_PATIENCE);
            if inbox.is_watched {
                self.changed.wait_for(&mut inbox, left);
                continue;
            }
            inbox.is_watched = true;
            let is_readable =
                left.is_zero() || MutexGuard::unlocked(&mut inbox, || self.becomes_readable(left));
            inbox.is_watched = false;
            if is_readable {
                inbox.failure = inbox.fill(&self.stream).err().map(|cause| self.fail(cause));
            }
            self.changed.notify_all();
        }
    }

    fn becomes_readable(&self, within: Duration) -> bool {
        let within = Timespec::try_from(within).unwrap_or_default();
        let mut watched = [self.stream.as_fd(), self.bell.as_fd()]
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        let _ = poll(&mut watched, Some(&within));
        let [is_readable, has_rung] = watched.map(|each| !each.revents().is_empty());
        if has_rung {
            let _ = rustix::io::read(&self.bell, &mut [0; 8]);
        }
        is_readable
    }
}
