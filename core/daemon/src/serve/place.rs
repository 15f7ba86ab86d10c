//! Where control sockets are, and who may use them.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io, process};

use rsm_wire::Guid;
use rustix::fs::Mode;
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

/// How long a manager may be silent before it counts as frozen.
pub const PATIENCE: Duration = Duration::from_secs(4);

/// Every wait on the stream fails with `WouldBlock` after [`PATIENCE`], and so does this one when
/// a frozen manager's queue is full.
pub fn connect(path: &Path) -> io::Result<UnixStream> {
    let stream = UnixStream::from(socket()?);
    stream.set_write_timeout(Some(PATIENCE))?;
    stream.set_read_timeout(Some(PATIENCE))?;
    net::connect(&stream, &SocketAddrUnix::new(path)?)?;
    Ok(stream)
}

fn socket() -> rustix::io::Result<std::os::fd::OwnedFd> {
    net::socket_with(
        AddressFamily::UNIX,
        SocketType::STREAM,
        SocketFlags::CLOEXEC,
        None,
    )
}

/// The folder of default sockets.
pub fn folder() -> PathBuf {
    let of_user = env::var_os("XDG_RUNTIME_DIR").filter(|_| !rustix::process::geteuid().is_root());
    env::var_os("RSM_RUNTIME_DIR").map_or_else(
        || Path::new(&of_user.unwrap_or("/run".into())).join("rsm"),
        PathBuf::from,
    )
}

/// The default sockets on which a manager listens now.
pub fn live_defaults() -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder())? {
        let path = entry?.path();
        let is_default = path.extension().is_some_and(|end| end == "control");
        let is_frozen = |error: io::Error| error.kind() == io::ErrorKind::WouldBlock;
        if is_default && connect(&path).map_or_else(is_frozen, |_| true) {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

/// Clears away the sockets of killed managers, whose names no later process would use again.
fn remove_dead(prefix: &str) -> io::Result<()> {
    for entry in fs::read_dir(folder())?.flatten() {
        let is_refused = || {
            connect(&entry.path())
                .is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
        };
        if entry.file_name().to_string_lossy().starts_with(prefix)
            && entry.file_type().is_ok_and(|kind| kind.is_socket())
            && is_refused()
        {
            let _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}

/// A socket's file, which is removed when this is dropped.
pub struct SocketFile(PathBuf);

impl SocketFile {
    /// Listens on a socket named for the port, and for the process too if that name is taken.
    pub fn bind_default(port: Guid) -> io::Result<(Self, UnixListener)> {
        let folder = folder();
        let bind = |name: String| Self::bind(&folder.join(name + ".control"));
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)
            .and_then(|()| remove_dead(&format!("{port}-")))
            .and_then(|()| match bind(port.to_string()) {
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => {
                    bind(format!("{port}-{}", process::id()))
                }
                bound => bound,
            })
            .map_err(|error| io::Error::other(format!("{}: {error}", folder.display())))
    }

    /// Listens at `path`, in place of a dead manager's socket but of nothing else.
    pub fn bind(path: &Path) -> io::Result<(Self, UnixListener)> {
        if let Ok(found) = fs::symlink_metadata(path) {
            if !found.file_type().is_socket() {
                return Err(io::Error::other("a file that is no socket is in its place"));
            }
            match connect(path) {
                Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
                    fs::remove_file(path)?;
                }
                Err(error) => return Err(error),
                Ok(_) => {
                    let cause = "another program listens on it";
                    return Err(io::Error::new(io::ErrorKind::AddrInUse, cause));
                }
            }
        }
        let socket = socket()?;
        // The file takes the socket's mode, so there is no moment at which others can connect.
        rustix::fs::fchmod(&socket, Mode::RUSR | Mode::WUSR)?;
        net::bind(&socket, &SocketAddrUnix::new(path)?)?;
        let file = Self(path.to_owned());
        net::listen(&socket, 128)?;
        Ok((file, socket.into()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
