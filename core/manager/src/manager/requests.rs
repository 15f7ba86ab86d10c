//! Answers traps and SMInfo requests.

use rsm_subnet::PortId;
use rsm_wire::{
    Address, AttributeId, Capabilities, Class, DirectedPath, Lid, Method, Notice, SmInfo, SmState,
    Smp, Status, TrapNumber,
};

use super::Manager;
use super::dispatch::Purpose;
use super::timers::Timer;
use crate::api::{Event, Output};
use crate::election::{Role, trusts};
use crate::jobs::{self, Outcome};
use crate::model::{Depth, Need, TRAP_PERIOD, Urgency};
use crate::smp::Target;

const INFORMATIONAL: u8 = 4;

impl Manager {
    pub(super) fn answer(&mut self, from: Address, smp: &Smp) {
        match (smp.method(), smp.attribute()) {
            (Method::TRAP, AttributeId::NOTICE) => self.trap(from, smp),
            (Method::GET | Method::SET, AttributeId::SM_INFO) => self.sm_info(from, smp),
            _ => {}
        }
    }

    fn m_key_of(&self, port: Option<PortId>) -> u64 {
        let guess = self.keyring.guess(self.model.likely_key);
        port.map_or(guess, |port| self.model.m_key_of(port, guess))
    }

    fn trap(&mut self, mut from: Address, smp: &Smp) {
        let (notice, subnet) = (
            Notice::read_padded(&smp.data()),
            self.publisher.lock.current(),
        );
        if from.lid.0 == 0 {
            from.lid = self.identity.1;
        }
        let lid = if from.lid.is_unicast() {
            from.lid
        } else {
            notice.issuer_lid()
        };
        let source = subnet
            .port_by_lid(lid)
            .and_then(|id| self.model.find_port(subnet.port(id)?.guid));
        let repress = smp.reply(Status::SUCCESS).with_m_key(self.m_key_of(source));
        self.outputs.push_back(Output::Send {
            to: from,
            smp: repress,
        });
        self.journal.counters.traps += 1;
        if !self.role.is_master() {
            return;
        }

        let is_babbling = self.traps.note(lid);
        self.timers
            .at_latest(Timer::TrapPeriod, self.now + TRAP_PERIOD);
        self.journal.counters.traps_ignored += u64::from(is_babbling);
        self.model.news.problems |= is_babbling;
        let config = &self.policy.config;
        let depth = match notice.trap() {
            _ if !notice.is_generic() => None,
            TrapNumber::LINK_STATE_CHANGE => config.sweep_on_trap.then_some(Depth::Examine),
            TrapNumber::LOCAL_CHANGE | TrapNumber::SYSTEM_GUID_CHANGE => Some(Depth::Deep),
            trap => {
                let name = source.map_or(format!("LID {lid}"), |port| {
                    self.model.place(&self.policy, port).to_string()
                });
                let number = matches!(trap.0, 129..=131).then(|| notice.subject_port());
                let port = number.map(|number| format!(" on port {number}"));
                let failing = source
                    .zip(number)
                    .map(|(end, number)| end.node.port(number));
                if let Some(port) = failing.filter(|&port| self.model.peer(port).is_some())
                    && self.model.damper.note_error(self.now, self.model.key(port))
                {
                    self.model.need_routes(Need::Switches);
                    self.model.news.problems = true;
                }
                if !is_babbling {
                    log::warn!("{name}: {trap}{}", port.unwrap_or_default());
                }
                None
            }
        };
        // A wrong key starts the lease, and a visit with the right one stops it.
        let is_leasing = notice.trap() == TrapNumber::BAD_M_KEY && config.m_key_lease_period > 0;
        if !is_babbling {
            self.emit(Event::Trap(notice));
        }
        match (source.and_then(|port| self.model.station_of(port)), depth) {
            (Some(station), Some(depth)) if !is_babbling => {
                self.model.visit(station, depth, Urgency::Now);
                if depth == Depth::Examine {
                    self.model.poll_path(station);
                } else if let Some(port) = source.and_then(|port| self.model.port(port)) {
                    self.electorate.ask(port.guid);
                }
            }
            (station, _) if depth.is_some() || is_leasing => {
                self.later(station, depth.or(Some(Depth::Deep)), None);
                if notice.trap() == TrapNumber::LOCAL_CHANGE && !is_babbling {
                    self.electorate.canvass(false);
                    // A manager that can reach this one and is in no place that is known shows a false map.
                    if notice.new_capabilities().contains(Capabilities::IS_SM)
                        && self.term.has_swept
                    {
                        self.term.heavy.get_or_insert(false);
                    }
                }
            }
            _ => {}
        }
    }

    /// Sends the trap by which a port says that it has IsSM, so that a master asks it for SMInfo.
    pub(super) fn nudge(&mut self, master: Lid) {
        let Some(local) = self.model.local else {
            return;
        };
        let (own, producer) = (
            self.model.info(local),
            self.model[local.node].info.node_type(),
        );
        if !own.lid().is_unicast() || !master.is_unicast() || master == own.lid() {
            return;
        }
        let notice = Notice::generic(
            TrapNumber::LOCAL_CHANGE,
            INFORMATIONAL,
            producer.0.into(),
            own.lid(),
        )
        .with_subject_lid(own.lid())
        .with_new_capabilities(own.capabilities() | Capabilities::IS_SM);
        let smp = Smp::lid_routed(Method::TRAP, AttributeId::NOTICE, 0)
            .with_m_key(self.m_key_of(Some(local)));
        self.outputs.push_back(Output::Send {
            to: Address::smp(master),
            smp: smp.with_payload(notice),
        });
    }

    /// The level of protection, if the request lacks the M_Key. The port's agent leaves SMInfo to
    /// the manager, and with it this check.
    pub(super) fn protection_from(&self, smp: &Smp) -> Option<u8> {
        let config = &self.policy.config;
        let held = self
            .model
            .local
            .map(|local| self.model.info(local))
            .unwrap_or_default();
        let (m_key, level) = config
            .m_key
            .map_or((held.m_key(), held.m_key_protection()), |key| {
                (key.expose(), config.m_key_protection_level)
            });
        (m_key != 0 && smp.m_key() != m_key).then_some(level)
    }

    fn sm_info(&mut self, from: Address, smp: &Smp) {
        let (config, own, is_set) = (
            &self.policy.config,
            self.own_info(),
            smp.method() == Method::SET,
        );
        let protection = self.protection_from(smp);
        if own.guid().0 == 0 || protection.is_some_and(|level| is_set || level > 1) {
            return;
        }
        let sm_key = config.sm_key.expose();
        let status = if is_set {
            self.obey(from, smp)
        } else {
            Status::SUCCESS
        };
        if !is_set && self.role.is_master() {
            self.look_for_asker(smp);
        }
        let shows_key = status == Status::SUCCESS && protection != Some(1);
        let reply = smp
            .reply(status)
            .with_payload(own.with_sm_key(if shows_key { sm_key } else { 0 }));
        self.outputs.push_front(Output::Send {
            to: from,
            smp: reply,
        });
    }

    /// IBA vol. 1, 14.4.1.
    fn obey(&mut self, from: Address, smp: &Smp) -> Status {
        let sender = SmInfo::read_padded(&smp.data());
        if !trusts(&self.policy.config, &sender) {
            log::warn!(
                "refused an SMInfo Set from {}: its SM_Key differs, or it is not in allowed_sm_guids",
                sender.guid()
            );
            return Status::INVALID_VALUE;
        }
        let role = match (smp.modifier(), self.role.state()) {
            (SmInfo::ACKNOWLEDGE, _) => return Status::SUCCESS,
            _ if self.role == Role::Parting => return Status::INVALID_VALUE,
            (SmInfo::HANDOVER, SmState::DISCOVERING | SmState::STANDBY | SmState::MASTER)
                if !self.is_withheld() =>
            {
                log::info!("manager {} hands over", sender.guid());
                self.acknowledge(from, smp);
                Role::MASTER
            }
            (SmInfo::DISABLE, SmState::STANDBY) => Role::NotActive,
            (SmInfo::DISCOVER, SmState::STANDBY) | (SmInfo::STANDBY, SmState::NOT_ACTIVE) => {
                Role::DISCOVERING
            }
            _ => return Status::INVALID_VALUE,
        };
        // Another master has been at work, so nothing that was confirmed or registered counts.
        self.is_cut_off = false;
        self.assume(role, true);
        Status::SUCCESS
    }

    fn acknowledge(&mut self, from: Address, handover: &Smp) {
        let own = self
            .own_info()
            .with_state(SmState::STANDBY)
            .with_sm_key(self.policy.config.sm_key.expose());
        let (path, m_key) = (way_back(handover), handover.m_key());
        let target = Target {
            path,
            address: if path.is_some() {
                Address::DIRECTED
            } else {
                from
            },
            m_key,
        };
        self.spawn(Purpose::Acknowledge, None, target, async move |line| {
            jobs::acknowledge(line, own).await;
            Outcome::Acknowledged
        });
    }

    /// Whoever asks by directed route may be a manager whose trap was lost.
    fn look_for_asker(&mut self, smp: &Smp) {
        let model = &self.model;
        let (Some(path), Some(mut at)) = (way_back(smp), model.local) else {
            return;
        };
        let follow = |&number: &u8| {
            model
                .peer(at.node.port(number))
                .map(|far| at = model.end_port_of(far))
        };
        let is_known = path.ports().iter().map(follow).all(|step| step.is_some());
        let guid = model
            .port(at)
            .filter(|_| is_known)
            .map(|port| port.guid)
            .unwrap_or_default();
        let state = self.electorate.state(guid);
        if state.is_none_or(|state| state == SmState::NOT_ACTIVE) {
            self.electorate.ask(guid);
        }
        if state.is_none() && !path.ports().is_empty() {
            self.later(self.model.station_of(at), Some(Depth::Deep), None);
        }
    }
}

/// The path to the sender of a directed request.
fn way_back(smp: &Smp) -> Option<DirectedPath> {
    let mut ports = smp
        .return_path()
        .get(1..=usize::from(smp.hop_count()))?
        .to_vec();
    ports.reverse();
    DirectedPath::through(&ports).filter(|_| smp.class() == Class::SUBNET_DIRECTED)
}
