//! A host's other ports, which one manager does not serve if they are on other subnets.

use rsm_engine::PortAttributes;
use rsm_wire::{Capabilities, PortState, Printable};

use crate::args::attach::Attachment;
use crate::args::port_menu::{has, obstacle};

/// Names each port that still waits for a manager now that the chosen port's subnet is up. A
/// second port on that subnet is Active by then.
pub(super) fn warn_of_unmanaged(attachment: &Attachment) {
    let ports = attachment.ports().unwrap_or_default();
    let is_chosen = |port: &PortAttributes| port.port_guid == attachment.port.port_guid;
    if !ports
        .iter()
        .any(|port| is_chosen(port) && port.state == PortState::ACTIVE)
    {
        return;
    }
    let waits = |port: &&PortAttributes| {
        port.state == PortState::INIT && obstacle(port).is_none() && !has(port, Capabilities::IS_SM)
    };
    for port in ports.iter().filter(waits) {
        log::warn!(
            "{} port {} ({}) has a link but no subnet manager, and this one serves only its own subnet; \
             use rsm.target to serve every port, or start another with -g {2} and its own OSM_CACHE_DIR",
            Printable(&port.adapter),
            port.number,
            port.port_guid,
        );
    }
}
