//! The roles and the ways between them (IBA vol. 1, 14.4.1).
//!
//! ```text
//!              ┌── no master, and nobody higher ──────────────┐
//! discovering ─┤                                              ▼
//!      ▲       └── otherwise ──► standby ◄─── handover ───► master
//!      └──── the master is gone ────┤
//!      └──── not active ◄───────────┘ by order
//! ```

mod electorate;
mod rivals;
mod standby;

use std::time::Duration;

use rsm_wire::{Guid, SmState};

pub(crate) use electorate::{Electorate, canvass, own_info};
pub(crate) use rivals::{abdicate, contest, has_rival};

use crate::context::{Context, race};
use crate::publish::publish;
use crate::survey::survey;
use crate::{Event, Output, SweepKind, master, problems, sweep};

/// How often a manager whose port has no link looks again.
const LINK_POLL: Duration = Duration::from_millis(500);
/// How long a higher standby gets to notice that there is no master.
const GRACE: Duration = Duration::from_secs(2);
const GRACE_POLL: Duration = Duration::from_millis(250);
/// The longest that a stop waits for a standby to take over.
const PARTING: Duration = Duration::from_millis(900);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Discovering,
    /// With the port of the manager to watch.
    Standby(Guid),
    Master,
    NotActive,
}

/// What another manager's SMInfo Set asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    TakeOver,
    Discover,
    Disable,
}

/// A manager's whole life.
pub(crate) async fn live(cx: &Context) {
    let stopped = cx.until(|| cx.inbox.borrow().stop);
    if cx.dry_run {
        race(stopped, sweep::dry_run(cx)).await;
        cx.until(|| cx.inbox.borrow().stop).await;
    } else {
        cx.output(Output::SetIsSm(true));
        race(stopped, take_part(cx)).await;
        // With IsSM still set, the successor would wait for this manager or hand back to it.
        cx.output(Output::SetIsSm(false));
        if cx.role.replace(SmState::NOT_ACTIVE) == SmState::MASTER {
            let hand_over = async {
                rivals::hand_to_best_standby(cx).await;
            };
            race(hand_over, cx.sleep(PARTING)).await;
        }
    }
    cx.journal.borrow_mut().abort();
    cx.emit(Event::Stopped);
}

async fn take_part(cx: &Context) {
    let mut role = if cx.policy().config.sm_inactive {
        Role::NotActive
    } else {
        Role::Discovering
    };
    loop {
        assume(cx, role);
        role = match role {
            Role::Discovering => race(ordered(cx), discover(cx)).await,
            Role::Standby(master) => race(ordered(cx), standby::watch(cx, master)).await,
            Role::NotActive => race(ordered(cx), rest(cx)).await,
            Role::Master => master::rule(cx).await.unwrap_err(),
        };
    }
}

fn assume(cx: &Context, role: Role) {
    let state = match role {
        Role::Discovering => SmState::DISCOVERING,
        Role::Standby(_) => SmState::STANDBY,
        Role::Master => SmState::MASTER,
        Role::NotActive => SmState::NOT_ACTIVE,
    };
    match role {
        Role::Standby(master) => log::info!(
            "standby, watching the manager at {}",
            cx.electorate.borrow().name(master)
        ),
        _ => log::info!("{state}"),
    }
    cx.role.set(state);
    cx.multicast.take();
    cx.planner.borrow_mut().forget();
    cx.inbox.borrow_mut().clear_for_new_role();
    cx.journal.borrow_mut().begin_term();
    cx.emit(Event::Role(state));
    if role == Role::Master {
        cx.electorate.borrow_mut().deferring = false;
    } else {
        cx.journal.borrow_mut().abort();
    }
    if let Role::Standby(_) = role {
        problems::record(cx, problems::gather(cx));
        publish(cx);
    }
}

async fn ordered(cx: &Context) -> Role {
    match cx.wait_for(|| cx.inbox.borrow_mut().order.take()).await {
        Order::TakeOver => {
            cx.wipe();
            Role::Master
        }
        Order::Discover => Role::Discovering,
        Order::Disable => Role::NotActive,
    }
}

/// Even a manager that is not active must know its GUID, to answer SMInfo.
async fn rest(cx: &Context) -> Role {
    cx.wipe();
    while crate::survey::find_own_port(cx).await.is_err() {
        cx.sleep(LINK_POLL).await;
    }
    std::future::pending().await
}

async fn discover(cx: &Context) -> Role {
    loop {
        cx.wipe();
        cx.journal.borrow_mut().begin(SweepKind::Heavy, cx.now());
        if survey(cx).await.is_ok() {
            break;
        }
        cx.journal.borrow_mut().abort();
        cx.electorate.borrow_mut().forget_all();
        if problems::record(cx, vec![problems::cut_off()]) {
            publish(cx);
        }
        cx.sleep(LINK_POLL).await;
    }
    let grace_ends = cx.now() + GRACE;
    loop {
        canvass(cx, true).await;
        let leader = cx.electorate.borrow().leader(cx, &own_info(cx));
        if let Some(leader) = leader {
            return Role::Standby(leader);
        }
        // Past the grace, this manager becomes master only to hand over at once.
        if !has_rival(cx) || cx.now() >= grace_ends {
            break;
        }
        cx.sleep(GRACE_POLL).await;
    }
    if !cx.electorate.borrow().is_empty() {
        // Another manager may have cleared the switches' PortStateChange since they were read.
        cx.wipe();
    }
    Role::Master
}
