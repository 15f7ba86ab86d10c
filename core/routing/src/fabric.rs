//! What routing asks of a fabric: its LIDs, its cables and its islands.

use rsm_plugin::{Fabric, Peer};
use rsm_wire::{Guid, Lid};

use crate::Error;

/// LIDs in one block of a forwarding table.
pub const BLOCK: usize = 64;

/// A switch's output port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Exit {
    /// An index into [`Fabric::switches`].
    pub switch: usize,
    pub port: u8,
}

/// One LID and where it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Target {
    pub(crate) lid: u16,
    /// Its distance from the port's base LID.
    pub(crate) offset: u8,
    pub(crate) guid: Guid,
    pub(crate) switch: usize,
    /// 0 for the switch itself.
    pub(crate) port: u8,
    /// Whether it is a host's, and counts in the balance.
    pub(crate) is_weighty: bool,
}

impl Target {
    pub(crate) fn is_host(&self) -> bool {
        self.port != 0
    }
}

impl Exit {
    /// Names the cable that leaves here, at both ends.
    pub fn describe(self, fabric: &Fabric) -> String {
        let near = &fabric.switches[self.switch];
        let far = match near.peer(self.port) {
            Peer::Switch { index, port, .. } => format!("{} port {port}", fabric.switches[index]),
            Peer::Host { guid, .. } => format!("host port {guid}"),
            _ => "nothing".to_owned(),
        };
        format!("{near} port {} -> {far}", self.port)
    }

    /// The other end, if that is a switch.
    pub(crate) fn far_end(self, fabric: &Fabric) -> Option<Self> {
        match fabric.switches[self.switch].peer(self.port) {
            Peer::Switch { index, port, .. } => Some(Self {
                switch: index,
                port,
            }),
            _ => None,
        }
    }
}

/// Every LID in rising order, once the fabric is seen to be consistent.
pub(crate) fn targets(fabric: &Fabric) -> Result<Vec<Target>, Error> {
    check_cables(fabric).map_err(Error::Fabric)?;
    let mut targets = Vec::new();
    for (switch, owner) in fabric.switches.iter().enumerate() {
        for (port, peer) in owner.peers() {
            let (guid, lid, lmc) = match peer {
                _ if port == 0 => (owner.guid, owner.lid, owner.lmc),
                Peer::Host { guid, lid, lmc, .. } => (guid, lid, lmc),
                _ => continue,
            };
            if lid.0 == 0 {
                continue;
            }
            if lmc > 7 || !Lid(lid.0.saturating_add((1 << lmc) - 1)).is_unicast() {
                return Err(Error::Fabric(format!(
                    "port {guid} has LID {lid} with LMC {lmc}, which is no unicast range"
                )));
            }
            targets.extend((0..1u8 << lmc).map(|offset| Target {
                lid: lid.0 + u16::from(offset),
                offset,
                guid,
                switch,
                port,
                is_weighty: port != 0 && !owner.weightless_ports.contains(&port),
            }));
        }
    }
    targets.sort_by_key(|target| target.lid);
    match targets.windows(2).find(|pair| pair[0].lid == pair[1].lid) {
        Some([a, b]) => Err(Error::Fabric(format!(
            "ports {} and {} both have LID {}",
            a.guid, b.guid, a.lid
        ))),
        _ => Ok(targets),
    }
}

fn check_cables(fabric: &Fabric) -> Result<(), String> {
    for (at, switch) in fabric.switches.iter().enumerate() {
        if at > 0 && fabric.switches[at - 1].guid >= switch.guid {
            return Err(format!("{switch} is doubled or out of GUID order"));
        }
        if switch.ports.len() > 255 || switch.ports.first() != Some(&Peer::None) {
            return Err(format!(
                "{switch} needs a port 0 with no cable, and at most 254 other ports"
            ));
        }
        for (number, peer) in switch.peers() {
            let Peer::Switch { index, port, .. } = peer else {
                continue;
            };
            match fabric.switches.get(index).map(|far| far.peer(port)) {
                Some(Peer::Switch { index, port, .. }) if (index, port) == (at, number) => {}
                _ => return Err(format!("the cable at {switch} port {number} has one end")),
            }
        }
    }
    Ok(())
}

/// For each switch, the lowest index among the switches that cables join it to.
pub(crate) fn islands(fabric: &Fabric) -> Vec<usize> {
    let mut island = vec![usize::MAX; fabric.switches.len()];
    for start in 0..island.len() {
        if island[start] != usize::MAX {
            continue;
        }
        let mut pending = vec![start];
        while let Some(at) = pending.pop() {
            island[at] = island[at].min(start);
            for peer in &fabric.switches[at].ports {
                if let Peer::Switch { index, .. } = *peer
                    && island[index] == usize::MAX
                {
                    island[index] = start;
                    pending.push(index);
                }
            }
        }
    }
    island
}

/// The length of a table that holds all of `targets`, which are in LID order.
pub(crate) fn table_length(targets: &[Target]) -> usize {
    let top = targets.last().map_or(0, |target| usize::from(target.lid));
    (top / BLOCK + 1) * BLOCK
}

pub(crate) fn has_frozen(fabric: &Fabric) -> bool {
    fabric.switches.iter().any(|switch| switch.is_frozen)
}
