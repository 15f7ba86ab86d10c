//! What routing knows of a fabric: switches, cables and LIDs.

use std::fmt;

use rsm_wire::{Guid, Lid, Printable, Rate};

use crate::Error;

/// LIDs in one block of a forwarding table.
pub const BLOCK: usize = 64;

/// The switches and what is cabled to them. Hosts that are back to back need no routes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fabric {
    /// In GUID order.
    pub switches: Vec<Switch>,
    /// Every switch must reach this LID. 0 if there is none.
    pub manager: Lid,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Switch {
    pub guid: Guid,
    pub name: String,
    /// 0 if the switch has none; it still forwards.
    pub lid: Lid,
    pub lmc: u8,
    /// By port number, so the first is port 0 and is `Peer::None`.
    pub ports: Vec<Peer>,
}

/// The far end of a switch port's cable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Peer {
    #[default]
    None,
    /// A port of `Fabric::switches[index]`, which must point back.
    Switch { index: usize, port: u8, rate: Rate },
    /// A port of an adapter or router. With LID 0 it needs no route.
    Host {
        guid: Guid,
        lid: Lid,
        lmc: u8,
        rate: Rate,
    },
}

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
}

impl Target {
    pub(crate) fn is_host(&self) -> bool {
        self.port != 0
    }
}

impl Switch {
    pub(crate) fn peer(&self, port: u8) -> Peer {
        let peer = self.ports.get(usize::from(port));
        peer.copied().unwrap_or_default()
    }

    pub(crate) fn peers(&self) -> impl Iterator<Item = (u8, Peer)> + '_ {
        (0..=u8::MAX).zip(self.ports.iter().copied())
    }

    /// How many hosts with a LID are cabled here.
    pub fn hosts(&self) -> u32 {
        let addressed = |peer: &&Peer| matches!(peer, Peer::Host { lid, .. } if lid.0 != 0);
        self.ports.iter().filter(addressed).count() as u32
    }
}

impl fmt::Display for Switch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\" ({})", Printable(&self.name), self.guid)
    }
}

impl Fabric {
    /// The index of the switch with this GUID.
    pub fn find(&self, guid: Guid) -> Option<usize> {
        let found = self.switches.binary_search_by_key(&guid, |each| each.guid);
        found.ok()
    }

    /// Names the cable that leaves by `exit`, at both ends.
    pub fn describe(&self, exit: Exit) -> String {
        let near = &self.switches[exit.switch];
        let far = match near.peer(exit.port) {
            Peer::Switch { index, port, .. } => format!("{} port {port}", self.switches[index]),
            Peer::Host { guid, .. } => format!("host port {guid}"),
            Peer::None => "nothing".to_owned(),
        };
        format!("{near} port {} -> {far}", exit.port)
    }

    /// The ports that are cabled to a switch.
    pub(crate) fn trunk_ends(&self) -> usize {
        let peers = self.switches.iter().flat_map(|switch| &switch.ports);
        peers
            .filter(|peer| matches!(peer, Peer::Switch { .. }))
            .count()
    }

    /// Every LID in rising order, once the fabric is seen to be consistent.
    pub(crate) fn targets(&self) -> Result<Vec<Target>, Error> {
        self.check_cables().map_err(Error::Fabric)?;
        let mut targets = Vec::new();
        for (switch, owner) in self.switches.iter().enumerate() {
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

    fn check_cables(&self) -> Result<(), String> {
        for (at, switch) in self.switches.iter().enumerate() {
            if at > 0 && self.switches[at - 1].guid >= switch.guid {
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
                match self.switches.get(index).map(|far| far.peer(port)) {
                    Some(Peer::Switch { index, port, .. }) if (index, port) == (at, number) => {}
                    _ => return Err(format!("the cable at {switch} port {number} has one end")),
                }
            }
        }
        Ok(())
    }

    /// For each switch, the lowest index among the switches that cables join it to.
    pub(crate) fn islands(&self) -> Vec<usize> {
        let mut island = vec![usize::MAX; self.switches.len()];
        for start in 0..island.len() {
            let mut pending = vec![start];
            while let Some(at) = pending.pop() {
                island[at] = island[at].min(start);
                for peer in &self.switches[at].ports {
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
}

/// The length of a table that holds all of `targets`, which are in LID order.
pub(crate) fn table_length(targets: &[Target]) -> usize {
    let top = targets.last().map_or(0, |target| usize::from(target.lid));
    (top / BLOCK + 1) * BLOCK
}
