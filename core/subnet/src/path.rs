//! Routes, traced through the tables that the switches confirmed.

use rsm_wire::{DirectedPath, Lid, Mtu, Rate, SlToVl};

use crate::{PortId, Subnet};

/// One cable on a route.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hop {
    pub from: PortId,
    pub to: PortId,
}

/// What a whole route can carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Path {
    pub hops: u8,
    pub mtu: Mtu,
    pub rate: Rate,
    /// The SL that routing needs, where it uses several lanes.
    pub service_level: Option<u8>,
    /// Bit n is set unless a port on the way drops SL n.
    pub usable_levels: u16,
}

impl Subnet {
    /// The cables from the end port `source` to `destination`; `None` if packets would not arrive.
    pub fn route(&self, source: PortId, destination: Lid) -> Option<Vec<Hop>> {
        let mut hops = Vec::new();
        self.walk(source, destination, |hop| hops.push(hop))?;
        Some(hops)
    }

    /// The limits of that route. It allocates nothing.
    pub fn path(&self, source: PortId, destination: Lid) -> Option<Path> {
        let nodes = self.nodes();
        let mut mbps = u32::MAX;
        let mut path = Path {
            hops: 0,
            mtu: Mtu::B4096,
            rate: Rate::default(),
            service_level: None,
            usable_levels: u16::MAX,
        };
        let mut cross = |id: PortId, is_link: bool| {
            let node = &nodes[id.node];
            let Some(port) = node.port(id.number) else {
                return;
            };
            if port.info.mtu_cap().bytes().is_some() {
                path.mtu = path.mtu.min(port.info.mtu_cap());
            }
            // A switch's port 0 is no link, so it limits the rate only of a path to itself.
            if is_link && let Some(speed) = node.speed(id.number) {
                mbps = mbps.min(port.info.width_active().lanes() * speed.mbps());
            }
        };
        let (mut hops, mut usable_levels, mut first_switch) =
            (0, u16::MAX, nodes.get(source.node)?.switch.as_ref());
        let target = self.walk(source, destination, |hop| {
            hops += 1;
            cross(hop.from, true);
            cross(hop.to, true);
            first_switch = first_switch.or(nodes[hop.to.node].switch.as_ref());
            if let Some(map) = self.port(hop.from).and_then(|port| port.sl_to_vl) {
                usable_levels &= (0..16).fold(0, |mask, sl| {
                    mask | u16::from(map.lane(sl) != SlToVl::DROP) << sl
                });
            }
        })?;
        cross(source, hops == 0);
        cross(target, false);
        let service_level = first_switch.and_then(|switch| {
            switch
                .service_levels
                .as_ref()?
                .get(usize::from(destination.0))
                .copied()
        });
        Some(Path {
            hops,
            rate: Rate::at_most(mbps),
            service_level,
            usable_levels,
            ..path
        })
    }

    /// Calls `visit` for each cable, and returns the end port reached.
    fn walk(&self, source: PortId, destination: Lid, mut visit: impl FnMut(Hop)) -> Option<PortId> {
        let target = self.port_by_lid(destination)?;
        let mut at = source;
        for hops in 0..=DirectedPath::MAX_HOPS + 1 {
            if at == target {
                return Some(target);
            }
            let node = self.nodes().get(at.node)?;
            let from = match &node.switch {
                Some(switch) => at.node.port(switch.output_port(destination)?),
                None if hops == 0 => at,
                None => return None,
            };
            if from == target {
                return Some(target);
            }
            at = node
                .port(from.number)
                .filter(|port| port.is_active())?
                .peer?;
            self.port(at)?;
            visit(Hop { from, to: at });
        }
        None
    }
}
