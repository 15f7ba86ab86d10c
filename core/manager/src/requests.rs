//! Answers traps and SMInfo requests, and leaves what they call for in the inbox.

use rsm_wire::{
    Address, AttributeId, Capabilities, Class, DirectedPath, Method, Notice, SmInfo, SmState, Smp,
    Status, TrapNumber,
};

use crate::context::Context;
use crate::election::{Order, own_info};
use crate::fabric::place;
use crate::inbox::Rate;
use crate::survey::Depth;
use crate::{Event, Output};

pub(crate) fn handle(cx: &Context, from: Address, smp: &Smp) {
    match (smp.method(), smp.attribute()) {
        (Method::TRAP, AttributeId::NOTICE) => trap(cx, from, smp),
        (Method::GET | Method::SET, AttributeId::SM_INFO) => sm_info(cx, from, smp),
        _ => {}
    }
}

fn trap(cx: &Context, mut from: Address, smp: &Smp) {
    let (notice, subnet, policy) = (
        Notice::read_padded(&smp.data()),
        cx.lock.current(),
        cx.policy(),
    );
    if from.lid.0 == 0 {
        from.lid = cx.identity.get().1;
    }
    let lid = if from.lid.is_unicast() {
        from.lid
    } else {
        notice.issuer_lid()
    };
    let source = subnet.port_by_lid(lid);
    let info = source
        .and_then(|id| subnet.port(id))
        .map(|port| port.info)
        .unwrap_or_default();
    cx.output(Output::Send {
        to: from,
        smp: smp.reply(Status::SUCCESS).with_m_key(cx.m_key_of(&info)),
    });
    cx.journal.borrow_mut().counters.traps += 1;
    if !cx.is_master() {
        return;
    }

    let name = || {
        source.map_or(format!("LID {lid}"), |port| {
            place(subnet.nodes(), &policy, port).to_string()
        })
    };
    let inbox = &mut *cx.inbox.borrow_mut();
    let rate = inbox.traps.note(cx.now(), lid);
    match rate {
        Rate::Calm => cx.emit(Event::Trap(notice)),
        Rate::BeginsToBabble => log::warn!(
            "{}: too many traps; they are no longer logged or forwarded",
            name()
        ),
        Rate::Babbling => {}
    }
    cx.journal.borrow_mut().counters.traps_ignored += u64::from(rate != Rate::Calm);
    let depth = match notice.trap() {
        _ if !notice.is_generic() => None,
        TrapNumber::LINK_STATE_CHANGE => policy.config.sweep_on_trap.then_some(Depth::Examine),
        TrapNumber::LOCAL_CHANGE | TrapNumber::SYSTEM_GUID_CHANGE => Some(Depth::Deep),
        trap if rate == Rate::Calm => {
            let port =
                matches!(trap.0, 129..=131).then(|| format!(" on port {}", notice.subject_port()));
            log::warn!("{}: {trap}{}", name(), port.unwrap_or_default());
            None
        }
        _ => None,
    };
    // A wrong key starts the lease, and a visit with the right one stops it.
    let is_leasing = notice.trap() == TrapNumber::BAD_M_KEY && policy.config.m_key_lease_period > 0;
    let Some(wanted) = depth.or(is_leasing.then_some(Depth::Deep)) else {
        return;
    };
    let is_urgent = rate == Rate::Calm && source.is_some() && depth.is_some();
    let agenda = if is_urgent {
        &mut inbox.urgent
    } else {
        inbox.later(cx.now())
    };
    agenda.ask_managers |= notice.trap() == TrapNumber::LOCAL_CHANGE;
    match source {
        Some(port) => agenda.visit(subnet.nodes()[port.node].guid(), wanted),
        None => agenda.light = true,
    }
}

fn sm_info(cx: &Context, from: Address, smp: &Smp) {
    let policy = cx.policy();
    let config = &policy.config;
    let is_set = smp.method() == Method::SET;
    // The port's agent leaves SMInfo to the manager, and with it the M_Key check.
    let protection = if config.m_key.unwrap_or_default().expose() == 0
        || smp.m_key() == config.m_key.unwrap_or_default().expose()
    {
        None
    } else {
        Some(config.m_key_protection_level)
    };
    let own = own_info(cx);
    if own.guid().0 == 0 || protection.is_some_and(|level| is_set || level > 1) {
        return;
    }
    let status = if is_set {
        obey(cx, from, smp)
    } else {
        Status::SUCCESS
    };
    if !is_set && cx.is_master() {
        look_for_asker(cx, smp);
    }
    let shows_key = status == Status::SUCCESS && protection != Some(1);
    let reply = smp
        .reply(status)
        .with_payload(own.with_sm_key(if shows_key { config.sm_key.expose() } else { 0 }));
    cx.output(Output::Send {
        to: from,
        smp: reply,
    });
}

/// IBA vol. 1, 14.4.1.
fn obey(cx: &Context, from: Address, smp: &Smp) -> Status {
    let (sender, key) = (
        SmInfo::read_padded(&smp.data()),
        cx.policy().config.sm_key.expose(),
    );
    if sender.sm_key() != key {
        log::warn!(
            "refused an SMInfo Set from {}: its SM_Key differs",
            sender.guid()
        );
        return Status::INVALID_VALUE;
    }
    let order = match (smp.modifier(), cx.role.get()) {
        (SmInfo::HANDOVER, SmState::DISCOVERING | SmState::STANDBY | SmState::MASTER) => {
            log::info!("manager {} hands over", sender.guid());
            acknowledge(
                cx,
                from,
                smp,
                own_info(cx).with_state(SmState::STANDBY).with_sm_key(key),
            );
            Order::TakeOver
        }
        (SmInfo::ACKNOWLEDGE, _) => return Status::SUCCESS,
        (SmInfo::DISABLE, SmState::STANDBY) => Order::Disable,
        (SmInfo::DISCOVER, SmState::STANDBY) | (SmInfo::STANDBY, SmState::NOT_ACTIVE) => {
            Order::Discover
        }
        _ => return Status::INVALID_VALUE,
    };
    cx.inbox.borrow_mut().order = Some(order);
    Status::SUCCESS
}

fn acknowledge(cx: &Context, from: Address, handover: &Smp, own: SmInfo) {
    let (to, smp) = match way_back(handover) {
        Some(path) => (
            Address::DIRECTED,
            Smp::directed(
                Method::SET,
                AttributeId::SM_INFO,
                SmInfo::ACKNOWLEDGE,
                &path,
            ),
        ),
        None => (
            from,
            Smp::lid_routed(Method::SET, AttributeId::SM_INFO, SmInfo::ACKNOWLEDGE),
        ),
    };
    cx.window
        .borrow_mut()
        .submit_detached(to, smp.with_m_key(handover.m_key()).with_payload(own));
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

/// Whoever asks by directed route may be a manager whose trap was lost.
fn look_for_asker(cx: &Context, smp: &Smp) {
    let fabric = cx.fabric.borrow();
    let (Some(path), Some(mut at)) = (way_back(smp), fabric.local) else {
        return;
    };
    let mut is_known = true;
    for &number in path.ports() {
        let Some(far) = fabric.peer(at.node.port(number)) else {
            is_known = false;
            break;
        };
        at = fabric.end_port_of(far);
    }
    let is_manager = fabric.info(at).capabilities().contains(Capabilities::IS_SM);
    let has_answered = is_known
        && is_manager
        && fabric
            .nodes
            .port(at)
            .is_some_and(|port| cx.electorate.borrow_mut().has_answered(port.guid));
    if !has_answered && !path.ports().is_empty() {
        cx.inbox
            .borrow_mut()
            .later(cx.now())
            .visit(fabric.nodes[at.node].guid(), Depth::Deep);
    }
}
