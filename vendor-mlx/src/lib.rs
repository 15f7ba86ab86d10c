//! The transport over Mellanox's legacy VAPI and IB_MGT libraries, which it opens at run time.
//!
//! VAPI lists ports and sets IsSM; IB_MGT carries single packets; RMPP runs here. The one option,
//! `directory`, names the libraries' folder. This has been run against a stand-in only, never against
//! the real libraries.

mod ib_mgt;
mod intake;
mod library;
mod port;
pub mod rmpp;
mod vapi;

use std::sync::Arc;

use rsm_plugin::{Error, ErrorKind, Options, Plugin, PortAttributes, Result, Transport};

use library::{Folder, warn_of};
pub use port::MlxPort;
use vapi::{Hca, Vapi, name_of};

/// The transport `mlx`.
pub static PLUGIN: Plugin = Plugin::transport::<Mlx>(
    c"mlx",
    c"InfiniBand ports through Mellanox's legacy VAPI and IB_MGT",
);

/// The host's InfiniBand ports, through VAPI.
pub struct Mlx {
    folder: Folder,
    vapi: Arc<Vapi>,
}

type Adapter = (Hca, Vec<PortAttributes>);

impl Mlx {
    /// Each adapter that answers, with its ports, and the failures of the rest.
    fn survey(&self) -> Result<(Vec<Adapter>, Vec<Error>)> {
        let (mut adapters, mut failures) = (Vec::new(), Vec::new());
        for (index, id) in (0..).zip(self.vapi.adapter_ids()?) {
            match Hca::open(&self.vapi, id, index)
                .and_then(|hca| hca.ports().map(|ports| (hca, ports)))
            {
                Ok(adapter) => adapters.push(adapter),
                Err(error) => failures.push(error.context(name_of(&id))),
            }
        }
        Ok((adapters, failures))
    }
}

impl Transport for Mlx {
    type Port = MlxPort;

    fn new(options: &Options) -> Result<Self> {
        let folder = Folder::new(options.get("directory"));
        Ok(Self {
            vapi: Arc::new(Vapi::load(&folder)?),
            folder,
        })
    }

    /// An adapter that fails is left out with a warning, unless no other is left.
    fn ports(&self) -> Result<Vec<PortAttributes>> {
        let (adapters, mut failures) = self.survey()?;
        let fatal = failures.pop_if(|_| adapters.is_empty());
        failures.into_iter().map(Err).for_each(warn_of);
        fatal.map_or(
            Ok(adapters.into_iter().flat_map(|(_, ports)| ports).collect()),
            Err,
        )
    }

    /// Finds the adapter and the port's number by the port's GUID.
    fn open(&self, wanted: &PortAttributes) -> Result<MlxPort> {
        let (adapters, mut failures) = self.survey()?;
        for (hca, ports) in adapters {
            if let Some(port) = ports.iter().find(|port| port.port_guid == wanted.port_guid) {
                let name = format!("{} port {}", port.adapter, port.number);
                return MlxPort::open(&self.folder, hca, port.number)
                    .map_err(|error| error.context(name));
            }
        }
        let message = format!(
            "no adapter has the port {}; see `rsm ports`",
            wanted.port_guid
        );
        Err(failures
            .pop()
            .unwrap_or(Error::new(ErrorKind::NotFound, message)))
    }
}
