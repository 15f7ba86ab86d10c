//! Carries directed-route SMPs, with the LID-routed parts that they may have (IBA vol. 1, 14.2.2).

use rsm_topology::End;
use rsm_wire::{DirectedPath, Lid, Smp};

use crate::forwarding::Traffic;
use crate::{Discard, Fabric};

const INITIAL_PATH: usize = 128;
const RETURN_PATH: usize = 192;

/// Why the kernel at `from` would not send `smp`, if it would not.
pub(crate) fn objection(from: End, to: Lid, smp: &Smp) -> Option<&'static str> {
    let hops = smp.hop_count();
    if usize::from(hops) > DirectedPath::MAX_HOPS {
        return Some("a directed route has at most 63 hops");
    }
    if smp.returning() != smp.method().is_response() {
        return Some("the D bit must be set in a directed reply, and only there");
    }
    if smp.returning() {
        let is_as_received = smp.hop_pointer() == hops + 1;
        return (!is_as_received).then_some("a directed reply keeps the request's hop pointer");
    }
    if smp.hop_pointer() != 0 {
        return Some("a directed request starts with hop pointer 0");
    }
    if (to == Lid::PERMISSIVE) != (smp.dr_slid() == Lid::PERMISSIVE) {
        return Some("a directed request needs LID 0xFFFF in both its address and DrSLID");
    }
    let starts_here = to == Lid::PERMISSIVE && hops > 0 && from.port != 0;
    (starts_here && smp.as_bytes()[INITIAL_PATH + 1] != from.port)
        .then_some("a directed route must leave an adapter by the port that was opened")
}

impl Fabric {
    /// Takes `smp` along its route, and returns the port by which it enters its last node, with
    /// the source LID that it has by then.
    pub(crate) fn direct(&self, from: End, to: Lid, smp: &mut Smp) -> Result<(End, Lid), Discard> {
        let hops = usize::from(smp.hop_count());
        let (mut at, mut source) = (from, Lid::PERMISSIVE);
        if to != Lid::PERMISSIVE {
            at = self.forward(from, to, Traffic::Management, |_| {})?;
            source = self.port(from).info.lid();
        }
        for step in 0..hops {
            let port = match smp.returning() {
                false => smp.as_bytes()[INITIAL_PATH + 1 + step],
                true => smp.as_bytes()[RETURN_PATH + hops - step],
            };
            let exit = End { port, ..at };
            let forwards = self.nodes[at.node].is_switch() || step == 0 && exit == from;
            at = (self.peer(exit).filter(|_| forwards)).ok_or(Discard::NoLink(at))?;
            source = Lid::PERMISSIVE;
            if !smp.returning() {
                smp.as_bytes_mut()[RETURN_PATH + 1 + step] = at.port;
            }
        }
        let (pointer, last_lid) = match smp.returning() {
            false => (smp.hop_count() + 1, smp.dr_dlid()),
            true => (0, smp.dr_slid()),
        };
        smp.set_hop_pointer(pointer);
        if last_lid == Lid::PERMISSIVE || hops == 0 && smp.returning() {
            return Ok((at, source));
        }
        if !self.nodes[at.node].is_switch() && hops > 0 {
            return Err(Discard::NoLink(at));
        }
        let switch = self.owner(at);
        let at = self.forward(switch, last_lid, Traffic::Management, |_| {})?;
        Ok((at, self.port(switch).info.lid()))
    }
}
