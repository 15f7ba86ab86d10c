//! The host's ports, and which kernel device serves each queue pair of one.

use rsm_plugin::{LinkLayer, PortAttributes};
use rsm_wire::{Capabilities, Guid, PortState};

use crate::library::Library;

/// One port. Multi-plane adapters put QP0 on a device of its own, with one port for each plane. Those
/// share the GUID of the port that has QP1, and that one says that no manager may run on it.
pub(crate) struct LocalPort {
    pub(crate) main: PortAttributes,
    pub(crate) separate_qp0: Option<PortAttributes>,
}

impl LocalPort {
    pub(crate) fn qp0(&self) -> &PortAttributes {
        self.separate_qp0.as_ref().unwrap_or(&self.main)
    }

    /// The two devices as one port.
    pub(crate) fn attributes(&self, library: &Library) -> PortAttributes {
        let mut port = self.main.clone();
        port.capability_mask = self.qp0().capability_mask;
        if port.link_layer == LinkLayer::InfiniBand {
            port.issm_path = library.issm_path(self.qp0()).unwrap_or_default();
        }
        port
    }
}

pub(crate) fn list(library: &Library) -> Vec<LocalPort> {
    let mut ports = Vec::new();
    for adapter in library.adapter_names() {
        match library.ports(&adapter) {
            Ok(found) => ports.extend(found),
            // The name that libibumad invents on a host with no adapter.
            Err(_) if adapter == "mthca0" => {}
            Err(cause) => log::warn!("cannot read the adapter {adapter}: {cause}"),
        }
    }
    let mut ports = pair(&ports);
    for (index, adapter) in (0..).zip(ports.chunk_by_mut(|a, b| a.main.adapter == b.main.adapter)) {
        adapter
            .iter_mut()
            .for_each(|port| port.main.adapter_index = index);
    }
    ports
}

fn pair(ports: &[PortAttributes]) -> Vec<LocalPort> {
    let is_plane = |port| ports.iter().any(|main| serves_qp0_of(port, main));
    let whole = |main: &PortAttributes| {
        let planes = ports.iter().filter(|port| serves_qp0_of(port, main));
        // The first hop of a directed route is the port's number, so the same number is best.
        let best =
            planes.min_by_key(|port| (port.state <= PortState::DOWN, port.number != main.number));
        LocalPort {
            main: main.clone(),
            separate_qp0: best.cloned(),
        }
    };
    ports
        .iter()
        .filter(|port| !is_plane(port))
        .map(whole)
        .collect()
}

fn serves_qp0_of(port: &PortAttributes, main: &PortAttributes) -> bool {
    let has_qp0 =
        |port: &PortAttributes| port.capability_mask & Capabilities::SM_DISABLED.bits() == 0;
    port.port_guid == main.port_guid
        && port.port_guid != Guid(0)
        && [port.link_layer, main.link_layer] == [LinkLayer::InfiniBand; 2]
        && has_qp0(port)
        && !has_qp0(main)
}
