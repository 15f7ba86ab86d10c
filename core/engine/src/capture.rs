//! Writes the traffic of any port to a file.

use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use rsm_plugin::Received;
use rsm_wire::{Address, CaptureWriter, Direction, Lid};

use crate::{Error, Port, Result};

/// How often the port's own LID is read again.
const LID_REFRESH: Duration = Duration::from_secs(1);

/// `port`, with all that it sends and receives written to `path` for Wireshark.
///
/// MADs carry keys, so a new file is for its owner only. If writing fails, the port works on.
pub fn capture(port: Arc<dyn Port>, path: &Path) -> Result<Arc<dyn Port>> {
    let writer = OpenOptions::new()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(path)
        .and_then(|file| CaptureWriter::new(BufWriter::new(file)))
        .map_err(|error| {
            Error::from(error).context(format!("cannot write the capture {}", path.display()))
        })?;
    let log = Log {
        writer,
        local: Lid(0),
        local_read_at: Duration::ZERO,
    };
    Ok(Arc::new(Captured {
        port,
        path: path.to_owned(),
        log: Mutex::new(Some(log)),
    }))
}

struct Captured {
    port: Arc<dyn Port>,
    path: PathBuf,
    log: Mutex<Option<Log>>,
}

struct Log {
    writer: CaptureWriter<BufWriter<File>>,
    local: Lid,
    local_read_at: Duration,
}

impl Captured {
    fn with_log(&self, write: impl FnOnce(&mut Log) -> io::Result<()>) {
        let mut log = self.log.lock();
        if let Some(Err(error)) = log.as_mut().map(write) {
            log::error!("the capture {} stops here: {error}", self.path.display());
            *log = None;
        }
    }

    fn record(&self, direction: Direction, peer: &Address, mad: &[u8]) {
        self.with_log(|log| {
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            if now.abs_diff(log.local_read_at) > LID_REFRESH {
                log.local = self.port.attributes().map_or(log.local, |port| port.lid);
                log.local_read_at = now;
            }
            log.writer.write(now, direction, log.local, peer, mad)
        });
    }
}

impl Drop for Captured {
    fn drop(&mut self) {
        self.with_log(|log| log.writer.flush());
    }
}

impl Port for Captured {
    fn send(&self, to: &Address, mad: &[u8], reply_within: Duration) -> Result<()> {
        self.port.send(to, mad, reply_within)?;
        self.record(Direction::Sent, to, mad);
        Ok(())
    }

    fn receive(&self, buffer: &mut [u8], wait: Duration) -> Result<Received> {
        let received = self.port.receive(buffer, wait)?;
        match received {
            Received::Mad { from, len } => self.record(Direction::Received, &from, &buffer[..len]),
            Received::Nothing => self.with_log(|log| log.writer.flush()),
            Received::Expired { .. } | Received::TooLarge { .. } => {}
        }
        Ok(received)
    }

    rsm_plugin::delegate!(port: attributes, pkeys, bind, bind_beside, unbind, set_is_sm);
    rsm_plugin::delegate!(port: wake, read_device, write_device);
}
