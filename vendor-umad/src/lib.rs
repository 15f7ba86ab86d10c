//! The transport over Linux's libibumad, which it opens at run time.
//!
//! The kernel matches replies, runs RMPP and expires requests. The one option, `library`, names
//! another file than `libibumad.so.3`.

mod device;
mod envelope;
mod library;
mod local;
mod port;
mod reader;

use std::sync::Arc;

use rsm_plugin::{Error, ErrorKind, LinkLayer, Options, Plugin, PortAttributes, Result, Transport};
use rsm_wire::Printable;

use library::Library;
pub use port::UmadPort;

/// The transport `umad`.
pub static PLUGIN: Plugin =
    Plugin::transport::<Umad>(c"umad", c"InfiniBand ports through Linux's libibumad");

/// The host's InfiniBand ports, through libibumad.
pub struct Umad {
    library: Arc<Library>,
}

impl Transport for Umad {
    type Port = UmadPort;

    fn new(options: &Options) -> Result<Self> {
        let library = Library::open(options.get("library"))?;
        Ok(Self {
            library: Arc::new(library),
        })
    }

    fn ports(&self) -> Result<Vec<PortAttributes>> {
        let ports = local::list(&self.library);
        Ok(ports
            .iter()
            .map(|port| port.attributes(&self.library))
            .collect())
    }

    fn open(&self, wanted: &PortAttributes) -> Result<UmadPort> {
        let name = format!("{} port {}", Printable(&wanted.adapter), wanted.number);
        let port = local::list(&self.library)
            .into_iter()
            .find(|port| port.main.adapter == wanted.adapter && port.main.number == wanted.number)
            .ok_or_else(|| {
                Error::new(
                    ErrorKind::NotFound,
                    format!("there is no {name}; see `rsm ports`"),
                )
            })?;
        if port.main.link_layer != LinkLayer::InfiniBand {
            let message = format!("{name} is not an InfiniBand port; see `rsm ports`");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        UmadPort::open(&self.library, &port)
    }
}
