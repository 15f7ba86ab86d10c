//! systemd's notification protocol: readiness, a status line and the watchdog.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::{Duration, Instant};
use std::{env, io, process};

pub(super) struct Systemd {
    socket: Option<UnixDatagram>,
    /// A third of the time after which systemd takes the service for hung.
    watchdog: Option<Duration>,
    last_fed: Option<Instant>,
}

impl Systemd {
    /// Outside systemd, every method does nothing.
    pub(super) fn from_environment() -> Self {
        let number = |name| env::var(name).ok()?.parse::<u64>().ok();
        let is_ours = number("WATCHDOG_PID").is_none_or(|pid| pid == u64::from(process::id()));
        let socket = env::var_os("NOTIFY_SOCKET").and_then(|name| {
            connect(name.as_bytes())
                .inspect_err(|error| log::warn!("cannot reach systemd at {name:?}: {error}"))
                .ok()
        });
        Self {
            socket,
            watchdog: number("WATCHDOG_USEC")
                .filter(|&micros| is_ours && micros > 0)
                .map(|micros| Duration::from_micros(micros) / 3),
            last_fed: None,
        }
    }

    /// Sends an assignment such as `READY=1`.
    pub(super) fn notify(&self, assignment: &str) {
        if let Some(socket) = &self.socket
            && let Err(error) = socket.send(assignment.as_bytes())
        {
            log::debug!("cannot tell systemd {assignment}: {error}");
        }
    }

    pub(super) fn watchdog_interval(&self) -> Option<Duration> {
        self.watchdog
    }

    /// Feeds the watchdog if it is due and `is_alive` agrees.
    pub(super) fn feed_watchdog(&mut self, is_alive: impl FnOnce() -> bool) {
        let Some(interval) = self.watchdog else {
            return;
        };
        if self.last_fed.is_none_or(|last| last.elapsed() >= interval) && is_alive() {
            self.last_fed = Some(Instant::now());
            self.notify("WATCHDOG=1");
        }
    }
}

fn connect(name: &[u8]) -> io::Result<UnixDatagram> {
    let address = match name.strip_prefix(b"@") {
        Some(name) => SocketAddr::from_abstract_name(name)?,
        None => SocketAddr::from_pathname(std::ffi::OsStr::from_bytes(name))?,
    };
    let socket = UnixDatagram::unbound()?;
    socket.connect_addr(&address)?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}
