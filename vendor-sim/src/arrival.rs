//! Takes a packet to its destination, and hands it to the agent or the programs there.

use std::time::Duration;

use rsm_sma::{Outcome, Refusal};
use rsm_topology::End;
use rsm_wire::{
    Address, AttributeId, Class, Gid, GlobalRoute, Header, Lid, MAD_SIZE, Mad, Method, PKey,
    PortState, Segments, Smp, Status,
};

use crate::firmware::Firmware;
use crate::forwarding::Traffic;
use crate::under_way::Packet;
use crate::{Change, Conditions, Discard, Fault, Simulator};

impl Simulator {
    /// Whether a packet stays within its node, where nothing is lost or delayed.
    pub(crate) fn is_local(&self, packet: &Packet) -> bool {
        let header = Header::read_padded(&packet.bytes);
        if header.class() == Class::SUBNET_DIRECTED && packet.to.lid == Lid::PERMISSIVE {
            return header.class_specific() & 0xFF == 0;
        }
        self.fabric.port(packet.from).owns(packet.to.lid)
    }

    pub(crate) fn carry(&mut self, packet: Packet) {
        let (from, to) = (packet.from, packet.to.lid);
        let carried = if !self.fabric.nodes[from.node].powered {
            Err(Discard::NoLink(from))
        } else if Header::read_padded(&packet.bytes).class().is_smp() {
            self.carry_smp(packet)
        } else {
            self.carry_data(packet)
        };
        if let Err(discard) = carried {
            log::trace!("a packet from {from:?} to LID {to} ends: {discard:?}");
            self.counters.discarded += 1;
        }
    }

    fn source_lid(&self, packet: &Packet) -> Lid {
        let info = &self.fabric.port(packet.from).info;
        Lid(info.lid().0 | u16::from(packet.to.path_bits) & ((1 << info.lmc()) - 1))
    }

    fn path_bits(&self, end: End, lid: Lid) -> u8 {
        let port = self.fabric.port(end);
        let bits = lid.0 & ((1 << port.info.lmc()) - 1);
        if port.owns(lid) { bits as u8 } else { 0 }
    }

    fn carry_smp(&mut self, mut packet: Packet) -> Result<(), Discard> {
        let mut smp = Smp::read_padded(&packet.bytes);
        let (from, to) = (packet.from, packet.to.lid);
        let (at, source) = if smp.class() == Class::SUBNET_DIRECTED {
            self.fabric.direct(from, to, &mut smp)?
        } else {
            let at = self.fabric.forward(from, to, Traffic::Management, |_| {})?;
            let is_own_trap = smp.method() == Method::TRAP && at == from;
            let source = self.source_lid(&packet);
            (at, if is_own_trap { Lid(0) } else { source })
        };
        let end = self.fabric.owner(at);
        let mut sender = Address::smp(source);
        sender.path_bits = self.path_bits(end, to);
        sender.pkey_index = Some(0);

        let has_firmware = !self.fabric.port(end).agentless;
        let is_request = !smp.method().is_response() && smp.method() != Method::TRAP;
        if smp.method() == Method::TRAP_REPRESS {
            if self.admits(at, source, &smp) {
                self.repress(end, smp.transaction_id());
            }
            return Ok(());
        }
        if is_request && has_firmware {
            if self.fabric.nodes[at.node].faults.contains(&Fault::Silent) {
                return Err(Discard::NoLink(at));
            }
            if smp.attribute() != AttributeId::SM_INFO {
                self.serve(at, sender, &smp, packet);
                return Ok(());
            }
            if !self.admits(at, source, &smp) {
                return Ok(());
            }
        }
        packet.bytes.copy_from_slice(smp.as_bytes());
        self.hand_over(end, sender, packet.bytes);
        Ok(())
    }

    /// Checks the M_Key of an SMP that the agent does not answer itself.
    fn admits(&mut self, at: End, source: Lid, smp: &Smp) -> bool {
        let now = self.now;
        let admitted = self.with_agent(at, |agent, firmware| agent.admits(now, smp, firmware));
        if !admitted {
            self.report_bad_m_key(self.fabric.owner(at), source, smp);
        }
        admitted
    }

    fn with_agent<T>(
        &mut self,
        at: End,
        run: impl FnOnce(&mut rsm_sma::Agent, &mut Firmware) -> T,
    ) -> T {
        let end = self.fabric.owner(at);
        let fabric = &mut self.fabric;
        let mut agent = fabric.port(end).agent;
        let result = run(&mut agent, &mut Firmware { fabric, at });
        self.fabric.port_mut(end).agent = agent;
        result
    }

    /// Lets the node's agent answer. The reply reuses the request's `packet`.
    fn serve(&mut self, at: End, sender: Address, smp: &Smp, mut packet: Packet) {
        let Some(wait) = self.queue_at_agent(at.node) else {
            self.counters.lost += 1;
            return;
        };
        let counts = match smp.method() {
            Method::SET => &mut self.counters.sets,
            _ => &mut self.counters.gets,
        };
        *counts.entry(smp.attribute()).or_default() += 1;
        if smp.method() == Method::SET {
            let node = at.node;
            if (self.fabric.nodes[node].faults).contains(&Fault::Ignores(smp.attribute())) {
                return;
            }
            if self.fabric.journal.is_some() {
                let (sender, waits) = self.kernel.sender_of(smp.transaction_id(), smp.class());
                self.fabric.record(Change::Set {
                    node,
                    sender,
                    transaction: smp.transaction_id() as u32,
                    is_late: !waits,
                });
            }
        }
        let Some(mut reply) = self.answer(at, sender.lid, smp) else {
            return;
        };
        for fault in &self.fabric.nodes[at.node].faults {
            fault.distort(&mut reply, &mut self.random);
        }
        packet.from = self.fabric.owner(at);
        packet.to = sender;
        packet.bytes.copy_from_slice(reply.as_bytes());
        self.launch(packet, wait);
        self.raise_link_traps();
    }

    /// How long a new SMP waits for its answer; `None` if the agent has no room for it.
    fn queue_at_agent(&mut self, node: usize) -> Option<Duration> {
        let each = self.conditions.agent_time;
        if each.is_zero() {
            return Some(each);
        }
        let backlog = self.busy_until[node].saturating_sub(self.now);
        (backlog <= each.saturating_mul(Conditions::AGENT_BACKLOG)).then(|| {
            let wait = backlog.saturating_add(each);
            self.busy_until[node] = self.now.saturating_add(wait);
            wait
        })
    }

    fn answer(&mut self, at: End, source: Lid, smp: &Smp) -> Option<Smp> {
        let has = |fault| {
            smp.method() == Method::SET && self.fabric.nodes[at.node].faults.contains(&fault)
        };
        let refuses = has(Fault::Refuses(smp.attribute()));
        let is_idle = refuses || has(Fault::Forgets(smp.attribute()));
        let smp = &smp.with_method(if is_idle { Method::GET } else { smp.method() });
        let now = self.now;
        match self.with_agent(at, |agent, firmware| agent.answer(now, smp, firmware)) {
            Outcome::Done(reply) if refuses => Some(reply.with_status(Status::INVALID_VALUE)),
            Outcome::Done(reply) => Some(reply),
            Outcome::Refused(reply, refusal) => {
                self.note_refusal(at, smp, refusal);
                Some(reply)
            }
            Outcome::BadKey => {
                self.report_bad_m_key(self.fabric.owner(at), source, smp);
                None
            }
            Outcome::Ignored => None,
        }
    }

    fn note_refusal(&mut self, at: End, smp: &Smp, refusal: Refusal) {
        if smp.method() == Method::SET {
            *self.counters.refusals.entry(refusal.reason).or_default() += 1;
        }
        log::debug!(
            "simulated node {} refuses {}({}) with modifier {:#x}: {refusal}",
            rsm_wire::Printable(&self.fabric.topology.nodes[at.node].name),
            smp.method(),
            smp.attribute().name(smp.class()).unwrap_or("unknown"),
            smp.modifier(),
        );
    }

    fn carry_data(&mut self, packet: Packet) -> Result<(), Discard> {
        let Packet { from, to, pkey, .. } = packet;
        if self.fabric.port(from).info.state() != PortState::ACTIVE {
            return Err(Discard::NotActive(from));
        }
        let mut entered = Vec::new();
        let traffic = Traffic::Data { sl: to.sl, pkey };
        let arrived = (self.fabric).forward(from, to.lid, traffic, |hop| entered.push(hop.to));
        // An Armed port goes Active when it sees data.
        for end in entered {
            if self.fabric.port(end).info.state() == PortState::ARMED {
                self.fabric.port_mut(end).info.set_state(PortState::ACTIVE);
                self.fabric.record(Change::SawData(end));
            }
        }
        let source = self.source_lid(&packet);
        let at = arrived?;
        let end = self.fabric.owner(at);
        let pkey_index = self.fabric.admit(at, pkey).inspect_err(|discard| {
            if let Discard::Partition(_) = discard {
                self.report_bad_pkey(end, source, &to, pkey);
            }
        })?;
        let header = Header::read_padded(&packet.bytes);
        let is_for_counters = header.class() == Class::PERFORMANCE
            && matches!(header.method(), Method::GET | Method::SET)
            && !self.kernel.is_claimed(end, &packet.bytes);
        if to.qp != 1 && !is_for_counters {
            return Err(Discard::WrongPort(end));
        }
        let origin = self.fabric.port(from);
        let mut sender = Address::gsi(source);
        sender.sl = to.sl;
        sender.path_bits = self.path_bits(end, to.lid);
        sender.pkey_index = Some(pkey_index);
        sender.global = to.global.map(|route| GlobalRoute {
            gid: Gid::new(origin.info.gid_prefix(), origin.guid),
            gid_index: 0,
            ..route
        });
        if is_for_counters {
            let reply = self.serve_counters(end, &to, &packet.bytes);
            self.send_back(end, sender, reply.ok_or(Discard::NoLink(end))?.as_bytes());
        } else {
            self.hand_over_rmpp(end, sender, packet.bytes);
        }
        Ok(())
    }

    /// As [`Self::hand_over`], whole or in segments, as the program takes it.
    fn hand_over_rmpp(&mut self, end: End, sender: Address, bytes: Vec<u8>) {
        match (self.kernel.runs_rmpp_for(end, &bytes), Segments::of(&bytes)) {
            (Some(true), _) => {
                let (ack, whole) = self.kernel.reassemblies.take(end, sender.lid, bytes);
                ack.inspect(|ack| self.send_back(end, sender, ack.as_bytes()));
                whole
                    .into_iter()
                    .for_each(|whole| self.hand_over(end, sender, whole));
            }
            (Some(false), Some(segments)) if bytes.len() != MAD_SIZE => {
                for segment in (1..).map_while(|number| segments.get(number)) {
                    self.hand_over(end, sender, segment.as_bytes().to_vec());
                }
            }
            _ => self.hand_over(end, sender, bytes),
        }
    }

    /// Gives a message to the kernel of `end`, which refuses a Get or Set that nobody takes.
    fn hand_over(&mut self, end: End, sender: Address, bytes: Vec<u8>) {
        let Err(bytes) = self.kernel.deliver(end, sender, bytes) else {
            return;
        };
        let request = Mad::read_padded(&bytes);
        if !matches!(request.method(), Method::GET | Method::SET) {
            self.counters.discarded += 1;
            return;
        }
        let reply = Smp::from(request).reply(Status::BAD_ATTRIBUTE);
        self.send_back(end, sender, reply.as_bytes());
    }

    /// Sends what the kernel of `end` says by itself.
    fn send_back(&mut self, end: End, sender: Address, reply: &[u8]) {
        let index = usize::from(sender.pkey_index.unwrap_or(0));
        let pkey = self.fabric.port(end).pkeys().get(index);
        let packet = Packet {
            from: end,
            to: sender,
            pkey: pkey.copied().unwrap_or(PKey::DEFAULT),
            bytes: reply.to_vec(),
        };
        self.launch(packet, Duration::ZERO);
    }
}
