//! What Sets bring about, in words, for a replay with `RUST_LOG=debug`.

use rsm_topology::End;
use rsm_vendor_sim::Change;
use rsm_wire::Lid;

use crate::World;

impl World {
    pub(super) fn narrate(&self, writer: Option<usize>, node: usize, change: &Change) {
        if !log::log_enabled!(log::Level::Debug) {
            return;
        }
        let fabric = self.sim.fabric();
        let (device, name) = (&fabric.nodes()[node], &fabric.topology().nodes[node].name);
        let port = |port: Option<u8>| port.map_or("-".into(), |port| port.to_string());
        let route =
            |&(lid, old): &(Lid, _)| format!("{lid}:{}>{}", port(old), port(device.route(lid)));
        let mask =
            |&mlid: &Lid| format!("{mlid}:{:?}", Vec::from_iter(device.multicast_ports(mlid)));
        let link = |end: End| {
            let far = fabric.peer(end).map(|far| self.name(far));
            let lid = self.lid(fabric.owner(end));
            format!(
                "{} (LID {lid}) to {}",
                self.name(end),
                far.unwrap_or_default()
            )
        };
        let text = match change {
            Change::Routes { moved, .. } => {
                format!(
                    "{name} routes {}",
                    Vec::from_iter(moved.iter().map(route)).join(" ")
                )
            }
            Change::Masks(mlids) => {
                format!(
                    "{name} copies {}",
                    Vec::from_iter(mlids.iter().map(mask)).join(" ")
                )
            }
            Change::Activated(end) | Change::SawData(end) => format!("{} is Active", link(*end)),
            Change::Set { is_late: true, .. } => format!("{name} takes a late Set"),
            _ => return,
        };
        match writer {
            Some(writer) => log::debug!("by m{writer}: {text}"),
            None => log::debug!("{text}"),
        }
    }
}
