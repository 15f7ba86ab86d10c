//! What a master does about other masters and higher standbys.

use std::cmp::Reverse;
use std::time::Duration;

use rsm_wire::{
    Address, AttributeId, Capabilities, Guid, Lid, Method, NodeType, Notice, PortInfo, SmInfo,
    SmState, Smp, TrapNumber,
};

use super::Role;
use super::electorate::{Answer, ask, canvass, is_stale, own_info, rank};
use super::standby::holds_its_port;
use crate::Output;
use crate::context::Context;

/// How often a master that should hand over is reminded.
pub(super) const NUDGE: Duration = Duration::from_secs(5);
/// How long a lower master gets to hand over. OpenSM finds out in its next sweep.
const YIELD_TIME: Duration = Duration::from_secs(15);
const YIELD_POLL: Duration = Duration::from_millis(100);
const INFORMATIONAL: u8 = 4;

/// The other masters, then the managers that outrank this one. Like OpenSM, it does not wait for
/// one that is discovering to become a standby.
fn rivals(cx: &Context) -> Vec<SmInfo> {
    let (own, electorate) = (own_info(cx), cx.electorate.borrow());
    let is_heeded = |info: &SmInfo| !electorate.has_given_up_on(info.guid());
    let heeded = |state| electorate.in_state(state).into_iter().filter(is_heeded);
    let mut higher = electorate.in_state(SmState::STANDBY);
    higher.extend(heeded(SmState::DISCOVERING));
    higher.retain(|info| rank(info) > rank(&own));
    higher.sort_by_key(|info| Reverse(rank(info)));
    heeded(SmState::MASTER).chain(higher).collect()
}

pub(crate) fn has_rival(cx: &Context) -> bool {
    !rivals(cx).is_empty()
}

/// Settles who may write. It fails with the next role if there was a rival.
pub(crate) async fn contest(cx: &Context, must_ask: bool) -> Result<(), Role> {
    if !must_ask && !is_stale(cx) {
        return Ok(());
    }
    cx.fabric.borrow_mut().has_news |= is_stale(cx);
    canvass(cx, false).await;
    for rival in rivals(cx) {
        if rank(&rival) < rank(&own_info(cx)) {
            return Err(outwait(cx, rival.guid()).await);
        }
        // A higher master is told too, so that it reads again what this one wrote.
        if hand_over(cx, rival.guid()).await || rival.state() == SmState::MASTER {
            return Err(Role::Standby(rival.guid()));
        }
    }
    let busy = cx.electorate.borrow().busy_master(cx);
    match busy {
        Some(rival) => Err(outwait(cx, rival).await),
        None => Ok(()),
    }
}

/// Writes nothing while another master that may be lower has not stepped down.
async fn outwait(cx: &Context, rival: Guid) -> Role {
    log::warn!(
        "the manager at {} is master too; waiting for it to hand over",
        cx.electorate.borrow().name(rival)
    );
    let (deadline, mut nudge_at) = (cx.now() + YIELD_TIME, cx.now());
    loop {
        if cx.now() >= nudge_at {
            nudge_at = cx.now() + NUDGE;
            let fabric = cx.fabric.borrow();
            if let Some((own, rival)) = fabric.local.zip(fabric.find_port(rival)) {
                nudge(cx, &fabric.info(own), fabric.info(rival).lid());
            }
        }
        cx.sleep(YIELD_POLL).await;
        let may_be_at_work = match ask(cx, rival).await {
            Answer::Manager(info) => {
                info.state() == SmState::MASTER && rank(&info) < rank(&own_info(cx))
            }
            Answer::Silent => holds_its_port(cx, rival).await == Some(true),
            _ => false,
        };
        if !may_be_at_work {
            break;
        }
        if cx.now() >= deadline {
            cx.electorate.borrow_mut().give_up_on(rival);
            break;
        }
    }
    cx.wipe();
    cx.inbox.borrow_mut().order = None;
    // A new term, since hosts may have left their groups through the other master.
    Role::Master
}

/// Sends the trap by which a port says that it has IsSM, so that a master asks it for SMInfo.
pub(super) fn nudge(cx: &Context, own: &PortInfo, master: Lid) {
    if !own.lid().is_unicast() || !master.is_unicast() || master == own.lid() {
        return;
    }
    let fabric = cx.fabric.borrow();
    let producer = fabric.local.map_or(NodeType::ADAPTER, |local| {
        fabric.nodes[local.node].info.node_type()
    });
    let notice = Notice::generic(
        TrapNumber::LOCAL_CHANGE,
        INFORMATIONAL,
        producer.0.into(),
        own.lid(),
    )
    .with_subject_lid(own.lid())
    .with_new_capabilities(own.capabilities() | Capabilities::IS_SM);
    let smp = Smp::lid_routed(Method::TRAP, AttributeId::NOTICE, 0)
        .with_m_key(cx.m_key_of(own))
        .with_payload(notice);
    cx.output(Output::Send {
        to: Address::smp(master),
        smp,
    });
}

/// Says whether the other manager took it.
async fn hand_over(cx: &Context, successor: Guid) -> bool {
    let port = cx.fabric.borrow().find_port(successor);
    let Some(target) = port.and_then(|port| cx.target(port).ok()) else {
        return false;
    };
    let own = own_info(cx)
        .with_state(SmState::MASTER)
        .with_sm_key(cx.policy().config.sm_key.expose());
    // The successor may ask at once, and must not find two masters.
    let role = cx.role.get();
    cx.role.set(if cx.is_master() {
        SmState::STANDBY
    } else {
        role
    });
    let answer = cx
        .transact(
            &target
                .smp(Method::SET, AttributeId::SM_INFO, SmInfo::HANDOVER)
                .with_payload(own),
        )
        .await;
    // The Set may have landed although its reply was lost.
    let is_taken = answer.is_ok()
        || matches!(ask(cx, successor).await, Answer::Manager(info) if info.state() == SmState::MASTER);
    cx.role.set(role);
    let name = cx.electorate.borrow().name(successor);
    if is_taken {
        log::info!("handed over to the manager at {name}");
    } else {
        log::warn!("the manager at {name} did not take the handover");
    }
    is_taken
}

pub(super) async fn hand_to_best_standby(cx: &Context) -> Option<Guid> {
    let standbys = cx.electorate.borrow().in_state(SmState::STANDBY);
    for standby in standbys {
        if hand_over(cx, standby.guid()).await {
            return Some(standby.guid());
        }
    }
    None
}

/// Hands over at the operator's command. It fails with the next role if a standby took over.
pub(crate) async fn abdicate(cx: &Context) -> Result<(), Role> {
    canvass(cx, false).await;
    cx.electorate.borrow_mut().deferring = true;
    if let Some(successor) = hand_to_best_standby(cx).await {
        return Err(Role::Standby(successor));
    }
    cx.electorate.borrow_mut().deferring = false;
    log::warn!("no standby can take over; this manager stays master");
    Ok(())
}
