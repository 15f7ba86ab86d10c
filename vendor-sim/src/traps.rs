//! Traps, which a device repeats until a manager represses them.

use std::time::Duration;

use rsm_topology::End;
use rsm_wire::{Address, AttributeId, Guid, Lid, Method, Notice, PKey, Smp, TrapNumber};

use crate::under_way::{Event, Packet, Pending};
use crate::{Fault, Simulator};

const REPEAT_INTERVAL: Duration = Duration::from_secs(1);
const SHORTEST_BABBLE_INTERVAL: Duration = Duration::from_micros(100);

const URGENT: u8 = 1;
const SECURITY: u8 = 2;
const INFORMATIONAL: u8 = 4;

impl Simulator {
    /// How many traps no manager has repressed yet.
    pub fn unrepressed_traps(&self) -> usize {
        self.traps.pending.len()
    }

    /// Has a port report that errors have passed a threshold, as traps 129 to 131 do.
    pub fn report_errors(&mut self, port: End, trap: TrapNumber) {
        let end = self.fabric.owner(port);
        let notice = self.notice(end, trap, URGENT);
        let notice = notice.with_subject_lid(notice.issuer_lid());
        self.raise(end, notice.with_subject_port(port.port));
    }

    fn notice(&self, end: End, number: TrapNumber, kind: u8) -> Notice {
        let producer = self.fabric.nodes[end.node].info.node_type().0.into();
        Notice::generic(number, kind, producer, self.fabric.port(end).info.lid())
    }

    pub(crate) fn raise_link_traps(&mut self) {
        while let Some(node) = self.fabric.link_changes.pop() {
            self.report_link_change(End { node, port: 0 });
        }
    }

    fn report_link_change(&mut self, switch: End) {
        let notice = self.notice(switch, TrapNumber::LINK_STATE_CHANGE, URGENT);
        self.raise(switch, notice.with_switch_lid(notice.issuer_lid()));
    }

    pub(crate) fn report_capabilities(&mut self, end: End) {
        let notice = self.notice(end, TrapNumber::LOCAL_CHANGE, INFORMATIONAL);
        let notice = notice
            .with_subject_lid(notice.issuer_lid())
            .with_new_capabilities(self.fabric.port(end).info.capabilities());
        self.raise(end, notice);
    }

    pub(crate) fn report_system_guid(&mut self, end: End, guid: Guid) {
        let mut details = [0; 54];
        details[6..14].copy_from_slice(&guid.0.to_be_bytes());
        let notice = self.notice(end, TrapNumber::SYSTEM_GUID_CHANGE, INFORMATIONAL);
        let lid = notice.issuer_lid();
        self.raise(end, notice.with_details(details).with_subject_lid(lid));
    }

    pub(crate) fn report_bad_m_key(&mut self, end: End, offender: Lid, smp: &Smp) {
        self.counters.m_key_violations += 1;
        // A manager with the wrong key could otherwise trade repressions for traps for ever.
        if smp.method() != Method::TRAP_REPRESS {
            let node_type = self.fabric.nodes[end.node].info.node_type();
            let lid = self.fabric.port(end).info.lid();
            self.raise(
                end,
                rsm_sma::bad_m_key_notice(node_type, lid, offender, smp),
            );
        }
    }

    pub(crate) fn report_bad_pkey(&mut self, end: End, offender: Lid, to: &Address, pkey: PKey) {
        let info = &mut self.fabric.port_mut(end).info;
        info.set_p_key_violations(info.p_key_violations().saturating_add(1));
        let mut details = [0; 54];
        details[4..6].copy_from_slice(&to.lid.0.to_be_bytes());
        details[8..10].copy_from_slice(&pkey.0.to_be_bytes());
        details[10] = to.sl << 4;
        let notice = self.notice(end, TrapNumber::BAD_P_KEY, SECURITY);
        self.raise(end, notice.with_details(details).with_subject_lid(offender));
    }

    pub(crate) fn babble(&mut self, node: usize) {
        if let Some(timer) = self.traps.babblers.remove(&node) {
            self.cancel(timer);
        }
        let mut faults = self.fabric.nodes[node].faults.iter();
        let Some(interval) = faults.find_map(|fault| match fault {
            Fault::Babbles(interval) => Some(SHORTEST_BABBLE_INTERVAL.max(*interval)),
            _ => None,
        }) else {
            return;
        };
        match self.fabric.topology.nodes[node].management_port() {
            0 => self.report_link_change(End { node, port: 0 }),
            port => self.report_capabilities(End { node, port }),
        }
        let timer = self.schedule(interval, Event::Babble(node));
        self.traps.babblers.insert(node, timer);
    }

    fn raise(&mut self, end: End, notice: Notice) {
        let node = &self.fabric.nodes[end.node];
        let is_mute = |fault: &Fault| matches!(fault, Fault::Silent | Fault::LosesTraps);
        let has_manager = self.fabric.port(end).info.master_sm_lid().is_unicast();
        if !node.powered || !has_manager || node.faults.iter().any(is_mute) {
            return;
        }
        self.traps.raised += 1;
        let pending = Pending {
            transaction_id: self.traps.raised,
            notice,
            timer: self.schedule(Duration::ZERO, Event::RepeatTrap(end, notice.trap())),
        };
        if let Some(old) = self.traps.pending.insert((end, notice.trap().0), pending) {
            self.cancel(old.timer);
        }
    }

    pub(crate) fn send_trap(&mut self, end: End, number: TrapNumber) {
        let timer = self.schedule(REPEAT_INTERVAL, Event::RepeatTrap(end, number));
        let Some(pending) = self.traps.pending.get_mut(&(end, number.0)) else {
            return self.cancel(timer);
        };
        pending.timer = timer;
        let trap = Smp::lid_routed(Method::TRAP, AttributeId::NOTICE, 0)
            .with_transaction_id(pending.transaction_id)
            .with_payload(pending.notice);
        let packet = Packet {
            from: end,
            to: Address::smp(self.fabric.port(end).info.master_sm_lid()),
            pkey: PKey::DEFAULT,
            bytes: trap.as_bytes().to_vec(),
        };
        self.counters.traps += 1;
        self.launch(packet, Duration::ZERO);
    }

    pub(crate) fn repress(&mut self, end: End, transaction_id: u64) {
        self.drop_traps(end, end, |trap| trap.transaction_id == transaction_id);
    }

    pub(crate) fn forget_traps(&mut self, node: usize) {
        let [first, last] = [0, u8::MAX].map(|port| End { node, port });
        self.drop_traps(first, last, |_| true);
    }

    fn drop_traps(&mut self, first: End, last: End, chosen: impl Fn(&Pending) -> bool) {
        let range = (first, 0)..=(last, u16::MAX);
        let dropped = self.traps.pending.extract_if(range, |_, trap| chosen(trap));
        for timer in dropped.map(|(_, trap)| trap.timer).collect::<Vec<_>>() {
            self.cancel(timer);
        }
    }
}
