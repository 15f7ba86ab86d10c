//! One thread that serves every client and never waits for one.

use std::collections::HashMap;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rsm_plugin::{Error, ErrorKind, Result};
use rsm_wire::Printable;
use rustix::buffer::spare_capacity;
use rustix::event::Timespec;
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::fd::OwnedFd;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use slab::Slab;

use super::session::Session;
use crate::{ClientId, Simulator};

/// It leaves room below the usual limit of 1,024 open files.
const MAX_CLIENTS: usize = 1000;
const LISTENER: u64 = u64::MAX;
const STOP: u64 = u64::MAX - 1;

/// A socket that only its owner can use. Dropping it removes the socket's file.
pub struct Server {
    listener: UnixListener,
    path: PathBuf,
    inode: u64,
    stop: (UnixStream, UnixStream),
}

impl Server {
    /// Makes the socket, in place of one that a killed server left. Clients wait for [`Self::run`].
    pub fn bind(path: &Path) -> Result<Self> {
        let shown = Printable(&path.to_string_lossy()).to_string();
        Self::listen(path).map_err(|error| error.context(format!("cannot serve {shown}")))
    }

    fn listen(path: &Path) -> Result<Self> {
        // Clients use the absolute path, so that is the one that must fit.
        let path = std::path::absolute(path)?;
        let address = SocketAddrUnix::new(&path).map_err(|_| {
            Error::invalid("a socket's whole path has at most 107 bytes; choose a shorter one")
        })?;
        if let Ok(found) = fs::symlink_metadata(&path) {
            let busy = |message| Err(Error::new(ErrorKind::Busy, message));
            match UnixStream::connect(&path) {
                _ if !found.file_type().is_socket() => {
                    return busy("it exists, and is not a socket");
                }
                Ok(_) => return busy("another server is using it"),
                Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
                    fs::remove_file(&path)?
                }
                Err(error) => return Err(error.into()),
            }
        }
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)
            .map_err(io::Error::from)?;
        rustix::net::bind(&socket, &address).map_err(io::Error::from)?;
        // Nobody can connect before `listen`, so the first mode does no harm.
        fs::set_permissions(&path, Permissions::from_mode(0o600))?;
        rustix::net::listen(&socket, MAX_CLIENTS as i32).map_err(io::Error::from)?;
        Ok(Self {
            listener: socket.into(),
            inode: fs::symlink_metadata(&path)?.ino(),
            path,
            stop: UnixStream::pair()?,
        })
    }

    /// A byte written to this ends [`Self::run`]. A signal handler may write it.
    pub fn stopper(&self) -> io::Result<UnixStream> {
        self.stop.1.try_clone()
    }

    /// Serves the fabric on the real clock, until it is stopped or told to `quit`.
    pub fn run(self, simulator: Simulator) -> io::Result<()> {
        self.run_beside(simulator, Duration::from_secs(60), |_| {})
    }

    /// As [`Self::run`], and calls `step` after each round of work, at least every `interval`.
    pub fn run_beside(
        self,
        simulator: Simulator,
        interval: Duration,
        mut step: impl FnMut(&mut Simulator),
    ) -> io::Result<()> {
        let poller = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        epoll::add(
            &poller,
            &self.listener,
            EventData::new_u64(LISTENER),
            EventFlags::IN,
        )?;
        epoll::add(
            &poller,
            &self.stop.0,
            EventData::new_u64(STOP),
            EventFlags::IN,
        )?;
        let (start, offset) = (Instant::now(), simulator.now());
        let now = || offset + start.elapsed();
        let mut clients = Clients {
            simulator,
            poller,
            sessions: Slab::new(),
            by_client: HashMap::new(),
        };
        let mut events = Vec::with_capacity(256);
        loop {
            let wait = clients
                .simulator
                .poll_timeout()
                .map(|due| due.saturating_sub(now()));
            let wait = Timespec::try_from(wait.unwrap_or(interval).min(interval)).ok();
            match epoll::wait(&clients.poller, spare_capacity(&mut events), wait.as_ref()) {
                Ok(_) | Err(rustix::io::Errno::INTR) => {}
                Err(errno) => return Err(errno.into()),
            }
            clients.simulator.advance(now());
            let mut has_callers = false;
            for event in events.drain(..) {
                match event.data.u64() {
                    STOP => return Ok(()),
                    LISTENER => has_callers = true,
                    key if clients.serve(key as usize) => return Ok(()),
                    _ => {}
                }
            }
            // After the others, so that a new session cannot get the event of a closed one.
            if has_callers {
                clients.accept(&self.listener);
            }
            step(&mut clients.simulator);
            while let Some(client) = clients.simulator.poll_ready() {
                if let Some(&key) = clients.by_client.get(&client) {
                    clients.flush(key);
                }
            }
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if fs::symlink_metadata(&self.path).is_ok_and(|found| found.ino() == self.inode) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

struct Clients {
    simulator: Simulator,
    poller: OwnedFd,
    sessions: Slab<Session>,
    by_client: HashMap<ClientId, usize>,
}

impl Clients {
    fn accept(&mut self, listener: &UnixListener) {
        let accepted = listener.accept().and_then(|(stream, _)| {
            stream.set_nonblocking(true)?;
            let refusal = (self.sessions.len() >= MAX_CLIENTS).then(|| {
                Error::new(
                    ErrorKind::Busy,
                    format!("the simulator serves {MAX_CLIENTS} connections, and no more"),
                )
            });
            let key = self.sessions.vacant_key() as u64;
            epoll::add(
                &self.poller,
                &stream,
                EventData::new_u64(key),
                EventFlags::IN,
            )?;
            Ok(self.sessions.insert(Session::new(stream, refusal)))
        });
        if let Err(error) = accepted {
            log::debug!("cannot take a client: {error}");
            // With no file left to open, the listener stays ready.
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// Returns whether the client asked the server to stop.
    fn serve(&mut self, key: usize) -> bool {
        let Some(session) = self.sessions.get_mut(key) else {
            return false;
        };
        let was_open = session.client().is_some();
        let outcome = session.read(&mut self.simulator);
        if !was_open {
            self.by_client
                .extend(session.client().map(|client| (client, key)));
        }
        let wants_stop = session.wants_stop();
        match outcome {
            Ok(()) => self.flush(key),
            Err(error) => self.close(key, &error),
        }
        wants_stop
    }

    fn flush(&mut self, key: usize) {
        let session = &mut self.sessions[key];
        let is_stalled = match session.write(&mut self.simulator) {
            Ok(is_stalled) => is_stalled,
            // What a client sent before it left must still be read, and that ends the session.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => false,
            Err(error) => return self.close(key, &error),
        };
        if std::mem::replace(&mut session.is_stalled, is_stalled) != is_stalled {
            let flags = if is_stalled {
                EventFlags::IN | EventFlags::OUT
            } else {
                EventFlags::IN
            };
            if let Err(errno) = epoll::modify(
                &self.poller,
                &session.stream,
                EventData::new_u64(key as u64),
                flags,
            ) {
                self.close(key, &errno.into());
            }
        }
    }

    fn close(&mut self, key: usize, cause: &io::Error) {
        if cause.kind() == io::ErrorKind::InvalidData {
            log::warn!("a client is dropped: {cause}");
        }
        let session = self.sessions.remove(key);
        // A forked child may hold a copy of the socket, which would keep it in the poller.
        let _ = epoll::delete(&self.poller, &session.stream);
        if let Some(client) = session.client() {
            self.by_client.remove(&client);
            self.simulator.detach(client);
        }
    }
}
