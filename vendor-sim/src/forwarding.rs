//! Carries packets by the tables that the switches hold.

use std::collections::BTreeSet;

use rsm_topology::End;
use rsm_wire::{Lid, PKey, PortState, SlToVl};

use crate::{Fabric, Port};

/// The lane of SMPs, which every link has from Init on.
const MANAGEMENT_LANE: u8 = 15;
/// No route that a manager can discover is this long, so a packet that gets this far is circling.
const MOST_HOPS: usize = 255;

/// One link on a packet's way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hop {
    pub from: End,
    pub to: End,
    pub lane: u8,
}

/// Why a packet did not arrive, and where it ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Discard {
    /// The switch has no port for the LID.
    NoRoute(End),
    /// The port has no link, or the node does not forward.
    NoLink(End),
    /// Data crosses only a link that is Active.
    NotActive(End),
    /// The service level maps to no lane that is in use.
    NoLane(End),
    /// The port does not admit the P_Key.
    Partition(End),
    /// The tables led to a port that does not have the LID.
    WrongPort(End),
    Loop(End),
}

/// What a packet's headers say, as far as a switch cares.
#[derive(Clone, Copy)]
pub(crate) enum Traffic {
    Management,
    Data { sl: u8, pkey: PKey },
}

impl Fabric {
    /// The links that a data packet crosses from the end port `from` to the port that has `lid`.
    pub fn trace(&self, from: End, lid: Lid, sl: u8, pkey: PKey) -> Result<Vec<Hop>, Discard> {
        let mut hops = Vec::new();
        let at = self.forward(from, lid, Traffic::Data { sl, pkey }, |hop| hops.push(hop))?;
        self.admit(at, pkey).map(|_| hops)
    }

    /// The port that the tables lead to from `from`, whatever the states and keys on the way.
    pub fn follow(&self, from: End, lid: Lid) -> Result<End, Discard> {
        let at = self.forward(from, lid, Traffic::Management, |_| {})?;
        Ok(self.owner(at))
    }

    /// The end ports that a multicast packet from `from` reaches, in order, whatever their keys.
    pub fn flood(&self, from: End, mlid: Lid) -> Result<Vec<End>, Discard> {
        let mut entered = BTreeSet::new();
        let mut reached = Vec::new();
        let first = Some(from).filter(|from| from.port == 0).or(self.peer(from));
        let mut arrivals = Vec::from_iter(first);
        while let Some(at) = arrivals.pop() {
            let node = &self.nodes[at.node];
            if !node.is_switch() {
                reached.push(at);
                continue;
            }
            if !entered.insert(at.node) {
                return Err(Discard::Loop(at));
            }
            for port in node.multicast_ports(mlid).filter(|&port| port != at.port) {
                let exit = End { port, ..at };
                if port == 0 {
                    reached.push(exit);
                } else if self.port(exit).info.state() == PortState::ACTIVE {
                    arrivals.extend(self.peer(exit));
                }
            }
        }
        reached.sort_unstable();
        Ok(reached)
    }

    /// Follows the tables, and returns the port by which the packet enters its last node.
    pub(crate) fn forward(
        &self,
        from: End,
        lid: Lid,
        traffic: Traffic,
        mut crossed: impl FnMut(Hop),
    ) -> Result<End, Discard> {
        let mut at = from;
        if self.port(from).owns(lid) {
            return Ok(from);
        }
        for hops in 0..MOST_HOPS {
            let node = &self.nodes[at.node];
            let (input, port) = if node.is_switch() {
                (at.port, node.route(lid).ok_or(Discard::NoRoute(at))?)
            } else {
                (0, if hops == 0 { at.port } else { 0 })
            };
            if port == 0 {
                let has_arrived = self.port(self.owner(at)).owns(lid);
                return has_arrived.then_some(at).ok_or(Discard::WrongPort(at));
            }
            let hop = self.cross(input, End { port, ..at }, traffic)?;
            crossed(hop);
            at = hop.to;
        }
        Err(Discard::Loop(at))
    }

    fn cross(&self, input: u8, from: End, traffic: Traffic) -> Result<Hop, Discard> {
        let to = self.peer(from).ok_or(Discard::NoLink(from))?;
        let Traffic::Data { sl, pkey } = traffic else {
            let lane = MANAGEMENT_LANE;
            return Ok(Hop { from, to, lane });
        };
        let (near, far) = (self.port(from), self.port(to));
        if near.info.state() != PortState::ACTIVE {
            return Err(Discard::NotActive(from));
        }
        if far.info.state() < PortState::ARMED {
            return Err(Discard::NotActive(to));
        }
        let lane = near.lane(input, sl);
        let lanes = near.info.operational_vls().min(far.info.operational_vls());
        if lane == SlToVl::DROP || lane >= lanes.count() {
            return Err(Discard::NoLane(from));
        }
        // A limited member's port may not pass a packet that claims full membership.
        let may_enter = |key: &PKey| *key == pkey || *key == pkey.full();
        if near.info.enforce_outbound() && near.admitting(pkey).is_none() {
            return Err(Discard::Partition(from));
        }
        if far.info.enforce_inbound() && !far.pkeys().iter().any(may_enter) {
            return Err(Discard::Partition(to));
        }
        Ok(Hop { from, to, lane })
    }

    /// The index of the key by which the end port behind `at` takes a data packet.
    pub(crate) fn admit(&self, at: End, pkey: PKey) -> Result<u16, Discard> {
        let end = self.owner(at);
        if self.port(end).info.state() < PortState::ARMED {
            return Err(Discard::NotActive(end));
        }
        let index = self.port(end).admitting(pkey);
        index.ok_or(Discard::Partition(end))
    }
}

impl Port {
    fn admitting(&self, pkey: PKey) -> Option<u16> {
        let index = self.pkeys().iter().position(|key| key.admits(pkey))?;
        Some(index as u16)
    }
}
