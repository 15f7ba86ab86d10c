//! The flags that choose a transport, shared by every command that opens a port.

use std::fs::{File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::anyhow;
use rsm_engine::{
    ErrorKind, Options, Port, PortAttributes, PortChoice, Purpose, Registry, TransportPlugin,
    capture, choose_port,
};
use rsm_vendor_sim::socket::Console;

use crate::args::plugins::PluginArgs;

#[derive(clap::Args)]
#[command(next_help_heading = "Transport")]
pub(crate) struct TransportArgs {
    /// Use a simulated fabric: an ibnetdiscover dump, an ibsim net file, or a spec such as ft2:8
    #[arg(long, value_name = "FABRIC", group = "way", group = "simulator")]
    sim: Option<String>,
    /// Use the fabric that `rsm sim` serves on this socket
    #[arg(long, value_name = "PATH", group = "way", group = "simulator")]
    socket: Option<String>,
    /// The simulated node to sit on [default: the first adapter]
    #[arg(long, value_name = "NAME", requires = "simulator")]
    node: Option<String>,
    /// umad, mlx, or a transport that a plugin adds [default: umad]
    #[arg(long, value_name = "NAME", group = "way")]
    transport: Option<String>,
    #[command(flatten)]
    plugins: PluginArgs,
    #[arg(skip)]
    config: rsm_config::Config,
}

#[derive(clap::Args)]
pub(crate) struct AttachArgs {
    #[command(flatten)]
    transport: TransportArgs,
    /// Write every MAD to this file, for Wireshark or `rsm decode`
    #[arg(long, value_name = "FILE", help_heading = "Transport")]
    capture: Option<PathBuf>,
}

/// A transport that has started, and the port that was chosen on it.
pub(crate) struct Attachment {
    pub(crate) registry: Registry,
    pub(crate) port: PortAttributes,
    transport: TransportPlugin,
    capture: Option<PathBuf>,
}

/// The way to give commands to the simulated fabric behind a transport.
pub(crate) enum SimulatorAccess {
    InProcess,
    Served(PathBuf),
}

impl SimulatorAccess {
    pub(crate) fn run(&self, line: &str) -> Result<String, String> {
        match self {
            Self::InProcess => rsm_vendor_sim::command_newest(line),
            Self::Served(socket) => Console::open(socket)
                .and_then(|console| console.run(line))
                .map_err(|error| error.to_string()),
        }
    }
}

impl TransportArgs {
    fn name(&self) -> &str {
        match (&self.sim, &self.socket) {
            (Some(_), _) => "sim",
            (_, Some(_)) => "socket",
            _ => self.transport.as_deref().unwrap_or("umad"),
        }
    }

    fn is_simulated(&self) -> bool {
        matches!(self.name(), "sim" | "socket")
    }

    /// Loads the plugins, starts the transport, and lists its ports.
    pub(crate) fn start(&self) -> anyhow::Result<(Registry, TransportPlugin, Vec<PortAttributes>)> {
        let (registry, warnings) = self.plugins.registry_with(&self.config)?;
        warnings.iter().for_each(|warning| log::warn!("{warning}"));
        let given = [
            ("fabric", &self.sim),
            ("path", &self.socket),
            ("node", &self.node),
        ];
        let options: Options = given
            .into_iter()
            .filter_map(|(key, value)| Some((key, value.as_ref()?)))
            .collect();
        let explain = |error| self.explain(error, ErrorKind::Unavailable);
        let transport = registry.transport(self.name(), &options).map_err(explain)?;
        let ports = transport.ports().map_err(explain)?;
        Ok((registry, transport, ports))
    }

    /// Suggests the simulator after an error of the kind that means "no hardware here".
    pub(crate) fn explain(
        &self,
        error: rsm_engine::Error,
        no_hardware: ErrorKind,
    ) -> anyhow::Error {
        if error.kind() == no_hardware && !self.is_simulated() {
            anyhow!("{error}\nTo try rsm without hardware, run `rsm --sim ft2:8 --once`.")
        } else {
            error.into()
        }
    }
}

impl AttachArgs {
    /// Adds the plugins and their options that a config file names.
    pub(crate) fn configure(&mut self, config: &rsm_config::Config) {
        self.transport.config = config.clone();
    }

    pub(crate) fn transport_name(&self) -> &str {
        self.transport.name()
    }

    /// Whether the host's own files are none of this fabric's business.
    pub(crate) fn is_simulated(&self) -> bool {
        self.transport.is_simulated()
    }

    pub(crate) fn simulator(&self) -> Option<SimulatorAccess> {
        let served = self.transport.socket.as_ref();
        let served = served.map(|socket| SimulatorAccess::Served(socket.into()));
        served.or(self.is_private().then_some(SimulatorAccess::InProcess))
    }

    /// Whether the fabric exists in this process alone.
    pub(crate) fn is_private(&self) -> bool {
        self.transport_name() == "sim"
    }

    /// Starts the transport, and picks the port that `choose` asks for.
    pub(crate) fn attach(
        &self,
        purpose: Purpose,
        choose: impl FnOnce(&[PortAttributes]) -> anyhow::Result<PortChoice>,
    ) -> anyhow::Result<Attachment> {
        let (registry, transport, ports) = self.transport.start()?;
        let choice = if ports.is_empty() {
            PortChoice::First
        } else {
            choose(&ports)?
        };
        let port = choose_port(&ports, &choice, purpose).map_err(|error| match choice {
            PortChoice::First => self.transport.explain(error, ErrorKind::NotFound),
            _ => error.into(),
        })?;
        Ok(Attachment {
            registry,
            port: port.clone(),
            transport,
            capture: self.capture.clone(),
        })
    }
}

impl Attachment {
    /// The transport's ports as they are now.
    pub(crate) fn ports(&self) -> rsm_engine::Result<Vec<PortAttributes>> {
        self.transport.ports()
    }

    /// Opens the port at each call. It is found by its GUID, since a driver that was loaded again
    /// may name it otherwise. Captures after the first go to FILE.1, FILE.2 and so on.
    pub(crate) fn opener(
        &self,
    ) -> impl FnMut() -> rsm_engine::Result<Arc<dyn Port>> + Send + use<> {
        let (transport, file) = (self.transport.clone(), self.capture.clone());
        let (choice, mut opened) = (PortChoice::Guid(self.port.port_guid), 0_u32);
        let mut _lock = None;
        move || {
            let port = transport.open_chosen(&choice, Purpose::Other)?;
            if let Some(file) = file.as_ref().filter(|_| opened == 0) {
                _lock = lock_capture(file)?;
            }
            let port = match &file {
                None => port,
                Some(file) if opened == 0 => capture(port, file)?,
                Some(file) => capture(port, &file.with_added_extension(opened.to_string()))?,
            };
            opened += 1;
            Ok(port)
        }
    }
}

/// Keeps a second start from emptying the file. If it cannot be opened, [`capture`] says why.
fn lock_capture(path: &Path) -> rsm_engine::Result<Option<File>> {
    let is_a_stream = path.exists() && !path.is_file();
    let open = || {
        File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(path)
            .ok()
    };
    let file = (!is_a_stream).then(open).flatten();
    match file.as_ref().map(File::try_lock) {
        Some(Err(TryLockError::WouldBlock)) => Err(rsm_engine::Error::new(
            ErrorKind::Busy,
            format!(
                "another rsm is writing the capture {}; stop it, or name another file",
                path.display()
            ),
        )),
        _ => Ok(file),
    }
}
