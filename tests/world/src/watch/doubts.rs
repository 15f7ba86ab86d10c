//! What has happened, since the fabric was last found sound, that a manager may not know of.

use std::collections::BTreeSet;
use std::time::Duration;

use rsm_engine::TransactionId;
use rsm_topology::End;
use rsm_vendor_sim::{Change, ClientId, Conditions, Fault};
use rsm_wire::Class;

use crate::{World, ms};

/// On a wire that is slower than this, a sound device may seem silent.
const LONGEST_TRIP: Duration = ms(50);

#[derive(Default)]
pub(crate) struct Doubts {
    /// Who sent the last Set, and when it landed.
    last_writer: Option<(ClientId, Duration)>,
    /// Any device may hold anything: two writers have met, a cable between switches has moved, or a
    /// device bears another's GUID.
    is_confused: bool,
    /// Routes and trees may be broken: the wire is bad, or something has befallen a switch, a cable
    /// between switches, a manager or its link.
    is_unsteady: bool,
    /// Nodes that took a Set after its sender had stopped waiting.
    overwritten: BTreeSet<usize>,
    /// Hosts that were put on another cable, and may have taken a Set meant for another.
    moved: BTreeSet<usize>,
    /// Hosts that have had a fault.
    troubled: BTreeSet<usize>,
    /// The ports that no master could reach at the last check, until they are told to register.
    apart: BTreeSet<End>,
    /// Whether a switch has confirmed writes that it did not take, or a loop has come of what no manager
    /// could change.
    has_false_tables: bool,
    /// The ports that went Active amid confusion, and so keep what lanes a stray Set gave them.
    misset: BTreeSet<End>,
}

impl Doubts {
    pub(super) fn note_wire(&mut self, wire: Conditions) {
        self.is_unsteady |= wire.loss > 0.0
            || wire.duplication > 0.0
            || wire.delay + wire.jitter + wire.agent_time > LONGEST_TRIP;
    }

    /// A manager that is frozen or cannot send may take any device for silent.
    pub(crate) fn note_stall(&mut self) {
        self.is_unsteady = true;
    }

    pub(super) fn note_false_tables(&mut self) {
        self.has_false_tables = true;
    }

    pub(super) fn has_moved(&self, node: usize) -> bool {
        self.moved.contains(&node)
    }

    pub(crate) fn may_keep_stray_lanes(&self, end: End) -> bool {
        self.misset.contains(&end)
    }

    pub(super) fn was_apart(&self, host: End) -> bool {
        self.apart.contains(&host)
    }

    pub(super) fn is_overwritten(&self, node: usize) -> bool {
        self.overwritten.contains(&node)
    }

    /// Whether the host has been as its manager saw it.
    pub(super) fn is_plain(&self, node: usize) -> bool {
        !(self.has_moved(node) || self.is_overwritten(node) || self.troubled.contains(&node))
    }
}

impl World {
    /// Whether devices are what they seem, and nobody else has written since the manager started.
    pub(super) fn is_alone(&self, manager: usize) -> bool {
        let manager = &self.managers[manager];
        let is_past = |(sender, at)| manager.is_client(sender) || at < manager.started();
        !self.doubts.is_confused && self.doubts.last_writer.is_none_or(is_past)
    }

    /// Whether, beyond that, the switches forward as the manager has told them.
    pub(super) fn is_steady(&self, manager: usize) -> bool {
        self.is_alone(manager) && !self.doubts.is_unsteady
    }

    /// Whether the manager can know what every switch's tables may hold.
    pub(super) fn knows_tables(&self, manager: usize) -> bool {
        let is_switch = |&node: &usize| self.sim.fabric().nodes()[node].is_switch();
        self.is_alone(manager)
            && !self.doubts.has_false_tables
            && !self.doubts.overwritten.iter().any(is_switch)
    }

    /// `writer` is the running manager that sent the last Set, if one did.
    pub(super) fn note_doubts(&mut self, change: &Change, writer: Option<usize>) {
        match *change {
            Change::Set {
                node,
                sender,
                transaction: number,
                is_late,
            } => {
                self.doubts.is_confused = writer.is_none_or(|writer| !self.is_alone(writer));
                self.doubts.last_writer = Some((sender, self.now()));
                let class = Class::SUBNET_DIRECTED.0;
                let engine = writer.map(|writer| self.managers[writer].stack().engine());
                if is_late || engine.is_some_and(|it| !it.awaits(TransactionId { class, number })) {
                    self.doubts.overwritten.insert(node);
                    self.doubts.is_unsteady |= self.is_vital(node);
                }
            }
            Change::Reregister(end) => _ = self.doubts.apart.remove(&end),
            Change::Activated(end) | Change::SawData(end) if self.doubts.is_confused => {
                self.doubts.misset.insert(end);
            }
            Change::LinkDown(ends) => {
                self.doubts.misset.retain(|end| !ends.contains(end));
                self.doubts.is_unsteady |= ends.iter().all(|end| self.is_vital(end.node));
            }
            Change::Cabled(ends) => {
                let hosts = ends.iter().filter(|end| !self.is_vital(end.node));
                let hosts = Vec::from_iter(hosts.map(|end| end.node));
                if hosts.is_empty() {
                    self.doubts.is_confused = true;
                    self.ledger.note_recabling();
                }
                // A Set that was meant for another may take its LID away.
                hosts.iter().for_each(|&host| self.ledger.note_reset(host));
                self.doubts.moved.extend(hosts);
            }
            Change::Restarted(node) => self.doubts.is_unsteady |= self.is_vital(node),
            Change::Broke(node, fault) => self.note_fault(node, fault),
            _ => {}
        }
    }

    fn note_fault(&mut self, node: usize, fault: Fault) {
        if let Fault::HasGuid(guid) = fault {
            self.doubts.is_confused = true;
            let ends = self.end_ports();
            let own = ends.iter().filter(|end| end.node == node);
            let shown = Vec::from_iter(own.map(|end| guid.0 + u64::from(end.port)));
            for end in ends {
                if shown.contains(&self.guid(end).0) {
                    self.ledger.note_mimicry(end);
                }
            }
        }
        self.doubts.is_unsteady |= self.is_vital(node);
        self.doubts.has_false_tables |=
            matches!(fault, Fault::Forgets(_)) && self.sim.fabric().nodes()[node].is_switch();
        self.doubts.troubled.insert(node);
    }

    /// Whether others depend on the node: it is a switch, or has a manager.
    fn is_vital(&self, node: usize) -> bool {
        self.sim.fabric().nodes()[node].is_switch()
            || self.managers.iter().any(|manager| manager.end.node == node)
    }

    /// Ends the doubts about these ports, which have just been found sound.
    pub(crate) fn clear_doubts(&mut self, sound: &BTreeSet<End>) {
        // One that sleeps has not seen what the check saw.
        if self.managers.iter().any(|manager| manager.is_frozen) {
            return;
        }
        let mut old = std::mem::take(&mut self.doubts);
        self.doubts.apart = &BTreeSet::from_iter(self.end_ports()) - sound;
        // A loop that was waived stays so while some switch is in no master's hands.
        let is_unchecked = |(node, _)| !sound.contains(&End { node, port: 0 });
        self.waits.forget();
        self.doubts.has_false_tables = self.sim.fabric().topology().switches().any(is_unchecked)
            && self.waits.find_loop(self.sim.fabric(), &[]).is_some();
        for nodes in [&mut old.overwritten, &mut old.moved] {
            nodes.retain(|&node| sound.iter().all(|end| end.node != node));
        }
        (self.doubts.overwritten, self.doubts.moved) = (old.overwritten, old.moved);
        self.doubts.misset = old.misset;
        for node in 0..self.sim.fabric().nodes().len() {
            for fault in self.sim.fabric().nodes()[node].faults().to_vec() {
                self.note_fault(node, fault);
            }
        }
        self.managers.iter_mut().for_each(|each| each.forget_past());
    }
}
