use std::{fmt, io};

/// The result of a call into or out of a plugin.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What sort of failure an [`Error`] is, for callers that act on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// None of the other kinds.
    Other,
    /// An argument, an option or a MAD is not valid.
    Invalid,
    /// No such adapter, port, plugin or P_Key.
    NotFound,
    /// A library, driver or server that is needed is missing.
    Unavailable,
    /// Somebody else holds it: a class and method, IsSM, or a transaction ID.
    Busy,
    /// The caller lacks the privilege.
    Denied,
    /// The plugin or the device cannot do this.
    Unsupported,
    /// The device did not answer in time.
    TimedOut,
    /// The port is gone for good, and must be opened again.
    Closed,
    /// The plugin panicked. The host does not call it again.
    Panicked,
}

/// A failure: its kind, and a message that names the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    /// An error of the given kind.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
        }
    }

    /// An error of kind [`ErrorKind::Other`].
    pub fn other(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Other, message)
    }

    /// An error of kind [`ErrorKind::Invalid`].
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// What sort of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The cause, for a person to read.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The same error, with `what` and a colon put before its message.
    #[must_use]
    pub fn context(self, what: impl fmt::Display) -> Self {
        Self::new(self.kind, format!("{what}: {}", self.message))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind as Io;
        let kind = match error.kind() {
            Io::InvalidInput | Io::InvalidData => ErrorKind::Invalid,
            Io::NotFound => ErrorKind::NotFound,
            Io::ConnectionRefused => ErrorKind::Unavailable,
            Io::WouldBlock | Io::ResourceBusy | Io::AddrInUse => ErrorKind::Busy,
            Io::PermissionDenied => ErrorKind::Denied,
            Io::Unsupported => ErrorKind::Unsupported,
            Io::TimedOut => ErrorKind::TimedOut,
            Io::BrokenPipe | Io::ConnectionReset | Io::UnexpectedEof => ErrorKind::Closed,
            _ => ErrorKind::Other,
        };
        Self::new(kind, error.to_string())
    }
}
