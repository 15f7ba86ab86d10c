//! What Sets bring about, in words, for a replay with `RUST_LOG=debug`.

use rsm_topology::End;
use rsm_vendor_sim::Change;
use rsm_wire::Lid;

use crate::World;

impl World {
    /// Says which LIDs take each turn of a loop.
    pub(super) fn narrate_loop(&self, links: &[End]) {
        let nodes = self.sim.fabric().nodes();
        let sends = |link: End, lid: Lid| match lid.is_multicast() {
            true => nodes[link.node]
                .multicast_ports(lid)
                .any(|it| it == link.port),
            false => nodes[link.node].route(lid) == Some(link.port),
        };
        for (&held, &next) in links.iter().zip(links.iter().cycle().skip(1)) {
            let unicast = (1..nodes[held.node].unicast_table().len() as u16).map(Lid);
            let lids = unicast.chain(self.waits.mlids.iter().copied());
            let lids = Vec::from_iter(
                lids.filter(|&lid| sends(held, lid) && sends(next, lid))
                    .map(|lid| lid.0),
            );
            log::debug!(
                "{} waits for {} with {lids:?}",
                self.name(held),
                self.name(next)
            );
        }
    }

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
