//! What `rsm ctl trace` prints.

use std::fmt;

use anyhow::Context;
use rsm_config::Policy;
use rsm_subnet::{Hop, PortId, Subnet};
use rsm_wire::{Lid, Printable};
use serde::Serialize;

use super::{LiveFabric, Place};

#[derive(Serialize)]
pub(crate) struct Trace {
    from: Place,
    from_lid: u16,
    to: Place,
    to_lid: u16,
    mtu: Option<u32>,
    mbps: u32,
    hops: Vec<Cable>,
}

#[derive(Serialize)]
struct Cable {
    from: Place,
    to: Place,
    /// Width and speed, such as `4xEDR`.
    link: String,
}

impl Trace {
    pub(crate) fn new(
        subnet: &Subnet,
        policy: &Policy,
        from: &str,
        to: &str,
    ) -> anyhow::Result<Self> {
        let fabric = LiveFabric::new(subnet, policy);
        let nodes = subnet.nodes();
        let place = |id: PortId| {
            let node = &nodes[id.node];
            let name = policy.node_names.get(&node.guid());
            Place {
                name: name.map_or_else(
                    || node.description.to_string(),
                    |name| Printable(name).to_string(),
                ),
                node_guid: node.guid().to_string(),
                port: id.number,
            }
        };
        let find = |name: &str| -> anyhow::Result<(PortId, Lid)> {
            // A node's name goes before a LID that is spelled alike.
            let lid = match (fabric.topology.find_end(name), name.parse()) {
                (Ok(end), _) => subnet.lid_of(fabric.port_id(end)),
                (Err(_), Ok(number)) => Some(Lid(number)),
                (Err(error), Err(_)) => return Err(error.into()),
            };
            lid.and_then(|lid| Some((subnet.port_by_lid(lid)?, lid)))
                .with_context(|| format!("\"{}\" is no port with a LID", Printable(name)))
        };
        let ((source, from_lid), (target, to_lid)) = (find(from)?, find(to)?);
        let (hops, path) = subnet
            .route(source, to_lid)
            .zip(subnet.path(source, to_lid))
            .with_context(|| {
                let (from, to) = (place(source), place(target));
                format!("no route leads from {from} to {to}; `rsm status` shows what is wrong")
            })?;
        let cable = |Hop { from, to }| {
            let width = nodes.port(from).map(|port| port.info.width_active());
            let speed = nodes[from.node].speed(from.number);
            Cable {
                from: place(from),
                to: place(to),
                link: format!("{}{}", width.unwrap_or_default(), speed.unwrap_or_default()),
            }
        };
        Ok(Self {
            from: place(source),
            from_lid: from_lid.0,
            to: place(target),
            to_lid: to_lid.0,
            mtu: path.mtu.bytes(),
            mbps: path.rate.mbps(),
            hops: hops.into_iter().map(cable).collect(),
        })
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "From \"{}\" (LID {}) to \"{}\" (LID {}): hops {}, {} Gb/s, MTU {}",
            self.from.name,
            self.from_lid,
            self.to.name,
            self.to_lid,
            self.hops.len(),
            f64::from(self.mbps) / 1000.0,
            self.mtu.unwrap_or_default(),
        )?;
        for Cable { from, to, link } in &self.hops {
            writeln!(f, "  {from} -> {to}, {link}")?;
        }
        Ok(())
    }
}
